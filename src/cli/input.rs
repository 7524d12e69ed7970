//! The files that a command is given.

use std::{
    path::{Path, PathBuf},
    task::{Poll, ready},
    vec,
};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use indicatif::ProgressBar;
use quorate::{
    bls::{Sets, ValidatorSet},
    engine::{Arrivals, Engine},
    formats::{FileError, FormatError, Reader, Record, Source, read_sets},
    protocol::{Input, SetDraft, SetError},
};

use super::{
    note,
    report::counted,
    terminal::{bar_style, busy},
};

/// A smaller set is checked within a second or so. It gets no spinner, which could hide another command's prompt.
const SLOW_VALIDATORS: usize = 4096;

// `FILE…`.
#[derive(clap::Args, Clone, Debug)]
pub struct InputArgs {
    /// Certificates, as JSON or a binary archive; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
}

impl InputArgs {
    /// Opens every file now, so that a misspelt name stops the run before its first verdict. See [`records`].
    pub fn open(&self, progress: &ProgressBar) -> Result<Records> {
        Ok(records(self.files.iter().map(open).collect::<Result<_, _>>()?, progress))
    }
}

/// Opens a file of records, or one that is only hashed or compared, and maps it if it is large. Never for a set, whose
/// keys must stay as they were checked.
pub fn open(path: impl AsRef<Path>) -> Result<Source, FileError> {
    let path = path.as_ref();
    #[cfg(unix)]
    if path != Path::new("-")
        && let Some(map) = super::mapping::map(path)
    {
        return Ok(Source::from_bytes(&path.to_string_lossy(), map));
    }
    Source::open(path)
}

/// The records of each source in turn. Reading them keeps the length of `progress` at an estimate of their number; the
/// caller advances it.
pub fn records(sources: Vec<Source>, progress: &ProgressBar) -> Records {
    let total_bytes: Option<u64> = sources.iter().map(Source::size).sum();
    if total_bytes.is_some() {
        progress.set_style(bar_style());
    }
    let sources = sources.into_iter();
    Records { sources, current: None, progress: progress.clone(), total_bytes, count: 0, bytes: 0 }
}

/// See [`records`].
pub struct Records {
    sources: vec::IntoIter<Source>,
    current: Option<OpenSource>,
    progress: ProgressBar,
    total_bytes: Option<u64>,
    count: u64,
    bytes: u64,
}

struct OpenSource {
    name: String,
    reader: Reader,
    is_empty: bool,
}

impl Records {
    fn advance(&mut self, may_wait: bool) -> Poll<Option<Result<Record>>> {
        loop {
            let Some(current) = &mut self.current else {
                let Some(source) = self.sources.next() else { return Poll::Ready(None) };
                self.current =
                    Some(OpenSource { name: source.name().into(), reader: Reader::new(source), is_empty: true });
                continue;
            };
            let next = if may_wait { current.reader.next() } else { ready!(current.reader.next_ready()) };
            if let Some(record) = next {
                current.is_empty = false;
                return Poll::Ready(Some(record.inspect(|record| self.estimate_length(record)).map_err(Into::into)));
            }
            if current.is_empty {
                note(format!("{} holds no certificates; check the name, and the step that wrote it", current.name));
            }
            self.current = None;
        }
    }

    fn estimate_length(&mut self, record: &Record) {
        self.count += 1;
        self.bytes += record.size() as u64;
        if let Some(total) = self.total_bytes.filter(|_| self.count % 256 == 1) {
            self.progress.set_length((self.count as f64 * total as f64 / self.bytes as f64).round() as u64);
        }
    }
}

impl Iterator for Records {
    type Item = Result<Record>;

    fn next(&mut self) -> Option<Self::Item> {
        let Poll::Ready(next) = self.advance(true) else { unreachable!("it waits") };
        next
    }
}

impl Arrivals for Records {
    fn next_ready(&mut self) -> Poll<Option<Self::Item>> {
        self.advance(false)
    }
}

/// The JSON objects of a file that holds `things` other than certificates.
pub fn objects(source: Source, things: &str) -> impl Iterator<Item = Result<Record>> {
    Reader::new(source).map(move |record| match record {
        Err(FileError { file, cause: FormatError::SetForCertificates }) => {
            Err(anyhow!("{file}: it holds a validator set, not {things}"))
        }
        record => Ok(record?),
    })
}

/// All of a file that holds one JSON object. Compressed and UTF-16 files are named as such.
pub fn json(mut source: Source, limit: usize) -> Result<Bytes> {
    source.identify()?;
    Ok(source.into_bytes(limit)?)
}

/// The sets in these files. Those in JSON are checked in full.
pub fn sets(engine: &Engine, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Sets> {
    let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
    let sets = engine.install(|| read_sets(paths, set_loader(engine)))?;
    sets.warnings().into_iter().for_each(note);
    Ok(sets)
}

/// Checks sets' keys and proofs, which takes minutes for the largest.
pub fn set_loader(engine: &Engine) -> impl FnMut(&SetDraft) -> Result<ValidatorSet, SetError> {
    let mut load = engine.set_loader();
    move |draft| {
        let validators = draft.validators.len();
        let doing = || format!("checking the {} of epoch {}", counted(validators as u64, "key"), draft.epoch);
        let _spinner = (validators >= SLOW_VALIDATORS).then(|| busy(doing()));
        load(draft)
    }
}
