//! What rival statements disagree about.

use super::{Digest, Index, Statement, View};

/// A question to which an honest validator gives one answer. Two different statements of one set that answer the same
/// one are rivals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Contest {
    /// The commitment of an index in a view.
    Assignment(Index, View),
    /// The result of a commitment.
    Output(Digest),
    /// The next set.
    Succession,
}

impl Contest {
    /// The question that a statement answers. Locks and foreign statements have no rivals.
    pub fn of(statement: &Statement) -> Option<Self> {
        match statement {
            Statement::Commit(commit) => Some(Self::Assignment(commit.index, commit.view)),
            Statement::Result(result) => Some(Self::Output(result.commitment)),
            Statement::Handover { .. } => Some(Self::Succession),
            Statement::Lock(_) | Statement::Foreign { .. } => None,
        }
    }
}
