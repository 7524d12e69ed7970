//! All that follows from the journal, as tables over the index, and how it is read.

use serde::{Deserialize, Serialize};

use super::{
    Change, Standing,
    error::Result,
    rules::{Agenda, Entry, EntryId, Lookup, Slot, SlotId, Task},
    store::{
        Index, RowRef, Rows, Summary, Table,
        keys::{DoubleVoteNumber, FeedPage, FirstCertificate, ResultsOf, StatementId, Topic, ValidatorId},
    },
};
use crate::protocol::{Contest, Digest, Kind, Ruling, Statement, Text};

/// Changes in one row of the feed.
pub const FEED_PAGE: u64 = 256;

/// One change of verdict, as the feed stores it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FeedItem {
    pub entry: EntryId,
    pub was: Option<Ruling>,
    pub ruling: Ruling,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StoredDoubleVote {
    /// The end of the feed when it was stored.
    pub cursor: u64,
    /// Where the journal holds its two votes.
    pub offsets: [u64; 2],
}

/// Where a validator voted twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offence {
    pub slot_id: SlotId,
    pub kind: Kind,
}

#[derive(Default)]
pub struct State {
    pub index: Index,
    pub summary: Summary,
    /// Kept only to reuse its memory.
    pub agenda: Agenda,

    pub slots: Table<SlotId, Slot>,
    pub tasks: Table<Text, Task>,
    /// The first two results of a commitment. One of them is the earliest rival of any other.
    pub first_results: Table<ResultsOf, [Option<EntryId>; 2]>,
    pub feed: Table<FeedPage, Vec<FeedItem>>,
    pub ids: Table<StatementId, Option<EntryId>>,

    // The rest tells where the journal holds evidence. No verdict depends on it.
    /// The offsets of a statement's later certificates.
    pub later: Table<FirstCertificate, Vec<u64>>,
    pub double_votes: Table<DoubleVoteNumber, StoredDoubleVote>,
    /// The numbers of double votes, ascending.
    pub by_topic: Table<Topic, Vec<u64>>,
    /// What the stored double votes prove of a validator.
    pub offences: Table<ValidatorId, Vec<Offence>>,
}

impl State {
    /// The rows in memory, of the tables that can grow faster than the journal.
    pub fn held(&self) -> usize {
        let evidence = self.later.held() + self.by_topic.held() + self.offences.held();
        self.slots.held() + self.tasks.held() + self.first_results.held() + evidence
    }

    /// Empties the tables, and gives their changed rows for the index.
    pub fn drain(&mut self) -> Rows {
        let mut rows = Rows::default();
        self.slots.drain_into(&mut rows);
        self.tasks.drain_into(&mut rows);
        self.first_results.drain_into(&mut rows);
        self.feed.drain_into(&mut rows);
        self.ids.drain_into(&mut rows);
        self.later.drain_into(&mut rows);
        self.double_votes.drain_into(&mut rows);
        self.by_topic.drain_into(&mut rows);
        self.offences.drain_into(&mut rows);
        rows
    }

    pub fn slot(&self, slot_id: SlotId) -> Result<RowRef<'_, Slot>> {
        self.slots.peek(&self.index, &slot_id)
    }

    pub fn task(&self, task: &Text) -> Result<RowRef<'_, Task>> {
        self.tasks.peek(&self.index, task)
    }

    /// Where the statement with this id is.
    pub fn locate(&self, id: Digest) -> Result<Option<EntryId>> {
        Ok(*self.ids.peek(&self.index, &StatementId(id))?)
    }

    /// The entry of a statement that has arrived before. Its slot stays in memory, for the rules.
    pub fn find(&mut self, slot_id: SlotId, id: Digest) -> Result<Option<&Entry>> {
        let slot = self.slots.load(&self.index, slot_id)?;
        Ok(slot.find(Lookup::Id(id)).next().map(|(_, entry)| entry))
    }

    fn load_entry(&mut self, entry: EntryId) -> Result<&Entry> {
        Ok(&self.slots.load(&self.index, entry.slot_id)?.entries()[entry.place])
    }

    /// The earliest strong rival of a statement of `set`.
    pub fn rival(&mut self, set: usize, id: &Digest, statement: &Statement) -> Result<Option<&Entry>> {
        let lookup = match Contest::of(statement) {
            None => return Ok(None),
            Some(Contest::Assignment(_, view)) => Lookup::Commits(view),
            Some(Contest::Succession) => Lookup::Handovers,
            Some(Contest::Output(commitment)) => return self.rival_result(ResultsOf { set, commitment }, id),
        };
        let slot_id = SlotId::of(self.summary.trust.sets[set].epoch, statement);
        let mut answers = self.slots.load(&self.index, slot_id)?.find(lookup).map(|(_, entry)| entry);
        Ok(answers.find(|entry| entry.set == set && entry.id != *id))
    }

    /// Rival results share a commitment, but need not name one position, so no one slot holds them.
    fn rival_result(&mut self, results: ResultsOf, id: &Digest) -> Result<Option<&Entry>> {
        let first_results = *self.first_results.load(&self.index, results)?;
        for result in first_results.into_iter().flatten() {
            if self.load_entry(result)?.id != *id {
                return self.load_entry(result).map(Some);
            }
        }
        Ok(None)
    }

    /// An entry with its current verdict.
    pub fn standing(&self, entry: &Entry) -> Standing {
        entry.standing(entry.verdict(), &self.summary.trust)
    }

    /// Calls `visit` with the entry of each item, fetching a slot once for neighbours that share it.
    pub fn visit<T>(
        &self,
        items: &[T],
        entry_of: impl Fn(&T) -> EntryId,
        mut visit: impl FnMut(&T, &Entry),
    ) -> Result<()> {
        for neighbours in items.chunk_by(|a, b| entry_of(a).slot_id == entry_of(b).slot_id) {
            let slot = self.slot(entry_of(&neighbours[0]).slot_id)?;
            for item in neighbours {
                visit(item, &slot.entries()[entry_of(item).place]);
            }
        }
        Ok(())
    }

    /// The whole feed, a page at a time.
    pub fn pages(&self) -> impl Iterator<Item = Result<RowRef<'_, Vec<FeedItem>>>> {
        (0..self.summary.feed_end.div_ceil(FEED_PAGE)).map(|page| self.feed.peek(&self.index, &FeedPage(page)))
    }

    /// Up to `limit` changes that follow `cursor`.
    pub fn feed(&self, mut cursor: u64, limit: usize) -> Result<Vec<Change>> {
        let end = self.summary.feed_end.min(cursor.saturating_add(limit as u64));
        let mut changes = Vec::new();
        for page in cursor / FEED_PAGE..end.div_ceil(FEED_PAGE) {
            let items = self.feed.peek(&self.index, &FeedPage(page))?;
            let [from, to] = [cursor, end].map(|bound| (bound - page * FEED_PAGE).min(FEED_PAGE) as usize);
            let add = |&FeedItem { was, ruling, .. }: &FeedItem, entry: &Entry| {
                cursor += 1;
                changes.push(Change { cursor, was, standing: entry.standing(ruling, &self.summary.trust) });
            };
            self.visit(&items[from..to], |item| item.entry, add)?;
        }
        Ok(changes)
    }
}
