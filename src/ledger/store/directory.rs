//! The files of a state directory, and the lock that admits one writer to them.
//!
//! Whoever makes a file, it takes the owner and mode of the journal, so a command run as root locks nobody out.

use std::{
    fs::{self, File, TryLockError},
    io::{self, ErrorKind},
    path::{self, Path, PathBuf},
    process, thread,
    time::{Duration, Instant},
};

use super::Journal;
use crate::{
    bls::ValidatorSet,
    formats::{
        FormatError, SetFile, Source,
        access::{copy_access, copy_directory_access},
        write_atomically, write_compiled_set,
    },
    ledger::error::{AtPath, LedgerError, Result},
    protocol::Digest,
};

/// How long a writer waits for the lock, which a process that was just killed may still hold.
const PATIENCE: Duration = Duration::from_millis(500);

pub(super) const JOURNAL: &str = "journal";

pub struct Directory {
    path: PathBuf,
    lock: Option<Lock>,
}

struct Lock {
    file: File,
    process: u32,
}

impl Drop for Lock {
    /// Closing the file is not enough while a forked child has a copy of its descriptor.
    fn drop(&mut self) {
        if self.process == process::id() {
            let _ = self.file.unlock();
        }
    }
}

impl Directory {
    /// A directory that holds a ledger, for reading.
    pub fn existing(path: &Path) -> Result<Self> {
        let directory = Self { path: path.into(), lock: None };
        if directory.holds_ledger()? { Ok(directory) } else { Err(LedgerError::Missing { directory: path.into() }) }
    }

    /// A directory that holds a ledger, an empty one if it held none, for writing.
    pub fn create(path: &Path) -> Result<Self> {
        fs::create_dir_all(path).at(path)?;
        let directory = Self { path: path.into(), lock: None }.lock()?;
        if !directory.holds_ledger()? {
            directory.replace_journal(None, |_| Ok(()))?;
            sync_names(&path.join(".."))?;
        }
        Ok(directory)
    }

    fn holds_ledger(&self) -> Result<bool> {
        let exists = |path: PathBuf| fs::exists(&path).at(&path);
        // The journal is made first, so it is looked for last.
        match (exists(self.sets())? || exists(self.index())?, exists(self.journal())?) {
            (true, false) => Err(LedgerError::Damaged { path: self.path.clone(), cause: "its journal is gone".into() }),
            (_, journal) => Ok(journal),
        }
    }

    /// Becomes the writer.
    pub fn lock(self) -> Result<Self> {
        let path = self.path.join("lock");
        let deadline = Instant::now() + PATIENCE;
        let lock = self.open_lock(&path).at(&path)?;
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(Self { lock: Some(Lock { file: lock, process: process::id() }), ..self }),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => thread::sleep(PATIENCE / 50),
                Err(TryLockError::WouldBlock) => return Err(LedgerError::InUse { directory: self.path }),
                Err(TryLockError::Error(cause)) => return Err(LedgerError::Io { path, cause }),
            }
        }
    }

    fn open_lock(&self, path: &Path) -> io::Result<File> {
        match File::create_new(path) {
            Ok(lock) => {
                if let Ok(journal) = fs::metadata(self.journal()) {
                    copy_access(&lock, &journal)?;
                }
                Ok(lock)
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => File::options().write(true).open(path),
            Err(error) => Err(error),
        }
    }

    /// Makes a new directory at `path` with the owner and mode of this one. It takes its name once `fill` has succeeded.
    pub fn make_sibling<T>(&self, path: &Path, fill: impl FnOnce(Self) -> Result<T>) -> Result<T> {
        if fs::exists(path).at(path)? {
            return Err(LedgerError::Exists { path: path.into() });
        }
        let absolute = path::absolute(path).at(path)?;
        let parent = absolute.parent().unwrap_or(&absolute);
        fs::create_dir_all(parent).at(parent)?;
        let mut draft = tempfile::Builder::new().prefix(".quorate-").tempdir_in(parent).at(parent)?;
        copy_directory_access(draft.path(), &fs::metadata(&self.path).at(&self.path)?).at(path)?;
        let directory = Self { path: draft.path().into(), lock: None }.lock()?;
        let lock = directory.lock.as_ref().expect("it was just locked");
        copy_access(&lock.file, &fs::metadata(self.journal()).at(&self.journal())?).at(path)?;

        let filled = fill(directory)?;
        sync_names(draft.path())?;
        fs::rename(draft.path(), path).at(path)?;
        draft.disable_cleanup(true);
        sync_names(parent)?;
        Ok(filled)
    }

    pub fn is_writer(&self) -> bool {
        self.lock.is_some()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join(JOURNAL)
    }

    pub fn index(&self) -> PathBuf {
        self.path.join("index")
    }

    fn sets(&self) -> PathBuf {
        self.path.join("validator-sets")
    }

    fn set(&self, digest: &Digest) -> PathBuf {
        self.sets().join(format!("{digest}.bin"))
    }

    /// Puts a new journal in place, whole or not at all, with the owner and mode of `model`.
    pub fn replace_journal(&self, model: Option<&Path>, fill: impl FnOnce(&mut Journal) -> Result<()>) -> Result<()> {
        Journal::create(&self.journal(), model, fill)?;
        sync_names(&self.path)
    }

    /// Keeps a set, durably.
    pub fn save_set(&self, set: &ValidatorSet) -> Result<()> {
        let path = self.set(set.membership().digest());
        let folder = self.sets();
        if !fs::exists(&folder).at(&folder)? {
            fs::create_dir(&folder).at(&folder)?;
            copy_directory_access(&folder, &fs::metadata(&self.path).at(&self.path)?).at(&folder)?;
        }
        let journal = fs::metadata(self.journal()).at(&self.journal())?;
        let written = write_atomically(&path, |file| {
            file.copy_access(&journal)?;
            write_compiled_set(file, set)
        });
        written.at(&path)?;
        sync_names(&self.path)
    }

    pub fn load_set(&self, digest: &Digest) -> Result<ValidatorSet> {
        let path = self.set(digest);
        let cause = match Source::open(&path).and_then(SetFile::read).map_err(|error| error.cause) {
            // The digest does not cover `foreign`, and a ledger keeps only native sets.
            Ok(SetFile::Compiled(set))
                if set.membership().digest() == digest && set.membership().foreign().is_none() =>
            {
                return Ok(set);
            }
            Ok(_) => "it is not the set that its name gives".into(),
            Err(FormatError::Damaged { cause }) => cause,
            Err(FormatError::Io(cause)) => return Err(LedgerError::Io { path, cause }),
            Err(FormatError::Version { found, supported: known }) => {
                return Err(LedgerError::FutureVersion { path, found, known });
            }
            Err(_) => "it is not a compiled set".into(),
        };
        Err(LedgerError::Damaged { path, cause })
    }
}

/// Makes an empty file with the owner and mode of `model`, in place of any that a killed process left. Without a model
/// only its owner can read it, since a journal holds the witnesses of double votes on results that are not yet strong.
pub(super) fn create_draft(path: &Path, model: Option<&Path>) -> io::Result<File> {
    // What is there is never opened: it could be a link to a file that is not the ledger's.
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.read(true).write(true).create_new(true).open(path)?;
    if let Some(model) = model {
        copy_access(&file, &fs::metadata(model)?)?;
    }
    Ok(file)
}

/// Makes the names in a directory durable. Elsewhere than on Unix, renaming does so.
fn sync_names(directory: &Path) -> Result<()> {
    if cfg!(unix) { File::open(directory).and_then(|directory| directory.sync_all()).at(directory) } else { Ok(()) }
}
