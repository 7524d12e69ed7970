//! Sums of many points, arranged so that the lanes stay full and each inversion is widely shared.

pub mod columns;
mod differences;
pub mod lists;
pub mod sticky;
pub mod subset;
pub mod weighted;

use crate::{
    kernel::{Curve, Group},
    threads::Threads,
};

/// The arithmetic of one curve, and the threads that it may run on.
#[derive(Clone, Copy)]
pub struct Adder<P: Group> {
    pub curve: &'static dyn Curve<P>,
    pub threads: Threads,
}

impl<P: Group> Adder<P> {
    /// The chains of one task: enough to hide the inversions, few enough to stay in cache.
    pub const CHAINS: usize = 1024 / P::DEGREE;

    /// The sum of each two points.
    pub fn add(self, pairs: &[[&P; 2]]) -> Vec<P> {
        self.threads.in_chunks(pairs, Self::CHAINS, 64, |pairs| self.curve.add(pairs))
    }

    /// The same arithmetic for use inside a task.
    pub fn on_this_thread(self) -> Self {
        Self { threads: Threads::ONE, ..self }
    }
}
