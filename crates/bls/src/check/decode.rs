//! From bytes and unchecked points to finite points of G1 and G2.

use crate::{
    Fault,
    input::Input,
    kernel::{Group, Lifted},
    random::Random,
    sums::{
        Adder,
        columns::{STRIPE, column_sums},
        lists::horner,
    },
    threads::COPIES,
};

/// Points that one task decompresses or tests.
const CHUNK: usize = 256;

/// How many random subset sums stand in for testing each point. Each halves the chance of missing a point outside the
/// group, whatever the order of its stray component.
pub const SUBSETS: usize = 128;

/// From this many points, the subset sums and their tests cost less than a test of each.
pub const fn subsets_from<P: Group>() -> usize {
    if P::DEGREE == 1 { 176 } else { 112 }
}

/// Subset sums that are tested as one, with the weights 1, 2, 4 and so on: three in G2, and one in G1. The multiples
/// that they can make of a stray component are all below its order, so they differ, and at most one is missed.
const fn tested_together<P: Group>() -> usize {
    P::LEAST_STRAY_ORDER.ilog2() as usize
}

/// Decodes and checks points.
pub fn points<P: Group>(adder: Adder<P>, random: &dyn Random, inputs: &[&Input<P>]) -> Vec<Result<P, Fault>> {
    check(adder, random, inputs, &decompress(adder, &compressed(inputs)))
}

/// The inputs that take a square root.
pub fn compressed<'a, P: Group>(inputs: &[&'a Input<P>]) -> Vec<&'a [u8]> {
    inputs.iter().filter_map(|input| input.compressed()).collect()
}

pub fn decompress<P: Group>(adder: Adder<P>, compressed: &[&[u8]]) -> Vec<Option<P>> {
    adder.threads.in_chunks(compressed, CHUNK, adder.curve.width(), |chunk| adder.curve.lift(chunk, &[], &[]).points)
}

pub fn hash<P: Group>(adder: Adder<P>, messages: &[&[u8]], tag: &[u8]) -> Vec<P> {
    // A hash takes two lanes.
    let multiple = adder.curve.width().div_ceil(2);
    adder.threads.in_chunks(messages, CHUNK / 2, multiple, |chunk| adder.curve.lift(&[], chunk, tag).hashes)
}

/// Decompresses and hashes in one pass, if there is so little of both that this fills the lanes better.
pub fn lift_together<P: Group>(
    adder: Adder<P>,
    compressed: &[&[u8]],
    messages: &[&[u8]],
    tag: &[u8],
) -> Option<Lifted<P>> {
    let vectors = (compressed.len() + 2 * messages.len()).div_ceil(adder.curve.width());
    let most = if adder.threads.count() == 1 { 16 } else { 2 };
    (vectors <= most).then(|| adder.curve.lift(compressed, messages, tag))
}

/// Finishes decoding, given what the [`compressed`] inputs decompressed to.
pub fn check<P: Group>(
    adder: Adder<P>,
    random: &dyn Random,
    inputs: &[&Input<P>],
    decompressed: &[Option<P>],
) -> Vec<Result<P, Fault>> {
    let mut decompressed = decompressed.iter();
    let roots: Vec<_> = inputs.iter().map(|input| input.compressed().and_then(|_| decompressed.next())).collect();
    let mut points = adder.threads.for_places(inputs.len(), COPIES, |at| match roots[at] {
        Some(Some(point)) => Ok(*point),
        _ => inputs[at].on_curve(),
    });

    let mut places = Vec::with_capacity(points.len());
    let mut unchecked = Vec::with_capacity(points.len());
    for (place, (point, input)) in points.iter().zip(inputs).enumerate() {
        if let (Ok(point), false) = (point, matches!(input, Input::Checked(_))) {
            places.push(place);
            unchecked.push(point);
        }
    }
    for outsider in outsiders(adder, random, &unchecked) {
        points[places[outsider]] = Err(Fault::NotInGroup);
    }
    points
}

/// The places of the finite points of the curve that are outside the group.
fn outsiders<P: Group>(adder: Adder<P>, random: &dyn Random, points: &[&P]) -> Vec<usize> {
    if points.len() >= subsets_from::<P>()
        && let Some(sums) = random_sums(adder, random, points)
        && !in_group(adder, &sums.iter().collect::<Vec<_>>()).contains(&false)
    {
        return Vec::new();
    }
    let inside = in_group(adder, points);
    (0..points.len()).filter(|&place| !inside[place]).collect()
}

fn in_group<P: Group>(adder: Adder<P>, points: &[&P]) -> Vec<bool> {
    adder.threads.in_chunks(points, CHUNK, adder.curve.width(), |chunk| {
        adder.curve.in_group(&chunk.iter().map(|&point| *point).collect::<Vec<_>>())
    })
}

/// Finite points that are all in the group if `points` are, and otherwise with a chance of at most 2^−[`SUBSETS`].
pub fn random_sums<P: Group>(adder: Adder<P>, random: &dyn Random, points: &[&P]) -> Option<Vec<P>> {
    let masks = random.words(SUBSETS / STRIPE * points.len())?;
    let subsets =
        column_sums(adder, &[points; SUBSETS / STRIPE], |stripe, rows| masks[stripe * points.len()..][rows].to_vec());
    let mut subsets: Vec<&P> = subsets.iter().collect();
    subsets.resize(SUBSETS.next_multiple_of(tested_together::<P>()), P::INFINITY);
    let mut sums = horner(adder.curve, &subsets, tested_together::<P>(), 1);
    sums.retain(|sum| !sum.is_infinity());
    Some(sums)
}
