//! The signing guard: a key that signs as an observer only what the rules allow, and only once that is on disk.

mod batch;
mod disk;
mod error;
mod export;
mod inheritance;
mod keeper;
pub(super) mod mark;
mod records;
mod rules;
#[cfg(test)]
mod simulation;
mod store;
mod succession;
#[cfg(test)]
mod tests;

use std::{io::Write, path::Path};

pub(crate) use batch::Batch;

pub use error::GuardError;
pub use export::{Export, ExportError, Scope};
pub use inheritance::Inheritance;
pub use records::Record;
pub use rules::{Objection, Rule};

use self::{
    disk::Disk,
    error::Result,
    export::{ExportWriter, Origin},
    keeper::{Ballot, Keeper},
    records::{Head, Term},
    store::Draft,
};
use crate::{
    bls::{PublicKey, SecretKey, ValidatorSet},
    engine::{Engine, Options, Verified},
    ledger::{Ledger, LedgerError},
    protocol::{Certificate, Commit, Digest, Epoch, Kind, Membership, Position, Role, Scheme, Statement},
};

/// A validator's key with its signing records.
///
/// Each vote is a certificate with one signer. Asking again for a vote that was given succeeds, so a caller that
/// crashed need not know how far it came. One key must have one record file, for ever: the guard cannot see what a
/// copy has signed.
///
/// ```
/// use quorate::validator::{Guard, GuardError};
///
/// # use quorate::{bls::SecretKey, engine::{Engine, Options}, protocol::*};
/// # let key = SecretKey::from_seed(&[7; 32]);
/// # let (pubkey, pop) = (key.public_key().to_bytes(), Some(key.prove_possession().to_bytes()));
/// # let validators = vec![Validator { pubkey, pop, weight: 1, name: None }];
/// # let draft = SetDraft { chain: "test".parse()?, epoch: Epoch(0), max_faulty: None, quorum: None, foreign: None, validators };
/// # let engine = Engine::new(Options::default())?;
/// # let first_set = engine.load_set(&draft)?;
/// # let scratch = tempfile::tempdir()?;
/// # let (task, assignee) = ("build".parse()?, "worker".parse()?);
/// # let commit = Commit { view: View(0), index: Index(0), task, plan: Digest([1; 32]), assignee };
/// let mut guard = Guard::create(&scratch.path().join("records"), key, &first_set)?;
/// let vote = guard.commit(Epoch(0), &commit)?;
/// assert_eq!(vote.statement, Statement::Commit(commit.clone()));
///
/// let rival = Commit { plan: Digest([2; 32]), ..commit };
/// assert!(matches!(guard.commit(Epoch(0), &rival), Err(GuardError::Refused(_))));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Guard {
    keeper: Keeper<Disk>,
    key: SecretKey,
}

/// A key's index in a set.
fn index_in(set: &ValidatorSet, key: &PublicKey) -> Option<u64> {
    (0..set.keys().len()).find(|&index| set.keys().get(index).as_ref() == Some(key)).map(|index| index as u64)
}

impl Guard {
    /// Makes the record file of a key that has never signed on this chain. `first` is the **chain's** first set, also
    /// for a validator that joins later: starting from a later set would skip the records that it must adopt.
    /// The key signs in that set's scheme. The set's keys and proofs are all checked, even if it was compiled.
    pub fn create(path: &Path, key: SecretKey, first: &ValidatorSet) -> Result<Self> {
        let set = first.membership();
        let key = key.with_scheme(set.scheme());
        let public = key.public_key();
        if set.foreign().is_some() {
            return Err(GuardError::Foreign);
        }
        first.check_in_full().map_err(|cause| LedgerError::UnsoundFirstSet { epoch: set.epoch(), cause })?;
        let head = Head { chain: set.chain().clone(), pubkey: public.to_bytes().to_vec().into(), epoch: set.epoch() };
        let term = Term { set: *set.digest(), signer: index_in(first, &public), next_set: None };
        Ok(Self { keeper: Keeper::new(Disk::create(path, store::first_rows(&head, &term))?), key })
    }

    /// Opens a record file, checks all of it, and holds it against other guards until dropped. Never makes one.
    pub fn open(path: &Path, key: SecretKey) -> Result<Self> {
        let mut keeper = Keeper::new(Disk::open(path)?);
        let Head { pubkey, .. } = keeper.head()?;
        let key = key.with_scheme(Scheme::of_key(&pubkey).unwrap_or_default());
        if pubkey[..] != *key.public_key().to_bytes() {
            return Err(GuardError::OtherKey { pubkey: const_hex::encode_prefixed(pubkey) });
        }
        keeper.migrate()?;
        keeper.store.sync()?;
        Ok(Self { keeper, key })
    }

    /// The latest epoch that it has entered.
    pub fn epoch(&self) -> Result<Epoch> {
        Ok(self.keeper.head()?.epoch)
    }

    /// The epoch and digest of the set that the records began with.
    pub(crate) fn first_set(&self) -> Result<(Epoch, Digest)> {
        let mut first = self.epoch()?;
        Draft::new(&self.keeper.store).scan((), |epoch, _: Term| {
            first = first.min(epoch);
            Ok(())
        })?;
        Ok((first, self.keeper.term(first)?.set))
    }

    /// Whether the records began with this set, or have entered its epoch under it.
    pub(crate) fn has_entered(&self, set: &Membership) -> Result<bool> {
        let term: Option<Term> = Draft::new(&self.keeper.store).get(&set.epoch())?;
        Ok(term.is_some_and(|term| term.set == *set.digest()))
    }

    /// The strong certificate of a statement, if it backs a record.
    pub(crate) fn proof(&self, statement: &Digest) -> Result<Option<Certificate>> {
        Draft::new(&self.keeper.store).get(statement)
    }

    pub(crate) fn index_in(&self, set: &ValidatorSet) -> Option<u64> {
        index_in(set, &self.key.public_key())
    }

    /// Asks for one vote, as a batch of its own.
    fn vote(&mut self, ask: impl FnOnce(&mut Batch) -> Result<()>) -> Result<Certificate> {
        let mut batch = Batch::new(self);
        let granted = ask(&mut batch);
        let mut votes = batch.finish()?;
        granted.map(|()| votes.remove(0))
    }

    /// Stores the strong commits of the current epoch among these certificates, so that its commits in later views
    /// follow them. [`Guard::lock`] does the same for the commit that it is given.
    pub fn hold<'a>(&mut self, certificates: impl IntoIterator<Item = &'a Verified>) -> Result<()> {
        self.keeper.hold(certificates)?;
        self.keeper.store.sync()
    }

    /// Observes a commit.
    pub fn commit(&mut self, epoch: Epoch, commit: &Commit) -> Result<Certificate> {
        self.vote(|batch| batch.commit(epoch, commit))
    }

    /// Stores a strong commit and observes its lock.
    pub fn lock(&mut self, commit: &Verified) -> Result<Certificate> {
        self.vote(|batch| batch.lock(commit))
    }

    /// Observes, in `epoch`, that the commitment final at `position` gave `output`. The output must come from running
    /// the task here: a validator that signs one it was sent is faulty.
    pub fn result(&mut self, ledger: &Ledger, epoch: Epoch, position: Position, output: &[u8]) -> Result<Certificate> {
        self.vote(|batch| batch.result(ledger, epoch, position, output))
    }

    /// Observes the handover of `epoch`, after which it signs nothing new there. The ledger must hold the next set,
    /// whose keys and proofs of possession are all checked first, even if it was compiled.
    pub fn handover(&mut self, ledger: &Ledger, epoch: Epoch, next_set: Digest) -> Result<Certificate> {
        let engine =
            Engine::new(Options::default()).expect("the default back end runs anywhere, on the caller's threads");
        self.vote(|batch| batch.handover(&engine, ledger, epoch, next_set))
    }

    /// Countersigns a statement of this chain. A relay vouches for nothing, so nothing is recorded.
    pub fn relay(&self, set: &ValidatorSet, statement: &Statement) -> Result<Certificate> {
        Ok(self.relay_ballot(set, statement)?.cast(|message| self.key.sign(message).to_bytes()))
    }

    fn relay_ballot(&self, set: &ValidatorSet, statement: &Statement) -> Result<Ballot> {
        let (membership, Head { chain, .. }) = (set.membership(), self.keeper.head()?);
        let epoch = membership.epoch();
        // A foreign message is signed as it is, so it could be an observer's message in disguise.
        if statement.kind() == Kind::Foreign || membership.foreign().is_some() {
            return Err(GuardError::Foreign);
        }
        if *membership.chain() != chain {
            return Err(GuardError::OtherChain { expected: chain, found: membership.chain().clone() });
        }
        let signer = match self.keeper.term(epoch) {
            Ok(term) if term.set == *membership.digest() => term.signer,
            _ => self.index_in(set),
        };
        let (signer, id) = (signer.ok_or(GuardError::NotMember { epoch })?, statement.id(membership.digest()));
        Ok(Ballot { epoch, statement: statement.clone(), id, witness: None, signer, role: Role::Relay })
    }

    /// Writes and signs its lock and result records, as they stood when it observed the handover of `epoch`, and gives
    /// their number. Nothing is written if a rule refuses. `out` should be buffered.
    ///
    /// Epochs that the records were in under format 1 are always exported with [`Scope::History`].
    pub fn write_export(&self, epoch: Epoch, scope: Scope, out: impl Write) -> Result<usize> {
        let scope = self.keeper.export_scope(epoch, scope)?;
        let term = self.keeper.term(epoch)?;
        let (validator, next_set) = term.signer.zip(term.next_set).ok_or(GuardError::NotMember { epoch })?;
        let failed = |cause| GuardError::Output { cause };
        let origin = Origin { epoch, next_set, validator, scope };
        let mut writer = ExportWriter::start(out, &term.set, &origin).map_err(failed)?;
        self.keeper.export(epoch, scope, |commit, record| writer.add(&commit, &record).map_err(failed))?;
        writer.finish(|message| self.key.sign(message).to_bytes()).map_err(failed)
    }

    /// Like [`Guard::write_export`] with [`Scope::Epoch`], in memory.
    pub fn export(&self, epoch: Epoch) -> Result<Export> {
        let mut json = Vec::new();
        self.write_export(epoch, Scope::Epoch, &mut json)?;
        Export::from_json(&json).map_err(|error| GuardError::Output { cause: std::io::Error::other(error) })
    }

    /// Makes the exported records its own, and enters the epoch that they lead to. It needs a quorum's exports of each
    /// epoch from its current one on. Entering an epoch again changes nothing, and it can pass through one whose set
    /// lacks its key.
    pub fn adopt(&mut self, inheritance: &Inheritance) -> Result<()> {
        let current = self.epoch()?;
        let theirs = inheritance.sets().get(current).map(|set| *set.membership().digest());
        if current < inheritance.next().membership().epoch() && theirs != Some(self.keeper.term(current)?.set) {
            return Err(GuardError::OtherLedger { epoch: current });
        }
        let signer = self.index_in(inheritance.next());
        self.keeper.adopt(inheritance, signer)?;
        self.keeper.store.sync()
    }
}
