//! Membership of G1 and G2, by Scott's tests (ePrint 2021/1130): a point of the curve is in the group exactly if the
//! endomorphism that multiplies the group by z² (G1) or z (G2) multiplies the point by it too.

use super::{
    Group, Point,
    constants::{Z, bits_below_highest},
    field::Field,
    jacobian::Jacobian,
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

fn test_one_in_each_lane<L: Lanes, const D: usize>(points: PerLane<&Point<D>>, images: PerLane<&Point<D>>) -> Mask {
    let base_x = Field::<L, D>::load(points.map(Point::x));
    let base_y = Field::load(points.map(Point::y));
    let mut multiple = Jacobian::from_affine(&base_x, &base_y);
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
