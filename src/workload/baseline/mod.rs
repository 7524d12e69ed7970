//! A tuned verifier on blst's own calls: what `quorate bench` and `cargo bench` compare the engine with.
//!
//! It adds keys in bulk, and takes the largest role's as the total less the rest. A batch has 64-bit coefficients, one
//! multi-scalar multiplication and one Miller loop, and is bisected if it fails. Like the engine, it tests every
//! signature's subgroup. It is for measurements only, and may change in any release.

mod equation;
mod groups;

use std::sync::Arc;

use blst::{blst_p1_affine, blst_p2_affine};
use bytes::Bytes;
use rayon::prelude::*;

use self::{
    equation::{Part, Term},
    groups::Group,
};
use super::Workload;
use crate::{
    bls::ValidatorSet,
    protocol::{
        Certificate, Members, Membership, Reason, Role, Ruling, Scheme, SetDraft, SignatureBytes, SignersError, Tally,
    },
};

/// The most certificates worth checking at once. More are hardly cheaper, and make a forgery dearer.
pub const BATCH: usize = 64;

/// Verifies the certificates of a workload's first epoch, on the calling thread.
pub struct Baseline {
    membership: Arc<Membership>,
    keys: KeysByScheme,
}

#[allow(clippy::large_enum_variant, reason = "there is one for a set")]
enum KeysByScheme {
    MinPk(Keys<blst_p1_affine>),
    MinSig(Keys<blst_p2_affine>),
}

/// A certificate with its signers resolved and its messages made, which is work that the baseline is not timed on.
pub struct Parsed {
    observers: Bitmap,
    relays: Bitmap,
    absent: Bitmap,
    observed: Bytes,
    relayed: Bytes,
    signature: SignatureBytes,
}

struct Bitmap {
    words: Vec<u64>,
    count: usize,
}

impl From<&Members> for Bitmap {
    fn from(members: &Members) -> Self {
        Self { words: members.words().into_owned(), count: members.len() }
    }
}

impl Baseline {
    /// Decodes the keys, on the current rayon pool.
    pub fn new(workload: &Workload) -> Self {
        let set = workload.committees[0].set(&workload.keys);
        let keys = match set.membership().scheme() {
            Scheme::MinPk => KeysByScheme::MinPk(Keys::new(&set)),
            Scheme::MinSig => KeysByScheme::MinSig(Keys::new(&set)),
        };
        Self { membership: set.membership().clone(), keys }
    }

    /// Readies a certificate for [`Baseline::verify`].
    pub fn parse(&self, certificate: &Certificate) -> Result<Parsed, SignersError> {
        let observers = certificate.observers.resolve(self.membership.len())?;
        let relays = certificate.relays.resolve(self.membership.len())?;
        if let Some(index) = observers.first_shared(&relays) {
            return Err(SignersError::BothRoles { index });
        }
        let id = certificate.statement.id(self.membership.digest());
        let message = |role| certificate.statement.message(&id, role, certificate.witness.as_ref());
        Ok(Parsed {
            observers: Bitmap::from(&observers),
            relays: Bitmap::from(&relays),
            absent: Bitmap::from(&observers.union(&relays).complement()),
            observed: message(Role::Observer),
            relayed: message(Role::Relay),
            signature: certificate.signature,
        })
    }

    /// The verdict of each certificate, from one batch.
    pub fn verify(&self, batch: &[Parsed]) -> Vec<Ruling> {
        match &self.keys {
            KeysByScheme::MinPk(keys) => keys.verify(&self.membership, batch),
            KeysByScheme::MinSig(keys) => keys.verify(&self.membership, batch),
        }
    }
}

/// Whether every validator has a key of its group and a proof of possession, from one batch.
pub fn proofs_hold(draft: &SetDraft) -> bool {
    fn hold<K: Group>(draft: &SetDraft) -> Option<bool> {
        let mut terms = Vec::new();
        for validator in &draft.validators {
            let key = K::decode(&validator.pubkey)?;
            let part = Part::<K> { key: K::sum(&[&key]), message: &validator.pubkey };
            terms.push(Term::new(&[part], &validator.pop?, draft.scheme().possession_dst(), false)?);
        }
        Some(terms.is_empty() || equation::all_hold(&terms))
    }
    let verdict = match draft.scheme() {
        Scheme::MinPk => hold::<blst_p1_affine>(draft),
        Scheme::MinSig => hold::<blst_p2_affine>(draft),
    };
    verdict == Some(true)
}

/// A set's keys and weights.
struct Keys<K: Group> {
    points: Vec<K>,
    weights: Vec<u64>,
    total: Sum<K>,
}

/// The joint key and weight of some validators.
#[derive(Clone, Copy)]
struct Sum<K: Group> {
    key: K::Projective,
    weight: u64,
}

impl<K: Group> Sum<K> {
    fn less(self, other: Self) -> Self {
        Self { key: K::subtract(&self.key, &other.key), weight: self.weight - other.weight }
    }
}

impl<K: Group> Keys<K> {
    fn new(set: &ValidatorSet) -> Self {
        let membership = set.membership();
        let point = |index| K::decompress(&set.keys().get(index)?.to_bytes());
        let points: Option<Vec<K>> = (0..membership.len()).into_par_iter().map(point).collect();
        let points = points.expect("each validator of a workload has a key");
        let total = Sum { key: K::sum(&Vec::from_iter(&points)), weight: membership.thresholds().total };
        Self { points, weights: membership.weights().to_vec(), total }
    }

    fn add_up(&self, members: &Bitmap) -> Sum<K> {
        let mut points = Vec::with_capacity(members.count);
        let mut weight = 0;
        for (at, &word) in members.words.iter().enumerate() {
            let mut left = word;
            while left != 0 {
                let index = 64 * at + left.trailing_zeros() as usize;
                points.push(&self.points[index]);
                weight += self.weights[index];
                left &= left - 1;
            }
        }
        Sum { key: K::sum(&points), weight }
    }

    /// The observers' sum and the relays'. The largest of the three kinds of validator is never added up.
    fn add_up_roles(&self, Parsed { observers, relays, absent, .. }: &Parsed) -> (Sum<K>, Sum<K>) {
        if absent.count >= observers.count.max(relays.count) {
            return (self.add_up(observers), self.add_up(relays));
        }
        let signers = self.total.less(self.add_up(absent));
        if observers.count >= relays.count {
            let relays = self.add_up(relays);
            (signers.less(relays), relays)
        } else {
            let observers = self.add_up(observers);
            (observers, signers.less(observers))
        }
    }

    fn verify(&self, membership: &Membership, batch: &[Parsed]) -> Vec<Ruling> {
        let mut rulings = vec![Ruling::from(Reason::BadSignature); batch.len()];
        let mut terms = Vec::new();
        let mut tallies = Vec::new();
        for (place, certificate) in batch.iter().enumerate() {
            let (observers, relays) = self.add_up_roles(certificate);
            let mut parts = Vec::new();
            if certificate.observers.count > 0 {
                parts.push(Part::<K> { key: observers.key, message: &certificate.observed });
            }
            if certificate.relays.count > 0 {
                parts.push(Part { key: relays.key, message: &certificate.relayed });
            }
            if let Some(term) = Term::new(&parts, &certificate.signature, membership.message_dst(), batch.len() == 1) {
                terms.push(term);
                tallies.push((place, Tally { closure: observers.weight, frontier: observers.weight + relays.weight }));
            }
        }
        for ((place, tally), holds) in tallies.into_iter().zip(equation::each_holds(&terms)) {
            if holds {
                rulings[place] = membership.judge(tally);
            }
        }
        rulings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workload::Spec;

    #[test]
    fn it_gives_each_sample_its_ruling_whichever_role_is_largest_and_however_many_are_forged() {
        let shapes = [(0.15, 0.1, 0.1), (0.7, 0.1, 0.6), (0.2, 0.6, 0.0), (0.0, 0.0, 1.0)];
        for scheme in Scheme::ALL {
            for (relays, absent, invalid) in shapes {
                let spec =
                    Spec { validators: 70, certificates: 24, relays, absent, invalid, scheme, ..Spec::default() };
                let workload = Workload::new(spec).unwrap();
                let baseline = Baseline::new(&workload);
                let mut samples: Vec<_> = workload.samples().collect();
                // A signature that is no point must not shift its neighbours' verdicts.
                samples[2].certificate.signature.fill(0xff);
                samples[2].ruling = Reason::BadSignature.into();
                let parsed: Vec<_> = samples.iter().map(|each| baseline.parse(&each.certificate).unwrap()).collect();
                let expected: Vec<_> = samples.iter().map(|sample| sample.ruling).collect();
                for size in [1, 24] {
                    let found: Vec<_> = parsed.chunks(size).flat_map(|batch| baseline.verify(batch)).collect();
                    assert_eq!(found, expected, "{spec:?} in batches of {size}");
                }
            }
        }
    }

    #[test]
    fn swapped_proofs_do_not_hold_although_their_sum_is_right() {
        for scheme in Scheme::ALL {
            let workload = Workload::new(Spec { validators: 5, scheme, ..Spec::default() }).unwrap();
            let mut draft = workload.drafts(|| {}).next().unwrap();
            assert!(proofs_hold(&draft));
            let [first, second, ..] = &mut draft.validators[..] else { unreachable!() };
            std::mem::swap(&mut first.pop, &mut second.pop);
            assert!(!proofs_hold(&draft));
        }
    }
}
