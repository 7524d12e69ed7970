//! `quorate worker`.

use std::{net::SocketAddr, time::Duration};

use anyhow::Result;
use quorate::{
    engine::Options,
    service::nats::{Worker, work},
};

use super::{
    Status,
    arguments::{EngineArgs, SetArgs},
    service::{self, MemberArgs, TokenArgs},
};

/// Verify certificates from a NATS JetStream queue, for the ledger of `quorate serve --nats`
///
/// A worker keeps no state, so any number may run and any may be killed. It verifies under the sets that the ledger
/// announces. Those given by --validators must agree with them, and are not checked a second time.
#[derive(clap::Args)]
#[command(mut_args = service::from_environment)]
#[command(mut_arg("validators", |sets| sets.required(false)))]
pub struct Args {
    #[command(flatten)]
    sets: SetArgs,

    /// Have the ledger wait this long for a set that a final handover names, before its certificates are `unknown`
    #[arg(long, value_name = "SECONDS", env = "QUORATE_SET_WAIT", default_value_t = 30)]
    set_wait: u32,

    /// Serve /healthz, /readyz and /metrics here
    #[arg(long, value_name = "ADDR", env = "QUORATE_LISTEN", value_parser = service::address)]
    listen: Option<SocketAddr>,

    #[command(flatten)]
    token: TokenArgs,

    #[command(flatten)]
    engine: EngineArgs,

    #[command(flatten)]
    cluster: MemberArgs,
}

pub fn run(args: Args) -> Result<Status> {
    service::log(tracing::Level::INFO);
    service::block_on(async {
        let stop = service::stop_signal()?;
        let listener = args.listen.map(|address| args.token.bind(address)).transpose()?;
        let worker = Worker {
            validators: args.sets.validators,
            engine: Options { backend: args.engine.backend, threads: args.engine.threads },
            member: args.cluster.member()?,
            set_wait: Duration::from_secs(args.set_wait.into()),
        };
        work(worker, listener, stop).await?;
        Ok(Status::Success)
    })
}
