//! What an honest validator may sign as an observer: one predicate for each rule, with no storage in sight.

use std::fmt;

use serde::Serialize;

use super::records::{Head, Pledges, PositionRecord, Proposal, Record, Round, Term};
use crate::protocol::{Digest, Epoch, Position, Thresholds, View};

/// A signing rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[allow(missing_docs, reason = "`Rule::text` states each")]
#[non_exhaustive]
pub enum Rule {
    OneCommit,
    ViewFloor,
    HighestCommit,
    CommitAfterResult,
    StrongCommit,
    LockBelowCommit,
    LockAfterResult,
    FinalCommitment,
    OneDigest,
    ResultAfterLock,
    PlannedSet,
    EpochClosed,
    ExportAfterHandover,
    Adoption,
}

impl Rule {
    /// The rule in words.
    pub fn text(self) -> &'static str {
        match self {
            Self::OneCommit => "a position and view get one commitment",
            Self::ViewFloor => "a commit may not go back to an earlier view",
            Self::HighestCommit => "a commit must repeat the strong commit of the highest view held",
            Self::CommitAfterResult => "a task with a result may not be committed at a later position",
            Self::StrongCommit => "a lock needs the strong commit of its position and view",
            Self::LockBelowCommit => "a lock may not follow a commit of a higher view",
            Self::LockAfterResult => "a task with a result may not be locked at a later position",
            Self::FinalCommitment => "a result needs its commitment to be final in this validator's ledger",
            Self::OneDigest => "a commitment gets one digest",
            Self::ResultAfterLock => "a task that is locked at a later position gets no result at this one",
            Self::PlannedSet => "a handover names the set whose digest is the plan final at index 0",
            Self::EpochClosed => "nothing new is signed in an epoch after its handover",
            Self::ExportAfterHandover => "records are exported only after signing the handover",
            Self::Adoption => "a new epoch starts by adopting the records of a quorum of each one before",
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why a guard will not sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Objection {
    /// The rule that the vote would break.
    pub rule: Rule,
    /// The record that it would contradict, unless what is wrong is that one is missing.
    pub record: Option<Record>,
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "refused by rule {}: {}", self.rule, self.rule.text())?;
        self.record.map_or(Ok(()), |record| write!(f, "; this validator {record}"))
    }
}

impl std::error::Error for Objection {}

impl Rule {
    fn citing(self, record: Option<Record>) -> Option<Objection> {
        record.map(|record| Objection { rule: self, record: Some(record) })
    }

    pub(super) fn unless(self, met: bool) -> Option<Objection> {
        (!met).then_some(Objection { rule: self, record: None })
    }
}

fn commit(position: Position, Proposal { view, commitment }: Proposal) -> Record {
    Record::Commit { position, view, commitment }
}

fn strong_commit(position: Position, Proposal { view, commitment }: Proposal) -> Record {
    Record::StrongCommit { position, view, commitment }
}

pub(super) fn one_commit(round: &Round, at: Position, new: Proposal) -> Option<Objection> {
    let other = round.committed.filter(|commitment| *commitment != new.commitment);
    Rule::OneCommit.citing(other.map(|commitment| commit(at, Proposal { commitment, ..new })))
}

pub(super) fn view_floor(slot: &PositionRecord, at: Position, view: View) -> Option<Objection> {
    let committed = slot.committed.filter(|signed| signed.view > view).map(|signed| commit(at, signed));
    let lock = |signed: Proposal| Record::Lock { position: at, commitment: signed.commitment, adopted: false };
    Rule::ViewFloor.citing(committed.or(slot.locked.filter(|signed| signed.view > view).map(lock)))
}

pub(super) fn highest_commit(slot: &PositionRecord, at: Position, commitment: Digest) -> Option<Objection> {
    let other = slot.strong.filter(|held| held.commitment != commitment);
    Rule::HighestCommit.citing(other.map(|held| strong_commit(at, held)))
}

/// For [`Rule::CommitAfterResult`] and [`Rule::LockAfterResult`].
pub(super) fn no_earlier_result(rule: Rule, task: &Pledges, at: Position) -> Option<Objection> {
    rule.citing(task.results().find(|result| result.position < at).map(|result| result.record()))
}

pub(super) fn stored_commit(round: &Round, at: Position, new: Proposal) -> Option<Objection> {
    let record = round.strong.map(|commitment| strong_commit(at, Proposal { commitment, ..new }));
    (round.strong != Some(new.commitment)).then_some(Objection { rule: Rule::StrongCommit, record })
}

pub(super) fn lock_below_commit(slot: &PositionRecord, at: Position, view: View) -> Option<Objection> {
    Rule::LockBelowCommit.citing(slot.committed.filter(|signed| signed.view > view).map(|signed| commit(at, signed)))
}

pub(super) fn one_digest(task: &Pledges, commitment: Digest, digest: Digest) -> Option<Objection> {
    let other = task.results().find(|result| result.commitment == commitment && result.digest() != Some(digest));
    Rule::OneDigest.citing(other.map(|result| result.record()))
}

pub(super) fn result_after_lock(task: &Pledges, at: Position) -> Option<Objection> {
    Rule::ResultAfterLock.citing(task.locks().find(|lock| lock.position > at).map(|lock| lock.record()))
}

pub(super) fn planned_set(epoch: Epoch, plan: Option<Digest>, next_set: Digest) -> Option<Objection> {
    let record = plan.map(|plan| Record::Plan { epoch, plan });
    (plan != Some(next_set)).then_some(Objection { rule: Rule::PlannedSet, record })
}

pub(super) fn epoch_open(head: &Head, term: &Term, epoch: Epoch) -> Option<Objection> {
    let handover = term.next_set.map(|next_set| Record::Handover { epoch, next_set });
    Rule::EpochClosed.citing(handover.or((head.epoch > epoch).then_some(Record::Entered { epoch: head.epoch })))
}

/// Why there is no term for `epoch`: it was skipped, or has not been entered yet.
pub(super) fn not_entered(head: &Head, epoch: Epoch) -> Objection {
    let rule = if epoch < head.epoch { Rule::EpochClosed } else { Rule::Adoption };
    Objection { rule, record: Some(Record::Entered { epoch: head.epoch }) }
}

/// The weight of one epoch's validators whose exports count.
#[derive(Clone, Copy, Debug)]
pub(super) struct Exported {
    pub epoch: Epoch,
    pub thresholds: Thresholds,
    pub weight: u64,
    /// Of those that hold the whole history.
    pub history_weight: u64,
}

/// `epochs` are those that the validator has yet to adopt, latest first.
pub(super) fn quorums_exported(epochs: &[Exported]) -> Option<Objection> {
    for &Exported { epoch, thresholds: Thresholds { quorum, max_faulty, .. }, weight, history_weight } in epochs {
        if weight < quorum {
            return Rule::Adoption.citing(Some(Record::Exports { epoch, weight, quorum }));
        }
        // One of these validators is honest, and had adopted every earlier epoch before it signed in this one.
        if history_weight > max_faulty {
            break;
        }
    }
    None
}
