//! Sums of chains of points. Many chains advance together in affine form, so that each step takes one inversion for
//! all. A few are summed in projective form, with one inversion at the end.

use super::{
    Chain, Group, Point,
    affine::{Affine, Step},
    lanes::{Lanes, Mask, PerLane, lanes_of},
    projective::{Groups, Projective},
    schedule::{Prefetcher, Schedule},
};

/// How many more products of vectors a projective addition takes than an affine one, if the inversion is free.
pub const fn projective_excess(degree: usize) -> usize {
    if degree == 1 { 7 } else { 18 }
}

/// [`Curve::sums`](super::Curve::sums).
pub fn sums<L: Lanes, const D: usize>(chains: &[Chain<Point<D>>], doublings: usize) -> Vec<Point<D>> {
    let steps = chains.iter().map(|chain| chain.len().saturating_sub(1)).max().unwrap_or(0) * (1 + doublings);
    let points: usize = chains.iter().map(|chain| chain.len()).sum();
    let vector_steps = points.saturating_sub(chains.len()) * (1 + doublings) / L::WIDTH;
    let saved_inversions = steps.saturating_sub(1);
    if vector_steps * projective_excess(D) < saved_inversions * L::INVERSION {
        projective_sums::<L, D>(chains, doublings)
    } else {
        affine_sums::<L, D>(chains, doublings)
    }
}

pub fn projective_sums<L: Lanes, const D: usize>(chains: &[Chain<Point<D>>], doublings: usize) -> Vec<Point<D>> {
    let vectors: Vec<_> = chains.chunks(L::WIDTH).map(|chains| sum_in_one_vector::<L, D>(chains, doublings)).collect();
    let mut sums = Projective::store_all(&vectors);
    sums.truncate(chains.len());
    sums
}

/// Sums at most one chain for each lane. Spare groups of lanes take a share of the points if the chains are long, and
/// otherwise a share of each addition's products.
fn sum_in_one_vector<L: Lanes, const D: usize>(chains: &[Chain<Point<D>>], doublings: usize) -> Projective<L, D> {
    let size = Groups::holding(chains.len()).size;
    let longest = chains.iter().map(|chain| chain.len()).max().unwrap_or(0);
    let spare = L::WIDTH / size;
    let shares = if doublings == 0 && longest >= 4 * spare { spare } else { 1 };
    let groups = Groups { size: size * shares };
    let load = |step: usize| {
        let point = |lane: usize| chains.get(lane % size)?.get(step * shares + lane / size % shares).copied();
        Projective::load(std::array::from_fn(|lane| point(lane).unwrap_or(Point::INFINITY)))
    };

    let mut sum = load(0);
    for step in 1..longest.div_ceil(shares) {
        for _ in 0..doublings {
            sum.double(groups);
        }
        sum.add(&load(step), groups);
    }
    // Each fold adds the two halves of the shares, and leaves a copy of the result in both.
    let mut half = groups.size / 2;
    while half >= size {
        let lower = sum.permute(std::array::from_fn(|lane| (lane % half) as u64));
        sum = sum.permute(std::array::from_fn(|lane| (lane % half + half) as u64));
        sum.add(&lower, Groups { size: half });
        half /= 2;
    }
    sum
}

/// The chains that meet two equal or opposite points are summed again in projective form, which has no special cases.
pub fn affine_sums<L: Lanes, const D: usize>(chains: &[Chain<Point<D>>], doublings: usize) -> Vec<Point<D>> {
    let schedule = Schedule::new(chains, L::WIDTH);
    let mut prefetcher = Prefetcher::new(&schedule);
    let mut running = RunningSums::<L, D>::default();
    let mut sums = Vec::with_capacity(chains.len().next_multiple_of(L::WIDTH));
    let mut spoilt = Vec::new();
    for steps in schedule.groups() {
        running.start(prefetcher.fetch(&steps[0]));
        for step in &steps[1..] {
            for _ in 0..doublings {
                running.double();
            }
            // The next points come from memory while these are being added.
            running.add(prefetcher.fetch(step), &mut || prefetcher.run_ahead(2 * L::WIDTH));
        }
        for (vector, &lanes) in running.sums.iter().zip(&running.spoilt) {
            spoilt.extend((sums.len()..).zip(lanes_of::<L>(lanes)).filter_map(|(at, is)| is.then_some(at)));
            vector.store(&mut sums);
        }
    }
    sums.truncate(chains.len());

    if !spoilt.is_empty() {
        let again: Vec<_> = spoilt.iter().map(|&place| chains[place]).collect();
        for (place, sum) in spoilt.into_iter().zip(projective_sums::<L, D>(&again, doublings)) {
            sums[place] = sum;
        }
    }
    sums
}

/// A running sum in each lane.
struct RunningSums<L, const D: usize> {
    sums: Vec<Affine<L, D>>,
    /// Room for the points of one step.
    terms: Vec<Affine<L, D>>,
    at_infinity: Vec<Mask>,
    /// The lanes that have met two equal or opposite points, and hold nothing of use.
    spoilt: Vec<Mask>,
}

impl<L, const D: usize> Default for RunningSums<L, D> {
    fn default() -> Self {
        Self { sums: Vec::new(), terms: Vec::new(), at_infinity: Vec::new(), spoilt: Vec::new() }
    }
}

impl<L: Lanes, const D: usize> RunningSums<L, D> {
    /// Starts again from these points.
    fn start(&mut self, points: &[&Point<D>]) {
        let vectors = points.len().div_ceil(L::WIDTH);
        self.sums.resize(vectors, Affine::zero());
        self.terms.resize(vectors, Affine::zero());
        self.at_infinity =
            self.sums.iter_mut().enumerate().map(|(at, sum)| sum.load(Self::vector(points, at))).collect();
        self.spoilt = vec![0; vectors];
    }

    /// The points for one vector, and infinity past their end.
    fn vector<'a>(points: &[&'a Point<D>], at: usize) -> PerLane<&'a Point<D>> {
        let rest = &points[at * L::WIDTH..];
        match rest.first_chunk() {
            Some(&points) => points,
            None => std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(Point::INFINITY)),
        }
    }

    /// Infinity is all zeros, which the tangent's formulas leave as they are.
    fn double(&mut self) {
        let vertical = Step::Double.take(&mut self.sums, &self.at_infinity, &mut |_| ());
        self.spoil(&vertical);
    }

    /// Adds a point to each of the first sums, and calls `meanwhile` once for each vector.
    fn add(&mut self, points: &[&Point<D>], meanwhile: &mut dyn FnMut()) {
        let vectors = points.len().div_ceil(L::WIDTH);
        // Where either point is infinity the lane is idle, and its term is made to hold the result.
        let mut idle = Vec::with_capacity(vectors);
        for (at, term) in self.terms[..vectors].iter_mut().enumerate() {
            let is_missing = term.load(Self::vector(points, at));
            term.copy_lanes(is_missing, &self.sums[at]);
            idle.push(self.at_infinity[at] | is_missing);
            self.at_infinity[at] &= is_missing;
        }
        let vertical = Step::Add(&self.terms).take(&mut self.sums[..vectors], &idle, &mut |_| meanwhile());
        self.spoil(&vertical);
        for ((sum, term), idle) in self.sums.iter_mut().zip(&self.terms).zip(idle) {
            sum.copy_lanes(idle, term);
        }
    }

    fn spoil(&mut self, vertical: &[Mask]) {
        for (spoilt, vertical) in self.spoilt.iter_mut().zip(vertical) {
            *spoilt |= vertical;
        }
    }
}
