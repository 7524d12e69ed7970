//! The threads behind the HTTP server: two lanes that verify, and one that keeps the books.
//!
//! A lane starts a batch as soon as it has anything, and whatever arrives meanwhile makes up the next, so an idle
//! server answers at once and a busy one batches more. Small requests have a lane of their own, which moves to spare
//! threads while the other is at work: no large batch, however full of forgeries, stands in front of them.

use std::{iter, num::NonZeroUsize, sync::Arc, thread::JoinHandle};

use crossbeam::channel::{Receiver, Sender, bounded};
use serde::Serialize;
use tokio::sync::oneshot;

use super::{
    ServiceError,
    books::Books,
    pace::Pace,
    queue::{self, Queue},
};
use crate::{
    engine::{Engine, Options, Outcome},
    formats::Record,
    ledger::LedgerError,
};

/// The most certificates of a small request.
const SMALL_REQUEST: usize = 64;

/// The most certificates in a batch of small requests.
const SMALL_BATCH: usize = 1024;

/// What is to be done with a request's certificates once they are verified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Judge,
    Aggregate,
}

struct Ticket {
    purpose: Purpose,
    outcomes: Vec<Outcome>,
    reply: oneshot::Sender<Vec<u8>>,
}

struct Lanes {
    small: Queue<Record, Ticket>,
    large: Queue<Record, Ticket>,
    engine: Engine,
    spare: Engine,
    books: Arc<Books>,
}

/// Takes requests, and stops its threads when dropped.
pub(super) struct Pipeline {
    lanes: Arc<Lanes>,
    threads: Vec<JoinHandle<()>>,
}

impl Pipeline {
    /// `engine` was started with `options`. `capacity` is that of the queue of large requests.
    pub fn start(engine: Engine, options: Options, books: Arc<Books>, capacity: usize) -> Result<Self, ServiceError> {
        let spare = match engine.install(rayon::current_num_threads) {
            1 => engine.clone(),
            threads => Engine::new(Options { threads: NonZeroUsize::new(threads.div_ceil(4)), ..options })?,
        };
        let (small, large) = (Queue::new(capacity.div_ceil(8)), Queue::new(capacity));
        let lanes = Arc::new(Lanes { small, large, engine, spare, books: books.clone() });
        let (process, (to_books, verified)) = (books.process.clone(), bounded(2));
        let lane = |name, large| {
            let (lanes, to_books) = (lanes.clone(), to_books.clone());
            process.spawn(name, move || lanes.work(large, &to_books))
        };
        let mut threads = vec![lane("small-lane", false), lane("large-lane", true)];
        threads.push(process.spawn("books", move || keep(&books, &verified)));
        Ok(Self { lanes, threads })
    }

    /// Queues a request unless the server is too busy. The answer is JSON Lines. Dropping the receiver withdraws what
    /// has not been verified yet.
    pub fn submit(&self, purpose: Purpose, records: Vec<Record>) -> Option<oneshot::Receiver<Vec<u8>>> {
        let (reply, answer) = oneshot::channel();
        let queue = if records.len() <= SMALL_REQUEST { &self.lanes.small } else { &self.lanes.large };
        queue.offer(records, Ticket { purpose, outcomes: Vec::new(), reply }).then_some(answer)
    }

    /// The certificates that are waiting or being verified.
    pub fn depth(&self) -> usize {
        self.lanes.small.depth() + self.lanes.large.depth()
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.lanes.small.close();
        self.lanes.large.close();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Lanes {
    fn work(&self, large: bool, to_books: &Sender<Vec<Ticket>>) {
        let (queue, metrics) = (if large { &self.large } else { &self.small }, &self.books.process.metrics);
        let (mut jobs, mut pace) = (Vec::new(), Pace::new());
        while queue.refill(&mut jobs) {
            jobs.retain(|job| !job.ticket.reply.is_closed());
            if jobs.is_empty() {
                continue;
            }
            for since in jobs.iter_mut().filter_map(|job| job.waiting_since.take()) {
                metrics.queue_wait.observe(since.elapsed().as_secs_f64());
            }
            let sets = self.books.sets.borrow().clone();
            let limit = pace.limit(&self.engine, &sets);
            let (batch, shares) = queue::cut(&mut jobs, if large { limit } else { limit.min(SMALL_BATCH) });
            let engine = if large || self.large.depth() == 0 { &self.engine } else { &self.spare };
            let purposes = jobs.iter().zip(&shares).flat_map(|(job, &share)| iter::repeat_n(job.ticket.purpose, share));
            let is_vote: Vec<_> = purposes.map(|purpose| purpose == Purpose::Aggregate).collect();
            let outcomes = if is_vote.contains(&true) {
                self.books
                    .spare_repeats(engine, &sets, &batch, &is_vote, |new| pace.verify(engine, &sets, new, metrics))
            } else {
                pace.verify(engine, &sets, &batch, metrics)
            };
            let mut outcomes = outcomes.into_iter();
            for (job, share) in jobs.iter_mut().zip(shares) {
                job.ticket.outcomes.extend(outcomes.by_ref().take(share));
            }
            let done: Vec<_> = jobs.extract_if(.., |job| job.inputs.len() == 0).map(|job| job.ticket).collect();
            if !done.is_empty() && to_books.send(done).is_err() {
                return;
            }
        }
    }
}

/// Answers verified requests. All that are waiting share one sync, and each is applied whole and in its own order.
fn keep(books: &Books, verified: &Receiver<Vec<Ticket>>) {
    while let Ok(mut tickets) = verified.recv() {
        tickets.extend(verified.try_iter().take(2).flatten());
        let (certificates, votes) = tickets.into_iter().partition(|ticket| ticket.purpose == Purpose::Judge);
        if let Err(error) = judge(books, certificates).and_then(|()| aggregate(books, votes)) {
            return books.process.fail(error.into());
        }
    }
}

fn judge(books: &Books, tickets: Vec<Ticket>) -> Result<(), LedgerError> {
    let authentic = tickets.iter().flat_map(|ticket| &ticket.outcomes).filter_map(Outcome::authentic);
    let mut answers = books.apply(authentic)?.into_iter();
    for Ticket { outcomes, reply, .. } in tickets {
        let mut body = Vec::with_capacity(outcomes.len() * 256);
        books.report(&outcomes, &mut answers, |report| push_line(&mut body, &report.line));
        let _ = reply.send(body);
    }
    Ok(())
}

fn aggregate(books: &Books, tickets: Vec<Ticket>) -> Result<(), LedgerError> {
    if tickets.is_empty() {
        return Ok(());
    }
    let answers = books.count(&tickets.iter().map(|ticket| &ticket.outcomes[..]).collect::<Vec<_>>())?;
    for (ticket, lines) in tickets.into_iter().zip(answers) {
        let mut body = Vec::new();
        lines.iter().for_each(|line| push_line(&mut body, line));
        let _ = ticket.reply.send(body);
    }
    Ok(())
}

fn push_line(body: &mut Vec<u8>, line: &impl Serialize) {
    serde_json::to_writer(&mut *body, line).expect("a line is JSON, and memory takes it");
    body.push(b'\n');
}
