//! The two ends of one request's answer.

use std::{
    fmt, mem,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
};

use super::{Error, lock};

type Answer<O> = Result<Vec<O>, Error>;

enum State<O> {
    /// With the task or thread to wake, once one has asked.
    Open(Option<Waker>),
    Answered(Answer<O>),
    /// The ticket has been dropped, or has given its answer.
    Closed,
}

/// The outputs of one request, in the order of its inputs. [Wait](Ticket::wait) for them, or await the ticket on any
/// executor. Dropping it withdraws the inputs that no batch has taken yet.
///
/// ```
/// use quorate_bls::batch::{Error, Queue};
///
/// async fn is_valid(queue: &Queue<Vec<u8>, bool>, message: Vec<u8>) -> Result<Option<bool>, Error> {
///     // An async task must not wait for room, so it sheds what does not fit.
///     let Ok(ticket) = queue.try_submit(vec![message]) else { return Ok(None) };
///     Ok(ticket.await?.pop())
/// }
/// ```
#[must_use = "dropping a ticket withdraws its request"]
pub struct Ticket<O> {
    /// `None` only once it is detached.
    state: Option<Arc<Mutex<State<O>>>>,
}

/// The worker's end. Dropping it unsettled gives the ticket [`Error::Stopped`].
pub(super) struct Promise<O> {
    state: Arc<Mutex<State<O>>>,
}

pub(super) fn pair<O>() -> (Promise<O>, Ticket<O>) {
    let state = Arc::new(Mutex::new(State::Open(None)));
    (Promise { state: state.clone() }, Ticket { state: Some(state) })
}

impl<O> Promise<O> {
    pub fn is_withdrawn(&self) -> bool {
        matches!(*lock(&self.state), State::Closed)
    }

    /// Gives the answer, unless one has been given or nobody wants it.
    pub fn settle(&self, answer: Answer<O>) {
        let mut state = lock(&self.state);
        let State::Open(waker) = &mut *state else { return };
        let waker = waker.take();
        *state = State::Answered(answer);
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl<O> Drop for Promise<O> {
    fn drop(&mut self) {
        self.settle(Err(Error::Stopped));
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl<O> Ticket<O> {
    /// Blocks this thread until the outputs are there. The worker must be running on another, or have run already.
    pub fn wait(mut self) -> Answer<O> {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        let mut context = Context::from_waker(&waker);
        loop {
            match Pin::new(&mut self).poll(&mut context) {
                Poll::Ready(answer) => return answer,
                Poll::Pending => thread::park(),
            }
        }
    }

    /// Lets the request run to its end, and drops its outputs.
    pub fn detach(mut self) {
        self.state = None;
    }
}

impl<O> Future for Ticket<O> {
    type Output = Answer<O>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Some(state) = &self.state else { return Poll::Ready(Err(Error::Stopped)) };
        let waker = context.waker().clone();
        let mut state = lock(state);
        let next = if matches!(*state, State::Open(_)) { State::Open(Some(waker)) } else { State::Closed };
        let previous = mem::replace(&mut *state, next);
        drop(state);
        match previous {
            State::Open(_) => Poll::Pending,
            State::Answered(answer) => Poll::Ready(answer),
            State::Closed => Poll::Ready(Err(Error::Stopped)),
        }
    }
}

impl<O> Drop for Ticket<O> {
    fn drop(&mut self) {
        if let Some(state) = &self.state {
            // Named, so that unread outputs are dropped after the lock is let go.
            let _previous = mem::replace(&mut *lock(state), State::Closed);
        }
    }
}

impl<O> fmt::Debug for Ticket<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ticket").finish_non_exhaustive()
    }
}
