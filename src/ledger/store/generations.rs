//! Keeps the index's writes sequential, although task names and commitments fall all over its keys.
//!
//! Stored under its own key, each such row would cost a page to read and a page to write. It is stored instead under
//! its generation, the number of the checkpoint that first wrote it. A table in memory gives the generations in which
//! a key may be, and nearly always says at once that a new key is in none.

use hashbrown::HashTable;

use crate::protocol::Hasher;

/// Starts the key of a row that belongs to a generation.
const ROW: u8 = b'g';

/// Starts the key of the row that lists a generation's fingerprints.
pub const LIST: u8 = b'd';

#[derive(Default)]
pub struct Generations {
    /// Keeps those who choose task names from choosing their fingerprints.
    salt: u64,
    /// Each row's fingerprint and generation.
    rows: HashTable<(u32, u32)>,
    count: u32,
}

/// The table looks at both ends of a hash.
fn widen(fingerprint: u32) -> u64 {
    u64::from(fingerprint) << 32 | u64::from(fingerprint)
}

fn key_in(generation: u32, key: &[u8]) -> Vec<u8> {
    [&[ROW][..], &generation.to_be_bytes(), key].concat()
}

impl Generations {
    /// `rows` is about how many will be added.
    pub fn new(salt: u64, rows: usize) -> Self {
        Self { salt, rows: HashTable::with_capacity(rows), count: 0 }
    }

    pub fn fingerprint(&self, key: &[u8]) -> [u8; 4] {
        Hasher::new("index").int(self.salt).raw(key).finish().0.as_chunks().0[0]
    }

    /// The keys under which a row may be stored. It is under at most one.
    pub fn candidates(&self, key: &[u8], fingerprint: [u8; 4]) -> impl Iterator<Item = Vec<u8>> {
        let fingerprint = u32::from_le_bytes(fingerprint);
        let same = self.rows.iter_hash(widen(fingerprint)).filter(move |(own, _)| *own == fingerprint);
        same.map(|&(_, generation)| key_in(generation, key))
    }

    /// The key of a row that is new in the next generation.
    pub fn next_key(&self, key: &[u8]) -> Vec<u8> {
        key_in(self.count, key)
    }

    /// The key to store the next generation's fingerprints under.
    pub fn next_list(&self) -> Vec<u8> {
        [&[LIST][..], &self.count.to_be_bytes()].concat()
    }

    /// Adds the next generation, given its fingerprints one after another.
    pub fn add(&mut self, list: &[u8]) {
        let generation = self.count;
        for fingerprint in list.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)) {
            self.rows.insert_unique(widen(fingerprint), (fingerprint, generation), |&(own, _)| widen(own));
        }
        self.count += 1;
    }
}
