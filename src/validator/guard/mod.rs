//! The signing guard: a key that signs as an observer only what the rules allow, and only once that is on disk.

mod disk;
mod error;
mod export;
mod keeper;
mod records;
mod rules;
#[cfg(test)]
mod simulation;
mod store;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use error::GuardError;
pub use export::{Export, ExportError, Inheritance};
pub use records::Record;
pub use rules::{Objection, Rule};

use self::{
    disk::Disk,
    error::Result,
    keeper::{Ballot, Decision, Keeper},
    records::{Head, Term},
};
use crate::{
    bls::{PublicKey, SecretKey, ValidatorSet},
    engine::Verified,
    ledger::Ledger,
    protocol::{Certificate, Commit, Digest, Epoch, Index, Kind, Position, Role, Statement},
};

/// A validator's key with its signing records.
///
/// Each vote is a certificate with one signer. Asking again for a vote that was given succeeds, so a caller that
/// crashed need not know how far it came. One key must have one record file, for ever: the guard cannot see what a
/// copy has signed.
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
    pub fn create(path: &Path, key: SecretKey, first: &ValidatorSet) -> Result<Self> {
        let (set, public) = (first.membership(), key.public_key());
        if set.foreign().is_some() {
            return Err(GuardError::Foreign);
        }
        let head = Head { chain: set.chain().clone(), pubkey: public.to_bytes().to_vec().into(), epoch: set.epoch() };
        let term = Term { set: *set.digest(), signer: index_in(first, &public), next_set: None };
        Ok(Self { keeper: Keeper::new(Disk::create(path, store::first_rows(&head, &term))?), key })
    }

    /// Opens a record file, checks all of it, and holds it against other guards until dropped. Never makes one.
    pub fn open(path: &Path, key: SecretKey) -> Result<Self> {
        let keeper = Keeper::new(Disk::open(path)?);
        let Head { pubkey, .. } = keeper.head()?;
        if pubkey[..] != *key.public_key().to_bytes() {
            return Err(GuardError::OtherKey { pubkey: const_hex::encode_prefixed(pubkey) });
        }
        Ok(Self { keeper, key })
    }

    /// The latest epoch that it has entered.
    pub fn epoch(&self) -> Result<Epoch> {
        Ok(self.keeper.head()?.epoch)
    }

    fn cast(&self, ballot: Ballot) -> Certificate {
        ballot.cast(|message| self.key.sign(message).to_bytes())
    }

    /// Stores the strong commits of the current epoch among these certificates, so that its commits in later views
    /// follow them. [`Guard::lock`] does the same for the commit that it is given.
    pub fn hold<'a>(&mut self, certificates: impl IntoIterator<Item = &'a Verified>) -> Result<()> {
        self.keeper.hold(certificates)
    }

    /// Observes a commit.
    pub fn commit(&mut self, epoch: Epoch, commit: &Commit) -> Result<Certificate> {
        self.keeper.commit(epoch, commit).map(|ballot| self.cast(ballot))
    }

    /// Stores a strong commit and observes its lock.
    pub fn lock(&mut self, commit: &Verified) -> Result<Certificate> {
        self.keeper.lock(commit).map(|ballot| self.cast(ballot))
    }

    /// Observes, in `epoch`, that the commitment final at `position` gave `output`. The output must come from running
    /// the task here: a validator that signs one it was sent is faulty.
    pub fn result(&mut self, ledger: &Ledger, epoch: Epoch, position: Position, output: &[u8]) -> Result<Certificate> {
        let decision = self.decision(ledger, epoch, position)?;
        self.keeper.result(epoch, decision.as_ref(), output).map(|ballot| self.cast(ballot))
    }

    /// Observes the handover of `epoch`, after which it signs nothing new there.
    pub fn handover(&mut self, ledger: &Ledger, epoch: Epoch, next_set: Digest) -> Result<Certificate> {
        let first = self.decision(ledger, epoch, Position { epoch, index: Index(0) })?;
        self.keeper.handover(epoch, first.as_ref(), next_set).map(|ballot| self.cast(ballot))
    }

    /// What is decided at a position, in a ledger that must follow the same sets as the records.
    fn decision(&self, ledger: &Ledger, epoch: Epoch, position: Position) -> Result<Option<Decision>> {
        let ours = self.keeper.term(epoch)?.set;
        let theirs = ledger.sets().get(epoch).map(ValidatorSet::membership);
        if !theirs.is_some_and(|set| *set.digest() == ours && ledger.trusts(set)) {
            return Err(GuardError::OtherLedger { epoch });
        }
        Decision::in_ledger(ledger, position)
    }

    /// Countersigns a statement of this chain. A relay vouches for nothing, so nothing is recorded.
    pub fn relay(&self, set: &ValidatorSet, statement: &Statement) -> Result<Certificate> {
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
            _ => index_in(set, &self.key.public_key()),
        };
        let (signer, id) = (signer.ok_or(GuardError::NotMember { epoch })?, statement.id(membership.digest()));
        Ok(self.cast(Ballot { epoch, statement: statement.clone(), id, witness: None, signer, role: Role::Relay }))
    }

    /// Signs its lock and result records, inherited ones included, as they stood when it observed the handover of
    /// `epoch`.
    pub fn export(&self, epoch: Epoch) -> Result<Export> {
        let (records, term) = (self.keeper.export(epoch)?, self.keeper.term(epoch)?);
        let (signer, next_set) = term.signer.zip(term.next_set).ok_or(GuardError::NotMember { epoch })?;
        Ok(Export::new((epoch, &term.set), next_set, signer, records, |message| self.key.sign(message).to_bytes()))
    }

    /// Makes a quorum's records its own and enters the next epoch. Entering an epoch again changes nothing.
    pub fn adopt(&mut self, inheritance: &Inheritance) -> Result<()> {
        let (current, next) = (self.epoch()?, inheritance.next());
        let epoch = next.membership().epoch();
        let theirs = inheritance.sets().get(current).map(|set| *set.membership().digest());
        if current < epoch && theirs != Some(self.keeper.term(current)?.set) {
            return Err(GuardError::OtherLedger { epoch: current });
        }
        self.keeper.adopt(inheritance, index_in(next, &self.key.public_key()).ok_or(GuardError::NotMember { epoch })?)
    }
}
