//! Eight lanes in an AVX-512 register, multiplied by the 52-bit integer instructions.

use std::arch::x86_64::*;

use bytemuck::{Pod, Zeroable, must_cast as cast};

use super::{LIMB_BITS, Lanes, Mask, PerLane, Words};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Ifma(__m512i);

requires!(Ifma: "avx512f", "avx512dq", "avx512vl", "avx512ifma");

/// Swaps the rows and columns of an 8 by 8 matrix, by exchanging blocks of 1, 2 and then 4.
#[inline(always)]
fn transpose(mut rows: [__m512i; 8]) -> [__m512i; 8] {
    /// `upper` and `lower` pick each lane from the sixteen of two rows.
    #[inline(always)]
    fn exchange(rows: &mut [__m512i; 8], block: usize, upper: [u64; 8], lower: [u64; 8]) {
        for pair in 0..4 {
            let row = pair / block * 2 * block + pair % block;
            let [a, b] = [rows[row], rows[row + block]];
            rows[row] = detected!(_mm512_permutex2var_epi64(a, cast(upper), b));
            rows[row + block] = detected!(_mm512_permutex2var_epi64(a, cast(lower), b));
        }
    }
    exchange(&mut rows, 1, [0, 8, 2, 10, 4, 12, 6, 14], [1, 9, 3, 11, 5, 13, 7, 15]);
    exchange(&mut rows, 2, [0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]);
    exchange(&mut rows, 4, [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]);
    rows
}

impl Lanes for Ifma {
    const WIDTH: usize = 8;
    const HAS_SHORT_PRODUCTS: bool = true;

    #[inline(always)]
    fn outlined<T>(work: impl FnOnce() -> T) -> T {
        Self::call_with_features(work)
    }

    #[inline(always)]
    fn gather(integers: PerLane<&Words>) -> [Self; 6] {
        let mut rows = [Self::splat(0).0; 8];
        for lane in 0..Self::WIDTH {
            let &[a, b, c, d, e, f] = integers[lane];
            rows[lane] = cast([a, b, c, d, e, f, 0, 0]);
        }
        let [a, b, c, d, e, f, ..] = transpose(rows);
        [Self(a), Self(b), Self(c), Self(d), Self(e), Self(f)]
    }

    #[inline(always)]
    fn scatter([a, b, c, d, e, f]: [Self; 6]) -> PerLane<Words> {
        let rows = transpose([a.0, b.0, c.0, d.0, e.0, f.0, e.0, f.0]);
        let mut integers: PerLane<Words> = Default::default();
        for lane in 0..Self::WIDTH {
            let [a, b, c, d, e, f, ..]: [u64; 8] = cast(rows[lane]);
            integers[lane] = [a, b, c, d, e, f];
        }
        integers
    }

    #[inline(always)]
    fn splat(value: u64) -> Self {
        Self(cast([value; 8]))
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(detected!(_mm512_add_epi64(self.0, other.0)))
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(detected!(_mm512_sub_epi64(self.0, other.0)))
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self(detected!(_mm512_and_si512(self.0, other.0)))
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        Self(detected!(_mm512_or_si512(self.0, other.0)))
    }

    #[inline(always)]
    fn shift(self, bits: i32) -> Self {
        let count = Self::splat(bits.unsigned_abs().into()).0;
        Self(detected!(if bits < 0 { _mm512_srlv_epi64(self.0, count) } else { _mm512_sllv_epi64(self.0, count) }))
    }

    #[inline(always)]
    fn carry(self) -> Self {
        Self(detected!(_mm512_srai_epi64::<LIMB_BITS>(self.0)))
    }

    #[inline(always)]
    fn add_product([low, high]: [Self; 2], a: Self, b: Self) -> [Self; 2] {
        detected!([Self(_mm512_madd52lo_epu64(low.0, a.0, b.0)), Self(_mm512_madd52hi_epu64(high.0, a.0, b.0))])
    }

    #[inline(always)]
    fn add_constant_product([low, high]: [Self; 2], a: Self, constant: &[u64; 2]) -> [Self; 2] {
        let [new_low, _] = Self::add_product([low, high], a, Self::splat(constant[0]));
        let [_, new_high] = Self::add_product([low, high], a, Self::splat(constant[1]));
        [new_low, new_high]
    }

    /// A multiplication can read its constant from memory by itself, but the compiler spends an instruction on loading
    /// any that it sees used twice. So it is kept from seeing that the two copies are equal.
    #[inline(always)]
    fn constants<T>(table: &'static T) -> &'static T {
        std::hint::black_box(table)
    }

    /// The multiplier ignores the higher bits.
    #[inline(always)]
    fn low_factor(self) -> Self {
        self
    }

    #[inline(always)]
    fn mul_high(self, other: Self) -> Self {
        Self::add_product([Self::splat(0); 2], self, other)[1]
    }

    #[inline(always)]
    fn wrapping_mul(self, other: Self) -> Self {
        Self::add_product([Self::splat(0); 2], self, other)[0]
    }

    #[inline(always)]
    fn is_zero(self) -> Mask {
        detected!(_mm512_testn_epi64_mask(self.0, self.0))
    }

    #[inline(always)]
    fn is_negative(self) -> Mask {
        detected!(_mm512_movepi64_mask(self.0))
    }

    #[inline(always)]
    fn select(mask: Mask, set: Self, clear: Self) -> Self {
        Self(detected!(_mm512_mask_blend_epi64(mask, clear.0, set.0)))
    }

    #[inline(always)]
    fn permute(self, sources: Self) -> Self {
        Self(detected!(_mm512_permutexvar_epi64(sources.0, self.0)))
    }
}
