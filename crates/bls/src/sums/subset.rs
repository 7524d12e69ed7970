//! A subset of a committee's seats, as a view of one or two bitmaps.

/// The seats that are in either of two bitmaps, or those that are in neither. Neither has a bit past the last seat.
#[derive(Clone, Copy)]
pub struct Subset<'a> {
    first: &'a [u64],
    second: &'a [u64],
    /// All ones for the seats in neither, and otherwise zero.
    flip: u64,
    /// The seats of the last word.
    last_seats: u64,
    count: usize,
}

/// Words that [`Subset::distance`] compares before it looks whether it can stop.
const WORDS_AT_A_TIME: usize = 64;

impl<'a> Subset<'a> {
    pub fn of(bitmap: &'a [u64]) -> Self {
        let count = bitmap.iter().map(|word| word.count_ones() as usize).sum();
        Self { first: bitmap, second: bitmap, flip: 0, last_seats: u64::MAX, count }
    }

    /// The others of `seats` seats, for a subset made by [`Subset::of`].
    pub fn complement(self, seats: usize) -> Self {
        let spare_bits = self.first.len() * 64 - seats;
        Self { flip: u64::MAX, last_seats: u64::MAX >> spare_bits, count: seats - self.count, ..self }
    }

    /// The seats in neither of two subsets made by [`Subset::of`], unless they share one.
    pub fn neither(self, other: Self, seats: usize) -> Option<Self> {
        let shared = self.first.iter().zip(other.first).fold(0, |shared, (a, b)| shared | a & b);
        (shared == 0).then(|| Self { second: other.first, count: self.count + other.count, ..self }.complement(seats))
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn word_count(&self) -> usize {
        self.first.len()
    }

    /// The bits of 64 seats, lowest first.
    #[inline]
    pub fn word(&self, at: usize) -> u64 {
        let word = (self.first[at] | self.second[at]) ^ self.flip;
        if at + 1 == self.first.len() { word & self.last_seats } else { word }
    }

    pub fn words(&self) -> impl Iterator<Item = u64> {
        (0..self.word_count()).map(|at| self.word(at))
    }

    /// How many seats are in one subset and not in the other, if that is below `limit`.
    pub fn distance(&self, other: &Self, limit: usize) -> Option<usize> {
        let last = self.word_count().checked_sub(1)?;
        let mut distance = (self.word(last) ^ other.word(last)).count_ones() as usize;
        let flip = self.flip ^ other.flip;
        for start in (0..last).step_by(WORDS_AT_A_TIME) {
            if distance >= limit {
                return None;
            }
            let range = start..last.min(start + WORDS_AT_A_TIME);
            let ours = self.first[range.clone()].iter().zip(&self.second[range.clone()]);
            let theirs = other.first[range.clone()].iter().zip(&other.second[range]);
            for ((a, b), (c, d)) in ours.zip(theirs) {
                distance += ((a | b) ^ (c | d) ^ flip).count_ones() as usize;
            }
        }
        (distance < limit).then_some(distance)
    }
}

/// The places of a word's set bits, lowest first.
pub fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        lowest
    })
}
