//! The bridge from a scheme that is known at run time to one that is named by a type.

use std::any::Any;

use crate::protocol::Scheme;

/// One of two values, by scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ByScheme<A, B> {
    MinPk(A),
    MinSig(B),
}

/// A type of [`quorate_bls`] in either scheme.
macro_rules! either {
    ($name:ident) => {
        ByScheme<quorate_bls::min_pk::$name, quorate_bls::min_sig::$name>
    };
}
pub(super) use either;

impl<A: Any, B: Any> ByScheme<A, B> {
    pub fn scheme(&self) -> Scheme {
        match self {
            Self::MinPk(_) => Scheme::MinPk,
            Self::MinSig(_) => Scheme::MinSig,
        }
    }

    /// The value, if it is of the scheme that `T` belongs to.
    pub fn get<T: Any>(&self) -> Option<&T> {
        with_either!(self, value => (value as &dyn Any).downcast_ref())
    }
}

impl<A, B> ByScheme<Option<A>, Option<B>> {
    pub fn transpose(self) -> Option<ByScheme<A, B>> {
        Some(map_either!(self, value => value?))
    }
}
