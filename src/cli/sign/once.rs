//! The actions that make their requests of a signer, print its answers, and end.

use std::{
    collections::HashSet,
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use quorate::{
    engine::Engine,
    formats::{Record, Source, write_certificate},
    protocol::{Certificate, Digest, Epoch, Input, Kind, Line, Malformed},
    validator::{Answer, GuardError, Request, Scope, Signer},
};
use rayon::prelude::*;

use super::succession::{Adopted, adopt};
use crate::cli::{
    Status,
    input::{self, InputArgs},
    note,
    report::counted,
    terminal::progress,
};

/// Files are learnt in batches of about this many bytes, which is some thousands of a small set's certificates.
const BATCH_BYTES: usize = 4 << 20;

/// An open signer, and how the command has gone so far.
pub struct Once {
    pub signer: Signer,
    pub engine: Engine,
    status: Status,
}

/// An authentic commit among the certificates that were learnt.
struct LearntCommit {
    id: Digest,
    is_strong: bool,
    certificate: Certificate,
}

fn next_batch(records: &mut impl Iterator<Item = Result<Record>>) -> Result<Vec<Record>> {
    let mut batch = Vec::new();
    let mut bytes = 0;
    while bytes < BATCH_BYTES
        && let Some(record) = records.next().transpose()?
    {
        bytes += record.size();
        batch.push(record);
    }
    Ok(batch)
}

impl Once {
    /// Starts by learning the certificates in `files`.
    pub fn start(signer: Signer, engine: Engine, files: &[PathBuf]) -> Result<Self> {
        let mut once = Self { signer, engine, status: Status::Success };
        once.learn(files, |_, _| ())?;
        Ok(once)
    }

    pub fn finish(mut self, action: impl FnOnce(&mut Self) -> Result<()>) -> Result<Status> {
        action(&mut self)?;
        Ok(self.status)
    }

    /// Verifies certificates and applies them to the ledger. Those that are not authentic are named and passed over.
    fn learn(&mut self, files: &[PathBuf], mut each: impl FnMut(Certificate, Line)) -> Result<()> {
        for source in files.iter().map(Source::open).collect::<Result<Vec<_>, _>>()? {
            let name = source.name().to_owned();
            let progress = progress(None);
            let mut records = input::records(vec![source], &progress);
            let mut number = 0u64;
            while let batch = next_batch(&mut records)?
                && !batch.is_empty()
            {
                for learnt in self.learn_batch(&batch)? {
                    number += 1;
                    match learnt {
                        Ok((certificate, line)) => each(certificate, line),
                        Err(cause) => note(format!("{name}: certificate {number} is passed over: {cause}")),
                    }
                }
                progress.inc(batch.len() as u64);
            }
        }
        Ok(())
    }

    /// Each record's certificate with its verdict, or why it is not authentic.
    fn learn_batch(&mut self, batch: &[Record]) -> Result<Vec<Result<(Certificate, Line), String>>> {
        let parsed: Vec<Result<Certificate, Malformed>> = batch.par_iter().map(Record::parse).collect();
        let requests = parsed.iter().flatten().cloned().map(Request::Learn).collect();
        let mut answers = self.signer.answer(requests)?.into_iter();
        let mut learnt = Vec::with_capacity(batch.len());
        for certificate in parsed {
            let certificate = match certificate {
                Ok(certificate) => certificate,
                Err(cause) => {
                    learnt.push(Err(format!("malformed: {cause}")));
                    continue;
                }
            };
            learnt.push(match answers.next() {
                Some(Answer::Verdict(Line { closure: None, reason: Some(reason), detail, .. })) => {
                    Err(format!("{reason}: {}", detail.unwrap_or_default()))
                }
                Some(Answer::Verdict(line)) => Ok((certificate, line)),
                Some(Answer::Failed(error)) => return Err(error.into()),
                other => unreachable!("a certificate to learn gets a verdict, not {other:?}"),
            });
        }
        Ok(learnt)
    }

    fn refuse(&mut self, message: String) {
        note(message);
        self.status = Status::Unsettled;
    }

    /// Prints a vote. A refusal is reported and sets the status, and any other failure ends the run.
    fn show(&mut self, answer: Answer) -> Result<()> {
        match answer {
            Answer::Vote(vote) => {
                // One write, so that a vote is never seen in part.
                let mut line = Vec::new();
                write_certificate(&mut line, &vote)?;
                io::stdout().write_all(&line)?;
            }
            Answer::Refused { objection, cause } => {
                cause.into_iter().for_each(note);
                self.refuse(objection.to_string());
            }
            Answer::Failed(error) => return Err(error.into()),
            Answer::Verdict(_) | Answer::Sets(_) => {}
        }
        Ok(())
    }

    pub fn ask(&mut self, requests: Vec<Request>) -> Result<()> {
        self.signer.answer(requests)?.into_iter().try_for_each(|answer| self.show(answer))
    }

    pub fn lock(&mut self, files: &[PathBuf]) -> Result<()> {
        let mut commits = Vec::new();
        self.learn(files, |certificate, line| {
            if let (Some(Kind::Commit), Some(id)) = (line.kind, line.statement) {
                commits.push(LearntCommit { id, is_strong: line.closure >= line.quorum, certificate });
            }
        })?;
        ensure!(!commits.is_empty(), "there is no authentic commit to lock; `quorate aggregate` makes one from votes");
        // Each statement once, and weak certificates only to be told why they are refused.
        commits.sort_by_key(|commit| !commit.is_strong);
        let mut seen = HashSet::new();
        commits.retain(|commit| seen.insert(commit.id));
        self.ask(commits.into_iter().map(|commit| Request::Lock(commit.certificate)).collect())
    }

    pub fn relay(&mut self, input: &InputArgs) -> Result<()> {
        let mut seen = HashSet::new();
        let mut relayed = false;
        for record in input.open(&ProgressBar::hidden())? {
            let record = record?;
            let certificate = match record.parse() {
                Ok(certificate) => certificate,
                Err(cause) => {
                    self.refuse(format!("not relayed: {cause}"));
                    continue;
                }
            };
            if !seen.insert((certificate.epoch, certificate.statement.clone())) {
                continue;
            }
            for answer in self.signer.answer(vec![Request::Relay(certificate)])? {
                relayed |= !matches!(answer, Answer::Failed(GuardError::NoSet { .. }));
                match answer {
                    Answer::Failed(error) => self.refuse(format!("not relayed: {}: {error}", record.place())),
                    answer => self.show(answer)?,
                }
            }
        }
        ensure!(relayed, "there is no statement to relay");
        Ok(())
    }

    /// What the guard gave, unless a rule refused it.
    fn granted<T>(&mut self, outcome: Result<T, GuardError>) -> Result<Option<T>> {
        match outcome {
            Ok(given) => return Ok(Some(given)),
            Err(GuardError::Refused(objection)) => self.refuse(objection.to_string()),
            Err(GuardError::Output { cause }) => return Err(cause.into()),
            Err(error) => return Err(error.into()),
        }
        Ok(None)
    }

    pub fn export(&mut self, epoch: Option<Epoch>, scope: Scope) -> Result<()> {
        let epoch = epoch.map_or_else(|| self.signer.epoch(), Ok)?;
        let exported = self.signer.export(epoch, scope, BufWriter::new(io::stdout().lock()));
        self.granted(exported).map(drop)
    }

    pub fn adopt(&mut self, epoch: Option<Epoch>, exports: &[PathBuf]) -> Result<()> {
        let adopted = adopt(&mut self.signer, &self.engine, epoch, exports, note);
        if let Some(Adopted { epoch, records }) = self.granted(adopted)? {
            note(match records {
                Some(records) => format!("adopted {}; now in epoch {epoch}", counted(records as u64, "record")),
                None => format!("already in epoch {epoch}"),
            });
        }
        Ok(())
    }
}
