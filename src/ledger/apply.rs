//! Applies a batch of certificates: journals the new statements, runs the rules, and commits.

use bytes::Bytes;

use super::{
    Backlog, Change, Ledger, LedgerError, Turnout,
    error::Result,
    rules::SlotId,
    store::{Checkpoint, Record},
};
use crate::{
    engine::Verified,
    protocol::{Digest, Membership, Rival, Ruling, Statement, limits::MAX_BOOKMARK_BYTES},
};

/// The index is brought up to date once it lacks this many records or bytes. They bound the time to open a ledger,
/// and the time for which a batch waits behind a checkpoint.
pub(super) const BACKLOG_RECORDS: usize = 1 << 13;
const BACKLOG_BYTES: u64 = 256 << 20;

/// A ledger in memory has nothing to sync, and is faster with tables that fit the processor's cache.
pub(super) const BACKLOG_RECORDS_IN_MEMORY: usize = 1 << 12;

/// The certificates whose answers are handed on together.
pub(super) const PIECE: usize = 256;

/// What a ledger concludes from one certificate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Applied {
    /// Its verdict on arrival, which is the engine's unless it is strong.
    pub ruling: Ruling,
    /// Its earliest strong rival, if a quorum signed it.
    pub rival: Option<Rival>,
    /// The id of that rival instead, if pruning has dropped its signers.
    pub pruned_rival: Option<Digest>,
    /// What it added to the feed: the earlier verdicts that it changed, then its own if its statement is new.
    pub changes: Vec<Change>,
    /// How many double votes it added to the ledger's.
    pub double_votes: usize,
    /// The journal offset of its statement, if it is strong.
    pub(super) offset: Option<u64>,
}

impl Ledger {
    /// Judges certificates one after another, and gives one answer for each. They are stored together or not at all,
    /// with one sync, so large batches are cheaper. Applying a certificate again changes nothing.
    pub fn apply<'a>(&mut self, batch: impl IntoIterator<Item = &'a Verified>) -> Result<Vec<Applied>> {
        let answers = self.stage(batch)?;
        self.commit(None)?;
        Ok(answers)
    }

    /// The first half of [`Ledger::apply`]. Until [`Ledger::commit`] returns, a crash undoes it, so neither its answers
    /// nor those to later questions may be reported, unless the caller keeps the certificates and their order itself.
    pub fn stage<'a>(&mut self, batch: impl IntoIterator<Item = &'a Verified>) -> Result<Vec<Applied>> {
        let batch: Vec<_> = batch.into_iter().collect();
        let mut answers = Vec::with_capacity(batch.len());
        self.stage_in_pieces(&batch, |piece| answers.extend(piece))?;
        Ok(answers)
    }

    /// Like [`Ledger::stage`], and hands on the answers as they come. No piece waits for a checkpoint of those before it.
    pub(super) fn stage_in_pieces(&mut self, batch: &[&Verified], mut take: impl FnMut(Vec<Applied>)) -> Result<()> {
        for set in batch.iter().map(|verified| verified.membership()).filter(|set| self.number(set).is_none()) {
            self.check_set(set)?;
            if self.directory.is_some() {
                return Err(LedgerError::SetNotAdded { epoch: set.epoch(), set: *set.digest() });
            }
        }
        self.write(|ledger| {
            for piece in batch.chunks(PIECE) {
                take(piece.iter().map(|verified| ledger.apply_one(verified)).collect::<Result<_>>()?);
            }
            Ok(())
        })
    }

    /// Stores all that has been staged and, with it or not at all, the caller's place in its own input.
    pub fn commit(&mut self, bookmark: Option<&[u8]>) -> Result<()> {
        if let Some(length) = bookmark.map(<[u8]>::len).filter(|length| *length > MAX_BOOKMARK_BYTES) {
            return Err(LedgerError::LongBookmark { length });
        }
        let bookmark = bookmark.filter(|bookmark| self.bookmark() != Some(bookmark)).map(Bytes::copy_from_slice);
        if bookmark.is_none() && !self.journal.has_open_group() {
            return self.check_running();
        }
        self.write(|ledger| {
            ledger.journal.commit(bookmark.clone())?;
            ledger.end_group(bookmark);
            Ok(())
        })
    }

    pub(super) fn end_group(&mut self, bookmark: Option<Bytes>) {
        self.bookmark = bookmark.or(self.bookmark.take());
        self.backlog.records += 1;
    }

    /// The last bookmark that was committed.
    pub fn bookmark(&self) -> Option<&[u8]> {
        self.bookmark.as_deref()
    }

    fn apply_one(&mut self, verified: &Verified) -> Result<Applied> {
        let mut applied = Applied {
            ruling: verified.ruling(),
            rival: None,
            pruned_rival: None,
            changes: Vec::new(),
            double_votes: 0,
            offset: None,
        };
        let membership = verified.membership();
        let has_quorum = verified.tally().frontier >= membership.thresholds().quorum;
        let set = if has_quorum { Some(self.enrol(membership)?) } else { self.number(membership) };
        let Some(set) = set else { return Ok(applied) };

        let rival = self.state.rival(set, verified.id(), verified.statement())?.map(|rival| (rival.id, rival.offset));
        if has_quorum && let Some((id, offset)) = rival {
            let theirs = self.certificate_at(offset)?.map(|rival| Turnout::of(&rival));
            applied.rival = theirs.map(|theirs| overlap(membership, id, &Turnout::of(verified), &theirs));
            applied.pruned_rival = applied.rival.is_none().then_some(id);
        }
        let observers_are_kept = verified.is_strong() && self.apply_strong(set, verified, &mut applied)?;
        if !observers_are_kept && let Some((_, offset)) = rival {
            applied.double_votes = self.compare_with_rival(set, offset, verified)?;
        }
        Ok(applied)
    }

    /// Gives a strong certificate its verdict, and tells whether the journal now shows all its observers.
    fn apply_strong(&mut self, set: usize, verified: &Verified, applied: &mut Applied) -> Result<bool> {
        let statement = verified.statement();
        if let Some(entry) = self.state.find(SlotId::of(verified.epoch(), statement), *verified.id())? {
            let first = entry.offset;
            applied.ruling = entry.verdict();
            applied.offset = Some(first);
            return self.keep_later(set, first, verified);
        }
        let offset = self.journal.append_certificate(set, verified)?;
        applied.changes = self.insert(set, *verified.id(), statement.clone(), offset)?;
        applied.ruling = applied.changes.last().expect("a new statement gets a verdict").standing.ruling;
        applied.offset = Some(offset);
        Ok(true)
    }

    /// Applies a new strong statement without its signers, which no verdict depends on.
    pub(super) fn apply_pruned(&mut self, set: usize, id: Digest, statement: Statement) -> Result<()> {
        self.write(|ledger| {
            let offset =
                ledger.journal.append(&Record::Statement { set, statement: statement.clone(), proof: None })?;
            ledger.insert(set, id, statement, offset).map(drop)
        })
    }

    /// Runs the rules on a statement that is in the journal.
    pub(super) fn insert(&mut self, set: usize, id: Digest, statement: Statement, offset: u64) -> Result<Vec<Change>> {
        self.backlog.records += 1;
        let changes = self.state.insert(set, id, statement, offset)?;
        for Change { standing, .. } in &changes {
            if let (Statement::Handover { next_set }, Some(next)) = (&standing.statement, standing.epoch.next()) {
                self.promote(next, next_set)?;
            }
        }
        Ok(changes)
    }

    /// Runs `work`, which changes the ledger. If it fails, memory may be ahead of the disk, so the ledger stops.
    pub(super) fn write<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.check_running()?;
        if self.directory.as_ref().is_some_and(|directory| !directory.is_writer()) {
            return Err(LedgerError::ReadOnly);
        }
        self.stopped = true;
        if !self.journal.has_open_group() {
            self.checkpoint_if_due(self.journal.end())?;
        }
        work(self).inspect(|_| self.stopped = false)
    }

    pub(super) fn check_running(&self) -> Result<()> {
        if self.stopped { Err(LedgerError::Stopped) } else { Ok(()) }
    }

    /// Moves the tables' rows to the index if enough have gathered. They must reflect the journal up to `offset`.
    pub(super) fn checkpoint_if_due(&mut self, offset: u64) -> Result<()> {
        // A crowded position is written whole, so it waits for work in proportion to its size.
        let limit = self.backlog.limit.max(self.backlog.longest_row / 64);
        let many = self.backlog.records >= limit || self.state.held() >= 2 * limit;
        if !many && offset - self.backlog.from < BACKLOG_BYTES {
            return Ok(());
        }
        let rows = self.state.drain();
        let longest_row = rows.iter().map(|(_, value)| value.len()).max().unwrap_or(0);
        self.backlog = Backlog { from: offset, records: 0, longest_row, ..self.backlog };
        let checkpoint = || Checkpoint { offset, bookmark: self.bookmark.clone(), summary: self.state.summary.clone() };
        self.state.index.write(rows, checkpoint)
    }
}

/// Weighs what two sides have in common.
pub(super) fn overlap(set: &Membership, statement: Digest, ours: &Turnout, theirs: &Turnout) -> Rival {
    Rival {
        statement,
        frontier_overlap: set.weigh(&ours.signers.intersection(&theirs.signers)),
        closure_overlap: set.weigh(&ours.observers.intersection(&theirs.observers)),
    }
}
