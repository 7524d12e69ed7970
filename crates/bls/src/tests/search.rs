//! Each equation forced, and the search that is built on them.

use std::sync::Mutex;

use rand::RngExt;

use super::{
    oracle::{Bench, Listed, compress, in_group, on_threads, rng, small_orders},
    world::{Case, Naming, TAG, World, claims, verifier},
};
use crate::{
    Backend, MinPk, MinSig, Scheme,
    check::{InlineKeys, batch::Batch, decide, equations::Method, search::Evidence},
    kernel::Group,
    random::{Coefficient, OsRandom, Random},
    sums::weighted::{Term, Weights, scale},
};

on_each_backend!(
    every_method_agrees_with_blst,
    a_forgery_is_found_in_each_position,
    errors_that_cancel_in_a_plain_sum_are_found,
    the_search_names_exactly_the_bad_claims,
    bad_votes_are_found_whether_or_not_they_are_guessed
);

const GROUPED: [Method; 2] = [Method::ByMessage, Method::ByValidator];

fn with_batch<S: Scheme, T>(bench: &Bench<S>, cases: &[Case<S>], work: impl FnOnce(&mut Batch<S>) -> T) -> T {
    let claims = claims(cases);
    let claims: Vec<_> = claims.iter().collect();
    let inline_keys = InlineKeys::decode(bench.context(), &claims);
    work(&mut Batch::new(bench.context(), TAG, &claims, &inline_keys))
}

/// What `method` finds for each group of cases, none of which has a fault but in its equation.
fn test_groups<S: Scheme>(bench: &Bench<S>, method: Method, cases: &[Case<S>], groups: &[Vec<usize>]) -> Vec<bool> {
    with_batch(bench, cases, |batch| {
        let item = |&place: &usize| batch.items.iter().position(|item| item.place == place).unwrap();
        let groups: Vec<Vec<_>> = groups.iter().map(|group| group.iter().map(item).collect()).collect();
        batch.test(method, &groups.iter().map(Vec::as_slice).collect::<Vec<_>>())
    })
}

fn every_method_agrees_with_blst<S: Scheme>(backend: Backend) {
    let bench = Bench::<S>::new(backend);
    let mut rng = rng(1);
    let worlds = [7, 64, 200].map(|size| World::<S>::new(&mut rng, size));
    let mut cases: Vec<_> = (0..16).map(|at| worlds[at / 10].random_certificate(&mut rng)).collect();
    // Equal and opposite keys, in one part and in two.
    for roles in [[0, 0, 1, 1, 2, 2, 2], [1, 1, 0, 0, 2, 2, 2], [0, 1, 0, 1, 2, 2, 2], [0, 0, 0, 0, 0, 0, 0]] {
        cases.push(worlds[0].certificate(&roles, [b"1", b"2"]));
        cases.push(worlds[0].certificate(&roles, [b"1", b"1"]));
    }
    // Stripes in which no claim names anybody are skipped: here the first and the third.
    for (seat, role) in [(64, 1), (127, 2), (199, 1)] {
        let roles: Vec<_> = (0..200).map(|at| if at == seat { role } else { 0 }).collect();
        cases.push(worlds[2].certificate(&roles, [b"3", b"4"]));
    }
    // Parts of every naming, and bitmaps that overlap.
    for parts in [1, 2, 5, 2, 4] {
        let mut parts: Vec<_> = (0..parts).map(|_| worlds[0].random_part(&mut rng)).collect();
        parts[0].signers = vec![0, 1, 4, 5, 6];
        if let [first, second] = &mut parts[..] {
            second.signers = vec![2, 4];
            first.naming = Naming::Bitmap;
            second.naming = Naming::Bitmap;
        }
        cases.push(Case { keys_may_cancel: true, ..worlds[0].sign(parts) });
    }

    let good = cases.len();
    for at in [0, 11, 16, 24, 29] {
        let mut other_messages = cases[at].clone();
        other_messages.parts.iter_mut().for_each(|part| part.message.push(0));
        let mut other_signers = cases[at].clone();
        other_signers.parts[0].signers = vec![6];
        cases.extend([other_messages, other_signers]);
    }
    // Keys that cancel sign nothing, whatever the signature.
    cases.push(Case {
        signature: cases[0].signature.clone(),
        ..worlds[0].certificate(&[2, 2, 0, 0, 2, 2, 2], [b"1", b"2"])
    });
    let holds: Vec<_> = cases.iter().map(|case| case.holds_by_blst(TAG)).collect();
    assert!(holds.iter().copied().eq((0..cases.len()).map(|at| at < good)));

    let singles: Vec<_> = (0..cases.len()).map(|at| vec![at]).collect();
    assert_eq!(test_groups(&bench, Method::Alone, &cases, &singles), holds);
    let mut groups = vec![(0..good).collect(), (0..cases.len()).collect(), vec![16], vec![17, 18]];
    groups.extend((good..cases.len()).map(|at| vec![2, at, 19]));
    let expected: Vec<_> = groups.iter().map(|group| group.iter().all(|&at| holds[at])).collect();
    for method in GROUPED {
        assert_eq!(test_groups(&bench, method, &cases, &groups), expected, "{method:?}");
    }
}

fn a_forgery_is_found_in_each_position<S: Scheme>(backend: Backend) {
    const CLAIMS: usize = 17;
    let mut rng = rng(2);
    let world = World::<S>::new(&mut rng, 5);
    // Claims on few messages keep the number of pairs, and so the time, small.
    let good = |at: usize| world.certificate(&[at % 3, at / 3 % 3, at / 9 % 3, 2, 0], [&[at as u8 % 2], b"2"]);
    let mut cases: Vec<_> = (0..CLAIMS).map(good).collect();
    cases.push(cases[0].shifted(&in_group(&mut rng)));
    let forged_at = |at: usize| (0..at).chain([CLAIMS]).chain(at..8).collect();
    let groups: Vec<Vec<_>> =
        (1..=CLAIMS).map(|length| (0..length).collect()).chain((0..CLAIMS).map(forged_at)).collect();
    for method in GROUPED {
        let holds = test_groups(&Bench::new(backend), method, &cases, &groups);
        assert_eq!(holds, [[true; CLAIMS], [false; CLAIMS]].concat(), "{method:?}");
    }
}

fn errors_that_cancel_in_a_plain_sum_are_found<S: Scheme>(backend: Backend) {
    let mut rng = rng(3);
    let world = World::<S>::new(&mut rng, 6);
    let error = in_group::<S::SignaturePoint>(&mut rng);
    let cases = [error, error.negated()].map(|error| world.random_certificate(&mut rng).shifted(&error));
    for method in GROUPED {
        assert_eq!(test_groups(&Bench::new(backend), method, &cases, &[vec![0, 1]]), [false], "{method:?}");
    }
}

/// Whoever knew the coefficients could forge, and would need all 64 bits of each.
#[test]
fn a_forgery_fitted_to_known_coefficients_passes_only_with_them() {
    fn fitted<S: Scheme>(method: Method, weights: Weights) {
        let mut rng = rng(5);
        let world = World::<S>::new(&mut rng, 6);
        let honest = [(); 2].map(|()| world.random_certificate(&mut rng));
        let [first, second]: [u64; 2] = rng.random();
        let point = &in_group(&mut rng);
        let terms = [first, second].map(|word| Term { point, coefficient: Coefficient::new(word).unwrap() });
        let mut bench = Bench::<S>::new(Backend::Blst);
        let errors = scale(bench.context().signatures(), weights, &terms);
        let cases = [honest[0].shifted(&errors[1]), honest[1].shifted(&errors[0].negated())];

        // The right coefficients, and then each with one bit changed.
        let near_misses = (0..64).flat_map(|bit| [first ^ 1 << bit, second, first, second ^ 1 << bit]);
        bench.random = Box::new(Listed(Mutex::new([first, second].into_iter().chain(near_misses).collect())));
        let holds = test_groups(&bench, method, &cases, &vec![vec![0, 1]; 129]);
        assert!(holds[0] && !holds[1..].contains(&true), "{method:?}");
    }
    fitted::<MinPk>(Method::ByMessage, Weights::Halves);
    fitted::<MinPk>(Method::ByValidator, Weights::Quarters);
    fitted::<MinSig>(Method::ByMessage, Weights::Halves);
    fitted::<MinSig>(Method::ByValidator, Weights::Halves);

    // Each bit takes both values, but for a chance of 2^−250.
    let words: Vec<u64> = OsRandom.coefficients(256).unwrap().into_iter().map(u64::from).collect();
    assert_eq!([words.iter().fold(0, |any, word| any | word), words.iter().fold(!0, |all, word| all & word)], [!0, 0]);
}

#[test]
fn without_randomness_each_claim_is_checked_alone() {
    let mut rng = rng(7);
    let world = World::<MinPk>::new(&mut rng, 120);
    let error = in_group::<crate::kernel::G2>(&mut rng);
    let mut cases: Vec<_> = (0..120).map(|index| world.vote(index, b"vote")).collect();
    for (at, error) in [(7, error), (8, error.negated()), (9, small_orders(&mut rng)[0])] {
        cases[at] = cases[at].shifted(&error);
    }
    let mut bench = Bench::new(Backend::Auto);
    bench.random = Box::new(Listed(Mutex::default()));
    let verdicts = decide(bench.context(), TAG, &claims(&cases), &mut Evidence::default(), |_| ());
    assert!((0..120).filter(|&at| verdicts[at].is_err()).eq([7, 8, 9]));
}

fn the_search_names_exactly_the_bad_claims<S: Scheme>(backend: Backend) {
    let mut rng = rng(4);
    let worlds = [6, 70].map(|size| World::<S>::new(&mut rng, size));
    let errors = [in_group(&mut rng), small_orders(&mut rng)[0]];
    let large = if backend == Backend::Portable { 40 } else { 600 };
    let good: Vec<_> = (0..large).map(|at| worlds[usize::from(at % 9 == 0)].random_certificate(&mut rng)).collect();
    let verifier = verifier::<S>(backend);
    for (threads, length, bad_share) in [(1, 1, 1.0), (2, large, 0.0), (1, large, 0.03), (3, 33, 0.5), (2, 17, 0.1)] {
        let mut cases = good[..length].to_vec();
        let mut expected = Vec::new();
        for case in &mut cases {
            if !rng.random_bool(bad_share) {
                expected.push(Some(case.signature.clone()));
                continue;
            }
            match rng.random_range(0..4) {
                0 => *case = case.shifted(&errors[1]),
                1 => case.signature = compress::<S::SignaturePoint>(Group::INFINITY),
                _ => *case = case.shifted(&errors[0]),
            }
            assert!(!case.holds_by_blst(TAG));
            expected.push(None);
        }
        cases.extend_from_within(..length / 8);
        expected.extend_from_within(..length / 8);
        let found = on_threads(threads, || verifier.verify_and_decode(&claims(&cases)));
        assert!(found.iter().map(|found| found.ok().map(|found| compress(&found.0))).eq(expected), "{length} claims");
    }
}

fn bad_votes_are_found_whether_or_not_they_are_guessed<S: Scheme>(backend: Backend) {
    let mut rng = rng(6);
    let world = World::<S>::new(&mut rng, 154);
    let [a, b] = [(); 2].map(|()| in_group::<S::SignaturePoint>(&mut rng));
    let mut cases: Vec<_> = (4..154).map(|index| world.vote(index, b"vote")).collect();
    // Errors at each end of a group, two in one, two that cancel, and two that look like one at the place between them.
    let errors = [(0, a), (49, b), (52, a), (60, b), (100, a), (101, a.negated()), (130, b), (132, b)];
    for (at, error) in &errors {
        cases[*at] = cases[*at].shifted(error);
    }
    with_batch(&Bench::new(backend), &cases, |batch| {
        let items: Vec<_> = (0..cases.len()).collect();
        assert_eq!(batch.guess_bad(items.chunks(25).collect()), [0, 49, 52, 60, 131]);
        assert_eq!(batch.guess_bad(vec![&items[48..53]]), items[48..53]);

        for bad_in_1000 in [0, 10, 40] {
            let mut evidence = Evidence::default();
            evidence.record(1000, bad_in_1000);
            let mut found = batch.bad_items(&mut evidence);
            found.sort_unstable();
            assert_eq!(found, errors.map(|(at, _)| at));
        }
    });
}
