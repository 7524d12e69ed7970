//! Seeded validator sets and certificates, for benchmarks and tests.
//!
//! The secret keys are short and follow from the seed: **never trust a set made here**. They cost a verifier as much
//! as any others.
//!
//! ```
//! use quorate::{engine::{Engine, Options}, workload::{Spec, Workload}};
//!
//! let workload = Workload::new(Spec { validators: 16, certificates: 6, ..Spec::default() })?;
//! let outcomes = Engine::new(Options::default())?.verify(&workload.sets(), &workload.certificates());
//! assert!(outcomes.iter().all(|outcome| outcome.authentic().is_some_and(|verified| verified.is_strong())));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "cli")]
pub mod baseline;
mod committee;
mod keys;
mod plan;
mod spec;

use std::iter;

pub use keys::Stakes;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
pub use spec::{Spec, SpecError};

use self::{
    committee::{Committee, Roles},
    keys::Keys,
    plan::{Planned, Step},
};
use crate::{
    bls::{Sets, Signature},
    protocol::{
        Attestation, Certificate, Commit, Hasher, Index, Lock, Members, Membership, Reason, Role, Ruling, SetDraft,
        Statement, Text, View, Witness,
    },
};

/// The output of every generated task.
pub const OUTPUT: &[u8] = b"output";

/// Certificates signed in parallel at a time.
const CHUNK: usize = 256;

/// A certificate and the verdict that it was made to get, without a ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The certificate.
    pub certificate: Certificate,
    /// Its verdict.
    pub ruling: Ruling,
}

/// A chain's validators and the log that they sign: a commit, a lock and a result for each task, and a handover at the
/// end of each epoch but the last. Each certificate draws its signers. Work runs on the current rayon pool, and
/// its result does not depend on the pool's size.
#[derive(Clone, Debug)]
pub struct Workload {
    spec: Spec,
    keys: Keys,
    committees: Vec<Committee>,
}

impl Workload {
    /// Makes the keys.
    pub fn new(spec: Spec) -> Result<Self, SpecError> {
        Self::with_progress(spec, || {})
    }

    /// Like [`Workload::new`], and calls `tick` for each key.
    pub fn with_progress(spec: Spec, tick: impl Fn() + Sync) -> Result<Self, SpecError> {
        Self::with_stakes(spec, None, tick)
    }

    /// Like [`Workload::with_progress`]. If there are `stakes`, they take the place of `spec.validators` and `spec.skew`.
    pub fn with_stakes(mut spec: Spec, stakes: Option<&Stakes>, tick: impl Fn() + Sync) -> Result<Self, SpecError> {
        if let Some(stakes) = stakes {
            spec.validators = stakes.validators();
        }
        spec.check()?;
        let keys = Keys::new(&spec, stakes, tick);
        let committees = (0..spec.epochs).into_par_iter().map(|epoch| Committee::new(&keys, epoch)).collect();
        Ok(Self { spec, keys, committees })
    }

    /// Other certificates from the same validators, without making their keys again. Of `spec`, the fields that shape
    /// the sets (`validators`, `epochs`, `skew`, `scheme` and `seed`) are ignored.
    pub fn vary(&self, spec: Spec) -> Result<Self, SpecError> {
        let Spec { validators, epochs, skew, scheme, seed, .. } = self.spec;
        let spec = Spec { validators, epochs, skew, scheme, seed, ..spec };
        spec.check().map(|()| Self { spec, ..self.clone() })
    }

    /// What it was made from.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The weights and thresholds of the first epoch.
    pub fn membership(&self) -> &Membership {
        &self.committees[0].membership
    }

    /// The set of each epoch, made anew and ready to verify with. It has no proofs of possession, which take most of
    /// the time.
    pub fn sets(&self) -> Sets {
        Sets::new(self.committees.iter().map(|committee| committee.set(&self.keys))).expect("one set for an epoch")
    }

    /// The set of each epoch as its file gives it. Calls `tick` for each proof of possession.
    pub fn drafts(&self, tick: impl Fn() + Sync) -> impl Iterator<Item = SetDraft> {
        let proofs = self.keys.proofs(tick);
        (0..self.spec.epochs).map(move |epoch| self.keys.draft(epoch, &proofs))
    }

    /// The certificates in order, made as they are asked for.
    pub fn samples(&self) -> impl Iterator<Item = Sample> {
        let mut slots = plan::slots(&self.spec);
        let chunks = iter::repeat_with(move || slots.by_ref().take(CHUNK).collect::<Vec<_>>());
        let sign = |chunk: Vec<Planned>| chunk.par_iter().map(|slot| self.sign(slot)).collect::<Vec<_>>();
        chunks.take_while(|chunk| !chunk.is_empty()).flat_map(sign)
    }

    /// All the certificates.
    pub fn certificates(&self) -> Vec<Certificate> {
        self.samples().map(|sample| sample.certificate).collect()
    }

    fn statement(&self, slot: &Planned) -> (Statement, Option<Witness>) {
        let membership = &self.committees[slot.epoch].membership;
        let name = |name: String| Text::new(&name).expect("the length was checked with the spec");
        let (view, index) = (View(0), Index(slot.index));
        let task = name(format!("{:-<1$}", format!("task-{}-{index}", slot.epoch), self.spec.task_bytes));
        let plan = Hasher::new("workload/plan").int(self.spec.seed).sized(&task).finish();
        let assignee = name(if slot.step == Step::Rival { format!("rival-{}", slot.seq) } else { "agent".into() });
        let commit = Commit { view, index, task: task.clone(), plan, assignee };
        let commitment = commit.commitment(membership.digest());
        match slot.step {
            Step::Commit | Step::Rival => (Statement::Commit(commit), None),
            Step::Lock => (Statement::Lock(Lock { view, index, commitment }), None),
            Step::Result => {
                let witness = Witness::of_output(&commitment, OUTPUT);
                let (commit_epoch, digest) = (membership.epoch(), witness.digest());
                (Statement::Result(Attestation { commit_epoch, index, task, plan, commitment, digest }), Some(witness))
            }
            Step::Handover => {
                (Statement::Handover { next_set: *self.committees[slot.epoch + 1].membership.digest() }, None)
            }
        }
    }

    fn roles(&self, slot: &Planned) -> Roles {
        let mut rng = rng(&self.spec, "signers", slot.draw);
        let mut roles = self.committees[slot.epoch].draw(&self.keys, &self.spec, &mut rng);
        if slot.step == Step::Rival {
            // Those who observed the commit only relay its rival, so the two quorums prove nothing against anyone.
            roles = Roles { observers: roles.relays, relays: roles.observers };
        }
        if self.spec.frontier_only {
            let signers = roles.observers.union(&roles.relays);
            roles = Roles { observers: signers, relays: Members::none(self.spec.validators) };
        }
        roles
    }

    fn sign(&self, slot: &Planned) -> Sample {
        let committee = &self.committees[slot.epoch];
        let membership = &committee.membership;
        let (statement, witness) = self.statement(slot);
        let Roles { observers, relays } = self.roles(slot);
        let mut id = statement.id(membership.digest());
        id.0[0] ^= u8::from(slot.invalid);

        // One signature by the sum of a role's keys is the aggregate of all its members' signatures.
        let mut parts = Vec::new();
        for (role, members) in [(Role::Observer, &observers), (Role::Relay, &relays)] {
            if let Some(key) = committee.joint_key(&self.keys, members) {
                parts.push(key.sign(&statement.message(&id, role, witness.as_ref())));
            }
        }
        let ruling = match slot.invalid {
            true => Reason::BadSignature.into(),
            false => membership.judge(membership.tally(&observers, &relays)),
        };
        let certificate = Certificate {
            epoch: membership.epoch(),
            statement,
            witness,
            observers: observers.to_signers(),
            relays: relays.to_signers(),
            signature: Signature::aggregate(&parts).expect("someone signs").to_bytes(),
        };
        Sample { certificate, ruling }
    }
}

/// An independent stream for each purpose, so that changing one share leaves the other draws as they were.
fn rng(spec: &Spec, purpose: &str, number: u64) -> ChaCha8Rng {
    ChaCha8Rng::from_seed(Hasher::new("workload").sized(purpose).int(spec.seed).int(number).finish().0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        bls::BackendChoice,
        engine::{Engine, Options},
        protocol::{Kind, Verdict},
    };

    fn engine() -> Engine {
        Engine::new(Options { backend: BackendChoice::Blst, threads: None }).unwrap()
    }

    #[test]
    fn the_engine_gives_each_sample_its_ruling_under_the_checked_sets() {
        let base = Spec { validators: 21, certificates: 60, epochs: 3, invalid: 0.2, rivals: 0.2, ..Spec::default() };
        for spec in [base, Spec { relays: 0.4, absent: 0.25, skew: 0.0, ..base }, Spec { validators: 1, ..base }] {
            let (workload, engine) = (Workload::new(spec).unwrap(), engine());
            let checked = Sets::new(workload.drafts(|| {}).map(|draft| engine.load_set(&draft).unwrap())).unwrap();
            let expected: Vec<_> = workload.samples().map(|sample| sample.ruling).collect();
            assert_eq!(expected.len(), 60);
            assert!(expected.contains(&Reason::BadSignature.into()));
            assert!(expected.contains(&Reason::RelayQuorum.into()));
            for sets in [checked, workload.sets()] {
                let outcomes = engine.verify(&sets, &workload.certificates());
                assert_eq!(outcomes.iter().map(|outcome| outcome.ruling()).collect::<Vec<_>>(), expected);
            }
        }
    }

    #[test]
    fn shares_below_a_third_always_leave_a_quorum_of_observers() {
        let workload = Workload::new(Spec { validators: 7, certificates: 90, skew: 1.5, ..Spec::default() }).unwrap();
        assert!(workload.samples().all(|sample| sample.ruling.verdict() == Verdict::Certified));
    }

    #[test]
    fn shares_are_as_asked_and_frontier_only_keeps_the_signers() {
        let spec = Spec { validators: 400, certificates: 30, relays: 0.5, absent: 0.2, ..Spec::default() };
        let roles = |workload: &Workload| {
            let resolve = |found: Certificate| [found.observers, found.relays].map(|role| role.resolve(400).unwrap());
            workload.certificates().into_iter().map(resolve).collect::<Vec<_>>()
        };
        let workload = Workload::new(spec).unwrap();
        let (split, joined) = (roles(&workload), roles(&workload.vary(Spec { frontier_only: true, ..spec }).unwrap()));
        let share = |role: usize| split.iter().map(|roles| roles[role].len()).sum::<usize>() as f64 / 12_000.0;
        assert!((share(0) - 0.3).abs() < 0.02 && (share(1) - 0.5).abs() < 0.02);
        assert!(iter::zip(&split, &joined).all(|([a, b], [all, none])| a.union(b) == *all && none.is_empty()));
    }

    #[test]
    fn churn_sets_how_many_observers_change() {
        let spec = Spec { validators: 2000, certificates: 21, ..Spec::default() };
        let workload = Workload::new(spec).unwrap();
        for churn in [0.0, 0.05, 0.5, 1.0] {
            let certificates = workload.vary(Spec { churn, ..spec }).unwrap().certificates();
            let observers: Vec<_> = certificates.iter().map(|each| each.observers.resolve(2000).unwrap()).collect();
            let left: usize = observers.array_windows().map(|[last, next]| last.difference(next).len()).sum();
            // Two roles are independent unless both are the usual one, and three in four observe.
            let expected = 40_000.0 * (1.0 - (1.0 - churn).powi(2)) * 0.75 * 0.25;
            assert!((left as f64 - expected).abs() <= 0.15 * expected, "{left} for {expected} at {churn}");
        }
    }

    #[test]
    fn no_commit_is_left_without_its_lock() {
        for certificates in 4..12 {
            let workload = Workload::new(Spec { validators: 4, certificates, ..Spec::default() }).unwrap();
            assert_ne!(workload.certificates()[certificates - 1].statement.kind(), Kind::Commit);
        }
    }
}
