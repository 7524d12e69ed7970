//! Secret randomness, for the coefficients of batch equations and the subsets of the batched group check.

use std::num::NonZeroU64;

/// 64 random bits, not all zero.
pub type Coefficient = NonZeroU64;

/// A source of random words. It gives `None` if it fails, and whoever asked then checks each value alone.
pub trait Random: Sync {
    fn words(&self, count: usize) -> Option<Vec<u64>>;

    /// A word that is zero is drawn again.
    fn coefficients(&self, count: usize) -> Option<Vec<Coefficient>> {
        let mut coefficients = Vec::with_capacity(count);
        while coefficients.len() < count {
            coefficients.extend(self.words(count - coefficients.len())?.into_iter().filter_map(Coefficient::new));
        }
        Some(coefficients)
    }
}

/// The operating system's generator. No state is kept here, so a forked process does not repeat its parent.
pub struct OsRandom;

impl Random for OsRandom {
    fn words(&self, count: usize) -> Option<Vec<u64>> {
        let mut words = vec![0; count];
        getrandom::fill(bytemuck::cast_slice_mut(&mut words)).ok()?;
        Some(words)
    }
}
