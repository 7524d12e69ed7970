//! The seam between arithmetic and strategy: operations on slices, each of which runs on the calling thread.

use blst::blst_fp12;

#[cfg(target_arch = "x86_64")]
use super::lanes::{Avx2, Ifma};
use super::{G1, G2, Group, Point, lanes::Portable, on_blst, on_lanes};

/// Points to be summed, in order.
pub type Chain<'a, P> = &'a [&'a P];

/// What [`Curve::lift`] finds.
pub struct Lifted<P> {
    /// The point of the curve that each encoding stands for. Infinity, and anything but a canonical encoding, give
    /// `None`.
    pub points: Vec<Option<P>>,
    /// A point for each message, such that e(key, point) = e([`Pairing::generator`], the key's signature of it). It means
    /// something only to the arithmetic that made it.
    pub hashes: Vec<P>,
}

/// Operations on the points of one curve.
pub trait Curve<P: Group>: Send + Sync {
    /// How many values one pass works on.
    fn width(&self) -> usize;

    /// Up to this many points are best given to [`Curve::sums`] as they are, however long their chains.
    fn few_points(&self) -> usize;

    /// Decompresses points, each of [`Group::BYTES`] bytes, and hashes messages. Both are mostly square roots, so a few
    /// of each share one pass.
    fn lift(&self, compressed: &[&[u8]], messages: &[&[u8]], tag: &[u8]) -> Lifted<P>;

    /// Whether each finite point of the curve is in G1 or G2.
    fn in_group(&self, points: &[P]) -> Vec<bool>;

    /// The sum of each chain of any points of the curve. It is fastest with the longest chains first.
    ///
    /// The running sum is doubled `doublings` times before each further point is added, as in Horner's rule. Unless
    /// that is zero, the chains must be of one length.
    fn sums(&self, chains: &[Chain<P>], doublings: usize) -> Vec<P>;

    /// The sum of each two points.
    fn add(&self, pairs: &[[&P; 2]]) -> Vec<P> {
        let chains: Vec<Chain<P>> = pairs.iter().map(|pair| &pair[..]).collect();
        self.sums(&chains, 0)
    }
}

/// The arguments of one pairing. Both are finite.
#[derive(Clone, Copy, Debug)]
pub struct Pair<K, S> {
    /// A point of the keys' group.
    pub key: K,
    /// A point of the signatures' group, or one that is made from hashes.
    pub hash: S,
}

/// How Miller loops fill the lanes. Both ways give the same pairings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each lane runs whole loops. That takes the fewest products, but an inversion at every step.
    SideBySide,
    /// Each lane runs one stretch of every loop, so that even one pair fills them all.
    Stretches,
}

/// The pairing of one scheme, whose keys are `K` and whose signatures are `S`.
pub trait Pairing<K, S>: Send + Sync {
    /// The point that signatures are paired with.
    fn generator(&self) -> K;

    /// The faster layout for these products.
    fn best_layout(&self, products: &[&[Pair<K, S>]]) -> Layout;

    /// For each slice, the product of its pairs' Miller values.
    fn miller_loops(&self, layout: Layout, products: &[&[Pair<K, S>]]) -> Vec<blst_fp12>;

    /// The product of pairings that each product of Miller values stands for.
    fn final_exponentiations(&self, products: &[blst_fp12]) -> Vec<blst_fp12>;
}

/// What the planner needs to know of an arithmetic, in microseconds on one core. Only the proportions matter.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// One pair's share of a Miller loop, with a key in G1 and with a key in G2.
    pub pair: [f64; 2],
    /// The squarings and the final exponentiation of one product of pairings.
    pub product: f64,
    /// One of many additions in G1 and in G2, with its bookkeeping.
    pub addition: [f64; 2],
}

/// All the arithmetic that one scheme needs.
pub struct Arithmetic<K: Group, S: Group> {
    pub keys: &'static dyn Curve<K>,
    pub signatures: &'static dyn Curve<S>,
    pub pairing: Box<dyn Pairing<K, S>>,
    pub costs: Costs,
}

/// What an [`Arithmetic`] runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instructions {
    Ifma,
    Avx2,
    Portable,
    Blst,
}

impl Instructions {
    /// Whether this CPU has them.
    pub fn are_detected(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Ifma => Ifma::is_detected(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => Avx2::is_detected(),
            other => matches!(other, Self::Portable | Self::Blst),
        }
    }

    /// The arithmetic for keys in G1, if this CPU can run it. Unlike a generic function, this is compiled only once.
    pub fn min_pk(self) -> Option<Arithmetic<G1, G2>> {
        self.arithmetic()
    }

    /// The arithmetic for keys in G2, if this CPU can run it.
    pub fn min_sig(self) -> Option<Arithmetic<G2, G1>> {
        self.arithmetic()
    }

    fn arithmetic<const K: usize, const S: usize>(self) -> Option<Arithmetic<Point<K>, Point<S>>> {
        if !self.are_detected() {
            return None;
        }
        Some(match self {
            #[cfg(target_arch = "x86_64")]
            Self::Ifma => on_lanes::arithmetic::<Ifma, K, S>(),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => on_lanes::arithmetic::<Avx2, K, S>(),
            Self::Portable => on_lanes::arithmetic::<Portable, K, S>(),
            _ => on_blst::arithmetic(),
        })
    }
}
