//! What is said to have been signed, and by whom.

use std::borrow::Cow;

use crate::{AsKey, AsSignature, Committee, Registry, Scheme, input::Input};

/// That one signature is the sum of the signatures of each part's keys on that part's message.
///
/// One part of one key is the IETF draft's `Verify`, one part of many keys is `FastAggregateVerify`, and many parts are
/// `AggregateVerify`. Messages may repeat, so with more than one key, each must have a proof of possession.
///
/// ```
/// use quorate_bls::min_pk::*;
///
/// let secrets = [1, 2, 3].map(|seed| SecretKey::from_seed(&[seed; 32]));
/// let keys = secrets.each_ref().map(|secret| secret.public_key().to_bytes());
/// let votes = [(0, "yes"), (1, "yes"), (2, "no")].map(|(at, vote)| secrets[at].sign(vote.as_bytes(), MESSAGE_TAG));
/// let signature = Signature::sum(&votes).unwrap().to_bytes();
///
/// let right = Claim::new(&signature).part(Keys::inline(&keys[..2]), "yes").part(Keys::inline(&keys[2..]), "no");
/// let wrong = Claim::new(&signature).part(Keys::inline(&keys), "yes");
/// assert_eq!(Verifier::new(MESSAGE_TAG)?.verify(&[right, wrong]), [Ok(()), Err(Fault::WrongSignature)]);
/// # Ok::<(), quorate_bls::SetupError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim<'a, S: Scheme> {
    pub(crate) signature: Input<'a, S::SignaturePoint>,
    pub(crate) parts: Vec<Part<'a, S>>,
    pub(crate) keys_may_cancel: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part<'a, S: Scheme> {
    pub keys: Keys<'a, S>,
    pub message: Cow<'a, [u8]>,
}

impl<'a, S: Scheme> Claim<'a, S> {
    /// A claim with no parts yet.
    pub fn new(signature: &'a (impl AsSignature<S> + ?Sized)) -> Self {
        Self { signature: signature.input(), parts: Vec::with_capacity(2), keys_may_cancel: false }
    }

    /// Adds a part: each of these keys signed this message.
    #[must_use]
    pub fn part(mut self, keys: Keys<'a, S>, message: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.parts.push(Part { keys, message: Cow::Borrowed(message.as_ref()) });
        self
    }

    /// Lets a part's keys sum to infinity, which blst and the IETF draft refuse. Such a part adds nothing to the
    /// signature, so it holds for any message; with proofs of possession, only the keys' owners can bring that about.
    ///
    /// Key sums are then not always needed, which makes large batches on one committee much faster.
    #[must_use]
    pub fn allowing_keys_that_cancel(self) -> Self {
        Self { keys_may_cancel: true, ..self }
    }

    /// A claim that borrows nothing, for another thread. It shares its registries and committees, and copies the rest.
    pub fn into_owned(self) -> Claim<'static, S> {
        let own = |Part { keys, message }| Part { keys: Keys(keys.0.into_owned()), message: owned(message) };
        let parts = self.parts.into_iter().map(own).collect();
        Claim { signature: self.signature.into_owned(), parts, keys_may_cancel: self.keys_may_cancel }
    }
}

/// The keys of one part of a [`Claim`]. They come from [`Registry::indices`], [`Committee::bitmap`],
/// [`Committee::seats`] or [`Keys::inline`]. A key may repeat, and then counts each time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keys<'a, S: Scheme>(pub(crate) Form<'a, S>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Form<'a, S: Scheme> {
    Indices { registry: Cow<'a, Registry<S>>, indices: Cow<'a, [u32]> },
    Seats { committee: Cow<'a, Committee<S>>, seats: Cow<'a, [u32]> },
    Bitmap { committee: Cow<'a, Committee<S>>, words: Cow<'a, [u64]> },
    Inline(Vec<Input<'a, S::KeyPoint>>),
}

impl<'a, S: Scheme> Keys<'a, S> {
    /// Keys that are in no registry. Each distinct one is checked once in each batch, unless it is a
    /// [`PublicKey`](crate::PublicKey). No proof of possession is checked: that is the caller's task. See [`Claim`] for
    /// an example.
    pub fn inline<K: AsKey<S> + ?Sized + 'a>(keys: impl IntoIterator<Item = &'a K>) -> Self {
        Self(Form::Inline(keys.into_iter().map(K::input).collect()))
    }
}

impl<S: Scheme> Form<'_, S> {
    fn into_owned(self) -> Form<'static, S> {
        match self {
            Self::Indices { registry, indices } => Form::Indices { registry: owned(registry), indices: owned(indices) },
            Self::Seats { committee, seats } => Form::Seats { committee: owned(committee), seats: owned(seats) },
            Self::Bitmap { committee, words } => Form::Bitmap { committee: owned(committee), words: owned(words) },
            Self::Inline(keys) => Form::Inline(keys.into_iter().map(Input::into_owned).collect()),
        }
    }
}

fn owned<T: ToOwned + ?Sized>(value: Cow<'_, T>) -> Cow<'static, T> {
    Cow::Owned(value.into_owned())
}
