//! A validator set without its keys: who weighs what, and how much weight is enough.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Digest, Dst, Epoch, Foreign, Hasher, Members, Reason, Ruling, Scheme, SetDraft, SetError, Text,
    draft::describe,
    limits::MAX_VALIDATORS,
    weighing::{LastWeighed, weigh},
};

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
        if weights.len() > MAX_VALIDATORS {
            return Err(SetError::TooLarge { validators: weights.len() });
        }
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

/// What a set declares, apart from its keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Terms {
    pub chain: Text,
    pub epoch: Epoch,
    pub scheme: Scheme,
    pub foreign: Option<Foreign>,
    pub thresholds: Thresholds,
    pub weights: Vec<u64>,
    pub names: BTreeMap<usize, Text>,
}

/// Takes a set's keys in order, a run at a time, and makes its membership. No digest comes about in any other way.
pub(crate) struct MembershipBuilder {
    terms: Terms,
    hasher: Hasher,
    seats_added: usize,
    keyless: Vec<u64>,
}

impl MembershipBuilder {
    /// `terms.thresholds` must have been made from `terms.weights`.
    pub fn new(mut terms: Terms) -> Self {
        if let Some(foreign) = &mut terms.foreign {
            // Spelling out the default changes nothing.
            foreign.dst.take_if(|dst| dst.as_bytes() == terms.scheme.message_dst());
        }
        let hasher = match terms.own_dst() {
            Some(dst) => Hasher::new("tagged-set").sized(dst.as_bytes()),
            None => Hasher::new("set"),
        };
        let Thresholds { max_faulty, quorum, .. } = terms.thresholds;
        let hasher = hasher.sized(&terms.chain).int(terms.epoch.0).int(max_faulty).int(quorum);
        Self { hasher: hasher.int(terms.weights.len() as u64), terms, seats_added: 0, keyless: Vec::new() }
    }

    /// Adds the next keys, compressed and end to end. Infinity stands for a seat without a key.
    pub fn add_keys(&mut self, keys: &[u8]) {
        let infinity = self.terms.scheme.key_at_infinity();
        // The hash runs fastest on one long slice.
        let mut seats = Vec::with_capacity(keys.len() / infinity.len() * (infinity.len() + size_of::<u64>()));
        for key in keys.chunks_exact(infinity.len()) {
            if key[0] == infinity[0] && key == infinity {
                self.keyless.push(self.seats_added as u64);
            }
            seats.extend_from_slice(key);
            seats.extend_from_slice(&self.terms.weights[self.seats_added].to_be_bytes());
            self.seats_added += 1;
        }
        self.hasher = self.hasher.clone().raw(&seats);
    }

    /// The membership, once there has been a key for each weight.
    pub fn finish(self) -> Result<Membership, SetError> {
        let Self { terms, hasher, seats_added, keyless } = self;
        assert_eq!(seats_added, terms.weights.len(), "the caller adds a key for each weight");
        let keyless = Members::from_indices(seats_added, keyless).expect("each seat was added once");
        let membership = Membership {
            terms,
            digest: hasher.finish(),
            keyless,
            last_observers: LastWeighed::default(),
            last_relays: LastWeighed::default(),
        };
        let first_keyless = membership.keyless.iter().next();
        match first_keyless {
            Some(index) if membership.foreign().is_none() => {
                Err(SetError::MissingKey { validator: membership.describe(index) })
            }
            _ if membership.keyless.len() == seats_added => Err(SetError::NoKeys),
            _ => Ok(membership),
        }
    }
}

impl Terms {
    /// The tag for messages, if the set names one.
    pub fn own_dst(&self) -> Option<&Dst> {
        self.foreign.as_ref()?.dst.as_ref()
    }
}

/// All of a validator set but its keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Membership {
    terms: Terms,
    digest: Digest,
    keyless: Members,
    last_observers: LastWeighed,
    last_relays: LastWeighed,
}

impl Membership {
    /// Checks a draft's size, weights and lengths of keys, and computes its digest. No key is decoded.
    pub fn new(draft: &SetDraft) -> Result<Self, SetError> {
        const KEYS_A_RUN: usize = 1024;
        let scheme = draft.scheme();
        let weights: Vec<u64> = draft.validators.iter().map(|validator| validator.weight).collect();
        let thresholds = Thresholds::new(&weights, draft.max_faulty, draft.quorum)?;
        draft.check_scheme(scheme)?;
        let mut names = BTreeMap::new();
        for (index, validator) in draft.validators.iter().enumerate() {
            if *validator.pubkey == *scheme.key_at_infinity() {
                return Err(SetError::BadKey { validator: describe(index, validator.name.as_ref()) });
            }
            names.extend(validator.name.clone().map(|name| (index, name)));
        }
        let mut builder = MembershipBuilder::new(Terms {
            chain: draft.chain.clone(),
            epoch: draft.epoch,
            scheme,
            foreign: draft.foreign.clone(),
            thresholds,
            weights,
            names,
        });
        let mut keys = Vec::new();
        for run in draft.validators.chunks(KEYS_A_RUN) {
            keys.clear();
            for validator in run {
                let key = if validator.pubkey.is_empty() { scheme.key_at_infinity() } else { &validator.pubkey };
                keys.extend_from_slice(key);
            }
            builder.add_keys(&keys);
        }
        builder.finish()
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.terms
    }

    /// Which group its keys are in.
    pub fn scheme(&self) -> Scheme {
        self.terms.scheme
    }

    /// The tag that its messages are signed under.
    pub fn message_dst(&self) -> &[u8] {
        self.terms.own_dst().map_or(self.scheme().message_dst(), Dst::as_bytes)
    }

    /// The seats that have no key and so cannot sign. Only a foreign set has any.
    pub fn keyless(&self) -> &Members {
        &self.keyless
    }

    /// The chain that the set signs for.
    pub fn chain(&self) -> &Text {
        &self.terms.chain
    }

    /// The epoch that it serves.
    pub fn epoch(&self) -> Epoch {
        self.terms.epoch
    }

    /// Present if it is another protocol's set.
    pub fn foreign(&self) -> Option<&Foreign> {
        self.terms.foreign.as_ref()
    }

    /// W, f and q.
    pub fn thresholds(&self) -> Thresholds {
        self.terms.thresholds
    }

    /// The set's digest, which every statement and handover signs.
    pub fn digest(&self) -> &Digest {
        &self.digest
    }

    /// Each validator's weight, by index.
    pub fn weights(&self) -> &[u64] {
        &self.terms.weights
    }

    /// The number of validators.
    #[allow(clippy::len_without_is_empty, reason = "a set is never empty")]
    pub fn len(&self) -> usize {
        self.terms.weights.len()
    }

    /// A validator's name, if it has one.
    pub fn name(&self, index: usize) -> Option<&Text> {
        self.terms.names.get(&index)
    }

    /// A validator as messages call it: `validator 3 (R3)`.
    pub fn describe(&self, index: usize) -> String {
        describe(index, self.name(index))
    }

    /// The weight of a subset of this set.
    pub fn weigh(&self, members: &Members) -> u64 {
        weigh(&self.terms.weights, members)
    }

    /// Closure and frontier of two disjoint subsets.
    pub fn tally(&self, observers: &Members, relays: &Members) -> Tally {
        let closure = self.last_observers.weigh(&self.terms.weights, observers);
        Tally { closure, frontier: closure + self.last_relays.weigh(&self.terms.weights, relays) }
    }

    /// The verdict of an authentic certificate with this weight behind it.
    pub fn judge(&self, tally: Tally) -> Ruling {
        let Thresholds { max_faulty, quorum, .. } = self.terms.thresholds;
        match self.foreign() {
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
    use crate::protocol::Validator;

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
        let validator = |weight| Validator { pubkey: [0; 48].into(), pop: None, weight, name: None };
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
