//! Votes that share one sync. This is the only place where an observer's vote is signed.

use rayon::prelude::*;

use super::{
    Guard,
    error::{GuardError, Result},
    keeper::{Ballot, Decision},
};
use crate::{
    bls::ValidatorSet,
    engine::{Engine, Verified},
    ledger::Ledger,
    protocol::{Certificate, Commit, Digest, Epoch, Index, Position, Statement},
};

/// Each request is judged at once, against the records and the requests before it. Each that succeeds adds one vote to
/// those of [`Batch::finish`].
pub(crate) struct Batch<'a> {
    guard: &'a mut Guard,
    ballots: Vec<Ballot>,
}

/// Checks the subgroup, the proof of possession and the uniqueness of each key, which opening a compiled set does not.
/// Everybody who follows the handover relies on its observers having done so.
fn check_next_set(engine: &Engine, ledger: &Ledger, epoch: Epoch, digest: Digest) -> Result<()> {
    let held = epoch.next().and_then(|next| ledger.sets().get(next));
    let set = held.filter(|set| *set.membership().digest() == digest).ok_or(GuardError::NextSetMissing { digest })?;
    match engine.load_set(&set.to_draft()) {
        Ok(checked) if *checked.membership().digest() == digest => Ok(()),
        Ok(_) => Err(GuardError::UnsoundSet { cause: "its digest is not that of its keys and weights".into() }),
        Err(error) => Err(GuardError::UnsoundSet { cause: error.to_string() }),
    }
}

impl<'a> Batch<'a> {
    pub fn new(guard: &'a mut Guard) -> Self {
        Self { guard, ballots: Vec::new() }
    }

    pub fn guard(&self) -> &Guard {
        self.guard
    }

    pub fn hold<'c>(&mut self, certificates: impl IntoIterator<Item = &'c Verified>) -> Result<()> {
        self.guard.keeper.hold(certificates)
    }

    pub fn commit(&mut self, epoch: Epoch, commit: &Commit) -> Result<()> {
        self.ballots.push(self.guard.keeper.commit(epoch, commit)?);
        Ok(())
    }

    pub fn lock(&mut self, commit: &Verified) -> Result<()> {
        self.ballots.push(self.guard.keeper.lock(commit)?);
        Ok(())
    }

    pub fn result(&mut self, ledger: &Ledger, epoch: Epoch, position: Position, output: &[u8]) -> Result<()> {
        let decision = self.decision(ledger, epoch, position)?;
        self.ballots.push(self.guard.keeper.result(epoch, decision.as_ref(), output)?);
        Ok(())
    }

    pub fn handover(&mut self, engine: &Engine, ledger: &Ledger, epoch: Epoch, next_set: Digest) -> Result<()> {
        let first = self.decision(ledger, epoch, Position { epoch, index: Index(0) })?;
        let check = || check_next_set(engine, ledger, epoch, next_set);
        self.ballots.push(self.guard.keeper.handover(epoch, first.as_ref(), next_set, check)?);
        Ok(())
    }

    pub fn relay(&mut self, set: &ValidatorSet, statement: &Statement) -> Result<()> {
        self.ballots.push(self.guard.relay_ballot(set, statement)?);
        Ok(())
    }

    /// What is decided at a position, in a ledger that must follow the same sets as the records.
    fn decision(&self, ledger: &Ledger, epoch: Epoch, position: Position) -> Result<Option<Decision>> {
        let ours = self.guard.keeper.term(epoch)?.set;
        let theirs = ledger.sets().get(epoch).map(ValidatorSet::membership);
        if !theirs.is_some_and(|set| *set.digest() == ours && ledger.trusts(set)) {
            return Err(GuardError::OtherLedger { epoch });
        }
        Decision::in_ledger(ledger, position)
    }

    /// Puts the records on disk, and only then signs the votes, on the current rayon pool.
    pub fn finish(self) -> Result<Vec<Certificate>> {
        self.guard.keeper.store.sync()?;
        let key = &self.guard.key;
        Ok(self.ballots.into_par_iter().map(|ballot| ballot.cast(|message| key.sign(message).to_bytes())).collect())
    }
}
