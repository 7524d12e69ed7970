//! Miller loops. A loop *walks* the multiples of the key, and evaluates each line on the way at the other point.
//!
//! With keys in G1 this is the twisted ate pairing (Hess, Smart and Vercauteren, ePrint 2006/110), the Miller function
//! of z². With keys in G2 it is the ate pairing, the Miller function of z. Each is a fixed power of the Tate pairing,
//! coprime to the group's order, and so depends only on the other point's component in its group. That is why hashes
//! need no cofactor clearing.
//!
//! The function of z² is two loops of z: f(z², P) = f(z, P)^z · f(z, z·P). After the final exponentiation, the power z
//! is a Frobenius map and a conjugation, which can also be applied to the other point beforehand.

mod side_by_side;
mod stretches;
mod walk;

pub use side_by_side::side_by_side;
pub use stretches::in_stretches;
pub use walk::{Walk, walk};

use super::{
    Element, Layout, Point,
    field::{Factor, Field, Fp, Fp2},
    fp12::Fp12,
    lanes::{Lanes, PerLane},
    scale::Scale,
};

type Pair<const K: usize, const S: usize> = super::Pair<Point<K>, Point<S>>;

/// The loops of z that a key of this degree takes.
const fn loops(degree: usize) -> usize {
    2 / degree
}

/// The doublings and additions in a loop of z.
const STEPS: usize = 68;

/// The scale that [`Fp12::mul_by_line`] wants its coefficients at.
const LINE: Scale = Scale::ONE.over(Scale::TWO.times(Scale::RADIX));

/// The layout that takes fewer products of vectors, by a count of where the two differ.
pub fn best_layout<L: Lanes, const K: usize>(products: usize, pairs: usize) -> Layout {
    const SQUARING: usize = 24;
    const JOINING_STRETCHES: usize = 800;
    let steps = loops(K) * STEPS;
    let excess_of_a_step = if K == 1 { 7 } else { 14 };
    let in_stretches = products * JOINING_STRETCHES + pairs * steps * excess_of_a_step / L::WIDTH;
    let side_by_side = steps * (L::INVERSION + products.div_ceil(L::WIDTH) * SQUARING);
    if in_stretches < side_by_side { Layout::Stretches } else { Layout::SideBySide }
}

/// The point (X, Y) that lines are evaluated at, as the factors that their slopes and intercepts take.
///
/// Untwisted and divided by Y, the line with slope λ and intercept −μ is 1 − λ·(X/Y)·w + μ·(1/Y)·w³ for a key in G1,
/// and 1 + (μ·(1/Y)·w³ − λ·(X/Y)·w⁵)/ξ for a key in G2. Neither is ever zero, and the final exponentiation removes the
/// factors that were divided out.
#[derive(Clone, Copy)]
struct Target<L, const S: usize> {
    /// −X/Y
    for_slope: Field<L, S>,
    /// 1/Y
    for_intercept: Field<L, S>,
}

/// What a target's two values are multiplied by, so that lines come out at the scale [`LINE`].
struct Corrections {
    for_slope: Element<1>,
    for_intercept: Element<1>,
}

impl Corrections {
    /// For slopes and intercepts at these scales.
    const fn new(slope: Scale, intercept: Scale) -> Self {
        Self { for_slope: LINE.over(slope).element(), for_intercept: LINE.over(intercept).element() }
    }
}

impl<L: Lanes, const S: usize> Target<L, S> {
    /// The targets of some vectors of points. Infinity gives zeros, whose lines are constants and count for nothing.
    fn of_all(vectors: &[PerLane<&Point<S>>], corrections: &Corrections) -> Vec<Self> {
        let slope_factor = Fp::splat(&-&corrections.for_slope);
        let intercept_factor = Fp::splat(&corrections.for_intercept);
        let mut inverses: Vec<_> = vectors.iter().map(|points| Field::load(points.map(Point::y))).collect();
        Field::invert_all(&mut inverses);
        let target = |(points, inverse): (&PerLane<&Point<S>>, &Field<L, S>)| Self {
            for_slope: Field::load(points.map(Point::x)).mul(inverse).scale(&slope_factor),
            for_intercept: inverse.scale(&intercept_factor),
        };
        vectors.iter().zip(&inverses).map(target).collect()
    }

    /// Multiplies `product` by the value of a line here.
    fn multiply<const K: usize>(&self, product: &mut Fp12<L>, slope: &Factor<L, K>, intercept: &Factor<L, K>) {
        let [mut from_slope, mut from_intercept] = [Fp2::zero(); 2];
        from_slope.set_scaled(&self.for_slope, slope);
        from_intercept.set_scaled(&self.for_intercept, intercept);
        if K == 1 {
            product.mul_by_line::<K>(&from_slope, &from_intercept);
        } else {
            product.mul_by_line::<K>(&from_intercept, &from_slope);
        }
    }
}
