//! Reads and writes the host's memory, which may be null where it is empty, and need not be aligned.
//!
//! Each `unsafe fn` here asks for the crate's contract, for as long as its result is used.

use std::{borrow::Cow, ptr, slice};

use crate::errors::Failure;

/// A run of bytes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Bytes {
    /// The first byte, or NULL if there is none.
    pub data: *const u8,
    /// How many there are.
    pub length: usize,
}

impl Bytes {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr(), length: bytes.len() }
    }

    pub(crate) unsafe fn read<'a>(self, name: &str) -> Result<&'a [u8], Failure> {
        check_array(self.data, self.length, name)?;
        // SAFETY: it is not null, and bytes need no alignment.
        Ok(if self.length == 0 { &[] } else { unsafe { slice::from_raw_parts(self.data, self.length) } })
    }
}

fn null(name: &str) -> Failure {
    Failure::argument(format_args!("`{name}` is NULL"))
}

/// Refuses what cannot be an array.
pub fn check_array<T>(first: *const T, count: usize, name: &str) -> Result<(), Failure> {
    if first.is_null() && count > 0 {
        return Err(null(name));
    }
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(Failure::argument(format_args!("`{name}` cannot have a length of {count}")));
    }
    Ok(())
}

/// An array, which is copied only if it is not aligned.
pub unsafe fn array<'a, T: Copy>(first: *const T, count: usize, name: &str) -> Result<Cow<'a, [T]>, Failure> {
    check_array(first, count, name)?;
    if count > 0 && first.is_aligned() {
        // SAFETY: it is aligned and not null.
        return Ok(Cow::Borrowed(unsafe { slice::from_raw_parts(first, count) }));
    }
    // SAFETY: each place is within the array.
    Ok((0..count).map(|at| unsafe { first.add(at).read_unaligned() }).collect())
}

pub unsafe fn handle<'a, T>(handle: *const T, name: &str) -> Result<&'a T, Failure> {
    // SAFETY: a handle that is not null comes from `create`.
    unsafe { handle.as_ref() }.ok_or_else(|| null(name))
}

/// Writes what `make` gives to `place`, or null if it fails.
pub unsafe fn give<T>(place: *mut *mut T, make: impl FnOnce() -> Result<*mut T, Failure>) -> Result<(), Failure> {
    if place.is_null() {
        return Err(null("out"));
    }
    // SAFETY: it is not null, so it may be written.
    unsafe {
        place.write_unaligned(ptr::null_mut());
        place.write_unaligned(make()?);
    }
    Ok(())
}

/// Like [`give`], for a new handle.
pub unsafe fn create<T>(place: *mut *mut T, make: impl FnOnce() -> Result<T, Failure>) -> Result<(), Failure> {
    // SAFETY: the contract is the same.
    unsafe { give(place, || Ok(Box::into_raw(Box::new(make()?)))) }
}

pub unsafe fn free<T>(handle: *mut T) {
    if !handle.is_null() {
        // SAFETY: it comes from `create`, and is freed once.
        drop(unsafe { Box::from_raw(handle) });
    }
}
