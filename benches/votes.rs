//! Votes into a certificate on one core: the aggregator beside blst's best batch for one message.
//!
//! Both sides start from compressed signatures and checked keys, check each signature for membership in G2, find every
//! bad vote, and add up the good ones. A bad vote is a valid point, so only the pairing finds it.

use std::{
    hint::black_box,
    num::NonZeroUsize,
    time::{Duration, Instant},
};

use blst::{BLST_ERROR::BLST_SUCCESS, MultiPoint, min_pk};
use quorate::{
    bls::{MESSAGE_DST, SecretKey, Sets, Stage},
    engine::{Engine, Options},
    protocol::{Certificate, Digest, Epoch, Role, SetDraft, SignatureBytes, Signers, Statement, Validator},
    validator::Aggregator,
};
use rand::{RngExt, SeedableRng, seq::index::sample};
use rayon::prelude::*;

const VOTES: usize = 16_384;
const ROUNDS: usize = 3;

struct Baseline {
    keys: Vec<min_pk::PublicKey>,
    message: Vec<u8>,
}

impl Baseline {
    fn aggregate(&self, votes: &[Certificate]) -> SignatureBytes {
        let decode = |vote: &Certificate| min_pk::Signature::sig_validate(&vote.signature, true).unwrap();
        let signatures: Vec<_> = votes.iter().map(decode).collect();
        let mut rng = rand::rng();
        let scalars: Vec<_> = votes.iter().map(|_| rng.random_range(1..=u64::MAX).to_le_bytes()).collect();
        let mut good = Vec::new();
        self.bisect(&self.keys, &signatures, &scalars, false, &mut good);
        good.add().to_signature().compress().into()
    }

    /// Gathers the good signatures, and says whether all are. A half that must hold the bad one is not checked whole.
    fn bisect(
        &self,
        keys: &[min_pk::PublicKey],
        signatures: &[min_pk::Signature],
        scalars: &[[u8; 8]],
        known_bad: bool,
        good: &mut Vec<min_pk::Signature>,
    ) -> bool {
        let holds = || {
            let key = keys.mult(scalars.as_flattened(), 64).to_public_key();
            let signature = signatures.mult(scalars.as_flattened(), 64).to_signature();
            signature.verify(false, &self.message, MESSAGE_DST, &[], &key, false) == BLST_SUCCESS
        };
        if !known_bad && holds() {
            good.extend(signatures);
            return true;
        }
        if let half @ 1.. = keys.len() / 2 {
            let left = self.bisect(&keys[..half], &signatures[..half], &scalars[..half], false, good);
            self.bisect(&keys[half..], &signatures[half..], &scalars[half..], left, good);
        }
        false
    }
}

fn per_vote(elapsed: Duration) -> f64 {
    elapsed.as_secs_f64() * 1e6 / VOTES as f64
}

/// The outcome of `work`, and its microseconds per vote.
fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (black_box(work()), per_vote(start.elapsed()))
}

/// The rivals take turns within each round, so that a change in the machine's speed reaches both.
fn medians<const N: usize>(mut round: impl FnMut() -> [f64; N]) -> [f64; N] {
    let rounds = [(); ROUNDS].map(|()| round());
    std::array::from_fn(|rival| {
        let mut times = rounds.map(|round| round[rival]);
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    })
}

fn main() {
    let key = |index: usize| SecretKey::from_seed(&bytemuck::cast([index as u64, 0, 0, 0]));
    let keys: Vec<_> = (0..VOTES).into_par_iter().map(key).collect();
    let entry = |key: &SecretKey| {
        let (pubkey, pop) = (key.public_key().to_bytes(), Some(key.prove_possession().to_bytes()));
        Validator { pubkey, pop, weight: 1, name: None }
    };
    let (chain, epoch, validators) = ("bench".parse().unwrap(), Epoch(0), keys.par_iter().map(entry).collect());
    let draft = SetDraft { chain, epoch, max_faulty: None, quorum: None, foreign: None, validators };
    let set = Engine::new(Options::default()).unwrap().load_set(&draft).unwrap();
    let statement = Statement::Handover { next_set: Digest([1; 32]) };
    let id = statement.id(set.membership().digest());
    let message = statement.message(&id, Role::Observer, None).to_vec();
    let vote = |(index, key): (usize, &SecretKey)| {
        let (observers, signature) = (Signers::Indices(vec![index as u64]), key.sign(&message).to_bytes());
        Certificate {
            epoch,
            statement: statement.clone(),
            witness: None,
            observers,
            relays: Signers::default(),
            signature,
        }
    };
    let honest: Vec<_> = keys.par_iter().enumerate().map(vote).collect();
    let mut mixed = honest.clone();
    for index in sample(&mut rand_chacha::ChaCha8Rng::seed_from_u64(1), VOTES, VOTES / 100) {
        mixed[index].signature = keys[index].sign(b"something else").to_bytes();
    }

    let decode = |entry: &Validator| min_pk::PublicKey::uncompress(&entry.pubkey).unwrap();
    let baseline = Baseline { keys: draft.validators.par_iter().map(decode).collect(), message };
    let (engine, sets) =
        (Engine::new(Options { threads: NonZeroUsize::new(1), ..Options::default() }).unwrap(), Sets::from(set));
    let quorate = |votes: &[Certificate]| {
        let mut aggregator = Aggregator::default();
        black_box(aggregator.submit(&engine, &sets, votes));
        *aggregator.best(&id).unwrap().signature()
    };
    println!("{VOTES} votes on one core, back end {}; medians of {ROUNDS} rounds", engine.verifier().backend());
    for (name, votes) in [("all good", &honest), ("1% bad", &mixed)] {
        let stages = || Stage::ALL.map(|stage| engine.verifier().stats().elapsed(stage));
        let before = stages();
        let [theirs, ours] = medians(|| {
            let ((expected, theirs), (found, ours)) = (timed(|| baseline.aggregate(votes)), timed(|| quorate(votes)));
            assert_eq!(found, expected, "both must keep the same votes");
            [theirs, ours]
        });
        println!("{name}: blst {theirs:.1} µs per vote, quorate {ours:.1} µs: {:.2}x", theirs / ours);
        for ((stage, before), after) in Stage::ALL.into_iter().zip(before).zip(stages()) {
            println!("  {stage}: {:.2} µs", per_vote(after - before) / ROUNDS as f64);
        }
    }

    let outcomes = engine.verify(&sets, &honest);
    let [add, sum, repeat] = medians(|| {
        let mut aggregator = Aggregator::default();
        let add = timed(|| outcomes.iter().for_each(|outcome| drop(aggregator.add(outcome.authentic().unwrap())))).1;
        [add, timed(|| aggregator.best(&id)).1, timed(|| aggregator.submit(&engine, &sets, &honest)).1]
    });
    println!("the aggregator alone: {add:.2} µs to add a vote, {sum:.2} µs to sum it, {repeat:.2} µs to spot a repeat");
}
