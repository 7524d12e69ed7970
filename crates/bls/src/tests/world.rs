//! Keys with their secrets, claims on them, and blst's verdict on each claim alone.

use blst::BLST_ERROR;
use rand::{Rng, RngExt};

use super::oracle::{ORDER, compress, serialize, sum};
use crate::{Backend, Claim, Committee, Keys, Options, Registry, Scheme, SecretKey, Verifier, kernel::Group};

pub const TAG: &[u8] = b"QUORATE_TEST";

pub fn verifier<S: Scheme>(backend: Backend) -> Verifier<S> {
    Verifier::with_options(TAG, Options { backend, ..Options::default() }).unwrap()
}

/// Keys 0 and 1 are equal, and keys 2 and 3 are opposite. The committee has a seat for each, in order.
pub struct World<S: Scheme> {
    pub secrets: Vec<SecretKey<S>>,
    /// Each key compressed, or every third one uncompressed.
    pub encoded: Vec<Vec<u8>>,
    pub registry: Registry<S>,
    pub committee: Committee<S>,
}

/// How a part names its keys.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Naming {
    Indices,
    Seats,
    Bitmap,
    Inline,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub signers: Vec<u32>,
    pub naming: Naming,
    pub message: Vec<u8>,
}

/// A claim that owns its parts.
#[derive(Clone)]
pub struct Case<'a, S: Scheme> {
    pub world: &'a World<S>,
    pub parts: Vec<Part>,
    pub signature: Vec<u8>,
    pub keys_may_cancel: bool,
}

fn negated<S: Scheme>(secret: &SecretKey<S>) -> SecretKey<S> {
    let mut bytes = const_hex::decode(ORDER).unwrap();
    let mut borrow = false;
    for (byte, term) in bytes.iter_mut().zip(*secret.to_bytes()).rev() {
        (*byte, borrow) = byte.borrowing_sub(term, borrow);
    }
    SecretKey::from_bytes(&bytes).unwrap()
}

impl<S: Scheme> World<S> {
    pub fn new(rng: &mut impl Rng, size: usize) -> Self {
        let mut secrets: Vec<_> = (0..size).map(|_| SecretKey::<S>::from_seed(&rng.random())).collect();
        secrets[1] = secrets[0].clone();
        secrets[3] = negated(&secrets[2]);
        let keys: Vec<_> = secrets.iter().map(SecretKey::public_key).collect();
        let encoded =
            (0..size).map(|at| if at % 3 == 2 { serialize(&keys[at].0) } else { compress(&keys[at].0) }).collect();
        let verifier = verifier(Backend::Blst).on_calling_thread();
        let mut registry = Registry::new();
        let indices: Vec<_> = registry.add_assuming_possession(&verifier, &keys).unwrap().collect();
        Self { secrets, encoded, committee: registry.committee(&verifier, &indices).unwrap(), registry }
    }

    pub fn sign_under(&self, tag: &[u8], parts: Vec<Part>) -> Case<'_, S> {
        let mut shares = Vec::new();
        for part in &parts {
            let secret = SecretKey::sum(part.signers.iter().map(|&index| &self.secrets[index as usize]));
            shares.extend(secret.map(|secret| secret.sign(&part.message, tag).0));
        }
        Case { world: self, parts, signature: compress(&sum(&shares)), keys_may_cancel: false }
    }

    pub fn sign(&self, parts: Vec<Part>) -> Case<'_, S> {
        self.sign_under(TAG, parts)
    }

    /// One key's signature of one message.
    pub fn vote(&self, index: u32, message: &[u8]) -> Case<'_, S> {
        self.sign(vec![Part { signers: vec![index], naming: Naming::Indices, message: message.to_vec() }])
    }

    /// A certificate as Quorate has them. `roles` gives each seat's part, or 2 for none.
    pub fn certificate(&self, roles: &[usize], messages: [&[u8]; 2]) -> Case<'_, S> {
        let part = |role: usize| {
            let signers: Vec<_> = (0..roles.len() as u32).filter(|&seat| roles[seat as usize] == role).collect();
            (!signers.is_empty()).then(|| Part { signers, naming: Naming::Bitmap, message: messages[role].to_vec() })
        };
        Case { keys_may_cancel: true, ..self.sign([0, 1].into_iter().filter_map(part).collect()) }
    }

    /// A certificate in which any of the three classes may be the largest or empty, often on a shared message.
    pub fn random_certificate(&self, rng: &mut impl Rng) -> Case<'_, S> {
        let all_shares = [[75, 90], [15, 90], [10, 20], [100, 100], [0, 100], [50, 100], [0, 60], [60, 60]];
        let shares = all_shares[rng.random_range(0..all_shares.len())];
        let role = |draw: u32| shares.iter().filter(|&&share| draw >= share).count();
        let mut roles: Vec<_> = self.secrets.iter().map(|_| role(rng.random_range(0..100))).collect();
        roles[4] = roles[4].min(rng.random_range(0..2));
        self.certificate(&roles, [&random_message(rng), &random_message(rng)])
    }

    /// A part with any naming, whose keys may repeat, overlap another part's or cancel.
    pub fn random_part(&self, rng: &mut impl Rng) -> Part {
        let size = self.secrets.len() as u32;
        let naming = [Naming::Indices, Naming::Seats, Naming::Bitmap, Naming::Inline][rng.random_range(0..4)];
        let count = [1, 1, 2, 3, size, 2 * size][rng.random_range(0..if naming == Naming::Inline { 4 } else { 6 })];
        let mut signers: Vec<_> = (0..count).map(|_| rng.random_range(0..size)).collect();
        if naming == Naming::Bitmap {
            signers.sort_unstable();
            signers.dedup();
        }
        Part { signers, naming, message: random_message(rng) }
    }
}

fn random_message(rng: &mut impl Rng) -> Vec<u8> {
    vec![rng.random(); if rng.random_bool(0.3) { 0 } else { rng.random_range(1..40) }]
}

/// blst's own `aggregate_verify` with every check on, in one of its two modules.
macro_rules! blst_accepts {
    ($module:ident, $case:expr, $tag:expr) => {{
        use blst::$module::{AggregatePublicKey, PublicKey, Signature};
        let mut keys = Vec::new();
        let mut messages = Vec::new();
        for part in &$case.parts {
            let key = |&index: &u32| PublicKey::from_bytes($case.world.encoded.get(index as usize)?).ok();
            let Some(signers) = part.signers.iter().map(key).collect::<Option<Vec<_>>>() else { return false };
            let Ok(sum) = AggregatePublicKey::aggregate(&signers.iter().collect::<Vec<_>>(), false) else {
                return false;
            };
            if sum.to_public_key() != PublicKey::default() || !$case.keys_may_cancel {
                keys.push(sum.to_public_key());
                messages.push(&part.message[..]);
            }
        }
        let Ok(signature) = Signature::sig_validate(&$case.signature, true) else { return false };
        let keys: Vec<_> = keys.iter().collect();
        signature.aggregate_verify(true, &messages, $tag, &keys, true) == BLST_ERROR::BLST_SUCCESS
    }};
}

impl<S: Scheme> Case<'_, S> {
    pub fn claim(&self) -> Claim<'_, S> {
        let World { encoded, registry, committee, .. } = self.world;
        let mut claim = Claim::new(&self.signature);
        for Part { signers, naming, message } in &self.parts {
            let keys = match naming {
                Naming::Indices => registry.indices(signers),
                Naming::Seats => committee.seats(signers),
                Naming::Inline => Keys::inline(signers.iter().map(|&index| &encoded[index as usize])),
                Naming::Bitmap => {
                    let mut bitmap = vec![0; committee.len().div_ceil(8)];
                    signers.iter().for_each(|&seat| bitmap[seat as usize / 8] |= 1 << (seat % 8));
                    committee.bitmap(&bitmap)
                }
            };
            claim = claim.part(keys, message);
        }
        if self.keys_may_cancel { claim.allowing_keys_that_cancel() } else { claim }
    }

    /// The same with a point added to its signature.
    pub fn shifted(&self, by: &S::SignaturePoint) -> Self {
        let signature = Group::deserialize(&self.signature).unwrap();
        Self { signature: compress(&sum([&signature, by])), ..self.clone() }
    }

    pub fn holds_by_blst(&self, tag: &[u8]) -> bool {
        if S::KeyPoint::DEGREE == 1 { blst_accepts!(min_pk, self, tag) } else { blst_accepts!(min_sig, self, tag) }
    }
}

pub fn claims<'a, S: Scheme>(cases: &'a [Case<S>]) -> Vec<Claim<'a, S>> {
    cases.iter().map(Case::claim).collect()
}
