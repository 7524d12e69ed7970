//! A small file beside the records that says how many commits they are known to hold.
//!
//! To redb, damage to its last commit looks like a crash during it, and is rolled back without a word. The mark tells
//! the two apart, and also gives away an older copy of the records. It is written after each sync and needs none of its
//! own, since whichever version of it survives is true.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Seek, Write},
    path::{Path, PathBuf},
};

use super::error::{GuardError, Result};
use crate::formats::access::copy_access;

/// The count, little-endian, and its checksum.
const LENGTH: usize = 8 + 4;

#[derive(Debug)]
pub(crate) struct Mark {
    file: File,
    path: PathBuf,
}

fn path_beside(records: &Path) -> PathBuf {
    records.with_added_extension("mark")
}

fn encode(commits: u64) -> Vec<u8> {
    let mut bytes = commits.to_le_bytes().to_vec();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

fn open_or_create(path: &Path, records: &Path) -> io::Result<File> {
    match File::create_new(path) {
        Ok(file) => {
            copy_access(&file, &fs::metadata(records)?)?;
            Ok(file)
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => File::options().read(true).write(true).open(path),
        Err(error) => Err(error),
    }
}

impl Mark {
    pub fn is_beside(records: &Path) -> bool {
        path_beside(records).exists()
    }

    pub fn open(records: &Path) -> Result<Self> {
        let path = path_beside(records);
        match open_or_create(&path, records) {
            Ok(file) => Ok(Self { file, path }),
            Err(cause) => Err(GuardError::Io { path, cause }),
        }
    }

    /// The count. A mark that is new, or that a power cut has torn, vouches for nothing and gives 0.
    pub fn read(&mut self) -> Result<u64> {
        let mut bytes = Vec::new();
        self.at_start(|file| file.take(LENGTH as u64).read_to_end(&mut bytes).map(drop))?;
        let commits = bytes.first_chunk().map_or(0, |count| u64::from_le_bytes(*count));
        Ok(if bytes == encode(commits) { commits } else { 0 })
    }

    pub fn write(&mut self, commits: u64) -> Result<()> {
        self.at_start(|file| file.write_all(&encode(commits)))
    }

    fn at_start(&mut self, work: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        let outcome = self.file.rewind().and_then(|()| work(&mut self.file));
        outcome.map_err(|cause| GuardError::Io { path: self.path.clone(), cause })
    }
}
