//! A set's keys as a flat table of points, which is also how a compiled set stores them.

use bytes::Bytes;
use quorate_bls::{Committee, danger};

use super::{
    PublicKey, Verifier,
    by_scheme::{ByScheme, either},
};
use crate::protocol::{PointBytes, Scheme};

/// Uncompressed keys by validator index, in memory that nothing else can change. Cheap to clone.
#[derive(Clone, Debug)]
pub struct KeyTable(pub(super) either!(Committee));

/// Why stored bytes are not a table of keys.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TableError {
    #[error("one of its keys is not a point of the curve")]
    OffCurve,
    #[error("the sum of its keys is not the one that it states")]
    WrongSum,
}

impl KeyTable {
    /// The bytes of one point.
    pub const fn point_bytes(scheme: Scheme) -> usize {
        2 * scheme.key_bytes()
    }

    /// All keys are of `scheme`, and `None` is a seat without one.
    pub(super) fn from_keys(verifier: &Verifier, scheme: Scheme, keys: &[Option<PublicKey>]) -> Self {
        let seats = keys.iter().map(Option::as_ref);
        Self(map_either!(verifier.of(scheme), verifier => {
            Committee::assuming_possession(verifier, seats.map(|key| key?.0.get().copied()))
        }))
    }

    /// Adopts what [`KeyTable::to_parts`] gave, which is at least two whole points, once every key is found on the curve
    /// and their sum is right. `digest` is given all the compressed keys in order, while later ones are examined.
    pub(crate) fn open(scheme: Scheme, mut keys: Bytes, digest: impl FnMut(&[u8]) + Send) -> Result<Self, TableError> {
        let stated_sum = keys.split_off(keys.len() - Self::point_bytes(scheme));
        let table = Self(map_either!(Verifier::fastest().of(scheme), verifier => {
            danger::committee_assuming_group(verifier, keys, digest).map_err(|_| TableError::OffCurve)?
        }));
        if table.to_parts().1 == stated_sum { Ok(table) } else { Err(TableError::WrongSum) }
    }

    /// The scheme of the keys.
    pub fn scheme(&self) -> Scheme {
        self.0.scheme()
    }

    /// The keys and their sum, as a compiled set stores them one after the other. See [`danger::raw_keys`].
    pub fn to_parts(&self) -> (&[u8], Vec<u8>) {
        with_either!(&self.0, committee => (danger::raw_keys(committee), danger::raw_total(committee)))
    }

    /// The number of seats.
    #[allow(clippy::len_without_is_empty, reason = "a set is never empty")]
    pub fn len(&self) -> usize {
        with_either!(&self.0, committee => committee.len())
    }

    /// The key of one validator, unless its seat has none.
    pub fn get(&self, index: usize) -> Option<PublicKey> {
        let seat = u32::try_from(index).ok()?;
        map_either!(&self.0, committee => committee.get(seat)).transpose().map(PublicKey)
    }

    /// The compressed key of one validator, or [`PointBytes::NONE`].
    pub(super) fn compressed(&self, index: usize) -> PointBytes {
        self.get(index).map_or(PointBytes::NONE, |key| key.to_bytes())
    }
}
