//! Keys, signatures and validator sets of either scheme.
//!
//! All the cryptography is [`quorate_bls`]'s, whose types name their scheme. Here the scheme is a property of a set, and
//! is known only at run time.

/// Evaluates `$body` with `$inner` bound to what a [`ByScheme`] holds, whichever that is.
macro_rules! with_either {
    ($value:expr, $inner:pat => $body:expr) => {
        match $value {
            ByScheme::MinPk($inner) => $body,
            ByScheme::MinSig($inner) => $body,
        }
    };
}

/// Like `with_either!`, and wraps the result in the same variant.
macro_rules! map_either {
    ($value:expr, $inner:pat => $body:expr) => {
        match $value {
            ByScheme::MinPk($inner) => ByScheme::MinPk($body),
            ByScheme::MinSig($inner) => ByScheme::MinSig($body),
        }
    };
}

mod by_scheme;
mod keys;
mod set;
mod table;
mod verifier;

pub use keys::{PublicKey, SecretKey, Signature};
pub use quorate_bls::{Backend as BackendChoice, SetupError as BackendError, Stage, Stats};
pub use set::{Sets, ValidatorSet};
pub use table::KeyTable;
pub(crate) use verifier::Claim;
pub use verifier::Verifier;

use crate::protocol::Scheme;

/// The tag for messages of the default scheme, `min-pk`.
pub const MESSAGE_DST: &[u8] = Scheme::MinPk.message_dst();

/// Its tag for proofs of possession.
pub const POSSESSION_DST: &[u8] = Scheme::MinPk.possession_dst();
