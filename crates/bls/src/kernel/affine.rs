//! Affine chords and tangents in the lanes, many at a time with one shared inversion. There are no special cases here:
//! a line that has no slope is reported, and what follows from it is arbitrary.
//!
//! Converting coordinates from and to blst's form would add a sixth to the work, so they stay at [`Scale::RAW`].

use super::{
    Element, Point,
    field::{Field, Fp, Loose},
    inverse::{Quotients, divide_by_all},
    lanes::{Lanes, Mask, PerLane, Words},
    scale::Scale,
};

/// The scale of slopes, at which one squares to a raw x. The shared inversion supplies the factor.
pub const SLOPE: Scale = Scale::RAW.root(2);

/// The scale of the inverse of a tangent's run, 2y. Its rise, 3x², is at the raw scale squared.
pub const TANGENT_INVERSE: Scale = SLOPE.over(Scale::RAW.power(2));

/// The scale of the inverse of a chord's run. Its rise is raw.
const CHORD_INVERSE: Scale = SLOPE.over(Scale::RAW);

/// Vectors that are worked on in turn, to hide the latency of each one's carries.
const TURNS: usize = 2;

/// A point with raw coordinates.
#[derive(Clone, Copy)]
pub struct Affine<L, const D: usize> {
    pub x: Field<L, D>,
    pub y: Field<L, D>,
}

impl<L: Lanes, const D: usize> Affine<L, D> {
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

    /// Appends the point of each lane.
    pub fn store(&self, points: &mut Vec<Point<D>>) {
        let xs: [_; D] = std::array::from_fn(|part| self.x.store_raw(part));
        let ys: [_; D] = std::array::from_fn(|part| self.y.store_raw(part));
        let coordinate =
            |parts: &[PerLane<Words>; D], lane: usize| Element(std::array::from_fn(|part| parts[part][lane]));
        points.extend((0..L::WIDTH).map(|lane| Point([coordinate(&xs, lane), coordinate(&ys, lane)])));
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

/// A line through a point, as [`Step::take`] finds it.
pub struct Line<'a, L, const D: usize> {
    /// The point's place.
    pub at: usize,
    pub point: &'a Affine<L, D>,
    /// At the scale [`SLOPE`].
    pub slope: &'a Field<L, D>,
    /// The inverse of the run. A tangent's is at the scale [`TANGENT_INVERSE`].
    pub inverse: &'a Field<L, D>,
}

/// What is done to each of many points.
#[derive(Clone, Copy)]
pub enum Step<'a, L, const D: usize> {
    Double,
    /// Adds the point at the same place of this list.
    Add(&'a [Affine<L, D>]),
}

impl<L: Lanes, const D: usize> Step<'_, L, D> {
    /// Moves each point, and shows each line to `visit` on the way.
    ///
    /// It gives, for each vector, the lanes whose lines are vertical. Finding those takes a second pass, so the caller
    /// names in `idle` the lanes whose results it will not use; they are left out.
    pub fn take(self, points: &mut [Affine<L, D>], idle: &[Mask], visit: &mut dyn FnMut(Line<L, D>)) -> Vec<Mask> {
        let quotients = self.invert_runs(points, idle);
        let mut inverse = Field::zero();
        let mut slopes = [Field::zero(); TURNS];
        let mut products = [Field::zero(); TURNS];
        outlined!(for (turn, points) in points.chunks_mut(TURNS).enumerate() {
            let first = TURNS * turn;
            for (at, point) in (first..).zip(&*points) {
                let slope = &mut slopes[at - first];
                inverse.set_inverse(self.run(at, point), &quotients.values[at]);
                slope.set_product(&self.rise(at, point).carry(), &inverse);
                visit(Line { at, point, slope, inverse: &inverse });
            }
            for (product, slope) in products.iter_mut().zip(&slopes[..points.len()]) {
                product.set_square(slope);
            }
            // x' = λ² − x − x₂, and y' = λ·(x − x') − y.
            for (at, point) in (first..).zip(&mut *points) {
                let product = &mut products[at - first];
                let other_x = if let Self::Add(others) = self { &others[at].x } else { &point.x };
                let x = (&*product - &point.x - other_x).reduce();
                product.set_shifted_product(&slopes[at - first], &point.x - &x);
                point.x = x;
            }
            for (point, product) in points.iter_mut().zip(&products) {
                point.y = (product - &point.y).reduce();
            }
        });
        quotients.zeros
    }

    fn invert_runs(self, points: &[Affine<L, D>], idle: &[Mask]) -> Quotients<L> {
        let one = Fp::one();
        // The inversion's tree takes twice the room.
        let mut denominators = Vec::with_capacity(2 * points.len());
        outlined!(for (at, point) in points.iter().enumerate() {
            let denominator = denominators.push_mut(self.run(at, point).carry().denominator());
            if let Some(&lanes @ 1..) = idle.get(at) {
                denominator.copy_lanes(lanes, &one);
            }
        });
        // A run is raw, so its plain inverse is at one over the raw scale.
        let numerator: &Element<1> = match self {
            Self::Double => const { &TANGENT_INVERSE.times(Scale::RAW).element() },
            Self::Add(_) => const { &CHORD_INVERSE.times(Scale::RAW).element() },
        };
        divide_by_all(numerator, denominators)
    }

    /// The slope's denominator.
    #[inline(always)]
    fn run(self, at: usize, point: &Affine<L, D>) -> Loose<L, D> {
        match self {
            Self::Double => point.y.loose().double(),
            Self::Add(others) => &others[at].x - &point.x,
        }
    }

    /// The slope's numerator.
    #[inline(always)]
    fn rise(self, at: usize, point: &Affine<L, D>) -> Loose<L, D> {
        match self {
            Self::Double => point.x.square().loose().triple(),
            Self::Add(others) => &others[at].y - &point.y,
        }
    }
}
