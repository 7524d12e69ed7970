//! Lock and result records on their way across a handover.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::error::GuardError;
use crate::{
    bls::{PublicKey, Sets, Signature, ValidatorSet},
    engine::{Engine, Outcome, Verified},
    formats::{Hex, Integer, strip_bom},
    ledger::Ledger,
    protocol::{Certificate, Digest, Epoch, Escaped, Hasher, Lock, Ruling, SignatureBytes, Statement, Thresholds},
};

const VERSION: u64 = 1;

/// One validator's lock and result records at a handover, under its signature. As JSON, this is what others adopt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    records_version: Integer,
    epoch: Integer,
    next_set: Digest,
    validator: Integer,
    signature: Hex<SignatureBytes>,
    records: Vec<Backed>,
}

/// The record of a lock on a strong commit, or of a result for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Backed {
    pub commit: Certificate,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Observation>,
}

/// A result's digest, and the strong lock that made its commitment final.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Observation {
    pub digest: Digest,
    pub lock: Certificate,
}

/// Why an export does not count. It is set aside whole: taking it without one of its records could lose a record that
/// an honest validator signed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
#[non_exhaustive]
pub enum ExportError {
    #[error("not an export of signing records: {}", Escaped(.cause))]
    Malformed { cause: String },
    #[error("the export has format version {found}, and this release reads up to {VERSION}: upgrade quorate")]
    FutureVersion { found: u64 },
    #[error("the export is for the handover of epoch {epoch} to set {next_set}, not the final one of epoch {expected}")]
    OtherHandover { epoch: Epoch, next_set: Digest, expected: Epoch },
    #[error("the export is not signed by validator {validator}, whose name it bears")]
    Signature { validator: u64 },
    #[error("record {record} is of epoch {epoch}, whose set the ledger does not hold or trust")]
    UnknownEpoch { record: usize, epoch: Epoch },
    #[error("record {record} lacks its strong commit or, for a result, the strong lock of that commit")]
    Unbacked { record: usize },
}

/// The signed bytes. The certificates speak for themselves, so only the commits' ids and the digests go in.
fn message<'a>(set: &Digest, export: &Export, commits: impl Iterator<Item = &'a Digest>) -> Digest {
    let Export { next_set, validator, records, .. } = export;
    let head = Hasher::new("records").digest(set).digest(next_set).int(validator.0).int(records.len() as u64);
    let add = |hasher: Hasher, (commit, record): (&Digest, &Backed)| match &record.result {
        None => hasher.digest(commit).int(0),
        Some(result) => hasher.digest(commit).int(1).digest(&result.digest),
    };
    commits.zip(records).fold(head, add).finish()
}

impl Export {
    /// Signs records, each of which comes with the statement id of its commit.
    pub(crate) fn new(
        (epoch, set): (Epoch, &Digest),
        next_set: Digest,
        validator: u64,
        records: Vec<(Digest, Backed)>,
        sign: impl FnOnce(&[u8]) -> SignatureBytes,
    ) -> Self {
        let (commits, records): (Vec<_>, _) = records.into_iter().unzip();
        let [records_version, epoch, validator] = [VERSION, epoch.0, validator].map(Integer);
        let unsigned =
            Self { records_version, epoch, next_set, validator, signature: Hex(SignatureBytes::NONE), records };
        Self { signature: Hex(sign(&message(set, &unsigned, commits.iter()).0)), ..unsigned }
    }

    /// Reads an export, and tells a later release's format from a broken file.
    pub fn from_json(json: &[u8]) -> Result<Self, ExportError> {
        #[derive(Deserialize)]
        struct Versioned {
            records_version: Integer,
        }
        let json = strip_bom(json);
        serde_json::from_slice::<Self>(json)
            .map_err(|error| match serde_json::from_slice(json) {
                Ok(Versioned { records_version: Integer(found) }) if found > VERSION => {
                    ExportError::FutureVersion { found }
                }
                _ => ExportError::Malformed { cause: error.to_string().chars().take(300).collect() },
            })
            .and_then(|export| export.check_version().map(|()| export))
    }

    fn check_version(&self) -> Result<(), ExportError> {
        match self.records_version.0 {
            VERSION => Ok(()),
            found @ VERSION.. => Err(ExportError::FutureVersion { found }),
            _ => Err(ExportError::Malformed { cause: "there is no format version 0".into() }),
        }
    }

    /// The epoch that was handed over.
    pub fn epoch(&self) -> Epoch {
        Epoch(self.epoch.0)
    }

    /// The number of lock and result records.
    pub fn records(&self) -> usize {
        self.records.len()
    }
}

/// Gathers the exports of one handover, one at a time, for [`Guard::adopt`](super::Guard::adopt).
#[derive(Debug)]
pub struct Inheritance {
    from: ValidatorSet,
    next: ValidatorSet,
    /// The trusted sets up to `from`.
    sets: Sets,
    exporters: BTreeSet<u64>,
    weight: u64,
    /// Strong commits and locks by statement id. Most are in every export, and are verified once.
    proofs: BTreeMap<Digest, Verified>,
    /// A commit's id and, for a result, its digest and its lock's id.
    records: BTreeSet<(Digest, Option<(Digest, Digest)>)>,
}

impl Inheritance {
    /// Starts on the way into `epoch`. The ledger must hold its set, the earlier ones, and their final handovers.
    pub fn new(ledger: &Ledger, epoch: Epoch) -> Result<Self, GuardError> {
        let held = ledger.sets().iter().filter(|set| set.membership().epoch() < epoch);
        let sets = Sets::new(held.filter(|set| ledger.trusts(set.membership())).cloned());
        let sets = sets.map_err(crate::ledger::LedgerError::from)?;
        let next = ledger.sets().get(epoch).filter(|set| ledger.named_set(epoch) == Some(*set.membership().digest()));
        let from = sets.iter().next_back().filter(|set| set.membership().epoch().next() == Some(epoch));
        let (from, next) = from.cloned().zip(next.cloned()).ok_or(GuardError::Untrusted { epoch })?;
        Ok(Self {
            from,
            next,
            sets,
            exporters: BTreeSet::new(),
            weight: 0,
            proofs: BTreeMap::new(),
            records: BTreeSet::new(),
        })
    }

    /// Checks an export and takes in its records. A validator's weight counts once, however many exports it signs.
    pub fn add(&mut self, engine: &Engine, export: &Export) -> Result<(), ExportError> {
        let signed = |key: PublicKey, message: &[u8], signature: &SignatureBytes| {
            Signature::from_bytes(signature).is_some_and(|signature| key.signed(message, &signature))
        };
        self.add_with(export, signed, |sets, certificates| engine.verify(sets, certificates))
    }

    /// [`Inheritance::add`], with the cryptography left to the caller.
    pub(crate) fn add_with(
        &mut self,
        export: &Export,
        signed: impl FnOnce(PublicKey, &[u8], &SignatureBytes) -> bool,
        verify: impl FnOnce(&Sets, &[&Certificate]) -> Vec<Outcome>,
    ) -> Result<(), ExportError> {
        export.check_version()?;
        let (from, validator) = (self.from.membership(), export.validator.0);
        if export.epoch() != from.epoch() || export.next_set != *self.next.membership().digest() {
            let (epoch, next_set, expected) = (export.epoch(), export.next_set, from.epoch());
            return Err(ExportError::OtherHandover { epoch, next_set, expected });
        }
        let (mut records, mut unchecked) = (Vec::new(), BTreeMap::new());
        for (record, Backed { commit, result }) in export.records.iter().enumerate() {
            let set = self.sets.get(commit.epoch).ok_or(ExportError::UnknownEpoch { record, epoch: commit.epoch })?;
            let set = set.membership().digest();
            let Statement::Commit(stated) = &commit.statement else { return Err(ExportError::Unbacked { record }) };
            let lock =
                Statement::Lock(Lock { view: stated.view, index: stated.index, commitment: stated.commitment(set) });
            if result.as_ref().is_some_and(|result| result.lock.epoch != commit.epoch || result.lock.statement != lock)
            {
                return Err(ExportError::Unbacked { record });
            }
            let mut note = |certificate| {
                let certificate: &Certificate = certificate;
                let id = certificate.statement.id(set);
                if !self.proofs.contains_key(&id) {
                    unchecked.entry(id).or_insert((record, certificate));
                }
                id
            };
            records.push((note(commit), result.as_ref().map(|result| (result.digest, note(&result.lock)))));
        }
        let message = message(from.digest(), export, records.iter().map(|(commit, _)| commit));
        let key = usize::try_from(validator).ok().and_then(|index| self.from.keys().get(index));
        if !key.is_some_and(|key| signed(key, &message.0, &export.signature.0)) {
            return Err(ExportError::Signature { validator });
        }
        let (places, certificates): (Vec<_>, Vec<_>) = unchecked.into_values().unzip();
        let outcomes = verify(&self.sets, &certificates);
        let weak = places.iter().zip(&outcomes).filter(|(_, outcome)| outcome.ruling() != Ruling::Certified);
        if let Some(record) = weak.map(|(record, _)| *record).min() {
            return Err(ExportError::Unbacked { record });
        }
        self.proofs.extend(outcomes.iter().filter_map(Outcome::authentic).map(|proof| (*proof.id(), proof.clone())));
        self.records.extend(records);
        if self.exporters.insert(validator) {
            self.weight += from.weights()[validator as usize];
        }
        Ok(())
    }

    /// The weight of the validators whose exports have been taken in. Adoption needs a quorum.
    pub fn weight(&self) -> u64 {
        self.weight
    }

    /// The number of distinct records taken in.
    #[allow(clippy::len_without_is_empty, reason = "what matters for adoption is the weight")]
    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// The thresholds of the epoch that was handed over.
    pub fn thresholds(&self) -> Thresholds {
        self.from.membership().thresholds()
    }

    /// The set of the epoch to be entered.
    pub fn next(&self) -> &ValidatorSet {
        &self.next
    }

    /// The trusted sets of the earlier epochs.
    pub(super) fn sets(&self) -> &Sets {
        &self.sets
    }

    /// Each record's commit and, for a result, its digest and lock.
    pub(super) fn records(&self) -> impl Iterator<Item = (&Verified, Option<(Digest, &Verified)>)> {
        let proof = |id| &self.proofs[&id];
        self.records
            .iter()
            .map(move |&(commit, result)| (proof(commit), result.map(|(digest, lock)| (digest, proof(lock)))))
    }
}
