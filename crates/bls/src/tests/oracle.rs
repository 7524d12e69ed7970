//! Curve arithmetic by blst's plainest functions, points that no honest signer makes, and randomness to order.

use std::sync::Mutex;

use blst::*;
use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha20Rng;

use crate::{
    Backend, Scheme, Stats,
    check::Context,
    kernel::{Arithmetic, G1, G2, Group},
    random::Random,
    threads::Threads,
};

/// The order of G1 and G2.
pub const ORDER: &str = "73eda753299d7d483339d80809a1d80553bda402fffe5bfeffffffff00000001";

pub fn rng(seed: u64) -> ChaCha20Rng {
    ChaCha20Rng::seed_from_u64(seed)
}

/// Seeded randomness.
pub struct Seeded(Mutex<ChaCha20Rng>);

impl Seeded {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(rng(seed)))
    }
}

impl Random for Seeded {
    fn words(&self, count: usize) -> Option<Vec<u64>> {
        let mut rng = self.0.lock().unwrap();
        Some((0..count).map(|_| rng.next_u64()).collect())
    }
}

/// These words, and then failure.
pub struct Listed(pub Mutex<Vec<u64>>);

impl Random for Listed {
    fn words(&self, count: usize) -> Option<Vec<u64>> {
        let mut words = self.0.lock().unwrap();
        (count <= words.len()).then(|| words.drain(..count).collect())
    }
}

/// What a [`Context`] borrows.
pub struct Bench<S: Scheme> {
    pub arithmetic: Arithmetic<S::KeyPoint, S::SignaturePoint>,
    pub random: Box<dyn Random>,
    stats: Stats,
}

impl<S: Scheme> Bench<S> {
    pub fn new(backend: Backend) -> Self {
        Self {
            arithmetic: backend.arithmetic::<S>().unwrap(),
            random: Box::new(Seeded::new(0)),
            stats: Stats::default(),
        }
    }

    /// A context on the threads of the current pool.
    pub fn context(&self) -> Context<'_, S> {
        let threads = rayon::current_thread_index().map_or(Threads::ONE, |_| Threads::of_current_pool());
        Context { arithmetic: &self.arithmetic, threads, random: &*self.random, stats: &self.stats }
    }
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

pub fn sum<'a, P: Group>(points: impl IntoIterator<Item = &'a P>) -> P {
    let mut result = *P::INFINITY;
    let output = &raw mut result;
    let points = points.into_iter().map(std::ptr::from_ref);
    // SAFETY: `P` is laid out as blst's affine point of its degree, and every pointer is to a live value.
    unsafe {
        if P::DEGREE == 1 {
            let mut total = blst_p1::default();
            points.for_each(|point| blst_p1_add_or_double_affine(&mut total, &{ total }, point.cast()));
            blst_p1_to_affine(output.cast(), &total);
        } else {
            let mut total = blst_p2::default();
            points.for_each(|point| blst_p2_add_or_double_affine(&mut total, &{ total }, point.cast()));
            blst_p2_to_affine(output.cast(), &total);
        }
    }
    result
}

/// The point times a big-endian integer, by doubling and adding, which holds for points of any order.
pub fn times<P: Group>(point: &P, integer: &[u8]) -> P {
    let bits = integer.iter().flat_map(|byte| (0..8).rev().map(move |bit| byte >> bit & 1 == 1));
    bits.fold(*P::INFINITY, |product, bit| sum([&product, &product].into_iter().chain(bit.then_some(point))))
}

pub fn times_hex<P: Group>(point: &P, integer: &str) -> P {
    times(point, &const_hex::decode(integer).unwrap())
}

pub fn compress<P: Group>(point: &P) -> Vec<u8> {
    let mut bytes = vec![0; P::BYTES];
    point.compress(&mut bytes);
    bytes
}

pub fn serialize<P: Group>(point: &P) -> Vec<u8> {
    match P::DEGREE {
        1 => min_pk::PublicKey::from(blst_p1_affine::from(bytemuck::cast::<P, G1>(*point))).serialize().to_vec(),
        _ => min_sig::PublicKey::from(blst_p2_affine::from(bytemuck::cast::<P, G2>(*point))).serialize().to_vec(),
    }
}

/// blst's checked decoding, which refuses infinity.
pub fn validate<P: Group>(bytes: &[u8]) -> Option<P> {
    Some(match P::DEGREE {
        1 => bytemuck::cast(G1::from(blst_p1_affine::from(min_pk::PublicKey::key_validate(bytes).ok()?))),
        _ => bytemuck::cast(G2::from(blst_p2_affine::from(min_sig::PublicKey::key_validate(bytes).ok()?))),
    })
}

/// Random bytes with the flags of a finite compressed point. About two in five are a point of the curve.
pub fn encoding<P: Group>(rng: &mut impl Rng) -> Vec<u8> {
    let mut bytes = vec![0; P::BYTES];
    rng.fill_bytes(&mut bytes);
    bytes[P::BYTES - 48] &= 0x1f;
    bytes[0] = bytes[0] & 0x1f | 0x80 | (rng.next_u32() as u8 & 0x20);
    bytes
}

/// A random point of the curve, which is outside the group.
pub fn on_curve<P: Group>(rng: &mut impl Rng) -> P {
    std::iter::repeat_with(|| P::deserialize(&encoding::<P>(rng))).flatten().next().unwrap()
}

pub fn in_group<P: Group>(rng: &mut impl Rng) -> P {
    P::blst().lift(&[], &[&rng.random::<[u8; 16]>()], b"test").hashes[0]
}

/// A point of each of the least orders that the curve has: 3 and 11 over Fp, and 13 over Fp2.
pub fn small_orders<P: Group>(rng: &mut impl Rng) -> Vec<P> {
    // The cofactors without their factors 3, 11² and 13².
    let rests: &[(u8, &str)] = match P::DEGREE {
        1 => &[(3, "13242eaac71ca0722eaae38e55558e39"), (11, "797dfbc5773068627ab75c63702343")],
        _ => &[(
            13,
            "08d5fc7522f6c4d5a3c5663541d68b60a5f9bdc250555d81be2a9b0c6483045a\
             5b213dcb71085945e0aef29c5e8629edf4046db800a8373336b3150941cfdd",
        )],
    };
    let mut points = Vec::new();
    for &(order, rest) in rests {
        let mut candidates = std::iter::repeat_with(|| times_hex(&times_hex(&on_curve::<P>(rng), ORDER), rest));
        let point = candidates.find(|point| !point.is_infinity()).unwrap();
        assert!(times(&point, &[order]).is_infinity());
        points.push(point);
    }
    points
}

/// Few distinct points, so that sums of them meet equal and opposite ones.
pub fn awkward<P: Group>(rng: &mut impl Rng, count: usize) -> Vec<P> {
    let a = in_group::<P>(rng);
    let b = on_curve::<P>(rng);
    let small = small_orders(rng)[0];
    let choices = [a, a.negated(), sum([&a, &a]), a.times_z_squared(), b, b.negated(), small, *P::INFINITY];
    (0..count).map(|_| choices[rng.random_range(0..choices.len())]).collect()
}

/// Distinct points of the group, cheaply.
pub fn multiples<P: Group>(rng: &mut impl Rng, count: usize) -> Vec<P> {
    let step = in_group::<P>(rng);
    std::iter::successors(Some(in_group(rng)), |point| Some(sum([point, &step]))).take(count).collect()
}
