//! What a guard remembers. These types are stored as they are, so changing one needs a new format version.

use std::{collections::BTreeSet, fmt};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::protocol::{Digest, Epoch, Position, Text, View};

/// Whose records these are, and how far they have come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Head {
    pub chain: Text,
    pub pubkey: Bytes,
    /// The only epoch in which new votes may be given.
    pub epoch: Epoch,
}

/// An epoch that the guard started from or adopted records for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Term {
    pub set: Digest,
    /// The validator's index, unless it joins only later.
    pub signer: Option<u64>,
    /// The set that it has handed over to.
    pub next_set: Option<Digest>,
}

/// A commitment in one view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Proposal {
    pub view: View,
    pub commitment: Digest,
}

/// The highest views at one position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PositionRecord {
    pub committed: Option<Proposal>,
    pub locked: Option<Proposal>,
    /// Among the strong commits held.
    pub strong: Option<Proposal>,
}

/// The commitments of one view at one position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Round {
    pub committed: Option<Digest>,
    /// Of the first strong commit held.
    pub strong: Option<Digest>,
}

/// A lock or result that this validator signed, or adopted as if it had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pledge {
    /// The first epoch in which it bound this validator.
    pub since: Epoch,
    pub adopted: bool,
    pub position: Position,
    pub commitment: Digest,
    /// The statement id of the strong commit that backs it.
    pub commit: Digest,
    /// For a result, its digest and the statement id of the strong lock that backs it.
    pub result: Option<(Digest, Digest)>,
}

/// A lock or result record as an export lists it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The statement id of the strong commit that backs it.
    pub commit: Digest,
    /// For a result, its digest and the statement id of the strong lock that backs it.
    pub result: Option<(Digest, Digest)>,
}

/// Marks an [`Entry`] as signed in an epoch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Listed;

/// The first epoch that has an [`Entry`] for all that was signed in it. Format 1 kept none.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ListedSince(pub Epoch);

/// The pledges for one task.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pledges(pub Vec<Pledge>);

impl Pledge {
    /// The digest, if this is a result.
    pub fn digest(&self) -> Option<Digest> {
        self.result.map(|(digest, _)| digest)
    }

    pub fn entry(&self) -> Entry {
        Entry { commit: self.commit, result: self.result }
    }

    /// The pledge as a refusal cites it.
    pub fn record(&self) -> Record {
        let Self { position, commitment, adopted, .. } = *self;
        match self.digest() {
            Some(digest) => Record::Result { position, digest, adopted },
            None => Record::Lock { position, commitment, adopted },
        }
    }
}

impl Pledges {
    pub fn locks(&self) -> impl Iterator<Item = &Pledge> {
        self.0.iter().filter(|pledge| pledge.result.is_none())
    }

    pub fn results(&self) -> impl Iterator<Item = &Pledge> {
        self.0.iter().filter(|pledge| pledge.result.is_some())
    }

    /// Adds a pledge, unless those held already forbid all that it would: a lock at the same or a later position does,
    /// and so do two digests for one commitment.
    ///
    /// One pledge stands for another only if it has bound the validator for as long, since the history of any epoch may
    /// be exported again, and an interrupted adoption leaves pledges of an epoch that has not been entered.
    pub fn add(&mut self, new: Pledge) -> bool {
        let as_old = |held: &&Pledge| held.since <= new.since;
        if new.result.is_some() {
            let rivals = self.results().filter(as_old).filter(|held| held.commitment == new.commitment);
            let digests: BTreeSet<_> = rivals.map(Pledge::digest).collect();
            if digests.len() >= 2 || digests.contains(&new.digest()) {
                return false;
            }
        } else {
            if self.locks().filter(as_old).any(|held| held.position >= new.position) {
                return false;
            }
            self.0.retain(|held| held.result.is_some() || held.since < new.since || held.position > new.position);
        }
        self.0.push(new);
        true
    }
}

/// Marks a statement that this validator has observed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Observed;

/// The earlier record that stands in the way of a vote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are the protocol's nouns")]
#[non_exhaustive]
pub enum Record {
    /// It signed this commit.
    Commit { position: Position, view: View, commitment: Digest },
    /// It holds this strong commit.
    StrongCommit { position: Position, view: View, commitment: Digest },
    /// It signed or adopted this lock.
    Lock { position: Position, commitment: Digest, adopted: bool },
    /// It signed or adopted this result.
    Result { position: Position, digest: Digest, adopted: bool },
    /// Its ledger has this plan final at index 0.
    Plan { epoch: Epoch, plan: Digest },
    /// It signed this handover.
    Handover { epoch: Epoch, next_set: Digest },
    /// This is the latest epoch that it has entered.
    Entered { epoch: Epoch },
    /// It was given the records of this much weight of an epoch.
    Exports { epoch: Epoch, weight: u64, quorum: u64 },
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = |adopted: &bool| if *adopted { "adopted" } else { "signed" };
        match self {
            Self::Commit { position, view, commitment } => {
                write!(f, "signed a commit of {commitment} at {position}, view {view}")
            }
            Self::StrongCommit { position, view, commitment } => {
                write!(f, "holds a strong commit of {commitment} at {position}, view {view}")
            }
            Self::Lock { position, commitment, adopted } => {
                write!(f, "{} a lock of {commitment} at {position}", how(adopted))
            }
            Self::Result { position, digest, adopted } => {
                write!(f, "{} a result with digest {digest} at {position}", how(adopted))
            }
            Self::Plan { epoch, plan } => write!(f, "has plan {plan} final at index 0 of epoch {epoch}"),
            Self::Handover { epoch, next_set } => write!(f, "signed the handover of epoch {epoch} to set {next_set}"),
            Self::Entered { epoch } => write!(f, "is in epoch {epoch}"),
            Self::Exports { epoch, weight, quorum } => {
                write!(f, "has exports of weight {weight} from epoch {epoch}, and needs {quorum}")
            }
        }
    }
}
