//! Why a service cannot start or cannot go on.

use std::{io, net::SocketAddr, path::PathBuf};

use super::Token;
use crate::{
    engine::EngineError,
    formats::FileError,
    ledger::LedgerError,
    protocol::{Digest, Epoch, SetError},
};

/// Why a service cannot start or cannot go on. A bad request or certificate is never one.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
#[non_exhaustive]
pub enum ServiceError {
    #[error("{address} can be reached from other machines, so it needs a token: give --token-file, or QUORATE_TOKEN")]
    Exposed { address: SocketAddr },
    #[error("a token is at least {} ASCII characters without spaces; try `openssl rand -hex 32`", Token::MIN_LENGTH)]
    WeakToken,
    #[error("cannot listen on {address}")]
    Listen { address: SocketAddr, source: io::Error },
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Set(#[from] SetError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error("cannot use {}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("a thread of the service stopped unexpectedly")]
    Crashed,
    #[error("NATS: cannot {action}: {cause}")]
    Nats { action: &'static str, cause: String },
    #[error(
        "NATS address {number} is not nats://HOST:PORT or tls://HOST:PORT; only the first may carry USER:PASSWORD@ or \
         TOKEN@, with any `/`, `?`, `#` or comma in them percent-encoded"
    )]
    Url { number: usize },
    #[error("the prefix must be 1 to 32 lower-case letters, digits and hyphens")]
    Prefix,
    #[error("there is no stream {stream}: start `quorate serve --nats` first, with the same --nats-prefix")]
    NoStreams { stream: String },
    #[error("the stream {stream} was not made by this release of Quorate: upgrade, or choose another --nats-prefix")]
    OtherStream { stream: String },
    #[error("the cluster's key is {found}, not {expected}: every worker and ledger needs a copy of one key file")]
    OtherKey { expected: String, found: String },
    #[error("the cluster's key is not at {}: copy it there from the ledger, or give --cluster-key", path.display())]
    NoKey { path: PathBuf },
    #[error("the cluster's public key is {found}, not the one that was given")]
    OtherPublicKey { found: String },
    #[error(
        "the cluster's public key is now {found}, not the one remembered in {}: if its ledger logs the new key, delete \
         that file; if not, this server is an impostor",
        path.display()
    )]
    ChangedKey { found: String, path: PathBuf },
    #[error("give --public-key, since the cluster's key cannot be remembered in {}", path.display())]
    CannotRemember { path: PathBuf, source: io::Error },
    #[error("{} is not the backup of a ledger that has applied anything from these streams", path.display())]
    OtherBackup { path: PathBuf },
    #[error("the cluster has no ledger named {name:?}; --dry-run lists them")]
    NoSuchLedger { name: String },
    #[error("the cluster's ledger uses another set for epoch {epoch}")]
    OtherSet { epoch: Epoch },
    #[error("cannot check the announced set {set}: {cause}; if you trust it, give it compiled, with --validators")]
    UncheckedSet { set: Digest, cause: String },
    #[error("the cluster starts from another set, of epoch {epoch}: every ledger needs the same first set")]
    OtherStart { epoch: Epoch },
    #[error("the ledger has followed other streams than these; if those are gone for good, give --new-streams")]
    OtherCluster,
    #[error("the stream {stream} no longer holds message {sequence}: start from a backup that is past it")]
    Purged { stream: String, sequence: u64 },
    #[error("the NATS server has lost data: the stream {stream} lacks message {read}, which was read from it")]
    Rewound { stream: String, read: u64 },
    #[error("a sealed message in {stream} cannot be read: run the same release of Quorate everywhere")]
    Unreadable { stream: String },
    #[error(
        "no progress for {seconds} s, with {waiting} certificates stored and unanswered: check that a worker and the \
         ledger are running"
    )]
    Silence { seconds: u64, waiting: u64 },
}

pub(super) type Result<T> = std::result::Result<T, ServiceError>;
