//! Tells a forked child from its parent, none of whose other threads it has.

use std::{
    mem,
    sync::atomic::{AtomicU64, Ordering},
};

/// Grows in each child. A process id would not do, since a descendant may get an ancestor's.
static GENERATION: AtomicU64 = AtomicU64::new(0);

#[cfg(unix)]
fn count_forks() {
    use std::sync::atomic::AtomicBool;

    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }

    // Not a `Once`, which a fork could leave locked. Counting a fork twice does no harm.
    static IS_COUNTING: AtomicBool = AtomicBool::new(false);
    if !IS_COUNTING.load(Ordering::Acquire) {
        // SAFETY: the handler only adds to an atomic, which is safe in a forked child.
        let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        assert_eq!(status, 0, "there is no memory for a fork handler");
        IS_COUNTING.store(true, Ordering::Release);
    }
}

/// A value that has threads, locks or files of its own. A forked child can neither use it nor drop it.
pub struct ThisProcess<T> {
    generation: u64,
    /// `None` only while it is dropped.
    value: Option<T>,
}

impl<T> ThisProcess<T> {
    /// Ties a value to the calling process.
    pub fn new(value: T) -> Self {
        #[cfg(unix)]
        count_forks();
        Self { generation: GENERATION.load(Ordering::Relaxed), value: Some(value) }
    }

    /// The value, unless it was made before a fork.
    pub fn get(&self) -> Option<&T> {
        self.value.as_ref().filter(|_| self.generation == GENERATION.load(Ordering::Relaxed))
    }
}

impl<T> Drop for ThisProcess<T> {
    fn drop(&mut self) {
        if self.get().is_none() {
            mem::forget(self.value.take());
        }
    }
}
