//! Decoding, hashing and pairing. Each scheme tests the curve of its signatures, so the two cover both curves.

use std::{borrow::Cow, sync::Mutex};

use rand::{Rng, seq::SliceRandom};

use super::oracle::{self, Bench, Listed, compress, in_group, multiples, on_curve, rng, small_orders, sum, times};
use crate::{
    Backend, Fault, Scheme,
    check::decode::{self, subsets_from},
    input::Input,
    kernel::{G1, G2, Group, Layout, Pair},
    random::Random,
    self_test::agrees_with_blst,
    sums::Adder,
    threads::Threads,
};

on_each_backend!(
    the_self_test_passes,
    decoding_matches_blst_at_every_length,
    an_x_with_no_point_does_not_decompress,
    a_stray_of_small_order_is_found_among_many,
    hashes_match_blst_but_for_the_cofactor,
    both_layouts_give_one_bilinear_pairing
);

pub const Z: u64 = 0xd201_0000_0001_0000;

fn the_self_test_passes<S: Scheme>(backend: Backend) {
    let mut arithmetic = Bench::<S>::new(backend).arithmetic;
    assert!(agrees_with_blst::<S>(&arithmetic));
    // Another back end's pairing does not go with these hashes.
    let other = if backend == Backend::Blst { Backend::Portable } else { Backend::Blst };
    arithmetic.pairing = Bench::<S>::new(other).arithmetic.pairing;
    assert!(!agrees_with_blst::<S>(&arithmetic));
}

fn decoded<S: Scheme>(bench: &Bench<S>, encodings: &[Vec<u8>]) -> Vec<Result<S::SignaturePoint, Fault>> {
    let inputs: Vec<_> = encodings.iter().map(|bytes| Input::Encoded(Cow::Borrowed(bytes))).collect();
    decode::points(bench.context().signatures(), &*bench.random, &inputs.iter().collect::<Vec<_>>())
}

/// Good points, each kind of bad encoding, and points of the curve outside the group, shuffled.
fn encodings<P: Group>(rng: &mut impl Rng) -> Vec<Vec<u8>> {
    let good = in_group::<P>(rng);
    let small = small_orders::<P>(rng)[0];
    let odd = [good, small, sum([&good, &small]), on_curve(rng), *P::INFINITY];
    let mut all: Vec<_> = odd.iter().flat_map(|point| [compress(point), oracle::serialize(point)]).collect();
    all.extend((0..8).map(|_| oracle::encoding::<P>(rng)));
    all.extend(multiples::<P>(rng, 12).iter().map(compress));
    for flags in 0..8 {
        for mut bytes in [compress(&good), oracle::serialize(&good)] {
            bytes[0] = bytes[0] & 0x1f | flags << 5;
            all.push(bytes);
        }
    }
    all.extend([Vec::new(), compress(&good)[1..].to_vec(), [compress(&good), vec![0]].concat()]);

    // A second spelling of a good point, with p added to the real part of x.
    let modulus = "1a0111ea397fe69a4b1ba7b6434bacd764774b84f38512bf6730d2a0f6b0f6241eabfffeb153ffffb9feffffffffaaab";
    let has_room = |bytes: &Vec<u8>| bytes[P::BYTES - 48] & 0x1f < 5;
    let mut wrapped = std::iter::repeat_with(|| compress(&in_group::<P>(rng))).find(has_room).unwrap();
    let mut carry = false;
    for (byte, term) in wrapped[P::BYTES - 48..].iter_mut().zip(const_hex::decode(modulus).unwrap()).rev() {
        (*byte, carry) = byte.carrying_add(term, carry);
    }
    all.push(wrapped);
    all.shuffle(rng);
    all
}

fn decoding_matches_blst_at_every_length<S: Scheme>(backend: Backend) {
    let bench = Bench::<S>::new(backend);
    let encodings = encodings::<S::SignaturePoint>(&mut rng(1));
    let expected: Vec<_> = encodings.iter().map(|bytes| Input::Encoded(Cow::Borrowed(bytes)).in_group()).collect();
    assert!(expected.iter().map(|point| point.ok()).eq(encodings.iter().map(|bytes| oracle::validate(bytes))));
    let count = |fault| expected.iter().filter(|point| point.err() == fault).count();
    assert_eq!([count(None), count(Some(Fault::Infinity))], [17, 2]);
    assert!(count(Some(Fault::NotInGroup)) >= 6 && count(Some(Fault::BadEncoding)) >= 17);
    for length in (0..20).chain([33, encodings.len()]) {
        assert_eq!(decoded(&bench, &encodings[..length]), expected[..length]);
    }
}

/// The test of the group would refuse these too, but sums of many points are taken before it.
fn an_x_with_no_point_does_not_decompress<S: Scheme>(backend: Backend) {
    let encoding = |x: u8| [&[0x80], &[0; 94][..S::SignaturePoint::BYTES - 2], &[x]].concat();
    let encodings: Vec<_> = (0..16).map(encoding).collect();
    let encodings: Vec<_> = encodings.iter().map(Vec::as_slice).collect();
    let expected = S::SignaturePoint::blst().lift(&encodings, &[], &[]).points;
    assert!((1..16).contains(&expected.iter().flatten().count()));
    assert_eq!(
        Bench::<S>::new(backend).arithmetic.signatures.lift(&encodings, &[b"beside"], b"a hash").points,
        expected
    );
}

fn a_stray_of_small_order_is_found_among_many<S: Scheme>(backend: Backend) {
    let bench = Bench::<S>::new(backend);
    let mut rng = rng(2);
    let good = multiples::<S::SignaturePoint>(&mut rng, subsets_from::<S::SignaturePoint>());
    let mut cases = vec![vec![]];
    for small in small_orders::<S::SignaturePoint>(&mut rng) {
        // The second pair would cancel in a plain sum.
        cases.extend([vec![(100, small)], vec![(0, small), (good.len() - 1, small.negated())]]);
    }
    for strays in cases {
        let mut inputs: Vec<_> = good.iter().copied().map(Input::Unchecked).collect();
        let mut expected: Vec<_> = good.iter().copied().map(Ok).collect();
        for (at, stray) in strays {
            inputs[at] = Input::Unchecked(sum([&good[at], &stray]));
            expected[at] = Err(Fault::NotInGroup);
        }
        let inputs: Vec<_> = inputs.iter().collect();
        assert_eq!(decode::points(bench.context().signatures(), &*bench.random, &inputs), expected);
    }
}

/// No choice of neighbouring subsets lets a stray of a small order cancel itself, and none of the 128 is ignored. This
/// fails if G1's subsets are tested three at a time, as G2's are.
#[test]
fn each_of_128_random_bits_exposes_a_stray() {
    fn on<P: Group>() {
        let adder = Adder { curve: P::blst(), threads: Threads::ONE };
        for stray in small_orders::<P>(&mut rng(7)) {
            let exposes = |bits: u128| {
                let random = Listed(Mutex::new(vec![bits as u64, (bits >> 64) as u64]));
                adder.curve.in_group(&decode::random_sums(adder, &random, &[&stray]).unwrap()).contains(&false)
            };
            assert!(!exposes(0));
            assert!((0..128).all(|place| (1..16).all(|bits: u128| exposes(bits.rotate_left(place)))));
        }
    }
    on::<G1>();
    on::<G2>();
}

#[test]
fn a_zero_coefficient_is_drawn_again() {
    let random = Listed(Mutex::new(vec![0, 5, 0, 1 << 63]));
    assert!(random.coefficients(2).unwrap().into_iter().map(u64::from).eq([5, 1 << 63]));
}

/// A back end's hash as RFC 9380 gives it. The lanes leave out its last step, a multiplication by z + 1 in G1, and by
/// (z² + z − 1) − (z + 1)·ψ + 2ψ² in G2 (section G.3).
fn cleared<P: Group>(backend: Backend, hash: &P) -> P {
    let z = u128::from(Z);
    if backend == Backend::Blst {
        return *hash;
    }
    if P::DEGREE == 1 {
        return times(hash, &(z + 1).to_be_bytes());
    }
    let psi_squared = hash.endomorphism().endomorphism();
    let terms = [times(hash, &(z * z + z - 1).to_be_bytes()), times(&hash.endomorphism(), &(z + 1).to_be_bytes())];
    sum(terms.iter().chain([&psi_squared; 2]))
}

fn hashes_match_blst_but_for_the_cofactor<S: Scheme>(backend: Backend) {
    let curve = Bench::<S>::new(backend).arithmetic.signatures;
    let messages: Vec<_> = (0..17).map(|at| vec![at as u8; at * at]).collect();
    let messages: Vec<_> = messages.iter().map(Vec::as_slice).collect();
    let hashes = curve.lift(&[], &messages, S::MESSAGE_TAG).hashes;
    let expected = S::SignaturePoint::blst().lift(&[], &messages, S::MESSAGE_TAG).hashes;
    assert!(hashes.iter().map(|hash| cleared(backend, hash)).eq(expected.iter().copied()));

    let compressed: Vec<_> = expected.iter().map(compress).collect();
    let compressed: Vec<_> = compressed.iter().map(Vec::as_slice).collect();
    for length in [0, 1, 2, 3, 4, 5, 9] {
        let lifted = curve.lift(&compressed[..length], &messages[..length], S::MESSAGE_TAG);
        assert_eq!(lifted.hashes, hashes[..length]);
        assert!(lifted.points.into_iter().flatten().eq(expected[..length].iter().copied()));
    }
}

fn both_layouts_give_one_bilinear_pairing<S: Scheme>(backend: Backend) {
    let pairing = Bench::<S>::new(backend).arithmetic.pairing;
    let mut rng = rng(5);
    let mut keys = multiples::<S::KeyPoint>(&mut rng, 43);
    keys[1] = pairing.generator().negated();
    let hashes = multiples::<S::SignaturePoint>(&mut rng, 43);
    // A product that is balanced on one side or the other.
    let balanced = |count: usize| -> Vec<_> {
        if count.is_multiple_of(2) {
            let all = keys[..count].iter().copied().chain([sum(&keys[..count]).negated()]);
            all.map(|key| Pair { key, hash: hashes[count] }).collect()
        } else {
            let all = hashes[..count].iter().copied().chain([sum(&hashes[..count]).negated()]);
            all.map(|hash| Pair { key: keys[count], hash }).collect()
        }
    };
    let values = |layout, products: &[&[_]]| pairing.final_exponentiations(&pairing.miller_loops(layout, products));
    // From keys that share the lanes, to more loops than share their squarings.
    for count in [1, 2, 3, 4, 9, 42] {
        let pairs = balanced(count);
        // Then the same with a pair missing, and nothing at all.
        let products = [&pairs[..], &pairs[1..], &[]];
        let side_by_side = values(Layout::SideBySide, &products);
        assert!(side_by_side.iter().map(|value| *value == Default::default()).eq([true, false, true]));
        assert_eq!(values(Layout::Stretches, &products), side_by_side);
        assert_eq!(values(Layout::Stretches, &products[1..2]), side_by_side[1..2]);
    }
}
