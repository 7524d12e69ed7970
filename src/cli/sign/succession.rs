//! Adoption from files, for `sign adopt` and the stream alike.

use std::path::{Path, PathBuf};

use anyhow::Result;
use quorate::{
    engine::Engine,
    formats::Source,
    protocol::Epoch,
    validator::{GuardError, Inheritance, Signer},
};

/// What an adoption did.
pub struct Adopted {
    /// The epoch that the validator is now in.
    pub epoch: Epoch,
    /// The number of distinct records, or `None` if it was there already.
    pub records: Option<usize>,
}

fn read_export(inheritance: &mut Inheritance, engine: &Engine, path: &Path) -> Result<()> {
    let mut source = Source::open(path)?;
    // Names a compressed or UTF-16 file as such.
    source.identify()?;
    Ok(inheritance.read(engine, source)?)
}

/// Adopts those of the exports that count, and tells `set_aside` why each other one does not.
pub fn adopt(
    signer: &mut Signer,
    engine: &Engine,
    epoch: Option<Epoch>,
    exports: &[PathBuf],
    mut set_aside: impl FnMut(String),
) -> Result<Adopted, GuardError> {
    let before = signer.epoch()?;
    let mut inheritance = signer.inheritance(epoch)?;
    for path in exports {
        if let Err(flaw) = read_export(&mut inheritance, engine, path) {
            set_aside(format!("{} does not count: {flaw}", path.display()));
        }
    }
    signer.adopt(&inheritance)?;
    let epoch = signer.epoch()?;
    Ok(Adopted { epoch, records: (epoch > before).then(|| inheritance.len()) })
}
