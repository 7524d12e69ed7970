//! The partial aggregates of one statement, and the choice of those that go into its best certificate.
//!
//! Anyone who sees votes can make any number of aggregates, so the cost of an arrival must not depend on how many are
//! held. Each arrival earns some credit, and all are searched only when the credit pays for that. While they are few it
//! always does. Otherwise the newest are tried against the chosen ones that they overlap.

use std::mem;

use foldhash::HashMap;

use super::{
    packing::{self, Candidate, Gain},
    votes::Votes,
};
use crate::{
    bls::Signature,
    protocol::{Members, Membership, SignatureBytes, Tally, limits::MAX_SPARE_AGGREGATES},
};

// Credit and effort are in looks at one signer, each of which takes a few nanoseconds.

/// What each signer of a new aggregate earns.
const CREDIT_A_SIGNER: usize = 64;

/// What any news earns, once for each time that the best certificate is asked for.
const CREDIT_A_QUESTION: usize = 1 << 14;

/// What a search of all costs for each of their signers, whose vote it must look up.
const COST_A_SIGNER: usize = 8;

/// No search goes on improving past this.
const GREATEST_EFFORT: usize = 1 << 20;

/// The aggregates that are tried when not all can be.
const NEWEST: usize = 16;

/// Several validators' signatures, which cannot be taken apart.
#[derive(Debug)]
pub(super) struct Partial {
    pub observers: Members,
    pub relays: Members,
    pub stamp: u64,
    pub tally: Tally,
    pub signature: Signature,
    /// If it is part of the best certificate, what it adds there. Those that are share no signer.
    pub gain: Option<Gain>,
}

impl Partial {
    pub fn is_chosen(&self) -> bool {
        self.gain.is_some()
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let list = |members: &Members| (4 * members.len()).min(members.validators().div_ceil(8));
        let index = if self.is_small() { 16 * self.signer_count() } else { 0 };
        size_of::<Self>() * 3 / 2 + 2 * size_of::<SignatureBytes>() + list(&self.observers) + list(&self.relays) + index
    }

    fn signers(&self) -> impl Iterator<Item = usize> {
        self.observers.iter().chain(self.relays.iter())
    }

    fn signer_count(&self) -> usize {
        self.observers.len() + self.relays.len()
    }

    fn has_signer(&self, signer: usize) -> bool {
        self.observers.contains(signer) || self.relays.contains(signer)
    }

    fn overlaps(&self, other: &Self) -> bool {
        let shares =
            |ours: &Members| [&other.observers, &other.relays].iter().any(|theirs| ours.first_shared(theirs).is_some());
        shares(&self.observers) || shares(&self.relays)
    }

    /// Fewer than 32 that are not small can be chosen together, so those need no index.
    fn is_small(&self) -> bool {
        32 * self.signer_count() <= self.observers.validators()
    }

    /// Its weight, less that of the votes that it would shut out.
    fn gain_over(&self, votes: &Votes, weights: &[u64]) -> Gain {
        let shut_out = |members| Gain::from(votes.weight_among(members, weights));
        Gain::from(self.tally) - shut_out(&self.observers) - shut_out(&self.relays)
    }
}

#[derive(Debug, Default)]
pub(super) struct Partials {
    list: Vec<Partial>,
    places: HashMap<SignatureBytes, usize>,
    bytes: usize,
    /// The signers of all of them, with repeats.
    signers: usize,
    /// How many the last trimming left.
    trimmed_to: usize,
    /// For each signer of a small chosen aggregate, the place of that.
    small_chosen: HashMap<u32, u32>,
    /// The places of the other chosen ones.
    large_chosen: Vec<usize>,
    /// The sum of their gains.
    gain: Gain,
    /// The first so many have been through a search.
    tried: usize,
    /// Whether anything has arrived since the last choice.
    has_news: bool,
    /// Whether a chosen one has been dropped since then, which may have made room for others.
    has_gap: bool,
    credit: usize,
}

impl Partials {
    /// In order of arrival.
    pub fn list(&self) -> &[Partial] {
        &self.list
    }

    /// About how much memory they take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// What the chosen ones add to the votes.
    pub fn gain(&self) -> Gain {
        self.gain
    }

    pub fn holds(&self, observers: &Members, relays: &Members, signature: &SignatureBytes) -> bool {
        let held = self.places.get(signature).map(|&place| &self.list[place]);
        held.is_some_and(|held| held.observers == *observers && held.relays == *relays)
    }

    pub fn push(&mut self, mut partial: Partial) {
        let place = self.list.len();
        self.bytes += partial.bytes();
        self.signers += partial.signer_count();
        self.credit = self.credit.saturating_add(CREDIT_A_SIGNER * partial.signer_count());
        self.has_news = true;
        self.places.insert(partial.signature.to_bytes(), place);
        let gain = partial.gain.take();
        self.list.push(partial);
        if let Some(gain) = gain {
            self.choose(place, gain);
        }
    }

    /// Takes account of a new vote, which added this weight to the votes. Tells whether the choice has changed.
    pub fn note_vote(&mut self, signer: usize, added: Tally) -> bool {
        self.has_news = true;
        let Some(place) = self.chosen_with(signer) else { return false };
        let Some(gain) = &mut self.list[place].gain else { return false };
        *gain = *gain - added.into();
        self.gain = self.gain - added.into();
        if *gain > Gain::default() {
            return false;
        }
        self.drop_choice(place);
        self.has_gap = true;
        true
    }

    /// Whether it is time to [trim](Self::trim).
    pub fn is_crowded(&self) -> bool {
        self.list.len() >= 2 * self.trimmed_to.max(MAX_SPARE_AGGREGATES)
    }

    /// Drops the oldest of those that are not chosen.
    pub fn trim(&mut self) {
        let spare = self.list.iter().rev().filter(|partial| !partial.is_chosen());
        let newest_dropped = spare.map(|partial| partial.stamp).nth(MAX_SPARE_AGGREGATES);
        for partial in mem::take(self).list {
            if partial.is_chosen() || Some(partial.stamp) > newest_dropped {
                self.push(partial);
            }
        }
        self.trimmed_to = self.list.len();
    }

    /// Keeps only those whose stamps pass, beside `votes`, which may have changed too.
    pub fn retain(&mut self, keep: impl Fn(u64) -> bool, votes: &Votes, weights: &[u64]) {
        for mut partial in mem::take(self).list {
            if keep(partial.stamp) {
                partial.gain = partial.gain.map(|_| partial.gain_over(votes, weights));
                self.push(partial);
            }
        }
        self.list.shrink_to_fit();
    }

    /// Improves the choice as far as the credit allows. Tells whether it has changed.
    pub fn update_choice(&mut self, votes: &Votes, set: &Membership) -> bool {
        let Some(scope) = self.next_search() else { return false };
        let mut changed = self.search(&scope, votes, set);
        if votes.list().is_empty() && self.small_chosen.is_empty() && self.large_chosen.is_empty() {
            // Only validators without weight have signed.
            self.choose(0, Gain::default());
            changed = true;
        }
        changed
    }

    /// The search that is due, if any, which is paid for here.
    pub(super) fn next_search(&mut self) -> Option<Scope> {
        if self.list.is_empty() || !mem::take(&mut self.has_news) {
            return None;
        }
        let untried = mem::replace(&mut self.tried, self.list.len());
        let has_gap = mem::take(&mut self.has_gap);
        self.credit = self.credit.saturating_add(CREDIT_A_QUESTION);
        if self.credit >= COST_A_SIGNER * self.signers {
            let effort = mem::take(&mut self.credit).min(GREATEST_EFFORT);
            return Some(Scope { places: (0..self.list.len()).collect(), effort });
        }
        if untried == self.list.len() && !has_gap {
            return None;
        }
        let newest = untried.min(self.list.len().saturating_sub(NEWEST))..self.list.len();
        let mut places: Vec<_> = newest.clone().collect();
        for partial in &self.list[newest] {
            self.add_chosen_overlapping(partial, &mut places);
        }
        places.sort_unstable();
        places.dedup();
        Some(Scope { places, effort: CREDIT_A_QUESTION })
    }

    /// Chooses afresh within `scope`, which holds every chosen aggregate that another of it overlaps.
    fn search(&mut self, scope: &Scope, votes: &Votes, set: &Membership) -> bool {
        let mut candidates = Vec::with_capacity(scope.places.len());
        for &place in &scope.places {
            let partial = &self.list[place];
            candidates.push(Candidate {
                signers: [&partial.observers, &partial.relays],
                gain: partial.gain.unwrap_or_else(|| partial.gain_over(votes, set.weights())),
                chosen: partial.is_chosen(),
            });
        }
        let picked = packing::pack(&candidates, set.len(), scope.effort);

        let mut dropped = Vec::new();
        let mut added = Vec::new();
        for ((&place, candidate), picked) in scope.places.iter().zip(&candidates).zip(picked) {
            match (candidate.chosen, picked) {
                (true, false) => dropped.push(place),
                (false, true) => added.push((place, candidate.gain)),
                _ => {}
            }
        }
        dropped.iter().for_each(|&place| self.drop_choice(place));
        added.iter().for_each(|&(place, gain)| self.choose(place, gain));
        !dropped.is_empty() || !added.is_empty()
    }

    /// The place of the chosen aggregate that a validator has signed.
    fn chosen_with(&self, signer: usize) -> Option<usize> {
        let small = self.small_chosen.get(&(signer as u32)).map(|&place| place as usize);
        small.or_else(|| self.large_chosen.iter().copied().find(|&place| self.list[place].has_signer(signer)))
    }

    fn add_chosen_overlapping(&self, partial: &Partial, places: &mut Vec<usize>) {
        places.extend(self.large_chosen.iter().filter(|&&place| self.list[place].overlaps(partial)));
        if !self.small_chosen.is_empty() {
            let owners = partial.signers().filter_map(|signer| self.small_chosen.get(&(signer as u32)));
            places.extend(owners.map(|&place| place as usize));
        }
    }

    fn choose(&mut self, place: usize, gain: Gain) {
        let partial = &mut self.list[place];
        partial.gain = Some(gain);
        self.gain = self.gain + gain;
        if partial.is_small() {
            self.small_chosen.extend(partial.signers().map(|signer| (signer as u32, place as u32)));
        } else {
            self.large_chosen.push(place);
        }
    }

    fn drop_choice(&mut self, place: usize) {
        let partial = &mut self.list[place];
        self.gain = self.gain - partial.gain.take().unwrap_or_default();
        if partial.is_small() {
            for signer in partial.signers() {
                self.small_chosen.remove(&(signer as u32));
            }
        } else {
            self.large_chosen.retain(|&chosen| chosen != place);
        }
    }
}

/// The aggregates that one search chooses among, and how long it may go on improving.
pub(super) struct Scope {
    pub places: Vec<usize>,
    effort: usize,
}
