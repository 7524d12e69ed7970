//! One round of a cluster's ledger: submissions that are staged, reported and committed together. All of it blocks.

use std::collections::{HashMap, HashSet, VecDeque};

use super::{
    backlog::{Found, Judged},
    messages::{Answer, Label, Proviso, Submission},
};
use crate::{
    bls::{Sets, ValidatorSet},
    engine::{Outcome, Verified},
    ledger::Applied,
    protocol::{Digest, Epoch, Kind},
    service::{error::Result, lock, state::ServerState},
};

/// A report ends once it has this many lines, which about fill a message.
const REPORT_LINES: usize = 2048;

/// A submission with the outcome of each of its records.
pub(super) struct Restored {
    pub label: Label,
    outcomes: Vec<Outcome>,
}

fn is_named(state: &ServerState, epoch: Epoch) -> bool {
    state.ledger.as_ref().is_some_and(|ledger| lock(ledger).named_set(epoch).is_some())
}

/// The epochs whose sets a worker lacked although a final handover names them. Only these are worth waiting for.
pub(super) fn named_epochs(state: &ServerState, proviso: &Proviso) -> Vec<Epoch> {
    proviso.epochs.iter().copied().filter(|epoch| is_named(state, *epoch)).collect()
}

fn may_name_an_epoch(state: &ServerState, certificate: &Verified) -> bool {
    certificate.statement().kind() == Kind::Handover
        && certificate.is_strong()
        && certificate.epoch().next().is_some_and(|next| !is_named(state, next))
}

/// Takes a round from the front of `judged`, and rebuilds its outcomes from the verdicts that count.
///
/// A verdict with a proviso counts unless the submissions before it have named an epoch that it lacked. That depends on
/// the streams alone, so every ledger chooses alike. The round ends before a submission that needs a second verdict and
/// has none, or for which the choice depends on a handover in this same round.
///
/// `None` if a verdict does not fit its submission or `sets`.
pub(super) fn restore(
    state: &ServerState,
    sets: &HashMap<Digest, ValidatorSet>,
    judged: &mut VecDeque<Judged>,
) -> Option<Vec<Restored>> {
    let mut round = Vec::new();
    let mut hands_over = false;
    while let Some(Judged { found, .. }) = judged.front() {
        let proviso = found.first.proviso.as_ref();
        let needs_second = proviso.is_some_and(|proviso| !named_epochs(state, proviso).is_empty());
        if proviso.is_some() && hands_over || needs_second && found.second.is_none() {
            break;
        }
        let Judged { payload, found: Found { first, second, .. } } = judged.pop_front()?;
        let verdict = if needs_second { second? } else { first };

        let label = verdict.label;
        let used: Vec<_> = verdict.sets.iter().filter_map(|digest| sets.get(digest).cloned()).collect();
        let outcomes = verdict.outcomes(Submission::read(label, payload), &Sets::new(used).ok()?)?;
        hands_over |= outcomes.iter().filter_map(Outcome::authentic).any(|verified| may_name_an_epoch(state, verified));
        round.push(Restored { label, outcomes });
    }
    Some(round)
}

/// Stages a round, and gives its reports: arrays of answers, as JSON.
pub(super) fn stage(state: &ServerState, round: &[Restored]) -> Result<Vec<Vec<u8>>> {
    let authentic = round.iter().flat_map(|submission| &submission.outcomes).filter_map(Outcome::authentic);
    let mut applied = state.write(|ledger| ledger.stage(authentic))?.into_iter();

    let mut reports = Vec::new();
    let mut answers = Vec::new();
    let mut lines = 0;
    for (at, submission) in round.iter().enumerate() {
        let answer = answer(state, submission, &mut applied);
        lines += answer.lines.len();
        answers.push(answer);
        if lines >= REPORT_LINES || at + 1 == round.len() {
            reports.push(serde_json::to_vec(&answers).expect("it is JSON"));
            answers.clear();
            lines = 0;
        }
    }
    Ok(reports)
}

/// Takes from `applied` what the ledger did with one submission's authentic certificates.
fn answer(state: &ServerState, submission: &Restored, applied: &mut impl Iterator<Item = Applied>) -> Answer {
    let mut own_statements = HashSet::new();
    let mut changes = Vec::new();
    let note_changes = |applied: &Applied| {
        for change in &applied.changes {
            if change.was.is_none() {
                own_statements.insert(change.standing.id);
            } else if !own_statements.contains(&change.standing.id) {
                changes.push((change.standing.id, change.standing.ruling));
            }
        }
    };
    let mut lines = Vec::new();
    state.report(&submission.outcomes, &mut applied.inspect(note_changes), |report| lines.push(report.line));
    Answer { label: submission.label, changes, lines }
}
