//! The votes and partial aggregates of one statement.

use std::sync::Arc;

use super::{
    partials::{Partial, Partials},
    votes::{VOTE_BYTES, Vote, Votes},
};
use crate::{
    bls::Signature,
    engine::Verified,
    ledger::Turnout,
    protocol::{Certificate, Members, Membership, Role, Ruling, SignatureBytes, Statement, Tally, Witness},
};

#[derive(Debug)]
pub(super) struct Pool {
    membership: Arc<Membership>,
    statement: Statement,
    witness: Option<Witness>,
    opened: u64,
    votes: Votes,
    partials: Partials,
    sum: Option<RunningSum>,
    /// The verdict of the last certificate that [`Pool::take_new_quorum`] gave.
    announced: Option<Ruling>,
}

/// The best certificate's signature when it was last asked for. It holds while votes are only added to that.
#[derive(Clone, Copy, Debug)]
struct RunningSum {
    /// How many votes there were.
    votes: usize,
    signature: Signature,
}

/// A certificate's observers and relays, if they fit the set.
pub(super) fn resolve(certificate: &Certificate, membership: &Membership) -> Option<(Members, Members)> {
    Some((certificate.observers.resolve(membership.len()).ok()?, certificate.relays.resolve(membership.len()).ok()?))
}

/// The signer, if there is exactly one.
pub(super) fn sole_signer(observers: &Members, relays: &Members) -> Option<(usize, Role)> {
    match (observers.len(), relays.len()) {
        (1, 0) => Some((observers.iter().next()?, Role::Observer)),
        (0, 1) => Some((relays.iter().next()?, Role::Relay)),
        _ => None,
    }
}

impl Pool {
    /// An empty pool for the statement of `verified`.
    pub fn new(verified: &Verified, stamp: u64) -> Self {
        Self {
            membership: verified.membership().clone(),
            statement: verified.statement().clone(),
            witness: None,
            opened: stamp,
            votes: Votes::default(),
            partials: Partials::default(),
            sum: None,
            announced: None,
        }
    }

    pub fn membership(&self) -> &Membership {
        &self.membership
    }

    pub fn opened(&self) -> u64 {
        self.opened
    }

    pub fn votes(&self) -> &[Vote] {
        self.votes.list()
    }

    pub fn partials(&self) -> &[Partial] {
        self.partials.list()
    }

    /// The number of votes and partial aggregates.
    pub fn pieces(&self) -> usize {
        self.votes().len() + self.partials().len()
    }

    /// The memory that it would take with no votes.
    pub fn overhead(&self) -> usize {
        let text = match &self.statement {
            Statement::Commit(commit) => commit.task.as_str().len() + commit.assignee.as_str().len(),
            Statement::Result(result) => result.task.as_str().len(),
            Statement::Foreign { message } => message.len(),
            Statement::Lock(_) | Statement::Handover { .. } => 0,
        };
        2 * size_of::<Self>() + text
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.overhead() + self.votes().len() * VOTE_BYTES + self.partials.bytes()
    }

    /// Whether a certificate of this statement equals one that was added.
    pub fn holds(&self, certificate: &Certificate) -> bool {
        let Some((observers, relays)) = resolve(certificate, &self.membership) else { return false };
        let witness_fits = match certificate.witness {
            _ if !matches!(self.statement, Statement::Result(_)) => true,
            None => observers.is_empty(),
            witness => witness == self.witness,
        };
        let is_same = |vote: &Vote| vote.signature.to_bytes() == certificate.signature;
        witness_fits && self.finds(&observers, &relays, &certificate.signature, is_same)
    }

    /// Whether an authentic certificate of this statement is a repeat.
    pub fn has(&self, verified: &Verified) -> bool {
        // A validator has only one authentic vote in each role, so the signatures need no comparing.
        self.finds(verified.observers(), verified.relays(), verified.signature(), |_| true)
    }

    fn finds(
        &self,
        observers: &Members,
        relays: &Members,
        signature: &SignatureBytes,
        is_same: impl FnOnce(&Vote) -> bool,
    ) -> bool {
        match sole_signer(observers, relays) {
            Some((signer, role)) => self.votes.get(signer, role).is_some_and(is_same),
            None => self.partials.holds(observers, relays, signature),
        }
    }

    /// Adds a certificate of this statement, unless it is a repeat.
    pub fn add(&mut self, verified: &Verified, signature: Signature, stamp: u64) -> bool {
        if self.has(verified) {
            return false;
        }
        let (observers, relays) = (verified.observers(), verified.relays());
        match sole_signer(observers, relays) {
            Some((signer, role)) => self.add_vote(Vote { signer, role, stamp, signature }),
            None => self.add_partial(Partial {
                observers: observers.clone(),
                relays: relays.clone(),
                stamp,
                tally: verified.tally(),
                signature,
                gain: None,
            }),
        }
        self.witness = self.witness.or(verified.witness().copied());
        true
    }

    fn add_vote(&mut self, vote: Vote) {
        let signer = vote.signer;
        let has_voted = self.votes.standing(signer).is_some();
        let added = self.votes.push(vote, self.membership.weights());
        if self.partials.note_vote(signer, added) || has_voted {
            self.sum = None;
        }
    }

    fn add_partial(&mut self, partial: Partial) {
        self.partials.push(partial);
        if self.partials.is_crowded() {
            self.update_choice();
            self.partials.trim();
        }
    }

    /// Keeps only the votes and partial aggregates whose stamps pass.
    pub fn retain(&mut self, keep: impl Fn(u64) -> bool) {
        self.votes.retain(&keep, self.membership.weights());
        self.partials.retain(&keep, &self.votes, self.membership.weights());
        self.sum = None;
    }

    /// Replaces everything by the best certificate, as one partial aggregate.
    pub fn compact(&mut self) {
        let stamps =
            self.votes().iter().map(|vote| vote.stamp).chain(self.partials().iter().map(|partial| partial.stamp));
        let Some(stamp) = stamps.max() else { return };
        let Some(best) = self.best() else { return };
        let Some(sum) = self.sum else { return };
        self.retain(|_| false);
        self.add(&best, sum.signature, stamp);
    }

    fn update_choice(&mut self) {
        if self.partials.update_choice(&self.votes, &self.membership) {
            self.sum = None;
        }
    }

    /// The weight of the best certificate.
    pub fn tally(&mut self) -> Tally {
        self.update_choice();
        self.partials.gain().on_top_of(self.votes.tally())
    }

    /// Whether the best certificate has the weight to be strong.
    pub fn is_strong(&mut self) -> bool {
        let tally = self.tally();
        self.membership.judge(tally) == Ruling::Certified
    }

    /// Whether it has the weight to be strong, and its signers' keys do not cancel. A strong certificate that was given
    /// out stands whatever follows, so later votes cost no sum here.
    pub fn makes_strong_certificate(&mut self) -> bool {
        self.is_strong() && (self.announced == Some(Ruling::Certified) || self.best().is_some())
    }

    /// The best certificate, if a quorum has signed it and no earlier call gave one with the same verdict.
    pub fn take_new_quorum(&mut self) -> Option<Verified> {
        let tally = self.tally();
        let ruling = self.membership.judge(tally);
        if tally.frontier < self.membership.thresholds().quorum || self.announced == Some(ruling) {
            return None;
        }
        let best = self.best()?;
        self.announced = Some(ruling);
        Some(best)
    }

    /// The chosen partial aggregates, and the votes of everybody else. `None` if their signatures cancel, which takes
    /// all of the signers to collude.
    pub fn best(&mut self) -> Option<Verified> {
        self.update_choice();
        let chosen: Vec<_> = self.partials.list().iter().filter(|partial| partial.is_chosen()).collect();
        let chosen_observers = self.join(chosen.iter().map(|partial| &partial.observers).collect());
        let chosen_relays = self.join(chosen.iter().map(|partial| &partial.relays).collect());
        let is_used = |vote: &&Vote| {
            self.votes.counts(vote) && !chosen_observers.contains(vote.signer) && !chosen_relays.contains(vote.signer)
        };
        let voters = |role| {
            let votes = self.votes.list().iter().filter(|vote| vote.role == role);
            self.members(votes.filter(is_used).map(|vote| vote.signer))
        };
        let observers = chosen_observers.union(&voters(Role::Observer));
        let relays = chosen_relays.union(&voters(Role::Relay));

        let mut terms = match &self.sum {
            Some(sum) => vec![&sum.signature],
            None => chosen.iter().map(|partial| &partial.signature).collect(),
        };
        let summed = self.sum.map_or(0, |sum| sum.votes);
        terms.extend(self.votes.list()[summed..].iter().filter(is_used).map(|vote| &vote.signature));
        let signature = Signature::aggregate(terms)?;
        self.sum = Some(RunningSum { votes: self.votes.list().len(), signature });
        // A sum of authentic signatures of disjoint signers is authentic.
        Verified::vouched_for(&self.membership, self.certificate(&observers, &relays, &signature)).ok()
    }

    fn members(&self, distinct: impl Iterator<Item = usize>) -> Members {
        Members::from_indices(self.membership.len(), distinct.map(|index| index as u64))
            .expect("chosen partial aggregates and counted votes share no signer")
    }

    /// The union of disjoint parts, in time that grows only with their members.
    fn join(&self, parts: Vec<&Members>) -> Members {
        match parts[..] {
            [only] => only.clone(),
            _ => self.members(parts.iter().flat_map(|part| part.iter())),
        }
    }

    pub fn has_had_quorum(&self) -> bool {
        self.announced.is_some()
    }

    /// All who have signed anything that it holds.
    pub fn turnout(&self) -> Turnout {
        let voters = |role| self.members(self.votes().iter().filter(|vote| vote.role == role).map(|vote| vote.signer));
        let mut all = Turnout::new(&voters(Role::Observer), &voters(Role::Relay));
        for partial in self.partials() {
            all = all.union(&Turnout::new(&partial.observers, &partial.relays));
        }
        all
    }

    /// The validators who observed the statement, some perhaps more than once.
    pub fn observers(&self) -> impl Iterator<Item = usize> {
        let voters = self.votes().iter().filter(|vote| vote.role == Role::Observer).map(|vote| vote.signer);
        voters.chain(self.partials().iter().flat_map(|partial| partial.observers.iter()))
    }

    /// Whether a validator is known to have observed the statement.
    pub fn observed_by(&self, signer: usize) -> bool {
        self.votes.get(signer, Role::Observer).is_some()
            || self.partials().iter().any(|held| held.observers.contains(signer))
    }

    /// The vote, or else a partial aggregate, which shows that a validator observed the statement, and its observers.
    pub fn evidence(&self, signer: usize) -> Option<(Certificate, Members)> {
        let nobody = Members::none(self.membership.len());
        if let Some(vote) = self.votes.get(signer, Role::Observer) {
            let observers = Members::from_indices(self.membership.len(), [signer as u64]).ok()?;
            return Some((self.certificate(&observers, &nobody, &vote.signature), observers));
        }
        let partial = self.partials().iter().find(|partial| partial.observers.contains(signer))?;
        Some((self.certificate(&partial.observers, &partial.relays, &partial.signature), partial.observers.clone()))
    }

    fn certificate(&self, observers: &Members, relays: &Members, signature: &Signature) -> Certificate {
        Certificate {
            epoch: self.membership.epoch(),
            statement: self.statement.clone(),
            witness: self.witness.filter(|_| !observers.is_empty()),
            observers: observers.to_signers(),
            relays: relays.to_signers(),
            signature: signature.to_bytes(),
        }
    }
}
