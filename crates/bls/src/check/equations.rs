//! The three ways to test a group of claims. Each builds a list of pairs whose pairings multiply to one if every claim
//! holds, and otherwise with a chance of at most 1 in 2^64 − 1.
//!
//! A claim's *error* is the quotient of its equation's two sides. A group's product is that of its claims' errors, each
//! raised to the claim's coefficient.

use blst::blst_fp12;

use super::{
    Context,
    batch::{Batch, Item},
};
use crate::{
    Scheme, Stage,
    kernel::{Group, Pair},
    random::Coefficient,
    scheme::Groups,
    sums::weighted::{Term, Weights, weighted_sums},
};

/// Pairs in each lane of one task: enough to hide the squarings and inversions, few enough to stay in cache.
const PAIRS_A_LANE: usize = 96;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// A group is one claim, tested by its own equation.
    Alone,
    /// A pair for each distinct message, with the weighted sum of the keys that signed it.
    ByMessage,
    /// A pair for each key that a part names, with a weighted sum of hashes.
    ByValidator,
}

/// The pairs whose pairings are multiplied.
pub type Product<S> = Vec<Pair<<S as Groups>::KeyPoint, <S as Groups>::SignaturePoint>>;

/// An item with its coefficient.
pub struct Weighted<'a, S: Scheme> {
    pub item: &'a Item<'a, S>,
    pub coefficient: Coefficient,
}

impl<S: Scheme> Batch<'_, S> {
    /// Whether all the claims of each group hold. A group lists places in `items`.
    ///
    /// If there is no randomness, no group passes. The search then comes down to single claims, which need none.
    pub fn test(&mut self, method: Method, groups: &[&[usize]]) -> Vec<bool> {
        let count = groups.iter().map(|group| group.len()).sum();
        let coefficients = match method {
            Method::Alone => Some(vec![Coefficient::MIN; count]),
            _ => self.context.random.coefficients(count),
        };
        let Some(coefficients) = coefficients else { return vec![false; groups.len()] };
        self.evaluate(method, groups, &coefficients).iter().map(|value| *value == blst_fp12::default()).collect()
    }

    /// The product of each group, given a coefficient for each of their claims in turn.
    pub fn evaluate(&mut self, method: Method, groups: &[&[usize]], coefficients: &[Coefficient]) -> Vec<blst_fp12> {
        let Context { stats, threads, arithmetic, .. } = self.context;
        if method != Method::ByValidator {
            stats.time(Stage::Sums, || self.sum_keys(groups.iter().copied().flatten().copied()));
        }
        let items = groups.iter().copied().flatten().map(|&at| &self.items[at]);
        let weighted: Vec<_> =
            items.zip(coefficients).map(|(item, &coefficient)| Weighted { item, coefficient }).collect();
        let mut rest = &weighted[..];
        let groups: Vec<_> = groups.iter().filter_map(|group| rest.split_off(..group.len())).collect();

        let (mut products, signatures) = match method {
            Method::Alone => groups.iter().map(|group| self.own_equation(group)).unzip(),
            Method::ByMessage => stats.time(Stage::Pairing, || {
                threads.join(|| self.by_message(&groups), || self.signature_sums(Weights::Halves, &groups))
            }),
            Method::ByValidator => stats.time(Stage::Sums, || {
                let weights = Weights::best_for::<S::SignaturePoint>();
                let by_validator = || threads.map(&groups, 1, |group| self.by_validator(weights, group));
                threads.join(by_validator, || self.signature_sums(weights, &groups))
            }),
        };
        let minus_generator = arithmetic.pairing.generator().negated();
        for (pairs, signature) in products.iter_mut().zip(signatures) {
            pairs.push(Pair { key: minus_generator, hash: signature });
        }
        stats.time(Stage::Pairing, || pairing_products(self.context, products))
    }

    fn own_equation(&self, group: &[Weighted<S>]) -> (Product<S>, S::SignaturePoint) {
        let [Weighted { item, .. }] = group else { unreachable!("claims that share an equation need coefficients") };
        let parts = item.key_sums.iter().zip(self.messages_of(item));
        (parts.map(|(&key, &message)| Pair { key, hash: self.hashes[message] }).collect(), *self.signature_of(item))
    }

    fn signature_sums(&self, weights: Weights, groups: &[&[Weighted<S>]]) -> Vec<S::SignaturePoint> {
        let term = |&Weighted { item, coefficient }: &Weighted<S>| Term { point: self.signature_of(item), coefficient };
        let lists: Vec<Vec<_>> = groups.iter().map(|group| group.iter().map(term).collect()).collect();
        weighted_sums(self.context.signatures(), weights, &lists.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }
}

/// The product of the pairings of each list.
pub fn pairing_products<S: Scheme>(context: Context<S>, mut products: Vec<Product<S>>) -> Vec<blst_fp12> {
    let Context { threads, arithmetic, .. } = context;
    let pairing = &*arithmetic.pairing;
    let width = arithmetic.keys.width();
    // A pairing with infinity is one.
    for pairs in &mut products {
        pairs.retain(|pair| !pair.key.is_infinity() && !pair.hash.is_infinity());
    }

    // Long lists are cut into pieces, so that every thread has work.
    let pair_count: usize = products.iter().map(Vec::len).sum();
    let tasks = threads.task_count(pair_count, PAIRS_A_LANE * width);
    let longest = pair_count.div_ceil(tasks).next_multiple_of(width);
    let mut pieces = Vec::new();
    let mut owners = Vec::new();
    for (owner, pairs) in products.iter().enumerate().filter(|(_, pairs)| !pairs.is_empty()) {
        let count = pairs.len().div_ceil(longest);
        pieces.extend(pairs.chunks(pairs.len().div_ceil(count).next_multiple_of(width)));
        owners.resize(pieces.len(), owner);
    }
    // Where there are enough, a task takes a whole piece for each lane.
    let multiple = if pieces.len() >= 2 * width * threads.count() { width } else { 1 };
    let values = threads.in_chunks(&pieces, pieces.len().div_ceil(tasks).max(1), multiple, |pieces| {
        pairing.miller_loops(pairing.best_layout(pieces), pieces)
    });

    let mut totals: Vec<Option<blst_fp12>> = vec![None; products.len()];
    for (owner, value) in owners.into_iter().zip(values) {
        totals[owner] = Some(totals[owner].map_or(value, |total| total * value));
    }
    let totals: Vec<_> = totals.into_iter().map(Option::unwrap_or_default).collect();
    let multiple = if totals.len() >= width * threads.count() { width } else { 1 };
    threads.in_chunks(&totals, 8 * width, multiple, |totals| pairing.final_exponentiations(totals))
}
