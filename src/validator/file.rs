//! Makes the files that a validator cannot afford to lose or leak.

use std::{fs::File, io, path::Path};

/// Makes a file that only its owner can read. It is on disk whole or not at all, and never replaces another.
pub(super) fn create_private(path: &Path, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    let directory = path.parent().filter(|parent| !parent.is_empty()).unwrap_or(".".as_ref());
    // Temporary files are made with mode 0600.
    let file = tempfile::NamedTempFile::new_in(directory)?;
    fill(file.as_file())?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    if cfg!(unix) { File::open(directory)?.sync_all() } else { Ok(()) }
}
