//! Maps that hold their recently used part in memory, and the rest in the index.

use std::{
    ops::Deref,
    sync::{Arc, Mutex, PoisonError},
};

use hashbrown::{HashMap, hash_map::Entry};
use serde::{Serialize, de::DeserializeOwned};

use super::{Index, keys::Key, log::encode};
use crate::ledger::error::Result;

/// A row of this many stored bytes is remembered by [`Table::peek`], since it may be asked for once for each of its parts.
const CROWDED_BYTES: usize = 4 << 10;

/// Those rows are forgotten once they come to this many stored bytes.
const REMEMBERED_BYTES: usize = 32 << 20;

/// Rows on their way to the index, encoded.
#[derive(Default)]
pub struct Rows {
    bytes: Vec<u8>,
    /// Where each row's key starts, its value starts, and its value ends.
    bounds: Vec<[usize; 3]>,
}

impl Rows {
    pub fn push(&mut self, key: &impl Key, value: &impl Serialize) {
        let start = self.bytes.len();
        key.encode(&mut self.bytes);
        let middle = self.bytes.len();
        encode(value, &mut self.bytes);
        self.bounds.push([start, middle, self.bytes.len()]);
    }

    /// Each key with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.bounds.iter().map(|&[start, middle, end]| (&self.bytes[start..middle], &self.bytes[middle..end]))
    }
}

struct Row<V> {
    value: V,
    changed: bool,
}

/// A value that is only read.
pub enum RowRef<'a, V> {
    Held(&'a V),
    Fetched(Arc<V>),
}

impl<V> Deref for RowRef<'_, V> {
    type Target = V;

    fn deref(&self) -> &V {
        match self {
            Self::Held(value) => value,
            Self::Fetched(value) => value,
        }
    }
}

pub struct Table<K, V> {
    rows: HashMap<K, Row<V>>,
    /// Crowded rows as the index has them, and their stored size in all.
    remembered: Mutex<(HashMap<K, Arc<V>>, usize)>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { rows: HashMap::new(), remembered: Mutex::default() }
    }
}

impl<K: Key, V: Default + Serialize + DeserializeOwned> Table<K, V> {
    fn fetch(index: &Index, key: &K) -> Result<(V, usize)> {
        if index.is_empty() {
            return Ok(Default::default());
        }
        let mut bytes = Vec::with_capacity(64);
        key.encode(&mut bytes);
        Ok(index.get(&bytes)?.unwrap_or_default())
    }

    /// The value, or the default one, without adding it to the table.
    pub fn peek(&self, index: &Index, key: &K) -> Result<RowRef<'_, V>> {
        if let Some(row) = self.rows.get(key) {
            return Ok(RowRef::Held(&row.value));
        }
        let (remembered, bytes) = &mut *self.remembered.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = remembered.get(key) {
            return Ok(RowRef::Fetched(value.clone()));
        }
        let (value, size) = Self::fetch(index, key).map(|(value, size)| (Arc::new(value), size))?;
        if size >= CROWDED_BYTES {
            if *bytes >= REMEMBERED_BYTES {
                (*remembered, *bytes) = Default::default();
            }
            remembered.insert(key.clone(), value.clone());
            *bytes += size;
        }
        Ok(RowRef::Fetched(value))
    }

    fn row(&mut self, index: &Index, key: K) -> Result<&mut Row<V>> {
        Ok(match self.rows.entry(key) {
            Entry::Occupied(row) => row.into_mut(),
            Entry::Vacant(vacancy) => {
                let (value, _) = Self::fetch(index, vacancy.key())?;
                vacancy.insert(Row { value, changed: false })
            }
        })
    }

    /// The value, or the default one, kept in memory.
    pub fn load(&mut self, index: &Index, key: K) -> Result<&V> {
        Ok(&self.row(index, key)?.value)
    }

    /// The value, or the default one, to be changed.
    pub fn edit(&mut self, index: &Index, key: K) -> Result<&mut V> {
        let row = self.row(index, key)?;
        row.changed = true;
        Ok(&mut row.value)
    }

    /// The rows held in memory.
    pub fn held(&self) -> usize {
        self.rows.len()
    }

    /// Empties the table, and adds its changed rows to `rows`. The index must have those before the table is used again.
    pub fn drain_into(&mut self, rows: &mut Rows) {
        let held = self.held();
        for (key, row) in self.rows.drain() {
            if row.changed {
                rows.push(&key, &row.value);
            }
        }
        self.rows.shrink_to(held);
        self.remembered = Mutex::default();
    }
}
