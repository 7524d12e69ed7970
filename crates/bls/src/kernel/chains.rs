//! Sums of chains of points. The chains of one call advance together, so that each step takes one inversion for all.

use super::{
    Element, Point,
    curve::{RawPoint, follow},
    lanes::{Lanes, Mask, lanes_of, prefetch},
};

/// Points to be summed, in order.
pub type Chain<'a, const D: usize> = &'a [&'a Point<D>];

/// For each step after the first points, that step and how many chains it takes to reach all that have a point for it.
fn steps<const D: usize>(chains: &[Chain<D>]) -> impl Iterator<Item = (usize, usize)> {
    (1..).scan(chains.len(), |live, step| {
        *live = chains[..*live].iter().rposition(|chain| chain.len() > step)? + 1;
        Some((step, *live))
    })
}

/// Each chain's point for a step, or infinity. Asking for them all before reading any lets their cache misses overlap.
fn column<'a, const D: usize>(chains: &[Chain<'a, D>], step: usize) -> Vec<&'a Point<D>> {
    let points: Vec<_> = chains.iter().map(|chain| *chain.get(step).unwrap_or(&&Point::INFINITY)).collect();
    points.iter().for_each(|point| prefetch(*point));
    points
}

/// [`Curve::sums`](super::Curve::sums), one value at a time.
pub fn scalar_sums<const D: usize>(chains: &[Chain<D>], doublings: usize) -> Vec<Point<D>> {
    fn add<'a, const D: usize>(sums: &mut [Point<D>], terms: impl Iterator<Item = &'a Point<D>>) {
        let (mut lines, mut runs) = (Vec::with_capacity(sums.len()), Vec::with_capacity(2 * sums.len()));
        for (sum, term) in sums.iter_mut().zip(terms).filter(|(_, term)| !term.is_infinity()) {
            let (rise, run) = if sum.is_infinity() {
                *sum = *term;
                continue;
            } else if sum.x() != term.x() {
                (term.y() - sum.y(), term.x() - sum.x())
            } else if sum.y() == term.y() {
                let xx = sum.x().square();
                (&(&xx + &xx) + &xx, sum.y() + sum.y())
            } else {
                *sum = Point::INFINITY;
                continue;
            };
            lines.push((sum, term, rise));
            runs.push(run);
        }
        Element::invert_all(&mut runs);
        for ((sum, term, rise), inverse) in lines.iter_mut().zip(&runs) {
            let slope = &*rise * inverse;
            let x = &(&slope.square() - sum.x()) - term.x();
            **sum = Point([x, &(&slope * &(sum.x() - &x)) - sum.y()]);
        }
    }
    let mut sums: Vec<_> = column(chains, 0).into_iter().copied().collect();
    for (step, live) in steps(chains) {
        for _ in 0..doublings {
            let copies = sums.clone();
            add(&mut sums, copies.iter());
        }
        add(&mut sums, column(&chains[..live], step).into_iter());
    }
    sums
}

/// [`Curve::sums`](super::Curve::sums), with a chain in each lane. Its running sum stays there until the end.
///
/// The few chains that meet two equal or opposite points are summed again by [`scalar_sums`].
pub fn lane_sums<L: Lanes, const D: usize>(chains: &[Chain<D>], doublings: usize) -> Vec<Point<D>> {
    let lanes = |points: &[_], at: usize| match points[at * L::WIDTH..].first_chunk() {
        Some(&points) => points,
        None => std::array::from_fn(|lane| *points.get(at * L::WIDTH + lane).unwrap_or(&&Point::INFINITY)),
    };
    let [mut sums, mut terms] = [(); 2].map(|()| vec![RawPoint::<L, D>::zero(); chains.len().div_ceil(L::WIDTH)]);
    let first = column(chains, 0);
    let mut at_infinity: Vec<_> = sums.iter_mut().enumerate().map(|(at, sum)| sum.load(lanes(&first, at))).collect();
    let mut spoilt: Vec<Mask> = vec![0; sums.len()];
    let mut spoil = |vertical: Vec<Mask>| spoilt.iter_mut().zip(vertical).for_each(|(all, new)| *all |= new);
    for (step, live) in steps(chains) {
        // Infinity is all zeros, which the tangent's formulas leave as they are.
        (0..doublings).for_each(|_| spoil(follow(&mut sums, None, &at_infinity, &mut |_| ())));
        let next = column(&chains[..live], step);
        // Where either point is infinity, the term becomes the result.
        let load = |(at, term): (usize, &mut RawPoint<L, D>)| {
            let is_missing = term.load(lanes(&next, at));
            term.copy_lanes(is_missing, &sums[at]);
            let idle = at_infinity[at] | is_missing;
            at_infinity[at] &= is_missing;
            idle
        };
        let idle: Vec<_> = terms[..live.div_ceil(L::WIDTH)].iter_mut().enumerate().map(load).collect();
        spoil(follow(&mut sums[..idle.len()], Some(&terms), &idle, &mut |_| ()));
        sums.iter_mut().zip(&terms).zip(idle).for_each(|((sum, term), idle)| sum.copy_lanes(idle, term));
    }

    let mut stored = vec![Point::INFINITY; chains.len()];
    sums.iter().zip(stored.chunks_mut(L::WIDTH)).for_each(|(sum, points)| sum.store(points));
    if spoilt.iter().any(|&lanes| lanes != 0) {
        let all = stored.iter_mut().zip(chains).zip(spoilt.into_iter().flat_map(lanes_of::<L>));
        let (places, chains): (Vec<_>, Vec<Chain<D>>) = all.filter(|each| each.1).map(|each| each.0).unzip();
        places.into_iter().zip(scalar_sums(&chains, doublings)).for_each(|(place, sum)| *place = sum);
    }
    stored
}
