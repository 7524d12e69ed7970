//! Fp12 in the lanes, as polynomials in w over Fp2 with w^6 = ξ = 1 + i. The even powers of w make up Fp6, with
//! v = w². Products stay [wide](Wide) through the whole tower, so each coefficient is reduced once.

use std::array::from_fn;

use blst::{blst_fp6, blst_fp12};

use super::{
    Element,
    field::{Factor, Fp2, Loose},
    lanes::{Lanes, PerLane},
    point::FROBENIUS,
    wide::Wide,
};

/// The coefficients of w^0 to w^5.
#[derive(Clone, Copy)]
pub struct Fp12<L>([Fp2<L>; 6]);

/// Karatsuba's product in Fp6. Each coefficient is a sum of at most 7 products.
#[inline(always)]
fn fp6_mul<L: Lanes>(a: &[Loose<L, 2>; 3], b: &[Loose<L, 2>; 3]) -> [Wide<L, 2>; 3] {
    #[inline(always)]
    fn mul<L: Lanes>(a: Loose<L, 2>, b: Loose<L, 2>) -> Wide<L, 2> {
        a.carry().wide_mul(&b.carry())
    }
    outlined!({
        let (v0, v1, v2) = (mul(a[0], b[0]), mul(a[1], b[1]), mul(a[2], b[2]));
        [
            v0 + (mul(a[1] + a[2], b[1] + b[2]) - v1 - v2).times_xi(),
            mul(a[0] + a[1], b[0] + b[1]) - v0 - v1 + v2.times_xi(),
            mul(a[0] + a[2], b[0] + b[2]) - v0 - v2 + v1,
        ]
    })
}

impl<L: Lanes> Fp12<L> {
    pub fn one() -> Self {
        Self(from_fn(|k| if k == 0 { Fp2::one() } else { Fp2::zero() }))
    }

    /// blst keeps the even powers of w first, then the odd ones.
    pub fn load(values: PerLane<&blst_fp12>) -> Self {
        Self(from_fn(|k| Fp2::load(values.map(|value| Element::from(value.fp6[k % 2].fp2[k / 2])).each_ref())))
    }

    pub fn store(&self) -> impl Iterator<Item = blst_fp12> + use<L> {
        let stored: [Vec<_>; 6] = self.0.each_ref().map(|coefficient| coefficient.store().collect());
        let half = move |lane: usize, odd: usize| blst_fp6 { fp2: from_fn(|at| stored[2 * at + odd][lane].into()) };
        (0..L::WIDTH).map(move |lane| blst_fp12 { fp6: [half(lane, 0), half(lane, 1)] })
    }

    /// E and O of Fp6, where the value is E + O·w, and their sum.
    #[inline(always)]
    fn halves(&self) -> [[Loose<L, 2>; 3]; 3] {
        let [e0, o0, e1, o1, e2, o2] = &self.0;
        [[e0.loose(), e1.loose(), e2.loose()], [o0.loose(), o1.loose(), o2.loose()], [e0 + o0, e1 + o1, e2 + o2]]
    }

    pub fn mul(&self, other: &Self) -> Self {
        let mut product = *self;
        outlined!({
            let (a, b) = (self.halves(), other.halves());
            let (evens, odds, sums) = (fp6_mul(&a[0], &b[0]), fp6_mul(&a[1], &b[1]), fp6_mul(&a[2], &b[2]));
            for k in 0..3 {
                (evens[k] + if k == 0 { odds[2].times_xi() } else { odds[k - 1] }).reduce_into(&mut product.0[2 * k]);
                (sums[k] - evens[k] - odds[k]).reduce_into(&mut product.0[2 * k + 1]);
            }
        });
        product
    }

    /// With T = E·O, (E + O·w)² = (E + O)·(E + v·O) − T − v·T + 2T·w.
    pub fn square(&mut self) {
        outlined!({
            let [even, odd, sum] = self.halves();
            let turned = [even[0] + odd[2].times_xi(), even[1] + odd[0], even[2] + odd[1]];
            let (t, both) = (fp6_mul(&even, &odd), fp6_mul(&sum, &turned));
            for k in 0..3 {
                (both[k] - t[k] - if k == 0 { t[2].times_xi() } else { t[k - 1] }).reduce_into(&mut self.0[2 * k]);
                (t[k] + t[k]).reduce_into(&mut self.0[2 * k + 1]);
            }
        })
    }

    /// Multiplies by 1/R + 2b·w + 2c·w³, which up to a factor in Fp is the form of every line in the Miller loop.
    ///
    /// That is 1/R + 2w·(b + c·v). Each half's product with b + c·v is found from its values at v = 0, ∞, 1 and −1, in
    /// four products instead of six (Toom's method), and the 2 saves halving them.
    pub fn mul_by_line(&mut self, b: &Fp2<L>, c: &Fp2<L>) {
        #[inline(always)]
        fn times_line<L: Lanes>([g0, g1, g2]: [&Fp2<L>; 3], line: &[Factor<L, 2>; 4]) -> [Wide<L, 2>; 3] {
            outlined!({
                let (lowest, highest, ends) = (g0.wide_mul(&line[0]), g2.wide_mul(&line[1]), g0 + g2);
                let (plus, minus) = ((ends + g1).carry().wide_mul(&line[2]), (ends - g1).carry().wide_mul(&line[3]));
                [lowest + highest.times_xi(), plus - minus - highest, plus + minus - lowest]
            })
        }
        outlined!({
            let line = [(b + b).carry(), (c + c).carry(), (b + c).carry(), (b - c).carry()];
            let [e0, o0, e1, o1, e2, o2] = &self.0;
            let (mut evens, mut odds) = (times_line([e0, e1, e2], &line), times_line([o0, o1, o2], &line));
            odds[2] = odds[2].times_xi();
            for (k, coefficient) in self.0.iter_mut().enumerate() {
                let product = if k % 2 == 1 { &mut evens[k / 2] } else { &mut odds[(k / 2 + 2) % 3] };
                product.add_over_radix(coefficient);
                product.reduce_into(coefficient);
            }
        })
    }

    /// The power p^6, which is the inverse in the cyclotomic subgroup.
    pub fn conjugate(&self) -> Self {
        Self(from_fn(|k| if k % 2 == 0 { self.0[k] } else { outlined!((-self.0[k].loose()).reduce()) }))
    }

    /// The power p.
    pub fn frobenius(&self) -> Self {
        Self(from_fn(|k| outlined!(self.0[k].loose().conjugate().carry()).mul(&Fp2::splat(&FROBENIUS[k]))))
    }

    /// The inverse of a value that is not zero in any lane: the product of its five conjugates over Fp2, over its norm.
    pub fn inverse(&self) -> Self {
        let conjugate = self.conjugate();
        let once = self.mul(&conjugate).frobenius().frobenius();
        let others = conjugate.mul(&once).mul(&once.frobenius().frobenius());
        let mut norm = [self.mul(&others).0[0]];
        Fp2::invert_all(&mut norm);
        Self(others.0.each_ref().map(|coefficient| coefficient.mul(&norm[0])))
    }

    /// Squares a value of the cyclotomic subgroup (Granger and Scott, ePrint 2009/565). With s = w³, and A, B and C in
    /// Fp2\[s\], (A + Bw + Cw²)² = (3A² − 2Ā) + (3sC² + 2B̄)w + (3B² − 2C̄)w².
    pub fn cyclotomic_square(&mut self) {
        /// Writes the two coefficients of (a + bs)².
        #[inline(always)]
        fn fp4_square<L: Lanes>([real, linear]: &mut [Fp2<L>; 2], a: &Fp2<L>, b: &Fp2<L>) {
            outlined!({
                let (aa, bb, both) = (a.wide_square(), b.wide_square(), (a + b).carry().wide_square());
                (aa + bb.times_xi()).reduce_into(real);
                (both - aa - bb).reduce_into(linear);
            })
        }
        let [f0, f1, f2, f3, f4, f5] = &mut self.0;
        outlined!({
            let (mut a, mut b, mut c) = ([Fp2::zero(); 2], [Fp2::zero(); 2], [Fp2::zero(); 2]);
            fp4_square(&mut a, f0, f3);
            fp4_square(&mut b, f1, f4);
            fp4_square(&mut c, f2, f5);
            for (f, square) in [(f0, &a[0]), (f2, &b[0]), (f4, &c[0])] {
                *f = (square.loose().triple() - f.loose().double()).reduce();
            }
            for (f, square) in [(f3, &a[1]), (f5, &b[1])] {
                *f = (square.loose().triple() + f.loose().double()).reduce();
            }
            *f1 = (c[1].loose().times_xi().triple() + f1.loose().double()).reduce();
        })
    }
}
