//! One request, on its way through one batch or several.

use std::vec;

use super::{Policy, ticket::Promise};

/// A request is suspect while more than one in this many of its outputs have failed. Fewer cost a batch little.
const TOLERATED: usize = 128;

pub(super) struct Request<I, O> {
    pub client: u64,
    /// The size of the inputs that no batch has taken yet.
    pub waiting: usize,
    /// The size of those that batches have taken.
    pub taken: usize,
    inputs: vec::IntoIter<I>,
    outputs: Vec<O>,
    failures: usize,
    pub promise: Promise<O>,
}

impl<I, O> Request<I, O> {
    pub fn new(client: u64, inputs: Vec<I>, size: usize, promise: Promise<O>) -> Self {
        Self { client, waiting: size, taken: 0, inputs: inputs.into_iter(), outputs: Vec::new(), failures: 0, promise }
    }

    /// Moves inputs to `batch` until their size reaches `share`, and gives that size.
    pub fn take(&mut self, share: usize, policy: &Policy<I, O>, batch: &mut Vec<I>) -> usize {
        let mut size = 0usize;
        while size < share
            && let Some(input) = self.inputs.next()
        {
            size = size.saturating_add(policy.size_of(&input));
            batch.push(input);
        }
        // Whatever `Policy::size` says, a request with inputs left must ask for a share.
        self.waiting = self.waiting.saturating_sub(size).max(self.inputs.len());
        self.taken = self.taken.saturating_add(size);
        size
    }

    pub fn receive(&mut self, outputs: impl Iterator<Item = O>, policy: &Policy<I, O>) {
        for output in outputs {
            self.failures += usize::from((policy.failed)(&output));
            self.outputs.push(output);
        }
    }

    /// Whether its inputs have so far been much slower than good ones.
    pub fn is_suspect(&self) -> bool {
        self.failures > self.outputs.len() / TOLERATED
    }

    pub fn is_complete(&self) -> bool {
        self.inputs.len() == 0
    }

    pub fn answer(self) {
        self.promise.settle(Ok(self.outputs));
    }
}
