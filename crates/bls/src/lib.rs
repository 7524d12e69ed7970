#![doc = include_str!("../README.md")]

pub mod batch;
pub mod danger;
pub mod reference;

mod backend;
mod check;
mod claim;
mod committee;
mod errors;
mod input;
mod kernel;
mod points;
mod queue;
mod random;
mod registry;
mod scheme;
mod secret;
mod self_test;
mod stats;
mod sums;
#[cfg(test)]
mod tests;
mod threads;
mod verifier;

pub use backend::{Backend, UnknownBackend};
pub use claim::{Claim, Keys};
pub use committee::Committee;
pub use errors::{BadItem, BatchError, Fault, KeyError, SetupError};
pub use input::{AsKey, AsSignature};
pub use points::{PublicKey, Signature};
pub use queue::{ClaimQueue, ClaimWorker, PendingVerdict};
pub use registry::Registry;
pub use scheme::{MinPk, MinSig, Scheme};
pub use secret::SecretKey;
pub use stats::{Stage, Stats};
pub use verifier::{Options, Verifier};

/// Gives each generic type its name for one scheme.
macro_rules! names_for {
    ($scheme:ident) => {
        names_for!($scheme: ClaimQueue ClaimWorker Committee PublicKey Registry SecretKey Signature Verifier);

        /// [`Claim`](crate::Claim) in this scheme.
        pub type Claim<'a> = crate::Claim<'a, crate::$scheme>;
        /// [`Keys`](crate::Keys) in this scheme.
        pub type Keys<'a> = crate::Keys<'a, crate::$scheme>;
        /// The IETF proof-of-possession scheme's tag for messages.
        pub const MESSAGE_TAG: &[u8] = <crate::$scheme as crate::Scheme>::MESSAGE_TAG;
        /// Its tag for proofs of possession.
        pub const PROOF_TAG: &[u8] = <crate::$scheme as crate::Scheme>::PROOF_TAG;

        pub use crate::Fault;
    };
    ($scheme:ident: $($name:ident)*) => {$(
        #[doc = concat!("[`", stringify!($name), "`](crate::", stringify!($name), ") in this scheme.")]
        pub type $name = crate::$name<crate::$scheme>;
    )*};
}

/// Keys of 48 bytes in G1 and signatures of 96 bytes in G2, as on Ethereum.
pub mod min_pk {
    names_for!(MinPk);
}

/// Signatures of 48 bytes in G1 and keys of 96 bytes in G2, as on Sui.
pub mod min_sig {
    names_for!(MinSig);
}
