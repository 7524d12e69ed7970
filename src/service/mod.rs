//! The engine, the aggregator and the ledger as a service: over HTTP on one machine, over NATS JetStream on many.
//!
//! Async code only moves bytes. Parsing, verification and the ledger run on threads of their own.

mod batches;
mod error;
mod foreign;
mod http;
mod logs;
mod metrics;
pub mod nats;
mod pipeline;
mod process;
mod server;
mod state;
mod votes;

use std::sync::{Mutex, MutexGuard};

pub use error::ServiceError;
pub use http::{Listener, Token};
pub use server::{Server, serve};
pub use state::Keeping;

/// A panic under a lock leaves its data in doubt, so it spreads to whoever comes next, and the process stops.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("another thread panicked under this lock")
}

/// Runs `work` off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(answer) => answer,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}
