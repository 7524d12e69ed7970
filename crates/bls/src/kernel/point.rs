//! One affine point in blst's form, and the endomorphisms that multiply it by powers of z for almost nothing.

use std::{ops::Neg, sync::LazyLock};

use blst::{blst_p1_affine, blst_p2_affine};
use bytemuck::{Pod, Zeroable};

use super::Element;

/// A point of the curve over Fp if `D` is 1, or of its twist over Fp2 if `D` is 2. It need not be in G1 or G2.
///
/// Infinity is all zeros. Both curves have odd order, so no other point has y = 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Point<const D: usize>(pub [Element<D>; 2]);

/// A point of the keys' curve.
pub type G1 = Point<1>;

/// A point of the signatures' curve.
pub type G2 = Point<2>;

/// The arguments of one pairing.
pub type Pair = (G1, G2);

/// A compressed point: x, big-endian, imaginary part first, with three flags in its highest bits.
pub type Compressed<const D: usize> = [[u8; 48]; D];

/// The cube roots of one that multiply x in [`Point::times_z_squared`], for each curve.
static CUBE_ROOTS: LazyLock<[Element<1>; 2]> = LazyLock::new(|| {
    let root = Element::from_hex(["5f19672fdf76ce51ba69c6076a0f77eaddb3a93be6f89688de17d813620a00022e01fffffffefffe"]);
    [root, root.square()]
});

/// w^(k·(p − 1)) for k from 0 to 5, where w^6 = 1 + i: what the Frobenius map multiplies w^k by.
pub(super) static FROBENIUS: LazyLock<[Element<2>; 6]> = LazyLock::new(|| {
    let first = Element::from_hex([
        "1904d3bf02bb0667c231beb4202c0d1f0fd603fd3cbd5f4f7b2443d784bab9c4f67ea53d63e7813d8d0775ed92235fb8",
        "00fc3e2b36c4e03288e9e902231f9fb854a14787b6c7b36fec0c8ec971f63c5f282d5ac14d6c7ec22cf78a126ddc4af3",
    ]);
    std::array::from_fn(|k| (0..k).fold(Element::small([1, 0]), |power, _| &power * &first))
});

impl<const D: usize> Point<D> {
    /// The neutral point.
    pub const INFINITY: Self = Self([Element::ZERO; 2]);

    /// The x coordinate.
    pub fn x(&self) -> &Element<D> {
        &self.0[0]
    }

    /// The y coordinate.
    pub fn y(&self) -> &Element<D> {
        &self.0[1]
    }

    /// Whether this is the neutral point.
    pub fn is_infinity(&self) -> bool {
        self.y().is_zero()
    }

    /// An endomorphism of the whole curve that multiplies G1 or G2 by z².
    pub fn times_z_squared(&self) -> Self {
        Self([self.x().scale(&CUBE_ROOTS[D - 1]), -self.y()])
    }

    pub(super) fn negate_if(self, condition: bool) -> Self {
        if condition { -&self } else { self }
    }
}

impl G2 {
    /// −ψ (untwist, Frobenius, twist): an endomorphism of the whole curve that multiplies G2 by z.
    pub fn times_z(&self) -> Self {
        static FACTORS: LazyLock<[Element<2>; 2]> =
            LazyLock::new(|| [FROBENIUS[2].inverse(), -&FROBENIUS[3].inverse()]);
        Self([0, 1].map(|at| &self.0[at].conjugate() * &FACTORS[at]))
    }
}

impl<const D: usize> Neg for &Point<D> {
    type Output = Point<D>;

    fn neg(self) -> Point<D> {
        Point([*self.x(), -self.y()])
    }
}

impl From<blst_p1_affine> for G1 {
    fn from(point: blst_p1_affine) -> Self {
        Self([point.x, point.y].map(|coordinate| Element([coordinate.l])))
    }
}

impl From<G1> for blst_p1_affine {
    fn from(point: G1) -> Self {
        let [x, y] = point.0.map(|Element([l])| blst::blst_fp { l });
        Self { x, y }
    }
}

impl From<blst_p2_affine> for G2 {
    fn from(point: blst_p2_affine) -> Self {
        Self([point.x, point.y].map(Element::from))
    }
}

impl From<G2> for blst_p2_affine {
    fn from(point: G2) -> Self {
        Self { x: point.0[0].into(), y: point.0[1].into() }
    }
}
