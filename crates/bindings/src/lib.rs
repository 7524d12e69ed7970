//! What the Python package and the C library share.
//!
//! Both are guests in a process that may fork, or call them on a small stack. Both choose a scheme at run time, and
//! answer with one line for each certificate. No verdict is decided here.

pub mod certificates;
pub mod claims;

mod fork;
mod pool;

pub use fork::ThisProcess;
pub use pool::{Pool, ThreadsError};

/// Runs `work` on the calling thread, on a stack of its own if the thread's is nearly used up or was small to begin with.
pub fn with_enough_stack<T>(work: impl FnOnce() -> T) -> T {
    // blst alone takes up to 144 KiB to add up points.
    const ENOUGH_BYTES: usize = 384 << 10;
    stacker::maybe_grow(ENOUGH_BYTES, pool::STACK_BYTES, work)
}
