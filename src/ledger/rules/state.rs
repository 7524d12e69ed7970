//! All that the rules remember, and how it is read.

use serde::{Deserialize, Serialize};

use super::{
    Entry, Handle, Home, Key, Rows, Shelf, Slot,
    evidence::Evidence,
    table::{Peeked, Table},
    trust::Trust,
};
use crate::{
    ledger::{Change, Standing, error::Result},
    protocol::{Digest, Position, Ruling, Text},
};

/// Changes in one row of the feed.
pub const FEED_PAGE: u64 = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Task {
    /// The commits and results that name it, in order of arrival.
    pub statements: Vec<Handle>,
    /// The last position where it is decided.
    pub latest: Option<Position>,
    /// Whether it is decided at a quarantined position.
    pub quarantined: bool,
}

/// One change of verdict, as the feed stores it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Posting {
    pub handle: Handle,
    pub was: Option<Ruling>,
    pub ruling: Ruling,
}

/// The part of the state that is always in memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub trust: Trust,
    /// The number of changes in the feed.
    pub feed_end: u64,
    /// The number of double votes that are stored.
    pub double_votes: u64,
}

impl Summary {
    pub fn standing(&self, entry: &Entry, ruling: Ruling) -> Standing {
        let set = &self.trust.sets[entry.set];
        let statement = entry.statement.clone();
        Standing { id: entry.id, epoch: set.epoch, set: set.digest, statement, ruling, offset: entry.offset }
    }
}

/// A set's number and a commitment: the subject of rival results.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Outputs(pub usize, pub Digest);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FeedPage(pub u64);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StatementId(pub Digest);

/// Whether a key is that of a task, a commitment's results or a statement, which come in no order.
pub fn is_scattered(key: &[u8]) -> bool {
    matches!(key.first(), Some(b't' | b'o' | b'i'))
}

// Numbers are big-endian, so that a growing log is appended to the index's pages and not scattered over them.

impl Key for Home {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(b'p');
        bytes.extend(self.epoch.0.to_be_bytes());
        self.index.inspect(|index| bytes.extend(index.0.to_be_bytes()));
    }
}

impl Key for Text {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(b't');
        bytes.extend(self.as_ref());
    }
}

impl Key for Outputs {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(b'o');
        super::encode(&self.0, bytes);
        bytes.extend(self.1.0);
    }
}

impl Key for StatementId {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(b'i');
        bytes.extend(self.0.0);
    }
}

impl Key for FeedPage {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(b'f');
        bytes.extend(self.0.to_be_bytes());
    }
}

pub struct Rules<S> {
    pub shelf: S,
    pub summary: Summary,
    pub(super) slots: Table<Home, Slot>,
    pub(super) tasks: Table<Text, Task>,
    /// The first two results of each subject. One of them is the earliest rival of any other.
    pub(super) outputs: Table<Outputs, [Option<Handle>; 2]>,
    pub(super) feed: Table<FeedPage, Vec<Posting>>,
    pub(super) ids: Table<StatementId, Option<Handle>>,
    /// Whether `ids` is filled. That costs a row for each statement, which only a ledger that answers requests repays.
    pub(super) lists_ids: bool,
    pub evidence: Evidence,
    /// The statements to judge before the current certificate is done.
    pub(super) marked: Vec<Handle>,
    /// That certificate's changes, each with its statement's offset.
    pub(super) postings: Vec<(u64, Posting)>,
}

impl<S: Shelf> Rules<S> {
    /// Resumes from what was put on `shelf` when `summary` was current.
    pub fn new(shelf: S, summary: Summary, lists_ids: bool) -> Self {
        let (slots, tasks, outputs, feed, ids, evidence) = Default::default();
        Self {
            shelf,
            summary,
            slots,
            tasks,
            outputs,
            feed,
            ids,
            lists_ids,
            evidence,
            marked: Vec::new(),
            postings: Vec::new(),
        }
    }

    /// The rows held in memory.
    pub fn held(&self) -> usize {
        self.slots.held() + self.tasks.held() + self.outputs.held() + self.evidence.held()
    }

    /// Empties the tables, and gives what encodes their rows. The shelf must show those before the rules are used
    /// after the next call.
    pub fn put_away(&mut self) -> impl FnOnce() -> Rows + Send + use<S> {
        let (slots, tasks) = (self.slots.put_away(), self.tasks.put_away());
        let (outputs, feed) = (self.outputs.put_away(), self.feed.put_away());
        let ids = self.ids.put_away();
        let evidence = self.evidence.put_away();
        move || {
            let mut rows = Rows::default();
            slots(&mut rows);
            tasks(&mut rows);
            outputs(&mut rows);
            feed(&mut rows);
            ids(&mut rows);
            evidence(&mut rows);
            rows
        }
    }

    pub fn slot(&self, home: Home) -> Result<Peeked<'_, Slot>> {
        self.slots.peek(&self.shelf, &home)
    }

    pub fn task(&self, task: &Text) -> Result<Peeked<'_, Task>> {
        self.tasks.peek(&self.shelf, task)
    }

    /// Where the statement with this id is. Without the list of ids, this reads the feed from its end.
    pub fn locate(&self, id: Digest) -> Result<Option<Handle>> {
        if self.lists_ids {
            return Ok(*self.ids.peek(&self.shelf, &StatementId(id))?);
        }
        for page in self.pages().rev() {
            let mut found = None;
            let look = |posting: &Posting, entry: &Entry| found = found.or((entry.id == id).then_some(posting.handle));
            self.visit(&page?, |posting| posting.handle, look)?;
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// An entry with its current verdict.
    pub fn standing(&self, entry: &Entry) -> Standing {
        self.summary.standing(entry, entry.verdict())
    }

    /// Calls `visit` with the entry of each handle, fetching a slot once for neighbours that share it.
    pub fn visit<T>(
        &self,
        items: &[T],
        handle: impl Fn(&T) -> Handle,
        mut visit: impl FnMut(&T, &Entry),
    ) -> Result<()> {
        for neighbours in items.chunk_by(|a, b| handle(a).home == handle(b).home) {
            let slot = self.slot(handle(&neighbours[0]).home)?;
            neighbours.iter().for_each(|item| visit(item, &slot.entries()[handle(item).place]));
        }
        Ok(())
    }

    /// The postings of the whole feed, a page at a time.
    pub fn pages(&self) -> impl DoubleEndedIterator<Item = Result<Peeked<'_, Vec<Posting>>>> {
        (0..self.summary.feed_end.div_ceil(FEED_PAGE)).map(|page| self.feed.peek(&self.shelf, &FeedPage(page)))
    }

    /// Up to `limit` changes that follow `cursor`.
    pub fn feed(&self, mut cursor: u64, limit: usize) -> Result<Vec<Change>> {
        let end = self.summary.feed_end.min(cursor.saturating_add(limit as u64));
        let mut changes = Vec::new();
        for page in cursor / FEED_PAGE..end.div_ceil(FEED_PAGE) {
            let postings = self.feed.peek(&self.shelf, &FeedPage(page))?;
            let [from, to] = [cursor, end].map(|bound| (bound - page * FEED_PAGE).min(FEED_PAGE) as usize);
            let post = |&Posting { was, ruling, .. }: &Posting, entry: &Entry| {
                cursor += 1;
                changes.push(Change { cursor, was, standing: self.summary.standing(entry, ruling) });
            };
            self.visit(&postings[from..to], |posting| posting.handle, post)?;
        }
        Ok(changes)
    }
}
