//! What each kind of request asks of the guard and the ledger, before anything is synced or signed.

use std::collections::VecDeque;

use super::{Answer, Request, Result};
use crate::{
    bls::Sets,
    engine::{Engine, Outcome, Verified},
    ledger::{Ledger, Run},
    protocol::{Certificate, Commit, Digest, Epoch, Kind, Position, Reason, Ruling, Statement, Text},
    validator::{GuardError, Objection, Rule, guard::Batch},
};

/// What a request has come to.
#[allow(clippy::large_enum_variant, reason = "it becomes an answer at once")]
pub(super) enum Step {
    /// Its vote is the batch's next.
    Voted,
    Answered(Answer),
}

pub(super) struct Round<'a> {
    pub batch: Batch<'a>,
    pub ledger: &'a mut Ledger,
    pub engine: &'a Engine,
}

impl Request {
    fn certificate_to_verify(&self) -> Option<&Certificate> {
        match self {
            Self::Lock(certificate) | Self::Learn(certificate) => Some(certificate),
            _ => None,
        }
    }

    /// Whether later certificates may have to be verified under other sets than earlier ones.
    fn may_change_sets(&self) -> bool {
        match self {
            Self::Sets(_) | Self::Handover { .. } => true,
            Self::Learn(certificate) => certificate.statement.kind() == Kind::Handover,
            _ => false,
        }
    }
}

fn refused(rule: Rule, cause: String) -> Step {
    Step::Answered(Answer::Refused { objection: Objection { rule, record: None }, cause: Some(cause) })
}

impl Round<'_> {
    pub fn take_all(&mut self, mut requests: VecDeque<Request>) -> Result<Vec<Step>> {
        let mut steps = Vec::with_capacity(requests.len());
        while !requests.is_empty() {
            let count = requests.iter().position(Request::may_change_sets).map_or(requests.len(), |last| last + 1);
            let certificates: Vec<_> = requests.range(..count).filter_map(Request::certificate_to_verify).collect();
            let mut outcomes = self.verify(&certificates).into_iter();
            for request in requests.drain(..count) {
                steps.push(match self.take(request, &mut outcomes) {
                    Ok(step) => step,
                    Err(GuardError::Refused(objection)) => Step::Answered(Answer::Refused { objection, cause: None }),
                    Err(error) if error.is_failure_of_storage() => return Err(error),
                    Err(error) => Step::Answered(Answer::Failed(error)),
                });
            }
        }
        Ok(steps)
    }

    fn verify(&self, certificates: &[&Certificate]) -> Vec<Outcome> {
        if certificates.is_empty() { Vec::new() } else { self.engine.verify(self.ledger.sets(), certificates) }
    }

    fn take(&mut self, request: Request, outcomes: &mut impl Iterator<Item = Outcome>) -> Result<Step> {
        let mut outcome = || outcomes.next().expect("each certificate to lock or learn has been verified");
        match request {
            Request::Commit { epoch, commit } => self.commit(self.epoch(epoch)?, &commit),
            Request::Lock(_) => self.lock(outcome()),
            Request::Result { epoch, task, plan, output } => self.result(self.epoch(epoch)?, &task, plan, &output),
            Request::Handover { epoch, next } => self.handover(self.epoch(epoch)?, &next),
            Request::Relay(certificate) => self.relay(&certificate),
            Request::Learn(_) => self.learn(&outcome()),
            Request::Sets(sets) => self.add_sets(&sets),
        }
    }

    fn epoch(&self, asked: Option<Epoch>) -> Result<Epoch> {
        asked.map_or_else(|| self.batch.guard().epoch(), Ok)
    }

    /// Follows the strong commits that the ledger has learnt at this position, as well as those that were locked.
    fn commit(&mut self, epoch: Epoch, commit: &Commit) -> Result<Step> {
        for standing in self.ledger.statements_at(Position { epoch, index: commit.index })? {
            if standing.statement.kind() == Kind::Commit {
                self.batch.hold(&self.ledger.certificate(&standing)?)?;
            }
        }
        self.batch.commit(epoch, commit)?;
        Ok(Step::Voted)
    }

    fn lock(&mut self, outcome: Outcome) -> Result<Step> {
        let commit = match outcome {
            Outcome::Authentic(commit) => commit,
            Outcome::Refused(refusal) => return Ok(refused(Rule::StrongCommit, refusal.to_string())),
        };
        let kind = commit.statement().kind();
        if kind != Kind::Commit {
            return Ok(refused(Rule::StrongCommit, GuardError::NotCommit { found: kind }.to_string()));
        }
        self.ledger.stage([&commit])?;
        self.batch.lock(&commit)?;
        Ok(Step::Voted)
    }

    fn result(&mut self, epoch: Epoch, task: &Text, plan: Digest, output: &[u8]) -> Result<Step> {
        let state = self.ledger.task(task)?;
        let Some(assignment) = state.assignment else {
            let cause = format!("task \"{task}\" is {} here; its commit and lock must be learnt first", state.status);
            return Ok(refused(Rule::FinalCommitment, cause));
        };
        if assignment.plan != plan {
            let cause = format!("task \"{task}\" is assigned at {} with plan {}", assignment.position, assignment.plan);
            return Ok(refused(Rule::FinalCommitment, cause));
        }
        self.batch.result(self.ledger, epoch, assignment.position, output)?;
        Ok(Step::Voted)
    }

    fn handover(&mut self, epoch: Epoch, sets: &Sets) -> Result<Step> {
        let next = epoch.next().and_then(|next| sets.get(next)).ok_or(GuardError::NotNextSet { epoch })?;
        self.ledger.add_set(next.clone())?;
        self.batch.handover(self.engine, self.ledger, epoch, *next.membership().digest())?;
        Ok(Step::Voted)
    }

    fn relay(&mut self, Certificate { epoch, statement, .. }: &Certificate) -> Result<Step> {
        let set = self.ledger.sets().get(*epoch).ok_or(GuardError::NoSet { epoch: *epoch })?;
        self.batch.relay(set, statement)?;
        Ok(Step::Voted)
    }

    fn learn(&mut self, outcome: &Outcome) -> Result<Step> {
        let mut applied = None;
        if let Some(certificate) = outcome.authentic() {
            applied = self.ledger.stage([certificate])?.pop();
            if applied.as_ref().is_some_and(|applied| applied.ruling == Ruling::from(Reason::AwaitingCommit))
                && let Some(commit) = self.recorded_commit(certificate)?
            {
                applied = self.ledger.stage([&commit, certificate])?.pop();
            }
        }
        let mut lines = Vec::new();
        Run::default().push(outcome, applied.as_ref(), |report| lines.push(report.line));
        Ok(Step::Answered(Answer::Verdict(lines.swap_remove(0))))
    }

    /// The commit behind a lock, if the records hold it. A vote to lock waits only for the records to be synced, so after
    /// a crash the ledger may lack a commit that the validator has locked.
    fn recorded_commit(&self, lock: &Verified) -> Result<Option<Verified>> {
        let Statement::Lock(stated) = lock.statement() else { return Ok(None) };
        let Some(commit) = self.batch.guard().proof(&stated.commit_id(lock.membership().digest()))? else {
            return Ok(None);
        };
        Ok(self.verify(&[&commit])[0].authentic().cloned())
    }

    fn add_sets(&mut self, sets: &Sets) -> Result<Step> {
        super::directory::add_sets(self.ledger, sets)?;
        Ok(Step::Answered(Answer::Sets(sets.iter().map(|set| *set.membership().digest()).collect())))
    }
}
