//! Runs work without the GIL, and so that Ctrl-C need not wait for it.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    time::Duration,
};

use pyo3::prelude::*;
use quorate_bindings::{Pool, with_enough_stack};

use crate::errors::Raise;

/// How often a waiting thread lets Python handle its signals.
const POLL: Duration = Duration::from_millis(50);

/// Tells a job that nobody waits for it any longer.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// Ends such a job by unwinding, which works from a callback that cannot fail, and prints nothing.
    pub fn check(&self) {
        if self.0.load(Ordering::Relaxed) {
            resume_unwind(Box::new(()));
        }
    }
}

/// Runs work that takes a moment on the calling thread, which spares the cost of waking another.
pub fn brief<T: Send>(py: Python, work: impl FnOnce() -> T + Send) -> T {
    py.detach(|| with_enough_stack(work))
}

/// Runs work of any length on the pool. If a signal handler raises, the work is left behind to end by itself, so it must
/// change nothing that the caller can see.
pub fn long<T: Send + 'static>(py: Python, pool: &Pool, work: impl FnOnce(&Stop) -> T + Send + 'static) -> PyResult<T> {
    py.check_signals()?;
    let stop = Stop::default();
    let (sender, mut receiver) = mpsc::sync_channel(1);
    let job = {
        let stop = stop.clone();
        move || drop(sender.send(catch_unwind(AssertUnwindSafe(|| work(&stop)))))
    };
    pool.threads().map_err(Raise::raise)?.spawn(job);
    loop {
        // Only a unique reference to a receiver is `Send`.
        let receiver = &mut receiver;
        if let Ok(outcome) = py.detach(move || receiver.recv_timeout(POLL)) {
            return Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic)));
        }
        if let Err(interrupt) = py.check_signals() {
            stop.0.store(true, Ordering::Relaxed);
            pool.start_afresh();
            return Err(interrupt);
        }
    }
}

/// Like [`long`], for work that reads Python's objects. They come back to be released here: on another thread, that takes
/// a lock of PyO3's, which a fork could leave held.
pub fn long_over<I: Send + 'static, T: Send + 'static>(
    py: Python,
    pool: &Pool,
    input: I,
    work: impl FnOnce(&I, &Stop) -> T + Send + 'static,
) -> PyResult<T> {
    let (output, _input) = long(py, pool, move |stop| (work(&input, stop), input))?;
    Ok(output)
}
