//! The submissions that a ledger has read and not applied, and the verdicts that it has found for them.

use std::collections::{BTreeMap, VecDeque, btree_map::Entry};

use bytes::Bytes;

use super::{
    messages::{Label, Proviso, Verdict},
    worker::Delivery,
};
use crate::protocol::Digest;

/// The verdicts for one submission that can count. Every ledger reads them in one order, and so finds the same.
pub(super) struct Found {
    /// The place of the first in the stream of verdicts.
    stored: u64,
    pub first: Verdict,
    /// If the first has a proviso, the earliest that has none.
    pub second: Option<Verdict>,
}

/// A submission that has a verdict.
pub(super) struct Judged {
    pub payload: Bytes,
    pub found: Found,
}

pub(super) struct Backlog {
    /// The place of the first submission that has not been applied.
    next: u64,
    waiting: VecDeque<(Label, Bytes)>,
    found: BTreeMap<Label, Found>,
}

impl Backlog {
    pub fn new(next: u64) -> Self {
        Self { next, waiting: VecDeque::new(), found: BTreeMap::new() }
    }

    /// The place that the next submission to be read must have.
    pub fn end(&self) -> u64 {
        self.next + self.waiting.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// What has been found for the submission whose turn it is.
    pub fn front(&self) -> Option<&Found> {
        self.found.get(&self.waiting.front()?.0)
    }

    pub fn add_submission(&mut self, payload: Bytes) {
        self.waiting.push_back((Label::new(self.end(), &payload), payload));
    }

    pub fn add_verdict(&mut self, verdict: Verdict, stored: u64) {
        if verdict.label.sequence < self.next {
            return;
        }
        match self.found.entry(verdict.label) {
            Entry::Vacant(entry) => {
                entry.insert(Found { stored, first: verdict, second: None });
            }
            Entry::Occupied(entry) => {
                let found = entry.into_mut();
                if found.first.proviso.is_some() && verdict.proviso.is_none() {
                    found.second.get_or_insert(verdict);
                }
            }
        }
    }

    /// Takes submissions from the front while they have verdicts, until they hold `certificates`.
    pub fn take_judged(&mut self, certificates: usize) -> VecDeque<Judged> {
        let mut taken = VecDeque::new();
        let mut count = 0;
        while count < certificates
            && let Some((label, payload)) = self.waiting.pop_front_if(|(label, _)| self.found.contains_key(label))
        {
            let found = self.found.remove(&label).expect("it was just seen");
            count += found.first.refusals.len();
            taken.push_back(Judged { payload, found });
            self.next += 1;
        }
        taken
    }

    /// Returns the last of what was taken to the front. The rest counts as applied.
    pub fn put_back(&mut self, rest: VecDeque<Judged>) {
        for Judged { payload, found } in rest.into_iter().rev() {
            self.waiting.push_front((found.first.label, payload));
            self.found.insert(found.first.label, found);
            self.next -= 1;
        }
        self.found = self.found.split_off(&Label { sequence: self.next, payload: Digest::default() });
    }

    /// The earliest place in the stream of verdicts that is still needed.
    pub fn earliest_verdict(&self) -> Option<u64> {
        self.found.values().map(|found| found.stored).min()
    }

    /// The submissions up to the place `last` that have no verdict.
    pub fn unjudged(&self, last: u64) -> Vec<Delivery> {
        self.deliveries(|label, found| label.sequence <= last && found.is_none())
    }

    /// The submissions whose only verdict has a proviso that `is_due` for a second.
    pub fn provisional(&self, is_due: impl Fn(&Proviso) -> bool) -> Vec<Delivery> {
        self.deliveries(|_, found| {
            found.is_some_and(|found| found.second.is_none() && found.first.proviso.as_ref().is_some_and(&is_due))
        })
    }

    fn deliveries(&self, is_wanted: impl Fn(&Label, Option<&Found>) -> bool) -> Vec<Delivery> {
        let wanted = self.waiting.iter().filter(|(label, _)| is_wanted(label, self.found.get(label)));
        wanted.map(|(label, payload)| Delivery { sequence: label.sequence, payload: payload.clone() }).collect()
    }
}
