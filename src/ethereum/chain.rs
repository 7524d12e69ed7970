//! Follows trust from a bootstrap through the updates.
//!
//! One period at a time would leave the engine batches of one. So each round guesses the committees of many periods
//! from the updates that offer them, verifies all those periods' updates together, and then walks the periods in
//! order, keeping a period's outcomes only if the committee guessed for it is the one that has become trusted.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;

use super::{
    Bootstrap, Committee, Network, Update, UpdateLine,
    committees::{Keys, Term},
    objects::Offer,
};
use crate::{
    bls::Sets,
    engine::{Engine, Outcome, Refusal},
    protocol::{Line, Malformed, Reason, Ruling},
};

/// The periods that the first round guesses. Their 32,768 keys are enough to fill any back end.
const FIRST_REACH: usize = 64;

/// An update, or why it was unreadable.
pub(super) type Candidate<'a> = Result<&'a Update, &'a Malformed>;

/// The line of each of `updates`, with trust in `bootstrap` alone.
pub(super) fn judge(
    engine: &Engine,
    network: Network,
    bootstrap: &Bootstrap,
    updates: &[Candidate],
) -> Vec<UpdateLine> {
    engine.install(|| {
        let mut chain = Chain::new(network, updates);
        chain.follow(engine, Term { period: bootstrap.header.period(), committee: &bootstrap.committee.value });
        let describe = |(seq, update): (usize, &Candidate)| UpdateLine::new(chain.line(seq), network, update.ok());
        updates.par_iter().enumerate().map(describe).collect()
    })
}

/// An update whose branches hold.
#[derive(Clone, Copy)]
struct Sound<'a> {
    seq: usize,
    update: &'a Update,
}

/// What a certified update says of a next committee.
struct Proof<'a> {
    seq: usize,
    offer: Offer<'a>,
}

/// Where an update stands.
enum Standing {
    Waiting { period: u64 },
    Judged(Box<Line>),
}

struct Chain<'a> {
    network: Network,
    /// By the period of their signers.
    sound: BTreeMap<u64, Vec<Sound<'a>>>,
    /// By `seq`.
    standings: Vec<Standing>,
    trusted: BTreeMap<u64, &'a Committee>,
    /// Why trust goes no further than it does.
    end: String,
}

impl<'a> Chain<'a> {
    fn new(network: Network, updates: &[Candidate<'a>]) -> Self {
        let check = |candidate: &Candidate<'a>| -> Result<&'a Update, Refusal> {
            let update = candidate.map_err(Malformed::clone)?;
            update.check(network)?;
            Ok(update)
        };
        let checked: Vec<_> = updates.par_iter().map(check).collect();

        let mut sound = BTreeMap::<_, Vec<_>>::new();
        let mut standings = Vec::new();
        for (seq, checked) in checked.into_iter().enumerate() {
            match checked {
                Ok(update) => {
                    sound.entry(update.period()).or_default().push(Sound { seq, update });
                    standings.push(Standing::Waiting { period: update.period() });
                }
                Err(refusal) => standings.push(Standing::Judged(Box::new(refusal.line(seq as u64)))),
            }
        }
        Self { network, sound, standings, trusted: BTreeMap::new(), end: String::new() }
    }

    fn signed_in(&self, period: u64) -> &[Sound<'a>] {
        self.sound.get(&period).map_or(&[], Vec::as_slice)
    }

    /// The first committee that an update of this term would make trusted for the next, if its signature held.
    fn guess_after(&self, term: &Term) -> Option<Term<'a>> {
        let period = term.period + 1;
        let mut offers = self.signed_in(term.period).iter().filter_map(|sound| sound.update.offer());
        let offer = offers.find(|offer| offer.is_final && offer.serves == period)?;
        Some(Term { period, committee: offer.committee })
    }

    fn follow(&mut self, engine: &Engine, first: Term<'a>) {
        let mut keys = Keys::default();
        let mut newest = first;
        let mut reach = FIRST_REACH;
        loop {
            let guesses: Vec<_> =
                std::iter::successors(Some(newest), |term| self.guess_after(term)).take(reach).collect();
            let all_outcomes = self.verify_under(engine, &mut keys, &guesses);
            let mut kept = 0;
            for (guess, outcomes) in guesses.iter().zip(all_outcomes) {
                if guess.committee.root != newest.committee.root {
                    break;
                }
                match outcomes.and_then(|outcomes| self.settle(newest, outcomes)) {
                    Ok(next) => newest = next,
                    Err(cause) => {
                        self.end = cause;
                        return;
                    }
                }
                kept += 1;
            }
            // A forged offer spoils the guesses after it. Tying the reach to the last success keeps that waste linear.
            reach = 4 * kept;
        }
    }

    /// For each guess, the outcomes of its period's updates, or why its committee cannot be used.
    fn verify_under(
        &self,
        engine: &Engine,
        keys: &mut Keys<'a>,
        guesses: &[Term<'a>],
    ) -> Vec<Result<Vec<Outcome>, String>> {
        let needed: Vec<_> = guesses.iter().copied().filter(|term| self.sound.contains_key(&term.period)).collect();
        let mut sets = Sets::default();
        let mut refused = BTreeMap::new();
        for (set, Term { period, .. }) in keys.sets(engine.verifier(), &needed).into_iter().zip(&needed) {
            if let Err(error) = set.and_then(|set| sets.insert(set)) {
                refused.insert(period, format!("the committee of period {period} is refused: {error}"));
            }
        }

        let updates: Vec<_> = guesses.iter().flat_map(|term| self.signed_in(term.period)).collect();
        let mut outcomes = updates.chunks(engine.batch_limit(&sets)).flat_map(|batch| {
            let certificates: Vec<_> = batch.par_iter().map(|sound| sound.update.certificate(self.network)).collect();
            engine.verify(&sets, &certificates)
        });
        let mut by_guess = Vec::new();
        for term in guesses {
            let of_period = outcomes.by_ref().take(self.signed_in(term.period).len()).collect();
            by_guess.push(refused.remove(&term.period).map_or(Ok(of_period), Err));
        }
        by_guess
    }

    /// Records the outcomes of a trusted term. Gives the term that they make trusted, or why there is none.
    fn settle(&mut self, term: Term<'a>, outcomes: Vec<Outcome>) -> Result<Term<'a>, String> {
        self.trusted.insert(term.period, term.committee);
        let proofs = self.record(term.period, outcomes);

        let period = term.period + 1;
        let for_next = || proofs.iter().map(|proof| proof.offer).filter(|offer| offer.serves == period);
        let next = for_next().find(|offer| offer.is_final).map(|offer| offer.committee);
        if let Some(committee) = next {
            self.trusted.insert(period, committee);
        }
        self.check_agreement(&proofs)?;
        match next {
            Some(committee) => Ok(Term { period, committee }),
            None if for_next().next().is_some() => Err(format!(
                "no update that names the committee of period {period} has a finalized header in period {}; fetch a \
                 later update of that period, or start from a later checkpoint",
                term.period
            )),
            None => Err(format!("no certified update proves the committee of period {period}")),
        }
    }

    /// Gives each update of a period its verdict, and returns what the certified ones say of next committees.
    fn record(&mut self, period: u64, outcomes: Vec<Outcome>) -> Vec<Proof<'a>> {
        let mut proofs = Vec::new();
        for (Sound { seq, update }, outcome) in self.signed_in(period).to_vec().into_iter().zip(outcomes) {
            self.standings[seq] = Standing::Judged(Box::new(outcome.line(seq as u64)));
            if let (Ruling::Certified, Some(offer)) = (outcome.ruling(), update.offer()) {
                proofs.push(Proof { seq, offer });
            }
        }
        proofs
    }

    /// Overrules the updates that name another committee than the trusted one. That includes an update signed just
    /// after its period's end, which names the committee that signs it. Fails if two rivals are both final.
    fn check_agreement(&mut self, proofs: &[Proof]) -> Result<(), String> {
        let dispute = |period| format!("two different committees are proved for period {period}");
        let mut disputed = BTreeSet::new();
        for Proof { seq, offer } in proofs {
            if self.trusted.get(&offer.serves).is_none_or(|trusted| trusted.root == offer.committee.root) {
                continue;
            }
            if offer.is_final {
                disputed.insert(offer.serves);
            } else {
                // Honest validators sign blocks that are later abandoned, so this is no conflict.
                let detail = format!("its next committee is not the one that is final for period {}", offer.serves);
                self.overrule(*seq, Reason::BadBranch, detail);
            }
        }
        for Proof { seq, offer } in proofs {
            if disputed.contains(&offer.serves) {
                self.overrule(*seq, Reason::Equivocation, dispute(offer.serves));
            }
        }
        disputed.first().map_or(Ok(()), |period| Err(dispute(*period)))
    }

    fn overrule(&mut self, seq: usize, reason: Reason, detail: String) {
        if let Standing::Judged(line) = &mut self.standings[seq] {
            line.rule(reason.into());
            line.detail = Some(detail);
        }
    }

    fn line(&self, seq: usize) -> Line {
        let period = match &self.standings[seq] {
            Standing::Judged(line) => return Line::clone(line),
            Standing::Waiting { period } => *period,
        };
        let cause = match self.trusted.keys().next() {
            Some(&first) if period < first => format!("the bootstrap is of period {first}"),
            _ => self.end.clone(),
        };
        let detail = format!("period {period} has no trusted committee: {cause}");
        Refusal { reason: Reason::UnknownEpoch, detail, heading: None }.line(seq as u64)
    }
}
