//! A file beside a keystore that says where the key's records are, so that a mistyped `--records` makes no second ones.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use quorate::{
    bls::{PublicKey, ValidatorSet},
    formats::write_atomically,
};

use crate::cli::note;

/// The file of one key on one chain. Only its existence decides anything: what it holds is for people to read.
pub struct Signpost(PathBuf);

impl Signpost {
    /// `None` for a keystore that lies in no directory, such as a pipe.
    pub fn beside(keystore: &Path, key: &PublicKey, first_set: &ValidatorSet) -> Option<Self> {
        let keystore = fs::canonicalize(keystore).ok().filter(|path| path.is_file())?;
        // The key is in the name because a keystore may be replaced by that of a new key.
        let key = const_hex::encode(&key.to_bytes()[..4]);
        let chain = const_hex::encode(&first_set.membership().digest().0[..4]);
        Some(Self(keystore.with_added_extension(format!("{key}-{chain}.records"))))
    }

    /// Refuses new records if some have been made.
    pub fn require_absent(&self) -> Result<()> {
        let place = match fs::read(&self.0) {
            Ok(place) => place,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(error).with_context(|| format!("cannot read {}", self.0.display())),
        };
        bail!(
            "this key already has signing records for this chain, made in {}, and new ones would forget what it signed. \
             Give those as --records. Only if the key has never signed on this chain, delete {}",
            String::from_utf8_lossy(&place).trim(),
            self.0.display()
        )
    }

    /// Points to `records`. A failure is only reported, since a keystore's directory may rightly be read-only.
    pub fn put_up(&self, records: &Path) {
        let written = write_atomically(&self.0, |file| writeln!(file, "{}", path::absolute(records)?.display()));
        if let Err(cause) = written {
            note(format!(
                "cannot write {}: {cause}; a second `sign init` of this key will not be refused",
                self.0.display()
            ));
        }
    }
}
