//! Watches every ledger of a run for a broken promise, and counts what the run reached.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    ops::AddAssign,
};

use crate::{
    ledger::Standing,
    protocol::{Digest, Position, Reason, Ruling, Statement, Text, Verdict},
};

/// A broken promise.
#[derive(Debug)]
#[allow(dead_code, reason = "the fields are printed")]
pub enum Violation {
    TwoCommitments(Position),
    TwoDigests(Text),
    Conflict(Reason),
}

/// In how many runs each milestone was reached.
#[derive(Debug, Default)]
pub struct Reach {
    runs: u64,
    milestones: BTreeMap<&'static str, u64>,
}

/// Each milestone, with the share of runs below which the adversary has lost its edge.
const THOROUGH: [(&str, f64); 14] = [
    ("a final commitment", 0.9),
    ("a final result", 0.5),
    ("a re-assignment", 0.2),
    ("a superseded commit", 0.05),
    ("a handover", 0.5),
    ("a second handover", 0.2),
    ("a third handover", 0.2),
    ("a fourth handover", 0.1),
    ("a newcomer adopting several epochs", 0.3),
    ("a history standing for earlier epochs", 0.05),
    ("a result across a handover", 0.1),
    ("a relayed quorum", 0.5),
    ("a crash", 0.5),
    ("an equivocation reported", 0.5),
];

impl Reach {
    pub fn runs_with(&self, milestone: &str) -> u64 {
        self.milestones.get(milestone).copied().unwrap_or(0)
    }

    pub fn assert_thorough(&self) {
        for (milestone, share) in THOROUGH {
            assert!(self.runs_with(milestone) as f64 >= share * self.runs as f64, "too few with {milestone}: {self}");
        }
    }
}

impl AddAssign for Reach {
    fn add_assign(&mut self, other: Self) {
        self.runs += other.runs;
        other.milestones.into_iter().for_each(|(name, runs)| *self.milestones.entry(name).or_default() += runs);
    }
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} runs", self.runs)?;
        self.milestones.iter().try_for_each(|(milestone, runs)| write!(f, ", {runs} with {milestone}"))
    }
}

/// What any ledger has called final.
#[derive(Default)]
pub struct Monitor {
    commitments: BTreeMap<Position, Digest>,
    digests: BTreeMap<Text, Digest>,
    positions: BTreeMap<Text, Position>,
    milestones: BTreeSet<&'static str>,
    violation: Option<Violation>,
}

impl Monitor {
    pub fn reached(&mut self, milestone: &'static str) {
        self.milestones.insert(milestone);
    }

    fn require(&mut self, holds: bool, violation: impl FnOnce() -> Violation) {
        if !holds {
            self.violation.get_or_insert_with(violation);
        }
    }

    /// Takes in one verdict of one ledger.
    pub fn see(&mut self, standing: &Standing) {
        match (standing.ruling, &standing.statement) {
            (Ruling::Because(Reason::Superseded), _) => self.reached("a superseded commit"),
            (Ruling::Because(reason), _) => {
                self.require(reason.verdict() != Verdict::Conflict, || Violation::Conflict(reason));
            }
            (_, Statement::Commit(commit)) => {
                let (position, commitment) = standing.position().zip(standing.commitment()).unwrap();
                let agrees = *self.commitments.entry(position).or_insert(commitment) == commitment;
                self.require(agrees, || Violation::TwoCommitments(position));
                self.reached("a final commitment");
                if commit.index.0 > 0 && *self.positions.entry(commit.task.clone()).or_insert(position) != position {
                    self.reached("a re-assignment");
                }
            }
            (_, Statement::Result(result)) => {
                let agrees = *self.digests.entry(result.task.clone()).or_insert(result.digest) == result.digest;
                self.require(agrees, || Violation::TwoDigests(result.task.clone()));
                self.reached("a final result");
                if result.commit_epoch < standing.epoch {
                    self.reached("a result across a handover");
                }
            }
            (_, Statement::Handover { .. }) => {
                let handovers = ["a handover", "a second handover", "a third handover", "a fourth handover"];
                self.reached(handovers[standing.epoch.0 as usize]);
            }
            _ => {}
        }
    }

    pub fn conclude(self) -> Result<Reach, Violation> {
        let milestones = self.milestones.into_iter().map(|milestone| (milestone, 1)).collect();
        self.violation.map_or(Ok(Reach { runs: 1, milestones }), Err)
    }
}
