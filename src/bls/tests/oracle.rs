//! Curve arithmetic by blst's plainest functions, and points that no honest signer makes.

use blst::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha20Rng;

use crate::{
    bls::blst_backend::Blst,
    kernel::{Compressed, Curve, Point},
};

/// The order of G1 and G2.
const ORDER: &str = "73eda753299d7d483339d80809a1d80553bda402fffe5bfeffffffff00000001";

pub fn rng(seed: u64) -> ChaCha20Rng {
    ChaCha20Rng::seed_from_u64(seed)
}

/// Evaluates `$body` with the names bound to blst's types and functions for the curve of degree `D`.
macro_rules! with_blst {
    (|$jacobian:ident, $add:ident, $to_affine:ident, $compress:ident| $body:expr) => {
        // SAFETY: `Point<D>` is laid out as blst's affine point, and every pointer is to a live value of its type.
        #[allow(unused_variables, reason = "each caller needs only some of the names")]
        unsafe {
            if D == 1 {
                let ($jacobian, $add) = (blst_p1::default(), blst_p1_add_or_double_affine);
                let ($to_affine, $compress) = (blst_p1_to_affine, blst_p1_affine_compress);
                $body
            } else {
                let ($jacobian, $add) = (blst_p2::default(), blst_p2_add_or_double_affine);
                let ($to_affine, $compress) = (blst_p2_to_affine, blst_p2_affine_compress);
                $body
            }
        }
    };
}

pub fn sum<'a, const D: usize>(points: impl IntoIterator<Item = &'a Point<D>>) -> Point<D> {
    let mut result = Point::INFINITY;
    with_blst!(|zero, add, to_affine, compress| {
        let mut total = zero;
        points.into_iter().for_each(|point| add(&mut total, &{ total }, std::ptr::from_ref(point).cast()));
        to_affine((&raw mut result).cast(), &total);
    });
    result
}

/// The point times a big-endian integer, by doubling and adding, which holds for points of any order.
pub fn times<const D: usize>(point: &Point<D>, integer: &[u8]) -> Point<D> {
    let bits = integer.iter().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1 == 1));
    bits.fold(Point::INFINITY, |product, bit| sum([&product, &product].into_iter().chain(bit.then_some(point))))
}

pub fn times_hex<const D: usize>(point: &Point<D>, integer: &str) -> Point<D> {
    times(point, &const_hex::decode(integer).unwrap())
}

pub fn compress<const D: usize>(point: &Point<D>) -> Compressed<D> {
    let mut bytes = [[0; 48]; D];
    with_blst!(|zero, add, to_affine, compress| compress(bytes.as_mut_ptr().cast(), std::ptr::from_ref(point).cast()));
    bytes
}

/// Random bytes with the flags of a finite compressed point. About two in five are a point of the curve.
pub fn encoding<const D: usize>(rng: &mut impl Rng) -> Compressed<D> {
    let mut bytes = [[0; 48]; D];
    rng.fill_bytes(bytes.as_flattened_mut());
    bytes[D - 1][0] &= 0x1f;
    bytes[0][0] = bytes[0][0] & 0x1f | 0x80 | (rng.next_u32() as u8 & 0x20);
    bytes
}

/// A random point of the curve, which is outside the group.
pub fn on_curve<const D: usize>(rng: &mut impl Rng) -> Point<D> {
    std::iter::repeat_with(|| Blst.decompress(&[encoding(rng)])[0]).flatten().next().unwrap()
}

pub fn in_group<const D: usize>(rng: &mut impl Rng) -> Point<D> {
    let secret = crate::bls::SecretKey::from_seed(&rand::RngExt::random(rng));
    if D == 1 { bytemuck::cast(secret.public_key().point()) } else { bytemuck::cast(secret.sign(b"").point()) }
}

/// A point of the least order that the curve has: 3 over Fp, 13 over Fp2.
pub fn small_order<const D: usize>(rng: &mut impl Rng) -> Point<D> {
    // The cofactors without their factors 3 and 13².
    let rest = [
        "13242eaac71ca0722eaae38e55558e39",
        "08d5fc7522f6c4d5a3c5663541d68b60a5f9bdc250555d81be2a9b0c6483045a\
         5b213dcb71085945e0aef29c5e8629edf4046db800a8373336b3150941cfdd",
    ][D - 1];
    let candidates = std::iter::repeat_with(|| times_hex(&times_hex(&on_curve(rng), ORDER), rest));
    let point = candidates.into_iter().find(|point| !point.is_infinity()).unwrap();
    assert!(times(&point, &[[3, 13][D - 1]]).is_infinity());
    point
}
