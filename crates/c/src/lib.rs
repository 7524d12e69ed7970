//! `libquorate`. cbindgen makes `quorate.h` from these items and their comments.
//!
//! # Safety
//!
//! Every function has the same contract, which heads the header: each pointer is null or leads to as many values as its
//! length says, which stay unchanged during the call, and each handle is null or has not been freed.

#![allow(clippy::missing_safety_doc, reason = "the contract is stated once, above")]

#[cfg(panic = "abort")]
compile_error!("a panic must unwind, or it would end the host's process");

mod certificates;
mod claims;
mod errors;
mod keys;
mod memory;
#[cfg(test)]
mod tests;
mod verifier;

pub use certificates::*;
pub use claims::*;
pub use errors::{Error, Status};
pub use keys::*;
pub use memory::Bytes;
pub use verifier::*;
