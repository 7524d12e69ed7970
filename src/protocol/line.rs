//! The verdict line that the command line and the services report for each certificate.

use serde::{Deserialize, Serialize};

use super::{Digest, Epoch, Index, Kind, Reason, Ruling, Statement, Text, Verdict};

/// What a certificate claims to be about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heading {
    /// The statement's id, if the set of its epoch is held.
    pub statement: Option<Digest>,
    /// The kind of statement.
    pub kind: Kind,
    /// The certificate's epoch.
    pub epoch: Epoch,
    /// The index that it names.
    pub index: Option<Index>,
    /// The task that it names.
    pub task: Option<Text>,
}

impl Heading {
    /// The heading of a certificate of `epoch`.
    pub fn new(epoch: Epoch, statement: &Statement, id: Option<Digest>) -> Self {
        let index = statement.position(epoch).map(|position| position.index);
        Self { statement: id, kind: statement.kind(), epoch, index, task: statement.task().cloned() }
    }
}

/// A strong certificate that states something else about the same subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rival {
    /// The rival's statement id.
    pub statement: Digest,
    /// The weight that signed both, in any role. This proves nothing.
    pub frontier_overlap: u64,
    /// The weight that observed both, and is thereby proved faulty.
    pub closure_overlap: u64,
}

/// One certificate's verdict, as JSON reports it. Fields without a value are left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    /// The certificate's place in the run or request, from 0.
    pub seq: u64,
    /// The statement's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statement: Option<Digest>,
    /// The kind of statement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    /// The certificate's epoch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epoch: Option<Epoch>,
    /// The index that it names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<Index>,
    /// The task that it names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<Text>,
    /// The verdict.
    pub verdict: Verdict,
    /// Its reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    /// The reason in words. It may quote the input, so pass it through [`Escaped`](super::Escaped) for a terminal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The observers' weight, if the certificate is authentic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closure: Option<u64>,
    /// All its signers' weight, if the certificate is authentic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frontier: Option<u64>,
    /// The set's quorum, if the certificate is authentic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quorum: Option<u64>,
    /// Its earliest strong rival.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rival: Option<Rival>,
}

impl Line {
    /// A line with no detail, weights or rival.
    pub fn new(seq: u64, heading: Option<Heading>, ruling: Ruling) -> Self {
        Self {
            seq,
            statement: heading.as_ref().and_then(|heading| heading.statement),
            kind: heading.as_ref().map(|heading| heading.kind),
            epoch: heading.as_ref().map(|heading| heading.epoch),
            index: heading.as_ref().and_then(|heading| heading.index),
            task: heading.and_then(|heading| heading.task),
            verdict: ruling.verdict(),
            reason: ruling.reason(),
            detail: None,
            closure: None,
            frontier: None,
            quorum: None,
            rival: None,
        }
    }

    /// Its verdict with the reason.
    pub fn ruling(&self) -> Ruling {
        match self.reason {
            Some(reason) => Ruling::Because(reason),
            None if self.verdict == Verdict::Final => Ruling::Final,
            None => Ruling::Certified,
        }
    }

    /// Replaces the verdict and reason.
    pub fn rule(&mut self, ruling: Ruling) {
        (self.verdict, self.reason) = (ruling.verdict(), ruling.reason());
    }
}
