//! What a server remembers: its sets, its votes and its ledger.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex},
};

use tokio::sync::watch;

use super::{ServiceError, lock, logs::throttled, process::Process};
use crate::{
    bls::Sets,
    engine::{Outcome, Verified},
    ledger::{Applied, Ledger, LedgerError, Report, Run, Standing},
    protocol::{Epoch, Kind, Line, Reason, Verdict},
    validator::Aggregator,
};

/// Where a server keeps its ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Keeping {
    /// Nowhere: verdicts stop at `certified`.
    Stateless,
    /// In this directory.
    Directory(PathBuf),
}

/// Every method may block, so async code calls none of them directly.
pub(super) struct ServerState {
    pub process: Arc<Process>,
    pub ledger: Option<Mutex<Ledger>>,
    /// Held from staging certificates to committing them. Adding a set meanwhile would commit them early.
    pub writing: tokio::sync::Mutex<()>,
    pub aggregator: Mutex<Aggregator>,
    /// The sets to verify under, which can be read while the ledger is busy.
    pub sets: watch::Sender<Arc<Sets>>,
    /// The epoch before which foreign sets have been dropped. Held while those sets change.
    pub floor: Mutex<Epoch>,
    /// In a cluster, the foreign sets that its workers will find.
    pub announced: watch::Sender<Arc<Sets>>,
    /// The end of the ledger's feed.
    pub cursor: watch::Sender<u64>,
    /// The number of the ledger's last double vote.
    pub double_votes: watch::Sender<u64>,
}

impl ServerState {
    pub fn open(process: Arc<Process>, sets: Sets, keeping: &Keeping) -> Result<Self, ServiceError> {
        let ledger = match keeping {
            Keeping::Directory(directory) => Some(Ledger::open(directory, &sets)?),
            Keeping::Stateless => None,
        };
        ledger.iter().for_each(log_missing_sets);
        let cursor = watch::Sender::new(ledger.as_ref().map_or(0, Ledger::cursor));
        let double_votes = watch::Sender::new(ledger.as_ref().map_or(0, Ledger::double_vote_count));
        let current = ledger.as_ref().map_or(sets, |ledger| ledger.sets().clone());
        let state = Self {
            process,
            ledger: ledger.map(Mutex::new),
            writing: ().into(),
            aggregator: Mutex::default(),
            sets: watch::Sender::default(),
            floor: Mutex::new(Epoch(0)),
            announced: watch::Sender::default(),
            cursor,
            double_votes,
        };
        state.share_sets(&current);
        Ok(state)
    }

    /// Makes these the sets that the next batches are verified under. Call it under the lock of the ledger, or of `floor`.
    pub fn share_sets(&self, sets: &Sets) {
        self.process.metrics.hold(sets);
        self.sets.send_replace(Arc::new(sets.clone()));
    }

    /// Applies certificates with one sync. Without a ledger there are no answers.
    pub fn apply<'a>(&self, batch: impl IntoIterator<Item = &'a Verified>) -> Result<Vec<Applied>, LedgerError> {
        self.write(|ledger| ledger.apply(batch))
    }

    /// Runs `work` on the ledger, if there is one, and makes known what it changed.
    pub fn write(
        &self,
        work: impl FnOnce(&mut Ledger) -> Result<Vec<Applied>, LedgerError>,
    ) -> Result<Vec<Applied>, LedgerError> {
        let Some(mut ledger) = self.ledger.as_ref().map(lock) else { return Ok(Vec::new()) };
        let answers = work(&mut ledger)?;
        self.share_new_sets(&ledger, &answers);
        self.raise_alarms(&answers);
        self.wake_feed(&ledger);
        Ok(answers)
    }

    fn share_new_sets(&self, ledger: &Ledger, answers: &[Applied]) {
        if changed(answers).any(|standing| standing.statement.kind() == Kind::Handover) {
            self.share_sets(ledger.sets());
            log_missing_sets(ledger);
        }
    }

    fn raise_alarms(&self, answers: &[Applied]) {
        for standing in changed(answers).filter(|standing| standing.ruling.verdict() == Verdict::Conflict) {
            self.process.metrics.conflicts.inc();
            throttled!(statement = %standing.id, ruling = %standing.ruling, "conflict");
        }
        for applied in answers.iter().filter(|applied| applied.double_votes > 0) {
            self.process.metrics.equivocations.inc_by(applied.double_votes as u64);
            throttled!("an observer signed the rival of a strong statement");
        }
    }

    fn wake_feed(&self, ledger: &Ledger) {
        for (watched, now) in [(&self.cursor, ledger.cursor()), (&self.double_votes, ledger.double_vote_count())] {
            watched.send_if_modified(|before| std::mem::replace(before, now) != now);
        }
    }

    /// Reports and counts the lines of one request, taking the ledger's answers for its authentic certificates.
    pub fn report(
        &self,
        outcomes: &[Outcome],
        answers: &mut impl Iterator<Item = Applied>,
        mut report: impl FnMut(Report),
    ) {
        let mut run = Run::default();
        for outcome in outcomes {
            run.push(outcome, outcome.authentic().and_then(|_| answers.next()).as_ref(), |next| {
                if next.replaces.is_none() {
                    self.process.metrics.certificate(&next.line);
                    log_unknown_epoch(&next.line);
                }
                report(next);
            });
        }
    }
}

/// The statements whose verdicts these answers changed.
fn changed(answers: &[Applied]) -> impl Iterator<Item = &Standing> {
    answers.iter().flat_map(|applied| &applied.changes).map(|change| &change.standing)
}

/// Tells the operator of each set that a final handover names and the ledger lacks.
fn log_missing_sets(ledger: &Ledger) {
    for epoch in ledger.sets().iter().filter_map(|set| set.membership().epoch().next()) {
        let held = ledger.sets().get(epoch).map(|set| *set.membership().digest());
        if let Some(set) = ledger.named_set(epoch).filter(|named| Some(*named) != held) {
            throttled!(%epoch, %set, "a final handover names a set that is missing; post it to /v1/sets");
        }
    }
}

pub(super) fn log_unknown_epoch(line: &Line) {
    if let (Some(Reason::UnknownEpoch), Some(epoch)) = (line.reason, line.epoch) {
        throttled!(%epoch, "no set is held for a certificate's epoch");
    }
}
