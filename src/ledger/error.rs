//! Why a ledger cannot be opened or cannot go on. A verdict is never an error.

use std::{
    io,
    path::{Path, PathBuf},
};

use crate::protocol::{Digest, Epoch, SetError, Text, limits::MAX_BOOKMARK_BYTES};

/// Why a ledger cannot be opened or cannot go on. No verdict that it has reported is lost by any of these.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
#[non_exhaustive]
pub enum LedgerError {
    #[error("a new ledger needs a validator set to trust")]
    NoSet,
    #[error("no ledger runs for another protocol's sets; a server takes them with --stateless")]
    Foreign,
    #[error("the set is of chain \"{found}\", but the ledger is of \"{expected}\"")]
    OtherChain { expected: Text, found: Text },
    #[error("the ledger starts at epoch {first}, so it can never trust a set of epoch {epoch}")]
    BeforeFirstEpoch { first: Epoch, epoch: Epoch },
    #[error("the ledger starts from set {pinned} of epoch {epoch}, not from {found}")]
    OtherFirstSet { epoch: Epoch, pinned: Digest, found: Digest },
    #[error("the set of epoch {epoch} cannot be a first set, which is checked in full even if it is compiled: {cause}")]
    UnsoundFirstSet { epoch: Epoch, cause: SetError },
    #[error("no final handover names set {set} for epoch {epoch}")]
    NotNamed { epoch: Epoch, set: Digest },
    #[error("set {set} of epoch {epoch} has not been added to the ledger")]
    SetNotAdded { epoch: Epoch, set: Digest },
    #[error(transparent)]
    Set(#[from] SetError),
    #[error("{} holds no ledger", directory.display())]
    Missing { directory: PathBuf },
    #[error("{} is in use: a ledger admits one writer at a time", directory.display())]
    InUse { directory: PathBuf },
    #[error("{} exists: a backup never replaces anything", path.display())]
    Exists { path: PathBuf },
    #[error("{} belongs to another user: run this as that user, or as root", path.display())]
    OtherOwner { path: PathBuf },
    #[error("the ledger was opened only for reading")]
    ReadOnly,
    #[error("the bookmark has {length} bytes; the limit is {MAX_BOOKMARK_BYTES}")]
    LongBookmark { length: usize },
    #[error("cursor {cursor} is past the end of the feed, which is at {end}: it belongs to another ledger")]
    CursorAhead { cursor: u64, end: u64 },
    #[error("{} has format version {found}, and this release reads up to {known}: upgrade quorate", path.display())]
    FutureVersion { path: PathBuf, found: u32, known: u32 },
    #[error("{} is damaged: {cause}; restore it from a backup", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("{} is damaged: {cause}; delete it, and it will be rebuilt from the journal", path.display())]
    DamagedIndex { path: PathBuf, cause: String },
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("the ledger stopped at an earlier error, and must be opened again")]
    Stopped,
}

pub(super) type Result<T> = std::result::Result<T, LedgerError>;

/// Names the file in an I/O error.
pub(super) trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| LedgerError::Io { path: path.into(), cause })
    }
}
