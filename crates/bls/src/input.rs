//! Keys and signatures in the forms that callers have them in.

use std::borrow::Cow;

use crate::{Fault, PublicKey, Scheme, Signature, kernel::Group};

/// What is said to be a point.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Input<'a, P> {
    /// Compressed or uncompressed.
    Encoded(Cow<'a, [u8]>),
    /// One of blst's types, which may hold any words at all.
    Unchecked(P),
    /// A finite point of the group.
    Checked(P),
}

impl<P: Group> Input<'_, P> {
    /// The bytes, if they are as many as a compressed point has.
    pub fn compressed(&self) -> Option<&[u8]> {
        match self {
            Self::Encoded(bytes) if bytes.len() == P::BYTES => Some(bytes),
            _ => None,
        }
    }

    /// The finite point of the curve that this is, by blst.
    pub fn on_curve(&self) -> Result<P, Fault> {
        let point = match self {
            Self::Encoded(bytes) => P::deserialize(bytes),
            Self::Unchecked(point) => point.is_on_curve().then_some(*point),
            Self::Checked(point) => Some(*point),
        };
        match point {
            None => Err(Fault::BadEncoding),
            Some(point) if point.is_infinity() => Err(Fault::Infinity),
            Some(point) => Ok(point),
        }
    }

    /// The finite point of the group that this is, by blst.
    pub fn in_group(&self) -> Result<P, Fault> {
        let point = self.on_curve()?;
        let is_inside = matches!(self, Self::Checked(_)) || P::blst().in_group(&[point])[0];
        if is_inside { Ok(point) } else { Err(Fault::NotInGroup) }
    }

    pub fn into_owned(self) -> Input<'static, P> {
        match self {
            Self::Encoded(bytes) => Input::Encoded(Cow::Owned(bytes.into_owned())),
            Self::Unchecked(point) => Input::Unchecked(point),
            Self::Checked(point) => Input::Checked(point),
        }
    }
}

/// Defines a trait for the forms of one kind of point.
macro_rules! forms {
    ($(#[$doc:meta])* $trait:ident, $point:ident, $checked:ident) => {
        $(#[$doc])*
        pub trait $trait<S: Scheme> {
            #[doc(hidden)]
            fn input(&self) -> Input<'_, S::$point>;
        }

        impl<S: Scheme> $trait<S> for [u8] {
            fn input(&self) -> Input<'_, S::$point> {
                Input::Encoded(Cow::Borrowed(self))
            }
        }

        impl<S: Scheme, const N: usize> $trait<S> for [u8; N] {
            fn input(&self) -> Input<'_, S::$point> {
                Input::Encoded(Cow::Borrowed(self))
            }
        }

        impl<S: Scheme> $trait<S> for Vec<u8> {
            fn input(&self) -> Input<'_, S::$point> {
                Input::Encoded(Cow::Borrowed(self))
            }
        }

        impl<S: Scheme> $trait<S> for $checked<S> {
            fn input(&self) -> Input<'_, S::$point> {
                Input::Checked(self.0)
            }
        }

        impl<S: Scheme, T: $trait<S> + ?Sized> $trait<S> for &T {
            fn input(&self) -> Input<'_, S::$point> {
                T::input(self)
            }
        }
    };
}

forms!(
    /// A key in any form: compressed or uncompressed bytes, blst's `PublicKey`, or a [`PublicKey`]. All but the last are
    /// checked in full wherever they are used.
    AsKey,
    KeyPoint,
    PublicKey
);

forms!(
    /// A signature in any form: compressed or uncompressed bytes, blst's `Signature`, or a [`Signature`]. All but the last
    /// are checked in full wherever they are used.
    AsSignature,
    SignaturePoint,
    Signature
);
