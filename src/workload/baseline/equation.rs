//! The baseline's batch equation, and its search for forgeries. `K` is the group of the keys.

use blst::blst_fp12;
use rand::RngExt;

use super::groups::{Coefficient, Group};

/// A key, or a sum of keys, and what it signed.
pub struct Part<'a, K: Group> {
    pub key: K::Projective,
    pub message: &'a [u8],
}

/// A signature and its pairs, hashed and multiplied once, so that a failed batch repeats only pairings.
pub struct Term<K: Group> {
    keys: Vec<K>,
    hashes: Vec<K::Other>,
    signature: K::Other,
    /// A term that is checked alone needs none.
    coefficient: Option<Coefficient>,
}

impl<K: Group> Term<K> {
    /// `None` if the signature is not in its group, or a key is infinity.
    pub fn new(parts: &[Part<K>], signature: &[u8], dst: &[u8], is_alone: bool) -> Option<Self> {
        let signature = K::Other::decode(signature)?;
        let coefficient = (!is_alone).then(|| rand::rng().random_range(1..=u64::MAX).to_le_bytes());
        let mut keys = Vec::new();
        let mut hashes = Vec::new();
        for part in parts {
            let mut key = part.key;
            let mut hash = K::Other::hash(part.message, dst);
            match &coefficient {
                Some(coefficient) if K::IS_G1 => key = K::multiply(&key, coefficient),
                Some(coefficient) => hash = K::Other::multiply(&hash, coefficient),
                None => {}
            }
            keys.push(key);
            hashes.push(hash);
        }
        let keys = K::to_affine(&keys);
        if keys.contains(&K::default()) {
            return None;
        }
        Some(Self { keys, hashes: K::Other::to_affine(&hashes), signature, coefficient })
    }
}

/// Whether all of at least one term hold: one multi-scalar multiplication, Miller loop and final exponentiation.
pub fn all_hold<K: Group>(terms: &[Term<K>]) -> bool {
    let mut keys = vec![K::minus_generator()];
    let mut hashes = vec![combined_signature(terms)];
    for term in terms {
        keys.extend_from_slice(&term.keys);
        hashes.extend_from_slice(&term.hashes);
    }
    K::miller_loop(&keys, &hashes).final_exp() == blst_fp12::default()
}

fn combined_signature<K: Group>(terms: &[Term<K>]) -> K::Other {
    if let [Term { signature, coefficient: None, .. }] = terms {
        return *signature;
    }
    let signatures: Vec<_> = terms.iter().map(|term| term.signature).collect();
    let coefficients: Vec<_> = terms.iter().map(|term| term.coefficient.expect("it is one of a batch")).collect();
    K::Other::to_affine(&[K::Other::weighted_sum(&signatures, &coefficients)])[0]
}

/// Whether each term holds.
pub fn each_holds<K: Group>(terms: &[Term<K>]) -> Vec<bool> {
    let mut search = Search { holds: Vec::new(), forgeries: 0 };
    if !terms.is_empty() {
        search.decide(terms, false);
    }
    search.holds
}

/// Bisection from left to right.
struct Search {
    holds: Vec<bool>,
    forgeries: usize,
}

impl Search {
    fn decide<K: Group>(&mut self, terms: &[Term<K>], has_forgery: bool) {
        let is_worth_checking = !has_forgery && (terms.len() == 1 || !self.forgeries_are_common());
        if is_worth_checking && all_hold(terms) {
            self.holds.resize(self.holds.len() + terms.len(), true);
            return;
        }
        if terms.len() == 1 {
            self.holds.push(false);
            self.forgeries += 1;
            return;
        }
        let has_forgery = has_forgery || is_worth_checking;
        let (left, right) = terms.split_at(terms.len() / 2);
        let found_before = self.forgeries;
        self.decide(left, false);
        self.decide(right, has_forgery && self.forgeries == found_before);
    }

    /// From about a quarter, most groups fail, and checking one by one is faster.
    fn forgeries_are_common(&self) -> bool {
        self.forgeries >= 2 && 4 * self.forgeries >= self.holds.len()
    }
}
