//! A validator set as its file gives it, and the reasons to refuse one.

use serde::{Deserialize, Serialize};

use super::{Dst, Epoch, KeyBytes, Scheme, SignatureBytes, Text, limits::MAX_VALIDATORS};

/// One entry of a validator set, unchecked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Validator {
    /// Its public key. In a foreign set, [`KeyBytes::NONE`] makes a seat that has weight and cannot sign.
    pub pubkey: KeyBytes,
    /// Its proof of possession of that key.
    pub pop: Option<SignatureBytes>,
    /// Its stake.
    pub weight: u64,
    /// A label for people. It is not signed.
    pub name: Option<Text>,
}

/// What the operator vouches for about another protocol's set. The default vouches for nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Foreign {
    /// That protocol's signers check what they sign.
    pub signers_observe: bool,
    /// That protocol has checked each key's proof of possession.
    pub possession_checked: bool,
    /// The tag that it signs messages under, if not its scheme's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dst: Option<Dst>,
}

/// A validator set as its file gives it, unchecked. The length of its keys tells its scheme.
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

impl SetDraft {
    /// The scheme of its first key.
    pub fn scheme(&self) -> Scheme {
        self.validators.iter().find_map(|validator| Scheme::of_key(&validator.pubkey)).unwrap_or_default()
    }

    /// Refuses a key or a proof that has the length of the other scheme's.
    pub fn check_scheme(&self, scheme: Scheme) -> Result<(), SetError> {
        for (index, Validator { pubkey, pop, name, .. }) in self.validators.iter().enumerate() {
            if pubkey.len() == scheme.other().key_bytes() {
                return Err(SetError::KeyOfOtherScheme { validator: describe(index, name.as_ref()), scheme });
            }
            if pop.is_some_and(|pop| pop.len() != scheme.signature_bytes()) {
                return Err(SetError::ProofOfOtherScheme { validator: describe(index, name.as_ref()), scheme });
            }
        }
        Ok(())
    }
}

/// A validator as messages call it: `validator 3 (R3)`.
pub(super) fn describe(index: usize, name: Option<&Text>) -> String {
    match name {
        Some(name) => format!("validator {index} ({name})"),
        None => format!("validator {index}"),
    }
}

/// Why a validator set is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
#[non_exhaustive]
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
    #[error("{validator}: the key is malformed, infinity or outside its group")]
    BadKey { validator: String },
    #[error(
        "{validator}: the key has {} bytes, as a {other} key does, but the set's `scheme` is {scheme}; if all its keys \
         are such, give it \"scheme\": \"{other}\"",
        .scheme.other().key_bytes(),
        other = .scheme.other()
    )]
    KeyOfOtherScheme { validator: String, scheme: Scheme },
    #[error(
        "{validator}: the proof of possession (`pop`) must have {} bytes, since the set's `scheme` is {scheme}",
        .scheme.signature_bytes()
    )]
    ProofOfOtherScheme { validator: String, scheme: Scheme },
    #[error("{validator}: it has no key, which only a foreign set allows")]
    MissingKey { validator: String },
    #[error("no validator of the set has a key")]
    NoKeys,
    #[error("{validator}: the key repeats that of {first}")]
    RepeatedKey { validator: String, first: String },
    #[error("{validator}: the proof of possession (`pop`) is missing")]
    MissingProof { validator: String },
    #[error("{validator}: the proof of possession (`pop`) is wrong")]
    WrongProof { validator: String },
    #[error("the set is of chain \"{found}\", but the other sets are of \"{expected}\"")]
    OtherChain { expected: Text, found: Text },
    #[error("the set's `scheme` is {found}, but that of the other sets is {expected}; a chain has one scheme")]
    OtherScheme { expected: Scheme, found: Scheme },
    #[error("there are two different sets for epoch {epoch}")]
    EpochTaken { epoch: Epoch },
    #[error("native and foreign sets cannot be used together")]
    MixedKinds,
}
