//! A validator set without its keys: who weighs what, and how much weight is enough.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Digest, Epoch, Hasher, KeyBytes, Members, Reason, Ruling, SignatureBytes, Text, limits::MAX_VALIDATORS, ones,
};

/// One entry of a validator set, unchecked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Validator {
    /// Its public key.
    pub pubkey: KeyBytes,
    /// Its proof of possession of that key.
    pub pop: Option<SignatureBytes>,
    /// Its stake.
    pub weight: u64,
    /// A label for people. It is not signed.
    pub name: Option<Text>,
}

/// What the operator vouches for about another protocol's set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Foreign {
    /// That protocol's signers check what they sign.
    pub signers_observe: bool,
    /// That protocol has checked each key's proof of possession.
    pub possession_checked: bool,
}

/// A validator set as its file gives it, unchecked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SetDraft {
    /// The chain that it signs for.
    pub chain: Text,
    /// The epoch that it serves.
    pub epoch: Epoch,
    /// The faulty weight tolerated, if not the default.
    pub max_faulty: Option<u64>,
    /// The quorum, if not the default.
    pub quorum: Option<u64>,
    /// Present if this is another protocol's set.
    pub foreign: Option<Foreign>,
    /// The validators, in the order of their indices.
    pub validators: Vec<Validator>,
}

/// Why a validator set is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum SetError {
    #[error("the set has {validators} validators; the limit is {MAX_VALIDATORS}")]
    TooLarge { validators: usize },
    #[error("the set has no weight")]
    NoWeight,
    #[error("the total weight does not fit in 64 bits")]
    WeightOverflow,
    #[error("the quorum, {quorum}, is above the total weight, {total}")]
    QuorumAboveTotal { quorum: u64, total: u64 },
    #[error(
        "two quorums of {quorum} out of {total} may share only faulty weight ({max_faulty}): \
         raise `quorum` or lower `max_faulty`"
    )]
    UnsafeQuorum { quorum: u64, total: u64, max_faulty: u64 },
    #[error("{validator}: the key is malformed, infinity or outside G1")]
    BadKey { validator: String },
    #[error("{validator}: the key repeats that of {first}")]
    RepeatedKey { validator: String, first: String },
    #[error("{validator}: the proof of possession (`pop`) is missing")]
    MissingProof { validator: String },
    #[error("{validator}: the proof of possession (`pop`) is wrong")]
    WrongProof { validator: String },
    #[error("the set is of chain \"{found}\", but the other sets are of \"{expected}\"")]
    OtherChain { expected: Text, found: Text },
    #[error("there are two different sets for epoch {epoch}")]
    EpochTaken { epoch: Epoch },
    #[error("native and foreign sets cannot be used together")]
    MixedKinds,
}

/// The weights that decide a verdict. Any two quorums share more than the faulty weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thresholds {
    /// W, the weight of all validators.
    pub total: u64,
    /// f, the faulty weight tolerated.
    pub max_faulty: u64,
    /// q, the weight of a quorum.
    pub quorum: u64,
}

impl Thresholds {
    /// Fills in the defaults, and refuses a choice under which two quorums need not share an honest validator.
    pub fn new(weights: &[u64], max_faulty: Option<u64>, quorum: Option<u64>) -> Result<Self, SetError> {
        let total = weights.iter().try_fold(0u64, |sum, &weight| sum.checked_add(weight));
        let total = total.ok_or(SetError::WeightOverflow)?;
        let max_faulty = max_faulty.unwrap_or(total.saturating_sub(1) / 3);
        let quorum = quorum.unwrap_or(total.saturating_sub(max_faulty));
        if total == 0 {
            Err(SetError::NoWeight)
        } else if quorum > total {
            Err(SetError::QuorumAboveTotal { quorum, total })
        } else if 2 * u128::from(quorum) <= u128::from(total) + u128::from(max_faulty) {
            Err(SetError::UnsafeQuorum { quorum, total, max_faulty })
        } else {
            Ok(Self { total, max_faulty, quorum })
        }
    }
}

/// The weight behind a certificate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// The weight of its observers.
    pub closure: u64,
    /// The weight of all its signers.
    pub frontier: u64,
}

/// All of a validator set but its keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Membership {
    chain: Text,
    epoch: Epoch,
    foreign: Option<Foreign>,
    thresholds: Thresholds,
    digest: Digest,
    weights: Vec<u64>,
    names: BTreeMap<usize, Text>,
}

impl Membership {
    /// Checks a draft's size and weights, and computes its digest. The keys are not looked at.
    pub fn new(draft: &SetDraft) -> Result<Self, SetError> {
        let SetDraft { chain, epoch, validators, .. } = draft;
        if validators.len() > MAX_VALIDATORS {
            return Err(SetError::TooLarge { validators: validators.len() });
        }
        let weights: Vec<u64> = validators.iter().map(|validator| validator.weight).collect();
        let thresholds = Thresholds::new(&weights, draft.max_faulty, draft.quorum)?;
        let head = Hasher::new("set").sized(chain).int(epoch.0).int(thresholds.max_faulty).int(thresholds.quorum);
        let add = |hasher: Hasher, validator: &Validator| hasher.raw(&validator.pubkey).int(validator.weight);
        let digest = validators.iter().fold(head.int(validators.len() as u64), add).finish();
        let names = validators.iter().enumerate().filter_map(|(index, entry)| Some((index, entry.name.clone()?)));
        let (chain, names) = (chain.clone(), names.collect());
        Ok(Self { chain, epoch: *epoch, foreign: draft.foreign, thresholds, digest, weights, names })
    }

    /// Checks that a membership read from storage has thresholds that fit its weights.
    pub fn validate(&self) -> Result<(), SetError> {
        let Thresholds { max_faulty, quorum, total } = self.thresholds;
        if self.len() > MAX_VALIDATORS {
            return Err(SetError::TooLarge { validators: self.len() });
        }
        match Thresholds::new(&self.weights, Some(max_faulty), Some(quorum))? {
            thresholds if thresholds == self.thresholds => Ok(()),
            _ => Err(SetError::UnsafeQuorum { quorum, total, max_faulty }),
        }
    }

    /// The chain that the set signs for.
    pub fn chain(&self) -> &Text {
        &self.chain
    }

    /// The epoch that it serves.
    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    /// Present if it is another protocol's set.
    pub fn foreign(&self) -> Option<Foreign> {
        self.foreign
    }

    /// W, f and q.
    pub fn thresholds(&self) -> Thresholds {
        self.thresholds
    }

    /// The set's digest, which every statement and handover signs.
    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    /// Each validator's weight, by index.
    pub fn weights(&self) -> &[u64] {
        &self.weights
    }

    /// The number of validators.
    #[allow(clippy::len_without_is_empty, reason = "a set is never empty")]
    pub fn len(&self) -> usize {
        self.weights.len()
    }

    /// A validator's name, if it has one.
    pub fn name(&self, index: usize) -> Option<&Text> {
        self.names.get(&index)
    }

    /// A validator as messages call it: `validator 3 (R3)`.
    pub fn describe(&self, index: usize) -> String {
        match self.name(index) {
            Some(name) => format!("validator {index} ({name})"),
            None => format!("validator {index}"),
        }
    }

    /// The weight of a subset of this set.
    pub fn weigh(&self, members: &Members) -> u64 {
        // A mask for each weight takes no branch, and the compiler turns it into vector instructions.
        const MASKS: [[u64; 4]; 16] = {
            let (mut masks, mut at) = ([[0; 4]; 16], 0);
            while at < 64 {
                masks[at / 4][at % 4] = (((at / 4) >> (at % 4)) as u64 & 1).wrapping_neg();
                at += 1;
            }
            masks
        };
        if let Some(indices) = members.sparse() {
            return indices.iter().map(|&index| self.weights[index as usize]).sum();
        }
        let (words, (whole, rest), mut sums) = (members.words(), self.weights.as_chunks::<64>(), [0; 4]);
        for (word, weights) in words.iter().zip(whole) {
            for (place, weights) in weights.as_chunks::<4>().0.iter().enumerate() {
                let masks = &MASKS[(word >> (4 * place)) as usize & 15];
                (0..4).for_each(|at| sums[at] += weights[at] & masks[at]);
            }
        }
        let last = words[whole.len()..].iter().flat_map(|&word| ones(word)).map(|bit| rest[bit]);
        sums.into_iter().chain(last).sum()
    }

    /// Closure and frontier of two disjoint subsets.
    pub fn tally(&self, observers: &Members, relays: &Members) -> Tally {
        let closure = self.weigh(observers);
        Tally { closure, frontier: closure + self.weigh(relays) }
    }

    /// The verdict of an authentic certificate with this weight behind it.
    pub fn judge(&self, tally: Tally) -> Ruling {
        let Thresholds { max_faulty, quorum, .. } = self.thresholds;
        match self.foreign {
            _ if tally.frontier < quorum => Ruling::Because(Reason::NoQuorum),
            Some(Foreign { signers_observe: true, .. }) => Ruling::Certified,
            Some(_) => Ruling::Because(Reason::RolesUnknown),
            None if tally.closure <= max_faulty => Ruling::Because(Reason::RelayQuorum),
            None if tally.closure < quorum => Ruling::Because(Reason::ClosureBelowQuorum),
            None => Ruling::Certified,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thresholds_keep_an_honest_validator_in_any_two_quorums() {
        assert_eq!(Thresholds::new(&[1; 7], None, None), Ok(Thresholds { total: 7, max_faulty: 2, quorum: 5 }));
        assert!(matches!(Thresholds::new(&[1; 5], Some(1), Some(3)), Err(SetError::UnsafeQuorum { .. })));
        assert!(matches!(Thresholds::new(&[1; 5], Some(9), None), Err(SetError::UnsafeQuorum { .. })));
        assert!(matches!(Thresholds::new(&[1; 5], None, Some(6)), Err(SetError::QuorumAboveTotal { .. })));
        assert_eq!(Thresholds::new(&[u64::MAX, 1], None, None), Err(SetError::WeightOverflow));
        assert_eq!(Thresholds::new(&[0], None, None), Err(SetError::NoWeight));
        assert!(Thresholds::new(&[u64::MAX], None, None).is_ok());
    }

    #[test]
    fn a_tally_is_the_sum_of_weights_however_many_signed() {
        let validator = |weight| Validator { pubkey: [0; 48], pop: None, weight, name: None };
        let validators = (0..200).map(validator).collect();
        let chain = Text::new("test").unwrap();
        let draft = SetDraft { chain, epoch: Epoch(0), max_faulty: None, quorum: None, foreign: None, validators };
        let membership = Membership::new(&draft).unwrap();
        for (split, end) in [(0, 0), (1, 1), (0, 200), (3, 150), (150, 152), (150, 190), (200, 200)] {
            let [observers, relays] = [0..split, split..end].map(|range| Members::from_indices(200, range).unwrap());
            let expected = Tally { closure: (0..split).sum(), frontier: (0..end).sum() };
            assert_eq!(membership.tally(&observers, &relays), expected);
        }
    }
}
