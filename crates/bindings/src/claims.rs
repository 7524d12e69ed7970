//! The types of [`quorate_bls`], with the scheme as a value.

use std::{ops::Range, sync::Arc};

use arc_swap::ArcSwap;
use quorate::protocol::Scheme;
use quorate_bls::{self as bls, Backend, Fault, KeyError, MinPk, MinSig, Options, SetupError};

use crate::{Pool, ThreadsError};

/// Why a call could not be made. A claim that does not hold is no error.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum Error {
    #[error("the keys are of another scheme than the verifier")]
    OtherScheme,
    #[error(transparent)]
    Key(#[from] KeyError),
    #[error(transparent)]
    Threads(#[from] ThreadsError),
}

#[derive(Clone)]
enum Either<P, S> {
    MinPk(P),
    MinSig(S),
}

/// A scheme, which can find its own side of an [`Either`].
trait Side: bls::Scheme {
    fn registry(snapshot: &Snapshot) -> Option<&bls::Registry<Self>>;
    fn committee(committee: &Committee) -> Option<&bls::Committee<Self>>;
}

macro_rules! side {
    ($scheme:ident) => {
        impl Side for $scheme {
            fn registry(snapshot: &Snapshot) -> Option<&bls::Registry<Self>> {
                if let Either::$scheme(registry) = &snapshot.0 { Some(registry) } else { None }
            }

            fn committee(committee: &Committee) -> Option<&bls::Committee<Self>> {
                if let Either::$scheme(committee) = &committee.0 { Some(committee) } else { None }
            }
        }
    };
}

side!(MinPk);
side!(MinSig);

/// One signature, and the parts that it is said to sign.
pub struct Claim<'a> {
    /// Compressed or uncompressed.
    pub signature: &'a [u8],
    /// Each is some keys and the message that they signed.
    pub parts: Vec<(Keys<'a>, &'a [u8])>,
}

/// The keys of one part.
pub enum Keys<'a> {
    /// Of a registry, by index.
    Indices(&'a Snapshot, &'a [u32]),
    /// Of a committee, by a bit for each seat.
    Bitmap(&'a Committee, &'a [u8]),
    /// As encoded points.
    Inline(Vec<&'a [u8]>),
}

impl Claim<'_> {
    fn in_scheme<S: Side>(&self) -> Option<bls::Claim<'_, S>> {
        let mut claim = bls::Claim::new(self.signature);
        for (keys, message) in &self.parts {
            let keys = match keys {
                Keys::Indices(snapshot, indices) => S::registry(snapshot)?.indices(indices),
                Keys::Bitmap(committee, bitmap) => S::committee(committee)?.bitmap(bitmap),
                Keys::Inline(keys) => bls::Keys::inline(keys),
            };
            claim = claim.part(keys, *message);
        }
        Some(claim)
    }
}

/// A verifier and the threads that it works on. Cheap to clone.
#[derive(Clone)]
pub struct Verifier {
    inner: Either<bls::Verifier<MinPk>, bls::Verifier<MinSig>>,
    pool: Pool,
}

impl Verifier {
    /// A verifier for messages signed under `tag`.
    pub fn new(scheme: Scheme, tag: &[u8], options: Options, pool: Pool) -> Result<Self, SetupError> {
        let inner = match scheme {
            Scheme::MinPk => Either::MinPk(bls::Verifier::with_options(tag, options)?),
            Scheme::MinSig => Either::MinSig(bls::Verifier::with_options(tag, options)?),
        };
        Ok(Self { inner, pool })
    }

    /// Its scheme.
    pub fn scheme(&self) -> Scheme {
        match self.inner {
            Either::MinPk(_) => Scheme::MinPk,
            Either::MinSig(_) => Scheme::MinSig,
        }
    }

    /// The back end that it runs on.
    pub fn backend(&self) -> Backend {
        match &self.inner {
            Either::MinPk(verifier) => verifier.backend(),
            Either::MinSig(verifier) => verifier.backend(),
        }
    }

    /// Its threads.
    pub fn pool(&self) -> &Pool {
        &self.pool
    }

    /// The verdict of each claim. A lone one with few keys stays on the calling thread.
    pub fn verify(&self, claims: &[Claim]) -> Result<Vec<Result<(), Fault>>, Error> {
        match &self.inner {
            Either::MinPk(verifier) => verify(verifier, &self.pool, claims),
            Either::MinSig(verifier) => verify(verifier, &self.pool, claims),
        }
    }

    /// A registry without keys.
    pub fn no_keys(&self) -> Snapshot {
        Snapshot(match self.inner {
            Either::MinPk(_) => Either::MinPk(bls::Registry::new()),
            Either::MinSig(_) => Either::MinSig(bls::Registry::new()),
        })
    }

    /// Checks keys, and their proofs if there are any, and adds them to `checked`. An error counts from the start of that.
    pub fn check_keys(&self, checked: &mut Snapshot, keys: &[&[u8]], proofs: Option<&[&[u8]]>) -> Result<(), Error> {
        self.pool.install(|| match (&self.inner, &mut checked.0) {
            (Either::MinPk(verifier), Either::MinPk(checked)) => Ok(check_keys(verifier, checked, keys, proofs)?),
            (Either::MinSig(verifier), Either::MinSig(checked)) => Ok(check_keys(verifier, checked, keys, proofs)?),
            _ => Err(Error::OtherScheme),
        })?
    }
}

fn verify<S: Side>(
    verifier: &bls::Verifier<S>,
    pool: &Pool,
    claims: &[Claim],
) -> Result<Vec<Result<(), Fault>>, Error> {
    let claims: Vec<_> = claims.iter().map(Claim::in_scheme).collect::<Option<_>>().ok_or(Error::OtherScheme)?;
    if verifier.needs_pool(&claims) {
        Ok(pool.install(|| verifier.verify(&claims))?)
    } else {
        Ok(verifier.verify(&claims))
    }
}

fn check_keys<S: Side>(
    verifier: &bls::Verifier<S>,
    checked: &mut bls::Registry<S>,
    keys: &[&[u8]],
    proofs: Option<&[&[u8]]>,
) -> Result<(), KeyError> {
    let earlier = checked.len();
    let added = match proofs {
        Some(proofs) => checked.add_with_proofs(verifier, keys, proofs),
        None => checked.add_assuming_possession(verifier, keys),
    };
    match added {
        Ok(_) => Ok(()),
        Err(KeyError::BadKey { at, fault }) => Err(KeyError::BadKey { at: earlier + at, fault }),
        Err(KeyError::BadProof { at, fault }) => Err(KeyError::BadProof { at: earlier + at, fault }),
        Err(other) => Err(other),
    }
}

/// Checked keys by index, which never change. Cheap to clone.
#[derive(Clone)]
pub struct Snapshot(Either<bls::Registry<MinPk>, bls::Registry<MinSig>>);

impl Snapshot {
    /// The number of keys.
    pub fn count(&self) -> usize {
        match &self.0 {
            Either::MinPk(registry) => registry.len(),
            Either::MinSig(registry) => registry.len(),
        }
    }
}

/// Seats in a fixed order, each with a checked key. Cheap to clone.
#[derive(Clone)]
pub struct Committee(Either<bls::Committee<MinPk>, bls::Committee<MinSig>>);

/// Keys by index, which any thread may add to while others verify.
pub struct Registry {
    verifier: Verifier,
    keys: ArcSwap<Snapshot>,
}

impl Registry {
    /// An empty registry, whose keys `verifier` checks.
    pub fn new(verifier: &Verifier) -> Self {
        Self { verifier: verifier.clone(), keys: ArcSwap::from_pointee(verifier.no_keys()) }
    }

    /// The verifier that checks its keys.
    pub fn verifier(&self) -> &Verifier {
        &self.verifier
    }

    /// Its keys as they are now.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::clone(&self.keys.load())
    }

    /// Adds what [`Verifier::check_keys`] has passed, and gives the indices.
    pub fn append(&self, checked: &Snapshot) -> Result<Range<u32>, Error> {
        // If another thread adds keys meanwhile, this starts again from those.
        loop {
            let before = self.keys.load_full();
            let mut grown = Snapshot::clone(&before);
            let indices = match (&self.verifier.inner, &mut grown.0, &checked.0) {
                (Either::MinPk(verifier), Either::MinPk(grown), Either::MinPk(more)) => append(verifier, grown, more)?,
                (Either::MinSig(verifier), Either::MinSig(grown), Either::MinSig(more)) => {
                    append(verifier, grown, more)?
                }
                _ => return Err(Error::OtherScheme),
            };
            if Arc::ptr_eq(&self.keys.compare_and_swap(&before, Arc::new(grown)), &before) {
                return Ok(indices);
            }
        }
    }

    /// A committee with a seat for each of these indices.
    pub fn committee(&self, indices: &[u32]) -> Result<Committee, Error> {
        let committee = self.verifier.pool.install(|| match (&self.verifier.inner, self.snapshot().0) {
            (Either::MinPk(verifier), Either::MinPk(keys)) => Ok(Either::MinPk(keys.committee(verifier, indices)?)),
            (Either::MinSig(verifier), Either::MinSig(keys)) => Ok(Either::MinSig(keys.committee(verifier, indices)?)),
            _ => Err(Error::OtherScheme),
        })?;
        committee.map(Committee)
    }
}

fn append<S: Side>(
    verifier: &bls::Verifier<S>,
    registry: &mut bls::Registry<S>,
    checked: &bls::Registry<S>,
) -> Result<Range<u32>, KeyError> {
    let keys: Vec<_> = (0..).map_while(|index| checked.get(index)).collect();
    registry.add_assuming_possession(&verifier.on_calling_thread(), &keys)
}
