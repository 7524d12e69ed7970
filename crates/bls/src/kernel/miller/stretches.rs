//! Miller loops for a few pairs, with each lane on its own stretch of the loop.
//!
//! A loop's value is the product of its lines, each raised to 2^k, where k is the bit of z that the line belongs to.
//! All the lines are found first, by a projective walk. Then each lane multiplies up the tangents of some neighbouring
//! bits, or the chord of one bit, for all the pairs. Squarings of a single value join the lanes at the end.

use std::cmp::Reverse;

use blst::blst_fp12;

use super::{Corrections, Pair, Target, loops};
use crate::kernel::{
    Group, Point,
    constants::Z,
    field::Field,
    final_exponentiation::Multiplicative,
    fp12::Fp12,
    fp12_spread::{COEFFICIENTS, SpreadFp12},
    lanes::{Lanes, MAX_WIDTH, spread},
    projective::{Groups, Line, Projective, Tangent},
    scale::Scale,
};

const BITS: usize = u64::BITS as usize;

/// The bits of z that have a chord: the set ones below the highest.
const CHORD_BITS: [usize; 5] = [62, 60, 57, 48, 16];

const CORRECTIONS: Corrections = Corrections::new(Scale::ONE, Scale::ONE);

/// The lines of one loop of z, a row at a time.
///
/// With n bits in a stretch, lane l of row r holds the tangent of bit l·n + r. After those n rows come the chords, in
/// the order of [`CHORD_BITS`]. A lane without a line has zeros, which count for nothing.
pub struct Walk<L, const K: usize> {
    slopes: Vec<Field<L, K>>,
    intercepts: Vec<Field<L, K>>,
}

impl<L: Lanes, const K: usize> Walk<L, K> {
    fn with_room() -> Self {
        Self { slopes: Vec::with_capacity(rows::<L>()), intercepts: Vec::with_capacity(rows::<L>()) }
    }
}

const fn rows<L: Lanes>() -> usize {
    stretch::<L>() + CHORD_BITS.len().div_ceil(L::WIDTH)
}

/// The bits in one lane's stretch.
const fn stretch<L: Lanes>() -> usize {
    BITS / L::WIDTH
}

/// The walks of each key: one for each of its loops.
pub fn walk<L: Lanes, const K: usize>(keys: &[Point<K>]) -> Vec<Walk<L, K>> {
    keys.chunks(L::WIDTH).flat_map(walk_together).collect()
}

/// The walks of at most one key for each lane.
fn walk_together<L: Lanes, const K: usize>(keys: &[Point<K>]) -> Vec<Walk<L, K>> {
    let groups = Groups::holding(keys.len());
    let mut multiples = Projective::load(groups.fill(keys));
    let mut walks: Vec<_> = (0..keys.len() * loops(K)).map(|_| Walk::with_room()).collect();
    let mut runs = vec![Field::one(); walks.len() * rows::<L>()];
    let mut dealt: Vec<_> = keys.iter().map(|_| Dealt::new()).collect();
    for number in 0..loops(K) {
        multiply_by_z(&mut multiples, groups, &mut dealt);
        for (key, dealt) in dealt.iter().enumerate() {
            let at = key * loops(K) + number;
            for (row, line) in dealt.tangents.iter().map(Tangent::line).chain(dealt.chords.iter().copied()).enumerate()
            {
                runs[at * rows::<L>() + row] = line.run;
                walks[at].slopes.push(line.rise);
                walks[at].intercepts.push(line.offset);
            }
        }
    }

    // The multiples of a key stay far below the group's order, so no run is zero.
    Field::invert_all(&mut runs);
    for (walk, inverses) in walks.iter_mut().zip(runs.chunks(rows::<L>())) {
        for ((slope, intercept), inverse) in walk.slopes.iter_mut().zip(&mut walk.intercepts).zip(inverses) {
            *slope = slope.mul(inverse);
            *intercept = intercept.mul(inverse);
        }
    }
    walks
}

/// Multiplies the points by z, and deals the lines of the point in each lane out to its own rows.
fn multiply_by_z<L: Lanes, const K: usize>(
    multiples: &mut Projective<L, K>,
    groups: Groups,
    dealt: &mut [Dealt<L, K>],
) {
    let bases = *multiples;
    let mut chords = 0;
    for bit in (0..BITS - 1).rev() {
        let tangent = multiples.double(groups);
        for (key, dealt) in dealt.iter_mut().enumerate() {
            dealt.tangents[bit % stretch::<L>()].set_lane(bit / stretch::<L>(), &tangent, key);
        }
        if Z >> bit & 1 == 1 {
            let chord = multiples.chord(&bases, groups);
            for (key, dealt) in dealt.iter_mut().enumerate() {
                dealt.chords[chords / L::WIDTH].set_lane(chords % L::WIDTH, &chord, key);
            }
            chords += 1;
            multiples.add(&bases, groups);
        }
    }
}

/// The rows of one walk, before they are divided by their runs.
struct Dealt<L, const K: usize> {
    tangents: Vec<Tangent<L, K>>,
    chords: Vec<Line<L, K>>,
}

impl<L: Lanes, const K: usize> Dealt<L, K> {
    /// Every lane starts as the line y = 0, which counts for nothing and unlike all zeros can be divided by its run.
    fn new() -> Self {
        let zero = Field::zero();
        Self {
            tangents: vec![Tangent { x: zero, yy: zero, yz: Field::one(), zz: zero }; stretch::<L>()],
            chords: vec![Line { run: Field::one(), rise: zero, offset: zero }; rows::<L>() - stretch::<L>()],
        }
    }
}

/// For each slice of pairs, the product of their Miller values. The walks of `known_key` are given.
pub fn in_stretches<L: Lanes, const K: usize, const S: usize>(
    products: &[&[Pair<K, S>]],
    known_key: &Point<K>,
    known_walks: &[Walk<L, K>],
) -> Vec<blst_fp12> {
    let pairs = products.concat();
    let new_keys: Vec<_> = pairs.iter().map(|pair| pair.key).filter(|key| key != known_key).collect();
    let new_walks = walk::<L, K>(&new_keys);
    let mut new_walks = new_walks.chunks(loops(K));

    let mut walks = Vec::with_capacity(pairs.len() * loops(K));
    let mut points = Vec::with_capacity(walks.capacity());
    for pair in &pairs {
        walks.extend(if pair.key == *known_key { known_walks } else { new_walks.next().unwrap_or_default() });
        // The first of two loops is raised to the power z by evaluating it at z times the point.
        if loops(K) == 2 {
            points.push(pair.hash.endomorphism());
        }
        points.push(pair.hash);
    }
    let targets = targets_in_all_lanes::<L, S>(&points);

    let mut start = 0;
    let mut values = Vec::with_capacity(products.len());
    for pairs in products {
        let range = start..start + pairs.len() * loops(K);
        start = range.end;
        values.push(multiply_lines(&walks[range.clone()], &targets[range]));
    }
    values
}

/// Each point's target, in every lane of a vector of its own.
fn targets_in_all_lanes<L: Lanes, const S: usize>(points: &[Point<S>]) -> Vec<Target<L, S>> {
    let vectors: Vec<_> = points.chunks(L::WIDTH).map(spread).collect();
    let targets = Target::<L, S>::of_all(&vectors, &CORRECTIONS);
    let broadcast = |at: usize| {
        let Target { for_slope, for_intercept } = &targets[at / L::WIDTH];
        let lane = [(at % L::WIDTH) as u64; MAX_WIDTH];
        outlined!(Target { for_slope: for_slope.permute(lane), for_intercept: for_intercept.permute(lane) })
    };
    (0..points.len()).map(broadcast).collect()
}

/// A factor of the result: one lane of a vector, raised to 2^`bit`.
struct Stretch<'a, L> {
    bit: usize,
    vector: &'a Fp12<L>,
    lane: usize,
}

/// The product of all the lines of some walks, each at its target and raised to its power.
fn multiply_lines<L: Lanes, const K: usize, const S: usize>(
    walks: &[&Walk<L, K>],
    targets: &[Target<L, S>],
) -> blst_fp12 {
    let multiply_row = |product: &mut Fp12<L>, row: usize| {
        for (walk, target) in walks.iter().zip(targets) {
            target.multiply(product, &walk.slopes[row], &walk.intercepts[row]);
        }
    };
    let mut tangents = Fp12::one();
    for row in (0..stretch::<L>()).rev() {
        multiply_row(&mut tangents, row);
        if row > 0 {
            tangents.square();
        }
    }
    let mut chords = vec![Fp12::one(); rows::<L>() - stretch::<L>()];
    for (row, product) in chords.iter_mut().enumerate() {
        multiply_row(product, stretch::<L>() + row);
    }

    let mut stretches = Vec::new();
    for lane in 0..L::WIDTH {
        stretches.push(Stretch { bit: lane * stretch::<L>(), vector: &tangents, lane });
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
