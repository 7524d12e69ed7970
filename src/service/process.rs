//! The life of a server or a worker: loading, ready, draining.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio_util::sync::CancellationToken;

use super::{ServiceError, error::Result, lock, metrics::Metrics};
use crate::engine::Engine;

/// How long work that is under way may take to finish once the process is told to stop.
const DRAIN: Duration = Duration::from_secs(60);

/// What all parts of one process share.
pub(super) struct Process {
    pub metrics: Metrics,
    pub draining: CancellationToken,
    ready: AtomicBool,
    failure: Mutex<Option<ServiceError>>,
}

impl Process {
    pub fn new(engine: &Engine) -> Arc<Self> {
        let backend = engine.verifier().backend();
        tracing::info!(version = env!("CARGO_PKG_VERSION"), %backend, "starting");
        let (metrics, draining) = (Metrics::new(backend), CancellationToken::new());
        Arc::new(Self { metrics, draining, ready: false.into(), failure: None.into() })
    }

    pub fn set_ready(&self) {
        self.ready.store(true, Relaxed);
        tracing::info!("ready");
    }

    /// Why the process takes no work, if it takes none.
    pub fn unready(&self) -> Option<&'static str> {
        if self.draining.is_cancelled() { Some("draining") } else { (!self.ready.load(Relaxed)).then_some("loading") }
    }

    pub fn set_nats_reachable(&self, reachable: bool) {
        let was_cut_off = self.metrics.nats_unreachable.set((!reachable).into()) == 1;
        match (was_cut_off, reachable) {
            (false, false) => tracing::warn!("NATS JetStream is unreachable"),
            (true, true) => tracing::info!("NATS JetStream is reachable again"),
            _ => {}
        }
    }

    /// Why traffic should go elsewhere, if it should. A ledger that is cut off still answers, with what it last knew.
    pub fn unfit(&self) -> Option<&'static str> {
        self.unready().or_else(|| (self.metrics.nats_unreachable.get() == 1).then_some("cut off from NATS"))
    }

    /// Makes the process drain and end with this error, unless it has one already.
    pub fn fail(&self, error: ServiceError) {
        lock(&self.failure).get_or_insert(error);
        self.draining.cancel();
    }

    /// Starts a thread whose panic ends the process, which would otherwise look healthy and answer nothing.
    pub fn spawn(self: &Arc<Self>, name: &str, work: impl FnOnce() + Send + 'static) -> std::thread::JoinHandle<()> {
        let process = self.clone();
        let watched = move || {
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err() {
                process.fail(ServiceError::Crashed);
            }
        };
        std::thread::Builder::new().name(name.into()).spawn(watched).expect("a few threads can be started")
    }

    /// Runs `work` and `serving` to their ends. Both must end soon after draining begins, which `stop` or an error
    /// brings about.
    pub async fn run(
        &self,
        stop: impl Future<Output = ()>,
        work: impl Future<Output = Result<()>>,
        serving: impl Future<Output = ()>,
    ) -> Result<()> {
        let work = async { work.await.unwrap_or_else(|error| self.fail(error)) };
        let deadline = async {
            self.draining.run_until_cancelled(stop).await;
            self.draining.cancel();
            tracing::info!("draining");
            tokio::time::sleep(DRAIN).await;
        };
        tokio::select! {
            _ = async { tokio::join!(work, serving) } => tracing::info!("stopped"),
            () = deadline => tracing::warn!("stopped with work unfinished"),
        }
        lock(&self.failure).take().map_or(Ok(()), Err)
    }
}
