//! Reaching a NATS server, and going on when it is away.

use std::{
    fmt::Display,
    path::PathBuf,
    time::{Duration, Instant},
};

use async_nats::{Client, ConnectOptions, Event, ServerAddr};
use percent_encoding::percent_decode_str;
use zeroize::Zeroizing;

use crate::service::{ServiceError, error::Result, logs::throttled};

/// How long a process that is starting waits for JetStream, which answers nothing while it elects a leader.
const ELECTION: Duration = Duration::from_secs(30);

/// Where a cluster is, and how to be let in.
#[derive(Clone, Debug)]
pub struct Connection {
    /// The servers. The first one's address may carry `user:password@` or `token@`. With `tls://`, TLS is required.
    pub servers: Vec<ServerAddr>,
    /// What the names of the streams and subjects start with. One server can carry a cluster for each prefix.
    pub prefix: String,
    /// A credentials file: a user's JWT and seed.
    pub credentials: Option<PathBuf>,
    /// The certificate authority to trust in place of the system's. It makes TLS required.
    pub authority: Option<PathBuf>,
    /// A client certificate and its key. They make TLS required.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Connection {
    /// Fails if no server can be reached now. Later losses of the connection are repaired without limit.
    pub(super) async fn open(&self, inbox: &str) -> Result<Client> {
        let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        if !(1..=32).contains(&self.prefix.len()) || !self.prefix.bytes().all(allowed) {
            return Err(ServiceError::Prefix);
        }
        let mut options = ConnectOptions::new().name("quorate").ping_interval(Duration::from_secs(10));
        options = options.custom_inbox_prefix(inbox).event_callback(async |event| match event {
            Event::Connected => tracing::info!("connected to NATS"),
            event => throttled!(%event, "NATS"),
        });
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        options = match self.servers.first().map(|server| (server.username(), server.password())) {
            Some((Some(user), Some(password))) => options.user_and_password(decode(user), decode(password)),
            Some((Some(token), None)) => options.token(decode(token)),
            _ => options,
        };
        if let Some(path) = &self.credentials {
            let unreadable = |source| ServiceError::Io { path: path.clone(), source };
            let mut text = Zeroizing::new(tokio::fs::read_to_string(path).await.map_err(unreadable)?);
            // The client's parser needs a final newline, which stores of secrets often drop.
            text.push('\n');
            options = options.credentials(&text).map_err(unreadable)?;
        }
        if let Some(path) = &self.authority {
            options = options.add_root_certificates(path.clone()).require_tls(true);
        }
        if let Some((certificate, key)) = &self.identity {
            options = options.add_client_certificate(certificate.clone(), key.clone()).require_tls(true);
        }
        options.connect(&self.servers[..]).await.map_err(failed_to("connect"))
    }
}

fn failed_to<E: Display>(action: &'static str) -> impl Fn(E) -> ServiceError {
    move |error| ServiceError::Nats { action, cause: error.to_string() }
}

/// Logs a failure that will be tried again, and waits a little.
pub(super) async fn back_off(action: &'static str, error: String) {
    throttled!(action, error, "NATS request failed; trying again");
    tokio::time::sleep(Duration::from_millis(250)).await;
}

/// Repeats a request for as long as an election may last.
pub(super) async fn attempt<T, E: Display, F: Future<Output = std::result::Result<T, E>>>(
    action: &'static str,
    mut request: impl FnMut() -> F,
) -> Result<T> {
    let start = Instant::now();
    loop {
        match request().await.map_err(|error| error.to_string()) {
            Err(error) if start.elapsed() < ELECTION => back_off(action, error).await,
            answer => return answer.map_err(failed_to(action)),
        }
    }
}

/// Repeats a request until it succeeds.
pub(super) async fn persist<T, E: Display, F: Future<Output = std::result::Result<T, E>>>(
    action: &'static str,
    mut request: impl FnMut() -> F,
) -> T {
    loop {
        match request().await.map_err(|error| error.to_string()) {
            Ok(answer) => return answer,
            Err(error) => back_off(action, error).await,
        }
    }
}
