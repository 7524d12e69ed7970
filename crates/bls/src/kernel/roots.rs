//! Square roots in Fp and Fp2, and the decompression of points. Half of all verification time is spent here.

use std::{mem::swap, sync::LazyLock};

use super::{
    Compressed, Element, Point,
    field::{Field, Fp, Fp2},
    lanes::{Lanes, lanes_of, spread},
    limbs::MODULUS,
};

const WINDOW: usize = 5;

/// (p − 3)/4 as sliding windows, highest first: how many times to square, then which odd power to multiply by.
static WINDOWS: LazyLock<Vec<(usize, Option<usize>)>> = LazyLock::new(|| {
    // p is 3 modulo 4, so the exponent is p without its two lowest bits.
    let bits: Vec<usize> = (2..381).rev().map(|bit| (MODULUS[bit / 64] >> (bit % 64) & 1) as usize).collect();
    let (mut rest, mut windows) = (&bits[..], Vec::new());
    while let Some(start) = rest.iter().position(|&bit| bit == 1) {
        let end = (start..rest.len().min(start + WINDOW)).rfind(|&at| rest[at] == 1).unwrap_or(start) + 1;
        windows.push((end, Some(rest[..end].iter().fold(0, |value, bit| 2 * value + bit))));
        rest = &rest[end..];
    }
    windows.push((rest.len(), None));
    windows
});

/// Raises one or two values to the power (p − 3)/4. Working on two in turn hides the latency of the carries.
fn power<L: Lanes>(bases: &[Fp<L>]) -> Vec<Fp<L>> {
    let odd_powers = |base: &Fp<L>| {
        let (square, mut powers) = (base.square(), vec![*base; 1 << (WINDOW - 1)]);
        (1..powers.len()).for_each(|at| powers[at] = powers[at - 1].mul(&square));
        powers
    };
    let odd_powers: Vec<Vec<_>> = bases.iter().map(odd_powers).collect();
    let mut results: Vec<_> = odd_powers.iter().map(|powers| powers[WINDOWS[0].1.unwrap_or_default() / 2]).collect();
    let mut spares = results.clone();
    for &(squarings, odd) in &WINDOWS[1..] {
        for _ in 0..squarings {
            spares.iter_mut().zip(&results).for_each(|(square, result)| square.set_square(result));
            swap(&mut results, &mut spares);
        }
        if let Some(odd) = odd {
            let factors = results.iter().zip(&odd_powers);
            spares.iter_mut().zip(factors).for_each(|(product, (a, powers))| product.set_product(a, &powers[odd / 2]));
            swap(&mut results, &mut spares);
        }
    }
    results
}

/// For each a, e = a^((p − 3)/4). Then a·e is a square root of a or of −a, and its inverse is e or −e.
fn inverse_roots<L: Lanes>(values: &[Fp<L>]) -> Vec<Fp<L>> {
    values.chunks(2).flat_map(power).collect()
}

/// A square root of each value or, where it has none, of its negative.
pub fn real_roots<L: Lanes>(values: &[Fp<L>]) -> Vec<Fp<L>> {
    inverse_roots(values).iter().zip(values).map(|(inverse, value)| inverse.mul(value)).collect()
}

/// A square root of each value, given one of its norm. The result is arbitrary where the value is not a square.
pub fn complex_roots<L: Lanes>(values: &[Fp2<L>], norm_roots: &[Fp<L>]) -> Vec<Fp2<L>> {
    static HALF: LazyLock<Element<1>> = LazyLock::new(|| Element::small([2]).inverse());
    let half = Fp::splat(&HALF);
    // For a + bi with norm n², d = (a + n)/2 is the square of the root's real part or minus that of its imaginary
    // part, and the other part is b over twice that one. If d is zero then so is b, and (a − n)/2 = a serves.
    let halved = |(value, norm_root): (&Fp2<L>, &Fp<L>)| {
        let d = outlined!((&value.part(0) + norm_root).carry().mul(&half));
        Fp::select(d.is_zero(), &value.part(0), &d)
    };
    let halves: Vec<_> = values.iter().zip(norm_roots).map(halved).collect();
    let finish = |((value, d), inverse): ((&Fp2<L>, &Fp<L>), &Fp<L>)| {
        let (root, other) = (d.mul(inverse), value.part(1).mul(&half).mul(inverse));
        let negated = outlined!((-other.loose()).reduce());
        Fp2::select(root.square().equals(d), &Fp2::from_parts([&root, &other]), &Fp2::from_parts([&negated, &root]))
    };
    values.iter().zip(&halves).zip(&inverse_roots(&halves)).map(finish).collect()
}

/// A square root of each value that has one.
fn roots<L: Lanes, const D: usize>(values: &[Field<L, D>]) -> Vec<Field<L, D>> {
    fn recast<L: Lanes, const FROM: usize, const TO: usize>(values: &[Field<L, FROM>]) -> Vec<Field<L, TO>> {
        let recast = |value: &Field<L, FROM>| Field::from_parts(std::array::from_fn(|at| value.part(at)).each_ref());
        values.iter().map(recast).collect()
    }
    if D == 1 {
        return recast(&real_roots::<L>(&recast(values)));
    }
    let norms: Vec<_> = values.iter().map(|value| value.norm()).collect();
    recast(&complex_roots(&recast(values), &real_roots(&norms)))
}

/// The x coordinate, and whether y is large, of a canonical encoding other than infinity's.
fn parse<const D: usize>(encoded: &Compressed<D>) -> Option<(Element<D>, bool)> {
    let (flags, mut parts) = (encoded[0][0] >> 5, *encoded);
    parts[0][0] &= 0x1f;
    parts.reverse();
    // From the highest bit: compressed, infinity, large.
    Element::from_canonical(&parts).filter(|_| flags >> 1 == 0b10).map(|x| (x, flags & 1 == 1))
}

pub fn decompress<L: Lanes, const D: usize>(encoded: &[Compressed<D>]) -> Vec<Option<Point<D>>> {
    let parsed: Vec<_> = encoded.iter().map(parse).collect();
    // The curves are y² = x³ + 4 and y² = x³ + 4 + 4i.
    let b = Field::<L, D>::splat(&Element::small([4; D]));
    let right_side = |chunk: &[Option<(Element<D>, bool)>]| {
        let x = Field::load(spread(chunk).map(|parsed| parsed.as_ref().map_or(&Element::ZERO, |(x, _)| x)));
        outlined!((&x.square().mul(&x) + &b).reduce())
    };
    let squares: Vec<_> = parsed.chunks(L::WIDTH).map(right_side).collect();
    let roots = roots(&squares);
    let checked = |(y, square): (&Field<L, D>, _)| y.store().zip(lanes_of::<L>(y.square().equals(square)));
    let point = |(parsed, (y, on_curve)): (Option<(Element<D>, bool)>, (Element<D>, bool))| {
        parsed.filter(|_| on_curve).map(|(x, large)| Point([x, y]).negate_if(y.is_large() != large))
    };
    parsed.into_iter().zip(roots.iter().zip(&squares).flat_map(checked)).map(point).collect()
}
