//! Compares rival statements, and names the validators who observed both.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Audit, Auditor, Culprit, Note, Rivals, Seen};
use crate::ledger::{Signer, Turnout, apply::overlap, error::Result};

/// Each statement of a contest is compared with this many of the best supported, so that a flood costs linear time.
const RIVALS_COMPARED: usize = 8;

impl Auditor {
    /// Fills in the audit's rivals and culprits, from the notes of each statement.
    pub(super) fn compare_rivals(&self, mut statements: Vec<&[Note]>, audit: &mut Audit) -> Result<()> {
        let contest = |notes: &[Note]| (notes[0].set, notes[0].contest);
        statements.retain(|notes| notes[0].contest.is_some() && !notes[0].is_pruned);
        statements.sort_by_key(|notes| (contest(notes), Reverse(notes[0].strength())));
        // By the set's number and the validator's index.
        let mut pairs_observed = BTreeMap::<(usize, usize), u64>::new();
        for rivals in statements.chunk_by(|a, b| contest(a) == contest(b)).filter(|rivals| rivals.len() > 1) {
            let set = rivals[0][0].set;
            for pair in self.pair_off(rivals)? {
                for signer in &pair.observed_both {
                    *pairs_observed.entry((set, signer.index)).or_default() += 1;
                }
                audit.rivals.push(pair);
            }
        }
        for ((set, index), pairs) in pairs_observed {
            let (set, _) = &self.ledger.held_sets.known[set];
            audit.culprits.push(Culprit { epoch: set.epoch(), validator: Signer::of(set, index), pairs });
        }
        Ok(())
    }

    /// The pairs among the statements of one contest, which come best supported first.
    fn pair_off(&self, rivals: &[&[Note]]) -> Result<Vec<Rivals>> {
        let set = self.set(&rivals[0][0]);
        let mut leaders: Vec<(Seen, Turnout)> = Vec::new();
        let mut pairs = Vec::new();
        for notes in rivals {
            let second = self.seen(&notes[0])?;
            let turnout = self.turnout(notes)?;
            for (first, theirs) in &leaders {
                let weights = overlap(set, notes[0].id, theirs, &turnout);
                let both = theirs.observers.intersection(&turnout.observers);
                pairs.push(Rivals {
                    first: first.clone(),
                    second: second.clone(),
                    frontier_overlap: weights.frontier_overlap,
                    closure_overlap: weights.closure_overlap,
                    observed_both: both.iter().map(|index| Signer::of(set, index)).collect(),
                });
            }
            if leaders.len() < RIVALS_COMPARED {
                leaders.push((second, turnout));
            }
        }
        Ok(pairs)
    }
}
