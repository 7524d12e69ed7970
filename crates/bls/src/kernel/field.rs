//! Fp and Fp2 in the lanes. Their types say how far a value is reduced, so only a carried one can be multiplied.

use std::ops::{Add, Deref, Neg, Sub};

use super::{
    Element,
    element::invert_by_tree,
    lanes::{Lanes, MAX_WIDTH, Mask, PerLane, Words, spread},
    limbs::{self, Limbs, RADIX_GAP},
    montgomery,
};

/// A sum of at most 128 reduced values, with signs, uncarried. Adding is all that it is good for.
#[derive(Clone, Copy)]
pub struct Loose<L, const D: usize>([Limbs<L>; D]);

/// A value that can be multiplied: each part is carried and in [0, 2^10·p).
#[derive(Clone, Copy)]
pub struct Factor<L, const D: usize>([Limbs<L>; D]);

/// A reduced value: each part is carried and in [0, 2p).
#[derive(Clone, Copy)]
pub struct Field<L, const D: usize>(Factor<L, D>);

pub type Fp<L> = Field<L, 1>;
pub type Fp2<L> = Field<L, 2>;

impl<L, const D: usize> Deref for Field<L, D> {
    type Target = Factor<L, D>;

    #[inline(always)]
    fn deref(&self) -> &Factor<L, D> {
        &self.0
    }
}

/// Views `D` parts as `N`, where the caller has tested that the two are equal.
#[inline(always)]
pub fn parts<T, const D: usize, const N: usize>(parts: &[T; D]) -> &[T; N] {
    parts.as_slice().try_into().expect("the degree was tested")
}

/// Defines an operation that returns its result by the one that writes it in place.
macro_rules! returning {
    ($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty)?) by $in_place:ident) => {
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(&self $(, $argument: $type)?) -> Field<L, D> {
            let mut result = Field::zero();
            result.$in_place(self $(, $argument)?);
            result
        }
    };
}

impl<L: Lanes, const D: usize> Factor<L, D> {
    returning!(mul(other: &Self) by set_product);
    returning!(square() by set_square);
    returning!(
        /// The product with an element of Fp.
        scale(factor: &Factor<L, 1>) by set_scaled
    );

    #[inline(always)]
    pub fn limbs(&self) -> &[Limbs<L>; D] {
        &self.0
    }

    /// The norm of an element of Fp2. The element's inverse is its conjugate over this.
    #[inline(always)]
    pub fn norm(&self) -> Fp<L> {
        let mut norm = Fp::zero();
        montgomery::norm(&mut norm.0.0[0], parts(&self.0));
        norm
    }

    /// The value that [`Factor::invert_all`] must invert for this one: itself in Fp, and its norm in Fp2.
    #[inline(always)]
    pub fn denominator(&self) -> Factor<L, 1> {
        if D == 1 { Factor([self.0[0]]) } else { self.norm().0 }
    }

    /// Takes the lanes of `mask` from `other`.
    #[inline(always)]
    pub fn copy_lanes(&mut self, mask: Mask, other: &Self) {
        outlined!(for (limb, &other) in self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()) {
            *limb = L::select(mask, other, *limb);
        })
    }
}

impl<L: Lanes> Factor<L, 1> {
    /// `numerator` over each value, with one inversion for them all, and each value's lanes that are zero. A zero would
    /// spoil the others, so it is inverted as if it were one, in a second pass.
    pub fn invert_all(mut values: Vec<Self>, numerator: &Element<1>) -> (Vec<Fp<L>>, Vec<Mask>) {
        let reduced = |value: &Self| outlined!(Loose(value.0).reduce());
        let invert = |root: &Self| {
            let mut lanes = Vec::with_capacity(2 * L::WIDTH);
            lanes.extend(reduced(root).store());
            (!lanes.iter().any(Element::is_zero)).then(|| {
                Element::invert_all(&mut lanes);
                lanes.iter_mut().for_each(|inverse| *inverse = &*inverse * numerator);
                Fp::load(spread(&lanes)).0
            })
        };
        let try_all = |values: &mut Vec<Self>| {
            outlined!(invert_by_tree(
                values,
                #[inline(always)]
                |product, a, b| montgomery::real_mul(&mut product.0[0], &a.0[0], &b.0[0]),
                invert,
            ))
        };
        let mut zeros = vec![0; values.len()];
        if !try_all(&mut values) {
            for (value, zeros) in values.iter_mut().zip(&mut zeros) {
                *zeros = reduced(value).is_zero();
                value.copy_lanes(*zeros, &Fp::one());
            }
            try_all(&mut values);
        }
        // Each is a product, or the root's inverse.
        (values.into_iter().map(Field).collect(), zeros)
    }
}

impl<L: Lanes, const D: usize> Field<L, D> {
    #[inline(always)]
    fn new(parts: [Limbs<L>; D]) -> Self {
        Self(Factor(parts))
    }

    #[inline(always)]
    pub fn from_parts(parts: [&Fp<L>; D]) -> Self {
        Self::new(parts.map(|part| part.0.0[0]))
    }

    #[inline(always)]
    pub fn part(&self, at: usize) -> Fp<L> {
        Fp::new([self.0.0[at]])
    }

    /// Whoever writes to these must leave them reduced.
    #[inline(always)]
    pub fn limbs_mut(&mut self) -> &mut [Limbs<L>; D] {
        &mut self.0.0
    }

    #[inline(always)]
    pub fn set_product(&mut self, a: &Factor<L, D>, b: &Factor<L, D>) {
        if D == 1 { montgomery::real_mul(&mut self.0.0[0], &a.0[0], &b.0[0]) } else { a.wide_mul(b).reduce_into(self) }
    }

    #[inline(always)]
    pub fn set_square(&mut self, a: &Factor<L, D>) {
        if D == 1 { montgomery::real_square(&mut self.0.0[0], &a.0[0]) } else { a.wide_square().reduce_into(self) }
    }

    #[inline(always)]
    pub fn set_scaled(&mut self, a: &Factor<L, D>, factor: &Factor<L, 1>) {
        for at in 0..D {
            montgomery::real_mul(&mut self.0.0[at], &a.0[at], &factor.0[0]);
        }
    }

    /// Becomes the product of `a`, `b` and 2^16, the square root of what [raw](Field::load_raw) values lack.
    #[inline(always)]
    pub fn set_shifted_product(&mut self, a: &Self, b: Loose<L, D>) {
        let mut shifted = b.carry();
        for part in &mut shifted.0 {
            *part = limbs::shift_left(*part, RADIX_GAP / 2);
        }
        self.set_product(a, &shifted);
    }

    #[inline(always)]
    pub fn zero() -> Self {
        Self::new([limbs::zeros(); D])
    }

    pub fn one() -> Self {
        let mut one = Self::zero();
        one.0.0[0] = limbs::ONE.map(L::splat);
        one
    }

    /// Reads blst's words as they are, which is cheap and gives the values divided by 2^32. It gives the lanes that are
    /// zero.
    #[inline(always)]
    pub fn load_raw(&mut self, values: PerLane<&Element<D>>) -> Mask {
        unpack::<L, D, 0>(&mut self.0.0, values);
        limbs::are_zero(self.0.0.as_flattened())
    }

    /// Undoes [`Field::load_raw`], part by part.
    #[inline(always)]
    pub fn store_raw(&self, at: usize) -> PerLane<Words> {
        let part = &self.0.0[at];
        outlined!(limbs::pack::<L, 0>(part))
    }

    pub fn load(values: PerLane<&Element<D>>) -> Self {
        outlined!({
            let mut shifted = Loose([limbs::zeros(); D]);
            unpack::<L, D, RADIX_GAP>(&mut shifted.0, values);
            shifted.reduce()
        })
    }

    pub fn splat(value: &Element<D>) -> Self {
        Self::load([value; MAX_WIDTH])
    }

    pub fn store(&self) -> impl Iterator<Item = Element<D>> + use<L, D> {
        let parts = self.0.0.each_ref().map(|part| outlined!(limbs::pack::<L, RADIX_GAP>(part)));
        (0..L::WIDTH).map(move |lane| Element(std::array::from_fn(|at| parts[at][lane])))
    }

    pub fn is_zero(&self) -> Mask {
        self.0.0.iter().fold(Mask::MAX, |all, part| all & outlined!(limbs::is_zero(part)))
    }

    pub fn equals(&self, other: &Self) -> Mask {
        outlined!((self - other).reduce()).is_zero()
    }

    /// Takes the lanes of `mask` from `other`.
    #[inline(always)]
    pub fn copy_lanes(&mut self, mask: Mask, other: &Self) {
        self.0.copy_lanes(mask, other);
    }

    /// `set` in the lanes of `mask`, and `clear` in the others.
    pub fn select(mask: Mask, set: &Self, clear: &Self) -> Self {
        let mut chosen = *clear;
        chosen.copy_lanes(mask, set);
        chosen
    }

    #[inline(always)]
    pub fn loose(&self) -> Loose<L, D> {
        Loose(self.0.0)
    }
}

impl<L: Lanes> Fp2<L> {
    /// Inverts values with one inversion for them all. Zero stays zero, and those lanes are given.
    pub fn invert_all(values: &mut [Self]) -> Vec<Mask> {
        let norms = values.iter().map(|value| value.denominator()).collect();
        let (inverses, zeros) = Factor::invert_all(norms, &Element::small([1]));
        outlined!(for (value, inverse) in values.iter_mut().zip(&inverses) {
            value.set_scaled(&value.loose().conjugate().carry(), inverse);
        });
        zeros
    }
}

#[inline(always)]
fn unpack<L: Lanes, const D: usize, const SHIFT: i32>(parts: &mut [Limbs<L>; D], values: PerLane<&Element<D>>) {
    let [a, b, c, d, e, f, g, h] = values;
    for (at, part) in parts.iter_mut().enumerate() {
        *part =
            limbs::unpack::<L, SHIFT>([&a.0[at], &b.0[at], &c.0[at], &d.0[at], &e.0[at], &f.0[at], &g.0[at], &h.0[at]]);
    }
}

impl<L: Lanes, const D: usize> Loose<L, D> {
    #[inline(always)]
    pub fn carry(mut self) -> Factor<L, D> {
        for part in &mut self.0 {
            *part = limbs::carry(limbs::make_positive(*part));
        }
        Factor(self.0)
    }

    /// Costs a sixteenth of a product more than [`Loose::carry`].
    #[inline(always)]
    pub fn reduce(mut self) -> Field<L, D> {
        for part in &mut self.0 {
            *part = limbs::reduce(*part);
        }
        Field::new(self.0)
    }

    #[inline(always)]
    pub fn double(self) -> Self {
        self + self
    }

    #[inline(always)]
    pub fn triple(self) -> Self {
        self + self + self
    }

    #[inline(always)]
    pub fn conjugate(mut self) -> Self {
        if let Some(imaginary) = self.0.get_mut(1) {
            *imaginary = limbs::sub(limbs::zeros(), imaginary);
        }
        self
    }
}

impl<L: Lanes> Loose<L, 2> {
    /// The product with ξ = 1 + i, which counts as twice as many terms.
    #[inline(always)]
    pub fn times_xi(self) -> Self {
        Self(limbs::times_xi(self.0))
    }
}

impl<L: Lanes, const D: usize> From<&Field<L, D>> for Loose<L, D> {
    #[inline(always)]
    fn from(value: &Field<L, D>) -> Self {
        value.loose()
    }
}

macro_rules! operator {
    ($trait:ident, $method:ident, $left:ty) => {
        impl<L: Lanes, const D: usize, T: Into<Loose<L, D>>> $trait<T> for $left {
            type Output = Loose<L, D>;

            #[inline(always)]
            fn $method(self, other: T) -> Loose<L, D> {
                let (mut result, other): (Loose<L, D>, Loose<L, D>) = (self.into(), other.into());
                for at in 0..D {
                    result.0[at] = limbs::$method(result.0[at], &other.0[at]);
                }
                result
            }
        }
    };
}

operator!(Add, add, Loose<L, D>);
operator!(Sub, sub, Loose<L, D>);
operator!(Add, add, &Field<L, D>);
operator!(Sub, sub, &Field<L, D>);

impl<L: Lanes, const D: usize> Neg for Loose<L, D> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self([limbs::zeros(); D]) - self
    }
}
