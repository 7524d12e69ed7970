//! A chain's keys, by index.

use std::{borrow::Cow, fmt, ops::Range, sync::Arc};

use crate::{AsKey, AsSignature, Committee, Fault, KeyError, Keys, PublicKey, Scheme, Verifier, claim::Form};

/// The keys of one page. A registry that is shared and then grows copies at most its last page.
const PAGE: usize = 4096;

/// Keys that are checked at a time, which bounds the memory that checking takes.
const CHECKED_TOGETHER: usize = 1 << 14;

/// Checked keys, each under the index that it got when it was added.
///
/// A clone is a snapshot, and costs next to nothing however many keys there are. So one thread can go on adding keys
/// while others verify with the clones that it hands them. Two registries are equal if one is a clone of the other and
/// neither has grown since.
///
/// ```
/// use quorate_bls::min_pk::*;
///
/// let secrets = [1, 2, 3].map(|seed| SecretKey::from_seed(&[seed; 32]));
/// let keys = secrets.each_ref().map(|secret| secret.public_key().to_bytes());
/// let proofs = secrets.each_ref().map(|secret| secret.prove_possession().to_bytes());
///
/// let verifier = Verifier::new(MESSAGE_TAG)?;
/// let mut registry = Registry::new();
/// assert_eq!(registry.add_with_proofs(&verifier, &keys[..2], &proofs[..2])?, 0..2);
/// let snapshot = registry.clone();
/// assert_eq!(registry.add_assuming_possession(&verifier, &keys[2..])?, 2..3);
///
/// let signature = secrets[2].sign(b"block", MESSAGE_TAG).to_bytes();
/// let claims = [&registry, &snapshot].map(|keys| Claim::new(&signature).part(keys.indices(&[2]), b"block"));
/// assert_eq!(verifier.verify(&claims), [Ok(()), Err(Fault::BadIndex)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Registry<S: Scheme> {
    /// All but the last are full.
    pages: Arc<Vec<Arc<Vec<S::KeyPoint>>>>,
}

impl<S: Scheme> Registry<S> {
    /// An empty registry.
    pub fn new() -> Self {
        Self { pages: Arc::default() }
    }

    /// Checks keys and their proofs of possession, adds them, and gives their indices. If one is bad, none is added.
    pub fn add_with_proofs(
        &mut self,
        verifier: &Verifier<S>,
        keys: &[impl AsKey<S>],
        proofs: &[impl AsSignature<S>],
    ) -> Result<Range<u32>, KeyError> {
        if keys.len() != proofs.len() {
            return Err(KeyError::ProofCount { keys: keys.len(), proofs: proofs.len() });
        }
        self.add(verifier, keys, |first, keys| {
            let verdicts = verifier.verify_possession(keys.iter().zip(&proofs[first..]));
            for (at, verdict) in (first..).zip(verdicts) {
                verdict.map_err(|fault| KeyError::BadProof { at, fault })?;
            }
            Ok(())
        })
    }

    /// Like [`Registry::add_with_proofs`], for keys whose proofs the chain has checked. Whoever can add a key without
    /// one can forge the aggregate signature of any keys with theirs.
    pub fn add_assuming_possession(
        &mut self,
        verifier: &Verifier<S>,
        keys: &[impl AsKey<S>],
    ) -> Result<Range<u32>, KeyError> {
        self.add(verifier, keys, |_, _| Ok(()))
    }

    /// `check_proofs` is given runs of the keys, each with the place of its first.
    fn add(
        &mut self,
        verifier: &Verifier<S>,
        keys: &[impl AsKey<S>],
        check_proofs: impl Fn(usize, &[PublicKey<S>]) -> Result<(), KeyError>,
    ) -> Result<Range<u32>, KeyError> {
        let start = self.len();
        let end = u32::try_from(start + keys.len()).map_err(|_| KeyError::TooMany)?;
        let mut add_run = |(run, first): (&[_], usize)| {
            let mut checked = Vec::with_capacity(run.len());
            for (at, key) in (first..).zip(verifier.decode_keys(run)) {
                checked.push(key.map_err(|fault| KeyError::BadKey { at, fault })?);
            }
            check_proofs(first, &checked)?;
            self.append(&checked);
            Ok(())
        };
        let added = keys.chunks(CHECKED_TOGETHER).zip((0..).step_by(CHECKED_TOGETHER)).try_for_each(&mut add_run);
        if added.is_err() && self.len() > start {
            self.truncate(start);
        }
        added.map(|()| start as u32..end)
    }

    fn truncate(&mut self, length: usize) {
        let pages = Arc::make_mut(&mut self.pages);
        pages.truncate(length.div_ceil(PAGE));
        if let Some(page) = pages.get_mut(length / PAGE) {
            Arc::make_mut(page).truncate(length % PAGE);
        }
    }

    fn append(&mut self, mut keys: &[PublicKey<S>]) {
        let pages = Arc::make_mut(&mut self.pages);
        while !keys.is_empty() {
            if pages.last().is_none_or(|page| page.len() == PAGE) {
                pages.push(Arc::default());
            }
            let page = Arc::make_mut(pages.last_mut().expect("there is a page with room"));
            let (fitting, rest) = keys.split_at(keys.len().min(PAGE - page.len()));
            page.reserve_exact((page.len() + fitting.len()).next_power_of_two() - page.len());
            page.extend(fitting.iter().map(|key| key.0));
            keys = rest;
        }
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.pages.last().map_or(0, |last| (self.pages.len() - 1) * PAGE + last.len())
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty()
    }

    /// The key with this index.
    pub fn get(&self, index: u32) -> Option<PublicKey<S>> {
        self.point(index).ok().copied().map(PublicKey)
    }

    /// The keys with these indices, for a part of a claim.
    pub fn indices<'a>(&'a self, indices: &'a [u32]) -> Keys<'a, S> {
        Keys(Form::Indices { registry: Cow::Borrowed(self), indices: Cow::Borrowed(indices) })
    }

    /// A committee with a seat for each of these indices, which may repeat. See [`Committee`] for an example.
    pub fn committee(&self, verifier: &Verifier<S>, indices: &[u32]) -> Result<Committee<S>, KeyError> {
        let mut keys = Vec::with_capacity(indices.len());
        for (at, &index) in indices.iter().enumerate() {
            keys.push(*self.point(index).map_err(|fault| KeyError::BadKey { at, fault })?);
        }
        Ok(Committee::from_points(verifier, keys))
    }

    #[inline]
    pub(crate) fn point(&self, index: u32) -> Result<&S::KeyPoint, Fault> {
        let index = index as usize;
        self.pages.get(index / PAGE).and_then(|page| page.get(index % PAGE)).ok_or(Fault::BadIndex)
    }
}

impl<S: Scheme> Default for Registry<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Scheme> PartialEq for Registry<S> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.pages, &other.pages)
    }
}

impl<S: Scheme> Eq for Registry<S> {}

impl<S: Scheme> fmt::Debug for Registry<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry").field("len", &self.len()).finish_non_exhaustive()
    }
}
