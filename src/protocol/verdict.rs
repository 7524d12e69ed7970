//! Verdicts and their reasons. A reason implies its verdict, so the two cannot disagree.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What may be done with a certificate. The order runs from the best to a conflict, and the greatest verdict of a run
/// decides its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The ledger finds it safe to act on.
    Final,
    /// A quorum observed it. Where a ledger runs, the ledger replaces this verdict.
    Certified,
    /// It is strong, and waits for another certificate.
    Pending,
    /// Enough to propose with, not to act on: an honest validator observed it, or a foreign quorum signed it.
    Propose,
    /// Less than a quorum signed it.
    Partial,
    /// It is authentic, and must not be acted on.
    Rejected,
    /// It cannot be checked.
    Unknown,
    /// It is not what it claims to be.
    Invalid,
    /// More than the tolerated weight has misbehaved.
    Conflict,
}

/// Why a certificate is neither `final` nor `certified`.
// Add new reasons last, and never move, remove or rename one. The ledger's index and workers' verdicts on NATS store
// them by position, and JSON by name. Among conflicts, the one declared first takes precedence. CONTRIBUTING.md lists
// the other places that a new reason needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// The record is not a certificate of this set's kind.
    Malformed,
    /// No set is held for its epoch.
    UnknownEpoch,
    /// Its signers do not fit the set.
    BadSigners,
    /// Its witness is missing or does not hash to its digest.
    BadWitness,
    /// Its signature is not that of its signers.
    BadSignature,
    /// A Merkle branch of an Ethereum update does not lead to the signed header.
    BadBranch,
    /// Its frontier is below the quorum.
    NoQuorum,
    /// All its observers may be faulty.
    RelayQuorum,
    /// Its closure is below the quorum.
    ClosureBelowQuorum,
    /// Its foreign signers may only have countersigned.
    RolesUnknown,
    /// No handover names its set yet.
    AwaitingHandover,
    /// The handover names another set.
    WrongSet,
    /// No lock of its view has arrived.
    AwaitingLock,
    /// No commit of its view has arrived.
    AwaitingCommit,
    /// Its position is decided for another commitment.
    Superseded,
    /// It is a result from an epoch before its commitment's.
    EarlyEpoch,
    /// Its position is not decided yet.
    AwaitingCommitment,
    /// It is a result for something that was not decided at its position.
    CommitmentMismatch,
    /// Its task has been assigned again.
    StaleFence,
    /// Quorums observed two rival statements.
    Equivocation,
    /// A quorum went against a lock.
    LockBroken,
    /// A task was assigned again after its result was final.
    FencedAfterResult,
    /// It depends on something in conflict.
    Quarantined,
}

impl Reason {
    /// The verdict that this reason leads to.
    pub fn verdict(self) -> Verdict {
        use Reason::*;
        match self {
            Malformed | BadSigners | BadWitness | BadSignature | BadBranch => Verdict::Invalid,
            UnknownEpoch => Verdict::Unknown,
            NoQuorum => Verdict::Partial,
            ClosureBelowQuorum | RolesUnknown => Verdict::Propose,
            AwaitingHandover | AwaitingLock | AwaitingCommit | AwaitingCommitment => Verdict::Pending,
            RelayQuorum | WrongSet | Superseded | EarlyEpoch | CommitmentMismatch | StaleFence => Verdict::Rejected,
            Equivocation | LockBroken | FencedAfterResult | Quarantined => Verdict::Conflict,
        }
    }
}

/// A verdict together with its reason, if it has one.
// The ledger's index stores these by position, and its reports on NATS by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Ruling {
    /// [`Verdict::Final`].
    Final,
    /// [`Verdict::Certified`].
    Certified,
    /// Any other verdict.
    Because(Reason),
}

impl Ruling {
    /// The verdict.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Final => Verdict::Final,
            Self::Certified => Verdict::Certified,
            Self::Because(reason) => reason.verdict(),
        }
    }

    /// The reason, unless the verdict is `final` or `certified`.
    pub fn reason(self) -> Option<Reason> {
        if let Self::Because(reason) = self { Some(reason) } else { None }
    }
}

impl From<Reason> for Ruling {
    fn from(reason: Reason) -> Self {
        Self::Because(reason)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Ruling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.verdict().fmt(f)?;
        self.reason().map_or(Ok(()), |reason| write!(f, " {reason}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reason_keeps_its_stored_number_and_name() {
        let names = "malformed unknown-epoch bad-signers bad-witness bad-signature bad-branch no-quorum relay-quorum \
                     closure-below-quorum roles-unknown awaiting-handover wrong-set awaiting-lock awaiting-commit \
                     superseded early-epoch awaiting-commitment commitment-mismatch stale-fence equivocation \
                     lock-broken fenced-after-result quarantined";
        for (number, name) in (0..).zip(names.split(' ')) {
            assert_eq!(postcard::from_bytes::<Reason>(&[number]).unwrap().to_string(), name);
        }
    }
}
