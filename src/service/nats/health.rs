//! Watches NATS apart from the work, so that readiness and the backlog stay true while the work is stuck.

use std::time::Duration;

use async_nats::connection::State;
use tokio::time::{sleep, timeout};

use super::{
    cluster::{Cluster, QUEUE},
    topic::Topic,
};
use crate::service::process::Process;

const INTERVAL: Duration = Duration::from_secs(1);

/// A server that takes longer than this to answer counts as unreachable.
const PATIENCE: Duration = Duration::from_secs(3);

/// Whose backlog is measured.
#[derive(Clone, Copy)]
pub(super) enum Role {
    /// The submissions that no worker has finished.
    Worker,
    /// The submissions that this ledger has not applied.
    Ledger,
}

/// Runs until it is dropped.
pub(super) async fn watch<T>(cluster: &Cluster, process: &Process, role: Role) -> T {
    loop {
        sleep(INTERVAL).await;
        let backlog = timeout(PATIENCE, measure(cluster, process, role)).await.ok().flatten();
        if let Some(backlog) = backlog {
            process.metrics.backlog.set(backlog as i64);
        }
        process.set_nats_reachable(backlog.is_some());
    }
}

/// The backlog, unless JetStream does not answer. A connection alone is not enough: it may be frozen, or have no leader.
async fn measure(cluster: &Cluster, process: &Process, role: Role) -> Option<u64> {
    if cluster.jetstream.client().connection_state() != State::Connected {
        return None;
    }
    let submitted = cluster.handle(Topic::Submitted).await;
    match role {
        Role::Worker => {
            let queue = submitted.consumer_info(QUEUE).await.ok()?;
            process.metrics.position.set(queue.ack_floor.stream_sequence as i64);
            Some(queue.num_pending + queue.num_ack_pending as u64)
        }
        Role::Ledger => {
            let end = submitted.get_info().await.ok()?.state.last_sequence;
            Some(end.saturating_sub(process.metrics.position.get() as u64))
        }
    }
}
