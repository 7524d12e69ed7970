//! Rows that last as long as the process, at 16 bytes of memory each.

use std::{
    hash::BuildHasher,
    sync::{Mutex, MutexGuard, PoisonError},
};

use bytes::Bytes;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{
    Rows,
    log::{Log, Raw},
};
use crate::ledger::error::Result;

pub struct Scratch {
    log: Mutex<Log>,
    /// Each key's hash, and the offset of its latest row.
    offsets: HashTable<(u64, u64)>,
    hasher: RandomState,
}

/// A row that is in the log, and is not found yet.
pub struct Appended {
    hash: u64,
    offset: u64,
    replaces: Option<u64>,
}

impl Default for Scratch {
    fn default() -> Self {
        Self { log: Log::scratch().into(), offsets: HashTable::new(), hasher: RandomState::default() }
    }
}

impl Scratch {
    pub fn is_empty(&self) -> bool {
        self.offsets.is_empty()
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The offset and value of a key's row.
    pub fn find(&self, key: &[u8]) -> Result<Option<(u64, Bytes)>> {
        let hash = self.hasher.hash_one(key);
        for &(_, offset) in self.offsets.iter_hash(hash).filter(|(own, _)| *own == hash) {
            let (found, value): (Bytes, Bytes) = self.log().read(offset)?;
            if found == key {
                return Ok(Some((offset, value)));
            }
        }
        Ok(None)
    }

    /// Writes rows of distinct keys. Until [`Scratch::take_in`], those that they replace are still found.
    pub fn append(&self, rows: &Rows) -> Result<Vec<Appended>> {
        let append = |(key, value)| {
            let replaces = self.find(key)?.map(|(offset, _)| offset);
            let offset = self.log().append(&(Raw(key), Raw(value)))?;
            Ok(Appended { hash: self.hasher.hash_one(key), offset, replaces })
        };
        rows.iter().map(append).collect()
    }

    pub fn take_in(&mut self, rows: Vec<Appended>) {
        for Appended { hash, offset, replaces } in rows {
            match replaces.and_then(|old| self.offsets.find_mut(hash, |&(_, own)| own == old)) {
                Some((_, own)) => *own = offset,
                None => drop(self.offsets.insert_unique(hash, (hash, offset), |&(hash, _)| hash)),
            }
        }
    }
}
