//! Verifies the votes that are new, counts them, and hands a statement's certificate to the ledger when it is strong.

use std::sync::Arc;

use hashbrown::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use super::{books::Books, lock, logs::throttled};
use crate::{
    bls::Sets,
    engine::{Engine, Outcome, Verified},
    formats::Record,
    ledger::LedgerError,
    protocol::{Certificate, Digest, Input, Line, Membership, Reason, Ruling, Tally, Verdict},
    validator::Receipt,
};

/// What became of one vote or partial aggregate.
#[derive(Serialize)]
pub(super) struct VoteLine {
    #[serde(flatten)]
    line: Line,
    receipt: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    best: Option<Best>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    equivocations: Vec<Proof>,
}

/// The statement's best certificate once the whole request has been counted, judged by weight alone.
#[derive(Clone, Copy, Serialize)]
struct Best {
    #[serde(flatten)]
    tally: Tally,
    verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
}

#[derive(Serialize)]
struct Proof {
    validators: Vec<usize>,
    first: Certificate,
    second: Certificate,
}

impl Books {
    /// The outcomes of a batch, of which `verify` gets all but the votes that the aggregator holds.
    pub fn spare_repeats(
        &self,
        engine: &Engine,
        sets: &Sets,
        batch: &[Record],
        is_vote: &[bool],
        verify: impl FnOnce(&[&Record]) -> Vec<Outcome>,
    ) -> Vec<Outcome> {
        let vote = |(record, is_vote): (&Record, &bool)| is_vote.then(|| record.parse().ok()).flatten();
        let votes: Vec<_> = engine.install(|| batch.par_iter().zip(is_vote).with_min_len(64).map(vote).collect());
        let aggregator = lock(&self.aggregator);
        let held: Vec<_> =
            votes.into_iter().map(|vote| vote.filter(|vote| aggregator.holds(sets, vote).is_some())).collect();
        drop(aggregator);

        let new = batch.iter().zip(&held).filter(|(_, held)| held.is_none());
        let mut verified = verify(&new.map(|(record, _)| record).collect::<Vec<_>>()).into_iter();
        let outcome = |held: Option<Certificate>| match held {
            None => verified.next().expect("the engine gives an outcome for each input"),
            Some(vote) => {
                let set = sets.get(vote.epoch).expect("a held vote has its set").membership();
                Verified::vouched_for(set, vote).map_or_else(Outcome::Refused, Outcome::Authentic)
            }
        };
        held.into_iter().map(outcome).collect()
    }

    /// Counts the votes of several requests, and gives the lines of each.
    pub fn count(&self, requests: &[&[Outcome]]) -> Result<Vec<Vec<VoteLine>>, LedgerError> {
        let (mut aggregator, metrics) = (lock(&self.aggregator), &self.process.metrics);
        // Each statement in order of arrival, with whether it was strong before.
        let (mut touched, mut best): (Vec<(Digest, &Arc<Membership>, bool)>, _) = (Vec::new(), HashMap::new());
        for vote in requests.iter().copied().flatten().filter_map(Outcome::authentic) {
            best.entry(*vote.id()).or_insert_with(|| {
                let ruling = aggregator.tally(vote.id()).map(|tally| vote.membership().judge(tally));
                touched.push((*vote.id(), vote.membership(), ruling == Some(Ruling::Certified)));
                None
            });
        }
        let (sets, mut pushed_out) = (self.sets.borrow().clone(), Vec::new());
        // Adding a vote that was not verified again would decode its signature, only to find that it is held.
        let mut receive = |vote: &Verified| match aggregator.holds(&sets, &vote.certificate()) {
            Some(statement) if statement == *vote.id() => Receipt::Repeat { statement },
            _ => aggregator.add(vote),
        };
        let mut add = |(outcome, seq): (&Outcome, u64)| {
            let (mut line, mut proofs) = (outcome.line(seq), Vec::new());
            let receipt = match outcome.authentic().map(&mut receive) {
                Some(Receipt::Counted { equivocations, displaced, .. }) => {
                    pushed_out.extend(displaced);
                    for found in equivocations {
                        metrics.equivocations.inc();
                        throttled!(validator = found.validators.first(), "an observer signed rival statements");
                        proofs.push(Proof { validators: found.validators, first: found.first, second: found.second });
                    }
                    "counted"
                }
                Some(Receipt::Repeat { .. }) => "repeat",
                Some(Receipt::Refused(refusal)) => {
                    line = refusal.line(seq);
                    "refused"
                }
                None => "refused",
            };
            metrics.vote(&line);
            VoteLine { line, receipt, best: None, equivocations: proofs }
        };
        let mut lines: Vec<Vec<_>> =
            requests.iter().map(|votes| votes.iter().zip(0..).map(&mut add).collect()).collect();

        // Those that the memory limit pushed out before the end of this batch would otherwise miss the ledger.
        let sets: HashMap<_, _> = touched.iter().map(|&(_, set, _)| (set.digest(), set)).collect();
        let rescue = |certificate: Certificate| {
            let signed = |set: &&&Arc<Membership>| best.contains_key(&certificate.statement.id(set.digest()));
            Verified::vouched_for(sets.values().find(signed)?, certificate).ok()
        };
        let mut strong: Vec<_> = pushed_out.into_iter().filter_map(rescue).collect();
        for &(id, set, was_strong) in &touched {
            let Some(tally) = aggregator.tally(&id) else { continue };
            let ruling = set.judge(tally);
            best.insert(id, Some(Best { tally, verdict: ruling.verdict(), reason: ruling.reason() }));
            if ruling == Ruling::Certified && !was_strong && self.ledger.is_some() {
                strong.extend(aggregator.best(&id));
            }
        }
        metrics.open_statements.set(aggregator.usage().statements as i64);
        drop(aggregator);
        if !strong.is_empty() {
            self.apply(&strong)?;
        }
        for vote in lines.iter_mut().flatten().filter(|vote| vote.receipt != "refused") {
            vote.best = vote.line.statement.and_then(|id| *best.get(&id)?);
        }
        Ok(lines)
    }
}
