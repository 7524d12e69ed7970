//! A ledger for explaining files, in which no culprit escapes by the order of the certificates.

use crate::{
    bls::Sets,
    engine::Outcome,
    ledger::{Ledger, error::Result, store::Journal},
    protocol::Contest,
};

/// Builds a ledger in memory. A ledger compares a certificate only with the strong rivals that came before it, so this
/// sets aside those that may have others, and applies them again at the end.
///
/// ```
/// use quorate::ledger::{Inquiry, Subject};
///
/// # use quorate::{engine::{Engine, Options, Outcome}, workload::{Spec, Workload}};
/// # let workload = Workload::new(Spec { validators: 4, certificates: 3, ..Spec::default() })?;
/// # let (sets, certificates) = (workload.sets(), workload.certificates());
/// let engine = Engine::new(Options::default())?;
/// let mut inquiry = Inquiry::new(&sets)?;
/// inquiry.add(&engine.verify(&sets, &certificates))?;
///
/// let task = certificates[0].statement.task().unwrap();
/// let story = inquiry.finish()?.explain(&Subject::Task(task.clone()))?;
/// assert_eq!(story.statements.len(), 3);
/// assert!(!story.has_conflict());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Inquiry {
    ledger: Ledger,
    set_aside: Journal,
    /// The set's number and the offset of each.
    places: Vec<(usize, u64)>,
}

impl Inquiry {
    /// Starts one that trusts the set of the lowest epoch.
    pub fn new(sets: &Sets) -> Result<Self> {
        Ok(Self { ledger: Ledger::in_memory(sets)?, set_aside: Journal::scratch(), places: Vec::new() })
    }

    /// Applies the engine's conclusions about some certificates.
    pub fn add(&mut self, outcomes: &[Outcome]) -> Result<()> {
        let certificates: Vec<_> = outcomes.iter().filter_map(Outcome::authentic).collect();
        let answers = self.ledger.apply(certificates.iter().copied())?;
        for (certificate, applied) in certificates.into_iter().zip(answers) {
            let is_first_of_its_statement = !applied.changes.is_empty();
            if is_first_of_its_statement || Contest::of(certificate.statement()).is_none() {
                continue;
            }
            let set = self.ledger.enrol(certificate.membership())?;
            self.places.push((set, self.set_aside.append_certificate(set, certificate)?));
        }
        Ok(())
    }

    /// The ledger, to [explain](Ledger::explain) from.
    pub fn finish(mut self) -> Result<Ledger> {
        for (set, offset) in self.places {
            let certificate = self.set_aside.certificate(offset, |_| Some(&self.ledger.held_sets.known[set].0))?;
            self.ledger.apply(&certificate)?;
        }
        Ok(self.ledger)
    }
}
