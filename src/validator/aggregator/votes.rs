//! The votes of one statement.

use foldhash::HashMap;

use crate::{
    bls::Signature,
    protocol::{Members, Role, Tally},
};

/// A vote with its entry in the index, and the room that growing tables keep free.
pub(super) const VOTE_BYTES: usize = size_of::<Vote>() * 3 / 2 + 48;

/// One validator's signature.
#[derive(Debug)]
pub(super) struct Vote {
    pub signer: usize,
    pub role: Role,
    pub stamp: u64,
    pub signature: Signature,
}

#[derive(Debug, Default)]
pub(super) struct Votes {
    list: Vec<Vote>,
    /// Each vote's place in `list`. A relay's vote stays when it observes, so that a replay is known for one.
    places: HashMap<(u32, Role), u32>,
    tally: Tally,
}

impl Votes {
    /// In order of arrival.
    pub fn list(&self) -> &[Vote] {
        &self.list
    }

    /// Their weight.
    pub fn tally(&self) -> Tally {
        self.tally
    }

    pub fn get(&self, signer: usize, role: Role) -> Option<&Vote> {
        self.places.get(&(signer as u32, role)).map(|&place| &self.list[place as usize])
    }

    /// The vote that stands for a validator: observing replaces relaying.
    pub fn standing(&self, signer: usize) -> Option<&Vote> {
        self.get(signer, Role::Observer).or_else(|| self.get(signer, Role::Relay))
    }

    /// Whether a vote stands for its signer.
    pub fn counts(&self, vote: &Vote) -> bool {
        vote.role == Role::Observer || self.get(vote.signer, Role::Observer).is_none()
    }

    /// Adds a vote that is not held, and gives the weight that it adds.
    pub fn push(&mut self, vote: Vote, weights: &[u64]) -> Tally {
        let weight = weights[vote.signer];
        let added = Tally {
            closure: if vote.role == Role::Observer { weight } else { 0 },
            frontier: if self.standing(vote.signer).is_none() { weight } else { 0 },
        };
        self.tally.closure += added.closure;
        self.tally.frontier += added.frontier;
        self.places.insert((vote.signer as u32, vote.role), self.list.len() as u32);
        // Most statements of a flood have one vote, and a vector would start with room for four.
        if self.list.is_empty() {
            self.list.reserve_exact(1);
        }
        self.list.push(vote);
        added
    }

    /// Keeps only the votes whose stamps pass.
    pub fn retain(&mut self, keep: impl Fn(u64) -> bool, weights: &[u64]) {
        for vote in std::mem::take(self).list {
            if keep(vote.stamp) {
                self.push(vote, weights);
            }
        }
        self.list.shrink_to_fit();
    }

    /// The weight of the votes of these validators, found by going through whichever are fewer.
    pub fn weight_among(&self, members: &Members, weights: &[u64]) -> Tally {
        let mut tally = Tally::default();
        let count = |vote: &Vote| {
            tally.frontier += weights[vote.signer];
            if vote.role == Role::Observer {
                tally.closure += weights[vote.signer];
            }
        };
        if self.list.len() < members.len() {
            self.list.iter().filter(|vote| members.contains(vote.signer) && self.counts(vote)).for_each(count);
        } else {
            members.iter().filter_map(|signer| self.standing(signer)).for_each(count);
        }
        tally
    }
}
