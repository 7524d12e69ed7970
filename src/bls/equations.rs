//! The three ways to test a group of claims. Each builds a list of pairs whose pairings multiply to one if every claim
//! holds, and otherwise with a chance of at most 1 in 2^64 − 1.

use blst::blst_fp12;
use rand_chacha::ChaCha20Rng;
use rayon::prelude::*;

use super::{
    Stage,
    batch::{Batch, Item},
    coefficients::{Coefficient, Halves, Quarters, Weights, draw, scale, weighted_sums},
    columns::{STRIPE, column_sums},
    lists::CHAINS,
    parallel::{COPIES, in_chunks, task_count},
};
use crate::{
    kernel::{Backend, Curve, G1, G2, Pair},
    protocol::Members,
};

/// Pairs in each lane of one task: enough to hide the squarings and inversions, few enough to stay in cache.
const PAIRS_A_LANE: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// A group is one claim, tested by its own equation.
    Alone,
    /// A pair for each distinct message, with the weighted sum of the keys that signed it.
    ByMessage,
    /// A pair for each validator that ever differs from the majority, with a weighted sum of hashes.
    ByValidator,
}

/// Items of a batch, each with its coefficient.
type Weighted<'a> = Vec<(&'a Item<'a>, Coefficient)>;

impl Batch<'_> {
    /// Whether all the claims of each group hold. A group lists places in `items`.
    pub fn test(&mut self, method: Method, groups: &[&[usize]]) -> Vec<bool> {
        self.evaluate(method, groups, |rng, _| draw(rng)).iter().map(|value| *value == blst_fp12::default()).collect()
    }

    /// For each group, the product of its claims' errors to the powers that `coefficient` gives for their places in it.
    /// A claim's error is the quotient of its equation's two sides.
    pub fn evaluate(
        &mut self,
        method: Method,
        groups: &[&[usize]],
        coefficient: impl Fn(&mut ChaCha20Rng, usize) -> Coefficient,
    ) -> Vec<blst_fp12> {
        let stats = self.stats;
        if method != Method::ByValidator {
            stats.time(Stage::Sums, || self.sum_keys(groups.iter().copied().flatten().copied()));
        }
        let weigh = |group: &&[usize]| {
            group.iter().enumerate().map(|(at, &item)| (&self.items[item], coefficient(&mut self.rng, at))).collect()
        };
        let groups: Vec<Weighted> = groups.iter().map(weigh).collect();
        let (mut products, signatures): (Vec<Vec<Pair>>, Vec<G2>) = match method {
            Method::Alone => groups.iter().map(|group| self.alone(group)).unzip(),
            Method::ByMessage => {
                stats.time(Stage::Pairing, || (self.by_message(&groups), self.signature_sums::<Halves>(&groups)))
            }
            Method::ByValidator => {
                let by_validator = || groups.par_iter().with_max_len(1).map(|group| self.by_validator(group)).collect();
                let products = stats.time(Stage::Sums, by_validator);
                (products, stats.time(Stage::Pairing, || self.signature_sums::<Quarters>(&groups)))
            }
        };
        let minus_generator = -&self.backend.generator();
        products.iter_mut().zip(signatures).for_each(|(pairs, signature)| pairs.push((minus_generator, signature)));
        stats.time(Stage::Pairing, || pairing_products(self.backend, products))
    }

    fn alone(&self, group: &Weighted) -> (Vec<Pair>, G2) {
        let [(item, _)] = group[..] else { unreachable!("claims that share an equation need coefficients") };
        (terms(item).map(|(hash, key)| (*key, self.hashes[hash])).collect(), item.signature)
    }

    fn signature_sums<'w, W: Weights<2>>(&self, groups: &[Weighted<'w>]) -> Vec<G2> {
        let terms =
            |group: &Weighted<'w>| group.iter().map(|&(item, coefficient)| (&item.signature, coefficient)).collect();
        let lists: Vec<Vec<_>> = groups.par_iter().map(terms).collect();
        weighted_sums::<W, 2>(self.backend, &lists.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }

    fn by_message<'w>(&self, groups: &[Weighted<'w>]) -> Vec<Vec<Pair>> {
        // For each group: its weighted keys in order of message, and how many there are for each message.
        let sorted = |group: &Weighted<'w>| {
            let weighted = |&(item, coefficient)| terms(item).map(move |(hash, key)| (hash, key, coefficient));
            let mut keys: Vec<_> = group.iter().flat_map(weighted).collect();
            keys.sort_unstable_by_key(|(hash, ..)| *hash);
            let messages: Vec<_> = keys.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run.len())).collect();
            (keys.iter().map(|&(_, key, coefficient)| (key, coefficient)).collect::<Vec<_>>(), messages)
        };
        let sorted: Vec<_> = groups.par_iter().map(sorted).collect();
        let mut lists = Vec::new();
        for (keys, messages) in &sorted {
            let mut keys = keys.as_slice();
            lists.extend(messages.iter().filter_map(|&(_, count)| keys.split_off(..count)));
        }
        let mut sums = &weighted_sums::<Halves, 1>(self.backend, &lists)[..];
        let pairs = |(_, messages): &(_, Vec<(usize, _)>)| {
            let keys = sums.split_off(..messages.len()).expect("each message has a sum");
            let mut pairs = Vec::with_capacity(messages.len() + 1);
            let all = keys.par_iter().zip(messages).with_min_len(COPIES);
            pairs.par_extend(all.map(|(key, &(hash, _))| (*key, self.hashes[hash])));
            pairs
        };
        sorted.iter().map(pairs).collect()
    }

    fn by_validator(&self, group: &Weighted) -> Vec<Pair> {
        let tables: Vec<_> = group.chunk_by(|a, b| a.0.claim.keys.is(b.0.claim.keys)).collect();
        tables.into_par_iter().flat_map_iter(|items| self.by_validator_of_one_table(items)).collect()
    }

    /// Takes everybody to have signed the largest part's message, and corrects that for each listed validator: by the
    /// difference of the two hashes if it is in the other part, and by taking the hash away if it is absent.
    fn by_validator_of_one_table<'w>(&self, items: &[(&'w Item, Coefficient)]) -> Vec<Pair> {
        let (curve, table): (&dyn Curve<2>, _) = (self.backend, items[0].0.claim.keys);
        let is_needed = |&(item, _, part): &(&Item, _, usize)| {
            item.split.largest == Some(part) || !item.split.listed[part].is_empty()
        };
        let both_parts = |&(item, coefficient)| [(item, coefficient, 0), (item, coefficient, 1)];
        let rows: Vec<_> = items.iter().flat_map(both_parts).filter(is_needed).collect();
        let corrections = in_chunks(&rows, CHAINS / 2, 8, |rows| {
            let hash = |item: &Item, part: Option<usize>| {
                part.and_then(|part| item.hashes[part]).map_or(&G2::INFINITY, |at| &self.hashes[at])
            };
            let own = |&(item, _, part): &(&Item, _, _)| hash(item, (item.split.largest != Some(part)).then_some(part));
            let assumed: Vec<_> = rows.iter().map(|(item, ..)| -hash(item, item.split.largest)).collect();
            let differences = curve.add(rows.iter().map(own).zip(&assumed).map(Into::into).collect());
            scale::<Quarters, 2>(curve, &differences.iter().zip(rows.iter().map(|row| row.1)).collect::<Vec<_>>())
        });

        // The rows for the absent hold minus what everybody is taken to have signed. One more column, after the last
        // validator's, sums those rows for minus the total key.
        let (last_stripe, last_bit) = (table.len() / STRIPE, table.len() % STRIPE);
        let mut listed = vec![0; last_stripe + 1];
        items.iter().for_each(|(item, _)| item.split.mark_listed(&mut listed));
        let stripes: Vec<_> = (0..last_stripe).filter(|&stripe| listed[stripe] != 0).chain([last_stripe]).collect();
        let bits =
            |&(item, _, part): &(&'w Item, _, usize)| (&item.split.listed[part], item.split.largest == Some(part));
        let bits: Vec<_> = rows.par_iter().with_min_len(COPIES).map(bits).collect();
        let sums = column_sums(curve, &vec![&corrections[..]; stripes.len()], |at, rows| {
            let mask = |(listed, is_absent): &(&Members, bool)| {
                listed.word(stripes[at]) | u64::from(*is_absent && stripes[at] == last_stripe) << last_bit
            };
            bits[rows].iter().map(mask).collect()
        });
        let keys = stripes.iter().flat_map(|stripe| table.points()[stripe * STRIPE..].iter().take(STRIPE));
        keys.copied().chain([-table.total()]).zip(sums).collect()
    }
}

/// For each part of an item that has members, the place of its hash and the sum of its keys.
fn terms<'a>(item: &'a Item) -> impl Iterator<Item = (usize, &'a G1)> {
    let sums = item.key_sums.as_ref().expect("key sums are taken before the test");
    item.hashes.iter().zip(sums).filter_map(|(hash, sum)| Some(((*hash)?, sum)))
}

/// The product of the pairings of each list. Long lists are cut into strands, to fill every lane and thread.
pub fn pairing_products(backend: &dyn Backend, mut products: Vec<Vec<Pair>>) -> Vec<blst_fp12> {
    // A pairing with infinity is one.
    products.iter_mut().for_each(|pairs| pairs.retain(|(key, hash)| !key.is_infinity() && !hash.is_infinity()));
    let (pairs, width) = (products.iter().map(Vec::len).sum::<usize>(), backend.width());
    let tasks = task_count(pairs, PAIRS_A_LANE * width);
    let longest = pairs.div_ceil(tasks * width);
    let (mut owners, mut strands) = (Vec::new(), Vec::new());
    for (owner, pairs) in products.iter().enumerate().filter(|(_, pairs)| !pairs.is_empty()) {
        strands.extend(pairs.chunks(pairs.len().div_ceil(pairs.len().div_ceil(longest))));
        owners.resize(strands.len(), owner);
    }
    let values =
        in_chunks(&strands, strands.len().div_ceil(tasks).max(1), width, |strands| backend.miller_loops(strands));
    let mut totals: Vec<Option<blst_fp12>> = vec![None; products.len()];
    for (owner, value) in owners.into_iter().zip(values) {
        totals[owner] = Some(totals[owner].map_or(value, |total| total * value));
    }
    let totals: Vec<_> = totals.into_iter().map(Option::unwrap_or_default).collect();
    in_chunks(&totals, 8 * width, width, |totals| backend.final_exponentiations(totals))
}
