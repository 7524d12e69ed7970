//! An explanation in words.

use std::{
    collections::HashMap,
    fmt::{self, Display, Formatter},
};

use super::{Exhibit, Explanation, Finding, Signer, Subject};
use crate::{
    ledger::{
        DoubleVote,
        words::{describe, in_words, short},
    },
    protocol::{Digest, Kind, Reason},
};

/// The story names this many validators of a finding, and tells this many double votes.
const NAMED: usize = 100;

impl Display for Subject {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Task(task) => write!(f, "task \"{task}\""),
            Self::Position(position) => position.fmt(f),
            Self::Handover(epoch) => write!(f, "the handover of epoch {epoch}"),
            Self::Statement(id) => write!(f, "statement {id}"),
            Self::Conflicts => write!(f, "the conflicts"),
        }
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (&self.subject, self.statements.is_empty()) {
            (Subject::Conflicts, true) => writeln!(f, "There is no conflict.")?,
            (subject, true) => {
                writeln!(f, "No certificate that a quorum observed bears on {subject}.")?;
                writeln!(f, "A ledger keeps weaker ones only as proof; `quorate audit` reports all those in a file.")?;
            }
            (_, false) => self.tell_statements(f)?,
        }
        self.double_votes.iter().take(NAMED).try_for_each(|double_vote| tell_double_vote(f, double_vote))?;
        if self.double_votes.len() > NAMED || self.more_double_votes {
            writeln!(f, "\nThere are more double votes; `quorate feed --json --double-votes` prints them all.")?;
        }
        if !self.tasks.is_empty() {
            writeln!(f, "\nTasks affected:")?;
        }
        self.tasks.iter().try_for_each(|task| writeln!(f, "  {task}"))?;
        if self.more_tasks {
            writeln!(f, "  So is every other task of an epoch after the handovers; the feed lists them.")?;
        }
        Ok(())
    }
}

impl Explanation {
    fn tell_statements(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "The certificates that bear on {}, in order of arrival:\n", self.subject)?;
        let mut numbers = HashMap::new();
        for (number, exhibit) in (1..).zip(&self.statements) {
            numbers.insert(exhibit.standing.id, (number, exhibit.standing.statement.kind()));
            writeln!(f, "{number:>3}. {exhibit}")?;
        }
        match (self.findings.is_empty(), self.double_votes.is_empty()) {
            (true, true) => writeln!(f, "\nNone of them contradicts another, so nobody is provably at fault."),
            (true, false) => writeln!(f, "\nNone of them contradicts another."),
            (false, _) => self.findings.iter().try_for_each(|finding| tell(f, finding, &numbers)),
        }
    }
}

impl Display for Exhibit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { standing, tally } = self;
        write!(f, "{}\n     statement {}", in_words(standing.epoch, &standing.statement), standing.id)?;
        write!(f, "\n     ")?;
        if let (Kind::Commit | Kind::Result, Some(commitment)) = (standing.statement.kind(), standing.commitment()) {
            write!(f, "commitment {}, ", short(&commitment))?;
        }
        match tally {
            Some(tally) => write!(f, "observed by weight {} of the {} that signed", tally.closure, tally.frontier)?,
            None => write!(f, "signers and signature pruned")?,
        }
        write!(f, "\n     {}", standing.ruling)?;
        standing.ruling.reason().and_then(describe).map_or(Ok(()), |words| write!(f, ": {words}"))
    }
}

fn tell(f: &mut Formatter<'_>, finding: &Finding, numbers: &HashMap<Digest, (usize, Kind)>) -> fmt::Result {
    let Finding { reason, statements, observed_both, weight, max_faulty, proves_fault } = finding;
    let [Some((first, _)), Some((second, kind))] = statements.map(|id| numbers.get(&id)) else { return Ok(()) };
    let how = match (reason, kind) {
        (Reason::LockBroken, _) => "the first locks one commitment, and the second is for another in no lower view",
        (Reason::FencedAfterResult, _) => "the first was a final result, and the second assigns its task again",
        (_, Kind::Commit) => "they give one position different commitments in one view",
        (_, Kind::Result) => "they give one commitment different results",
        _ => "they hand one epoch over to different sets",
    };
    writeln!(f, "\nCertificates {first} and {second} conflict ({reason}): {how}.")?;
    let signers = match observed_both.as_deref() {
        None => return writeln!(f, "One of them has been pruned, so nobody is provably at fault from this ledger."),
        Some([]) => return writeln!(f, "No validator observed both, so nobody is provably at fault."),
        Some(signers) => signers,
    };
    writeln!(f, "These validators signed both as observers, with weight {weight} where {max_faulty} is tolerated:")?;
    name(f, signers)?;
    match proves_fault {
        true => writeln!(f, "No honest validator signs both, so each of them is provably at fault."),
        false => writeln!(
            f,
            "Too much weight has misbehaved, but no one validator is provably at fault: an honest one follows a\n\
             strong commit of a higher view, and may have been shown one."
        ),
    }
}

fn tell_double_vote(f: &mut Formatter<'_>, double_vote: &DoubleVote) -> fmt::Result {
    let DoubleVote { number, epoch, first, second, .. } = double_vote;
    writeln!(f, "\nDouble vote {number} is of these two statements:")?;
    for vote in [first, second] {
        writeln!(f, "  {}", in_words(*epoch, &vote.statement))?;
    }
    writeln!(f, "These validators signed both as observers, so each is provably at fault:")?;
    name(f, &double_vote.observed_both)?;
    if double_vote.witness_withheld {
        writeln!(f, "The witness of a result that is not strong is withheld; see --reveal-witnesses.")?;
    }
    Ok(())
}

fn name(f: &mut Formatter<'_>, signers: &[Signer]) -> fmt::Result {
    for signer in signers.iter().take(NAMED) {
        writeln!(f, "  {signer}, weight {}", signer.weight)?;
    }
    match signers.len().saturating_sub(NAMED) {
        0 => Ok(()),
        more => writeln!(f, "  and {more} more, whom --json names"),
    }
}
