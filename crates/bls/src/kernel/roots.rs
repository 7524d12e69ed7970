//! Square roots in Fp and Fp2. A third or more of all verification time is spent here.

use super::{
    Element,
    field::{Field, Fp},
    integers::MODULUS,
    lanes::Lanes,
    montgomery::{real_mul_assign, square_repeatedly},
};

/// The most bits of the exponent that one product accounts for.
const WINDOW: usize = 5;

/// p is 3 modulo 4, so the exponent (p − 3)/4 is p without its two lowest bits.
const EXPONENT_BITS: usize = 379;

fn exponent_bit(bit: usize) -> usize {
    (MODULUS[(bit + 2) / 64] >> ((bit + 2) % 64) & 1) as usize
}

/// A run of the exponent's bits that starts and ends with a one.
struct Window {
    lowest_bit: usize,
    value: usize,
}

/// The highest window below the bit `end`.
fn window_below(end: usize) -> Option<Window> {
    let highest_bit = (0..end).rfind(|&bit| exponent_bit(bit) == 1)?;
    let lowest_bit = (highest_bit.saturating_sub(WINDOW - 1)..=highest_bit).find(|&bit| exponent_bit(bit) == 1)?;
    let value = (lowest_bit..=highest_bit).map(|bit| exponent_bit(bit) << (bit - lowest_bit)).sum();
    Some(Window { lowest_bit, value })
}

/// The powers 1, 3, 5 and so on that a window can ask for.
fn odd_powers<L: Lanes>(base: &Fp<L>) -> Vec<Fp<L>> {
    let square = base.square();
    let mut powers = vec![*base; 1 << (WINDOW - 1)];
    for at in 1..powers.len() {
        powers[at] = powers[at - 1].mul(&square);
    }
    powers
}

/// Raises a few values to the power (p − 3)/4, working on them in turn.
fn raise<L: Lanes>(bases: &[Fp<L>], windows: &[Window]) -> Vec<Fp<L>> {
    let tables: Vec<_> = bases.iter().map(odd_powers).collect();
    let first = &windows[0];
    let mut results: Vec<_> = tables.iter().map(|powers| powers[first.value / 2]).collect();
    let mut limbs: Vec<_> = results.iter_mut().map(|result| &mut result.limbs_mut()[0]).collect();
    let mut bits_left = first.lowest_bit;
    for window in &windows[1..] {
        square_repeatedly(&mut limbs, bits_left - window.lowest_bit);
        for (result, powers) in limbs.iter_mut().zip(&tables) {
            real_mul_assign(result, &powers[window.value / 2].limbs()[0]);
        }
        bits_left = window.lowest_bit;
    }
    square_repeatedly(&mut limbs, bits_left);
    results
}

/// For each a, e = a^((p − 3)/4). Then a·e is a square root of a or of −a, and its inverse is e or −e.
fn inverse_roots<L: Lanes>(values: &[Fp<L>]) -> Vec<Fp<L>> {
    let windows: Vec<_> =
        std::iter::successors(window_below(EXPONENT_BITS), |last| window_below(last.lowest_bit)).collect();
    values.chunks(2).flat_map(|bases| raise(bases, &windows)).collect()
}

/// A square root of each value or, where it has none, of its negative.
pub fn real_roots<L: Lanes>(values: &[Fp<L>]) -> Vec<Fp<L>> {
    inverse_roots(values).iter().zip(values).map(|(inverse, value)| inverse.mul(value)).collect()
}

/// A square root of each value, given one of its [norm](Field::norm). It is arbitrary where the value is not a square.
pub fn roots<L: Lanes, const D: usize>(values: &[Field<L, D>], norm_roots: &[Fp<L>]) -> Vec<Field<L, D>> {
    if D == 1 {
        return norm_roots.iter().map(|root| Field::from_parts(&[root])).collect();
    }
    // For a + bi with norm n², d = (a + n)/2 is the square of the root's real part or minus that of its imaginary
    // part, and the other part is b over twice that one. If d is zero then so is b, and (a − n)/2 = a serves.
    let half = Fp::splat(const { &Element::power_of_two(-1) });
    let mut ds = Vec::with_capacity(values.len());
    for (value, norm_root) in values.iter().zip(norm_roots) {
        let real = value.part(0);
        let d = real.plus(norm_root).mul(&half);
        ds.push(Fp::select(d.is_zero(), &real, &d));
    }

    let mut roots = Vec::with_capacity(values.len());
    for ((value, d), inverse) in values.iter().zip(&ds).zip(&inverse_roots(&ds)) {
        let root = d.mul(inverse);
        let other = value.part(D - 1).mul(&half).mul(inverse);
        let if_square = Field::from_parts(&[&root, &other]);
        let otherwise = Field::from_parts(&[&other.negated(), &root]);
        roots.push(Field::select(root.square().equals(d), &if_square, &otherwise));
    }
    roots
}
