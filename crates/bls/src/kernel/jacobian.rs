//! Points in Jacobian coordinates, for a different point in every lane. With no lanes to spare, these take a quarter
//! fewer products than [projective](super::projective) ones, but they have special cases.

use super::{
    field::{Factor, Field},
    lanes::Lanes,
};

/// The point (x/z², y/z³).
pub struct Jacobian<L, const D: usize> {
    pub x: Field<L, D>,
    pub y: Field<L, D>,
    pub z: Field<L, D>,
}

/// What a doubling or an addition knows of its line, whose slope is `rise` over the new z.
#[derive(Clone, Copy)]
pub struct Slope<L, const D: usize> {
    pub rise: Factor<L, D>,
    /// The new z over the old one.
    pub growth: Factor<L, D>,
}

impl<L: Lanes, const D: usize> Jacobian<L, D> {
    pub fn from_affine(x: &Field<L, D>, y: &Field<L, D>) -> Self {
        Self { x: *x, y: *y, z: Field::one() }
    }

    /// With m = 3x² and s = 4xy², the double is (m² − 2s, m·(s − x') − 8y⁴, 2yz).
    pub fn double(&mut self) -> Slope<L, D> {
        outlined!({
            let xx = self.x.square();
            let yy = self.y.square();
            let growth = self.y.loose().double().carry();
            let m = xx.loose().triple().carry();
            let eight_yy = yy.loose().double().double().double().carry();
            let xyy = self.x.mul(&yy);
            let mm = m.square();
            self.z = growth.mul(&self.z);
            let s = xyy.loose().double().double();
            self.x = (&mm - s.double()).reduce();
            (m.wide_mul(&(s - &self.x).carry()) - eight_yy.wide_mul(&yy)).reduce_into(&mut self.y);
            Slope { rise: m, growth }
        })
    }

    /// Adds an affine point. It leaves z zero if the two have the same x, and doubling and adding then keep it zero.
    pub fn add(&mut self, x: &Field<L, D>, y: &Field<L, D>) -> Slope<L, D> {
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
            Slope { rise, growth: run }
        })
    }
}
