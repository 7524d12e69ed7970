//! Validator sets whose keys have been checked, and the sets of one run.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use hashbrown::HashMap;
use rayon::prelude::*;

use super::{KeyTable, PublicKey, Verifier};
use crate::protocol::{Epoch, Membership, SetDraft, SetError, SignatureBytes, Validator};

/// Stands for a proof that a foreign set left out. No compressed point starts with a zero byte.
const NO_PROOF: SignatureBytes = [0; 96];

/// A validator set whose weights, keys and proofs of possession have been checked. Cheap to clone.
#[derive(Clone, Debug)]
pub struct ValidatorSet {
    membership: Arc<Membership>,
    keys: KeyTable,
    proofs: Bytes,
}

impl ValidatorSet {
    /// Checks a draft on the current rayon pool.
    pub fn check(draft: &SetDraft, verifier: &Verifier) -> Result<Self, SetError> {
        Self::check_after(draft, None, verifier)
    }

    /// Like [`ValidatorSet::check`], but a key that `earlier` holds with the very same proof is not checked again.
    pub fn check_after(draft: &SetDraft, earlier: Option<&Self>, verifier: &Verifier) -> Result<Self, SetError> {
        let (membership, validators) = (Membership::new(draft)?, &draft.validators);
        let known = earlier.map_or_else(|| vec![None; validators.len()], |earlier| earlier.keys_of(validators));
        let new = validators.iter().zip(&known).filter(|(_, known)| known.is_none());
        let mut decoded = verifier.decode_keys(&new.map(|(entry, _)| entry.pubkey).collect::<Vec<_>>()).into_iter();
        let is_new: Vec<_> = known.iter().map(Option::is_none).collect();
        let keys = known.into_iter().map(|known| known.or_else(|| decoded.next().flatten())).collect();
        Self::check_keys(draft, membership, keys, |index| is_new[index], verifier)
    }

    /// The key of each of these validators that this set holds with the same proof.
    fn keys_of(&self, validators: &[Validator]) -> Vec<Option<PublicKey>> {
        let entry = |index| Some((self.keys.get(index)?.to_bytes(), index));
        let places: Vec<_> = (0..self.keys.len()).into_par_iter().filter_map(entry).collect();
        let places = HashMap::<_, _>::from_iter(places);
        let key = |validator: &Validator| {
            self.keys.get(*places.get(&validator.pubkey).filter(|&&index| self.proof(index) == validator.pop)?)
        };
        validators.par_iter().map(key).collect()
    }

    /// Like [`ValidatorSet::check`], for a draft whose keys the caller has already decoded, in the same order.
    pub fn check_decoded(draft: &SetDraft, keys: &[PublicKey], verifier: &Verifier) -> Result<Self, SetError> {
        let matching = |(index, validator): (usize, &Validator)| {
            keys.get(index).copied().filter(|key| key.to_bytes() == validator.pubkey)
        };
        let keys = draft.validators.iter().enumerate().map(matching).collect();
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
        if let Some(index) = keys.iter().position(Option::is_none) {
            return Err(SetError::BadKey { validator: membership.describe(index) });
        }
        if draft.foreign.is_none() {
            // Decoding accepts one spelling of each point, so equal keys have equal bytes.
            let mut seen = HashMap::with_capacity(validators.len());
            for (index, validator) in validators.iter().enumerate() {
                if let Some(first) = seen.insert(&validator.pubkey, index) {
                    let (validator, first) = (membership.describe(index), membership.describe(first));
                    return Err(SetError::RepeatedKey { validator, first });
                }
            }
        }
        let optional = draft.foreign.is_some_and(|foreign| foreign.possession_checked);
        if !optional && let Some(index) = validators.iter().position(|validator| validator.pop.is_none()) {
            return Err(SetError::MissingProof { validator: membership.describe(index) });
        }
        let keys = verifier.key_table(keys.into_iter().flatten());
        if let Some(index) = verifier.first_wrong_proof(&keys, validators, is_new) {
            return Err(SetError::WrongProof { validator: membership.describe(index) });
        }
        let mut proofs = Vec::new();
        if validators.iter().any(|validator| validator.pop.is_some()) {
            proofs.extend(validators.iter().map(|validator| validator.pop.unwrap_or(NO_PROOF)));
        }
        Ok(Self { membership: Arc::new(membership), keys, proofs: proofs.into_flattened().into() })
    }

    /// Puts a set together again from the parts of a checked one: only for a trusted local file. Gives `None` if the
    /// parts do not fit each other.
    pub fn from_trusted_parts(membership: Membership, keys: KeyTable, proofs: Bytes) -> Option<Self> {
        let proofs_fit = proofs.is_empty() || proofs.len() == keys.len() * NO_PROOF.len();
        let fit = membership.validate().is_ok() && membership.len() == keys.len() && proofs_fit;
        fit.then(|| Self { membership: Arc::new(membership), keys, proofs })
    }

    /// The chain, epoch, weights, thresholds and digest.
    pub fn membership(&self) -> &Arc<Membership> {
        &self.membership
    }

    /// The keys.
    pub fn keys(&self) -> &KeyTable {
        &self.keys
    }

    /// Each validator's proof of possession, 96 bytes each, zeros where it has none. Empty if none has one.
    pub fn proofs(&self) -> &[u8] {
        &self.proofs
    }

    fn proof(&self, index: usize) -> Option<SignatureBytes> {
        self.proofs.as_chunks().0.get(index).copied().filter(|proof| *proof != NO_PROOF)
    }

    /// The set as its file would give it, with f and q spelt out.
    pub fn to_draft(&self) -> SetDraft {
        let membership = &self.membership;
        let validator = |index| Validator {
            pubkey: self.keys.get(index).expect("there is a key for each weight").to_bytes(),
            pop: self.proof(index),
            weight: membership.weights()[index],
            name: membership.name(index).cloned(),
        };
        SetDraft {
            chain: membership.chain().clone(),
            epoch: membership.epoch(),
            max_faulty: Some(membership.thresholds().max_faulty),
            quorum: Some(membership.thresholds().quorum),
            foreign: membership.foreign(),
            validators: (0..membership.len()).into_par_iter().map(validator).collect(),
        }
    }
}

/// The sets of one run: one chain, at most one set for an epoch, and all native or all foreign.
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
        let new = set.membership();
        if let Some(first) = self.iter().next().map(ValidatorSet::membership) {
            if first.chain() != new.chain() {
                return Err(SetError::OtherChain { expected: first.chain().clone(), found: new.chain().clone() });
            }
            if first.foreign().is_some() != new.foreign().is_some() {
                return Err(SetError::MixedKinds);
            }
        }
        let held = self.get(new.epoch()).map(ValidatorSet::membership);
        if held.is_some_and(|held| (held.digest(), held.foreign()) != (new.digest(), new.foreign())) {
            return Err(SetError::EpochTaken { epoch: new.epoch() });
        }
        self.0.entry(new.epoch()).or_insert(set);
        Ok(())
    }

    /// Takes out the set of an epoch.
    pub fn remove(&mut self, epoch: Epoch) -> Option<ValidatorSet> {
        self.0.remove(&epoch)
    }

    /// The set of an epoch.
    pub fn get(&self, epoch: Epoch) -> Option<&ValidatorSet> {
        self.0.get(&epoch)
    }

    /// The sets, lowest epoch first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &ValidatorSet> + ExactSizeIterator {
        self.0.values()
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
