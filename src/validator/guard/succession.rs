//! What the records give to an export, and take from the exports of others.

use super::{
    error::{GuardError, Result},
    export::{Backed, Observation, Scope},
    inheritance::Inheritance,
    keeper::Keeper,
    records::{Entry, Head, Listed, ListedSince, Pledge, Pledges, Term},
    rules::{self, Rule},
    store::{Draft, Store},
};
use crate::protocol::{Digest, Epoch, Position, Statement};

impl<S: Store> Keeper<S> {
    /// Brings records of format 1 up to date. They do not say in full what was signed in which epoch, so up to the
    /// current epoch they go on exporting the history.
    pub fn migrate(&mut self) -> Result<()> {
        self.transact(|draft, _| {
            if draft.get::<ListedSince>(&())?.is_none() {
                let Head { epoch, .. } = draft.require(&())?;
                draft.put(&(), &ListedSince(epoch.next().unwrap_or(epoch)));
            }
            Ok(())
        })
    }

    /// The scope of the export of `epoch` when `asked` is asked for, if the rules allow an export.
    pub fn export_scope(&self, epoch: Epoch, asked: Scope) -> Result<Scope> {
        let draft = Draft::new(&self.store);
        self.enforcer.check([Rule::ExportAfterHandover.unless(draft.term(epoch)?.next_set.is_some())])?;
        let ListedSince(listed_since) = draft.require(&())?;
        Ok(if epoch < listed_since { Scope::History } else { asked })
    }

    /// Visits each record of an export, with the statement id of its commit. They are the same whenever they are asked
    /// for. `scope` comes from [`Keeper::export_scope`].
    pub fn export(
        &self,
        epoch: Epoch,
        scope: Scope,
        mut visit: impl FnMut(Digest, Backed) -> Result<()>,
    ) -> Result<()> {
        let draft = Draft::new(&self.store);
        let mut visit_entry = |entry: Entry| {
            let result = match entry.result {
                Some((digest, lock)) => Some(Observation { digest, lock: draft.require(&lock)? }),
                None => None,
            };
            visit(entry.commit, Backed { commit: draft.require(&entry.commit)?, result })
        };
        match scope {
            Scope::Epoch => draft.scan(epoch, |(_, _, entry), Listed| visit_entry(entry)),
            Scope::History => draft.scan((), |_, Pledges(pledges)| {
                pledges.iter().filter(|pledge| pledge.since <= epoch).map(Pledge::entry).try_for_each(&mut visit_entry)
            }),
        }
    }

    /// Enters the epoch that the exports lead to, in which this validator's index is `signer`.
    pub fn adopt(&mut self, inheritance: &Inheritance, signer: Option<u64>) -> Result<()> {
        let head = self.head()?;
        let next = inheritance.next().membership();
        let epoch = next.epoch();
        let exported = inheritance.exported_since(head.epoch).ok_or(GuardError::OtherLedger { epoch: head.epoch })?;
        #[cfg(test)]
        let exported = exported[..(exported.len() - usize::from(self.enforcer.skips_an_epoch)).max(1)].to_vec();
        self.enforcer.check([rules::quorums_exported(&exported)])?;
        if epoch <= head.epoch {
            return if self.term(epoch)?.set == *next.digest() { Ok(()) } else { Err(GuardError::OtherSet { epoch }) };
        }
        // A record only ever forbids, so an adoption may stop anywhere before its last step.
        for entry in inheritance.entries() {
            self.transact(|draft, _| adopt_entry(draft, inheritance, *entry))?;
        }
        self.transact(|draft, _| {
            draft.put(&epoch, &Term { set: *next.digest(), signer, next_set: None });
            draft.put(&(), &Head { epoch, ..head });
            Ok(())
        })
    }
}

fn adopt_entry(draft: &mut Draft<impl Store>, inheritance: &Inheritance, entry: Entry) -> Result<()> {
    let certificate = inheritance.proof(&entry.commit)?;
    let (Statement::Commit(commit), Some(set)) = (&certificate.statement, inheritance.sets().get(certificate.epoch))
    else {
        unreachable!("an inheritance takes only the commits of its own sets")
    };
    let pledge = Pledge {
        since: inheritance.next().membership().epoch(),
        adopted: true,
        position: Position { epoch: certificate.epoch, index: commit.index },
        commitment: commit.commitment(set.membership().digest()),
        commit: entry.commit,
        result: entry.result,
    };
    if draft.add_pledge(&commit.task, pledge)? {
        draft.add_proof(&entry.commit, || Ok(certificate))?;
        if let Some((_, lock)) = entry.result {
            draft.add_proof(&lock, || inheritance.proof(&lock))?;
        }
    }
    Ok(())
}
