//! Rows that last as long as the process, at 16 bytes of memory each.

use std::hash::BuildHasher;

use bytes::Bytes;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::Serialize;

use super::log::Log;
use crate::ledger::error::Result;

pub struct Scratch {
    log: Log,
    /// Each key's hash, and the offset of its latest row.
    offsets: HashTable<(u64, u64)>,
    hasher: RandomState,
}

/// Bytes that are encoded in one copy, not one by one.
struct Raw<'a>(&'a [u8]);

impl Serialize for Raw<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self { log: Log::scratch(), offsets: HashTable::new(), hasher: RandomState::default() }
    }
}

impl Scratch {
    pub fn is_empty(&self) -> bool {
        self.offsets.is_empty()
    }

    /// The offset and value of a key's row.
    pub fn find(&self, key: &[u8]) -> Result<Option<(u64, Bytes)>> {
        let hash = self.hasher.hash_one(key);
        for &(_, offset) in self.offsets.iter_hash(hash).filter(|(own, _)| *own == hash) {
            let (found, value): (Bytes, Bytes) = self.log.read(offset)?;
            if found == key {
                return Ok(Some((offset, value)));
            }
        }
        Ok(None)
    }

    /// Adds a row, in place of any with the same key.
    pub fn insert(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let hash = self.hasher.hash_one(key);
        let replaced = self.find(key)?.map(|(offset, _)| offset);
        let offset = self.log.append(&(Raw(key), Raw(value)))?;
        match replaced.and_then(|old| self.offsets.find_mut(hash, |&(_, own)| own == old)) {
            Some((_, own)) => *own = offset,
            None => drop(self.offsets.insert_unique(hash, (hash, offset), |&(hash, _)| hash)),
        }
        Ok(())
    }
}
