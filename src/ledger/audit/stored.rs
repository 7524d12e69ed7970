//! Feeds a stored ledger to an audit.

use std::{collections::HashMap, sync::Arc};

use super::{Auditor, Note};
use crate::{
    engine::Verified,
    ledger::{
        Ledger,
        error::Result,
        rules::SlotId,
        store::{Record, Use},
    },
    protocol::{Contest, Digest, Members, Membership, Ruling, SignatureBytes, Statement, Tally},
};

impl Auditor {
    /// Adds each certificate that a stored ledger keeps. A pruned one counts as strong, and says nothing of who signed.
    pub fn add_ledger(&mut self, stored: &Ledger) -> Result<()> {
        stored.check_running()?;
        // A double vote often holds a copy of a certificate that is kept anyway, or that another holds too.
        let mut votes = HashMap::new();
        for number in 1..=stored.double_vote_count() {
            for (offset, vote) in stored.votes_of(number)? {
                votes.insert(identity(&vote), offset);
            }
        }
        stored.journal.for_each_record(stored.journal.end(), |record| match record {
            Record::Statement { set, statement, proof: None } => self.add_pruned(stored.set_numbered(set)?, statement),
            Record::Statement { .. } | Record::Evidence { purpose: Use::Later, .. } => {
                let Some(certificate) = stored.certificate_in(record)? else { return Ok(()) };
                votes.remove(&identity(&certificate));
                self.add_authentic(&certificate)
            }
            _ => Ok(()),
        })?;
        votes.into_values().try_for_each(|offset| self.add_authentic(&stored.evidence_at(offset)?))
    }

    fn add_pruned(&mut self, membership: &Arc<Membership>, statement: Statement) -> Result<()> {
        self.ledger.check_set(membership)?;
        let set = self.ledger.enrol(membership)?;
        self.notes.push(Note {
            id: statement.id(membership.digest()),
            slot_id: SlotId::of(membership.epoch(), &statement),
            kind: statement.kind(),
            contest: Contest::of(&statement),
            tally: Tally::default(),
            ruling: Ruling::Certified,
            is_pruned: true,
            set,
            offset: self.certificates.append(&Record::Statement { set, statement, proof: None })?,
        });
        Ok(())
    }
}

fn identity(certificate: &Verified) -> (Digest, SignatureBytes, Members) {
    (*certificate.id(), *certificate.signature(), certificate.observers().clone())
}
