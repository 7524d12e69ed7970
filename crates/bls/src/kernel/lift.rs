//! Finds points from their x: for compressed points, and for RFC 9380's map to the curve (simplified SWU onto a curve
//! y² = x³ + Ax + B, then an isogeny). No cofactor is cleared, because the kernel's pairings do not need it.
//!
//! The lanes of the map come first and those of decompression after them, so that a few of each share their roots.

use super::{
    Element, Lifted, Point,
    chains::sums,
    field::{Field, Fp},
    lanes::{Lanes, Mask, lanes_below, lanes_of, spread},
    roots::{real_roots, roots},
    suites::Suite,
};

/// [`Curve::lift`](super::Curve::lift).
pub fn lift<L: Lanes, const D: usize>(compressed: &[&[u8]], messages: &[&[u8]], tag: &[u8]) -> Lifted<Point<D>> {
    let us: Vec<_> = messages.iter().flat_map(|message| hash_to_field(message, tag)).collect();
    let parsed: Vec<_> = compressed.iter().map(|bytes| Compressed::parse(bytes)).collect();
    let xs: Vec<_> = parsed.iter().map(|parsed| parsed.as_ref().map_or(Element::ZERO, |parsed| parsed.x)).collect();
    let Solved { mapped, ys } = solve::<L, D>(&us, &xs);

    let point = |(parsed, y): (Option<Compressed<D>>, Option<Element<D>>)| Some(parsed?.with_root(y?));
    let halves: Vec<_> = mapped.iter().collect();
    Lifted {
        points: parsed.into_iter().zip(ys).map(point).collect(),
        hashes: sums::<L, D>(&halves.chunks(2).collect::<Vec<_>>(), 0),
    }
}

/// RFC 9380's `hash_to_field`: the two elements that a message's hash is made from.
fn hash_to_field<const D: usize>(message: &[u8], tag: &[u8]) -> [Element<D>; 2] {
    let mut uniform = [[[0u8; 64]; D]; 2];
    let bytes = uniform.as_flattened_mut().as_flattened_mut();
    // SAFETY: each pointer and length are those of a slice.
    unsafe {
        blst::blst_expand_message_xmd(
            bytes.as_mut_ptr(),
            bytes.len(),
            message.as_ptr(),
            message.len(),
            tag.as_ptr(),
            tag.len(),
        )
    };
    uniform.each_ref().map(|parts| Element::from_integers(parts.each_ref().map(|part| &part[..])))
}

/// A canonical encoding other than infinity's.
struct Compressed<const D: usize> {
    x: Element<D>,
    has_large_y: bool,
}

impl<const D: usize> Compressed<D> {
    /// The bytes are x, big-endian and imaginary part first, under three flags: compressed, infinity, large.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let (parts, []) = bytes.as_chunks() else { return None };
        let mut parts: [[u8; 48]; D] = parts.try_into().ok()?;
        let has_large_y = match parts[0][0] >> 5 {
            0b100 => false,
            0b101 => true,
            _ => return None,
        };
        parts[0][0] &= 0x1f;
        parts.reverse();
        Some(Self { x: Element::from_canonical(&parts)?, has_large_y })
    }

    fn with_root(&self, y: Element<D>) -> Point<D> {
        Point([self.x, y]).negated_if(y.is_large() != self.has_large_y)
    }
}

/// What [`solve`] finds.
pub struct Solved<const D: usize> {
    /// RFC 9380's `map_to_curve` of each u.
    pub mapped: Vec<Point<D>>,
    /// A y for each x that has one.
    pub ys: Vec<Option<Element<D>>>,
}

pub fn solve<L: Lanes, const D: usize>(us: &[Element<D>], xs: &[Element<D>]) -> Solved<D> {
    let inputs = [us, xs].concat();
    let mut vectors: Vec<_> = inputs.chunks(L::WIDTH).map(|inputs| Field::<L, D>::load(spread(inputs))).collect();
    let map = Map::start(&mut vectors, us.len());

    let mut squares: Vec<_> = vectors.iter().enumerate().map(|(at, x)| map.right_side(at, x)).collect();
    let norms: Vec<_> = squares.iter().map(Field::norm).collect();
    let mut norm_roots = real_roots(&norms);
    for at in 0..map.vectors.len() {
        let not_square = !norm_roots[at].square().equals(&norms[at]);
        map.take_second_candidate(at, not_square, &mut vectors[at], &mut norm_roots[at]);
        squares[at] = map.right_side(at, &vectors[at]);
    }
    let roots = roots(&squares, &norm_roots);

    let mut ys = Vec::with_capacity(inputs.len() + L::WIDTH);
    for (at, (root, square)) in roots.iter().zip(&squares).enumerate() {
        // The map's second candidate is a square whenever its first is not, so only the others are tested.
        let is_all_mapped = (at + 1) * L::WIDTH <= us.len();
        let is_root = if is_all_mapped { Mask::MAX } else { root.square().equals(square) };
        ys.extend(root.store().zip(lanes_of::<L>(is_root)).map(|(y, is_root)| is_root.then_some(y)));
    }

    // y must be odd exactly if u is. Negating commutes with the isogeny, so it can come last.
    let mut mapped = isogeny(&vectors[..map.vectors.len()], &roots);
    mapped.truncate(us.len());
    for ((point, u), y) in mapped.iter_mut().zip(us).zip(&ys) {
        *point = point.negated_if(y.is_some_and(|y| y.is_odd()) != u.is_odd());
    }
    Solved { mapped, ys: ys[us.len()..inputs.len()].to_vec() }
}

/// Simplified SWU in progress.
struct Map<L, const D: usize> {
    vectors: Vec<MapVector<L, D>>,
    curve_b: Field<L, D>,
    a: Field<L, D>,
    b: Field<L, D>,
    root_of_minus_z_cubed: Fp<L>,
}

struct MapVector<L, const D: usize> {
    /// The lanes that are being mapped.
    lanes: Mask,
    norm_of_u: Fp<L>,
    /// Z·u²
    t: Field<L, D>,
}

impl<L: Lanes, const D: usize> Map<L, D> {
    /// Replaces each of the first `count` values, u, by its first candidate for x. That is −B/A·(1 + 1/(t² + t)), or
    /// B/(Z·A) if t² + t is zero.
    fn start(values: &mut [Field<L, D>], count: usize) -> Self {
        let suite = Suite::<D>::get();
        let z = Field::splat(&suite.z);
        let minus_inverse_z = Field::splat(&suite.minus_inverse_z);
        let minus_b_over_a = Field::splat(&suite.minus_b_over_a);

        let mut vectors = Vec::new();
        for (at, u) in values[..count.div_ceil(L::WIDTH)].iter().enumerate() {
            let lanes = lanes_below(count - at * L::WIDTH);
            vectors.push(MapVector { lanes, norm_of_u: u.norm(), t: u.square().mul(&z) });
        }
        let mut inverses: Vec<_> = vectors.iter().map(|vector| vector.t.square().plus(&vector.t)).collect();
        let zeros = Field::invert_all(&mut inverses);
        for (at, vector) in vectors.iter().enumerate() {
            let factor = Field::select(zeros[at], &minus_inverse_z, &inverses[at].plus(&Field::one()));
            values[at].copy_lanes(vector.lanes, &factor.mul(&minus_b_over_a));
        }
        Self {
            vectors,
            curve_b: Field::splat(&Element::CURVE_B),
            a: Field::splat(&suite.a),
            b: Field::splat(&suite.b),
            root_of_minus_z_cubed: Fp::splat(&suite.root_of_minus_z_cubed),
        }
    }

    /// What y² is for this x: on the map's curve in the lanes that are being mapped, and on ours in the others.
    fn right_side(&self, at: usize, x: &Field<L, D>) -> Field<L, D> {
        let lanes = self.vectors.get(at).map_or(0, |vector| vector.lanes);
        let a = Field::select(lanes, &self.a, &Field::zero());
        let b = Field::select(lanes, &self.b, &self.curve_b);
        x.square().plus(&a).mul(x).plus(&b)
    }

    /// The second candidate is t·x, and its right side is t³ times the first. So its norm is N(Z)³·N(u)⁶ times the first
    /// norm, whose negative has the root that was found.
    fn take_second_candidate(&self, at: usize, not_square: Mask, x: &mut Field<L, D>, norm_root: &mut Fp<L>) {
        let MapVector { lanes, norm_of_u, t } = &self.vectors[at];
        let factor = norm_of_u.square().mul(norm_of_u).mul(&self.root_of_minus_z_cubed);
        norm_root.copy_lanes(lanes & not_square, &factor.mul(norm_root));
        x.copy_lanes(lanes & not_square, &t.mul(x));
    }
}

/// Maps each lane's point from the map's curve to ours. A point of the kernel gives zeros, which stand for infinity.
fn isogeny<L: Lanes, const D: usize>(xs: &[Field<L, D>], ys: &[Field<L, D>]) -> Vec<Point<D>> {
    let suite = Suite::<D>::get();
    let mut inverses = evaluate(suite.kernel, xs);
    Field::invert_all(&mut inverses);
    let x_numerators = evaluate(suite.x_numerator, xs);
    let y_numerators = evaluate(suite.y_numerator, xs);

    let mut points = Vec::with_capacity(xs.len() * L::WIDTH);
    for (at, inverse) in inverses.iter().enumerate() {
        let squared = inverse.square();
        let x = x_numerators[at].mul(&squared);
        let y = y_numerators[at].mul(&squared).mul(&inverse.mul(&ys[at]));
        points.extend(x.store().zip(y.store()).map(|(x, y)| Point([x, y])));
    }
    points
}

/// A polynomial's value at each x, by Horner's rule.
fn evaluate<L: Lanes, const D: usize>(coefficients: &[Element<D>], xs: &[Field<L, D>]) -> Vec<Field<L, D>> {
    let mut values = vec![Field::splat(&coefficients[0]); xs.len()];
    for coefficient in &coefficients[1..] {
        let coefficient = Field::splat(coefficient);
        for (value, x) in values.iter_mut().zip(xs) {
            *value = value.mul(x).plus(&coefficient);
        }
    }
    values
}
