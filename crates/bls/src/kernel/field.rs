//! Fp and Fp2 in the lanes. Their types say how far a value is reduced, so only a carried one can be multiplied.
//!
//! The length of a sum is not in its type. Where it is long, a comment gives it, and the portable lanes check it.

use std::ops::{Add, Deref, Neg, Sub};

use super::{
    Element,
    lanes::{Lanes, MAX_WIDTH, Mask, PerLane, Words},
    limbs::{self, Limbs, RADIX_GAP},
    montgomery,
};

/// A sum of at most 128 reduced values, with signs, uncarried: its limbs are at most 2^60 and its parts at most 2^8·p,
/// either way. Adding is all that it is good for.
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

#[inline(always)]
fn copy_lanes<L: Lanes, const D: usize>(parts: &mut [Limbs<L>; D], mask: Mask, others: &[Limbs<L>; D]) {
    for (limb, &other) in parts.as_flattened_mut().iter_mut().zip(others.as_flattened()) {
        *limb = L::select(mask, other, *limb);
    }
}

#[inline(always)]
fn permute<L: Lanes, const D: usize>(mut parts: [Limbs<L>; D], sources: PerLane<u64>) -> [Limbs<L>; D] {
    let sources = L::from_values(sources);
    for limb in parts.as_flattened_mut() {
        *limb = limb.permute(sources);
    }
    parts
}

impl<L: Lanes, const D: usize> Factor<L, D> {
    #[inline(always)]
    pub fn mul(&self, other: &Self) -> Field<L, D> {
        let mut product = Field::zero();
        product.set_product(self, other);
        product
    }

    #[inline(always)]
    pub fn square(&self) -> Field<L, D> {
        let mut square = Field::zero();
        square.set_square(self);
        square
    }

    /// The product with an element of Fp.
    #[inline(always)]
    pub fn scale(&self, factor: &Factor<L, 1>) -> Field<L, D> {
        let mut product = Field::zero();
        product.set_scaled(self, factor);
        product
    }

    #[inline(always)]
    pub fn limbs(&self) -> &[Limbs<L>; D] {
        &self.0
    }

    /// The norm of an element of Fp2. The element's inverse is its conjugate over this.
    #[inline(always)]
    pub fn complex_norm(&self) -> Fp<L> {
        let mut norm = Fp::zero();
        montgomery::norm(&mut norm.0.0[0], parts(&self.0));
        norm
    }

    /// The value in Fp that must be inverted to invert this one: itself in Fp, and its norm in Fp2.
    #[inline(always)]
    pub fn denominator(&self) -> Factor<L, 1> {
        if D == 1 { Factor([self.0[0]]) } else { self.complex_norm().0 }
    }

    #[inline(always)]
    pub fn reduce(&self) -> Field<L, D> {
        Loose(self.0).reduce()
    }

    /// Takes the lanes of `mask` from `other`.
    #[inline(always)]
    pub fn copy_lanes(&mut self, mask: Mask, other: &Self) {
        copy_lanes(&mut self.0, mask, &other.0);
    }

    /// Gives each lane the value of the lane that `sources` names for it.
    #[inline(always)]
    pub fn permute(&self, sources: PerLane<u64>) -> Self {
        Self(permute(self.0, sources))
    }
}

impl<L: Lanes, const D: usize> Field<L, D> {
    #[inline(always)]
    fn new(parts: [Limbs<L>; D]) -> Self {
        Self(Factor(parts))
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

    /// The value with these parts. In Fp only the first counts.
    #[inline(always)]
    pub fn from_parts(parts: &[&Fp<L>]) -> Self {
        let mut value = Self::zero();
        for (limbs, part) in value.0.0.iter_mut().zip(parts) {
            *limbs = part.0.0[0];
        }
        value
    }

    #[inline(always)]
    pub fn part(&self, at: usize) -> Fp<L> {
        Fp::new([self.0.0[at]])
    }

    /// The value itself in Fp, and its norm in Fp2. The value is a square exactly if this is.
    pub fn norm(&self) -> Fp<L> {
        if D == 1 { self.part(0) } else { self.complex_norm() }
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

    /// Becomes the product of two values, of which one is in Fp and the other in this field.
    #[inline(always)]
    pub fn set_scaled<const A: usize, const B: usize>(&mut self, a: &Factor<L, A>, b: &Factor<L, B>) {
        const { assert!(A * B == D) };
        for (at, part) in self.0.0.iter_mut().enumerate() {
            montgomery::real_mul(part, &a.0[at % A], &b.0[at % B]);
        }
    }

    /// Becomes the product of `a`, `b` and 2^16, the square root of what [raw](Field::load_raw) values lack.
    ///
    /// The shifted factor is below 2^26·p and the other below 2p, so the product is below 2^28·p² even in Fp2.
    #[inline(always)]
    pub fn set_shifted_product(&mut self, a: &Self, b: Loose<L, D>) {
        let mut shifted = b.carry();
        for part in &mut shifted.0 {
            *part = limbs::shift_left(*part, RADIX_GAP / 2);
        }
        self.set_product(a, &shifted);
    }

    /// Reads blst's words as they are, which is cheap and gives the values at [`Scale::RAW`](super::scale::Scale::RAW).
    /// It gives the lanes that are zero.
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
            // Each part is below 2^32·p, which `reduce` takes though it is past the bound of a sum.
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

    /// The reduced sum, for code that is not `outlined`.
    pub fn plus(&self, other: &Self) -> Self {
        outlined!((self + other).reduce())
    }

    /// The reduced negative, for code that is not `outlined`.
    pub fn negated(&self) -> Self {
        outlined!((-self.loose()).reduce())
    }

    /// Takes the lanes of `mask` from `other`.
    pub fn copy_lanes(&mut self, mask: Mask, other: &Self) {
        outlined!(self.0.copy_lanes(mask, other));
    }

    /// `set` in the lanes of `mask`, and `clear` in the others.
    pub fn select(mask: Mask, set: &Self, clear: &Self) -> Self {
        let mut chosen = *clear;
        chosen.copy_lanes(mask, set);
        chosen
    }

    /// Gives each lane the value of the lane that `sources` names for it.
    #[inline(always)]
    pub fn permute(&self, sources: PerLane<u64>) -> Self {
        Self(self.0.permute(sources))
    }

    /// Gives each lane the value that its own source has in `source_lane`.
    pub fn from_lanes(sources: PerLane<&Self>, source_lane: usize) -> Self {
        outlined!({
            let mut value = sources[0].permute([source_lane as u64; MAX_WIDTH]);
            for (lane, source) in sources.iter().enumerate().take(L::WIDTH).skip(1) {
                value.0.copy_lanes(1 << lane, &source.permute([source_lane as u64; MAX_WIDTH]));
            }
            value
        })
    }

    /// Takes one lane from a lane of `source`.
    #[inline(always)]
    pub fn set_lane(&mut self, lane: usize, source: &Self, source_lane: usize) {
        for (limb, from) in self.0.0.as_flattened_mut().iter_mut().zip(source.0.0.as_flattened()) {
            let from: &[u64] = bytemuck::cast_slice(std::slice::from_ref(from));
            bytemuck::cast_slice_mut(std::slice::from_mut(limb))[lane] = from[source_lane];
        }
    }

    #[inline(always)]
    pub fn loose(&self) -> Loose<L, D> {
        Loose(self.0.0)
    }
}

impl<L: Lanes> Factor<L, 2> {
    /// The real part, the imaginary part and their sum, whose products make up [Karatsuba's](super::wide::Wide::karatsuba).
    /// The sum is good only for moving between lanes and multiplying.
    #[inline(always)]
    pub fn karatsuba_terms(&self) -> [Factor<L, 1>; 3] {
        [Factor([self.0[0]]), Factor([self.0[1]]), Factor([montgomery::sum_of_parts(&self.0)])]
    }
}

impl<L: Lanes> Factor<L, 1> {
    /// Becomes a product. Unlike [`Field::set_product`], this lets products and other factors share a list.
    #[inline(always)]
    pub fn set_product(&mut self, a: &Self, b: &Self) {
        montgomery::real_mul(&mut self.0[0], &a.0[0], &b.0[0]);
    }

    /// Only for a value that is a product, or was copied from a reduced one.
    pub fn assume_reduced(self) -> Fp<L> {
        Field(self)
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
    /// Adds 2^9·p, which takes each part into (0, 2^10·p), and carries.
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
    pub fn limbs(&self) -> &[Limbs<L>; D] {
        &self.0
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

    /// In Fp2, the product with ξ = 1 + i, which counts as twice as many terms. In Fp, the value itself. Either way it is
    /// the product with a quarter of the b in the curve's equation y² = x³ + b.
    #[inline(always)]
    pub fn times_xi(self) -> Self {
        if D == 1 { self } else { Self(*parts(&limbs::times_xi(*parts(&self.0)))) }
    }

    /// `set` in the lanes of `mask`, and `clear` in the others.
    #[inline(always)]
    pub fn select(mask: Mask, set: Self, mut clear: Self) -> Self {
        copy_lanes(&mut clear.0, mask, &set.0);
        clear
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
                let mut result: Loose<L, D> = self.into();
                let other: Loose<L, D> = other.into();
                for (part, other) in result.0.iter_mut().zip(&other.0) {
                    *part = limbs::$method(*part, other);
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
