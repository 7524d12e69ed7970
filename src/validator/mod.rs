//! The validator's side: keystores, a guard that signs only what is safe, and the aggregation of votes.
//!
//! The ledger's guarantees rest on honest validators signing by the rules that [`Guard`] enforces.
//! `docs/validator.md` states them, and `examples/validators.rs` runs four validators through two epochs.

mod aggregator;
mod file;
mod guard;
#[cfg(feature = "keystore")]
mod keystore;
mod signer;
#[cfg(test)]
mod testing;

pub use aggregator::{Aggregator, Equivocation, Receipt, Usage};
use file::create_private;
pub use guard::{Export, ExportError, Guard, GuardError, Inheritance, Objection, Record, Rule, Scope};
#[cfg(feature = "keystore")]
pub use keystore::{KeyDerivation, Keystore, KeystoreError, Password, generate_key};
pub use signer::{Answer, Request, Signer};
