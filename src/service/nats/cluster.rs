//! A cluster's streams: how they are made, found and written to.

use std::{path::PathBuf, time::Duration};

use async_nats::jetstream::{
    self, Context, ErrorCode,
    consumer::{AckPolicy, PullConsumer, pull},
    context::GetStreamErrorKind,
    message::PublishMessage,
    stream::{Config, DiscardPolicy, RawMessageErrorKind, State, Stream},
};
use bytes::Bytes;
use nkeys::KeyPair;
use serde::{Deserialize, Serialize};

use super::{
    Connection, KeyTrust,
    connection::{attempt, persist},
    key::ClusterKey,
    messages::Label,
    seal::Seal,
    topic::Topic,
};
use crate::{
    protocol::Digest,
    service::{ServiceError, error::Result, logs::throttled},
};

/// The version of everything in the streams.
const FORMAT: u32 = 1;

/// How long a submission stays with a worker that has stopped saying that it is at work on it.
pub(super) const ACK_WAIT: Duration = Duration::from_secs(10);

/// How long the ledger's reports are kept for clients.
const REPORTS_AGE: Duration = Duration::from_secs(24 * 3600);

/// Room in a message for its headers or its seal.
const OVERHEAD_BYTES: usize = 256;

/// An inbox apart from the clients' lets the server keep them from seeing, and so answering, members' deliveries.
const MEMBER_INBOX: &str = "_QUORATE_INBOX";

/// The consumer of submissions that the workers share.
pub(super) const QUEUE: &str = "workers";

/// A worker's or a ledger's place in a cluster.
#[derive(Clone, Debug)]
pub struct Member {
    /// How to reach it.
    pub connection: Connection,
    /// The file of the secret key that all its workers and ledgers share. The ledger that founds the cluster makes it
    /// if it is missing.
    pub key_file: PathBuf,
}

/// The description of the stream of submissions, which tells this cluster from any other.
#[derive(Serialize, Deserialize)]
struct Identity {
    quorate: u32,
    key: String,
    id: Digest,
}

/// A connection to a cluster whose streams exist.
pub(super) struct Cluster {
    pub jetstream: Context,
    pub seal: Seal,
    pub public_key: String,
    prefix: String,
}

impl Cluster {
    /// Joins as a ledger, and makes the streams that are missing, each on `replicas` servers.
    pub async fn found(Member { connection, key_file }: &Member, replicas: usize) -> Result<Self> {
        let jetstream = jetstream::new(connection.open(MEMBER_INBOX).await?);
        let prefix = &connection.prefix;
        let key = match find_identity(&jetstream, prefix).await {
            Err(ServiceError::NoStreams { .. }) => ClusterKey::read_or_make(key_file)?,
            found => found.and_then(|_| ClusterKey::read(key_file))?,
        };

        let config = |topic: Topic| Config {
            name: topic.stream(prefix),
            subjects: vec![topic.subject(prefix)],
            num_replicas: replicas,
            // A stream that is given a size limit must refuse new messages rather than drop some that the ledger needs.
            discard: if topic == Topic::Reports { DiscardPolicy::Old } else { DiscardPolicy::New },
            max_age: if topic == Topic::Reports { REPORTS_AGE } else { Duration::ZERO },
            // Every ledger and worker needs all the sets, and none can do without a message from the middle of a stream.
            deny_purge: topic == Topic::Sets,
            deny_delete: true,
            ..Config::default()
        };
        let make =
            async |config: Config| attempt("make the streams", || jetstream.get_or_create_stream(config.clone())).await;
        for topic in [Topic::Sets, Topic::Verdicts, Topic::Reports] {
            make(config(topic)).await?;
        }
        // This stream comes last, so whoever finds it finds the others and the key.
        let identity = Identity { quorate: FORMAT, key: key.0.public_key(), id: Digest(rand::random()) };
        let description = Some(serde_json::to_string(&identity).expect("it is JSON"));
        let submitted = make(Config { description, ..config(Topic::Submitted) }).await?;
        Self::as_member(jetstream, prefix, read_identity(&submitted)?, key)
    }

    /// Joins as a worker, once a ledger has made the streams. Only then is the key read, which that ledger may make.
    pub async fn join(Member { connection, key_file }: &Member) -> Result<Self> {
        let jetstream = jetstream::new(connection.open(MEMBER_INBOX).await?);
        let identity = loop {
            match find_identity(&jetstream, &connection.prefix).await {
                Err(error @ ServiceError::NoStreams { .. }) => throttled!(%error, "waiting for the ledger"),
                found => break found?,
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        };
        Self::as_member(jetstream, &connection.prefix, identity, ClusterKey::read(key_file)?)
    }

    fn as_member(jetstream: Context, prefix: &str, identity: Identity, ClusterKey(key): ClusterKey) -> Result<Self> {
        if identity.key != key.public_key() {
            return Err(ServiceError::OtherKey { expected: key.public_key(), found: identity.key });
        }
        Ok(Self { jetstream, seal: Seal::new(key, identity.id), public_key: identity.key, prefix: prefix.into() })
    }

    /// Connects as a client, which can check seals and cannot make them.
    pub async fn visit(connection: &Connection, trust: &KeyTrust) -> Result<Self> {
        let cluster = Self::without_key(connection, "_INBOX").await?;
        trust.check(connection, &cluster.public_key)?;
        Ok(cluster)
    }

    /// Connects with a member's rights on the server, for work that neither makes nor believes a seal.
    pub async fn administer(connection: &Connection) -> Result<Self> {
        Self::without_key(connection, MEMBER_INBOX).await
    }

    async fn without_key(connection: &Connection, inbox: &str) -> Result<Self> {
        let jetstream = jetstream::new(connection.open(inbox).await?);
        let prefix = connection.prefix.clone();
        let identity = find_identity(&jetstream, &prefix).await?;
        let foreign = |_| ServiceError::OtherStream { stream: Topic::Submitted.stream(&prefix) };
        let key = KeyPair::from_public_key(&identity.key).map_err(foreign)?;
        Ok(Self { jetstream, public_key: key.public_key(), seal: Seal::new(key, identity.id), prefix })
    }

    pub fn unreadable(&self, topic: Topic) -> ServiceError {
        ServiceError::Unreadable { stream: self.stream(topic) }
    }

    /// A stream to make requests of. Getting it asks nothing of the server.
    pub async fn handle(&self, topic: Topic) -> Stream<()> {
        persist("find a stream", || self.jetstream.get_stream_no_info(self.stream(topic))).await
    }

    pub fn stream(&self, topic: Topic) -> String {
        topic.stream(&self.prefix)
    }

    /// The most bytes of content that one message can carry.
    pub fn room(&self) -> usize {
        self.jetstream.client().max_payload().saturating_sub(OVERHEAD_BYTES).max(1)
    }

    /// The first and last messages of a stream.
    pub async fn state(&self, topic: Topic) -> State {
        let stream = persist("read a stream's state", || self.jetstream.get_stream(self.stream(topic))).await;
        stream.cached_info().state.clone()
    }

    /// One message, unless it has been removed.
    pub async fn message(&self, topic: Topic, sequence: u64) -> Option<Bytes> {
        let stream = self.handle(topic).await;
        let fetch = || async {
            match stream.get_raw_message(sequence).await {
                Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
                found => found.map(|message| Some(message.payload)),
            }
        };
        persist("read a message", fetch).await
    }

    /// Whether the server has lost a message that was read from it, as it may in a power cut. Another may have its place.
    pub async fn has_lost(&self, topic: Topic, read: Label) -> bool {
        if self.state(topic).await.last_sequence < read.sequence {
            return true;
        }
        self.message(topic, read.sequence).await.is_some_and(|now| Label::new(read.sequence, &now) != read)
    }

    /// The queue that the workers share.
    pub async fn queue(&self) -> PullConsumer {
        let config = || pull::Config {
            durable_name: Some(QUEUE.into()),
            ack_policy: AckPolicy::Explicit,
            ack_wait: ACK_WAIT,
            // The default of 1,000 would starve workers of batches when each message holds one certificate.
            max_ack_pending: 1 << 18,
            ..pull::Config::default()
        };
        let stream = persist("find the queue", || self.jetstream.get_stream(self.stream(Topic::Submitted))).await;
        persist("make the queue", || stream.get_or_create_consumer(QUEUE, config())).await
    }

    /// Returns the message's place in its stream once the server has stored it. Repeating it is harmless: the server
    /// drops a repeat for two minutes, and every reader copes with a later one.
    pub async fn publish(&self, topic: Topic, payload: Bytes) -> u64 {
        // A guessable id would let a client publish first under it, and so have the real message dropped.
        let message = PublishMessage::build().payload(payload).message_id(Digest(rand::random()).to_string());
        let subject = topic.subject(&self.prefix);
        let store = || async { self.jetstream.send_publish(subject.clone(), message.clone()).await?.await };
        persist("store a message", store).await.sequence
    }

    /// Stores content of any size under the cluster's seal.
    pub async fn publish_sealed(&self, topic: Topic, content: &[u8]) {
        for part in self.seal.wrap(topic, content, self.room()) {
            self.publish(topic, part).await;
        }
    }
}

async fn find_identity(jetstream: &Context, prefix: &str) -> Result<Identity> {
    let stream = Topic::Submitted.stream(prefix);
    let find = || async {
        jetstream.get_stream(&stream).await.map(Some).or_else(|error| match error.kind() {
            GetStreamErrorKind::JetStream(cause) if cause.error_code() == ErrorCode::STREAM_NOT_FOUND => Ok(None),
            _ => Err(error),
        })
    };
    let submitted = attempt("find the streams", find).await?;
    read_identity(&submitted.ok_or(ServiceError::NoStreams { stream })?)
}

fn read_identity(submitted: &Stream) -> Result<Identity> {
    let Config { name, description, .. } = &submitted.cached_info().config;
    let identity = description.as_deref().and_then(|description| serde_json::from_str::<Identity>(description).ok());
    identity.filter(|identity| identity.quorate == FORMAT).ok_or(ServiceError::OtherStream { stream: name.clone() })
}
