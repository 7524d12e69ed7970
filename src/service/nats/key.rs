//! The secret that a cluster's workers and ledgers share, and how a client comes to trust its public half.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{self, Path, PathBuf},
};

use nkeys::KeyPair;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use zeroize::Zeroizing;

use super::Connection;
use crate::{
    formats::{read_secret, strip_bom},
    service::{ServiceError, error::Result},
};

/// An Ed25519 key, stored as a NATS seed. Whoever holds it can make the ledger accept a forged certificate.
pub(super) struct ClusterKey(pub KeyPair);

impl ClusterKey {
    pub fn read(path: &Path) -> Result<Self> {
        let not_a_key = || at(path)(io::Error::other("it is not a cluster key, which is one line that starts with S"));
        let seed = read_secret(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ServiceError::NoKey { path: path.into() },
            io::ErrorKind::InvalidData | io::ErrorKind::FileTooLarge => not_a_key(),
            _ => at(path)(error),
        })?;
        let key = KeyPair::from_seed(seed.trim_ascii()).map_err(|_| not_a_key())?;
        #[cfg(unix)]
        require_private(path).map_err(at(path))?;
        Ok(Self(key))
    }

    /// Reads the key, after making one if there is none. Only the founder of a cluster may: any other's would be wrong.
    pub fn read_or_make(path: &Path) -> Result<Self> {
        if !path.try_exists().map_err(at(path))? {
            let seed = Zeroizing::new(KeyPair::new_user().seed().expect("a new key has a seed"));
            write_once(path, &seed).map_err(at(path))?;
            tracing::info!(path = %path.display(), "made a cluster key; workers on other machines need a copy");
        }
        Self::read(path)
    }
}

/// Refuses a file that any user may read or write. A group may: systemd's credentials and mounted secrets can have 440.
#[cfg(unix)]
fn require_private(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;

    if fs::metadata(path)?.mode() & 0o006 == 0 {
        return Ok(());
    }
    Err(io::Error::other(
        "it is open to every user, and whoever has the cluster's key can forge verdicts: `chmod 600` it",
    ))
}

/// Whose seal a client believes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum KeyTrust {
    /// That of this public key, which the ledger logs at its start.
    Pinned(String),
    /// That of the key which the cluster had at the first visit. It is remembered in this directory, in a file for each
    /// server and prefix.
    FirstUse(PathBuf),
}

impl KeyTrust {
    /// Refuses the public key that a server has shown, unless it is the trusted one.
    pub(super) fn check(&self, connection: &Connection, found: &str) -> Result<()> {
        match self {
            Self::Pinned(key) if key.trim() == found => Ok(()),
            // What was given is not quoted, since it may be the secret half by mistake.
            Self::Pinned(_) => Err(ServiceError::OtherPublicKey { found: found.into() }),
            Self::FirstUse(directory) => check_remembered(directory, connection, found),
        }
    }
}

fn check_remembered(directory: &Path, connection: &Connection, found: &str) -> Result<()> {
    const UNSAFE_IN_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-');
    let mut known = Vec::new();
    let mut new = Vec::new();
    for server in &connection.servers {
        let host = server.host().to_ascii_lowercase();
        let name = format!("{}@{}_{}", connection.prefix, utf8_percent_encode(&host, UNSAFE_IN_NAMES), server.port());
        let path = directory.join(name);
        if path.exists() { known.push(path) } else { new.push(path) }
    }
    // Known servers come first, so that a wrong key is not remembered for a server that was just added to the list.
    for path in known.into_iter().chain(new) {
        if !path.exists() {
            write_once(&path, found).map_err(|source| ServiceError::CannotRemember { path: path.clone(), source })?;
        }
        let remembered = fs::read(&path).map_err(at(&path))?;
        if strip_bom(&remembered).trim_ascii() != found.as_bytes() {
            return Err(ServiceError::ChangedKey { found: found.into(), path });
        }
    }
    Ok(())
}

fn at(path: &Path) -> impl Fn(io::Error) -> ServiceError {
    move |source| ServiceError::Io { path: path.into(), source }
}

/// Durably makes a file of one line that only this user can read. If another process has just made it, that one stays.
fn write_once(path: &Path, line: &str) -> io::Result<()> {
    let path = path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    let new_folders = folder.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    fs::create_dir_all(folder)?;

    // A temporary file is made with mode 600.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{line}")?;
    file.as_file().sync_all()?;
    if let Err(refused) = file.persist_noclobber(&path)
        && refused.error.kind() != io::ErrorKind::AlreadyExists
    {
        return Err(refused.error);
    }

    // A name outlives a power cut only once the folder that holds it is synced. That goes for new folders too.
    if cfg!(unix) {
        for changed in folder.ancestors().take(new_folders + 1) {
            File::open(changed)?.sync_all()?;
        }
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_cluster_key_that_is_open_to_every_user_is_refused() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("cluster.key");
        ClusterKey::read_or_make(&path).unwrap();
        for (mode, is_refused) in [(0o400, false), (0o440, false), (0o644, true), (0o602, true)] {
            fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
            let error = ClusterKey::read(&path).err().map(|error| format!("{error:?}").contains("chmod 600"));
            assert_eq!(error, is_refused.then_some(true), "{mode:o}");
        }
    }
}
