//! Gathers all that bears on a task, position or statement: the certificates, the conflicts and the tasks affected.

mod findings;
mod story;

use std::collections::BTreeSet;

pub use findings::{Finding, Signer};
use serde::Serialize;

use super::{
    Ledger, Standing, TaskState,
    error::Result,
    rules::{Entry, Handle, Home, Posting},
};
use crate::protocol::{Certificate, Digest, Epoch, Position, Reason, Ruling, Tally, Text, Verdict};

/// A forked handover affects every later task, so only this many of those are listed.
const TASKS_PAST_FORK: usize = 1000;

/// What to explain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    /// A task.
    Task(Text),
    /// A position.
    Position(Position),
    /// The handover of an epoch.
    Handover(Epoch),
    /// The statement with this id. Finding it reads the feed back to its last change.
    Statement(Digest),
    /// Every conflict. Finding them reads the whole feed.
    Conflicts,
}

/// A statement in an [`Explanation`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Exhibit {
    /// The statement and its verdict.
    #[serde(flatten)]
    pub standing: Standing,
    /// The weights of its certificate, unless that has been pruned.
    #[serde(flatten)]
    pub tally: Option<Tally>,
}

/// The story of a [`Subject`]. `Display` tells it in words.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    /// What was asked about.
    pub subject: Subject,
    /// The strong statements that bear on it, in order of arrival. Empty if the ledger knows nothing of it.
    pub statements: Vec<Exhibit>,
    /// The pairs of them that cannot both be honest.
    pub findings: Vec<Finding>,
    /// The tasks that they name, and those that a forked handover quarantines.
    pub tasks: Vec<TaskState>,
    /// Whether a forked handover quarantines more tasks than are listed.
    pub more_tasks: bool,
    /// The statements' certificates, and the handovers that lead to them from the first epoch. In this order they give
    /// a new ledger the same conflicts.
    pub certificates: Vec<Certificate>,
}

impl Explanation {
    /// Whether any of the statements is in conflict.
    pub fn has_conflict(&self) -> bool {
        self.statements.iter().any(|exhibit| exhibit.standing.ruling.verdict() == Verdict::Conflict)
    }
}

impl Ledger {
    /// Tells what happened to a task, position or statement, and who is provably at fault.
    pub fn explain(&self, subject: &Subject) -> Result<Explanation> {
        self.check_running()?;
        let mut homes = self.widen(self.homes_of(subject)?)?;
        let mut standings = Vec::new();
        for &home in &homes {
            standings.extend(self.statements_in(home)?);
        }
        let last = standings.iter().map(|standing| standing.epoch).max();
        let mut links = Vec::new();
        for epoch in self.rules.summary.trust.sets.iter().map(|set| set.epoch).filter(|&epoch| Some(epoch) < last) {
            if homes.insert(Home::handovers(epoch)) {
                for handover in self.handovers(epoch)? {
                    if handover.ruling == Ruling::Final { &mut links } else { &mut standings }.push(handover);
                }
            }
        }

        standings.sort_unstable_by_key(|standing| standing.offset);
        let (mut statements, mut certificates) = (Vec::new(), Vec::new());
        let told = standings.into_iter().map(|standing| (standing, true));
        for (standing, told) in told.chain(links.into_iter().map(|link| (link, false))) {
            let verified = self.certificate_at(standing.offset)?;
            certificates.extend(verified.as_ref().map(|verified| (standing.offset, verified.certificate())));
            statements.extend(told.then(|| Exhibit { standing, tally: verified.map(|verified| verified.tally()) }));
        }
        certificates.sort_by_key(|(offset, _)| *offset);

        let mut findings = Vec::new();
        for &home in &homes {
            findings.extend(self.findings(home)?);
        }
        let mut tasks: BTreeSet<_> = statements.iter().filter_map(|it| it.standing.statement.task().cloned()).collect();
        let fork = self.rules.summary.trust.fork().filter(|&fork| match subject {
            Subject::Task(_) | Subject::Position(_) => false,
            _ => homes.contains(&Home::handovers(fork)),
        });
        let more_tasks = fork.map_or(Ok(false), |fork| self.add_tasks_past(fork, &mut tasks))?;
        Ok(Explanation {
            subject: subject.clone(),
            statements,
            findings,
            tasks: tasks.iter().map(|task| self.task(task)).collect::<Result<_>>()?,
            more_tasks,
            certificates: certificates.into_iter().map(|(_, certificate)| certificate).collect(),
        })
    }

    fn homes_of(&self, subject: &Subject) -> Result<BTreeSet<Home>> {
        let mut homes = BTreeSet::new();
        match subject {
            Subject::Task(task) => homes.extend(self.rules.task(task)?.statements.iter().map(|handle| handle.home)),
            Subject::Position(position) => homes.extend([Home::from(*position)]),
            Subject::Handover(epoch) => homes.extend([Home::handovers(*epoch)]),
            Subject::Statement(id) => {
                for page in self.rules.pages().rev() {
                    let look = |posting: &Posting, entry: &Entry| {
                        homes.extend((entry.id == *id).then_some(posting.handle.home));
                    };
                    self.rules.visit(&page?, |posting| posting.handle, look)?;
                    if !homes.is_empty() {
                        break;
                    }
                }
            }
            Subject::Conflicts => {
                // What is only quarantined follows from the others.
                let is_cause =
                    |ruling: Ruling| ruling.verdict() == Verdict::Conflict && ruling != Reason::Quarantined.into();
                for page in self.rules.pages() {
                    homes.extend(page?.iter().filter(|posting| is_cause(posting.ruling)).map(|it| it.handle.home));
                }
            }
        }
        Ok(homes)
    }

    /// Adds the other positions of the tasks that are decided or quarantined at these, and follows conflicts on.
    fn widen(&self, asked: BTreeSet<Home>) -> Result<BTreeSet<Home>> {
        let (mut homes, mut tasks) = (asked.clone(), BTreeSet::new());
        let mut open = Vec::from_iter(asked.iter().copied());
        while let Some(home) = open.pop() {
            let slot = self.rules.slot(home)?;
            if slot.conflict().is_none() && !asked.contains(&home) {
                continue;
            }
            for entry in slot.entries().iter().filter(|it| it.decides || it.verdict() == Reason::Quarantined.into()) {
                if let Some(task) = entry.statement.task().filter(|&task| tasks.insert(task.clone())) {
                    let statements = &self.rules.task(task)?.statements;
                    open.extend(statements.iter().map(|handle| handle.home).filter(|&home| homes.insert(home)));
                }
            }
        }
        Ok(homes)
    }

    /// Adds tasks that sets of epochs after `fork` name, and tells whether there are more.
    fn add_tasks_past(&self, fork: Epoch, tasks: &mut BTreeSet<Text>) -> Result<bool> {
        let limit = tasks.len() + TASKS_PAST_FORK;
        for set in self.rules.summary.trust.sets.iter().filter(|set| set.epoch > fork) {
            let mut next = set.last;
            while let Some(Handle { home, place }) = next {
                let slot = self.rules.slot(home)?;
                let entry = &slot.entries()[place];
                if let Some(task) = entry.statement.task().filter(|task| !tasks.contains(task)) {
                    if tasks.len() == limit {
                        return Ok(true);
                    }
                    tasks.insert(task.clone());
                }
                next = entry.previous;
            }
        }
        Ok(false)
    }
}
