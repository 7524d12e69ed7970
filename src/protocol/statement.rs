//! What a certificate states, and the messages that its observers and relays sign.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Digest, Epoch, Hasher, Index, Position, Text, View};

/// Assigns a task, in one view, to a position of the certificate's epoch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Commit {
    /// The view that proposed it.
    pub view: View,
    /// Its place in the epoch's log.
    pub index: Index,
    /// The task's id.
    pub task: Text,
    /// The application's hash of what is to be run.
    pub plan: Digest,
    /// Who is to run it.
    pub assignee: Text,
}

impl Commit {
    /// The commitment's id under the set with this digest. The view is no part of it.
    pub fn commitment(&self, set: &Digest) -> Digest {
        let hasher = Hasher::new("commitment").digest(set).int(self.index.0);
        hasher.sized(&self.task).digest(&self.plan).sized(&self.assignee).finish()
    }
}

/// Its signers hold a strong commit of this view for this commitment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lock {
    /// The view of the commit.
    pub view: View,
    /// The index of the commit.
    pub index: Index,
    /// The commitment's id.
    pub commitment: Digest,
}

impl Lock {
    /// The statement id of the commit that it locks, under the set with this digest.
    pub fn commit_id(&self, set: &Digest) -> Digest {
        commit_id(set, self.view, &self.commitment)
    }
}

fn commit_id(set: &Digest, view: View, commitment: &Digest) -> Digest {
    Hasher::new("commit").digest(set).int(view.0).digest(commitment).finish()
}

/// The statement of a `result` certificate: running a commitment gave the output behind `digest`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attestation {
    /// The epoch of the commitment, which may be earlier than the certificate's.
    pub commit_epoch: Epoch,
    /// The index of the commitment.
    pub index: Index,
    /// The task's id.
    pub task: Text,
    /// The plan that was run.
    pub plan: Digest,
    /// The commitment's id.
    pub commitment: Digest,
    /// The hash of the [`Witness`].
    pub digest: Digest,
}

/// A hash of a task's output that only someone holding the output can make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Witness(pub Digest);

impl Witness {
    /// The witness of `output` for one commitment.
    pub fn of_output(commitment: &Digest, output: &[u8]) -> Self {
        Self(Hasher::new("witness").digest(commitment).sized(output).finish())
    }

    /// The digest that a result with this witness states.
    pub fn digest(&self) -> Digest {
        Hasher::new("digest").digest(&self.0).finish()
    }
}

/// What a certificate's signers vouch for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Statement {
    /// A task is assigned to a position.
    Commit(Commit),
    /// A commit is held by a quorum.
    Lock(Lock),
    /// A commitment was run.
    Result(Attestation),
    /// The next epoch belongs to another set.
    Handover {
        /// The digest of that set.
        next_set: Digest,
    },
    /// Another protocol's message, signed as it is.
    Foreign {
        /// The signed bytes.
        message: Bytes,
    },
}

/// The variants of [`Statement`], without their fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// [`Statement::Commit`].
    Commit,
    /// [`Statement::Lock`].
    Lock,
    /// [`Statement::Result`].
    Result,
    /// [`Statement::Handover`].
    Handover,
    /// [`Statement::Foreign`].
    Foreign,
}

/// How a validator signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// It checked the statement itself.
    Observer,
    /// It countersigned what it was sent.
    Relay,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Statement {
    /// Which variant this is.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Commit(_) => Kind::Commit,
            Self::Lock(_) => Kind::Lock,
            Self::Result(_) => Kind::Result,
            Self::Handover { .. } => Kind::Handover,
            Self::Foreign { .. } => Kind::Foreign,
        }
    }

    /// The statement's id under the set with this digest. For a foreign statement it is a label and is not signed.
    pub fn id(&self, set: &Digest) -> Digest {
        let start = |tag| Hasher::new(tag).digest(set);
        match self {
            Self::Commit(commit) => return commit_id(set, commit.view, &commit.commitment(set)),
            Self::Lock(lock) => start("lock").int(lock.view.0).int(lock.index.0).digest(&lock.commitment),
            Self::Result(result) => {
                let place = start("result").int(result.commit_epoch.0).int(result.index.0);
                place.sized(&result.task).digest(&result.plan).digest(&result.commitment).digest(&result.digest)
            }
            Self::Handover { next_set } => start("handover").digest(next_set),
            Self::Foreign { message } => start("foreign").sized(message),
        }
        .finish()
    }

    /// The bytes that `role` signs, given the statement's [`id`](Self::id). Only the observers of a result sign a
    /// witness, and the caller checks that it matches the result's digest.
    pub fn message(&self, id: &Digest, role: Role, witness: Option<&Witness>) -> Bytes {
        let hasher = match (self, role, witness) {
            (Self::Foreign { message }, ..) => return message.clone(),
            (_, Role::Relay, _) => Hasher::new("relay").digest(id),
            (Self::Result(_), Role::Observer, Some(witness)) => Hasher::new("observe").digest(id).digest(&witness.0),
            (_, Role::Observer, _) => Hasher::new("observe").digest(id),
        };
        Bytes::copy_from_slice(&hasher.finish().0)
    }

    /// The position that the statement names, in a certificate of `epoch`.
    pub fn position(&self, epoch: Epoch) -> Option<Position> {
        match self {
            Self::Commit(Commit { index, .. }) | Self::Lock(Lock { index, .. }) => {
                Some(Position { epoch, index: *index })
            }
            Self::Result(result) => Some(Position { epoch: result.commit_epoch, index: result.index }),
            Self::Handover { .. } | Self::Foreign { .. } => None,
        }
    }

    /// The task that the statement names.
    pub fn task(&self) -> Option<&Text> {
        match self {
            Self::Commit(Commit { task, .. }) | Self::Result(Attestation { task, .. }) => Some(task),
            Self::Lock(_) | Self::Handover { .. } | Self::Foreign { .. } => None,
        }
    }
}
