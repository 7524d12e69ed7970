//! Signs what workers and ledgers publish, in parts that each fit in a message.
//!
//! A part is an Ed25519 signature, then 16 random bytes that name the whole, its number and the count of parts as
//! big-endian `u32`s, and its share of the content. The signature also covers the cluster's id and the topic.

use std::collections::HashMap;

use bytes::Bytes;
use nkeys::KeyPair;

use super::topic::Topic;
use crate::protocol::{Digest, Hasher};

/// The key and the id of one cluster.
pub(super) struct Seal {
    key: KeyPair,
    pub id: Digest,
}

/// A part whose signature holds.
pub(super) struct Part<'a> {
    whole: [u8; 16],
    number: u32,
    count: u32,
    content: &'a [u8],
}

impl Seal {
    pub fn new(key: KeyPair, id: Digest) -> Self {
        Self { key, id }
    }

    fn signed(&self, topic: Topic, body: &[u8]) -> Digest {
        Hasher::new("nats/seal").digest(&self.id).sized(topic.name()).sized(body).finish()
    }

    /// The parts of `content`, each with at most `room` bytes of it.
    pub fn wrap(&self, topic: Topic, content: &[u8], room: usize) -> impl Iterator<Item = Bytes> {
        let (whole, count): ([u8; 16], _) = (rand::random(), content.len().div_ceil(room) as u32);
        content.chunks(room).zip(0u32..).map(move |(content, number)| {
            let body = [&whole[..], &number.to_be_bytes(), &count.to_be_bytes(), content].concat();
            let signature = self.key.sign(&self.signed(topic, &body).0).expect("only members publish under seal");
            [signature, body].concat().into()
        })
    }

    pub fn open<'a>(&self, topic: Topic, message: &'a [u8]) -> Option<Part<'a>> {
        let (signature, body) = message.split_first_chunk::<64>()?;
        self.key.verify(&self.signed(topic, body).0, signature).ok()?;
        let (&whole, rest) = body.split_first_chunk()?;
        let (&number, rest) = rest.split_first_chunk()?;
        let (&count, content) = rest.split_first_chunk()?;
        Some(Part { whole, number: u32::from_be_bytes(number), count: u32::from_be_bytes(count), content })
    }
}

/// The content of all parts of a whole.
pub(super) struct Whole {
    /// The place in the stream of its first part.
    pub sequence: u64,
    pub content: Vec<u8>,
}

/// Joins parts, which may be repeated and mixed with those of other wholes.
#[derive(Default)]
pub(super) struct Joiner(HashMap<[u8; 16], (u32, Whole)>);

impl Joiner {
    pub fn add(&mut self, part: Part, sequence: u64) -> Option<Whole> {
        if part.number == 0 {
            self.0.entry(part.whole).or_insert((0, Whole { sequence, content: Vec::new() }));
        }
        let (wanted, whole) = self.0.get_mut(&part.whole).filter(|(wanted, _)| *wanted == part.number)?;
        whole.content.extend_from_slice(part.content);
        *wanted += 1;
        (*wanted == part.count).then(|| self.0.remove(&part.whole))?.map(|(_, whole)| whole)
    }

    /// Where the earliest unfinished whole starts. Those from before `horizon` are given up: their publisher has died.
    pub fn earliest(&mut self, horizon: u64) -> Option<u64> {
        self.0.retain(|_, (_, whole)| whole.sequence >= horizon);
        self.0.values().map(|(_, whole)| whole.sequence).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seal_holds_only_for_its_key_cluster_topic_and_bytes() {
        let (key, id) = (KeyPair::new_user(), Digest([1; 32]));
        let part = Seal::new(key.clone(), id).wrap(Topic::Verdicts, b"content", 100).next().unwrap();
        let client = Seal::new(KeyPair::from_public_key(&key.public_key()).unwrap(), id);
        assert_eq!(client.open(Topic::Verdicts, &part).unwrap().content, b"content");
        assert!(client.open(Topic::Reports, &part).is_none());
        assert!(Seal::new(key, Digest([2; 32])).open(Topic::Verdicts, &part).is_none());
        assert!(Seal::new(KeyPair::new_user(), id).open(Topic::Verdicts, &part).is_none());
        for at in 0..part.len() {
            let mut changed = part.to_vec();
            changed[at] ^= 1;
            assert!(client.open(Topic::Verdicts, &changed).or(client.open(Topic::Verdicts, &part[..at])).is_none());
        }
    }

    #[test]
    fn repeated_and_mixed_parts_are_joined() {
        let (seal, mut joiner) = (Seal::new(KeyPair::new_user(), Digest::default()), Joiner::default());
        let [a, b] = [b"abcde", b"vwxyz"].map(|content| seal.wrap(Topic::Sets, content, 2).collect::<Vec<_>>());
        let arrivals = [&b[1], &a[0], &b[0], &a[1], &a[0], &a[1], &b[1], &b[2], &a[2], &a[2]].into_iter().zip(1..);
        let wholes = arrivals.filter_map(|(part, sequence)| joiner.add(seal.open(Topic::Sets, part)?, sequence));
        let wholes: Vec<_> = wholes.map(|whole| (whole.sequence, whole.content)).collect();
        assert_eq!(wholes, [(3, b"vwxyz".to_vec()), (2, b"abcde".to_vec())]);
    }
}
