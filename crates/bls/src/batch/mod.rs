//! Gathers requests from many threads or tasks into batches. It knows nothing of what a batch is for.
//!
//! [`channel`] makes a [`Queue`], which takes requests, and a [`Worker`], to which the caller lends a thread. A request
//! is a list of inputs, and its [`Ticket`] gives an output for each.
//!
//! - **No timer.** A batch starts as soon as the worker is free, with whatever is waiting. So a lone request starts at
//!   once, and a busy worker gets larger batches.
//! - **Requests stay whole** while all that is waiting fits in one batch. Otherwise [`Order`] decides.
//! - **The queue is bounded.** [`Queue::submit`] waits for room, and [`Queue::try_submit`] refuses.
//! - **Nobody waits for ever.** If the worker panics or is dropped, every open ticket gives an error.
//!
//! ```
//! use quorate_bls::batch::{self, Policy};
//!
//! let (queue, worker) = batch::channel(Policy::new(512));
//! let squares = |batch: Vec<u64>| batch.iter().map(|number| number * number).collect();
//! let thread = std::thread::spawn(move || worker.run(squares));
//!
//! let ticket = queue.submit(vec![3, 4])?;
//! assert_eq!(ticket.wait()?, [9, 16]);
//!
//! drop(queue);
//! thread.join().unwrap();
//! # Ok::<(), batch::Error>(())
//! ```

mod load;
mod queue;
mod request;
mod schedule;
mod shares;
#[cfg(test)]
mod tests;
mod ticket;
mod worker;

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

pub use queue::{Queue, Refused};
pub use ticket::Ticket;
pub use worker::Worker;

/// Who goes first when more is waiting than fits in a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Inputs reach the worker in the order in which they were submitted.
    Arrival,
    /// Each [client](Queue::for_client) gets an equal share of a batch, and each of its requests an equal part of that.
    /// So a request's wait depends on how many others there are, and hardly on how large they are.
    Fair,
}

/// How batches of inputs `I`, which give outputs `O`, are made. Sizes are in the units of [`Policy::size`].
///
/// ```
/// use quorate_bls::batch::Policy;
///
/// // Messages of any length, about a mebibyte to a batch. Those found invalid slow down only their sender.
/// let policy: Policy<Vec<u8>, bool> = Policy { size: Vec::len, failed: |valid| !valid, ..Policy::new(1 << 20) };
/// ```
pub struct Policy<I, O> {
    /// A batch is full at this size.
    pub batch_size: usize,
    /// There is room for a request while less than this much of the others would be taken before its last input.
    /// An empty queue thus has room for any request, and a huge request does not keep out small ones.
    pub queue_size: usize,
    /// Who goes first.
    pub order: Order,
    /// Makes batches smaller if they would last longer than this, judging by the last one.
    pub batch_time: Option<Duration>,
    /// The size of an input. Zero counts as 1.
    pub size: fn(&I) -> usize,
    /// Whether an output shows that its input slowed the batch, as a forgery does. With [`Order::Fair`], requests
    /// that have many such inputs are batched apart from the others and get a share of the time, not of the inputs.
    pub failed: fn(&O) -> bool,
}

impl<I, O> Policy<I, O> {
    /// Fair batches of up to `batch_size` inputs, and a queue of eight such batches.
    pub fn new(batch_size: usize) -> Self {
        Self {
            batch_size,
            queue_size: batch_size.saturating_mul(8),
            order: Order::Fair,
            batch_time: None,
            size: |_| 1,
            failed: |_| false,
        }
    }

    fn size_of(&self, input: &I) -> usize {
        (self.size)(input).max(1)
    }
}

impl<I, O> fmt::Debug for Policy<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Policy")
            .field("batch_size", &self.batch_size)
            .field("queue_size", &self.queue_size)
            .field("order", &self.order)
            .field("batch_time", &self.batch_time)
            .finish_non_exhaustive()
    }
}

/// Makes a queue and the worker that empties it. No thread is started: see [`Worker::run`], and the
/// [module's example](self).
pub fn channel<I, O>(policy: Policy<I, O>) -> (Queue<I, O>, Worker<I, O>) {
    let shared = Arc::new(queue::Shared::new(policy));
    (Queue::new(shared.clone()), Worker::new(shared))
}

/// Why a request has no outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The worker has panicked, failed or been dropped.
    Stopped,
    /// The worker gave more or fewer outputs than its batch had inputs, so none can be matched to its input.
    Miscounted,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stopped => "the worker has stopped",
            Self::Miscounted => "the worker did not give one output for each input",
        })
    }
}

impl std::error::Error for Error {}

/// None of the caller's code runs under these locks, so a panic cannot leave their data half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
