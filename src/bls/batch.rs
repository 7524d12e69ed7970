//! Claims made ready for any number of checks: each signature decoded, each message hashed and each key sum taken once.

use hashbrown::HashMap;
use rand_chacha::ChaCha20Rng;
use rayon::prelude::*;

use super::{Claim, Stage, Stats, claim::Split, decode, key_sums::key_sums, parallel::in_chunks};
use crate::kernel::{Backend, Curve, G1, G2};

/// Messages hashed in one task.
const HASH_CHUNK: usize = 128;

/// A claim whose signature is a finite point of G2.
pub struct Item<'a> {
    /// Its place among the claims.
    pub place: usize,
    pub claim: &'a Claim<'a>,
    pub signature: G2,
    pub split: Split,
    /// For each part that has members, its message's place in [`Batch::hashes`].
    pub hashes: [Option<usize>; 2],
    /// The sum of each part's keys, once a check has needed it.
    pub key_sums: Option<[G1; 2]>,
}

pub struct Batch<'a> {
    pub backend: &'a dyn Backend,
    pub stats: &'a Stats,
    /// The source of coefficients, which only this batch sees.
    pub rng: ChaCha20Rng,
    /// Ordered so that claims on one key table, and then on one message, are neighbours.
    pub items: Vec<Item<'a>>,
    /// The hash of each distinct message.
    pub hashes: Vec<G2>,
}

impl<'a> Batch<'a> {
    /// Leaves out the claims whose signatures do not decode.
    pub fn new(
        backend: &'a dyn Backend,
        stats: &'a Stats,
        mut rng: ChaCha20Rng,
        dst: &[u8],
        claims: &[&'a Claim<'a>],
    ) -> Self {
        let signatures = stats.time(Stage::Decode, || {
            decode::signatures(
                backend,
                &claims.iter().map(|claim| claim.signature.try_into().expect("min-pk")).collect::<Vec<_>>(),
                &mut rng,
            )
        });
        let (order, hashes) = stats.time(Stage::Hash, || {
            let (mut messages, mut places) = (Vec::new(), HashMap::with_capacity(2 * claims.len()));
            let mut number = |message: &'a [u8]| {
                *places.entry(message).or_insert_with(|| {
                    messages.push(message);
                    messages.len() - 1
                })
            };
            let entry = |place: usize| {
                let Claim { keys, parts, .. } = claims[place];
                (keys.address(), parts.map(|(members, message)| (!members.is_empty()).then(|| number(message))), place)
            };
            let mut order: Vec<_> = (0..claims.len()).filter(|&place| signatures[place].is_some()).map(entry).collect();
            order.sort_unstable();
            (order, in_chunks(&messages, HASH_CHUNK, backend.width().div_ceil(2), |chunk| backend.hash(chunk, dst)))
        });
        let item = |&(_, hashes, place): &(_, _, usize)| {
            let (claim, signature) = (claims[place], signatures[place].expect("the others were left out"));
            Item { place, claim, signature, split: claim.split(), hashes, key_sums: None }
        };
        let items = stats.time(Stage::Sums, || order.par_iter().with_min_len(8).map(item).collect());
        Self { backend, stats, rng, items, hashes }
    }

    /// Fills in the key sums that these items lack.
    pub fn sum_keys(&mut self, items: impl Iterator<Item = usize>) {
        let curve: &dyn Curve<1> = self.backend;
        let lacking: Vec<_> = items.filter(|&at| self.items[at].key_sums.is_none()).collect();
        let listed = |&at: &usize| self.items[at].split.listed.each_ref().map(|list| (self.items[at].claim.keys, list));
        let listed_sums = key_sums(curve, &lacking.iter().flat_map(listed).collect::<Vec<_>>());
        let work: Vec<_> = lacking.iter().map(|&at| &self.items[at]).zip(listed_sums.as_chunks::<2>().0).collect();
        let sums = in_chunks(&work, 1024, 64, |work| {
            // The largest part is everybody, less the other part, less the absent who are listed in its place.
            let others = curve.add(work.iter().map(|(_, listed)| listed.each_ref()).collect());
            let others: Vec<_> = others.iter().map(|sum| -sum).collect();
            let unlisted =
                curve.add(work.iter().zip(&others).map(|(work, sum)| [work.0.claim.keys.total(), sum]).collect());
            let sums = |((item, listed), unlisted): (&(&Item, &[G1; 2]), G1)| {
                [0, 1].map(|part| if item.split.largest == Some(part) { unlisted } else { listed[part] })
            };
            work.iter().zip(unlisted).map(sums).collect()
        });
        lacking.into_iter().zip(sums).for_each(|(at, sums)| self.items[at].key_sums = Some(sums));
    }
}
