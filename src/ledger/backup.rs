//! Copies a stored ledger, beside its writer, and proves that the copy opens.

use std::path::Path;

use serde::Serialize;

use super::{
    Footprint, Ledger, LedgerError,
    error::Result,
    store::{Directory, Journal, Record},
};

/// What [`Ledger::back_up`] copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Backup {
    /// The last cursor of the copy's feed.
    pub cursor: u64,
    /// The number of validator sets.
    pub sets: usize,
    /// The size of the journal.
    pub journal_bytes: u64,
}

impl Ledger {
    /// Copies the ledger in `directory` to the new directory `to`, also while another process writes to it.
    ///
    /// The copy holds every verdict that was reported before the call. It takes its name only once each record and
    /// set has been checked, and the rules have been run on all of it. It is a state directory like any other.
    pub fn back_up(directory: &Path, to: &Path) -> Result<Backup> {
        let source = Directory::existing(directory)?;
        let journal = Journal::open(&source.journal(), false)?;
        source.make_sibling(to, |copy| {
            let mut sets = Vec::new();
            copy.replace_journal(Some(&source.journal()), |copied| {
                journal.for_each_record(journal.end(), |record| {
                    if let Record::Set { digest, .. } = record {
                        sets.push(digest);
                    }
                    copied.append(&record).map(drop)
                })
            })?;
            if sets.is_empty() {
                return Err(LedgerError::Missing { directory: directory.into() });
            }
            for digest in &sets {
                copy.save_set(&source.load_set(digest)?)?;
            }
            let restored = Self::load(copy, Footprint::USUAL)?;
            Ok(Backup { cursor: restored.cursor(), sets: sets.len(), journal_bytes: journal.end() })
        })
    }
}
