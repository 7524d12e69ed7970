//! What certificates, votes and proofs of possession all reduce to.

use std::hash::{Hash, Hasher};

use super::KeyTable;
use crate::protocol::Members;

/// That `signature` is the aggregate of each part's members' signatures of that part's message. The two parts are
/// disjoint subsets of `keys`, and either may be empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim<'a> {
    pub keys: &'a KeyTable,
    pub parts: [(&'a Members, &'a [u8]); 2],
    pub signature: &'a [u8],
}

impl PartialEq for Claim<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.signature == other.signature && self.keys.is(other.keys) && self.parts == other.parts
    }
}

impl Eq for Claim<'_> {}

impl Hash for Claim<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.signature, self.parts).hash(state);
    }
}

/// A claim's signers in the form that takes the fewest additions. Validators fall into three classes, the two parts and
/// the absent, and the largest class is never listed: it is everybody less the other two.
pub struct Split {
    /// The part that is the largest class, unless the absent are.
    pub largest: Option<usize>,
    /// The members of each part, but in place of the largest, the absent.
    pub listed: [Members; 2],
}

impl Split {
    /// Sets the bit of each listed validator.
    pub fn mark_listed(&self, bitmap: &mut [u64]) {
        for members in &self.listed {
            match members.sparse() {
                Some(indices) => indices.iter().for_each(|&index| bitmap[index as usize / 64] |= 1 << (index % 64)),
                None => bitmap.iter_mut().zip(&*members.words()).for_each(|(marked, word)| *marked |= word),
            }
        }
    }
}

impl Claim<'_> {
    /// The part that is the largest class, and how many validators the other two classes have.
    fn largest(&self) -> (Option<usize>, usize) {
        let [first, second] = self.parts.map(|(members, _)| members.len());
        let (part, signers) = (usize::from(second > first), first + second);
        let unlisted = first.max(second).max(self.keys.len() - signers);
        ((unlisted > self.keys.len() - signers).then_some(part), self.keys.len() - unlisted)
    }

    /// How many keys must be added up for this claim.
    pub(super) fn listed_keys(&self) -> usize {
        self.largest().1
    }

    pub(super) fn split(&self) -> Split {
        let (largest, mut listed) = (self.largest().0, self.parts.map(|(members, _)| members.clone()));
        if let Some(part) = largest {
            listed[part] = listed[0].union(&listed[1]).complement();
        }
        Split { largest, listed }
    }
}
