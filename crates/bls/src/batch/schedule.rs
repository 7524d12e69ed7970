//! Decides whose turn the next batch is and how large it may be, from how long the last ones took.
//!
//! A batch's time cannot be split among its inputs, and failing ones may cost many times what good ones do. So
//! requests that are suspect, because many of their inputs have failed, take turns with the others. Their turns are
//! measured in time, and the cost of their failures falls on them.

use std::time::{Duration, Instant};

use super::Policy;

/// Time never holds an ordinary batch below this size, at which it starts.
const SMALLEST_BATCH: usize = 256;

/// Nor a batch of suspects below this.
const SMALLEST_SUSPECT_BATCH: usize = 16;

/// The suspects' turn after a short batch of others.
const SHORTEST_TURN: Duration = Duration::from_millis(20);

/// While suspects are alone their turns double, up to this: the wait of whoever comes next.
const LONGEST_TURN_ALONE: Duration = Duration::from_millis(200);

/// For this long after a suspect was seen, each request must show what it holds before it gets a large share.
const WARINESS: Duration = Duration::from_secs(10);

/// The share that it gets first.
const TRIAL_SHARE: usize = 256;

/// Each later share is at most this many times what it has had.
const TRIAL_GROWTH: usize = 3;

/// How many requests of each kind are waiting.
#[derive(Clone, Copy)]
pub(super) struct Waiting {
    pub suspects: usize,
    pub others: usize,
}

/// The terms of one batch.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub for_suspects: bool,
    pub limit: usize,
    wary: bool,
}

impl Turn {
    /// The most that a request may have, of which earlier batches have `taken` this much.
    pub fn largest_share(self, taken: usize) -> usize {
        if self.wary { taken.saturating_mul(TRIAL_GROWTH).max(TRIAL_SHARE) } else { usize::MAX }
    }
}

/// A batch that has ended.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub size: usize,
    pub time: Duration,
    pub ended: Instant,
    /// The number of requests that had a share.
    pub requests: usize,
}

impl Timing {
    /// The size of a batch like this one that would take `time`.
    fn fitting(self, time: Duration) -> usize {
        // The cast saturates, also if no time was measured.
        (self.size as f64 * time.div_duration_f64(self.time)) as usize
    }
}

pub(super) struct Schedule {
    largest: usize,
    batch_time: Option<Duration>,
    /// The size of an ordinary batch that would last `batch_time`.
    fitting: usize,
    /// The last batch, if it was an ordinary one.
    ordinary: Option<Timing>,
    /// The last batch that held a suspect.
    suspect: Option<Timing>,
    /// The length of the suspects' last turn.
    suspects_time: Duration,
}

impl Schedule {
    pub fn new<I, O>(policy: &Policy<I, O>) -> Self {
        Self {
            largest: policy.batch_size.max(1),
            batch_time: policy.batch_time,
            fitting: if policy.batch_time.is_some() { SMALLEST_BATCH } else { usize::MAX },
            ordinary: None,
            suspect: None,
            suspects_time: SHORTEST_TURN,
        }
    }

    /// The size of a full batch of ordinary requests.
    pub fn limit(&self) -> usize {
        self.fitting.min(self.largest)
    }

    pub fn next_turn(&mut self, waiting: Waiting, now: Instant) -> Turn {
        let ordinary = self.ordinary.take();
        let for_suspects = waiting.others == 0 || (waiting.suspects > 0 && ordinary.is_some());
        let Some(suspect) = self.suspect else { return Turn { for_suspects, limit: self.limit(), wary: false } };
        if !for_suspects {
            let wary = now.saturating_duration_since(suspect.ended) < WARINESS;
            return Turn { for_suspects, limit: self.limit(), wary };
        }
        self.suspects_time = match ordinary {
            // Each suspect gets the time that each of the others had, and all together no more than those did.
            Some(others) => {
                let ratio = waiting.suspects as f64 / others.requests.max(1) as f64;
                others.time.mul_f64(ratio.min(1.0)).max(SHORTEST_TURN)
            }
            None => self.suspects_time.saturating_mul(2).min(LONGEST_TURN_ALONE),
        };
        let limit = suspect.fitting(self.suspects_time).max(SMALLEST_SUSPECT_BATCH).min(self.limit());
        Turn { for_suspects, limit, wary: false }
    }

    /// Learns from a batch. `found_suspect` tells whether any of its requests is suspect now.
    pub fn record(&mut self, turn: Turn, timing: Timing, found_suspect: bool) {
        if found_suspect {
            self.suspect = Some(timing);
        }
        if turn.for_suspects {
            return;
        }
        self.ordinary = Some(timing);
        if let Some(batch_time) = self.batch_time {
            let fitting = timing.fitting(batch_time);
            // A short batch has a large share of fixed costs, so it says too little to lower the limit.
            if fitting > self.fitting || timing.time > batch_time / 2 {
                self.fitting = fitting.max(SMALLEST_BATCH);
            }
        }
    }
}
