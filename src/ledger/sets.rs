//! The validator sets of a ledger: which it takes, and which of an epoch's sets certificates are verified under.

use std::sync::Arc;

use super::{Ledger, LedgerError, error::Result, store::Record};
use crate::{
    bls::{Sets, ValidatorSet},
    protocol::{Digest, Epoch, Membership, SetError},
};

#[derive(Default)]
pub(super) struct HeldSets {
    /// By number. A ledger in memory may know a set only by the certificates that it signed.
    pub known: Vec<(Arc<Membership>, Option<ValidatorSet>)>,
    current: Sets,
}

impl Ledger {
    /// The sets to verify certificates under: for each epoch the trusted one if it is held, or else the latest added.
    /// They can change when a set is added or a handover is applied.
    pub fn sets(&self) -> &Sets {
        &self.held_sets.current
    }

    /// The digest of the set that a final handover names for `epoch`.
    pub fn named_set(&self, epoch: Epoch) -> Option<Digest> {
        self.state.summary.trust.successor(epoch).filter(|_| !self.stopped)
    }

    /// Whether a set is the first one, or is linked to it by handovers.
    pub fn trusts(&self, set: &Membership) -> bool {
        self.number(set).is_some_and(|number| self.state.summary.trust.sets[number].trusted)
    }

    /// Keeps a set of a later epoch, whether or not a handover names it yet. Adding it again is harmless, and it never
    /// displaces a trusted one. This commits all that is staged.
    pub fn add_set(&mut self, set: ValidatorSet) -> Result<()> {
        self.add_sets(&set.into())
    }

    /// Keeps a set only if a final handover names it, so it may come from anyone.
    pub fn add_named_set(&mut self, set: ValidatorSet) -> Result<()> {
        let (epoch, digest) = (set.membership().epoch(), *set.membership().digest());
        if self.named_set(epoch) != Some(digest) {
            return Err(LedgerError::NotNamed { epoch, set: digest });
        }
        self.add_set(set)
    }

    /// Keeps all of the sets, or none if one is refused.
    pub(super) fn add_sets(&mut self, sets: &Sets) -> Result<()> {
        sets.iter().try_for_each(|set| self.check_set(set.membership()))?;
        self.write(|ledger| {
            for set in sets.iter() {
                if let (Some(directory), None) = (&ledger.directory, ledger.number(set.membership())) {
                    directory.save_set(set)?;
                }
                let number = ledger.enrol(set.membership())?;
                ledger.held_sets.known[number].1 = Some(set.clone());
                ledger.offer(set.clone())?;
            }
            Ok(())
        })?;
        self.commit(None)
    }

    /// Refuses a set that this ledger could never trust: a foreign one, one of another chain, or a rival of its first.
    pub fn check_set(&self, set: &Membership) -> Result<()> {
        if set.foreign().is_some() {
            return Err(LedgerError::Foreign);
        }
        let Some((first, _)) = self.held_sets.known.first() else { return Ok(()) };
        let epoch = set.epoch();
        if set.chain() != first.chain() {
            Err(LedgerError::OtherChain { expected: first.chain().clone(), found: set.chain().clone() })
        } else if set.scheme() != first.scheme() {
            Err(SetError::OtherScheme { expected: first.scheme(), found: set.scheme() }.into())
        } else if epoch < first.epoch() {
            Err(LedgerError::BeforeFirstEpoch { first: first.epoch(), epoch })
        } else if epoch == first.epoch() && set.digest() != first.digest() {
            Err(LedgerError::OtherFirstSet { epoch, pinned: *first.digest(), found: *set.digest() })
        } else {
            Ok(())
        }
    }

    pub(super) fn number(&self, set: &Membership) -> Option<usize> {
        self.state.summary.trust.number(set.epoch(), set.digest())
    }

    /// A set's number, which it is given here if it is new.
    pub(super) fn enrol(&mut self, set: &Arc<Membership>) -> Result<usize> {
        if let Some(number) = self.number(set) {
            return Ok(number);
        }
        let (epoch, digest) = (set.epoch(), *set.digest());
        self.journal.append(&Record::Set { epoch, digest })?;
        self.state.summary.trust.add(epoch, digest);
        self.held_sets.known.push((set.clone(), None));
        Ok(self.held_sets.known.len() - 1)
    }

    /// Makes a set the current one of its epoch, unless that would replace a trusted set by an untrusted one.
    fn offer(&mut self, set: ValidatorSet) -> Result<()> {
        let epoch = set.membership().epoch();
        if self.trusts(set.membership()) || !self.sets().get(epoch).is_some_and(|held| self.trusts(held.membership())) {
            self.held_sets.current.remove(epoch);
            self.held_sets.current.insert(set)?;
        }
        Ok(())
    }

    /// Makes current the set of `epoch` that a handover has just named, if it is held.
    pub(super) fn promote(&mut self, epoch: Epoch, digest: &Digest) -> Result<()> {
        let number = self.state.summary.trust.number(epoch, digest);
        let set = number.and_then(|number| self.held_sets.known[number].1.clone());
        set.filter(|set| self.trusts(set.membership())).map_or(Ok(()), |set| self.offer(set))
    }

    /// Reads the files of the sets that the rules know and the held_sets does not.
    pub(super) fn load_sets(&mut self) -> Result<()> {
        while let (Some(directory), Some(known)) =
            (&self.directory, self.state.summary.trust.sets.get(self.held_sets.known.len()))
        {
            let set = directory.load_set(&known.digest)?;
            self.held_sets.known.push((set.membership().clone(), Some(set.clone())));
            self.offer(set)?;
        }
        Ok(())
    }
}
