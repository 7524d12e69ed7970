//! No input causes a panic, so these are raised by hand. `tests/faults.c` has the tests that C can make.

use std::{ffi::CStr, ptr};

use quorate_bls::min_pk::{MESSAGE_TAG, SecretKey};

use crate::{errors::guard, *};

fn message(error: &Error) -> &str {
    // SAFETY: a message ends with a NUL.
    unsafe { CStr::from_ptr(error.message.as_ptr()) }.to_str().unwrap()
}

/// Two claims, so that the pool is used.
fn assert_verifies(verifier: &Verifier) {
    let secret = SecretKey::from_seed(&[7; 32]);
    let key = secret.public_key().to_bytes();
    let signature = secret.sign(b"yes", MESSAGE_TAG).to_bytes();
    let part = |message: &[u8]| Part {
        message: Bytes::of(message),
        registry: ptr::null(),
        indices: ptr::null(),
        index_count: 0,
        committee: ptr::null(),
        bitmap: Bytes::of(&[]),
        keys: Bytes::of(&key),
    };
    let parts = [part(b"yes"), part(b"no")];
    let claims = parts.each_ref().map(|part| Claim { signature: Bytes::of(&signature), parts: part, part_count: 1 });
    let mut verdicts = [Verdict::Undecided; 2];
    // SAFETY: every pointer leads to a local value.
    let status = unsafe { quorate_verify(verifier, claims.as_ptr(), 2, verdicts.as_mut_ptr(), ptr::null_mut()) };
    assert_eq!((status, verdicts), (Status::Ok, [Verdict::Valid, Verdict::WrongSignature]));
}

#[test]
fn a_panic_in_a_worker_is_a_code_and_the_next_call_works() {
    let mut error = Error { message: [0; _] };
    let mut verifier = ptr::null_mut();
    // SAFETY: every pointer leads to a local value, and the handle is freed last.
    unsafe {
        assert_eq!(quorate_verifier_new(0, quorate_message_tag(0), ptr::null(), &mut verifier, &mut error), Status::Ok);
        let on_every_worker = || drop(rayon::broadcast(|_| panic!("in a worker")));
        assert_eq!(guard(&mut error, || Ok((*verifier).0.pool().install(on_every_worker)?)), Status::Panic);
        assert_eq!(message(&error), "a bug in libquorate: in a worker");
        assert_verifies(&*verifier);
        quorate_verifier_free(verifier);
    }
}

#[test]
fn a_panic_on_a_small_stack_is_a_code_and_its_long_message_is_cut_between_characters() {
    let call = || {
        let mut error = Error { message: [0; _] };
        // SAFETY: the pointer leads to a local value.
        assert_eq!(unsafe { guard(&mut error, || panic!("{}", "€".repeat(200))) }, Status::Panic);
        assert_eq!(message(&error), format!("a bug in libquorate: {}", "€".repeat(163)));
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(call).unwrap().join().unwrap();
}
