//! Four lanes in an AVX2 register, multiplied as doubles, whose 53-bit mantissas hold a limb exactly.

use std::arch::{asm, x86_64::*};

use bytemuck::{Pod, Zeroable, must_cast as cast};

use super::{Costs, LIMB_BITS, Lanes, Mask, PerLane, Words};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Avx2(__m256i);

requires!(Avx2: "avx2", "fma");

const TWO_52: f64 = (1u64 << LIMB_BITS) as f64;

/// Doubles from here to twice this are the multiples of 2^52, and their bits count those.
const HIGH_BASE: f64 = TWO_52 * TWO_52;

/// Doubles within 2^51 of this are the integers, and their bits count those downward.
const LOW_BASE: f64 = -1.5 * TWO_52;

/// Gives its value back, through a statement that the compiler may not move or look into. Left to itself, it makes all
/// the products of a column before any of their sums, and spends half the time spilling them.
#[inline]
#[target_feature(enable = "avx2")]
fn in_order(mut value: __m256i) -> __m256i {
    // SAFETY: the statement is empty.
    unsafe { asm!("/* {0} */", inout(ymm_reg) value, options(nomem, nostack, preserves_flags)) };
    value
}

/// The thread's floating-point modes (the register MXCSR), which it gets back when this is dropped.
struct SavedModes(u32);

impl SavedModes {
    /// Rounding to nearest, with every exception masked.
    const DEFAULT: u32 = 0x1f80;

    fn replace(modes: u32) -> Self {
        let mut saved = 0u32;
        // SAFETY: both pointers are to live integers, and `modes` has no reserved bit set. The modes are either those
        // that Rust assumes, or those that the caller came with.
        unsafe {
            asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut saved, in(reg) &raw const modes, options(nostack))
        };
        Self(saved)
    }
}

impl Drop for SavedModes {
    fn drop(&mut self) {
        std::mem::forget(Self::replace(self.0));
    }
}

impl Avx2 {
    /// A value below 2^52 as a double.
    #[inline(always)]
    fn to_double(self) -> __m256d {
        detected!(_mm256_sub_pd(cast(self.or(Self::splat(TWO_52.to_bits())).0), _mm256_set1_pd(TWO_52)))
    }
}

/// Swaps the rows and columns of a 4 by 4 matrix.
#[inline(always)]
fn transpose([a, b, c, d]: [__m256i; 4]) -> [__m256i; 4] {
    detected!({
        let (ab_even, ab_odd) = (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b));
        let (cd_even, cd_odd) = (_mm256_unpacklo_epi64(c, d), _mm256_unpackhi_epi64(c, d));
        [
            _mm256_permute2x128_si256::<0x20>(ab_even, cd_even),
            _mm256_permute2x128_si256::<0x20>(ab_odd, cd_odd),
            _mm256_permute2x128_si256::<0x31>(ab_even, cd_even),
            _mm256_permute2x128_si256::<0x31>(ab_odd, cd_odd),
        ]
    })
}

impl Lanes for Avx2 {
    const WIDTH: usize = 4;
    const EXCESS: [u64; 2] = [LOW_BASE.to_bits().wrapping_neg(), HIGH_BASE.to_bits()];
    const INVERSION: usize = 38;
    /// Measured on Zen 3.
    const COSTS: Costs = Costs { pair: [130.0, 92.0], product: 400.0, addition: [0.24, 0.52] };

    /// The products are exact only when rounding to nearest, and a host written in another language may have left the
    /// thread in another mode. The arithmetic is all behind `outlined`, so none of it can move outside the guard.
    fn enter<T>(work: impl FnOnce() -> T) -> T {
        let _saved = SavedModes::replace(SavedModes::DEFAULT);
        work()
    }

    #[inline(always)]
    fn outlined<T>(work: impl FnOnce() -> T) -> T {
        Self::call_with_features(work)
    }

    #[inline(always)]
    fn splat(value: u64) -> Self {
        Self(cast([value; 4]))
    }

    #[inline(always)]
    fn gather([a, b, c, d, ..]: PerLane<&Words>) -> [Self; 6] {
        let (mut lower, mut upper) = ([Self::splat(0).0; 4], [Self::splat(0).0; 4]);
        for (lane, &[a, b, c, d, e, f]) in [a, b, c, d].into_iter().enumerate() {
            (lower[lane], upper[lane]) = (cast([a, b, c, d]), cast([e, f, 0, 0]));
        }
        let ([a, b, c, d], [e, f, ..]) = (transpose(lower), transpose(upper));
        [Self(a), Self(b), Self(c), Self(d), Self(e), Self(f)]
    }

    #[inline(always)]
    fn scatter([a, b, c, d, e, f]: [Self; 6]) -> PerLane<Words> {
        let (lower, upper) = (transpose([a.0, b.0, c.0, d.0]), transpose([e.0, f.0, e.0, f.0]));
        let mut integers: PerLane<Words> = Default::default();
        for lane in 0..Self::WIDTH {
            let [[a, b, c, d], [e, f, ..]]: [[u64; 4]; 2] = [cast(lower[lane]), cast(upper[lane])];
            integers[lane] = [a, b, c, d, e, f];
        }
        integers
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(detected!(_mm256_add_epi64(self.0, other.0)))
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(detected!(_mm256_sub_epi64(self.0, other.0)))
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self(detected!(_mm256_and_si256(self.0, other.0)))
    }

    #[inline(always)]
    fn or(self, other: Self) -> Self {
        Self(detected!(_mm256_or_si256(self.0, other.0)))
    }

    #[inline(always)]
    fn shift(self, bits: i32) -> Self {
        let count = Self::splat(bits.unsigned_abs().into()).0;
        Self(detected!(if bits < 0 { _mm256_srlv_epi64(self.0, count) } else { _mm256_sllv_epi64(self.0, count) }))
    }

    /// AVX2 has no signed shift of 64 bits, so the value is made positive first.
    #[inline(always)]
    fn carry(self) -> Self {
        self.add(Self::splat(1 << 62)).shift(-(LIMB_BITS as i32)).sub(Self::splat(1 << (62 - LIMB_BITS)))
    }

    /// The first fused multiply-add rounds the product to h·2^52, with h at most 2^52 − 2. What is then subtracted from
    /// the product, (2h + 3)·2^51, fits a mantissa, and so does the integer that is left: nothing else is rounded.
    #[inline(always)]
    fn add_product([low, high]: [Self; 2], a: Self, b: Self) -> [Self; 2] {
        detected!({
            let (a, b) = (a.to_double(), cast(in_order(cast(b.to_double()))));
            let rounded = _mm256_fmadd_pd(a, b, _mm256_set1_pd(HIGH_BASE));
            let rest = _mm256_fmadd_pd(a, b, _mm256_sub_pd(_mm256_set1_pd(HIGH_BASE + LOW_BASE), rounded));
            [Self(in_order(low.sub(Self(cast(rest))).0)), Self(in_order(high.add(Self(cast(rounded))).0))]
        })
    }

    /// The compiler reuses this conversion in the products.
    #[inline(always)]
    fn prepared(self) -> Self {
        detected!(in_order(cast(self.to_double())));
        self
    }

    #[inline(always)]
    fn mul_high(self, other: Self) -> Self {
        let start = [Self::splat(Self::EXCESS[0].wrapping_neg()), Self::splat(Self::EXCESS[1].wrapping_neg())];
        let [low, high] = Self::add_product(start, self, other);
        high.add(low.carry())
    }

    #[inline(always)]
    fn wrapping_mul(self, other: Self) -> Self {
        let [lowest, left, right] = detected!([
            Self(_mm256_mul_epu32(self.0, other.0)),
            Self(_mm256_mul_epu32(self.shift(-32).0, other.0)),
            Self(_mm256_mul_epu32(self.0, other.shift(-32).0)),
        ]);
        lowest.add(left.add(right).shift(32)).low_bits()
    }

    #[inline(always)]
    fn is_zero(self) -> Mask {
        Self(detected!(_mm256_cmpeq_epi64(self.0, Self::splat(0).0))).is_negative()
    }

    #[inline(always)]
    fn is_negative(self) -> Mask {
        detected!(_mm256_movemask_pd(cast(self.0))) as Mask
    }

    #[inline(always)]
    fn select(mask: Mask, set: Self, clear: Self) -> Self {
        detected!({
            let signs = _mm256_sllv_epi64(Self::splat(mask.into()).0, cast([63u64, 62, 61, 60]));
            Self(cast(_mm256_blendv_pd(cast(clear.0), cast(set.0), cast(signs))))
        })
    }

    /// AVX2 permutes halves of lanes, so lane n is asked for as the halves 2n and 2n + 1.
    #[inline(always)]
    fn permute(self, sources: Self) -> Self {
        let halves = sources.shift(1).or(sources.shift(33)).or(Self::splat(1 << 32));
        Self(detected!(_mm256_permutevar8x32_epi32(self.0, halves.0)))
    }
}
