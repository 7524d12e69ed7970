//! Reads a regular file into this process's own memory, where nobody can change it or take it away.

use std::{
    fs::File,
    io::{self, Read},
};

use bytes::Bytes;
use memmap2::MmapMut;

/// A file with the length that it had when it was opened. What is added later is not read, and an earlier end is an error.
pub(super) struct RegularFile {
    file: File,
    length: u64,
    position: u64,
}

fn shortened() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "it was cut short while it was being read")
}

impl RegularFile {
    pub fn new(file: File, length: u64) -> Self {
        Self { file, length, position: 0 }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// All of it from its start, aligned to a page.
    pub fn read_whole(&self) -> io::Result<Bytes> {
        let mut memory = MmapMut::map_anon(self.length.try_into().map_err(io::Error::other)?)?;
        // Most of the time would go to page faults. Where the advice is refused, the read is only slower.
        #[cfg(target_os = "linux")]
        memory.advise(memmap2::Advice::HugePage).ok();
        match self.fill(&mut memory) {
            Ok(()) => Ok(Bytes::from_owner(memory)),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(shortened()),
            Err(error) => Err(error),
        }
    }

    #[cfg(unix)]
    fn fill(&self, memory: &mut [u8]) -> io::Result<()> {
        use std::os::unix::fs::FileExt;

        use rayon::prelude::*;

        const PART_BYTES: usize = 8 << 20;
        let read = |(number, part)| self.file.read_exact_at(part, (number * PART_BYTES) as u64);
        memory.par_chunks_mut(PART_BYTES).enumerate().try_for_each(read)
    }

    #[cfg(not(unix))]
    fn fill(&self, memory: &mut [u8]) -> io::Result<()> {
        let mut file = &self.file;
        io::Seek::rewind(&mut file)?;
        file.read_exact(memory)
    }
}

impl Read for RegularFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.length - self.position;
        let read = (&self.file).take(left).read(buffer)?;
        if read == 0 && left > 0 && !buffer.is_empty() {
            return Err(shortened());
        }
        self.position += read as u64;
        Ok(read)
    }
}
