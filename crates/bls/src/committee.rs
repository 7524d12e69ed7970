//! A fixed list of keys, whose signers are named by a bitmap.

use std::{borrow::Cow, fmt, sync::Arc};

use crate::{
    Fault, Keys, PublicKey, Scheme, Verifier,
    claim::Form,
    kernel::Group,
    sums::{lists::total, sticky::Memory, subset::Subset},
};

/// Seats in a fixed order, each with a checked key. Cheap to clone, and equal only to its clones.
///
/// This is the fastest way to name many signers. A committee knows the sum of all its keys, so for most of it only the
/// absent are added up. It also remembers the last few subsets, so for a similar one only the changes are. Keep it for
/// as long as the chain does.
///
/// ```
/// use quorate_bls::min_pk::*;
///
/// let secrets = [1, 2, 3].map(|seed| SecretKey::from_seed(&[seed; 32]));
/// let verifier = Verifier::new(MESSAGE_TAG)?;
/// let mut registry = Registry::new();
/// registry.add_assuming_possession(&verifier, &secrets.each_ref().map(SecretKey::public_key))?;
/// let committee = registry.committee(&verifier, &[2, 0, 2, 1])?;
///
/// // The seats 0, 2 and 3 sign.
/// let signature = SecretKey::sum([2, 2, 1].map(|at| &secrets[at])).unwrap().sign(b"block", MESSAGE_TAG);
/// let forms = [committee.bitmap(&[0b1101]), committee.bitmap_words(&[0b1101]), committee.seats(&[0, 2, 3])];
/// let claims = forms.map(|keys| Claim::new(&signature).part(keys, b"block"));
/// assert_eq!(verifier.verify(&claims), [Ok(()); 3]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Committee<S: Scheme>(Arc<Table<S::KeyPoint>>);

/// Memory that holds the keys, and that nothing changes.
pub enum Storage<P> {
    Points(Vec<P>),
    /// Whole points, aligned.
    Bytes(Box<dyn AsRef<[u8]> + Send + Sync>),
}

impl<P: Group> Storage<P> {
    pub fn points(&self) -> &[P] {
        match self {
            Self::Points(points) => points,
            Self::Bytes(bytes) => bytemuck::try_cast_slice((**bytes).as_ref()).unwrap_or_default(),
        }
    }
}

/// What a committee's clones share.
pub struct Table<P> {
    /// A key for each seat, or infinity where it has none.
    storage: Storage<P>,
    /// The seats that have no key.
    vacant: Vec<usize>,
    pub minus_total: P,
    pub memory: Memory<P>,
}

impl<P: Group> Table<P> {
    pub fn new(storage: Storage<P>, vacant: Vec<usize>, total: &P) -> Self {
        Self { storage, vacant, minus_total: total.negated(), memory: Memory::default() }
    }

    pub fn keys(&self) -> &[P] {
        self.storage.points()
    }

    pub fn point(&self, seat: u32) -> Result<&P, Fault> {
        let has_key = self.vacant.binary_search(&(seat as usize)).is_err();
        self.keys().get(seat as usize).filter(|_| has_key).ok_or(Fault::BadIndex)
    }

    /// The seats of a bitmap, which must name at least one, and only such as have a key.
    pub fn subset<'a>(&self, words: &'a [u64]) -> Result<Subset<'a>, Fault> {
        let seats = self.keys().len();
        if words.len() != seats.div_ceil(64) {
            return Err(Fault::BadIndex);
        }
        let is_named = |seat: usize| words[seat / 64] >> (seat % 64) & 1 == 1;
        if self.vacant.iter().copied().chain(seats..64 * words.len()).any(is_named) {
            return Err(Fault::BadIndex);
        }
        let subset = Subset::of(words);
        if subset.count() == 0 { Err(Fault::NoKeys) } else { Ok(subset) }
    }
}

impl<S: Scheme> Committee<S> {
    /// A committee of keys that are in no registry, and whose proofs of possession have been checked. `None` is a seat
    /// without a key: a claim that names it gets [`Fault::BadIndex`].
    ///
    /// ```
    /// use quorate_bls::min_pk::*;
    ///
    /// let key = SecretKey::from_seed(&[7; 32]).public_key();
    /// let committee = Committee::assuming_possession(&Verifier::new(MESSAGE_TAG)?, [None, Some(key)]);
    /// assert_eq!([0, 1, 2].map(|seat| committee.get(seat)), [None, Some(key), None]);
    /// # Ok::<(), quorate_bls::SetupError>(())
    /// ```
    pub fn assuming_possession(verifier: &Verifier<S>, seats: impl IntoIterator<Item = Option<PublicKey<S>>>) -> Self {
        Self::from_points(verifier, seats.into_iter().map(|key| key.map_or(*Group::INFINITY, |key| key.0)).collect())
    }

    pub(crate) fn from_points(verifier: &Verifier<S>, keys: Vec<S::KeyPoint>) -> Self {
        let vacant = (0..keys.len()).filter(|&seat| keys[seat].is_infinity()).collect();
        let sum = verifier.run_for_sums(keys.len(), |context| total(context.keys(), &keys.iter().collect::<Vec<_>>()));
        Self::from_table(Table::new(Storage::Points(keys), vacant, &sum))
    }

    pub(crate) fn from_table(table: Table<S::KeyPoint>) -> Self {
        Self(Arc::new(table))
    }

    pub(crate) fn table(&self) -> &Table<S::KeyPoint> {
        &self.0
    }

    /// The number of seats.
    pub fn len(&self) -> usize {
        self.0.keys().len()
    }

    /// Whether there are no seats.
    pub fn is_empty(&self) -> bool {
        self.0.keys().is_empty()
    }

    /// The key of one seat.
    pub fn get(&self, seat: u32) -> Option<PublicKey<S>> {
        self.0.point(seat).ok().copied().map(PublicKey)
    }

    /// The keys of these seats, for a part of a claim.
    pub fn seats<'a>(&'a self, seats: &'a [u32]) -> Keys<'a, S> {
        Keys(Form::Seats { committee: Cow::Borrowed(self), seats: Cow::Borrowed(seats) })
    }

    /// The keys of the seats whose bits are set, lowest bit first, as in SSZ. The bitmap has as few bytes as hold a bit
    /// for each seat, and no bit past the last seat; otherwise the claim gets [`Fault::BadIndex`].
    pub fn bitmap(&self, bytes: &[u8]) -> Keys<'_, S> {
        let fits = bytes.len() == self.len().div_ceil(8);
        // A bitmap that does not fit is given a word too many, which is refused like any other wrong length.
        let mut words = vec![0u64; self.len().div_ceil(64) + usize::from(!fits)];
        for (word, bytes) in words.iter_mut().zip(bytes.chunks(8)) {
            let mut whole = [0; 8];
            whole[..bytes.len()].copy_from_slice(bytes);
            *word = u64::from_le_bytes(whole);
        }
        Keys(Form::Bitmap { committee: Cow::Borrowed(self), words: Cow::Owned(words) })
    }

    /// Like [`Committee::bitmap`], with 64 seats in each word. It copies nothing.
    pub fn bitmap_words<'a>(&'a self, words: &'a [u64]) -> Keys<'a, S> {
        Keys(Form::Bitmap { committee: Cow::Borrowed(self), words: Cow::Borrowed(words) })
    }
}

impl<S: Scheme> PartialEq for Committee<S> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<S: Scheme> Eq for Committee<S> {}

impl<S: Scheme> fmt::Debug for Committee<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Committee").field("len", &self.len()).finish_non_exhaustive()
    }
}
