//! Registries and committees.

use quorate_bindings::claims;

use crate::{
    Bytes, Error, Status, Verifier,
    errors::{Failure, guard},
    memory::{array, create, free, handle},
};

/// Checked keys, each under the index that it got when it was added. It may grow while other threads verify with it.
pub struct Registry(pub(crate) claims::Registry);

/// Seats in a fixed order, each with a key of a registry. A bitmap over them is the fastest way to name many signers.
pub struct Committee(pub(crate) claims::Committee);

impl Registry {
    /// `first_index` is null or may be written.
    unsafe fn add(&self, keys: &[u8], proofs: Option<&[u8]>, first_index: *mut u32) -> Result<(), Failure> {
        let verifier = self.0.verifier();
        let keys: Vec<_> = keys.chunks(verifier.scheme().key_bytes()).collect();
        let proofs: Option<Vec<_>> = proofs.map(|proofs| proofs.chunks(verifier.scheme().signature_bytes()).collect());
        let mut checked = verifier.no_keys();
        verifier.check_keys(&mut checked, &keys, proofs.as_deref())?;
        let indices = self.0.append(&checked)?;
        if !first_index.is_null() {
            // SAFETY: the caller lets it be written.
            unsafe { first_index.write_unaligned(indices.start) };
        }
        Ok(())
    }
}

/// Makes an empty registry, for any verifier of the same scheme as this one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_registry_new(
    verifier: *const Verifier,
    out: *mut *mut Registry,
    error: *mut Error,
) -> Status {
    // SAFETY: the crate's contract.
    unsafe { guard(error, || create(out, || Ok(Registry(claims::Registry::new(&handle(verifier, "verifier")?.0))))) }
}

/// Checks keys and their proofs of possession, each compressed and end to end, and adds them. If one is bad, none is
/// added. They get consecutive indices, the first of which is written to `first_index` unless that is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_registry_add_with_proofs(
    registry: *mut Registry,
    keys: Bytes,
    proofs: Bytes,
    first_index: *mut u32,
    error: *mut Error,
) -> Status {
    // SAFETY: the crate's contract.
    unsafe {
        guard(error, || {
            handle(registry, "registry")?.add(keys.read("keys")?, Some(proofs.read("proofs")?), first_index)
        })
    }
}

/// Like `quorate_registry_add_with_proofs`, for keys whose proofs the chain has checked. Whoever can add a key without
/// one can forge the aggregate signature of any keys with theirs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_registry_add_assuming_possession(
    registry: *mut Registry,
    keys: Bytes,
    first_index: *mut u32,
    error: *mut Error,
) -> Status {
    // SAFETY: the crate's contract.
    unsafe { guard(error, || handle(registry, "registry")?.add(keys.read("keys")?, None, first_index)) }
}

/// The number of keys, or 0 for NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_registry_count(registry: *const Registry) -> usize {
    // SAFETY: the crate's contract.
    unsafe { registry.as_ref() }.map_or(0, |registry| registry.0.snapshot().count())
}

/// Frees a registry. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_registry_free(registry: *mut Registry) {
    // SAFETY: the crate's contract.
    unsafe { free(registry) }
}

/// Makes a committee with a seat for each of these indices, which may repeat.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_committee_new(
    registry: *const Registry,
    indices: *const u32,
    count: usize,
    out: *mut *mut Committee,
    error: *mut Error,
) -> Status {
    // SAFETY: the crate's contract.
    unsafe {
        let make = || Ok(Committee(handle(registry, "registry")?.0.committee(&array(indices, count, "indices")?)?));
        guard(error, || create(out, make))
    }
}

/// Frees a committee. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_committee_free(committee: *mut Committee) {
    // SAFETY: the crate's contract.
    unsafe { free(committee) }
}
