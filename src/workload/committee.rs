//! The validators of one epoch, and which of them sign a certificate.

use std::sync::Arc;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::{
    Spec,
    keys::{Keys, secret_key},
};
use crate::{
    bls::{SecretKey, ValidatorSet},
    protocol::{Members, Membership, Signers},
};

/// The validators of one epoch.
#[derive(Clone, Debug)]
pub(super) struct Committee {
    pub membership: Arc<Membership>,
    rotation: usize,
}

/// Who signs a certificate.
pub(super) struct Roles {
    pub observers: Members,
    pub relays: Members,
}

/// The lots below this come up with the chance `share`.
fn lots_below(share: f64) -> u32 {
    (share * f64::from(1 << u16::BITS)).round() as u32
}

fn draw_lots(count: usize, rng: &mut ChaCha8Rng) -> Vec<u16> {
    let mut lots = vec![0; count];
    rng.fill(&mut lots[..]);
    lots
}

/// The validators whose lots `is_chosen` accepts.
fn choose(lots: &[u16], is_chosen: impl Fn(u32) -> bool) -> Members {
    let mut bitmap = Vec::with_capacity(lots.len().div_ceil(8));
    for eight in lots.chunks(8) {
        let mut byte = 0;
        for (bit, &lot) in eight.iter().enumerate() {
            byte |= u8::from(is_chosen(lot.into())) << bit;
        }
        bitmap.push(byte);
    }
    Signers::Bitmap(bitmap.into()).resolve(lots.len()).expect("the bitmap is made to fit")
}

impl Committee {
    pub fn new(keys: &Keys, epoch: usize) -> Self {
        let membership = Membership::new(&keys.draft(epoch, &[])).expect("the size and the weights were checked");
        Self { membership: Arc::new(membership), rotation: epoch % keys.secrets.len() }
    }

    /// Values in the order of epoch 0, put in this epoch's.
    fn in_order<'a, T>(&self, values: &'a [T]) -> impl Iterator<Item = &'a T> {
        let (wrapped, first) = values.split_at(self.rotation);
        first.iter().chain(wrapped)
    }

    pub fn set(&self, keys: &Keys) -> ValidatorSet {
        let public: Vec<_> = self.in_order(&keys.public).copied().map(Some).collect();
        ValidatorSet::from_own_keys(self.membership.clone(), &public)
    }

    /// Each validator's lot decides its role: the lowest relay, the next are absent and the rest observe. Somebody
    /// always signs.
    pub fn draw(&self, keys: &Keys, spec: &Spec, rng: &mut ChaCha8Rng) -> Roles {
        let validators = self.membership.len();
        let mut lots = draw_lots(validators, rng);
        let mut first_extra = rng.random_range(0..validators as u64) as usize;
        if spec.churn < 1.0 {
            self.keep_usual_lots(&mut lots, keys, spec.churn, rng);
            // Extra observers from a random place would be churn that nobody asked for.
            first_extra = 0;
        }

        let first_absent = lots_below(spec.relays);
        let first_observing = lots_below(spec.relays + spec.absent);
        let observers = choose(&lots, |lot| lot >= first_observing);
        let relays = choose(&lots, |lot| lot < first_absent);
        let needed = match spec.relays + spec.absent < 1.0 / 3.0 {
            true => self.membership.thresholds().quorum,
            false => u64::from(relays.is_empty()),
        };
        let extra = self.extra_observers(&observers, needed, first_extra);
        Roles { observers: observers.union(&extra), relays: relays.difference(&extra) }
    }

    /// Leaves each fresh lot with the chance `churn`, and otherwise puts back the validator's usual one.
    fn keep_usual_lots(&self, lots: &mut [u16], keys: &Keys, churn: f64, rng: &mut ChaCha8Rng) {
        let first_keeping = lots_below(churn);
        let tosses = draw_lots(lots.len(), rng);
        for ((lot, toss), usual) in lots.iter_mut().zip(tosses).zip(self.in_order(&keys.usual_lots)) {
            if u32::from(toss) >= first_keeping {
                *lot = *usual;
            }
        }
    }

    /// The validators, from `first` on, that bring the observers' weight up to `needed`.
    fn extra_observers(&self, observers: &Members, needed: u64, first: usize) -> Members {
        let weights = self.membership.weights();
        let mut closure = self.membership.weigh(observers);
        let mut extra = Vec::new();
        for index in (first..weights.len()).chain(0..first) {
            if closure >= needed {
                break;
            }
            if !observers.contains(index) {
                extra.push(index as u64);
                closure += weights[index];
            }
        }
        Members::from_indices(weights.len(), extra).expect("each index is in range, and is taken once")
    }

    /// The sum of the members' secret keys, unless there are none.
    pub fn joint_key(&self, keys: &Keys, members: &Members) -> Option<SecretKey> {
        let (wrapped, first) = keys.secrets.split_at(self.rotation);
        let secret = |index: usize| *first.get(index).unwrap_or_else(|| &wrapped[index - first.len()]);
        secret_key(keys.scheme, members.iter().map(|index| u128::from(secret(index))).sum())
    }
}
