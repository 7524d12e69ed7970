//! One affine point in blst's form, and the endomorphisms that multiply it by powers of z for almost nothing.

use std::{fmt::Debug, hash::Hash};

use blst::*;
use bytemuck::{Pod, Zeroable};

use super::{
    Curve, Element,
    constants::{CUBE_ROOTS, MINUS_PSI},
    on_blst::Blst,
};

/// A point of the curve over Fp if `D` is 1, or of its twist over Fp2 if `D` is 2. It need not be in G1 or G2.
///
/// Infinity is all zeros. Both curves have odd order, so no other point has y = 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Point<const D: usize>(pub [Element<D>; 2]);

/// A point of the curve that holds G1.
pub type G1 = Point<1>;

/// A point of the twist, which holds G2.
pub type G2 = Point<2>;

/// What code outside the kernel knows of [`G1`] and [`G2`], so that it is written once for both.
pub trait Group: Pod + Debug + Eq + Hash + Send + Sync {
    /// 1 for the curve over Fp, and 2 for the twist over Fp2.
    const DEGREE: usize;

    /// The length of a compressed point.
    const BYTES: usize = 48 * Self::DEGREE;

    /// The least prime that divides the cofactor, and so the least order of a point's part outside the group.
    const LEAST_STRAY_ORDER: usize = if Self::DEGREE == 1 { 3 } else { 13 };

    const INFINITY: &'static Self;

    /// blst's operations on this curve.
    fn blst() -> &'static dyn Curve<Self>;

    fn is_infinity(&self) -> bool;

    fn negated(&self) -> Self;

    /// An endomorphism of the whole curve that multiplies the group by z².
    fn times_z_squared(&self) -> Self;

    /// The endomorphism that multiplies the group by the least power of z: by z on the twist, and by z² on the curve.
    fn endomorphism(&self) -> Self;

    /// Whether words that came from outside are reduced coordinates of a point of the curve, or infinity.
    fn is_on_curve(&self) -> bool;

    /// Writes the canonical compressed form, which takes [`Group::BYTES`] bytes.
    fn compress(&self, bytes: &mut [u8]);

    /// Reads a point of the curve, or infinity, from its canonical compressed or uncompressed form. This is blst's.
    fn deserialize(bytes: &[u8]) -> Option<Self>;
}

impl<const D: usize> Point<D> {
    pub fn x(&self) -> &Element<D> {
        &self.0[0]
    }

    pub fn y(&self) -> &Element<D> {
        &self.0[1]
    }

    pub(super) fn negated_if(self, condition: bool) -> Self {
        if condition { self.negated() } else { self }
    }
}

impl<const D: usize> Group for Point<D> {
    const DEGREE: usize = D;
    const INFINITY: &'static Self = &Self([Element::ZERO; 2]);

    fn blst() -> &'static dyn Curve<Self> {
        &Blst
    }

    #[inline]
    fn is_infinity(&self) -> bool {
        self.y().is_zero()
    }

    fn negated(&self) -> Self {
        Self([*self.x(), -self.y()])
    }

    fn times_z_squared(&self) -> Self {
        Self([self.x().scale(&CUBE_ROOTS[D - 1]), -self.y()])
    }

    fn endomorphism(&self) -> Self {
        if D == 1 {
            return self.times_z_squared();
        }
        // −ψ, where ψ is untwist, Frobenius, twist.
        let point: &G2 = bytemuck::cast_ref(self);
        let x = &point.x().conjugate() * &MINUS_PSI[0];
        let y = &point.y().conjugate() * &MINUS_PSI[1];
        bytemuck::cast(Point([x, y]))
    }

    fn is_on_curve(&self) -> bool {
        if !self.0.iter().all(Element::is_reduced) {
            return false;
        }
        let right_side = &(&self.x().square() * self.x()) + &Element::CURVE_B;
        self.y().square() == right_side || self == Self::INFINITY
    }

    fn compress(&self, bytes: &mut [u8]) {
        let output = bytes[..Self::BYTES].as_mut_ptr();
        let input = std::ptr::from_ref(self);
        // SAFETY: `Point<1>` and `Point<2>` are laid out as blst's affine points, and blst writes `BYTES` bytes.
        unsafe {
            if D == 1 {
                blst_p1_affine_compress(output, input.cast())
            } else {
                blst_p2_affine_compress(output, input.cast())
            }
        }
    }

    fn deserialize(bytes: &[u8]) -> Option<Self> {
        let is_compressed = bytes.first()? & 0x80 != 0;
        if bytes.len() != if is_compressed { Self::BYTES } else { 2 * Self::BYTES } {
            return None;
        }
        let mut point = *Self::INFINITY;
        let output = &raw mut point;
        // SAFETY: the layouts are as above, and blst reads as many bytes as the first one's flag calls for.
        let status = unsafe {
            if D == 1 {
                blst_p1_deserialize(output.cast(), bytes.as_ptr())
            } else {
                blst_p2_deserialize(output.cast(), bytes.as_ptr())
            }
        };
        // blst reads the points with x = 0, but says at once that they are outside the group.
        matches!(status, BLST_ERROR::BLST_SUCCESS | BLST_ERROR::BLST_POINT_NOT_IN_GROUP).then_some(point)
    }
}

impl From<blst_p1_affine> for G1 {
    fn from(point: blst_p1_affine) -> Self {
        Self([Element([point.x.l]), Element([point.y.l])])
    }
}

impl From<G1> for blst_p1_affine {
    fn from(point: G1) -> Self {
        Self { x: blst_fp { l: point.x().0[0] }, y: blst_fp { l: point.y().0[0] } }
    }
}

impl From<blst_p2_affine> for G2 {
    fn from(point: blst_p2_affine) -> Self {
        Self([point.x.into(), point.y.into()])
    }
}

impl From<G2> for blst_p2_affine {
    fn from(point: G2) -> Self {
        Self { x: (*point.x()).into(), y: (*point.y()).into() }
    }
}
