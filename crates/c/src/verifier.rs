//! Making a verifier.

use std::ffi::{CStr, c_char};

use quorate::protocol;
use quorate_bindings::{Pool, claims};
use quorate_bls::Backend;

use crate::{
    Bytes, Error, Status,
    errors::{Failure, guard},
    memory::{create, free},
};

/// Which groups hold keys and signatures. Calls refuse any other value.
#[repr(u32)]
pub enum Scheme {
    /// Keys of 48 bytes and signatures of 96, as on Ethereum.
    MinPk = 0,
    /// Keys of 96 bytes and signatures of 48, as on Sui.
    MinSig = 1,
}

fn scheme_of(number: u32) -> Result<protocol::Scheme, Failure> {
    match number {
        _ if number == Scheme::MinPk as u32 => Ok(protocol::Scheme::MinPk),
        _ if number == Scheme::MinSig as u32 => Ok(protocol::Scheme::MinSig),
        _ => Err(Failure::argument(format_args!("there is no scheme {number}"))),
    }
}

/// How a verifier or an engine runs. Zeros are the defaults, and so is a NULL pointer to this.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Options {
    /// "auto", "blst", "ifma", "avx2" or "portable".
    pub backend: *const c_char,
    /// How many threads of its own it works on. With 0 it shares the library's, of which there is one for each core.
    pub threads: usize,
    /// The tag that a verifier's proofs of possession are signed under, if not the IETF scheme's.
    pub proof_tag: Bytes,
}

/// What [`Options`] come to.
pub(crate) struct Settings {
    pub backend: Backend,
    pub pool: Pool,
    pub proof_tag: Option<Vec<u8>>,
}

impl Settings {
    pub unsafe fn read(options: *const Options) -> Result<Self, Failure> {
        if options.is_null() {
            return Ok(Self { backend: Backend::Auto, pool: Pool::new(0)?, proof_tag: None });
        }
        // SAFETY: the crate's contract.
        unsafe {
            let Options { backend, threads, proof_tag } = options.read_unaligned();
            let backend = if backend.is_null() { c"auto" } else { CStr::from_ptr(backend) };
            let backend = backend.to_string_lossy().parse().map_err(Failure::argument)?;
            let proof_tag = Some(proof_tag.read("proof_tag")?.to_vec()).filter(|tag| !tag.is_empty());
            Ok(Self { backend, pool: Pool::new(threads)?, proof_tag })
        }
    }
}

/// Decides claims in batches, in one scheme and under one tag.
pub struct Verifier(pub(crate) claims::Verifier);

/// The tag for messages in the IETF's proof-of-possession scheme. It is never freed, and empty for an unknown scheme.
#[unsafe(no_mangle)]
pub extern "C" fn quorate_message_tag(scheme: u32) -> Bytes {
    Bytes::of(scheme_of(scheme).map_or(&[], protocol::Scheme::message_dst))
}

/// Makes a verifier for a `quorate_scheme`, and for messages signed under `tag`, which may have any length but 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_verifier_new(
    scheme: u32,
    tag: Bytes,
    options: *const Options,
    out: *mut *mut Verifier,
    error: *mut Error,
) -> Status {
    // SAFETY: the crate's contract.
    unsafe {
        let make = || {
            let Settings { backend, pool, proof_tag } = Settings::read(options)?;
            let options = quorate_bls::Options { backend, proof_tag, ..Default::default() };
            Ok(Verifier(claims::Verifier::new(scheme_of(scheme)?, tag.read("tag")?, options, pool)?))
        };
        guard(error, || create(out, make))
    }
}

/// The name of the back end that it runs on, which is never freed. Empty for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_verifier_backend(verifier: *const Verifier) -> Bytes {
    // SAFETY: the crate's contract.
    let verifier = unsafe { verifier.as_ref() };
    Bytes::of(verifier.map_or("", |verifier| verifier.0.backend().name()).as_bytes())
}

/// Frees a verifier. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_verifier_free(verifier: *mut Verifier) {
    // SAFETY: the crate's contract.
    unsafe { free(verifier) }
}
