//! How the consequences of a new statement spread, one row at a time.

use std::mem;

use super::{Entry, EntryId, Slot, SlotId, Task, Trust};
use crate::protocol::{Digest, Position, Statement, Text};

/// A change of the facts that is still to be made, with the row that it is made to.
pub enum Step {
    OnSlot(SlotId, SlotStep),
    OnTask(Text, TaskStep),
}

pub enum SlotStep {
    /// The statement at this place is of a trusted set, so it counts from now on.
    Admit(usize),
    /// Its set has become trusted: admit it, after all that the set signed earlier.
    Release(usize),
    /// The standing of its set has changed: mark it, and all that the set signed earlier.
    Reconsider(usize),
    /// This task, which is decided here, is now decided at a later position too.
    Fence(Text),
}

pub enum TaskStep {
    /// It is decided at this position.
    Assign(Position),
    /// It is decided at a quarantined position.
    Quarantine,
}

/// What is left to do for one certificate. It is empty between certificates.
#[derive(Default)]
pub struct Agenda {
    /// A stack, so that all that follows from one statement is done before the next is admitted.
    steps: Vec<Step>,
    /// The statements whose verdicts may have changed, some more than once.
    marked: Vec<EntryId>,
}

impl Agenda {
    /// The next change of the facts.
    pub fn next_step(&mut self) -> Option<Step> {
        self.steps.pop()
    }

    /// The next statement to judge, once no step is left.
    pub fn next_marked(&mut self) -> Option<EntryId> {
        self.marked.pop()
    }

    /// Starts with a strong statement that has not arrived before, and adds it to its slot, its task and its set.
    pub fn arrive(&mut self, mut entry: Entry, slot: &mut Slot, task: Option<&mut Task>, trust: &mut Trust) -> EntryId {
        let set = &mut trust.sets[entry.set];
        let slot_id = SlotId::of(set.epoch, &entry.statement);
        entry.previous = set.last;
        let new = EntryId { slot_id, place: slot.push(entry) };
        set.last = Some(new);
        if let Some(task) = task {
            task.statements.push(new);
        }
        self.marked.push(new);
        if set.trusted {
            self.plan(Some(new), SlotStep::Admit);
        }
        new
    }

    pub fn step_on_slot(&mut self, step: SlotStep, slot_id: SlotId, slot: &mut Slot, trust: &mut Trust) {
        match step {
            SlotStep::Admit(place) => self.admit(slot_id, slot, place, trust),
            SlotStep::Release(place) => {
                self.plan(Some(EntryId { slot_id, place }), SlotStep::Admit);
                self.plan(slot.entries()[place].previous, SlotStep::Release);
            }
            SlotStep::Reconsider(place) => {
                self.marked.push(EntryId { slot_id, place });
                self.plan(slot.entries()[place].previous, SlotStep::Reconsider);
            }
            // No reason is weaker than a fence, so a quarantined position stays as it is.
            SlotStep::Fence(_) if slot.conflict().is_some() => {}
            SlotStep::Fence(task) => {
                slot.fence(&task);
                self.review(slot_id, slot);
            }
        }
    }

    pub fn step_on_task(&mut self, step: TaskStep, name: Text, task: &mut Task) {
        match step {
            TaskStep::Assign(position) => {
                if let Some(fenced) = task.latest.filter(|latest| *latest < position) {
                    self.steps.push(Step::OnSlot(fenced.into(), SlotStep::Fence(name)));
                }
                task.latest = task.latest.max(Some(position));
            }
            TaskStep::Quarantine => {
                if !mem::replace(&mut task.quarantined, true) {
                    self.marked.extend(&task.statements);
                }
            }
        }
    }

    /// Adds a step for a statement, if there is one.
    fn plan(&mut self, statement: Option<EntryId>, step: fn(usize) -> SlotStep) {
        if let Some(EntryId { slot_id, place }) = statement {
            self.steps.push(Step::OnSlot(slot_id, step(place)));
        }
    }

    fn admit(&mut self, slot_id: SlotId, slot: &mut Slot, place: usize, trust: &mut Trust) {
        let earlier_conflict = slot.conflict();
        let was_decided = slot.decided().is_some();
        let decided_task = slot.admit(place, |set| trust.sets[set].epoch);

        if let Statement::Handover { next_set } = slot.entries()[place].statement {
            return self.hand_over(slot_id, slot, next_set, trust);
        }
        if slot.conflict() != earlier_conflict || slot.decided().is_some() != was_decided {
            self.review(slot_id, slot);
        }
        if let (Some(task), Some(position)) = (decided_task, slot_id.position()) {
            if slot.conflict().is_some() {
                self.steps.push(Step::OnTask(task.clone(), TaskStep::Quarantine));
            }
            self.steps.push(Step::OnTask(task, TaskStep::Assign(position)));
        }
    }

    /// A handover admits the statements that waited for it, which may include the next handover.
    fn hand_over(&mut self, slot_id: SlotId, slot: &Slot, next_set: Digest, trust: &mut Trust) {
        let succession = trust.hand_over(slot_id.epoch, next_set);
        if succession.forks {
            self.review(slot_id, slot);
        }
        for set in succession.affected {
            self.plan(trust.sets[set].last, SlotStep::Reconsider);
        }
        if let Some(set) = succession.trusted {
            self.plan(trust.sets[set].last, SlotStep::Release);
        }
    }

    /// Marks all statements of a slot. If it is quarantined, so are the tasks decided there.
    fn review(&mut self, slot_id: SlotId, slot: &Slot) {
        for (place, entry) in slot.entries().iter().enumerate() {
            self.marked.push(EntryId { slot_id, place });
            if slot.conflict().is_some()
                && entry.decides
                && let Some(task) = entry.statement.task()
            {
                self.steps.push(Step::OnTask(task.clone(), TaskStep::Quarantine));
            }
        }
    }
}
