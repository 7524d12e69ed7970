//! The operations of the back-end seam, and the sums built on them.

use rand::{Rng, RngExt, seq::IndexedRandom};

use super::oracle::{self, compress, in_group, on_curve, rng, small_order, sum, times};
use crate::{
    bls::{
        BackendChoice, KeyTable, MESSAGE_DST,
        blst_backend::Blst,
        coefficients::{CONDENSE_ABOVE, Coefficient, Halves, Quarters, Term, Weights, draw, scale, weighted_sums},
        columns::{STRIPE, column_sums},
        decode::{self, SUBSETS_FROM},
        equations::pairing_products,
        key_sums::key_sums,
        lists::{horner, list_sums},
    },
    kernel::{Backend, Curve, G1, G2, Pair, Point},
    protocol::Members,
};

on_each_backend!(
    decoding_matches_blst_at_every_length,
    one_small_order_signature_is_found_among_many,
    addition_is_complete,
    lists_of_any_lengths_match_plain_sums,
    column_sums_match_plain_sums,
    key_sums_of_a_set_split_between_threads_match_plain_sums,
    coefficients_scale_by_their_integers,
    hashes_match_blst_but_for_the_cofactor,
    pairing_is_bilinear_and_not_degenerate
);

const Z: u64 = 0xd201_0000_0001_0000;

/// A generator that yields these words.
struct Listed(std::vec::IntoIter<u64>);

impl rand::TryRng for Listed {
    type Error = std::convert::Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Self::Error> {
        unreachable!("coefficients and subsets take whole words")
    }

    fn try_next_u64(&mut self) -> Result<u64, Self::Error> {
        Ok(self.0.next().unwrap())
    }

    fn try_fill_bytes(&mut self, _: &mut [u8]) -> Result<(), Self::Error> {
        unreachable!("coefficients and subsets take whole words")
    }
}

/// Good points, each kind of bad encoding, and points of the curve outside the group, shuffled.
fn encodings<const D: usize>(rng: &mut impl Rng) -> Vec<[[u8; 48]; D]> {
    let (good, small) = (in_group::<D>(rng), small_order::<D>(rng));
    let mut all: Vec<_> = [small, sum([&good, &small]), on_curve(rng), Point::INFINITY].iter().map(compress).collect();
    all.extend((0..8).map(|_| oracle::encoding::<D>(rng)));
    all.extend((0..12).map(|_| compress(&in_group::<D>(rng))));
    all.extend((0..8).map(|flags| {
        let mut bytes = compress(&good);
        bytes[0][0] = bytes[0][0] & 0x1f | flags << 5;
        bytes
    }));
    // A second spelling of a good point, with p added to the real part of x.
    let modulus = "1a0111ea397fe69a4b1ba7b6434bacd764774b84f38512bf6730d2a0f6b0f6241eabfffeb153ffffb9feffffffffaaab";
    let has_room = |bytes: &[[u8; 48]; D]| bytes[D - 1][0] & 0x1f < 5;
    let (mut wrapped, mut carry) = (std::iter::repeat_with(|| compress(&in_group(rng))).find(has_room).unwrap(), false);
    for (byte, term) in wrapped[D - 1].iter_mut().zip(const_hex::decode(modulus).unwrap()).rev() {
        (*byte, carry) = byte.carrying_add(term, carry);
    }
    all.push(wrapped);
    rand::seq::SliceRandom::shuffle(&mut all[..], rng);
    all
}

fn decoding_matches_blst_at_every_length(choice: BackendChoice) {
    let (backend, mut rng) = (choice.arithmetic().unwrap(), rng(1));
    let keys: Vec<[u8; 48]> = bytemuck::cast_slice(&encodings::<1>(&mut rng)).to_vec();
    let signatures: Vec<[u8; 96]> = bytemuck::cast_slice(&encodings::<2>(&mut rng)).to_vec();
    let key = |bytes: &[u8; 48]| crate::bls::PublicKey::from_bytes(bytes).map(|key| key.point());
    let signature = |bytes: &[u8; 96]| crate::bls::Signature::from_bytes(bytes).map(|signature| signature.point());
    let expected: (Vec<_>, Vec<_>) = (keys.iter().map(key).collect(), signatures.iter().map(signature).collect());
    assert_eq!([keys.len(), expected.0.iter().flatten().count(), expected.1.iter().flatten().count()], [33, 14, 14]);
    for length in 0..=33 {
        assert_eq!(decode::keys(backend, &keys[..length]), expected.0[..length]);
        assert_eq!(decode::signatures(backend, &Vec::from_iter(&signatures[..length]), &mut rng), expected.1[..length]);
    }
}

fn one_small_order_signature_is_found_among_many(choice: BackendChoice) {
    let (backend, mut rng) = (choice.arithmetic().unwrap(), rng(2));
    let (small, good): (G2, Vec<G2>) = (small_order(&mut rng), (0..SUBSETS_FROM).map(|_| in_group(&mut rng)).collect());
    // The second pair of strays would cancel in a plain sum.
    for strays in [vec![], vec![(100, small)], vec![(0, small), (SUBSETS_FROM - 1, -&small)]] {
        let (mut points, mut expected) = (good.clone(), good.iter().copied().map(Some).collect::<Vec<_>>());
        strays.iter().for_each(|(at, stray)| (points[*at], expected[*at]) = (sum([&good[*at], stray]), None));
        let encoded: Vec<[u8; 96]> = points.iter().map(|point| bytemuck::cast(compress(point))).collect();
        assert_eq!(decode::signatures(backend, &Vec::from_iter(&encoded), &mut rng), expected);
    }
}

/// No choice of neighbouring subsets lets a stray of the least order cancel itself, and none of the 128 is ignored.
#[test]
fn each_of_128_random_bits_exposes_a_stray() {
    let stray = small_order::<2>(&mut rng(7));
    let exposes = |bits: u128| {
        let mut rng = Listed(vec![bits as u64, (bits >> 64) as u64].into_iter());
        Blst.in_group(&decode::random_sums(&Blst, &[&stray], &mut rng)).contains(&false)
    };
    assert!(!exposes(0));
    assert!((0..128).all(|place| (1..16).all(|bits: u128| exposes(bits.rotate_left(place)))));
}

/// Few distinct points, so that sums of them meet equal and opposite ones.
fn awkward_points<const D: usize>(rng: &mut impl Rng, count: usize) -> Vec<Point<D>> {
    let (a, b, small) = (in_group::<D>(rng), on_curve(rng), small_order(rng));
    let choices = [a, -&a, sum([&a, &a]), a.times_z_squared(), b, -&b, small, Point::INFINITY];
    (0..count).map(|_| choices[rng.random_range(0..choices.len())]).collect()
}

fn addition_is_complete(choice: BackendChoice) {
    fn on<const D: usize>(curve: &dyn Curve<D>) {
        let points = awkward_points::<D>(&mut rng(3), 200);
        for length in (0..=33).chain([100]) {
            let (left, right) = (&points[length..2 * length], &points[..length]);
            let sums = curve.add(left.iter().zip(right).map(Into::into).collect());
            assert!(sums.into_iter().eq(left.iter().zip(right).map(|(a, b)| sum([a, b]))));
        }
        for (length, doublings) in [(1, 1), (2, 1), (4, 2), (5, 0), (8, 1)] {
            let step = |total: Point<D>, next| sum([&times(&total, &[1 << doublings]), next]);
            let expected = points.chunks(length).map(|chain| chain.iter().fold(Point::INFINITY, step));
            assert!(horner(curve, &points, length, doublings).into_iter().eq(expected), "{length} points");
        }
    }
    on::<1>(choice.arithmetic().unwrap());
    on::<2>(choice.arithmetic().unwrap());
}

fn lists_of_any_lengths_match_plain_sums(choice: BackendChoice) {
    let (curve, mut rng): (&dyn Curve<1>, _) = (choice.arithmetic().unwrap(), rng(6));
    let mut points = awkward_points::<1>(&mut rng, 40);
    points.extend((0..360).map(|_| in_group::<1>(&mut rng)));
    let lengths = (0..70).chain([0, 1, 400, 2, 0, 129, 1]);
    let lists: Vec<Vec<_>> = lengths.map(|length| points.sample(&mut rng, length).collect()).collect();
    let expected: Vec<_> = lists.iter().map(|list| sum(list.iter().copied())).collect();
    assert_eq!(list_sums(curve, lists.clone()), expected);
    assert_eq!(curve.sums(&lists[60..].iter().map(Vec::as_slice).collect::<Vec<_>>(), 0), expected[60..]);
}

fn column_sums_match_plain_sums(choice: BackendChoice) {
    fn on<const D: usize>(curve: &dyn Curve<D>, rows: usize) {
        let mut rng = rng(rows as u64);
        let mut points = awkward_points::<D>(&mut rng, rows);
        let step = in_group(&mut rng);
        (2..rows).step_by(2).for_each(|at| points[at] = sum([&points[at - 2], &step]));
        // From windows of 2 columns to windows of 32, and stripes with only some of the points.
        let mut random =
            |rarity, rows| (0..rows).map(|_| (0..rarity).fold(!0, |all, _| all & rng.next_u64())).collect();
        let mut masks: Vec<Vec<u64>> = vec![random(3, rows), random(1, rows / 9), random(5, rows), random(4, rows / 2)];
        masks.extend([vec![1 << 63 | 1; rows / 3], vec![0; rows]]);
        let column = |at: usize| {
            sum(points.iter().zip(&masks[at / STRIPE]).filter(|row| row.1 >> (at % STRIPE) & 1 == 1).map(|row| row.0))
        };
        for stripes in [1, masks.len()] {
            let points: Vec<_> = masks[..stripes].iter().map(|masks| &points[..masks.len()]).collect();
            let sums = column_sums(curve, &points, |stripe, rows| masks[stripe][rows].to_vec());
            assert_eq!(sums, (0..stripes * STRIPE).map(column).collect::<Vec<_>>(), "{rows} rows");
        }
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    pool.install(|| [0, 1, 70, 4500].map(|rows| on::<1>(choice.arithmetic().unwrap(), rows)));
    on::<2>(choice.arithmetic().unwrap(), 300);
    // So many rows on one thread that its windows are not all summed together.
    if choice != BackendChoice::Portable {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        pool.install(|| on::<1>(choice.arithmetic().unwrap(), 20_000));
    }
}

fn key_sums_of_a_set_split_between_threads_match_plain_sums(choice: BackendChoice) {
    let mut rng = rng(8);
    let step = in_group::<1>(&mut rng);
    let keys: Vec<_> = std::iter::successors(Some(step), |key| Some(sum([key, &step]))).take(4501).collect();
    let table = KeyTable::new(&Blst, keys.clone());
    let subsets = [0.3, 0.0, 0.01, 1.0, 0.1].map(|share| {
        Members::from_indices(keys.len(), (0..keys.len() as u64).filter(|_| rng.random_bool(share))).unwrap()
    });
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let sums = pool.install(|| key_sums(choice.arithmetic().unwrap(), &subsets.each_ref().map(|each| (&table, each))));
    assert_eq!(sums, subsets.map(|subset| sum(subset.iter().map(|index| &keys[index]))));
}

fn coefficients_scale_by_their_integers(choice: BackendChoice) {
    fn on<W: Weights<D>, const D: usize>(curve: &dyn Curve<D>) {
        let mut rng = rng(4);
        let expected = |&(point, coefficient): &Term<D>| {
            // What each power of z is multiplied by.
            let mut integers = [0u64; 4];
            for bit in (0..64).filter(|bit| coefficient.get() >> bit & 1 == 1) {
                integers[bit % W::PARTS * 4 / W::PARTS] += 1 << (bit / W::PARTS);
            }
            let horner =
                |total, integer: &u64| sum([&times(&total, &Z.to_be_bytes()), &times(point, &integer.to_be_bytes())]);
            integers.iter().rfold(Point::INFINITY, horner)
        };
        let mut terms: Vec<_> = (0..140).map(|_| (in_group::<D>(&mut rng), draw(&mut rng))).collect();
        (terms[0].1, terms[1].1, terms[2].0) = (Coefficient::MIN, Coefficient::MAX, Point::INFINITY);
        (terms[3], terms[4]) = (terms[5], (-&terms[5].0, terms[5].1));
        let terms: Vec<_> = terms.iter().map(|(point, coefficient)| (point, *coefficient)).collect();
        let products = scale::<W, D>(curve, &terms);
        assert!(products.iter().copied().take(20).eq(terms.iter().take(20).map(expected)));
        let ranges = [3..5, 0..terms.len(), 0..0, 1..2, 3..20, 0..CONDENSE_ABOVE, 0..CONDENSE_ABOVE + 1];
        let sums = weighted_sums::<W, D>(curve, &ranges.clone().map(|range| &terms[range]));
        assert_eq!(sums, ranges.map(|range| sum(&products[range])));
    }
    let backend = choice.arithmetic().unwrap();
    on::<Halves, 1>(backend);
    on::<Halves, 2>(backend);
    on::<Quarters, 2>(backend);
}

#[test]
fn a_zero_coefficient_is_drawn_again() {
    assert_eq!(draw(&mut Listed(vec![0, 0, 1 << 63].into_iter())).get(), 1 << 63);
}

pub fn products_are_one(backend: &dyn Backend, products: Vec<Vec<Pair>>) -> Vec<bool> {
    pairing_products(backend, products).iter().map(|value| *value == Default::default()).collect()
}

/// A back end's hash as RFC 9380 gives it. The lanes leave out its last step (section G.3), a multiplication by
/// (z² + z − 1) − (z + 1)·ψ + 2ψ².
pub fn cleared(choice: BackendChoice, hash: &G2) -> G2 {
    if choice == BackendChoice::Blst {
        return *hash;
    }
    let (z, psi_squared) = (u128::from(Z), hash.times_z().times_z());
    let terms = [times(hash, &(z * z + z - 1).to_be_bytes()), times(&hash.times_z(), &(z + 1).to_be_bytes())];
    sum(terms.iter().chain([&psi_squared; 2]))
}

fn hashes_match_blst_but_for_the_cofactor(choice: BackendChoice) {
    let messages: Vec<_> = (0..33).map(|at| vec![at as u8; at * at]).collect();
    let messages: Vec<_> = messages.iter().map(Vec::as_slice).collect();
    let hashes = choice.arithmetic().unwrap().hash(&messages, MESSAGE_DST);
    assert!(hashes.iter().map(|hash| cleared(choice, hash)).eq(Blst.hash(&messages, MESSAGE_DST)));
    for length in [0, 1, 3, 4, 5, 8, 9, 17] {
        assert_eq!(choice.arithmetic().unwrap().hash(&messages[..length], MESSAGE_DST), hashes[..length]);
    }
}

fn pairing_is_bilinear_and_not_degenerate(choice: BackendChoice) {
    let mut rng = rng(5);
    let (keys, hashes): (Vec<G1>, Vec<G2>) =
        (0..12).map(|_| (in_group::<1>(&mut rng), in_group::<2>(&mut rng))).unzip();
    // Products of every length from 0, each balanced on one side or the other, and each again with a pair missing.
    let balanced = |count: usize| -> Vec<_> {
        match count % 2 {
            0 => keys[..count]
                .iter()
                .map(|&key| (key, hashes[count]))
                .chain([(-&sum(&keys[..count]), hashes[count])])
                .collect(),
            _ => hashes[..count]
                .iter()
                .map(|&hash| (keys[count], hash))
                .chain([(keys[count], -&sum(&hashes[..count]))])
                .collect(),
        }
    };
    let products = (0..12).flat_map(|count| [balanced(count), balanced(count)[1..].to_vec()]).collect();
    let expected: Vec<_> = (0..12).flat_map(|count| [true, count == 0]).collect();
    assert_eq!(products_are_one(choice.arithmetic().unwrap(), products), expected);
}
