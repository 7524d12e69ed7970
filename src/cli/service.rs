//! What `serve`, `worker` and `submit` share: the runtime, logs, signals and arguments.

use std::{
    env, io,
    net::{SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result};
use quorate::{
    formats::read_secret,
    service::{
        Listener, Token,
        nats::{Connection, Member},
    },
};
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

/// Lets the environment give the flags that these commands share with the others.
pub fn from_environment(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "validators" => argument.env("QUORATE_VALIDATORS"),
        "threads" => argument.env("QUORATE_THREADS"),
        "backend" => argument.env("QUORATE_BACKEND"),
        _ => argument,
    }
}

/// Logs Quorate's own events from `level` up, as JSON Lines on standard error.
pub fn log(level: Level) {
    let lines = fmt::layer().json().flatten_event(true).with_target(false).with_writer(io::stderr);
    let own = Targets::new().with_target("quorate", level);
    tracing_subscriber::registry().with(lines.log_internal_errors(false).with_filter(own)).init();
}

/// Runs `work` to its end. One thread moves the bytes for many that verify; large machines get a few more.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = match std::thread::available_parallelism().map_or(0, |cores| cores.get() / 8) {
        0 => tokio::runtime::Builder::new_current_thread().enable_all().build(),
        threads => tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
    }?;
    let answer = runtime.block_on(work);
    runtime.shutdown_timeout(Duration::from_secs(5));
    answer
}

/// Completes at SIGTERM or SIGINT, which from this call on no longer end the process at once.
#[cfg(unix)]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
}

/// Completes at Ctrl-C.
#[cfg(not(unix))]
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

/// Parses `HOST:PORT`.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let found = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    found.ok_or_else(|| "give a host and a port, such as 127.0.0.1:8700".into())
}

// `--token-file`.
#[derive(clap::Args)]
pub struct TokenArgs {
    /// A file with the bearer token that clients must send; or put the token itself in QUORATE_TOKEN
    #[arg(long, value_name = "FILE", env = "QUORATE_TOKEN_FILE")]
    token_file: Option<PathBuf>,
}

impl TokenArgs {
    pub fn bind(&self, address: SocketAddr) -> Result<Listener> {
        let token = match &self.token_file {
            Some(path) => Some(read_secret(path).with_context(|| format!("cannot read {}", path.display()))?),
            None => env::var_os("QUORATE_TOKEN").map(|token| token.to_string_lossy().into_owned().into()),
        };
        Ok(Listener::bind(address, token.map(|token| Token::new(&token)).transpose()?)?)
    }
}

// `--nats` and how to be let in.
#[derive(clap::Args)]
#[command(next_help_heading = "NATS")]
pub struct NatsArgs {
    /// NATS servers, as nats://HOST:PORT or tls://HOST:PORT with commas between; the first may carry USER:PASSWORD@ or TOKEN@
    #[arg(long, value_name = "URL", env = "QUORATE_NATS", hide_env_values = true)]
    // Taken as text, because the argument parser's errors would quote a password.
    #[arg(required = true)]
    pub nats: Vec<String>,

    /// What the names of the cluster's streams and subjects start with
    #[arg(long, value_name = "NAME", env = "QUORATE_NATS_PREFIX", default_value = "quorate")]
    nats_prefix: String,

    /// A NATS credentials file
    #[arg(long, value_name = "FILE", env = "QUORATE_NATS_CREDS")]
    nats_creds: Option<PathBuf>,

    /// Require TLS, and trust this certificate authority
    #[arg(long, value_name = "FILE", env = "QUORATE_NATS_CA")]
    nats_ca: Option<PathBuf>,

    /// Require TLS, and present this client certificate
    #[arg(long, value_name = "FILE", env = "QUORATE_NATS_CERT", requires = "nats_cert_key")]
    nats_cert: Option<PathBuf>,

    /// The key of that certificate
    #[arg(long, value_name = "FILE", env = "QUORATE_NATS_CERT_KEY", requires = "nats_cert")]
    nats_cert_key: Option<PathBuf>,
}

impl NatsArgs {
    pub fn connection(self) -> Result<Connection> {
        Ok(Connection {
            servers: Connection::parse_servers(&self.nats.join(","))?,
            prefix: self.nats_prefix,
            credentials: self.nats_creds,
            authority: self.nats_ca,
            identity: self.nats_cert.zip(self.nats_cert_key),
        })
    }
}

// What a worker or a ledger needs beside `--nats`.
#[derive(clap::Args)]
#[command(next_help_heading = "NATS")]
pub struct MemberArgs {
    #[command(flatten)]
    pub nats: NatsArgs,

    /// The secret that the cluster's workers and ledgers share; its first ledger makes it [default: ~/.config/quorate/cluster.key]
    #[arg(long, value_name = "FILE", env = "QUORATE_CLUSTER_KEY")]
    cluster_key: Option<PathBuf>,
}

impl MemberArgs {
    pub fn member(self) -> Result<Member> {
        let key_file = self.cluster_key.or_else(|| in_home("cluster.key"));
        let key_file = key_file.context("there is no home directory; give --cluster-key")?;
        Ok(Member { connection: self.nats.connection()?, key_file })
    }
}

/// A path in this user's directory of Quorate's settings.
pub fn in_home(name: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(".config/quorate").join(name))
}
