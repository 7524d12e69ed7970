//! Runs the rules on a new statement: loads each row that they ask for, lets them decide, and keeps what they changed.

use super::{
    Change,
    error::Result,
    rules::{Entry, SlotId, Step, judge},
    state::{FEED_PAGE, FeedItem, State},
    store::keys::{FeedPage, ResultsOf, StatementId},
};
use crate::protocol::{Digest, Statement};

impl State {
    /// Takes in a strong statement that has not arrived before. Gives every change of verdict, in the order in which
    /// the statements arrived, so the last is the new statement's first verdict.
    pub fn insert(&mut self, set: usize, id: Digest, statement: Statement, offset: u64) -> Result<Vec<Change>> {
        self.add_entry(set, id, statement, offset)?;
        self.change_facts()?;
        let changed = self.judge_marked()?;
        self.add_to_feed(changed)
    }

    fn add_entry(&mut self, set: usize, id: Digest, statement: Statement, offset: u64) -> Result<()> {
        let trust = &mut self.summary.trust;
        let slot = self.slots.edit(&self.index, SlotId::of(trust.sets[set].epoch, &statement))?;
        let task = statement.task().map(|task| self.tasks.edit(&self.index, task.clone())).transpose()?;
        let first_results = match &statement {
            Statement::Result(result) => {
                Some(self.first_results.edit(&self.index, ResultsOf { set, commitment: result.commitment })?)
            }
            _ => None,
        };

        let entry = Entry::new(id, statement, set, &trust.sets[set].digest, offset);
        let new = self.agenda.arrive(entry, slot, task, trust);

        if let Some(vacancy) = first_results.into_iter().flatten().find(|result| result.is_none()) {
            *vacancy = Some(new);
        }
        *self.ids.edit(&self.index, StatementId(id))? = Some(new);
        Ok(())
    }

    fn change_facts(&mut self) -> Result<()> {
        while let Some(step) = self.agenda.next_step() {
            match step {
                Step::OnSlot(slot_id, step) => {
                    let slot = self.slots.edit(&self.index, slot_id)?;
                    self.agenda.step_on_slot(step, slot_id, slot, &mut self.summary.trust);
                }
                Step::OnTask(name, step) => {
                    let task = self.tasks.edit(&self.index, name.clone())?;
                    self.agenda.step_on_task(step, name, task);
                }
            }
        }
        Ok(())
    }

    /// Gives the marked statements their verdicts. Lists those that change, each with its journal offset.
    fn judge_marked(&mut self) -> Result<Vec<(u64, FeedItem)>> {
        let mut changed = Vec::new();
        while let Some(marked) = self.agenda.next_marked() {
            let slot = self.slots.edit(&self.index, marked.slot_id)?;
            let entry = &slot.entries()[marked.place];
            let task = match &entry.statement {
                Statement::Result(result) => Some(self.tasks.load(&self.index, result.task.clone())?),
                _ => None,
            };
            let ruling = judge(entry, slot, task, &self.summary.trust);
            if entry.ruling != Some(ruling) {
                changed.push((entry.offset, FeedItem { entry: marked, was: entry.ruling, ruling }));
                slot.rule(marked.place, ruling);
            }
        }
        Ok(changed)
    }

    fn add_to_feed(&mut self, mut changed: Vec<(u64, FeedItem)>) -> Result<Vec<Change>> {
        changed.sort_unstable_by_key(|&(offset, _)| offset);
        let mut changes = Vec::with_capacity(changed.len());
        for (_, item) in changed {
            self.feed.edit(&self.index, FeedPage(self.summary.feed_end / FEED_PAGE))?.push(item);
            self.summary.feed_end += 1;
            let entry = &self.slots.load(&self.index, item.entry.slot_id)?.entries()[item.entry.place];
            let standing = entry.standing(item.ruling, &self.summary.trust);
            changes.push(Change { cursor: self.summary.feed_end, was: item.was, standing });
        }
        Ok(changes)
    }
}
