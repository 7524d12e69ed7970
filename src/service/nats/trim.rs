//! Drops the old part of the two streams that would otherwise grow for ever.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{
    Connection,
    bookmark::{Bookmark, Hold},
    cluster::Cluster,
    connection::attempt,
    topic::Topic,
};
use crate::{
    ledger::Ledger,
    service::{ServiceError, blocking, error::Result},
};

/// What to trim, and what to keep.
#[derive(Clone, Debug)]
pub struct Trimmer {
    /// The cluster, with the credentials of a worker or a ledger.
    pub connection: Connection,
    /// The oldest backup that must still be able to catch up from the streams.
    pub backup: PathBuf,
    /// Ledgers that are gone for good, as [`Trimmed::ledgers`] names them.
    pub forget: Vec<String>,
    /// Whether only to say what would be dropped.
    pub dry_run: bool,
}

/// What [`trim`] found and did.
#[derive(Clone, Debug, Serialize)]
pub struct Trimmed {
    /// The submissions that were dropped.
    pub submissions: u64,
    /// The messages of verdicts that were dropped.
    pub verdicts: u64,
    /// The last submission that the backup holds.
    pub backup: u64,
    /// Every ledger of the cluster, running or not.
    pub ledgers: Vec<LedgerPlace>,
}

/// How far one ledger has come.
#[derive(Clone, Debug, Serialize)]
pub struct LedgerPlace {
    /// Its host and state directory.
    pub name: String,
    /// The last submission that it is known to have applied.
    pub applied: u64,
}

/// Drops the submissions and verdicts that the backup and every ledger have passed.
pub async fn trim(trimmer: &Trimmer) -> Result<Trimmed> {
    let cluster = Cluster::administer(&trimmer.connection).await?;
    let backup = bookmark_of(&cluster, &trimmer.backup).await?;

    let holds = Hold::list(&cluster).await?;
    if let Some(name) = trimmer.forget.iter().find(|name| holds.iter().all(|hold| hold.ledger != **name)) {
        return Err(ServiceError::NoSuchLedger { name: name.clone() });
    }
    let mut first_submission = backup.applied();
    let mut first_verdict = backup.verdict;
    let mut ledgers = Vec::new();
    for hold in holds {
        if !trimmer.forget.contains(&hold.ledger) {
            // The last submission applied is kept too. By it a ledger sees that the stream is still the one it read.
            first_submission = first_submission.min(hold.bookmark.applied());
            first_verdict = first_verdict.min(hold.bookmark.verdict);
            ledgers.push(LedgerPlace { applied: hold.bookmark.applied(), name: hold.ledger });
        } else if !trimmer.dry_run {
            hold.release(&cluster).await?;
        }
    }

    // In this order no submission is ever left without its verdict.
    let submissions = drop_before(&cluster, Topic::Submitted, first_submission, trimmer.dry_run).await?;
    let verdicts = drop_before(&cluster, Topic::Verdicts, first_verdict, trimmer.dry_run).await?;
    Ok(Trimmed { submissions, verdicts, backup: backup.applied(), ledgers })
}

/// A backup's bookmark, if the backup opens and is of these very streams.
async fn bookmark_of(cluster: &Cluster, backup: &Path) -> Result<Bookmark> {
    let directory = backup.to_owned();
    let stored = blocking(move || Ledger::read(&directory).map(|ledger| ledger.bookmark().map(<[u8]>::to_vec))).await?;
    let other = || ServiceError::OtherBackup { path: backup.into() };
    let bookmark: Bookmark = stored.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(other)?;
    let last = bookmark.last.filter(|_| bookmark.cluster == cluster.seal.id).ok_or_else(other)?;

    let stream = cluster.stream(Topic::Submitted);
    if last.sequence + 1 < cluster.state(Topic::Submitted).await.first_sequence {
        return Err(ServiceError::Purged { stream, sequence: last.sequence + 1 });
    }
    if cluster.has_lost(Topic::Submitted, last).await {
        return Err(ServiceError::Rewound { stream, read: last.sequence });
    }
    Ok(bookmark)
}

/// Drops a stream's messages before the place `first`, and counts them.
async fn drop_before(cluster: &Cluster, topic: Topic, first: u64, dry_run: bool) -> Result<u64> {
    let state = cluster.state(topic).await;
    let count = first.saturating_sub(state.first_sequence.max(1));
    // To the server, a purge before place 0 is a purge of everything.
    if count > 0 && !dry_run {
        let stream = cluster.handle(topic).await;
        attempt("trim a stream", || stream.purge().sequence(first).into_future()).await?;
    }
    Ok(count)
}
