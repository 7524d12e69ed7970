//! The ledger's rules, as a deterministic function from strong statements to changes of verdict. No I/O.
//!
//! The protocol judges everything afresh after each certificate. Here a certificate first changes the facts (trust,
//! decisions, fences, quarantines), each of which only ever moves one way, and each change marks the statements that
//! depend on it. Only then are those judged, so that statements released by one handover are seen at one instant. A
//! statement is marked a bounded number of times, which makes the work constant a certificate, amortised.

mod evidence;
mod slot;
mod state;
mod table;
mod trust;

pub use evidence::{Culprit, DoubleVoteNumber, FirstCertificate, Offence, StoredDoubleVote, Topic};
pub use slot::{Entry, Handle, Home, Probe, Slot};
use state::{FEED_PAGE, FeedPage, Outputs, StatementId, Task};
pub use state::{Posting, Rules, Summary, is_scattered};
pub use table::{Key, Rows, Shelf, encode};

use super::{Change, error::Result};
use crate::protocol::{Digest, Position, Reason, Ruling, Statement, Text};

impl<S: Shelf> Rules<S> {
    /// The entry of a statement that has arrived before.
    pub fn find(&mut self, home: Home, id: Digest) -> Result<Option<&Entry>> {
        let slot = self.slots.load(&self.shelf, home)?;
        Ok(slot.find(Probe::Id(id)).next().map(|(_, entry)| entry))
    }

    /// The earliest strong statement of `set` that says something else about the subject of this one.
    pub fn rival(&mut self, set: usize, id: &Digest, statement: &Statement) -> Result<Option<&Entry>> {
        let probe = match statement {
            Statement::Commit(commit) => Probe::Commits(commit.view),
            Statement::Handover { .. } => Probe::Handovers,
            Statement::Lock(_) | Statement::Foreign { .. } => return Ok(None),
            Statement::Result(result) => {
                // Rival results share a commitment, but need not name one position.
                let mut rival = None;
                for handle in self.outputs.load(&self.shelf, Outputs(set, result.commitment))?.iter().flatten() {
                    if self.slots.load(&self.shelf, handle.home)?.entries()[handle.place].id != *id {
                        rival = rival.or(Some(*handle));
                    }
                }
                let Some(Handle { home, place }) = rival else { return Ok(None) };
                return Ok(Some(&self.slots.load(&self.shelf, home)?.entries()[place]));
            }
        };
        let slot = self.slots.load(&self.shelf, Home::of(self.summary.trust.sets[set].epoch, statement))?;
        Ok(slot.find(probe).map(|(_, entry)| entry).find(|entry| entry.set == set && entry.id != *id))
    }

    /// Takes in a strong statement that has not arrived before. Gives every change of verdict, in the order in which
    /// the statements arrived, so the last is the new statement's first verdict.
    pub fn insert(&mut self, set: usize, id: Digest, statement: Statement, offset: u64) -> Result<Vec<Change>> {
        let known = &mut self.summary.trust.sets[set];
        let home = Home::of(known.epoch, &statement);
        let commitment = match &statement {
            Statement::Commit(commit) => commit.commitment(&known.digest),
            Statement::Lock(lock) => lock.commitment,
            Statement::Result(result) => result.commitment,
            Statement::Handover { .. } | Statement::Foreign { .. } => Digest::default(),
        };
        let slot = self.slots.edit(&self.shelf, home)?;
        let handle = Handle { home, place: slot.entries().len() };
        if let Some(task) = statement.task() {
            self.tasks.edit(&self.shelf, task.clone())?.statements.push(handle);
        }
        if let Statement::Result(_) = statement {
            let [first, second] = self.outputs.edit(&self.shelf, Outputs(set, commitment))?;
            if first.is_none() { first } else { second }.get_or_insert(handle);
        }
        let previous = known.last.replace(handle);
        if self.lists_ids {
            *self.ids.edit(&self.shelf, StatementId(id))? = Some(handle);
        }
        slot.push(Entry {
            id,
            statement,
            commitment,
            set,
            offset,
            previous,
            admitted: false,
            decides: false,
            ruling: None,
        });

        self.marked.push(handle);
        if known.trusted {
            // A handover admits the statements that waited for it, which may include the next handover.
            let mut waiting = self.admit(handle)?;
            while let Some(handle) = waiting.pop() {
                waiting.extend(self.admit(handle)?);
            }
        }
        self.settle()
    }

    /// A set's statements, latest first.
    fn statements_of(&mut self, set: usize) -> Result<Vec<Handle>> {
        let (mut handles, mut next) = (Vec::new(), self.summary.trust.sets[set].last);
        while let Some(handle) = next {
            handles.push(handle);
            next = self.slots.load(&self.shelf, handle.home)?.entries()[handle.place].previous;
        }
        Ok(handles)
    }

    /// Lets the rules see a statement of a trusted set. Gives the statements that it releases, latest first.
    fn admit(&mut self, Handle { home, place }: Handle) -> Result<Vec<Handle>> {
        let slot = self.slots.edit(&self.shelf, home)?;
        let (conflict, undecided) = (slot.conflict(), slot.decided().is_none());
        let decided = slot.admit(place, |set| self.summary.trust.sets[set].epoch);
        let (unchanged, quarantined) = (slot.conflict() == conflict, slot.conflict().is_some());

        if let Statement::Handover { next_set } = slot.entries()[place].statement {
            let succession = self.summary.trust.hand_over(home.epoch, next_set);
            if succession.forks {
                self.review(home)?;
            }
            for set in succession.affected {
                let statements = self.statements_of(set)?;
                self.marked.extend(statements);
            }
            return succession.trusted.map_or(Ok(Vec::new()), |set| self.statements_of(set));
        }
        if !unchanged || (undecided && decided.is_some()) {
            self.review(home)?;
        }
        if let (Some(task), Some(position)) = (decided, home.position()) {
            self.assign(&task, position)?;
            if quarantined {
                self.taint(task)?;
            }
        }
        Ok(Vec::new())
    }

    /// Notes that `task` is decided at `position`, which fences the position that was its latest.
    fn assign(&mut self, task: &Text, position: Position) -> Result<()> {
        let latest = &mut self.tasks.edit(&self.shelf, task.clone())?.latest;
        let fenced = latest.filter(|latest| *latest < position);
        *latest = (*latest).max(Some(position));
        let Some(home) = fenced.map(Home::from) else { return Ok(()) };
        let slot = self.slots.edit(&self.shelf, home)?;
        // No reason is weaker than a fence, so a quarantined position stays as it is.
        if slot.conflict().is_none() {
            slot.fence(task);
            self.review(home)?;
        }
        Ok(())
    }

    /// Marks all statements of a slot and, if it is quarantined, of the tasks decided there.
    fn review(&mut self, home: Home) -> Result<()> {
        let slot = self.slots.load(&self.shelf, home)?;
        self.marked.extend((0..slot.entries().len()).map(|place| Handle { home, place }));
        if slot.conflict().is_none() {
            return Ok(());
        }
        let decisions = slot.entries().iter().filter(|entry| entry.decides);
        let tasks: Vec<Text> = decisions.filter_map(|entry| entry.statement.task().cloned()).collect();
        tasks.into_iter().try_for_each(|task| self.taint(task))
    }

    /// Notes that a task is decided at a quarantined position.
    fn taint(&mut self, task: Text) -> Result<()> {
        let task = self.tasks.edit(&self.shelf, task)?;
        if !std::mem::replace(&mut task.quarantined, true) {
            self.marked.extend(&task.statements);
        }
        Ok(())
    }

    /// Judges the marked statements, and posts those whose verdict changes to the feed.
    fn settle(&mut self) -> Result<Vec<Change>> {
        while let Some(handle) = self.marked.pop() {
            let slot = self.slots.edit(&self.shelf, handle.home)?;
            let entry = &slot.entries()[handle.place];
            let task = match &entry.statement {
                Statement::Result(result) => Some(&*self.tasks.load(&self.shelf, result.task.clone())?),
                _ => None,
            };
            let (was, ruling) = (entry.ruling, judge(&self.summary, handle.home, slot, entry, task));
            if was != Some(ruling) {
                self.postings.push((entry.offset, Posting { handle, was, ruling }));
                slot.rule(handle.place, ruling);
            }
        }
        self.postings.sort_unstable_by_key(|&(offset, _)| offset);
        let mut changes = Vec::with_capacity(self.postings.len());
        for (_, posting @ Posting { handle, was, ruling }) in self.postings.drain(..) {
            self.feed.edit(&self.shelf, FeedPage(self.summary.feed_end / FEED_PAGE))?.push(posting);
            self.summary.feed_end += 1;
            let entry = &self.slots.load(&self.shelf, handle.home)?.entries()[handle.place];
            changes.push(Change { cursor: self.summary.feed_end, was, standing: self.summary.standing(entry, ruling) });
        }
        Ok(changes)
    }
}

/// The verdict of a statement, given the facts. `task` is that of a result.
fn judge(summary: &Summary, home: Home, slot: &Slot, entry: &Entry, task: Option<&Task>) -> Ruling {
    let trust = &summary.trust;
    if let Some(reason) = trust.objection(entry.set).or(slot.conflict()) {
        return reason.into();
    }
    let epoch = trust.sets[entry.set].epoch;
    let reason = match (&entry.statement, slot.decided()) {
        (Statement::Commit(_), None) => Reason::AwaitingLock,
        (Statement::Lock(_), None) => Reason::AwaitingCommit,
        (Statement::Commit(_), Some(decided)) if decided.commitment != entry.commitment => Reason::Superseded,
        (Statement::Result(_), _) if task.is_some_and(|task| task.quarantined) => Reason::Quarantined,
        (Statement::Result(result), _) if epoch < result.commit_epoch => Reason::EarlyEpoch,
        (Statement::Result(_), None) => Reason::AwaitingCommitment,
        (Statement::Result(result), Some(decided)) if !decided.is_commit_of(result) => Reason::CommitmentMismatch,
        (Statement::Result(_), _) if task.is_some_and(|task| task.latest > home.position()) => Reason::StaleFence,
        (Statement::Handover { .. }, _) if trust.fork() == Some(epoch) => Reason::Equivocation,
        _ => return Ruling::Final,
    };
    reason.into()
}
