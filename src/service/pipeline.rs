//! The threads behind the HTTP server: two lanes that verify, and one that keeps the state.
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
    pace::Pace,
    queue::{self, Queue},
    state::ServerState,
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
    state: Arc<ServerState>,
}

/// Takes requests, and stops its threads when dropped.
pub(super) struct Pipeline {
    lanes: Arc<Lanes>,
    threads: Vec<JoinHandle<()>>,
}

impl Pipeline {
    /// `engine` was started with `options`. `capacity` is that of the queue of large requests.
    pub fn start(
        engine: Engine,
        options: Options,
        state: Arc<ServerState>,
        capacity: usize,
    ) -> Result<Self, ServiceError> {
        let spare = match engine.install(rayon::current_num_threads) {
            1 => engine.clone(),
            threads => Engine::new(Options { threads: NonZeroUsize::new(threads.div_ceil(4)), ..options })?,
        };
        let (small, large) = (Queue::new(capacity.div_ceil(8)), Queue::new(capacity));
        let lanes = Arc::new(Lanes { small, large, engine, spare, state: state.clone() });
        let (process, (to_ledger, verified)) = (state.process.clone(), bounded(2));
        let lane = |name, large| {
            let (lanes, to_ledger) = (lanes.clone(), to_ledger.clone());
            process.spawn(name, move || lanes.work(large, &to_ledger))
        };
        let mut threads = vec![lane("small-lane", false), lane("large-lane", true)];
        threads.push(process.spawn("state", move || keep(&state, &verified)));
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
    fn work(&self, large: bool, to_ledger: &Sender<Vec<Ticket>>) {
        let (queue, metrics) = (if large { &self.large } else { &self.small }, &self.state.process.metrics);
        let (mut jobs, mut pace) = (Vec::new(), Pace::new());
        while queue.refill(&mut jobs) {
            jobs.retain(|job| !job.ticket.reply.is_closed());
            if jobs.is_empty() {
                continue;
            }
            for since in jobs.iter_mut().filter_map(|job| job.waiting_since.take()) {
                metrics.queue_wait.observe(since.elapsed().as_secs_f64());
            }
            let sets = self.state.sets.borrow().clone();
            let limit = pace.limit(&self.engine, &sets);
            let (batch, shares) = queue::cut(&mut jobs, if large { limit } else { limit.min(SMALL_BATCH) });
            let engine = if large || self.large.depth() == 0 { &self.engine } else { &self.spare };
            let purposes = jobs.iter().zip(&shares).flat_map(|(job, &share)| iter::repeat_n(job.ticket.purpose, share));
            let is_vote: Vec<_> = purposes.map(|purpose| purpose == Purpose::Aggregate).collect();
            let votes: Vec<_> = batch.iter().zip(&is_vote).filter(|it| *it.1).map(|it| it.0).collect();
            let held = if votes.is_empty() { Vec::new() } else { self.state.held_votes(engine, &sets, &votes) };
            let mut held = held.into_iter();
            let held: Vec<_> = is_vote.iter().map(|is_vote| is_vote.then(|| held.next()?).flatten()).collect();
            let new: Vec<_> = batch.iter().zip(&held).filter(|it| it.1.is_none()).map(|it| it.0).collect();
            let mut verified = pace.verify(engine, &sets, &new, metrics).into_iter();
            let mut outcomes =
                held.into_iter().filter_map(|held| held.map(Outcome::Authentic).or_else(|| verified.next()));
            for (job, share) in jobs.iter_mut().zip(shares) {
                job.ticket.outcomes.extend(outcomes.by_ref().take(share));
            }
            let done: Vec<_> = jobs.extract_if(.., |job| job.inputs.len() == 0).map(|job| job.ticket).collect();
            if !done.is_empty() && to_ledger.send(done).is_err() {
                return;
            }
        }
    }
}

/// Answers verified requests. All that are waiting share one sync, and each is applied whole and in its own order.
fn keep(state: &ServerState, verified: &Receiver<Vec<Ticket>>) {
    while let Ok(mut tickets) = verified.recv() {
        tickets.extend(verified.try_iter().take(2).flatten());
        let (certificates, votes) = tickets.into_iter().partition(|ticket| ticket.purpose == Purpose::Judge);
        if let Err(error) = judge(state, certificates).and_then(|()| aggregate(state, votes)) {
            return state.process.fail(error.into());
        }
    }
}

fn judge(state: &ServerState, tickets: Vec<Ticket>) -> Result<(), LedgerError> {
    let authentic = tickets.iter().flat_map(|ticket| &ticket.outcomes).filter_map(Outcome::authentic);
    let mut answers = state.apply(authentic)?.into_iter();
    for Ticket { outcomes, reply, .. } in tickets {
        let mut body = Vec::with_capacity(outcomes.len() * 256);
        state.report(&outcomes, &mut answers, |report| push_line(&mut body, &report.line));
        let _ = reply.send(body);
    }
    Ok(())
}

fn aggregate(state: &ServerState, tickets: Vec<Ticket>) -> Result<(), LedgerError> {
    if tickets.is_empty() {
        return Ok(());
    }
    let answers = state.count(&tickets.iter().map(|ticket| &ticket.outcomes[..]).collect::<Vec<_>>())?;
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
