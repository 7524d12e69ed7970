//! Verifies a stream in bounded memory, on the batcher of [`quorate_bls::batch`].
//!
//! In bulk, one thread reads, the caller's runs batches, and a third runs the sink. A few certificates that arrive
//! while nothing else is under way skip all that: handing them on twice would cost a good part of their check.

use std::{panic::resume_unwind, task::Poll, thread};

use quorate_bls::batch::{self, Order, Policy, Queue, Ticket};

use super::{Engine, Outcome};
use crate::{bls::Sets, formats::Reader, protocol::Input};

/// An input takes one place in the queue and in its batch, and another for each of these many bytes.
const PLACE_BYTES: usize = 4096;

/// Input that pauses within this many bytes is handled by the thread that read it. A writer that is ahead of the engine
/// fills a pipe, which holds twice as much, so it never stays on that path.
const TRICKLE_BYTES: usize = 32 << 10;

/// An iterator that knows when it would have to wait. What it yields without waiting has arrived together.
pub trait Arrivals: Iterator {
    /// What `next` would give, unless that has yet to arrive.
    fn next_ready(&mut self) -> Poll<Option<Self::Item>>;
}

impl Arrivals for Reader {
    fn next_ready(&mut self) -> Poll<Option<Self::Item>> {
        self.next_without_waiting()
    }
}

impl Engine {
    /// The number of certificates past which a batch for these sets gets hardly any cheaper per certificate.
    pub fn batch_limit(&self, sets: &Sets) -> usize {
        let validators = sets.iter().map(|set| set.membership().len()).max().unwrap_or(0);
        (32 * validators).clamp(8192, 32768)
    }

    /// Verifies `inputs` as they come, and hands their outcomes to `sink` in order, a batch at a time.
    ///
    /// For the length of the call, one more thread reads `inputs` and another runs `sink`. An error from `inputs` is
    /// returned once all that came before it has reached `sink`. An error from `sink` stops the work, and is returned
    /// once `inputs` has ended or yielded twice more.
    pub fn verify_stream<I: Input + Send, E: Send>(
        &self,
        sets: &Sets,
        inputs: impl IntoIterator<Item = Result<I, E>> + Send,
        sink: impl FnMut(Vec<Outcome>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let feed = |queue: &Queue<I, ()>| {
            for input in inputs {
                let Ok(ticket) = queue.submit(vec![input?]) else { break };
                ticket.detach();
            }
            Ok(())
        };
        overlap(self.batch_limit(sets), feed, |batch| self.verify(sets, &batch), sink)
    }

    /// Like [`Engine::verify_stream`], but inputs that arrive together share a batch, and a few that arrive alone are
    /// read, verified and handed to `sink` by the calling thread. Call it inside [`Engine::install`], and they cross no
    /// thread at all.
    pub fn verify_arrivals<I: Input + Send, E: Send>(
        &self,
        sets: &Sets,
        inputs: impl Arrivals<Item = Result<I, E>> + Send,
        sink: impl FnMut(Vec<Outcome>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        self.process_arrivals(sets, inputs, |batch| self.verify(sets, &batch), sink)
    }

    /// [`Engine::verify_arrivals`] with other `work` for each batch, such as that of an aggregator.
    pub fn process_arrivals<I: Input + Send, T: Send, E: Send>(
        &self,
        sets: &Sets,
        mut inputs: impl Arrivals<Item = Result<I, E>> + Send,
        mut work: impl FnMut(Vec<I>) -> T,
        mut sink: impl FnMut(T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let limit = self.batch_limit(sets);
        loop {
            let mut burst = Burst::read(&mut inputs, limit);
            if !burst.is_trickle() {
                let feed = |queue: &Queue<I, ()>| Ok(feed_until_trickle(queue, burst, &mut inputs, limit));
                burst = overlap(limit, feed, &mut work, &mut sink)?;
            }
            if !burst.inputs.is_empty() {
                sink(work(burst.inputs))?;
            }
            if let Some(end) = burst.end {
                return end;
            }
        }
    }
}

fn places(input: &impl Input) -> usize {
    1 + input.size() / PLACE_BYTES
}

/// Inputs that arrived together, up to a full batch.
struct Burst<I, E> {
    inputs: Vec<I>,
    bytes: usize,
    is_full: bool,
    /// How the stream ends after them, if it does.
    end: Option<Result<(), E>>,
}

impl<I: Input, E> Burst<I, E> {
    fn empty(end: Option<Result<(), E>>) -> Self {
        Self { inputs: Vec::new(), bytes: 0, is_full: false, end }
    }

    /// Waits for one input, and takes those that have come with it.
    fn read(source: &mut impl Arrivals<Item = Result<I, E>>, limit: usize) -> Self {
        let mut burst = Self::empty(None);
        let mut taken = 0;
        let mut next = Poll::Ready(source.next());
        while let Poll::Ready(item) = next {
            let input = match item {
                Some(Ok(input)) => input,
                Some(Err(error)) => return Self { end: Some(Err(error)), ..burst },
                None => return Self { end: Some(Ok(())), ..burst },
            };
            taken += places(&input);
            burst.bytes += input.size();
            burst.inputs.push(input);
            if taken >= limit {
                return Self { is_full: true, ..burst };
            }
            next = source.next_ready();
        }
        burst
    }

    fn is_trickle(&self) -> bool {
        !self.is_full && self.bytes < TRICKLE_BYTES
    }
}

/// Queues `burst` and those after it. Gives back the first that is a trickle and finds the batcher idle, or else an
/// empty one that ends the stream.
fn feed_until_trickle<I: Input, E>(
    queue: &Queue<I, ()>,
    mut burst: Burst<I, E>,
    source: &mut impl Arrivals<Item = Result<I, E>>,
    limit: usize,
) -> Burst<I, E> {
    loop {
        // The queue stops only after an error from the sink, which is then reported instead.
        let stopped = queue.submit(burst.inputs).map(Ticket::detach).is_err();
        if stopped || burst.end.is_some() {
            return Burst::empty(burst.end.or(Some(Ok(()))));
        }
        burst = Burst::read(source, limit);
        if burst.is_trickle() && queue.pending() == 0 {
            return burst;
        }
    }
}

/// Runs `work` on batches of what `feed` queues, with `feed` and `sink` on threads of their own, until all are done.
fn overlap<I: Input + Send, T: Send, R: Send, E: Send>(
    limit: usize,
    feed: impl FnOnce(&Queue<I, ()>) -> Result<R, E> + Send,
    mut work: impl FnMut(Vec<I>) -> T,
    sink: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<R, E> {
    let policy = Policy { queue_size: limit, order: Order::Arrival, size: |input| places(input), ..Policy::new(limit) };
    let (queue, worker) = batch::channel(policy);
    let (to_sink, done) = crossbeam::channel::bounded(1);
    thread::scope(|scope| {
        let reader = scope.spawn(move || feed(&queue));
        let writer = scope.spawn(move || done.into_iter().try_for_each(sink));
        // Sending fails only if the sink has, and joining it tells why.
        let _ = worker.try_run(move |batch| {
            let count = batch.len();
            to_sink.send(work(batch)).map(|()| vec![(); count])
        });
        let written = writer.join().unwrap_or_else(|panic| resume_unwind(panic));
        let read = reader.join().unwrap_or_else(|panic| resume_unwind(panic));
        written.and(read)
    })
}
