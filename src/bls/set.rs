//! Validator sets whose keys have been checked, and the sets of one run.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use hashbrown::HashMap;
use rayon::prelude::*;

use super::{KeyTable, PublicKey, Verifier};
use crate::protocol::{Epoch, Membership, Scheme, SetDraft, SetError, SignatureBytes, Validator};

/// A validator set that is ready to verify with. Its digest is that of the keys that it holds. Cheap to clone.
#[derive(Clone, Debug)]
pub struct ValidatorSet {
    membership: Arc<Membership>,
    keys: KeyTable,
    proofs: Bytes,
    /// Whether this process has tested each key's group and proof, or made its secret. Only such a set spares a later
    /// one those tests.
    fully_checked: bool,
}

impl ValidatorSet {
    /// Checks a draft on the current rayon pool.
    pub fn check(draft: &SetDraft, verifier: &Verifier) -> Result<Self, SetError> {
        Self::check_after(draft, None, verifier)
    }

    /// Like [`ValidatorSet::check`], but a key that `earlier` holds with the very same proof is not checked again,
    /// unless `earlier` was opened from a compiled set.
    pub fn check_after(draft: &SetDraft, earlier: Option<&Self>, verifier: &Verifier) -> Result<Self, SetError> {
        let membership = Membership::new(draft)?;
        let validators = &draft.validators;
        let mut keys = match earlier {
            Some(earlier) if earlier.fully_checked => earlier.keys_of(validators),
            _ => vec![None; validators.len()],
        };
        let is_new: Vec<_> = keys.iter().map(Option::is_none).collect();
        let new: Vec<_> = (0..keys.len()).filter(|&index| is_new[index]).collect();
        // In runs, so that a large set's keys are not held twice.
        for run in new.chunks(1 << 16) {
            let encoded: Vec<_> = run.iter().map(|&index| validators[index].pubkey).collect();
            for (&index, key) in run.iter().zip(verifier.decode_keys(&encoded)) {
                keys[index] = key;
            }
        }
        Self::check_keys(draft, membership, keys, |index| is_new[index], verifier)
    }

    /// The key of each of these validators that this set holds with the same proof.
    fn keys_of(&self, validators: &[Validator]) -> Vec<Option<PublicKey>> {
        let entry = |index| (self.keys.compressed(index), index);
        let places: Vec<_> = (0..self.keys.len()).into_par_iter().map(entry).collect();
        let places = HashMap::<_, _>::from_iter(places);
        let key = |validator: &Validator| {
            self.keys.get(*places.get(&validator.pubkey).filter(|&&index| self.proof(index) == validator.pop)?)
        };
        validators.par_iter().map(key).collect()
    }

    /// Like [`ValidatorSet::check`], for a draft whose keys the caller has already decoded, in the same order. Seats
    /// without a key are left out of `keys`.
    pub fn check_decoded(draft: &SetDraft, keys: &[PublicKey], verifier: &Verifier) -> Result<Self, SetError> {
        let mut keys = keys.iter().copied();
        let matching = |validator: &Validator| match validator.pubkey.is_empty() {
            true => None,
            false => keys.next().filter(|key| key.to_bytes() == validator.pubkey),
        };
        let keys = draft.validators.iter().map(matching).collect();
        Self::check_keys(draft, Membership::new(draft)?, keys, |_| true, verifier)
    }

    fn check_keys(
        draft: &SetDraft,
        membership: Membership,
        keys: Vec<Option<PublicKey>>,
        is_new: impl Fn(usize) -> bool,
        verifier: &Verifier,
    ) -> Result<Self, SetError> {
        let validators = &draft.validators;
        let has_key = |index: usize| !validators[index].pubkey.is_empty();
        if let Some(index) = (0..keys.len()).find(|&index| has_key(index) && keys[index].is_none()) {
            return Err(SetError::BadKey { validator: membership.describe(index) });
        }
        if draft.foreign.is_none() {
            // Decoding accepts one spelling of each point, so equal keys have equal bytes.
            let mut seen = HashMap::with_capacity(validators.len());
            for (index, validator) in validators.iter().enumerate() {
                if let Some(first) = seen.insert(&*validator.pubkey, index) {
                    let validator = membership.describe(index);
                    return Err(SetError::RepeatedKey { validator, first: membership.describe(first) });
                }
            }
        }
        let proofs_optional = draft.foreign.as_ref().is_some_and(|foreign| foreign.possession_checked);
        for (index, validator) in validators.iter().enumerate() {
            match validator.pop {
                None if has_key(index) && !proofs_optional => {
                    return Err(SetError::MissingProof { validator: membership.describe(index) });
                }
                Some(_) if !has_key(index) => {
                    return Err(SetError::WrongProof { validator: membership.describe(index) });
                }
                _ => {}
            }
        }
        let table = KeyTable::from_keys(verifier, membership.scheme(), &keys);
        drop(keys);
        if let Some(index) = verifier.first_wrong_proof(&table, validators, is_new) {
            return Err(SetError::WrongProof { validator: membership.describe(index) });
        }
        let proofs = join_proofs(membership.scheme(), validators);
        Ok(Self { membership: Arc::new(membership), keys: table, proofs, fully_checked: true })
    }

    /// A set whose membership was made from these very keys, and whose proofs are in the form of [`Self::proofs`].
    pub(crate) fn from_parts(membership: Arc<Membership>, keys: KeyTable, proofs: Bytes) -> Self {
        Self { membership, keys, proofs, fully_checked: false }
    }

    /// A set without proofs, for a caller that made the secret of each key itself, and the membership from these keys.
    pub(crate) fn from_own_keys(membership: Arc<Membership>, keys: &[Option<PublicKey>]) -> Self {
        let keys = KeyTable::from_keys(&Verifier::fastest(), membership.scheme(), keys);
        Self { membership, keys, proofs: Bytes::new(), fully_checked: true }
    }

    /// Makes the tests that opening a compiled set leaves out, on the current rayon pool. Any other set has passed them.
    /// No handover vouches for a first set, so whatever will go on trusting one calls this first.
    pub(crate) fn check_in_full(&self) -> Result<(), SetError> {
        if self.fully_checked {
            return Ok(());
        }
        Self::check(&self.to_draft(), &Verifier::fastest()).map(drop)
    }

    /// Whether it would be refused as JSON because a key has no proof of possession. No proof is tested here.
    pub fn lacks_proofs(&self) -> bool {
        if self.fully_checked || self.membership.foreign().is_some_and(|foreign| foreign.possession_checked) {
            return false;
        }
        (0..self.keys.len()).any(|index| self.proof(index).is_none() && self.keys.get(index).is_some())
    }

    /// The chain, epoch, scheme, weights, thresholds and digest.
    pub fn membership(&self) -> &Arc<Membership> {
        &self.membership
    }

    /// The keys.
    pub fn keys(&self) -> &KeyTable {
        &self.keys
    }

    /// Each validator's proof of possession, end to end, with zeros where it has none. Empty if none has one.
    pub fn proofs(&self) -> &[u8] {
        &self.proofs
    }

    fn proof(&self, index: usize) -> Option<SignatureBytes> {
        let proof = self.proofs.chunks_exact(self.membership.scheme().signature_bytes()).nth(index)?;
        // No compressed point starts with a zero byte.
        proof.try_into().ok().filter(|_| proof[0] != 0)
    }

    /// The set as its file would give it, with f and q spelt out.
    pub fn to_draft(&self) -> SetDraft {
        let membership = &self.membership;
        let validator = |index| Validator {
            pubkey: self.keys.compressed(index),
            pop: self.proof(index),
            weight: membership.weights()[index],
            name: membership.name(index).cloned(),
        };
        SetDraft {
            chain: membership.chain().clone(),
            epoch: membership.epoch(),
            max_faulty: Some(membership.thresholds().max_faulty),
            quorum: Some(membership.thresholds().quorum),
            foreign: membership.foreign().cloned(),
            validators: (0..membership.len()).into_par_iter().map(validator).collect(),
        }
    }
}

/// The validators' proofs in the form of [`ValidatorSet::proofs`].
fn join_proofs(scheme: Scheme, validators: &[Validator]) -> Bytes {
    if validators.iter().all(|validator| validator.pop.is_none()) {
        return Bytes::new();
    }
    let mut proofs = vec![0; validators.len() * scheme.signature_bytes()];
    for (place, validator) in proofs.chunks_exact_mut(scheme.signature_bytes()).zip(validators) {
        if let Some(proof) = &validator.pop {
            place.copy_from_slice(proof);
        }
    }
    proofs.into()
}

/// The sets of one run: one chain and scheme, at most one set for an epoch, and all native or all foreign.
#[derive(Clone, Debug, Default)]
pub struct Sets(BTreeMap<Epoch, ValidatorSet>);

impl Sets {
    /// Gathers sets, refusing those that do not belong together.
    pub fn new(sets: impl IntoIterator<Item = ValidatorSet>) -> Result<Self, SetError> {
        let mut gathered = Self::default();
        sets.into_iter().try_for_each(|set| gathered.insert(set))?;
        Ok(gathered)
    }

    /// Adds a set. Adding the same set again is harmless.
    pub fn insert(&mut self, set: ValidatorSet) -> Result<(), SetError> {
        self.admit(set.membership())?;
        self.0.entry(set.membership().epoch()).or_insert(set);
        Ok(())
    }

    /// Refuses a set that [`Sets::insert`] would refuse.
    pub fn admit(&self, new: &Membership) -> Result<(), SetError> {
        if let Some(first) = self.iter().next().map(ValidatorSet::membership) {
            if first.chain() != new.chain() {
                return Err(SetError::OtherChain { expected: first.chain().clone(), found: new.chain().clone() });
            }
            if first.scheme() != new.scheme() {
                return Err(SetError::OtherScheme { expected: first.scheme(), found: new.scheme() });
            }
            if first.foreign().is_some() != new.foreign().is_some() {
                return Err(SetError::MixedKinds);
            }
        }
        let held = self.get(new.epoch()).map(ValidatorSet::membership);
        if held.is_some_and(|held| (held.digest(), held.foreign()) != (new.digest(), new.foreign())) {
            return Err(SetError::EpochTaken { epoch: new.epoch() });
        }
        Ok(())
    }

    /// Takes out the set of an epoch.
    pub fn remove(&mut self, epoch: Epoch) -> Option<ValidatorSet> {
        self.0.remove(&epoch)
    }

    /// Drops the sets of all earlier epochs.
    pub fn remove_before(&mut self, epoch: Epoch) {
        self.0 = self.0.split_off(&epoch);
    }

    /// The set of an epoch.
    pub fn get(&self, epoch: Epoch) -> Option<&ValidatorSet> {
        self.0.get(&epoch)
    }

    /// The sets, lowest epoch first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &ValidatorSet> + ExactSizeIterator {
        self.0.values()
    }

    /// A warning for each set that [lacks proofs](ValidatorSet::lacks_proofs).
    pub fn warnings(&self) -> Vec<String> {
        let warning = |set: &ValidatorSet| {
            format!(
                "the compiled set of epoch {} lacks proofs of possession, so whoever made it may be able to forge its \
                 certificates; as JSON it would be refused",
                set.membership().epoch()
            )
        };
        self.iter().filter(|set| set.lacks_proofs()).map(warning).collect()
    }

    /// Whether these are another protocol's sets, for which no ledger runs.
    pub fn is_foreign(&self) -> bool {
        self.iter().next().is_some_and(|set| set.membership().foreign().is_some())
    }
}

impl From<ValidatorSet> for Sets {
    fn from(set: ValidatorSet) -> Self {
        Self([(set.membership().epoch(), set)].into())
    }
}
