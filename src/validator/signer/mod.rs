//! A validator at work: its guard and its own ledger, answering requests a batch at a time.

mod directory;
mod round;

use std::{collections::VecDeque, io::Write};

use bytes::Bytes;

use self::round::{Round, Step};
use super::{Guard, GuardError, Inheritance, Objection, Scope, guard::Batch};
use crate::{
    bls::Sets,
    engine::Engine,
    ledger::Ledger,
    protocol::{Certificate, Commit, Digest, Epoch, Line, Text},
};

type Result<T> = std::result::Result<T, GuardError>;

/// The ledger is synced once it holds this many commits that came only to be locked. Until then the records have them.
const UNSYNCED_COMMITS: usize = 1 << 12;

/// What a [`Signer`] can be asked. An `epoch` of `None` is the latest that it has entered.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the fields are the protocol's nouns")]
#[non_exhaustive]
pub enum Request {
    /// Observe a commit.
    Commit { epoch: Option<Epoch>, commit: Commit },
    /// Verify and store a strong commit, and observe its lock.
    Lock(Certificate),
    /// Observe the result of the task's latest final commitment, which must have this plan.
    Result { epoch: Option<Epoch>, task: Text, plan: Digest, output: Bytes },
    /// Observe the handover to the set of the next epoch, which must be among these.
    Handover { epoch: Option<Epoch>, next: Sets },
    /// Countersign the statement of a certificate, which need not be authentic.
    Relay(Certificate),
    /// Verify a certificate, and apply it to the ledger.
    Learn(Certificate),
    /// Add sets to the ledger.
    Sets(Sets),
}

/// What became of a [`Request`].
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "the large variants are the usual ones")]
pub enum Answer {
    /// The vote, whose record is on disk.
    Vote(Certificate),
    /// The verdict on a certificate that was to be learnt, which is on disk. Its `seq` is 0.
    Verdict(Line),
    /// The digests of the sets that the ledger has taken.
    Sets(Vec<Digest>),
    /// A signing rule forbids the vote.
    Refused {
        /// The rule, and the record in its way.
        objection: Objection,
        /// What was wrong with the request, where the rule's own words do not say.
        cause: Option<String>,
    },
    /// The request cannot be carried out. The signer can go on with others.
    Failed(GuardError),
}

/// A guard with the ledger that it consults, both kept in one directory. `quorate sign` is this behind a command line.
///
/// ```
/// use quorate::validator::{Answer, Request, Signer};
///
/// # use quorate::{bls::SecretKey, engine::{Engine, Options}, protocol::*};
/// # let key = SecretKey::from_seed(&[7; 32]);
/// # let (pubkey, pop) = (key.public_key().to_bytes(), Some(key.prove_possession().to_bytes()));
/// # let validators = vec![Validator { pubkey, pop, weight: 1, name: None }];
/// # let draft = SetDraft { chain: "test".parse()?, epoch: Epoch(0), max_faulty: None, quorum: None, foreign: None, validators };
/// # let engine = Engine::new(Options::default())?;
/// # let first_set = engine.load_set(&draft)?;
/// # let scratch = tempfile::tempdir()?;
/// # let (task, assignee) = ("build".parse()?, "worker".parse()?);
/// # let commit = Commit { view: View(0), index: Index(0), task, plan: Digest([1; 32]), assignee };
/// let mut signer = Signer::create(&scratch.path().join("signer"), key, &first_set.into(), engine)?;
/// let rival = Commit { plan: Digest([2; 32]), ..commit.clone() };
/// let requests = [commit, rival].map(|commit| Request::Commit { epoch: None, commit });
/// let answers = signer.answer(requests.into())?;
/// assert!(matches!(answers[..], [Answer::Vote(_), Answer::Refused { .. }]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Signer {
    guard: Guard,
    ledger: Ledger,
    engine: Engine,
    unsynced_commits: usize,
}

impl Signer {
    /// Answers each request as if it had come alone, after those before it. They share one batch of signature checks
    /// and one sync of the records, and those that are to be learnt share one of the ledger.
    ///
    /// An error is a failure of the records or the ledger: no vote is released, and the signer must be opened again.
    pub fn answer(&mut self, requests: Vec<Request>) -> Result<Vec<Answer>> {
        let learns = requests.iter().any(|request| matches!(request, Request::Learn(_)));
        self.unsynced_commits += requests.iter().filter(|request| matches!(request, Request::Lock(_))).count();

        let mut round = Round { batch: Batch::new(&mut self.guard), ledger: &mut self.ledger, engine: &self.engine };
        let steps = round.take_all(VecDeque::from(requests))?;
        let mut votes = round.batch.finish()?.into_iter();
        if learns || self.unsynced_commits >= UNSYNCED_COMMITS {
            self.sync_ledger()?;
        }
        let answer = |step| match step {
            Step::Voted => Answer::Vote(votes.next().expect("the batch has a vote for each request that it granted")),
            Step::Answered(answer) => answer,
        };
        Ok(steps.into_iter().map(answer).collect())
    }

    /// Puts on disk the commits that the ledger was shown only by requests to lock them. For a clean stop.
    pub fn sync_ledger(&mut self) -> Result<()> {
        self.unsynced_commits = 0;
        Ok(self.ledger.commit(None)?)
    }

    /// The latest epoch that it has entered.
    pub fn epoch(&self) -> Result<Epoch> {
        self.guard.epoch()
    }

    /// Its ledger.
    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// See [`Guard::write_export`].
    pub fn export(&self, epoch: Epoch, scope: Scope, out: impl Write) -> Result<usize> {
        self.guard.write_export(epoch, scope, out)
    }

    /// Starts to gather exports for [`Signer::adopt`]. With no `epoch`, the way leads to the latest that the ledger's
    /// handovers reach, whose set must have this key.
    pub fn inheritance(&self, epoch: Option<Epoch>) -> Result<Inheritance> {
        if let Some(epoch) = epoch {
            return Inheritance::new(&self.ledger, epoch);
        }
        let mut latest = self.epoch()?;
        while let Some(next) = latest.next().filter(|next| self.ledger.named_set(*next).is_some()) {
            latest = next;
        }
        if self.ledger.named_set(latest).is_none() {
            return Err(GuardError::NoHandover { epoch: latest });
        }
        let inheritance = Inheritance::new(&self.ledger, latest)?;
        match self.guard.index_in(inheritance.next()) {
            Some(_) => Ok(inheritance),
            None => Err(GuardError::NotMember { epoch: latest }),
        }
    }

    /// See [`Guard::adopt`].
    pub fn adopt(&mut self, inheritance: &Inheritance) -> Result<()> {
        self.guard.adopt(inheritance)
    }
}
