//! The tables' rows as of a checkpoint: in redb for the writer of a kept ledger, and otherwise in a scratch log.

use std::{
    borrow::Cow,
    fs::{self, File},
    io::ErrorKind,
    ops::Bound,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use redb::{
    AccessGuard, Builder, ConcurrencyMode, CursorError, Database, ReadOnlyTable, ReadableDatabase, ReadableTable,
    TableDefinition,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    directory::{JOURNAL, create_draft},
    generations::{Generations, LIST},
    keys::{Key, is_scattered},
    pages::CheckedPages,
    scratch::Scratch,
    table::Rows,
};
use crate::ledger::{
    error::{AtPath, LedgerError, Result},
    rules::Trust,
};

type Stored<T> = std::result::Result<T, redb::Error>;

type Value<'a> = AccessGuard<'a, &'static [u8]>;

/// A key as redb holds it, and its value.
type Row<'a> = (Cow<'a, [u8]>, Cow<'a, [u8]>);

/// Raise this when a row changes its form, or a rule its verdicts. An index of any other version is rebuilt.
const VERSION: u32 = 3;

const ROWS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("rows");

/// The state that is in no table, and always in memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub trust: Trust,
    /// The number of changes in the feed.
    pub feed_end: u64,
    /// The number of double votes that are stored.
    pub double_votes: u64,
}

/// The state that is in no table, and how much of the journal the index reflects.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    pub offset: u64,
    pub bookmark: Option<Bytes>,
    pub summary: Summary,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Special {
    /// The index's version and its journal's identity.
    Stamp = b'#' as isize,
    Checkpoint = b'$' as isize,
}

impl Key for Special {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(*self as u8);
    }
}

#[derive(Default)]
pub struct Index {
    scratch: Scratch,
    snapshot: Option<ReadOnlyTable<&'static [u8], &'static [u8]>>,
    database: Option<Database>,
    generations: Generations,
    path: PathBuf,
    cache_bytes: usize,
    /// The journal's identity, if this index is the one to write to `path`.
    writes_for: Option<u64>,
}

fn builder(cache_bytes: usize) -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(cache_bytes).set_concurrency_mode(ConcurrencyMode::SingleWriter);
    builder
}

fn open_for_writing(path: &Path, cache_bytes: usize) -> Stored<Database> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    Ok(builder(cache_bytes).create_with_backend(CheckedPages::new(file))?)
}

/// Writes rows that are in the order of their keys.
fn write(database: &Database, rows: &[Row]) -> Stored<()> {
    let mut transaction = database.begin_write()?;
    transaction.set_quick_repair(true);
    let mut table = transaction.open_table(ROWS)?;
    let mut rows = rows.iter().map(|(key, value)| (&key[..], &value[..])).peekable();
    while let Some((key, value)) = rows.next() {
        table.insert(key, value)?;
        // Most rows are new and follow one another, which a cursor writes much faster.
        let mut cursor = table.lower_bound_mut(Bound::Excluded(key))?;
        while let Some(&(key, value)) = rows.peek() {
            match cursor.insert_before(key, value) {
                Err(CursorError::UnorderedKey) => break,
                inserted => inserted?,
            }
            rows.next();
        }
        cursor.close()?;
    }
    drop(table);
    Ok(transaction.commit()?)
}

impl Index {
    /// Opens the index of the journal with this identity. Without a usable one, the ledger starts from nothing.
    pub fn open(path: PathBuf, identity: u64, write: bool, cache_bytes: usize) -> Result<(Self, Option<Checkpoint>)> {
        let empty = || Self {
            path: path.clone(),
            cache_bytes,
            generations: Generations::new(identity, 0),
            writes_for: write.then_some(identity),
            ..Self::default()
        };
        let mut index = empty();
        if !fs::exists(&path).at(&path)? {
            return Ok((index, None));
        }
        match index.attach() {
            // Only a writer can finish off what a killed one left. Until then a reader has the journal.
            Err(redb::Error::RepairAborted) if !write => return Ok((index, None)),
            attached => attached.map_err(|error| index.failure(error))?,
        }
        if index.special(Special::Stamp)? == Some((VERSION, identity)) {
            index.load_generations(identity).map_err(|error| index.failure(error))?;
            let checkpoint = index.special(Special::Checkpoint)?;
            return Ok((index, checkpoint));
        }
        drop(index);
        if write {
            fs::remove_file(&path).at(&path)?;
        }
        Ok((empty(), None))
    }

    fn special<V: DeserializeOwned>(&self, key: Special) -> Result<Option<V>> {
        Ok(self.get(&[key as u8])?.map(|(value, _)| value))
    }

    /// Takes a snapshot of the last checkpoint, opening the file if need be.
    fn attach(&mut self) -> Stored<()> {
        let transaction = match (&self.database, self.writes_for) {
            (Some(database), _) => database.begin_read()?,
            (None, Some(_)) => self.database.insert(open_for_writing(&self.path, self.cache_bytes)?).begin_read()?,
            (None, None) => builder(self.cache_bytes)
                .open_read_only_with_backend(CheckedPages::new(File::open(&self.path)?))?
                .begin_read()?,
        };
        self.snapshot = Some(transaction.open_table(ROWS)?);
        Ok(())
    }

    fn failure(&self, error: impl Into<redb::Error>) -> LedgerError {
        let path = self.path.clone();
        match error.into() {
            redb::Error::Io(cause) if !matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) => {
                LedgerError::Io { path, cause }
            }
            redb::Error::Io(cause) => LedgerError::DamagedIndex { path, cause: cause.to_string() },
            error => LedgerError::DamagedIndex { path, cause: error.to_string() },
        }
    }

    /// Whether the index was left by a writer that was killed, so that a reader cannot use it.
    pub fn needs_writer(path: PathBuf) -> bool {
        matches!(Self { path, ..Self::default() }.attach(), Err(redb::Error::RepairAborted))
    }

    /// Whether a reader has put rows away on top of its snapshot of the file.
    pub fn is_outgrown(&self) -> bool {
        self.snapshot.is_some() && !self.scratch.is_empty()
    }

    fn load_generations(&mut self, identity: u64) -> Stored<()> {
        let Some(snapshot) = &self.snapshot else { return Ok(()) };
        let lists = snapshot.range(&[LIST][..]..&[LIST + 1][..])?.collect::<std::result::Result<Vec<_>, _>>()?;
        self.generations = Generations::new(identity, lists.iter().map(|(_, list)| list.value().len() / 4).sum());
        lists.iter().for_each(|(_, list)| self.generations.add(list.value()));
        Ok(())
    }

    /// The first of these keys that the file holds, with its value.
    fn first_of<K: AsRef<[u8]>>(&self, keys: impl IntoIterator<Item = K>) -> Result<Option<(K, Value<'_>)>> {
        let Some(snapshot) = &self.snapshot else { return Ok(None) };
        for key in keys {
            if let Some(value) = snapshot.get(key.as_ref()).map_err(|error| self.failure(error))? {
                return Ok(Some((key, value)));
            }
        }
        Ok(None)
    }

    /// Gives rows the keys that the file holds them under, and lists the new scattered ones as the next generation.
    fn place<'a>(&self, rows: &'a Rows) -> Result<(Vec<Row<'a>>, Vec<u8>)> {
        let (mut placed, mut list) = (Vec::new(), Vec::new());
        for (key, value) in rows.iter() {
            let key = match is_scattered(key).then(|| self.generations.fingerprint(key)) {
                None => key.into(),
                Some(fingerprint) => match self.first_of(self.generations.candidates(key, fingerprint))? {
                    Some((old, _)) => old.into(),
                    None => {
                        list.extend(fingerprint);
                        self.generations.next_key(key).into()
                    }
                },
            };
            placed.push((key, value.into()));
        }
        placed.push((self.generations.next_list().into(), list.clone().into()));
        placed.sort_unstable_by(|(a, _): &Row, (b, _)| a.cmp(b));
        Ok((placed, list))
    }

    /// Writes rows, and the checkpoint that they belong to, at once. Only the file needs the checkpoint.
    pub fn write(&mut self, mut rows: Rows, checkpoint: impl FnOnce() -> Checkpoint) -> Result<()> {
        let Some(identity) = self.writes_for else {
            return rows.iter().try_for_each(|(key, value)| self.scratch.insert(key, value));
        };
        rows.push(&Special::Stamp, &(VERSION, identity));
        rows.push(&Special::Checkpoint, &checkpoint());
        let (rows, list) = self.place(&rows)?;
        let written = match &self.database {
            Some(database) => write(database, &rows),
            None => self.create(&rows),
        };
        written.map_err(|error| self.failure(error))?;
        self.generations.add(&list);
        self.attach().map_err(|error| self.failure(error))
    }

    /// Writes the first checkpoint under another name, so that no half-made index is ever found.
    fn create(&self, rows: &[Row]) -> Stored<()> {
        let draft = self.path.with_extension("new");
        create_draft(&draft, Some(&self.path.with_file_name(JOURNAL)))?;
        let database = open_for_writing(&draft, self.cache_bytes)?;
        write(&database, rows)?;
        database.close()?;
        Ok(fs::rename(draft, &self.path)?)
    }

    /// A value with its stored size.
    pub fn get<V: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<(V, usize)>> {
        let decode = |bytes: &[u8]| {
            let damaged = |cause: postcard::Error| LedgerError::DamagedIndex {
                path: self.path.clone(),
                cause: cause.to_string(),
            };
            Ok((postcard::from_bytes(bytes).map_err(damaged)?, bytes.len()))
        };
        if let Some((_, value)) = self.scratch.find(key)? {
            return decode(&value).map(Some);
        }
        let value = match is_scattered(key) && self.snapshot.is_some() {
            true => {
                self.first_of(self.generations.candidates(key, self.generations.fingerprint(key)))?.map(|row| row.1)
            }
            false => self.first_of([key])?.map(|row| row.1),
        };
        value.map(|value| decode(value.value())).transpose()
    }

    /// Whether it holds nothing, as in every small ledger.
    pub fn is_empty(&self) -> bool {
        self.scratch.is_empty() && self.snapshot.is_none()
    }
}
