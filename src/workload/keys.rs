//! A workload's validators: their keys and stake.

use std::sync::Arc;

use rand::{RngExt, seq::SliceRandom};
use rayon::prelude::*;

use super::{Spec, rng};
use crate::{
    bls::{PublicKey, SecretKey},
    protocol::{
        Epoch, Scheme, SetDraft, SetError, SignatureBytes, Text, Thresholds, Validator, limits::MAX_VALIDATORS,
    },
};

/// The weights and thresholds of a real set, for a workload to give to keys of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stakes {
    weights: Arc<[u64]>,
    thresholds: Thresholds,
}

impl Stakes {
    /// Refuses what a set file would be refused for. A threshold that is `None` has its default.
    pub fn new(weights: &[u64], max_faulty: Option<u64>, quorum: Option<u64>) -> Result<Self, SetError> {
        Ok(Self { weights: weights.into(), thresholds: Thresholds::new(weights, max_faulty, quorum)? })
    }

    /// The number of validators.
    pub fn validators(&self) -> usize {
        self.weights.len()
    }
}

/// The validators in the order of epoch 0. Epoch e rotates them left by e.
#[derive(Clone, Debug)]
pub(super) struct Keys {
    /// 64 bits each, so that a certificate's million secrets add up as plain integers.
    pub secrets: Arc<[u64]>,
    pub public: Arc<[PublicKey]>,
    /// The lot that decides each validator's usual role.
    pub usual_lots: Arc<[u16]>,
    pub scheme: Scheme,
    weights: Arc<[u64]>,
    /// `None` leaves the defaults.
    thresholds: Option<Thresholds>,
}

/// `None` for zero.
pub(super) fn secret_key(scheme: Scheme, scalar: u128) -> Option<SecretKey> {
    Some(SecretKey::from_bytes([[0; 16], scalar.to_be_bytes()].as_flattened())?.with_scheme(scheme))
}

impl Keys {
    /// `stakes` must be of `spec.validators` validators.
    pub fn new(spec: &Spec, stakes: Option<&Stakes>, tick: impl Fn() + Sync) -> Self {
        let mut usual_lots = vec![0u16; spec.validators];
        rng(spec, "usual roles", 0).fill(&mut usual_lots[..]);

        let mut rng = rng(spec, "keys", 0);
        // The low bits are the index and the top bit is set, so no key repeats and none is zero.
        let secret = |index| 1 << 63 | rng.random::<u64>() << MAX_VALIDATORS.ilog2() | index;
        let secrets: Arc<[u64]> = (0..spec.validators as u64).map(secret).collect();
        let weights = match stakes {
            Some(stakes) => stakes.weights.clone(),
            None => {
                let mut weights = zipf_weights(spec);
                weights.shuffle(&mut rng);
                weights.into()
            }
        };

        let multiples = Multiples::new(spec.scheme);
        let public: Vec<_> = secrets.par_iter().map(|&secret| multiples.key_of(secret)).inspect(|_| tick()).collect();
        Self {
            secrets,
            public: public.into(),
            usual_lots: usual_lots.into(),
            scheme: spec.scheme,
            weights,
            thresholds: stakes.map(|stakes| stakes.thresholds),
        }
    }

    pub fn proofs(&self, tick: impl Fn() + Sync) -> Vec<SignatureBytes> {
        let prove = |(&secret, public): (&u64, &PublicKey)| {
            let key = secret_key(self.scheme, secret.into()).expect("no secret is zero");
            key.sign_with_dst(&public.to_bytes(), self.scheme.possession_dst()).to_bytes()
        };
        self.secrets.par_iter().zip(&self.public[..]).map(prove).inspect(|_| tick()).collect()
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
            max_faulty: self.thresholds.map(|thresholds| thresholds.max_faulty),
            quorum: self.thresholds.map(|thresholds| thresholds.quorum),
            foreign: None,
            validators: (0..self.secrets.len()).into_par_iter().map(validator).collect(),
        }
    }
}

/// Largest first, down to 100.
fn zipf_weights(spec: &Spec) -> Vec<u64> {
    let weight = |rank| (100.0 * (spec.validators as f64 / rank as f64).powf(spec.skew)).round() as u64;
    (1..=spec.validators).map(weight).collect()
}

/// The public key of each value but zero of each byte of a secret. A key is then the sum of eight points, which is far
/// faster than a multiplication. The look-ups would leak a real secret, but these follow from the seed.
struct Multiples([Vec<PublicKey>; 8]);

impl Multiples {
    fn new(scheme: Scheme) -> Self {
        Self(std::array::from_fn(|place| {
            let unit = secret_key(scheme, 1 << (8 * place)).expect("it is not zero").public_key();
            let next = |last: &PublicKey| PublicKey::sum([last, &unit]);
            std::iter::successors(Some(unit), next).take(u8::MAX.into()).collect()
        }))
    }

    fn key_of(&self, secret: u64) -> PublicKey {
        let mut parts = Vec::with_capacity(self.0.len());
        for (multiples, byte) in self.0.iter().zip(secret.to_le_bytes()) {
            if byte != 0 {
                parts.push(&multiples[usize::from(byte) - 1]);
            }
        }
        PublicKey::sum(parts).expect("no secret is zero")
    }
}
