//! One element of Fp or Fp2 in blst's form, with blst's arithmetic. Values enter and leave the lanes as these.

use std::ops::{Add, Mul, Neg, Sub};

use blst::*;
use bytemuck::{Pod, Zeroable};

use super::{
    integers::{BLST_RADIX_BITS, MODULUS, is_below_modulus, parse_hex, subtract, times_power_of_two},
    inverse::invert_by_tree,
    lanes::Words,
};

/// An element of Fp if `D` is 1, or of Fp2 = Fp\[i\] if `D` is 2, real part first. Each part is its value times
/// 2^384, fully reduced, so equal elements have equal words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Element<const D: usize>(pub [Words; D]);

/// Calls blst's function for Fp or for Fp2, with a new element as its output.
macro_rules! by_degree {
    ($fp:ident, $fp2:ident, $($input:expr),* $(; $flag:expr)?) => {{
        const { assert!(D == 1 || D == 2) };
        let mut output = std::mem::MaybeUninit::<Element<D>>::uninit();
        // SAFETY: `Element<1>` is laid out as `blst_fp` and `Element<2>` as `blst_fp2`. Each of these functions reads
        // only its inputs and writes all of its output.
        unsafe {
            if D == 1 {
                $fp(output.as_mut_ptr().cast(), $(std::ptr::from_ref::<Element<D>>($input).cast()),* $(, $flag)?);
            } else {
                $fp2(output.as_mut_ptr().cast(), $(std::ptr::from_ref::<Element<D>>($input).cast()),* $(, $flag)?);
            }
            output.assume_init()
        }
    }};
}

macro_rules! operator {
    ($trait:ident, $method:ident, $fp:ident, $fp2:ident) => {
        impl<const D: usize> $trait for &Element<D> {
            type Output = Element<D>;

            #[inline(always)]
            fn $method(self, other: Self) -> Element<D> {
                by_degree!($fp, $fp2, self, other)
            }
        }
    };
}

operator!(Add, add, blst_fp_add, blst_fp2_add);
operator!(Sub, sub, blst_fp_sub, blst_fp2_sub);
operator!(Mul, mul, blst_fp_mul, blst_fp2_mul);

impl<const D: usize> Neg for &Element<D> {
    type Output = Element<D>;

    fn neg(self) -> Element<D> {
        by_degree!(blst_fp_cneg, blst_fp2_cneg, self; true)
    }
}

impl<const D: usize> Element<D> {
    /// Zero.
    pub const ZERO: Self = Self([[0; 6]; D]);

    /// One.
    pub const ONE: Self = {
        let mut parts = [0; D];
        parts[0] = 1;
        Self::small(parts)
    };

    /// The b of the curve y² = x³ + b: 4 over Fp, and 4 + 4i over Fp2.
    pub const CURVE_B: Self = Self::small([4; D]);

    /// Reduces big-endian integers of any length.
    pub fn from_integers(parts: [&[u8]; D]) -> Self {
        Self(parts.map(|bytes| {
            let mut part = blst_fp::default();
            // SAFETY: the pointer and length are those of a slice.
            unsafe { blst_fp_from_be_bytes(&mut part, bytes.as_ptr(), bytes.len()) };
            part.l
        }))
    }

    /// Reads big-endian integers, unless one is p or more.
    pub fn from_canonical(parts: &[[u8; 48]; D]) -> Option<Self> {
        let mut element = Self::ZERO;
        for (words, bytes) in element.0.iter_mut().zip(parts) {
            let (big_endian, _) = bytes.as_chunks();
            let integer: Words = std::array::from_fn(|at| u64::from_be_bytes(big_endian[5 - at]));
            if !is_below_modulus(&integer) {
                return None;
            }
            let mut part = blst_fp::default();
            // SAFETY: blst reads six words.
            unsafe { blst_fp_from_uint64(&mut part, integer.as_ptr()) };
            *words = part.l;
        }
        Some(element)
    }

    /// Whether words that came from outside are fully reduced, as all other operations assume.
    pub fn is_reduced(&self) -> bool {
        self.0.iter().all(is_below_modulus)
    }

    /// Reads hex integers below p. This is slow, and meant for constants.
    pub(super) const fn from_hex(parts: [&str; D]) -> Self {
        let mut element = Self::ZERO;
        let mut at = 0;
        while at < D {
            element.0[at] = times_power_of_two(parse_hex(parts[at]), BLST_RADIX_BITS);
            at += 1;
        }
        element
    }

    /// Reads small integers. This is slow, and meant for constants.
    pub(super) const fn small(parts: [i64; D]) -> Self {
        let mut element = Self::ZERO;
        let mut at = 0;
        while at < D {
            let magnitude = [parts[at].unsigned_abs(), 0, 0, 0, 0, 0];
            let integer = if parts[at] < 0 { subtract(MODULUS, magnitude).0 } else { magnitude };
            element.0[at] = times_power_of_two(integer, BLST_RADIX_BITS);
            at += 1;
        }
        element
    }

    /// The square.
    #[inline(always)]
    pub fn square(&self) -> Self {
        by_degree!(blst_fp_sqr, blst_fp2_sqr, self)
    }

    /// The inverse, or zero for zero.
    pub fn inverse(&self) -> Self {
        by_degree!(blst_fp_eucl_inverse, blst_fp2_eucl_inverse, self)
    }

    /// Inverts values, none of them zero, with one inversion and three products each (Montgomery's trick).
    pub fn invert_all(values: &mut Vec<Self>) {
        invert_by_tree(values, |product, a, b| *product = a * b, |root| Some(root.inverse()));
    }

    /// The product with an element of Fp.
    pub(super) fn scale(&self, factor: &Element<1>) -> Self {
        Self(self.0.map(|part| (&Element([part]) * factor).0[0]))
    }

    /// Whether this is zero.
    #[inline(always)]
    pub fn is_zero(&self) -> bool {
        self.0.as_flattened().iter().all(|&word| word == 0)
    }

    /// RFC 9380's `sgn0`: whether the first part that is not zero is odd.
    pub(super) fn is_odd(&self) -> bool {
        let Some(&first) = self.0.iter().find(|part| **part != [0; 6]) else { return false };
        let mut integer = [0; 6];
        // SAFETY: blst writes six words.
        unsafe { blst_uint64_from_fp(integer.as_mut_ptr(), &blst_fp { l: first }) };
        integer[0] & 1 == 1
    }

    /// The sign of compressed points: whether the last part that is not zero is above p/2.
    pub(super) fn is_large(&self) -> bool {
        let Some(&last) = self.0.iter().rfind(|part| **part != [0; 6]) else { return false };
        // Twice a value is odd modulo p exactly if it passed p.
        let last = Element([last]);
        (&last + &last).is_odd()
    }
}

impl Element<1> {
    /// This is slow, and meant for constants.
    pub(super) const fn power_of_two(exponent: i32) -> Self {
        Self([times_power_of_two([1, 0, 0, 0, 0, 0], BLST_RADIX_BITS + exponent)])
    }
}

impl Element<2> {
    pub(super) fn conjugate(&self) -> Self {
        Self([self.0[0], (-&Element([self.0[1]])).0[0]])
    }
}

impl From<blst_fp2> for Element<2> {
    fn from(element: blst_fp2) -> Self {
        Self(element.fp.map(|part| part.l))
    }
}

impl From<Element<2>> for blst_fp2 {
    fn from(element: Element<2>) -> Self {
        Self { fp: element.0.map(|l| blst_fp { l }) }
    }
}
