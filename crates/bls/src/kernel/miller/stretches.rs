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

/// The bits in one lane's stretch.
const fn stretch<L: Lanes>() -> usize {
    BITS / L::WIDTH
}

/// The walks of each key: one for each of its loops.
pub fn walk<L: Lanes, const K: usize>(keys: &[Point<K>]) -> Vec<Walk<L, K>> {
    let mut walks = Vec::with_capacity(keys.len() * loops(K));
    for keys in keys.chunks(L::WIDTH) {
        let groups = Groups::holding(keys.len());
        let mut multiples = Projective::load(groups.fill(keys));
        let traces: Vec<_> = (0..loops(K)).map(|_| Trace::record(&mut multiples, groups)).collect();
        let mut rows = Rows::with_capacity(keys.len() * traces.len() * (stretch::<L>() + 2));
        for lane in 0..keys.len() {
            for trace in &traces {
                trace.write_rows(lane, &mut rows);
            }
        }
        walks.extend(rows.into_walks(keys.len() * traces.len()));
    }
    walks
}

/// The lines of a loop with a key in each lane, from the highest bit down.
struct Trace<L, const K: usize> {
    tangents: Vec<Tangent<L, K>>,
    chords: Vec<Line<L, K>>,
}

impl<L: Lanes, const K: usize> Trace<L, K> {
    /// Multiplies the points by z.
    fn record(multiples: &mut Projective<L, K>, groups: Groups) -> Self {
        let bases = *multiples;
        let mut trace = Self { tangents: Vec::with_capacity(BITS), chords: Vec::with_capacity(CHORD_BITS.len()) };
        for bit in (0..BITS - 1).rev() {
            trace.tangents.push(multiples.double(groups));
            if Z >> bit & 1 == 1 {
                trace.chords.push(multiples.chord(&bases, groups));
                multiples.add(&bases, groups);
            }
        }
        trace
    }

    /// Deals the lines of one key out to all lanes.
    fn write_rows(&self, key_lane: usize, rows: &mut Rows<L, K>) {
        let zero = Field::zero();
        for row in 0..stretch::<L>() {
            // A lane without a line gets y = 0, which unlike all zeros can be divided by its run.
            let mut tangents = Tangent { x: zero, yy: zero, yz: Field::one(), zz: zero };
            for lane in 0..L::WIDTH {
                let Some(step) = (BITS - 2).checked_sub(lane * stretch::<L>() + row) else { continue };
                let source = &self.tangents[step];
                tangents.x.set_lane(lane, &source.x, key_lane);
                tangents.yy.set_lane(lane, &source.yy, key_lane);
                tangents.yz.set_lane(lane, &source.yz, key_lane);
                tangents.zz.set_lane(lane, &source.zz, key_lane);
            }
            rows.push(&tangents.line());
        }
        for sources in self.chords.chunks(L::WIDTH) {
            let mut chords = Line { run: Field::one(), rise: zero, offset: zero };
            for (lane, source) in sources.iter().enumerate() {
                chords.run.set_lane(lane, &source.run, key_lane);
                chords.rise.set_lane(lane, &source.rise, key_lane);
                chords.offset.set_lane(lane, &source.offset, key_lane);
            }
            rows.push(&chords);
        }
    }
}

/// The rows of several walks, before they are divided by their runs.
struct Rows<L, const K: usize> {
    runs: Vec<Field<L, K>>,
    rises: Vec<Field<L, K>>,
    offsets: Vec<Field<L, K>>,
}

impl<L: Lanes, const K: usize> Rows<L, K> {
    fn with_capacity(rows: usize) -> Self {
        Self { runs: Vec::with_capacity(rows), rises: Vec::with_capacity(rows), offsets: Vec::with_capacity(rows) }
    }

    fn push(&mut self, line: &Line<L, K>) {
        self.runs.push(line.run);
        self.rises.push(line.rise);
        self.offsets.push(line.offset);
    }

    /// The multiples of a key stay far below the group's order, so no run is zero.
    fn into_walks(mut self, count: usize) -> Vec<Walk<L, K>> {
        Field::invert_all(&mut self.runs);
        let length = self.runs.len() / count;
        let divided = |values: &[Field<L, K>], walk: usize| {
            (walk * length..(walk + 1) * length).map(|row| values[row].mul(&self.runs[row])).collect()
        };
        (0..count)
            .map(|walk| Walk { slopes: divided(&self.rises, walk), intercepts: divided(&self.offsets, walk) })
            .collect()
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
    let mut chords = vec![Fp12::one(); CHORD_BITS.len().div_ceil(L::WIDTH)];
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
