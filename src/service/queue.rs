//! A queue of requests from which batches are cut fairly: each request gets an equal share of each batch, so its wait
//! depends on how many others there are and hardly on how large they are.

use std::{
    sync::{Condvar, Mutex},
    time::Instant,
    vec,
};

use super::lock;

/// One request, part-way through verification.
pub(super) struct Job<I, T> {
    /// The inputs that no batch has taken yet.
    pub inputs: vec::IntoIter<I>,
    /// When it was queued, until a batch first takes from it.
    pub waiting_since: Option<Instant>,
    pub ticket: T,
}

/// The side of the queue that requests enter by. One thread takes them out and works on them.
pub(super) struct Queue<I, T> {
    state: Mutex<State<I, T>>,
    arrival: Condvar,
    capacity: usize,
}

struct State<I, T> {
    arrived: Vec<Job<I, T>>,
    /// The unverified inputs of each job that has not been finished.
    sizes: Vec<usize>,
    closed: bool,
}

impl<I, T> Queue<I, T> {
    /// A queue that refuses a request if more than `capacity` inputs of others would be verified before its last.
    pub fn new(capacity: usize) -> Self {
        let state = State { arrived: Vec::new(), sizes: Vec::new(), closed: false };
        Self { state: Mutex::new(state), arrival: Condvar::new(), capacity }
    }

    /// Queues a request, unless it would wait too long.
    #[must_use]
    pub fn offer(&self, inputs: Vec<I>, ticket: T) -> bool {
        let mut state = lock(&self.state);
        if state.closed || state.sizes.iter().map(|&size| size.min(inputs.len())).sum::<usize>() > self.capacity {
            return false;
        }
        // Waking costs a system call, and the taker waits only while there is no job at all.
        if state.sizes.is_empty() {
            self.arrival.notify_one();
        }
        state.sizes.push(inputs.len());
        state.arrived.push(Job { inputs: inputs.into_iter(), waiting_since: Some(Instant::now()), ticket });
        true
    }

    /// The inputs that are waiting or being verified.
    pub fn depth(&self) -> usize {
        lock(&self.state).sizes.iter().sum()
    }

    /// Adds new arrivals to the jobs in hand, and waits if there are none at all. False once the queue is closed.
    pub fn refill(&self, jobs: &mut Vec<Job<I, T>>) -> bool {
        let mut state = lock(&self.state);
        state.sizes = jobs.iter().chain(&state.arrived).map(|job| job.inputs.len()).collect();
        let idle = |state: &mut State<I, T>| state.sizes.is_empty() && !state.closed;
        let mut state = self.arrival.wait_while(state, idle).expect("no thread panics under this lock");
        jobs.append(&mut state.arrived);
        !state.closed
    }

    /// Refuses all further requests, and ends [`Queue::refill`]'s wait.
    pub fn close(&self) {
        lock(&self.state).closed = true;
        self.arrival.notify_one();
    }
}

/// Takes about `limit` inputs, and tells how many came from each job. What a small job leaves goes to the larger ones.
pub(super) fn cut<I, T>(jobs: &mut [Job<I, T>], limit: usize) -> (Vec<I>, Vec<usize>) {
    jobs.sort_by_key(|job| job.inputs.len());
    let (mut batch, mut shares, count) = (Vec::new(), Vec::new(), jobs.len());
    for (served, job) in jobs.iter_mut().enumerate() {
        let share = (limit.saturating_sub(batch.len()) / (count - served)).max(1).min(job.inputs.len());
        batch.extend(job.inputs.by_ref().take(share));
        shares.push(share);
    }
    (batch, shares)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_request_takes_only_what_the_others_leave() {
        let (queue, mut jobs) = (Queue::new(1000), Vec::new());
        for (name, size) in [('h', 100_000), ('m', 60), ('s', 1)] {
            assert!(queue.offer(vec![name; size], name));
        }
        assert!(queue.refill(&mut jobs));
        let (batch, shares) = cut(&mut jobs, 101);
        assert_eq!(shares, [1, 50, 50]);
        assert_eq!(batch, [vec!['s'], vec!['m'; 50], vec!['h'; 50]].concat());
        assert_eq!(cut(&mut jobs[1..], 101).1, [10, 91]);
    }

    #[test]
    fn a_request_is_refused_by_the_work_ahead_of_its_own_end() {
        let (queue, mut jobs) = (Queue::new(100), Vec::new());
        assert!(queue.offer(vec![(); 5000], ()), "an idle queue takes any request");
        assert!(!queue.offer(vec![(); 101], ()));
        assert!(queue.offer(vec![(); 100], ()));
        assert!(!queue.offer(vec![(); 51], ()));
        assert!(queue.offer(vec![(); 50], ()));
        assert!(queue.refill(&mut jobs));
        assert_eq!(queue.depth(), 5150);
        jobs.truncate(1);
        assert!(queue.refill(&mut jobs) && queue.offer(vec![(); 100], ()), "finished jobs make room");
    }
}
