//! Why a guard gives no signature. Misconduct and a failing disk are different errors.

use std::{io, path::PathBuf};

use super::Objection;
use crate::{
    ledger::LedgerError,
    protocol::{Digest, Epoch, Kind, Position, Text},
};

/// Why a guard gives no signature.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
#[non_exhaustive]
pub enum GuardError {
    /// The vote would break a signing rule. The guard can go on with others.
    #[error(transparent)]
    Refused(#[from] Objection),
    #[error("this key is not in the validator set of epoch {epoch}")]
    NotMember { epoch: Epoch },
    #[error("the records belong to another key, {pubkey}")]
    OtherKey { pubkey: String },
    #[error("the set is of chain \"{found}\", but the records are of \"{expected}\"")]
    OtherChain { expected: Text, found: Text },
    #[error("this is not the validator set that the records hold for epoch {epoch}")]
    OtherSet { epoch: Epoch },
    #[error("the ledger does not trust the validator set that the records hold for epoch {epoch}")]
    OtherLedger { epoch: Epoch },
    #[error("the ledger lacks the set of epoch {epoch}, or the final handover that names it")]
    Untrusted { epoch: Epoch },
    #[error("no handover of epoch {epoch} is final; it must be learnt first")]
    NoHandover { epoch: Epoch },
    #[error("the ledger holds no set of epoch {epoch}")]
    NoSet { epoch: Epoch },
    #[error("this is not the set of the epoch after {epoch}")]
    NotNextSet { epoch: Epoch },
    #[error("the ledger does not hold the next set, {digest}, which must be checked before the handover")]
    NextSetMissing { digest: Digest },
    #[error("the next set is unsound, so its handover is not signed: {cause}")]
    UnsoundSet { cause: String },
    #[error(
        "{} holds no ledger. To build it again, give the chain's sets, starting with {set} of epoch {epoch}",
        ledger.display()
    )]
    FirstSetNeeded { ledger: PathBuf, epoch: Epoch, set: Digest },
    #[error("{} follows other sets than the records do; delete it, and give the chain's sets", ledger.display())]
    StrayLedger { ledger: PathBuf },
    #[error("the ledger has pruned the commit and lock of {position}, which a record must keep")]
    Pruned { position: Position },
    #[error("a commit is needed, not a {found} certificate")]
    NotCommit { found: Kind },
    #[error("a guard signs for no other protocol")]
    Foreign,
    #[error("{} holds no signing records; without them nothing is signed", path.display())]
    Missing { path: PathBuf },
    #[error(
        "{} is gone: its directory has been used, and holds no signing records. New ones would forget what this key \
         signed",
        path.display()
    )]
    Lost { path: PathBuf },
    #[error("{} already exists; signing records are never overwritten", path.display())]
    Exists { path: PathBuf },
    #[error("{} is in use by another signer", path.display())]
    InUse { path: PathBuf },
    #[error("{} has format version {found}, and this release reads up to {known}: upgrade quorate", path.display())]
    FutureVersion { path: PathBuf, found: u32, known: u32 },
    #[error(
        "{} is damaged: {cause}; do not sign with this key again, not even from an older copy of its records",
        path.display()
    )]
    Damaged { path: PathBuf, cause: String },
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot write the export: {cause}")]
    Output { cause: io::Error },
    #[error(transparent)]
    Ledger(#[from] LedgerError),
}

impl GuardError {
    /// Whether the records or the ledger have failed, so that nothing more should be asked until they are opened again.
    pub fn is_failure_of_storage(&self) -> bool {
        use LedgerError::{BeforeFirstEpoch, Foreign, OtherChain, OtherFirstSet};
        match self {
            Self::Damaged { .. } | Self::Io { .. } => true,
            Self::Ledger(Foreign | OtherChain { .. } | BeforeFirstEpoch { .. } | OtherFirstSet { .. }) => false,
            Self::Ledger(_) => true,
            _ => false,
        }
    }
}

pub(super) type Result<T> = std::result::Result<T, GuardError>;
