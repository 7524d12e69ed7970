//! The weight of a subset of validators.

use std::{
    hint::select_unpredictable,
    sync::{Mutex, PoisonError},
};

use super::{Members, MembersForm, members::ones};

/// Below this many validators, weighing a subset takes no longer than comparing it with another.
const REMEMBERED_FROM: usize = 4096;

/// Looking up one validator's weight takes about as long as masking this many.
const MASKS_A_LOOKUP: usize = 16;

/// The changes of this many words are allowed for before any has been read.
const GRACE_WORDS: usize = 16;

/// The sum of the members' weights. No sum of a set's weights overflows.
pub(super) fn weigh(weights: &[u64], members: &Members) -> u64 {
    match members.form() {
        MembersForm::Indices(indices) => indices.iter().map(|&index| weights[index as usize]).sum(),
        MembersForm::Bitmap(words) => weigh_bitmap(weights, words),
    }
}

/// A mask for each weight takes no branch, and the compiler turns it into vector instructions.
fn weigh_bitmap(weights: &[u64], words: &[u64]) -> u64 {
    /// For each four bits, a mask for each of them.
    const MASKS: [[u64; 4]; 16] = {
        let mut masks = [[0; 4]; 16];
        let mut at = 0;
        while at < 64 {
            masks[at / 4][at % 4] = (((at / 4) >> (at % 4)) as u64 & 1).wrapping_neg();
            at += 1;
        }
        masks
    };
    let (whole, rest) = weights.as_chunks::<64>();
    let mut sums = [0; 4];
    for (word, weights) in words.iter().zip(whole) {
        for (place, weights) in weights.as_chunks::<4>().0.iter().enumerate() {
            let masks = &MASKS[(word >> (4 * place)) as usize & 15];
            (0..4).for_each(|at| sums[at] += weights[at] & masks[at]);
        }
    }
    let last = words[whole.len()..].iter().flat_map(|&word| ones(word)).map(|bit| rest[bit]);
    sums.into_iter().chain(last).sum()
}

/// The last subset that was weighed in one role. Signers change little from one certificate to the next, so the next
/// one's weight is usually this one's, plus who joined, less who left. It is no part of a set's value.
#[derive(Debug, Default)]
pub(super) struct LastWeighed(Mutex<Option<(Members, u64)>>);

impl LastWeighed {
    /// Gives what [`weigh`] does. `weights` must be the same at every call.
    pub fn weigh(&self, weights: &[u64], members: &Members) -> u64 {
        let MembersForm::Bitmap(words) = members.form() else { return weigh(weights, members) };
        if weights.len() < REMEMBERED_FROM {
            return weigh(weights, members);
        }
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let last = lock().clone();
        let by_changes = last.and_then(|(last, weight)| weigh_changes(weights, &last.words(), weight, words));
        let weight = by_changes.unwrap_or_else(|| weigh_bitmap(weights, words));
        *lock() = Some((members.clone(), weight));
        weight
    }
}

/// The weight of `words`, given that of `before`. It gives up as soon as the changes prove too dense to be worth it.
fn weigh_changes(weights: &[u64], before: &[u64], mut weight: u64, words: &[u64]) -> Option<u64> {
    let mut changes = 0;
    for (run, (words, before)) in words.chunks(64).zip(before.chunks(64)).enumerate() {
        // Changes are at random places, so the words that have any are found first, without a branch.
        let changed_words =
            words.iter().zip(before).rfold(0, |bits, (word, before)| bits << 1 | u64::from(word != before));
        for at in ones(changed_words) {
            for bit in ones(words[at] ^ before[at]) {
                // At every step this is the weight of some subset, so it stays in range.
                let changed = weights[64 * (64 * run + at) + bit];
                let has_joined = words[at] >> bit & 1 == 1;
                weight = weight.wrapping_add(select_unpredictable(has_joined, changed, changed.wrapping_neg()));
                changes += 1;
            }
            if changes > 64 * (64 * run + at + GRACE_WORDS) / MASKS_A_LOOKUP {
                return None;
            }
        }
    }
    Some(weight)
}

impl Clone for LastWeighed {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for LastWeighed {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for LastWeighed {}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_weight_is_the_same_whatever_was_weighed_before() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let validators = REMEMBERED_FROM + 70;
        let weights: Vec<u64> = (0..validators).map(|_| rng.random_range(0..u64::MAX / validators as u64)).collect();
        let last = LastWeighed::default();
        let mut signs = vec![true; validators];
        for churn in [0.0, 0.0, 0.001, 0.02, 0.1, 1.0, 0.001, 0.05, 1.0, 0.0] {
            for signs in &mut signs {
                *signs = if rng.random_bool(churn) { rng.random_bool(0.7) } else { *signs };
            }
            let indices = || (0..validators).filter(|&index| signs[index]);
            let members = Members::from_indices(validators, indices().map(|index| index as u64)).unwrap();
            assert_eq!(last.weigh(&weights, &members), indices().map(|index| weights[index]).sum::<u64>());
        }
    }
}
