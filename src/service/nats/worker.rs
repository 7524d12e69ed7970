//! A stateless worker: pulls submissions, verifies them, and stores its verdicts before it acknowledges them.

use std::{path::PathBuf, pin::pin, sync::Arc, time::Duration};

use async_nats::jetstream::{AckKind, Message};
use bytes::Bytes;

use super::{
    Member,
    cluster::{ACK_WAIT, Cluster, Topic},
    connection::back_off,
    messages::{Label, Submission, Verdict},
    sets::Announced,
    tail::pull,
};
use crate::{
    bls::Sets,
    engine::{Engine, Options},
    formats::read_sets,
    service::{
        Listener, ServiceError, blocking, error::Result, http, logs::throttled, metrics::Metrics, pace::Pace,
        process::Process,
    },
};

/// How often a submission that is ahead of its set comes round again.
const RETRY: Duration = Duration::from_secs(1);

/// How a worker runs.
#[derive(Debug)]
pub struct Worker {
    /// Files of sets that it need not check again when the ledger announces them.
    pub validators: Vec<PathBuf>,
    /// Its back end and threads.
    pub engine: Options,
    /// Its cluster.
    pub member: Member,
    /// How long a certificate that is ahead of its set is retried before it is `unknown`.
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
    let (cluster, mut announced) = started?;
    let retries = worker.set_wait.div_duration_f64(RETRY).ceil() as i64;
    let (mut queue, mut pace, mut bytes_each) = (None, Pace::new(), 0);
    process.set_ready();
    while !process.draining.is_cancelled() {
        let Some(consumer) = &queue else {
            queue = process.draining.run_until_cancelled(cluster.queue()).await;
            continue;
        };
        let bytes = bytes_each * pace.limit(&engine, &announced.current);
        let pulled = pull(&cluster, consumer, bytes, Duration::from_secs(1)).await;
        let messages = match pulled.map_err(|error| error.to_string()) {
            Ok(messages) if messages.is_empty() => continue,
            Ok(messages) => messages,
            Err(error) => {
                queue = None;
                back_off("pull submissions", error).await;
                continue;
            }
        };
        let (messages, deliveries): (Vec<_>, Vec<_>) = messages
            .into_iter()
            .filter_map(|message| Delivery::of(&message, retries, process).map(|it| (message, it)))
            .unzip();
        let batch = async {
            announced.catch_up().await?;
            let (engine, sets, process) = (engine.clone(), announced.current.clone(), process.clone());
            process.metrics.hold(&sets);
            let (verdicts, paced) =
                blocking(move || (examine(&engine, &sets, deliveries, &mut pace, &process.metrics), pace)).await;
            pace = paced;
            publish(&cluster, verdicts.iter().flatten().collect()).await;
            Ok::<_, ServiceError>(verdicts)
        };
        let verdicts = holding(&messages, batch).await?;
        let (mut bytes, mut count) = (0, 0);
        for (message, verdict) in messages.iter().zip(verdicts) {
            (bytes, count) = (bytes + message.length, count + verdict.as_ref().map_or(0, |it| it.refusals.len()));
            // A lost acknowledgement costs only a second verdict, which the ledger passes over.
            let _ = message.ack_with(if verdict.is_some() { AckKind::Ack } else { AckKind::Nak(Some(RETRY)) }).await;
        }
        bytes_each = bytes.checked_div(count).unwrap_or(bytes_each);
    }
    let _ = tokio::time::timeout(Duration::from_secs(1), cluster.jetstream.client().flush()).await;
    Ok(())
}

/// Loads the worker's own sets, joins, and waits until a ledger has announced one.
async fn start(worker: &Worker, engine: &Engine, process: &Process) -> Result<(Arc<Cluster>, Announced)> {
    let (files, loader) = (worker.validators.clone(), engine.clone());
    let own = Arc::new(blocking(move || read_sets(&files, loader.set_loader())).await?);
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
    /// Whether it may still be put off until a set arrives.
    pub patient: bool,
}

impl Delivery {
    /// Patience is counted in deliveries, so no two machines' clocks are compared.
    fn of(message: &Message, retries: i64, process: &Process) -> Option<Self> {
        let info = message.info().ok()?;
        process.metrics.backlog.set(info.pending as i64);
        Some(Self {
            sequence: info.stream_sequence,
            payload: message.payload.clone(),
            patient: info.delivered <= retries,
        })
    }
}

/// A verdict for each delivery, except those that should wait for a set. Submissions share batches.
pub(super) fn examine(
    engine: &Engine,
    sets: &Sets,
    deliveries: Vec<Delivery>,
    pace: &mut Pace,
    metrics: &Metrics,
) -> Vec<Option<Verdict>> {
    let first = sets.iter().next().map(|set| set.membership().epoch());
    // No set can come for an epoch before the ledger's first.
    let early =
        |submission: &Submission| submission.epochs().into_iter().any(|at| Some(at) > first && sets.get(at).is_none());
    let (mut verdicts, mut deliveries) = (Vec::new(), deliveries.into_iter());
    engine.install(|| {
        while deliveries.len() > 0 {
            let (mut group, mut count) = (Vec::new(), 0);
            while count < engine.batch_limit(sets)
                && let Some(Delivery { sequence, payload, patient }) = deliveries.next()
            {
                let submission = Some(Submission::read(Label::new(sequence, &payload), payload));
                let submission = submission.filter(|submission| !(patient && early(submission)));
                count += submission.as_ref().map_or(0, |submission| submission.records.len());
                group.push(submission);
            }
            let batch: Vec<_> = group.iter().flatten().flat_map(|submission| &submission.records).collect();
            let mut outcomes = pace.verify(engine, sets, &batch, metrics).into_iter();
            let judge =
                |submission: &Option<Submission>| Some(Verdict::new(submission.as_ref()?, sets, outcomes.by_ref()));
            verdicts.extend(group.iter().map(judge));
        }
    });
    verdicts
}

/// Stores verdicts together, under one seal.
pub(super) async fn publish(cluster: &Cluster, verdicts: Vec<&Verdict>) {
    if !verdicts.is_empty() {
        cluster.publish_sealed(Topic::Verdicts, &postcard::to_stdvec(&verdicts).expect("memory takes it")).await;
    }
}
