//! BLS signatures over BLS12-381, keys in G1: checked keys and sets, and the batch verifier.
//!
//! Certificates, votes and proofs of possession all reduce to claims. The strategy for deciding many claims at once is
//! written once, over the [`Backend`](crate::kernel::Backend) seam; `docs/kernel.md` shows why it is sound.

mod batch;
mod blst_backend;
mod choice;
mod claim;
mod coefficients;
mod columns;
mod decode;
mod equations;
mod guess;
mod key_sums;
mod keys;
mod lists;
mod parallel;
mod plan;
mod search;
mod set;
mod stats;
mod table;
#[cfg(test)]
mod tests;
mod verifier;

pub use choice::{BackendChoice, BackendError};
pub(crate) use claim::Claim;
pub use keys::{PublicKey, SecretKey, Signature};
pub use set::{Sets, ValidatorSet};
pub use stats::{Stage, Stats};
pub use table::KeyTable;
pub use verifier::Verifier;

use crate::protocol::Scheme;

/// The tag for messages of the default scheme, `min-pk`.
pub const MESSAGE_DST: &[u8] = Scheme::MinPk.message_dst();

/// Its tag for proofs of possession.
pub const POSSESSION_DST: &[u8] = Scheme::MinPk.possession_dst();
