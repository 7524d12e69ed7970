//! The votes and partial aggregates of one statement.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::packing::{self, Candidate};
use crate::{
    bls::Signature,
    engine::Verified,
    protocol::{
        Certificate, Members, Membership, Role, Ruling, SignatureBytes, Statement, Tally, Witness,
        limits::MAX_SPARE_AGGREGATES,
    },
};

/// One validator's signature.
#[derive(Debug)]
pub(super) struct Vote {
    pub signer: usize,
    pub role: Role,
    pub stamp: u64,
    signature: Signature,
}

/// Several validators' signatures, which cannot be taken apart.
#[derive(Debug)]
pub(super) struct Partial {
    pub observers: Members,
    pub relays: Members,
    pub stamp: u64,
    /// Whether it is part of the best certificate. Those that are share no signer.
    pub chosen: bool,
    tally: Tally,
    signature: Signature,
}

/// A vote with its entry in the index, and the room that growing tables keep free.
pub(super) const VOTE_BYTES: usize = size_of::<Vote>() * 3 / 2 + 48;

impl Partial {
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let list = |members: &Members| (4 * members.len()).min(members.validators().div_ceil(8));
        size_of::<Self>() * 3 / 2 + 2 * size_of::<SignatureBytes>() + list(&self.observers) + list(&self.relays)
    }
}

#[derive(Debug)]
pub(super) struct Pool {
    membership: Arc<Membership>,
    statement: Statement,
    witness: Option<Witness>,
    opened: u64,
    votes: Vec<Vote>,
    /// Each vote's place in `votes`. A relay's vote stays when it observes, so that a replay is known for one.
    places: HashMap<(u32, Role), u32>,
    /// The weight of `votes` alone.
    voted: Tally,
    partials: Vec<Partial>,
    partial_places: HashMap<SignatureBytes, usize>,
    partial_bytes: usize,
    /// The number of partial aggregates at which the oldest spare ones go.
    trim_at: usize,
    /// The weight of the best certificate, unless something has arrived since it was chosen.
    packed: Option<Tally>,
    /// The sum of the chosen partial aggregates and of the counted votes among the first so many.
    folded: Option<(usize, Signature)>,
    /// The verdict of the last certificate that [`Pool::take_new_quorum`] gave.
    announced: Option<Ruling>,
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
            votes: Vec::with_capacity(1),
            places: HashMap::new(),
            voted: Tally::default(),
            partials: Vec::new(),
            partial_places: HashMap::new(),
            partial_bytes: 0,
            trim_at: 2 * MAX_SPARE_AGGREGATES,
            packed: None,
            folded: None,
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
        &self.votes
    }

    pub fn partials(&self) -> &[Partial] {
        &self.partials
    }

    /// The number of votes and partial aggregates.
    pub fn pieces(&self) -> usize {
        self.votes.len() + self.partials.len()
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
        self.overhead() + self.votes.len() * VOTE_BYTES + self.partial_bytes
    }

    fn vote(&self, signer: usize, role: Role) -> Option<&Vote> {
        self.places.get(&(signer as u32, role)).map(|&place| &self.votes[place as usize])
    }

    /// Whether a vote stands for its signer: observing replaces relaying.
    fn counts(&self, vote: &Vote) -> bool {
        vote.role == Role::Observer || self.vote(vote.signer, Role::Observer).is_none()
    }

    fn holds_partial(&self, observers: &Members, relays: &Members, signature: &SignatureBytes) -> bool {
        let held = self.partial_places.get(signature).map(|&place| &self.partials[place]);
        held.is_some_and(|held| held.observers == *observers && held.relays == *relays)
    }

    /// Whether a certificate of this statement equals one that was added.
    pub fn holds(&self, certificate: &Certificate) -> bool {
        let Some((observers, relays)) = resolve(certificate, &self.membership) else { return false };
        let witness_fits = match certificate.witness {
            _ if !matches!(self.statement, Statement::Result(_)) => true,
            None => observers.is_empty(),
            witness => witness == self.witness,
        };
        witness_fits
            && match sole_signer(&observers, &relays) {
                Some((signer, role)) => {
                    self.vote(signer, role).is_some_and(|vote| vote.signature.to_bytes() == certificate.signature)
                }
                None => self.holds_partial(&observers, &relays, &certificate.signature),
            }
    }

    /// Whether an authentic certificate of this statement is a repeat.
    pub fn has(&self, verified: &Verified) -> bool {
        match sole_signer(verified.observers(), verified.relays()) {
            Some((signer, role)) => self.vote(signer, role).is_some(),
            None => self.holds_partial(verified.observers(), verified.relays(), verified.signature()),
        }
    }

    /// Adds a certificate of this statement, unless it is a repeat.
    pub fn add(&mut self, verified: &Verified, signature: Signature, stamp: u64) -> bool {
        if self.has(verified) {
            return false;
        }
        let (observers, relays) = (verified.observers(), verified.relays());
        match sole_signer(observers, relays) {
            Some((signer, role)) => self.push_vote(Vote { signer, role, stamp, signature }),
            None => {
                let (observers, relays, tally) = (observers.clone(), relays.clone(), verified.tally());
                self.push_partial(Partial { observers, relays, stamp, chosen: false, tally, signature });
            }
        }
        self.witness = self.witness.or(verified.witness().copied());
        self.packed = None;
        if self.partials.len() >= self.trim_at {
            self.trim();
        }
        true
    }

    fn push_vote(&mut self, vote: Vote) {
        let weight = self.membership.weights()[vote.signer];
        let other = if vote.role == Role::Observer { Role::Relay } else { Role::Observer };
        if self.vote(vote.signer, other).is_some() {
            self.folded = None;
        } else {
            self.voted.frontier += weight;
        }
        if vote.role == Role::Observer {
            self.voted.closure += weight;
        }
        self.places.insert((vote.signer as u32, vote.role), self.votes.len() as u32);
        self.votes.push(vote);
    }

    fn push_partial(&mut self, partial: Partial) {
        self.partial_bytes += partial.bytes();
        self.partial_places.insert(partial.signature.to_bytes(), self.partials.len());
        self.partials.push(partial);
    }

    /// Drops the oldest spare partial aggregates. Anyone who sees votes can make any number of them.
    fn trim(&mut self) {
        self.tally();
        let spare = self.partials.iter().rev().filter(|partial| !partial.chosen);
        let newest_dropped = spare.map(|partial| partial.stamp).nth(MAX_SPARE_AGGREGATES);
        let partials = std::mem::take(&mut self.partials);
        (self.partial_bytes, self.partial_places) = (0, HashMap::new());
        for partial in partials.into_iter().filter(|partial| partial.chosen || Some(partial.stamp) > newest_dropped) {
            self.push_partial(partial);
        }
        self.trim_at = 2 * self.partials.len().max(MAX_SPARE_AGGREGATES);
    }

    /// Keeps only the votes and partial aggregates whose stamps pass.
    pub fn retain(&mut self, keep: impl Fn(u64) -> bool) {
        let (votes, partials) = (std::mem::take(&mut self.votes), std::mem::take(&mut self.partials));
        (self.places, self.partial_places, self.partial_bytes) = (HashMap::new(), HashMap::new(), 0);
        (self.voted, self.packed, self.folded) = (Tally::default(), None, None);
        votes.into_iter().filter(|vote| keep(vote.stamp)).for_each(|vote| self.push_vote(vote));
        partials.into_iter().filter(|partial| keep(partial.stamp)).for_each(|partial| self.push_partial(partial));
        self.votes.shrink_to_fit();
        self.partials.shrink_to_fit();
    }

    /// Replaces everything by the best certificate, as one partial aggregate.
    pub fn compact(&mut self) {
        let stamps = self.votes.iter().map(|vote| vote.stamp).chain(self.partials.iter().map(|partial| partial.stamp));
        let (Some(stamp), Some(best), Some((_, signature))) = (stamps.max(), self.best(), self.folded) else { return };
        self.retain(|_| false);
        self.add(&best, signature, stamp);
    }

    /// The weight of the votes that a partial aggregate would stand in for.
    fn voted_within(&self, partial: &Partial) -> Tally {
        let mut tally = Tally::default();
        let mut count = |vote: &Vote| {
            let weight = self.membership.weights()[vote.signer];
            tally.frontier += weight;
            tally.closure += if vote.role == Role::Observer { weight } else { 0 };
        };
        if self.votes.len() < partial.observers.len() + partial.relays.len() {
            let within = |vote: &&Vote| partial.observers.contains(vote.signer) || partial.relays.contains(vote.signer);
            self.votes.iter().filter(within).filter(|vote| self.counts(vote)).for_each(&mut count);
        } else {
            let counted = |signer| self.vote(signer, Role::Observer).or_else(|| self.vote(signer, Role::Relay));
            partial.observers.iter().chain(partial.relays.iter()).filter_map(counted).for_each(&mut count);
        }
        tally
    }

    /// Chooses among the partial aggregates if need be, and gives the weight of the best certificate.
    pub fn tally(&mut self) -> Tally {
        if self.partials.is_empty() {
            return self.voted;
        }
        self.packed.unwrap_or_else(|| self.pack())
    }

    /// Whether the best certificate has the weight to be strong.
    pub fn is_strong(&mut self) -> bool {
        let tally = self.tally();
        self.membership.judge(tally) == Ruling::Certified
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

    fn pack(&mut self) -> Tally {
        let candidates = self.partials.iter().map(|partial| {
            let (own, replaced) = (partial.tally, self.voted_within(partial));
            let less = |own: u64, replaced: u64| i128::from(own) - i128::from(replaced);
            let gain = [less(own.closure, replaced.closure), less(own.frontier, replaced.frontier)];
            Candidate { signers: [&partial.observers, &partial.relays], gain, chosen: partial.chosen }
        });
        let (mut chosen, [closure, frontier]) = packing::pack(&candidates.collect::<Vec<_>>(), self.membership.len());
        if self.votes.is_empty() && !chosen.contains(&true) {
            // Only validators without weight have signed.
            chosen[0] = true;
        }
        for (partial, chosen) in self.partials.iter_mut().zip(chosen) {
            if std::mem::replace(&mut partial.chosen, chosen) != chosen {
                self.folded = None;
            }
        }
        let plus = |voted: u64, gain: i128| (i128::from(voted) + gain) as u64;
        let tally = Tally { closure: plus(self.voted.closure, closure), frontier: plus(self.voted.frontier, frontier) };
        *self.packed.insert(tally)
    }

    /// The chosen partial aggregates, and the votes of everybody else. `None` if their signatures cancel, which takes
    /// all of the signers to collude.
    pub fn best(&mut self) -> Option<Verified> {
        self.tally();
        let chosen: Vec<_> = self.partials.iter().filter(|partial| partial.chosen).collect();
        let gather = |indices: &mut dyn Iterator<Item = usize>| {
            Members::from_indices(self.membership.len(), indices.map(|index| index as u64))
                .expect("chosen partial aggregates and counted votes share no signer")
        };
        let gather_chosen = |role: fn(&Partial) -> &Members| match chosen[..] {
            [only] => role(only).clone(),
            _ => gather(&mut chosen.iter().flat_map(|partial| role(partial).iter())),
        };
        let covered = [gather_chosen(|partial| &partial.observers), gather_chosen(|partial| &partial.relays)];
        let used = |vote: &&Vote| self.counts(vote) && !covered.iter().any(|members| members.contains(vote.signer));
        let voters =
            |role| gather(&mut self.votes.iter().filter(|vote| vote.role == role).filter(used).map(|vote| vote.signer));
        let (observers, relays) = (covered[0].union(&voters(Role::Observer)), covered[1].union(&voters(Role::Relay)));

        let (done, base) = match &self.folded {
            Some((done, sum)) => (*done, vec![sum]),
            None => (0, chosen.iter().map(|partial| &partial.signature).collect()),
        };
        let rest = self.votes[done..].iter().filter(used).map(|vote| &vote.signature);
        let signature = Signature::aggregate(base.into_iter().chain(rest))?;
        self.folded = Some((self.votes.len(), signature));
        // A sum of authentic signatures of disjoint signers is authentic.
        Verified::vouched_for(&self.membership, self.certificate(&observers, &relays, &signature)).ok()
    }

    /// The validators who observed the statement, some perhaps more than once.
    pub fn observers(&self) -> impl Iterator<Item = usize> {
        let voters = self.votes.iter().filter(|vote| vote.role == Role::Observer).map(|vote| vote.signer);
        voters.chain(self.partials.iter().flat_map(|partial| partial.observers.iter()))
    }

    /// Whether a validator is known to have observed the statement.
    pub fn observed_by(&self, signer: usize) -> bool {
        self.vote(signer, Role::Observer).is_some() || self.partials.iter().any(|held| held.observers.contains(signer))
    }

    /// The vote, or else a partial aggregate, which shows that a validator observed the statement, and its observers.
    pub fn evidence(&self, signer: usize) -> Option<(Certificate, Members)> {
        let nobody = Members::none(self.membership.len());
        if let Some(vote) = self.vote(signer, Role::Observer) {
            let observers = Members::from_indices(self.membership.len(), [signer as u64]).ok()?;
            return Some((self.certificate(&observers, &nobody, &vote.signature), observers));
        }
        let partial = self.partials.iter().find(|partial| partial.observers.contains(signer))?;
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
