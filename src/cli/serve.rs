//! `quorate serve`.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Result, bail};
use clap::builder::RangedU64ValueParser;
use quorate::{
    engine::Options,
    protocol::limits::{MAX_CONNECTIONS, QUEUE_CERTIFICATES},
    service::{Keeping, Server, nats::ClusterLedger, serve},
};

use super::{
    Status,
    arguments::{EngineArgs, SetArgs},
    service::{self, MemberArgs, TokenArgs},
};

/// Verify certificates, aggregate votes and keep the ledger, over HTTP
///
/// It needs --state or --stateless, and describes its API at /openapi.json. With --nats it is the ledger of a cluster:
/// certificates then come from `quorate submit` through `quorate worker`, and HTTP serves only questions and new sets.
#[derive(clap::Args)]
#[command(mut_args = service::from_environment)]
#[command(mut_arg("validators", |sets| sets.required(false).required_unless_present("state")))]
#[command(mut_arg("nats", |servers| servers.required(false)))]
pub struct Args {
    #[command(flatten)]
    sets: SetArgs,

    /// Check signatures and weights only. `certified` is then no licence to act
    #[arg(long, env = "QUORATE_STATELESS", conflicts_with = "state")]
    stateless: bool,

    /// Keep the ledger in this directory, and go on from what it holds, its sets included
    #[arg(long, value_name = "DIR", env = "QUORATE_STATE")]
    state: Option<PathBuf>,

    /// Where to listen. An address that other machines can reach needs a token
    #[arg(long, value_name = "ADDR", env = "QUORATE_LISTEN", default_value = "127.0.0.1:8700")]
    #[arg(value_parser = service::address)]
    listen: SocketAddr,

    #[command(flatten)]
    token: TokenArgs,

    /// Answer 429 if more than this many certificates of other requests would be verified before a request's last
    #[arg(long, value_name = "N", env = "QUORATE_QUEUE", default_value_t = QUEUE_CERTIFICATES)]
    queue: usize,

    /// Connections to serve at once. Further ones get health checks and 429
    #[arg(long, value_name = "N", env = "QUORATE_MAX_CONNECTIONS", default_value_t = MAX_CONNECTIONS)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=1 << 20))]
    max_connections: usize,

    #[command(flatten)]
    engine: EngineArgs,

    #[command(flatten)]
    cluster: MemberArgs,

    /// How many NATS servers keep each stream, if the streams are yet to be made
    #[arg(long, value_name = "N", env = "QUORATE_NATS_REPLICAS", default_value_t = 1, help_heading = "NATS")]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=5))]
    nats_replicas: u8,

    /// Let a ledger whose streams are gone keep its state and follow these from their start
    #[arg(long, env = "QUORATE_NEW_STREAMS", requires = "nats", help_heading = "NATS")]
    new_streams: bool,
}

pub fn run(args: Args) -> Result<Status> {
    let keeping = match args.state {
        Some(directory) => Keeping::Directory(directory),
        None if args.stateless => Keeping::Stateless,
        // A ledger in memory would forget its conflicts at a restart, and then call a rival final.
        None => bail!("give --state DIR to keep a ledger, or --stateless to check only signatures and weights"),
    };
    service::log(tracing::Level::INFO);
    service::block_on(async {
        let stop = service::stop_signal()?;
        let mut listener = args.token.bind(args.listen)?;
        listener.max_connections = args.max_connections;
        let member = (!args.cluster.nats.nats.is_empty()).then(|| args.cluster.member()).transpose()?;
        let server = Server {
            validators: args.sets.validators,
            engine: Options { backend: args.engine.backend, threads: args.engine.threads },
            keeping,
            queue: args.queue,
            cluster: member.map(|member| ClusterLedger {
                member,
                replicas: args.nats_replicas.into(),
                new_streams: args.new_streams,
            }),
        };
        serve(listener, server, stop).await?;
        Ok(Status::Success)
    })
}
