//! The random coefficients of a batch equation, and multiplication by them.
//!
//! A coefficient is 64 random bits, not all zero. Each bit has a weight that an endomorphism reaches for almost
//! nothing, and different bits give different integers below the group's order, so guessing the integer is as hard as
//! guessing the bits.

use std::{num::NonZeroU64, ops::Range};

use rand::{Rng, SeedableRng, rngs::SysRng};
use rand_chacha::ChaCha20Rng;

use super::{
    columns::{STRIPE, column_sums},
    lists::{CHAINS, horner, list_sums},
    parallel::in_chunks,
};
use crate::kernel::{Curve, G2, Point};

/// A weighted sum of more terms than this is first condensed into one term for each bit.
pub const CONDENSE_ABOVE: usize = 4;

pub type Coefficient = NonZeroU64;

pub type Term<'a, const D: usize> = (&'a Point<D>, Coefficient);

/// A source of coefficients that nobody can predict.
pub fn secret_rng() -> ChaCha20Rng {
    ChaCha20Rng::try_from_rng(&mut SysRng).expect("the operating system supplies random bytes")
}

/// Draws a coefficient, again and again if the generator yields zero.
pub fn draw(rng: &mut impl Rng) -> Coefficient {
    std::iter::repeat_with(|| rng.next_u64()).find_map(NonZeroU64::new).expect("the iterator is endless")
}

/// The weights of a coefficient's bits. Both sides of one equation must use the same.
///
/// The bits are dealt out in turn to `PARTS` integers, and the coefficient is the sum of each times a power of one
/// endomorphism.
pub trait Weights<const D: usize> {
    const PARTS: usize;

    fn endomorphism(point: &Point<D>) -> Point<D>;

    /// Points times the weights of the third and the fourth bit, given them times those of the first two.
    fn third_and_fourth(curve: &dyn Curve<D>, lower: [&[Point<D>]; 2]) -> [Vec<Point<D>>; 2];
}

/// a + b·z² with a and b of 32 bits, for both curves.
pub struct Halves;

/// a + b·z + c·z² + d·z³ with a to d of 16 bits: half the doublings, but only for G2.
pub struct Quarters;

impl Halves {
    /// The coefficient that stands for this integer, which must not be zero.
    pub fn integer(value: u32) -> Coefficient {
        let bits = (0..u32::BITS).map(|bit| u64::from(value >> bit & 1) << (2 * bit)).sum();
        Coefficient::new(bits).expect("a coefficient is not zero")
    }
}

impl<const D: usize> Weights<D> for Halves {
    const PARTS: usize = 2;

    fn endomorphism(point: &Point<D>) -> Point<D> {
        point.times_z_squared()
    }

    fn third_and_fourth(curve: &dyn Curve<D>, [points, _]: [&[Point<D>]; 2]) -> [Vec<Point<D>>; 2] {
        let doubles = horner(curve, points.iter().flat_map(|point| [point, &Point::INFINITY]), 2, 1);
        let images = doubles.iter().map(Point::times_z_squared).collect();
        [doubles, images]
    }
}

impl Weights<2> for Quarters {
    const PARTS: usize = 4;

    fn endomorphism(point: &G2) -> G2 {
        point.times_z()
    }

    fn third_and_fourth(_: &dyn Curve<2>, lower: [&[G2]; 2]) -> [Vec<G2>; 2] {
        lower.map(|points| points.iter().map(G2::times_z_squared).collect())
    }
}

/// Each point times its coefficient, on the calling thread.
pub fn scale<W: Weights<D>, const D: usize>(curve: &dyn Curve<D>, terms: &[Term<D>]) -> Vec<Point<D>> {
    let first: Vec<_> = terms.iter().map(|(point, _)| **point).collect();
    let second: Vec<_> = first.iter().map(W::endomorphism).collect();
    let [third, fourth] = W::third_and_fourth(curve, [&first, &second]);
    // `table[digit - 1]` is the points times the weight of the four bits `digit`.
    let mut table: Vec<Vec<_>> = Vec::new();
    for base in [first, second, third, fourth] {
        let sums: Vec<_> =
            table.iter().map(|lower| curve.add(lower.iter().zip(&base).map(Into::into).collect())).collect();
        table.extend([base].into_iter().chain(sums));
    }
    let table = &table;
    let entries = |(at, (_, coefficient)): (usize, &Term<D>)| {
        let (bits, places) = (coefficient.get(), (0..STRIPE).step_by(4).rev());
        let entry = move |digit: usize| if digit == 0 { &Point::INFINITY } else { &table[digit - 1][at] };
        places.map(move |place| entry((bits >> place & 15) as usize))
    };
    horner(curve, terms.iter().enumerate().flat_map(entries), STRIPE / 4, 4 / W::PARTS)
}

/// For each list of terms, the sum of its points times their coefficients.
pub fn weighted_sums<W: Weights<D>, const D: usize>(curve: &dyn Curve<D>, lists: &[&[Term<D>]]) -> Vec<Point<D>> {
    let is_long = |terms: &&[Term<D>]| terms.len() > CONDENSE_ABOVE;
    in_chunks(lists, CHAINS / D, 8, |lists| {
        let (long, short): (Vec<_>, Vec<_>) = lists.iter().copied().partition(is_long);
        let mut products = &scale::<W, D>(curve, &short.concat())[..];
        let scaled = list_sums(curve, short.iter().filter_map(|terms| products.split_off(..terms.len())));
        let mut sums = [scaled, condensed_sums::<W, D>(curve, &long)].map(Vec::into_iter);
        lists.iter().filter_map(|terms| sums[usize::from(is_long(terms))].next()).collect()
    })
}

/// Sums the points that have each bit, so that a list's terms share all their doublings.
fn condensed_sums<W: Weights<D>, const D: usize>(curve: &dyn Curve<D>, lists: &[&[Term<D>]]) -> Vec<Point<D>> {
    in_chunks(lists, CHAINS / D / W::PARTS, 1, |lists| {
        let points: Vec<Vec<_>> = lists.iter().map(|terms| terms.iter().map(|(point, _)| *point).collect()).collect();
        let masks = |list: usize, rows: Range<usize>| lists[list][rows].iter().map(|term| term.1.get()).collect();
        let by_bit = column_sums(curve, &points.iter().map(Vec::as_slice).collect::<Vec<_>>(), masks);
        let greatest = lists.iter().copied().flatten().map(|term| term.1).max().unwrap_or(Coefficient::MIN);
        let places = greatest.ilog2() as usize / W::PARTS + 1;
        let of_part = |part| {
            by_bit
                .chunks(STRIPE)
                .flat_map(move |sums| (0..places).rev().map(move |place| &sums[place * W::PARTS + part]))
        };
        let parts = horner(curve, (0..W::PARTS).flat_map(of_part), places, 1);
        let step = |higher: Vec<_>, part: &[Point<D>]| {
            let higher: Vec<_> = higher.iter().map(W::endomorphism).collect();
            curve.add(higher.iter().zip(part).map(Into::into).collect())
        };
        let (lower, highest) = parts.split_at(parts.len() - lists.len());
        lower.chunks(lists.len()).rfold(highest.to_vec(), step)
    })
}
