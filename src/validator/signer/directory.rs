//! A signer's directory: the signing records, which nothing can replace, and a ledger that can be built again.

use std::{fs, io::ErrorKind, path::Path};

use super::{Result, Signer};
use crate::{
    bls::{SecretKey, Sets},
    engine::Engine,
    ledger::{Footprint, Ledger, LedgerError},
    validator::{Guard, GuardError, guard::mark::Mark},
};

const RECORDS: &str = "records.redb";
const LEDGER: &str = "ledger";

/// Whether there is anything of this name. A directory that cannot be read is an error, and never taken as empty.
fn is_present(path: &Path) -> Result<bool> {
    match fs::symlink_metadata(path) {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(cause) => Err(GuardError::Io { path: path.into(), cause }),
    }
}

/// The ledger, unless it has been deleted or was never finished.
fn existing_ledger(path: &Path) -> Result<Option<Ledger>> {
    match Ledger::open_with(path, &Sets::default(), Footprint::SMALL) {
        Ok(ledger) => Ok(Some(ledger)),
        Err(LedgerError::Missing { .. } | LedgerError::NoSet) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// A new ledger is pinned to its first set for good, so that must be the one that the records began with.
fn new_ledger(path: &Path, guard: &Guard, sets: &Sets) -> Result<Ledger> {
    let (epoch, set) = guard.first_set()?;
    if sets.iter().next().is_none_or(|first| *first.membership().digest() != set) {
        return Err(GuardError::FirstSetNeeded { ledger: path.into(), epoch, set });
    }
    Ok(Ledger::open_with(path, sets, Footprint::SMALL)?)
}

/// Adds all of the sets, or none if one is refused.
pub(super) fn add_sets(ledger: &mut Ledger, sets: &Sets) -> Result<()> {
    for set in sets.iter() {
        ledger.check_set(set.membership())?;
    }
    for set in sets.iter() {
        ledger.add_set(set.clone())?;
    }
    Ok(())
}

impl Signer {
    /// Whether `directory` holds signing records. It is an error if it cannot be read, or if it has lost them.
    pub fn has_records(directory: &Path) -> Result<bool> {
        let path = directory.join(RECORDS);
        if is_present(&path)? {
            return Ok(true);
        }
        let was_used = is_present(&directory.join(LEDGER))? || Mark::is_beside(&path);
        if was_used { Err(GuardError::Lost { path }) } else { Ok(false) }
    }

    /// Makes the directory of a key that has never signed on this chain. The earliest of `sets` must be the chain's
    /// first: see [`Guard::create`]. If an earlier call was interrupted, this one finishes its work.
    pub fn create(directory: &Path, key: SecretKey, sets: &Sets, engine: Engine) -> Result<Self> {
        let first = sets.iter().next().ok_or(LedgerError::NoSet)?;
        let records = directory.join(RECORDS);
        let ledger = directory.join(LEDGER);
        let guard = if Self::has_records(directory)? {
            let guard = Guard::open(&records, key)?;
            if existing_ledger(&ledger)?.is_some() {
                return Err(GuardError::Exists { path: records });
            }
            guard
        } else {
            create_directories(directory).map_err(|cause| GuardError::Io { path: directory.into(), cause })?;
            Guard::create(&records, key, first)?
        };
        let ledger = new_ledger(&ledger, &guard, sets)?;
        Ok(Self { guard, ledger, engine, unsynced_commits: 0 })
    }

    /// Opens a directory, holds it against other signers until dropped, and adds `sets` to its ledger. If the ledger
    /// has been deleted, a new one is made from them.
    pub fn open(directory: &Path, key: SecretKey, sets: &Sets, engine: Engine) -> Result<Self> {
        let guard = Guard::open(&directory.join(RECORDS), key)?;
        let path = directory.join(LEDGER);
        let Some(mut ledger) = existing_ledger(&path)? else {
            let ledger = new_ledger(&path, &guard, sets)?;
            return Ok(Self { guard, ledger, engine, unsynced_commits: 0 });
        };
        if let Some(first) = ledger.sets().iter().next()
            && !guard.has_entered(first.membership())?
        {
            return Err(GuardError::StrayLedger { ledger: path });
        }
        add_sets(&mut ledger, sets)?;
        Ok(Self { guard, ledger, engine, unsynced_commits: 0 })
    }
}

/// Makes a directory and its missing parents, durably: records that a power cut could unlink would protect nothing.
fn create_directories(directory: &Path) -> std::io::Result<()> {
    let directory = std::path::absolute(directory)?;
    let missing: Vec<_> = directory.ancestors().take_while(|ancestor| !ancestor.exists()).collect();
    fs::create_dir_all(&directory)?;
    if cfg!(unix) {
        for parent in missing.iter().filter_map(|made| made.parent()) {
            fs::File::open(parent)?.sync_all()?;
        }
    }
    Ok(())
}
