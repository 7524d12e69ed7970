//! Finds all the lines of a few keys' Miller loops, with one inversion for each loop or fewer, and deals them out to the
//! lanes as [stretches](super::stretches) need them.

use super::{STEPS, loops};
use crate::kernel::{
    Point,
    field::Field,
    jacobian::{Jacobian, Slope},
    lanes::{Lanes, MAX_WIDTH, PerLane, spread},
    projective::{Groups, Line, Projective, Tangent},
};

const BITS: usize = u64::BITS as usize;

/// The bits of z that have a chord: the set ones below the highest.
pub const CHORD_BITS: [usize; 5] = [62, 60, 57, 48, 16];

/// The lines of one loop of z, a row at a time.
///
/// With n bits in a stretch, lane l of row r holds the tangent of bit l·n + r. After those n rows come the chords, in
/// the order of [`CHORD_BITS`]. A lane without a line has zeros, which count for nothing.
pub type Walk<L, const K: usize> = Vec<Row<L, K>>;

/// In each lane, the line y = slope·x − intercept.
#[derive(Clone, Copy)]
pub struct Row<L, const K: usize> {
    pub slope: Field<L, K>,
    pub intercept: Field<L, K>,
}

pub const fn rows<L: Lanes>() -> usize {
    stretch::<L>() + CHORD_BITS.len().div_ceil(L::WIDTH)
}

/// The bits in one lane's stretch.
pub const fn stretch<L: Lanes>() -> usize {
    BITS / L::WIDTH
}

/// One step of a loop of z.
#[derive(Clone, Copy)]
enum Step {
    /// Doubles the multiple.
    Tangent { bit: usize },
    /// Adds the key. `number` is its place in [`CHORD_BITS`].
    Chord { number: usize },
}

/// Where a [`Walk`] holds a line.
struct Place {
    row: usize,
    lane: usize,
}

impl Step {
    /// All the steps, in order.
    fn all() -> impl Iterator<Item = Self> {
        (0..BITS - 1).rev().flat_map(|bit| {
            let chord = CHORD_BITS.iter().position(|&chord| chord == bit).map(|number| Self::Chord { number });
            std::iter::once(Self::Tangent { bit }).chain(chord)
        })
    }

    fn place<L: Lanes>(self) -> Place {
        match self {
            Self::Tangent { bit } => Place { row: bit % stretch::<L>(), lane: bit / stretch::<L>() },
            Self::Chord { number } => Place { row: stretch::<L>() + number / L::WIDTH, lane: number % L::WIDTH },
        }
    }
}

/// The walks of each key: one for each of its loops. The multiples of a key stay far below the group's order, so no
/// line is vertical.
pub fn walk<L: Lanes, const K: usize>(keys: &[Point<K>]) -> impl Iterator<Item = Walk<L, K>> {
    let walk_together = |keys: &[Point<K>]| match Groups::holding(keys.len()) {
        groups if groups.size < L::WIDTH => walk_few(keys, groups),
        _ => walk_one_in_each_lane(keys),
    };
    keys.chunks(L::WIDTH).flat_map(walk_together)
}

/// The spare lanes share each doubling's products, and the lines are finished once they have been dealt out.
fn walk_few<L: Lanes, const K: usize>(keys: &[Point<K>], groups: Groups) -> Vec<Walk<L, K>> {
    let mut multiples = Projective::load(groups.fill(keys));
    let mut walks: Vec<Walk<L, K>> = (0..keys.len() * loops(K)).map(|_| Vec::with_capacity(rows::<L>())).collect();
    let mut runs = vec![Field::one(); walks.len() * rows::<L>()];
    let mut dealt: Vec<_> = keys.iter().map(|_| Dealt::new()).collect();
    for number in 0..loops(K) {
        multiply_by_z(&mut multiples, groups, &mut dealt);
        for (key, dealt) in dealt.iter().enumerate() {
            let at = key * loops(K) + number;
            for (row, line) in dealt.tangents.iter().map(Tangent::line).chain(dealt.chords.iter().copied()).enumerate()
            {
                runs[at * rows::<L>() + row] = line.run;
                walks[at].push(Row { slope: line.rise, intercept: line.offset });
            }
        }
    }

    Field::invert_all(&mut runs);
    for (row, inverse) in walks.iter_mut().flatten().zip(&runs) {
        row.slope = row.slope.mul(inverse);
        row.intercept = row.intercept.mul(inverse);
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
    for step in Step::all() {
        let Place { row, lane } = step.place::<L>();
        match step {
            Step::Tangent { .. } => {
                let tangent = multiples.double(groups);
                for (key, dealt) in dealt.iter_mut().enumerate() {
                    dealt.tangents[row].set_lane(lane, &tangent, key);
                }
            }
            Step::Chord { .. } => {
                let chord = multiples.chord(&bases, groups);
                for (key, dealt) in dealt.iter_mut().enumerate() {
                    dealt.chords[row - stretch::<L>()].set_lane(lane, &chord, key);
                }
                multiples.add(&bases, groups);
            }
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

/// The lines are finished with a key in each lane, and dealt out last.
fn walk_one_in_each_lane<L: Lanes, const K: usize>(keys: &[Point<K>]) -> Vec<Walk<L, K>> {
    let mut x = Field::load(spread(keys).map(Point::x));
    let mut y = Field::load(spread(keys).map(Point::y));
    let mut walks = vec![Vec::new(); keys.len() * loops(K)];
    for number in 0..loops(K) {
        let mut lines = slopes(&x, &y);
        find_intercepts(&mut lines, &mut x, &mut y);
        for (key, walk) in deal(&lines, keys.len()).into_iter().enumerate() {
            walks[key * loops(K) + number] = walk;
        }
    }
    walks
}

/// The line of each step from a point to z times it, with only its slope filled in.
///
/// Each step multiplies the Jacobian z by a known factor, so the inverse of the last z gives all the others.
fn slopes<L: Lanes, const K: usize>(x: &Field<L, K>, y: &Field<L, K>) -> Vec<Row<L, K>> {
    let mut multiple = Jacobian::from_affine(x, y);
    let mut steps = Vec::with_capacity(STEPS);
    for step in Step::all() {
        steps.push(match step {
            Step::Tangent { .. } => multiple.double(),
            Step::Chord { .. } => multiple.add(x, y),
        });
    }

    let mut inverse = [multiple.z];
    Field::invert_all(&mut inverse);
    let [mut inverse] = inverse;
    let mut lines = vec![Row { slope: Field::zero(), intercept: Field::zero() }; STEPS];
    outlined!(for (line, Slope { rise, growth }) in lines.iter_mut().zip(&steps).rev() {
        line.slope.set_product(&inverse, rise);
        inverse = inverse.mul(growth);
    });
    lines
}

/// Fills in the intercepts, and moves the point to z times it.
///
/// A line meets the curve again at minus the next point, whose x follows from the slope. So that point's y is
/// intercept − slope·x, and the next intercept is (next slope + slope)·x − intercept.
fn find_intercepts<L: Lanes, const K: usize>(lines: &mut [Row<L, K>], x: &mut Field<L, K>, y: &mut Field<L, K>) {
    let base_x = *x;
    // The point itself is at the end of a line with slope zero.
    let start = Row { slope: Field::zero(), intercept: *y };
    let mut before = &start;
    outlined!({
        for (line, step) in lines.iter_mut().zip(Step::all()) {
            let product = (&line.slope + &before.slope).carry().mul(x);
            let square = line.slope.square();
            line.intercept = (&product - &before.intercept).reduce();
            let other_x = if let Step::Chord { .. } = step { &base_x } else { &*x };
            *x = (&square - &*x - other_x).reduce();
            before = line;
        }
        *y = (&before.intercept - &before.slope.mul(x)).reduce();
    })
}

/// The walk of the key in each of the first lanes of `lines`, which are in the order of their steps.
fn deal<L: Lanes, const K: usize>(lines: &[Row<L, K>], keys: usize) -> Vec<Walk<L, K>> {
    let none = Row { slope: Field::zero(), intercept: Field::zero() };
    let mut sources = vec![[&none; MAX_WIDTH]; rows::<L>()];
    for (step, line) in Step::all().zip(lines) {
        let Place { row, lane } = step.place::<L>();
        sources[row][lane] = line;
    }
    let gather = |sources: &PerLane<&Row<L, K>>, key: usize| Row {
        slope: Field::from_lanes(sources.map(|line| &line.slope), key),
        intercept: Field::from_lanes(sources.map(|line| &line.intercept), key),
    };
    (0..keys).map(|key| sources.iter().map(|sources| gather(sources, key)).collect()).collect()
}
