//! The batch verifier against its reference on blst: both schemes, on each back end that the CPU has.

#![no_main]

use quorate_bls::{Backend, Claim, Keys, MinPk, MinSig, Options, Scheme, SecretKey, Signature, Verifier, reference};

/// The most points, or claims, that one input gives.
const MOST: usize = 17;

/// Any bytes as signatures.
fn decoding<S: Scheme>(verifier: &Verifier<S>, bytes: &[u8]) {
    let encoded: Vec<_> = bytes.chunks(size_of::<S::SignatureBytes>()).take(MOST).collect();
    assert!(verifier.decode_signatures(&encoded).into_iter().eq(encoded.iter().map(Signature::decode)));
}

/// Each run of bytes is a message, whose bytes also choose its signers among three keys and whether it is forged.
fn claims<S: Scheme>(verifier: &Verifier<S>, bytes: &[u8]) {
    let Some((seed, rest)) = bytes.split_first_chunk::<32>() else { return };
    let secrets = [[1; 32], [2; 32], *seed].map(|seed| SecretKey::<S>::from_seed(&seed));
    let keys = secrets.each_ref().map(SecretKey::public_key);
    let messages: Vec<_> = rest.split(|&byte| byte == 0).filter(|message| !message.is_empty()).take(MOST).collect();
    let signers = |message: &[u8]| message.iter().map(|&byte| usize::from(byte) % 3).collect::<Vec<_>>();

    let mut signatures = Vec::new();
    for &message in &messages {
        let Some(secret) = SecretKey::sum(signers(message).into_iter().map(|at| &secrets[at])) else { return };
        signatures.push(secret.sign(if message[0] % 4 == 0 { b"\0" } else { message }, S::MESSAGE_TAG));
    }
    let mut claims = Vec::new();
    for (&message, signature) in messages.iter().zip(&signatures) {
        claims
            .push(Claim::new(signature).part(Keys::inline(signers(message).into_iter().map(|at| &keys[at])), message));
    }
    assert!(
        verifier.verify(&claims).into_iter().eq(claims.iter().map(|claim| reference::verify(S::MESSAGE_TAG, claim)))
    );
}

fn run<S: Scheme>(operation: u8, bytes: &[u8]) {
    for backend in Backend::available() {
        let verifier = Verifier::<S>::with_options(S::MESSAGE_TAG, Options { backend, ..Options::default() }).unwrap();
        let verifier = verifier.on_calling_thread();
        if operation & 2 == 0 { decoding(&verifier, bytes) } else { claims(&verifier, bytes) }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&operation, bytes)) = input.split_first() else { return };
    if operation & 1 == 0 { run::<MinPk>(operation, bytes) } else { run::<MinSig>(operation, bytes) }
});
