//! Chooses which exports are made, and the fewest of them that a validator will adopt.

use std::cmp::Reverse;

use rand::seq::{IndexedRandom, SliceRandom};

use super::{Adversary, commit_in};
use crate::{
    protocol::{Digest, Epoch},
    validator::{
        Export, Inheritance, Scope,
        guard::{
            export::{Backed, ExportWriter, Observation, Origin},
            keeper::Decision,
            simulation::{
                Flaw,
                world::{EPOCHS, Roster, roster_of},
            },
        },
    },
};

/// Records, each with the statement id of its commit.
type Records = Vec<(Digest, Backed)>;

impl Adversary {
    /// Asks for exports while the epoch is still open.
    pub(super) fn gather_exports_early(&mut self) {
        let roster = self.roster();
        if let Some(plan) = self.plan(roster) {
            self.gather_exports(roster, commit_in(&plan.commit).plan);
        }
    }

    pub(super) fn gather_exports(&mut self, roster: &'static Roster, next_set: Digest) {
        for signer in 0..roster.membership().len() {
            if self.exports.contains_key(&(roster.digest(), next_set, signer)) {
                continue;
            }
            // Faulty validators always claim to give the history, in the hope that earlier epochs will be skipped.
            let is_faulty = self.world.is_faulty(roster, signer);
            let scope = if is_faulty || self.chance(0.15) { Scope::History } else { Scope::Epoch };
            let origin = Origin { epoch: roster.epoch(), next_set, validator: signer as u64, scope };
            let records = if is_faulty { Some(self.invent_records(roster)) } else { self.records(roster, &origin) };
            let Some(records) = records else { continue };

            let mut json = Vec::new();
            let mut writer = ExportWriter::start(&mut json, &roster.digest(), &origin).unwrap();
            records.iter().for_each(|(commit, record)| writer.add(commit, record).unwrap());
            writer.finish(|message| self.world.signatures().sign(roster, signer, message)).unwrap();
            self.exports.insert((roster.digest(), next_set, signer), Export::from_json(&json).unwrap());
        }
    }

    /// What an honest validator exports, if it will.
    fn records(&self, roster: &Roster, origin: &Origin) -> Option<Records> {
        let keeper = &self.world.nodes[roster.first + origin.validator as usize].keeper;
        if keeper.term(origin.epoch).ok()?.next_set.is_some_and(|set| set != origin.next_set) {
            return None;
        }
        let asked = if self.world.flaw == Some(Flaw::HistoryLeftOut) { Scope::Epoch } else { origin.scope };
        let scope = keeper.export_scope(origin.epoch, asked).ok()?;
        let mut records = Records::new();
        let keep = |commit, record| {
            records.push((commit, record));
            Ok(())
        };
        keeper.export(origin.epoch, scope, keep).unwrap();
        Some(records)
    }

    /// A faulty validator's export: usually silent on all it signed, and sometimes with a result that nobody ran.
    fn invent_records(&mut self, roster: &Roster) -> Records {
        let lies = self.chance(0.2);
        let decision =
            self.decisions.choose(&mut self.world.rng).filter(|it| lies && it.commit.epoch() <= roster.epoch());
        let record = |Decision { commit, lock, .. }: &Decision| {
            let result = Some(Observation { digest: Digest([0xba; 32]), lock: lock.certificate() });
            (*commit.id(), Backed { commit: commit.certificate(), result })
        };
        decision.map(record).into_iter().collect()
    }

    /// Brings a node into a set's epoch if it has not entered it, at times by way of an earlier one.
    pub(super) fn enter(&mut self, node: usize, roster: &'static Roster) {
        if self.epoch_of(node) >= roster.epoch() {
            return;
        }
        for set in &self.chain[1..self.chain.len().min(EPOCHS)] {
            self.world.nodes[node].ledger.add_set(set.committee.set.clone()).unwrap();
        }
        self.world.deliver(node, &self.handovers);
        let halfway = Epoch(self.below(roster.epoch().0));
        if halfway > self.epoch_of(node) && self.chance(0.3) {
            self.offer_exports(node, halfway);
        }
        self.offer_exports(node, roster.epoch());
    }

    fn epoch_of(&self, node: usize) -> Epoch {
        self.world.nodes[node].keeper.head().unwrap().epoch
    }

    /// Offers exports until the node enters `epoch`: the latest epoch's first, the faulty validators' first, and no more
    /// of an epoch than make a quorum.
    fn offer_exports(&mut self, node: usize, epoch: Epoch) {
        let Ok(mut inheritance) = Inheritance::new(&self.world.nodes[node].ledger, epoch) else { return };
        let next = roster_of(inheritance.next().membership().digest());
        let seat = node.checked_sub(next.first).filter(|seat| *seat < next.membership().len());
        let before = self.epoch_of(node);

        let mut offered = Vec::new();
        for (&(from, _, signer), export) in &self.exports {
            if (before..epoch).contains(&export.epoch()) {
                offered.push((self.world.is_faulty(roster_of(&from), signer), export));
            }
        }
        offered.shuffle(&mut self.world.rng);
        offered.sort_by_key(|(is_faulty, export)| (Reverse(export.epoch()), !is_faulty));
        for (_, export) in offered {
            let exported = inheritance.exported_since(export.epoch()).and_then(|epochs| epochs.last().copied());
            if exported.is_some_and(|exported| exported.weight >= exported.thresholds.quorum) {
                continue;
            }
            let taken = self.world.inherit(&mut inheritance, export);
            assert!(taken.is_ok() || self.world.flaw.is_some(), "{taken:?}");
            if self.world.nodes[node].keeper.adopt(&inheritance, seat.map(|seat| seat as u64)).is_err() {
                continue;
            }
            if export.epoch() > before {
                self.world.monitor.reached("a history standing for earlier epochs");
            } else if epoch.0 - before.0 > 1 {
                self.world.monitor.reached("a newcomer adopting several epochs");
            }
            return;
        }
    }
}
