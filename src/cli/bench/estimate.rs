//! A median of repeated measurements, and how far it can be trusted.

use std::ops::RangeInclusive;

/// The least share of runs whose interval holds the true median.
const CONFIDENCE: f64 = 0.95;

/// With fewer values, even the least and the greatest miss the true median too often: twice 2^-5 is over 5%.
pub const FEWEST_FOR_INTERVAL: usize = 6;

/// An interval is too wide to go by if half of it is more than this share of the figure.
pub const TOLERANCE: f64 = 0.1;

/// A figure, and its confidence interval if there were enough measurements for one.
#[derive(Clone, Debug)]
pub struct Estimate {
    pub value: f64,
    pub interval: Option<RangeInclusive<f64>>,
}

impl Estimate {
    /// The median of at least one value. The interval is the sign test's, which assumes no shape of their distribution.
    pub fn median(values: &[f64]) -> Self {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        Self {
            value: sorted[last / 2].midpoint(sorted[last.div_ceil(2)]),
            interval: outliers_allowed(sorted.len()).map(|skipped| sorted[skipped]..=sorted[last - skipped]),
        }
    }

    /// The median of the ratios within pairs.
    pub fn ratio(numerators: &[f64], denominators: &[f64]) -> Self {
        let ratios: Vec<f64> = numerators.iter().zip(denominators).map(|(above, below)| above / below).collect();
        Self::median(&ratios)
    }

    /// The estimate of a figure that only rises, or only falls, with this one.
    pub fn map(&self, convert: impl Fn(f64) -> f64) -> Self {
        let convert_ends = |interval: &RangeInclusive<f64>| {
            let ends = [convert(*interval.start()), convert(*interval.end())];
            ends[0].min(ends[1])..=ends[0].max(ends[1])
        };
        Self { value: convert(self.value), interval: self.interval.as_ref().map(convert_ends) }
    }

    pub fn low(&self) -> Option<f64> {
        self.interval.as_ref().map(|interval| *interval.start())
    }

    pub fn high(&self) -> Option<f64> {
        self.interval.as_ref().map(|interval| *interval.end())
    }

    pub fn is_noisy(&self) -> bool {
        let half_width = |interval: &RangeInclusive<f64>| (interval.end() - interval.start()) / 2.0;
        self.interval.as_ref().is_some_and(|interval| half_width(interval) > TOLERANCE * self.value)
    }
}

/// How many of `count` sorted values an interval may leave out at each end. Each value is below the true median as
/// often as a coin shows heads, so the number that are is binomial.
fn outliers_allowed(count: usize) -> Option<usize> {
    // As a logarithm, since 2^-count can be too small for a float.
    let mut log_chance = count as f64 * 0.5f64.ln();
    let mut tail = 0.0;
    let mut allowed = None;
    for below in 0..count / 2 {
        tail += log_chance.exp();
        if 2.0 * tail > 1.0 - CONFIDENCE {
            break;
        }
        allowed = Some(below);
        log_chance += ((count - below) as f64 / (below + 1) as f64).ln();
    }
    allowed
}

/// By nearest rank, so it is always a value that was measured.
pub fn quantile(values: &[f64], share: f64) -> f64 {
    let rank = ((values.len() as f64 * share).ceil() as usize).max(1);
    *values.to_vec().select_nth_unstable_by(rank - 1, f64::total_cmp).1
}
