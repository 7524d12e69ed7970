//! The side that requests enter by, and the state that it shares with the worker.

use std::{
    fmt, mem,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
};

use super::{
    Error, Policy,
    load::Load,
    lock,
    request::Request,
    ticket::{self, Ticket},
};

pub(super) struct Shared<I, O> {
    pub policy: Policy<I, O>,
    state: Mutex<State<I, O>>,
    /// Wakes the worker.
    arrival: Condvar,
    /// Wakes those who wait for room.
    room: Condvar,
}

struct State<I, O> {
    /// The requests that the worker has not seen yet.
    arrived: Vec<Request<I, O>>,
    /// What is waiting, both there and in the worker's hands.
    load: Load,
    /// The size of the batch under way.
    running: usize,
    // Waking costs a system call, so it is done only for a thread that is known to sleep.
    worker_asleep: bool,
    sleeping_submitters: usize,
    /// Every [`Queue`] has been dropped.
    closed: bool,
    /// The worker has been dropped.
    stopped: bool,
}

impl<I, O> Shared<I, O> {
    pub fn new(policy: Policy<I, O>) -> Self {
        let state = State {
            arrived: Vec::new(),
            load: Load::default(),
            running: 0,
            worker_asleep: false,
            sleeping_submitters: 0,
            closed: false,
            stopped: false,
        };
        Self { policy, state: Mutex::new(state), arrival: Condvar::new(), room: Condvar::new() }
    }

    /// Waits for a request. False if none can come any more.
    pub fn await_arrival(&self) -> bool {
        let mut state = lock(&self.state);
        while state.arrived.is_empty() && !state.closed {
            state.worker_asleep = true;
            state = self.arrival.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        state.worker_asleep = false;
        !state.arrived.is_empty()
    }

    pub fn take_arrived(&self) -> Vec<Request<I, O>> {
        mem::take(&mut lock(&self.state).arrived)
    }

    /// Tells submitters what the worker has left waiting, and the size of the batch that it is starting.
    pub fn start_batch(&self, mut load: Load, running: usize) {
        let mut state = lock(&self.state);
        for request in &state.arrived {
            load.add(request.client, request.waiting);
        }
        state.load = load;
        state.running = running;
        if state.sleeping_submitters > 0 {
            self.room.notify_all();
        }
    }

    pub fn end_batch(&self) {
        lock(&self.state).running = 0;
    }

    /// Refuses all further requests, and fails those that the worker has not seen.
    pub fn stop(&self) {
        let mut state = lock(&self.state);
        state.stopped = true;
        state.load = Load::default();
        state.running = 0;
        let unseen = mem::take(&mut state.arrived);
        drop(state);
        self.room.notify_all();
        drop(unseen);
    }
}

/// Tells the worker when the last [`Queue`] is gone.
struct Entrance<I, O>(Arc<Shared<I, O>>);

impl<I, O> Drop for Entrance<I, O> {
    fn drop(&mut self) {
        lock(&self.0.state).closed = true;
        self.0.arrival.notify_one();
    }
}

/// Takes requests from any thread. Cheap to clone. Once every clone is dropped, the worker finishes what is waiting
/// and returns.
pub struct Queue<I, O> {
    entrance: Arc<Entrance<I, O>>,
    client: u64,
}

/// Why [`Queue::try_submit`] did not take a request, with its inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refused<I> {
    /// There is no room now.
    Full(Vec<I>),
    /// The worker has panicked, failed or been dropped.
    Stopped(Vec<I>),
}

impl<I, O> Queue<I, O> {
    pub(super) fn new(shared: Arc<Shared<I, O>>) -> Self {
        Self { entrance: Arc::new(Entrance(shared)), client: 0 }
    }

    /// A clone whose requests count as those of `client`: a peer, say, or an address. Others count as client 0.
    ///
    /// ```
    /// use quorate_bls::batch::{self, Policy};
    ///
    /// let (queue, _worker) = batch::channel::<u8, ()>(Policy { queue_size: 2, ..Policy::new(2) });
    /// let flood = [1, 2, 3].map(|input| queue.for_client(7).try_submit(vec![input]));
    /// assert!(flood[2].is_err());
    /// assert!(queue.for_client(8).try_submit(vec![4]).is_ok());
    /// ```
    #[must_use]
    pub fn for_client(&self, client: u64) -> Self {
        Self { entrance: self.entrance.clone(), client }
    }

    /// Queues a request, and blocks until there is room for it. The [module's example](super) uses it.
    pub fn submit(&self, inputs: Vec<I>) -> Result<Ticket<O>, Error> {
        let size = self.size_of(&inputs);
        let shared = &self.entrance.0;
        let mut state = lock(&shared.state);
        while !state.stopped && !self.has_room(&state, size) {
            state.sleeping_submitters += 1;
            state = shared.room.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.sleeping_submitters -= 1;
        }
        if state.stopped { Err(Error::Stopped) } else { Ok(self.enter(state, inputs, size)) }
    }

    /// Queues a request if there is room for it now.
    ///
    /// ```
    /// use quorate_bls::batch::{self, Policy, Refused};
    ///
    /// let (queue, _worker) = batch::channel::<u8, ()>(Policy { queue_size: 2, ..Policy::new(2) });
    /// let _ticket = queue.try_submit(vec![1, 2]).unwrap();
    /// assert_eq!(queue.try_submit(vec![3, 4]).unwrap_err(), Refused::Full(vec![3, 4]));
    /// ```
    pub fn try_submit(&self, inputs: Vec<I>) -> Result<Ticket<O>, Refused<I>> {
        let size = self.size_of(&inputs);
        let state = lock(&self.entrance.0.state);
        if state.stopped {
            Err(Refused::Stopped(inputs))
        } else if self.has_room(&state, size) {
            Ok(self.enter(state, inputs, size))
        } else {
            Err(Refused::Full(inputs))
        }
    }

    /// The size of all that is waiting or in the batch under way.
    pub fn pending(&self) -> usize {
        let state = lock(&self.entrance.0.state);
        state.load.total().saturating_add(state.running)
    }

    fn size_of(&self, inputs: &[I]) -> usize {
        inputs.iter().map(|input| self.entrance.0.policy.size_of(input)).fold(0, usize::saturating_add)
    }

    fn has_room(&self, state: &State<I, O>, size: usize) -> bool {
        let policy = &self.entrance.0.policy;
        size == 0 || state.load.has_room(policy.order, policy.queue_size, self.client, size)
    }

    fn enter(&self, mut state: MutexGuard<'_, State<I, O>>, inputs: Vec<I>, size: usize) -> Ticket<O> {
        let (promise, ticket) = ticket::pair();
        if inputs.is_empty() {
            promise.settle(Ok(Vec::new()));
            return ticket;
        }
        state.load.add(self.client, size);
        state.arrived.push(Request::new(self.client, inputs, size, promise));
        let wake = mem::take(&mut state.worker_asleep);
        // Unlocked first, or the worker would wake only to wait for the lock.
        drop(state);
        if wake {
            self.entrance.0.arrival.notify_one();
        }
        ticket
    }
}

impl<I, O> Clone for Queue<I, O> {
    fn clone(&self) -> Self {
        self.for_client(self.client)
    }
}

impl<I, O> fmt::Debug for Queue<I, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("client", &self.client).field("pending", &self.pending()).finish()
    }
}

impl<I> fmt::Display for Refused<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full(_) => f.write_str("the queue is full"),
            Self::Stopped(_) => Error::Stopped.fmt(f),
        }
    }
}

impl<I: fmt::Debug> std::error::Error for Refused<I> {}
