//! The few operations on vectors of 64-bit lanes that all the arithmetic is written over.

use bytemuck::Pod;

use super::Costs;

/// Gives a type of lanes its test for these CPU features, and a way to call code compiled for them.
#[cfg(target_arch = "x86_64")]
macro_rules! requires {
    ($lanes:ident: $($feature:tt),*) => {
        impl $lanes {
            pub fn is_detected() -> bool {
                true $(&& is_x86_feature_detected!($feature))*
            }

            $(#[target_feature(enable = $feature)])*
            fn with_features<T>(work: impl FnOnce() -> T) -> T {
                // Without a vector on its stack a function leaves that unaligned, and its spills cross cache lines.
                let mut aligned = std::mem::MaybeUninit::<Self>::uninit();
                std::hint::black_box(&mut aligned);
                work()
            }

            /// The compiler may inline one `target_feature` function into another despite `inline(never)`, and the code
            /// would outgrow the instruction cache. It cannot inline one into this, which lacks the features.
            #[inline(never)]
            fn call_with_features<T>(work: impl FnOnce() -> T) -> T {
                detected!(Self::with_features(work))
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
macro_rules! detected {
    ($call:expr) => {
        // SAFETY: the call touches no memory through pointers, and needs only the CPU features that the type's
        // `is_detected` tests. The type cannot be named outside the kernel, and `seam` hands out code that uses it
        // only after that test.
        unsafe { $call }
    };
}

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod ifma;
mod portable;

pub use portable::Portable;
#[cfg(test)]
pub use portable::count_limb_products;
#[cfg(target_arch = "x86_64")]
pub use {avx2::Avx2, ifma::Ifma};

/// The most lanes that a vector has.
pub const MAX_WIDTH: usize = 8;

/// A value for each lane. Those past the vector's width are ignored on the way in, and arbitrary on the way out.
pub type PerLane<T> = [T; MAX_WIDTH];

/// One bit for each lane, lane 0 lowest.
pub type Mask = u8;

/// A 384-bit integer, least significant word first.
pub type Words = [u64; 6];

/// The bits of a limb.
pub const LIMB_BITS: u32 = 52;

/// The largest carried limb.
pub const LIMB_MASK: u64 = (1 << LIMB_BITS) - 1;

/// A vector of 64-bit integers. Sums are signed and stay below 2^62 either way, which the portable lanes assert.
pub trait Lanes: Pod + Send + Sync {
    /// The number of lanes.
    const WIDTH: usize;

    /// Whether a whole product is so little code that every operation can have its own copy.
    const HAS_SHORT_PRODUCTS: bool = false;

    /// What [`Lanes::add_product`] adds to each column beyond the product, modulo 2^64.
    const EXCESS: [u64; 2] = [0; 2];

    /// About how many products of vectors take as long as inverting one vector. The portable lanes share this
    /// default and the next with IFMA, so that they take the same paths.
    const INVERSION: usize = 70;

    /// What the operations built on these lanes cost. The default is IFMA's, measured on Zen 5 but for the pair with a
    /// key in G2, which is counted.
    const COSTS: Costs = Costs { pair: [40.0, 28.0], product: 90.0, addition: [0.07, 0.14] };

    /// Runs a whole operation, with the CPU's modes as these lanes need them.
    fn enter<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    /// Calls `work` from a function that may use this type's instructions.
    fn outlined<T>(work: impl FnOnce() -> T) -> T;

    fn splat(value: u64) -> Self;
    /// For each of the six words, that word of each lane's integer.
    fn gather(integers: PerLane<&Words>) -> [Self; 6];
    /// The inverse of [`Lanes::gather`].
    fn scatter(words: [Self; 6]) -> PerLane<Words>;

    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;

    /// Shifts left, or logically right if `bits` is negative. 64 or more either way gives zero.
    fn shift(self, bits: i32) -> Self;
    /// Divides by 2^52, rounding down.
    fn carry(self) -> Self;

    /// Splits `a * b` into low + 2^52·high, with low in [−2^51, 2^52), and adds the two to two columns. Both factors are
    /// below 2^52.
    fn add_product(columns: [Self; 2], a: Self, b: Self) -> [Self; 2];
    /// [`Lanes::add_product`] with a constant, which is given once for each column.
    #[inline(always)]
    fn add_constant_product(columns: [Self; 2], a: Self, constant: &[u64; 2]) -> [Self; 2] {
        Self::add_product(columns, a, Self::splat(constant[0]))
    }
    /// A table of constants for [`Lanes::add_constant_product`].
    #[inline(always)]
    fn constants<T>(table: &'static T) -> &'static T {
        table
    }
    /// The value modulo 2^52.
    #[inline(always)]
    fn low_bits(self) -> Self {
        self.and(Self::splat(LIMB_MASK))
    }
    /// Like [`Lanes::low_bits`], but good only as a factor of products.
    #[inline(always)]
    fn low_factor(self) -> Self {
        self.low_bits()
    }
    /// The same value, which will be a factor of [`Lanes::add_product`]. Whatever readies it for that is done here, and
    /// not put off until its first product.
    #[inline(always)]
    fn prepared(self) -> Self {
        self
    }
    /// The product over 2^52, rounded down, of two values below 2^52.
    fn mul_high(self, other: Self) -> Self;
    /// The product modulo 2^52 of any two values.
    fn wrapping_mul(self, other: Self) -> Self;

    fn is_zero(self) -> Mask;
    fn is_negative(self) -> Mask;
    /// `set` in the lanes of `mask`, and `clear` in the others.
    fn select(mask: Mask, set: Self, clear: Self) -> Self;
    /// Gives each lane the value of the lane that `sources` names for it.
    fn permute(self, sources: Self) -> Self;

    /// The vector of these values.
    #[inline(always)]
    fn from_values(values: PerLane<u64>) -> Self {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..Self::WIDTH]))
    }
}

/// The first items as one for each lane. Spare lanes repeat the very first, so that they too hold valid input.
#[inline(always)]
pub fn spread<T>(items: &[T]) -> PerLane<&T> {
    std::array::from_fn(|lane| items.get(lane).unwrap_or(&items[0]))
}

/// Starts to bring a value into the cache.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of::<T>()).step_by(64).chain([size_of::<T>() - 1]) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 CPU has this instruction, and it neither faults nor changes anything.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(value).cast::<i8>().wrapping_add(offset)) };
    }
}

/// The mask of the lanes before `end`.
pub fn lanes_below(end: usize) -> Mask {
    mask_of(|lane| lane < end)
}

/// Whether each lane is in the mask.
pub fn lanes_of<L: Lanes>(mask: Mask) -> impl Iterator<Item = bool> {
    (0..L::WIDTH).map(move |lane| mask >> lane & 1 == 1)
}

/// The mask of the lanes that satisfy `test`.
pub fn mask_of(test: impl Fn(usize) -> bool) -> Mask {
    (0..MAX_WIDTH).map(|lane| Mask::from(test(lane)) << lane).sum()
}
