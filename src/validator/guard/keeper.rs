//! Applies the rules to the records and writes down each decision. It has no key and does no cryptography.

use super::{
    error::{GuardError, Result},
    records::{Head, Listed, Observed, Pledge, Pledges, PositionRecord, Proposal, Round, Term},
    rules::{self, Objection, Rule},
    store::{Draft, Store},
};
use crate::{
    engine::Verified,
    ledger::Ledger,
    protocol::{
        Attestation, Certificate, Commit, Digest, Epoch, Lock, Position, Role, Ruling, SignatureBytes, Signers,
        Statement, Text, Witness,
    },
};

/// A vote that lacks only its signature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ballot {
    pub epoch: Epoch,
    pub statement: Statement,
    pub id: Digest,
    pub witness: Option<Witness>,
    pub signer: u64,
    pub role: Role,
}

impl Ballot {
    /// The vote, signed by `sign`.
    pub fn cast(self, sign: impl FnOnce(&[u8]) -> SignatureBytes) -> Certificate {
        let Self { epoch, statement, id, witness, signer, role } = self;
        let signature = sign(&statement.message(&id, role, witness.as_ref()));
        let [observers, relays] = [Role::Observer, Role::Relay]
            .map(|listed| if listed == role { Signers::Indices(vec![signer]) } else { Signers::default() });
        Certificate { epoch, statement, witness, observers, relays, signature }
    }
}

/// A strong commit with the strong lock of its view.
#[derive(Clone, Debug)]
pub(crate) struct Decision {
    pub commit: Verified,
    pub lock: Verified,
    /// Whether they are final in the validator's own ledger.
    pub is_final: bool,
}

impl Decision {
    /// The commit and lock that decide a position in a ledger, if any do.
    pub fn in_ledger(ledger: &Ledger, position: Position) -> Result<Option<Self>> {
        let mut standings = ledger.statements_at(position)?;
        standings.retain(|standing| standing.ruling == Ruling::Final);
        let pair = standings.iter().find_map(|lock| {
            let Statement::Lock(Lock { view, .. }) = lock.statement else { return None };
            let commit = standings.iter().find(|it| matches!(&it.statement, Statement::Commit(c) if c.view == view))?;
            Some([commit, lock])
        });
        let Some([commit, lock]) = pair else { return Ok(None) };
        let whole = |standing| ledger.certificate(standing)?.ok_or(GuardError::Pruned { position });
        Ok(Some(Self { commit: whole(commit)?, lock: whole(lock)?, is_final: true }))
    }
}

/// The rules in force. Outside tests that is always all of them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Enforcer {
    #[cfg(test)]
    pub waived: Option<Rule>,
    /// Whether a validator that is several epochs behind may do without the exports of the earliest.
    #[cfg(test)]
    pub skips_an_epoch: bool,
}

impl Enforcer {
    pub(super) fn check<const N: usize>(self, objections: [Option<Objection>; N]) -> Result<()> {
        let objections = objections.into_iter().flatten();
        #[cfg(test)]
        let objections = objections.filter(|objection| Some(objection.rule) != self.waived);
        { objections }.next().map_or(Ok(()), |objection| Err(objection.into()))
    }
}

#[derive(Debug)]
pub(crate) struct Keeper<S> {
    pub store: S,
    pub enforcer: Enforcer,
}

/// The commit that a certificate states, with its position.
fn commit_of(certificate: &Verified) -> Result<(&Commit, Position, Proposal)> {
    let Statement::Commit(commit) = certificate.statement() else {
        return Err(GuardError::NotCommit { found: certificate.statement().kind() });
    };
    let proposal = Proposal { view: commit.view, commitment: commit.commitment(certificate.membership().digest()) };
    Ok((commit, Position { epoch: certificate.epoch(), index: commit.index }, proposal))
}

fn raise(highest: &mut Option<Proposal>, new: Proposal) {
    *highest = highest.filter(|held| held.view >= new.view).or(Some(new));
}

impl<S: Store> Draft<'_, S> {
    pub fn term(&self, epoch: Epoch) -> Result<Term> {
        match self.get(&epoch)? {
            Some(term) => Ok(term),
            None => Err(rules::not_entered(&self.require(&())?, epoch).into()),
        }
    }

    /// Adds a pledge, and tells whether those held did not already cover it.
    pub fn add_pledge(&mut self, task: &Text, pledge: Pledge) -> Result<bool> {
        let mut pledges: Pledges = self.get_or_default(task)?;
        let is_new = pledges.add(pledge);
        if is_new {
            self.put(task, &pledges);
        }
        Ok(is_new)
    }

    /// Keeps the strong certificate of a statement, unless one is kept.
    pub fn add_proof(&mut self, id: &Digest, proof: impl FnOnce() -> Result<Certificate>) -> Result<()> {
        if self.get::<Certificate>(id)?.is_none() {
            self.put(id, &proof()?);
        }
        Ok(())
    }

    /// Records the lock of a strong commit or, given a digest and the strong lock, its result, as signed in `epoch`.
    fn add_signed(&mut self, epoch: Epoch, commit: &Verified, result: Option<(Digest, &Verified)>) -> Result<()> {
        let (Commit { task, .. }, position, Proposal { commitment, .. }) = commit_of(commit)?;
        self.add_proof(commit.id(), || Ok(commit.certificate()))?;
        if let Some((_, lock)) = result {
            self.add_proof(lock.id(), || Ok(lock.certificate()))?;
        }
        let result = result.map(|(digest, lock)| (digest, *lock.id()));
        let pledge = Pledge { since: epoch, adopted: false, position, commitment, commit: *commit.id(), result };
        self.add_pledge(task, pledge)?;
        // Even if an adopted pledge covers it: that may have come in an export that others never see.
        self.put(&(epoch, position, pledge.entry()), &Listed);
        Ok(())
    }

    /// Takes note of a commit, if it is strong.
    fn hold(&mut self, certificate: &Verified) -> Result<()> {
        let (_, at, new) = commit_of(certificate)?;
        let mut round: Round = self.get_or_default(&(at, new.view))?;
        if certificate.is_strong() && round.strong.is_none() {
            let mut slot: PositionRecord = self.get_or_default(&at)?;
            round.strong = Some(new.commitment);
            raise(&mut slot.strong, new);
            self.put(&(at, new.view), &round);
            self.put(&at, &slot);
        }
        Ok(())
    }
}

impl<S: Store> Keeper<S> {
    pub fn new(store: S) -> Self {
        Self { store, enforcer: Enforcer::default() }
    }

    pub fn head(&self) -> Result<Head> {
        Draft::new(&self.store).require(&())
    }

    pub fn term(&self, epoch: Epoch) -> Result<Term> {
        Draft::new(&self.store).term(epoch)
    }

    /// Writes the changes of `edit` if it succeeds, and none of them otherwise.
    pub(super) fn transact<T>(&mut self, edit: impl FnOnce(&mut Draft<S>, Enforcer) -> Result<T>) -> Result<T> {
        let mut draft = Draft::new(&self.store);
        let outcome = edit(&mut draft, self.enforcer)?;
        let changes = draft.into_changes();
        if !changes.is_empty() {
            self.store.write(changes)?;
        }
        Ok(outcome)
    }

    /// The one way to an observer's ballot: `decide` checks the rules of its kind and records the decision. A statement
    /// that was observed before passes as it is, since its signature may already be out.
    fn observe(
        &mut self,
        epoch: Epoch,
        statement: Statement,
        witness: Option<Witness>,
        decide: impl FnOnce(&mut Draft<S>, Enforcer, Term) -> Result<()>,
    ) -> Result<Ballot> {
        self.transact(|draft, enforcer| {
            let term = draft.term(epoch)?;
            let signer = term.signer.ok_or(GuardError::NotMember { epoch })?;
            let id = statement.id(&term.set);
            if draft.get::<Observed>(&id)?.is_none() {
                enforcer.check([rules::epoch_open(&draft.require(&())?, &term, epoch)])?;
                decide(draft, enforcer, term)?;
                draft.put(&id, &Observed);
            }
            Ok(Ballot { epoch, statement, id, witness, signer, role: Role::Observer })
        })
    }

    /// Stores the strong commits of the current epoch's set, and passes over all other certificates.
    pub fn hold<'a>(&mut self, certificates: impl IntoIterator<Item = &'a Verified>) -> Result<()> {
        self.transact(|draft, _| {
            let set = draft.term(draft.require::<Head>(&())?.epoch)?.set;
            let ours = |held: &&Verified| *held.membership().digest() == set && commit_of(held).is_ok();
            certificates.into_iter().filter(ours).try_for_each(|commit| draft.hold(commit))
        })
    }

    pub fn commit(&mut self, epoch: Epoch, commit: &Commit) -> Result<Ballot> {
        self.observe(epoch, Statement::Commit(commit.clone()), None, |draft, enforcer, term| {
            let at = Position { epoch, index: commit.index };
            let new = Proposal { view: commit.view, commitment: commit.commitment(&term.set) };
            let (mut slot, round): (PositionRecord, Round) =
                (draft.get_or_default(&at)?, draft.get_or_default(&(at, new.view))?);
            enforcer.check([
                rules::one_commit(&round, at, new),
                rules::view_floor(&slot, at, new.view),
                rules::highest_commit(&slot, at, new.commitment),
                rules::no_earlier_result(Rule::CommitAfterResult, &draft.get_or_default(&commit.task)?, at),
            ])?;
            raise(&mut slot.committed, new);
            draft.put(&at, &slot);
            draft.put(&(at, new.view), &Round { committed: Some(new.commitment), ..round });
            Ok(())
        })
    }

    pub fn lock(&mut self, certificate: &Verified) -> Result<Ballot> {
        let (commit, at, new) = commit_of(certificate)?;
        if self.term(at.epoch)?.set != *certificate.membership().digest() {
            return Err(GuardError::OtherSet { epoch: at.epoch });
        }
        let lock = Lock { view: new.view, index: at.index, commitment: new.commitment };
        let ballot = self.observe(at.epoch, Statement::Lock(lock), None, |draft, enforcer, _| {
            draft.hold(certificate)?;
            let mut slot: PositionRecord = draft.get_or_default(&at)?;
            enforcer.check([
                Rule::StrongCommit.unless(certificate.is_strong()),
                rules::stored_commit(&draft.get_or_default(&(at, new.view))?, at, new),
                rules::lock_below_commit(&slot, at, new.view),
                rules::no_earlier_result(Rule::LockAfterResult, &draft.get_or_default(&commit.task)?, at),
            ])?;
            raise(&mut slot.locked, new);
            draft.put(&at, &slot);
            draft.add_signed(at.epoch, certificate, None)
        });
        if let Err(GuardError::Refused(_)) = ballot {
            // It has seen the commit all the same.
            self.hold([certificate])?;
        }
        ballot
    }

    pub fn result(&mut self, epoch: Epoch, decision: Option<&Decision>, output: &[u8]) -> Result<Ballot> {
        let Decision { commit, lock, is_final } = decision
            .filter(|decision| decision.commit.epoch() <= epoch)
            .ok_or(Objection { rule: Rule::FinalCommitment, record: None })?;
        let (Commit { task, plan, .. }, at, Proposal { commitment, .. }) = commit_of(commit)?;
        let witness = Witness::of_output(&commitment, output);
        let digest = witness.digest();
        let result = Attestation {
            commit_epoch: at.epoch,
            index: at.index,
            task: task.clone(),
            plan: *plan,
            commitment,
            digest,
        };
        self.observe(epoch, Statement::Result(result), Some(witness), |draft, enforcer, _| {
            let pledges = draft.get_or_default(task)?;
            enforcer.check([
                Rule::FinalCommitment.unless(*is_final),
                rules::one_digest(&pledges, commitment, digest),
                rules::result_after_lock(&pledges, at),
            ])?;
            draft.add_signed(epoch, commit, Some((digest, lock)))
        })
    }

    /// `first` is the decision at index 0 of the epoch. `check_set` runs once the rules have passed.
    pub fn handover(
        &mut self,
        epoch: Epoch,
        first: Option<&Decision>,
        next_set: Digest,
        check_set: impl FnOnce() -> Result<()>,
    ) -> Result<Ballot> {
        let first = first.filter(|first| first.is_final).map(|first| commit_of(&first.commit)).transpose()?;
        self.observe(epoch, Statement::Handover { next_set }, None, |draft, enforcer, term| {
            enforcer.check([rules::planned_set(epoch, first.map(|(commit, ..)| commit.plan), next_set)])?;
            check_set()?;
            draft.put(&epoch, &Term { next_set: Some(next_set), ..term });
            Ok(())
        })
    }
}
