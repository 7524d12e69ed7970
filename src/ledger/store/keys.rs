//! The key of each kind of row in the index. Its first byte or two tell the kind.
//!
//! Numbers are big-endian, so that a growing log is appended to the index's pages and not scattered over them.

use std::hash::Hash;

use serde::Serialize;

use super::log::encode;
use crate::{
    ledger::rules::SlotId,
    protocol::{Digest, Text},
};

/// A key whose bytes differ from those of all other kinds of key.
pub trait Key: Clone + Eq + Hash {
    fn encode(&self, bytes: &mut Vec<u8>);
}

/// Whether a key is that of a task, a commitment's results or a statement, which come in no order.
pub fn is_scattered(key: &[u8]) -> bool {
    matches!(key.first(), Some(b't' | b'o' | b'i'))
}

/// The results that the set with this number has signed for a commitment.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ResultsOf {
    pub set: usize,
    pub commitment: Digest,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FeedPage(pub u64);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StatementId(pub Digest);

/// A statement, by the journal offset of its first certificate.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FirstCertificate(pub u64);

/// A double vote's place among all, from 1.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DoubleVoteNumber(pub u64);

/// What a double vote can be found by.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
pub enum Topic {
    Slot(SlotId),
    Task(Text),
    Statement(Digest),
}

/// A validator, by its set's number and its index there.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub struct ValidatorId {
    pub set: usize,
    pub index: usize,
}

impl Key for SlotId {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(b'p');
        bytes.extend(self.epoch.0.to_be_bytes());
        if let Some(index) = self.index {
            bytes.extend(index.0.to_be_bytes());
        }
    }
}

/// A task's name.
impl Key for Text {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(b't');
        bytes.extend(self.as_ref());
    }
}

impl Key for ResultsOf {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(b'o');
        encode(&self.set, bytes);
        bytes.extend(self.commitment.0);
    }
}

impl Key for StatementId {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(b'i');
        bytes.extend(self.0.0);
    }
}

impl Key for FeedPage {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.push(b'f');
        bytes.extend(self.0.to_be_bytes());
    }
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
        encode(self, bytes);
    }
}

impl Key for ValidatorId {
    fn encode(&self, bytes: &mut Vec<u8>) {
        bytes.extend(b"ev");
        encode(self, bytes);
    }
}
