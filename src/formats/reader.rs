//! Cuts certificates of either form into records. This is the pipeline's serial part, so it does nothing else.

use std::{sync::Arc, task::Poll};

use bytes::Bytes;

use super::{
    Content, FileError, FormatError, Record, Source, archive::ArchiveSplitter, header::HEADER_BYTES,
    json_split::JsonSplitter, record::Piece, source::append,
};

#[derive(Debug)]
enum State {
    Undecided,
    Json(JsonSplitter),
    Archive(ArchiveSplitter),
    Failed,
}

/// A [`Reader`] that does no I/O, for callers who get their bytes asynchronously.
///
/// [`push`](Self::push) a chunk, take records with [`next_record`](Self::next_record) until it gives `None`, and
/// repeat. After the last chunk call [`finish`](Self::finish) and take the rest. Where chunks end makes no difference.
#[derive(Debug)]
struct Splitter {
    name: Arc<str>,
    state: State,
    buffer: Bytes,
    /// The bytes pushed since the end of the last record.
    unclaimed: usize,
    ended: bool,
}

impl Splitter {
    /// A splitter for input that messages call `name`.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), state: State::Undecided, buffer: Bytes::new(), unclaimed: 0, ended: false }
    }

    /// Adds the next bytes.
    pub fn push(&mut self, chunk: Bytes) {
        self.unclaimed += chunk.len();
        if self.buffer.is_empty() { self.buffer = chunk } else { append(&mut self.buffer, &chunk) }
    }

    /// Says that no more bytes will come.
    pub fn finish(&mut self) {
        self.ended = true;
    }

    /// The next whole record among the bytes so far. After an error there are no more.
    pub fn next_record(&mut self) -> Result<Option<Record>, FileError> {
        let Some(piece) = self.cut().map_err(|error| self.fail(error))? else { return Ok(None) };
        let span = self.unclaimed - self.buffer.len();
        self.unclaimed = self.buffer.len();
        Ok(Some(Record { file: self.name.clone(), piece, span }))
    }

    fn cut(&mut self) -> Result<Option<Piece>, FormatError> {
        if matches!(self.state, State::Undecided) && (self.ended || self.buffer.len() >= HEADER_BYTES) {
            self.state = match Content::of_binary(&self.buffer)? {
                None => State::Json(JsonSplitter::default()),
                Some(Content::Certificates) => State::Archive(ArchiveSplitter::default()),
                Some(Content::Set) => return Err(FormatError::SetForCertificates),
            };
        }
        match &mut self.state {
            State::Json(json) => json.cut(&mut self.buffer, self.ended),
            State::Archive(archive) => archive.cut(&mut self.buffer, self.ended),
            State::Undecided | State::Failed => Ok(None),
        }
    }

    fn fail(&mut self, error: FormatError) -> FileError {
        (self.state, self.ended) = (State::Failed, true);
        error.in_file(&self.name)
    }
}

/// The records of a [`Source`] that holds JSON certificates or an archive, each as soon as it has come.
///
/// A bad record is still a record, which fails to parse. An error means that the rest cannot be read, and ends the
/// iteration.
pub struct Reader {
    source: Source,
    splitter: Splitter,
}

impl Reader {
    /// Reads nothing yet.
    pub fn new(source: Source) -> Self {
        Self { splitter: Splitter::new(source.name()), source }
    }

    /// What `next` would give, unless that takes reading from a pipe or the like, which may have nothing yet.
    pub fn next_without_waiting(&mut self) -> Poll<Option<Result<Record, FileError>>> {
        loop {
            let record = self.splitter.next_record().transpose();
            if record.is_some() || self.splitter.ended {
                return Poll::Ready(record);
            }
            if self.source.may_wait() {
                return Poll::Pending;
            }
            if let Err(error) = self.read_more() {
                return Poll::Ready(Some(Err(error)));
            }
        }
    }

    fn read_more(&mut self) -> Result<(), FileError> {
        match self.source.next_chunk().map_err(|error| self.splitter.fail(error.into()))? {
            chunk if chunk.is_empty() => self.splitter.finish(),
            chunk => self.splitter.push(chunk),
        }
        Ok(())
    }
}

impl Iterator for Reader {
    type Item = Result<Record, FileError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Poll::Ready(record) = self.next_without_waiting() {
                return record;
            }
            if let Err(error) = self.read_more() {
                return Some(Err(error));
            }
        }
    }
}
