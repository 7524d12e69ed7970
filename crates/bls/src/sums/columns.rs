//! Many subset sums of one list of points, sharing the additions that the subsets have in common.
//!
//! A subset is a *column* of a bit matrix with a row for each point, and a *stripe* is 64 columns. Key sums, the
//! equation by validator, multi-scalar multiplication and the batched group check are all of this form.
//!
//! This is Pippenger's method, by halves: points with the same bits in a *window* of columns are added once, and their
//! sum stands for them all in the two half windows.

use std::{borrow::Borrow, ops::Range};

use super::{
    Adder,
    lists::{Lists, Store},
};
use crate::kernel::{Curve, Group};

/// The columns of a stripe.
pub const STRIPE: usize = u64::BITS as usize;

/// Fewer rows than this are not worth splitting between threads.
const LEAST_BLOCK: usize = 2048;

/// More rows than this are split, which bounds a thread's memory.
const GREATEST_BLOCK: usize = 1 << 20;

/// Windows are summed together until they have this many rows, to share their inversions.
const ROWS_TOGETHER: usize = 1 << 16;

/// Some of the rows of one stripe.
struct Block {
    stripe: usize,
    rows: Range<usize>,
}

/// The sum of each column, stripe by stripe, given each stripe's points. `masks` gives one stripe's bits for a range of
/// its rows, which starts at a multiple of 64.
pub fn column_sums<P: Group>(
    adder: Adder<P>,
    stripes: &[&[impl Borrow<P> + Sync]],
    masks: impl Fn(usize, Range<usize>) -> Vec<u64> + Sync,
) -> Vec<P> {
    let all_rows: usize = stripes.iter().map(|points| points.len()).sum();
    let block_rows = rows_in_a_block(stripes.len(), all_rows, adder.threads.count());
    let mut blocks = Vec::new();
    for (stripe, points) in stripes.iter().enumerate() {
        // A stripe without rows still gets a block, whose sums are all infinity.
        for start in (0..points.len().max(1)).step_by(block_rows) {
            blocks.push(Block { stripe, rows: start..points.len().min(start + block_rows) });
        }
    }

    let blocks_a_task = (ROWS_TOGETHER / 4 * blocks.len()).div_ceil(all_rows.max(1)).max(1);
    let sums = adder.threads.in_chunks(&blocks, blocks_a_task, 1, |blocks| {
        let mut sums = vec![*P::INFINITY; STRIPE * blocks.len()];
        let mut windows = Windows::default();
        for (at, Block { stripe, rows }) in blocks.iter().enumerate() {
            let points = &stripes[*stripe][rows.clone()];
            let masks = &masks(*stripe, rows.clone())[..points.len()];
            for columns in cut(0..STRIPE, window_count(masks)) {
                windows.push(at * STRIPE, columns, masks, |row| points[row].borrow());
                if windows.runs.points.len() >= ROWS_TOGETHER {
                    std::mem::take(&mut windows).sum(adder.curve, &Store::new(), &mut sums);
                }
            }
        }
        windows.sum(adder.curve, &Store::new(), &mut sums);
        sums
    });
    if blocks.len() == stripes.len() { sums } else { join_blocks(adder.curve, &blocks, &sums) }
}

/// Splitting the rows shares fewer additions, so they are split only until no thread can be left idle for long.
fn rows_in_a_block(stripes: usize, all_rows: usize, threads: usize) -> usize {
    let is_even = |blocks: &usize| (blocks * stripes).is_multiple_of(threads) || blocks * stripes >= 8 * threads;
    let blocks_a_stripe = (1..threads).find(is_even).unwrap_or(threads);
    all_rows.div_ceil(stripes.max(1) * blocks_a_stripe).clamp(LEAST_BLOCK, GREATEST_BLOCK).next_multiple_of(STRIPE)
}

/// Adds up each column's sums over the blocks of its stripe.
fn join_blocks<P: Group>(curve: &dyn Curve<P>, blocks: &[Block], sums: &[P]) -> Vec<P> {
    let mut lists = Lists::default();
    let mut first_block = 0;
    for stripe in blocks.chunk_by(|a, b| a.stripe == b.stripe) {
        for column in 0..STRIPE {
            lists.push((first_block..first_block + stripe.len()).map(|block| &sums[block * STRIPE + column]));
        }
        first_block += stripe.len();
    }
    lists.sums(curve)
}

/// The best width for the first windows, if this share of the bits is set. Wider ones take fewer additions, until so
/// few rows have the same bits that little is shared: that is once their entropy comes within a few bits of the rows'.
fn best_width(rows: f64, density: f64) -> f64 {
    let density = density.clamp(1e-9, 1.0 - 1e-9);
    let entropy = -(density * density.log2() + (1.0 - density) * (1.0 - density).log2());
    ((rows.log2() - 3.5).max(1.0) / entropy).clamp(2.0, 32.0)
}

/// About how many additions one bit takes, in columns of this many rows.
pub fn additions(rows: f64, density: f64) -> f64 {
    (0.75 * density).min(1.1 / best_width(rows, density))
}

fn window_count(masks: &[u64]) -> usize {
    let sample = &masks[..masks.len().min(1024)];
    let ones: u32 = sample.iter().map(|mask| mask.count_ones()).sum();
    let density = f64::from(ones + 1) / (STRIPE * sample.len() + 2) as f64;
    (STRIPE as f64 / best_width(masks.len() as f64, density)).round() as usize
}

/// Cuts one column, or an even number, into about even parts. Where it can, it cuts between pairs: the two columns of
/// one claim have no row in common, so they make fewer patterns together.
fn cut(columns: Range<usize>, parts: usize) -> impl Iterator<Item = Range<usize>> {
    let unit = if columns.len() >= 2 * parts { 2 } else { 1 };
    let edge = move |part: usize| columns.start + columns.len() / unit * part / parts * unit;
    (0..parts).map(move |part| edge(part)..edge(part + 1))
}

/// Up to 32 neighbouring columns.
struct Window {
    /// The places of its columns among the results.
    columns: Range<usize>,
    /// The places of its runs.
    runs: Range<usize>,
}

/// A row's bits in one window.
#[derive(Clone, Copy, Default)]
struct Row {
    bits: u32,
    place: u32,
}

/// Windows, each with its points in *runs* that have the same bits.
struct Windows<'a, P> {
    windows: Vec<Window>,
    runs: Lists<'a, P>,
    /// For each run, its bits, which are not all zero.
    patterns: Vec<u64>,
}

impl<P> Default for Windows<'_, P> {
    fn default() -> Self {
        Self { windows: Vec::new(), runs: Lists::default(), patterns: Vec::new() }
    }
}

impl<'a, P: Group> Windows<'a, P> {
    /// Adds the window of these `columns` of `masks`, whose column 0 has the place `first` among the results.
    fn push(&mut self, first: usize, columns: Range<usize>, masks: &[u64], point: impl Fn(usize) -> &'a P) {
        let rows = sorted_rows(masks, columns.clone());
        let run_count = rows.array_windows().filter(|[row, next]| row.bits != next.bits).count();
        let runs = self.patterns.len()..self.patterns.len() + run_count;
        self.runs.ends.resize(runs.end, 0);
        self.patterns.resize(runs.end, 0);

        // Each row is written as if it ended its run, and the next one overwrites it unless it did.
        let mut run = runs.start;
        for ([row, next], end) in rows.array_windows().zip(self.runs.points.len() + 1..) {
            self.runs.ends[run] = end;
            self.patterns[run] = row.bits.into();
            run += usize::from(row.bits != next.bits);
        }
        self.runs.points.extend(rows[..rows.len() - 1].iter().map(|row| point(row.place as usize)));
        self.windows.push(Window { columns: first + columns.start..first + columns.end, runs });
    }

    /// Writes the sum of each column that has a point.
    fn sum(mut self, curve: &dyn Curve<P>, store: &'a Store<P>, results: &mut [P]) {
        while !self.windows.is_empty() {
            let level = std::mem::take(&mut self);
            let sums = level.runs.stored_sums(curve, store);
            for Window { columns, runs } in level.windows.into_iter().filter(|window| !window.runs.is_empty()) {
                let patterns = &level.patterns[runs.clone()];
                let sums = &sums[runs];
                if columns.len() == 1 {
                    results[columns.start] = *sums[0];
                    continue;
                }
                for half in cut(0..columns.len(), 2) {
                    self.push(columns.start, half, patterns, |row| sums[row]);
                }
            }
        }
    }
}

/// The rows that have a bit in these columns, ordered by their bits, and after them one with no bits.
fn sorted_rows(masks: &[u64], columns: Range<usize>) -> Vec<Row> {
    // The bits are random, so a branch on them would often be mispredicted. This writes each row without looking, and
    // moves on only if it was wanted.
    let mut rows = vec![Row::default(); masks.len() + 1];
    let mut kept = 0;
    for (mask, place) in masks.iter().zip(0..) {
        let bits = (mask >> columns.start & ((1 << columns.len()) - 1)) as u32;
        rows[kept] = Row { bits, place };
        kept += usize::from(bits != 0);
    }
    rows.truncate(kept);
    match columns.len() {
        _ if rows.is_sorted_by_key(|row| row.bits) => {}
        _ if rows.len() < 48 => rows.sort_unstable_by_key(|row| row.bits),
        ..=8 => radsort::sort_by_key(&mut rows, |row| row.bits as u8),
        9..=16 => radsort::sort_by_key(&mut rows, |row| row.bits as u16),
        _ => radsort::sort_by_key(&mut rows, |row| row.bits),
    }
    rows.push(Row::default());
    rows
}
