//! The published vectors of Ethereum, RFC 9380 and EIP-2537, from the folder that `QUORATE_SHARED` names, on every back
//! end that the CPU has. All but the last test go through the public interface.

use std::{fs, path::PathBuf};

use serde_json::Value;

use super::oracle::Bench;
use crate::{
    Backend, MinPk, Options,
    check::equations::pairing_products,
    kernel::{Curve, Element, Pair, Point},
    min_pk::{Claim, Fault, Keys, MESSAGE_TAG, SecretKey, Signature, Verifier},
};

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("QUORATE_SHARED").expect("QUORATE_SHARED is set")).join("data/vectors").join(name)
}

fn read(path: PathBuf) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn verifiers() -> impl Iterator<Item = Verifier> {
    let verifier = |backend| Verifier::with_options(MESSAGE_TAG, Options { backend, ..Options::default() }).unwrap();
    Backend::available().into_iter().map(verifier)
}

/// The `count` cases of one folder.
fn ethereum_cases(folder: &str, count: usize) -> Vec<Value> {
    let files = fs::read_dir(path("ethereum-bls").join(folder)).unwrap();
    let cases: Vec<_> = files.map(|file| read(file.unwrap().path())).collect();
    assert_eq!(cases.len(), count);
    cases
}

/// Compares the answer of `test` to each case's input with the case's output.
fn ethereum<T: Into<Value>>(folder: &str, count: usize, test: impl Fn(&Verifier, &Value) -> T) {
    for verifier in verifiers() {
        for case in ethereum_cases(folder, count) {
            assert_eq!(test(&verifier, &case["input"]).into(), case["output"], "{verifier:?} {case}");
        }
    }
}

fn bytes(value: &Value) -> Vec<u8> {
    const_hex::decode(value.as_str().unwrap()).unwrap()
}

fn list(value: &Value) -> Vec<Vec<u8>> {
    value.as_array().unwrap().iter().map(bytes).collect()
}

#[test]
#[ignore = "needs the shared folder"]
fn ethereum_vectors() {
    // The vectors accept infinity as an encoding.
    let decodes = |fault: Option<Fault>| matches!(fault, None | Some(Fault::Infinity));
    ethereum("deserialization_G1", 13, |verifier, input| {
        decodes(verifier.decode_keys(&[bytes(&input["pubkey"])])[0].err())
    });
    ethereum("deserialization_G2", 15, |verifier, input| {
        decodes(verifier.decode_signatures(&[bytes(&input["signature"])])[0].err())
    });

    let holds = |verifier: &Verifier, input: &Value, parts: Vec<(Vec<Vec<u8>>, Vec<u8>)>| {
        let signature = bytes(&input["signature"]);
        let claim =
            parts.iter().fold(Claim::new(&signature), |claim, (keys, message)| claim.part(Keys::inline(keys), message));
        verifier.verify(&[claim])[0].is_ok()
    };
    ethereum("verify", 29, |verifier, input| {
        holds(verifier, input, vec![(vec![bytes(&input["pubkey"])], bytes(&input["message"]))])
    });
    ethereum("fast_aggregate_verify", 12, |verifier, input| {
        holds(verifier, input, vec![(list(&input["pubkeys"]), bytes(&input["message"]))])
    });
    ethereum("aggregate_verify", 5, |verifier, input| {
        let keys = list(&input["pubkeys"]).into_iter().map(|key| vec![key]);
        holds(verifier, input, keys.zip(list(&input["messages"])).collect())
    });
    ethereum("batch_verify", 4, |verifier, input| {
        let [messages, keys, signatures] = ["messages", "pubkeys", "signatures"].map(|name| list(&input[name]));
        verifier.verify_multiple_aggregate_signatures(&messages, &keys, &signatures).is_ok()
    });

    let hex =
        |signature: Option<Signature>| signature.map(|signature| const_hex::encode_prefixed(signature.to_bytes()));
    ethereum("sign", 10, |_, input| {
        hex(SecretKey::from_bytes(&bytes(&input["privkey"]))
            .map(|secret| secret.sign(&bytes(&input["message"]), MESSAGE_TAG)))
    });
    ethereum("aggregate", 6, |verifier, input| match verifier.decode_signatures(&list(input)).into_iter().collect() {
        Ok::<Vec<_>, _>(signatures) => hex(verifier.sum_signatures(&signatures)),
        // One case aggregates infinity alone, which is refused as a signature.
        Err(fault) => input[0].as_str().filter(|_| fault == Fault::Infinity).map(String::from),
    });
}

/// A hash is the signature of the secret key 1.
#[test]
#[ignore = "needs the shared folder"]
fn hashes_to_g2() {
    let suite = read(path("rfc9380/BLS12381G2_XMD_SHA-256_SSWU_RO.json"));
    let mut cases: Vec<_> =
        suite["vectors"].as_array().unwrap().iter().map(|case| [case["msg"].clone(), case["P"].clone()]).collect();
    cases.extend(
        ethereum_cases("hash_to_G2", 4).iter().map(|case| [case["input"]["msg"].clone(), case["output"].clone()]),
    );
    assert_eq!(cases.len(), 9);

    let key = [SecretKey::from_bytes(&[&[0; 31][..], &[1]].concat()).unwrap().public_key()];
    for verifier in verifiers() {
        let verifier = verifier.with_tag(suite["dst"].as_str().unwrap()).unwrap();
        for [message, point] in &cases {
            // A coordinate is two hex integers and a comma, and an uncompressed point has the imaginary parts first.
            let parts = ["x", "y"].into_iter().flat_map(|name| point[name].as_str().unwrap().rsplit(','));
            let hash: Vec<u8> = parts.flat_map(|hex| const_hex::decode(hex).unwrap()).collect();
            let claim = Claim::new(&hash).part(Keys::inline(&key), message.as_str().unwrap());
            assert_eq!(verifier.verify(&[claim]), [Ok(())], "{verifier:?} {message}");
        }
    }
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

/// These take points outside the groups, and pair points that are nobody's hash, so the public interface cannot ask them.
#[test]
#[ignore = "needs the shared folder"]
fn additions_and_pairings() {
    fn additions<const D: usize>(curve: &dyn Curve<Point<D>>, name: &str) {
        for (input, expected) in eip2537(name) {
            assert_eq!(curve.add(&[[&padded(&input), &padded(&input[128 * D..])]]), [padded(&expected)]);
        }
    }
    for backend in Backend::available() {
        let bench = Bench::<MinPk>::new(backend);
        additions(bench.arithmetic.keys, "add_G1_bls.json");
        additions(bench.arithmetic.signatures, "add_G2_bls.json");
        for (input, expected) in eip2537("pairing_check_bls.json") {
            let pairs = input.chunks(384).map(|pair| Pair { key: padded(pair), hash: padded(&pair[128..]) }).collect();
            assert_eq!(pairing_products(bench.context(), vec![pairs])[0] == Default::default(), expected[31] == 1);
        }
    }
}
