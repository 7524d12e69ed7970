//! RFC 9380's map to the twist: simplified SWU onto y² = x³ + Ax + B, then a 3-isogeny. No cofactor is cleared,
//! because the kernel's pairing does not need it.

use std::sync::LazyLock;

use super::{
    Element, G2, Point,
    field::{Fp, Fp2},
    lanes::{Lanes, spread},
    roots::{complex_roots, real_roots},
};

/// The constants of section 8.8.2 of the RFC, and what follows from them.
struct Constants {
    a: Element<2>,
    b: Element<2>,
    z: Element<2>,
    minus_b_over_a: Element<2>,
    minus_inverse_z: Element<2>,
    /// A square root of minus the cube of Z's norm, 5.
    root_of_minus_125: Element<1>,
    /// By Vélu's formulas the isogeny is X = x + v·t + u·t² with t = 1/(x − kernel), and Y = y·dX/dx, scaled by
    /// (−1/3)² and (−1/3)³. These are the coefficients of x, t and t² in X, and of 1, t² and t³ in Y/y.
    isogeny: [[Element<2>; 3]; 2],
    kernel: Element<2>,
}

static CONSTANTS: LazyLock<Constants> = LazyLock::new(|| {
    let [a, b, z, kernel, v, u, one] =
        [[0, 240], [1012, 1012], [-2, -1], [-6, 6], [0, 48], [16, 16], [1, 0]].map(Element::small);
    let over = |terms: [Element<2>; 3], divisor| terms.map(|term| term.scale(&Element::small([divisor]).inverse()));
    Constants {
        minus_b_over_a: -&(&b * &a.inverse()),
        minus_inverse_z: -&z.inverse(),
        root_of_minus_125: Element::from_hex([
            "0810e5a23cbb86fd12ded1af502287a397ed25c1d6fe0444e38c48e9c7ddb3c27cfebdd464e90f201fda0eb6983f2533",
        ]),
        isogeny: [over([one, v, u], 9), over([-&one, v, &u + &u], 27)],
        a,
        b,
        z,
        kernel,
    }
});

struct Affine<L> {
    x: Fp2<L>,
    y: Fp2<L>,
}

/// RFC 9380's `hash_to_field`: the two elements of Fp2 that a message's hash is made from.
pub fn hash_to_field(message: &[u8], dst: &[u8]) -> [Element<2>; 2] {
    let mut uniform = [[[0u8; 64]; 2]; 2];
    let bytes = uniform.as_flattened_mut().as_flattened_mut();
    // SAFETY: each pointer and length are those of a slice.
    unsafe {
        blst::blst_expand_message_xmd(
            bytes.as_mut_ptr(),
            bytes.len(),
            message.as_ptr(),
            message.len(),
            dst.as_ptr(),
            dst.len(),
        )
    };
    uniform.each_ref().map(|[real, imaginary]| Element::from_integers([real, imaginary]))
}

/// Simplified SWU, but for the sign of y.
fn map_to_isogenous<L: Lanes>(us: &[Fp2<L>]) -> Vec<Affine<L>> {
    let Constants { a, b, z, minus_b_over_a, minus_inverse_z, root_of_minus_125, .. } = &*CONSTANTS;
    let [a, b, z, minus_b_over_a, minus_inverse_z] = [a, b, z, minus_b_over_a, minus_inverse_z].map(Fp2::<L>::splat);
    let (one, root_of_minus_125) = (Fp2::one(), Fp::splat(root_of_minus_125));
    let sum = |left: &Fp2<L>, right: &Fp2<L>| outlined!((left + right).reduce());
    let right_side = |x: &Fp2<L>| sum(&sum(&x.square(), &a).mul(x), &b);

    // With t = Z·u², the first candidate is x = −B/A·(1 + 1/(t² + t)), or B/(Z·A) if t² + t is zero.
    let ts: Vec<_> = us.iter().map(|u| u.square().mul(&z)).collect();
    let mut inverses: Vec<_> = ts.iter().map(|t| sum(&t.square(), t)).collect();
    let zeros = Fp2::invert_all(&mut inverses);
    let first = |(inverse, &zero)| Fp2::select(zero, &minus_inverse_z, &sum(inverse, &one)).mul(&minus_b_over_a);
    let mut xs: Vec<_> = inverses.iter().zip(&zeros).map(first).collect();

    // A value is a square exactly if its norm is. If the first candidate's right side is not, that of t·x is: it is t³
    // times the first, so its norm is 125·N(u)⁶ times the first norm, whose negative has the root just found.
    let norms: Vec<_> = xs.iter().map(|x| right_side(x).norm()).collect();
    let mut norm_roots = real_roots(&norms);
    for (at, (x, root)) in xs.iter_mut().zip(&mut norm_roots).enumerate() {
        let (is_square, n) = (root.square().equals(&norms[at]), us[at].norm());
        *root = Fp::select(is_square, root, &n.square().mul(&n.mul(&root_of_minus_125)).mul(root));
        *x = Fp2::select(is_square, x, &x.mul(&ts[at]));
    }
    let ys = complex_roots(&xs.iter().map(right_side).collect::<Vec<_>>(), &norm_roots);
    xs.into_iter().zip(ys).map(|(x, y)| Affine { x, y }).collect()
}

fn isogeny<L: Lanes>(points: &[Affine<L>]) -> Vec<Affine<L>> {
    let [for_x, for_y] = CONSTANTS.isogeny.each_ref().map(|terms| terms.each_ref().map(Fp2::<L>::splat));
    let kernel = Fp2::splat(&CONSTANTS.kernel);
    // No point has the kernel's x: its y² would be 4 + 4i, which is not a square.
    let mut ts: Vec<_> = points.iter().map(|point| outlined!((&point.x - &kernel).reduce())).collect();
    Fp2::invert_all(&mut ts);
    let map = |(point, t): (&Affine<L>, &Fp2<L>)| {
        let tt = t.square();
        outlined!({
            let x = (for_x[0].wide_mul(&point.x) + for_x[1].wide_mul(t) + for_x[2].wide_mul(&tt)).reduce();
            let terms = (for_y[1].wide_mul(&tt) + for_y[2].wide_mul(&tt.mul(t))).reduce();
            Affine { x, y: (&terms + &for_y[0]).carry().mul(&point.y) }
        })
    };
    points.iter().zip(&ts).map(map).collect()
}

/// RFC 9380's `map_to_curve`.
pub fn map_to_curve<L: Lanes>(us: &[Element<2>]) -> Vec<G2> {
    let loaded: Vec<_> = us.chunks(L::WIDTH).map(|chunk| Fp2::<L>::load(spread(chunk))).collect();
    let isogenous = map_to_isogenous(&loaded);
    // y must be odd exactly if u is. Negating commutes with the isogeny, so it can come last.
    let ys = isogenous.iter().flat_map(|point| point.y.store());
    let mapped = isogeny(&isogenous);
    let points = mapped.iter().flat_map(|point| point.x.store().zip(point.y.store()).map(|(x, y)| Point([x, y])));
    us.iter().zip(ys).zip(points).map(|((u, y), point)| point.negate_if(u.is_odd() != y.is_odd())).collect()
}
