//! Keeps what names a culprit and changes no verdict: later certificates of a statement, and double votes.
//!
//! Both are bounded. A statement keeps a few later certificates, and a validator accounts for a few double votes.

use super::{
    Ledger,
    error::Result,
    rules::SlotId,
    state::{Offence, StoredDoubleVote},
    store::{
        Use,
        keys::{DoubleVoteNumber, FirstCertificate, Topic, ValidatorId},
    },
};
use crate::{
    engine::Verified,
    protocol::{
        Contest,
        limits::{MAX_DOUBLE_VOTES, MAX_LATER_CERTIFICATES},
    },
};

impl Ledger {
    /// Keeps each pair of authentic certificates that proves something new: that a validator observed both sides of a
    /// contest. Others are passed over. Like [`Ledger::stage`], it lasts only once committed.
    pub(crate) fn stage_double_votes<'a>(&mut self, pairs: impl IntoIterator<Item = [&'a Verified; 2]>) -> Result<()> {
        self.write(|ledger| {
            for [first, second] in pairs {
                if let Some(set) = ledger.number(first.membership()) {
                    ledger.keep_double_vote(set, first, second)?;
                }
            }
            Ok(())
        })
    }

    /// The certificates that are kept of the statement at `offset`, each with its own offset. None if it is pruned.
    pub(super) fn certificates_at(&self, offset: u64) -> Result<Vec<(u64, Verified)>> {
        let later = self.state.later.peek(&self.state.index, &FirstCertificate(offset))?;
        let mut certificates = Vec::new();
        for &offset in [offset].iter().chain(&*later) {
            certificates.extend(self.certificate_at(offset)?.map(|certificate| (offset, certificate)));
        }
        Ok(certificates)
    }

    /// Keeps a strong certificate of the statement at `first`, if it shows an observer that those kept do not. False
    /// if there is such an observer and no room.
    pub(super) fn keep_later(&mut self, set: usize, first: u64, certificate: &Verified) -> Result<bool> {
        let kept = self.certificates_at(first)?;
        let mut unseen = certificate.observers().clone();
        for (_, kept) in &kept {
            unseen = unseen.difference(kept.observers());
        }
        if unseen.is_empty() {
            return Ok(true);
        }
        if kept.is_empty() || kept.len() > MAX_LATER_CERTIFICATES {
            return Ok(false);
        }
        let offset = self.journal.append_evidence(Use::Later, set, certificate)?;
        self.index_later(first, offset)?;
        Ok(true)
    }

    pub(super) fn index_later(&mut self, first: u64, offset: u64) -> Result<()> {
        self.backlog.records += 1;
        self.state.later.edit(&self.state.index, FirstCertificate(first))?.push(offset);
        Ok(())
    }

    /// Keeps the double votes that `certificate` makes with those of the rival statement at `rival`, and counts them.
    pub(super) fn compare_with_rival(&mut self, set: usize, rival: u64, certificate: &Verified) -> Result<usize> {
        if certificate.observers().is_empty() {
            return Ok(0);
        }
        let mut found = 0;
        for (_, first) in self.certificates_at(rival)? {
            found += usize::from(self.keep_double_vote(set, &first, certificate)?);
        }
        Ok(found)
    }

    fn keep_double_vote(&mut self, set: usize, first: &Verified, second: &Verified) -> Result<bool> {
        if !are_rivals(first, second) || self.newly_proved(set, first, second)?.is_empty() {
            return Ok(false);
        }
        let offsets = [
            self.journal.append_evidence(Use::FirstVote, set, first)?,
            self.journal.append_evidence(Use::SecondVote, set, second)?,
        ];
        self.index_double_vote(set, [first, second], offsets)?;
        Ok(true)
    }

    /// The observers of both against whom this offence is not yet proved, and who are not yet at their limit.
    fn newly_proved(&self, set: usize, first: &Verified, second: &Verified) -> Result<Vec<ValidatorId>> {
        let mut culprits = Vec::new();
        for index in first.observers().intersection(second.observers()).iter() {
            let culprit = ValidatorId { set, index };
            let proved = self.state.offences.peek(&self.state.index, &culprit)?;
            if proved.len() < MAX_DOUBLE_VOTES && !proved.contains(&offence(first)) {
                culprits.push(culprit);
            }
        }
        Ok(culprits)
    }

    pub(super) fn index_double_vote(&mut self, set: usize, votes: [&Verified; 2], offsets: [u64; 2]) -> Result<()> {
        let culprits = self.newly_proved(set, votes[0], votes[1])?;
        self.backlog.records += 2;
        let state = &mut self.state;
        for culprit in culprits {
            state.offences.edit(&state.index, culprit)?.push(offence(votes[0]));
        }
        state.summary.double_votes += 1;
        let number = state.summary.double_votes;
        let stored = StoredDoubleVote { cursor: state.summary.feed_end, offsets };
        *state.double_votes.edit(&state.index, DoubleVoteNumber(number))? = stored;
        for topic in votes.into_iter().flat_map(topics) {
            let numbers = state.by_topic.edit(&state.index, topic)?;
            if numbers.last() != Some(&number) {
                numbers.push(number);
            }
        }
        Ok(())
    }
}

fn are_rivals(first: &Verified, second: &Verified) -> bool {
    let contest = Contest::of(first.statement());
    first.membership().digest() == second.membership().digest()
        && first.id() != second.id()
        && contest.is_some()
        && contest == Contest::of(second.statement())
}

fn offence(vote: &Verified) -> Offence {
    Offence { slot_id: SlotId::of(vote.epoch(), vote.statement()), kind: vote.statement().kind() }
}

fn topics(vote: &Verified) -> Vec<Topic> {
    let mut topics = vec![Topic::Slot(SlotId::of(vote.epoch(), vote.statement())), Topic::Statement(*vote.id())];
    topics.extend(vote.statement().task().cloned().map(Topic::Task));
    topics
}
