//! The left side of a group's equation as Π e(Σ c·key, H(m)), with one pair for each message m.

use super::{
    batch::Batch,
    equations::{Product, Weighted},
};
use crate::{
    Scheme,
    kernel::Pair,
    sums::weighted::{Term, Weights, weighted_sums},
    threads::COPIES,
};

/// The key sums of a group's parts, each with its claim's coefficient, in order of message.
struct Sorted<'a, P> {
    terms: Vec<Term<'a, P>>,
    runs: Vec<Run>,
}

/// The terms of one message.
struct Run {
    message: usize,
    length: usize,
}

impl<S: Scheme> Batch<'_, S> {
    /// The items must have their key sums. The coefficients are in [`Weights::Halves`].
    pub(super) fn by_message(&self, groups: &[&[Weighted<S>]]) -> Vec<Product<S>> {
        let threads = self.context.threads;
        let groups = threads.map(groups, 16, |group| self.sort_by_message(group));
        let mut lists = Vec::new();
        for group in &groups {
            let mut terms = &group.terms[..];
            lists.extend(group.runs.iter().filter_map(|run| terms.split_off(..run.length)));
        }
        let sums = weighted_sums(self.context.keys(), Weights::Halves, &lists);

        let mut sums = &sums[..];
        let mut products = Vec::with_capacity(groups.len());
        for Sorted { runs, .. } in &groups {
            let keys = sums.split_off(..runs.len()).expect("each run has a sum");
            let pair = |at: usize| Pair { key: keys[at], hash: self.hashes[runs[at].message] };
            products.push(threads.for_places(runs.len(), COPIES, pair));
        }
        products
    }

    fn sort_by_message<'g>(&self, group: &[Weighted<'g, S>]) -> Sorted<'g, S::KeyPoint> {
        let mut parts = Vec::with_capacity(2 * group.len());
        for &Weighted { item, coefficient } in group {
            for (point, &message) in item.key_sums.iter().zip(self.messages_of(item)) {
                parts.push((message, Term { point, coefficient }));
            }
        }
        parts.sort_unstable_by_key(|(message, _)| *message);
        let runs = parts.chunk_by(|a, b| a.0 == b.0).map(|run| Run { message: run[0].0, length: run.len() }).collect();
        Sorted { terms: parts.into_iter().map(|(_, term)| term).collect(), runs }
    }
}
