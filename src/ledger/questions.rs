//! What a ledger can be asked: the state of a task or position, the feed, and the certificate behind a verdict.

use std::fmt;

use serde::Serialize;

use super::{
    Change, Ledger, LedgerError, Standing,
    error::Result,
    rules::{Entry, EntryId, SlotId},
    store::Record,
};
use crate::{
    engine::Verified,
    protocol::{Digest, Epoch, Position, Reason, Ruling, Statement, Text, Verdict, Witness},
};

/// A final commitment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Assignment {
    /// Where it is decided, which is also its fencing token.
    #[serde(flatten)]
    pub position: Position,
    /// Its id.
    pub commitment: Digest,
    /// The task that it assigns.
    pub task: Text,
    /// What is to be run.
    pub plan: Digest,
    /// Who is to run it.
    pub assignee: Text,
}

/// How far a task has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskStatus {
    /// No strong certificate names it.
    Unknown,
    /// Strong certificates name it, but no commitment of it is final.
    Unassigned,
    /// A commitment of it is final, and has no final result.
    Assigned,
    /// It has a final result. Only then may that be acted on.
    Final,
    /// A commit or result that names it is in conflict.
    Conflict,
}

impl fmt::Display for TaskStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The answer to "may I act on this task's result?".
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct TaskState {
    /// The task's id.
    pub task: Text,
    /// How far it has come.
    pub status: TaskStatus,
    /// The reason of a conflict.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// Its latest commitment, if it is assigned or final.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assignment: Option<Assignment>,
    /// The digest of its result, if it is final.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    /// The end of the feed when this was true. Any change to it will be found after this cursor.
    pub cursor: u64,
}

impl TaskState {
    /// Whether the task has a final result, and it is of this output.
    pub fn is_final_output(&self, output: &[u8]) -> bool {
        let digest = |assignment: &Assignment| Witness::of_output(&assignment.commitment, output).digest();
        self.digest.is_some() && self.digest == self.assignment.as_ref().map(digest)
    }
}

impl Ledger {
    /// The state of a task.
    pub fn task(&self, task: &Text) -> Result<TaskState> {
        let statements = self.statements_of(task)?;
        let conflicts = statements.iter().filter_map(|standing| standing.ruling.reason());
        let reason = conflicts.filter(|reason| reason.verdict() == Verdict::Conflict).min();
        let latest = self.state.task(task)?.latest.filter(|_| reason.is_none());
        let assignment = latest.map(|position| self.assignment(position)).transpose()?.flatten();
        let digest = statements.iter().filter(|_| reason.is_none()).find_map(|standing| match &standing.statement {
            Statement::Result(result) if standing.ruling == Ruling::Final => Some(result.digest),
            _ => None,
        });
        let status = match () {
            () if reason.is_some() => TaskStatus::Conflict,
            () if digest.is_some() => TaskStatus::Final,
            () if assignment.is_some() => TaskStatus::Assigned,
            () if statements.is_empty() => TaskStatus::Unknown,
            () => TaskStatus::Unassigned,
        };
        Ok(TaskState { task: task.clone(), status, reason, assignment, digest, cursor: self.cursor() })
    }

    /// The commitment that is final at a position. A later one of the same task may have fenced it.
    pub fn assignment(&self, position: Position) -> Result<Option<Assignment>> {
        self.check_running()?;
        Ok(match self.state.slot(position.into())?.decided() {
            Some(&Entry {
                statement: Statement::Commit(ref commit), commitment, ruling: Some(Ruling::Final), ..
            }) => {
                let (task, assignee) = (commit.task.clone(), commit.assignee.clone());
                Some(Assignment { position, commitment, task, plan: commit.plan, assignee })
            }
            _ => None,
        })
    }

    /// The strong commits and results that name a task, in order of arrival.
    pub fn statements_of(&self, task: &Text) -> Result<Vec<Standing>> {
        self.check_running()?;
        let (task, mut standings) = (self.state.task(task)?, Vec::new());
        self.state.visit(&task.statements, |entry| *entry, |_, entry| standings.push(self.state.standing(entry)))?;
        Ok(standings)
    }

    /// The strong commits, locks and results that name a position, in order of arrival.
    pub fn statements_at(&self, position: Position) -> Result<Vec<Standing>> {
        self.statements_in(position.into())
    }

    /// The strong handovers of an epoch, in order of arrival.
    pub fn handovers(&self, epoch: Epoch) -> Result<Vec<Standing>> {
        self.statements_in(SlotId::handovers(epoch))
    }

    pub(super) fn statements_in(&self, slot_id: SlotId) -> Result<Vec<Standing>> {
        self.check_running()?;
        Ok(self.state.slot(slot_id)?.entries().iter().map(|entry| self.state.standing(entry)).collect())
    }

    /// The end of the feed: the cursor of the last change, or 0.
    pub fn cursor(&self) -> u64 {
        self.state.summary.feed_end
    }

    /// Up to `limit` changes that follow `cursor`, oldest first. The feed starts after cursor 0 and is never cut.
    pub fn feed(&self, cursor: u64, limit: usize) -> Result<Vec<Change>> {
        self.check_running()?;
        if cursor > self.cursor() {
            return Err(LedgerError::CursorAhead { cursor, end: self.cursor() });
        }
        self.state.feed(cursor, limit)
    }

    /// The first strong certificate of a statement that this ledger reported, unless it has been pruned.
    pub fn certificate(&self, standing: &Standing) -> Result<Option<Verified>> {
        self.check_running()?;
        let here = self.statements_in(SlotId::of(standing.epoch, &standing.statement))?;
        here.iter().find(|own| own.id == standing.id).map_or(Ok(None), |own| self.certificate_at(own.offset))
    }

    /// The first strong certificate of the statement with this id: `None` if there is no such statement, and
    /// `Some(None)` if it has been pruned.
    pub fn certificate_of(&self, statement: &Digest) -> Result<Option<Option<Verified>>> {
        self.check_running()?;
        let Some(EntryId { slot_id, place }) = self.state.locate(*statement)? else { return Ok(None) };
        self.certificate_at(self.state.slot(slot_id)?.entries()[place].offset).map(Some)
    }

    pub(super) fn certificate_in(&self, record: Record) -> Result<Option<Verified>> {
        self.journal.certificate_in(record, |set| Some(&self.held_sets.known.get(set)?.0))
    }

    pub(super) fn certificate_at(&self, offset: u64) -> Result<Option<Verified>> {
        self.certificate_in(self.journal.record(offset)?)
    }
}
