//! What `verify`, `audit` and `explain` begin with.

use std::path::Path;

use anyhow::Result;
use quorate::{
    bls::Sets,
    engine::{Engine, Outcome},
    ledger::{Ledger, LedgerError},
};

use super::{
    arguments::{EngineArgs, SetArgs},
    input::InputArgs,
    terminal::progress,
};

/// A running engine, and the sets to verify under.
pub struct Setup {
    pub engine: Engine,
    pub sets: Sets,
}

impl Setup {
    pub fn new(engine: &EngineArgs, sets: &SetArgs) -> Result<Self> {
        let engine = engine.start()?;
        let sets = sets.load(&engine)?;
        Ok(Self { engine, sets })
    }

    /// Opens a stored ledger for questions, and refuses sets that it could never trust.
    pub fn read_ledger(&self, directory: &Path) -> Result<Ledger> {
        let ledger = Ledger::read(directory)?;
        for set in self.sets.iter() {
            ledger.check_set(set.membership())?;
        }
        Ok(ledger)
    }

    /// Verifies the files under a progress bar, and gives the outcomes to `take` in order.
    pub fn verify_files(
        &self,
        files: &InputArgs,
        mut take: impl FnMut(&[Outcome]) -> Result<(), LedgerError> + Send,
    ) -> Result<()> {
        let progress = progress(None);
        self.engine.verify_arrivals(&self.sets, files.open(&progress)?, |outcomes| {
            progress.inc(outcomes.len() as u64);
            Ok(take(&outcomes)?)
        })?;
        progress.finish_and_clear();
        Ok(())
    }
}
