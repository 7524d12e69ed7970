//! Batch verification of BLS12-381 signatures.

pub mod batch;
pub mod kernel;
