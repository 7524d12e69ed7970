//! The seam's operations on the lanes `L`.

use std::{marker::PhantomData, sync::OnceLock};

use blst::blst_fp12;

use super::{
    Arithmetic, Chain, Curve, Group, Layout, Lifted, Pair, Pairing, Point, chains,
    constants::{G1_OVER_CLEARING, G2_OVER_CLEARING},
    final_exponentiation::final_exponentiations,
    lanes::Lanes,
    lift::lift,
    miller::{self, Walk},
    subgroup::in_group,
};

/// The caller must have found that the CPU has the instructions of `L`.
pub fn arithmetic<L: Lanes, const K: usize, const S: usize>() -> Arithmetic<Point<K>, Point<S>> {
    Arithmetic {
        keys: &Curves::<L>(PhantomData),
        signatures: &Curves::<L>(PhantomData),
        pairing: Box::new(Pairings::<L, K> { walks_of_minus_generator: OnceLock::new() }),
        costs: L::COSTS,
    }
}

struct Curves<L>(PhantomData<L>);

impl<L: Lanes, const D: usize> Curve<Point<D>> for Curves<L> {
    fn width(&self) -> usize {
        L::WIDTH
    }

    /// Halving a list in affine form takes an inversion, and saves half of its projective additions.
    fn few_points(&self) -> usize {
        2 * L::WIDTH * L::INVERSION / chains::projective_excess(D)
    }

    fn lift(&self, compressed: &[&[u8]], messages: &[&[u8]], tag: &[u8]) -> Lifted<Point<D>> {
        L::enter(|| lift::<L, D>(compressed, messages, tag))
    }

    fn in_group(&self, points: &[Point<D>]) -> Vec<bool> {
        L::enter(|| in_group::<L, D>(points))
    }

    fn sums(&self, chains: &[Chain<Point<D>>], doublings: usize) -> Vec<Point<D>> {
        L::enter(|| chains::sums::<L, D>(chains, doublings))
    }
}

struct Pairings<L, const K: usize> {
    /// Every equation pairs its signatures with this point.
    walks_of_minus_generator: OnceLock<Vec<Walk<L, K>>>,
}

impl<L: Lanes, const K: usize, const S: usize> Pairing<Point<K>, Point<S>> for Pairings<L, K> {
    /// The hashes lack the factor that clearing their cofactor would give them, so the generator is divided by it.
    fn generator(&self) -> Point<K> {
        if K == 1 { bytemuck::cast(G1_OVER_CLEARING) } else { bytemuck::cast(G2_OVER_CLEARING) }
    }

    fn best_layout(&self, products: &[&[Pair<Point<K>, Point<S>>]]) -> Layout {
        miller::best_layout::<L, K>(products.len(), products.iter().map(|pairs| pairs.len()).sum())
    }

    fn miller_loops(&self, layout: Layout, products: &[&[Pair<Point<K>, Point<S>>]]) -> Vec<blst_fp12> {
        L::enter(|| match layout {
            Layout::SideBySide => miller::side_by_side::<L, K, S>(products),
            Layout::Stretches => {
                let minus_generator = Pairing::<_, Point<S>>::generator(self).negated();
                let walks = self.walks_of_minus_generator.get_or_init(|| miller::walk(&[minus_generator]).collect());
                miller::in_stretches(products, &minus_generator, walks)
            }
        })
    }

    fn final_exponentiations(&self, products: &[blst_fp12]) -> Vec<blst_fp12> {
        L::enter(|| final_exponentiations::<L>(products))
    }
}
