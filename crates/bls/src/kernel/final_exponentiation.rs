//! The final exponentiation, written once for both layouts of Fp12.

use blst::blst_fp12;

use super::{
    constants::{Z, bits_below_highest},
    fp12::Fp12,
    fp12_spread::{COEFFICIENTS, SpreadFp12},
    lanes::{Lanes, spread},
};

/// Values of Fp12 that can be multiplied.
pub trait Multiplicative: Clone {
    fn multiply(&mut self, other: &Self);

    fn square(&mut self);

    fn times(mut self, other: &Self) -> Self {
        self.multiply(other);
        self
    }
}

/// The rest of what the final exponentiation needs.
pub trait Tower: Multiplicative {
    /// The power p^6, which is the inverse in the cyclotomic subgroup.
    fn conjugate(self) -> Self;

    /// The power p.
    fn frobenius(self) -> Self;

    /// Divides by the coefficient of w^0 in `divisor`.
    fn over_constant_term(self, divisor: &Self) -> Self;

    /// Squares a value of the cyclotomic subgroup (Granger and Scott, ePrint 2009/565). With s = w³, and A, B and C in
    /// Fp2\[s\], (A + Bw + Cw²)² = (3A² − 2Ā) + (3sC² + 2B̄)w + (3B² − 2C̄)w².
    fn cyclotomic_square(&mut self);
}

impl Multiplicative for blst_fp12 {
    fn multiply(&mut self, other: &Self) {
        *self *= *other;
    }

    fn square(&mut self) {
        let value = &raw mut *self;
        // SAFETY: the pointer is to a live value, and blst lets the output be the input.
        unsafe { blst::blst_fp12_sqr(value, value) }
    }
}

/// [`Pairing::final_exponentiations`](super::Pairing::final_exponentiations).
pub fn final_exponentiations<L: Lanes>(products: &[blst_fp12]) -> Vec<blst_fp12> {
    let mut results = Vec::with_capacity(products.len());
    for products in products.chunks(L::WIDTH) {
        // A pass with a value in each lane pays once it is about two thirds full.
        if 3 * products.len() > 2 * L::WIDTH {
            results.extend(&raise(Fp12::<L>::load(spread(products))).store()[..products.len()]);
        } else if L::WIDTH >= COEFFICIENTS {
            results.extend(products.iter().map(|product| raise(SpreadFp12::<L>::load(product)).store()));
        } else {
            results.extend(products.iter().map(blst_fp12::final_exp));
        }
    }
    results
}

/// Raises a value that is not zero to the power 3·(p^12 − 1)/r, as blst does.
fn raise<T: Tower>(value: T) -> T {
    let unitary = inverse(&value).times(&value.conjugate());
    let f = unitary.clone().frobenius().frobenius().times(&unitary);

    // What is left is 3·(p⁴ − p² + 1)/r = (x − 1)²·(x + p)·(x² + p² − 1) + 3 with x = −z (Hayashida, Hayasaka and
    // Teruya, ePrint 2020/875).
    let a = to_x_minus_one(to_x_minus_one(f.clone()));
    let b = to_x(&a).times(&a.frobenius());
    let c = to_x(&to_x(&b)).times(&b.clone().frobenius().frobenius()).times(&b.conjugate());
    c.times(&f).times(&f).times(&f)
}

/// The product of a value's five conjugates over Fp2, over its norm.
fn inverse<T: Tower>(value: &T) -> T {
    let conjugate = value.clone().conjugate();
    let once = conjugate.clone().times(value).frobenius().frobenius();
    let others = conjugate.times(&once).times(&once.frobenius().frobenius());
    let norm = others.clone().times(value);
    others.over_constant_term(&norm)
}

fn to_x<T: Tower>(base: &T) -> T {
    let mut power = base.clone();
    for is_set in bits_below_highest(Z.into()) {
        power.cyclotomic_square();
        if is_set {
            power.multiply(base);
        }
    }
    power.conjugate()
}

fn to_x_minus_one<T: Tower>(base: T) -> T {
    to_x(&base).times(&base.conjugate())
}
