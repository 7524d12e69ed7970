//! blst's calls for G1 and G2 under one set of names, so that the baseline is written once for both schemes.

use std::ptr;

use blst::{MultiPoint, blst_fp12, blst_p1, blst_p1_affine, blst_p2, blst_p2_affine};

/// A random multiplier, little-endian.
pub type Coefficient = [u8; 8];

const COEFFICIENT_BITS: usize = 8 * size_of::<Coefficient>();

/// An affine point of G1 or G2. The default value is infinity, in either form.
pub trait Group: Copy + Default + PartialEq + Send + Sync {
    /// The form in which points are added and multiplied.
    type Projective: Copy + Default + Send + Sync;
    /// The group that this one is paired with.
    type Other: Group;
    /// Whether this is G1, where multiplying is cheaper.
    const IS_G1: bool;

    /// A point of the curve, which may be outside the group.
    fn decompress(bytes: &[u8]) -> Option<Self>;
    fn is_in_group(&self) -> bool;
    fn minus_generator() -> Self;
    fn hash(message: &[u8], dst: &[u8]) -> Self::Projective;
    /// Adds in bulk, with one inversion for many additions.
    fn sum(points: &[&Self]) -> Self::Projective;
    fn subtract(from: &Self::Projective, point: &Self::Projective) -> Self::Projective;
    fn multiply(point: &Self::Projective, coefficient: &Coefficient) -> Self::Projective;
    /// One multi-scalar multiplication of at least one point.
    fn weighted_sum(points: &[Self], coefficients: &[Coefficient]) -> Self::Projective;
    /// Converts with one inversion. If one point is infinity, all the results may be.
    fn to_affine(points: &[Self::Projective]) -> Vec<Self>;
    /// One Miller loop over at least one pair.
    fn miller_loop(points: &[Self], others: &[Self::Other]) -> blst_fp12;

    /// A point of the group other than infinity.
    fn decode(bytes: &[u8]) -> Option<Self> {
        Self::decompress(bytes).filter(|point| *point != Self::default() && point.is_in_group())
    }
}

macro_rules! group {
    (
        $affine:ty, $projective:ty, other: $other:ty, is_g1: $is_g1:expr, bytes: $bytes:expr,
        $minus_generator:ident, $uncompress:ident, $in_group:ident, $hash:ident, $sum:ident, $add:ident,
        $negate:ident, $multiply:ident, $to_affine:ident, $miller_loop:expr
    ) => {
        impl Group for $affine {
            type Projective = $projective;
            type Other = $other;
            const IS_G1: bool = $is_g1;

            fn decompress(bytes: &[u8]) -> Option<Self> {
                let bytes: &[u8; $bytes] = bytes.try_into().ok()?;
                let mut point = Self::default();
                // SAFETY: `bytes` has the length of a compressed point.
                let status = unsafe { blst::$uncompress(&mut point, bytes.as_ptr()) };
                (status == blst::BLST_ERROR::BLST_SUCCESS).then_some(point)
            }

            fn is_in_group(&self) -> bool {
                // SAFETY: the argument is a reference.
                unsafe { blst::$in_group(self) }
            }

            fn minus_generator() -> Self {
                // SAFETY: blst never writes to this constant.
                unsafe { blst::$minus_generator }
            }

            fn hash(message: &[u8], dst: &[u8]) -> $projective {
                let mut point = <$projective>::default();
                // SAFETY: each slice goes with its length, and the null prefix has none.
                unsafe {
                    blst::$hash(&mut point, message.as_ptr(), message.len(), dst.as_ptr(), dst.len(), ptr::null(), 0)
                };
                point
            }

            fn sum(points: &[&Self]) -> $projective {
                let mut sum = <$projective>::default();
                if !points.is_empty() {
                    // SAFETY: a slice of references is an array of that many pointers, none of them null.
                    unsafe { blst::$sum(&mut sum, points.as_ptr().cast(), points.len()) };
                }
                sum
            }

            fn subtract(from: &$projective, point: &$projective) -> $projective {
                let mut negated = *point;
                let mut difference = <$projective>::default();
                // SAFETY: every pointer is a reference.
                unsafe {
                    blst::$negate(&mut negated, true);
                    blst::$add(&mut difference, from, &negated);
                }
                difference
            }

            fn multiply(point: &$projective, coefficient: &Coefficient) -> $projective {
                let mut product = <$projective>::default();
                // SAFETY: the coefficient has that many bits.
                unsafe { blst::$multiply(&mut product, point, coefficient.as_ptr(), COEFFICIENT_BITS) };
                product
            }

            fn weighted_sum(points: &[Self], coefficients: &[Coefficient]) -> $projective {
                points.mult(coefficients.as_flattened(), COEFFICIENT_BITS)
            }

            fn to_affine(points: &[$projective]) -> Vec<Self> {
                let mut converted = vec![Self::default(); points.len()];
                let references: Vec<&$projective> = points.iter().collect();
                if !points.is_empty() {
                    // SAFETY: there is a pointer to each point, and room for each result.
                    unsafe { blst::$to_affine(converted.as_mut_ptr(), references.as_ptr().cast(), points.len()) };
                }
                converted
            }

            fn miller_loop(points: &[Self], others: &[$other]) -> blst_fp12 {
                $miller_loop(points, others)
            }
        }
    };
}

group!(
    blst_p1_affine, blst_p1, other: blst_p2_affine, is_g1: true, bytes: 48,
    BLS12_381_NEG_G1, blst_p1_uncompress, blst_p1_affine_in_g1, blst_hash_to_g1, blst_p1s_add, blst_p1_add_or_double,
    blst_p1_cneg, blst_p1_mult, blst_p1s_to_affine, |of_g1, of_g2| blst_fp12::miller_loop_n(of_g2, of_g1)
);

group!(
    blst_p2_affine, blst_p2, other: blst_p1_affine, is_g1: false, bytes: 96,
    BLS12_381_NEG_G2, blst_p2_uncompress, blst_p2_affine_in_g2, blst_hash_to_g2, blst_p2s_add, blst_p2_add_or_double,
    blst_p2_cneg, blst_p2_mult, blst_p2s_to_affine, blst_fp12::miller_loop_n
);
