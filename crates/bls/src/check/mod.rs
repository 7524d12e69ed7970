//! Decides a batch of claims: decodes and hashes once, tests groups of claims with random coefficients, and narrows
//! down the groups that fail. `docs/kernel.md` in the repository shows why each verdict is that of the claim alone.

pub mod batch;
mod by_message;
mod by_validator;
pub mod decode;
pub mod equations;
mod guess;
mod key_sums;
mod plan;
pub mod search;
mod shape;
mod signers;

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt};

pub use self::signers::InlineKeys;
use self::{batch::Batch, search::Evidence};
use crate::{
    Claim, Fault, Scheme, Stage, Stats,
    kernel::Arithmetic,
    random::Random,
    sums::Adder,
    threads::{COPIES, Threads},
};

/// What a check runs on.
#[derive(Clone, Copy)]
pub struct Context<'a, S: Scheme> {
    pub arithmetic: &'a Arithmetic<S::KeyPoint, S::SignaturePoint>,
    pub threads: Threads,
    pub random: &'a dyn Random,
    pub stats: &'a Stats,
}

impl<S: Scheme> Context<'_, S> {
    pub fn keys(&self) -> Adder<S::KeyPoint> {
        Adder { curve: self.arithmetic.keys, threads: self.threads }
    }

    pub fn signatures(&self) -> Adder<S::SignaturePoint> {
        Adder { curve: self.arithmetic.signatures, threads: self.threads }
    }
}

/// For each claim, its fault or what `output` makes of its signature. The verdicts are added to `evidence`.
pub fn decide<S: Scheme, T: Send>(
    context: Context<S>,
    tag: &[u8],
    claims: &[Claim<S>],
    evidence: &mut Evidence,
    output: impl Fn(&S::SignaturePoint) -> T + Sync + Send,
) -> Vec<Result<T, Fault>> {
    let distinct = context.stats.time(Stage::Prepare, || Distinct::of(claims));
    let inline_keys = context.stats.time(Stage::Decode, || InlineKeys::decode(context, &distinct.claims));
    let mut batch = Batch::new(context, tag, &distinct.claims, &inline_keys);
    for item in batch.bad_items(evidence) {
        batch.verdicts[batch.items[item].place] = Err(Fault::WrongSignature);
    }
    context
        .threads
        .map(&distinct.places, COPIES, |&place| batch.verdicts[place].as_ref().map(&output).map_err(|fault| *fault))
}

/// Claims without their copies, which gossip delivers many of.
struct Distinct<'a, S: Scheme> {
    claims: Vec<&'a Claim<'a, S>>,
    /// For each claim that was given, the place of it or its equal in `claims`.
    places: Vec<usize>,
}

impl<'a, S: Scheme> Distinct<'a, S> {
    /// A claim is compared only with the first one that has its signature, so that this takes linear time.
    fn of(all: &'a [Claim<'a, S>]) -> Self {
        let mut claims: Vec<&Claim<S>> = Vec::with_capacity(all.len());
        let mut places = Vec::with_capacity(all.len());
        let mut by_signature: HashMap<_, usize> = HashMap::with_capacity(all.len());
        for claim in all {
            match by_signature.entry(&claim.signature) {
                Entry::Occupied(first) if claims[*first.get()] == claim => places.push(*first.get()),
                entry => {
                    entry.or_insert(claims.len());
                    places.push(claims.len());
                    claims.push(claim);
                }
            }
        }
        Self { claims, places }
    }
}
