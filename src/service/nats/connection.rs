//! Reaching a NATS server, and going on when it is away.

use std::{
    fmt::{self, Display},
    path::PathBuf,
    time::{Duration, Instant},
};

use async_nats::{Client, ConnectOptions, Event, ServerAddr};
use percent_encoding::percent_decode_str;

use crate::{
    formats::read_secret,
    service::{ServiceError, error::Result, logs::throttled},
};

/// How long a process that is starting waits for JetStream, which answers nothing while it elects a leader.
const ELECTION: Duration = Duration::from_secs(30);

/// Where a cluster is, and how to be let in.
#[derive(Clone)]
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

/// Shows each server without its credentials.
impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { servers, prefix, credentials, authority, identity } = self;
        let address = |server: &ServerAddr| format!("{}://{}:{}", server.scheme(), server.host(), server.port());
        f.debug_struct("Connection")
            .field("servers", &Vec::from_iter(servers.iter().map(address)))
            .field("prefix", prefix)
            .field("credentials", credentials)
            .field("authority", authority)
            .field("identity", identity)
            .finish()
    }
}

impl Connection {
    /// Reads URLs with commas between them, for [`Connection::servers`]. An error quotes none of them.
    pub fn parse_servers(urls: &str) -> Result<Vec<ServerAddr>> {
        let mut servers: Vec<ServerAddr> = Vec::new();
        for (number, url) in (1..).zip(urls.split(',')) {
            let refuse = || ServiceError::Url { number };
            let server: ServerAddr = url.trim().parse().map_err(|_| refuse())?;
            // A password is cut at a `/`, `?`, `#` or comma. Its start would be taken for a host, and be looked up.
            let parts = server.clone().into_inner();
            let is_cut = parts.path().contains('@') || parts.query().is_some() || parts.fragment().is_some();
            let is_split = server.has_user_pass() && servers.first().is_some_and(|first| !first.has_user_pass());
            if is_cut || is_split || server.host().is_empty() {
                return Err(refuse());
            }
            servers.push(server);
        }
        Ok(servers)
    }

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
            let mut text = read_secret(path).map_err(unreadable)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_shows_no_password_or_token() {
        let servers = Connection::parse_servers("nats://user:secret@one:1,tls://secret@two").unwrap();
        let connection = Connection { servers, prefix: "p".into(), credentials: None, authority: None, identity: None };
        let shown = format!("{connection:?}");
        assert!(shown.contains("[\"nats://one:1\", \"tls://two:4222\"]") && !shown.contains("secret"), "{shown}");
    }

    #[test]
    fn a_password_that_is_not_percent_encoded_is_never_taken_for_a_host() {
        for password in ["12/34", "12?34", "12#34", "12,34"] {
            assert!(Connection::parse_servers(&format!("nats://user:{password}@host")).is_err(), "{password}");
        }
    }
}
