//! Files that commands write. None replaces different content unless it is told to.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use quorate::formats::AtomicFile;

/// Why [`write_file`] left a file as it was.
#[derive(Debug, thiserror::Error)]
#[error("{} exists and holds something else; pass --force to replace it", .0.display())]
pub struct Occupied(PathBuf);

/// Writes a file atomically, and leaves nothing if `write` fails. Without `force`, a file that is already there is
/// replaced only if that loses nothing: it is empty, or holds the same bytes.
pub fn write_file<T>(path: &Path, force: bool, write: impl FnOnce(&mut AtomicFile) -> Result<T>) -> Result<T> {
    let context = || format!("cannot write {}", path.display());
    let mut file = AtomicFile::create(path).with_context(context)?;
    let written = write(&mut file).map_err(|error| match error.is::<io::Error>() {
        true => error.context(context()),
        false => error,
    })?;
    file.flush().with_context(context)?;
    if !force && fs::metadata(path).is_ok_and(|existing| existing.len() > 0) {
        let content = |path: &Path| super::input::open(path)?.into_bytes(usize::MAX);
        let same = content(path)? == content(file.temporary_path())?;
        ensure!(same, Occupied(path.into()));
    }
    file.commit().with_context(context)?;
    Ok(written)
}
