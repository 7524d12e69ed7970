//! Decides which verified certificates are safe to act on: finality, binding, fencing and quorum intersection.
//!
//! [`Ledger::apply`] takes authentic certificates and gives their verdicts, and a [`Run`] turns those into verdict
//! lines. [`Ledger::task`] answers whether a result may be acted on, and [`Ledger::feed`] tells of every change since.
//! [`Ledger::explain`] tells what went wrong, and an [`Auditor`] reconciles whole archives.

mod apply;
mod audit;
mod backup;
mod double_votes;
mod error;
mod evidence;
mod explain;
mod feed;
mod open;
mod participation;
mod questions;
mod rules;
mod run;
mod sets;
mod state;
mod step;
mod store;
#[cfg(test)]
mod tests;
mod words;

pub use apply::Applied;
pub use audit::{Audit, Auditor, Count, Culprit, Duplicates, Quartiles, Rivals, Seen, Spread, Unlocked};
pub use backup::Backup;
use bytes::Bytes;
pub use double_votes::{DoubleVote, Witnesses};
pub use error::LedgerError;
pub use explain::{Exhibit, Explanation, Finding, Inquiry, Signer, Subject};
pub use feed::{Change, Standing};
pub(crate) use open::Footprint;
pub use open::Pruned;
pub(crate) use participation::Turnout;
pub use participation::{Conduct, Participation};
pub use questions::{Assignment, TaskState, TaskStatus};
pub use run::{Report, Run};
#[cfg(feature = "cli")]
pub(crate) use words::in_words;

use self::{
    sets::HeldSets,
    state::State,
    store::{Directory, Journal},
};

/// The strong statements of one chain, and their verdicts.
///
/// It reaches the same verdicts in memory and in a directory. One in a directory returns a verdict only once that is
/// on disk, so it needs no closing. After a failure to read or write, every call fails until it is opened again.
///
/// ```
/// use quorate::ledger::{Ledger, TaskStatus};
///
/// # use quorate::{engine::{Engine, Options, Outcome}, workload::{Spec, Workload}};
/// # let workload = Workload::new(Spec { validators: 4, certificates: 3, ..Spec::default() })?;
/// # let (sets, certificates) = (workload.sets(), workload.certificates());
/// let engine = Engine::new(Options::default())?;
/// let mut ledger = Ledger::in_memory(&sets)?;
/// // The commit, the lock and the result of one task.
/// let outcomes = engine.verify(&sets, &certificates);
/// ledger.apply(outcomes.iter().filter_map(Outcome::authentic))?;
///
/// let task = certificates[0].statement.task().unwrap();
/// assert_eq!(ledger.task(task)?.status, TaskStatus::Final);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Ledger {
    state: State,
    journal: Journal,
    held_sets: HeldSets,
    bookmark: Option<Bytes>,
    backlog: Backlog,
    stopped: bool,
    /// Last, so that the lock outlives the files.
    directory: Option<Directory>,
}

/// How much of the journal the index lacks, which is what opening the ledger would replay.
#[derive(Clone, Copy)]
struct Backlog {
    from: u64,
    records: usize,
    /// The number of records that calls for a checkpoint.
    limit: usize,
    /// The size of the longest row of the last checkpoint.
    longest_row: usize,
}

impl std::fmt::Debug for Ledger {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let directory = self.directory.as_ref().map(Directory::path);
        f.debug_struct("Ledger").field("directory", &directory).field("cursor", &self.cursor()).finish_non_exhaustive()
    }
}
