//! `sign stream`, and the directory that it shares with the other `sign` commands.

#![cfg(all(unix, feature = "cli"))]

#[path = "../common/mod.rs"]
mod common;

mod directory;
mod harness;
mod socket;
mod stream;
mod succession;
