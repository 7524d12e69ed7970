//! The seam's operations on blst, one value at a time. Only blst's C functions are called, never its thread pool.

use std::ptr;

use blst::*;

use super::{
    Arithmetic, Chain, Costs, Curve, Element, G1, G2, Group, Layout, Lifted, Pair, Pairing, Point,
    schedule::{Prefetcher, Schedule},
};

/// From this many chains, sharing an inversion at each step beats blst's Jacobian additions.
const SHARING_FROM: usize = 16;

pub fn arithmetic<const K: usize, const S: usize>() -> Arithmetic<Point<K>, Point<S>> {
    // Measured on Zen 3.
    let costs = Costs { pair: [200.0, 200.0], product: 520.0, addition: [0.42, 0.85] };
    Arithmetic { keys: &Blst, signatures: &Blst, pairing: Box::new(Blst), costs }
}

pub struct Blst;

impl<const D: usize> Curve<Point<D>> for Blst {
    fn width(&self) -> usize {
        1
    }

    fn few_points(&self) -> usize {
        2 * SHARING_FROM
    }

    fn lift(&self, compressed: &[&[u8]], messages: &[&[u8]], tag: &[u8]) -> Lifted<Point<D>> {
        let decompress = |bytes: &&[u8]| Point::deserialize(bytes).filter(|point| !point.is_infinity());
        let hashes: Vec<_> = messages.iter().map(|message| Jacobian::hash(message, tag)).collect();
        Lifted { points: compressed.iter().map(decompress).collect(), hashes: Jacobian::to_affine(&hashes) }
    }

    fn in_group(&self, points: &[Point<D>]) -> Vec<bool> {
        // SAFETY: `Point<1>` and `Point<2>` are laid out as blst's affine points.
        let in_group = |point: *const Point<D>| unsafe {
            if D == 1 { blst_p1_affine_in_g1(point.cast()) } else { blst_p2_affine_in_g2(point.cast()) }
        };
        points.iter().map(|point| in_group(point)).collect()
    }

    fn sums(&self, chains: &[Chain<Point<D>>], doublings: usize) -> Vec<Point<D>> {
        if chains.len() < SHARING_FROM {
            let sums: Vec<_> = chains.iter().map(|chain| Jacobian::sum(chain, doublings)).collect();
            return Jacobian::to_affine(&sums);
        }
        let schedule = Schedule::new(chains, 1);
        let mut prefetcher = Prefetcher::new(&schedule);
        let mut all_sums = Vec::with_capacity(chains.len());
        for steps in schedule.groups() {
            let first = all_sums.len();
            all_sums.extend(prefetcher.fetch(&steps[0]).iter().copied());
            let sums = &mut all_sums[first..];
            for step in &steps[1..] {
                for _ in 0..doublings {
                    let copies = sums.to_vec();
                    add_affine(sums, copies.iter());
                }
                add_affine(sums, prefetcher.fetch(step).iter().copied());
            }
        }
        all_sums
    }
}

/// Adds a term to each of the first sums, with one inversion for all.
fn add_affine<'a, const D: usize>(sums: &mut [Point<D>], terms: impl Iterator<Item = &'a Point<D>>) {
    struct Line<'a, const D: usize> {
        sum: &'a mut Point<D>,
        term_x: &'a Element<D>,
        rise: Element<D>,
    }

    let mut lines = Vec::with_capacity(sums.len());
    let mut runs = Vec::with_capacity(2 * sums.len());
    for (sum, term) in sums.iter_mut().zip(terms).filter(|(_, term)| !term.is_infinity()) {
        if sum.is_infinity() {
            *sum = *term;
        } else if sum.x() != term.x() {
            runs.push(term.x() - sum.x());
            lines.push(Line { rise: term.y() - sum.y(), sum, term_x: term.x() });
        } else if sum.y() == term.y() {
            let xx = sum.x().square();
            runs.push(sum.y() + sum.y());
            lines.push(Line { rise: &(&xx + &xx) + &xx, sum, term_x: term.x() });
        } else {
            *sum = *Point::INFINITY;
        }
    }
    Element::invert_all(&mut runs);
    for (Line { sum, term_x, rise }, inverse) in lines.into_iter().zip(&runs) {
        let slope = &rise * inverse;
        let x = &(&slope.square() - sum.x()) - term_x;
        let y = &(&slope * &(sum.x() - &x)) - sum.y();
        *sum = Point([x, y]);
    }
}

/// The point (x/z², y/z³), laid out as `blst_p1` if `D` is 1 and as `blst_p2` if it is 2.
#[repr(C)]
struct Jacobian<const D: usize> {
    x: Element<D>,
    y: Element<D>,
    z: Element<D>,
}

impl<const D: usize> Jacobian<D> {
    const INFINITY: Self = Self { x: Element::ZERO, y: Element::ZERO, z: Element::ZERO };

    fn hash(message: &[u8], tag: &[u8]) -> Self {
        let mut hash = Self::INFINITY;
        let output = &raw mut hash;
        // SAFETY: the output has blst's layout. Each other pointer and length are those of a slice, or null and zero.
        unsafe {
            if D == 1 {
                blst_hash_to_g1(
                    output.cast(),
                    message.as_ptr(),
                    message.len(),
                    tag.as_ptr(),
                    tag.len(),
                    ptr::null(),
                    0,
                );
            } else {
                blst_hash_to_g2(
                    output.cast(),
                    message.as_ptr(),
                    message.len(),
                    tag.as_ptr(),
                    tag.len(),
                    ptr::null(),
                    0,
                );
            }
        }
        hash
    }

    fn sum(chain: Chain<Point<D>>, doublings: usize) -> Self {
        let mut sum = Self::INFINITY;
        let total = &raw mut sum;
        for &point in chain {
            let point = ptr::from_ref(point);
            // SAFETY: both pointers are to live values with blst's layouts, and blst lets the output be an input.
            unsafe {
                if D == 1 {
                    (0..doublings).for_each(|_| blst_p1_double(total.cast(), total.cast()));
                    blst_p1_add_or_double_affine(total.cast(), total.cast(), point.cast());
                } else {
                    (0..doublings).for_each(|_| blst_p2_double(total.cast(), total.cast()));
                    blst_p2_add_or_double_affine(total.cast(), total.cast(), point.cast());
                }
            }
        }
        sum
    }

    fn to_affine(points: &[Self]) -> Vec<Point<D>> {
        let mut inverses: Vec<_> =
            points.iter().map(|point| if point.z.is_zero() { Element::ONE } else { point.z }).collect();
        Element::invert_all(&mut inverses);
        let affine = |(point, inverse): (&Self, &Element<D>)| {
            let squared = inverse.square();
            let finite = Point([&point.x * &squared, &(&point.y * &squared) * inverse]);
            if point.z.is_zero() { *Point::INFINITY } else { finite }
        };
        points.iter().zip(&inverses).map(affine).collect()
    }
}

impl<const K: usize, const S: usize> Pairing<Point<K>, Point<S>> for Blst {
    fn generator(&self) -> Point<K> {
        // SAFETY: constants of blst's, which nothing writes.
        unsafe { if K == 1 { bytemuck::cast(G1::from(BLS12_381_G1)) } else { bytemuck::cast(G2::from(BLS12_381_G2)) } }
    }

    fn best_layout(&self, _: &[&[Pair<Point<K>, Point<S>>]]) -> Layout {
        Layout::SideBySide
    }

    fn miller_loops(&self, _: Layout, products: &[&[Pair<Point<K>, Point<S>>]]) -> Vec<blst_fp12> {
        let product = |pairs: &&[Pair<Point<K>, Point<S>>]| {
            let keys: Vec<*const u8> = pairs.iter().map(|pair| ptr::from_ref(&pair.key).cast()).collect();
            let hashes: Vec<*const u8> = pairs.iter().map(|pair| ptr::from_ref(&pair.hash).cast()).collect();
            let [in_g1, in_g2] = if K == 1 { [&keys, &hashes] } else { [&hashes, &keys] };
            let mut value = blst_fp12::default();
            // SAFETY: each list has a pointer for each pair, to an affine point of the right curve. With no pairs, blst
            // reads nothing and leaves the value at one.
            unsafe { blst_miller_loop_n(&mut value, in_g2.as_ptr().cast(), in_g1.as_ptr().cast(), pairs.len()) };
            value
        };
        products.iter().map(product).collect()
    }

    fn final_exponentiations(&self, products: &[blst_fp12]) -> Vec<blst_fp12> {
        products.iter().map(blst_fp12::final_exp).collect()
    }
}
