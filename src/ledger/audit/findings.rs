//! What an audit reports. Lists are in the order of the log, except that rivals are grouped by subject.

use serde::Serialize;

use super::Spread;
use crate::{
    ledger::{Participation, Signer, Standing},
    protocol::{Epoch, Heading, Position, Reason, Statement, Tally, Text, Verdict},
};

/// The outcome of an [`Auditor`](super::Auditor).
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Audit {
    /// How many certificates were read.
    pub certificates: u64,
    /// How many end with each verdict.
    pub counts: Vec<Count>,
    /// The statements in conflict.
    pub conflicts: Vec<Standing>,
    /// The final commits that are their task's last and have no final result.
    pub commitments_without_result: Vec<Standing>,
    /// The strong results for which no matching commitment is final.
    pub results_without_commitment: Vec<Standing>,
    /// The strong results whose task was assigned again.
    pub stale_results: Vec<Standing>,
    /// The tasks whose result was certified more than once.
    pub duplicate_results: Vec<Duplicates>,
    /// The strong commits whose commitment never became final.
    pub unlocked_commits: Vec<Unlocked>,
    /// The strong locks whose commit is missing.
    pub locks_without_commit: Vec<Standing>,
    /// The strong statements of sets that no handover leads to.
    pub untrusted: Vec<Standing>,
    /// The statements with a certificate that a quorum signed and no honest validator need have observed.
    pub relay_quorums: Vec<Seen>,
    /// The pairs of statements, strong or weak, that say different things about one subject.
    pub rivals: Vec<Rivals>,
    /// The validators who observed both sides of such a pair.
    pub culprits: Vec<Culprit>,
    /// How often each validator observed, only relayed, or was absent, for each set that signed anything.
    pub participation: Vec<Participation>,
    /// Closure against frontier, over the authentic certificates, if there are any.
    pub spread: Option<Spread>,
}

/// The certificates with one verdict and reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Count {
    /// The verdict.
    pub verdict: Verdict,
    /// Its reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// How many there are.
    pub count: u64,
}

/// An authentic certificate, strong or not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Seen {
    /// What it is about.
    #[serde(flatten)]
    pub heading: Heading,
    /// What it states.
    #[serde(skip)]
    pub stated: Statement,
    /// Its weights.
    #[serde(flatten)]
    pub tally: Tally,
    /// Its set's quorum.
    pub quorum: u64,
}

/// A commit that was certified and not locked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Unlocked {
    /// The commit.
    #[serde(flatten)]
    pub commit: Standing,
    /// The weights of the best lock that was seen for it.
    pub best_lock: Option<Tally>,
    /// The closure that a lock needs.
    pub quorum: u64,
}

/// Several strong results, final or in conflict, for one task at one position. With one digest they are harmless.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Duplicates {
    /// The position.
    #[serde(flatten)]
    pub position: Position,
    /// The task.
    pub task: Text,
    /// How many certificates there are.
    pub certificates: u64,
    /// How many different digests they state.
    pub digests: u64,
}

/// Two statements about one subject, each with its best certificate. The overlaps count all their certificates.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Rivals {
    /// The better supported one.
    pub first: Seen,
    /// The other.
    pub second: Seen,
    /// The weight that signed both, in any role. This proves nothing.
    pub frontier_overlap: u64,
    /// The weight that observed both, and is thereby proved faulty.
    pub closure_overlap: u64,
    /// The validators who make up that weight.
    pub observed_both: Vec<Signer>,
}

/// A validator who observed two rivals.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Culprit {
    /// The epoch of its set.
    pub epoch: Epoch,
    /// Who it is there.
    #[serde(flatten)]
    pub validator: Signer,
    /// The pairs of rivals of which it observed both.
    pub pairs: u64,
}
