//! The twisted ate pairing (Hess, Smart and Vercauteren, ePrint 2006/110), whose Miller loop walks the G1 point.
//!
//! Its value depends only on the G2 component of the other point, so hashes need no cofactor clearing. It is a fixed
//! power of blst's pairing, coprime to the group's order: a product of either is one exactly if that of the other is.

use std::sync::LazyLock;

use blst::blst_fp12;

use super::{
    Element, Pair, Z,
    curve::{Line, RawPoint, follow},
    field::{Fp, Fp2},
    fp12::Fp12,
    lanes::{Lanes, mask_of, spread},
};

/// The bits of z below its highest, from the top.
fn bits_of_z() -> impl Iterator<Item = bool> {
    (0..Z.ilog2()).rev().map(|bit| Z >> bit & 1 == 1)
}

/// What a pair's x, y, −X/Y and 1/Y are multiplied by, where (x, y) is the G1 point and (X, Y) the other.
///
/// The first two map the curve to y² = x³ + 2^80, on which a tangent's intercept follows from its run's inverse without
/// a product. The others are that map's 2^−13 and 2^−39, times the 2^16 and 2^31 that slopes and intercepts lack, times
/// the 1/2R that [`Fp12::mul_by_line`] asks for.
static FACTORS: LazyLock<[Element<1>; 4]> =
    LazyLock::new(|| [26, 39, 16 - 13 - 417, 31 - 39 - 417].map(Element::power_of_two));

/// Miller loops in progress. A block is one product for each lane, and a row is one pair of each product in a block.
struct Loops<L> {
    /// For each block, its products so far.
    products: Vec<Fp12<L>>,
    /// For each row, its block.
    blocks: Vec<usize>,
    /// For each row, the multiple of the G1 point reached so far.
    multiples: Vec<RawPoint<L, 1>>,
    /// For each row, −X/Y and 1/Y. A lane without a pair has zeros, so its lines are in Fp and count for nothing.
    targets: Vec<[Fp2<L>; 2]>,
}

impl<L: Lanes> Loops<L> {
    fn new(products: &[&[Pair]]) -> Self {
        let [for_x, for_y, for_slope, for_intercept] = FACTORS.each_ref().map(Fp::<L>::splat);
        let (mut blocks, mut multiples, mut xs, mut ys) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut idle = Vec::new();
        for (block, lanes) in products.chunks(L::WIDTH).enumerate() {
            let longest = lanes.iter().max_by_key(|pairs| pairs.len()).copied().unwrap_or_default();
            for (row, filler) in longest.iter().enumerate() {
                let pairs = spread(lanes).map(|pairs| pairs.get(row));
                idle.push(mask_of(|lane| pairs[lane].is_none()));
                let (pairs, mut point) = (pairs.map(|pair| pair.unwrap_or(filler)), RawPoint::zero());
                point.load(pairs.map(|pair| &pair.0));
                blocks.push(block);
                multiples.push(RawPoint { x: point.x.mul(&for_x), y: point.y.mul(&for_y) });
                xs.push(Fp2::load(pairs.map(|pair| pair.1.x())));
                ys.push(Fp2::load(pairs.map(|pair| pair.1.y())));
            }
        }
        Fp2::invert_all(&mut ys);
        let target = |((x, inverse), idle): ((&Fp2<L>, &Fp2<L>), _)| {
            let inverse = Fp2::select(idle, &Fp2::zero(), inverse);
            [outlined!((-x.loose()).carry()).mul(&inverse).scale(&for_slope), inverse.scale(&for_intercept)]
        };
        let targets = xs.iter().zip(&ys).zip(idle).map(target).collect();
        Self { products: vec![Fp12::one(); products.len().div_ceil(L::WIDTH)], blocks, multiples, targets }
    }

    /// Adds `others` to the multiples, or doubles them, and multiplies in the lines. The multiples stay far below the
    /// group's order, so no line is vertical.
    fn step(&mut self, others: Option<&[RawPoint<L, 1>]>) {
        let Self { products, blocks, multiples, targets } = self;
        let (mut product, mut line) = (Fp::zero(), [Fp2::zero(); 2]);
        // The line Y − λX + μ at the untwisted point (X/w², Y/w³), times w³/Y, which the final exponentiation removes,
        // is 1 − λ·(X/Y)·w + μ·(1/Y)·w³. Its intercept μ is λx − y, which for a tangent is y/2 − 3·2^80/2y.
        follow(multiples, others, &[], &mut |Line { at, point, slope, inverse }| {
            outlined!({
                let twice_intercept = if others.is_some() {
                    product.set_shifted_product(slope, point.x.loose());
                    (&product - &point.y).double()
                } else {
                    &point.y - inverse.loose().double().triple()
                };
                line[0].set_scaled(&targets[at][0], slope);
                line[1].set_scaled(&targets[at][1], &twice_intercept.carry());
            });
            products[blocks[at]].mul_by_line(&line[0], &line[1]);
        });
    }

    /// From the Miller function of n and the multiple n·P, makes those of z·n: f(zn, P) = f(n, P)^z · f(z, n·P).
    fn multiply_by_z(&mut self) {
        let (bases, start) = (self.multiples.clone(), self.products.clone());
        for bit in bits_of_z() {
            self.products.iter_mut().for_each(Fp12::square);
            self.step(None);
            if bit {
                self.products.iter_mut().zip(&start).for_each(|(product, start)| *product = product.mul(start));
                self.step(Some(&bases));
            }
        }
    }
}

/// For each slice of pairs, the product of their Miller functions of z².
pub fn miller_loops<L: Lanes>(products: &[&[Pair]]) -> Vec<blst_fp12> {
    let mut loops = Loops::<L>::new(products);
    loops.multiply_by_z();
    loops.multiply_by_z();
    loops.products.iter().flat_map(Fp12::store).take(products.len()).collect()
}

/// Raises to the power 3·(p^12 − 1)/r.
pub fn final_exponentiation<L: Lanes>(value: &Fp12<L>) -> Fp12<L> {
    let unitary = value.conjugate().mul(&value.inverse());
    let f = unitary.frobenius().frobenius().mul(&unitary);
    // What is left is 3·(p⁴ − p² + 1)/r = (x − 1)²·(x + p)·(x² + p² − 1) + 3 with x = −z (Hayashida, Hayasaka and
    // Teruya, ePrint 2020/875).
    let to_x = |base: &Fp12<L>| {
        let mut power = *base;
        for bit in bits_of_z() {
            power.cyclotomic_square();
            if bit {
                power = power.mul(base);
            }
        }
        power.conjugate()
    };
    let to_x_minus_one = |base: &Fp12<L>| to_x(base).mul(&base.conjugate());
    let a = to_x_minus_one(&to_x_minus_one(&f));
    let b = to_x(&a).mul(&a.frobenius());
    let c = to_x(&to_x(&b)).mul(&b.frobenius().frobenius()).mul(&b.conjugate());
    c.mul(&f).mul(&f).mul(&f)
}
