//! Chooses partial aggregates that share no signer. The best choice is NP-hard to find, so this is a greedy choice
//! improved by a bounded local search.

use std::{
    cmp::Reverse,
    ops::{Add, Sub},
};

use crate::protocol::{Members, Tally};

/// A difference of weights. Gains compare by closure, then by frontier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Gain {
    closure: i128,
    frontier: i128,
}

impl Gain {
    /// The weight of a certificate that gains this over `tally`.
    pub fn on_top_of(self, tally: Tally) -> Tally {
        let sum = self + tally.into();
        Tally { closure: sum.closure as u64, frontier: sum.frontier as u64 }
    }
}

impl From<Tally> for Gain {
    fn from(tally: Tally) -> Self {
        Self { closure: tally.closure.into(), frontier: tally.frontier.into() }
    }
}

impl Add for Gain {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { closure: self.closure + other.closure, frontier: self.frontier + other.frontier }
    }
}

impl Sub for Gain {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { closure: self.closure - other.closure, frontier: self.frontier - other.frontier }
    }
}

/// A partial aggregate.
pub(super) struct Candidate<'a> {
    pub signers: [&'a Members; 2],
    /// What it adds, less the votes that it shuts out.
    pub gain: Gain,
    /// Whether it was chosen last time. The new choice is never worse than that one.
    pub chosen: bool,
}

/// Candidates that share no signer. Choices compare by gain first.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Choice {
    gain: Gain,
    picks: Vec<usize>,
}

struct Search<'a> {
    candidates: &'a [Candidate<'a>],
    /// The candidates worth having, greatest gain first.
    ranked: Vec<usize>,
    /// A bit for each validator.
    taken: Vec<u64>,
    /// The signers looked at so far.
    effort: usize,
}

/// Whether each candidate is chosen. The search stops improving once it has looked at `effort` signers.
pub(super) fn pack(candidates: &[Candidate], validators: usize, effort: usize) -> Vec<bool> {
    let mut ranked: Vec<_> = (0..candidates.len()).filter(|&at| candidates[at].gain > Gain::default()).collect();
    ranked.sort_by_key(|&at| Reverse(candidates[at].gain));
    let picks = match ranked.len() {
        0 | 1 => ranked,
        _ => Search { candidates, ranked, taken: vec![0; validators.div_ceil(64)], effort: 0 }.run(effort).picks,
    };
    let mut chosen = vec![false; candidates.len()];
    for at in picks {
        chosen[at] = true;
    }
    chosen
}

impl Search<'_> {
    fn run(mut self, effort: usize) -> Choice {
        let previous: Vec<_> = self.ranked.iter().copied().filter(|&at| self.candidates[at].chosen).collect();
        let mut best = self.fill(&[]).max(self.fill(&previous));
        // Each candidate in turn is forced in: beside what still fits of the best choice, and on its own.
        let mut tried_in_vain = 0;
        for seed in self.ranked.clone().into_iter().cycle() {
            if tried_in_vain == self.ranked.len() || best.picks.len() == self.ranked.len() || self.effort > effort {
                break;
            }
            let rival = self.fill(&[&[seed], &best.picks[..]].concat()).max(self.fill(&[seed]));
            tried_in_vain += 1;
            if rival.gain > best.gain {
                best = rival;
                tried_in_vain = 0;
            }
        }
        best
    }

    /// Takes each candidate that fits: those of `first` in order, then the rest by gain.
    fn fill(&mut self, first: &[usize]) -> Choice {
        self.taken.fill(0);
        self.effort += self.taken.len();
        let mut choice = Choice::default();
        for &at in first.iter().chain(&self.ranked) {
            let candidate = &self.candidates[at];
            let signers = || candidate.signers.iter().flat_map(|members| members.iter());
            let is_free = |signer: usize| {
                self.effort += 1;
                self.taken[signer / 64] >> (signer % 64) & 1 == 0
            };
            if signers().all(is_free) {
                signers().for_each(|signer| self.taken[signer / 64] |= 1 << (signer % 64));
                choice.gain = choice.gain + candidate.gain;
                choice.picks.push(at);
            }
        }
        choice
    }
}
