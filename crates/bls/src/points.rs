//! Keys and signatures that have been checked.

use std::fmt;

use bytemuck::Zeroable;

use crate::{
    AsKey, AsSignature, Fault, Scheme,
    kernel::Group,
    sums::{Adder, lists::total},
    threads::Threads,
};

/// A finite point of the keys' group. It converts into blst's `PublicKey`.
///
/// ```
/// use quorate_bls::min_pk::{Fault, PublicKey, SecretKey};
///
/// let key = SecretKey::from_seed(&[7; 32]).public_key();
/// assert_eq!(PublicKey::decode(&key.to_bytes()), Ok(key));
/// assert_eq!(PublicKey::decode(&[0; 48]), Err(Fault::BadEncoding));
/// assert_ne!(PublicKey::sum([&key, &key]), Some(key));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PublicKey<S: Scheme>(pub(crate) S::KeyPoint);

/// A finite point of the signatures' group. It converts into blst's `Signature`.
///
/// ```
/// use quorate_bls::min_sig::{MESSAGE_TAG, SecretKey, Signature};
///
/// let secrets = [1, 2].map(|seed| SecretKey::from_seed(&[seed; 32]));
/// let votes = secrets.each_ref().map(|secret| secret.sign(b"block", MESSAGE_TAG));
/// let aggregate = Signature::sum(&votes).unwrap();
/// assert_eq!(aggregate, SecretKey::sum(&secrets).unwrap().sign(b"block", MESSAGE_TAG));
/// assert_eq!(Signature::decode(&aggregate.to_bytes()), Ok(aggregate));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Signature<S: Scheme>(pub(crate) S::SignaturePoint);

/// The sum of some points, unless it is infinity.
pub fn finite_sum<'a, P: Group>(adder: Adder<P>, points: impl Iterator<Item = &'a P>) -> Option<P> {
    let sum = total(adder, &points.collect::<Vec<_>>());
    (!sum.is_infinity()).then_some(sum)
}

macro_rules! operations {
    ($type:ident, $forms:ident, $bytes:ident) => {
        impl<S: Scheme> $type<S> {
            /// Decodes and checks one point, on blst. A [`Verifier`](crate::Verifier) is faster for many.
            pub fn decode(point: &(impl $forms<S> + ?Sized)) -> Result<Self, Fault> {
                point.input().in_group().map(Self)
            }

            /// The canonical compressed form.
            pub fn to_bytes(&self) -> S::$bytes {
                let mut bytes = S::$bytes::zeroed();
                self.0.compress(bytemuck::bytes_of_mut(&mut bytes));
                bytes
            }

            /// The sum, on blst, unless there are no points or they cancel. A [`Verifier`](crate::Verifier) is faster for
            /// many.
            pub fn sum<'a>(points: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
                let adder = Adder { curve: Group::blst(), threads: Threads::ONE };
                finite_sum(adder, points.into_iter().map(|point| &point.0)).map(Self)
            }
        }

        impl<S: Scheme> fmt::Debug for $type<S> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("0x")?;
                self.to_bytes().as_ref().iter().try_for_each(|byte| write!(f, "{byte:02x}"))
            }
        }
    };
}

operations!(PublicKey, AsKey, KeyBytes);
operations!(Signature, AsSignature, SignatureBytes);
