//! Turns committees into validator sets. Checking keys is nearly all the cost of following the chain, and validators
//! are drawn again and again, so each distinct key is checked once.

use hashbrown::HashMap;
use rayon::prelude::*;

use super::Committee;
use crate::{
    bls::{PublicKey, ValidatorSet, Verifier},
    protocol::{Epoch, Foreign, SetDraft, SetError, Text, Validator},
};

/// A committee, and the period that it serves.
#[derive(Clone, Copy)]
pub(super) struct Term<'a> {
    pub period: u64,
    pub committee: &'a Committee,
}

/// The keys that have been checked so far.
#[derive(Default)]
pub(super) struct Keys<'a> {
    places: HashMap<&'a [u8; 48], usize>,
    decoded: Vec<Vec<Option<PublicKey>>>,
}

/// Keys go to the verifier in slices of this many, which fill its lanes and threads in little memory.
const SLICE: usize = 1 << 15;

impl<'a> Keys<'a> {
    /// The validator set of each term.
    pub fn sets(&mut self, verifier: &Verifier, terms: &[Term<'a>]) -> Vec<Result<ValidatorSet, SetError>> {
        let start = self.decoded.len() * SLICE;
        let mut fresh = Vec::new();
        self.places.reserve(terms.len() * super::SEATS);
        let mut place = |key: &'a [u8; 48]| {
            *self.places.entry(key).or_insert_with(|| {
                fresh.push((*key).into());
                start + fresh.len() - 1
            })
        };
        let seats: Vec<Vec<usize>> =
            terms.iter().map(|term| term.committee.keys.iter().map(&mut place).collect()).collect();
        self.decoded.extend(fresh.chunks(SLICE).map(|slice| verifier.decode_keys(slice)));

        let set = |(term, seats): (&Term, Vec<usize>)| {
            // A bad key ends the list early, and the set's check then names its seat.
            let keys: Vec<_> = seats.iter().map_while(|place| self.decoded[place / SLICE][place % SLICE]).collect();
            ValidatorSet::check_decoded(&draft(*term), &keys, verifier)
        };
        terms.par_iter().zip(seats).map(set).collect()
    }
}

/// The default quorum of 512 equal seats is 342: Ethereum's two thirds. A deposit proves possession of its key.
fn draft(Term { period, committee }: Term) -> SetDraft {
    SetDraft {
        chain: Text::new("ethereum").expect("the name is short"),
        epoch: Epoch(period),
        max_faulty: None,
        quorum: None,
        foreign: Some(Foreign { signers_observe: true, possession_checked: true, dst: None }),
        validators: committee
            .keys
            .iter()
            .map(|&pubkey| Validator { pubkey: pubkey.into(), pop: None, weight: 1, name: None })
            .collect(),
    }
}
