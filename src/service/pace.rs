//! Sizes batches by time. Large batches are cheaper a certificate, but whatever arrives meanwhile waits for their end.

use std::time::{Duration, Instant};

use super::metrics::Metrics;
use crate::{
    bls::Sets,
    engine::{Engine, Outcome},
    protocol::Input,
};

/// How long a batch should take at most.
const BUDGET: Duration = Duration::from_secs(2);

/// The certificates that would fit in the budget, judging by the last batch.
#[derive(Clone, Copy)]
pub(super) struct Pace(usize);

impl Pace {
    /// Batches are never held below this, however slow the last one was.
    const LEAST: usize = 256;

    pub fn new() -> Self {
        Self(8192)
    }

    pub fn limit(self, engine: &Engine, sets: &Sets) -> usize {
        self.0.min(engine.batch_limit(sets))
    }

    /// Verifies one batch, and learns from its time.
    pub fn verify(&mut self, engine: &Engine, sets: &Sets, batch: &[impl Input], metrics: &Metrics) -> Vec<Outcome> {
        if batch.is_empty() {
            return Vec::new();
        }
        let start = Instant::now();
        let outcomes = engine.verify(sets, batch);
        let time = start.elapsed();
        metrics.batch(batch.len(), time);
        let fitting = (batch.len() as f64 * BUDGET.div_duration_f64(time)) as usize;
        // A short batch has a large share of fixed costs, so it says too little to lower the limit.
        if fitting > self.0 || time > BUDGET / 2 {
            self.0 = fitting.max(Self::LEAST);
        }
        outcomes
    }
}
