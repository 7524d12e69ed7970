//! Chooses the method and group size with the least expected cost. The choice never changes a verdict.
//!
//! Costs are microseconds on the AVX2 lanes. The other back ends' are in much the same proportions.

use super::{
    coefficients::CONDENSE_ABOVE,
    columns::{STRIPE, additions},
    equations::Method,
};

/// One pair's share of a Miller loop.
const PAIR: f64 = 130.0;
/// A group's own squarings, final exponentiation, and the pair for its signatures.
const GROUP: f64 = 350.0 + PAIR;
/// An addition in G1 and in G2, with its bookkeeping.
const ADD: [f64; 2] = [0.24, 0.52];
/// Looking up one row's bits in a stripe, even if none is set.
const MASK: f64 = 0.02;
/// The additions and doublings that multiply by a coefficient: in halves, and in quarters.
const SCALE: [f64; 2] = [58.0, 44.0];

/// Finding a rank takes a product for each claim of its group, so groups for guessing are no larger than this.
const GUESSED_TOGETHER: f64 = 256.0;

/// What the cost of testing some claims depends on.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub claims: usize,
    /// Parts that have members, a claim.
    pub parts: f64,
    /// Changes of message from one claim to the next, a claim.
    pub messages: f64,
    /// Keys to be added up, a claim.
    pub listed_keys: f64,
    /// Whether those sums have been taken already.
    pub has_key_sums: bool,
    /// How many key tables there are.
    pub tables: usize,
    /// The keys in all of them.
    pub validators: usize,
    /// Those that some claim lists.
    pub ever_listed: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub method: Method,
    /// The most claims in one group.
    pub size: usize,
    /// The expected cost a claim, the search of failed groups included.
    cost: f64,
}

impl Shape {
    /// The cost a claim of one test in groups of `size`.
    fn cost(&self, method: Method, size: usize) -> f64 {
        let (size, table) = (size as f64, self.validators as f64 / self.tables as f64);
        // A claim has two columns of key sums, or two rows of sums of hashes.
        let listed = |rows: f64| 2.0 * table * additions(rows, self.listed_keys / (2.0 * table));
        let key_sums = if self.has_key_sums { 0.0 } else { listed(table) * ADD[0] };
        let weighted = |terms: f64, scale: f64| match terms > CONDENSE_ABOVE as f64 {
            true => STRIPE as f64 * (additions(terms, 0.5) + 2.0 / terms),
            false => scale,
        };
        let work = match method {
            Method::Alone => key_sums + self.parts * PAIR,
            Method::ByMessage => {
                let pairs = self.messages.max(self.parts / size);
                let keys = self.parts * weighted(self.parts / pairs, SCALE[0]) * ADD[0];
                key_sums + pairs * PAIR + keys + weighted(size, SCALE[0]) * ADD[1]
            }
            Method::ByValidator => {
                let claims_a_table = size.min(self.claims as f64 / self.tables as f64);
                let ever_listed = self.ever_listed as f64 / self.tables as f64;
                let (pairs, stripes) = ((ever_listed + 1.0) / claims_a_table, ever_listed.min(table / STRIPE as f64));
                let hashes = self.parts * SCALE[1] + listed(self.parts * claims_a_table);
                pairs * PAIR + self.parts * stripes * MASK + (hashes + weighted(size, SCALE[1])) * ADD[1]
            }
        };
        work + GROUP / size
    }

    /// The best plan if each claim is bad with the chance `rate`. Groups are never so large that one is expected to
    /// hold over half a bad claim, so the groups of a search shrink by half or more each round.
    pub fn plan(&self, rate: f64) -> Plan {
        // `searches[k]` is the cost a claim of searching failed groups of 2^k claims, each taken to hold one bad claim.
        let mut searches = Vec::new();
        for log in 0..=self.claims.next_power_of_two().ilog2() {
            searches.push(self.best(0.5f64.powi(log as i32), &searches).cost);
        }
        self.best(rate, &searches)
    }

    /// The size of groups to [guess](super::guess) the bad claims in, if that beats `plan`.
    pub fn guessing(&self, rate: f64, plan: &Plan) -> Option<usize> {
        // At one bad claim a group, guessing takes about three tests and passes over the claims, each of a few additions.
        let size = (1.0 / rate).min(GUESSED_TOGETHER).min(self.claims as f64);
        let pass = self.messages * PAIR + 2.0 * (self.parts * ADD[0] + ADD[1]);
        let guesses = (1.0 / size + 2.0 * rate) * (GROUP + self.parts * PAIR) + (1.0 + 2.0 * rate * size) * pass;
        let checks = rate * (GROUP + self.parts * PAIR) + self.plan(0.0).cost;
        (guesses + checks < plan.cost).then_some(size.ceil() as usize)
    }

    fn best(&self, rate: f64, searches: &[f64]) -> Plan {
        let mut best = Plan { method: Method::Alone, size: 1, cost: self.cost(Method::Alone, 1) };
        for (log, search) in searches.iter().enumerate().skip(1) {
            let size = self.claims.div_ceil(self.claims.div_ceil(1 << log));
            for method in [Method::ByMessage, Method::ByValidator] {
                let cost = self.cost(method, size) + (1.0 - (1.0 - rate).powi(size as i32)) * search;
                if cost < best.cost && size > 1 && rate * size as f64 <= 0.5 {
                    best = Plan { method, size, cost };
                }
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn certificates(claims: usize, validators: usize) -> Shape {
        let listed_keys = validators as f64 / 4.0;
        Shape {
            claims,
            parts: 2.0,
            messages: 2.0,
            listed_keys,
            has_key_sums: false,
            tables: 1,
            validators,
            ever_listed: validators,
        }
    }

    #[test]
    fn clean_batches_are_one_group_by_whichever_is_fewer() {
        let plan = |claims, validators| certificates(claims, validators).plan(0.0);
        assert!(matches!(plan(18_000, 1024), Plan { method: Method::ByValidator, size: 18_000, .. }));
        assert!(matches!(plan(256, 1024), Plan { method: Method::ByMessage, size: 256, .. }));
        assert!(matches!(plan(6000, 16_384), Plan { method: Method::ByMessage, size: 6000, .. }));
        let nearly_unanimous = Shape { listed_keys: 2.0, ever_listed: 3, ..certificates(64, 16_384) };
        assert!(matches!(nearly_unanimous.plan(0.0), Plan { method: Method::ByValidator, size: 64, .. }));
    }

    #[test]
    fn only_claims_that_share_messages_are_guessed_at() {
        let votes = Shape { parts: 1.0, messages: 0.0, listed_keys: 1.0, ..certificates(8192, 8192) };
        let guessing = |shape: Shape, rate| shape.guessing(rate, &shape.plan(rate));
        assert_eq!([0.0, 0.01, 1.0].map(|rate| guessing(votes, rate)), [None, Some(100), None]);
        assert_eq!([0.001, 0.01, 0.1].map(|rate| guessing(certificates(8192, 1024), rate)), [None; 3]);
    }

    #[test]
    fn groups_shrink_as_forgeries_grow_common() {
        let sizes = [0.00001, 0.001, 0.03, 1.0].map(|rate| certificates(8192, 16_384).plan(rate).size);
        assert!(sizes.is_sorted_by(|a, b| a > b), "{sizes:?}");
        assert_eq!(certificates(8192, 128).plan(1.0).method, Method::Alone);
    }
}
