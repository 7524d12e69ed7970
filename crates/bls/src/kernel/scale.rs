//! The powers of two by which some values in the lanes differ from what they stand for.

use super::{
    Element,
    limbs::{RADIX_BITS, RADIX_GAP},
};

/// A factor 2^n. A value *at* a scale is held as its true value times that factor.
#[derive(Clone, Copy)]
pub struct Scale(i32);

impl Scale {
    pub const ONE: Self = Self(0);
    pub const TWO: Self = Self(1);

    /// Montgomery's factor, R.
    pub const RADIX: Self = Self(RADIX_BITS);

    /// The scale of blst's words when the lanes read them as they are.
    pub const RAW: Self = Self(-RADIX_GAP);

    pub const fn times(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }

    pub const fn over(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }

    pub const fn power(self, exponent: i32) -> Self {
        Self(self.0 * exponent)
    }

    pub const fn root(self, degree: i32) -> Self {
        assert!(self.0 % degree == 0, "the root is a power of two");
        Self(self.0 / degree)
    }

    /// The factor as an element of Fp. This is slow, and meant for constants.
    pub const fn element(self) -> Element<1> {
        Element::power_of_two(self.0)
    }
}
