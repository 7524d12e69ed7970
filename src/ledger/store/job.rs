//! Work that is taken off the ledger's thread.
//!
//! It gets a thread of its own: in the engine's pool it would wait behind a whole batch of signatures.

use std::{
    io,
    panic::resume_unwind,
    thread::{Builder, JoinHandle},
};

/// Work that is under way. Dropping it waits for its end, so that none outlives the lock on its files.
pub struct Job<T>(Option<JoinHandle<T>>);

impl<T: Send + 'static> Job<T> {
    pub fn start(name: &str, work: impl FnOnce() -> T + Send + 'static) -> io::Result<Self> {
        Builder::new().name(name.into()).spawn(work).map(|thread| Self(Some(thread)))
    }

    pub fn is_finished(&self) -> bool {
        self.0.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub fn wait(mut self) -> T {
        self.0.take().expect("only this and dropping take it").join().unwrap_or_else(|panic| resume_unwind(panic))
    }
}

impl<T> Drop for Job<T> {
    fn drop(&mut self) {
        drop(self.0.take().map(JoinHandle::join));
    }
}
