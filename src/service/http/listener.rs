//! Connections: how many, how slow, and how they end.

use std::{
    convert::Infallible,
    net::SocketAddr,
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Router, extract::Request};
use hyper::{
    body::{Body, Incoming},
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use prometheus_client::metrics::gauge::Gauge;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::Semaphore,
    time::{Instant, sleep, sleep_until},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    Token,
    body::{Lingering, allowance},
    clients::{Client, Quota},
    stall::Impatient,
};
use crate::{
    protocol::limits::{CLIENT_PATIENCE, MAX_CONNECTIONS, MAX_HEADER_BYTES},
    service::{ServiceError, lock, logs::throttled},
};

/// Connections past the limit that are still accepted, for one health check or one refusal each.
const SPARE_CONNECTIONS: usize = 256;

/// How long a spare connection may take to send its headers.
const SPARE_PATIENCE: Duration = Duration::from_secs(1);

/// How long a connection is kept for its next request.
const KEEP_ALIVE: Duration = Duration::from_secs(20);

/// Each connection's send buffer. In one of megabytes, a slow reader's progress would show too late to tell it from none.
const SEND_BUFFER_BYTES: u32 = 256 << 10;

/// Marks a request that came by a spare connection.
#[derive(Clone, Copy)]
pub(super) struct Spare;

/// A bound address, with the rules for its clients.
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    pub(super) token: Option<Token>,
    /// The connections that are served at once.
    pub max_connections: usize,
}

impl Listener {
    /// Binds `address`, which must be a loopback address unless there is a token. Call it inside the runtime.
    pub fn bind(address: SocketAddr, token: Option<Token>) -> Result<Self, ServiceError> {
        if token.is_none() && !address.ip().to_canonical().is_loopback() {
            return Err(ServiceError::Exposed { address });
        }
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(cfg!(unix))?;
            socket.set_send_buffer_size(SEND_BUFFER_BYTES)?;
            socket.bind(address)?;
            // A burst of clients that overflowed the usual backlog of 128 would stall for a second or more.
            socket.listen(4096)
        };
        let socket = bind().map_err(|source| ServiceError::Listen { address, source })?;
        Ok(Self { socket, token, max_connections: MAX_CONNECTIONS })
    }

    /// The address, with the port that the system chose if it was 0.
    pub fn address(&self) -> SocketAddr {
        self.socket.local_addr().expect("a bound socket has an address")
    }

    /// Serves until `draining` is cancelled and the requests then under way have been answered.
    pub(super) async fn serve(self, router: Router, draining: CancellationToken, open: Gauge) {
        tracing::info!(address = %self.address(), "listening");
        let seats = Quota::new(self.max_connections);
        let all = Arc::new(Semaphore::new(self.max_connections + SPARE_CONNECTIONS));
        let served = TaskTracker::new();
        let accept = async {
            while let Ok(place) = all.clone().acquire_owned().await {
                let (stream, client) = match self.socket.accept().await {
                    Ok((stream, peer)) => (stream, Client::from(peer.ip())),
                    Err(error) => {
                        throttled!(%error, "cannot accept a connection");
                        sleep(Duration::from_millis(50)).await;
                        continue;
                    }
                };
                let mut seat = seats.open(client);
                let is_seated = !draining.is_cancelled() && seat.try_set(1);
                let seat = is_seated.then(|| (seat, served.token()));
                let (router, draining, open) = (router.clone(), draining.clone(), open.clone());
                tokio::spawn(async move {
                    open.inc();
                    converse(stream, client, router, seat.is_none(), draining).await;
                    open.dec();
                    drop((seat, place));
                });
            }
        };
        let drained = async {
            draining.cancelled().await;
            served.close();
            served.wait().await;
        };
        tokio::select! { () = accept => {}, () = drained => {} }
    }
}

/// Serves one connection, and drops it if the client is slow to send its headers or to read an answer.
async fn converse(stream: TcpStream, client: Client, router: Router, spare: bool, draining: CancellationToken) {
    // Without this, an answer's last packet waits for the acknowledgement of the one before.
    let _ = stream.set_nodelay(true);
    // There is no deadline while the server works on a request.
    let deadline = Arc::new(Mutex::new(Some(Instant::now() + if spare { SPARE_PATIENCE } else { CLIENT_PATIENCE })));
    let router = TowerToHyperService::new(router);
    let answer = |request: Request<Incoming>| {
        let mut request = request.map(|body| Lingering(Some(body)));
        request.extensions_mut().insert(client);
        if spare {
            request.extensions_mut().insert(Spare);
        }
        *lock(&deadline) = None;
        let (response, deadline) = (router.call(request), deadline.clone());
        async move {
            let response = response.await?;
            let idle = if spare { Duration::ZERO } else { KEEP_ALIVE };
            *lock(&deadline) = Some(Instant::now() + idle + allowance(response.size_hint().lower() as usize));
            Ok::<_, Infallible>(response)
        }
    };
    let mut builder = http1::Builder::new();
    builder.keep_alive(!spare).max_buf_size(MAX_HEADER_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(Impatient::new(stream)), service_fn(answer)));
    let mut closing = spare;
    loop {
        let (now, due) = (Instant::now(), *lock(&deadline));
        if due.is_some_and(|due| due <= now) {
            return;
        }
        tokio::select! {
            _ = &mut connection => return,
            () = sleep_until(due.unwrap_or(now + CLIENT_PATIENCE).min(now + CLIENT_PATIENCE)) => {}
            () = draining.cancelled(), if !closing => {
                connection.as_mut().graceful_shutdown();
                closing = true;
            }
        }
    }
}
