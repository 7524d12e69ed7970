//! Turns certificates into verdicts, a batch at a time.

mod outcome;
mod stream;
mod weighed;

use std::{num::NonZeroUsize, sync::Arc};

use bytes::Bytes;
pub use outcome::{Outcome, Refusal, Verified};
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder, prelude::*};
pub use stream::Arrivals;
use weighed::Weighed;

use crate::{
    bls::{BackendChoice, BackendError, Claim, Sets, Stage, ValidatorSet, Verifier},
    protocol::{Input, Role, SetDraft, SetError},
};

/// Up to this many validators, one certificate's keys are added up about as soon by one thread as by several.
const SMALL_SET: usize = 16_384;

/// Making an outcome is only a copy, so a task takes many.
const OUTCOMES_A_TASK: usize = 1024;

/// How an [`Engine`] runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Which arithmetic does the work.
    pub backend: BackendChoice,
    /// The size of a pool of the engine's own. With `None` it runs on the caller's rayon pool.
    pub threads: Option<NonZeroUsize>,
}

/// Why an [`Engine`] cannot start.
#[derive(Debug, thiserror::Error)]
pub enum EngineError {
    /// The back end cannot run here.
    #[error(transparent)]
    Backend(#[from] BackendError),
    /// The threads could not be started.
    #[error("cannot start the engine's threads: {0}")]
    Threads(#[from] ThreadPoolBuildError),
}

/// Verifies certificates. It holds no sets and remembers no certificate, and threads may share it. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Engine {
    verifier: Arc<Verifier>,
    pool: Option<Arc<ThreadPool>>,
}

/// A certificate that lacks only the check of its signature.
struct Candidate<'a> {
    set: &'a ValidatorSet,
    weighed: Weighed,
    messages: [Bytes; 2],
}

impl Engine {
    /// Readies the back end and, if asked to, starts a pool.
    pub fn new(options: Options) -> Result<Self, EngineError> {
        let builder = ThreadPoolBuilder::new().thread_name(|number| format!("quorate-{number}"));
        let pool = options.threads.map(|threads| builder.num_threads(threads.get()).build()).transpose()?;
        Ok(Self { verifier: Arc::new(Verifier::new(options.backend)?), pool: pool.map(Arc::new) })
    }

    /// The verifier, which names its back end and keeps time by stage.
    pub fn verifier(&self) -> &Verifier {
        &self.verifier
    }

    /// Runs `work` so that rayon calls inside it use the engine's threads.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    /// Checks a set's weights, keys and proofs of possession.
    pub fn load_set(&self, draft: &SetDraft) -> Result<ValidatorSet, SetError> {
        self.load_set_after(draft, None)
    }

    /// Like [`Engine::load_set`], but a key that `earlier` holds with the very same proof is not checked again.
    pub fn load_set_after(&self, draft: &SetDraft, earlier: Option<&ValidatorSet>) -> Result<ValidatorSet, SetError> {
        self.install(|| ValidatorSet::check_after(draft, earlier, &self.verifier))
    }

    /// A function that loads each set [after](Engine::load_set_after) the last one that it loaded.
    pub fn set_loader(&self) -> impl FnMut(&SetDraft) -> Result<ValidatorSet, SetError> {
        let mut last = None;
        move |draft| self.load_set_after(draft, last.as_ref()).inspect(|set| last = Some(set.clone()))
    }

    /// The outcome of each certificate, in order. Each is what the certificate would get alone, and larger slices cost
    /// less for each, up to [`Engine::batch_limit`].
    pub fn verify<I: Input>(&self, sets: &Sets, inputs: &[I]) -> Vec<Outcome> {
        if let [input] = inputs {
            return vec![self.verify_one(sets, input)];
        }
        // Even batches, of up to one and a half times the limit, so that none is left small.
        let limit = self.batch_limit(sets);
        let count = (inputs.len() + limit / 2) / limit;
        if count <= 1 {
            return self.install(|| self.verify_batch(sets, inputs));
        }
        let batches = inputs.chunks(inputs.len().div_ceil(count));
        batches.flat_map(|batch| self.install(|| self.verify_batch(sets, batch))).collect()
    }

    /// A lone certificate of a small set is decided before other threads would be of use, so it stays on this one.
    fn verify_one(&self, sets: &Sets, input: &impl Input) -> Outcome {
        let candidate = match self.verifier.stats().time(Stage::Prepare, || Candidate::new(sets, input)) {
            Ok(candidate) => candidate,
            Err(refusal) => return Outcome::Refused(refusal),
        };
        let claims = [candidate.claim()];
        let signatures = if candidate.set.membership().len() <= SMALL_SET {
            self.verifier.verify(&claims, false)
        } else {
            self.install(|| self.verifier.verify(&claims, true))
        };
        Outcome::of(candidate.weighed, signatures[0])
    }

    fn verify_batch<I: Input>(&self, sets: &Sets, inputs: &[I]) -> Vec<Outcome> {
        let prepare = || inputs.par_iter().with_min_len(8).map(|input| Candidate::new(sets, input)).collect();
        let candidates: Vec<_> = self.verifier.stats().time(Stage::Prepare, prepare);

        let mut claims = Vec::with_capacity(candidates.len());
        let mut claim_places = Vec::with_capacity(candidates.len());
        for candidate in &candidates {
            claim_places.push(claims.len());
            claims.extend(candidate.as_ref().ok().map(Candidate::claim));
        }
        let signatures = self.verifier.verify(&claims, true);

        let settle = |(candidate, place): (Result<Candidate, Refusal>, usize)| match candidate {
            Ok(candidate) => Outcome::of(candidate.weighed, signatures[place]),
            Err(refusal) => Outcome::Refused(refusal),
        };
        candidates.into_par_iter().zip(claim_places).with_min_len(OUTCOMES_A_TASK).map(settle).collect()
    }
}

impl<'a> Candidate<'a> {
    fn new(sets: &'a Sets, input: &impl Input) -> Result<Self, Refusal> {
        let certificate = input.parse()?;
        let set = sets.get(certificate.epoch).ok_or_else(|| Refusal::without_set(sets, &certificate))?;
        let weighed = Weighed::new(set.membership(), certificate)?;
        let message = |role| match weighed.signers(role).is_empty() {
            true => Bytes::new(),
            false => weighed.statement.message(&weighed.id, role, weighed.witness.as_ref()),
        };
        Ok(Self { set, messages: [Role::Observer, Role::Relay].map(message), weighed })
    }

    fn claim(&self) -> Claim<'_> {
        let Self { set, weighed, messages: [observed, relayed] } = self;
        let parts = [(&weighed.observers, &observed[..]), (&weighed.relays, &relayed[..])];
        Claim { keys: set.keys(), dst: set.membership().message_dst(), parts, signature: &weighed.signature }
    }
}
