//! One process with the engine, the aggregator and the ledger.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use super::{
    Keeping, Listener, ServiceError, blocking,
    http::{self, Loaded},
    logs::log_warnings,
    nats,
    pipeline::Pipeline,
    process::Process,
    state::ServerState,
};
use crate::{
    engine::{Engine, Options},
    formats::read_sets,
};

/// How a server runs.
#[derive(Debug)]
pub struct Server {
    /// The files of its validator sets.
    pub validators: Vec<PathBuf>,
    /// Its back end and threads.
    pub engine: Options,
    /// Where its ledger is.
    pub keeping: Keeping,
    /// A request is refused if more than this many certificates of others would be verified before its last.
    pub queue: usize,
    /// Makes it the ledger of a cluster, which takes certificates from NATS and answers only questions over HTTP.
    pub cluster: Option<nats::ClusterLedger>,
}

/// Serves until `stop` completes and the requests then under way have been answered. Health checks are answered from
/// the start, while the sets and the ledger load.
///
/// ```no_run
/// use quorate::service::{Keeping, Listener, Server, serve};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let listener = Listener::bind("127.0.0.1:8080".parse()?, None)?;
/// let server = Server {
///     validators: vec!["set-0.json".into()],
///     engine: Default::default(),
///     keeping: Keeping::Directory("ledger".into()),
///     queue: 65_536,
///     cluster: None,
/// };
/// serve(listener, server, std::future::pending()).await?;
/// # Ok(())
/// # }
/// ```
pub async fn serve(listener: Listener, server: Server, stop: impl Future<Output = ()>) -> Result<(), ServiceError> {
    let Server { validators, engine: options, keeping, queue, cluster } = server;
    let engine = Engine::new(options)?;
    let (process, loaded) = (Process::new(&engine), Arc::new(OnceLock::new()));
    let directory = match &keeping {
        Keeping::Directory(directory) => Some(directory.clone()),
        Keeping::Stateless => None,
    };
    let work = async {
        let state = blocking({
            let (process, engine) = (process.clone(), engine.clone());
            move || {
                let sets = read_sets(&validators, engine.set_loader())?;
                log_warnings(&sets);
                ServerState::open(process, sets, &keeping)
            }
        });
        let state = Arc::new(state.await?);
        let start = || Pipeline::start(engine.clone(), options, state.clone(), queue);
        let pipeline = cluster.is_none().then(start).transpose()?;
        loaded.get_or_init(|| Loaded::new(engine.clone(), state.clone(), pipeline));
        match cluster {
            Some(role) => nats::keep_ledger(role, engine.clone(), state, directory).await,
            None => {
                process.set_ready();
                Ok(())
            }
        }
    };
    // A cluster's ledger may stop anywhere: it starts again from the last submission that it answered.
    let work = async { process.draining.run_until_cancelled(work).await.unwrap_or(Ok(())) };
    process.run(stop, work, http::serve(listener, process.clone(), Some(loaded.clone()))).await
}
