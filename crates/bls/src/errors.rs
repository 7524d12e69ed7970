//! Why a claim does not hold, and why a call could not be made.

use std::{error::Error, fmt};

use crate::Backend;

/// Why a claim does not hold, or a point is refused.
///
/// A claim with several faults gets the first of: those of its parts' keys in order, that of its signature's point,
/// [`Fault::KeysCancel`], [`Fault::WrongSignature`]. That is the same on every back end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fault {
    /// A key or signature is not the canonical form of a point of its curve.
    BadEncoding,
    /// A key or signature is the point at infinity.
    Infinity,
    /// A key or signature is on its curve, but outside its group.
    NotInGroup,
    /// An index or seat names no key, or a bitmap does not fit its committee.
    BadIndex,
    /// The claim has no parts, or a part has no keys.
    NoKeys,
    /// The keys of a part sum to infinity.
    KeysCancel,
    /// The signature is not that of these keys on these messages.
    WrongSignature,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::BadEncoding => "a point is not correctly encoded",
            Self::Infinity => "a point is infinity",
            Self::NotInGroup => "a point is outside its group",
            Self::BadIndex => "an index names no key, or a bitmap does not fit its committee",
            Self::NoKeys => "there are no keys",
            Self::KeysCancel => "the keys sum to infinity",
            Self::WrongSignature => "the signature is wrong",
        })
    }
}

impl Error for Fault {}

/// Why a [`Verifier`](crate::Verifier) cannot be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetupError {
    /// RFC 9380 forbids an empty tag.
    EmptyTag,
    /// The CPU lacks the back end's instructions.
    Unsupported {
        /// The back end that was asked for.
        backend: Backend,
    },
    /// The CPU or the build computes wrongly.
    SelfTest {
        /// The back end that failed.
        backend: Backend,
    },
}

impl fmt::Display for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instructions = |backend: &Backend| if *backend == Backend::Ifma { "AVX-512 IFMA" } else { "AVX2 with FMA" };
        match self {
            Self::EmptyTag => f.write_str("the domain separation tag is empty"),
            Self::Unsupported { backend } => {
                write!(f, "this CPU has no {}; choose the back end `auto` or `blst`", instructions(backend))
            }
            Self::SelfTest { backend } => write!(
                f,
                "the kernel failed its self-test on {}; choose the back end `blst`, and report this CPU's name",
                instructions(backend)
            ),
        }
    }
}

impl Error for SetupError {}

/// Why some keys were refused. None of them was added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyError {
    /// The first key that is not a finite point of its group, or index that names no key.
    BadKey {
        /// Its place in the slice.
        at: usize,
        /// What is wrong with it.
        fault: Fault,
    },
    /// The first proof of possession that does not hold.
    BadProof {
        /// Its place in the slice.
        at: usize,
        /// What is wrong with it.
        fault: Fault,
    },
    /// There is not one proof for each key.
    ProofCount {
        /// How many keys there are.
        keys: usize,
        /// How many proofs there are.
        proofs: usize,
    },
    /// There would be more keys than a `u32` can count.
    TooMany,
}

impl fmt::Display for KeyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadKey { at, fault } => write!(f, "key {at}: {fault}"),
            Self::BadProof { at, fault } => write!(f, "the proof of possession of key {at}: {fault}"),
            Self::ProofCount { keys, proofs } => write!(f, "there are {keys} keys but {proofs} proofs of possession"),
            Self::TooMany => write!(f, "there would be more than {} keys", u32::MAX),
        }
    }
}

impl Error for KeyError {}

/// Why [`Verifier::verify_multiple_aggregate_signatures`](crate::Verifier::verify_multiple_aggregate_signatures) fails.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BatchError {
    /// There are no items, which blst also refuses.
    Empty,
    /// The three slices are not of one length.
    Lengths,
    /// These items are bad, and all the others are good.
    Bad(Vec<BadItem>),
}

/// An item of a batch that does not hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadItem {
    /// Its place in the slices.
    pub at: usize,
    /// What is wrong with it.
    pub fault: Fault,
}

impl fmt::Display for BatchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Empty => f.write_str("the batch is empty"),
            Self::Lengths => f.write_str("there are not as many messages as keys and signatures"),
            Self::Bad(items) => {
                write!(f, "{} of the items do not hold", items.len())?;
                items.first().map_or(Ok(()), |BadItem { at, fault }| write!(f, "; the first is item {at}: {fault}"))
            }
        }
    }
}

impl Error for BatchError {}
