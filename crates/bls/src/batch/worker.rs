//! The side that cuts batches, has the caller's function run them, and answers the requests.

use std::{collections::VecDeque, convert::Infallible, fmt, mem, sync::Arc, time::Instant};

use super::{
    Error, Order,
    load::Load,
    queue::Shared,
    request::Request,
    schedule::{Schedule, Timing, Turn, Waiting},
    shares::{self, Demand},
};

/// Runs the batches of one [`Queue`](super::Queue), on a thread that the caller lends it. Dropping it stops the queue.
pub struct Worker<I, O> {
    shared: Arc<Shared<I, O>>,
    /// Requests that have inputs left, the next to be served first.
    requests: VecDeque<Request<I, O>>,
    schedule: Schedule,
}

/// A request's part in a batch.
struct Part<I, O> {
    request: Request<I, O>,
    inputs: usize,
}

/// It owns its requests, so that a panic in the caller's function fails their tickets.
struct Batch<I, O> {
    inputs: Vec<I>,
    size: usize,
    parts: Vec<Part<I, O>>,
}

impl<I, O> Worker<I, O> {
    pub(super) fn new(shared: Arc<Shared<I, O>>) -> Self {
        Self { schedule: Schedule::new(&shared.policy), shared, requests: VecDeque::new() }
    }

    /// Calls `work` with each batch, until every queue has been dropped and nothing is waiting. `work` gives an output
    /// for each input, in order. The [module's example](super) uses it.
    ///
    /// It blocks between batches, so lend it a thread of its own and not one of a pool.
    pub fn run(self, mut work: impl FnMut(Vec<I>) -> Vec<O>) {
        let Ok(()) = self.try_run(|batch| Ok::<_, Infallible>(work(batch)));
    }

    /// Like [`Worker::run`], but the first error stops the queue and is returned.
    ///
    /// ```
    /// use quorate_bls::batch::{self, Error, Policy};
    ///
    /// let (queue, worker) = batch::channel::<u8, ()>(Policy::new(512));
    /// let ticket = queue.submit(vec![1])?;
    /// assert_eq!(worker.try_run(|_| Err("disk full")), Err("disk full"));
    /// assert_eq!(ticket.wait(), Err(Error::Stopped));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn try_run<E>(mut self, mut work: impl FnMut(Vec<I>) -> Result<Vec<O>, E>) -> Result<(), E> {
        while self.shared.await_arrival() {
            while self.run_batch(&mut work)? {}
        }
        Ok(())
    }

    /// Like [`Worker::run`], but returns as soon as nothing is waiting. For a caller that has a loop of its own.
    ///
    /// ```
    /// use quorate_bls::batch::{self, Policy};
    ///
    /// let (queue, mut worker) = batch::channel(Policy::new(512));
    /// let first = queue.submit(vec!['a', 'b'])?;
    /// let second = queue.submit(vec!['c'])?;
    /// worker.run_waiting(|batch| vec![batch.len(); batch.len()]);
    /// assert_eq!(first.wait()?, [3, 3]);
    /// assert_eq!(second.wait()?, [3]);
    /// # Ok::<(), batch::Error>(())
    /// ```
    pub fn run_waiting(&mut self, mut work: impl FnMut(Vec<I>) -> Vec<O>) {
        while self.run_batch(|batch| Ok::<_, Infallible>(work(batch))) == Ok(true) {}
    }

    /// The size at which the next batch is full, which [`Policy::batch_time`](super::Policy::batch_time) can lower.
    pub fn batch_size(&self) -> usize {
        self.schedule.limit()
    }

    /// Runs one batch, and tells whether there was one.
    fn run_batch<E>(&mut self, work: impl FnOnce(Vec<I>) -> Result<Vec<O>, E>) -> Result<bool, E> {
        self.requests.extend(self.shared.take_arrived());
        self.requests.retain(|request| !request.promise.is_withdrawn());
        if self.requests.is_empty() {
            self.shared.start_batch(Load::default(), 0);
            return Ok(false);
        }
        let started = Instant::now();
        let turn = self.schedule.next_turn(self.waiting(), started);
        let Batch { inputs, size, mut parts } = self.cut(turn);
        self.shared.start_batch(self.load(&parts), size);

        let count = inputs.len();
        let outputs = work(inputs)?;
        let ended = Instant::now();
        self.shared.end_batch();
        if outputs.len() != count {
            parts.iter().for_each(|part| part.request.promise.settle(Err(Error::Miscounted)));
            return Ok(true);
        }

        let mut outputs = outputs.into_iter();
        for part in &mut parts {
            part.request.receive(outputs.by_ref().take(part.inputs), &self.shared.policy);
        }
        let timing = Timing { size, time: ended - started, ended, requests: parts.len() };
        self.schedule.record(turn, timing, parts.iter().any(|part| self.is_suspect(&part.request)));
        self.answer_or_keep(parts);
        Ok(true)
    }

    fn is_suspect(&self, request: &Request<I, O>) -> bool {
        self.shared.policy.order == Order::Fair && request.is_suspect()
    }

    fn waiting(&self) -> Waiting {
        let suspects = self.requests.iter().filter(|request| self.is_suspect(request)).count();
        Waiting { suspects, others: self.requests.len() - suspects }
    }

    fn cut(&mut self, turn: Turn) -> Batch<I, O> {
        let mut demands = Vec::with_capacity(self.requests.len());
        for request in &self.requests {
            let has_turn = self.is_suspect(request) == turn.for_suspects;
            let size = if has_turn { request.waiting.min(turn.largest_share(request.taken)) } else { 0 };
            demands.push(Demand { client: request.client, size });
        }
        let policy = &self.shared.policy;
        let shares = shares::divide(policy.order, turn.limit, &demands);

        let mut batch = Batch { inputs: Vec::new(), size: 0, parts: Vec::new() };
        for (mut request, share) in mem::take(&mut self.requests).into_iter().zip(shares) {
            // Large inputs overrun their shares, so the batch may be full before all have had theirs.
            if share == 0 || batch.size >= turn.limit {
                self.requests.push_back(request);
                continue;
            }
            let before = batch.inputs.len();
            batch.size = batch.size.saturating_add(request.take(share, policy, &mut batch.inputs));
            batch.parts.push(Part { request, inputs: batch.inputs.len() - before });
        }
        batch
    }

    /// What is still waiting once a batch with these parts has been cut.
    fn load(&self, parts: &[Part<I, O>]) -> Load {
        let mut load = Load::default();
        for request in self.requests.iter().chain(parts.iter().map(|part| &part.request)) {
            if !request.is_complete() {
                load.add(request.client, request.waiting);
            }
        }
        load
    }

    fn answer_or_keep(&mut self, parts: Vec<Part<I, O>>) {
        for Part { request, .. } in parts {
            match self.shared.policy.order {
                _ if request.is_complete() => request.answer(),
                // Only the last part can have been cut short.
                Order::Arrival => self.requests.push_front(request),
                Order::Fair => self.requests.push_back(request),
            }
        }
    }
}

impl<I, O> Drop for Worker<I, O> {
    fn drop(&mut self) {
        self.shared.stop();
    }
}

impl<I, O> fmt::Debug for Worker<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("policy", &self.shared.policy).finish_non_exhaustive()
    }
}
