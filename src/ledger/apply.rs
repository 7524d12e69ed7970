//! Applies a batch of certificates: journals the new statements, runs the rules, and commits.

use std::borrow::Borrow;

use bytes::Bytes;

use super::{Backlog, Change, Ledger, LedgerError, error::Result, rules::Home, store::Checkpoint};
use crate::{
    engine::Verified,
    protocol::{Digest, Members, Membership, Rival, Ruling, Statement, limits::MAX_BOOKMARK_BYTES},
};

/// The index is brought up to date once it lacks this many records or bytes. They bound the time to open a ledger.
pub(super) const BACKLOG_RECORDS: usize = 1 << 15;
const BACKLOG_BYTES: u64 = 256 << 20;

/// A ledger in memory has nothing to sync, and is faster with tables that fit the processor's cache.
pub(super) const BACKLOG_RECORDS_IN_MEMORY: usize = 1 << 12;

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
        for set in batch.iter().map(|verified| verified.membership()).filter(|set| self.number(set).is_none()) {
            self.check_set(set)?;
            if self.directory.is_some() {
                return Err(LedgerError::SetNotAdded { epoch: set.epoch(), set: *set.digest() });
            }
        }
        self.write(|ledger| {
            let mut answers = Vec::with_capacity(batch.len());
            for verified in batch {
                answers.push(ledger.apply_one(verified)?);
            }
            Ok(answers)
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
        let (ruling, membership) = (verified.ruling(), verified.membership());
        let mut applied = Applied { ruling, rival: None, pruned_rival: None, changes: Vec::new(), offset: None };
        if verified.tally().frontier < membership.thresholds().quorum {
            return Ok(applied);
        }
        let (set, id, statement) = (self.enrol(membership)?, *verified.id(), verified.statement());
        if let Some((rival, offset)) = self.rules.rival(set, &id, statement)?.map(|rival| (rival.id, rival.offset)) {
            applied.rival = self
                .certificate_at(offset)?
                .map(|rival| overlap(membership, *rival.id(), [verified, &rival].map(roles)));
            applied.pruned_rival = applied.rival.is_none().then_some(rival);
        }
        if !verified.is_strong() {
            return Ok(applied);
        }
        if let Some(entry) = self.rules.find(Home::of(verified.epoch(), statement), id)? {
            return Ok(Applied { ruling: entry.verdict(), offset: Some(entry.offset), ..applied });
        }
        let offset = self.journal.append_certificate(set, verified)?;
        let changes = self.insert(set, id, statement.clone(), offset)?;
        let own = changes.last().expect("a new statement gets a verdict");
        Ok(Applied { ruling: own.standing.ruling, offset: Some(offset), changes, ..applied })
    }

    /// Runs the rules on a statement that is in the journal.
    pub(super) fn insert(&mut self, set: usize, id: Digest, statement: Statement, offset: u64) -> Result<Vec<Change>> {
        self.backlog.records += 1;
        let changes = self.rules.insert(set, id, statement, offset)?;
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

    /// Moves the rules' rows to the index if enough have gathered. They must reflect the journal up to `offset`.
    pub(super) fn checkpoint_if_due(&mut self, offset: u64) -> Result<()> {
        self.rules.shelf.poll()?;
        // A crowded position is written whole, so it waits for work in proportion to its size.
        let limit = self.backlog.limit.max(self.rules.shelf.longest_row / 64);
        let many = self.backlog.records >= limit || self.rules.held() >= 2 * limit;
        if many || offset - self.backlog.from >= BACKLOG_BYTES {
            let checkpoint =
                || Checkpoint { offset, bookmark: self.bookmark.clone(), summary: self.rules.summary.clone() };
            let (checkpoint, rows) = (self.directory.is_some().then(checkpoint), self.rules.put_away());
            self.rules.shelf.store(rows, checkpoint)?;
            self.backlog = Backlog { from: offset, records: 0, ..self.backlog };
        }
        Ok(())
    }
}

/// A certificate's observers, and all its signers.
pub(super) fn roles(certificate: &Verified) -> [Members; 2] {
    [certificate.observers().clone(), certificate.observers().union(certificate.relays())]
}

/// Weighs what two sides' [`roles`] have in common.
pub(super) fn overlap(set: &Membership, statement: Digest, [ours, theirs]: [impl Borrow<[Members; 2]>; 2]) -> Rival {
    let [closure_overlap, frontier_overlap] =
        [0, 1].map(|role| set.weigh(&ours.borrow()[role].intersection(&theirs.borrow()[role])));
    Rival { statement, frontier_overlap, closure_overlap }
}
