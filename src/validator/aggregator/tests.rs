use rand::{RngExt, SeedableRng, seq::SliceRandom};

use super::*;
use crate::{
    protocol::{Attestation, Epoch, Index, Signers, Statement, Witness, limits::MAX_SPARE_AGGREGATES},
    validator::testing::{Committee, commit, engine},
};

fn task(index: u64, name: &str) -> Statement {
    Statement::Commit(commit(index, 0, name))
}

/// The observers and relays of the best certificate, which the engine must accept.
fn best(aggregator: &mut Aggregator, committee: &Committee, statement: &Statement) -> [Vec<usize>; 2] {
    let id = statement.id(committee.digest());
    let best = committee.verify(aggregator.best(&id).unwrap().certificate());
    assert_eq!(aggregator.tally(&id), Some(best.tally()));
    [best.observers(), best.relays()].map(|members| members.iter().collect())
}

/// Gives a template's signature to other signers and statements, for tests of many votes that never verify the sum.
fn unsigned(template: &Verified, statement: &Statement, observers: &[u64], relays: &[u64]) -> Verified {
    let [observers, relays] = [observers, relays].map(|signers| Signers::Indices(signers.to_vec()));
    let certificate = Certificate { statement: statement.clone(), observers, relays, ..template.certificate() };
    Verified::vouched_for(template.membership(), certificate).unwrap()
}

#[test]
fn a_forgery_is_named_and_does_not_shut_out_the_real_vote() {
    let (committee, statement) = (Committee::new(0, &[1; 4]), task(1, "a"));
    let [zero, one, two] = [0, 1, 2].map(|signer| committee.sign(&statement, &[signer], &[]));
    let forged = Certificate { signature: zero.signature, ..two.clone() };
    let mut aggregator = Aggregator::default();
    let receipts = aggregator.submit(&engine(), &committee.sets(), &[&forged, &zero, &one, &one, &forged, &two]);
    let Receipt::Refused(refusal) = &receipts[0] else { panic!("{receipts:?}") };
    assert!(refusal.reason == Reason::BadSignature && refusal.detail.contains("validator 2 as observer"));
    use Receipt::*;
    assert!(matches!(receipts[1..], [Counted { .. }, Counted { .. }, Repeat { .. }, Refused(_), Counted { .. }]));
    assert!(matches!(aggregator.submit(&engine(), &committee.sets(), &[forged])[..], [Refused(_)]));
    assert_eq!(best(&mut aggregator, &committee, &statement), [vec![0, 1, 2], vec![]]);
}

#[test]
fn a_held_vote_is_known_without_the_engine_and_an_altered_one_is_not() {
    let committee = Committee::new(0, &[1; 4]);
    let (commitment, plan) = (Digest([1; 32]), Digest([2; 32]));
    let witness = Witness::of_output(&commitment, b"42");
    let (task, digest) = ("a".parse().unwrap(), witness.digest());
    let result = Attestation { commit_epoch: Epoch(0), index: Index(1), task, plan, commitment, digest };
    let statement = Statement::Result(result);
    let mut aggregator = Aggregator::default();
    for (observers, relays) in [(&[0][..], &[][..]), (&[1, 2], &[3])] {
        let held = committee.sign_with(&statement, Some(witness), observers, relays);
        assert_eq!(aggregator.holds(&committee.sets(), &held), None);
        aggregator.add(&committee.verify(held.clone()));
        assert_eq!(aggregator.holds(&committee.sets(), &held), Some(statement.id(committee.digest())));
        for altered in [
            Certificate { witness: None, ..held.clone() },
            Certificate { witness: Some(Witness(plan)), ..held.clone() },
            Certificate { observers: held.relays.clone(), relays: held.observers.clone(), ..held.clone() },
            Certificate { signature: [0xc0; 96].into(), ..held.clone() },
        ] {
            assert_eq!(aggregator.holds(&committee.sets(), &altered), None);
        }
    }
    assert_eq!(best(&mut aggregator, &committee, &statement), [vec![0, 1, 2], vec![3]]);
}

#[test]
fn observing_replaces_relaying_in_either_order() {
    let (committee, statement) = (Committee::new(0, &[1; 4]), task(1, "a"));
    let mut aggregator = Aggregator::default();
    let steps = [
        (&[][..], &[0][..], [&[][..], &[0]]),
        (&[1], &[], [&[1], &[0]]),
        (&[0], &[], [&[0, 1], &[]]),
        (&[], &[1], [&[0, 1], &[]]),
        (&[], &[2], [&[0, 1], &[2]]),
    ];
    for (observers, relays, expected) in steps {
        aggregator.add(&committee.verify(committee.sign(&statement, observers, relays)));
        assert_eq!(best(&mut aggregator, &committee, &statement), expected);
    }
}

#[test]
fn two_small_aggregates_beat_the_large_one_that_overlaps_them() {
    let (committee, statement) = (Committee::new(0, &[1; 7]), task(1, "a"));
    let mut aggregator = Aggregator::default();
    for observers in [&[1, 2, 3, 4][..], &[0, 1, 2], &[3, 4, 5], &[6]] {
        aggregator.add(&committee.verify(committee.sign(&statement, observers, &[])));
    }
    assert_eq!(best(&mut aggregator, &committee, &statement), [(0..7).collect(), vec![]]);
}

#[test]
fn random_mixtures_give_authentic_certificates_near_the_greatest_closure() {
    let weights = [5, 1, 3, 0, 8, 2, 2, 1, 4, 6];
    let (committee, statement) = (Committee::new(0, &weights), task(1, "a"));
    let (mut rng, mut optimal) = (rand_chacha::ChaCha8Rng::seed_from_u64(5), 0);
    for _ in 0..60 {
        let (mut aggregator, mut pieces, mut closure) = (Aggregator::default(), Vec::new(), 0);
        for _ in 0..8 {
            let mut signers: Vec<u64> = (0..10).collect();
            signers.shuffle(&mut rng);
            signers.truncate([1, 1, 2, 3, 4][rng.random_range(0..5)]);
            let (relays, observers) = signers.split_at(usize::from(rng.random_bool(0.3)));
            let piece =
                Verified::vouched_for(committee.set.membership(), committee.sign(&statement, observers, relays));
            let piece = piece.unwrap();
            aggregator.add(&piece);
            pieces.push((signers.iter().map(|signer| 1 << signer).sum::<u32>(), piece.tally().closure));
            // Asking on the way exercises the running sum.
            let now = aggregator.best(piece.id()).unwrap().tally().closure;
            assert!(now >= std::mem::replace(&mut closure, now).max(piece.tally().closure));
        }
        best(&mut aggregator, &committee, &statement);
        let merge = |subset: usize| {
            let mut picked = pieces.iter().enumerate().filter(|(at, _)| subset >> at & 1 == 1).map(|(_, piece)| piece);
            picked.try_fold((0, 0), |(all, sum), (bits, weight)| (all & bits == 0).then(|| (all | bits, sum + weight)))
        };
        let greatest = (0..1 << pieces.len()).filter_map(merge).map(|(_, closure)| closure).max().unwrap();
        assert!(closure <= greatest);
        optimal += usize::from(closure == greatest);
    }
    assert!(optimal >= 58, "{optimal} of 60");
}

#[test]
fn an_observer_of_rivals_is_reported_once_with_both_votes() {
    let committee = Committee::new(0, &[1; 7]);
    let mut aggregator = Aggregator::default();
    let mut add = |statement: &Statement, observers: &[u64], relays: &[u64]| {
        let certificate = committee.verify(committee.sign(statement, observers, relays));
        let Receipt::Counted { equivocations, .. } = aggregator.add(&certificate) else { panic!("not counted") };
        (certificate.certificate(), equivocations)
    };
    let (vote, _) = add(&task(1, "a"), &[0], &[]);
    let (partial, _) = add(&task(1, "a"), &[1, 2, 3], &[4]);
    assert_eq!(add(&task(2, "b"), &[0, 1], &[]).1, [], "another index");
    assert_eq!(add(&Statement::Commit(commit(1, 1, "b")), &[0], &[]).1, [], "another view");
    assert_eq!(add(&task(1, "b"), &[4], &[3]).1, [], "relaying proves nothing");
    let (second, found) = add(&task(1, "b"), &[0, 1, 2, 5], &[]);
    let statements = ["a", "b"].map(|name| task(1, name).id(committee.digest()));
    let proof = |validators: &[usize], first| Equivocation {
        validators: validators.into(),
        first,
        second: second.clone(),
        statements,
    };
    assert_eq!(found, [proof(&[0], vote), proof(&[1, 2], partial)]);
    assert_eq!(add(&task(1, "c"), &[0], &[]).1, []);
    assert_eq!(add(&task(1, "c"), &[5], &[]).1[0].first, second);
}

#[test]
fn a_flood_pushes_out_only_itself() {
    const MEMORY: usize = 1 << 18;
    // The lightest honest validator against all the faulty weight, with every honest validator relaying the flood.
    let committee = Committee::new(0, &[1, 20, 20, 20, 15, 15]);
    let honest = task(1, "honest");
    let first = committee.verify(committee.sign(&honest, &[0], &[]));
    let mut aggregator = Aggregator::with_memory(MEMORY);
    aggregator.add(&first);
    for number in 0..2000 {
        // Half of them are rivals of each other.
        let junk = task(2 + number % 2 * number, &format!("junk {number}"));
        let pieces: [(&[u64], &[u64]); 5] = [(&[4], &[]), (&[5], &[]), (&[], &[0]), (&[], &[1, 2, 3]), (&[4, 5], &[0])];
        for (observers, relays) in pieces {
            aggregator.add(&unsigned(&first, &junk, observers, relays));
            assert!(aggregator.usage().bytes <= MEMORY);
        }
    }
    assert!(aggregator.usage().dropped > 9000, "{:?}", aggregator.usage());
    aggregator.add(&committee.verify(committee.sign(&honest, &[1, 2, 3], &[])));
    assert_eq!(best(&mut aggregator, &committee, &honest), [vec![0, 1, 2, 3], vec![]]);
}

#[test]
fn strong_certificates_are_handed_over_oldest_first_when_memory_runs_out() {
    let committee = Committee::new(0, &[1; 4]);
    let (mut aggregator, mut out) = (Aggregator::with_memory(1 << 15), Vec::new());
    for (index, signer) in (0..40).flat_map(|index| (0..3).map(move |signer| (index, signer))) {
        let vote = committee.sign(&task(index, "a"), &[signer], &[]);
        let vote = Verified::vouched_for(committee.set.membership(), vote).unwrap();
        let Receipt::Counted { displaced, .. } = aggregator.add(&vote) else { panic!("not counted") };
        out.extend(displaced.iter().map(Verified::certificate));
    }
    assert!(out.len() > 10);
    out.extend(aggregator.statements().iter().map(|id| aggregator.best(id).unwrap().certificate()));
    assert!(out.iter().map(|certificate| certificate.statement.clone()).eq((0..40).map(|index| task(index, "a"))));
    assert!(engine().verify(&committee.sets(), &out).iter().all(|outcome| outcome.authentic().unwrap().is_strong()));
}

#[test]
fn spare_aggregates_of_one_statement_are_bounded_and_the_chosen_ones_stay() {
    let (committee, statement) = (Committee::new(0, &[1; 14]), task(1, "a"));
    let first = committee.verify(committee.sign(&statement, &(0..13).collect::<Vec<_>>(), &[]));
    let mut aggregator = Aggregator::default();
    aggregator.add(&first);
    for subset in 1..3 * MAX_SPARE_AGGREGATES as u64 {
        let observers: Vec<_> = (0..13).filter(|signer| subset << 1 >> signer & 1 == 1).chain([0]).collect();
        aggregator.add(&unsigned(&first, &statement, &observers, &[]));
    }
    assert!(aggregator.pools[first.id()].pieces() <= 2 * MAX_SPARE_AGGREGATES + 2);
    assert_eq!(best(&mut aggregator, &committee, &statement), [(0..13).collect(), vec![]]);
    aggregator.remove(first.id());
    assert_eq!((aggregator.usage().statements, aggregator.pool_bytes), (0, 0));
}

/// Two thousand partial aggregates of `size` signers each, which overlap, among 256 validators of weight 1.
fn flood(template: &Verified, size: usize) -> impl Iterator<Item = Verified> {
    let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(7);
    (0..2000).map(move |_| {
        let signers: Vec<_> = rand::seq::index::sample(&mut rng, 256, size).iter().map(|at| at as u64).collect();
        let (observers, relays) = signers.split_at(1);
        unsigned(template, template.statement(), observers, relays)
    })
}

#[test]
fn a_partial_aggregate_costs_the_same_however_many_came_before() {
    let committee = Committee::new(0, &[1; 256]);
    let template = committee.verify(committee.sign(&task(1, "a"), &[0], &[]));
    let mut partials = partials::Partials::default();
    let mut searched = Vec::new();
    for piece in flood(&template, 100) {
        partials.push(partials::Partial {
            observers: piece.observers().clone(),
            relays: piece.relays().clone(),
            stamp: 0,
            tally: piece.tally(),
            signature: template.signature_point().unwrap(),
            gain: None,
        });
        searched.push(partials.next_search().unwrap().places.len());
    }
    let [early, late] = [&searched[100..300], &searched[1000..]].map(|part| part.iter().sum::<usize>() / part.len());
    assert!(late <= early + early / 2, "{early} and then {late} aggregates searched for each");

    let for_a_vote = |_| {
        partials.note_vote(0, Tally::default());
        partials.next_search().map_or(0, |scope| scope.places.len())
    };
    assert!((0..1000).map(for_a_vote).sum::<usize>() / 1000 <= early);
}

#[test]
fn a_flood_of_partial_aggregates_keeps_no_quorum_from_forming() {
    let committee = Committee::new(0, &[1; 256]);
    let statement = task(1, "a");
    let template = committee.verify(committee.sign(&statement, &[0], &[]));
    let everyone: Vec<u64> = (0..256).collect();
    // Honest validators vote one by one, or in four aggregates.
    for (flood_size, honest_size) in [(4, 1), (4, 64), (100, 1), (100, 64)] {
        let mut aggregator = Aggregator::default();
        let honest = everyone.chunks(honest_size).map(|observers| unsigned(&template, &statement, observers, &[]));
        let mut closure = 0;
        for (count, piece) in flood(&template, flood_size).take(300).chain(honest).enumerate() {
            aggregator.add(&piece);
            let tally = aggregator.tally(template.id()).unwrap();
            assert!(tally.closure >= std::mem::replace(&mut closure, tally.closure));
            if count % 23 == 0 {
                assert_eq!(aggregator.best(template.id()).unwrap().tally(), tally);
            }
        }
        assert_eq!(closure, 256, "{flood_size}, {honest_size}");
    }
}
