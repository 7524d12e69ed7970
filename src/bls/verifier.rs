//! Decides claims and decodes keys, each batch on the back end that suits it.

use std::{
    fmt,
    sync::{Mutex, PoisonError},
};

use hashbrown::HashMap;
use rayon::prelude::*;

use super::{
    BackendChoice, BackendError, Claim, KeyTable, PublicKey, Signature, Stage, Stats, batch::Batch, blst_backend::Blst,
    coefficients::secret_rng, decode, keys::Point, parallel::COPIES, search::Evidence,
};
use crate::{
    kernel::{Backend, G1, G2},
    protocol::{KeyBytes, Members, Scheme, Validator},
};

/// A pass through the lanes costs about what blst takes for this many claims or keys.
const LANES_FROM: usize = 3;

/// Adding up this many keys on blst costs about as much as a claim.
const KEYS_A_CLAIM: usize = 2048;

/// Proofs of possession checked in one batch.
const PROOF_BATCH: usize = 16_384;

/// Checks keys and signatures in batches, on the current rayon pool.
pub struct Verifier {
    choice: BackendChoice,
    backend: &'static dyn Backend,
    stats: Stats,
    evidence: Mutex<Evidence>,
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier").field("backend", &self.backend()).finish_non_exhaustive()
    }
}

impl Verifier {
    /// Readies a back end. A vector one must first pass a self-test, once in each process.
    pub fn new(choice: BackendChoice) -> Result<Self, BackendError> {
        Ok(Self { choice, backend: choice.arithmetic()?, stats: Stats::default(), evidence: Mutex::default() })
    }

    /// The back end that large batches run on. Never `Auto`.
    pub fn backend(&self) -> BackendChoice {
        self.choice.resolve()
    }

    /// Time by stage so far.
    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    fn backend_for(&self, items: usize) -> &'static dyn Backend {
        if self.choice == BackendChoice::Auto && items < LANES_FROM { &Blst } else { self.backend }
    }

    /// Decodes keys. One that is malformed, infinity or outside G1 gives `None`.
    pub fn decode_keys(&self, encoded: &[KeyBytes]) -> Vec<Option<PublicKey>> {
        let Ok(encoded) = encoded.iter().map(|key| key[..].try_into()).collect::<Result<Vec<[u8; 48]>, _>>() else {
            return encoded.par_iter().map(|key| PublicKey::from_bytes(key)).collect();
        };
        let points = self.stats.time(Stage::Decode, || decode::keys(self.backend_for(encoded.len()), &encoded));
        points.into_iter().map(|point| point.map(PublicKey::from_checked)).collect()
    }

    /// The first new validator that has a proof of possession and a wrong one.
    pub(super) fn first_wrong_proof(
        &self,
        keys: &KeyTable,
        validators: &[Validator],
        is_new: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let (nobody, evidence) = (Members::none(keys.len()), Mutex::default());
        let new = validators.iter().enumerate().filter(|(index, _)| is_new(*index));
        let proofs = new.filter_map(|(index, entry)| Some((index, entry.pop.as_deref()?)));
        proofs.collect::<Vec<_>>().chunks(PROOF_BATCH).find_map(|proofs| {
            let signers: Vec<_> = proofs.iter().map(|&(index, _)| Members::only(keys.len(), index)).collect();
            let claim = |(&(index, signature), signer): (&(usize, _), _)| Claim {
                keys,
                parts: [(signer, &validators[index].pubkey[..]), (&nobody, &[])],
                signature,
            };
            let claims: Vec<_> = proofs.iter().zip(&signers).map(claim).collect();
            self.decide(&claims, keys.scheme().possession_dst(), &evidence)
                .iter()
                .position(Option::is_none)
                .map(|at| proofs[at].0)
        })
    }

    #[cfg(test)]
    pub(crate) fn verify(&self, claims: &[Claim]) -> Vec<Option<Signature>> {
        self.decide(claims, super::MESSAGE_DST, &self.evidence)
    }

    /// The decoded signature of each claim that holds under its tag. All are of one scheme.
    pub(crate) fn verify_tagged(&self, claims: &[Claim], dsts: &[&[u8]]) -> Vec<Option<Signature>> {
        match dsts.first() {
            Some(first) if dsts.iter().all(|dst| dst == first) => self.decide(claims, first, &self.evidence),
            _ => claims.par_iter().zip(dsts).map(|(claim, dst)| alone(claim, dst)).collect(),
        }
    }

    fn decide(&self, claims: &[Claim], dst: &[u8], evidence: &Mutex<Evidence>) -> Vec<Option<Signature>> {
        if claims.iter().any(|claim| claim.keys.scheme() == Scheme::MinSig) {
            return claims.par_iter().map(|claim| alone(claim, dst)).collect();
        }
        // Copies of one claim, as gossip delivers them, are decided once.
        let (mut distinct, mut seen) = (Vec::<&Claim>::new(), HashMap::with_capacity(claims.len()));
        let place = |claim| {
            *seen.entry(claim).or_insert_with(|| {
                distinct.push(claim);
                distinct.len() - 1
            })
        };
        let places: Vec<usize> = claims.iter().map(place).collect();

        let listed_keys: usize = distinct.iter().map(|claim| claim.listed_keys()).sum();
        let backend = self.backend_for(distinct.len() + listed_keys / KEYS_A_CLAIM);
        let mut batch = Batch::new(backend, &self.stats, secret_rng(), dst, &distinct);
        let evidence = || evidence.lock().unwrap_or_else(PoisonError::into_inner);
        // Copied out, so that the lock is not held while this thread helps with other callers' tasks.
        let mut known = *evidence();
        let bad = batch.bad_items(&mut known);
        *evidence() = known;

        let mut holding = vec![None; distinct.len()];
        batch.items.iter().for_each(|item| holding[item.place] = Some(&item.signature));
        bad.into_iter().for_each(|at| holding[batch.items[at].place] = None);
        places
            .into_par_iter()
            .with_min_len(COPIES)
            .map(|place| holding[place].copied().map(Signature::from_checked))
            .collect()
    }
}

/// Decides one claim on blst. A part whose keys cancel adds nothing.
fn alone(claim: &Claim, dst: &[u8]) -> Option<Signature> {
    let signature = Signature::from_bytes(claim.signature)?;
    let mut signers = Vec::new();
    for (members, message) in claim.parts {
        let sum = Point::sum(members.iter().filter_map(|index| Some(claim.keys.get(index)?.0)));
        signers.extend(sum.filter(|sum| !sum.is_infinity()).map(|sum| (PublicKey(sum), message)));
    }
    signature.is_of(&signers, dst).then_some(signature)
}

// The batch verifier's view of `min-pk` keys and signatures.

impl PublicKey {
    pub(super) fn from_checked(point: G1) -> Self {
        Self(Point::G1(point.into()))
    }

    #[cfg(test)]
    pub(super) fn point(&self) -> G1 {
        if let Point::G1(point) = self.0 { point.into() } else { panic!("not min-pk") }
    }
}

impl Signature {
    pub(super) fn from_checked(point: G2) -> Self {
        Self(Point::G2(point.into()))
    }

    #[cfg(test)]
    pub(super) fn point(&self) -> G2 {
        if let Point::G2(point) = self.0 { point.into() } else { panic!("not min-pk") }
    }
}

impl KeyTable {
    #[cfg(test)]
    pub(super) fn new(_: &dyn crate::kernel::Curve<1>, points: Vec<G1>) -> Self {
        let keys: Vec<_> = points.into_iter().map(|point| Some(PublicKey::from_checked(point))).collect();
        Self::from_keys(Scheme::MinPk, &keys)
    }

    pub(super) fn points(&self) -> &[G1] {
        &bytemuck::cast_slice(self.as_bytes())[..self.len()]
    }

    pub(super) fn total(&self) -> &G1 {
        &bytemuck::cast_slice(self.as_bytes())[self.len()]
    }
}
