//! BLS12-381 arithmetic with one value in each lane of a vector. It knows nothing of certificates, handles only public
//! data, and runs in variable time. `docs/kernel.md` derives its bounds and formulas.
//!
//! This module is public for benchmarks and fuzzing, and may change in any release.

/// Runs a block as a function of its own, compiled for the instructions of the lanes `L`. Lane operations that are
/// marked `inline(always)` are fast only inside one.
macro_rules! outlined {
    ($body:expr) => {
        L::outlined(
            #[inline(always)]
            || $body,
        )
    };
}

mod backend;
mod chains;
mod curve;
mod element;
mod field;
mod fp12;
mod hash;
mod lanes;
mod limbs;
mod montgomery;
mod pairing;
mod point;
mod roots;
mod subgroup;
#[cfg(test)]
mod tests;
mod wide;

pub use backend::{Backend, Curve, avx2, ifma, portable};
pub use chains::Chain;
pub use element::Element;
pub use point::{Compressed, G1, G2, Pair, Point};

/// The absolute value of the curve's parameter, which is negative.
const Z: u64 = 0xd201_0000_0001_0000;
