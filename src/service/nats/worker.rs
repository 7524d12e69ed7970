//! A stateless worker: pulls submissions, verifies them, and stores its verdicts before it acknowledges them.

use std::{path::PathBuf, pin::pin, sync::Arc, time::Duration};

use async_nats::jetstream::{AckKind, Message};
use bytes::Bytes;
use quorate_bls::batch::{self, Order, Policy, Queue, Ticket};

use super::{
    Member,
    cluster::{ACK_WAIT, Cluster},
    connection::back_off,
    health::{self, Role},
    messages::{Label, Submission, Verdict},
    sets::Announced,
    tail::pull,
    topic::Topic,
};
use crate::{
    bls::Sets,
    engine::{Engine, Options, Outcome},
    formats::read_sets,
    service::{
        Listener, ServiceError, batches, blocking, error::Result, http, logs::throttled, metrics::Metrics,
        process::Process,
    },
};

/// How a worker runs.
#[derive(Debug)]
pub struct Worker {
    /// Files of sets that it need not check again when the ledger announces them.
    pub validators: Vec<PathBuf>,
    /// Its back end and threads.
    pub engine: Options,
    /// Its cluster.
    pub member: Member,
    /// How long the ledger is to wait for a set that a final handover names, before its certificates are `unknown`.
    pub set_wait: Duration,
}

/// Works until `stop` completes and the batch in hand is finished. `listener` gets health checks and metrics.
pub async fn work(worker: Worker, listener: Option<Listener>, stop: impl Future<Output = ()>) -> Result<()> {
    let engine = Engine::new(worker.engine)?;
    let process = Process::new(&engine);
    let serving = async {
        if let Some(listener) = listener {
            http::serve(listener, process.clone(), None).await;
        }
    };
    process.run(stop, run(worker, engine, &process), serving).await
}

async fn run(worker: Worker, engine: Engine, process: &Arc<Process>) -> Result<()> {
    let Some(started) = process.draining.run_until_cancelled(start(&worker, &engine, process)).await else {
        return Ok(());
    };
    let (cluster, announced) = started?;
    process.set_ready();
    tokio::select! {
        ended = take_submissions(&cluster, announced, &engine, process, worker.set_wait) => ended,
        never = health::watch(&cluster, process, Role::Worker) => never,
    }
}

async fn take_submissions(
    cluster: &Cluster,
    mut announced: Announced,
    engine: &Engine,
    process: &Arc<Process>,
    set_wait: Duration,
) -> Result<()> {
    let mut queue = None;
    let mut batcher = Batcher::new(engine, &announced.current);
    let mut bytes_each = 0;
    while !process.draining.is_cancelled() {
        let Some(consumer) = &queue else {
            queue = process.draining.run_until_cancelled(cluster.queue()).await;
            continue;
        };
        let bytes = bytes_each * batcher.worker.batch_size();
        let pulled = pull(cluster, consumer, bytes, Duration::from_secs(1)).await;
        let messages = match pulled.map_err(|error| error.to_string()) {
            Ok(messages) if messages.is_empty() => continue,
            Ok(messages) => messages,
            Err(error) => {
                queue = None;
                back_off("pull submissions", error).await;
                continue;
            }
        };
        let (messages, deliveries): (Vec<_>, Vec<_>) =
            messages.into_iter().filter_map(|message| Delivery::of(&message).map(|it| (message, it))).unzip();
        let batch = async {
            announced.catch_up().await?;
            let (engine, sets, process) = (engine.clone(), announced.current.clone(), process.clone());
            process.metrics.hold(&sets);
            let (verdicts, returned) = blocking(move || {
                (examine(&engine, &sets, deliveries, set_wait, &mut batcher, &process.metrics), batcher)
            })
            .await;
            publish(cluster, &verdicts).await;
            Ok::<_, ServiceError>((verdicts, returned))
        };
        let (verdicts, returned) = holding(&messages, batch).await?;
        batcher = returned;
        for message in &messages {
            // A lost acknowledgement costs only a second verdict, which the ledger passes over.
            let _ = message.ack().await;
        }
        let bytes: usize = messages.iter().map(|message| message.length).sum();
        let count: usize = verdicts.iter().map(|verdict| verdict.refusals.len()).sum();
        bytes_each = bytes.checked_div(count).unwrap_or(bytes_each);
    }
    let _ = tokio::time::timeout(Duration::from_secs(1), cluster.jetstream.client().flush()).await;
    Ok(())
}

/// Loads the worker's own sets, joins, and waits until a ledger has announced one.
async fn start(worker: &Worker, engine: &Engine, process: &Process) -> Result<(Arc<Cluster>, Announced)> {
    let (files, loader) = (worker.validators.clone(), engine.clone());
    let own = Arc::new(blocking(move || read_sets(&files, loader.set_loader())).await?);
    crate::service::logs::log_warnings(&own);
    let cluster = Arc::new(Cluster::join(&worker.member).await?);
    let mut announced = Announced::new(&cluster, engine, own.clone(), &process.metrics);
    while announced.catch_up().await?.is_empty() {
        throttled!("waiting for the ledger to announce its sets");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    // A set that differs from the ledger's means that this worker was meant for another cluster.
    for set in own.iter().map(|set| set.membership()) {
        if announced.current.get(set.epoch()).is_some() && !announced.by_digest.contains_key(set.digest()) {
            return Err(ServiceError::OtherSet { epoch: set.epoch() });
        }
    }
    process.metrics.hold(&announced.current);
    Ok((cluster, announced))
}

/// Runs `work`, telling the server all the while that these messages are being worked on.
async fn holding<T>(messages: &[Message], work: impl Future<Output = T>) -> T {
    let renew = async {
        loop {
            tokio::time::sleep(ACK_WAIT / 3).await;
            for message in messages {
                let _ = message.ack_with(AckKind::Progress).await;
            }
        }
    };
    tokio::select! { done = pin!(work) => done, never = renew => never }
}

/// A submission as it is handed to [`examine`].
pub(super) struct Delivery {
    pub sequence: u64,
    pub payload: Bytes,
}

impl Delivery {
    fn of(message: &Message) -> Option<Self> {
        Some(Self { sequence: message.info().ok()?.stream_sequence, payload: message.payload.clone() })
    }
}

/// Both ends of a batcher, which [`examine`] fills and runs in turn. It remembers how long batches take.
pub(super) struct Batcher {
    queue: Queue<Entry, Outcome>,
    worker: batch::Worker<Entry, Outcome>,
}

/// One record of a submission.
struct Entry {
    submission: Arc<Submission>,
    place: usize,
}

impl Batcher {
    pub fn new(engine: &Engine, sets: &Sets) -> Self {
        // The ledger takes submissions in order, so finishing a later one first would gain nothing.
        let (queue, worker) = batch::channel(Policy {
            order: Order::Arrival,
            queue_size: usize::MAX,
            ..batches::policy(engine.batch_limit(sets))
        });
        Self { queue, worker }
    }

    /// Queues a submission. Its ticket is answered by the next [`Batcher::verify_waiting`].
    fn submit(&self, submission: Submission) -> (Arc<Submission>, Ticket<Outcome>) {
        let submission = Arc::new(submission);
        let entries = (0..submission.records.len()).map(|place| Entry { submission: submission.clone(), place });
        let ticket = self.queue.submit(entries.collect()).expect("the queue's worker is beside it");
        (submission, ticket)
    }

    fn verify_waiting(&mut self, engine: &Engine, sets: &Sets, metrics: &Metrics) {
        self.worker.run_waiting(|entries| {
            let batch: Vec<_> = entries.iter().map(|entry| &entry.submission.records[entry.place]).collect();
            batches::verify(engine, sets, &batch, metrics)
        });
    }
}

/// A verdict for each delivery. Submissions share batches.
pub(super) fn examine(
    engine: &Engine,
    sets: &Sets,
    deliveries: Vec<Delivery>,
    set_wait: Duration,
    batcher: &mut Batcher,
    metrics: &Metrics,
) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    let mut deliveries = deliveries.into_iter();
    engine.install(|| {
        while deliveries.len() > 0 {
            // Read a batch's worth at a time, since records take far more memory than short lines do.
            let mut queued = Vec::new();
            while batcher.queue.pending() < engine.batch_limit(sets)
                && let Some(Delivery { sequence, payload }) = deliveries.next()
            {
                let submission = Submission::read(Label::new(sequence, &payload), payload);
                queued.push(batcher.submit(submission));
            }
            batcher.verify_waiting(engine, sets, metrics);
            for (submission, ticket) in queued {
                let outcomes = ticket.wait().expect("the worker has just answered every request");
                verdicts.push(Verdict::new(&submission, sets, outcomes.into_iter(), set_wait));
            }
        }
    });
    verdicts
}

/// Stores verdicts together, under one seal.
pub(super) async fn publish(cluster: &Cluster, verdicts: &[Verdict]) {
    if !verdicts.is_empty() {
        cluster.publish_sealed(Topic::Verdicts, &Verdict::encode(verdicts)).await;
    }
}
