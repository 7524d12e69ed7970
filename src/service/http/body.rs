//! Request bodies, in bounded memory and time.

use std::{
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use axum::{extract::Request, http::header};
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::{Instant, timeout, timeout_at};

use super::{
    clients::{Client, Holding, Quota},
    problem::Problem,
};
use crate::protocol::limits::{CLIENT_BYTES_A_SECOND, CLIENT_PATIENCE, REQUEST_MEMORY_BYTES};

/// How long a client may take to send or receive this many bytes.
pub(super) fn allowance(bytes: usize) -> Duration {
    CLIENT_PATIENCE + Duration::from_secs_f64(bytes as f64 / CLIENT_BYTES_A_SECOND as f64)
}

/// The memory that all requests share.
pub(super) struct Memory(Quota);

/// What one request is using, returned when dropped.
pub(super) struct Share {
    holding: Holding,
    bytes: usize,
}

impl Memory {
    pub fn new() -> Self {
        Self(Quota::new(REQUEST_MEMORY_BYTES))
    }

    pub fn share(&self, client: Client) -> Share {
        Share { holding: self.0.open(client), bytes: 0 }
    }

    /// Reads a body of at most `limit` bytes. Memory is counted as bytes arrive, so a declared length holds none.
    pub async fn read(&self, request: Request, limit: usize) -> Result<(Bytes, Share), Problem> {
        if request.headers().get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            return Err(Problem::Encoded);
        }
        let too_large = Problem::TooLarge { limit, unit: "bytes" };
        let mut share = self.share(*request.extensions().get().expect("the listener names each request's client"));
        let mut body = request.into_body();
        let start = Instant::now();
        match usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX) {
            declared if declared > limit => return Err(too_large),
            declared if !share.holding.could_hold(declared.saturating_sub(Share::FREE)) => return Err(Problem::Busy),
            _ => {}
        }
        let mut read = Vec::new();
        loop {
            // Bytes already sent buy no right to fall silent.
            let deadline = (start + allowance(read.len())).min(Instant::now() + CLIENT_PATIENCE);
            let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(|_| Problem::Slow)? else { break };
            let data = frame.map_err(Problem::bad_request)?.into_data().unwrap_or_default();
            if read.len() + data.len() > limit {
                return Err(too_large);
            }
            share.grow(data.len())?;
            read.extend_from_slice(&data);
        }
        Ok((read.into(), share))
    }
}

impl Share {
    /// This much is each connection's own, so large requests cannot keep out small ones.
    const FREE: usize = 128 << 10;

    /// Counts more bytes, unless there is no room for them.
    pub fn grow(&mut self, bytes: usize) -> Result<(), Problem> {
        self.bytes += bytes;
        self.holding.try_set(self.bytes.saturating_sub(Self::FREE)).then_some(()).ok_or(Problem::Busy)
    }

    /// Counts only these bytes from now on, until the last of them has been sent or the client is dropped.
    pub fn carry(mut self, mut answer: Vec<u8>) -> Bytes {
        answer.shrink_to_fit();
        self.holding.set(answer.len().saturating_sub(Self::FREE));
        struct Carried(Vec<u8>, #[expect(dead_code, reason = "it is held to be dropped")] Share);
        impl AsRef<[u8]> for Carried {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }
        Bytes::from_owner(Carried(answer, self))
    }
}

/// A body that goes on being read, and thrown away, for a while after it is dropped. Closing a socket on unread data
/// resets it, and a client that sends before it listens would see the reset instead of its refusal.
pub(super) struct Lingering(pub Option<Incoming>);

impl Body for Lingering {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        self.0.as_mut().map_or(Poll::Ready(None), |body| Pin::new(body).poll_frame(context))
    }

    fn size_hint(&self) -> SizeHint {
        self.0.as_ref().map(Body::size_hint).unwrap_or_default()
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        if let Some(mut body) = self.0.take().filter(|body| !body.is_end_stream()) {
            tokio::spawn(timeout(CLIENT_PATIENCE, async move { while let Some(Ok(_)) = body.frame().await {} }));
        }
    }
}
