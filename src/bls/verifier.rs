//! Hands claims, keys and proofs to the verifier of their scheme.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use quorate_bls::{Committee, Options, min_pk, min_sig};

use super::{BackendChoice, BackendError, KeyTable, PublicKey, Signature, Stats, by_scheme::ByScheme};
use crate::protocol::{KeyBytes, Members, MembersForm, Scheme, Validator};

/// Proofs of possession checked in one batch.
const PROOF_BATCH: usize = 16_384;

/// That `signature` is the aggregate of each part's members' signatures of that part's message, under `dst`. Either
/// part may be empty, and a part's keys may cancel.
pub(crate) struct Claim<'a> {
    pub keys: &'a KeyTable,
    pub dst: &'a [u8],
    pub parts: [(&'a Members, &'a [u8]); 2],
    pub signature: &'a [u8],
}

/// Checks keys and signatures in batches, on the current rayon pool.
#[derive(Debug)]
pub struct Verifier {
    stats: Arc<Stats>,
    min_pk: min_pk::Verifier,
    /// Made when it is first needed, because its self-test takes some milliseconds.
    min_sig: OnceLock<min_sig::Verifier>,
}

/// A verifier on `backend`, or on blst if that fails its self-test.
fn falling_back_to_blst<S: quorate_bls::Scheme>(
    backend: BackendChoice,
    stats: &Arc<Stats>,
) -> quorate_bls::Verifier<S> {
    on(backend, stats).or_else(|_| on(BackendChoice::Blst, stats)).expect("blst runs on every CPU")
}

fn on<S: quorate_bls::Scheme>(
    backend: BackendChoice,
    stats: &Arc<Stats>,
) -> Result<quorate_bls::Verifier<S>, BackendError> {
    quorate_bls::Verifier::with_options(S::MESSAGE_TAG, Options { backend, stats: stats.clone(), ..Options::default() })
}

impl Verifier {
    /// Readies a back end. A vector one must first pass a self-test, once in each process.
    pub fn new(choice: BackendChoice) -> Result<Self, BackendError> {
        let stats = Arc::default();
        Ok(Self { min_pk: on(choice, &stats)?, min_sig: OnceLock::new(), stats })
    }

    /// The fastest verifier that works here, for summing keys where no engine is at hand.
    pub(super) fn fastest() -> Self {
        let stats = Arc::default();
        Self { min_pk: falling_back_to_blst(BackendChoice::Auto, &stats), min_sig: OnceLock::new(), stats }
    }

    pub(super) fn of(&self, scheme: Scheme) -> ByScheme<&min_pk::Verifier, &min_sig::Verifier> {
        match scheme {
            Scheme::MinPk => ByScheme::MinPk(&self.min_pk),
            Scheme::MinSig => {
                // Made outside the lock, which a fork could otherwise leave held.
                if self.min_sig.get().is_none() {
                    let _ = self.min_sig.set(falling_back_to_blst(self.backend(), &self.stats));
                }
                ByScheme::MinSig(self.min_sig.wait())
            }
        }
    }

    /// The back end that it runs on. Never `Auto`.
    pub fn backend(&self) -> BackendChoice {
        self.min_pk.backend()
    }

    /// Time by stage so far.
    pub fn stats(&self) -> &Stats {
        &self.stats
    }

    /// Decodes compressed keys, whose lengths tell their schemes. One that is malformed, infinity or outside its group
    /// gives `None`.
    pub fn decode_keys(&self, encoded: &[KeyBytes]) -> Vec<Option<PublicKey>> {
        let mut keys = vec![None; encoded.len()];
        for scheme in Scheme::ALL {
            let places: Vec<_> = (0..encoded.len()).filter(|&at| encoded[at].len() == scheme.key_bytes()).collect();
            if places.is_empty() {
                continue;
            }
            let bytes: Vec<&[u8]> = places.iter().map(|&at| &*encoded[at]).collect();
            let decoded = map_either!(self.of(scheme), verifier => verifier.decode_keys(&bytes));
            for (at, place) in places.into_iter().enumerate() {
                keys[place] = map_either!(&decoded, decoded => decoded[at].ok()).transpose().map(PublicKey);
            }
        }
        keys
    }

    /// The first new validator that has a proof of possession and a wrong one.
    pub(super) fn first_wrong_proof(
        &self,
        keys: &KeyTable,
        validators: &[Validator],
        is_new: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let places: Vec<_> = (0..validators.len()).filter(|&at| is_new(at) && validators[at].pop.is_some()).collect();
        let first_wrong = |places: &[usize]| with_either!(self.of(keys.scheme()), verifier => first_wrong_proof(verifier, keys, validators, places));
        places.chunks(PROOF_BATCH).find_map(first_wrong)
    }

    /// The decoded signature of each claim that holds. Without `uses_pool`, the calling thread does all the work.
    pub(crate) fn verify(&self, claims: &[Claim], uses_pool: bool) -> Vec<Option<Signature>> {
        let mut batches: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (place, claim) in claims.iter().enumerate() {
            batches.entry((claim.keys.scheme() == Scheme::MinSig, claim.dst)).or_default().push(place);
        }
        let mut signatures = vec![None; claims.len()];
        for places in batches.into_values() {
            let batch: Vec<_> = places.iter().map(|&place| &claims[place]).collect();
            let decided = map_either!(self.of(batch[0].keys.scheme()), verifier => decide(verifier, &batch, uses_pool));
            for (at, place) in places.into_iter().enumerate() {
                signatures[place] = map_either!(&decided, decided => decided[at].ok()).transpose().map(Signature);
            }
        }
        signatures
    }
}

fn committee_of<S: quorate_bls::Scheme>(keys: &KeyTable) -> &Committee<S> {
    keys.0.get().expect("the verifier was chosen by the scheme of these keys")
}

/// The first of these places whose validator has no key, or no proof that holds.
fn first_wrong_proof<S: quorate_bls::Scheme>(
    verifier: &quorate_bls::Verifier<S>,
    keys: &KeyTable,
    validators: &[Validator],
    places: &[usize],
) -> Option<usize> {
    let mut proven = Vec::with_capacity(places.len());
    for &place in places {
        let key = committee_of::<S>(keys).get(place as u32);
        let proof = validators[place].pop.as_deref().filter(|proof| proof.len() == keys.scheme().signature_bytes());
        let Some(key_and_proof) = key.zip(proof) else { break };
        proven.push(key_and_proof);
    }
    let verdicts = verifier.verify_possession(proven.iter().map(|(key, proof)| (key, *proof)));
    places.get(verdicts.iter().take_while(|verdict| verdict.is_ok()).count()).copied()
}

/// The claims are all of one scheme and tag.
fn decide<S: quorate_bls::Scheme>(
    verifier: &quorate_bls::Verifier<S>,
    claims: &[&Claim],
    uses_pool: bool,
) -> Vec<Result<quorate_bls::Signature<S>, quorate_bls::Fault>> {
    let verifier = verifier.with_tag(claims[0].dst).expect("no set has an empty tag");
    let verifier = if uses_pool { verifier } else { verifier.on_calling_thread() };
    verifier.verify_and_decode(&claims.iter().map(|claim| claim.in_scheme()).collect::<Vec<_>>())
}

impl Claim<'_> {
    fn in_scheme<S: quorate_bls::Scheme>(&self) -> quorate_bls::Claim<'_, S> {
        let committee = committee_of::<S>(self.keys);
        // The protocol has only compressed signatures, and an uncompressed one of G1 is as long as one of G2.
        let is_compressed = self.signature.len() == self.keys.scheme().signature_bytes();
        let signature = if is_compressed { self.signature } else { &[] };
        let mut claim = quorate_bls::Claim::new(signature).allowing_keys_that_cancel();
        for (members, message) in self.parts.into_iter().filter(|(members, _)| !members.is_empty()) {
            let keys = match members.form() {
                MembersForm::Indices(indices) => committee.seats(indices),
                MembersForm::Bitmap(words) => committee.bitmap_words(words),
            };
            claim = claim.part(keys, message);
        }
        claim
    }
}
