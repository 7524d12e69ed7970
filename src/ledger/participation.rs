//! How often each validator observed, only relayed, or was absent.

use std::{cmp::Reverse, sync::Arc};

use serde::{Serialize, Serializer, ser::SerializeStruct};

use super::{Ledger, Signer, error::Result, rules::EntryId};
use crate::{
    engine::Verified,
    protocol::{Digest, Epoch, Members, Membership},
};

/// All who are known to have signed one statement, in any of its votes and certificates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turnout {
    /// Those who observed it.
    pub observers: Members,
    /// Those who signed it in either role.
    pub signers: Members,
}

impl Turnout {
    /// That of one vote or certificate.
    pub fn new(observers: &Members, relays: &Members) -> Self {
        Self { observers: observers.clone(), signers: observers.union(relays) }
    }

    /// That of one authentic certificate.
    pub fn of(certificate: &Verified) -> Self {
        Self::new(certificate.observers(), certificate.relays())
    }

    /// That of both together, which must be of one set.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        Self { observers: self.observers.union(&other.observers), signers: self.signers.union(&other.signers) }
    }
}

/// One validator's part in some statements.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Conduct {
    /// Who it is.
    #[serde(flatten)]
    pub validator: Signer,
    /// The statements that it observed.
    pub observed: u64,
    /// Those that it only countersigned.
    pub relayed: u64,
    /// Those that it did not sign.
    pub absent: u64,
}

/// Observing is the rule, so only the exceptions are counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Lapses {
    relayed: u32,
    absent: u32,
}

/// The conduct of one set's validators. As JSON it lists them all, in the order of [`Participation::least_observed`].
#[derive(Clone, Debug)]
pub struct Participation {
    set: Arc<Membership>,
    statements: u64,
    lapses: Vec<Lapses>,
}

impl Participation {
    /// Over no statements yet.
    pub fn new(set: Arc<Membership>) -> Self {
        Self { lapses: vec![Lapses::default(); set.len()], set, statements: 0 }
    }

    /// Counts a statement of this set, if a quorum signed it. Anybody can make a weaker one, which would show all
    /// honest validators as absent.
    pub fn add(&mut self, turnout: &Turnout) {
        if self.set.weigh(&turnout.signers) < self.set.thresholds().quorum {
            return;
        }
        self.statements += 1;
        for index in turnout.signers.difference(&turnout.observers).iter() {
            self.lapses[index].relayed = self.lapses[index].relayed.saturating_add(1);
        }
        for index in turnout.signers.complement().iter() {
            self.lapses[index].absent = self.lapses[index].absent.saturating_add(1);
        }
    }

    /// The epoch of the set.
    pub fn epoch(&self) -> Epoch {
        self.set.epoch()
    }

    /// How many statements have been counted.
    pub fn statements(&self) -> u64 {
        self.statements
    }

    /// Every validator, first those who observed least, and among those first who relayed most.
    pub fn least_observed(&self) -> impl Iterator<Item = Conduct> {
        let mut order: Vec<_> = (0..self.lapses.len()).collect();
        order.sort_by_key(|&index| {
            let Lapses { relayed, absent } = self.lapses[index];
            Reverse((u64::from(relayed) + u64::from(absent), relayed))
        });
        order.into_iter().map(|index| self.conduct(index))
    }

    fn conduct(&self, index: usize) -> Conduct {
        let relayed = self.lapses[index].relayed.into();
        let absent = self.lapses[index].absent.into();
        let observed = self.statements - relayed - absent;
        Conduct { validator: Signer::of(&self.set, index), observed, relayed, absent }
    }
}

impl PartialEq for Participation {
    fn eq(&self, other: &Self) -> bool {
        self.set.digest() == other.set.digest() && self.statements == other.statements && self.lapses == other.lapses
    }
}

impl Serialize for Participation {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        /// Made one at a time, since there may be millions.
        struct Validators<'a>(&'a Participation);

        impl Serialize for Validators<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_seq(self.0.least_observed())
            }
        }

        let mut object = serializer.serialize_struct("Participation", 3)?;
        object.serialize_field("epoch", &self.epoch())?;
        object.serialize_field("statements", &self.statements)?;
        object.serialize_field("validators", &Validators(self))?;
        object.end()
    }
}

impl Ledger {
    /// The id and turnout of each of a set's last `count` strong statements, latest first. Pruned ones are left out.
    pub(crate) fn recent_turnout(&self, set: &Membership, count: usize) -> Result<Vec<(Digest, Turnout)>> {
        self.check_running()?;
        let mut next = self.number(set).and_then(|number| self.state.summary.trust.sets[number].last);
        let mut recent = Vec::new();
        for _ in 0..count {
            let Some(EntryId { slot_id, place }) = next else { break };
            let slot = self.state.slot(slot_id)?;
            let entry = &slot.entries()[place];
            recent.extend(self.turnout_at(entry.offset)?.map(|turnout| (entry.id, turnout)));
            next = entry.previous;
        }
        Ok(recent)
    }

    /// The turnout of the statement at `offset` over all its certificates that are kept.
    pub(super) fn turnout_at(&self, offset: u64) -> Result<Option<Turnout>> {
        let certificates = self.certificates_at(offset)?;
        Ok(certificates.iter().map(|(_, certificate)| Turnout::of(certificate)).reduce(|all, own| all.union(&own)))
    }
}
