//! The changing sets of another protocol's chain. No handover vouches for them, so a client that may use the server is
//! trusted to add them and to drop old ones.

use super::{lock, state::ServerState};
use crate::{
    bls::{Sets, ValidatorSet},
    protocol::{Epoch, Membership, SetError, limits::MAX_HELD_FOREIGN_SETS},
};

/// Why a server's foreign sets stay as they are.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unchanged {
    #[error("this server's sets are native, so they change only by handover")]
    Native,
    #[error("another set is held for epoch {epoch}, and a set is never replaced")]
    Taken { epoch: Epoch },
    #[error("the epochs before {floor} have been dropped")]
    Dropped { floor: Epoch },
    #[error("the server holds its limit of {MAX_HELD_FOREIGN_SETS} sets; drop old epochs first")]
    Full,
    #[error("that would drop every set; add the set of epoch {epoch} or a later one first")]
    NoneLeft { epoch: Epoch },
    #[error(transparent)]
    Misfit(#[from] SetError),
}

/// Whether `set` is new to `held`, if it may be among them at all.
fn is_new(held: &Sets, floor: Epoch, set: &Membership) -> Result<bool, Unchanged> {
    if !held.is_foreign() {
        return Err(Unchanged::Native);
    }
    match held.admit(set) {
        Err(SetError::EpochTaken { epoch }) => Err(Unchanged::Taken { epoch }),
        Err(misfit) => Err(misfit.into()),
        Ok(()) if held.get(set.epoch()).is_some() => Ok(false),
        Ok(()) if set.epoch() < floor => Err(Unchanged::Dropped { floor }),
        Ok(()) if held.iter().len() >= MAX_HELD_FOREIGN_SETS => Err(Unchanged::Full),
        Ok(()) => Ok(true),
    }
}

impl ServerState {
    fn held_sets(&self) -> Sets {
        Sets::clone(&self.sets.borrow())
    }

    /// Whether adding this set would change anything. It takes no curve arithmetic.
    pub fn wants_foreign_set(&self, set: &Membership) -> Result<bool, Unchanged> {
        let floor = lock(&self.floor);
        is_new(&self.sets.borrow(), *floor, set)
    }

    /// Adds a set, and tells whether it is new.
    pub fn add_foreign_set(&self, set: ValidatorSet) -> Result<bool, Unchanged> {
        let floor = lock(&self.floor);
        let mut sets = self.held_sets();
        let is_new = is_new(&sets, *floor, set.membership())?;
        if is_new {
            sets.insert(set)?;
            self.share_sets(&sets);
        }
        Ok(is_new)
    }

    /// Forgets the sets and votes of all epochs before this one.
    pub fn drop_epochs_before(&self, epoch: Epoch) -> Result<(), Unchanged> {
        let mut floor = lock(&self.floor);
        let mut sets = self.held_sets();
        if !sets.is_foreign() {
            return Err(Unchanged::Native);
        }
        sets.remove_before(epoch);
        // The sets that stay are what ties later ones to this chain and scheme.
        if sets.iter().len() == 0 {
            return Err(Unchanged::NoneLeft { epoch });
        }
        self.hold_from(&mut floor, epoch, &sets);
        Ok(())
    }

    /// Takes in what a cluster has been told: its sets, and the epoch before which it has dropped all. Gives the same
    /// two of this server afterwards.
    pub fn merge_foreign_sets(&self, theirs: &Sets, their_floor: Epoch) -> Result<(Sets, Epoch), SetError> {
        let mut floor = lock(&self.floor);
        let mut sets = self.held_sets();
        let mut changed = their_floor > *floor;
        for set in theirs.iter().filter(|set| set.membership().epoch() >= *floor) {
            changed |= sets.get(set.membership().epoch()).is_none();
            sets.insert(set.clone())?;
        }
        if changed {
            sets.remove_before(their_floor);
            self.hold_from(&mut floor, their_floor, &sets);
        }
        Ok((sets, *floor))
    }

    fn hold_from(&self, floor: &mut Epoch, epoch: Epoch, sets: &Sets) {
        *floor = epoch.max(*floor);
        self.share_sets(sets);
        let mut aggregator = lock(&self.aggregator);
        aggregator.remove_before(*floor);
        self.process.metrics.open_statements.set(aggregator.usage().statements as i64);
    }
}
