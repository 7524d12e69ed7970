//! Verifies aggregated BLS certificates from large, stake-weighted validator sets.
//!
//! A certificate flows one way: bytes, [`protocol::Certificate`], [`engine::Verified`], ledger, verdict line. Each
//! module imports only from those listed before it.

#![cfg_attr(
    not(feature = "cli"),
    allow(dead_code, reason = "some private items serve only the command or the service")
)]

pub mod protocol;

pub mod bls;

pub mod formats;

pub mod engine;

pub mod workload;

pub mod ledger;

pub mod validator;

pub mod ethereum;

#[cfg(feature = "service")]
pub mod service;

// The command lives here so that the Python package can install it too. It is no part of the library's interface.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
// It names the library as any other program would.
#[cfg(feature = "cli")]
extern crate self as quorate;
