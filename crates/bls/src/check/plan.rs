//! Chooses the method and group size with the least expected cost. The choice never changes a verdict.

use super::{equations::Method, shape::Shape};
use crate::{
    kernel::{Costs, Group},
    sums::{
        columns::{STRIPE, additions},
        weighted::{CONDENSE_ABOVE, Weights},
    },
};

/// The microseconds that it takes to look up one row's bits in a stripe, even if none is set.
const MASK: f64 = 0.02;

/// Finding a rank takes a product for each claim of its group, so groups for guessing are no larger than this.
const GUESSED_TOGETHER: f64 = 256.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub method: Method,
    /// The most claims in one group.
    pub size: usize,
    /// The expected cost of a claim, the search of failed groups included.
    cost: f64,
}

/// The costs of testing claims of one shape on one arithmetic, in microseconds.
pub struct Planner {
    shape: Shape,
    pair: f64,
    /// What a group costs by itself: its squarings, its final exponentiation and the pair for its signatures.
    group: f64,
    key_addition: f64,
    signature_addition: f64,
    signature_weights: Weights,
}

impl Planner {
    pub fn new<K: Group, S: Group>(costs: &Costs, shape: Shape) -> Self {
        let pair = costs.pair[K::DEGREE - 1];
        Self {
            shape,
            pair,
            group: costs.product + pair,
            key_addition: costs.addition[K::DEGREE - 1],
            signature_addition: costs.addition[S::DEGREE - 1],
            signature_weights: Weights::best_for::<S>(),
        }
    }

    /// The best plan if each claim is bad with the chance `rate`. Groups are never so large that one is expected to
    /// hold over half a bad claim, so the groups of a search shrink by half or more each round.
    pub fn plan(&self, rate: f64) -> Plan {
        // `searches[k]` is the cost for each claim of searching failed groups of 2^k, each taken to hold one bad claim.
        let mut searches = Vec::new();
        for log in 0..=self.shape.claims.next_power_of_two().ilog2() {
            searches.push(if rate > 0.0 { self.best(0.5f64.powi(log as i32), &searches).cost } else { 0.0 });
        }
        self.best(rate, &searches)
    }

    /// The size of groups to [guess](super::guess) the bad claims in, if that beats `plan`.
    pub fn guessing(&self, rate: f64, plan: &Plan) -> Option<usize> {
        if rate == 0.0 {
            return None;
        }
        // At one bad claim in a group, guessing takes about three tests and three passes over the claims.
        let Shape { claims, parts, messages, .. } = self.shape;
        let size = (1.0 / rate).min(GUESSED_TOGETHER).min(claims as f64);
        let test = self.group + parts * self.pair;
        let pass = messages * self.pair + 2.0 * (parts * self.key_addition + self.signature_addition);
        let guesses = (1.0 / size + 2.0 * rate) * test + (1.0 + 2.0 * rate * size) * pass;
        let checks = rate * test + self.plan(0.0).cost;
        (guesses + checks < plan.cost).then_some(size.ceil() as usize)
    }

    fn best(&self, rate: f64, searches: &[f64]) -> Plan {
        let claims = self.shape.claims;
        let alone = self.key_sums() + self.shape.parts * self.pair + self.group;
        let mut best = Plan { method: Method::Alone, size: 1, cost: alone };
        for (log, search) in searches.iter().enumerate().skip(1) {
            let size = claims.div_ceil(claims.div_ceil(1 << log));
            if size == 1 || rate * size as f64 > 0.5 {
                continue;
            }
            let failure = 1.0 - (1.0 - rate).powi(size as i32);
            let shared = self.group / size as f64 + failure * search;
            let by_message = Plan { method: Method::ByMessage, size, cost: self.by_message(size as f64) + shared };
            let by_validator =
                Plan { method: Method::ByValidator, size, cost: self.by_validator(size as f64) + shared };
            for plan in [by_message, by_validator] {
                if plan.cost < best.cost {
                    best = plan;
                }
            }
        }
        best
    }

    /// The cost of one claim in a group of `size`, without the group's own.
    fn by_message(&self, size: f64) -> f64 {
        let Shape { parts, messages, .. } = self.shape;
        let pairs = messages.max(parts / size);
        let keys = parts * weighting(parts / pairs, Weights::Halves) * self.key_addition;
        let signature = weighting(size, Weights::Halves) * self.signature_addition;
        self.key_sums() + pairs * self.pair + keys + signature
    }

    /// Likewise.
    fn by_validator(&self, size: f64) -> f64 {
        let Shape { claims, parts, listed_keys, subsets, committees, seats, named_keys, .. } = self.shape;
        let committees = committees as f64;
        let sharing = size.min(claims as f64 / committees);
        let named_keys = named_keys as f64 / committees;
        let stripes = named_keys.min(seats as f64 / committees / STRIPE as f64);

        let scaling = parts * self.signature_weights.additions() + weighting(size, self.signature_weights);
        let sums = listed_keys + self.subset_additions(subsets * sharing);
        named_keys / sharing * self.pair + subsets * stripes * MASK + (scaling + sums) * self.signature_addition
    }

    fn key_sums(&self) -> f64 {
        let Shape { listed_keys, seats, committees, has_key_sums, .. } = self.shape;
        let rows = seats as f64 / committees as f64;
        if has_key_sums { 0.0 } else { (listed_keys + self.subset_additions(rows)) * self.key_addition }
    }

    /// The additions for one claim's subsets, if they are part of stripes with this many rows.
    fn subset_additions(&self, rows: f64) -> f64 {
        let Shape { subsets, subset_seats, seats, committees, .. } = self.shape;
        let bits = subsets * seats as f64 / committees as f64;
        if bits == 0.0 { 0.0 } else { bits * additions(rows, subset_seats / bits) }
    }
}

/// The additions for one term of a weighted sum of `terms`.
fn weighting(terms: f64, weights: Weights) -> f64 {
    if terms > CONDENSE_ABOVE as f64 {
        STRIPE as f64 * (additions(terms, 0.5) + 2.0 / terms)
    } else {
        weights.additions()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::{G1, G2};

    fn planner(shape: Shape) -> Planner {
        Planner::new::<G1, G2>(&Costs { pair: [130.0, 92.0], product: 400.0, addition: [0.24, 0.52] }, shape)
    }

    fn certificates(claims: usize, seats: usize) -> Shape {
        let subset_seats = seats as f64 / 4.0;
        let shape = Shape { claims, parts: 2.0, messages: 2.0, subsets: 2.0, subset_seats, ..Shape::default() };
        Shape { committees: 1, seats, named_keys: seats, ..shape }
    }

    fn one_key_each(claims: usize, messages: f64, named_keys: usize) -> Shape {
        Shape { claims, parts: 1.0, messages, listed_keys: 1.0, committees: 1, named_keys, ..Shape::default() }
    }

    #[test]
    fn clean_batches_are_one_group_by_whichever_is_fewer() {
        let plan = |shape| planner(shape).plan(0.0);
        assert!(matches!(plan(certificates(18_000, 1024)), Plan { method: Method::ByValidator, size: 18_000, .. }));
        assert!(matches!(plan(certificates(256, 1024)), Plan { method: Method::ByMessage, size: 256, .. }));
        assert!(matches!(plan(certificates(6000, 16_384)), Plan { method: Method::ByMessage, size: 6000, .. }));
        let nearly_unanimous = Shape { subset_seats: 2.0, named_keys: 3, ..certificates(64, 16_384) };
        assert!(matches!(plan(nearly_unanimous), Plan { method: Method::ByValidator, size: 64, .. }));
        assert!(matches!(plan(one_key_each(500, 1.0, 1)), Plan { method: Method::ByValidator, size: 500, .. }));
    }

    #[test]
    fn only_claims_that_share_messages_are_guessed_at() {
        let guessing = |shape: Shape, rate| planner(shape).guessing(rate, &planner(shape).plan(rate));
        let votes = one_key_each(8192, 0.0, 8192);
        assert_eq!([0.0, 0.01, 1.0].map(|rate| guessing(votes, rate)), [None, Some(100), None]);
        assert_eq!([0.001, 0.01, 0.1].map(|rate| guessing(certificates(8192, 1024), rate)), [None; 3]);
    }

    #[test]
    fn groups_shrink_as_forgeries_grow_common() {
        let sizes = [0.00001, 0.001, 0.03, 1.0].map(|rate| planner(certificates(8192, 16_384)).plan(rate).size);
        assert!(sizes.is_sorted_by(|a, b| a > b), "{sizes:?}");
        assert_eq!(planner(certificates(8192, 128)).plan(1.0).method, Method::Alone);
    }
}
