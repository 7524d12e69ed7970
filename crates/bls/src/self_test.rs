//! Guards against a CPU or a build that computes wrongly: every operation runs once, with another value in each lane.

use blst::blst_fp12;

use crate::{
    Scheme,
    kernel::{Arithmetic, Curve, Group, Instructions, Layout, Pair},
    sums::lists::horner,
};

/// Enough values to fill the widest vector, and one more for the paths that a lone value takes.
const VALUES: usize = 9;

pub fn agrees_with_blst<S: Scheme>(ours: &Arithmetic<S::KeyPoint, S::SignaturePoint>) -> bool {
    let Some(blst) = S::arithmetic(Instructions::Blst) else { return false };
    // The first key is the generator, so its signature of four messages is the sum of blst's hashes.
    let hash_of = |curve: &dyn Curve<S::SignaturePoint>| {
        let hashes = curve.lift(&[], &[b"a", b"b", b"c", b"d"], S::MESSAGE_TAG).hashes;
        blst.signatures.sums(&[&hashes.iter().collect::<Vec<_>>()], 0)[0]
    };
    let keys = multiples(blst.pairing.generator());
    let signatures = multiples(hash_of(blst.signatures));

    // With key k in its place, the signature's equation is off by the power k − 1 of one pairing.
    let hash = hash_of(ours.signatures);
    let signed = Pair { key: ours.pairing.generator().negated(), hash: signatures[0] };
    let equations: Vec<_> = keys[..VALUES - 1].iter().map(|&key| [Pair { key, hash }, signed]).collect();
    let equations: Vec<_> = equations.iter().map(|pairs| &pairs[..]).collect();
    let mut values = ours.pairing.miller_loops(Layout::SideBySide, &equations);
    // With every third negated, the nine keys add up to the ninth.
    let term = |at: usize| Pair { key: if at % 3 == 2 { keys[at].negated() } else { keys[at] }, hash };
    let last_equation: Vec<_> = (0..VALUES).map(term).chain([signed]).collect();
    values.extend(ours.pairing.miller_loops(Layout::Stretches, &[&last_equation]));
    let errors = ours.pairing.final_exponentiations(&values);
    let one = blst_fp12::default();
    let are_powers = errors[0] == one && errors.array_windows().all(|&[lower, higher]| higher == lower * errors[1]);

    are_powers && errors[1] != one && curve_agrees(ours.keys, &keys) && curve_agrees(ours.signatures, &signatures)
}

/// The point times 1, 2, 3 and so on.
fn multiples<P: Group>(point: P) -> Vec<P> {
    let copies = [&point; VALUES];
    P::blst().sums(&(1..=VALUES).map(|count| &copies[..count]).collect::<Vec<_>>(), 0)
}

fn curve_agrees<P: Group>(curve: &dyn Curve<P>, multiples: &[P]) -> bool {
    let mut bytes = vec![0; VALUES * P::BYTES];
    for (point, bytes) in multiples.iter().zip(bytes.chunks_mut(P::BYTES)) {
        point.compress(bytes);
    }
    let decompressed = curve.lift(&bytes.chunks(P::BYTES).collect::<Vec<_>>(), &[], &[]).points;

    // With x and y swapped, a point is not even on the curve.
    let mut spoilt = multiples.to_vec();
    bytemuck::bytes_of_mut(&mut spoilt[VALUES - 2]).rotate_left(P::BYTES);
    let inside = curve.in_group(&spoilt);

    let next = curve.add(&multiples[..VALUES - 1].iter().map(|point| [point, &multiples[0]]).collect::<Vec<_>>());
    let points: Vec<&P> = multiples.iter().collect();
    decompressed.into_iter().eq(multiples.iter().copied().map(Some))
        && inside.into_iter().eq((0..VALUES).map(|at| at != VALUES - 2))
        && next == multiples[1..]
        && horner(curve, &points, 3, 1) == horner(P::blst(), &points, 3, 1)
}
