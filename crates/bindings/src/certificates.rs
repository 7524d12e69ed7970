//! From sets and certificates, in files or in memory, to the last verdict line of each certificate.
//!
//! Whatever takes an [`Engine`] calls rayon, and so must run in a [`Pool`](crate::Pool).

use std::{collections::VecDeque, path::PathBuf};

use bytes::Bytes;
use quorate::{
    bls::{Sets, ValidatorSet},
    engine::{Engine, Outcome},
    formats::{FileError, FormatError, Reader, Record, SetFile, Source, parse_certificate},
    ledger::{Ledger, LedgerError, Run},
    protocol::{Certificate, Input, Line, Malformed, SetDraft, SetError},
};

/// A batch ends once its records take this much, so that a file of any size is read in bounded memory.
const BATCH_BYTES: usize = 64 << 20;

/// Bytes, and what messages call them.
pub struct Named {
    /// Such as `certificates[3]`.
    pub name: String,
    /// The content.
    pub bytes: Bytes,
}

/// Where sets or certificates come from.
pub enum Origin {
    /// A file.
    Path(PathBuf),
    /// What a file would hold.
    Content(Named),
    /// One JSON object. As a certificate it gets exactly one line, whatever it holds.
    Object(Named),
}

impl Origin {
    fn open(self) -> Result<Source, FileError> {
        match self {
            Self::Path(path) => Source::open(path),
            Self::Content(Named { name, bytes }) | Self::Object(Named { name, bytes }) => {
                Ok(Source::from_bytes(&name, bytes))
            }
        }
    }
}

/// Reads sets, and puts them through `check`. A compiled set is trusted only from a local file, since bytes in memory
/// may have come from anywhere.
pub fn load_sets(
    origins: Vec<Origin>,
    mut check: impl FnMut(&SetDraft) -> Result<ValidatorSet, SetError>,
) -> Result<Sets, FileError> {
    let mut sets = Sets::default();
    for origin in origins {
        let is_local = matches!(origin, Origin::Path(_));
        let source = origin.open()?;
        let name = source.name().to_owned();
        let refused = |error| FormatError::Set(error).in_file(&name);
        let file = match SetFile::read(source)? {
            SetFile::Compiled(set) if !is_local => SetFile::Drafts(vec![set.to_draft()]),
            file => file,
        };
        for set in file.check(&mut check).map_err(refused)? {
            sets.insert(set).map_err(refused)?;
        }
    }
    Ok(sets)
}

/// One certificate, not yet parsed.
enum Item {
    Record(Record),
    Object(Named),
}

impl Input for Item {
    fn parse(&self) -> Result<Certificate, Malformed> {
        match self {
            Self::Record(record) => record.parse(),
            Self::Object(Named { name, bytes }) => {
                parse_certificate(bytes).map_err(|cause| Malformed::new(format_args!("{name}: {cause}")))
            }
        }
    }

    fn size(&self) -> usize {
        match self {
            Self::Record(record) => record.size(),
            Self::Object(object) => object.bytes.len(),
        }
    }
}

enum Unread {
    File(Box<Reader>),
    Object(Named),
}

/// The certificates that have yet to be verified.
pub struct Batches(VecDeque<Unread>);

impl Batches {
    /// Opens every file now, so that a misspelt name stops the call before a ledger has changed.
    pub fn open(origins: Vec<Origin>) -> Result<Self, FileError> {
        let mut unread = VecDeque::with_capacity(origins.len());
        for origin in origins {
            unread.push_back(match origin {
                Origin::Object(object) => Unread::Object(object),
                file => Unread::File(Box::new(Reader::new(file.open()?))),
            });
        }
        Ok(Self(unread))
    }

    /// Whether all have been read.
    pub fn are_done(&self) -> bool {
        self.0.is_empty()
    }

    /// Reads the next batch, and gives its outcomes.
    pub fn verify_next(&mut self, engine: &Engine, sets: &Sets) -> Result<Vec<Outcome>, FileError> {
        let limit = engine.batch_limit(sets);
        let mut batch = Vec::new();
        let mut bytes = 0;
        while batch.len() < limit
            && bytes < BATCH_BYTES
            && let Some(item) = self.next_item()?
        {
            bytes += item.size();
            batch.push(item);
        }
        Ok(engine.verify(sets, &batch))
    }

    fn next_item(&mut self) -> Result<Option<Item>, FileError> {
        while let Some(unread) = self.0.pop_front() {
            match unread {
                Unread::Object(object) => return Ok(Some(Item::Object(object))),
                Unread::File(mut reader) => {
                    let Some(record) = reader.next().transpose()? else { continue };
                    self.0.push_front(Unread::File(reader));
                    return Ok(Some(Item::Record(record)));
                }
            }
        }
        Ok(None)
    }
}

/// A ledger in memory for one call, unless none is wanted or none runs for these sets.
pub fn ledger_for_one_call(sets: &Sets, stateless: bool) -> Result<Option<Ledger>, LedgerError> {
    if stateless || sets.is_foreign() { Ok(None) } else { Ledger::in_memory(sets).map(Some) }
}

/// The latest line of each certificate of one call.
#[derive(Default)]
pub struct Lines {
    run: Run,
    lines: Vec<Line>,
}

impl Lines {
    /// Adds the lines of the next outcomes. A ledger may also replace earlier ones.
    pub fn add(&mut self, outcomes: &[Outcome], ledger: Option<&mut Ledger>) -> Result<(), LedgerError> {
        let Self { run, lines } = self;
        let Some(ledger) = ledger else {
            let seqs = lines.len() as u64..;
            lines.extend(outcomes.iter().zip(seqs).map(|(outcome, seq)| outcome.line(seq)));
            return Ok(());
        };
        run.judge(ledger, outcomes, |report| match lines.get_mut(report.line.seq as usize) {
            Some(earlier) => *earlier = report.line,
            None => lines.push(report.line),
        })
    }

    /// The lines, in the order of the certificates.
    pub fn finish(self) -> Vec<Line> {
        self.lines
    }
}
