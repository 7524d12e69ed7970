//! The sum of each part's keys.

use super::{batch::Batch, signers::Signers};
use crate::{
    Scheme,
    committee::Table,
    kernel::Group,
    sums::{
        Adder,
        lists::list_sums,
        sticky::{Wanted, subset_sums},
    },
};

/// One part of one claim.
struct Part<'a, P> {
    signers: &'a Signers<'a, P>,
    /// Its place in its claim.
    role: usize,
}

impl<S: Scheme> Batch<'_, S> {
    /// Fills in the key sums that these items lack.
    pub fn sum_keys(&mut self, items: impl Iterator<Item = usize>) {
        let lacking: Vec<_> = items.filter(|&at| self.items[at].key_sums.is_empty()).collect();
        let mut parts = Vec::with_capacity(2 * lacking.len());
        for &at in &lacking {
            parts.extend(self.items[at].signers.iter().enumerate().map(|(role, signers)| Part { signers, role }));
        }

        let adder = self.context.keys();
        let mut sums = list_sums(adder, &parts.iter().map(|part| part.signers.listed()).collect::<Vec<_>>());
        sum_seats(adder, &parts, &mut sums);
        subtract_from_totals(adder, &parts, &mut sums);

        let mut sums = sums.into_iter();
        for at in lacking {
            let item = &mut self.items[at];
            item.key_sums = sums.by_ref().take(item.signers.len()).collect();
        }
    }
}

/// Writes the sum of the seats that each part names: its own, or the absent.
fn sum_seats<P: Group>(adder: Adder<P>, parts: &[Part<P>], sums: &mut [P]) {
    struct Seated<'a, P> {
        table: &'a Table<P>,
        wanted: Wanted<'a>,
        place: usize,
    }

    let mut seated = Vec::new();
    for (place, part) in parts.iter().enumerate() {
        if let Some((table, &subset)) = part.signers.seats() {
            seated.push(Seated { table, wanted: Wanted { subset, role: part.role }, place });
        }
    }
    seated.sort_by_key(|part| std::ptr::from_ref(part.table));
    let by_table: Vec<_> = seated.chunk_by(|a, b| std::ptr::eq(a.table, b.table)).collect();
    let found = adder.threads.map(&by_table, 1, |seated| {
        let wanted: Vec<_> = seated.iter().map(|part| part.wanted).collect();
        subset_sums(adder, seated[0].table.keys(), &seated[0].table.memory, &wanted)
    });
    for (part, sum) in seated.iter().zip(found.into_iter().flatten()) {
        sums[part.place] = sum;
    }
}

/// Turns the sums of the absent into those of the parts that are all but them.
fn subtract_from_totals<P: Group>(adder: Adder<P>, parts: &[Part<P>], sums: &mut [P]) {
    let mut places = Vec::new();
    let mut terms = Vec::new();
    for (place, part) in parts.iter().enumerate() {
        if let Signers::AllBut { table, sibling, .. } = part.signers {
            let of_sibling = sibling.map_or(P::INFINITY, |role| &sums[place - part.role + role]);
            places.push(place);
            terms.push([&table.minus_total, &sums[place], of_sibling]);
        }
    }
    let negatives = list_sums(adder, &terms.iter().map(|terms| &terms[..]).collect::<Vec<_>>());
    for (place, negative) in places.into_iter().zip(negatives) {
        sums[place] = negative.negated();
    }
}
