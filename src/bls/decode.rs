//! From bytes to points of G1 and G2.

use rand::Rng;

use super::{
    columns::{STRIPE, column_sums},
    lists::horner,
    parallel::in_chunks,
};
use crate::kernel::{Backend, Curve, G1, G2, Point};

/// Points decoded in one task.
const CHUNK: usize = 256;

/// How many random subset sums stand in for testing each signature. Each halves the chance of missing a point outside
/// G2, whatever the order of its stray component.
const SUBSETS: usize = 128;

/// Subset sums that are tested as one, with the weights 1, 2, 4 and so on. The least order of a stray component is 13,
/// so the 8 multiples that three can make of it all differ, and at most one of them is missed.
const TESTED_TOGETHER: usize = 3;

/// From this many signatures, the subset sums and their tests cost less than a test of each.
pub const SUBSETS_FROM: usize = 112;

fn drop_outsiders<const D: usize>(curve: &dyn Curve<D>, mut points: Vec<Option<Point<D>>>) -> Vec<Option<Point<D>>> {
    let mut inside = curve.in_group(&points.iter().flatten().copied().collect::<Vec<_>>()).into_iter();
    points.iter_mut().for_each(|point| *point = point.filter(|_| inside.next() == Some(true)));
    points
}

/// The finite points of G1 that these encode. Keys outlive the batch and are trusted later, so each is tested alone.
pub fn keys(backend: &dyn Backend, encoded: &[[u8; 48]]) -> Vec<Option<G1>> {
    let curve: &dyn Curve<1> = backend;
    let decode = |chunk: &[[u8; 48]]| drop_outsiders(curve, curve.decompress(bytemuck::cast_slice(chunk)));
    in_chunks(encoded, CHUNK, backend.width(), decode)
}

/// Finite points that are all in G2 if `points` are, and otherwise with a chance of at most 2^−[`SUBSETS`].
pub fn random_sums(curve: &dyn Curve<2>, points: &[&G2], rng: &mut impl Rng) -> Vec<G2> {
    let masks = [(); SUBSETS / STRIPE].map(|()| points.iter().map(|_| rng.next_u64()).collect::<Vec<_>>());
    let mut subsets = column_sums(curve, &[points; SUBSETS / STRIPE], |stripe, rows| masks[stripe][rows].to_vec());
    subsets.resize(SUBSETS.next_multiple_of(TESTED_TOGETHER), G2::INFINITY);
    let mut sums = horner(curve, &subsets, TESTED_TOGETHER, 1);
    sums.retain(|sum| !sum.is_infinity());
    sums
}

/// The finite points of G2 that these encode.
pub fn signatures(backend: &dyn Backend, encoded: &[&[u8; 96]], rng: &mut impl Rng) -> Vec<Option<G2>> {
    let (curve, width): (&dyn Curve<2>, _) = (backend, backend.width());
    let decompress =
        |chunk: &[&[u8; 96]]| curve.decompress(&chunk.iter().map(|bytes| bytemuck::cast(**bytes)).collect::<Vec<_>>());
    let points = in_chunks(encoded, CHUNK, width, decompress);
    if points.len() >= SUBSETS_FROM {
        let sums = random_sums(curve, &points.iter().flatten().collect::<Vec<_>>(), rng);
        if !in_chunks(&sums, CHUNK, width, |sums| curve.in_group(sums)).contains(&false) {
            return points;
        }
    }
    in_chunks(&points, CHUNK, width, |points| drop_outsiders(curve, points.to_vec()))
}
