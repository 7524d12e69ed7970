//! Makes a ledger in memory, opens one in a directory by replaying what its index lacks, and prunes one.

use std::{path::Path, sync::Arc};

use serde::Serialize;

use super::{
    Backlog, Ledger, LedgerError,
    apply::{BACKLOG_RECORDS, BACKLOG_RECORDS_IN_MEMORY},
    error::Result,
    rules::{Lookup, SlotId},
    sets::HeldSets,
    state::State,
    store::{Checkpoint, Directory, Index, Journal, Record, Summary, Use},
};
use crate::{
    bls::{Sets, ValidatorSet},
    protocol::{Membership, Position, Statement, Verdict},
};

/// What [`Ledger::prune`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Pruned {
    /// The certificates whose signers and signature were dropped.
    pub dropped: u64,
    /// The certificates that are still whole.
    pub kept: u64,
    /// By how much the journal shrank.
    pub bytes_freed: u64,
}

/// The memory that a stored ledger spends on speed.
#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    cache_bytes: usize,
    backlog_records: usize,
}

impl Footprint {
    pub const USUAL: Self = Self { cache_bytes: 64 << 20, backlog_records: BACKLOG_RECORDS };
    /// For a writer that applies a few thousand certificates per second at most, as a signer does.
    pub const SMALL: Self = Self { cache_bytes: 4 << 20, backlog_records: 1 << 12 };
}

/// Whether a set is as `generate --binary` writes it: of the chain for workloads, whose secret keys are public, and with no
/// proofs at all. It can pass for no other chain's, since the digest covers the name, and it opens with a warning.
fn is_bare_workload(set: &ValidatorSet) -> bool {
    set.membership().chain().as_str() == "generated" && set.proofs().is_empty()
}

impl Ledger {
    fn assemble(
        journal: Journal,
        index: Index,
        checkpoint: Checkpoint,
        directory: Option<Directory>,
        limit: usize,
    ) -> Self {
        let Checkpoint { offset, bookmark, summary } = checkpoint;
        let state = State { index, summary, ..State::default() };
        let backlog = Backlog { from: offset, records: 0, limit, longest_row: 0 };
        Self { state, journal, held_sets: HeldSets::default(), bookmark, backlog, stopped: false, directory }
    }

    fn blank() -> Self {
        let checkpoint = Checkpoint { offset: 0, bookmark: None, summary: Summary::default() };
        Self::assemble(Journal::scratch(), Index::default(), checkpoint, None, BACKLOG_RECORDS_IN_MEMORY)
    }

    /// A ledger that lasts as long as the process, and trusts the set of the lowest epoch. It is cheap to make, and
    /// once it grows past a few megabytes it moves its older part to nameless temporary files.
    pub fn in_memory(sets: &Sets) -> Result<Self> {
        let mut ledger = Self::blank();
        ledger.add_sets(sets)?;
        ledger.require_set()
    }

    /// Like [`Ledger::in_memory`], for a caller that keeps the keys itself. Later sets need not be added: a ledger in
    /// memory learns them from their certificates.
    pub fn trusting(first: &Arc<Membership>) -> Result<Self> {
        let mut ledger = Self::blank();
        ledger.check_set(first)?;
        ledger.enrol(first)?;
        Ok(ledger)
    }

    /// Opens the ledger in `directory` as its one writer, and adds `sets` to it. If there is none, makes one that is
    /// pinned to the set of the lowest epoch. The whole journal is checked first, and so is every key and proof of a
    /// compiled set that is about to be pinned.
    pub fn open(directory: &Path, sets: &Sets) -> Result<Self> {
        let mut ledger = Self::load_as_writer(directory, sets, Footprint::USUAL)?;
        if ledger.held_sets.known.is_empty()
            && let Some(first) = sets.iter().next()
            && !is_bare_workload(first)
        {
            let epoch = first.membership().epoch();
            first.check_in_full().map_err(|cause| LedgerError::UnsoundFirstSet { epoch, cause })?;
        }
        ledger.add_sets(sets)?;
        ledger.require_set()
    }

    /// Like [`Ledger::open`], for a signer, whose records already vouch for the first set.
    pub(crate) fn open_with(directory: &Path, sets: &Sets, footprint: Footprint) -> Result<Self> {
        let mut ledger = Self::load_as_writer(directory, sets, footprint)?;
        ledger.add_sets(sets)?;
        ledger.require_set()
    }

    fn load_as_writer(directory: &Path, sets: &Sets, footprint: Footprint) -> Result<Self> {
        let directory = match sets.iter().len() {
            _ if sets.is_foreign() => return Err(LedgerError::Foreign),
            0 => Directory::existing(directory)?.lock()?,
            _ => Directory::create(directory)?,
        };
        Self::load(directory, footprint)
    }

    /// Opens the ledger in `directory` to answer questions, also while another process writes to it. It shows the
    /// state of this moment until [`Ledger::refresh`].
    pub fn read(directory: &Path) -> Result<Self> {
        let reader = Directory::existing(directory)?;
        // After a crash the index is of use only once a writer has opened it. If none can, the journal will do.
        if Index::needs_writer(reader.index())
            && let Ok(writer) = Directory::existing(directory)?.lock()
        {
            Index::open(
                writer.index(),
                Journal::open(&writer.journal(), false)?.identity(),
                true,
                Footprint::USUAL.cache_bytes,
            )?;
        }
        Self::load(reader, Footprint::USUAL)
    }

    /// Takes in what the writer has added since this ledger was opened by [`Ledger::read`]. Others are always current.
    pub fn refresh(&mut self) -> Result<()> {
        self.check_running()?;
        let Some(directory) = self.directory.as_ref().filter(|directory| !directory.is_writer()) else { return Ok(()) };
        // An old snapshot of the index keeps the writer from reusing its pages, so it is let go now and then.
        if self.journal.is_replaced()? || self.state.index.is_outgrown() {
            *self = Self::read(directory.path())?;
            return Ok(());
        }
        let known = self.journal.end();
        self.journal.find_end()?;
        self.replay(known)
    }

    fn require_set(self) -> Result<Self> {
        if self.held_sets.known.is_empty() { Err(LedgerError::NoSet) } else { Ok(self) }
    }

    pub(super) fn load(directory: Directory, footprint: Footprint) -> Result<Self> {
        let mut journal = Journal::open(&directory.journal(), directory.is_writer())?;
        let (index, checkpoint) =
            Index::open(directory.index(), journal.identity(), directory.is_writer(), footprint.cache_bytes)?;
        let start = Checkpoint { offset: Journal::START, bookmark: None, summary: Summary::default() };
        let checkpoint = checkpoint.unwrap_or(start);
        let offset = checkpoint.offset;
        // The writer may have gone on since a reader opened the journal.
        journal.find_end()?;
        if offset > journal.end() {
            let cause = format!("it has {} bytes, and its index was made from {offset}", journal.end());
            return Err(journal.damaged(cause));
        }
        // Replaying reads only what follows the checkpoint. A writer must not build on a journal that cannot be restored.
        if directory.is_writer() {
            journal.for_each_record(offset, |_| Ok(()))?;
        }
        let mut ledger = Self::assemble(journal, index, checkpoint, Some(directory), footprint.backlog_records);
        ledger.load_sets()?;
        ledger.replay(offset)?;
        Ok(ledger)
    }

    /// Runs the rules on the journal from `offset` to its end.
    fn replay(&mut self, offset: u64) -> Result<()> {
        let Some(mut records) = self.journal.records(offset) else { return Ok(()) };
        let mut between_groups = true;
        let mut previous = offset;
        self.stopped = true;
        while records.offset < self.journal.end() {
            let offset = records.offset;
            if between_groups {
                self.checkpoint_if_due(offset)?;
            }
            let record = records.next()?;
            between_groups = matches!(record, Record::End { .. });
            match record {
                Record::Set { epoch, digest } => {
                    self.state.summary.trust.add(epoch, digest);
                    self.load_sets()?;
                }
                Record::Statement { set, statement, .. } => {
                    let id = statement.id(self.set_numbered(set)?.digest());
                    self.insert(set, id, statement, offset)?;
                }
                Record::End { bookmark } => self.end_group(bookmark),
                Record::Evidence { purpose: Use::Later, set, statement, .. } => {
                    self.replay_later(set, &statement, offset)?
                }
                Record::Evidence { purpose: Use::FirstVote, .. } => {}
                Record::Evidence { purpose: Use::SecondVote, set, .. } => {
                    let votes = [&self.evidence_at(previous)?, &self.evidence_at(offset)?];
                    self.index_double_vote(set, votes, [previous, offset])?;
                }
            }
            previous = offset;
        }
        self.stopped = false;
        Ok(())
    }

    fn replay_later(&mut self, set: usize, statement: &Statement, offset: u64) -> Result<()> {
        let set = self.set_numbered(set)?.clone();
        let entry = self.state.find(SlotId::of(set.epoch(), statement), statement.id(set.digest()))?;
        match entry.map(|entry| entry.offset) {
            Some(first) => self.index_later(first, offset),
            None => Err(self.journal.damaged(format!("the certificate at byte {offset} is of no earlier statement"))),
        }
    }

    pub(super) fn set_numbered(&self, number: usize) -> Result<&Arc<Membership>> {
        let unknown = || self.journal.damaged(format!("a statement is of set {number}, which it does not list"));
        self.held_sets.known.get(number).map(|(membership, _)| membership).ok_or_else(unknown)
    }

    /// Drops the signers and signatures of the certificates that name a position before `before`. Handovers, pending
    /// certificates, open tasks, double votes and the evidence of conflicts stay whole. No verdict or cursor ever changes.
    pub fn prune(directory: &Path, before: Position) -> Result<Pruned> {
        let mut ledger = Self::open(directory, &Sets::default())?;
        let directory = ledger.directory.take().expect("it was opened in one");
        let mut pruned = Pruned::default();
        directory.replace_journal(Some(&directory.journal()), |journal| {
            ledger.journal.for_each_record(ledger.journal.end(), |mut record| {
                if let Record::Statement { set, statement, proof: proof @ Some(_) } = &mut record {
                    if ledger.is_prunable(ledger.set_numbered(*set)?, statement, before)? {
                        *proof = None;
                        pruned.dropped += 1;
                    } else {
                        pruned.kept += 1;
                    }
                }
                if let Record::Evidence { purpose: Use::Later, set, statement, .. } = &record {
                    if ledger.is_prunable(ledger.set_numbered(*set)?, statement, before)? {
                        pruned.dropped += 1;
                        return Ok(());
                    }
                    pruned.kept += 1;
                }
                journal.append(&record).map(drop)
            })?;
            pruned.bytes_freed = ledger.journal.end() - journal.end();
            Ok(())
        })?;
        drop(ledger);
        // Offsets have moved, so the index is made again, now and not at the next start.
        Self::load(directory, Footprint::USUAL)?;
        Ok(pruned)
    }

    fn is_prunable(&self, set: &Membership, statement: &Statement, before: Position) -> Result<bool> {
        let Some(position) = statement.position(set.epoch()).filter(|position| *position < before) else {
            return Ok(false);
        };
        let slot = self.state.slot(SlotId::from(position))?;
        let entry = slot.find(Lookup::Id(statement.id(set.digest()))).next();
        if entry.is_none_or(|(_, entry)| matches!(entry.verdict().verdict(), Verdict::Pending | Verdict::Conflict)) {
            return Ok(false);
        }
        let Some(task) = slot.decided().and_then(|commit| commit.statement.task()) else { return Ok(true) };
        // A validator cannot sign the result of an open task without its commit and lock.
        let state = self.task(task)?;
        let is_open = state.digest.is_none() && state.assignment.is_some_and(|open| open.position == position);
        // A final commit and lock are evidence when they fence a result that was final.
        Ok(!is_open && !self.state.task(task)?.quarantined)
    }
}
