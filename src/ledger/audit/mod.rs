//! Reconciles whole archives, whatever their order, and compares the weak certificates that a ledger forgets.

mod findings;
mod rivals;
mod spread;
mod stored;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

pub use findings::{Audit, Count, Culprit, Duplicates, Rivals, Seen, Unlocked};
pub use spread::{Quartiles, Spread};

use super::{
    Ledger, Participation, Standing, TaskStatus, Turnout,
    error::Result,
    rules::SlotId,
    store::{Journal, Record},
};
use crate::{
    bls::Sets,
    engine::{Outcome, Verified},
    protocol::{Contest, Digest, Kind, Lock, Members, Membership, Reason, Ruling, Statement, Tally, Text, Verdict},
};

/// What stays in memory of an authentic certificate.
struct Note {
    id: Digest,
    slot_id: SlotId,
    kind: Kind,
    contest: Option<Contest>,
    tally: Tally,
    ruling: Ruling,
    /// Whether only its statement is known, and that it was strong.
    is_pruned: bool,
    set: usize,
    offset: u64,
}

impl Note {
    fn strength(&self) -> (bool, u64, u64) {
        (self.ruling == Ruling::Certified, self.tally.closure, self.tally.frontier)
    }
}

/// Gathers certificates for an [`Audit`]. It holds about 130 bytes for each, and the rest in a temporary file.
///
/// ```
/// use quorate::ledger::Auditor;
///
/// # use quorate::{engine::{Engine, Options, Outcome}, workload::{Spec, Workload}};
/// # let workload = Workload::new(Spec { validators: 4, certificates: 3, ..Spec::default() })?;
/// # let (sets, certificates) = (workload.sets(), workload.certificates());
/// let engine = Engine::new(Options::default())?;
/// let mut auditor = Auditor::new(&sets)?;
/// // A commit and its lock, without the result.
/// for outcome in engine.verify(&sets, &certificates[..2]) {
///     auditor.add(&outcome)?;
/// }
/// assert_eq!(auditor.finish()?.commitments_without_result.len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Auditor {
    ledger: Ledger,
    certificates: Journal,
    notes: Vec<Note>,
    counts: BTreeMap<(Verdict, Option<Reason>), u64>,
}

impl Auditor {
    /// Starts an audit that trusts the set of the lowest epoch.
    pub fn new(sets: &Sets) -> Result<Self> {
        let ledger = Ledger::in_memory(sets)?;
        Ok(Self { ledger, certificates: Journal::scratch(), notes: Vec::new(), counts: BTreeMap::new() })
    }

    /// Adds the engine's conclusion about a certificate.
    pub fn add(&mut self, outcome: &Outcome) -> Result<()> {
        match outcome {
            Outcome::Authentic(verified) => return self.add_authentic(verified),
            Outcome::Refused(_) => self.count(outcome.ruling(), 1),
        }
        Ok(())
    }

    fn add_authentic(&mut self, verified: &Verified) -> Result<()> {
        if !verified.is_strong() {
            self.count(verified.ruling(), 1);
        }
        self.ledger.check_set(verified.membership())?;
        let set = self.ledger.enrol(verified.membership())?;
        let statement = verified.statement();
        self.notes.push(Note {
            id: *verified.id(),
            slot_id: SlotId::of(verified.epoch(), statement),
            kind: statement.kind(),
            contest: Contest::of(statement),
            tally: verified.tally(),
            ruling: verified.ruling(),
            is_pruned: false,
            set,
            offset: self.certificates.append_certificate(set, verified)?,
        });
        Ok(())
    }

    fn count(&mut self, ruling: Ruling, certificates: usize) {
        *self.counts.entry((ruling.verdict(), ruling.reason())).or_default() += certificates as u64;
    }

    fn set(&self, note: &Note) -> &Arc<Membership> {
        &self.ledger.held_sets.known[note.set].0
    }

    fn certificate(&self, note: &Note) -> Result<Verified> {
        Ok(self.certificates.certificate(note.offset, |_| Some(self.set(note)))?.expect("a pruned note is never read"))
    }

    /// Concludes. The same certificates give the same audit in any order.
    pub fn finish(mut self) -> Result<Audit> {
        // Each statement's certificates come together, the best first.
        let mut notes = std::mem::take(&mut self.notes);
        notes.sort_unstable_by(|a, b| (a.slot_id, a.id, b.strength()).cmp(&(b.slot_id, b.id, a.strength())));
        let statements: Vec<&[Note]> = notes.chunk_by(|a, b| a.id == b.id).collect();

        // With results last, none is final before its task is assigned again, which only an order of arrival can show.
        for kinds in [&[Kind::Handover][..], &[Kind::Commit, Kind::Lock], &[Kind::Result]] {
            let best = statements.iter().map(|notes| &notes[0]);
            for note in best.filter(|note| note.ruling == Ruling::Certified && kinds.contains(&note.kind)) {
                self.apply(note)?;
            }
        }

        let weighed = notes.iter().filter(|note| !note.is_pruned).map(|note| (note.tally, &**self.set(note)));
        let mut audit = Audit { spread: Spread::of(weighed), ..Audit::default() };
        let mut unfinished = HashMap::new();
        for here in statements.chunk_by(|a, b| a[0].slot_id == b[0].slot_id) {
            self.reconcile(here, &mut unfinished, &mut audit)?;
        }
        for commit in unfinished.into_values() {
            audit.commitments_without_result.extend(self.is_open(&commit)?.then_some(commit));
        }
        audit.commitments_without_result.sort_unstable_by_key(Standing::position);
        for notes in &statements {
            if let Some(note) = notes.iter().find(|note| note.ruling == Reason::RelayQuorum.into()) {
                audit.relay_quorums.push(self.seen(note)?);
            }
        }
        audit.participation = self.participation(&statements)?;
        self.compare_rivals(statements, &mut audit)?;
        audit.certificates = self.counts.values().sum();
        audit.counts =
            self.counts.into_iter().map(|((verdict, reason), count)| Count { verdict, reason, count }).collect();
        Ok(audit)
    }

    /// Sorts the strong statements of one position into the audit. `here` is ordered by id. `unfinished` has the last
    /// final commit so far of each task without a result.
    fn reconcile(
        &mut self,
        here: &[&[Note]],
        unfinished: &mut HashMap<Text, Standing>,
        audit: &mut Audit,
    ) -> Result<()> {
        let notes_of = |id: Digest| here.binary_search_by_key(&id, |notes| notes[0].id).map_or(&[][..], |at| here[at]);
        let (mut assigned, mut results) = (false, BTreeMap::<Text, (u64, HashSet<Digest>)>::new());
        for standing in self.ledger.statements_in(here[0][0].slot_id)? {
            let notes = notes_of(standing.id);
            let strong = notes.iter().take_while(|note| note.ruling == Ruling::Certified).count();
            self.count(standing.ruling, strong);
            if let Statement::Result(result) = &standing.statement
                && matches!(standing.ruling.verdict(), Verdict::Final | Verdict::Conflict)
            {
                let (certificates, digests) = results.entry(result.task.clone()).or_default();
                *certificates += strong as u64;
                digests.insert(result.digest);
            }
            let list = match (standing.ruling.reason(), &standing.statement) {
                (None, Statement::Commit(commit)) if !std::mem::replace(&mut assigned, true) => {
                    unfinished.insert(commit.task.clone(), standing);
                    continue;
                }
                (None, _) => continue,
                (Some(Reason::AwaitingLock | Reason::Superseded), Statement::Commit(commit)) => {
                    let commitment = commit.commitment(&standing.set);
                    let lock = Statement::Lock(Lock { view: commit.view, index: commit.index, commitment });
                    let best_lock =
                        notes_of(lock.id(&standing.set)).iter().find(|note| !note.is_pruned).map(|note| note.tally);
                    let quorum = self.set(&notes[0]).thresholds().quorum;
                    audit.unlocked_commits.push(Unlocked { commit: standing, best_lock, quorum });
                    continue;
                }
                (Some(Reason::AwaitingCommit), _) => &mut audit.locks_without_commit,
                (Some(Reason::AwaitingCommitment | Reason::CommitmentMismatch | Reason::EarlyEpoch), _) => {
                    &mut audit.results_without_commitment
                }
                (Some(Reason::StaleFence), _) => &mut audit.stale_results,
                (Some(Reason::AwaitingHandover | Reason::WrongSet), _) => &mut audit.untrusted,
                (Some(_), _) => &mut audit.conflicts,
            };
            list.push(standing);
        }
        for (task, (certificates, digests)) in results {
            unfinished.remove(&task);
            if let Some(position) = here[0][0].slot_id.position().filter(|_| certificates > 1) {
                audit.duplicate_results.push(Duplicates {
                    position,
                    task,
                    certificates,
                    digests: digests.len() as u64,
                });
            }
        }
        Ok(())
    }

    /// Whether a final commit is its task's last, and has led to neither a result nor, at index 0, a handover.
    fn is_open(&self, commit: &Standing) -> Result<bool> {
        let (Some(task), Some(position)) = (commit.statement.task(), commit.position()) else { return Ok(false) };
        let state = self.ledger.task(task)?;
        let next_set = position.epoch.next().and_then(|next| self.ledger.named_set(next));
        let open = state.assignment.filter(|last| state.status == TaskStatus::Assigned && last.position == position);
        Ok(open.is_some_and(|open| position.index.0 != 0 || next_set != Some(open.plan)))
    }

    fn seen(&self, note: &Note) -> Result<Seen> {
        let (certificate, quorum) = (self.certificate(note)?, self.set(note).thresholds().quorum);
        let (heading, statement) = (certificate.heading(), certificate.statement().clone());
        Ok(Seen { heading, stated: statement, tally: note.tally, quorum })
    }

    /// The turnout of a statement over all its certificates.
    fn turnout(&self, notes: &[Note]) -> Result<Turnout> {
        let nobody = Members::none(self.set(&notes[0]).len());
        let mut all = Turnout::new(&nobody, &nobody);
        for note in notes.iter().filter(|note| !note.is_pruned) {
            all = all.union(&Turnout::of(&self.certificate(note)?));
        }
        Ok(all)
    }

    fn participation(&self, statements: &[&[Note]]) -> Result<Vec<Participation>> {
        let mut by_set = BTreeMap::new();
        for notes in statements {
            let set = self.set(&notes[0]);
            let participation =
                by_set.entry((set.epoch(), set.digest())).or_insert_with(|| Participation::new(set.clone()));
            participation.add(&self.turnout(notes)?);
        }
        Ok(by_set.into_values().filter(|participation| participation.statements() > 0).collect())
    }

    /// Gives a strong statement to the audit's own ledger.
    fn apply(&mut self, note: &Note) -> Result<()> {
        match self.certificates.record(note.offset)? {
            Record::Statement { statement, .. } => self.ledger.apply_pruned(note.set, note.id, statement),
            _ => unreachable!("an audit keeps only statements"),
        }
    }
}
