//! Where records are kept: a seam of ordered bytes, and typed rows on top of it.

use std::collections::BTreeMap;

use serde::{Serialize, de::DeserializeOwned};

use super::{
    error::{GuardError, Result},
    records::{Entry, Head, Listed, ListedSince, Observed, Pledges, PositionRecord, Round, Term},
};
use crate::protocol::{Certificate, Digest, Epoch, Position, Text, View};

/// Encoded rows by key.
pub(crate) type Rows = BTreeMap<Vec<u8>, Vec<u8>>;

/// Takes a key and its value.
pub(crate) type Visitor<'a> = dyn FnMut(&[u8], &[u8]) -> Result<()> + 'a;

/// Keeps rows.
pub(crate) trait Store {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>>;

    /// Visits the rows whose keys start with `prefix`, in the order of their keys.
    fn scan(&self, prefix: &[u8], visit: &mut Visitor) -> Result<()>;

    /// Writes all of the rows or none. No crash keeps a write and loses an earlier one.
    fn write(&mut self, rows: Rows) -> Result<()>;

    /// The error for a row that makes no sense.
    fn damaged(&self, cause: String) -> GuardError;
}

/// A stored type. Its key is the byte of its table, then its encoded `Key`.
pub(crate) trait Row: Serialize + DeserializeOwned {
    const TABLE: u8;
    type Key: Serialize + DeserializeOwned;
}

macro_rules! rows {
    ($($table:literal: $key:ty => $row:ty,)*) => {
        $(impl Row for $row {
            const TABLE: u8 = $table;
            type Key = $key;
        })*
    };
}

rows! {
    b'h': () => Head,
    b'e': Epoch => Term,
    b's': Position => PositionRecord,
    b'r': (Position, View) => Round,
    b't': Text => Pledges,
    b'p': Digest => Certificate,
    b'o': Digest => Observed,
    b'x': (Epoch, Position, Entry) => Listed,
    b'l': () => ListedSince,
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, Vec::with_capacity(128)).expect("every stored sequence knows its length")
}

/// The rows of new records, in the chain's first epoch.
pub(crate) fn first_rows(head: &Head, term: &Term) -> Rows {
    Rows::from([
        (encode(&Head::TABLE), encode(head)),
        (encode(&(Term::TABLE, head.epoch)), encode(term)),
        (encode(&ListedSince::TABLE), encode(&ListedSince(head.epoch))),
    ])
}

/// Reads a store, and gathers changes that reach it together or not at all.
pub(super) struct Draft<'a, S> {
    store: &'a S,
    changes: Rows,
}

impl<'a, S: Store> Draft<'a, S> {
    pub fn new(store: &'a S) -> Self {
        Self { store, changes: Rows::new() }
    }

    fn decode<R: DeserializeOwned>(&self, bytes: &[u8]) -> Result<R> {
        postcard::from_bytes(bytes).map_err(|error| self.store.damaged(format!("a record is unreadable: {error}")))
    }

    pub fn get<R: Row>(&self, key: &R::Key) -> Result<Option<R>> {
        let key = encode(&(R::TABLE, key));
        match self.changes.get(&key) {
            Some(bytes) => self.decode(bytes).map(Some),
            None => self.store.get(&key)?.map(|bytes| self.decode(&bytes)).transpose(),
        }
    }

    pub fn get_or_default<R: Row + Default>(&self, key: &R::Key) -> Result<R> {
        Ok(self.get(key)?.unwrap_or_default())
    }

    /// A row that other rows refer to.
    pub fn require<R: Row>(&self, key: &R::Key) -> Result<R> {
        self.get(key)?.ok_or_else(|| self.store.damaged("a record is missing".into()))
    }

    /// Visits the stored rows of one type whose keys start with `prefix`, without this draft's changes.
    pub fn scan<R: Row>(&self, prefix: impl Serialize, mut visit: impl FnMut(R::Key, R) -> Result<()>) -> Result<()> {
        let prefix = encode(&(R::TABLE, prefix));
        self.store.scan(&prefix, &mut |key, value| visit(self.decode(&key[1..])?, self.decode(value)?))
    }

    pub fn put<R: Row>(&mut self, key: &R::Key, row: &R) {
        self.changes.insert(encode(&(R::TABLE, key)), encode(row));
    }

    pub fn into_changes(self) -> Rows {
        self.changes
    }
}

/// A store in memory that can be made to fail, before or after a write takes effect.
#[cfg(test)]
#[derive(Clone, Default)]
pub(crate) struct Memory {
    rows: Rows,
    /// Makes the next write fail, and says whether it takes effect all the same.
    pub crash: Option<bool>,
}

#[cfg(test)]
impl Store for Memory {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.rows.get(key).cloned())
    }

    fn scan(&self, prefix: &[u8], visit: &mut Visitor) -> Result<()> {
        let mut rows = self.rows.range(prefix.to_vec()..).take_while(|(key, _)| key.starts_with(prefix));
        rows.try_for_each(|(key, value)| visit(key, value))
    }

    fn write(&mut self, rows: Rows) -> Result<()> {
        let crash = self.crash.take();
        if crash != Some(false) {
            self.rows.extend(rows);
        }
        crash.map_or(Ok(()), |_| Err(GuardError::Io { path: "memory".into(), cause: std::io::Error::other("crash") }))
    }

    fn damaged(&self, cause: String) -> GuardError {
        GuardError::Damaged { path: "memory".into(), cause }
    }
}
