//! The record store on disk: one redb file, checked in full when opened and locked while open.
//!
//! Writes gather in memory until [`Disk::sync`], so that the votes of a batch share one sync.

use std::{
    io,
    path::{Path, PathBuf},
};

use redb::{Database, ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition, backends::FileBackend};

use super::{
    error::{GuardError, Result},
    mark::Mark,
    store::{Rows, Store, Visitor},
};

/// Format 2 lists what was signed in each epoch, and counts its commits. A release that did neither must not use it.
const VERSION: u32 = 2;
const FORMAT: TableDefinition<(), u32> = TableDefinition::new("quorate signing records");
const COMMITS: TableDefinition<(), u64> = TableDefinition::new("commits");
const ROWS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("rows");
const CACHE_BYTES: usize = 16 << 20;

/// Unsynced rows are synced once they take this many bytes, which bounds the memory of an adoption.
const PENDING_BYTES: usize = 8 << 20;

type Stored<T> = std::result::Result<T, redb::Error>;

#[derive(Debug)]
pub(super) struct Disk {
    database: Database,
    path: PathBuf,
    mark: Mark,
    commits: u64,
    /// Rows that reads already show. After a failed sync they stay, so nothing is released on the strength of them.
    pending: Rows,
    pending_bytes: usize,
}

fn explain(path: &Path, error: impl Into<redb::Error>) -> GuardError {
    use io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    let path = path.to_owned();
    match error.into() {
        redb::Error::DatabaseAlreadyOpen => GuardError::InUse { path },
        redb::Error::Io(cause) if cause.kind() == NotFound => GuardError::Missing { path },
        redb::Error::Io(cause) if !matches!(cause.kind(), InvalidData | UnexpectedEof) => {
            GuardError::Io { path, cause }
        }
        error @ redb::Error::PreviousIo => GuardError::Io { path, cause: io::Error::other(error.to_string()) },
        error => GuardError::Damaged { path, cause: error.to_string() },
    }
}

/// Writes rows with one sync, as commit number `commits`.
fn commit(database: &Database, rows: &Rows, commits: u64, version: Option<u32>) -> Stored<()> {
    let transaction = database.begin_write()?;
    if let Some(version) = version {
        transaction.open_table(FORMAT)?.insert((), version)?;
    }
    transaction.open_table(COMMITS)?.insert((), commits)?;
    let mut table = transaction.open_table(ROWS)?;
    for (key, value) in rows {
        table.insert(key.as_slice(), value.as_slice())?;
    }
    drop(table);
    Ok(transaction.commit()?)
}

fn version_of(database: &Database) -> Stored<Option<u32>> {
    Ok(database.begin_read()?.open_table(FORMAT)?.get(())?.map(|version| version.value()))
}

fn commits_of(database: &Database) -> Stored<u64> {
    Ok(database.begin_read()?.open_table(COMMITS)?.get(())?.map_or(0, |commits| commits.value()))
}

impl Disk {
    /// Makes a file that holds `rows` and that only its owner can read. It appears whole or not at all.
    pub fn create(path: &Path, rows: Rows) -> Result<Self> {
        if Mark::is_beside(path) && !path.exists() {
            return Err(GuardError::Lost { path: path.into() });
        }
        Self::create_as(VERSION, path, rows)?;
        Self::open(path)
    }

    pub(super) fn create_as(version: u32, path: &Path, rows: Rows) -> Result<()> {
        let made = crate::validator::create_private(path, |file| {
            let fill = || {
                let database = Database::builder().create_with_backend(FileBackend::new(file.try_clone()?))?;
                commit(&database, &rows, 0, Some(version))?;
                Ok::<_, redb::Error>(database.close()?)
            };
            fill().map_err(|error| io::Error::other(error.to_string()))
        });
        made.map_err(|cause| match cause.kind() {
            io::ErrorKind::AlreadyExists => GuardError::Exists { path: path.into() },
            _ => GuardError::Io { path: path.into(), cause },
        })
    }

    /// Opens a file of this format or an earlier one, which it marks as being of this one.
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |error: redb::Error| explain(path, error);
        let damaged = |cause: &str| GuardError::Damaged { path: path.into(), cause: cause.into() };
        // A flipped bit in a key would hide a record, and reads alone verify no checksums.
        let opened = Database::builder().set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true).open(path);
        let database = opened.map_err(|error| explain(path, error))?;
        let commits = match version_of(&database).map_err(failed)? {
            Some(1) => 0,
            Some(VERSION) => commits_of(&database).map_err(failed)?,
            Some(found @ VERSION..) => {
                return Err(GuardError::FutureVersion { path: path.into(), found, known: VERSION });
            }
            _ => return Err(damaged("it has no format version")),
        };
        let mut mark = Mark::open(path)?;
        if mark.read()? > commits {
            return Err(damaged("it lacks its latest records, as an older copy would"));
        }
        // A signer that was killed may have written its last commit and not synced it. This one is about to rely on it.
        commit(&database, &Rows::new(), commits, Some(VERSION)).map_err(failed)?;
        mark.write(commits)?;
        Ok(Self { database, path: path.into(), mark, commits, pending: Rows::new(), pending_bytes: 0 })
    }

    /// Makes all that has been written survive any crash.
    pub fn sync(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        self.commits += 1;
        commit(&self.database, &self.pending, self.commits, None).map_err(|error| explain(&self.path, error))?;
        self.mark.write(self.commits)?;
        self.pending.clear();
        self.pending_bytes = 0;
        Ok(())
    }

    fn table(&self) -> Result<ReadOnlyTable<&'static [u8], &'static [u8]>> {
        let transaction = self.database.begin_read().map_err(|error| explain(&self.path, error))?;
        transaction.open_table(ROWS).map_err(|error| explain(&self.path, error))
    }
}

impl Store for Disk {
    fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        if let Some(value) = self.pending.get(key) {
            return Ok(Some(value.clone()));
        }
        let table = self.table()?;
        let value = table.get(key).map_err(|error| explain(&self.path, error))?;
        Ok(value.map(|value| value.value().to_vec()))
    }

    fn scan(&self, prefix: &[u8], visit: &mut Visitor) -> Result<()> {
        if !self.pending.is_empty() {
            let cause = io::Error::other("its latest records could not be written");
            return Err(GuardError::Io { path: self.path.clone(), cause });
        }
        let table = self.table()?;
        for row in table.range(prefix..).map_err(|error| explain(&self.path, error))? {
            let (key, value) = row.map_err(|error| explain(&self.path, error))?;
            if !key.value().starts_with(prefix) {
                break;
            }
            visit(key.value(), value.value())?;
        }
        Ok(())
    }

    fn write(&mut self, rows: Rows) -> Result<()> {
        for (key, value) in rows {
            self.pending_bytes += key.len() + value.len();
            self.pending.insert(key, value);
        }
        if self.pending_bytes >= PENDING_BYTES { self.sync() } else { Ok(()) }
    }

    fn damaged(&self, cause: String) -> GuardError {
        GuardError::Damaged { path: self.path.clone(), cause }
    }
}
