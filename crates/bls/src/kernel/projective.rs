//! Projective points in the lanes, for when there are too few to share an inversion at every step.
//!
//! The formulas are those of Renes, Costello and Batina (ePrint 2015/1060), which on a curve of odd order hold for all
//! points: equal, opposite, infinite or outside the group. Each is two rounds of independent products, so a few points
//! can fill the spare lanes with those.

use super::{
    Element, Point,
    affine::Affine,
    field::{Factor, Field, Loose},
    lanes::{Lanes, Mask, PerLane},
};

/// A division of the lanes into equal groups, each of which holds a copy of the same few values.
#[derive(Clone, Copy)]
pub struct Groups {
    /// The lanes of one group, a power of two.
    pub size: usize,
}

impl Groups {
    /// The smallest groups that hold this many values, which is at most one for each lane.
    pub fn holding(values: usize) -> Self {
        Self { size: values.next_power_of_two() }
    }

    /// The values, copied into each group. Spare lanes repeat the first value.
    pub fn fill<T>(self, values: &[T]) -> PerLane<&T> {
        std::array::from_fn(|lane| values.get(lane % self.size).unwrap_or(&values[0]))
    }

    /// The product of each two factors. Each group computes another one, and then all get a copy of it.
    fn multiply<L: Lanes, const D: usize>(self, products: &mut [Field<L, D>], factors: &[[&Factor<L, D>; 2]]) {
        let groups = L::WIDTH / self.size;
        if groups == 1 {
            for (product, &[a, b]) in products.iter_mut().zip(factors) {
                if std::ptr::eq(a, b) { product.set_square(a) } else { product.set_product(a, b) }
            }
            return;
        }
        let first_group = !(Mask::MAX << self.size);
        let places: PerLane<u64> = std::array::from_fn(|lane| (lane & (self.size - 1)) as u64);
        outlined!(for (products, factors) in products.chunks_mut(groups).zip(factors.chunks(groups)) {
            let mut left = *factors[0][0];
            let mut right = *factors[0][1];
            for (group, [a, b]) in factors.iter().enumerate().skip(1) {
                left.copy_lanes(first_group << (group * self.size), a);
                right.copy_lanes(first_group << (group * self.size), b);
            }
            let packed = left.mul(&right);
            let mut sources = places;
            for product in products {
                *product = packed.permute(sources);
                for source in &mut sources {
                    *source += self.size as u64;
                }
            }
        })
    }

    #[inline(always)]
    pub fn products<L: Lanes, const D: usize, const N: usize>(
        self,
        factors: [[&Factor<L, D>; 2]; N],
    ) -> [Field<L, D>; N] {
        let mut products = [Field::zero(); N];
        self.multiply(&mut products, &factors);
        products
    }
}

/// The point (x/z, y/z), or infinity if z is zero.
#[derive(Clone, Copy)]
pub struct Projective<L, const D: usize> {
    pub x: Field<L, D>,
    pub y: Field<L, D>,
    pub z: Field<L, D>,
}

/// The line run·y = rise·x − offset.
#[derive(Clone, Copy)]
pub struct Line<L, const D: usize> {
    pub run: Field<L, D>,
    pub rise: Field<L, D>,
    pub offset: Field<L, D>,
}

/// What [`Projective::double`] knows of the tangent at the point that it started from.
#[derive(Clone, Copy)]
pub struct Tangent<L, const D: usize> {
    pub x: Field<L, D>,
    pub yy: Field<L, D>,
    pub yz: Field<L, D>,
    pub zz: Field<L, D>,
}

/// The product with 3b, which counts as 12 times as many terms in Fp, and 24 times in Fp2.
#[inline(always)]
fn times_3b<L: Lanes, const D: usize>(value: Loose<L, D>) -> Loose<L, D> {
    value.times_xi().triple().double().double()
}

impl<L: Lanes, const D: usize> Line<L, D> {
    /// Takes one lane from a lane of `source`.
    pub fn set_lane(&mut self, lane: usize, source: &Self, source_lane: usize) {
        self.run.set_lane(lane, &source.run, source_lane);
        self.rise.set_lane(lane, &source.rise, source_lane);
        self.offset.set_lane(lane, &source.offset, source_lane);
    }
}

impl<L: Lanes, const D: usize> Tangent<L, D> {
    /// Takes one lane from a lane of `source`.
    pub fn set_lane(&mut self, lane: usize, source: &Self, source_lane: usize) {
        self.x.set_lane(lane, &source.x, source_lane);
        self.yy.set_lane(lane, &source.yy, source_lane);
        self.yz.set_lane(lane, &source.yz, source_lane);
        self.zz.set_lane(lane, &source.zz, source_lane);
    }

    pub fn line(&self) -> Line<L, D> {
        outlined!(Line {
            run: self.yz.loose().double().reduce(),
            rise: self.x.square().loose().triple().reduce(),
            offset: (&self.yy - times_3b(self.zz.loose())).reduce(),
        })
    }
}

impl<L: Lanes, const D: usize> Projective<L, D> {
    /// The coordinates are all raw, and their scale cancels.
    pub fn load(points: PerLane<&Point<D>>) -> Self {
        let mut raw = Affine::zero();
        let at_infinity = raw.load(points);
        let mut point = Self { x: raw.x, y: raw.y, z: Field::zero() };
        outlined!(point.z.load_raw([&Element::ONE; _]));
        if at_infinity != 0 {
            point.y.copy_lanes(at_infinity, &point.z);
            point.z.copy_lanes(at_infinity, &Field::zero());
        }
        point
    }

    /// The affine points in all lanes of all vectors, for one inversion.
    pub fn store_all(vectors: &[Self]) -> Vec<Point<D>> {
        let mut inverses: Vec<_> = vectors.iter().map(|vector| vector.z).collect();
        Field::invert_all(&mut inverses);
        let mut points = Vec::with_capacity(vectors.len() * L::WIDTH);
        for (vector, inverse) in vectors.iter().zip(&inverses) {
            let xs = vector.x.mul(inverse).store();
            let ys = vector.y.mul(inverse).store();
            points.extend(xs.zip(ys).map(|(x, y)| Point([x, y])));
        }
        points
    }

    /// Gives each lane the point of the lane that `sources` names for it.
    pub fn permute(&self, sources: PerLane<u64>) -> Self {
        outlined!(Self { x: self.x.permute(sources), y: self.y.permute(sources), z: self.z.permute(sources) })
    }

    /// The lanes in which the two are the same finite point.
    pub fn equals_finite(&self, other: &Self, groups: Groups) -> Mask {
        let Line { run, rise, .. } = self.chord(other, groups);
        !self.z.is_zero() & !other.z.is_zero() & run.is_zero() & rise.is_zero()
    }

    pub fn double(&mut self, groups: Groups) -> Tangent<L, D> {
        outlined!({
            let Self { x, y, z } = &*self;
            let [xy, yy, yz, zz] = groups.products([[x, y], [y, y], [y, z], [z, z]]);
            let tangent = Tangent { x: *x, yy, yz, zz };

            let b3_zz = times_3b(zz.loose());
            // At most 73 terms.
            let minus = (&yy - b3_zz.triple()).carry();
            let plus = (&yy + b3_zz).carry();
            let two_xy = xy.loose().double().carry();
            let eight_yy = yy.loose().double().double().double().carry();
            let b3_zz = b3_zz.carry();
            let [x, z, y_first, y_second] =
                groups.products([[&two_xy, &minus], [&eight_yy, &yz], [&minus, &plus], [&eight_yy, &b3_zz]]);
            *self = Self { x, y: (&y_first + &y_second).reduce(), z };
            tangent
        })
    }

    pub fn add(&mut self, other: &Self, groups: Groups) {
        outlined!({
            let [ours_xy, ours_yz, ours_xz] = self.sums_of_coordinates();
            let [theirs_xy, theirs_yz, theirs_xz] = other.sums_of_coordinates();
            let [xx, yy, zz, both_xy, both_yz, both_xz] = groups.products([
                [&self.x, &other.x],
                [&self.y, &other.y],
                [&self.z, &other.z],
                [&ours_xy, &theirs_xy],
                [&ours_yz, &theirs_yz],
                [&ours_xz, &theirs_xz],
            ]);

            // xy stands for x₁y₂ + x₂y₁, and so on. The third is at most 72 terms.
            let xy = (&both_xy - &xx - &yy).carry();
            let yz = (&both_yz - &yy - &zz).carry();
            let b3_xz = times_3b(&both_xz - &xx - &zz).carry();
            let three_xx = xx.loose().triple().carry();
            let minus = (&yy - times_3b(zz.loose())).carry();
            let plus = (&yy + times_3b(zz.loose())).carry();
            let [x_first, x_second, y_first, y_second, z_first, z_second] = groups.products([
                [&xy, &minus],
                [&yz, &b3_xz],
                [&plus, &minus],
                [&three_xx, &b3_xz],
                [&yz, &plus],
                [&three_xx, &xy],
            ]);
            self.x = (&x_first - &x_second).reduce();
            self.y = (&y_first + &y_second).reduce();
            self.z = (&z_first + &z_second).reduce();
        })
    }

    #[inline(always)]
    fn sums_of_coordinates(&self) -> [Factor<L, D>; 3] {
        [(&self.x + &self.y).carry(), (&self.y + &self.z).carry(), (&self.x + &self.z).carry()]
    }

    /// The line through two points, which is their cross product. It is all zeros if they are equal.
    pub fn chord(&self, other: &Self, groups: Groups) -> Line<L, D> {
        let [x1_z2, x2_z1, y1_z2, y2_z1, x1_y2, x2_y1] = groups.products([
            [&self.x, &other.z],
            [&other.x, &self.z],
            [&self.y, &other.z],
            [&other.y, &self.z],
            [&self.x, &other.y],
            [&other.x, &self.y],
        ]);
        outlined!(Line {
            run: (&x2_z1 - &x1_z2).reduce(),
            rise: (&y2_z1 - &y1_z2).reduce(),
            offset: (&x1_y2 - &x2_y1).reduce(),
        })
    }
}
