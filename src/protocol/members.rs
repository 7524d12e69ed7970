//! Who signed: as a certificate lists them, and as a checked subset of a validator set.

use std::{borrow::Cow, sync::Arc};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// The signers of one role, as written in a certificate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Signers {
    /// Validator indices in any order.
    Indices(Vec<u64>),
    /// One bit for each validator, low bit first.
    Bitmap(Bytes),
}

impl Default for Signers {
    fn default() -> Self {
        Self::Indices(Vec::new())
    }
}

/// Why a certificate's signers do not fit its set.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
#[non_exhaustive]
pub enum SignersError {
    #[error("nobody signed")]
    Nobody,
    #[error("signer {index} is out of range: the set has {validators} validators")]
    OutOfRange { index: u64, validators: usize },
    #[error("signer {index} is listed twice")]
    Repeated { index: u64 },
    #[error("signer {index} is both an observer and a relay")]
    BothRoles { index: usize },
    #[error("the bitmap has {found} bytes; a set of {validators} validators needs {}", validators.div_ceil(8))]
    BitmapLength { found: usize, validators: usize },
}

impl Signers {
    /// The bytes held.
    pub fn size(&self) -> usize {
        match self {
            Self::Indices(indices) => size_of_val(indices.as_slice()),
            Self::Bitmap(bitmap) => bitmap.len(),
        }
    }

    /// Checks the signers against a set of this size.
    pub fn resolve(&self, validators: usize) -> Result<Members, SignersError> {
        match self {
            Self::Indices(indices) => Members::from_indices(validators, indices.iter().copied()),
            Self::Bitmap(bitmap) if bitmap.len() != validators.div_ceil(8) => {
                Err(SignersError::BitmapLength { found: bitmap.len(), validators })
            }
            Self::Bitmap(bitmap) => {
                let (whole, rest) = bitmap.as_chunks();
                let last = (!rest.is_empty()).then(|| rest.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)));
                let words: Arc<[u64]> = whole.iter().map(|&bytes| u64::from_le_bytes(bytes)).chain(last).collect();
                let padding = words.last().map_or(0, |word| word.unbounded_shr(((validators - 1) % 64 + 1) as u32));
                if padding != 0 {
                    let index = validators as u64 + u64::from(padding.trailing_zeros());
                    return Err(SignersError::OutOfRange { index, validators });
                }
                Ok(Members::from_words(validators, words))
            }
        }
    }
}

/// A subset of a validator set. Cheap to clone, and a vote's takes no more room in a large set than in a small one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Members {
    validators: usize,
    count: usize,
    form: Form,
}

/// The count decides the form, so equal subsets are equal values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Form {
    /// None or one, without an allocation.
    Single(u32),
    /// Ascending indices, when they are shorter than the bitmap.
    Sparse(Arc<[u32]>),
    Dense(Arc<[u64]>),
}

/// A view of [`Members`].
pub(crate) enum MembersForm<'a> {
    /// Ascending.
    Indices(&'a [u32]),
    /// 64 validators in each word, low bit first.
    Bitmap(&'a [u64]),
}

impl Members {
    /// Nobody of a set of this size.
    pub fn none(validators: usize) -> Self {
        Self::from_ascending(validators, &[])
    }

    /// The validators with these indices, in any order.
    pub fn from_indices(validators: usize, indices: impl IntoIterator<Item = u64>) -> Result<Self, SignersError> {
        let in_range = |index| match u32::try_from(index) {
            Ok(narrow) if index < validators as u64 => Ok(narrow),
            _ => Err(SignersError::OutOfRange { index, validators }),
        };
        let mut indices = indices.into_iter().map(in_range).collect::<Result<Vec<_>, _>>()?;
        // A long list needs no sorting, unless a repeat in it has to be named.
        if !Self::is_sparse(validators, indices.len()) {
            let members = Self::from_words(validators, words_of(validators, &indices).into());
            if members.count == indices.len() {
                return Ok(members);
            }
        }
        indices.sort_unstable();
        match indices.array_windows().find(|[a, b]| a == b) {
            Some(&[index, _]) => Err(SignersError::Repeated { index: index.into() }),
            None => Ok(Self::from_ascending(validators, &indices)),
        }
    }

    fn is_sparse(validators: usize, count: usize) -> bool {
        count <= 1 || count < validators / 32
    }

    fn from_ascending(validators: usize, indices: &[u32]) -> Self {
        let form = match indices {
            [] => Form::Single(0),
            [index] => Form::Single(*index),
            _ if Self::is_sparse(validators, indices.len()) => Form::Sparse(indices.into()),
            _ => Form::Dense(words_of(validators, indices).into()),
        };
        Self { validators, count: indices.len(), form }
    }

    fn from_words(validators: usize, words: Arc<[u64]>) -> Self {
        let count = words.iter().map(|word| word.count_ones() as usize).sum();
        let dense = Self { validators, count, form: Form::Dense(words) };
        if Self::is_sparse(validators, count) {
            Self::from_ascending(validators, &dense.iter().map(|index| index as u32).collect::<Vec<_>>())
        } else {
            dense
        }
    }

    /// The size of the set that this is a subset of.
    pub fn validators(&self) -> usize {
        self.validators
    }

    /// How many members there are.
    pub fn len(&self) -> usize {
        self.count
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The members as they are kept.
    pub(crate) fn form(&self) -> MembersForm<'_> {
        match &self.form {
            Form::Single(index) => MembersForm::Indices(&std::slice::from_ref(index)[..self.count]),
            Form::Sparse(indices) => MembersForm::Indices(indices),
            Form::Dense(words) => MembersForm::Bitmap(words),
        }
    }

    /// The indices, if they are few enough to be kept as a list.
    pub(crate) fn sparse(&self) -> Option<&[u32]> {
        if let MembersForm::Indices(indices) = self.form() { Some(indices) } else { None }
    }

    /// The bitmap, 64 validators a word, low bit first.
    pub(crate) fn words(&self) -> Cow<'_, [u64]> {
        match &self.form {
            Form::Dense(words) => Cow::Borrowed(words),
            _ => Cow::Owned(words_of(self.validators, self.sparse().unwrap_or_default())),
        }
    }

    /// The members' indices, ascending.
    pub fn iter(&self) -> impl Iterator<Item = usize> + '_ {
        let words: &[u64] = if let Form::Dense(words) = &self.form { words } else { &[] };
        let listed = self.sparse().unwrap_or_default().iter().map(|&index| index as usize);
        listed.chain(words.iter().enumerate().flat_map(|(at, &word)| ones(word).map(move |bit| at * 64 + bit)))
    }

    /// Whether this validator is a member.
    pub fn contains(&self, index: usize) -> bool {
        match &self.form {
            Form::Dense(words) => words.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 == 1),
            _ => self.sparse().unwrap_or_default().binary_search_by_key(&index, |&member| member as usize).is_ok(),
        }
    }

    /// The lowest index that is in both.
    pub fn first_shared(&self, other: &Self) -> Option<usize> {
        if let (Form::Dense(ours), Form::Dense(theirs)) = (&self.form, &other.form) {
            let mut shared = ours.iter().zip(theirs.iter()).map(|(a, b)| a & b).enumerate();
            return shared.find(|(_, word)| *word != 0).map(|(at, word)| at * 64 + word.trailing_zeros() as usize);
        }
        let (few, many) = if self.count <= other.count { (self, other) } else { (other, self) };
        few.iter().find(|&index| many.contains(index))
    }

    /// The members of either. Both must be subsets of one set, as in every operation on two.
    pub fn union(&self, other: &Self) -> Self {
        if other.is_empty() { self.clone() } else { self.combine(other, |a, b| a | b) }
    }

    /// The members of both.
    pub fn intersection(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & b)
    }

    /// The members that are not in `other`.
    pub fn difference(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & !b)
    }

    /// The validators that are not members.
    pub fn complement(&self) -> Self {
        let flip = |(at, word): (usize, &u64)| !word & !u64::MAX.unbounded_shl((self.validators - at * 64) as u32);
        Self::from_words(self.validators, self.words().iter().enumerate().map(flip).collect())
    }

    fn combine(&self, other: &Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        assert_eq!(self.validators, other.validators, "subsets of different validator sets");
        if let (Some(ours), Some(theirs)) = (self.sparse(), other.sparse()) {
            let mut indices = [ours, theirs].concat();
            indices.sort_unstable();
            indices.dedup();
            indices.retain(|&at| operation(self.contains(at as _).into(), other.contains(at as _).into()) & 1 == 1);
            return Self::from_ascending(self.validators, &indices);
        }
        let (ours, theirs) = (self.words(), other.words());
        Self::from_words(self.validators, ours.iter().zip(theirs.iter()).map(|(&a, &b)| operation(a, b)).collect())
    }

    /// The members as a certificate lists them: indices if they are few, otherwise a bitmap.
    pub fn to_signers(&self) -> Signers {
        if let Some(indices) = self.sparse() {
            return Signers::Indices(indices.iter().map(|&index| index.into()).collect());
        }
        let mut bitmap = self.words().iter().map(|word| word.to_le_bytes()).collect::<Vec<_>>().into_flattened();
        bitmap.truncate(self.validators.div_ceil(8));
        Signers::Bitmap(bitmap.into())
    }
}

fn words_of(validators: usize, indices: &[u32]) -> Vec<u64> {
    let mut words = vec![0; validators.div_ceil(64)];
    for &index in indices {
        words[index as usize / 64] |= 1 << (index % 64);
    }
    words
}

/// The places of a word's set bits, lowest first.
pub(crate) fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        lowest
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{RngExt, SeedableRng};

    use super::*;

    fn members(validators: usize, indices: &BTreeSet<usize>) -> Members {
        Members::from_indices(validators, indices.iter().rev().map(|&index| index as u64)).unwrap()
    }

    #[test]
    fn bitmaps_are_low_bit_first_and_exact() {
        let bitmap = |bytes: &'static [u8]| Signers::Bitmap(Bytes::from_static(bytes));
        assert_eq!(bitmap(&[1, 2]).resolve(16).unwrap().iter().collect::<Vec<_>>(), [0, 9]);
        assert_eq!(bitmap(&[1, 4]).resolve(10), Err(SignersError::OutOfRange { index: 10, validators: 10 }));
        assert_eq!(bitmap(&[1]).resolve(9), Err(SignersError::BitmapLength { found: 1, validators: 9 }));
        assert_eq!(Signers::Indices(vec![3, 1, 3]).resolve(9), Err(SignersError::Repeated { index: 3 }));
        assert_eq!(Signers::Indices(vec![3, 9]).resolve(9), Err(SignersError::OutOfRange { index: 9, validators: 9 }));
        assert!(Signers::Indices(vec![1 << 32]).resolve(9).is_err());
    }

    #[test]
    fn every_form_behaves_as_a_set() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        for validators in [1, 7, 63, 64, 65, 128, 1000].repeat(40) {
            let [a, b] = [(); 2].map(|()| {
                let share = [0.0, 0.002, 0.02, 0.5, 1.0][rng.random_range(0..5)];
                (0..validators).filter(|_| rng.random_bool(share)).collect::<BTreeSet<_>>()
            });
            let (left, right) = (members(validators, &a), members(validators, &b));
            assert!(left.iter().eq(a.iter().copied()));
            assert_eq!(left.union(&right), members(validators, &(&a | &b)));
            assert_eq!(left.intersection(&right), members(validators, &(&a & &b)));
            assert_eq!(left.difference(&right), members(validators, &(&a - &b)));
            assert_eq!(left.complement(), members(validators, &(&(0..validators).collect() - &a)));
            assert_eq!(left.first_shared(&right), (&a & &b).first().copied());
            let listed = Signers::Indices(b.iter().rev().map(|&index| index as u64).collect());
            assert_eq!(listed.resolve(validators), Ok(right));
            assert_eq!(left.to_signers().resolve(validators), Ok(left));
        }
    }
}
