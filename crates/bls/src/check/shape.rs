//! Measures what the cost of testing some claims depends on.

use foldhash::{HashSet, HashSetExt};

use super::{batch::Batch, signers::Signers};
use crate::{Scheme, committee::Table, kernel::Group, sums::subset::Subset};

/// Some claims, in figures. Those that are fractions are averages for one claim.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub claims: usize,
    pub parts: f64,
    /// Messages that the claim before did not have.
    pub messages: f64,
    /// Keys that are named one by one.
    pub listed_keys: f64,
    /// Parts that are given by a bitmap.
    pub subsets: f64,
    /// The seats that must be added up for those.
    pub subset_seats: f64,
    /// Whether the key sums have been taken already.
    pub has_key_sums: bool,
    /// How many committees there are, or 1 if there are none.
    pub committees: usize,
    /// The seats in all of them.
    pub seats: usize,
    /// About how many different keys would get a pair in an equation by validator.
    pub named_keys: usize,
}

impl<S: Scheme> Batch<'_, S> {
    pub(super) fn shape(&self, wave: &[usize]) -> Shape {
        let mut shape = Shape { claims: wave.len(), has_key_sums: true, ..Shape::default() };
        let mut subsets = Vec::new();
        let mut previous: &[usize] = &[];
        for item in wave.iter().map(|&at| &self.items[at]) {
            let messages = self.messages_of(item);
            let is_new = |(part, message): &(usize, &usize)| previous.get(*part) != Some(message);
            shape.messages += messages.iter().enumerate().filter(is_new).count() as f64;
            previous = messages;
            shape.parts += item.signers.len() as f64;
            shape.has_key_sums &= !item.key_sums.is_empty();
            for signers in &item.signers {
                shape.listed_keys += signers.listed().len() as f64;
                subsets.extend(signers.seats());
            }
        }
        shape.subsets = subsets.len() as f64;
        shape.subset_seats = subsets.iter().map(|(_, subset)| subset.count()).sum::<usize>() as f64;

        // With more keys than parts, an equation by validator hardly ever wins, so the counting stops there.
        let enough = shape.parts as usize;
        for subsets in subsets.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
            shape.committees += 1;
            shape.seats += subsets[0].0.keys().len();
            shape.named_keys += 1 + named_seats(subsets, enough);
        }
        let all_signers = wave.iter().flat_map(|&at| &self.items[at].signers);
        shape.named_keys += distinct_keys(all_signers, enough).unwrap_or(shape.listed_keys as usize);

        shape.committees = shape.committees.max(1);
        let Shape { parts, messages, listed_keys, subsets, subset_seats, .. } = &mut shape;
        for sum in [parts, messages, listed_keys, subsets, subset_seats] {
            *sum /= wave.len() as f64;
        }
        shape
    }
}

/// How many seats of one committee are in some subset, or all of them if that is more than `enough`.
fn named_seats<P: Group>(subsets: &[(&Table<P>, &Subset)], enough: usize) -> usize {
    let seats = subsets[0].0.keys().len();
    let mut named = vec![0; seats.div_ceil(64)];
    let mut count = 0;
    for (_, subset) in subsets {
        for (named, word) in named.iter_mut().zip(subset.words()) {
            count += (word & !*named).count_ones() as usize;
            *named |= word;
        }
        if count > enough || count == seats {
            return seats;
        }
    }
    count
}

/// How many different keys are listed, unless that is more than `enough`.
fn distinct_keys<'a, P: 'a>(all_signers: impl Iterator<Item = &'a Signers<'a, P>>, enough: usize) -> Option<usize> {
    let mut keys = HashSet::new();
    for signers in all_signers {
        for &key in signers.listed() {
            if keys.insert(std::ptr::from_ref(key)) && keys.len() > enough {
                return None;
            }
        }
    }
    Some(keys.len())
}
