//! How a server and a worker batch certificates.

use std::time::{Duration, Instant};

use quorate_bls::batch::Policy;

use super::metrics::Metrics;
use crate::{
    bls::Sets,
    engine::{Engine, Outcome},
    protocol::{Input, Reason},
};

/// Large batches are cheaper per certificate, but whatever arrives meanwhile waits for their end.
const BATCH_TIME: Duration = Duration::from_secs(2);

/// Fair batches of up to `size` certificates, in which a forger pays for the search for its forgeries.
pub(super) fn policy<I>(size: usize) -> Policy<I, Outcome> {
    let is_forged = |outcome: &Outcome| outcome.ruling() == Reason::BadSignature.into();
    Policy { batch_time: Some(BATCH_TIME), failed: is_forged, ..Policy::new(size) }
}

/// Verifies one batch, and records its size and time.
pub(super) fn verify(engine: &Engine, sets: &Sets, batch: &[impl Input], metrics: &Metrics) -> Vec<Outcome> {
    if batch.is_empty() {
        return Vec::new();
    }
    let start = Instant::now();
    let outcomes = engine.verify(sets, batch);
    metrics.batch(batch.len(), start.elapsed());
    outcomes
}
