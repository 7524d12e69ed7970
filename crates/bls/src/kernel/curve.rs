//! Affine chords and tangents in the lanes, many at a time with one shared inversion. There are no special cases here:
//! a line that has no slope is reported, and what follows from it is arbitrary.
//!
//! Converting coordinates from and to blst's form would add a sixth to the work, so they stay [raw](Field::load_raw):
//! too small by 2^32. A slope that is too small by 2^16 then squares to a raw x, and the inversion supplies that factor.

use std::sync::LazyLock;

use super::{
    Element, Point,
    field::{Factor, Field, Fp, Loose},
    lanes::{Lanes, Mask, PerLane},
    limbs::RADIX_GAP,
};

/// Vectors that are worked on in turn, to hide the latency of each one's carries.
const TURNS: usize = 2;

#[derive(Clone, Copy)]
pub struct RawPoint<L, const D: usize> {
    pub x: Field<L, D>,
    pub y: Field<L, D>,
}

impl<L: Lanes, const D: usize> RawPoint<L, D> {
    pub fn zero() -> Self {
        Self { x: Field::zero(), y: Field::zero() }
    }

    /// Gives the lanes that hold infinity.
    #[inline(always)]
    pub fn load(&mut self, points: PerLane<&Point<D>>) -> Mask {
        outlined!({
            self.x.load_raw(points.map(Point::x));
            self.y.load_raw(points.map(Point::y))
        })
    }

    /// Writes as many lanes as `points` has room for.
    pub fn store(&self, points: &mut [Point<D>]) {
        for (coordinate, value) in [&self.x, &self.y].into_iter().enumerate() {
            for part in 0..D {
                let stored = value.store_raw(part);
                let lanes = points.iter_mut().zip(&stored[..L::WIDTH]);
                lanes.for_each(|(point, words)| point.0[coordinate].0[part] = *words);
            }
        }
    }

    /// Takes the lanes of `mask` from `other`.
    #[inline(always)]
    pub fn copy_lanes(&mut self, mask: Mask, other: &Self) {
        if mask != 0 {
            self.x.copy_lanes(mask, &other.x);
            self.y.copy_lanes(mask, &other.y);
        }
    }
}

/// A line through a point, as [`follow`] finds it.
pub struct Line<'a, L, const D: usize> {
    /// The point's place.
    pub at: usize,
    pub point: &'a RawPoint<L, D>,
    /// The slope over 2^16.
    pub slope: &'a Field<L, D>,
    /// In Fp, the slope over its numerator.
    pub inverse: &'a Fp<L>,
}

/// Adds `others` to `points`, or doubles each point if there are none, and shows each line to `visit` on the way.
///
/// It gives, for each vector, the lanes whose lines are vertical. Finding those takes a second pass, so the caller
/// names in `vertical` the lanes that it knows might be; they are left out of the result.
pub fn follow<L: Lanes, const D: usize>(
    points: &mut [RawPoint<L, D>],
    others: Option<&[RawPoint<L, D>]>,
    vertical: &[Mask],
    visit: &mut dyn FnMut(Line<L, D>),
) -> Vec<Mask> {
    // The factors 2^32 cancel in a chord's slope. A tangent's, with x² over y, is too small by 2^32.
    static FACTORS: LazyLock<[Element<1>; 2]> =
        LazyLock::new(|| [RADIX_GAP / 2, -RADIX_GAP / 2].map(Element::power_of_two));

    #[inline(always)]
    fn run<L: Lanes, const D: usize>(point: &RawPoint<L, D>, other: Option<&RawPoint<L, D>>) -> Loose<L, D> {
        if let Some(other) = other { &other.x - &point.x } else { point.y.loose().double() }
    }

    let other = |at: usize| others.map(|others| &others[at]);
    let (mut runs, one) = (Vec::with_capacity(2 * points.len()), Fp::one());
    outlined!(for (at, point) in points.iter().enumerate() {
        let denominator = runs.push_mut(run(point, other(at)).carry().denominator());
        if let Some(&lanes @ 1..) = vertical.get(at) {
            denominator.copy_lanes(lanes, &one);
        }
    });
    let (inverses, vertical) = Factor::invert_all(runs, &FACTORS[usize::from(others.is_some())]);

    let (mut slopes, mut products) = ([Field::zero(); TURNS], [Field::zero(); TURNS]);
    outlined!(for (turn, points) in points.chunks_mut(TURNS).enumerate() {
        let places = TURNS * turn..TURNS * turn + points.len();
        for at in places.clone() {
            let (point, other, slope) = (&points[at % TURNS], other(at), &mut slopes[at % TURNS]);
            let rise = if let Some(other) = other { &other.y - &point.y } else { point.x.square().loose().triple() };
            if D == 1 {
                slope.set_scaled(&rise.carry(), &inverses[at]);
            } else {
                slope.set_scaled(&rise.carry().mul(&run(point, other).conjugate().carry()), &inverses[at]);
            }
        }
        for at in places.clone() {
            let (point, slope) = (&points[at % TURNS], &slopes[at % TURNS]);
            visit(Line { at, point, slope, inverse: &inverses[at] });
            products[at % TURNS].set_square(slope);
        }
        for at in places.clone() {
            let (point, product) = (&mut points[at % TURNS], &mut products[at % TURNS]);
            let x = (&*product - &point.x - &other(at).unwrap_or(point).x).reduce();
            product.set_shifted_product(&slopes[at % TURNS], &point.x - &x);
            point.x = x;
        }
        for (point, drop) in points.iter_mut().zip(&products) {
            point.y = (drop - &point.y).reduce();
        }
    });
    vertical
}
