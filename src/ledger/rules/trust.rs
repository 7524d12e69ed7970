//! The chain of handovers: which sets are trusted, and where the chain forks.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
};

use serde::{Deserialize, Serialize};

use super::EntryId;
use crate::protocol::{Digest, Epoch, Reason};

/// A set that the ledger has met. An epoch may have several, since a wrong one must not block the right one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KnownSet {
    pub epoch: Epoch,
    pub digest: Digest,
    pub trusted: bool,
    /// The head of the list of its statements, which runs backwards.
    pub last: Option<EntryId>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Term {
    /// The numbers of the epoch's sets.
    sets: BTreeMap<Digest, usize>,
    /// The sets that the epoch's trusted handovers name.
    named: BTreeSet<Digest>,
}

/// What a handover changes, as numbers of sets.
#[derive(Default)]
pub struct Succession {
    /// The set that it makes trusted.
    pub trusted: Option<usize>,
    /// The sets whose statements must be judged again.
    pub affected: Vec<usize>,
    /// Whether it is the first to contradict another.
    pub forks: bool,
}

/// Sets are numbered in the order in which they were met. The first is the root of trust.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trust {
    pub sets: Vec<KnownSet>,
    terms: BTreeMap<Epoch, Term>,
    /// The lowest epoch with two trusted handovers.
    fork: Option<Epoch>,
}

impl Trust {
    pub fn number(&self, epoch: Epoch, digest: &Digest) -> Option<usize> {
        self.terms.get(&epoch)?.sets.get(digest).copied()
    }

    /// Adds a set that has signed nothing yet, so no verdict changes.
    pub fn add(&mut self, epoch: Epoch, digest: Digest) {
        let trusted = self.sets.is_empty() || self.named_for(epoch).is_some_and(|named| named.contains(&digest));
        self.terms.entry(epoch).or_default().sets.insert(digest, self.sets.len());
        self.sets.push(KnownSet { epoch, digest, trusted, last: None });
    }

    /// The sets that trusted handovers name for `epoch`, if there are any.
    fn named_for(&self, epoch: Epoch) -> Option<&BTreeSet<Digest>> {
        Some(&self.terms.get(&Epoch(epoch.0.checked_sub(1)?))?.named).filter(|named| !named.is_empty())
    }

    /// The set that a final handover names for `epoch`.
    pub fn successor(&self, epoch: Epoch) -> Option<Digest> {
        self.named_for(epoch)?.first().copied().filter(|_| !self.is_past_fork(epoch))
    }

    pub fn fork(&self) -> Option<Epoch> {
        self.fork
    }

    fn is_past_fork(&self, epoch: Epoch) -> bool {
        self.fork.is_some_and(|fork| epoch > fork)
    }

    /// The reason that holds for all statements of a set, if there is one.
    pub fn objection(&self, set: usize) -> Option<Reason> {
        let KnownSet { epoch, trusted, .. } = self.sets[set];
        match () {
            () if self.is_past_fork(epoch) => Some(Reason::Quarantined),
            () if trusted => None,
            () if self.named_for(epoch).is_some() => Some(Reason::WrongSet),
            () => Some(Reason::AwaitingHandover),
        }
    }

    /// Takes in a handover of a trusted set of `epoch`.
    pub fn hand_over(&mut self, epoch: Epoch, next_set: Digest) -> Succession {
        let named = &mut self.terms.entry(epoch).or_default().named;
        if !named.insert(next_set) {
            return Succession::default();
        }
        let (first, forks) = (named.len() == 1, self.fork.is_none_or(|fork| fork > epoch) && named.len() > 1);
        let trusted = epoch.next().and_then(|next| self.number(next, &next_set));
        if let Some(set) = trusted {
            self.sets[set].trusted = true;
        }
        // Epochs past an earlier fork are quarantined already.
        let last = match (first, forks) {
            (true, _) => Bound::Included(epoch.next().unwrap_or(epoch)),
            (_, true) => self.fork.replace(epoch).map_or(Bound::Unbounded, Bound::Included),
            _ => Bound::Included(epoch),
        };
        let terms = self.terms.range((Bound::Excluded(epoch), last));
        Succession { trusted, affected: terms.flat_map(|(_, term)| term.sets.values().copied()).collect(), forks }
    }
}
