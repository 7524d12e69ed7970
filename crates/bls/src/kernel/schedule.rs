//! The order in which affine additions read the points of many chains, and fetching those from memory ahead of time.

use std::ops::Range;

use super::{Chain, Group, lanes::prefetch};

/// The chains in G1 that advance together: enough to hide the inversions, few enough to stay in cache.
const CHAINS_TOGETHER: usize = 1024;

/// Chains cut into *groups* that advance together. A *step* has one point for each of a group's first chains, up to the
/// last that still has one; the others get infinity. The first step has one for every chain.
pub struct Schedule<'a, P> {
    points: Vec<&'a P>,
    /// For each group, the places of each step's points.
    groups: Vec<Vec<Range<usize>>>,
}

impl<'a, P: Group> Schedule<'a, P> {
    /// All groups but the last are a multiple of `width` chains.
    pub fn new(chains: &[Chain<'a, P>], width: usize) -> Self {
        let group_count = chains.len().div_ceil(CHAINS_TOGETHER / P::DEGREE).max(1);
        let size = chains.len().div_ceil(group_count).max(1).next_multiple_of(width);
        let mut points = Vec::with_capacity(chains.iter().map(|chain| chain.len()).sum());
        let mut groups = Vec::with_capacity(group_count);
        for mut chains in chains.chunks(size) {
            let mut steps = Vec::new();
            while !chains.is_empty() {
                let start = points.len();
                points.extend(chains.iter().map(|chain| chain.get(steps.len()).copied().unwrap_or(P::INFINITY)));
                steps.push(start..points.len());
                let last = chains.iter().rposition(|chain| chain.len() > steps.len());
                chains = &chains[..last.map_or(0, |last| last + 1)];
            }
            groups.push(steps);
        }
        Self { points, groups }
    }

    pub fn groups(&self) -> impl Iterator<Item = &[Range<usize>]> {
        self.groups.iter().map(Vec::as_slice)
    }
}

/// Goes through a schedule's points ahead of their use.
pub struct Prefetcher<'s, P> {
    points: &'s [&'s P],
    /// The first point that has not been asked for.
    next: usize,
    /// Points past this would be pushed out of the cache again before their use.
    horizon: usize,
}

impl<'s, P: Group> Prefetcher<'s, P> {
    pub fn new(schedule: &'s Schedule<P>) -> Self {
        Self { points: &schedule.points, next: 0, horizon: 0 }
    }

    /// The points of a step. Asking for them all before reading any lets their cache misses overlap.
    pub fn fetch(&mut self, step: &Range<usize>) -> &'s [&'s P] {
        self.horizon = self.points.len().min(step.end + 2 * CHAINS_TOGETHER / P::DEGREE);
        self.run_ahead(step.end.saturating_sub(self.next));
        &self.points[step.clone()]
    }

    /// Asks for up to `count` more points.
    pub fn run_ahead(&mut self, count: usize) {
        let end = self.horizon.min(self.next + count);
        for point in &self.points[self.next..end] {
            prefetch(*point);
        }
        self.next = end;
    }
}
