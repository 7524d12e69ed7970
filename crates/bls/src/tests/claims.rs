//! The public interface against blst's verdict on each claim alone.

use rand::RngExt;

use super::{
    oracle::{compress, in_group, on_curve, on_threads, rng, serialize, small_orders},
    world::{Case, Naming, Part, TAG, World, claims, verifier},
};
use crate::{
    Backend, BatchError, Claim, Committee, Fault, KeyError, Keys, Registry, Scheme, SetupError, Verifier, danger,
    kernel::Group, min_pk, reference,
};

on_each_backend!(
    claims_of_every_form_get_the_verdict_of_blst,
    tags_of_any_length_are_hashed_as_blst_does,
    a_stray_of_small_order_is_refused_in_each_position,
    each_fault_is_told_apart,
    sticky_signers_never_change_a_verdict,
    a_key_outside_its_group_harms_only_the_claims_that_name_it,
    a_registry_takes_all_of_its_new_keys_or_none
);

/// Asserts that each verdict is blst's, and each fault the reference's. Gives how many claims hold.
#[track_caller]
fn check<S: Scheme>(verifier: &Verifier<S>, tag: &[u8], cases: &[Case<S>]) -> usize {
    let claims = claims(cases);
    let verdicts = verifier.verify(&claims);
    assert_eq!(verdicts, claims.iter().map(|claim| reference::verify(tag, claim)).collect::<Vec<_>>());
    assert!(verdicts.iter().map(Result::is_ok).eq(cases.iter().map(|case| case.holds_by_blst(tag))));
    verdicts.iter().flatten().count()
}

fn claims_of_every_form_get_the_verdict_of_blst<S: Scheme>(backend: Backend) {
    let mut rng = rng(1);
    let worlds = [5, 70].map(|size| World::<S>::new(&mut rng, size));
    let error = in_group::<S::SignaturePoint>(&mut rng);
    let verifier = verifier(backend);
    let mut cases = Vec::new();
    for (at, parts) in [1, 40, 2, 1, 3, 1, 2, 7].into_iter().chain((0..40).map(|at| 1 + at % 3)).enumerate() {
        let world = &worlds[at % 2];
        let mut case = world.sign((0..parts).map(|_| world.random_part(&mut rng)).collect());
        case.keys_may_cancel = rng.random_bool(0.3);
        match at % 16 {
            // Two errors that cancel in a plain sum.
            5 => case = case.shifted(&error),
            6 => case = case.shifted(&error.negated()),
            9 => case.parts[0].message.push(0),
            11 => case.signature = compress::<S::SignaturePoint>(Group::INFINITY),
            12 => case.parts.push(Part { signers: vec![2, 3], ..world.random_part(&mut rng) }),
            13 => case.signature = serialize(&S::SignaturePoint::deserialize(&case.signature).unwrap()),
            _ => {}
        }
        cases.push(case);
    }
    cases.extend_from_within(3..7);

    assert!((30..cases.len() - 12).contains(&on_threads(2, || check(&verifier, TAG, &cases))));
    let mut rest = &cases[..];
    for (size, threads) in [(0, 1), (1, 1), (1, 2), (1, 1), (2, 2), (3, 1), (5, 3), (8, 1), (16, 2)] {
        let batch = rest.split_off(..size).unwrap();
        on_threads(threads, || check(&verifier, TAG, batch));
    }
}

fn tags_of_any_length_are_hashed_as_blst_does<S: Scheme>(backend: Backend) {
    let mut rng = rng(2);
    let world = World::<S>::new(&mut rng, 5);
    let tags = [1, 255, 256, 1000].map(|length| vec![b'T'; length]);
    let part = Part { signers: vec![4, 0], naming: Naming::Indices, message: b"message".to_vec() };
    let cases: Vec<_> = tags.iter().map(|tag| world.sign_under(tag, vec![part.clone()])).collect();
    for tag in &tags {
        assert_eq!(check(&verifier(backend).with_tag(tag).unwrap(), tag, &cases), 1);
    }
    assert_eq!(Verifier::<S>::new("").err(), Some(SetupError::EmptyTag));
    assert_eq!(verifier::<S>(backend).with_tag("").err(), Some(SetupError::EmptyTag));
}

/// The pairing ignores such a component, so only the test of the group refuses it.
fn a_stray_of_small_order_is_refused_in_each_position<S: Scheme>(backend: Backend) {
    let mut rng = rng(3);
    let world = World::<S>::new(&mut rng, 9);
    let verifier = verifier::<S>(backend).on_calling_thread();
    let good: Vec<_> = (0..9).map(|index| world.vote(index, b"vote")).collect();
    for stray in small_orders::<S::SignaturePoint>(&mut rng) {
        for (size, at) in [1, 2, 3, 9].into_iter().flat_map(|size| (0..size).map(move |at| (size, at))) {
            let mut cases = good[..size].to_vec();
            cases[at] = cases[at].shifted(&stray);
            let expected = (0..size).map(|place| if place == at { Err(Fault::NotInGroup) } else { Ok(()) });
            assert_eq!(verifier.verify(&claims(&cases)), expected.collect::<Vec<_>>());
        }
    }
    for stray in small_orders::<S::KeyPoint>(&mut rng) {
        for at in 0..9 {
            let mut keys = world.encoded.clone();
            keys[at] = compress(&super::oracle::sum([&world.registry.get(at as u32).unwrap().0, &stray]));
            let faults = verifier.decode_keys(&keys).into_iter().map(Result::err);
            assert!(faults.eq((0..9).map(|place| (place == at).then_some(Fault::NotInGroup))));
        }
    }
}

fn each_fault_is_told_apart<S: Scheme>(backend: Backend) {
    let mut rng = rng(4);
    let world = World::<S>::new(&mut rng, 9);
    let World { registry, committee, .. } = &world;
    let verifier = verifier::<S>(backend);
    let gappy = Committee::assuming_possession(&verifier, [None, registry.get(4)]);
    let empty = Committee::assuming_possession(&verifier, []);
    let good = world.vote(4, b"m").signature;
    let outside = compress(&on_curve::<S::SignaturePoint>(&mut rng));
    let infinity = compress::<S::SignaturePoint>(Group::INFINITY);
    let bad_keys = [compress(&on_curve::<S::KeyPoint>(&mut rng)), compress::<S::KeyPoint>(Group::INFINITY), vec![1]];
    let signed = |keys| Claim::new(&good).part(keys, b"m");
    let expected = [
        (signed(registry.indices(&[4])), Ok(())),
        (signed(committee.bitmap(&[0x10, 0])), Ok(())),
        (signed(gappy.bitmap(&[0b10])), Ok(())),
        (signed(registry.indices(&[4, 2, 3])), Ok(())),
        (signed(registry.indices(&[4, 4])), Err(Fault::WrongSignature)),
        (Claim::new(&good), Err(Fault::NoKeys)),
        (signed(registry.indices(&[])), Err(Fault::NoKeys)),
        (signed(committee.bitmap(&[0, 0])), Err(Fault::NoKeys)),
        (signed(empty.bitmap(&[])), Err(Fault::NoKeys)),
        (signed(registry.indices(&[4, u32::MAX])), Err(Fault::BadIndex)),
        (signed(committee.seats(&[9])), Err(Fault::BadIndex)),
        (signed(committee.bitmap(&[0x10])), Err(Fault::BadIndex)),
        (signed(committee.bitmap(&[0x10, 0, 0])), Err(Fault::BadIndex)),
        (signed(committee.bitmap(&[0x10, 2])), Err(Fault::BadIndex)),
        (signed(gappy.bitmap(&[0b11])), Err(Fault::BadIndex)),
        (signed(gappy.seats(&[0, 1])), Err(Fault::BadIndex)),
        (signed(Keys::inline(&bad_keys)), Err(Fault::NotInGroup)),
        (signed(Keys::inline(&bad_keys[1..])), Err(Fault::Infinity)),
        (signed(Keys::inline(&bad_keys[2..])), Err(Fault::BadEncoding)),
        (signed(registry.indices(&[4])).part(registry.indices(&[2, 3]), b"any"), Err(Fault::KeysCancel)),
        (signed(registry.indices(&[4])).part(registry.indices(&[2, 3]), b"any").allowing_keys_that_cancel(), Ok(())),
        (signed(registry.indices(&[2, 3])).allowing_keys_that_cancel(), Err(Fault::WrongSignature)),
        (Claim::new(&infinity).part(registry.indices(&[2, 3]), b"m").allowing_keys_that_cancel(), Err(Fault::Infinity)),
        (Claim::new(&outside).part(registry.indices(&[4]), b"m"), Err(Fault::NotInGroup)),
        (Claim::new(&good[1..]).part(registry.indices(&[4]), b"m"), Err(Fault::BadEncoding)),
    ];
    let (claims, verdicts): (Vec<_>, Vec<_>) = expected.into_iter().unzip();
    assert_eq!(verifier.verify(&claims), verdicts);
    for (claim, verdict) in claims.into_iter().zip(verdicts) {
        assert_eq!(reference::verify(TAG, &claim), verdict);
        assert_eq!(verifier.verify(&[claim.into_owned()]), [verdict]);
    }
}

/// Two committees, as of two epochs, with the same bitmaps. A forged neighbour's bitmap is remembered like any other.
fn sticky_signers_never_change_a_verdict<S: Scheme>(backend: Backend) {
    let mut rng = rng(5);
    let worlds = [(); 2].map(|()| World::<S>::new(&mut rng, 200));
    let verifier = verifier(backend);
    let mut roles: Vec<usize> = (0..200).map(|seat| [0, 0, 0, 0, 1, 2][seat % 6]).collect();
    for size in [1, 1, 1, 2, 1, 10, 1, 3] {
        let mut cases = Vec::new();
        let mut forged = 0;
        for at in 0..size {
            roles[rng.random_range(0..200)] = rng.random_range(0..3);
            let mut case = worlds[at % 2].certificate(&roles, [b"observed", b"relayed"]);
            case.keys_may_cancel = size != 10;
            if rng.random_bool(0.3) {
                case.parts[rng.random_range(0..2)].signers.pop();
                forged += 1;
            }
            cases.push(case);
        }
        assert_eq!(check(&verifier, TAG, &cases), size - forged);
    }
}

fn a_key_outside_its_group_harms_only_the_claims_that_name_it<S: Scheme>(backend: Backend) {
    let mut rng = rng(6);
    let world = World::<S>::new(&mut rng, 9);
    let verifier = verifier::<S>(backend).on_calling_thread();
    let mut strays = small_orders::<S::KeyPoint>(&mut rng);
    strays.push(on_curve(&mut rng));
    let raw = bytemuck::cast_slice::<_, u8>(&strays).to_vec();
    let outside = danger::committee_assuming_group(&verifier, raw.clone(), |_| ()).unwrap();
    assert!(danger::committee_assuming_group(&verifier, raw[8..].to_vec(), |_| ()).is_err());
    assert!(danger::committee_assuming_group(&verifier, [&raw[8..], &raw[..8]].concat(), |_| ()).is_err());

    let votes: Vec<_> = (0..9).map(|index| world.vote(index, &[index as u8])).collect();
    let seats: Vec<_> = (0..strays.len() as u32).collect();
    let mut claims = claims(&votes);
    claims.extend(seats.chunks(1).map(|seat| Claim::new(&votes[0].signature).part(outside.seats(seat), &[0])));
    assert_eq!(verifier.verify(&claims)[..9], [Ok(()); 9]);
}

fn a_registry_takes_all_of_its_new_keys_or_none<S: Scheme>(backend: Backend) {
    let world = World::<S>::new(&mut rng(7), 6);
    let verifier = verifier::<S>(backend);
    let keys = &world.encoded;
    let mut proofs: Vec<_> = world.secrets.iter().map(|secret| compress(&secret.prove_possession().0)).collect();
    let mut registry = Registry::new();
    assert_eq!(registry.add_with_proofs(&verifier, keys, &proofs), Ok(0..6));
    assert_eq!(
        registry.add_with_proofs(&verifier, keys, &proofs[1..]),
        Err(KeyError::ProofCount { keys: 6, proofs: 5 })
    );

    // A signature of the key under the tag for messages is no proof.
    proofs[4] = world.vote(4, &keys[4]).signature;
    let bad_proof = KeyError::BadProof { at: 4, fault: Fault::WrongSignature };
    assert_eq!(registry.add_with_proofs(&verifier, keys, &proofs), Err(bad_proof));
    let bad_key = KeyError::BadKey { at: 1, fault: Fault::BadEncoding };
    assert_eq!(registry.add_assuming_possession(&verifier, &[&keys[0][..], &keys[0][1..]]), Err(bad_key));
    assert_eq!(registry.len(), 6);
}

#[test]
fn a_registry_keeps_its_indices_and_its_snapshots_as_it_grows() {
    let world = World::new(&mut rng(8), 7);
    let verifier: min_pk::Verifier = verifier(Backend::Blst);
    let key = |index: usize| world.registry.get(index as u32 % 7);
    let mut registry = Registry::new();
    let mut snapshots = Vec::new();
    for count in [0, 1, 4094, 1, 1, 20_000] {
        let first = registry.len();
        let keys: Vec<_> = (first..first + count).filter_map(key).collect();
        assert_eq!(registry.add_assuming_possession(&verifier, &keys), Ok(first as u32..(first + count) as u32));
        snapshots.push((registry.clone(), first + count));
    }
    // A bad key after more good ones than are checked at a time.
    let mut keys: Vec<_> = (0..17_000).filter_map(key).map(|key| serialize(&key.0)).collect();
    keys.push(Vec::new());
    assert!(registry.add_assuming_possession(&verifier, &keys).is_err());
    snapshots.push((registry, 24_097));
    for (snapshot, length) in snapshots {
        assert!((0..=length).all(|index| snapshot.get(index as u32) == key(index).filter(|_| index < length)));
    }
}

/// blst's types can be made from any words at all.
#[test]
fn the_call_that_stands_for_blsts_checks_its_points() {
    use blst::min_pk::{PublicKey, SecretKey};

    let secret = SecretKey::key_gen(&[1; 32], &[]).unwrap();
    let signature = secret.sign(b"m", TAG, &[]);
    let good = blst::blst_p1_affine::from(secret.sk_to_pk());
    let off_curve = blst::blst_p1_affine { x: good.y, y: good.x };
    let unreduced = blst::blst_p1_affine { x: blst::blst_fp { l: [u64::MAX; 6] }, ..good };
    let outside = on_curve::<crate::kernel::G1>(&mut rng(9)).into();
    let keys = [good, off_curve, unreduced, outside, Default::default()].map(PublicKey::from);

    let verifier: min_pk::Verifier = verifier(Backend::Auto);
    let verify = |keys: &[PublicKey], count| {
        verifier.verify_multiple_aggregate_signatures(&vec![b"m"; count], keys, &vec![signature; count])
    };
    let Err(BatchError::Bad(bad)) = verify(&keys, 5) else { panic!("the batch has bad items") };
    let faults = [Fault::BadEncoding, Fault::BadEncoding, Fault::NotInGroup, Fault::Infinity];
    assert!(bad.iter().map(|item| (item.at, item.fault)).eq((1..).zip(faults)));
    assert_eq!(
        [verify(&keys[..1], 1), verify(&keys, 1), verify(&[], 0)],
        [Ok(()), Err(BatchError::Lengths), Err(BatchError::Empty)]
    );
}
