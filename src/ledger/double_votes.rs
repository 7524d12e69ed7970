//! Stored double votes, as they are shown.

use std::fmt;

use serde::Serialize;

use super::{
    Ledger, Signer,
    error::Result,
    rules::{Lookup, SlotId},
    state::StoredDoubleVote,
    store::keys::DoubleVoteNumber,
};
use crate::{
    engine::Verified,
    protocol::{
        Certificate, Digest, Epoch, Index, Kind,
        limits::{MAX_DOUBLE_VOTE_PAGE_BYTES, MAX_FEED_PAGE},
    },
};

/// Proof that validators observed two rival statements, of which at most one need be strong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DoubleVote {
    /// Its place among the ledger's double votes, from 1.
    pub number: u64,
    /// The end of the feed when it was found.
    pub cursor: u64,
    /// The epoch of the set that signed both.
    pub epoch: Epoch,
    /// The kind of both.
    pub kind: Kind,
    /// The index that the first names, unless they are handovers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<Index>,
    /// The ids of the two statements.
    pub statements: [Digest; 2],
    /// The validators who observed both. Each is provably at fault.
    pub observed_both: Vec<Signer>,
    /// The vote or certificate that came first.
    pub first: Certificate,
    /// The one that contradicts it.
    pub second: Certificate,
    /// Whether a witness has been left out, so that only somebody who has that output can check the proof.
    pub witness_withheld: bool,
}

/// Which witnesses an answer shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Witnesses {
    /// Those of strong results.
    OfStrongResults,
    /// All. With the witness of a result that is not strong, validators that never saw its output can make it so.
    All,
}

impl DoubleVote {
    /// About how long it is as JSON.
    fn size(&self) -> usize {
        let signers = |vote: &Certificate| 2 * (vote.observers.size() + vote.relays.size());
        2048 + signers(&self.first) + signers(&self.second) + 64 * self.observed_both.len()
    }
}

impl fmt::Display for DoubleVote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [first, others @ ..] = &self.observed_both[..] {
            write!(f, "{first}")?;
            if !others.is_empty() {
                write!(f, " and {} more", others.len())?;
            }
        }
        write!(f, " observed two rival {}s ", self.kind)?;
        match self.first.statement.position(self.epoch) {
            Some(position) => write!(f, "at {position}"),
            None => write!(f, "of epoch {}", self.epoch),
        }
    }
}

impl Ledger {
    /// How many double votes are stored, which is the number of the last.
    pub fn double_vote_count(&self) -> u64 {
        self.state.summary.double_votes
    }

    /// A page of the double votes that follow the one numbered `after`.
    pub fn double_votes(&self, after: u64) -> Result<Vec<DoubleVote>> {
        self.check_running()?;
        self.page_of_double_votes(after.saturating_add(1)..=self.double_vote_count(), Witnesses::OfStrongResults)
    }

    /// A page of the double votes that were found while the end of the feed was from `first` to `last`.
    pub fn double_votes_between(&self, first: u64, last: u64) -> Result<Vec<DoubleVote>> {
        self.check_running()?;
        let numbers = self.double_votes_before(first)? + 1..=self.double_votes_before(last.saturating_add(1))?;
        self.page_of_double_votes(numbers, Witnesses::OfStrongResults)
    }

    /// How many double votes were found before the feed reached `cursor`.
    pub(crate) fn double_votes_before(&self, cursor: u64) -> Result<u64> {
        let mut known_before = 0;
        let mut at_most = self.double_vote_count();
        while known_before < at_most {
            let number = (known_before + at_most).div_ceil(2);
            if self.stored_double_vote(number)?.cursor < cursor {
                known_before = number;
            } else {
                at_most = number - 1;
            }
        }
        Ok(known_before)
    }

    /// As many of these as fit in a page, and at least the first.
    pub(super) fn page_of_double_votes(
        &self,
        numbers: impl IntoIterator<Item = u64>,
        witnesses: Witnesses,
    ) -> Result<Vec<DoubleVote>> {
        let mut page = Vec::new();
        let mut size = 0;
        for number in numbers.into_iter().take(MAX_FEED_PAGE) {
            size += page.push_mut(self.double_vote(number, witnesses)?).size();
            if size >= MAX_DOUBLE_VOTE_PAGE_BYTES {
                break;
            }
        }
        Ok(page)
    }

    fn stored_double_vote(&self, number: u64) -> Result<StoredDoubleVote> {
        Ok(*self.state.double_votes.peek(&self.state.index, &DoubleVoteNumber(number))?)
    }

    /// The two votes of a double vote, each with its offset.
    pub(super) fn votes_of(&self, number: u64) -> Result<[(u64, Verified); 2]> {
        let [first, second] = self.stored_double_vote(number)?.offsets;
        Ok([(first, self.evidence_at(first)?), (second, self.evidence_at(second)?)])
    }

    pub(super) fn evidence_at(&self, offset: u64) -> Result<Verified> {
        let pruned = || self.journal.damaged(format!("the evidence at byte {offset} has no signature"));
        self.certificate_at(offset)?.ok_or_else(pruned)
    }

    fn double_vote(&self, number: u64, witnesses: Witnesses) -> Result<DoubleVote> {
        let [(_, first), (_, second)] = self.votes_of(number)?;
        let [shows_first, shows_second] = [self.may_show(&first, witnesses)?, self.may_show(&second, witnesses)?];
        let shown = |vote: &Verified, whole: bool| Certificate {
            witness: vote.witness().copied().filter(|_| whole),
            ..vote.certificate()
        };
        let both = first.observers().intersection(second.observers());
        Ok(DoubleVote {
            number,
            cursor: self.stored_double_vote(number)?.cursor,
            epoch: first.epoch(),
            kind: first.statement().kind(),
            index: first.position().map(|position| position.index),
            statements: [*first.id(), *second.id()],
            observed_both: both.iter().map(|index| Signer::of(first.membership(), index)).collect(),
            first: shown(&first, shows_first),
            second: shown(&second, shows_second),
            witness_withheld: !(shows_first && shows_second),
        })
    }

    /// Whether a vote may be shown whole.
    pub(super) fn may_show(&self, vote: &Verified, witnesses: Witnesses) -> Result<bool> {
        if vote.witness().is_none() || witnesses == Witnesses::All {
            return Ok(true);
        }
        let strong_statements = self.state.slot(SlotId::of(vote.epoch(), vote.statement()))?;
        Ok(strong_statements.find(Lookup::Id(*vote.id())).next().is_some())
    }
}
