//! The lane kernel against blst: on the portable lanes, and on each kind of vector lanes that the CPU has.

#![no_main]

use quorate::{
    bls::{BackendChoice, MESSAGE_DST, SecretKey},
    kernel::{Backend, Compressed, Curve, Point},
};

/// Decoding, the group check, and sums of equal, opposite and unrelated points, in the group or not.
fn curve<const D: usize>(ours: &dyn Curve<D>, blst: &dyn Curve<D>, bytes: &[u8]) {
    let encoded: Vec<Compressed<D>> = bytes.as_chunks().0.as_chunks().0.iter().take(17).copied().collect();
    let mut points = Vec::new();
    for pair in ours.decompress(&encoded).into_iter().zip(blst.decompress(&encoded)) {
        match pair {
            (Some(ours), Some(theirs)) => assert_eq!(ours, theirs),
            (Some(point), None) | (None, Some(point)) => assert_eq!(blst.in_group(&[point]), [false]),
            (None, None) => {}
        }
        points.extend(pair.0.or(pair.1));
    }
    assert_eq!(ours.in_group(&points), blst.in_group(&points));
    let pool: Vec<_> = points.iter().flat_map(|point| [*point, -point]).chain([Point::INFINITY]).collect();
    let pick = |byte: u8| &pool[usize::from(byte) % pool.len()];
    let picks: Vec<_> = bytes.iter().take(99).map(|&byte| pick(byte)).collect();
    let (even, uneven): (Vec<_>, Vec<_>) = (picks.chunks_exact(3).collect(), picks.chunk_by(|a, b| a != b).collect());
    assert_eq!(ours.sums(&even, 1), blst.sums(&even, 1));
    assert_eq!(ours.sums(&uneven, 0), blst.sums(&uneven, 0));
}

/// Hashing and pairing accept blst's signature of each message, unless its first byte marks it to be forged.
fn signatures(ours: &dyn Backend, bytes: &[u8]) {
    let Some((seed, rest)) = bytes.split_first_chunk() else { return };
    let secret = SecretKey::from_seed(seed);
    let messages: Vec<_> = rest.split(|&byte| byte == 0).take(8).collect();
    let honest: Vec<_> = messages.iter().map(|message| message.first().is_none_or(|byte| byte % 4 != 0)).collect();
    let sign = |(message, &honest): (&&[u8], &bool)| {
        let bytes = secret.sign(if honest { message } else { b"\0" }).to_bytes();
        bytes.as_chunks().0.try_into().unwrap()
    };
    let signatures = Curve::<2>::decompress(ours, &messages.iter().zip(&honest).map(sign).collect::<Vec<_>>());
    let key = Curve::<1>::decompress(ours, &[[secret.public_key().to_bytes()[..].try_into().unwrap()]])[0].unwrap();
    let equation = |(hash, signature): (_, Option<_>)| [(key, hash), (-&ours.generator(), signature.unwrap())];
    let equations: Vec<_> = ours.hash(&messages, MESSAGE_DST).into_iter().zip(signatures).map(equation).collect();
    let products = ours.miller_loops(&equations.iter().map(|pairs| &pairs[..]).collect::<Vec<_>>());
    assert!(ours.final_exponentiations(&products).iter().map(|value| *value == Default::default()).eq(honest));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((operation, bytes)) = input.split_first() else { return };
    let blst = BackendChoice::Blst.arithmetic().unwrap();
    for choice in BackendChoice::available().into_iter().filter(|choice| *choice != BackendChoice::Blst) {
        let ours = choice.arithmetic().unwrap();
        match operation % 3 {
            0 => curve::<1>(ours, blst, bytes),
            1 => curve::<2>(ours, blst, bytes),
            _ => signatures(ours, bytes),
        }
    }
});
