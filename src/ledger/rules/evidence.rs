//! The tables that say where the journal holds evidence. No verdict depends on them.

use serde::{Deserialize, Serialize};

use super::{Home, Key, Rows, table::Table};
use crate::protocol::{Digest, Kind, Text};

/// A statement, by the journal offset of its first certificate.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FirstCertificate(pub u64);

/// A double vote's place among all, from 1.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DoubleVoteNumber(pub u64);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StoredDoubleVote {
    /// The end of the feed when it was stored.
    pub cursor: u64,
    /// Where the journal holds its two votes.
    pub offsets: [u64; 2],
}

/// What a double vote can be found by.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub enum Topic {
    Home(Home),
    Task(Text),
    Statement(Digest),
}

/// A validator, by its set's number and its index there.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct Culprit {
    pub set: usize,
    pub index: usize,
}

/// Where a validator voted twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offence {
    pub home: Home,
    pub kind: Kind,
}

impl Key for FirstCertificate {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(b"ec");
        bytes.extend(self.0.to_be_bytes());
    }
}

impl Key for DoubleVoteNumber {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(b"en");
        bytes.extend(self.0.to_be_bytes());
    }
}

impl Key for Topic {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(b"et");
        super::encode(self, bytes);
    }
}

impl Key for Culprit {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(b"ev");
        super::encode(self, bytes);
    }
}

#[derive(Default)]
pub struct Evidence {
    /// The offsets of a statement's later certificates.
    pub later: Table<FirstCertificate, Vec<u64>>,
    pub double_votes: Table<DoubleVoteNumber, StoredDoubleVote>,
    /// The numbers of double votes, ascending.
    pub by_topic: Table<Topic, Vec<u64>>,
    /// What the stored double votes prove of a validator.
    pub offences: Table<Culprit, Vec<Offence>>,
}

impl Evidence {
    /// The rows held in memory.
    pub fn held(&self) -> usize {
        self.later.held() + self.by_topic.held() + self.offences.held()
    }

    /// As [`Table::put_away`] does.
    pub fn put_away(&mut self) -> impl FnOnce(&mut Rows) + Send + use<> {
        let later = self.later.put_away();
        let double_votes = self.double_votes.put_away();
        let by_topic = self.by_topic.put_away();
        let offences = self.offences.put_away();
        move |rows| {
            later(rows);
            double_votes(rows);
            by_topic(rows);
            offences(rows);
        }
    }
}
