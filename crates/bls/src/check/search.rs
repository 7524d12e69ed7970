//! Finds exactly the bad claims of a batch, by group testing that adapts to how common they turn out to be.
//!
//! A group that passes is good. Only a claim's own equation ever finds it bad.

use super::{batch::Batch, equations::Method, plan::Planner};
use crate::Scheme;

/// The least that are tested at once, and all that are while nothing is known.
const LEAST_WAVE: usize = 256;

/// A wave is this many times the claims seen so far, which bounds the work lost if forgeries are commoner than thought.
const GROWTH: f64 = 8.0;

/// A wave is expected to hold no more bad claims than this, which bounds the work lost if they are rarer than thought.
const MOST_EXPECTED: f64 = 64.0;

/// Evidence counts half as much after this many more claims.
const HALF_LIFE: f64 = 8192.0;

/// It also does after as many claims as it expects this many bad ones among, so a burst of forgeries is soon forgotten.
const HALF_LIFE_IN_BAD_CLAIMS: f64 = 16.0;

/// How many claims have been decided lately, and how many of those were bad.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    seen: f64,
    bad: f64,
}

impl Evidence {
    fn rate(&self) -> f64 {
        self.bad / self.seen.max(1.0)
    }

    pub fn record(&mut self, seen: usize, bad: usize) {
        let half_lives = seen as f64 * (1.0 / HALF_LIFE + self.rate() / HALF_LIFE_IN_BAD_CLAIMS);
        let kept = 0.5f64.powf(half_lives);
        *self = Self { seen: self.seen * kept + seen as f64, bad: self.bad * kept + bad as f64 };
    }
}

/// Whether a search may [guess](super::guess). Errors can be made to cancel in a guess, so a second one would find
/// nothing more.
#[derive(Clone, Copy, PartialEq)]
enum Guessing {
    Allowed,
    Spent,
}

impl<S: Scheme> Batch<'_, S> {
    /// The bad items, given the evidence of the claims before them, which it adds to.
    pub fn bad_items(&mut self, evidence: &mut Evidence) -> Vec<usize> {
        self.search(&(0..self.items.len()).collect::<Vec<_>>(), 0.0, evidence, Guessing::Allowed)
    }

    /// The bad items among `suspects`, of which at least the share `floor` is known to be bad.
    fn search(
        &mut self,
        mut suspects: &[usize],
        floor: f64,
        evidence: &mut Evidence,
        guessing: Guessing,
    ) -> Vec<usize> {
        let lanes = self.context.arithmetic.keys.width() * self.context.threads.count();
        let mut bad = Vec::new();
        while !suspects.is_empty() {
            let safe_size = (GROWTH * evidence.seen).min(MOST_EXPECTED / evidence.rate()) as usize;
            let size = safe_size.max(LEAST_WAVE).max(4 * lanes);
            // The last wave takes in a remainder that is no larger than itself.
            let (wave, rest) = suspects.split_at(if suspects.len() <= 2 * size { suspects.len() } else { size });
            let found = self.search_wave(wave, floor.max(evidence.rate()), guessing);
            evidence.record(wave.len(), found.len());
            bad.extend(found);
            suspects = rest;
        }
        bad
    }

    fn search_wave(&mut self, wave: &[usize], rate: f64, guessing: Guessing) -> Vec<usize> {
        if wave.len() <= 1 {
            return self.bad_alone(wave);
        }
        let planner = Planner::new::<S::KeyPoint, S::SignaturePoint>(&self.context.arithmetic.costs, self.shape(wave));
        let plan = planner.plan(rate);
        if guessing == Guessing::Allowed
            && let Some(size) = planner.guessing(rate, &plan)
        {
            let guesses = self.guess_bad(wave.chunks(size).collect());
            let others: Vec<_> = wave.iter().copied().filter(|item| guesses.binary_search(item).is_err()).collect();
            return [self.bad_alone(&guesses), self.search_wave(&others, 0.0, Guessing::Spent)].concat();
        }
        if plan.method == Method::Alone {
            return self.bad_alone(wave);
        }
        let failed = self.failing(plan.method, wave, plan.size);
        let suspects = failed.concat();
        let floor = failed.len() as f64 / suspects.len().max(1) as f64;
        self.search(&suspects, floor, &mut Evidence::default(), guessing)
    }

    fn bad_alone(&mut self, items: &[usize]) -> Vec<usize> {
        self.failing(Method::Alone, items, 1).concat()
    }

    /// The groups of `size` items that hold a bad one.
    fn failing<'w>(&mut self, method: Method, items: &'w [usize], size: usize) -> Vec<&'w [usize]> {
        let groups: Vec<_> = items.chunks(size).collect();
        let holds = self.test(method, &groups);
        groups.into_iter().zip(holds).filter_map(|(group, holds)| (!holds).then_some(group)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_rate_is_kept_and_a_burst_is_forgotten() {
        let mut evidence = Evidence::default();
        (0..100).for_each(|batch| evidence.record(50, batch % 2));
        assert!((0.009..0.011).contains(&evidence.rate()), "{evidence:?}");
        evidence.record(4096, 4096);
        evidence.record(LEAST_WAVE, 0);
        assert!(evidence.rate() < 0.001, "{evidence:?}");
    }
}
