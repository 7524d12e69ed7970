//! An append-only sequence of checksummed records, in a file or in memory.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::ledger::error::{AtPath, LedgerError, Result};

/// A record starts with the length of its body and a checksum, each 4 bytes little-endian.
const FRAME: usize = 8;

/// A scratch log gets a file once it has this many bytes.
const IN_MEMORY: usize = 4 << 20;

/// Appended bytes are moved to the file once there are this many.
const BUFFER: usize = 1 << 20;

/// Appends the stored form of a value.
pub fn encode(value: &impl Serialize, bytes: &mut Vec<u8>) {
    *bytes = postcard::to_extend(value, std::mem::take(bytes)).expect("every stored sequence knows its length");
}

/// A file that is read and written at stated offsets.
#[derive(Clone)]
pub struct Shared(Arc<Mutex<File>>);

impl Shared {
    pub fn new(file: File) -> Self {
        Self(Arc::new(Mutex::new(file)))
    }

    pub fn at<T>(&self, offset: u64, work: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        work(&mut file)
    }
}

struct Tail {
    file: Shared,
    offset: u64,
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.at(self.offset, |file| file.read(buffer)).inspect(|&count| self.offset += count as u64)
    }
}

/// The offset is part of the checksum, so that zeros and misplaced records fail it.
fn checksum(offset: u64, body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(offset as u32);
    hasher.update(body);
    hasher.finalize().to_le_bytes()
}

/// Reads records one after another.
pub struct Records<R> {
    source: R,
    path: PathBuf,
    longest: usize,
    body: Vec<u8>,
    /// Where the next record starts.
    pub offset: u64,
}

impl<R: Read> Records<R> {
    /// The next record. One that is cut short or altered is [`LedgerError::Damaged`].
    pub fn next<T: DeserializeOwned>(&mut self) -> Result<T> {
        let damaged = |fault: &str| {
            let cause = format!("the record at byte {} {fault}", self.offset);
            LedgerError::Damaged { path: self.path.clone(), cause }
        };
        let mut fill = |length: usize, bytes: &mut Vec<u8>| {
            bytes.clear();
            let found = self.source.by_ref().take(length as u64).read_to_end(bytes).at(&self.path)?;
            if found == length { Ok(()) } else { Err(damaged("is cut short")) }
        };
        fill(FRAME, &mut self.body)?;
        let &[length, stated] = self.body.as_chunks().0 else { unreachable!("a frame is two words") };
        let length = u32::from_le_bytes(length) as usize;
        if !(1..=self.longest).contains(&length) {
            return Err(damaged("has an impossible length"));
        }
        fill(length, &mut self.body)?;
        if checksum(self.offset, &self.body) != stated {
            return Err(damaged("fails its checksum"));
        }
        let record = postcard::from_bytes(&self.body).map_err(|_| damaged("cannot be decoded"))?;
        self.offset += (FRAME + length) as u64;
        Ok(record)
    }
}

pub struct Log {
    file: Option<Shared>,
    path: PathBuf,
    /// The longest body that a record can have.
    longest: usize,
    /// The offset of the first byte of `buffer`.
    written: u64,
    buffer: Vec<u8>,
    buffer_limit: usize,
}

impl Log {
    /// A log that starts in memory, and moves to a nameless temporary file if it grows large.
    pub fn scratch() -> Self {
        Self {
            file: None,
            path: PathBuf::new(),
            longest: usize::MAX,
            written: 0,
            buffer: Vec::new(),
            buffer_limit: IN_MEMORY,
        }
    }

    /// A log in `file`, which ends at `end`.
    pub fn in_file(file: Shared, path: &Path, end: u64, longest: usize) -> Self {
        Self { file: Some(file), path: path.into(), longest, written: end, buffer_limit: BUFFER, ..Self::scratch() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where the next record will start.
    pub fn end(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    /// Takes in records that were already in the file, or that another process has put there.
    pub fn extend_to(&mut self, end: u64) {
        self.written = end;
    }

    /// Adds a record, and gives its offset.
    pub fn append(&mut self, record: &impl Serialize) -> Result<u64> {
        if self.buffer.len() >= self.buffer_limit {
            self.spill()?;
        }
        let (offset, start) = (self.end(), self.buffer.len());
        self.buffer.extend([0; FRAME]);
        encode(record, &mut self.buffer);
        let (frame, body) = self.buffer[start..].split_at_mut(FRAME);
        let length = u32::try_from(body.len()).map_err(io::Error::other).at(&self.path)?;
        frame.copy_from_slice([length.to_le_bytes(), checksum(offset, body)].as_flattened());
        Ok(offset)
    }

    /// Moves the buffer to the file, which a scratch log gets here.
    fn spill(&mut self) -> Result<()> {
        if self.file.is_none() {
            self.path = std::env::temp_dir();
            self.file = tempfile::tempfile_in(&self.path).ok().map(Shared::new);
        }
        if self.file.is_none() {
            // A machine with nowhere to write can still run a ledger in memory.
            self.buffer_limit *= 2;
            return Ok(());
        }
        self.buffer_limit = BUFFER;
        self.flush()
    }

    /// Returns once all that has been appended is in the file, if there is one.
    pub fn flush(&mut self) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        file.at(self.written, |file| file.write_all(&self.buffer)).at(&self.path)?;
        self.written = self.end();
        self.buffer.clear();
        Ok(())
    }

    fn reader<R>(&self, source: R, offset: u64) -> Records<R> {
        Records { source, path: self.path.clone(), longest: self.longest, body: Vec::new(), offset }
    }

    /// The records in the file from `offset` on, read `ahead` bytes at a time.
    pub fn records(&self, offset: u64, ahead: usize) -> Option<Records<impl Read + use<>>> {
        let tail = Tail { file: self.file.clone()?, offset };
        Some(self.reader(BufReader::with_capacity(ahead, tail), offset))
    }

    /// The record that was appended at `offset`.
    pub fn read<T: DeserializeOwned>(&self, offset: u64) -> Result<T> {
        if offset < self.written
            && let Some(mut records) = self.records(offset, 1024)
        {
            return records.next();
        }
        self.reader(self.buffer.get((offset - self.written) as usize..).unwrap_or_default(), offset).next()
    }
}
