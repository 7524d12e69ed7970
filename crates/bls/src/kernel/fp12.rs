//! Fp12 with one value in each lane, as polynomials in w over Fp2 with w^6 = ξ = 1 + i. The even powers of w make up
//! Fp6, with v = w². Products stay [wide](Wide) through the whole tower, so each coefficient is reduced once.

use blst::blst_fp12;

use super::{
    Element,
    constants::FROBENIUS,
    field::{Factor, Fp2, Loose},
    final_exponentiation::{Multiplicative, Tower},
    lanes::{Lanes, PerLane},
    wide::Wide,
};

/// The coefficients of w^0 to w^5. They are on the heap, because a few such values would fill a small stack.
#[derive(Clone)]
pub struct Fp12<L>(pub Box<[Fp2<L>; 6]>);

/// The coefficient of w^`power`. blst keeps the even powers first, then the odd ones.
pub fn coefficient(value: &blst_fp12, power: usize) -> Element<2> {
    value.fp6[power % 2].fp2[power / 2].into()
}

pub fn set_coefficient(value: &mut blst_fp12, power: usize, coefficient: Element<2>) {
    value.fp6[power % 2].fp2[power / 2] = coefficient.into();
}

type Fp6<L> = [Loose<L, 2>; 3];

/// Karatsuba's product in Fp6. Each coefficient is a sum of at most 7 products.
#[inline(always)]
fn fp6_mul<L: Lanes>(a: &Fp6<L>, b: &Fp6<L>) -> [Wide<L, 2>; 3] {
    #[inline(always)]
    fn mul<L: Lanes>(a: Loose<L, 2>, b: Loose<L, 2>) -> Wide<L, 2> {
        a.carry().wide_mul(&b.carry())
    }
    outlined!({
        let v0 = mul(a[0], b[0]);
        let v1 = mul(a[1], b[1]);
        let v2 = mul(a[2], b[2]);
        [
            v0 + (mul(a[1] + a[2], b[1] + b[2]) - v1 - v2).times_xi(),
            mul(a[0] + a[1], b[0] + b[1]) - v0 - v1 + v2.times_xi(),
            mul(a[0] + a[2], b[0] + b[2]) - v0 - v2 + v1,
        ]
    })
}

/// One coefficient of the product with v.
#[inline(always)]
fn times_v<L: Lanes>(value: &[Wide<L, 2>; 3], power: usize) -> Wide<L, 2> {
    if power == 0 { value[2].times_xi() } else { value[power - 1] }
}

impl<L: Lanes> Fp12<L> {
    pub fn one() -> Self {
        let mut one = Self(Box::new([Fp2::zero(); 6]));
        one.0[0] = Fp2::one();
        one
    }

    pub fn load(values: PerLane<&blst_fp12>) -> Self {
        let mut loaded = Self::one();
        for (power, lanes) in loaded.0.iter_mut().enumerate() {
            *lanes = Fp2::load(values.map(|value| coefficient(value, power)).each_ref());
        }
        loaded
    }

    pub fn store(&self) -> Vec<blst_fp12> {
        let mut values = vec![blst_fp12::default(); L::WIDTH];
        for (power, lanes) in self.0.iter().enumerate() {
            for (value, coefficient) in values.iter_mut().zip(lanes.store()) {
                set_coefficient(value, power, coefficient);
            }
        }
        values
    }

    /// E, where the value is E + O·w with E and O in Fp6.
    #[inline(always)]
    fn even(&self) -> Fp6<L> {
        [self.0[0].loose(), self.0[2].loose(), self.0[4].loose()]
    }

    /// O
    #[inline(always)]
    fn odd(&self) -> Fp6<L> {
        [self.0[1].loose(), self.0[3].loose(), self.0[5].loose()]
    }

    /// E + O
    #[inline(always)]
    fn sum_of_halves(&self) -> Fp6<L> {
        [&self.0[0] + &self.0[1], &self.0[2] + &self.0[3], &self.0[4] + &self.0[5]]
    }

    /// Multiplies by a line of a Miller loop, in the form that it has up to a factor in Fp2. With a key in G1 that is
    /// 1/R + 2w·(b + c·v), and with a key in G2 it is ξ/R + 2w·v·(b + c·v).
    pub fn mul_by_line<const K: usize>(&mut self, b: &Fp2<L>, c: &Fp2<L>) {
        outlined!({
            let line = LineValues {
                twice_at_zero: (b + b).carry(),
                twice_at_infinity: (c + c).carry(),
                at_one: (b + c).carry(),
                at_minus_one: (b - c).carry(),
            };
            // The line takes E to the odd half and v·O to the even half, each times v again for a key in G2. The odd half
            // is written first, so it is copied.
            let [e0, o0, e1, o1, e2, o2] = &mut *self.0;
            let xi_o2 = o2.loose().times_xi().reduce();
            let old_o0 = *o0;
            if K == 1 {
                let old_o1 = *o1;
                add_product::<L, K>([o0, o1, o2], [e0, e1, e2], &line);
                add_product::<L, K>([e0, e1, e2], [&xi_o2, &old_o0, &old_o1], &line);
            } else {
                let xi_o1 = o1.loose().times_xi().reduce();
                let xi_e2 = e2.loose().times_xi().reduce();
                add_product::<L, K>([o0, o1, o2], [&xi_e2, e0, e1], &line);
                add_product::<L, K>([e0, e1, e2], [&xi_o1, &xi_o2, &old_o0], &line);
            }
        })
    }
}

/// The values of b + c·v at four places. Doubling two of them saves halving the others' products.
struct LineValues<L> {
    twice_at_zero: Factor<L, 2>,
    twice_at_infinity: Factor<L, 2>,
    at_one: Factor<L, 2>,
    at_minus_one: Factor<L, 2>,
}

/// Replaces a half h by h/R + 2g·(b + c·v), or for a key in G2 by ξ·h/R + 2g·(b + c·v).
///
/// The product is found from its values at v = 0, ∞, 1 and −1, in four products instead of six (Toom's method). Each
/// coefficient is a sum of three of them.
fn add_product<L: Lanes, const K: usize>(
    [h0, h1, h2]: [&mut Fp2<L>; 3],
    [g0, g1, g2]: [&Fp2<L>; 3],
    line: &LineValues<L>,
) {
    #[inline(always)]
    fn finish<L: Lanes, const K: usize>(coefficient: &mut Fp2<L>, mut sum: Wide<L, 2>) {
        sum.add_over_radix(&if K == 1 { coefficient.loose() } else { coefficient.loose().times_xi() });
        sum.reduce_here(coefficient);
    }
    outlined!({
        let at_zero = g0.wide_mul(&line.twice_at_zero);
        let at_infinity = g2.wide_mul(&line.twice_at_infinity);
        let at_one = (g0 + g2 + g1).carry().wide_mul(&line.at_one);
        let at_minus_one = (g0 + g2 - g1).carry().wide_mul(&line.at_minus_one);
        finish::<L, K>(h0, at_zero + at_infinity.times_xi());
        finish::<L, K>(h1, at_one - at_minus_one - at_infinity);
        finish::<L, K>(h2, at_one + at_minus_one - at_zero);
    })
}

impl<L: Lanes> Multiplicative for Fp12<L> {
    /// A coefficient is a sum of at most 21 products.
    fn multiply(&mut self, other: &Self) {
        let evens = outlined!(fp6_mul(&self.even(), &other.even()));
        let odds = outlined!(fp6_mul(&self.odd(), &other.odd()));
        let sums = outlined!(fp6_mul(&self.sum_of_halves(), &other.sum_of_halves()));
        outlined!(for power in 0..3 {
            (evens[power] + times_v(&odds, power)).reduce_into(&mut self.0[2 * power]);
            (sums[power] - evens[power] - odds[power]).reduce_into(&mut self.0[2 * power + 1]);
        })
    }

    /// With T = E·O, (E + O·w)² = (E + O)·(E + v·O) − T − v·T + 2T·w. A coefficient is a sum of at most 22 products.
    fn square(&mut self) {
        let t = outlined!(fp6_mul(&self.even(), &self.odd()));
        let both = outlined!({
            let [e0, o0, e1, o1, e2, o2] = &*self.0;
            fp6_mul(&self.sum_of_halves(), &[e0 + o2.loose().times_xi(), e1 + o0, e2 + o1])
        });
        outlined!(for power in 0..3 {
            (both[power] - t[power] - times_v(&t, power)).reduce_into(&mut self.0[2 * power]);
            (t[power] + t[power]).reduce_into(&mut self.0[2 * power + 1]);
        })
    }
}

impl<L: Lanes> Tower for Fp12<L> {
    fn conjugate(mut self) -> Self {
        for coefficient in self.0.iter_mut().skip(1).step_by(2) {
            *coefficient = coefficient.negated();
        }
        self
    }

    fn frobenius(mut self) -> Self {
        for (coefficient, factor) in self.0.iter_mut().zip(&FROBENIUS) {
            *coefficient = outlined!(coefficient.loose().conjugate().carry()).mul(&Fp2::splat(factor));
        }
        self
    }

    fn over_constant_term(mut self, divisor: &Self) -> Self {
        let mut inverse = [divisor.0[0]];
        Fp2::invert_all(&mut inverse);
        for coefficient in self.0.iter_mut() {
            *coefficient = coefficient.mul(&inverse[0]);
        }
        self
    }

    fn cyclotomic_square(&mut self) {
        /// Writes the two coefficients of (a + bs)².
        #[inline(always)]
        fn fp4_square<L: Lanes>([constant, linear]: &mut [Fp2<L>; 2], a: &Fp2<L>, b: &Fp2<L>) {
            outlined!({
                let aa = a.wide_square();
                let bb = b.wide_square();
                let both = (a + b).carry().wide_square();
                (aa + bb.times_xi()).reduce_into(constant);
                (both - aa - bb).reduce_into(linear);
            })
        }
        let [f0, f1, f2, f3, f4, f5] = &mut *self.0;
        outlined!({
            let [mut aa, mut bb, mut cc] = [[Fp2::zero(); 2]; 3];
            fp4_square(&mut aa, f0, f3);
            fp4_square(&mut bb, f1, f4);
            fp4_square(&mut cc, f2, f5);
            for (f, square) in [(f0, &aa[0]), (f2, &bb[0]), (f4, &cc[0])] {
                *f = (square.loose().triple() - f.loose().double()).reduce();
            }
            for (f, square) in [(f3, &aa[1]), (f5, &bb[1])] {
                *f = (square.loose().triple() + f.loose().double()).reduce();
            }
            *f1 = (cc[1].loose().times_xi().triple() + f1.loose().double()).reduce();
        })
    }
}
