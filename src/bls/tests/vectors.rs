//! The published vectors of Ethereum, RFC 9380 and EIP-2537, from the folder that `QUORATE_SHARED` names.

use std::{fs, path::PathBuf};

use serde_json::Value;

use super::{
    arithmetic::{cleared, products_are_one},
    oracle::rng,
};
use crate::{
    bls::{BackendChoice, Claim, KeyTable, MESSAGE_DST, SecretKey, Signature, Verifier, decode},
    kernel::{Backend, Curve, Element, G1, G2, Point},
    protocol::Members,
};

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("QUORATE_SHARED").expect("QUORATE_SHARED is set")).join("data/vectors").join(name)
}

fn read(path: PathBuf) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Runs `test` on the input of each of a folder's `count` cases, and compares its answer with their output.
fn ethereum(folder: &str, count: usize, test: impl Fn(&Value) -> Value) {
    let files: Vec<_> =
        fs::read_dir(path("ethereum-bls").join(folder)).unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), count);
    for file in files {
        let case = read(file.clone());
        assert_eq!(test(&case["input"]), case["output"], "{}", file.display());
    }
}

fn bytes(value: &Value) -> Vec<u8> {
    const_hex::decode(value.as_str().unwrap()).unwrap()
}

fn list(value: &Value) -> Vec<Vec<u8>> {
    value.as_array().unwrap().iter().map(bytes).collect()
}

fn keys(backend: &dyn Backend, encoded: &[Vec<u8>]) -> Option<Vec<G1>> {
    let encoded: Option<Vec<_>> = encoded.iter().map(|key| key[..].try_into().ok()).collect();
    decode::keys(backend, &encoded?).into_iter().collect()
}

fn signature(backend: &dyn Backend, encoded: &[u8]) -> Option<G2> {
    decode::signatures(backend, &[encoded.try_into().ok()?], &mut rng(0))[0]
}

/// Keys, a message and a signature.
type Signed = (Vec<Vec<u8>>, Vec<u8>, Vec<u8>);

/// Whether each signature is that of all its keys on its message.
fn all_hold(choice: BackendChoice, cases: &[Signed]) -> Option<()> {
    let backend = choice.arithmetic().unwrap();
    let mut owned = Vec::new();
    for (signers, message, signature) in cases {
        let table = KeyTable::new(backend, keys(backend, signers).filter(|keys| !keys.is_empty())?);
        let nobody = Members::none(signers.len());
        owned.push((table, nobody.complement(), nobody, &message[..], <[u8; 96]>::try_from(&signature[..]).ok()?));
    }
    let claims = owned.iter().map(|(keys, all, nobody, message, signature)| Claim {
        keys,
        parts: [(all, message), (nobody, &[])],
        signature,
    });
    Verifier::new(choice).unwrap().verify(&claims.collect::<Vec<_>>()).iter().all(Option::is_some).then_some(())
}

/// An element of Fp2 written as two hex integers and a comma.
fn complex(value: &Value) -> Element<2> {
    let (real, imaginary) = value.as_str().unwrap().split_once(',').unwrap();
    Element::from_integers(
        [real, imaginary].map(|hex| const_hex::decode(hex).unwrap()).each_ref().map(|part| &part[..]),
    )
}

/// EIP-2537 pads each integer to 64 bytes.
fn padded<const D: usize>(bytes: &[u8]) -> Point<D> {
    Point([0, 1].map(|at| Element::from_integers(std::array::from_fn(|part| &bytes[64 * (at * D + part)..][..64]))))
}

fn eip2537(name: &str) -> Vec<(Vec<u8>, Vec<u8>)> {
    let cases = read(path("eip2537").join(name));
    assert!(!cases.as_array().unwrap().is_empty());
    cases.as_array().unwrap().iter().map(|case| (bytes(&case["Input"]), bytes(&case["Expected"]))).collect()
}

fn additions<const D: usize>(curve: &dyn Curve<D>, name: &str) {
    for (input, expected) in eip2537(name) {
        assert_eq!(curve.add(vec![[&padded(&input), &padded(&input[128 * D..])]]), [padded(&expected)]);
    }
}

fn published_vectors(choice: BackendChoice) {
    let backend = choice.arithmetic().unwrap();
    let hash =
        |message: &Value, dst: &[u8]| cleared(choice, &backend.hash(&[message.as_str().unwrap().as_bytes()], dst)[0]);

    let suite = read(path("rfc9380/BLS12381G2_XMD_SHA-256_SSWU_RO.json"));
    let dst = suite["dst"].as_str().unwrap().as_bytes();
    for case in suite["vectors"].as_array().unwrap() {
        assert_eq!(hash(&case["msg"], dst), Point([complex(&case["P"]["x"]), complex(&case["P"]["y"])]));
    }
    for file in fs::read_dir(path("ethereum-bls/hash_to_G2")).unwrap() {
        let case = read(file.unwrap().path());
        assert_eq!(
            hash(&case["input"]["msg"], dst),
            Point([complex(&case["output"]["x"]), complex(&case["output"]["y"])])
        );
    }

    // The vectors accept infinity as an encoding, which Quorate refuses as a key and as a signature.
    let is_infinity =
        |bytes: &[u8], length| bytes.len() == length && bytes[0] == 0xc0 && bytes[1..].iter().all(|&byte| byte == 0);
    ethereum("deserialization_G1", 13, |input| {
        (keys(backend, &[bytes(&input["pubkey"])]).is_some() != is_infinity(&bytes(&input["pubkey"]), 48)).into()
    });
    ethereum("deserialization_G2", 15, |input| {
        (signature(backend, &bytes(&input["signature"])).is_some() != is_infinity(&bytes(&input["signature"]), 96))
            .into()
    });
    ethereum("verify", 29, |input| {
        let case = (vec![bytes(&input["pubkey"])], bytes(&input["message"]), bytes(&input["signature"]));
        all_hold(choice, &[case]).is_some().into()
    });
    ethereum("fast_aggregate_verify", 12, |input| {
        let case = (list(&input["pubkeys"]), bytes(&input["message"]), bytes(&input["signature"]));
        all_hold(choice, &[case]).is_some().into()
    });
    ethereum("batch_verify", 4, |input| {
        let cases = list(&input["pubkeys"]).into_iter().zip(list(&input["messages"])).zip(list(&input["signatures"]));
        let cases: Vec<_> = cases.map(|((key, message), signature)| (vec![key], message, signature)).collect();
        all_hold(choice, &cases).is_some().into()
    });
    ethereum("aggregate_verify", 5, |input| {
        let messages = list(&input["messages"]);
        let hashes = backend.hash(&messages.iter().map(Vec::as_slice).collect::<Vec<_>>(), MESSAGE_DST);
        let points = keys(backend, &list(&input["pubkeys"])).zip(signature(backend, &bytes(&input["signature"])));
        let pairs =
            points.map(|(keys, signature)| keys.into_iter().zip(hashes).chain([(-&backend.generator(), signature)]));
        pairs.is_some_and(|pairs| products_are_one(backend, vec![pairs.collect()])[0]).into()
    });

    additions::<1>(backend, "add_G1_bls.json");
    additions::<2>(backend, "add_G2_bls.json");
    let pairs = |input: &[u8]| input.chunks(384).map(|pair| (padded(pair), padded(&pair[128..]))).collect();
    let cases = eip2537("pairing_check_bls.json");
    let (products, expected): (_, Vec<_>) =
        cases.iter().map(|(input, expected)| (pairs(input), expected[31] == 1)).unzip::<Vec<_>, _, _, _>();
    assert_eq!(products_are_one(backend, products), expected);
}

#[test]
#[ignore = "needs the shared folder"]
fn signing() {
    let hex = |signature: Option<Signature>| {
        signature.map(|signature| const_hex::encode_prefixed(signature.to_bytes())).into()
    };
    ethereum("sign", 10, |input| {
        hex(SecretKey::from_bytes(&bytes(&input["privkey"])).map(|secret| secret.sign(&bytes(&input["message"]))))
    });
    ethereum("aggregate", 6, |input| {
        let signatures: Option<Vec<_>> =
            list(input).iter().map(|bytes| Signature::from_bytes(bytes[..].try_into().unwrap())).collect();
        // One case aggregates infinity alone, which Quorate does not decode.
        signatures.map_or(input[0].clone(), |signatures| hex(Signature::aggregate(&signatures)))
    });
}

#[test]
#[ignore = "needs the shared folder"]
fn blst() {
    published_vectors(BackendChoice::Blst);
}

#[test]
#[ignore = "needs the shared folder"]
fn portable() {
    published_vectors(BackendChoice::Portable);
}

#[test]
#[ignore = "needs the shared folder and a CPU with AVX-512 IFMA"]
fn ifma() {
    published_vectors(BackendChoice::Ifma);
}

#[test]
#[ignore = "needs the shared folder and a CPU with AVX2 and FMA"]
fn avx2() {
    published_vectors(BackendChoice::Avx2);
}
