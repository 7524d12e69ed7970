//! Membership of G1 and G2, by Scott's tests (ePrint 2021/1130): a point of the curve is in the group exactly if the
//! endomorphism that multiplies the group by z² (G1) or z (G2) multiplies the point by it too.

use super::{
    Point, Z,
    field::Field,
    lanes::{Lanes, Mask, PerLane},
};

/// The point (x/z², y/z³).
struct Jacobian<L, const D: usize> {
    x: Field<L, D>,
    y: Field<L, D>,
    z: Field<L, D>,
}

impl<L: Lanes, const D: usize> Jacobian<L, D> {
    /// With b = 2y², m = 3x² and s = 2xb: (m² − 2s, m·(s − x') − 2b², 2yz).
    fn double(&mut self) {
        outlined!({
            let (xx, yy) = (self.x.square(), self.y.square());
            let (m, eight_yy) = (xx.loose().triple().carry(), yy.loose().double().double().double().carry());
            self.z = self.y.loose().double().carry().mul(&self.z);
            let (xyy, mm) = (self.x.mul(&yy), m.square());
            let s = xyy.loose().double().double();
            self.x = (&mm - s.double()).reduce();
            self.y = (m.wide_mul(&(s - &self.x).carry()) - eight_yy.wide_mul(&yy)).reduce();
        })
    }

    /// Leaves z zero if the two points have the same x, and doubling and adding then keep it zero.
    fn add(&mut self, [x, y]: &[Field<L, D>; 2]) {
        outlined!({
            let (zz, yz) = (self.z.square(), y.mul(&self.z));
            let (h, r) = ((&x.mul(&zz) - &self.x).carry(), (&yz.mul(&zz) - &self.y).carry());
            let (hh, rr) = (h.square(), r.square());
            self.z = self.z.mul(&h);
            let (hhh, v) = (hh.mul(&h), hh.mul(&self.x));
            self.x = (&rr - &hhh - v.loose().double()).reduce();
            self.y = (r.wide_mul(&(&v - &self.x).carry()) - self.y.wide_mul(&hhh)).reduce();
        })
    }
}

/// The lanes whose finite point is in the group, given its image under the endomorphism.
pub fn in_group<L: Lanes, const D: usize>(points: PerLane<&Point<D>>, images: PerLane<&Point<D>>) -> Mask {
    let factor = if D == 1 { u128::from(Z).pow(2) } else { Z.into() };
    let [base, image] =
        [points, images].map(|points| [0, 1].map(|at| Field::<L, D>::load(points.map(|point| &point.0[at]))));
    let mut multiple = Jacobian { x: base[0], y: base[1], z: Field::one() };
    for bit in (0..factor.ilog2()).rev() {
        multiple.double();
        if factor >> bit & 1 == 1 {
            multiple.add(&base);
        }
    }
    // The factor is below the group's order, so only a point outside the group can meet a special case.
    let Jacobian { x, y, z } = multiple;
    let zz = z.square();
    !z.is_zero() & image[0].mul(&zz).equals(&x) & image[1].mul(&zz).mul(&z).equals(&y)
}
