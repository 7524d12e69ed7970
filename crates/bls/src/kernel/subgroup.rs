//! Membership of G1 and G2, by Scott's tests (ePrint 2021/1130): a point of the curve is in the group exactly if the
//! endomorphism that multiplies the group by z² (G1) or z (G2) multiplies the point by it too.

use super::{
    Group, Point,
    constants::{Z, bits_below_highest},
    field::Field,
    lanes::{Lanes, Mask, PerLane, lanes_of},
    projective::{Groups, Projective},
};

/// Whether each finite point is in the group.
pub fn in_group<L: Lanes, const D: usize>(points: &[Point<D>]) -> Vec<bool> {
    let mut verdicts = Vec::with_capacity(points.len());
    for points in points.chunks(L::WIDTH) {
        let images: Vec<_> = points.iter().map(Point::endomorphism).collect();
        let groups = Groups::holding(points.len());
        let inside = if groups.size < L::WIDTH {
            test_few::<L, D>(groups.fill(points), groups.fill(&images), groups)
        } else {
            test_one_in_each_lane::<L, D>(groups.fill(points), groups.fill(&images))
        };
        verdicts.extend(lanes_of::<L>(inside).take(points.len()));
    }
    verdicts
}

fn test_few<L: Lanes, const D: usize>(points: PerLane<&Point<D>>, images: PerLane<&Point<D>>, groups: Groups) -> Mask {
    let mut multiple = Projective::<L, D>::load(points);
    for _ in 0..2 / D {
        let base = multiple;
        for is_set in bits_below_highest(Z.into()) {
            multiple.double(groups);
            if is_set {
                multiple.add(&base, groups);
            }
        }
    }
    multiple.equals_finite(&Projective::load(images), groups)
}

/// With no lanes to spare, Jacobian coordinates take a quarter fewer products.
fn test_one_in_each_lane<L: Lanes, const D: usize>(points: PerLane<&Point<D>>, images: PerLane<&Point<D>>) -> Mask {
    let base_x = Field::<L, D>::load(points.map(Point::x));
    let base_y = Field::load(points.map(Point::y));
    let mut multiple = Jacobian { x: base_x, y: base_y, z: Field::one() };
    for is_set in bits_below_highest(u128::from(Z).pow(2 / D as u32)) {
        multiple.double();
        if is_set {
            multiple.add(&base_x, &base_y);
        }
    }
    // The factor is below the group's order, so only a point outside the group can meet a special case. That leaves z
    // zero, which counts as failure.
    let Jacobian { x, y, z } = &multiple;
    let zz = z.square();
    let has_same_x = Field::load(images.map(Point::x)).mul(&zz).equals(x);
    let has_same_y = Field::load(images.map(Point::y)).mul(&zz).mul(z).equals(y);
    !z.is_zero() & has_same_x & has_same_y
}

/// The point (x/z², y/z³).
struct Jacobian<L, const D: usize> {
    x: Field<L, D>,
    y: Field<L, D>,
    z: Field<L, D>,
}

impl<L: Lanes, const D: usize> Jacobian<L, D> {
    /// With m = 3x² and s = 4xy², the double is (m² − 2s, m·(s − x') − 8y⁴, 2yz).
    fn double(&mut self) {
        outlined!({
            let xx = self.x.square();
            let yy = self.y.square();
            let m = xx.loose().triple().carry();
            let eight_yy = yy.loose().double().double().double().carry();
            self.z = self.y.loose().double().carry().mul(&self.z);
            let xyy = self.x.mul(&yy);
            let mm = m.square();
            let s = xyy.loose().double().double();
            self.x = (&mm - s.double()).reduce();
            self.y = (m.wide_mul(&(s - &self.x).carry()) - eight_yy.wide_mul(&yy)).reduce();
        })
    }

    /// Adds an affine point. It leaves z zero if the two have the same x, and doubling and adding then keep it zero.
    fn add(&mut self, x: &Field<L, D>, y: &Field<L, D>) {
        outlined!({
            let zz = self.z.square();
            let yz = y.mul(&self.z);
            let run = (&x.mul(&zz) - &self.x).carry();
            let rise = (&yz.mul(&zz) - &self.y).carry();
            let run_squared = run.square();
            let rise_squared = rise.square();
            self.z = self.z.mul(&run);
            let run_cubed = run_squared.mul(&run);
            let v = run_squared.mul(&self.x);
            self.x = (&rise_squared - &run_cubed - v.loose().double()).reduce();
            self.y = (rise.wide_mul(&(&v - &self.x).carry()) - self.y.wide_mul(&run_cubed)).reduce();
        })
    }
}
