//! The back end on blst, one value at a time.

use blst::*;

use crate::kernel::{Backend, Compressed, Curve, G1, G2, Pair, Point};

pub struct Blst;

impl<const D: usize> Curve<D> for Blst {
    fn decompress(&self, encoded: &[Compressed<D>]) -> Vec<Option<Point<D>>> {
        let decompress = |encoded: &Compressed<D>| {
            let mut point = Point::<D>::INFINITY;
            let (output, input) = (&raw mut point, encoded.as_flattened().as_ptr());
            // SAFETY: `Point<1>` and `Point<2>` are laid out as blst's affine points, and blst reads 48·D bytes.
            let status = unsafe {
                if D == 1 { blst_p1_uncompress(output.cast(), input) } else { blst_p2_uncompress(output.cast(), input) }
            };
            (status == BLST_ERROR::BLST_SUCCESS && !point.is_infinity()).then_some(point)
        };
        encoded.iter().map(decompress).collect()
    }

    fn in_group(&self, points: &[Point<D>]) -> Vec<bool> {
        // SAFETY: `Point<1>` and `Point<2>` are laid out as blst's affine points.
        let in_group = |point: *const Point<D>| unsafe {
            if D == 1 { blst_p1_affine_in_g1(point.cast()) } else { blst_p2_affine_in_g2(point.cast()) }
        };
        points.iter().map(|point| in_group(point)).collect()
    }
}

impl Backend for Blst {
    fn width(&self) -> usize {
        1
    }

    fn hash(&self, messages: &[&[u8]], dst: &[u8]) -> Vec<G2> {
        let hash = |message: &&[u8]| {
            let (mut point, none) = (blst_p2::default(), std::ptr::null());
            // SAFETY: each pointer and length are those of a slice, or null and zero.
            unsafe { blst_hash_to_g2(&mut point, message.as_ptr(), message.len(), dst.as_ptr(), dst.len(), none, 0) };
            point
        };
        let hashes: Vec<_> = messages.iter().map(hash).collect();
        if hashes.is_empty() {
            return Vec::new();
        }
        p2_affines::from(&hashes).as_slice().iter().map(|&point| point.into()).collect()
    }

    fn generator(&self) -> G1 {
        // SAFETY: a constant of blst's, which nothing writes.
        unsafe { BLS12_381_G1 }.into()
    }

    fn miller_loops(&self, products: &[&[Pair]]) -> Vec<blst_fp12> {
        let product = |pairs: &&[Pair]| {
            let (keys, hashes): (Vec<blst_p1_affine>, Vec<blst_p2_affine>) =
                pairs.iter().map(|&(key, hash)| (blst_p1_affine::from(key), blst_p2_affine::from(hash))).unzip();
            if pairs.is_empty() { blst_fp12::default() } else { blst_fp12::miller_loop_n(&hashes, &keys) }
        };
        products.iter().map(product).collect()
    }

    fn final_exponentiations(&self, products: &[blst_fp12]) -> Vec<blst_fp12> {
        products.iter().map(blst_fp12::final_exp).collect()
    }
}
