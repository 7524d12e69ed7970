//! One value of Fp12, spread over a vector of at least six lanes: lane k holds the coefficient of w^k. The other lanes
//! hold reduced values that mean nothing.

use blst::blst_fp12;

use super::{
    constants::FROBENIUS,
    field::{Factor, Fp2, Loose},
    final_exponentiation::{Multiplicative, Tower},
    fp12::{Fp12, coefficient, set_coefficient},
    lanes::{Lanes, MAX_WIDTH, Mask, PerLane, spread},
    wide::Wide,
};

/// The lanes that one value takes.
pub const COEFFICIENTS: usize = 6;

/// The lanes of the odd powers of w.
const ODD: Mask = 0b10_1010;

#[derive(Clone)]
pub struct SpreadFp12<L>(Fp2<L>);

/// One term a_i·b_j·w^(i + j) for each coefficient of a product.
struct Terms {
    /// For each lane, i.
    left: PerLane<u64>,
    /// For each lane, j.
    right: PerLane<u64>,
    /// The lanes in which i + j passes 5, so that the term has the factor w^6 = ξ.
    wrapped: Mask,
    /// Whether these terms and those before them count twice.
    doubles: bool,
}

impl Terms {
    /// The terms with these values of i. Lane k has j = k − i modulo 6.
    const fn new(powers: [usize; COEFFICIENTS], doubles: bool) -> Self {
        let mut terms = Self { left: [0; MAX_WIDTH], right: [0; MAX_WIDTH], wrapped: 0, doubles };
        let mut lane = 0;
        while lane < COEFFICIENTS {
            terms.left[lane] = powers[lane] as u64;
            terms.right[lane] = ((lane + COEFFICIENTS - powers[lane]) % COEFFICIENTS) as u64;
            terms.wrapped |= ((powers[lane] > lane) as Mask) << lane;
            lane += 1;
        }
        terms
    }
}

/// A product has six terms in each coefficient.
const PRODUCT: [Terms; 6] = [
    Terms::new([0; 6], false),
    Terms::new([1; 6], false),
    Terms::new([2; 6], false),
    Terms::new([3; 6], false),
    Terms::new([4; 6], false),
    Terms::new([5; 6], false),
];

/// In a square, the terms (i, j) and (j, i) are equal. The first two rows take two such pairs for each coefficient. The
/// last two take what is left: two squares for an even power, and a third pair for an odd one.
const SQUARE: [Terms; 4] = [
    Terms::new([1, 2, 0, 0, 0, 0], false),
    Terms::new([2, 3, 3, 4, 1, 1], true),
    Terms::new([0, 0, 1, 1, 2, 2], false),
    Terms::new([3, 1, 4, 2, 5, 3], false),
];

/// The sum of some rows of terms, for one of the three parts of Karatsuba's product in Fp2.
fn sum_in_fp<L: Lanes>([left, left_times_xi, right]: [&Factor<L, 1>; 3], rows: &[Terms]) -> Wide<L, 1> {
    outlined!({
        let mut sum = Wide::zero();
        for terms in rows {
            let mut left = left.permute(terms.left);
            left.copy_lanes(terms.wrapped, &left_times_xi.permute(terms.left));
            sum.add_product(&left, &right.permute(terms.right));
            if terms.doubles {
                sum = sum + sum;
            }
        }
        sum
    })
}

impl<L: Lanes> SpreadFp12<L> {
    pub fn load(value: &blst_fp12) -> Self {
        let coefficients: [_; COEFFICIENTS] = std::array::from_fn(|power| coefficient(value, power));
        Self(Fp2::load(spread(&coefficients)))
    }

    pub fn store(&self) -> blst_fp12 {
        let mut value = blst_fp12::default();
        for (power, coefficient) in self.0.store().take(COEFFICIENTS).enumerate() {
            set_coefficient(&mut value, power, coefficient);
        }
        value
    }

    /// The value in one lane of `values`.
    pub fn from_lane(values: &Fp12<L>, lane: usize) -> Self {
        let mut spread = Fp2::zero();
        for (power, coefficient) in values.0.iter().enumerate() {
            spread.set_lane(power, coefficient, lane);
        }
        Self(spread)
    }

    /// The sum of at most six products.
    fn sum_of_terms(left: &Fp2<L>, right: &Fp2<L>, rows: &[Terms]) -> Self {
        outlined!({
            let left_times_xi = left.loose().times_xi().carry().karatsuba_terms();
            let left = left.karatsuba_terms();
            let right = right.karatsuba_terms();
            let sum = |part: usize| sum_in_fp([&left[part], &left_times_xi[part], &right[part]], rows);
            Self(Wide::karatsuba(&sum(0), &sum(1), &sum(2)).reduce())
        })
    }
}

impl<L: Lanes> Multiplicative for SpreadFp12<L> {
    fn multiply(&mut self, other: &Self) {
        *self = Self::sum_of_terms(&self.0, &other.0, &PRODUCT);
    }

    fn square(&mut self) {
        *self = Self::sum_of_terms(&self.0, &self.0, &SQUARE);
    }
}

impl<L: Lanes> Tower for SpreadFp12<L> {
    fn conjugate(self) -> Self {
        Self(Fp2::select(ODD, &self.0.negated(), &self.0))
    }

    fn frobenius(self) -> Self {
        Self(outlined!(self.0.loose().conjugate().carry()).mul(&Fp2::load(spread(&FROBENIUS))))
    }

    fn over_constant_term(self, divisor: &Self) -> Self {
        let constant = divisor.0.store().next().expect("there is a first lane");
        Self(self.0.mul(&Fp2::splat(&constant.inverse())))
    }

    /// Each of A, B and C is a + b·s, with a in one of the lanes 0 to 2 and b three lanes on. Its square is
    /// (a + b)(a + ξb) − (1 + ξ)ab + 2ab·s, so one product of vectors serves all three.
    fn cyclotomic_square(&mut self) {
        const LOWER: Mask = 0b111;
        const TIMES_S: Mask = 0b10;
        outlined!({
            let value = self.0.loose();
            let partner = self.0.permute([3, 4, 5, 0, 1, 2, 0, 0]).loose();
            let left = Loose::select(LOWER, value + partner, value);
            let right = Loose::select(LOWER, value + partner.times_xi(), partner);
            let products = left.carry().mul(&right.carry());

            // The powers 0 and 3 of w come from A², 2 and 5 from B², and 4 and 1 from s·C².
            let sums = products.permute([0, 0, 1, 0, 2, 0, 0, 0]).loose();
            let ab = products.permute([3, 5, 4, 3, 5, 4, 0, 0]).loose();
            let xi_ab = ab.times_xi();
            let constant = sums - ab - xi_ab;
            let linear = Loose::select(TIMES_S, xi_ab, ab).double();
            // At most 14 terms.
            let squares = Loose::select(ODD, linear, constant);
            let signed = Loose::select(ODD, value, -value);
            self.0 = (squares.triple() + signed.double()).reduce();
        })
    }
}
