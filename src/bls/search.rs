//! Finds exactly the bad claims of a batch, by group testing that adapts to how common they turn out to be.

use super::{batch::Batch, equations::Method, plan::Shape};

/// The least that are tested at once, and all that are while nothing is known.
const LEAST_WAVE: usize = 256;

/// A wave is this many times the claims seen so far, which bounds the work lost if forgeries are commoner than thought.
const GROWTH: f64 = 8.0;

/// A wave is expected to hold no more bad claims than this, which bounds the work lost if they are rarer than thought.
const MOST_EXPECTED: f64 = 64.0;

/// Evidence counts half as much after this many more claims, or after as many as it expects this many bad ones among.
/// So a burst of forgeries is soon forgotten.
const HALF_LIFE: (f64, f64) = (8192.0, 16.0);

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
        let kept = 0.5f64.powf(seen as f64 * (1.0 / HALF_LIFE.0 + self.rate() / HALF_LIFE.1));
        *self = Self { seen: self.seen * kept + seen as f64, bad: self.bad * kept + bad as f64 };
    }
}

impl Batch<'_> {
    /// The bad items, given the evidence of the claims before them, which it adds to.
    pub fn bad_items(&mut self, evidence: &mut Evidence) -> Vec<usize> {
        self.search(&(0..self.items.len()).collect::<Vec<_>>(), 0.0, evidence, true)
    }

    /// The bad items among `suspects`, of which at least the share `floor` is known to be bad.
    fn search(&mut self, mut suspects: &[usize], floor: f64, evidence: &mut Evidence, may_guess: bool) -> Vec<usize> {
        let (mut bad, least) = (Vec::new(), LEAST_WAVE.max(4 * self.lanes()));
        while !suspects.is_empty() {
            let size = least.max((GROWTH * evidence.seen).min(MOST_EXPECTED / evidence.rate()) as usize);
            // The last wave takes in a remainder that is no larger than itself.
            let wave;
            (wave, suspects) = suspects.split_at(if suspects.len() <= 2 * size { suspects.len() } else { size });
            let found = self.search_wave(wave, floor.max(evidence.rate()), may_guess);
            evidence.record(wave.len(), found.len());
            bad.extend(found);
        }
        bad
    }

    fn search_wave(&mut self, wave: &[usize], rate: f64, may_guess: bool) -> Vec<usize> {
        // With a lane for each claim, nothing is faster than testing each alone.
        if wave.len() <= self.lanes() {
            return self.failing(Method::Alone, wave, 1).concat();
        }
        let shape = self.shape(wave);
        let plan = shape.plan(rate);
        if may_guess && let Some(size) = shape.guessing(rate, &plan) {
            let guesses = self.guess_bad(wave.chunks(size).collect());
            let others: Vec<_> = wave.iter().copied().filter(|item| guesses.binary_search(item).is_err()).collect();
            // Errors can be made to cancel in a guess, so guessing again would find nothing more.
            return [self.failing(Method::Alone, &guesses, 1).concat(), self.search_wave(&others, 0.0, false)].concat();
        }
        let failed = self.failing(plan.method, wave, plan.size);
        let suspects = failed.concat();
        if plan.method == Method::Alone {
            return suspects;
        }
        let floor = failed.len() as f64 / suspects.len().max(1) as f64;
        self.search(&suspects, floor, &mut Evidence::default(), may_guess)
    }

    fn lanes(&self) -> usize {
        self.backend.width() * rayon::current_num_threads()
    }

    /// The groups of `size` items that hold a bad one.
    fn failing<'w>(&mut self, method: Method, items: &'w [usize], size: usize) -> Vec<&'w [usize]> {
        let groups: Vec<_> = items.chunks(size).collect();
        let holds = self.test(method, &groups);
        groups.into_iter().zip(holds).filter_map(|(group, holds)| (!holds).then_some(group)).collect()
    }

    fn shape(&self, wave: &[usize]) -> Shape {
        let items: Vec<_> = wave.iter().map(|&at| &self.items[at]).collect();
        let (mut parts, mut messages, mut listed_keys, mut previous) = (0, 0, 0, [None; 2]);
        for item in &items {
            parts += item.hashes.iter().flatten().count();
            messages += item.hashes.iter().filter(|hash| hash.is_some() && !previous.contains(hash)).count();
            listed_keys += item.claim.listed_keys();
            previous = item.hashes;
        }
        let (mut tables, mut validators, mut ever_listed) = (0, 0, 0);
        for items in items.chunk_by(|a, b| a.claim.keys.is(b.claim.keys)) {
            let mut listed = vec![0; items[0].claim.keys.len().div_ceil(64)];
            items.iter().for_each(|item| item.split.mark_listed(&mut listed));
            ever_listed += listed.iter().map(|word| word.count_ones() as usize).sum::<usize>();
            (tables, validators) = (tables + 1, validators + items[0].claim.keys.len());
        }
        let [parts, messages, listed_keys] = [parts, messages, listed_keys].map(|sum| sum as f64 / wave.len() as f64);
        let has_key_sums = items[0].key_sums.is_some();
        Shape { claims: wave.len(), parts, messages, listed_keys, has_key_sums, tables, validators, ever_listed }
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
