//! Turns a ledger's answers into the verdict lines of one run or request.

use std::{collections::BTreeMap, panic::resume_unwind, sync::mpsc, thread};

use super::{Applied, Change, Ledger, apply::PIECE, error::Result, words::describe};
use crate::{
    engine::Outcome,
    protocol::{Line, Rival, Ruling, Tally, Verdict},
};

/// A verdict line, and the verdict that it replaces if it is not the first for its `seq`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The line.
    pub line: Line,
    /// What the last line for this `seq` said.
    pub replaces: Option<Ruling>,
}

impl Report {
    /// What follows the line of a strong certificate when the ledger changes its verdict.
    pub(crate) fn revision(mut line: Line, ruling: Ruling) -> Self {
        let replaces = Some(line.ruling());
        line.rule(ruling);
        line.detail = detail(ruling);
        Self { line, replaces }
    }
}

/// A strong certificate's statement, as its journal offset, and its `seq`.
type Sighting = (u64, u64);

/// Numbers the certificates of one run or request, and remembers the strong ones, whose verdicts can still change.
#[derive(Debug, Default)]
pub struct Run {
    next_seq: u64,
    /// The sightings that came in ascending order, as all new statements do, at 32 bytes each.
    ascending: Vec<(Sighting, Tally)>,
    others: BTreeMap<Sighting, Tally>,
    rivals: BTreeMap<u64, Rival>,
    /// The quorum of each epoch.
    quorums: BTreeMap<u64, u64>,
    conflicts_elsewhere: u64,
}

impl Run {
    /// Applies the engine's outcomes as one batch. Reports a line for each, followed by lines for the earlier
    /// certificates of this run whose verdicts it changed.
    pub fn judge(&mut self, ledger: &mut Ledger, outcomes: &[Outcome], report: impl FnMut(Report)) -> Result<()> {
        let authentic: Vec<_> = outcomes.iter().filter_map(Outcome::authentic).collect();
        if ledger.directory.is_some() || authentic.len() <= 2 * PIECE {
            self.push_all(outcomes, ledger.apply(authentic)?, report);
            return Ok(());
        }
        // With nothing to sync, one piece can be reported while another thread applies the next.
        let (to_lines, pieces) = mpsc::channel();
        thread::scope(|scope| {
            let applying = scope.spawn(move || ledger.stage_in_pieces(&authentic, |piece| drop(to_lines.send(piece))));
            self.push_all(outcomes, pieces.into_iter().flatten(), report);
            applying.join().unwrap_or_else(|panic| resume_unwind(panic))
        })
    }

    /// Stops at the first authentic certificate that has no answer, because the ledger has failed.
    fn push_all(
        &mut self,
        outcomes: &[Outcome],
        answers: impl IntoIterator<Item = Applied>,
        mut report: impl FnMut(Report),
    ) {
        let mut answers = answers.into_iter();
        for outcome in outcomes {
            match outcome.authentic().map(|_| answers.next()) {
                Some(None) => return,
                answer => self.push(outcome, answer.flatten().as_ref(), &mut report),
            }
        }
    }

    /// Does what [`Run::judge`] does for one outcome, given the ledger's answer if it is authentic. For a caller that
    /// applies the certificates of several runs in one batch.
    pub fn push(&mut self, outcome: &Outcome, applied: Option<&Applied>, mut report: impl FnMut(Report)) {
        let (seq, mut line) = (self.next_seq, outcome.line(self.next_seq));
        self.next_seq += 1;
        let (Some(verified), Some(applied)) = (outcome.authentic(), applied) else {
            return report(Report { line, replaces: None });
        };
        line.rule(applied.ruling);
        line.rival = applied.rival;
        line.detail = line.detail.or_else(|| detail(applied.ruling));
        if let Some(rival) = applied.pruned_rival {
            let before = line.detail.map_or(String::new(), |detail| detail + "; ");
            line.detail = Some(format!("{before}its rival is {rival}, whose signers have been pruned"));
        }
        report(Report { line, replaces: None });
        for change in &applied.changes {
            let conflict = |ruling: Ruling| ruling.verdict() == Verdict::Conflict;
            let falls = conflict(change.standing.ruling) && change.was.is_some_and(|was| !conflict(was));
            self.conflicts_elsewhere += u64::from(!self.revise(change, &mut report) && falls);
        }

        let Some(offset) = applied.offset else { return };
        let sighting = (offset, seq);
        if self.ascending.last().is_none_or(|(last, _)| *last < sighting) {
            self.ascending.push((sighting, verified.tally()));
        } else {
            self.others.insert(sighting, verified.tally());
        }
        self.rivals.extend(applied.rival.map(|rival| (seq, rival)));
        self.quorums.insert(verified.epoch().0, verified.membership().thresholds().quorum);
    }

    /// Reports new lines for this run's certificates of a statement whose verdict has changed, and tells whether there
    /// are any. [`Run::push`] does so for the changes that this run causes.
    pub(crate) fn revise(&self, Change { standing, was, .. }: &Change, mut report: impl FnMut(Report)) -> bool {
        let Some(was) = *was else { return false };
        let (first, last, mut any) = ((standing.offset, 0), (standing.offset, u64::MAX), false);
        // Most changes are to a recent statement.
        let recent = self.ascending.len().saturating_sub(8);
        let from = if self.ascending.get(recent).is_some_and(|(sighting, _)| *sighting < first) { recent } else { 0 };
        let start = from + self.ascending[from..].partition_point(|(sighting, _)| *sighting < first);
        let ascending = self.ascending[start..].iter().copied().take_while(|(sighting, _)| *sighting <= last);
        let others = self.others.range(first..=last).map(|(sighting, tally)| (*sighting, *tally));
        for ((_, seq), Tally { closure, frontier }) in ascending.chain(others) {
            let earlier = Line {
                closure: Some(closure),
                frontier: Some(frontier),
                quorum: self.quorums.get(&standing.epoch.0).copied(),
                rival: self.rivals.get(&seq).copied(),
                ..Line::new(seq, Some(standing.heading()), was)
            };
            report(Report::revision(earlier, standing.ruling));
            any = true;
        }
        any
    }

    /// How many statements from outside this run it has put in conflict. No line of the run shows them.
    pub fn conflicts_elsewhere(&self) -> u64 {
        self.conflicts_elsewhere
    }
}

fn detail(ruling: Ruling) -> Option<String> {
    ruling.reason().and_then(describe).map(String::from)
}
