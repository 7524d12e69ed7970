//! Miller loops with whole pairs in each lane, and keys in affine form.

use std::cmp::Reverse;

use blst::blst_fp12;

use super::{Corrections, Pair, Target, loops};
use crate::kernel::{
    Group, Point,
    affine::{Affine, Line, SLOPE, Step, TANGENT_INVERSE},
    constants::{Z, bits_below_highest},
    field::{Field, Fp},
    final_exponentiation::{Multiplicative, Tower},
    fp12::Fp12,
    lanes::{Lanes, PerLane},
    scale::Scale,
};

/// Keys are first mapped to (u²x, u³y), on the curve y² = x³ + u⁶b. There twice a tangent's intercept is
/// y − 6·(b/4)·4u⁶/2y. With this u, the raw 4u⁶/2y is the very inverse that the slope needs, so it takes no product.
const U: Scale = TANGENT_INVERSE.over(Scale::RAW).over(Scale::TWO.power(2)).root(6);

/// The map multiplies slopes by u and intercepts by u³. Intercepts are also raw, and doubled.
const CORRECTIONS: Corrections = Corrections::new(SLOPE.times(U), Scale::RAW.times(U.power(3)).times(Scale::TWO));

/// For each slice of pairs, the product of their Miller values. Long slices are cut into strands, to fill the lanes.
///
/// If it were inlined, its large frame would also lie on the stack while the other layout runs.
#[inline(never)]
pub fn side_by_side<L: Lanes, const K: usize, const S: usize>(products: &[&[Pair<K, S>]]) -> Vec<blst_fp12> {
    let strands = best_strands::<L, _>(products);
    let mut walkers = Walkers::<L, K, S>::new(&strands.iter().map(|strand| strand.pairs).collect::<Vec<_>>());
    let mut blocks = walkers.run_loop();
    if loops(K) == 2 {
        let raised_to_z = blocks.into_iter().map(|first| first.frobenius().conjugate());
        blocks = raised_to_z.zip(walkers.run_loop()).map(|(first, second)| first.times(&second)).collect();
    }

    let mut totals = vec![blst_fp12::default(); products.len()];
    for (strand, value) in strands.iter().zip(blocks.iter().flat_map(Fp12::store)) {
        totals[strand.product] *= value;
    }
    totals
}

/// Some of the pairs of one product, for one lane.
struct Strand<'a, T> {
    product: usize,
    pairs: &'a [T],
}

/// The products cut into strands, longest first, in whichever of a few ways takes the least work.
fn best_strands<'a, L: Lanes, T>(products: &[&'a [T]]) -> Vec<Strand<'a, T>> {
    let cut = |most: usize| {
        let mut strands = Vec::new();
        for (product, pairs) in products.iter().enumerate().filter(|(_, pairs)| !pairs.is_empty()) {
            let length = pairs.len().div_ceil(pairs.len().div_ceil(most));
            strands.extend(pairs.chunks(length).map(|pairs| Strand { product, pairs }));
        }
        strands.sort_by_key(|strand| Reverse(strand.pairs.len()));
        strands
    };
    // A vector of strands takes a row for each pair of its longest, and about one more for its squarings.
    let rows =
        |strands: &Vec<Strand<T>>| strands.iter().step_by(L::WIDTH).map(|first| first.pairs.len() + 1).sum::<usize>();
    let longest = products.iter().map(|pairs| pairs.len()).max().unwrap_or(0);
    (1..=L::WIDTH).map(|cuts| cut(longest.div_ceil(cuts))).min_by_key(rows).unwrap_or_default()
}

/// Keys on their way. A *block* is one strand for each lane, and a *row* is one pair of each strand in a block.
struct Walkers<L, const K: usize, const S: usize> {
    block_count: usize,
    /// For each row, its block.
    blocks: Vec<usize>,
    /// For each row, the multiple of the key reached so far.
    multiples: Vec<Affine<L, K>>,
    /// For each row, where its lines are evaluated.
    targets: Vec<Target<L, S>>,
}

impl<L: Lanes, const K: usize, const S: usize> Walkers<L, K, S> {
    /// The strands are ordered with the longest first.
    fn new(strands: &[&[Pair<K, S>]]) -> Self {
        let for_x = Fp::splat(const { &U.power(2).element() });
        let for_y = Fp::splat(const { &U.power(3).element() });
        let mut blocks = Vec::new();
        let mut multiples = Vec::new();
        let mut hashes = Vec::new();
        for (block, strands) in strands.chunks(L::WIDTH).enumerate() {
            for (row, filler) in strands[0].iter().enumerate() {
                // A lane without a pair walks another lane's key, and evaluates its lines at infinity.
                let pairs: PerLane<_> = std::array::from_fn(|lane| strands.get(lane)?.get(row));
                let mut key = Affine::zero();
                key.load(pairs.map(|pair| &pair.unwrap_or(filler).key));
                blocks.push(block);
                multiples.push(Affine { x: key.x.scale(&for_x), y: key.y.scale(&for_y) });
                hashes.push(pairs.map(|pair| pair.map_or(Point::INFINITY, |pair| &pair.hash)));
            }
        }
        let targets = Target::of_all(&hashes, &CORRECTIONS);
        Self { block_count: strands.len().div_ceil(L::WIDTH), blocks, multiples, targets }
    }

    /// Multiplies the keys by z, and gives each block's product of the Miller functions of z.
    fn run_loop(&mut self) -> Vec<Fp12<L>> {
        let bases = self.multiples.clone();
        let mut products = vec![Fp12::one(); self.block_count];
        for is_set in bits_below_highest(Z.into()) {
            products.iter_mut().for_each(Fp12::square);
            self.take(Step::Double, &mut products);
            if is_set {
                self.take(Step::Add(&bases), &mut products);
            }
        }
        products
    }

    /// Takes a step and multiplies in its lines. The multiples stay far below the group's order, so none is vertical.
    fn take(&mut self, step: Step<L, K>, products: &mut [Fp12<L>]) {
        let Self { blocks, multiples, targets, .. } = self;
        let mut slope_times_x = Field::zero();
        step.take(multiples, &[], &mut |Line { at, point, slope, inverse }| {
            let twice_intercept = outlined!(match step {
                Step::Double => (&point.y - inverse.loose().times_xi().double().triple()).carry(),
                Step::Add(_) => {
                    slope_times_x.set_shifted_product(slope, point.x.loose());
                    (&slope_times_x - &point.y).double().carry()
                }
            });
            targets[at].multiply(&mut products[blocks[at]], slope, &twice_intercept);
        });
    }
}
