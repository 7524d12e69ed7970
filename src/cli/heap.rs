//! Keeps the memory that one batch frees for the next.

/// By default glibc gives the top of its heap back once 128 KiB of it are free, so each small batch would pay for a
/// hundred page faults again. These are within the values that glibc arrives at by itself after one large batch.
pub fn keep_freed_memory() {
    // SAFETY: `mallopt` takes any values, and changes only how later calls are served.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 8 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 16 << 20);
    }
}
