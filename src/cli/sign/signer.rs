//! What each action of `quorate sign` asks of the guard, and how its answer is shown.

use std::{
    collections::HashSet,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use quorate::{
    engine::{Engine, Outcome, Verified},
    formats::{Source, write_certificate},
    ledger::Ledger,
    protocol::{Certificate, Commit, Digest, Epoch, Input, Kind, Position, Text, limits::MAX_EXPORT_BYTES},
    validator::{Export, Guard, GuardError, Inheritance, Objection, Rule},
};

use crate::cli::{
    Status,
    input::{self, InputArgs},
    note,
    report::counted,
    terminal::progress,
};

/// An open guard with its ledger.
pub struct Signer {
    pub guard: Guard,
    pub ledger: Ledger,
    pub engine: Engine,
    pub status: Status,
}

impl Signer {
    /// Verifies certificates and applies them to the ledger. Those that are not authentic are named and passed over.
    pub fn learn(&mut self, files: &[PathBuf], mut each: impl FnMut(Verified) + Send) -> Result<()> {
        for source in files.iter().map(Source::open).collect::<Result<Vec<_>, _>>()? {
            let (name, progress, mut numbers) = (source.name().to_owned(), progress(None), 1u64..);
            let records = input::records(vec![source], &progress);
            self.engine.verify_stream(&self.ledger.sets().clone(), records, |outcomes| {
                progress.inc(outcomes.len() as u64);
                self.ledger.apply(outcomes.iter().filter_map(Outcome::authentic))?;
                for (outcome, number) in outcomes.into_iter().zip(&mut numbers) {
                    match outcome {
                        Outcome::Authentic(verified) => each(verified),
                        Outcome::Refused(refusal) => {
                            note(format!("{name}: certificate {number} is passed over: {refusal}"))
                        }
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// What the guard gave. A refusal is reported and sets the status, and any other failure ends the run.
    fn granted<T>(&mut self, answer: Result<T, GuardError>) -> Result<Option<T>> {
        let Err(GuardError::Refused(objection)) = answer else { return Ok(Some(answer?)) };
        note(objection.to_string());
        self.status = Status::Unsettled;
        Ok(None)
    }

    fn print(&mut self, vote: Result<Certificate, GuardError>) -> Result<()> {
        if let Some(vote) = self.granted(vote)? {
            // One write, so that a vote is never seen in part.
            let mut line = Vec::new();
            write_certificate(&mut line, &vote)?;
            io::stdout().write_all(&line)?;
        }
        Ok(())
    }

    pub fn commit(mut self, epoch: Epoch, commit: &Commit) -> Result<Self> {
        let known = self.ledger.statements_at(Position { epoch, index: commit.index })?;
        let known = known.iter().map(|standing| self.ledger.certificate(standing)).collect::<Result<Vec<_>, _>>()?;
        self.guard.hold(known.iter().flatten())?;
        let vote = self.guard.commit(epoch, commit);
        self.print(vote).map(|()| self)
    }

    pub fn lock(mut self, files: &[PathBuf]) -> Result<Self> {
        let mut commits = Vec::new();
        self.learn(files, |held| commits.extend((held.statement().kind() == Kind::Commit).then_some(held)))?;
        ensure!(!commits.is_empty(), "there is no authentic commit to lock; `quorate aggregate` makes one from votes");
        // Each statement once, and weak certificates only to be told why they are refused.
        commits.sort_by_key(|commit| !commit.is_strong());
        let mut seen = HashSet::new();
        for commit in commits.iter().filter(|commit| seen.insert(*commit.id())) {
            let vote = self.guard.lock(commit);
            self.print(vote)?;
        }
        Ok(self)
    }

    pub fn result(mut self, epoch: Epoch, task: &Text, plan: &Digest, output: &[u8]) -> Result<Self> {
        let state = self.ledger.task(task)?;
        let vote = match state.assignment {
            Some(assignment) if assignment.plan == *plan => {
                self.guard.result(&self.ledger, epoch, assignment.position, output)
            }
            other => {
                note(match other {
                    Some(other) => {
                        format!("task \"{task}\" is assigned at {} with plan {}", other.position, other.plan)
                    }
                    None => format!("task \"{task}\" is {} here; --learn takes its commit and lock", state.status),
                });
                Err(Objection { rule: Rule::FinalCommitment, record: None }.into())
            }
        };
        self.print(vote).map(|()| self)
    }

    pub fn handover(mut self, epoch: Epoch, next: &Path) -> Result<Self> {
        let sets = input::sets(&self.engine, [next])?;
        let Some(set) = epoch.next().and_then(|next| sets.get(next)) else {
            bail!("{} is not the set of the epoch after {epoch}", next.display());
        };
        self.ledger.add_set(set.clone())?;
        let vote = self.guard.handover(&self.ledger, epoch, *set.membership().digest());
        self.print(vote).map(|()| self)
    }

    pub fn relay(mut self, input: &InputArgs) -> Result<Self> {
        let mut seen = HashSet::new();
        for record in input.open(&ProgressBar::hidden())? {
            let record = record?;
            let vote =
                record.parse().map_err(anyhow::Error::from).and_then(|Certificate { epoch, statement, .. }| {
                    let set = self.ledger.sets().get(epoch);
                    let set = set.with_context(|| format!("{}: pass the set of epoch {epoch}", record.place()))?;
                    let new = seen.insert(statement.id(set.membership().digest()));
                    new.then(|| self.guard.relay(set, &statement)).transpose().with_context(|| record.place())
                });
            match vote {
                Ok(vote) => vote.map_or(Ok(()), |vote| self.print(Ok(vote)))?,
                Err(error) => {
                    note(format!("not relayed: {error:#}"));
                    self.status = Status::Unsettled;
                }
            }
        }
        ensure!(!seen.is_empty(), "there is no statement to relay");
        Ok(self)
    }

    pub fn export(mut self, epoch: Epoch) -> Result<Self> {
        let export = self.guard.export(epoch);
        if let Some(export) = self.granted(export)? {
            let mut out = BufWriter::new(io::stdout().lock());
            serde_json::to_writer(&mut out, &export).map_err(io::Error::from)?;
            writeln!(out).and_then(|()| out.flush())?;
        }
        Ok(self)
    }

    pub fn adopt(mut self, exports: &[PathBuf]) -> Result<Self> {
        let current = self.guard.epoch()?;
        let epochs = (current.0..=u64::MAX).skip(1).map(Epoch);
        let epoch = epochs.take_while(|epoch| self.ledger.named_set(*epoch).is_some()).last().unwrap_or(current);
        ensure!(self.ledger.named_set(epoch).is_some(), "no handover of epoch {current} is final; --learn takes it");
        let mut inheritance = Inheritance::new(&self.ledger, epoch)?;
        for path in exports {
            let source = Source::open(path)?;
            let export = input::json(source, MAX_EXPORT_BYTES).and_then(|json| Ok(Export::from_json(&json)?));
            if let Err(flaw) = export.and_then(|export| Ok(inheritance.add(&self.engine, &export)?)) {
                note(format!("{} does not count: {flaw}", path.display()));
            }
        }
        let adopted = self.guard.adopt(&inheritance);
        if self.granted(adopted)?.is_some() {
            note(match epoch > current {
                true => format!("adopted {}; now in epoch {epoch}", counted(inheritance.len() as u64, "record")),
                false => format!("already in epoch {epoch}"),
            });
        }
        Ok(self)
    }
}
