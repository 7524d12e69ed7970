//! A set's keys as a flat table of points, which is also how a compiled set stores them.

use blst::{blst_fp, blst_p1_affine, blst_p2_affine};
use bytes::Bytes;
use rayon::prelude::*;

use super::{PublicKey, keys::Point};
use crate::protocol::{PointBytes, Scheme};

/// Keys that one task goes through. They stay in a core's cache from the check to the sum.
const CHUNK: usize = 2048;

/// Chunks that each thread is given while the chunks before them are hashed.
const CHUNKS_A_THREAD: usize = 16;

/// The field's modulus p, lowest limb first.
const MODULUS: [u64; 6] = [
    0xb9fe_ffff_ffff_aaab,
    0x1eab_fffe_b153_ffff,
    0x6730_d2a0_f6b0_f624,
    0x6477_4b84_f385_12bf,
    0x4b1b_a7b6_434b_acd7,
    0x1a01_11ea_397f_e69a,
];

/// Uncompressed keys by validator index, followed by their sum, in memory that nothing else can change. Cheap to clone.
///
/// Each point is in blst's affine form: x then y, with the real part first in G2, and each number as six little-endian
/// 64-bit limbs of its value times 2^384 modulo p. Infinity, for a seat without a key, is all zeros.
#[derive(Clone, Debug)]
pub struct KeyTable {
    scheme: Scheme,
    /// Aligned to 8.
    points: Bytes,
}

/// Why stored bytes are not a table of keys.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TableError {
    #[error("one of its keys is not a point of the curve")]
    OffCurve,
    #[error("the sum of its keys is not the one that it states")]
    WrongSum,
}

struct Limbs(Vec<u64>);

impl AsRef<[u8]> for Limbs {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

/// Points of one curve, as blst's types.
enum Points<'a> {
    G1(&'a [blst_p1_affine]),
    G2(&'a [blst_p2_affine]),
}

impl<'a> Points<'a> {
    fn of(scheme: Scheme, limbs: &'a [u64]) -> Self {
        // SAFETY: both types are `repr(C)` and made of `u64`s alone, so any limbs are a value of either.
        unsafe {
            match scheme {
                Scheme::MinPk => Self::G1(limbs.align_to().1),
                Scheme::MinSig => Self::G2(limbs.align_to().1),
            }
        }
    }

    fn get(&self, index: usize) -> Option<Point> {
        match self {
            Self::G1(points) => points.get(index).copied().map(Point::G1),
            Self::G2(points) => points.get(index).copied().map(Point::G2),
        }
    }

    fn sum(&self) -> Point {
        match self {
            Self::G1(points) => Point::sum_of_g1(points),
            Self::G2(points) => Point::sum_of_g2(points),
        }
    }
}

fn limbs_per_point(scheme: Scheme) -> usize {
    KeyTable::point_bytes(scheme) / size_of::<u64>()
}

fn push_limbs(limbs: &mut Vec<u64>, point: &Point) {
    let numbers: &[blst_fp] = match point {
        Point::G1(point) => &[point.x, point.y],
        Point::G2(point) => &[point.x.fp[0], point.x.fp[1], point.y.fp[0], point.y.fp[1]],
    };
    limbs.extend(numbers.iter().flat_map(|number| number.l));
}

/// What a chunk of stored keys comes to.
struct Examined {
    /// The compressed keys, end to end.
    compressed: Vec<u8>,
    sum: Point,
}

/// All the arithmetic of opening a chunk of stored keys. Gives `None` unless each is infinity or a point of the curve,
/// with every number below p. Only then does a compressed key, which the digest covers, stand for one stored point.
fn examine(scheme: Scheme, limbs: &[u64]) -> Option<Examined> {
    let is_reduced = |number: &[u64; 6]| number.iter().rev().lt(MODULUS.iter().rev());
    if !limbs.as_chunks().0.iter().all(is_reduced) {
        return None;
    }
    let points = Points::of(scheme, limbs);
    let mut compressed = vec![0; limbs.len() / limbs_per_point(scheme) * scheme.key_bytes()];
    for (index, key) in compressed.chunks_exact_mut(scheme.key_bytes()).enumerate() {
        // SAFETY: each call reads one point, and `key` has the length of that curve's compressed points.
        let on_curve = unsafe {
            match points {
                Points::G1(points) => {
                    blst::blst_p1_affine_compress(key.as_mut_ptr(), &points[index]);
                    blst::blst_p1_affine_on_curve(&points[index])
                }
                Points::G2(points) => {
                    blst::blst_p2_affine_compress(key.as_mut_ptr(), &points[index]);
                    blst::blst_p2_affine_on_curve(&points[index])
                }
            }
        };
        if !on_curve {
            return None;
        }
    }
    Some(Examined { compressed, sum: points.sum() })
}

impl KeyTable {
    /// The bytes of one point.
    pub const fn point_bytes(scheme: Scheme) -> usize {
        2 * scheme.key_bytes()
    }

    /// A table of at least one seat. All keys are of `scheme`, and `None` is a seat without one.
    pub(super) fn from_keys(scheme: Scheme, keys: &[Option<PublicKey>]) -> Self {
        let width = limbs_per_point(scheme);
        let mut limbs = Vec::with_capacity((keys.len() + 1) * width);
        for key in keys {
            match key {
                Some(key) => push_limbs(&mut limbs, &key.0),
                None => limbs.resize(limbs.len() + width, 0),
            }
        }
        let sums: Vec<_> = limbs.par_chunks(CHUNK * width).map(|chunk| Points::of(scheme, chunk).sum()).collect();
        push_limbs(&mut limbs, &Point::sum(sums).expect("a set is never empty"));
        Self { scheme, points: Bytes::from_owner(Limbs(limbs)) }
    }

    /// Adopts what [`KeyTable::as_bytes`] gave, which is at least two whole points, once every key is found on the curve
    /// and their sum is right. `digest` is given all the compressed keys in order, while later ones are examined.
    pub(crate) fn open(
        scheme: Scheme,
        mut points: Bytes,
        mut digest: impl FnMut(&[u8]) + Send,
    ) -> Result<Self, TableError> {
        if !points.as_ptr().cast::<u64>().is_aligned() {
            points = Bytes::from_owner(Limbs(points.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()));
        }
        let table = Self { scheme, points };
        let (keys, stated_sum) = table.limbs().split_at(table.len() * limbs_per_point(scheme));
        let chunk_limbs = CHUNK * limbs_per_point(scheme);
        let mut digest_all = |chunks: &[Examined]| chunks.iter().for_each(|chunk| digest(&chunk.compressed));
        let mut sums = Vec::new();
        let mut examined = Vec::new();
        for round in keys.chunks(chunk_limbs * CHUNKS_A_THREAD * rayon::current_num_threads()) {
            let chunks = round.par_chunks(chunk_limbs).with_max_len(1).map(|chunk| examine(scheme, chunk));
            let ((), next) = rayon::join(|| digest_all(&examined), || chunks.collect::<Option<Vec<_>>>());
            examined = next.ok_or(TableError::OffCurve)?;
            sums.extend(examined.iter().map(|chunk| chunk.sum));
        }
        digest_all(&examined);
        let mut sum = Vec::new();
        push_limbs(&mut sum, &Point::sum(sums).expect("there is at least one key"));
        if sum == stated_sum { Ok(table) } else { Err(TableError::WrongSum) }
    }

    /// The scheme of the keys.
    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// The table as a compiled set stores it.
    pub fn as_bytes(&self) -> &[u8] {
        &self.points
    }

    /// The number of seats.
    #[allow(clippy::len_without_is_empty, reason = "a set is never empty")]
    pub fn len(&self) -> usize {
        self.points.len() / Self::point_bytes(self.scheme) - 1
    }

    /// The key of one validator, unless its seat has none.
    pub fn get(&self, index: usize) -> Option<PublicKey> {
        let point = Points::of(self.scheme, self.limbs()).get(index)?;
        (index < self.len() && !point.is_infinity()).then_some(PublicKey(point))
    }

    /// The compressed key of one validator, or [`PointBytes::NONE`].
    pub(super) fn compressed(&self, index: usize) -> PointBytes {
        self.get(index).map_or(PointBytes::NONE, |key| key.to_bytes())
    }

    fn limbs(&self) -> &[u64] {
        bytemuck::cast_slice(&self.points)
    }

    /// Where the table is in memory, which clones share.
    pub(super) fn address(&self) -> (usize, usize) {
        (self.points.as_ptr().addr(), self.points.len())
    }

    /// Whether the two are clones of one table.
    pub(super) fn is(&self, other: &Self) -> bool {
        self.address() == other.address()
    }
}
