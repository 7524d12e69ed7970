//! Worker threads that start when they are first needed, and again in a forked child.
//!
//! rayon's global pool cannot start again, so whatever may call rayon must run in a [`Pool`].

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use quorate::protocol::limits::MAX_THREADS;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use crate::ThisProcess;

/// Enough for an unoptimised build. Only the pages that are used take memory.
pub const STACK_BYTES: usize = 8 << 20;

/// No lock guards it, because a fork could leave one held.
type Slot = ArcSwapOption<ThisProcess<Arc<ThreadPool>>>;

static COMMON: Slot = Slot::const_empty();

/// Why there are no threads to work on.
#[derive(Debug, thiserror::Error)]
pub enum ThreadsError {
    /// More were asked for than the limit.
    #[error("there can be at most {MAX_THREADS} threads")]
    TooMany,
    /// The system refused them.
    #[error("cannot start threads: {0}")]
    Refused(#[from] ThreadPoolBuildError),
}

/// Clones share their threads, which end with the last of them.
#[derive(Clone)]
pub struct Pool {
    size: usize,
    own: Option<Arc<Slot>>,
}

impl Pool {
    /// A pool of `size` threads, or for 0 the process's common pool, which has a thread for each core.
    pub fn new(size: usize) -> Result<Self, ThreadsError> {
        if size > MAX_THREADS {
            return Err(ThreadsError::TooMany);
        }
        // Otherwise the first worker would set this up, under a lock that a fork could leave held.
        crossbeam::epoch::default_collector();
        Ok(Self { size, own: (size > 0).then(Arc::default) })
    }

    fn slot(&self) -> &Slot {
        self.own.as_deref().unwrap_or(&COMMON)
    }

    /// The running threads.
    pub fn threads(&self) -> Result<Arc<ThreadPool>, ThreadsError> {
        if let Some(running) = self.slot().load().as_deref().and_then(ThisProcess::get) {
            return Ok(running.clone());
        }
        // Callers that come at once each start threads. The last to finish keeps them, and the others' end after use.
        let builder = ThreadPoolBuilder::new().num_threads(self.size).stack_size(STACK_BYTES);
        let started = Arc::new(builder.thread_name(|number| format!("quorate-{number}")).build()?);
        self.slot().store(Some(Arc::new(ThisProcess::new(started.clone()))));
        Ok(started)
    }

    /// Runs `work` on one of the threads, and waits for it. A panic in any of its tasks goes on in the caller.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T, ThreadsError> {
        Ok(self.threads()?.install(work))
    }

    /// Leaves the running threads to finish what they have, so that later work does not wait behind it.
    pub fn start_afresh(&self) {
        self.slot().store(None);
    }
}
