//! The sums that are built on the seam, against blst's complete addition.

use rand::{Rng, RngExt, seq::IndexedRandom};

use super::{
    arithmetic::Z,
    oracle::{Bench, awkward, in_group, multiples, on_threads, rng, sum, times},
};
use crate::{
    Backend, Scheme,
    kernel::Group,
    random::Coefficient,
    sums::{
        columns::{STRIPE, column_sums},
        lists::{horner, list_sums},
        sticky::{Memory, Wanted, subset_sums},
        subset::Subset,
        weighted::{CONDENSE_ABOVE, Term, Weights, scale, weighted_sums},
    },
};

on_each_backend!(
    lists_of_any_lengths_match_plain_sums,
    column_sums_match_plain_sums,
    coefficients_scale_by_their_integers,
    sticky_sums_match_plain_sums_whatever_came_before
);

fn lists_of_any_lengths_match_plain_sums<S: Scheme>(backend: Backend) {
    let adder = Bench::<S>::new(backend).context().keys();
    let mut rng = rng(6);
    let mut points = awkward::<S::KeyPoint>(&mut rng, 40);
    points.extend(multiples::<S::KeyPoint>(&mut rng, 360));
    let lengths = (0..70).chain([0, 1, 400, 2, 0, 129, 1]);
    let lists: Vec<Vec<_>> = lengths.map(|length| points.sample(&mut rng, length).collect()).collect();
    let lists: Vec<_> = lists.iter().map(Vec::as_slice).collect();
    let expected: Vec<_> = lists.iter().map(|list| sum(list.iter().copied())).collect();
    for range in [0..lists.len(), 0..0, 0..6, 70..72, 72..73, 73..77] {
        assert_eq!(list_sums(adder, &lists[range.clone()]), expected[range]);
    }

    let awkward: Vec<_> = points[..40].iter().collect();
    let step = |total, next: &&S::KeyPoint| sum([&total, &total, *next]);
    for length in [2, 8] {
        let expected = awkward.chunks(length).map(|chain| chain.iter().fold(*Group::INFINITY, step));
        assert!(horner(adder.curve, &awkward, length, 1).into_iter().eq(expected));
    }
}

fn column_sums_match_plain_sums<S: Scheme>(backend: Backend) {
    let bench = Bench::<S>::new(backend);
    let check = |rows: usize| {
        let mut rng = rng(rows as u64);
        let mut points = awkward::<S::KeyPoint>(&mut rng, rows);
        for (point, distinct) in points.iter_mut().step_by(2).zip(multiples(&mut rng, rows.div_ceil(2))) {
            *point = distinct;
        }
        // From windows of 2 columns to windows of 32, and stripes with only some of the points.
        let mut random =
            |rarity, rows| (0..rows).map(|_| (0..rarity).fold(!0, |all, _| all & rng.next_u64())).collect();
        let mut masks: Vec<Vec<u64>> = vec![random(3, rows), random(1, rows / 9), random(5, rows), random(4, rows / 2)];
        masks.extend([vec![1 << 63 | 1; rows / 3], vec![0; rows]]);
        let column = |at: usize| {
            sum(points.iter().zip(&masks[at / STRIPE]).filter(|row| row.1 >> (at % STRIPE) & 1 == 1).map(|row| row.0))
        };
        for stripes in [1, masks.len()] {
            let points: Vec<_> = masks[..stripes].iter().map(|masks| &points[..masks.len()]).collect();
            let sums = column_sums(bench.context().keys(), &points, |stripe, rows| masks[stripe][rows].to_vec());
            assert_eq!(sums, (0..stripes * STRIPE).map(column).collect::<Vec<_>>(), "{rows} rows");
        }
    };
    let is_quick = S::KeyPoint::DEGREE == 1 && backend != Backend::Portable;
    on_threads(2, || [0, 1, 70, if is_quick { 4500 } else { 300 }].map(check));
    // So many rows on one thread that its windows are not all summed together.
    if is_quick {
        check(20_000);
    }
}

fn coefficients_scale_by_their_integers<S: Scheme>(backend: Backend) {
    let adder = Bench::<S>::new(backend).context().signatures();
    let mut rng = rng(4);
    let mut points = multiples::<S::SignaturePoint>(&mut rng, 140);
    let mut coefficients: Vec<_> = points.iter().map(|_| Coefficient::new(rng.next_u64()).unwrap()).collect();
    coefficients[..2].copy_from_slice(&[Coefficient::MIN, Coefficient::MAX]);
    // Infinity, and then two terms that cancel.
    points[2] = *Group::INFINITY;
    points[4] = points[3].negated();
    coefficients[4] = coefficients[3];
    let terms: Vec<_> =
        points.iter().zip(coefficients).map(|(point, coefficient)| Term { point, coefficient }).collect();

    for weights in [Weights::Halves, Weights::Quarters].into_iter().take(S::SignaturePoint::DEGREE) {
        let parts = weights.parts();
        let expected = |&Term { point, coefficient }: &Term<S::SignaturePoint>| {
            // What each power of z is multiplied by.
            let mut integers = [0u64; 4];
            for bit in (0..64).filter(|bit| coefficient.get() >> bit & 1 == 1) {
                integers[bit % parts * 4 / parts] += 1 << (bit / parts);
            }
            let step =
                |total, integer: &u64| sum([&times(&total, &Z.to_be_bytes()), &times(point, &integer.to_be_bytes())]);
            integers.iter().rfold(*Group::INFINITY, step)
        };
        let products = scale(adder, weights, &terms);
        assert!(products.iter().copied().take(12).eq(terms.iter().take(12).map(expected)));
        let ranges = [3..5, 0..terms.len(), 0..0, 1..2, 3..20, 0..CONDENSE_ABOVE, 0..CONDENSE_ABOVE + 1];
        let sums = weighted_sums(adder, weights, &ranges.clone().map(|range| &terms[range]));
        assert_eq!(sums, ranges.map(|range| sum(&products[range])));
    }
}

fn sticky_sums_match_plain_sums_whatever_came_before<S: Scheme>(backend: Backend) {
    let bench = Bench::<S>::new(backend);
    let is_quick = S::KeyPoint::DEGREE == 1 && backend != Backend::Portable;
    // The larger committee has two blocks of seats, and few of its bits are set.
    for (seats, share) in [(701, 0.4), (66_000, 0.004)].into_iter().take(if is_quick { 2 } else { 1 }) {
        let mut rng = rng(8);
        let mut pool = awkward::<S::KeyPoint>(&mut rng, 30);
        pool.extend(multiples::<S::KeyPoint>(&mut rng, 300));
        pool.push(in_group(&mut rng));
        let keys: Vec<_> = (0..seats).map(|_| *pool.choose(&mut rng).unwrap()).collect();
        let memory = Memory::default();
        let mut usual = [(); 4].map(|()| vec![false; seats]);

        // Each round is a batch: its size, how far its subsets stray from the usual ones, and whether those follow.
        let rounds =
            [(1, 1.0, true), (1, 0.02, false), (1, 0.02, false), (1, 0.02, false), (20, 0.01, false), (2, 0.0, false)];
        let rounds = rounds.into_iter().chain([
            (1, 1.0, false),
            (1, 0.01, false),
            (19, 0.005, true),
            (9, 1.0, false),
            (3, 0.02, true),
        ]);
        for (round, (size, churn, drifts)) in rounds.enumerate() {
            let mut drawn = Vec::new();
            for _ in 0..size {
                for role in [0, 1, 3].into_iter().take(1 + round % 3) {
                    let seat = |&usual: &bool| if rng.random_bool(churn) { rng.random_bool(share) } else { usual };
                    let signs: Vec<_> = usual[role].iter().map(seat).collect();
                    let word = |signs: &[bool]| signs.iter().rfold(0, |word, &signs| word << 1 | u64::from(signs));
                    drawn.push((role, signs.chunks(64).map(word).collect::<Vec<_>>()));
                    if drifts {
                        usual[role] = signs;
                    }
                }
            }
            let subset = |role, words| {
                if role == 1 && share > 0.1 { Subset::of(words).complement(seats) } else { Subset::of(words) }
            };
            let wanted: Vec<_> =
                drawn.iter().map(|(role, words)| Wanted { subset: subset(*role, words), role: *role }).collect();
            let plain_sum = |Wanted { subset, .. }: &Wanted| {
                sum((0..seats).filter(|seat| subset.word(seat / 64) >> (seat % 64) & 1 == 1).map(|seat| &keys[seat]))
            };
            let sums = on_threads(1 + round % 2, || subset_sums(bench.context().keys(), &keys, &memory, &wanted));
            assert_eq!(sums, wanted.iter().map(plain_sum).collect::<Vec<_>>(), "round {round}");
        }
    }
}
