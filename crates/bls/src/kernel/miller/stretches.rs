//! Miller loops for a few pairs, with each lane on its own stretch of the loop.
//!
//! A loop's value is the product of its lines, each raised to 2^k, where k is the bit of z that the line belongs to.
//! All the lines are found first, by a [walk](super::walk). Then each lane multiplies up the tangents of some neighbouring
//! bits, or the chord of one bit, for all the pairs. Squarings of a single value join the lanes at the end.

use std::{borrow::Cow, cmp::Reverse};

use blst::blst_fp12;

use super::{
    Corrections, Pair, Target, loops,
    walk::{CHORD_BITS, Walk, rows, stretch, walk},
};
use crate::kernel::{
    Group, Point,
    final_exponentiation::Multiplicative,
    fp12::Fp12,
    fp12_spread::{COEFFICIENTS, SpreadFp12},
    lanes::{Lanes, MAX_WIDTH, spread},
    scale::Scale,
};

/// Loops that share the squarings of their stretches: enough to hide those, few enough to stay in cache.
const LOOPS_TOGETHER: usize = 40;

const CORRECTIONS: Corrections = Corrections::new(Scale::ONE, Scale::ONE);

/// For each slice of pairs, the product of their Miller values. The walks of `known_key` are given.
pub fn in_stretches<L: Lanes, const K: usize, const S: usize>(
    products: &[&[Pair<K, S>]],
    known_key: &Point<K>,
    known_walks: &[Walk<L, K>],
) -> Vec<blst_fp12> {
    let pairs = products.concat();
    let new_keys: Vec<_> = pairs.iter().map(|pair| pair.key).filter(|key| key != known_key).collect();
    let mut new_walks = walk::<L, K>(&new_keys);
    let walks = pairs.iter().flat_map(|pair| (0..loops(K)).map(move |number| (pair, number)));
    let walks = walks.map(|(pair, number)| match pair.key == *known_key {
        true => Cow::Borrowed(&known_walks[number]),
        false => Cow::Owned(new_walks.next().expect("each new key has a walk for each loop")),
    });

    let mut points = Vec::with_capacity(pairs.len() * loops(K));
    for pair in &pairs {
        // The first of two loops is raised to the power z by evaluating it at z times the point.
        if loops(K) == 2 {
            points.push(pair.hash.endomorphism());
        }
        points.push(pair.hash);
    }
    let mut all_loops = walks.zip(targets_in_all_lanes::<L, S>(&points)).map(|(walk, target)| Loop { walk, target });
    products.iter().map(|pairs| multiply_loops(all_loops.by_ref().take(pairs.len() * loops(K)))).collect()
}

/// The lines of one loop of z, and where they are evaluated.
struct Loop<'a, L: Lanes, const K: usize, const S: usize> {
    walk: Cow<'a, Walk<L, K>>,
    target: Target<L, S>,
}

/// Each point's target, in every lane of a vector of its own.
fn targets_in_all_lanes<L: Lanes, const S: usize>(points: &[Point<S>]) -> impl Iterator<Item = Target<L, S>> {
    let vectors: Vec<_> = points.chunks(L::WIDTH).map(spread).collect();
    let targets = Target::<L, S>::of_all(&vectors, &CORRECTIONS);
    (0..points.len()).map(move |at| {
        let Target { for_slope, for_intercept } = &targets[at / L::WIDTH];
        let lane = [(at % L::WIDTH) as u64; MAX_WIDTH];
        outlined!(Target { for_slope: for_slope.permute(lane), for_intercept: for_intercept.permute(lane) })
    })
}

/// A factor of the result: one lane of a vector, raised to 2^`bit`.
struct Stretch<'a, L> {
    bit: usize,
    vector: &'a Fp12<L>,
    lane: usize,
}

/// The product of all the lines of some loops, each raised to its power.
///
/// The keys are walked as `loops` is read, which takes much stack. So the other steps are never inlined here, where
/// their frames would lie under the walk's.
fn multiply_loops<'a, L: Lanes, const K: usize, const S: usize>(
    mut loops: impl Iterator<Item = Loop<'a, L, K, S>>,
) -> blst_fp12 {
    let mut chords = vec![Fp12::one(); rows::<L>() - stretch::<L>()];
    let mut together = Vec::new();
    let tangents = std::iter::from_fn(|| {
        together.clear();
        together.extend(loops.by_ref().take(LOOPS_TOGETHER));
        (!together.is_empty()).then(|| multiply_rows(&together, &mut chords))
    });
    match tangents.reduce(|all, more| all.times(&more)) {
        Some(tangents) => join_lanes(&tangents, &chords),
        None => blst_fp12::default(),
    }
}

/// The product of all the lanes, each raised to its power.
#[inline(never)]
fn join_lanes<L: Lanes>(tangents: &Fp12<L>, chords: &[Fp12<L>]) -> blst_fp12 {
    let mut stretches = Vec::new();
    for lane in 0..L::WIDTH {
        stretches.push(Stretch { bit: lane * stretch::<L>(), vector: tangents, lane });
    }
    for (at, bit) in CHORD_BITS.into_iter().enumerate() {
        stretches.push(Stretch { bit, vector: &chords[at / L::WIDTH], lane: at % L::WIDTH });
    }
    stretches.sort_by_key(|stretch| Reverse(stretch.bit));
    if L::WIDTH >= COEFFICIENTS {
        join(&stretches, SpreadFp12::from_lane).store()
    } else {
        join(&stretches, |vector, lane| vector.store()[lane])
    }
}

/// Gives each stretch's product of tangents, and multiplies the chords into `chords`.
#[inline(never)]
fn multiply_rows<L: Lanes, const K: usize, const S: usize>(loops: &[Loop<L, K, S>], chords: &mut [Fp12<L>]) -> Fp12<L> {
    let multiply_row = |product: &mut Fp12<L>, row: usize| {
        for Loop { walk, target } in loops {
            target.multiply(product, &walk[row].slope, &walk[row].intercept);
        }
    };
    for (row, product) in chords.iter_mut().enumerate() {
        multiply_row(product, stretch::<L>() + row);
    }
    let mut tangents = Fp12::one();
    for row in (0..stretch::<L>()).rev() {
        multiply_row(&mut tangents, row);
        if row > 0 {
            tangents.square();
        }
    }
    tangents
}

/// Horner's rule, from the highest bit down to bit 0.
fn join<L, T: Multiplicative>(stretches: &[Stretch<L>], value_of: impl Fn(&Fp12<L>, usize) -> T) -> T {
    let mut product = value_of(stretches[0].vector, stretches[0].lane);
    for [higher, stretch] in stretches.array_windows() {
        for _ in stretch.bit..higher.bit {
            product.square();
        }
        product.multiply(&value_of(stretch.vector, stretch.lane));
    }
    product
}
