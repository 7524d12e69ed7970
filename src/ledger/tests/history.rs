//! Seeded histories over a few sets, positions and tasks, so that statements often meet. Nothing is really signed.

use std::sync::{Arc, LazyLock};

use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

use crate::{
    bls::{Sets, ValidatorSet},
    engine::Verified,
    protocol::{
        Attestation, Certificate, Commit, Digest, Index, Lock, Membership, Signers, Statement, Text, View, Witness,
    },
    workload::{Spec, Workload},
};

pub const EPOCHS: usize = 4;

/// The sets of each epoch, then other sets for the same epochs.
pub static SETS: LazyLock<[Vec<ValidatorSet>; 2]> = LazyLock::new(|| {
    [1, 2].map(|seed| {
        let spec = Spec { validators: 7, epochs: EPOCHS, seed, ..Spec::default() };
        Workload::new(spec).unwrap().sets().iter().cloned().collect()
    })
});

pub fn set(epoch: usize) -> &'static Arc<Membership> {
    SETS[0][epoch].membership()
}

pub fn sets() -> Sets {
    Sets::new(SETS[0].clone()).unwrap()
}

pub fn text(text: &str) -> Text {
    Text::new(text).unwrap()
}

pub fn commit(index: u64, view: u64, task: &str, assignee: &str) -> Commit {
    Commit { view: View(view), index: Index(index), task: text(task), plan: Digest([1; 32]), assignee: text(assignee) }
}

/// A statement, with the witness that a result needs.
pub type Claim = (Statement, Option<Witness>);

pub fn proposal(commit: &Commit) -> Claim {
    (Statement::Commit(commit.clone()), None)
}

pub fn lock(set: &Membership, commit: &Commit) -> Claim {
    (
        Statement::Lock(Lock { view: commit.view, index: commit.index, commitment: commit.commitment(set.digest()) }),
        None,
    )
}

pub fn result(set: &Membership, commit: &Commit, output: &[u8]) -> Claim {
    let (commitment, Commit { index, task, plan, .. }) = (commit.commitment(set.digest()), commit.clone());
    let witness = Witness::of_output(&commitment, output);
    let result = Attestation { commit_epoch: set.epoch(), index, task, plan, commitment, digest: witness.digest() };
    (Statement::Result(result), Some(witness))
}

pub fn handover(to: &Membership) -> Claim {
    (Statement::Handover { next_set: *to.digest() }, None)
}

pub fn signed_by(set: &Arc<Membership>, (statement, witness): Claim, [observers, relays]: [Vec<u64>; 2]) -> Verified {
    let [observers, relays] = [observers, relays].map(Signers::Indices);
    // As real signatures do, these differ between sets.
    let signature = [set.digest().0; 3].as_flattened().try_into().unwrap();
    let certificate = Certificate { epoch: set.epoch(), statement, witness, observers, relays, signature };
    Verified::vouched_for(set, certificate).unwrap()
}

/// A certificate that everybody observed.
pub fn strong(set: &Arc<Membership>, claim: Claim) -> Verified {
    signed_by(set, claim, [(0..7).collect(), Vec::new()])
}

/// The commit, lock and result of a task of the first epoch that is named after its index.
pub fn completed(index: u64) -> [Verified; 3] {
    let commit = commit(index, 0, &format!("task-{index}"), "agent");
    [proposal(&commit), lock(set(0), &commit), result(set(0), &commit, b"output")].map(|claim| strong(set(0), claim))
}

/// A history whose seed also decides how crowded and how faulty it is.
pub fn random(seed: u64) -> Vec<Verified> {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let (epochs, indices, tasks) = (rng.random_range(1..=EPOCHS), rng.random_range(1..5), rng.random_range(1..5));
    let (views, fault) = (*[1, 3, 12].choose(rng).unwrap(), *[0.0, 0.03, 0.1, 0.3].choose(rng).unwrap());
    let any_set = |rng: &mut ChaCha8Rng, epoch: usize| {
        SETS[usize::from(epoch > 0 && rng.random_bool(fault / 2.0))][epoch].membership()
    };
    let usual: Vec<u64> = (0..EPOCHS as u64 * indices).map(|_| rng.random_range(0..tasks)).collect();
    let mut claims = Vec::new();
    for _ in 0..rng.random_range(1..25) {
        let (epoch, index) = (rng.random_range(0..epochs), rng.random_range(0..indices));
        let task = if rng.random_bool(fault) { 0 } else { usual[epoch * indices as usize + index as usize] };
        let (set, assignee) = (any_set(rng, epoch), if rng.random_bool(fault) { "other" } else { "agent" });
        let commit = commit(index, rng.random_range(0..views), &task.to_string(), assignee);
        let (mut attested, witness) = result(set, &commit, &[u8::from(rng.random_bool(fault))]);
        if let (Statement::Result(result), true) = (&mut attested, rng.random_bool(fault)) {
            match rng.random_range(0..3) {
                0 => result.index.0 += 1,
                1 => result.plan = Digest([2; 32]),
                _ => result.task = text("1"),
            }
        }
        let attester = rng.random_range(0..epochs);
        let attester = if rng.random_bool(0.3) { any_set(rng, attester) } else { set };
        let steps = [(set, proposal(&commit)), (set, lock(set, &commit)), (attester, (attested, witness))];
        claims.extend(steps.into_iter().filter(|_| rng.random_bool(0.7)));
    }
    for epoch in (1..epochs).chain(1..epochs) {
        let step = (any_set(rng, epoch - 1), handover(any_set(rng, epoch)));
        claims.insert(rng.random_range(0..=claims.len()), step);
    }
    for _ in 0..rng.random_range(0..=claims.len()) {
        let [a, b] = [(); 2].map(|()| rng.random_range(0..claims.len()));
        claims.swap(a, b);
    }
    let sign = |(set, claim)| {
        let (mut roles, relaying) = ([vec![0], Vec::new()], if rng.random_bool(0.15) { 0.6 } else { 0.03 });
        (1..7).for_each(|index| {
            roles[usize::from(rng.random_bool(relaying))].extend(rng.random_bool(0.93).then_some(index))
        });
        signed_by(set, claim, roles)
    };
    claims.into_iter().map(sign).collect()
}
