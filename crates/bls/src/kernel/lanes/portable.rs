//! Eight lanes in an array. Every operation asserts its bounds, so that any machine tests the kernel's range analysis.

use bytemuck::{Pod, Zeroable};

use super::{LIMB_BITS, LIMB_MASK, Lanes, MAX_WIDTH, Mask, PerLane, Words, mask_of};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Portable(PerLane<u64>);

#[cfg(test)]
thread_local! {
    static LIMB_PRODUCTS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

/// How many products of limbs `work` takes on this thread. Each is two IFMA instructions.
#[cfg(test)]
pub fn count_limb_products(work: impl FnOnce()) -> usize {
    let before = LIMB_PRODUCTS.get();
    work();
    LIMB_PRODUCTS.get() - before
}

impl Portable {
    #[inline(always)]
    fn each(lane: impl Fn(usize) -> u64) -> Self {
        Self([lane(0), lane(1), lane(2), lane(3), lane(4), lane(5), lane(6), lane(7)])
    }

    #[inline(always)]
    fn checked(sum: impl Fn(usize) -> i64) -> Self {
        let sums = Self::each(|lane| sum(lane) as u64);
        assert!(sums.0.iter().all(|&sum| (sum as i64).unsigned_abs() < 1 << 62), "a sum is too large");
        sums
    }
}

// Out of line, because the kernel's unrolled code would otherwise be repeated eight times over.
impl Lanes for Portable {
    const WIDTH: usize = MAX_WIDTH;

    #[inline(never)]
    fn outlined<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    fn splat(value: u64) -> Self {
        Self([value; MAX_WIDTH])
    }

    fn gather(integers: PerLane<&Words>) -> [Self; 6] {
        std::array::from_fn(|word| Self::each(|lane| integers[lane][word]))
    }

    fn scatter(words: [Self; 6]) -> PerLane<Words> {
        std::array::from_fn(|lane| words.map(|word| word.0[lane]))
    }

    #[inline(never)]
    fn add(self, other: Self) -> Self {
        Self::checked(|lane| (self.0[lane] as i64).strict_add(other.0[lane] as i64))
    }

    #[inline(never)]
    fn sub(self, other: Self) -> Self {
        Self::checked(|lane| (self.0[lane] as i64).strict_sub(other.0[lane] as i64))
    }

    #[inline(never)]
    fn and(self, other: Self) -> Self {
        Self::each(|lane| self.0[lane] & other.0[lane])
    }

    #[inline(never)]
    fn or(self, other: Self) -> Self {
        Self::each(|lane| self.0[lane] | other.0[lane])
    }

    #[inline(never)]
    fn shift(self, bits: i32) -> Self {
        let shift = if bits < 0 { u64::unbounded_shr } else { u64::unbounded_shl };
        Self::each(|lane| shift(self.0[lane], bits.unsigned_abs()))
    }

    #[inline(never)]
    fn carry(self) -> Self {
        Self::each(|lane| (self.0[lane] as i64 >> LIMB_BITS) as u64)
    }

    #[inline(never)]
    fn add_product([mut low, mut high]: [Self; 2], a: Self, b: Self) -> [Self; 2] {
        #[cfg(test)]
        LIMB_PRODUCTS.set(LIMB_PRODUCTS.get() + 1);
        for lane in 0..MAX_WIDTH {
            assert!(a.0[lane] | b.0[lane] <= LIMB_MASK, "a factor's limb is not carried");
            let product = u128::from(a.0[lane]) * u128::from(b.0[lane]);
            low.0[lane] = low.0[lane].wrapping_add(product as u64 & LIMB_MASK);
            high.0[lane] = high.0[lane].wrapping_add((product >> LIMB_BITS) as u64);
        }
        // Every column goes through `add` or `sub` after too few of these to wrap around, and is checked there.
        [low, high]
    }

    fn mul_high(self, other: Self) -> Self {
        Self::add_product([Self::splat(0); 2], self, other)[1]
    }

    #[inline(never)]
    fn wrapping_mul(self, other: Self) -> Self {
        Self::each(|lane| self.0[lane].wrapping_mul(other.0[lane]) & LIMB_MASK)
    }

    fn is_zero(self) -> Mask {
        mask_of(|lane| self.0[lane] == 0)
    }

    fn is_negative(self) -> Mask {
        mask_of(|lane| (self.0[lane] as i64) < 0)
    }

    #[inline(never)]
    fn select(mask: Mask, set: Self, clear: Self) -> Self {
        Self::each(|lane| if mask >> lane & 1 == 1 { set.0[lane] } else { clear.0[lane] })
    }

    #[inline(never)]
    fn permute(self, sources: Self) -> Self {
        Self::each(|lane| self.0[sources.0[lane] as usize])
    }
}
