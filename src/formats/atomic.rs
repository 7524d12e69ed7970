//! Files that appear whole or not at all.

#[cfg(target_os = "linux")]
use std::os::fd::AsRawFd;
use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{self, Path, PathBuf},
};

#[cfg(target_os = "linux")]
use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
use tempfile::{NamedTempFile, TempPath};

use super::access::copy_access;

/// A buffered file that takes its name only at [`commit`](Self::commit). Dropped before that, it leaves nothing. On
/// Linux it has no name at all until then, so that a killed process leaves nothing either.
///
/// It gets the owner and mode of the file that it replaces, or else those of any new file: it is not for secrets.
#[derive(Debug)]
pub struct AtomicFile {
    out: BufWriter<File>,
    temporary: Temporary,
    path: PathBuf,
}

#[derive(Debug)]
enum Temporary {
    Named(TempPath),
    /// With its link in `/proc`.
    #[cfg(target_os = "linux")]
    Nameless(PathBuf),
}

impl Temporary {
    fn create(folder: &Path) -> io::Result<(File, Self)> {
        // Some file systems have no nameless files, and `/proc` may not be mounted.
        #[cfg(target_os = "linux")]
        if let Ok(file) = open(folder, OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC, Mode::from(0o666))
            && let link = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()))
            && link.exists()
        {
            return Ok((file.into(), Self::Nameless(link)));
        }
        let (file, name) = make_in(folder, |name| File::create_new(name))?.into_parts();
        Ok((file, Self::Named(name)))
    }

    fn persist(self, path: &Path) -> io::Result<()> {
        match self {
            Self::Named(name) => Ok(name.persist(path)?),
            // A link cannot replace a file, and a rename can.
            #[cfg(target_os = "linux")]
            Self::Nameless(link) => {
                let name = |name: &Path| Ok(linkat(CWD, &link, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
                Ok(make_in(folder_of(path), name)?.persist(path)?)
            }
        }
    }
}

fn make_in<T>(folder: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".quorate-").make_in(folder, make)
}

impl AtomicFile {
    /// Starts a temporary file beside `path`, or beside its target if it is a link.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let existing = fs::metadata(&path).ok();
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "it exists and is not a regular file"));
        }
        let path = if existing.is_some() { fs::canonicalize(path)? } else { path::absolute(path)? };
        let (file, temporary) = Temporary::create(folder_of(&path))?;
        if let Some(existing) = existing {
            copy_access(&file, &existing)?;
        }
        Ok(Self { out: BufWriter::with_capacity(1 << 18, file), temporary, path })
    }

    /// Gives the file the owner and mode of another.
    pub(crate) fn copy_access(&self, model: &fs::Metadata) -> io::Result<()> {
        copy_access(self.out.get_ref(), model)
    }

    /// Where this process can read the bytes until the commit.
    pub(crate) fn temporary_path(&self) -> &Path {
        match &self.temporary {
            Temporary::Named(name) => name,
            #[cfg(target_os = "linux")]
            Temporary::Nameless(link) => link,
        }
    }

    /// Makes the bytes durable, then gives them their name, replacing any file that had it.
    pub fn commit(self) -> io::Result<()> {
        let file = self.out.into_inner()?;
        file.sync_all()?;
        self.temporary.persist(&self.path)?;
        if cfg!(unix) { File::open(folder_of(&self.path))?.sync_all() } else { Ok(()) }
    }
}

fn folder_of(absolute: &Path) -> &Path {
    absolute.parent().unwrap_or(absolute)
}

impl Write for AtomicFile {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.out.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Writes a whole [`AtomicFile`], and commits it unless `write` fails.
pub fn write_atomically(
    path: impl AsRef<Path>,
    write: impl FnOnce(&mut AtomicFile) -> io::Result<()>,
) -> io::Result<()> {
    let mut file = AtomicFile::create(path)?;
    write(&mut file)?;
    file.commit()
}
