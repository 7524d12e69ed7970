//! Claims made ready for any number of tests: each signature decoded and each message hashed once.

use foldhash::{HashMap, HashMapExt};

use super::{
    Context, decode,
    signers::{InlineKeys, Signers, resolve},
};
use crate::{
    Claim, Fault, Scheme, Stage,
    kernel::{Group, Lifted},
};

/// A claim whose keys and signature are points of their groups. Only its equation is left to test.
pub struct Item<'a, S: Scheme> {
    /// Its place among the claims.
    pub place: usize,
    /// Who signed each part.
    pub signers: Vec<Signers<'a, S::KeyPoint>>,
    /// The place of its first part in [`Batch::messages`].
    first_part: usize,
    /// The sum of each part's keys. It is empty until a test needs it.
    pub key_sums: Vec<S::KeyPoint>,
}

pub struct Batch<'a, S: Scheme> {
    pub context: Context<'a, S>,
    /// For each claim, its signature or the fault that is known so far.
    pub verdicts: Vec<Result<S::SignaturePoint, Fault>>,
    /// Ordered so that claims on one committee, and then on one message, are neighbours.
    pub items: Vec<Item<'a, S>>,
    /// For each part of each item, the place of its message in `hashes`.
    messages: Vec<usize>,
    /// The hash of each distinct message.
    pub hashes: Vec<S::SignaturePoint>,
}

impl<'a, S: Scheme> Batch<'a, S> {
    pub fn new(
        context: Context<'a, S>,
        tag: &[u8],
        claims: &[&'a Claim<'a, S>],
        inline_keys: &'a InlineKeys<'a, S>,
    ) -> Self {
        let mut batch =
            Self { context, verdicts: Vec::new(), items: Vec::new(), messages: Vec::new(), hashes: Vec::new() };
        let mut key_faults = Vec::new();
        let messages = context.stats.time(Stage::Prepare, || {
            let resolved = context.threads.map(claims, 16, |claim| resolve(claim, inline_keys));
            for (place, signers) in resolved.into_iter().enumerate() {
                match signers {
                    Ok(signers) => batch.items.push(Item { place, signers, first_part: 0, key_sums: Vec::new() }),
                    Err(fault) => key_faults.push((place, fault)),
                }
            }
            batch.number_messages(claims)
        });
        batch.decode_and_hash(claims, &messages, tag);
        for (place, fault) in key_faults {
            batch.verdicts[place] = Err(fault);
        }
        batch.drop_faulty_items();
        batch.order_items();
        context.stats.time(Stage::Sums, || batch.refuse_cancelled_keys(claims));
        batch
    }

    /// For each of an item's parts, the place of its message in `hashes`.
    pub fn messages_of(&self, item: &Item<S>) -> &[usize] {
        &self.messages[item.first_part..][..item.signers.len()]
    }

    pub fn signature_of(&self, item: &Item<S>) -> &S::SignaturePoint {
        self.verdicts[item.place].as_ref().expect("a claim with a fault has no item")
    }

    /// Gives the distinct messages.
    fn number_messages(&mut self, claims: &[&'a Claim<'a, S>]) -> Vec<&'a [u8]> {
        let mut distinct = Vec::new();
        let mut places = HashMap::with_capacity(2 * self.items.len());
        for item in &mut self.items {
            item.first_part = self.messages.len();
            for part in &claims[item.place].parts {
                self.messages.push(*places.entry(&*part.message).or_insert_with(|| {
                    distinct.push(&*part.message);
                    distinct.len() - 1
                }));
            }
        }
        distinct
    }

    fn decode_and_hash(&mut self, claims: &[&Claim<S>], messages: &[&[u8]], tag: &[u8]) {
        let Context { stats, random, .. } = self.context;
        let adder = self.context.signatures();
        let signatures: Vec<_> = claims.iter().map(|claim| &claim.signature).collect();
        let compressed = decode::compressed(&signatures);
        let together = stats.time(Stage::Hash, || decode::lift_together(adder, &compressed, messages, tag));
        let lifted = together.unwrap_or_else(|| Lifted {
            points: stats.time(Stage::Decode, || decode::decompress(adder, &compressed)),
            hashes: stats.time(Stage::Hash, || decode::hash(adder, messages, tag)),
        });
        self.verdicts = stats.time(Stage::Decode, || decode::check(adder, random, &signatures, &lifted.points));
        self.hashes = lifted.hashes;
    }

    fn drop_faulty_items(&mut self) {
        self.items.retain(|item| self.verdicts[item.place].is_ok());
    }

    /// The sort is stable, and messages are numbered as they come, so neighbours mostly stay neighbours.
    fn order_items(&mut self) {
        self.items.sort_by_key(|item| {
            let table = item.signers[0].seats().map(|(table, _)| std::ptr::from_ref(table));
            (table, self.messages[item.first_part])
        });
    }

    /// Not every test sums the keys, so a claim whose keys must not cancel has them summed now.
    fn refuse_cancelled_keys(&mut self, claims: &[&Claim<S>]) {
        let can_cancel = |item: &Item<S>| item.signers.iter().any(|signers| !matches!(signers, Signers::One(_)));
        let must_be_summed = |item: &Item<S>| !claims[item.place].keys_may_cancel && can_cancel(item);
        let items: Vec<_> = (0..self.items.len()).filter(|&at| must_be_summed(&self.items[at])).collect();
        self.sum_keys(items.iter().copied());
        for item in items.into_iter().map(|at| &self.items[at]) {
            if item.key_sums.iter().any(Group::is_infinity) {
                self.verdicts[item.place] = Err(Fault::KeysCancel);
            }
        }
        self.drop_faulty_items();
    }
}
