//! Gathers all that bears on a task, position or statement: the certificates, the conflicts and the tasks affected.

mod findings;
mod inquiry;
mod story;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use findings::Observers;
pub use findings::{Finding, Signer};
pub use inquiry::Inquiry;
use serde::Serialize;

use super::{
    DoubleVote, Ledger, Standing, TaskState, Witnesses,
    error::Result,
    rules::{EntryId, SlotId},
    store::keys::Topic,
};
use crate::{
    engine::Verified,
    protocol::{Certificate, Digest, Epoch, Members, Position, Reason, Ruling, SignatureBytes, Tally, Text, Verdict},
};

/// A forked handover affects every later task, so only this many of those are listed.
const TASKS_PAST_FORK: usize = 1000;

/// What to explain.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Subject {
    /// A task.
    Task(Text),
    /// A position.
    Position(Position),
    /// The handover of an epoch.
    Handover(Epoch),
    /// The statement with this id.
    Statement(Digest),
    /// Every conflict and double vote. Finding them reads the whole feed.
    Conflicts,
}

/// A statement in an [`Explanation`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Exhibit {
    /// The statement and its verdict.
    #[serde(flatten)]
    pub standing: Standing,
    /// The weights of its first certificate, unless that has been pruned.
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
    /// The stored proofs that a validator observed two rivals here.
    pub double_votes: Vec<DoubleVote>,
    /// Whether there are more of those than are listed.
    pub more_double_votes: bool,
    /// The tasks that the statements name, and those that a forked handover quarantines.
    pub tasks: Vec<TaskState>,
    /// Whether a forked handover quarantines more tasks than are listed.
    pub more_tasks: bool,
    /// The statements' certificates, the handovers that lead to them from the first epoch, and the double votes but for
    /// those whose witness is withheld. In this order they give a new ledger the same conflicts.
    pub certificates: Vec<Certificate>,
}

impl Explanation {
    /// Whether the ledger knows nothing of the subject.
    pub fn is_empty(&self) -> bool {
        self.statements.is_empty() && self.double_votes.is_empty()
    }

    /// Whether any of the statements is in conflict.
    pub fn has_conflict(&self) -> bool {
        self.statements.iter().any(|exhibit| exhibit.standing.ruling.verdict() == Verdict::Conflict)
    }
}

/// The certificates and votes of an explanation, as they are gathered.
#[derive(Default)]
struct Gathered {
    by_offset: BTreeMap<u64, Certificate>,
    observers: Observers,
    /// A double vote often holds a copy of a certificate, which is passed over.
    seen: HashSet<(Digest, SignatureBytes, Members)>,
}

impl Gathered {
    fn add(&mut self, offset: u64, certificate: &Verified) {
        if !self.seen.insert((*certificate.id(), *certificate.signature(), certificate.observers().clone())) {
            return;
        }
        let observers = self.observers.entry(*certificate.id()).or_insert_with(|| certificate.observers().clone());
        *observers = observers.union(certificate.observers());
        self.by_offset.insert(offset, certificate.certificate());
    }
}

impl Ledger {
    /// Tells what happened to a task, position or statement, and who is provably at fault. It shows no witness of a
    /// result that is not strong.
    pub fn explain(&self, subject: &Subject) -> Result<Explanation> {
        self.explain_showing(subject, Witnesses::OfStrongResults)
    }

    /// [`Ledger::explain`], with a choice of the witnesses to show.
    pub fn explain_showing(&self, subject: &Subject, witnesses: Witnesses) -> Result<Explanation> {
        self.check_running()?;
        let mut slot_ids = self.widen(self.slots_of(subject)?)?;
        let mut standings = Vec::new();
        for &slot_id in &slot_ids {
            standings.extend(self.statements_in(slot_id)?);
        }
        let numbers = self.double_votes_on(subject, &slot_ids)?;
        let double_votes = self.page_of_double_votes(numbers.iter().copied(), witnesses)?;

        let mut gathered = Gathered::default();
        let epochs = standings.iter().map(|standing| standing.epoch);
        let last_epoch = epochs.chain(double_votes.iter().map(|double_vote| double_vote.epoch)).max();
        for handover in self.handovers_before(last_epoch, &mut slot_ids)? {
            // A final one only links the sets. Any other is part of the story.
            if handover.ruling != Ruling::Final {
                standings.push(handover);
            } else if let Some(certificate) = self.certificate_at(handover.offset)? {
                gathered.add(handover.offset, &certificate);
            }
        }
        standings.sort_unstable_by_key(|standing| standing.offset);
        let statements = self.exhibits(standings, &mut gathered)?;
        for double_vote in &double_votes {
            for (offset, vote) in self.votes_of(double_vote.number)? {
                if self.may_show(&vote, witnesses)? {
                    gathered.add(offset, &vote);
                }
            }
        }

        let mut findings = Vec::new();
        for &slot_id in &slot_ids {
            findings.extend(self.findings(slot_id, &gathered.observers)?);
        }
        let mut tasks: BTreeSet<_> = statements.iter().filter_map(|it| it.standing.statement.task().cloned()).collect();
        let fork = self.state.summary.trust.fork().filter(|&fork| match subject {
            Subject::Task(_) | Subject::Position(_) => false,
            _ => slot_ids.contains(&SlotId::handovers(fork)),
        });
        let more_tasks = fork.map_or(Ok(false), |fork| self.add_tasks_past(fork, &mut tasks))?;
        Ok(Explanation {
            subject: subject.clone(),
            statements,
            findings,
            more_double_votes: double_votes.len() < numbers.len(),
            double_votes,
            tasks: tasks.iter().map(|task| self.task(task)).collect::<Result<_>>()?,
            more_tasks,
            certificates: gathered.by_offset.into_values().collect(),
        })
    }

    /// The handovers of the epochs before `last`, but for those among `slot_ids`, which gains the others.
    fn handovers_before(&self, last: Option<Epoch>, slot_ids: &mut BTreeSet<SlotId>) -> Result<Vec<Standing>> {
        let mut handovers = Vec::new();
        for set in &self.state.summary.trust.sets {
            if Some(set.epoch) < last && slot_ids.insert(SlotId::handovers(set.epoch)) {
                handovers.extend(self.handovers(set.epoch)?);
            }
        }
        Ok(handovers)
    }

    fn exhibits(&self, standings: Vec<Standing>, gathered: &mut Gathered) -> Result<Vec<Exhibit>> {
        let mut exhibits = Vec::with_capacity(standings.len());
        for standing in standings {
            let certificates = self.certificates_at(standing.offset)?;
            for (offset, certificate) in &certificates {
                gathered.add(*offset, certificate);
            }
            exhibits.push(Exhibit { standing, tally: certificates.first().map(|(_, first)| first.tally()) });
        }
        Ok(exhibits)
    }

    /// The numbers of the double votes that name the subject or lie at its `slot_ids`.
    fn double_votes_on(&self, subject: &Subject, slot_ids: &BTreeSet<SlotId>) -> Result<BTreeSet<u64>> {
        let mut topics: Vec<_> = slot_ids.iter().copied().map(Topic::Slot).collect();
        match subject {
            Subject::Conflicts => return Ok((1..=self.double_vote_count()).collect()),
            Subject::Task(task) => topics.push(Topic::Task(task.clone())),
            Subject::Statement(id) => topics.push(Topic::Statement(*id)),
            Subject::Position(_) | Subject::Handover(_) => {}
        }
        let mut numbers = BTreeSet::new();
        for topic in &topics {
            numbers.extend(self.state.by_topic.peek(&self.state.index, topic)?.iter());
        }
        Ok(numbers)
    }

    fn slots_of(&self, subject: &Subject) -> Result<BTreeSet<SlotId>> {
        let mut slot_ids = BTreeSet::new();
        match subject {
            Subject::Task(task) => slot_ids.extend(self.state.task(task)?.statements.iter().map(|entry| entry.slot_id)),
            Subject::Position(position) => slot_ids.extend([SlotId::from(*position)]),
            Subject::Handover(epoch) => slot_ids.extend([SlotId::handovers(*epoch)]),
            Subject::Statement(id) => slot_ids.extend(self.state.locate(*id)?.map(|entry| entry.slot_id)),
            Subject::Conflicts => {
                // What is only quarantined follows from the others.
                let is_cause =
                    |ruling: Ruling| ruling.verdict() == Verdict::Conflict && ruling != Reason::Quarantined.into();
                for page in self.state.pages() {
                    slot_ids.extend(page?.iter().filter(|item| is_cause(item.ruling)).map(|item| item.entry.slot_id));
                }
            }
        }
        Ok(slot_ids)
    }

    /// Adds the other positions of the tasks that are decided or quarantined at these, and follows conflicts on.
    fn widen(&self, asked: BTreeSet<SlotId>) -> Result<BTreeSet<SlotId>> {
        let (mut slot_ids, mut tasks) = (asked.clone(), BTreeSet::new());
        let mut open = Vec::from_iter(asked.iter().copied());
        while let Some(slot_id) = open.pop() {
            let slot = self.state.slot(slot_id)?;
            if slot.conflict().is_none() && !asked.contains(&slot_id) {
                continue;
            }
            for entry in slot.entries().iter().filter(|it| it.decides || it.verdict() == Reason::Quarantined.into()) {
                if let Some(task) = entry.statement.task().filter(|&task| tasks.insert(task.clone())) {
                    let statements = &self.state.task(task)?.statements;
                    open.extend(
                        statements.iter().map(|entry| entry.slot_id).filter(|&slot_id| slot_ids.insert(slot_id)),
                    );
                }
            }
        }
        Ok(slot_ids)
    }

    /// Adds tasks that sets of epochs after `fork` name, and tells whether there are more.
    fn add_tasks_past(&self, fork: Epoch, tasks: &mut BTreeSet<Text>) -> Result<bool> {
        let limit = tasks.len() + TASKS_PAST_FORK;
        for set in self.state.summary.trust.sets.iter().filter(|set| set.epoch > fork) {
            let mut next = set.last;
            while let Some(EntryId { slot_id, place }) = next {
                let slot = self.state.slot(slot_id)?;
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
