//! Turns votes and partial aggregates into the certificate of greatest closure that it can find.

mod eviction;
mod packing;
mod partials;
mod pool;
mod rivals;
#[cfg(test)]
mod tests;
mod votes;

use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;
pub use rivals::Equivocation;

use self::{pool::Pool, rivals::Rivals};
use crate::{
    bls::{Sets, Signature},
    engine::{Engine, Outcome, Refusal, Verified},
    ledger::Turnout,
    protocol::{
        Certificate, Digest, Epoch, Input, Malformed, Membership, Reason, Role, Tally, limits::AGGREGATOR_BYTES,
    },
};

/// What became of one vote or partial aggregate.
#[derive(Clone, Debug)]
pub enum Receipt {
    /// It is authentic and new.
    Counted {
        /// The id of its statement.
        statement: Digest,
        /// Its observers who also observed a rival statement. A validator is reported once for a contest, and
        /// for at most [`MAX_DOUBLE_VOTES`](crate::protocol::limits::MAX_DOUBLE_VOTES) contests of an epoch.
        equivocations: Vec<Equivocation>,
        /// Strong certificates of other statements that the memory limit pushed out.
        displaced: Vec<Verified>,
    },
    /// It was already held.
    Repeat {
        /// The id of its statement.
        statement: Digest,
    },
    /// It is not authentic, and has changed nothing.
    Refused(Refusal),
}

/// How full an [`Aggregator`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The statements that it holds votes for.
    pub statements: usize,
    /// About how much memory they take.
    pub bytes: usize,
    /// The votes and partial aggregates of unfinished statements that the memory limit has pushed out so far.
    pub dropped: u64,
}

/// Gathers authentic votes and partial aggregates by statement, in bounded memory.
///
/// When memory runs out, each validator keeps its newest votes up to a share in proportion to its weight. So those who
/// flood it with statements push out only their own.
///
/// ```
/// use quorate::validator::{Aggregator, Receipt};
///
/// # use quorate::{engine::{Engine, Options, Outcome}, workload::{Spec, Workload}};
/// # let workload = Workload::new(Spec { validators: 4, certificates: 3, ..Spec::default() })?;
/// # let (sets, certificates) = (workload.sets(), workload.certificates());
/// let engine = Engine::new(Options::default())?;
/// # let votes = &certificates[..1];
/// let mut aggregator = Aggregator::default();
/// for receipt in aggregator.submit(&engine, &sets, votes) {
///     let Receipt::Counted { statement, .. } = receipt else { panic!("a new, authentic vote is counted") };
///     assert!(aggregator.best(&statement).is_some_and(|certificate| certificate.is_strong()));
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Aggregator {
    pools: HashMap<Digest, Pool>,
    rivals: Rivals,
    /// Counts arrivals, so that each has a stamp of its own.
    clock: u64,
    pool_bytes: usize,
    memory: usize,
    dropped: u64,
}

impl Default for Aggregator {
    fn default() -> Self {
        Self::with_memory(AGGREGATOR_BYTES)
    }
}

impl Aggregator {
    /// An empty aggregator that keeps about this many bytes of votes.
    pub fn with_memory(memory: usize) -> Self {
        Self { pools: HashMap::new(), rivals: Rivals::default(), clock: 0, pool_bytes: 0, memory, dropped: 0 }
    }

    /// Verifies, in one batch, the inputs that are not already held, and adds the authentic ones. Gives a receipt for
    /// each input, in order.
    pub fn submit<I: Input>(&mut self, engine: &Engine, sets: &Sets, inputs: &[I]) -> Vec<Receipt> {
        let read = |input: &I| input.parse().map(|certificate| (self.holds(sets, &certificate), certificate));
        let parsed: Vec<_> = engine.install(|| inputs.par_iter().with_min_len(64).map(read).collect());

        let unchecked: Vec<_> =
            parsed.iter().flatten().filter(|(held, _)| held.is_none()).map(|(_, vote)| vote).collect();
        // The engine decides copies within a batch only once.
        let mut outcomes = engine.verify(sets, &unchecked).into_iter();
        let receipt = |input: &Result<_, Malformed>| match input {
            Err(malformed) => Receipt::Refused(malformed.clone().into()),
            &Ok((Some(statement), _)) => Receipt::Repeat { statement },
            Ok((None, vote)) => match outcomes.next().expect("the engine gives an outcome for each input") {
                Outcome::Authentic(verified) => self.add(&verified),
                Outcome::Refused(refusal) => Receipt::Refused(name_signer(refusal, sets, vote)),
            },
        };
        parsed.iter().map(receipt).collect()
    }

    /// The statement's id, if this very vote or partial aggregate is held and so need not be verified.
    pub fn holds(&self, sets: &Sets, certificate: &Certificate) -> Option<Digest> {
        let id = certificate.statement.id(sets.get(certificate.epoch)?.membership().digest());
        self.pools.get(&id)?.holds(certificate).then_some(id)
    }

    /// Adds a vote or a partial aggregate.
    pub fn add(&mut self, verified: &Verified) -> Receipt {
        // Asked first, since a repeat that was not verified again has no decoded signature.
        if self.pools.get(verified.id()).is_some_and(|pool| pool.has(verified)) {
            return Receipt::Repeat { statement: *verified.id() };
        }
        let Some(signature) = verified.signature_point() else {
            let (detail, heading) =
                ("the signature is not a point of its group".into(), Some(verified.heading().into()));
            return Receipt::Refused(Refusal { reason: Reason::BadSignature, detail, heading });
        };
        self.add_decoded(verified, signature)
    }

    /// [`Aggregator::add`], given the certificate's signature as a point.
    pub(super) fn add_decoded(&mut self, verified: &Verified, signature: Signature) -> Receipt {
        let statement = *verified.id();
        self.clock += 1;
        let pool = self.pools.entry(statement).or_insert_with(|| {
            let pool = Pool::new(verified, self.clock);
            self.pool_bytes += pool.bytes();
            pool
        });
        let before = pool.bytes();
        if !pool.add(verified, signature, self.clock) {
            return Receipt::Repeat { statement };
        }
        self.pool_bytes = self.pool_bytes + pool.bytes() - before;
        let equivocations = self.rivals.observe(verified, &self.pools);
        let displaced = if self.usage().bytes > self.memory { self.make_room() } else { Vec::new() };
        Receipt::Counted { statement, equivocations, displaced }
    }

    /// The closure and frontier of [`Aggregator::best`], without adding up signatures.
    pub fn tally(&mut self, statement: &Digest) -> Option<Tally> {
        self.pools.get_mut(statement).map(Pool::tally)
    }

    /// The certificate of greatest closure, then of greatest frontier, that was found for a statement. It may be short
    /// of a quorum: see [`Verified::is_strong`]. `None` if no votes are held, or if their signers' keys cancel.
    ///
    /// Until it is strong, a result's certificate must go only to another aggregator: it holds the witness, with which
    /// validators that never saw the output could sign as observers.
    pub fn best(&mut self, statement: &Digest) -> Option<Verified> {
        self.pools.get_mut(statement)?.best()
    }

    /// Whether the votes that are held for a statement make a strong certificate, or have made one.
    pub fn is_strong(&mut self, statement: &Digest) -> bool {
        self.pools.get_mut(statement).is_some_and(Pool::makes_strong_certificate)
    }

    /// [`Aggregator::best`], if a quorum has signed it and no earlier call gave one with the same verdict.
    pub(crate) fn take_new_quorum(&mut self, statement: &Digest) -> Option<Verified> {
        self.pools.get_mut(statement)?.take_new_quorum()
    }

    /// All who have voted for a statement, whether or not its best certificate has them.
    pub(crate) fn turnout(&self, statement: &Digest) -> Option<Turnout> {
        self.pools.get(statement).map(Pool::turnout)
    }

    /// The ids of the last `count` statements of a set for which [`Aggregator::take_new_quorum`] has given anything.
    pub(crate) fn recent_quorums(&self, set: &Membership, count: usize) -> Vec<Digest> {
        let mut quorums = Vec::new();
        for (id, pool) in &self.pools {
            if pool.has_had_quorum() && pool.membership().digest() == set.digest() {
                quorums.push((pool.opened(), *id));
            }
        }
        quorums.sort_unstable();
        quorums.into_iter().rev().take(count).map(|(_, id)| id).collect()
    }

    /// The ids of the statements held, in the order of their first votes.
    pub fn statements(&self) -> Vec<Digest> {
        let mut opened: Vec<_> = self.pools.iter().map(|(id, pool)| (pool.opened(), *id)).collect();
        opened.sort_unstable();
        opened.into_iter().map(|(_, id)| id).collect()
    }

    /// Forgets a statement and its votes.
    pub fn remove(&mut self, statement: &Digest) {
        if let Some(pool) = self.pools.remove(statement) {
            self.pool_bytes -= pool.bytes();
        }
    }

    /// Forgets the statements and votes of all earlier epochs.
    pub fn remove_before(&mut self, epoch: Epoch) {
        self.pools.retain(|_, pool| pool.membership().epoch() >= epoch);
        self.pool_bytes = self.pools.values().map(Pool::bytes).sum();
        self.rivals.forget_dropped(&self.pools);
    }

    /// How full it is.
    pub fn usage(&self) -> Usage {
        Usage { statements: self.pools.len(), bytes: self.pool_bytes + self.rivals.bytes(), dropped: self.dropped }
    }

    /// Frees a quarter of the memory, so that the cost of going through everything is spread over many votes.
    #[cold]
    fn make_room(&mut self) -> Vec<Verified> {
        let evicted = eviction::shrink(&mut self.pools, self.memory / 4 * 3, self.rivals.bytes());
        self.dropped += evicted.dropped;
        self.pool_bytes = self.pools.values().map(Pool::bytes).sum();
        self.rivals.forget_dropped(&self.pools);
        evicted.displaced
    }
}

/// Adds to a vote's refusal the validator whose name it bears. Anybody may have sent it.
fn name_signer(refusal: Refusal, sets: &Sets, vote: &Certificate) -> Refusal {
    let named = || {
        let membership = sets.get(vote.epoch)?.membership();
        let (observers, relays) = pool::resolve(vote, membership)?;
        let (signer, role): (usize, Role) = pool::sole_signer(&observers, &relays)?;
        Some(format!("in the name of {} as {role}: {}", membership.describe(signer), refusal.detail))
    };
    match named() {
        Some(detail) => Refusal { detail, ..refusal },
        None => refusal,
    }
}
