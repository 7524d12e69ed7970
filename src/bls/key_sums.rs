//! The sums of many subsets of validators' keys.

use rayon::prelude::*;

use super::{
    KeyTable,
    columns::{STRIPE, column_sums},
    lists::list_sums,
    parallel::in_chunks,
};
use crate::{
    kernel::{Curve, G1},
    protocol::Members,
};

/// Transposes a 64 by 64 bit matrix, by exchanging ever smaller blocks.
fn transpose(rows: &mut [u64; STRIPE]) {
    #[inline(always)]
    fn exchange<const BLOCK: usize>(rows: &mut [u64; STRIPE]) {
        let low_blocks = u64::MAX / ((1 << BLOCK) + 1);
        for [upper, lower] in rows.as_chunks_mut::<BLOCK>().0.as_chunks_mut().0 {
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let differing = (*upper >> BLOCK ^ *lower) & low_blocks;
                (*upper, *lower) = (*upper ^ differing << BLOCK, *lower ^ differing);
            }
        }
    }
    exchange::<32>(rows);
    exchange::<16>(rows);
    exchange::<8>(rows);
    exchange::<4>(rows);
    exchange::<2>(rows);
    exchange::<1>(rows);
}

/// The sum of the keys of each subset. Subsets of one table share additions if they are neighbours.
pub fn key_sums(curve: &dyn Curve<1>, subsets: &[(&KeyTable, &Members)]) -> Vec<G1> {
    let tables: Vec<_> = subsets.chunk_by(|a, b| a.0.is(b.0)).collect();
    let of_table = |subsets: &[(&KeyTable, &Members)]| {
        let (keys, subsets): (_, Vec<_>) = (subsets[0].0.points(), subsets.iter().map(|subset| subset.1).collect());
        // A few subsets of a small table share too little to pay for the rounds of halving.
        let has_stripes = subsets.len() >= 8 || keys.len() >= 4096;
        let is_striped = |subset: &&Members| has_stripes && subset.sparse().is_none();
        let (striped, listed): (Vec<_>, Vec<_>) = subsets.iter().copied().partition(is_striped);
        let mut sums = [listed_sums(curve, keys, &listed), striped_sums(curve, keys, &striped)].map(Vec::into_iter);
        subsets.iter().filter_map(|subset| sums[usize::from(is_striped(subset))].next()).collect::<Vec<_>>()
    };
    tables.into_par_iter().flat_map_iter(of_table).collect()
}

fn listed_sums(curve: &dyn Curve<1>, keys: &[G1], subsets: &[&Members]) -> Vec<G1> {
    in_chunks(subsets, 1024, 2, |subsets| {
        list_sums(curve, subsets.iter().map(|subset| subset.iter().map(|index| &keys[index])))
    })
}

fn striped_sums(curve: &dyn Curve<1>, keys: &[G1], subsets: &[&Members]) -> Vec<G1> {
    let columns: Vec<_> = subsets.iter().map(|subset| subset.words()).collect();
    column_sums(curve, &vec![keys; columns.len().div_ceil(STRIPE)], |stripe, rows| {
        let block = |word: usize| {
            let mut block = [0; STRIPE];
            block.iter_mut().zip(&columns[stripe * STRIPE..]).for_each(|(bits, column)| *bits = column[word]);
            transpose(&mut block);
            block
        };
        (rows.start / STRIPE..rows.end.div_ceil(STRIPE)).map(block).collect::<Vec<_>>().into_flattened()
    })
}
