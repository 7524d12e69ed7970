//! Products that have not been reduced. A reduction costs as much as a product, so a sum of products takes only one.

use std::ops::{Add, Sub};

use super::{
    field::{Factor, Field, Loose, parts},
    lanes::Lanes,
    limbs, montgomery,
};

/// A sum of at most 31 products of factors, with signs. One product in Fp2 has columns below 2^57 and a value below
/// 2^21·p², either way, so a sum's columns are below 2^62 and its value is below 2^26·p².
#[derive(Clone, Copy)]
pub struct Wide<L, const D: usize>([montgomery::Wide<L>; D]);

impl<L: Lanes, const D: usize> Factor<L, D> {
    #[inline(always)]
    pub fn wide_mul(&self, other: &Self) -> Wide<L, D> {
        let [a, b] = [self.limbs(), other.limbs()];
        outlined!(Wide(if D == 1 {
            *parts(&[montgomery::product(&a[0], &b[0])])
        } else {
            *parts(&montgomery::complex_product(parts(a), parts(b)))
        }))
    }

    /// The square of an element of Fp2.
    #[inline(always)]
    pub fn wide_square(&self) -> Wide<L, D> {
        outlined!(Wide(*parts(&montgomery::complex_square(parts(self.limbs())))))
    }
}

impl<L: Lanes> Wide<L, 1> {
    #[inline(always)]
    pub fn zero() -> Self {
        Self([limbs::zeros()])
    }

    #[inline(always)]
    pub fn add_product(&mut self, a: &Factor<L, 1>, b: &Factor<L, 1>) {
        self.0[0] = montgomery::plus_product(&self.0[0], &a.limbs()[0], &b.limbs()[0]);
    }
}

impl<L: Lanes, const D: usize> Wide<L, D> {
    #[inline(always)]
    pub fn reduce_into(&self, result: &mut Field<L, D>) {
        for (part, wide) in result.limbs_mut().iter_mut().zip(&self.0) {
            montgomery::reduce_sum(part, wide);
        }
    }

    /// Like [`Wide::reduce_into`], with its own copy of the code where that is short. The sum that it reduces is then
    /// made while the multipliers work, and never stored.
    #[inline(always)]
    pub fn reduce_here(&self, result: &mut Field<L, D>) {
        let parts = result.limbs_mut();
        montgomery::reduce::<L, true>(&mut parts[0], &self.0[0]);
        if D == 2 {
            montgomery::reduce::<L, true>(&mut parts[D - 1], &self.0[D - 1]);
        }
    }

    #[inline(always)]
    pub fn reduce(&self) -> Field<L, D> {
        let mut result = Field::zero();
        self.reduce_into(&mut result);
        result
    }

    /// Adds `value` over R, which takes no product.
    #[inline(always)]
    pub fn add_over_radix(&mut self, value: &Loose<L, D>) {
        for (columns, limbs) in self.0.iter_mut().zip(value.limbs()) {
            for (column, &limb) in columns.iter_mut().zip(limbs) {
                *column = column.add(limb);
            }
        }
    }
}

impl<L: Lanes> Wide<L, 2> {
    /// A sum of products in Fp2, from the sums of the products of each of their [terms](Factor::karatsuba_terms).
    #[inline(always)]
    pub fn karatsuba(reals: &Wide<L, 1>, imaginaries: &Wide<L, 1>, sums: &Wide<L, 1>) -> Self {
        Self(montgomery::karatsuba(&reals.0[0], &imaginaries.0[0], &sums.0[0]))
    }

    /// The product with ξ = 1 + i, which counts as twice as many terms.
    #[inline(always)]
    pub fn times_xi(self) -> Self {
        Self(limbs::times_xi(self.0))
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident) => {
        impl<L: Lanes, const D: usize> $trait for Wide<L, D> {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for at in 0..D {
                    self.0[at] = limbs::$method(self.0[at], &other.0[at]);
                }
                self
            }
        }
    };
}

operator!(Add, add);
operator!(Sub, sub);
