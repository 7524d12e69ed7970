//! Points times the random coefficients of a batch equation.
//!
//! Each bit of a coefficient has a weight that an endomorphism reaches for almost nothing. Different bits give
//! different integers below the group's order, so guessing the integer is as hard as guessing the bits.

use std::ops::Range;

use super::{
    Adder,
    columns::{STRIPE, column_sums},
    lists::{Lists, horner},
};
use crate::{kernel::Group, random::Coefficient};

/// A weighted sum of more terms than this is first condensed into one term for each bit.
pub const CONDENSE_ABOVE: usize = 4;

/// The bits of a coefficient that one addition accounts for.
const DIGIT_BITS: usize = 4;

#[derive(Clone, Copy)]
pub struct Term<'a, P> {
    pub point: &'a P,
    pub coefficient: Coefficient,
}

/// The weights of a coefficient's bits. Both sides of one equation must use the same.
///
/// The bits are dealt out in turn to a few integers, its *parts*, and the coefficient is the sum of each part times a
/// power of z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weights {
    /// a + b·z² with a and b of 32 bits, for both groups.
    Halves,
    /// a + b·z + c·z² + d·z³ with a to d of 16 bits: half the doublings, but only for G2.
    Quarters,
}

impl Weights {
    /// The fastest for equations that multiply only points of this group.
    pub fn best_for<P: Group>() -> Self {
        if P::DEGREE == 1 { Self::Halves } else { Self::Quarters }
    }

    pub fn parts(self) -> usize {
        match self {
            Self::Halves => 2,
            Self::Quarters => 4,
        }
    }

    /// About how many additions and doublings [`scale`] takes for one point.
    pub fn additions(self) -> f64 {
        match self {
            Self::Halves => 57.0,
            Self::Quarters => 40.0,
        }
    }

    /// The point times the weight of one part over that of the part before it.
    fn to_next_part<P: Group>(self, point: &P) -> P {
        match self {
            Self::Halves => point.times_z_squared(),
            Self::Quarters => point.endomorphism(),
        }
    }
}

/// The coefficient that stands for the integer `value` under [`Weights::Halves`], or for 1 if that is zero.
pub fn integer_in_halves(value: u32) -> Coefficient {
    let bits = (0..u32::BITS).map(|bit| u64::from(value >> bit & 1) << (2 * bit)).sum();
    Coefficient::new(bits).unwrap_or(Coefficient::MIN)
}

/// Each point times its coefficient.
pub fn scale<P: Group>(adder: Adder<P>, weights: Weights, terms: &[Term<P>]) -> Vec<P> {
    adder.threads.in_chunks(terms, Adder::<P>::CHAINS, adder.curve.width(), |terms| {
        let multiples = Multiples::new(adder.on_this_thread(), weights, terms);
        let digits = STRIPE / DIGIT_BITS;
        let mut points = Vec::with_capacity(digits * terms.len());
        for (at, term) in terms.iter().enumerate() {
            for place in (0..digits).rev() {
                points.push(multiples.get(at, (term.coefficient.get() >> (place * DIGIT_BITS) & 15) as usize));
            }
        }
        horner(adder.curve, &points, digits, DIGIT_BITS / weights.parts())
    })
}

/// Some points times the weight of each digit of four bits.
struct Multiples<P> {
    /// For the lower two bits, from 1 to 3: a multiple of each point.
    lower: [Vec<P>; 3],
    /// Likewise for the higher two bits.
    higher: [Vec<P>; 3],
    /// For each point, the nine sums of a higher and a lower multiple.
    both: Vec<P>,
}

impl<P: Group> Multiples<P> {
    fn new(adder: Adder<P>, weights: Weights, terms: &[Term<P>]) -> Self {
        let next_parts = |points: &[P]| points.iter().map(|point| weights.to_next_part(point)).collect::<Vec<_>>();
        let first: Vec<P> = terms.iter().map(|term| *term.point).collect();
        let second = next_parts(&first);
        let sum = adder.add(&first.iter().zip(&second).map(Into::into).collect::<Vec<_>>());
        let lower = [first, second, sum];

        let higher = match weights {
            Weights::Quarters => lower.each_ref().map(|points| points.iter().map(P::times_z_squared).collect()),
            Weights::Halves => {
                let chains: Vec<_> = lower[0].iter().chain(&lower[2]).flat_map(|point| [point, P::INFINITY]).collect();
                let mut third = horner(adder.curve, &chains, 2, 1);
                let sum = third.split_off(terms.len());
                let fourth = next_parts(&third);
                [third, fourth, sum]
            }
        };

        let mut pairs = Vec::with_capacity(9 * terms.len());
        for at in 0..terms.len() {
            for higher in &higher {
                pairs.extend(lower.iter().map(|lower| [&higher[at], &lower[at]]));
            }
        }
        let both = adder.add(&pairs);
        Self { lower, higher, both }
    }

    fn get(&self, at: usize, digit: usize) -> &P {
        match (digit >> 2, digit & 3) {
            (0, 0) => P::INFINITY,
            (0, low) => &self.lower[low - 1][at],
            (high, 0) => &self.higher[high - 1][at],
            (high, low) => &self.both[9 * at + 3 * (high - 1) + low - 1],
        }
    }
}

/// For each list of terms, the sum of its points times their coefficients.
pub fn weighted_sums<P: Group>(adder: Adder<P>, weights: Weights, lists: &[&[Term<P>]]) -> Vec<P> {
    let is_long = |terms: &&[Term<P>]| terms.len() > CONDENSE_ABOVE;
    let (long, short): (Vec<_>, Vec<_>) = lists.iter().copied().partition(is_long);
    let mut long_sums = condensed_sums(adder, weights, &long).into_iter();
    let mut short_sums = scaled_sums(adder, weights, &short).into_iter();
    lists.iter().filter_map(|terms| if is_long(terms) { long_sums.next() } else { short_sums.next() }).collect()
}

/// Multiplies each point by itself.
fn scaled_sums<P: Group>(adder: Adder<P>, weights: Weights, lists: &[&[Term<P>]]) -> Vec<P> {
    adder.threads.in_chunks(lists, Adder::<P>::CHAINS, adder.curve.width(), |lists| {
        let products = scale(adder.on_this_thread(), weights, &lists.concat());
        let mut products = products.iter();
        let mut sums = Lists::default();
        for terms in lists {
            sums.push(products.by_ref().take(terms.len()));
        }
        sums.sums(adder.curve)
    })
}

/// Sums the points that have each bit, so that a list's terms share all their doublings.
fn condensed_sums<P: Group>(adder: Adder<P>, weights: Weights, lists: &[&[Term<P>]]) -> Vec<P> {
    let parts = weights.parts();
    adder.threads.in_chunks(lists, Adder::<P>::CHAINS / parts, 1, |lists| {
        let points: Vec<Vec<&P>> = lists.iter().map(|terms| terms.iter().map(|term| term.point).collect()).collect();
        let masks =
            |list: usize, rows: Range<usize>| lists[list][rows].iter().map(|term| term.coefficient.get()).collect();
        let by_bit = column_sums(adder, &points.iter().map(Vec::as_slice).collect::<Vec<_>>(), masks);

        // Each part of each list is one chain, from its highest place that any coefficient uses.
        let greatest = lists.iter().copied().flatten().map(|term| term.coefficient).max().unwrap_or(Coefficient::MIN);
        let places = greatest.ilog2() as usize / parts + 1;
        let mut chains = Vec::with_capacity(lists.len() * parts * places);
        for sums in by_bit.chunks(STRIPE) {
            for part in 0..parts {
                chains.extend((0..places).rev().map(|place| &sums[place * parts + part]));
            }
        }
        let mut by_part = horner(adder.curve, &chains, places, 1);

        for (at, sum) in by_part.iter_mut().enumerate() {
            for _ in 0..at % parts {
                *sum = weights.to_next_part(sum);
            }
        }
        horner(adder.curve, &by_part.iter().collect::<Vec<_>>(), parts, 0)
    })
}
