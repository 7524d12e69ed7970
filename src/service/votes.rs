//! Counts votes, and hands a statement's certificate to the ledger when they make it strong.

use hashbrown::HashMap;
use rayon::prelude::*;
use serde::Serialize;

use super::{lock, logs::throttled, state::ServerState};
use crate::{
    bls::Sets,
    engine::{Engine, Outcome, Verified},
    formats::Record,
    ledger::LedgerError,
    protocol::{Certificate, Digest, Input, Line, Reason, Tally, Verdict},
    validator::{Aggregator, Equivocation, Receipt},
};

/// What became of one vote or partial aggregate.
#[derive(Serialize)]
pub(super) struct VoteLine {
    accepted: bool,
    receipt: &'static str,
    #[serde(flatten)]
    line: Line,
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

/// An [`Equivocation`] as a client may see it.
#[derive(Serialize)]
struct Proof {
    validators: Vec<usize>,
    first: Certificate,
    second: Certificate,
}

/// What the votes of one batch did to the aggregator.
#[derive(Default)]
struct Counted {
    /// A receipt for each authentic vote, in order.
    receipts: Vec<Receipt>,
    /// The best certificate of each statement that was voted on.
    best: HashMap<Digest, Best>,
    /// The certificates that have become strong, in the order of their statements' first votes.
    strong: Vec<Verified>,
}

impl ServerState {
    /// For each vote, itself if the aggregator holds it. Such a vote need not be verified again.
    pub fn held_votes(&self, engine: &Engine, sets: &Sets, records: &[Option<&Record>]) -> Vec<Option<Verified>> {
        let parse = || records.par_iter().with_min_len(64).map(|record| record.as_ref()?.parse().ok()).collect();
        let votes: Vec<Option<Certificate>> = engine.install(parse);
        let aggregator = lock(&self.aggregator);
        let if_held = |vote: Certificate| {
            aggregator.holds(sets, &vote)?;
            Verified::vouched_for(sets.get(vote.epoch)?.membership(), vote).ok()
        };
        votes.into_iter().map(|vote| vote.and_then(if_held)).collect()
    }

    /// Counts the votes of several requests, and gives the lines of each.
    pub fn count(&self, requests: &[&[Outcome]]) -> Result<Vec<Vec<VoteLine>>, LedgerError> {
        let votes: Vec<_> = requests.iter().copied().flatten().filter_map(Outcome::authentic).collect();
        let counted = self.add_votes(&votes);
        self.store(&votes, &counted)?;
        let Counted { receipts, best, .. } = counted;
        let mut receipts = receipts.into_iter();
        let mut answers = Vec::with_capacity(requests.len());
        for outcomes in requests {
            let mut lines = Vec::with_capacity(outcomes.len());
            for (outcome, seq) in outcomes.iter().zip(0..) {
                let receipt = outcome.authentic().and_then(|_| receipts.next());
                lines.push(self.answer(outcome.line(seq), receipt, &best));
            }
            answers.push(lines);
        }
        Ok(answers)
    }

    fn add_votes(&self, votes: &[&Verified]) -> Counted {
        let mut aggregator = lock(&self.aggregator);
        let mut counted = Counted::default();
        for vote in votes {
            if let Receipt::Counted { displaced, .. } = counted.receipts.push_mut(aggregator.add(vote)) {
                // The memory limit may push a statement out in the very batch that made it strong.
                counted.strong.append(displaced);
            }
        }
        for vote in votes {
            if !counted.best.contains_key(vote.id()) {
                self.review_statement(&mut aggregator, vote, &mut counted);
            }
        }
        self.process.metrics.open_statements.set(aggregator.usage().statements as i64);
        counted
    }

    /// Gives the ledger, with one sync, the new strong certificates and all that may prove a double vote.
    fn store(&self, votes: &[&Verified], counted: &Counted) -> Result<(), LedgerError> {
        let mut new_votes = Vec::new();
        let mut double_votes = Vec::new();
        for (&vote, receipt) in votes.iter().zip(&counted.receipts) {
            let Receipt::Counted { equivocations, .. } = receipt else { continue };
            new_votes.push(vote);
            for found in equivocations {
                // The aggregator took the first only as authentic, and under the same set.
                let first = Verified::vouched_for(vote.membership(), found.first.clone());
                double_votes.extend(first.map(|first| (first, vote)));
            }
        }
        self.write(|ledger| {
            ledger.stage_double_votes(double_votes.iter().map(|(first, second)| [first, *second]))?;
            // The ledger may hold a rival that the aggregator lacks: one posted whole, or before a restart.
            ledger.apply(counted.strong.iter().chain(new_votes))
        })?;
        Ok(())
    }

    /// Notes how far the statement of `vote` has come.
    fn review_statement(&self, aggregator: &mut Aggregator, vote: &Verified, counted: &mut Counted) {
        let Some(tally) = aggregator.tally(vote.id()) else { return };
        let ruling = vote.membership().judge(tally);
        let mut best = Best { tally, verdict: ruling.verdict(), reason: ruling.reason() };
        if let Some(certificate) = aggregator.take_new_quorum(vote.id()) {
            // Counted as if it had been posted, so that a relayed quorum raises the same alert.
            self.process.metrics.certificate(&certificate.line(0));
            if certificate.is_strong() {
                counted.strong.push(certificate);
            }
        }
        if best.verdict == Verdict::Certified && !aggregator.is_strong(vote.id()) {
            // The keys cancel, so the signatures sum to the identity, which no certificate may have.
            best = Best { tally, verdict: Verdict::Invalid, reason: Some(Reason::BadSignature) };
        }
        counted.best.insert(*vote.id(), best);
    }

    /// The answer to a vote, from its verdict line and, if it is authentic, its receipt.
    fn answer(&self, line: Line, receipt: Option<Receipt>, best: &HashMap<Digest, Best>) -> VoteLine {
        super::state::log_unknown_epoch(&line);
        let answer = match receipt {
            None => VoteLine::refused(line),
            Some(Receipt::Refused(refusal)) => VoteLine::refused(refusal.line(line.seq)),
            Some(Receipt::Repeat { statement }) => VoteLine::accepted(line, "repeat", best.get(&statement)),
            Some(Receipt::Counted { statement, equivocations, .. }) => VoteLine {
                equivocations: equivocations.into_iter().map(|found| self.report_equivocation(found)).collect(),
                ..VoteLine::accepted(line, "counted", best.get(&statement))
            },
        };
        self.process.metrics.vote(answer.receipt);
        answer
    }

    fn report_equivocation(&self, found: Equivocation) -> Proof {
        self.process.metrics.equivocations.inc();
        throttled!(validator = found.validators.first(), "an observer signed rival statements");
        let mut aggregator = lock(&self.aggregator);
        let Equivocation { validators, first, second, .. } = found.for_publication(|id| aggregator.is_strong(id));
        Proof { validators, first, second }
    }
}

impl VoteLine {
    fn refused(line: Line) -> Self {
        Self { accepted: false, receipt: "refused", line, best: None, equivocations: Vec::new() }
    }

    fn accepted(mut line: Line, receipt: &'static str, best: Option<&Best>) -> Self {
        // The engine's words say that one vote is short of a quorum, which reads as a fault.
        line.detail = line.detail.map(|_| "the vote is accepted; `best` tells how far its statement has come".into());
        Self { accepted: true, receipt, line, best: best.copied(), equivocations: Vec::new() }
    }
}
