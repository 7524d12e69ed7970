//! Where a verifier's time has gone.

use std::{
    fmt,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

/// A step that every batch goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "lowercase"))]
pub enum Stage {
    /// Looking up keys, and whatever the caller counts here.
    Prepare,
    /// Decompressing points and checking that they are in their groups.
    Decode,
    /// Hashing messages to the curve. A small batch decompresses its signatures in the same pass.
    Hash,
    /// Adding up signers' keys, or the hashes that each key signed.
    Sums,
    /// Random coefficients, Miller loops and final exponentiations.
    Pairing,
}

impl Stage {
    /// Every stage, in order.
    pub const ALL: [Self; 5] = [Self::Prepare, Self::Decode, Self::Hash, Self::Sums, Self::Pairing];
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Elapsed time by stage. Each stage runs on all threads, one stage after another.
///
/// ```
/// use quorate_bls::{Stage, min_pk::*};
///
/// let verifier = Verifier::new(MESSAGE_TAG)?;
/// verifier.decode_keys(&[SecretKey::from_seed(&[7; 32]).public_key().to_bytes()]);
/// assert!(verifier.stats().elapsed(Stage::Decode) > verifier.stats().elapsed(Stage::Pairing));
/// # Ok::<(), quorate_bls::SetupError>(())
/// ```
#[derive(Debug, Default)]
pub struct Stats {
    nanoseconds: [AtomicU64; Stage::ALL.len()],
}

impl Stats {
    /// The time spent in one stage.
    pub fn elapsed(&self, stage: Stage) -> Duration {
        Duration::from_nanos(self.nanoseconds[stage as usize].load(Relaxed))
    }

    /// Runs `work`, and counts its time under `stage`.
    pub fn time<T>(&self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.nanoseconds[stage as usize].fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
        result
    }
}
