//! Batches of claims against blst's verdict on each claim alone.

use blst::{BLST_ERROR, blst_p1_affine, min_pk};
use rand::{Rng, RngExt};

use super::oracle::{compress, in_group, rng, small_order, sum};
use crate::{
    bls::{
        BackendChoice, Claim, KeyTable, MESSAGE_DST, SecretKey, Stats, Verifier,
        batch::Batch,
        blst_backend::Blst,
        coefficients::{Coefficient, Halves, Quarters, Weights, draw, scale, secret_rng},
        equations::Method,
        search::Evidence,
    },
    kernel::{G1, G2},
    protocol::Members,
};

on_each_backend!(
    every_method_agrees_with_blst,
    a_forgery_is_found_in_each_position,
    errors_that_cancel_in_a_plain_sum_are_found,
    the_search_names_exactly_the_bad_claims,
    bad_votes_are_found_whether_or_not_they_are_guessed
);

struct Set {
    secrets: Vec<SecretKey>,
    /// Which keys are the negatives of their secrets' keys.
    negated: Vec<bool>,
    table: KeyTable,
}

/// A claim that owns its parts.
#[derive(Clone)]
struct Case<'a> {
    set: &'a Set,
    parts: [(Members, Vec<u8>); 2],
    signature: [u8; 96],
}

impl Set {
    /// Keys 0 and 1 are equal, and keys 2 and 3 are opposite.
    fn new(rng: &mut impl Rng, validators: usize) -> Self {
        let mut secrets: Vec<_> = (0..validators).map(|_| SecretKey::from_seed(&rng.random())).collect();
        (secrets[1], secrets[3]) = (secrets[0].clone(), secrets[2].clone());
        let negated: Vec<_> = (0..validators).map(|index| index == 3).collect();
        let key = |(secret, &negated): (&SecretKey, &bool)| {
            if negated { -&secret.public_key().point() } else { secret.public_key().point() }
        };
        Self { table: KeyTable::new(&Blst, secrets.iter().zip(&negated).map(key).collect()), secrets, negated }
    }

    /// An honest claim. `roles` gives each validator's part, or 2 for none.
    fn sign(&self, roles: &[usize], messages: [Vec<u8>; 2]) -> Case<'_> {
        let indices = |part| (0..roles.len()).filter(move |&index| roles[index] == part);
        let share = |part: usize, negated: bool| {
            let secrets = indices(part).filter(|&index| self.negated[index] == negated).map(|at| &self.secrets[at]);
            SecretKey::sum(secrets).map_or(G2::INFINITY, |secret| secret.sign(&messages[part]).point())
        };
        let shares = [share(0, false), -&share(0, true), share(1, false), -&share(1, true)];
        let members = |part| Members::from_indices(self.secrets.len(), indices(part).map(|at| at as u64)).unwrap();
        let signature = bytemuck::cast(compress(&sum(&shares)));
        Case { set: self, parts: [0, 1].map(|part| (members(part), messages[part].clone())), signature }
    }

    /// An honest claim in which any of the three classes may be the largest or empty, often on a shared message.
    fn random_case(&self, rng: &mut impl Rng) -> Case<'_> {
        let shares =
            [[75, 90], [15, 90], [10, 20], [100, 100], [0, 100], [50, 100], [0, 60], [60, 60]][rng.random_range(0..8)];
        let role = |draw: u32| shares.iter().filter(|&&share| draw >= share).count();
        let mut roles: Vec<_> = self.secrets.iter().map(|_| role(rng.random_range(0..100))).collect();
        roles[4] = roles[4].min(rng.random_range(0..2));
        let messages =
            [(); 2].map(|()| vec![rng.random(); if rng.random_bool(0.3) { 0 } else { rng.random_range(1..40) }]);
        self.sign(&roles, messages)
    }
}

impl Case<'_> {
    fn claim(&self) -> Claim<'_> {
        let parts = self.parts.each_ref().map(|(members, message)| (members, &message[..]));
        Claim { keys: &self.set.table, parts, signature: &self.signature }
    }

    fn shifted(&self, by: &G2) -> Self {
        let signature = crate::bls::Signature::from_bytes(&self.signature).unwrap().point();
        Self { signature: bytemuck::cast(compress(&sum([&signature, by]))), ..self.clone() }
    }

    fn holds_by_blst(&self) -> bool {
        let key = |members: &Members| -> G1 { sum(members.iter().map(|index| &self.set.table.points()[index])) };
        let parts = self.parts.iter().map(|(members, message)| (key(members), &message[..]));
        let parts = parts.filter(|(key, _)| !key.is_infinity());
        let (keys, messages): (Vec<_>, Vec<_>) =
            parts.map(|(key, message)| (min_pk::PublicKey::from(blst_p1_affine::from(key)), message)).unzip();
        let keys: Vec<_> = keys.iter().collect();
        let verify =
            |signature: min_pk::Signature| signature.aggregate_verify(true, &messages, MESSAGE_DST, &keys, true);
        min_pk::Signature::sig_validate(&self.signature, true).map(verify) == Ok(BLST_ERROR::BLST_SUCCESS)
    }
}

/// What `method` finds for each group of cases, all of whose signatures decode.
fn test_groups(choice: BackendChoice, method: Method, cases: &[Case], groups: &[Vec<usize>]) -> Vec<bool> {
    let (claims, stats): (Vec<_>, _) = (cases.iter().map(Case::claim).collect(), Stats::default());
    let claims: Vec<_> = claims.iter().collect();
    let mut batch = Batch::new(choice.arithmetic().unwrap(), &stats, rng(0), MESSAGE_DST, &claims);
    let item = |&place: &usize| batch.items.iter().position(|item| item.place == place).unwrap();
    let groups: Vec<Vec<_>> = groups.iter().map(|group| group.iter().map(item).collect()).collect();
    batch.test(method, &groups.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

fn every_method_agrees_with_blst(choice: BackendChoice) {
    let mut rng = rng(1);
    // With 64 validators the total's column starts a stripe of its own.
    let sets = [7, 64].map(|validators| Set::new(&mut rng, validators));
    let mut cases: Vec<_> = (0..24).map(|at| sets[at / 14].random_case(&mut rng)).collect();
    for roles in [[0, 0, 1, 1, 2, 2, 2], [1, 1, 0, 0, 2, 2, 2], [0, 1, 0, 1, 2, 2, 2], [0, 0, 0, 0, 0, 0, 0]] {
        cases.push(sets[0].sign(&roles, [vec![1], vec![2]]));
        cases.push(sets[0].sign(&roles, [vec![1], vec![1]]));
    }
    // Stripes in which no claim lists anybody are skipped: here the first and the third.
    let large = Set::new(&mut rng, 200);
    let dissent = |index: usize, role| (0..200).map(|at| if at == index { role } else { 0 }).collect::<Vec<_>>();
    cases.extend(
        [(64, 1), (127, 2), (199, 1)].map(|(index, role)| large.sign(&dissent(index, role), [vec![3], vec![4]])),
    );
    let good = cases.len();
    for at in [0, 1, 15, 24, 32] {
        let (mut other_message, mut other_roles) = (cases[at].clone(), cases[at].clone());
        other_message.parts.iter_mut().for_each(|part| part.1.push(0));
        (other_roles.parts[0].0, other_roles.parts[1].0) = (cases[at].parts[1].0.clone(), cases[at].parts[0].0.clone());
        cases.extend([other_message, other_roles]);
    }
    // Keys that cancel sign nothing, whatever the signature.
    cases.push(Case { signature: cases[0].signature, ..sets[0].sign(&[2, 2, 0, 0, 2, 2, 2], [vec![1], vec![2]]) });
    let holds: Vec<_> = cases.iter().map(Case::holds_by_blst).collect();
    assert!(holds[..good].iter().all(|&holds| holds) && holds[good..].iter().filter(|&&holds| !holds).count() >= 7);

    let singles: Vec<_> = (0..cases.len()).map(|at| vec![at]).collect();
    assert_eq!(test_groups(choice, Method::Alone, &cases, &singles), holds);
    let mut groups = vec![(0..good).collect(), (0..cases.len()).collect(), vec![24], vec![25, 26]];
    groups.extend((good..cases.len()).map(|at| vec![2, at, 27]));
    let expected: Vec<_> = groups.iter().map(|group| group.iter().all(|&at| holds[at])).collect();
    for method in [Method::ByMessage, Method::ByValidator] {
        assert_eq!(test_groups(choice, method, &cases, &groups), expected, "{method:?}");
    }
}

fn a_forgery_is_found_in_each_position(choice: BackendChoice) {
    let mut rng = rng(2);
    let (set, error) = (Set::new(&mut rng, 5), in_group(&mut rng));
    // Claims on few messages keep the number of pairs, and so the time, small.
    let good = (0..33).map(|at| set.sign(&[at % 3, at / 3 % 3, at / 9 % 3, 2, 0], [vec![at as u8 % 2], vec![2]]));
    let mut cases: Vec<_> = good.collect();
    cases.push(cases[0].shifted(&error));
    let forged_at = |at: usize| (0..at).chain([33]).chain(at..8).collect();
    let groups: Vec<Vec<_>> = (1..=33).map(|length| (0..length).collect()).chain((0..33).map(forged_at)).collect();
    for method in [Method::ByMessage, Method::ByValidator] {
        assert_eq!(test_groups(choice, method, &cases, &groups), [[true; 33], [false; 33]].concat(), "{method:?}");
    }
}

fn errors_that_cancel_in_a_plain_sum_are_found(choice: BackendChoice) {
    let mut rng = rng(3);
    let (set, error) = (Set::new(&mut rng, 6), in_group(&mut rng));
    let cases = [set.random_case(&mut rng).shifted(&error), set.random_case(&mut rng).shifted(&-&error)];
    for method in [Method::ByMessage, Method::ByValidator] {
        assert_eq!(test_groups(choice, method, &cases, &[vec![0, 1]]), [false], "{method:?}");
    }
}

/// Whoever knew the coefficients could forge, and would need all 64 bits of each.
#[test]
fn a_forgery_fitted_to_known_coefficients_passes_only_with_them() {
    fn fitted<W: Weights<2>>(method: Method) {
        let (mut coefficients, mut rng) = (rng(0), rng(5));
        let (set, error) = (Set::new(&mut rng, 6), in_group(&mut rng));
        let (first, second) = (draw(&mut coefficients), draw(&mut coefficients));
        let near_misses = (0..64).filter_map(|bit| Coefficient::new(second.get() ^ 1 << bit));
        let errors = scale::<W, 2>(
            &Blst,
            &[first, second].into_iter().chain(near_misses).map(|each| (&error, each)).collect::<Vec<_>>(),
        );
        let honest = [set.random_case(&mut rng), set.random_case(&mut rng)];
        let passes = |error: &G2, groups: &[Vec<usize>]| {
            test_groups(
                BackendChoice::Blst,
                method,
                &[honest[0].shifted(error), honest[1].shifted(&-&errors[0])],
                groups,
            )
        };
        assert_eq!(passes(&errors[1], &[vec![0, 1], vec![0, 1]]), [true, false]);
        assert!(errors[2..].iter().all(|error| passes(error, &[vec![0, 1]]) == [false]));
    }
    fitted::<Halves>(Method::ByMessage);
    fitted::<Quarters>(Method::ByValidator);
    assert_ne!(draw(&mut secret_rng()), draw(&mut secret_rng()));
}

fn the_search_names_exactly_the_bad_claims(choice: BackendChoice) {
    let mut rng = rng(4);
    let sets = [6, 70].map(|validators| Set::new(&mut rng, validators));
    let errors = [in_group(&mut rng), small_order(&mut rng)];
    let large = if choice == BackendChoice::Portable { 60 } else { 600 };
    let good: Vec<_> = (0..large).map(|at| sets[usize::from(at % 9 == 0)].random_case(&mut rng)).collect();
    let verifier = Verifier::new(choice).unwrap();
    for (threads, length, bad_share) in
        [(1, 0, 0.0), (1, 1, 1.0), (2, large, 0.0), (1, large, 0.03), (3, 33, 0.5), (2, 17, 0.1)]
    {
        let mut spoil = |case: &Case<'_>| -> [u8; 96] {
            match (rng.random_bool(bad_share), rng.random_range(0..5)) {
                (false, _) => case.signature,
                (true, 0) => case.shifted(&errors[1]).signature,
                (true, 1) => bytemuck::cast(compress(&G2::INFINITY)),
                (true, 2) => good[0].signature,
                (true, _) => case.shifted(&errors[0]).signature,
            }
        };
        let mut cases: Vec<_> =
            good[..length].iter().map(|case| Case { signature: spoil(case), ..case.clone() }).collect();
        cases.extend_from_within(..length / 8);
        let claims: Vec<_> = cases.iter().map(Case::claim).collect();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let found =
            pool.install(|| verifier.verify(&claims)).into_iter().map(|point| point.map(|point| point.to_bytes()));
        assert!(
            found.eq(cases.iter().map(|case| case.holds_by_blst().then_some(case.signature.into()))),
            "{length} claims"
        );
    }
}

fn bad_votes_are_found_whether_or_not_they_are_guessed(choice: BackendChoice) {
    let mut rng = rng(6);
    let (set, [a, b]) = (Set::new(&mut rng, 154), [(); 2].map(|()| in_group(&mut rng)));
    let vote =
        |index| set.sign(&(0..154).map(|at| if at == index { 0 } else { 2 }).collect::<Vec<_>>(), [vec![1], vec![]]);
    let mut cases: Vec<_> = (4..154).map(vote).collect();
    // Errors at each end of a group, two in one, two that cancel, and two that look like one at the place between them.
    let errors = [(0, a), (49, b), (52, a), (60, b), (100, a), (101, -&a), (130, b), (132, b)];
    errors.iter().for_each(|(at, error)| cases[*at] = cases[*at].shifted(error));
    let (claims, stats): (Vec<_>, _) = (cases.iter().map(Case::claim).collect(), Stats::default());
    let claims: Vec<_> = claims.iter().collect();
    let mut batch = Batch::new(choice.arithmetic().unwrap(), &stats, rng, MESSAGE_DST, &claims);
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
}
