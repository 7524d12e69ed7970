//! Sums of lists of points, of any lengths.

use std::cmp::Reverse;

use typed_arena::Arena;

use super::Adder;
use crate::kernel::{Chain, Curve, Group};

/// The longest piece of a list that is summed as one chain.
const LONGEST: usize = 64;

/// Points that one task adds up, on average, when lists are shared between threads.
const POINTS_A_TASK: usize = 1 << 16;

/// Keeps sums where the arithmetic left them. Copying a point to a far place takes half the time of an addition.
pub type Store<P> = Arena<Vec<P>>;

/// Lists of points, end to end.
pub struct Lists<'a, P> {
    pub points: Vec<&'a P>,
    /// For each list, where it ends in `points`.
    pub ends: Vec<usize>,
}

impl<P> Default for Lists<'_, P> {
    fn default() -> Self {
        Self { points: Vec::new(), ends: Vec::new() }
    }
}

/// A list, or a piece of a long one.
#[derive(Clone, Copy)]
struct Piece {
    /// The place of its sum.
    place: usize,
    /// The place of its first point.
    start: usize,
}

impl<'a, P: Group> Lists<'a, P> {
    pub fn push(&mut self, list: impl IntoIterator<Item = &'a P>) {
        self.points.extend(list);
        self.ends.push(self.points.len());
    }

    /// The sum of each list, on the calling thread.
    pub fn sums(&self, curve: &dyn Curve<P>) -> Vec<P> {
        self.stored_sums(curve, &Store::new()).into_iter().copied().collect()
    }

    /// Like [`Lists::sums`], without copying them. A list of one point is its own sum.
    pub fn stored_sums<'s>(&self, curve: &dyn Curve<P>, store: &'s Store<P>) -> Vec<&'s P>
    where
        'a: 's,
    {
        if self.points.len() <= curve.few_points() {
            return self.sums_of_whole_lists(curve, store);
        }
        // Each step of a chain costs an inversion and each cut a second load and a store, which this length balances.
        let longest = (self.points.len() / 128).isqrt().clamp(2, LONGEST);

        // The sums of long lists' pieces go after those of the lists, and are then summed as lists themselves.
        let mut by_length = vec![Vec::new(); longest + 1];
        let mut places = self.ends.len();
        let mut long_lists = Vec::new();
        let mut piece_ends = Vec::new();
        let mut start = 0;
        for (list, &end) in self.ends.iter().enumerate() {
            if end - start <= longest {
                by_length[end - start].push(Piece { place: list, start });
            } else {
                for start in (start..end).step_by(longest) {
                    by_length[longest.min(end - start)].push(Piece { place: places, start });
                    places += 1;
                }
                long_lists.push(list);
                piece_ends.push(places - self.ends.len());
            }
            start = end;
        }

        let mut sums = vec![P::INFINITY; places];
        self.sum_pieces(curve, store, &by_length, &mut sums);
        if !long_lists.is_empty() {
            let pieces = Lists { points: sums.split_off(self.ends.len()), ends: piece_ends };
            for (list, sum) in long_lists.into_iter().zip(pieces.stored_sums(curve, store)) {
                sums[list] = sum;
            }
        }
        sums
    }

    /// Sums pieces, given by their lengths, the longest first.
    fn sum_pieces<'s>(&self, curve: &dyn Curve<P>, store: &'s Store<P>, by_length: &[Vec<Piece>], sums: &mut [&'s P])
    where
        'a: 's,
    {
        for piece in &by_length[1] {
            sums[piece.place] = self.points[piece.start];
        }
        let pieces = || by_length.iter().enumerate().skip(2).rev();
        let mut chains = Vec::with_capacity(pieces().map(|(_, pieces)| pieces.len()).sum());
        for (length, pieces) in pieces() {
            chains.extend(pieces.iter().map(|piece| &self.points[piece.start..piece.start + length]));
        }
        for (piece, sum) in pieces().flat_map(|(_, pieces)| pieces).zip(&*store.alloc(curve.sums(&chains, 0))) {
            sums[piece.place] = sum;
        }
    }

    fn sums_of_whole_lists<'s>(&self, curve: &dyn Curve<P>, store: &'s Store<P>) -> Vec<&'s P>
    where
        'a: 's,
    {
        let list = |at: usize| &self.points[at.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[at]];
        let mut sums: Vec<_> =
            (0..self.ends.len()).map(|at| list(at).first().copied().unwrap_or(P::INFINITY)).collect();
        let mut places: Vec<_> = (0..self.ends.len()).filter(|&at| list(at).len() > 1).collect();
        if !places.is_empty() {
            places.sort_unstable_by_key(|&at| Reverse(list(at).len()));
            let chains: Vec<_> = places.iter().map(|&at| list(at)).collect();
            for (place, sum) in places.into_iter().zip(&*store.alloc(curve.sums(&chains, 0))) {
                sums[place] = sum;
            }
        }
        sums
    }
}

/// The sum of each list, on all threads.
pub fn list_sums<P: Group>(adder: Adder<P>, lists: &[Chain<P>]) -> Vec<P> {
    let points: usize = lists.iter().map(|list| list.len()).sum();
    let threads = if points <= adder.curve.few_points() { adder.on_this_thread().threads } else { adder.threads };
    let lists_a_task = (POINTS_A_TASK * lists.len()).div_ceil(points.max(1)).max(1);
    threads.in_chunks(lists, lists_a_task, 1, |lists| {
        let mut joined = Lists::default();
        for list in lists {
            joined.push(list.iter().copied());
        }
        joined.sums(adder.curve)
    })
}

/// The sum of any number of points, on all threads.
pub fn total<P: Group>(adder: Adder<P>, points: &[&P]) -> P {
    let lists: Vec<_> = points.chunks(POINTS_A_TASK / 16).collect();
    let sums = list_sums(adder, &lists);
    let mut all = Lists::default();
    all.push(&sums);
    all.sums(adder.curve)[0]
}

/// For each `length` points, their sum by Horner's rule in the base 2^`doublings`, highest place first.
pub fn horner<P: Group>(curve: &dyn Curve<P>, points: &[&P], length: usize, doublings: usize) -> Vec<P> {
    curve.sums(&points.chunks(length).collect::<Vec<_>>(), doublings)
}
