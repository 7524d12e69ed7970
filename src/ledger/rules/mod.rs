//! The ledger's rules. They see only the rows that they are handed, do no I/O and cannot fail.
//!
//! The protocol judges everything afresh after each certificate. Here a certificate first changes the facts (trust,
//! decisions, fences, quarantines), each of which only ever moves one way, and each change marks the statements that
//! depend on it. Only then are those [judged](judge), so that statements released by one handover are seen at one
//! instant. A statement is marked a bounded number of times, which makes the work per certificate constant, amortised.
//!
//! One change of fact can lead to others, anywhere in the ledger. Each is a [`Step`] on the [`Agenda`] that names the
//! one row that it needs, so the caller can load that row, let the rules change it, and store it.

mod agenda;
mod slot;
mod trust;

pub use agenda::{Agenda, Step};
use serde::{Deserialize, Serialize};
pub use slot::{Entry, EntryId, Lookup, Slot, SlotId};
pub use trust::Trust;

use crate::protocol::{Position, Reason, Ruling, Statement};

/// What the rules know of a task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Task {
    /// The commits and results that name it, in order of arrival.
    pub statements: Vec<EntryId>,
    /// The last position where it is decided.
    pub latest: Option<Position>,
    /// Whether it is decided at a quarantined position.
    pub quarantined: bool,
}

/// The verdict of a statement in `slot`, given the facts. `task` is that of a result.
pub fn judge(entry: &Entry, slot: &Slot, task: Option<&Task>, trust: &Trust) -> Ruling {
    if let Some(reason) = trust.objection(entry.set).or(slot.conflict()) {
        return reason.into();
    }
    let epoch = trust.sets[entry.set].epoch;
    let position = entry.statement.position(epoch);
    let reason = match (&entry.statement, slot.decided()) {
        (Statement::Commit(_), None) => Reason::AwaitingLock,
        (Statement::Lock(_), None) => Reason::AwaitingCommit,
        (Statement::Commit(_), Some(decided)) if decided.commitment != entry.commitment => Reason::Superseded,
        (Statement::Result(_), _) if task.is_some_and(|task| task.quarantined) => Reason::Quarantined,
        (Statement::Result(result), _) if epoch < result.commit_epoch => Reason::EarlyEpoch,
        (Statement::Result(_), None) => Reason::AwaitingCommitment,
        (Statement::Result(result), Some(decided)) if !decided.is_commit_of(result) => Reason::CommitmentMismatch,
        (Statement::Result(_), _) if task.is_some_and(|task| task.latest > position) => Reason::StaleFence,
        (Statement::Handover { .. }, _) if trust.fork() == Some(epoch) => Reason::Equivocation,
        _ => return Ruling::Final,
    };
    reason.into()
}
