//! Gives a new file the owner and mode of another, so that maintenance by root locks no service out of its own files.

use std::{
    fs::{File, Metadata},
    io,
    path::Path,
};

/// Gives `file` the mode of `model` and, as far as this process may give them, its owner and group.
pub(crate) fn copy_access(file: &File, model: &Metadata) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};

        // Only root gives a file away, and others only to a group that they are in. Some file systems have no owners.
        let _ = fchown(file, Some(model.uid()), Some(model.gid())).or_else(|_| fchown(file, None, Some(model.gid())));
    }
    file.set_permissions(model.permissions())
}

/// Like [`copy_access`], for a directory.
pub(crate) fn copy_directory_access(directory: &Path, model: &Metadata) -> io::Result<()> {
    if cfg!(unix) { copy_access(&File::open(directory)?, model) } else { Ok(()) }
}

/// Whether two files belong to the same user.
pub(crate) fn same_owner(first: &Metadata, second: &Metadata) -> bool {
    cfg_select! {
        unix => std::os::unix::fs::MetadataExt::uid(first) == std::os::unix::fs::MetadataExt::uid(second),
        _ => {
            let _ = (first, second);
            true
        }
    }
}
