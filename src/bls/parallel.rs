//! Spreads a back end's single-threaded operations over the current rayon pool.

use rayon::prelude::*;

/// Values copied in one task. Filling fresh memory is slow enough that on one thread it would hold back many.
pub const COPIES: usize = 1024;

/// The number of tasks, a multiple of the pool's threads, that gives none more than `most` of `items`.
pub fn task_count(items: usize, most: usize) -> usize {
    items.div_ceil(most).max(1).next_multiple_of(rayon::current_num_threads())
}

/// Maps even chunks of about `most` items or fewer, in whole multiples of `width`, and joins the results in order.
/// Each item must give the same number of results.
pub fn in_chunks<T: Sync, U: Copy + Send + Sync>(
    items: &[T],
    most: usize,
    width: usize,
    work: impl Fn(&[T]) -> Vec<U> + Sync + Send,
) -> Vec<U> {
    let size = items.len().div_ceil(task_count(items.len(), most)).next_multiple_of(width);
    match items.len() {
        0 => Vec::new(),
        all if all <= size => work(items),
        _ => {
            let parts: Vec<_> = items.par_chunks(size).with_max_len(1).map(work).collect();
            let (part, all) = (parts[0].len(), parts.iter().map(Vec::len).sum::<usize>());
            assert_eq!(all * size, part * items.len(), "results would be out of step with their items");
            (0..all).into_par_iter().with_min_len(COPIES).map(|at| parts[at / part][at % part]).collect()
        }
    }
}
