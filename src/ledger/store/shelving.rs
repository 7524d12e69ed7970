//! Writes a checkpoint to the index while the rules go on.

use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::{
    index::{Checkpoint, Index, Written},
    job::Job,
};
use crate::ledger::{
    error::{AtPath, Result},
    store::Rows,
};

/// An index that shows a checkpoint's rows no later than the start of the next one.
#[derive(Default)]
pub struct Shelving {
    job: Option<Job<Result<(Written, usize)>>>,
    index: Arc<Index>,
    /// The size of the longest row of the last checkpoint that was written.
    pub longest_row: usize,
}

impl Shelving {
    pub fn new(index: Index) -> Self {
        Self { job: None, index: Arc::new(index), longest_row: 0 }
    }

    /// Finishes the last checkpoint, and starts to encode and write this one.
    pub fn store(
        &mut self,
        rows: impl FnOnce() -> Rows + Send + 'static,
        checkpoint: Option<Checkpoint>,
    ) -> Result<()> {
        self.finish(|_| true)?;
        let index = self.index.clone();
        let write = move || {
            let rows = rows();
            let longest_row = rows.iter().map(|(_, value)| value.len()).max().unwrap_or(0);
            Ok((index.write(rows, checkpoint)?, longest_row))
        };
        self.job = Some(Job::start("ledger-index", write).at(self.index.path())?);
        Ok(())
    }

    /// Takes in the last checkpoint, or its failure, if that needs no waiting.
    pub fn poll(&mut self) -> Result<()> {
        self.finish(|job| job.is_finished())
    }

    fn finish(&mut self, now: impl FnOnce(&mut Job<Result<(Written, usize)>>) -> bool) -> Result<()> {
        let Some((written, longest_row)) = self.job.take_if(now).map(Job::wait).transpose()? else { return Ok(()) };
        self.longest_row = longest_row;
        Arc::get_mut(&mut self.index).expect("the job has ended").take_in(written)
    }

    pub fn index(&self) -> &Index {
        &self.index
    }

    pub fn get<V: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<(V, usize)>> {
        self.index.get(key)
    }

    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
    }
}
