//! The threads behind the HTTP server, each the worker of a batcher: two that verify, and one that writes.
//!
//! Small requests have a batcher of their own, which moves to spare threads while the other is at work: no large batch,
//! however full of forgeries, stands in front of them. The writer batches whole requests, so that they share a sync.

use std::{num::NonZeroUsize, sync::Arc, thread::JoinHandle, time::Instant};

use quorate_bls::batch::{self, Order, Policy, Queue, Refused};
use serde::Serialize;

use super::{ServiceError, batches, state::ServerState};
use crate::{
    engine::{Engine, Options, Outcome},
    formats::Record,
    ledger::LedgerError,
};

/// The most certificates of a small request.
const SMALL_REQUEST: usize = 64;

/// The most certificates in a batch of small requests.
const SMALL_BATCH: usize = 1024;

/// The writer's batch is full at this many certificates.
const WRITTEN_TOGETHER: usize = 32_768;

/// The memory that a certificate takes on its way, beside its own bytes. The last term is its signers or its refusal.
pub(super) const CERTIFICATE_BYTES: usize = size_of::<Job>() + size_of::<Outcome>() + 128;

/// What is to be done with a request's certificates once they are verified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Judge,
    Aggregate,
}

/// Why a request gets no lines.
pub(super) enum Unanswered {
    Busy,
    /// A thread of the pipeline has failed, and the process is ending.
    Failed,
}

/// One certificate to verify.
struct Job {
    record: Record,
    purpose: Purpose,
    /// When its request was queued, if it is the first of that.
    queued: Option<Instant>,
}

/// One request for the writer.
struct VerifiedRequest {
    purpose: Purpose,
    outcomes: Vec<Outcome>,
}

/// The body of an answer.
type JsonLines = Vec<u8>;

/// Takes requests, and stops its threads when dropped.
pub(super) struct Pipeline {
    small: Queue<Job, Outcome>,
    large: Queue<Job, Outcome>,
    writer: Queue<VerifiedRequest, JsonLines>,
    state: Arc<ServerState>,
    /// Last, since the threads end only once the queues are dropped.
    _threads: [Joined; 3],
}

struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        // `Process::spawn` has already reported a panic.
        let _ = self.0.take().map(JoinHandle::join);
    }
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
        let large_batch = engine.batch_limit(&state.sets.borrow());
        let (large, large_worker) = batch::channel(Policy { queue_size: capacity, ..batches::policy(large_batch) });
        let (small, small_worker) =
            batch::channel(Policy { queue_size: capacity.div_ceil(8), ..batches::policy(SMALL_BATCH) });
        let (writer, writer_worker) = batch::channel(writer_policy());

        let verify_large = {
            let engine = engine.clone();
            let state = state.clone();
            move || large_worker.run(|jobs| verify(&engine, &state, &jobs))
        };
        let verify_small = {
            let large = large.clone();
            let state = state.clone();
            move || small_worker.run(|jobs| verify(if large.pending() == 0 { &engine } else { &spare }, &state, &jobs))
        };
        let write_all = {
            let state = state.clone();
            move || {
                if let Err(error) = writer_worker.try_run(|requests| write(&state, &requests)) {
                    state.process.fail(error.into());
                }
            }
        };
        let process = &state.process;
        let threads = [
            process.spawn("verify-small", verify_small),
            process.spawn("verify-large", verify_large),
            process.spawn("write", write_all),
        ];
        Ok(Self { small, large, writer, state, _threads: threads.map(|thread| Joined(Some(thread))) })
    }

    /// Takes a request through, unless the server is too busy. Dropping the future withdraws what has not been done.
    pub async fn answer(&self, client: u64, purpose: Purpose, records: Vec<Record>) -> Result<JsonLines, Unanswered> {
        let is_small = records.len() <= SMALL_REQUEST;
        let mut queued = Some(Instant::now());
        let jobs = records.into_iter().map(|record| Job { record, purpose, queued: queued.take() }).collect();
        let queue = if is_small { &self.small } else { &self.large };
        let ticket = queue.for_client(client).try_submit(jobs)?;
        let request = VerifiedRequest { purpose, outcomes: ticket.await? };
        // With no lock to take and nothing to sync, a few lines are made sooner than another thread wakes.
        if is_small && purpose == Purpose::Judge && self.state.ledger.is_none() {
            let answers = judge(&self.state, &[&request.outcomes]);
            return answers.ok().and_then(|mut answers| answers.pop()).ok_or(Unanswered::Failed);
        }
        let ticket = self.writer.try_submit(vec![request])?;
        ticket.await?.pop().ok_or(Unanswered::Failed)
    }

    /// The certificates that are waiting or being verified.
    pub fn depth(&self) -> usize {
        self.small.pending() + self.large.pending()
    }
}

impl<I> From<Refused<I>> for Unanswered {
    fn from(refused: Refused<I>) -> Self {
        match refused {
            Refused::Full(_) => Self::Busy,
            Refused::Stopped(_) => Self::Failed,
        }
    }
}

impl From<batch::Error> for Unanswered {
    fn from(_: batch::Error) -> Self {
        Self::Failed
    }
}

/// The queue needs no bound of its own: each request in it holds a connection and its part of the server's memory.
fn writer_policy() -> Policy<VerifiedRequest, JsonLines> {
    let size = |request: &VerifiedRequest| request.outcomes.len();
    Policy { queue_size: usize::MAX, order: Order::Arrival, size, ..Policy::new(WRITTEN_TOGETHER) }
}

/// The outcomes of one batch. Votes that the aggregator holds do not reach the engine.
fn verify(engine: &Engine, state: &ServerState, jobs: &[Job]) -> Vec<Outcome> {
    let metrics = &state.process.metrics;
    for queued in jobs.iter().filter_map(|job| job.queued) {
        metrics.queue_wait.observe(queued.elapsed().as_secs_f64());
    }
    let sets = state.sets.borrow().clone();
    if jobs.iter().all(|job| job.purpose == Purpose::Judge) {
        let records: Vec<_> = jobs.iter().map(|job| &job.record).collect();
        return batches::verify(engine, &sets, &records, metrics);
    }

    let votes: Vec<_> = jobs.iter().map(|job| (job.purpose == Purpose::Aggregate).then_some(&job.record)).collect();
    let held = state.held_votes(engine, &sets, &votes);
    let mut new = Vec::new();
    for (job, held) in jobs.iter().zip(&held) {
        if held.is_none() {
            new.push(&job.record);
        }
    }
    let mut verified = batches::verify(engine, &sets, &new, metrics).into_iter();
    held.into_iter().filter_map(|held| held.map(Outcome::Authentic).or_else(|| verified.next())).collect()
}

/// Answers verified requests. Each is applied whole and in its own order.
fn write(state: &ServerState, requests: &[VerifiedRequest]) -> Result<Vec<JsonLines>, LedgerError> {
    let with_purpose = |purpose| -> Vec<&[Outcome]> {
        requests.iter().filter(|request| request.purpose == purpose).map(|request| &request.outcomes[..]).collect()
    };
    let mut judged = judge(state, &with_purpose(Purpose::Judge))?.into_iter();
    let mut counted = count(state, &with_purpose(Purpose::Aggregate))?.into_iter();
    let answer = |request: &VerifiedRequest| match request.purpose {
        Purpose::Judge => judged.next(),
        Purpose::Aggregate => counted.next(),
    };
    Ok(requests.iter().filter_map(answer).collect())
}

fn judge(state: &ServerState, requests: &[&[Outcome]]) -> Result<Vec<JsonLines>, LedgerError> {
    if requests.is_empty() {
        return Ok(Vec::new());
    }
    let authentic = requests.iter().copied().flatten().filter_map(Outcome::authentic);
    let mut applied = state.apply(authentic)?.into_iter();
    let mut answers = Vec::with_capacity(requests.len());
    for outcomes in requests {
        let body = answers.push_mut(Vec::with_capacity(outcomes.len() * 256));
        state.report(outcomes, &mut applied, |report| push_line(body, &report.line));
    }
    Ok(answers)
}

fn count(state: &ServerState, requests: &[&[Outcome]]) -> Result<Vec<JsonLines>, LedgerError> {
    if requests.is_empty() {
        return Ok(Vec::new());
    }
    let mut answers = Vec::with_capacity(requests.len());
    for lines in state.count(requests)? {
        let body = answers.push_mut(Vec::new());
        lines.iter().for_each(|line| push_line(body, line));
    }
    Ok(answers)
}

fn push_line(body: &mut JsonLines, line: &impl Serialize) {
    serde_json::to_writer(&mut *body, line).expect("a line is JSON, and memory takes it");
    body.push(b'\n');
}
