//! BLS12-381 arithmetic in the lanes of a vector. It handles only public data, and runs in variable time.
//!
//! The rest of the crate reaches it through the traits of `seam`, which blst implements too. `docs/kernel.md` in the
//! repository shows why the pairings and formulas are sound.
//!
//! From the bottom up: `lanes` has the instructions, `limbs` and `montgomery` the integers, `field`, `wide` and `fp12`
//! the fields, `affine`, `jacobian` and `projective` the curves, and `lift`, `subgroup`, `chains`, `miller` and
//! `final_exponentiation` the operations that verification asks for.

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

mod affine;
mod chains;
mod constants;
mod element;
mod field;
mod final_exponentiation;
mod fp12;
mod fp12_spread;
mod integers;
mod inverse;
mod jacobian;
mod lanes;
mod lift;
mod limbs;
mod miller;
mod montgomery;
mod on_blst;
mod on_lanes;
mod point;
mod projective;
mod roots;
mod scale;
mod schedule;
mod seam;
mod subgroup;
mod suites;
#[cfg(test)]
mod tests;
mod wide;

pub use element::Element;
#[cfg(test)]
pub use lanes::count_limb_products;
pub use point::{G1, G2, Group, Point};
pub use seam::{Arithmetic, Chain, Costs, Curve, Instructions, Layout, Lifted, Pair, Pairing};
