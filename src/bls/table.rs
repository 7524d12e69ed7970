//! A set's checked keys, in a form that can be used straight from a mapped file.

use bytes::Bytes;

use super::{PublicKey, columns::column_sums};
use crate::kernel::{Curve, G1};

/// Uncompressed keys by validator index, followed by their sum. Cheap to clone.
///
/// Each point is x then y, and each coordinate is six little-endian 64-bit limbs of its value times 2^384 modulo p.
/// Infinity, which only the sum can be, is all zeros.
#[derive(Clone, Debug)]
pub struct KeyTable(Bytes);

struct Owned(Vec<G1>);

impl AsRef<[u8]> for Owned {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl KeyTable {
    /// The bytes of one point.
    pub const POINT_BYTES: usize = size_of::<G1>();

    pub(super) fn new(curve: &dyn Curve<1>, mut points: Vec<G1>) -> Self {
        points.push(column_sums(curve, &[&points], |_, rows| vec![1; rows.len()])[0]);
        Self(Bytes::from_owner(Owned(points)))
    }

    /// Adopts what [`KeyTable::as_bytes`] gave, without checking the points: only for a trusted local file. Gives
    /// `None` unless the bytes are aligned to 8 and hold at least two whole points.
    pub fn from_trusted_bytes(bytes: Bytes) -> Option<Self> {
        let points = bytemuck::try_cast_slice::<u8, G1>(&bytes).ok()?.len();
        (points >= 2).then_some(Self(bytes))
    }

    /// The table as a compiled set stores it.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The number of keys.
    #[allow(clippy::len_without_is_empty, reason = "a set is never empty")]
    pub fn len(&self) -> usize {
        self.0.len() / Self::POINT_BYTES - 1
    }

    /// The key of one validator.
    pub fn get(&self, index: usize) -> Option<PublicKey> {
        self.points().get(index).copied().map(PublicKey::from_checked)
    }

    pub(super) fn points(&self) -> &[G1] {
        &bytemuck::cast_slice(&self.0)[..self.len()]
    }

    pub(super) fn total(&self) -> &G1 {
        &bytemuck::cast_slice(&self.0)[self.len()]
    }

    /// Where the table is in memory, which clones share.
    pub(super) fn address(&self) -> (usize, usize) {
        (self.0.as_ptr().addr(), self.0.len())
    }

    /// Whether the two are clones of one table.
    pub(super) fn is(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}
