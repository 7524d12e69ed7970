//! The [batcher](crate::batch), for claims that arrive one at a time.

use std::{
    pin::Pin,
    task::{Context, Poll},
};

use crate::{
    Claim, Fault, Scheme, Verifier,
    batch::{self, Error, Policy, Queue, Refused, Ticket, Worker},
};

type Verdict = Result<(), Fault>;

impl<S: Scheme> Verifier<S> {
    /// Makes a queue that takes claims from any number of threads or tasks, and the worker that decides them in batches
    /// of up to `batch_size`. The queue holds eight such batches.
    ///
    /// There is no timer: a batch starts as soon as the worker is free. No thread is started either, so lend the worker
    /// one.
    ///
    /// ```
    /// use quorate_bls::min_pk::*;
    ///
    /// let (queue, worker) = Verifier::new(MESSAGE_TAG)?.queue(512);
    /// let thread = std::thread::spawn(move || worker.run());
    ///
    /// let secret = SecretKey::from_seed(&[7; 32]);
    /// let signature = secret.sign(b"block", MESSAGE_TAG).to_bytes();
    /// let pending = queue.submit(Claim::new(&signature).part(Keys::inline([&secret.public_key()]), b"block"))?;
    /// assert_eq!(pending.wait()?, Ok(())); // or `pending.await?`
    ///
    /// drop(queue);
    /// thread.join().unwrap();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn queue(&self, batch_size: usize) -> (ClaimQueue<S>, ClaimWorker<S>) {
        let (queue, worker) = batch::channel(Policy { failed: Verdict::is_err, ..Policy::new(batch_size) });
        (ClaimQueue(queue), ClaimWorker { worker, verifier: self.clone() })
    }
}

/// Takes claims one at a time. Clone it for each thread or task. [`Verifier::queue`] has an example.
#[derive(Clone, Debug)]
pub struct ClaimQueue<S: Scheme>(Queue<Claim<'static, S>, Verdict>);

impl<S: Scheme> ClaimQueue<S> {
    /// Queues a claim, and first waits while the queue is full. It fails only if the worker has stopped.
    pub fn submit(&self, claim: Claim<S>) -> Result<PendingVerdict, Error> {
        self.0.submit(vec![claim.into_owned()]).map(PendingVerdict)
    }

    /// Like [`ClaimQueue::submit`], but it never waits, so an async task may call it. A full queue gives the claim back.
    pub fn try_submit(&self, claim: Claim<S>) -> Result<PendingVerdict, Refused<Claim<'static, S>>> {
        self.0.try_submit(vec![claim.into_owned()]).map(PendingVerdict)
    }

    /// A clone for one peer. Peers get equal shares of the worker, so one that floods it or sends forgeries slows itself.
    #[must_use]
    pub fn for_client(&self, client: u64) -> Self {
        Self(self.0.for_client(client))
    }
}

/// Decides the claims of a [`ClaimQueue`].
#[derive(Debug)]
pub struct ClaimWorker<S: Scheme> {
    worker: Worker<Claim<'static, S>, Verdict>,
    verifier: Verifier<S>,
}

impl<S: Scheme> ClaimWorker<S> {
    /// Works on this thread, and on the verifier's rayon pool, until every clone of the queue has been dropped.
    pub fn run(self) {
        self.worker.run(|claims| self.verifier.verify(&claims));
    }
}

/// A verdict to come, which can be waited for or awaited on any runtime. The outer error is that the worker has stopped.
#[derive(Debug)]
#[must_use = "dropping this withdraws the claim"]
pub struct PendingVerdict(Ticket<Verdict>);

impl PendingVerdict {
    /// Blocks until the claim is decided.
    pub fn wait(self) -> Result<Result<(), Fault>, Error> {
        only(self.0.wait())
    }
}

impl Future for PendingVerdict {
    type Output = Result<Result<(), Fault>, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(only)
    }
}

fn only(answer: Result<Vec<Verdict>, Error>) -> Result<Verdict, Error> {
    answer?.pop().ok_or(Error::Miscounted)
}
