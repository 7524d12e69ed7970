//! How a client reads the ledger's reports: by their places in the stream, with no consumer.
//!
//! So a client leaves nothing on the server, however it ends. Nor does it need the right to make consumers, with which
//! it could have the server publish to any subject of the cluster's account.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use super::{cluster::Cluster, messages::Answer, seal::Joiner, tail::PULL_BYTES, topic::Topic};
use crate::service::{ServiceError, error::Result, logs::throttled};

/// The pause between two looks at the stream doubles from the shortest to the longest while nothing comes.
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// After this long without a report, the stream is checked for still having the awaited place.
const QUIET: Duration = Duration::from_secs(3);

/// The most messages that are asked for at once.
const WIDEST: u64 = 64;

pub(super) struct Reports<'a> {
    cluster: &'a Cluster,
    joiner: Joiner,
    /// The place in the stream to go on from.
    next: u64,
    /// How many messages to ask for at once. It doubles while all are there, so a distant client keeps up.
    width: u64,
    pause: Duration,
    quiet_since: Instant,
    /// The stream ended too early at the last check. Once may be a replica that has just been elected.
    was_short: bool,
}

impl<'a> Reports<'a> {
    /// Reads what is reported from now on.
    pub async fn from_now(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            joiner: Joiner::default(),
            next: cluster.state(Topic::Reports).await.last_sequence + 1,
            width: 1,
            pause: SHORTEST_PAUSE,
            quiet_since: Instant::now(),
            was_short: false,
        }
    }

    /// The next answers, in order. There are none if nothing came for about `wait`.
    pub async fn read(&mut self, wait: Duration) -> Result<Vec<Answer>> {
        let deadline = Instant::now() + wait;
        loop {
            let messages = self.fetch().await;
            if !messages.is_empty() {
                self.pause = SHORTEST_PAUSE;
                self.quiet_since = Instant::now();
                return self.open(messages);
            }
            if self.quiet_since.elapsed() > QUIET {
                self.check_place().await?;
            }
            if Instant::now() >= deadline {
                return Ok(Vec::new());
            }
            sleep(self.pause.min(wait)).await;
            self.pause = LONGEST_PAUSE.min(2 * self.pause);
        }
    }

    /// The messages from `next` on, as far as they are there.
    async fn fetch(&mut self) -> Vec<Bytes> {
        let places = self.next..self.next + self.width;
        let found = join_all(places.map(|place| self.cluster.message(Topic::Reports, place))).await;
        let messages: Vec<_> = found.into_iter().map_while(|message| message).collect();
        let widest = WIDEST.min((PULL_BYTES / self.cluster.room()) as u64).max(1);
        self.width = (2 * messages.len() as u64).clamp(1, widest);
        messages
    }

    fn open(&mut self, messages: Vec<Bytes>) -> Result<Vec<Answer>> {
        let mut answers = Vec::new();
        for message in messages {
            let sequence = self.next;
            self.next += 1;
            let Some(part) = self.cluster.seal.open(Topic::Reports, &message) else {
                throttled!(sequence, "ignoring a report without the cluster's seal");
                continue;
            };
            if let Some(whole) = self.joiner.add(part, sequence) {
                let report: Vec<Answer> =
                    serde_json::from_slice(&whole.content).map_err(|_| self.cluster.unreadable(Topic::Reports))?;
                answers.extend(report);
            }
        }
        Ok(answers)
    }

    /// Passes over reports that have expired, and fails if the server has lost some that were read.
    async fn check_place(&mut self) -> Result<()> {
        let state = self.cluster.state(Topic::Reports).await;
        let is_short = state.last_sequence + 1 < self.next;
        if is_short && self.was_short {
            return Err(ServiceError::Rewound { stream: self.cluster.stream(Topic::Reports), read: self.next - 1 });
        }
        self.was_short = is_short;
        self.next = self.next.max(state.first_sequence);
        self.quiet_since = Instant::now();
        Ok(())
    }
}
