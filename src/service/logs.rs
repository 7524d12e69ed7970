//! Logging that clients cannot flood.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use super::lock;

/// Lets one event a second through, and counts the rest.
pub(super) struct Throttle(Mutex<(Option<Instant>, u64)>);

impl Throttle {
    pub const fn new() -> Self {
        Self(Mutex::new((None, 0)))
    }

    /// If this event may be logged, the number that were held back before it.
    pub fn admit(&self, now: Instant) -> Option<u64> {
        let (last, suppressed) = &mut *lock(&self.0);
        if last.is_some_and(|last| now.duration_since(last) < Duration::from_secs(1)) {
            *suppressed += 1;
            return None;
        }
        *last = Some(now);
        Some(std::mem::take(suppressed))
    }
}

/// `tracing::warn!`, at most once a second for each place that uses it.
macro_rules! throttled {
    ($($event:tt)*) => {{
        static THROTTLE: $crate::service::logs::Throttle = $crate::service::logs::Throttle::new();
        if let Some(suppressed) = THROTTLE.admit(std::time::Instant::now()) {
            tracing::warn!(suppressed, $($event)*);
        }
    }};
}
pub(super) use throttled;

/// Logs what an operator should know of the sets in a process's own files.
pub(super) fn log_warnings(sets: &crate::bls::Sets) {
    for warning in sets.warnings() {
        tracing::warn!("{warning}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn held_back_events_are_counted_in_the_next_that_passes() {
        let (throttle, start) = (Throttle::new(), Instant::now());
        let admitted = [0, 10, 999, 1000, 1500, 9000].map(|ms| throttle.admit(start + Duration::from_millis(ms)));
        assert_eq!(admitted, [Some(0), None, None, Some(2), None, Some(1)]);
    }
}
