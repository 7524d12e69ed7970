//! The lanes against blst, with a different value in each lane.

use std::array::from_fn;

use blst::blst_fp12;
use proptest::{
    array::{uniform, uniform8},
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};

use super::{
    Element, Group, Point,
    chains::{affine_sums, projective_sums},
    field::{Field, Fp2},
    final_exponentiation::{Multiplicative, final_exponentiations},
    fp12::{Fp12, set_coefficient},
    fp12_spread::{COEFFICIENTS, SpreadFp12},
    integers::MODULUS,
    lanes::{LIMB_MASK, Lanes, PerLane, lanes_of},
    lift::solve,
    limbs::{self, LIMBS, Limbs, P, RADIX_GAP},
    montgomery,
    roots::{real_roots, roots},
};
use crate::tests::oracle::{awkward, rng, sum, times, times_hex};

/// Makes a test of a generic function for each kind of lanes.
macro_rules! on_each_kind_of_lanes {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn portable() {
                super::$test::<crate::kernel::lanes::Portable>();
            }

            #[test]
            #[cfg_attr(not(host_has_avx2), ignore = "needs a CPU with AVX2 and FMA")]
            #[cfg(target_arch = "x86_64")]
            fn avx2() {
                assert!(crate::kernel::lanes::Avx2::is_detected());
                super::$test::<crate::kernel::lanes::Avx2>();
            }

            #[test]
            #[cfg_attr(not(host_has_ifma), ignore = "needs a CPU with AVX-512 IFMA")]
            #[cfg(target_arch = "x86_64")]
            fn ifma() {
                assert!(crate::kernel::lanes::Ifma::is_detected());
                super::$test::<crate::kernel::lanes::Ifma>();
            }
        }
    )*};
}

on_each_kind_of_lanes!(
    limb_products_are_exact,
    fields_match_blst,
    the_map_matches_blst,
    extreme_limbs_reduce_and_multiply,
    roots_square_back,
    fp12_matches_blst,
    both_forms_of_addition_are_complete
);

fn check<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let passes = |value| {
        test(value);
        Ok(())
    };
    TestRunner::new(config).run(&strategy, passes).unwrap();
}

/// Asserts that each lane has the expected value.
#[track_caller]
fn lanes_are<L: Lanes, T: PartialEq + std::fmt::Debug>(
    found: impl IntoIterator<Item = T>,
    expected: impl Fn(usize) -> T,
) {
    assert_eq!(found.into_iter().take(L::WIDTH).collect::<Vec<_>>(), (0..L::WIDTH).map(expected).collect::<Vec<_>>());
}

/// Random elements, and those whose values or stored words lie at the ends of their ranges.
fn element<const D: usize>() -> BoxedStrategy<Element<D>> {
    let words = uniform::<_, 6>(prop_oneof![Just(0), Just(u64::MAX), any::<u64>()]).prop_map(|mut words| {
        words[5] %= MODULUS[5];
        Element([words])
    });
    let part = prop_oneof![
        3 => words,
        1 => (-2..=2i64).prop_map(|value| Element::small([value])),
        1 => (0..3u64).prop_map(|word| -&Element([[word, 0, 0, 0, 0, 0]])),
    ];
    uniform::<_, D>(part.prop_map(|part| part.0[0])).prop_map(Element).boxed()
}

fn fields_match_blst<L: Lanes>() {
    fn field<L: Lanes, const D: usize>() {
        check(64, uniform::<_, 3>(uniform8(element::<D>())), |elements| {
            let ([a, b, c], [x, y, z]) = (&elements, elements.map(|lanes| Field::<L, D>::load(lanes.each_ref())));
            lanes_are::<L, _>(x.store(), |i| a[i]);
            lanes_are::<L, _>(x.mul(&y).store(), |i| &a[i] * &b[i]);
            lanes_are::<L, _>((&x - &y).carry().square().store(), |i| (&a[i] - &b[i]).square());
            lanes_are::<L, _>((&x - z.loose().double()).reduce().store(), |i| &a[i] - &(&c[i] + &c[i]));
            lanes_are::<L, _>((x.wide_mul(&y) - z.wide_mul(&x)).reduce().store(), |i| &a[i] * &(&b[i] - &c[i]));
            lanes_are::<L, _>(x.mul(&Field::one()).store(), |i| a[i]);
            lanes_are::<L, _>(lanes_of::<L>(x.is_zero()), |i| a[i].is_zero());
            lanes_are::<L, _>(lanes_of::<L>(x.square().equals(&y.square())), |i| a[i].square() == b[i].square());
            lanes_are::<L, _>(Field::select(0b0110_0101, &x, &y).store(), |i| [b[i], a[i]][0b0110_0101 >> i & 1]);

            let order = [3, 0, 0, 2, 1, 7, 5, 4].map(|lane| lane % L::WIDTH as u64);
            lanes_are::<L, _>(x.permute(order).store(), |i| a[order[i] as usize]);

            let mut raw = z;
            raw.set_shifted_product(&x, -y.loose());
            lanes_are::<L, _>(raw.store(), |i| (&a[i] * &-&b[i]).scale(&Element::small([1 << 16])));
            lanes_are::<L, _>(lanes_of::<L>(raw.load_raw(a.each_ref())), |i| a[i].is_zero());
            lanes_are::<L, _>(raw.store().map(|value| value.scale(&Element::small([1 << 32]))), |i| a[i]);
            lanes_are::<L, _>(raw.store_raw(D - 1), |i| a[i].0[D - 1]);
        });
    }
    field::<L, 1>();
    field::<L, 2>();
    check(16, (uniform::<_, 3>(uniform8(element::<2>())), 0..48usize), |(mut elements, zero)| {
        elements.as_flattened_mut().get_mut(zero).into_iter().for_each(|element| *element = Element::ZERO);
        let mut inverses = elements.map(|lanes| Fp2::<L>::load(lanes.each_ref()));
        for ((zeros, inverse), a) in Fp2::invert_all(&mut inverses).into_iter().zip(&inverses).zip(elements) {
            lanes_are::<L, _>(inverse.store(), |i| a[i].inverse());
            lanes_are::<L, _>(lanes_of::<L>(zeros), |i| a[i].is_zero());
        }
    });
}

/// The limbs include those whose products round up, down and to even as doubles.
fn limb_products_are_exact<L: Lanes>() {
    let limb =
        prop_oneof![0..4u64, LIMB_MASK - 3..=LIMB_MASK, (0..52u32).prop_map(|bit| 1 << bit), 0..=LIMB_MASK].boxed();
    check(2000, uniform::<_, 2>(uniform8(limb)), |[a, b]| {
        let (x, y, mut columns) = (to_lanes::<L>(a), to_lanes(b), limbs::Columns::new(limbs::zeros::<L, 2>()));
        let product = |i: usize| u128::from(a[i]) * u128::from(b[i]);
        columns.add_product(0, x, y);
        lanes_are::<L, _>(from_lanes(columns.carry_out(0)), |i| product(i) as u64 & LIMB_MASK);
        lanes_are::<L, _>(from_lanes(columns.get(1)), |i| (product(i) >> 52) as u64);
        lanes_are::<L, _>(from_lanes(x.wrapping_mul(y)), |i| product(i) as u64 & LIMB_MASK);
        lanes_are::<L, _>(from_lanes(x.mul_high(y)), |i| (product(i) >> 52) as u64);
    });
}

fn to_lanes<L: Lanes>(values: PerLane<u64>) -> L {
    L::gather(values.map(|value| [value; 6]).each_ref())[0]
}

fn from_lanes<L: Lanes>(lanes: L) -> impl Iterator<Item = u64> {
    L::scatter([lanes; 6]).into_iter().take(L::WIDTH).map(|words| words[0])
}

/// What limbs stand for: their integer over R.
fn meaning(limbs: [i64; LIMBS]) -> Element<1> {
    let inverse_radix = Element::small([1 << 52]).inverse();
    limbs.iter().fold(Element::ZERO, |sum, &limb| &(&sum + &Element::small([limb])) * &inverse_radix)
}

fn extreme_limbs_reduce_and_multiply<L: Lanes>() {
    let to_limbs = |values: &PerLane<[i64; LIMBS]>| -> Limbs<L> { from_fn(|i| to_lanes(values.map(|v| v[i] as u64))) };
    let between = |low: i64, high: i64| prop_oneof![Just(low), Just(high), low..=high];
    let limbs_of = |lower: (i64, i64), last: (i64, i64)| {
        let join = |(lower, last): ([i64; LIMBS], i64)| from_fn(|i| if i == LIMBS - 1 { last } else { lower[i] });
        uniform8((uniform8(between(lower.0, lower.1)), between(last.0, last.1)).prop_map(join).boxed())
    };
    let is_reduced = |result: &Limbs<L>, expected: PerLane<Element<1>>| {
        assert!(result.iter().flat_map(|limb| from_lanes(*limb)).all(|limb| limb <= LIMB_MASK));
        assert!(from_lanes(result[LIMBS - 1]).all(|last| last < 2 * P[LIMBS - 1]));
        lanes_are::<L, _>(limbs::pack::<L, RADIX_GAP>(result), |i| expected[i].0[0]);
    };
    let top = P[LIMBS - 1] as i64;

    for last in [(-255 * top, 256 * top), (0, top << 32)] {
        check(64, limbs_of((-1 << 60, 1 << 60), last), |loose| {
            is_reduced(&limbs::reduce(to_limbs(&loose)), loose.map(meaning))
        });
    }
    check(32, uniform::<_, 4>(limbs_of((0, LIMB_MASK as i64), (0, top << 10))), |factors| {
        let ([w, x, y, z], [a, b, c, d]) = (factors.each_ref().map(to_limbs), factors.map(|lanes| lanes.map(meaning)));
        let mut result = w;
        montgomery::real_mul(&mut result, &w, &x);
        is_reduced(&result, from_fn(|i| &a[i] * &b[i]));
        montgomery::real_square(&mut result, &w);
        is_reduced(&result, from_fn(|i| a[i].square()));
        montgomery::norm(&mut result, &[w, x]);
        is_reduced(&result, from_fn(|i| &a[i].square() + &b[i].square()));

        let complex = |real: &Element<1>, imaginary: &Element<1>| Element([real.0[0], imaginary.0[0]]);
        let products: PerLane<_> = from_fn(|i| &complex(&a[i], &b[i]) * &complex(&c[i], &d[i]));
        let squares: PerLane<_> = from_fn(|i| complex(&a[i], &b[i]).square());
        let wides = [montgomery::complex_product(&[w, x], &[y, z]), montgomery::complex_square(&[w, x])];
        for (wide, expected) in wides.iter().zip([products, squares]) {
            for (part, sign) in [(0, 1), (0, -1), (1, 1), (1, -1)] {
                let add = if sign > 0 { limbs::add } else { limbs::sub };
                montgomery::reduce_sum(&mut result, &[&wide[part]; 31].into_iter().fold(limbs::zeros(), add));
                is_reduced(&result, expected.map(|value| &Element([value.0[part]]) * &Element::small([31 * sign])));
            }
        }
    });
}

/// The elements include those with a zero part, whose squares are real and take the root's rare path.
fn roots_square_back<L: Lanes>() {
    check(12, uniform::<_, 3>(uniform8(element::<2>())), |elements| {
        let squares = elements.map(|lanes| Fp2::<L>::load(lanes.each_ref()).square());
        let roots = roots(&squares, &real_roots(&squares.map(|square| square.norm())));
        assert!(roots.iter().flat_map(|root| root.square().store()).eq(squares.iter().flat_map(Fp2::store)));
    });
}

/// The elements include zero, which takes the map's exceptional path.
fn the_map_matches_blst<L: Lanes>() {
    /// `cofactor` is RFC 9380's h_eff, which blst's map multiplies by.
    fn on<L: Lanes, const D: usize>(cofactor: &str, blst_map: impl Fn(&Element<D>) -> Point<D>) {
        check(3, uniform::<_, 11>(element::<D>()), |mut us| {
            us[9] = Element::ZERO;
            let mapped = solve::<L, D>(&us, &us[..2]).mapped;
            assert!(mapped.iter().map(|point| times_hex(point, cofactor)).eq(us.iter().map(&blst_map)));
        });
    }
    // SAFETY: every pointer is to a live value, but for the second element, which blst lets be null.
    on::<L, 1>("d201000000010001", |u| unsafe {
        let mut point = Default::default();
        let mut affine = blst::blst_p1_affine::default();
        blst::blst_map_to_g1(&mut point, &blst::blst_fp { l: u.0[0] }, std::ptr::null());
        blst::blst_p1_to_affine(&mut affine, &point);
        affine.into()
    });
    let cofactor = "0bc69f08f2ee75b3584c6a0ea91b352888e2a8e9145ad7689986ff031508ffe1329c2f178731db956d82bf015d1212b0\
                    2ec0ec69d7477c1ae954cbc06689f6a359894c0adebbf6b4e8020005aaa95551";
    // SAFETY: as above.
    on::<L, 2>(cofactor, |u| unsafe {
        let mut point = Default::default();
        let mut affine = blst::blst_p2_affine::default();
        blst::blst_map_to_g2(&mut point, &(*u).into(), std::ptr::null());
        blst::blst_p2_to_affine(&mut affine, &point);
        affine.into()
    });
}

fn from_powers(coefficients: [Element<2>; 6]) -> blst_fp12 {
    let mut value = blst_fp12::default();
    for (power, coefficient) in coefficients.into_iter().enumerate() {
        set_coefficient(&mut value, power, coefficient);
    }
    value
}

fn fp12_matches_blst<L: Lanes>() {
    let values = uniform8(uniform::<_, 6>(element::<2>()).prop_map(from_powers));
    check(3, (uniform::<_, 2>(values), uniform::<_, 2>(uniform8(element::<2>()))), |([a, b], [first, second])| {
        let x = Fp12::<L>::load(a.each_ref());
        lanes_are::<L, _>(x.clone().times(&Fp12::load(b.each_ref())).store(), |i| a[i] * b[i]);
        let mut square = x.clone();
        square.square();
        lanes_are::<L, _>(square.store(), |i| a[i] * a[i]);
        if L::WIDTH >= COEFFICIENTS {
            let mut spread = SpreadFp12::from_lane(&x, 7).times(&SpreadFp12::load(&b[0]));
            assert_eq!(spread.store(), a[7] * b[0]);
            spread.square();
            assert_eq!(spread.store(), a[7] * b[0] * a[7] * b[0]);
        }
        // Whole vectors, and then one value by itself.
        let products = [&a[..], &b[..1]].concat();
        assert!(final_exponentiations::<L>(&products).into_iter().eq(products.iter().map(blst_fp12::final_exp)));

        let zero = Element::ZERO;
        let over_radix = |value| Element::small(value).scale(&Element::power_of_two(-416));
        let doubled = |i: usize| [&first[i] + &first[i], &second[i] + &second[i]];
        let [mut for_g1, mut for_g2] = [x.clone(), x];
        for_g1.mul_by_line::<1>(&Fp2::load(first.each_ref()), &Fp2::load(second.each_ref()));
        for_g2.mul_by_line::<2>(&Fp2::load(first.each_ref()), &Fp2::load(second.each_ref()));
        lanes_are::<L, _>(for_g1.store(), |i| {
            a[i] * from_powers([over_radix([1, 0]), doubled(i)[0], zero, doubled(i)[1], zero, zero])
        });
        lanes_are::<L, _>(for_g2.store(), |i| {
            a[i] * from_powers([over_radix([1, 1]), zero, zero, doubled(i)[0], zero, doubled(i)[1]])
        });
    });
}

/// From one chain to more than fill a vector, so that the projective form meets every way to share the lanes.
fn both_forms_of_addition_are_complete<L: Lanes>() {
    fn on<L: Lanes, const D: usize>() {
        let points = awkward::<Point<D>>(&mut rng(3), 400);
        let points: Vec<_> = points.iter().collect();
        for count in [1, 2, 3, 4, 5, 9] {
            for (length, doublings) in [(1, 1), (2, 0), (2, 1), (4, 2), (9, 0), (37, 0)] {
                let mut chains: Vec<_> = points[count..].chunks(length).take(count).collect();
                if doublings == 0 {
                    chains[count / 2] = &chains[count / 2][..length / 2];
                }
                let step = |total: Point<D>, next: &&Point<D>| sum([&times(&total, &[1 << doublings]), *next]);
                let expected: Vec<_> = chains.iter().map(|chain| chain.iter().fold(*Point::INFINITY, step)).collect();
                assert_eq!(affine_sums::<L, D>(&chains, doublings), expected, "{count} of {length}");
                assert_eq!(projective_sums::<L, D>(&chains, doublings), expected, "{count} of {length}");
            }
        }
    }
    on::<L, 1>();
    on::<L, 2>();
}

#[test]
fn long_integers_reduce() {
    let two_to_512 = (0..9).fold(Element::small([2]), |power, _| power.square());
    assert_eq!(Element::from_integers([&[0xff; 64]]), &two_to_512 - &Element::small([1]));
}
