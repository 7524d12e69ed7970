//! The left side of a group's equation as Π e(key, Σ c·H(m)), with one pair for each key, over the parts that it signed.
//!
//! For a part that is all of a committee but a few, everybody is taken to have signed: its hash goes to the committee's
//! total. That is corrected for each of the absent, by taking the hash away, and for each signer of the sibling part,
//! by the difference of the two hashes. So validators who always sign with the majority need no pair of their own.

use super::{
    batch::Batch,
    equations::{Product, Weighted},
    signers::Signers,
};
use crate::{
    Scheme,
    committee::Table,
    kernel::{Group, Pair},
    random::Coefficient,
    sums::{
        Adder,
        columns::{STRIPE, column_sums},
        lists::list_sums,
        subset::Subset,
        weighted::{Term, Weights, scale},
    },
};

/// One part, with the hashes that make up what each key that it names gets.
struct Row<'a, S: Scheme> {
    signers: &'a Signers<'a, S::KeyPoint>,
    added: &'a S::SignaturePoint,
    subtracted: &'a S::SignaturePoint,
    coefficient: Coefficient,
}

/// A point that goes to each of some seats.
struct ForSeats<'a, S: Scheme> {
    table: &'a Table<S::KeyPoint>,
    subset: &'a Subset<'a>,
    point: &'a S::SignaturePoint,
}

/// A point that goes to one key.
struct ForKey<'a, S: Scheme> {
    key: &'a S::KeyPoint,
    point: &'a S::SignaturePoint,
}

impl<S: Scheme> Batch<'_, S> {
    pub(super) fn by_validator(&self, weights: Weights, group: &[Weighted<S>]) -> Product<S> {
        let rows = self.rows(group);
        let points = self.scaled_points(weights, &rows);

        let mut for_seats = Vec::with_capacity(rows.len());
        let mut for_keys = Vec::new();
        for (row, point) in rows.iter().zip(&points) {
            for_seats.extend(row.signers.seats().map(|(table, subset)| ForSeats::<S> { table, subset, point }));
            for_keys.extend(row.signers.listed().iter().map(|&key| ForKey::<S> { key, point }));
            if let Signers::AllBut { table, .. } = row.signers {
                // This row's point is minus the hash.
                for_keys.push(ForKey { key: &table.minus_total, point });
            }
        }
        for_seats.sort_by_key(|row| std::ptr::from_ref(row.table));
        let by_table: Vec<_> = for_seats.chunk_by(|a, b| std::ptr::eq(a.table, b.table)).collect();

        let threads = self.context.threads;
        let of_seats = || threads.map(&by_table, 1, |rows| self.pairs_of_seats(rows));
        let (mut pairs, of_seats) = threads.join(|| self.pairs_of_keys(for_keys), of_seats);
        pairs.extend(of_seats.into_iter().flatten());
        pairs
    }

    fn rows<'r>(&'r self, group: &'r [Weighted<S>]) -> Vec<Row<'r, S>> {
        let nothing = <S::SignaturePoint>::INFINITY;
        let mut rows = Vec::with_capacity(2 * group.len());
        for &Weighted { item, coefficient } in group {
            let first = rows.len();
            for (signers, &message) in item.signers.iter().zip(self.messages_of(item)) {
                rows.push(Row { signers, added: &self.hashes[message], subtracted: nothing, coefficient });
            }
            for (part, signers) in item.signers.iter().enumerate() {
                if let Signers::AllBut { sibling, .. } = *signers {
                    let hash = std::mem::replace(&mut rows[first + part].added, nothing);
                    for row in sibling.into_iter().chain([part]) {
                        rows[first + row].subtracted = hash;
                    }
                }
            }
        }
        rows
    }

    /// For each row, its coefficient times the difference of its hashes.
    fn scaled_points(&self, weights: Weights, rows: &[Row<S>]) -> Vec<S::SignaturePoint> {
        let adder = self.context.signatures();
        let chunk = Adder::<S::SignaturePoint>::CHAINS;
        adder.threads.in_chunks(rows, chunk, adder.curve.width(), |rows| {
            let mut points: Vec<_> = rows.iter().map(|row| row.subtracted.negated()).collect();
            let places: Vec<_> = (0..rows.len()).filter(|&at| !rows[at].added.is_infinity()).collect();
            let pairs: Vec<_> = places.iter().map(|&at| [rows[at].added, &points[at]]).collect();
            for (at, difference) in places.into_iter().zip(adder.curve.add(&pairs)) {
                points[at] = difference;
            }
            let terms = points.iter().zip(rows).map(|(point, row)| Term { point, coefficient: row.coefficient });
            scale(adder.on_this_thread(), weights, &terms.collect::<Vec<_>>())
        })
    }

    /// Keys are told apart by where they are in memory. Two copies of one key get a pair each, which is only slower.
    fn pairs_of_keys(&self, mut rows: Vec<ForKey<S>>) -> Product<S> {
        rows.sort_unstable_by_key(|row| std::ptr::from_ref(row.key));
        let points: Vec<_> = rows.iter().map(|row| row.point).collect();
        let mut points = &points[..];
        let by_key: Vec<_> = rows.chunk_by(|a, b| std::ptr::eq(a.key, b.key)).collect();
        let lists: Vec<_> = by_key.iter().filter_map(|rows| points.split_off(..rows.len())).collect();
        let sums = list_sums(self.context.signatures(), &lists);
        by_key.iter().zip(sums).map(|(rows, hash)| Pair { key: *rows[0].key, hash }).collect()
    }

    /// Each seat of one committee is a column. Stripes in which no row has a seat are left out.
    fn pairs_of_seats(&self, rows: &[ForSeats<S>]) -> Product<S> {
        let keys = rows[0].table.keys();
        let rows: Vec<_> = rows.iter().filter(|row| row.subset.count() > 0).collect();
        let has_seats = |stripe: &usize| rows.iter().any(|row| row.subset.word(*stripe) != 0);
        let stripes: Vec<_> = (0..keys.len().div_ceil(STRIPE)).filter(has_seats).collect();

        let points: Vec<_> = rows.iter().map(|row| row.point).collect();
        let subsets: Vec<_> = rows.iter().map(|row| *row.subset).collect();
        let sums = column_sums(self.context.signatures(), &vec![&points[..]; stripes.len()], |at, rows| {
            subsets[rows].iter().map(|subset| subset.word(stripes[at])).collect()
        });

        let mut pairs = Vec::with_capacity(sums.len());
        for (stripe, sums) in stripes.iter().zip(sums.chunks(STRIPE)) {
            pairs.extend(keys[stripe * STRIPE..].iter().zip(sums).map(|(&key, &hash)| Pair { key, hash }));
        }
        pairs
    }
}
