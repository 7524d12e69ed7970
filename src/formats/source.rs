//! Bytes from a file, a pipe or memory, behind one type.

use std::{
    fs::File,
    io::{self, Read},
    mem,
    path::Path,
};

use bytes::{Bytes, BytesMut};

use super::{Content, FileError, Form, FormatError, regular_file::RegularFile};

/// The most that one read takes from a file, and how far into it its content is looked for.
const CHUNK_BYTES: usize = 256 << 10;

/// The most that one read takes from a pipe: all that Linux lets it hold, so that what was written at once stays together.
const PIPE_BYTES: usize = 1 << 20;

/// A named run of bytes.
pub struct Source {
    name: String,
    size: Option<u64>,
    /// What has been read and not yet handed on.
    held: Bytes,
    rest: Option<Stream>,
    scratch: Vec<u8>,
}

enum Stream {
    File(RegularFile),
    Other(Box<dyn Read + Send>),
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::File(file) => file.read(buffer),
            Self::Other(reader) => reader.read(buffer),
        }
    }
}

impl Source {
    /// Opens a file or a named pipe, to be read as it is needed. `-` is standard input.
    ///
    /// Nothing is mapped, since a file that is cut short under a map raises a signal, which is the host's to handle. A
    /// host that does handle it can pass its map of certificates to [`Source::from_bytes`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        if path == Path::new("-") {
            return Ok(Self::from_reader("standard input", io::stdin()));
        }
        let name = path.to_string_lossy();
        let open = || {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            if metadata.is_dir() {
                return Err(io::Error::new(io::ErrorKind::IsADirectory, "it is a directory; name the files in it"));
            }
            if !metadata.is_file() || metadata.len() == 0 {
                return Ok(Self::from_reader(&name, file));
            }
            let mut file = RegularFile::new(file, metadata.len());
            if file.length() > CHUNK_BYTES as u64 {
                let size = Some(file.length());
                return Ok(Self { size, rest: Some(Stream::File(file)), ..Self::from_bytes(&name, Bytes::new()) });
            }
            // Read and closed now, so that a run can have more small files than descriptors.
            let mut bytes = Vec::with_capacity(file.length() as usize);
            file.read_to_end(&mut bytes)?;
            Ok(Self::from_bytes(&name, bytes))
        };
        open().map_err(|error| FormatError::Io(error).in_file(&name))
    }

    /// Bytes in memory, such as a request body. Messages call them `name`.
    pub fn from_bytes(name: &str, bytes: impl Into<Bytes>) -> Self {
        let held: Bytes = bytes.into();
        Self { name: name.to_owned(), size: Some(held.len() as u64), held, rest: None, scratch: Vec::new() }
    }

    /// A stream, read as it comes. Messages call it `name`.
    pub fn from_reader(name: &str, reader: impl Read + Send + 'static) -> Self {
        Self { size: None, rest: Some(Stream::Other(Box::new(reader))), ..Self::from_bytes(name, Bytes::new()) }
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its length in bytes, unless it is a stream.
    pub fn size(&self) -> Option<u64> {
        self.size
    }

    /// Looks at its start without consuming it. The content is `None` for JSON that shows no sign of either.
    pub fn identify(&mut self) -> Result<(Form, Option<Content>), FileError> {
        let mut identify = || {
            self.hold(CHUNK_BYTES)?;
            Ok(match Content::of_binary(&self.held)? {
                Some(content) => (Form::Binary, Some(content)),
                None => (Form::Json, Content::of_json(&self.held[..self.held.len().min(CHUNK_BYTES)])),
            })
        };
        identify().map_err(|error: FormatError| error.in_file(&self.name))
    }

    /// All of it, unless that is more than `limit` bytes.
    pub fn into_bytes(mut self, limit: usize) -> Result<Bytes, FileError> {
        if let Some(Stream::File(file)) = &self.rest {
            let fits = file.length() <= limit as u64;
            let whole = if fits { file.read_whole().map_err(Into::into) } else { Err(FormatError::TooLarge { limit }) };
            return whole.map_err(|error| error.in_file(&self.name));
        }
        match self.hold(limit.saturating_add(1)) {
            Ok(()) if self.held.len() <= limit => Ok(self.held),
            Ok(()) => Err(FormatError::TooLarge { limit }.in_file(&self.name)),
            Err(error) => Err(FormatError::Io(error).in_file(&self.name)),
        }
    }

    /// Whether [`Source::next_chunk`] may have to wait for a writer.
    pub(super) fn may_wait(&self) -> bool {
        self.held.is_empty() && matches!(self.rest, Some(Stream::Other(_)))
    }

    /// The next bytes, as soon as there are any. Empty at the end.
    pub(super) fn next_chunk(&mut self) -> io::Result<Bytes> {
        self.hold(1)?;
        Ok(mem::take(&mut self.held))
    }

    /// Reads until this many bytes are held or the stream ends.
    fn hold(&mut self, wanted: usize) -> io::Result<()> {
        while let Some(stream) = self.rest.as_mut().filter(|_| self.held.len() < wanted) {
            if self.scratch.is_empty() {
                self.scratch = vec![0; if self.size.is_some() { CHUNK_BYTES } else { PIPE_BYTES }];
            }
            match stream.read(&mut self.scratch) {
                Ok(0) => (self.rest, self.scratch) = (None, Vec::new()),
                Ok(length) => append(&mut self.held, &self.scratch[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.hold(1)?;
        let length = self.held.len().min(buffer.len());
        buffer[..length].copy_from_slice(&self.held.split_to(length));
        Ok(length)
    }
}

/// Takes amortised linear time: a buffer that no record shares grows in place.
pub(super) fn append(buffer: &mut Bytes, more: &[u8]) {
    let mut joined = BytesMut::from(mem::take(buffer));
    joined.extend_from_slice(more);
    *buffer = joined.freeze();
}
