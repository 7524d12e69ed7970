//! The lanes against blst, with a different value in each lane.

use std::array::from_fn;

use blst::{blst_fp12, blst_p2, blst_p2_affine};
use proptest::{
    array::{uniform, uniform8},
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};

use super::{
    Element,
    field::{Field, Fp2},
    fp12::Fp12,
    hash::map_to_curve,
    lanes::{LIMB_MASK, Lanes, PerLane, lanes_of},
    limbs::{self, LIMBS, Limbs, MODULUS, P, RADIX_GAP},
    montgomery,
    pairing::final_exponentiation,
    roots::{complex_roots, real_roots},
};

/// Makes a test of a generic function for each kind of lanes.
macro_rules! on_each_kind_of_lanes {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn portable() {
                super::$test::<crate::kernel::lanes::Portable>();
            }

            #[test]
            #[ignore = "needs a CPU with AVX2 and FMA"]
            #[cfg(target_arch = "x86_64")]
            fn avx2() {
                assert!(crate::kernel::lanes::Avx2::is_detected());
                super::$test::<crate::kernel::lanes::Avx2>();
            }

            #[test]
            #[ignore = "needs a CPU with AVX-512 IFMA"]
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
    fp12_matches_blst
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
        let roots = complex_roots(&squares, &real_roots(&squares.map(|square| square.norm())));
        assert!(roots.iter().flat_map(|root| root.square().store()).eq(squares.iter().flat_map(Fp2::store)));
    });
}

/// The elements include zero, which takes the map's exceptional path.
fn the_map_matches_blst<L: Lanes>() {
    // RFC 9380's h_eff, which blst's map multiplies by.
    let cofactor = "0bc69f08f2ee75b3584c6a0ea91b352888e2a8e9145ad7689986ff031508ffe1329c2f178731db956d82bf015d1212b0\
                    2ec0ec69d7477c1ae954cbc06689f6a359894c0adebbf6b4e8020005aaa95551";
    let cofactor: Vec<u8> = const_hex::decode(cofactor).unwrap().into_iter().rev().collect();
    check(6, uniform::<_, 19>(element::<2>()), |mut us| {
        us[9] = Element::ZERO;
        for (u, mapped) in us.iter().zip(map_to_curve::<L>(&us)) {
            let [mut ours, mut cleared, mut theirs] = [blst_p2::default(); 3];
            // SAFETY: every pointer is to a live value, but for the second element, which blst lets be null.
            unsafe {
                blst::blst_p2_from_affine(&mut ours, &blst_p2_affine::from(mapped));
                blst::blst_p2_unchecked_mult(&mut cleared, &ours, cofactor.as_ptr(), 8 * cofactor.len());
                blst::blst_map_to_g2(&mut theirs, &(*u).into(), std::ptr::null());
            }
            assert_eq!(cleared, theirs);
        }
    });
}

fn fp12_matches_blst<L: Lanes>() {
    let from_powers = |powers: [Element<2>; 6]| blst_fp12 {
        fp6: [0, 1].map(|odd| blst::blst_fp6 { fp2: from_fn(|at| powers[2 * at + odd].into()) }),
    };
    let values = uniform8(uniform::<_, 6>(element::<2>()).prop_map(from_powers));
    check(3, (uniform::<_, 2>(values), uniform::<_, 2>(uniform8(element::<2>()))), |([a, b], [linear, cubic])| {
        let (x, y) = (Fp12::<L>::load(a.each_ref()), Fp12::load(b.each_ref()));
        lanes_are::<L, _>(x.mul(&y).store(), |i| a[i] * b[i]);
        let mut square = x;
        square.square();
        lanes_are::<L, _>(square.store(), |i| a[i] * a[i]);
        lanes_are::<L, _>(x.mul(&x.inverse()).store(), |_| blst_fp12::default());
        lanes_are::<L, _>(final_exponentiation(&x).store(), |i| a[i].final_exp());

        let (mut product, zero) = (x, Element::ZERO);
        product.mul_by_line(&Fp2::load(linear.each_ref()), &Fp2::load(cubic.each_ref()));
        let line = |i: usize| {
            let constant = Element::small([1, 0]).scale(&Element::power_of_two(-416));
            from_powers([constant, &linear[i] + &linear[i], zero, &cubic[i] + &cubic[i], zero, zero])
        };
        lanes_are::<L, _>(product.store(), |i| a[i] * line(i));
    });
}

#[test]
fn long_integers_reduce() {
    let two_to_512 = (0..9).fold(Element::small([2]), |power, _| power.square());
    assert_eq!(Element::from_integers([&[0xff; 64]]), &two_to_512 - &Element::small([1]));
}
