//! Integers as eight limbs of 52 bits: carries, the cheap reduction, and conversion to and from blst's form.
//!
//! The lanes hold a value times R = 2^416, and blst holds it times 2^384, in six 64-bit words.

#![allow(clippy::needless_range_loop, reason = "plain loops unroll reliably in code built for other CPU features")]

use super::{
    integers::{BLST_RADIX_BITS, MODULUS, times_power_of_two},
    lanes::{LIMB_BITS, LIMB_MASK, Lanes, Mask, PerLane, Words},
};

pub const LIMBS: usize = 8;

/// Least significant first. *Carried* means that every limb but the last is in [0, 2^52).
pub type Limbs<L> = [L; LIMBS];

/// The limbs of p.
pub const P: [u64; LIMBS] = shifted_modulus(0);

/// −1/p modulo 2^52.
pub const P_INVERSE: u64 = 0x3_fffc_fffc_fffd;

/// One, which is R modulo p.
pub const ONE: [u64; LIMBS] = power_of_two(RADIX_BITS);

/// R/p, rounded down.
const R_OVER_P: u64 = 42_282_111_731;

/// R is two to this power.
pub const RADIX_BITS: i32 = LIMBS as i32 * LIMB_BITS as i32;

/// R is blst's Montgomery factor times two to this power.
pub const RADIX_GAP: i32 = RADIX_BITS - BLST_RADIX_BITS;

/// The limbs of an integer of at most 381 bits times 2^`shift`.
const fn to_limbs<const N: usize>(integer: Words, shift: usize) -> [u64; N] {
    let mut limbs = [0; N];
    let mut bit = 0;
    while bit < 381 {
        let place = bit + shift;
        limbs[place / LIMB_BITS as usize] |= (integer[bit / 64] >> (bit % 64) & 1) << (place % LIMB_BITS as usize);
        bit += 1;
    }
    limbs
}

/// The limbs of p times 2^`shift`.
pub const fn shifted_modulus<const N: usize>(shift: usize) -> [u64; N] {
    to_limbs(MODULUS, shift)
}

/// The limbs of 2^`exponent` modulo p.
pub const fn power_of_two(exponent: i32) -> [u64; LIMBS] {
    to_limbs(times_power_of_two([1, 0, 0, 0, 0, 0], exponent), 0)
}

/// Repeats a block for each limb. Limbs stay in registers only if every index is a constant.
macro_rules! each_limb {
    ($i:ident => $body:block) => {
        each_limb!($i => $body; 0 1 2 3 4 5 6 7)
    };
    ($i:ident => $body:block; $($value:literal)*) => {{
        $({
            let $i: usize = $value;
            $body
        })*
    }};
}
pub(super) use each_limb;

#[inline(always)]
pub fn zeros<L: Lanes, const N: usize>() -> [L; N] {
    [L::splat(0); N]
}

#[inline(always)]
pub fn add<L: Lanes, const N: usize>(mut a: [L; N], b: &[L; N]) -> [L; N] {
    for i in 0..N {
        a[i] = a[i].add(b[i]);
    }
    a
}

#[inline(always)]
pub fn sub<L: Lanes, const N: usize>(mut a: [L; N], b: &[L; N]) -> [L; N] {
    for i in 0..N {
        a[i] = a[i].sub(b[i]);
    }
    a
}

/// The product of a real and an imaginary part with ξ = 1 + i.
#[inline(always)]
pub fn times_xi<L: Lanes, const N: usize>([real, imaginary]: [[L; N]; 2]) -> [[L; N]; 2] {
    [sub(real, &imaginary), add(real, &imaginary)]
}

/// p times 2^`shift`, uncarried.
#[inline(always)]
fn modulus<L: Lanes>(shift: u32) -> Limbs<L> {
    let mut limbs = zeros();
    for i in 0..LIMBS {
        limbs[i] = L::splat(P[i] << shift);
    }
    limbs
}

/// The same value, carried. Its sign is then that of the last limb.
#[inline(always)]
pub fn carry<L: Lanes>(limbs: Limbs<L>) -> Limbs<L> {
    carry_with(limbs, L::low_bits)
}

/// Carries each limb into the next, and leaves of it what `low_part` does.
#[inline(always)]
pub fn carry_with<L: Lanes>(mut limbs: Limbs<L>, low_part: impl Fn(L) -> L) -> Limbs<L> {
    for i in 1..LIMBS {
        limbs[i] = limbs[i].add(limbs[i - 1].carry());
        limbs[i - 1] = low_part(limbs[i - 1]);
    }
    limbs
}

/// Adds 2^9·p, which takes a value of at most 2^8·p either way into (0, 2^10·p).
#[inline(always)]
pub fn make_positive<L: Lanes>(limbs: Limbs<L>) -> Limbs<L> {
    add(limbs, &modulus(9))
}

/// Sums of products of limbs, and how far each is known to be too large. In unrolled code that is a constant.
pub struct Columns<L, const N: usize> {
    sums: [L; N],
    excess: [u64; N],
    /// What has been carried into each column. Kept apart from its sum, a carry holds up none of that column's products.
    carries: [Option<L>; N],
}

impl<L: Lanes, const N: usize> Columns<L, N> {
    #[inline(always)]
    pub fn new(sums: [L; N]) -> Self {
        Self { sums, excess: [0; N], carries: [None; N] }
    }

    /// Adds `a * b` at a column and the next.
    #[inline(always)]
    pub fn add_product(&mut self, at: usize, a: L, b: L) {
        self.set_after_product(at, L::add_product([self.sums[at], self.sums[at + 1]], a, b));
    }

    /// Adds `a` times a constant at a column and the next.
    #[inline(always)]
    pub fn add_constant_product(&mut self, at: usize, a: L, constant: &[u64; 2]) {
        self.set_after_product(at, L::add_constant_product([self.sums[at], self.sums[at + 1]], a, constant));
    }

    #[inline(always)]
    fn set_after_product(&mut self, at: usize, sums: [L; 2]) {
        [self.sums[at], self.sums[at + 1]] = sums;
        self.excess[at] = self.excess[at].wrapping_add(L::EXCESS[0]);
        self.excess[at + 1] = self.excess[at + 1].wrapping_add(L::EXCESS[1]);
    }

    #[inline(always)]
    pub fn add_constant(&mut self, at: usize, value: u64) {
        self.excess[at] = self.excess[at].wrapping_sub(value);
    }

    #[inline(always)]
    pub fn double(&mut self, at: usize) {
        self.sums[at] = self.sums[at].add(self.sums[at]);
        self.excess[at] = self.excess[at].wrapping_mul(2);
    }

    /// Carries a finished column into the next, and gives its limb.
    #[inline(always)]
    pub fn carry_out(&mut self, at: usize) -> L {
        self.carry_on(at).low_bits()
    }

    /// Carries a finished column into the next, and gives the whole of it.
    #[inline(always)]
    pub fn carry_on(&mut self, at: usize) -> L {
        let column = self.get(at);
        self.carries[at + 1] = Some(column.carry());
        column
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> L {
        let sum = self.sums[at].sub(L::splat(self.excess[at]));
        if let Some(carry) = self.carries[at] { sum.add(carry) } else { sum }
    }

    #[inline(always)]
    pub fn all(mut self) -> [L; N] {
        for at in 0..N {
            self.sums[at] = self.get(at);
        }
        self.sums
    }
}

/// Adds `factor` times a constant, modulo R. The result is carried.
#[inline(always)]
fn add_multiple<L: Lanes>([a, b, c, d, e, f, g, h]: Limbs<L>, factor: L, constant: &[u64; LIMBS]) -> Limbs<L> {
    let mut columns = Columns::new([a, b, c, d, e, f, g, h, L::splat(0)]);
    let mut sum = zeros();
    each_limb!(i => {
        columns.add_product(i, factor, L::splat(constant[i]));
        sum[i] = columns.carry_out(i);
    });
    sum
}

/// Takes a value in (−2^8·p, 2^32·p), with limbs of at most 2^60 either way, to a carried one in [0, 2p).
#[inline(always)]
pub fn reduce<L: Lanes>(limbs: Limbs<L>) -> Limbs<L> {
    const R_MINUS_P: [u64; LIMBS] = {
        let mut limbs = P;
        let mut i = 0;
        while i < LIMBS {
            limbs[i] = (i == 0) as u64 + (LIMB_MASK - P[i]);
            i += 1;
        }
        limbs
    };
    let limbs = make_positive(limbs);
    // The lower limbs take less than 2^9 from the last one, so this quotient is never too large. It is too small by
    // less than 1 for rounding, 2^32/R_OVER_P for the reciprocal, and 2^11/P[7] for the lower limbs: under 1.13.
    let quotient = limbs[LIMBS - 1].sub(L::splat(1 << 9)).mul_high(L::splat(R_OVER_P));
    add_multiple(limbs, quotient, &R_MINUS_P)
}

/// Takes a carried value in [0, 2p) to [0, p).
#[inline(always)]
fn canonical<L: Lanes>(limbs: &Limbs<L>) -> Limbs<L> {
    let mut lowered = carry(sub(*limbs, &modulus(0)));
    let was_canonical = lowered[LIMBS - 1].is_negative();
    for i in 0..LIMBS {
        lowered[i] = L::select(was_canonical, limbs[i], lowered[i]);
    }
    lowered
}

/// The lanes in which a carried value in [0, 2p) is a multiple of p.
#[inline(always)]
pub fn is_zero<L: Lanes>(limbs: &Limbs<L>) -> Mask {
    are_zero(&canonical(limbs))
}

/// The lanes in which every limb is zero.
#[inline(always)]
pub fn are_zero<L: Lanes>(limbs: &[L]) -> Mask {
    let mut any = L::splat(0);
    for &limb in limbs {
        any = any.or(limb);
    }
    any.is_zero()
}

/// Multiplies a carried value below 2^(416 − `bits`) by 2^`bits`, for at most 52 bits. The result is carried.
#[inline(always)]
pub fn shift_left<L: Lanes>(limbs: Limbs<L>, bits: i32) -> Limbs<L> {
    let mut shifted = limbs;
    let mut lower = L::splat(0);
    for i in 0..LIMBS {
        shifted[i] = limbs[i].shift(bits).low_bits().or(lower.shift(bits - LIMB_BITS as i32));
        lower = limbs[i];
    }
    shifted
}

/// Where bit 0 of a limb lies from bit 0 of a word, if the two overlap once the words are shifted left by `SHIFT`.
#[inline(always)]
fn overlap<const SHIFT: i32>(limb: usize, word: usize) -> Option<i32> {
    let place = limb as i32 * LIMB_BITS as i32 - SHIFT - 64 * word as i32;
    if -(LIMB_BITS as i32) < place && place < 64 { Some(place) } else { None }
}

/// Reads an integer into each lane, times 2^`SHIFT`. The result is carried.
#[inline(always)]
pub fn unpack<L: Lanes, const SHIFT: i32>(values: PerLane<&Words>) -> Limbs<L> {
    let words = L::gather(values);
    let mut limbs: Limbs<L> = zeros();
    each_limb!(limb => {
        each_limb!(word => {
            if let Some(place) = overlap::<SHIFT>(limb, word) {
                limbs[limb] = limbs[limb].or(words[word].shift(-place));
            }
        }; 0 1 2 3 4 5);
        limbs[limb] = limbs[limb].low_bits();
    });
    limbs
}

/// Writes each lane of a carried value in [0, 2p), divided by 2^`SHIFT` modulo p and fully reduced.
#[inline(always)]
pub fn pack<L: Lanes, const SHIFT: i32>(limbs: &Limbs<L>) -> PerLane<Words> {
    let mut limbs = canonical(limbs);
    let mut words: [L; 6] = zeros();
    if SHIFT > 0 {
        // A short Montgomery step: the sum is a multiple of 2^SHIFT, and below p + (2^SHIFT − 1)·p.
        let factor = limbs[0].wrapping_mul(L::splat(P_INVERSE)).and(L::splat((1 << SHIFT) - 1));
        limbs = add_multiple(limbs, factor, &P);
    }
    each_limb!(limb => {
        each_limb!(word => {
            if let Some(place) = overlap::<SHIFT>(limb, word) {
                words[word] = words[word].or(limbs[limb].shift(place));
            }
        }; 0 1 2 3 4 5)
    });
    L::scatter(words)
}
