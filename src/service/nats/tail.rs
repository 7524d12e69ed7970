//! Takes messages from a stream in batches.

use std::{pin::Pin, sync::Arc, time::Duration};

use async_nats::{
    StatusCode,
    jetstream::{
        Message,
        consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull},
    },
};
use bytes::Bytes;
use futures_util::StreamExt;
use prometheus_client::metrics::counter::Counter;
use tokio::time::{sleep, timeout};

use super::{
    cluster::Cluster,
    connection::back_off,
    messages::Label,
    seal::{Joiner, Whole},
    topic::Topic,
};
use crate::service::{ServiceError, error::Result, logs::throttled};

/// The most that one pull takes, well below the 64 MiB of unread data at which a server drops its client.
pub(super) const PULL_BYTES: usize = 16 << 20;

/// A pull whose answer is this late is sent again: nats-server 2.9 says nothing of one that expires just as a message
/// arrives.
const LAPSE: Duration = Duration::from_millis(250);

/// How late the server's answer to a pull may be before it counts as lost.
const GRACE: Duration = Duration::from_secs(3);

/// Waits up to `wait` for a message, and takes it with those that are ready behind it, up to about `bytes`.
pub(super) async fn pull(
    cluster: &Cluster,
    consumer: &PullConsumer,
    bytes: usize,
    wait: Duration,
) -> std::result::Result<Vec<Message>, async_nats::Error> {
    const COUNT: usize = 1 << 15;
    let client = cluster.jetstream.client();
    let inbox = client.new_inbox();
    let mut answers = client.subscribe(inbox.clone()).await?.peekable();
    // The server never delivers a message that is larger than the limit of the pull.
    let max_bytes = bytes.min(PULL_BYTES).max(client.max_payload() + 4096);
    let request =
        pull::BatchConfig { batch: COUNT, max_bytes, no_wait: true, expires: Some(wait), ..Default::default() };
    consumer.request_batch(request.clone(), inbox.clone().into()).await?;
    if timeout(wait + LAPSE, Pin::new(&mut answers).peek()).await.is_err() {
        consumer.request_batch(request, inbox.into()).await?;
    }
    let mut messages = Vec::new();
    while messages.len() < COUNT {
        let message = match timeout(wait + GRACE, answers.next()).await {
            Ok(Some(message)) => message,
            _ if messages.is_empty() => return Err("the server did not answer a pull".into()),
            _ => break,
        };
        let full = message.description.as_ref().is_some_and(|cause| cause.contains("MaxBytes"));
        match message.status {
            None => messages.push(Message { message, context: cluster.jetstream.clone() }),
            Some(StatusCode::TIMEOUT | StatusCode::NOT_FOUND) => break,
            Some(_) if full || !messages.is_empty() => break,
            Some(status) => return Err(format!("{status} {}", message.description.unwrap_or_default()).into()),
        }
    }
    Ok(messages)
}

/// Reads a stream in order, each message once, across restarts of the server.
pub(super) struct Tail {
    cluster: Arc<Cluster>,
    topic: Topic,
    /// The place in the stream to go on from.
    pub next: u64,
    /// The last message read, which must still be in its place whenever reading starts anew.
    pub last: Option<Label>,
    /// How many messages were left after the last one read.
    pub left: u64,
    /// A consumer and its count of deliveries, by which a lost one shows. Whenever in doubt, it is made anew.
    reader: Option<(PullConsumer, u64)>,
}

impl Tail {
    pub fn new(cluster: &Arc<Cluster>, topic: Topic, next: u64) -> Self {
        Self { cluster: cluster.clone(), topic, next, last: None, left: 0, reader: None }
    }

    /// The next messages with their places. None, if there was none for `wait` or the server is away.
    pub async fn read(&mut self, wait: Duration) -> Result<Vec<(u64, Bytes)>> {
        let stream = self.cluster.stream(self.topic);
        if self.reader.is_none() && self.is_rewound().await {
            // A replica that has just been elected may not have applied its log yet.
            sleep(GRACE).await;
            if self.is_rewound().await {
                return Err(ServiceError::Rewound { stream, read: self.next - 1 });
            }
        }
        let mut read = Vec::new();
        if let Err(error) = self.try_read(stream, wait, &mut read).await.map_err(|error| error.to_string()) {
            back_off("read a stream", error).await;
        }
        self.last = read.last().map(|(sequence, payload)| Label::new(*sequence, payload)).or(self.last);
        Ok(read)
    }

    /// A server that lost its latest messages in a power cut gives their places to new ones, which would be skipped.
    async fn is_rewound(&self) -> bool {
        match self.last {
            Some(last) => self.cluster.has_lost(self.topic, last).await,
            None => self.cluster.state(self.topic).await.last_sequence + 1 < self.next,
        }
    }

    async fn try_read(
        &mut self,
        stream: String,
        wait: Duration,
        read: &mut Vec<(u64, Bytes)>,
    ) -> std::result::Result<(), async_nats::Error> {
        let config = pull::Config {
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: self.next },
            ack_policy: AckPolicy::None,
            inactive_threshold: Duration::from_secs(300),
            memory_storage: true,
            num_replicas: 1,
            ..pull::Config::default()
        };
        let (consumer, mut delivered) = match self.reader.take() {
            Some(reader) => reader,
            None => (self.cluster.jetstream.create_consumer_on_stream(config, stream).await?, 0),
        };
        let messages = pull(&self.cluster, &consumer, PULL_BYTES, wait).await?;
        if messages.is_empty() && std::mem::take(&mut self.left) > 0 {
            return Err("the rest of a batch was lost".into());
        }
        for message in &messages {
            let info = message.info()?;
            delivered += 1;
            if info.consumer_sequence != delivered {
                return Err("a delivery was lost".into());
            }
            self.left = info.pending;
            // A consumer that is made on a replica that lags starts at that replica's end.
            if info.stream_sequence >= self.next {
                self.next = info.stream_sequence + 1;
                read.push((info.stream_sequence, message.payload.clone()));
            }
        }
        self.reader = Some((consumer, delivered));
        Ok(())
    }
}

/// Reads what the cluster's members have published in a stream, and passes over everything else.
pub(super) struct SealedTail {
    pub tail: Tail,
    joiner: Joiner,
    ignored: Counter,
}

impl SealedTail {
    pub fn new(cluster: &Arc<Cluster>, topic: Topic, next: u64, ignored: Counter) -> Self {
        Self { tail: Tail::new(cluster, topic, next), joiner: Joiner::default(), ignored }
    }

    pub async fn read(&mut self, wait: Duration) -> Result<Vec<Whole>> {
        let mut wholes = Vec::new();
        for (sequence, message) in self.tail.read(wait).await? {
            match self.tail.cluster.seal.open(self.tail.topic, &message) {
                Some(part) => wholes.extend(self.joiner.add(part, sequence)),
                None => {
                    self.ignored.inc();
                    throttled!(
                        topic = self.tail.topic.name(),
                        sequence,
                        "ignoring a message without the cluster's seal"
                    );
                }
            }
            tokio::task::coop::consume_budget().await;
        }
        Ok(wholes)
    }

    /// The place from which a new reader would miss nothing that this one has yet to give.
    pub fn restart(&mut self) -> u64 {
        const LONGEST_SPREAD: u64 = 1 << 20;
        self.joiner.earliest(self.tail.next.saturating_sub(LONGEST_SPREAD)).unwrap_or(self.tail.next)
    }

    pub fn unreadable(&self) -> ServiceError {
        self.tail.cluster.unreadable(self.tail.topic)
    }
}
