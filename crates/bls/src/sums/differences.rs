//! The two ways to add up the keys of subsets: listing each one's, or sharing additions between 64 at a time.

use super::{
    Adder,
    columns::{STRIPE, column_sums},
    lists::Lists,
    subset::{Subset, ones},
};
use crate::kernel::Group;

/// The keys of this many words of a bitmap fit in a shared cache, so all subsets visit them before the next ones.
const BLOCK_WORDS: usize = 1024;

/// Keys that one task lists, on average.
const KEYS_A_TASK: usize = 1 << 15;

/// What must be added to the key sum of `from`, or of nobody, to give that of `to`.
pub struct Difference<'a> {
    pub from: Option<&'a Subset<'a>>,
    pub to: &'a Subset<'a>,
    /// How many seats they differ in.
    pub size: usize,
}

/// The part of one difference that lies in one block of seats.
struct Piece<'a> {
    difference: &'a Difference<'a>,
    block: usize,
}

impl Piece<'_> {
    /// Appends the keys that left to the first list, and those that joined to the second.
    ///
    /// Changes are at random places, so a branch on a word or on a bit would often be mispredicted. The words that have
    /// any are found first, 64 at a time, and each bit chooses its list by index.
    fn list_keys<'k, P>(&self, keys: &'k [P], sides: &mut [Vec<&'k P>; 2]) {
        let Difference { from, to, .. } = self.difference;
        let end = to.word_count().min((self.block + 1) * BLOCK_WORDS);
        let mut changes = [0; 64];
        for first in (self.block * BLOCK_WORDS..end).step_by(64) {
            let mut changed_words = 0;
            for (place, at) in (first..end).take(64).enumerate() {
                changes[place] = to.word(at) ^ from.map_or(0, |from| from.word(at));
                changed_words |= u64::from(changes[place] != 0) << place;
            }
            for place in ones(changed_words) {
                let word = to.word(first + place);
                for bit in ones(changes[place]) {
                    sides[(word >> bit & 1) as usize].push(&keys[64 * (first + place) + bit]);
                }
            }
        }
    }
}

/// For each difference, the keys that joined less those that left.
pub fn difference_sums<P: Group>(adder: Adder<P>, keys: &[P], differences: &[Difference]) -> Vec<P> {
    let blocks = keys.len().div_ceil(64 * BLOCK_WORDS);
    let mut pieces = Vec::with_capacity(blocks * differences.len());
    for block in 0..blocks {
        pieces.extend(differences.iter().map(|difference| Piece { difference, block }));
    }

    let size: usize = differences.iter().map(|difference| difference.size).sum();
    let threads = if size <= 2 * adder.curve.few_points() { adder.on_this_thread().threads } else { adder.threads };
    let pieces_a_task = (KEYS_A_TASK * pieces.len()).div_ceil(size.max(1)).max(1);
    let sums = threads.in_chunks(&pieces, pieces_a_task, 1, |pieces| {
        let mut lists = Lists::default();
        let mut sides = [Vec::new(), Vec::new()];
        for piece in pieces {
            piece.list_keys(keys, &mut sides);
            for side in &mut sides {
                lists.push(side.drain(..));
            }
        }
        let sums = lists.sums(adder.curve);
        sums.as_chunks().0.iter().map(|[left, joined]| [left.negated(), *joined]).collect()
    });

    let places: Vec<usize> = (0..differences.len()).collect();
    threads.in_chunks(&places, Adder::<P>::CHAINS, 64, |places| {
        let mut lists = Lists::default();
        for &place in places {
            let of_blocks = sums.iter().skip(place).step_by(differences.len());
            lists.push(of_blocks.flatten().filter(|sum| !sum.is_infinity()));
        }
        lists.sums(adder.curve)
    })
}

/// The sum of the keys of each subset, as the columns of stripes.
pub fn striped_sums<P: Group>(adder: Adder<P>, keys: &[P], subsets: &[&Subset]) -> Vec<P> {
    let stripes: Vec<_> = subsets.chunks(STRIPE).collect();
    let mut sums = column_sums(adder, &vec![keys; stripes.len()], |stripe, rows| {
        let mut masks = Vec::with_capacity(rows.len().next_multiple_of(STRIPE));
        for word in rows.start / STRIPE..rows.end.div_ceil(STRIPE) {
            let mut block = [0; STRIPE];
            for (bits, subset) in block.iter_mut().zip(stripes[stripe]) {
                *bits = subset.word(word);
            }
            transpose(&mut block);
            masks.extend(block);
        }
        masks
    });
    sums.truncate(subsets.len());
    sums
}

/// Transposes a 64 by 64 bit matrix, by exchanging ever smaller blocks.
fn transpose(rows: &mut [u64; STRIPE]) {
    #[inline(always)]
    fn exchange<const BLOCK: usize>(rows: &mut [u64; STRIPE]) {
        let low_blocks = u64::MAX / ((1 << BLOCK) + 1);
        for [upper, lower] in rows.as_chunks_mut::<BLOCK>().0.as_chunks_mut().0 {
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let differing = (*upper >> BLOCK ^ *lower) & low_blocks;
                *upper ^= differing << BLOCK;
                *lower ^= differing;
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
