//! One element of Fp or Fp2 in blst's form, with blst's arithmetic. Values enter and leave the lanes as these.

use std::ops::{Add, Mul, Neg, Sub};

use blst::*;
use bytemuck::{Pod, Zeroable};

use super::{lanes::Words, limbs::MODULUS};

/// An element of Fp if `D` is 1, or of Fp2 = Fp\[i\] if `D` is 2, real part first. Each part is its value times
/// 2^384, fully reduced, so equal elements have equal words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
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
            let is_reduced =
                bytes.as_chunks().0.iter().map(|&word| u64::from_be_bytes(word)).lt(MODULUS.into_iter().rev());
            let mut part = blst_fp::default();
            // SAFETY: blst reads 48 bytes.
            unsafe { blst_fp_from_bendian(&mut part, bytes.as_ptr()) };
            *words = is_reduced.then_some(part.l)?;
        }
        Some(element)
    }

    pub(super) fn from_hex(parts: [&str; D]) -> Self {
        let parts = parts.map(|hex| const_hex::decode(hex).expect("constants are hex"));
        Self::from_integers(parts.each_ref().map(Vec::as_slice))
    }

    pub(super) fn small(parts: [i64; D]) -> Self {
        Self(parts.map(|part| {
            let magnitude = Element::from_integers([&part.unsigned_abs().to_be_bytes()]);
            if part < 0 { -&magnitude } else { magnitude }.0[0]
        }))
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

    /// The parts as plain integers.
    fn integers(&self) -> [Words; D] {
        self.0.map(|l| {
            let mut integer = [0; 6];
            // SAFETY: blst writes six words.
            unsafe { blst_uint64_from_fp(integer.as_mut_ptr(), &blst_fp { l }) };
            integer
        })
    }

    /// RFC 9380's `sgn0`: whether the first part that is not zero is odd.
    pub(super) fn is_odd(&self) -> bool {
        self.integers().iter().find(|part| **part != [0; 6]).is_some_and(|part| part[0] & 1 == 1)
    }

    /// The sign of compressed points: whether the last part that is not zero is above p/2.
    pub(super) fn is_large(&self) -> bool {
        // Twice a value is odd modulo p exactly if it passed p.
        let last = self.0.iter().rfind(|part| **part != [0; 6]).map(|part| Element([*part]));
        last.is_some_and(|part| (&part + &part).is_odd())
    }
}

impl Element<1> {
    pub(super) fn power_of_two(exponent: i32) -> Self {
        let power = (0..exponent.abs()).fold(Self::small([1]), |power, _| &power + &power);
        if exponent < 0 { power.inverse() } else { power }
    }
}

impl Element<2> {
    pub(super) fn conjugate(&self) -> Self {
        Self([self.0[0], (-&Element([self.0[1]])).0[0]])
    }
}

/// Multiplies values in pairs up to one root, inverts that, and on the way down multiplies each pair's inverse by both
/// of its values. Unlike a running product, a tree leaves neighbouring products independent of each other.
///
/// If the root has no inverse, it leaves the values as they were and gives false.
#[inline(always)]
pub fn invert_by_tree<T: Copy>(
    nodes: &mut Vec<T>,
    multiply: impl Fn(&mut T, &T, &T),
    invert: impl Fn(&T) -> Option<T>,
) -> bool {
    let Some(pairs) = nodes.len().checked_sub(1) else { return true };
    let mut spare = nodes[0];
    nodes.reserve_exact(pairs);
    for at in 0..pairs {
        multiply(&mut spare, &nodes[2 * at], &nodes[2 * at + 1]);
        nodes.push(spare);
    }
    let root = invert(&nodes[2 * pairs]);
    if let Some(root) = root {
        nodes[2 * pairs] = root;
        for at in (0..pairs).rev() {
            let [left, right, inverse] =
                nodes.get_disjoint_mut([2 * at, 2 * at + 1, pairs + 1 + at]).expect("a parent follows its children");
            multiply(&mut spare, inverse, left);
            multiply(left, inverse, right);
            *right = spare;
        }
    }
    nodes.truncate(pairs + 1);
    root.is_some()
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
