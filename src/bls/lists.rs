//! Sums of lists of points, of any lengths, as chains that keep the lanes full and share each inversion widely.

use typed_arena::Arena;

use crate::kernel::{Curve, Point};

/// Chains of G1 points that advance together: enough to hide the inversions, few enough to stay in cache.
pub const CHAINS: usize = 1024;

/// The longest piece of a list that is summed as one chain.
const LONGEST: usize = 64;

/// Keeps sums where the back end left them. Copying a point to a far place takes half the time of an addition.
pub type Store<const D: usize> = Arena<Vec<Point<D>>>;

/// The sum of each run of `points`, on the calling thread. Each run starts where the one before it ends.
pub fn stored_run_sums<'a, const D: usize>(
    curve: &dyn Curve<D>,
    store: &'a Store<D>,
    points: &[&'a Point<D>],
    ends: &[usize],
) -> Vec<&'a Point<D>> {
    // Each step of a chain costs an inversion and each cut a second load and a store, which this length balances.
    let longest = (points.len() / 128).isqrt().clamp(2, LONGEST);

    // A chain is the place of its sum and its first point. The sums of long runs' pieces go after those of the runs.
    let mut by_length = vec![Vec::new(); longest + 1];
    let (mut long, mut piece_ends, mut pieces, mut start) = (Vec::new(), Vec::new(), 0, 0);
    for (run, &end) in ends.iter().enumerate() {
        if end - start <= longest {
            by_length[end - start].push((run, start));
        } else {
            for first in (start..end).step_by(longest) {
                by_length[longest.min(end - first)].push((ends.len() + pieces, first));
                pieces += 1;
            }
            long.push(run);
            piece_ends.push(pieces);
        }
        start = end;
    }

    let mut sums = vec![&Point::INFINITY; ends.len() + pieces];
    by_length[1].iter().for_each(|&(place, first)| sums[place] = points[first]);
    let count: usize = by_length[2..].iter().map(Vec::len).sum();
    let calls = count.div_ceil(CHAINS / D);
    let of_length = |length: usize| by_length[length].iter().map(move |&(place, at)| (place, &points[at..at + length]));
    let mut chains = (2..=longest).rev().flat_map(of_length);
    for _ in 0..calls {
        let (places, chains): (Vec<_>, Vec<_>) = chains.by_ref().take(count.div_ceil(calls)).unzip();
        places.into_iter().zip(&*store.alloc(curve.sums(&chains, 0))).for_each(|(place, sum)| sums[place] = sum);
    }
    if pieces > 0 {
        let totals = stored_run_sums(curve, store, &sums.split_off(ends.len()), &piece_ends);
        long.into_iter().zip(totals).for_each(|(run, total)| sums[run] = total);
    }
    sums
}

/// The sum of each list of points, on the calling thread.
pub fn list_sums<'a, const D: usize>(
    curve: &dyn Curve<D>,
    lists: impl IntoIterator<Item = impl IntoIterator<Item = &'a Point<D>>>,
) -> Vec<Point<D>> {
    let (mut points, mut ends) = (Vec::new(), Vec::new());
    for list in lists {
        points.extend(list);
        ends.push(points.len());
    }
    stored_run_sums(curve, &Store::new(), &points, &ends).into_iter().copied().collect()
}

/// For each `length` points, their sum by Horner's rule in the base 2^`doublings`, highest place first.
pub fn horner<'a, const D: usize>(
    curve: &dyn Curve<D>,
    points: impl IntoIterator<Item = &'a Point<D>>,
    length: usize,
    doublings: usize,
) -> Vec<Point<D>> {
    curve.sums(&points.into_iter().collect::<Vec<_>>().chunks(length).collect::<Vec<_>>(), doublings)
}
