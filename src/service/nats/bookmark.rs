//! Where a ledger stands in the streams. It stores that with its state, and leaves a copy on the NATS server so that
//! nothing is trimmed which it has yet to read.

use std::path::Path;

use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, pull};
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::{
    cluster::Cluster,
    connection::{attempt, persist},
    messages::Label,
    topic::Topic,
};
use crate::{
    protocol::{Digest, Hasher},
    service::error::Result,
};

/// Where a ledger goes on from. Stored as JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Bookmark {
    pub cluster: Digest,
    /// The last submission that was applied.
    pub last: Option<Label>,
    /// No verdict for a later submission is stored before this place.
    pub verdict: u64,
}

impl Bookmark {
    /// The place of the last submission that was applied, or 0.
    pub fn applied(&self) -> u64 {
        self.last.map_or(0, |last| last.sequence)
    }
}

/// A ledger's claim on what follows its bookmark.
///
/// It is the description of a durable consumer that nobody reads from. That needs no further stream, of which an account
/// may have few, and it stays while the ledger is stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Hold {
    /// `HOST:DIRECTORY`.
    pub ledger: String,
    pub bookmark: Bookmark,
}

const CONSUMER_PREFIX: &str = "ledger-";

impl Hold {
    /// What tells one ledger from another, also from one that began as its copy.
    pub fn name(directory: Option<&Path>) -> String {
        let host = hostname::get().unwrap_or_default();
        let directory = match directory {
            Some(directory) => directory.canonicalize().unwrap_or_else(|_| directory.into()),
            None => "stateless".into(),
        };
        format!("{}:{}", host.display(), directory.display())
    }

    fn consumer(&self) -> String {
        let digest = Hasher::new("nats/hold").sized(&self.ledger).finish();
        format!("{CONSUMER_PREFIX}{}", const_hex::encode(&digest.0[..8]))
    }

    /// Makes this hold, or moves it.
    pub async fn place(&self, cluster: &Cluster) {
        let config = pull::Config {
            durable_name: Some(self.consumer()),
            description: Some(serde_json::to_string(self).expect("it is JSON")),
            deliver_policy: DeliverPolicy::All,
            ack_policy: AckPolicy::Explicit,
            ..pull::Config::default()
        };
        let place = || cluster.jetstream.create_consumer_on_stream(config.clone(), cluster.stream(Topic::Submitted));
        persist("record the ledger's place", place).await;
    }

    pub async fn release(&self, cluster: &Cluster) -> Result<()> {
        let release =
            || cluster.jetstream.delete_consumer_from_stream(self.consumer(), cluster.stream(Topic::Submitted));
        attempt("forget a ledger", release).await?;
        Ok(())
    }

    /// The holds of all of a cluster's ledgers.
    pub async fn list(cluster: &Cluster) -> Result<Vec<Self>> {
        let stream = cluster.handle(Topic::Submitted).await;
        // A list of consumers leaves out those that do not answer, and a list of their names does not.
        let names: Vec<String> = attempt("list the ledgers", || stream.consumer_names().try_collect()).await?;
        let mut holds = Vec::new();
        for name in names.iter().filter(|name| name.starts_with(CONSUMER_PREFIX)) {
            let consumer = attempt("read a ledger's place", || stream.consumer_info(name)).await?;
            let description = consumer.config.description.unwrap_or_default();
            holds.push(serde_json::from_str(&description).map_err(|_| cluster.unreadable(Topic::Submitted))?);
        }
        Ok(holds)
    }
}
