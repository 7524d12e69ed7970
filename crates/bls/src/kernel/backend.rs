//! The seam between arithmetic and strategy: operations on slices, each on the calling thread, and their
//! implementation on the lanes.

use std::{marker::PhantomData, sync::LazyLock};

use blst::blst_fp12;

use super::{
    Compressed, Element, G1, G2, Pair, Point,
    chains::{Chain, lane_sums, scalar_sums},
    fp12::Fp12,
    hash::{hash_to_field, map_to_curve},
    lanes::{Lanes, Portable, lanes_of, spread},
    pairing::{final_exponentiation, miller_loops},
    roots::decompress,
    subgroup::in_group,
};

/// Operations on the points of one curve.
pub trait Curve<const D: usize>: Sync {
    /// Decodes points of the curve. Infinity, and anything but a canonical encoding, give `None`; a point outside the
    /// group may too.
    fn decompress(&self, encoded: &[Compressed<D>]) -> Vec<Option<Point<D>>>;

    /// Whether each finite point of the curve is in G1 or G2.
    fn in_group(&self, points: &[Point<D>]) -> Vec<bool>;

    /// The sum of each chain of any points, which is fastest for several hundred chains, longest first.
    ///
    /// The running sum is doubled `doublings` times before each further point is added, as in Horner's rule. Unless
    /// that is zero, the chains must be of one length.
    fn sums(&self, chains: &[Chain<D>], doublings: usize) -> Vec<Point<D>> {
        scalar_sums(chains, doublings)
    }

    /// The sum of each two points.
    fn add(&self, pairs: Vec<[&Point<D>; 2]>) -> Vec<Point<D>> {
        self.sums(&pairs.iter().map(|pair| &pair[..]).collect::<Vec<_>>(), 0)
    }
}

/// All the arithmetic that verification needs. Hashes, Miller values and pairings mean something only to the back end
/// that made them; other points are the same for all.
pub trait Backend: Curve<1> + Curve<2> {
    /// How many values one pass works on. Fewer cost as much.
    fn width(&self) -> usize;

    /// A point for each message, such that e(key, point) = e([`Backend::generator`], the key's signature of it).
    fn hash(&self, messages: &[&[u8]], dst: &[u8]) -> Vec<G2>;

    /// The point that signatures are paired with.
    fn generator(&self) -> G1;

    /// For each slice, the product of its pairs' Miller values. All points are finite, and the first of a pair is in
    /// G1. The second is in G2, or is made from this back end's hashes.
    fn miller_loops(&self, products: &[&[Pair]]) -> Vec<blst_fp12>;

    /// The product of pairings that each product of Miller values stands for.
    fn final_exponentiations(&self, products: &[blst_fp12]) -> Vec<blst_fp12>;
}

struct Kernel<L>(PhantomData<L>);

/// The kernel on AVX-512 IFMA, if this CPU has it.
pub fn ifma() -> Option<&'static dyn Backend> {
    #[cfg(target_arch = "x86_64")]
    if super::lanes::Ifma::is_detected() {
        return Some(&Kernel::<super::lanes::Ifma>(PhantomData));
    }
    None
}

/// The kernel on AVX2 with fused multiply-add, if this CPU has them.
pub fn avx2() -> Option<&'static dyn Backend> {
    #[cfg(target_arch = "x86_64")]
    if super::lanes::Avx2::is_detected() {
        return Some(&Kernel::<super::lanes::Avx2>(PhantomData));
    }
    None
}

/// The kernel on plain integers, which asserts the bounds of every limb.
pub fn portable() -> &'static dyn Backend {
    &Kernel::<Portable>(PhantomData)
}

impl<L: Lanes, const D: usize> Curve<D> for Kernel<L> {
    fn decompress(&self, encoded: &[Compressed<D>]) -> Vec<Option<Point<D>>> {
        decompress::<L, D>(encoded)
    }

    fn in_group(&self, points: &[Point<D>]) -> Vec<bool> {
        let image = |point: &Point<D>| match D {
            1 => point.times_z_squared(),
            _ => bytemuck::cast(bytemuck::cast_ref::<_, G2>(point).times_z()),
        };
        let images: Vec<_> = points.iter().map(image).collect();
        let test = |(points, images)| lanes_of::<L>(in_group::<L, D>(spread(points), spread(images)));
        points.chunks(L::WIDTH).zip(images.chunks(L::WIDTH)).flat_map(test).take(points.len()).collect()
    }

    fn sums(&self, chains: &[Chain<D>], doublings: usize) -> Vec<Point<D>> {
        lane_sums::<L, D>(chains, doublings)
    }
}

impl<L: Lanes> Backend for Kernel<L> {
    fn width(&self) -> usize {
        L::WIDTH
    }

    fn hash(&self, messages: &[&[u8]], dst: &[u8]) -> Vec<G2> {
        let us: Vec<_> = messages.iter().flat_map(|message| hash_to_field(message, dst)).collect();
        self.add(map_to_curve::<L>(&us).as_chunks().0.iter().map(<[G2; 2]>::each_ref).collect())
    }

    /// Clearing the cofactor multiplies a hash's G2 component by h = 4z² + 2z − 1. The hashes here lack that factor, so
    /// the generator is divided by it.
    fn generator(&self) -> G1 {
        static GENERATOR_OVER_H: LazyLock<G1> = LazyLock::new(|| {
            let x = "13f8a03cc1290aaabf0310d4f8a6f82f609f817b48e9624037691478da6330591b7033fbe70e43fed25305d2b0a09bb8";
            let y = "0a412a5118e01a585b93a91cf50a959d22690a56b473a7e48f27a91cbdcd19f9b369a58429ea9b18b3663b2d99d54404";
            Point([x, y].map(|hex| Element::from_hex([hex])))
        });
        *GENERATOR_OVER_H
    }

    fn miller_loops(&self, products: &[&[Pair]]) -> Vec<blst_fp12> {
        miller_loops::<L>(products)
    }

    fn final_exponentiations(&self, products: &[blst_fp12]) -> Vec<blst_fp12> {
        let raise = |chunk| final_exponentiation(&Fp12::<L>::load(spread(chunk))).store();
        products.chunks(L::WIDTH).flat_map(raise).take(products.len()).collect()
    }
}
