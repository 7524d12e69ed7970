//! A workload's validators: their keys and stake, their order in each epoch, and who signs a certificate.

use std::sync::Arc;

use rand::{RngExt, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{Spec, rng};
use crate::{
    bls::{PublicKey, SecretKey, ValidatorSet},
    protocol::{
        Epoch, Members, Membership, Scheme, SetDraft, SignatureBytes, Signers, Text, Validator, limits::MAX_VALIDATORS,
    },
};

/// The validators in the order of epoch 0. Epoch e rotates them left by e.
#[derive(Clone, Debug)]
pub(super) struct Keys {
    /// 64 bits each, so that a certificate's million secrets add up as plain integers.
    secrets: Arc<[u64]>,
    public: Arc<[PublicKey]>,
    weights: Arc<[u64]>,
    scheme: Scheme,
}

fn secret_key(scheme: Scheme, scalar: u128) -> Option<SecretKey> {
    Some(SecretKey::from_bytes([[0; 16], scalar.to_be_bytes()].as_flattened())?.with_scheme(scheme))
}

impl Keys {
    pub fn new(spec: &Spec, tick: impl Fn() + Sync) -> Self {
        let mut rng = rng(spec, "keys", 0);
        // The low bits are the index and the top bit is set, so no key repeats and none is zero.
        let secret = |index| 1 << 63 | rng.random::<u64>() << MAX_VALIDATORS.ilog2() | index;
        let secrets: Arc<[u64]> = (0..spec.validators as u64).map(secret).collect();
        let weight = |rank| (100.0 * (spec.validators as f64 / rank as f64).powf(spec.skew)).round() as u64;
        let mut weights: Vec<u64> = (1..=spec.validators).map(weight).collect();
        weights.shuffle(&mut rng);
        let public = Self::each(spec.scheme, &secrets, tick, SecretKey::public_key);
        Self { secrets, public: public.into(), weights: weights.into(), scheme: spec.scheme }
    }

    fn each<T: Send>(
        scheme: Scheme,
        secrets: &[u64],
        tick: impl Fn() + Sync,
        make: impl Fn(&SecretKey) -> T + Sync,
    ) -> Vec<T> {
        let made =
            secrets.par_iter().map(|&secret| make(&secret_key(scheme, secret.into()).expect("no secret is zero")));
        made.inspect(|_| tick()).collect()
    }

    pub fn proofs(&self, tick: impl Fn() + Sync) -> Vec<SignatureBytes> {
        Self::each(self.scheme, &self.secrets, tick, |key| key.prove_possession().to_bytes())
    }

    /// `proofs` may be empty.
    pub fn draft(&self, epoch: usize, proofs: &[SignatureBytes]) -> SetDraft {
        let validator = |index: usize| {
            let at = (index + epoch) % self.secrets.len();
            Validator {
                pubkey: self.public[at].to_bytes(),
                pop: proofs.get(at).copied(),
                weight: self.weights[at],
                name: None,
            }
        };
        SetDraft {
            chain: Text::new("generated").expect("the name is short"),
            epoch: Epoch(epoch as u64),
            max_faulty: None,
            quorum: None,
            foreign: None,
            validators: (0..self.secrets.len()).into_par_iter().map(validator).collect(),
        }
    }
}

/// The validators of one epoch.
#[derive(Clone, Debug)]
pub(super) struct Committee {
    pub membership: Arc<Membership>,
    rotation: usize,
}

impl Committee {
    pub fn new(keys: &Keys, epoch: usize) -> Self {
        let membership = Membership::new(&keys.draft(epoch, &[])).expect("the spec bounds the size and the weights");
        Self { membership: Arc::new(membership), rotation: epoch % keys.secrets.len() }
    }

    pub fn set(&self, keys: &Keys) -> ValidatorSet {
        let (wrapped, first) = keys.public.split_at(self.rotation);
        let public: Vec<_> = first.iter().chain(wrapped).copied().map(Some).collect();
        ValidatorSet::from_own_keys(self.membership.clone(), &public)
    }

    /// Observers and relays. Somebody always signs.
    pub fn draw(&self, spec: &Spec, rng: &mut ChaCha8Rng) -> [Members; 2] {
        let (weights, quorum) = (self.membership.weights(), self.membership.thresholds().quorum);
        let bound = |share: f64| (share * f64::from(1 << 16)).round() as u32;
        let (relaying, not_observing) = (bound(spec.relays), bound(spec.relays + spec.absent));
        let [mut observers, mut relays] = [(); 2].map(|()| vec![0u8; weights.len().div_ceil(8)]);
        let mut lots = vec![0u16; weights.len()];
        rng.fill(&mut lots[..]);
        let mut closure = 0;
        for (index, (&lot, weight)) in lots.iter().zip(weights).enumerate() {
            let observes = u32::from(lot) >= not_observing;
            observers[index / 8] |= u8::from(observes) << (index % 8);
            relays[index / 8] |= u8::from(u32::from(lot) < relaying) << (index % 8);
            closure += weight * u64::from(observes);
        }
        let nobody = relays.iter().all(|byte| *byte == 0);
        let needed = if spec.relays + spec.absent < 1.0 / 3.0 { quorum } else { u64::from(nobody) };
        let first = rng.random_range(0..weights.len() as u64) as usize;
        for index in (first..weights.len()).chain(0..first) {
            let bit = 1 << (index % 8);
            if closure >= needed {
                break;
            } else if observers[index / 8] & bit == 0 {
                observers[index / 8] |= bit;
                relays[index / 8] &= !bit;
                closure += weights[index];
            }
        }
        let members = |bitmap: Vec<u8>| Signers::Bitmap(bitmap.into()).resolve(weights.len());
        [observers, relays].map(|bitmap| members(bitmap).expect("the bitmap is made to fit"))
    }

    /// The sum of the members' secret keys, unless there are none.
    pub fn joint_key(&self, keys: &Keys, members: &Members) -> Option<SecretKey> {
        let (wrapped, first) = keys.secrets.split_at(self.rotation);
        let secret = |index: usize| *first.get(index).unwrap_or_else(|| &wrapped[index - first.len()]);
        secret_key(keys.scheme, members.iter().map(|index| u128::from(secret(index))).sum())
    }
}
