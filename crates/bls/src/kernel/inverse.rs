//! Many inverses for the price of one inversion and three products each (Montgomery's trick).

use super::{
    Element,
    field::{Factor, Field, Fp, Loose},
    lanes::{Lanes, Mask, spread},
};

/// Multiplies values in pairs up to one root, inverts that, and on the way down multiplies each pair's inverse by both
/// of its values. Unlike a running product, a tree leaves neighbouring products independent of each other.
///
/// If the root has no inverse, it leaves the values as they were and gives false.
#[inline(always)]
pub fn invert_by_tree<T: Copy>(
    nodes: &mut Vec<T>,
    multiply: impl Fn(&mut T, &T, &T),
    invert: impl Fn(&T) -> Option<T>,
) -> bool {
    let Some(pairs) = nodes.len().checked_sub(1) else { return true };
    let mut spare = nodes[0];
    nodes.reserve_exact(pairs);
    for at in 0..pairs {
        multiply(&mut spare, &nodes[2 * at], &nodes[2 * at + 1]);
        nodes.push(spare);
    }
    let root = invert(&nodes[2 * pairs]);
    if let Some(root) = root {
        nodes[2 * pairs] = root;
        for at in (0..pairs).rev() {
            let [left, right, inverse] =
                nodes.get_disjoint_mut([2 * at, 2 * at + 1, pairs + 1 + at]).expect("a parent follows its children");
            multiply(&mut spare, inverse, left);
            multiply(left, inverse, right);
            *right = spare;
        }
    }
    nodes.truncate(pairs + 1);
    root.is_some()
}

/// What [`divide_by_all`] finds.
pub struct Quotients<L> {
    pub values: Vec<Fp<L>>,
    /// For each value, the lanes in which the denominator is zero. It counted as one there.
    pub zeros: Vec<Mask>,
}

/// `numerator` over each denominator.
pub fn divide_by_all<L: Lanes>(numerator: &Element<1>, mut denominators: Vec<Factor<L, 1>>) -> Quotients<L> {
    let mut zeros = vec![0; denominators.len()];
    if !try_to_divide(numerator, &mut denominators) {
        // One zero spoils its whole lane. They are rare, so only now is each value looked at.
        let one = Fp::one();
        for (denominator, zeros) in denominators.iter_mut().zip(&mut zeros) {
            *zeros = outlined!(denominator.reduce()).is_zero();
            outlined!(denominator.copy_lanes(*zeros, &one));
        }
        try_to_divide(numerator, &mut denominators);
    }
    Quotients { values: denominators.into_iter().map(Factor::assume_reduced).collect(), zeros }
}

/// Replaces each value by a reduced quotient, unless one is zero.
fn try_to_divide<L: Lanes>(numerator: &Element<1>, values: &mut Vec<Factor<L, 1>>) -> bool {
    let divide_root = |root: &Factor<L, 1>| {
        let mut lanes = Vec::with_capacity(2 * L::WIDTH);
        lanes.extend(outlined!(root.reduce()).store());
        let divide = |product: &Element<1>| (!product.is_zero()).then(|| &product.inverse() * numerator);
        let has_inverses = invert_by_tree(&mut lanes, |product, a, b| *product = a * b, divide);
        has_inverses.then(|| *Fp::load(spread(&lanes)))
    };
    outlined!(invert_by_tree(
        values,
        #[inline(always)]
        |product, a, b| product.set_product(a, b),
        divide_root,
    ))
}

impl<L: Lanes, const D: usize> Field<L, D> {
    /// Becomes the inverse of `value`, given that of its [denominator](Factor::denominator).
    #[inline(always)]
    pub fn set_inverse(&mut self, value: Loose<L, D>, inverse_of_denominator: &Fp<L>) {
        if D == 1 {
            *self = Self::from_parts(&[inverse_of_denominator]);
        } else {
            self.set_scaled(&value.conjugate().carry(), inverse_of_denominator);
        }
    }

    /// Inverts values. Zero stays zero, and those lanes are given.
    pub fn invert_all(values: &mut [Self]) -> Vec<Mask> {
        let denominators = values.iter().map(|value| value.denominator()).collect();
        let inverses = divide_by_all(&Element::ONE, denominators);
        for ((value, inverse), &zeros) in values.iter_mut().zip(&inverses.values).zip(&inverses.zeros) {
            outlined!(value.set_inverse(value.loose(), inverse));
            if zeros != 0 {
                value.copy_lanes(zeros, &Self::zero());
            }
        }
        inverses.zeros
    }
}
