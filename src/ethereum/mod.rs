//! Ethereum light-client data, verified as foreign certificates.
//!
//! A [`Bootstrap`] names the sync committee of one period. Each [`Update`] carries a signature of its period's
//! committee, and may prove the next committee. [`read`] takes both from a file, and [`verify`] follows that chain of
//! trust. The rules are those of the consensus specification's `light-client/sync-protocol.md`, fork by fork.

mod chain;
mod committees;
mod config;
mod containers;
mod file;
mod header;
mod json;
mod line;
mod merkle;
mod network;
mod objects;
mod ssz;
mod trust;

pub use config::ConfigError;
pub use file::{Entry, read};
pub use header::Header;
pub use line::UpdateLine;
pub use network::{Network, Schedule};
pub use objects::{Bootstrap, Committee, Object, Update};
pub use trust::{TrustError, verify};

/// The seats of a sync committee. One key may hold several.
pub const SEATS: usize = 512;

/// The slots that one sync committee serves.
pub const SLOTS_PER_PERIOD: u64 = 8192;
