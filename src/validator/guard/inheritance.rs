//! Checks exports and gathers their records, on the way into an epoch.
//!
//! A strong lock or result of an epoch has an honest observer in every quorum of that epoch, and that observer's export
//! lists it. So a quorum's exports of each earlier epoch hold every record that the guarantees rest on.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Read, Seek, SeekFrom, Write},
    sync::{Mutex, PoisonError},
};

use tempfile::SpooledTempFile;

use super::{
    error::GuardError,
    export::{self, Backed, Envelope, Export, ExportError, Scope},
    records::Entry,
    rules::Exported,
};
use crate::{
    bls::{PublicKey, Sets, Signature, ValidatorSet},
    engine::{Engine, Outcome},
    ledger::{Ledger, LedgerError},
    protocol::{Certificate, Digest, Epoch, Input, Lock, SignatureBytes, Statement, Thresholds},
};

/// Certificates move from memory to a temporary file once they take this many bytes.
const IN_MEMORY_BYTES: usize = 1 << 20;

/// Certificates are verified once those that wait take this many bytes, which is some thousands of a small set's.
const BATCH_BYTES: usize = 4 << 20;

/// The cryptography of an adoption, which the simulation can leave out.
pub(crate) trait Checks {
    fn signed(&self, key: PublicKey, message: &[u8], signature: &SignatureBytes) -> bool;
    fn certificates(&self, sets: &Sets, certificates: &[&Certificate]) -> Vec<Outcome>;
}

impl Checks for Engine {
    fn signed(&self, key: PublicKey, message: &[u8], signature: &SignatureBytes) -> bool {
        Signature::from_bytes(signature).is_some_and(|signature| key.signed(message, &signature))
    }

    fn certificates(&self, sets: &Sets, certificates: &[&Certificate]) -> Vec<Outcome> {
        self.verify(sets, certificates)
    }
}

/// Strong commits and locks by statement id. Most are in every export, and are verified and kept once.
#[derive(Debug)]
struct Proofs {
    file: Mutex<SpooledTempFile>,
    places: BTreeMap<Digest, Place>,
}

#[derive(Clone, Copy, Debug)]
struct Place {
    offset: u64,
    length: usize,
}

impl Proofs {
    fn insert(&mut self, id: Digest, certificate: &Certificate) -> io::Result<()> {
        let bytes = postcard::to_stdvec(certificate).map_err(io::Error::other)?;
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        let offset = file.seek(SeekFrom::End(0))?;
        file.write_all(&bytes)?;
        self.places.insert(id, Place { offset, length: bytes.len() });
        Ok(())
    }

    fn get(&self, id: &Digest) -> io::Result<Certificate> {
        let Place { offset, length } = self.places[id];
        let mut bytes = vec![0; length];
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes)?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }
}

/// The validators of one epoch whose exports count. Each one's weight counts once, however many it signs.
#[derive(Debug, Default)]
struct Exporters {
    all: BTreeSet<u64>,
    weight: u64,
    of_history: BTreeSet<u64>,
    history_weight: u64,
}

/// Gathers exports, one at a time and in any order, for [`Guard::adopt`](super::Guard::adopt).
#[derive(Debug)]
pub struct Inheritance {
    /// The set of the epoch before `next`.
    from: ValidatorSet,
    next: ValidatorSet,
    /// The trusted sets up to `from`.
    sets: Sets,
    exporters: BTreeMap<Epoch, Exporters>,
    proofs: Proofs,
    entries: BTreeSet<Entry>,
}

/// One export that is being checked. None of its records counts until [`Intake::finish`].
struct Intake<'a, C> {
    inheritance: &'a mut Inheritance,
    checks: &'a C,
    entries: Vec<Entry>,
    /// The latest epoch of any record's commit, and the first record that has it.
    latest: Option<(Epoch, usize)>,
    /// Certificates to verify, by statement id, each with the number of its record.
    waiting: BTreeMap<Digest, (usize, Certificate)>,
    waiting_bytes: usize,
}

impl<C: Checks> Intake<'_, C> {
    fn push(&mut self, Backed { commit, result }: Backed) -> Result<(), ExportError> {
        let record = self.entries.len();
        let epoch = commit.epoch;
        let set = self.inheritance.sets.get(epoch).ok_or(ExportError::UnknownEpoch { record, epoch })?;
        let set = *set.membership().digest();
        let Statement::Commit(stated) = &commit.statement else { return Err(ExportError::Unbacked { record }) };
        let lock =
            Statement::Lock(Lock { view: stated.view, index: stated.index, commitment: stated.commitment(&set) });
        if result.as_ref().is_some_and(|result| result.lock.epoch != epoch || result.lock.statement != lock) {
            return Err(ExportError::Unbacked { record });
        }
        if self.latest.is_none_or(|(latest, _)| latest < epoch) {
            self.latest = Some((epoch, record));
        }
        let commit = self.note(&set, commit);
        let result = result.map(|result| (result.digest, self.note(&set, result.lock)));
        self.entries.push(Entry { commit, result });
        if self.waiting_bytes >= BATCH_BYTES { self.verify_waiting() } else { Ok(()) }
    }

    /// Gives a certificate's statement id, and has it verified unless that statement is already proved.
    fn note(&mut self, set: &Digest, certificate: Certificate) -> Digest {
        let id = certificate.statement.id(set);
        if !self.inheritance.proofs.places.contains_key(&id) && !self.waiting.contains_key(&id) {
            self.waiting_bytes += certificate.size();
            self.waiting.insert(id, (self.entries.len(), certificate));
        }
        id
    }

    fn verify_waiting(&mut self) -> Result<(), ExportError> {
        let waiting = std::mem::take(&mut self.waiting);
        self.waiting_bytes = 0;
        let certificates: Vec<_> = waiting.values().map(|(_, certificate)| certificate).collect();
        let outcomes = self.checks.certificates(&self.inheritance.sets, &certificates);
        let mut unbacked = BTreeSet::new();
        for ((id, (record, _)), outcome) in waiting.iter().zip(&outcomes) {
            let Some(proof) = outcome.authentic().filter(|proof| proof.is_strong()) else {
                unbacked.insert(*record);
                continue;
            };
            let kept = self.inheritance.proofs.insert(*id, &proof.certificate());
            kept.map_err(|error| ExportError::Io { cause: format!("cannot write a temporary file: {error}") })?;
        }
        unbacked.first().map_or(Ok(()), |&record| Err(ExportError::Unbacked { record }))
    }

    fn finish(mut self, envelope: &Envelope) -> Result<(), ExportError> {
        let origin = envelope.origin()?;
        let validator = origin.validator;
        let set = self.inheritance.handing_over(origin.epoch, origin.next_set)?.clone();
        if let Some((epoch, record)) = self.latest.filter(|(latest, _)| *latest > origin.epoch) {
            return Err(ExportError::UnknownEpoch { record, epoch });
        }
        let mut message = envelope.message(set.membership().digest(), &origin, self.entries.len());
        for entry in &self.entries {
            message.add(&entry.commit, entry.result.as_ref().map(|(digest, _)| digest));
        }
        let key = usize::try_from(validator).ok().and_then(|index| set.keys().get(index));
        if !key.is_some_and(|key| self.checks.signed(key, &message.finish().0, &envelope.signature.0)) {
            return Err(ExportError::Signature { validator });
        }
        self.verify_waiting()?;

        self.inheritance.entries.extend(self.entries);
        let weight = set.membership().weights()[validator as usize];
        let exporters = self.inheritance.exporters.entry(origin.epoch).or_default();
        if exporters.all.insert(validator) {
            exporters.weight += weight;
        }
        if origin.scope == Scope::History && exporters.of_history.insert(validator) {
            exporters.history_weight += weight;
        }
        Ok(())
    }
}

impl Inheritance {
    /// Starts on the way into `epoch`. The ledger must hold its set, the earlier ones, and their final handovers.
    pub fn new(ledger: &Ledger, epoch: Epoch) -> Result<Self, GuardError> {
        let held = ledger.sets().iter().filter(|set| set.membership().epoch() < epoch);
        let sets = Sets::new(held.filter(|set| ledger.trusts(set.membership())).cloned()).map_err(LedgerError::from)?;
        let next = ledger.sets().get(epoch).filter(|set| ledger.named_set(epoch) == Some(*set.membership().digest()));
        let from = sets.iter().next_back().filter(|set| set.membership().epoch().next() == Some(epoch));
        let (from, next) = from.cloned().zip(next.cloned()).ok_or(GuardError::Untrusted { epoch })?;
        let proofs = Proofs { file: Mutex::new(SpooledTempFile::new(IN_MEMORY_BYTES)), places: BTreeMap::new() };
        Ok(Self { from, next, sets, exporters: BTreeMap::new(), proofs, entries: BTreeSet::new() })
    }

    /// Checks an export of any earlier epoch as it reads it, and takes in its records.
    pub fn read(&mut self, engine: &Engine, json: impl Read) -> Result<(), ExportError> {
        let mut intake = self.intake(engine);
        let envelope = export::read(json, |record| intake.push(record))?;
        intake.finish(&envelope)
    }

    /// Like [`Inheritance::read`], for an export in memory.
    pub fn add(&mut self, engine: &Engine, export: &Export) -> Result<(), ExportError> {
        self.add_with(engine, export)
    }

    pub(crate) fn add_with(&mut self, checks: &impl Checks, export: &Export) -> Result<(), ExportError> {
        let mut intake = self.intake(checks);
        for record in &export.records {
            intake.push(record.clone())?;
        }
        intake.finish(&export.envelope)
    }

    fn intake<'a, C>(&'a mut self, checks: &'a C) -> Intake<'a, C> {
        Intake {
            inheritance: self,
            checks,
            entries: Vec::new(),
            latest: None,
            waiting: BTreeMap::new(),
            waiting_bytes: 0,
        }
    }

    /// The set of `epoch`, if it handed over to `next_set` on the way to the epoch that is to be entered.
    fn handing_over(&self, epoch: Epoch, next_set: Digest) -> Result<&ValidatorSet, ExportError> {
        let expected = self.from.membership().epoch();
        let successor =
            if epoch == expected { Some(&self.next) } else { epoch.next().and_then(|next| self.sets.get(next)) };
        match (self.sets.get(epoch), successor) {
            (Some(set), Some(successor)) if *successor.membership().digest() == next_set => Ok(set),
            _ => Err(ExportError::OtherHandover { epoch, next_set, expected }),
        }
    }

    /// The weight of the last epoch's validators whose exports have been taken in. Adoption needs a quorum.
    pub fn weight(&self) -> u64 {
        self.exporters.get(&self.from.membership().epoch()).map_or(0, |exporters| exporters.weight)
    }

    /// The number of distinct records taken in.
    #[allow(clippy::len_without_is_empty, reason = "what matters for adoption is the weight")]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The thresholds of the last epoch that was handed over.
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

    /// What has been exported of each epoch from the last one back to `first`, or of the last alone if that is earlier.
    /// `None` unless the set of each is held.
    pub(super) fn exported_since(&self, first: Epoch) -> Option<Vec<Exported>> {
        let last = self.from.membership().epoch();
        let mut exported = Vec::new();
        for epoch in (first.min(last).0..=last.0).rev().map(Epoch) {
            let exporters = self.exporters.get(&epoch);
            exported.push(Exported {
                epoch,
                thresholds: self.sets.get(epoch)?.membership().thresholds(),
                weight: exporters.map_or(0, |exporters| exporters.weight),
                history_weight: exporters.map_or(0, |exporters| exporters.history_weight),
            });
        }
        Some(exported)
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter()
    }

    /// The strong certificate of a statement that an entry names.
    pub(super) fn proof(&self, id: &Digest) -> Result<Certificate, GuardError> {
        self.proofs.get(id).map_err(|cause| GuardError::Io { path: std::env::temp_dir(), cause })
    }
}
