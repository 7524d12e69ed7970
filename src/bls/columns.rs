//! Many subset sums of one list of points, sharing the additions that the subsets have in common.
//!
//! A subset is a *column* of a bit matrix with a row for each point, and a *stripe* is 64 columns. Key sums, the
//! swapped equation, multi-scalar multiplication and the batch test for G2 are all of this form.
//!
//! This is Pippenger's method, by halves: points with the same bits in a window of columns are added once, and their
//! sum stands for them all in the two half windows.

use std::{borrow::Borrow, ops::Range};

use super::{
    lists::{Store, list_sums, stored_run_sums},
    parallel::in_chunks,
};
use crate::kernel::{Curve, Point};

/// The columns of a stripe.
pub const STRIPE: usize = u64::BITS as usize;

/// Fewer rows than this are not worth splitting between threads.
const LEAST_BLOCK: usize = 2048;

/// More rows than this are split, which bounds a thread's memory.
const GREATEST_BLOCK: usize = 1 << 20;

/// Windows are summed together until they have this many rows, to share their inversions.
const ROWS_TOGETHER: usize = 1 << 16;

/// The sum of each column, stripe by stripe, given each stripe's points. `masks` gives one stripe's bits for a range of
/// its rows, which starts at a multiple of 64.
pub fn column_sums<const D: usize>(
    curve: &dyn Curve<D>,
    stripes: &[&[impl Borrow<Point<D>> + Sync]],
    masks: impl Fn(usize, Range<usize>) -> Vec<u64> + Sync,
) -> Vec<Point<D>> {
    // Splitting the rows shares fewer additions, so split only until no thread can be left idle for long.
    let (threads, rows) = (rayon::current_num_threads(), stripes.iter().map(|points| points.len()).sum::<usize>());
    let is_even =
        |blocks: &usize| (blocks * stripes.len()).is_multiple_of(threads) || blocks * stripes.len() >= 8 * threads;
    let wanted = stripes.len().max(1) * (1..threads).find(is_even).unwrap_or(threads);
    let block = rows.div_ceil(wanted).clamp(LEAST_BLOCK, GREATEST_BLOCK).next_multiple_of(STRIPE);
    let blocks_of =
        |stripe: usize| stripes[stripe].chunks(block).enumerate().map(move |(at, points)| (stripe, at * block, points));
    let blocks: Vec<_> = (0..stripes.len()).flat_map(blocks_of).collect();

    let sums = in_chunks(&blocks, (ROWS_TOGETHER / 4 * blocks.len()).div_ceil(rows.max(1)).max(1), 1, |blocks| {
        let (mut sums, mut windows) = (vec![Point::INFINITY; STRIPE * blocks.len()], Windows::default());
        for (at, &(stripe, start, points)) in blocks.iter().enumerate() {
            let masks = &masks(stripe, start..start + points.len())[..points.len()];
            for columns in cut(0..STRIPE, window_count(masks)) {
                windows.push(at * STRIPE, columns, masks, |row| points[row].borrow());
                if windows.points.len() >= ROWS_TOGETHER {
                    std::mem::take(&mut windows).sum(curve, &Store::new(), &mut sums);
                }
            }
        }
        windows.sum(curve, &Store::new(), &mut sums);
        sums
    });
    if stripes.iter().all(|points| (1..=block).contains(&points.len())) {
        return sums;
    }
    let mut rest = sums.as_chunks::<STRIPE>().0;
    let stripes = stripes.iter().filter_map(|points| rest.split_off(..points.len().div_ceil(block)));
    list_sums(curve, stripes.flat_map(|blocks| (0..STRIPE).map(move |at| blocks.iter().map(move |sums| &sums[at]))))
}

/// The best width for the first windows, if this share of the bits is set. Wider ones take fewer additions, until so
/// few rows have the same bits that little is shared: that is once their entropy comes within a few bits of the rows'.
fn best_width(rows: f64, density: f64) -> f64 {
    let entropy = -(density * density.log2() + (1.0 - density) * (1.0 - density).log2());
    ((rows.log2() - 3.5).max(1.0) / entropy).clamp(2.0, 32.0)
}

/// About how many additions one bit takes, in columns of this many rows.
pub fn additions(rows: f64, density: f64) -> f64 {
    (0.75 * density).min(1.1 / best_width(rows, density))
}

fn window_count(masks: &[u64]) -> usize {
    let sample = &masks[..masks.len().min(1024)];
    let ones = sample.iter().map(|mask| f64::from(mask.count_ones())).sum::<f64>();
    (STRIPE as f64 / best_width(masks.len() as f64, (ones + 1.0) / (STRIPE * sample.len() + 2) as f64)).round() as usize
}

/// Cuts columns into about even parts. Where it can, it cuts between pairs: the two columns of one certificate have no
/// row in common, so they make fewer patterns together.
fn cut(columns: Range<usize>, parts: usize) -> impl Iterator<Item = Range<usize>> {
    let unit = if columns.len() >= 2 * parts { 2 } else { 1 };
    assert!(columns.len().is_multiple_of(unit), "a window is one column or whole pairs");
    let edge = move |part: usize| columns.start + columns.len() / unit * part / parts * unit;
    (0..parts).map(move |part| edge(part)..edge(part + 1))
}

/// Windows of up to 32 neighbouring columns, each with its points in runs that have the same bits.
#[derive(Default)]
struct Windows<'a, const D: usize> {
    /// For each window, the places of its columns among the results, and its runs.
    windows: Vec<(Range<usize>, Range<usize>)>,
    /// For each run, its bits, which are not all zero.
    patterns: Vec<u64>,
    /// For each run, where it ends in `points`.
    ends: Vec<usize>,
    points: Vec<&'a Point<D>>,
}

impl<'a, const D: usize> Windows<'a, D> {
    /// Adds the window of these `columns` of `rows`, whose column 0 has the place `first` among the results.
    ///
    /// The bits are random, so a branch on them would often be mispredicted. These loops write without looking, and
    /// move on only if that was wanted.
    fn push(&mut self, first: usize, columns: Range<usize>, rows: &[u64], point: impl Fn(usize) -> &'a Point<D>) {
        let (mut sorted, mut kept) = (vec![(0, 0); rows.len() + 1], 0);
        for (bits, row) in rows.iter().zip(0u32..) {
            let bits = (bits >> columns.start & ((1 << columns.len()) - 1)) as u32;
            sorted[kept] = (bits, row);
            kept += usize::from(bits != 0);
        }
        sorted[kept] = (0, 0);
        let rows = &mut sorted[..kept];
        match columns.len() {
            _ if rows.is_sorted_by_key(|row| row.0) => {}
            _ if rows.len() < 48 => rows.sort_unstable_by_key(|row| row.0),
            ..=8 => radsort::sort_by_key(rows, |row| row.0 as u8),
            9..=16 => radsort::sort_by_key(rows, |row| row.0 as u16),
            _ => radsort::sort_by_key(rows, |row| row.0),
        }

        let pairs = || sorted[..=kept].array_windows().map(|[row, next]| (row.0, usize::from(row.0 != next.0)));
        let runs = self.ends.len()..self.ends.len() + pairs().map(|(_, is_last)| is_last).sum::<usize>();
        self.ends.resize(runs.end, 0);
        self.patterns.resize(runs.end, 0);
        let mut run = runs.start;
        for ((bits, is_last), end) in pairs().zip(self.points.len() + 1..) {
            (self.ends[run], self.patterns[run]) = (end, bits.into());
            run += is_last;
        }
        self.points.extend(sorted[..kept].iter().map(|&(_, row)| point(row as usize)));
        self.windows.push((first + columns.start..first + columns.end, runs));
    }

    /// Writes the sum of each column that has a point.
    fn sum(mut self, curve: &dyn Curve<D>, store: &'a Store<D>, results: &mut [Point<D>]) {
        while !self.windows.is_empty() {
            let Self { windows, patterns, ends, points } = std::mem::take(&mut self);
            let sums = stored_run_sums(curve, store, &points, &ends);
            for (columns, runs) in windows.into_iter().filter(|(_, runs)| !runs.is_empty()) {
                let (patterns, sums) = (&patterns[runs.clone()], &sums[runs]);
                match columns.len() {
                    1 => results[columns.start] = *sums[0],
                    all => cut(0..all, 2).for_each(|half| self.push(columns.start, half, patterns, |row| sums[row])),
                }
            }
        }
    }
}
