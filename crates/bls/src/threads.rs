//! Spreads single-threaded work over the current rayon pool.

use rayon::prelude::*;

/// Values copied in one task. Filling fresh memory is slow enough that on one thread it would hold back many.
pub const COPIES: usize = 1024;

/// How many threads may work. With one, rayon is never called, so no pool is started and no thread is woken.
#[derive(Clone, Copy, Debug)]
pub struct Threads(usize);

impl Threads {
    pub const ONE: Self = Self(1);

    pub fn of_current_pool() -> Self {
        Self(rayon::current_num_threads())
    }

    pub fn count(self) -> usize {
        self.0
    }

    /// Runs `work` on a thread of the pool, so that its parallel steps need not each go there and back.
    pub fn enter<T: Send>(self, work: impl FnOnce() -> T + Send) -> T {
        if self.0 == 1 { work() } else { rayon::scope(|_| work()) }
    }

    pub fn join<A: Send, B: Send>(self, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
        if self.0 == 1 { (a(), b()) } else { rayon::join(a, b) }
    }

    /// The number of tasks, a multiple of the threads, that gives none more than `most` of `items`.
    pub fn task_count(self, items: usize, most: usize) -> usize {
        items.div_ceil(most).max(1).next_multiple_of(self.0)
    }

    /// The result of `work` for each place below `count`, with at least `least` places in a task.
    pub fn for_places<U: Send>(self, count: usize, least: usize, work: impl Fn(usize) -> U + Sync + Send) -> Vec<U> {
        if self.0 == 1 || count < 2 * least {
            (0..count).map(work).collect()
        } else {
            (0..count).into_par_iter().with_min_len(least).with_max_len(least).map(work).collect()
        }
    }

    /// The result of `work` for each item, with at least `least` items in a task.
    pub fn map<'a, T: Sync, U: Send>(
        self,
        items: &'a [T],
        least: usize,
        work: impl Fn(&'a T) -> U + Sync + Send,
    ) -> Vec<U> {
        self.for_places(items.len(), least, |at| work(&items[at]))
    }

    /// Maps even chunks of about `most` items or fewer, in whole multiples of `multiple`, and joins the results in order.
    /// Each item must give the same number of results.
    pub fn in_chunks<'a, T: Sync, U: Copy + Send + Sync>(
        self,
        items: &'a [T],
        most: usize,
        multiple: usize,
        work: impl Fn(&'a [T]) -> Vec<U> + Sync + Send,
    ) -> Vec<U> {
        if items.is_empty() {
            return Vec::new();
        }
        let size = items.len().div_ceil(self.task_count(items.len(), most)).next_multiple_of(multiple);
        if items.len() <= size {
            return work(items);
        }
        let chunks: Vec<_> = items.chunks(size).collect();
        let results = self.map(&chunks, 1, |chunk| work(chunk));
        let in_each = results[0].len();
        let in_all = results.iter().map(Vec::len).sum::<usize>();
        assert_eq!(in_all * size, in_each * items.len(), "results would be out of step with their items");
        self.for_places(in_all, COPIES, |at| results[at / in_each][at % in_each])
    }
}
