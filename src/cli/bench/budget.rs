//! Chooses how many certificates each point takes, so that a run lasts as long as it was asked to on any machine.

use std::{num::NonZeroUsize, time::Instant};

use anyhow::Result;
use quorate::workload::baseline;

use super::{
    estimate::FEWEST_FOR_INTERVAL,
    measure::{Measurement, Size},
    sweep::Point,
};

/// The fewest passes whose interval leaves out an outlier at each end.
const USUAL_REPEATS: usize = 9;

/// The certificates of the trial at each point, and the fewest that a budget may choose.
const FEWEST: usize = 16;

/// The most that a budget may choose.
const MOST: usize = 32_768;

/// The share of the time that goes to the timed passes that can be cut short. The rest buys larger batches.
const SHARE_OF_SHORT_PASSES: f64 = 0.3;

/// How much a run times.
pub struct Schedule {
    /// For each point.
    pub sizes: Vec<Size>,
    pub repeats: usize,
}

impl Schedule {
    /// A run whose passes each take `certificates`, however long that lasts.
    pub fn fixed(points: &[Point], repeats: Option<NonZeroUsize>, certificates: NonZeroUsize) -> Self {
        let sizes = points.iter().map(|point| fixed_size(point, certificates.get())).collect();
        Self { sizes, repeats: repeats.map_or(USUAL_REPEATS, NonZeroUsize::get) }
    }
}

/// The size of a point's passes when each takes `certificates`, or the nearest whole batches below that.
fn fixed_size(point: &Point, certificates: usize) -> Size {
    let batch = point.batch.map_or(certificates, NonZeroUsize::get);
    let count = batch * (certificates / batch).max(1);
    Size { batch, engine: count, tuned: count }
}

/// The seconds that a point was seen to take.
#[derive(Clone, Copy)]
struct Cost {
    /// For each certificate.
    signing: f64,
    /// For each certificate of a round, with closures and without.
    engine: f64,
    tuned: f64,
    /// For each round, whatever its size: making sets, engines and ledgers.
    setup: f64,
}

impl Cost {
    fn of_trial(
        point: &Point,
        certificates: usize,
        run: &impl Fn(&Point, Size) -> Result<Measurement>,
    ) -> Result<Self> {
        let batch = point.batch.map_or(certificates, |batch| batch.get().min(certificates));
        let count = certificates / batch * batch;
        let size = Size { batch, engine: count, tuned: count.min(FEWEST) };
        let started = Instant::now();
        let Measurement { closure, comparison, signing, .. } = run(point, size)?;
        let elapsed = started.elapsed() - signing;

        let mut engine = 1.0 / closure.rates[0];
        let mut tuned = 0.0;
        if let Some(comparison) = comparison {
            engine += 1.0 / comparison.frontier.rates[0];
            tuned = 1.0 / comparison.tuned_rates[0];
        }
        let setup = elapsed.as_secs_f64() - engine * size.engine as f64 - tuned * size.tuned as f64;
        Ok(Self { signing: signing.as_secs_f64() / count as f64, engine, tuned, setup })
    }
}

struct Plan<'a> {
    points: &'a [Point],
    costs: Vec<Cost>,
    repeats: usize,
    /// The seconds of a round's passes that can be cut short.
    short_round: f64,
}

impl Plan<'_> {
    /// The engine's rate depends on its batch, so all points that have no batch size get the same `certificates`. A pass
    /// of several batches is cut short to save time, unless that would change its share of forgeries.
    fn size(&self, point: &Point, cost: Cost, certificates: usize) -> Size {
        let whole = fixed_size(point, certificates);
        if point.spec.invalid > 0.0 && point.spec.invalid < 1.0 {
            return whole;
        }
        let shortened = |seconds_each: f64, step: usize| {
            let steps = (self.short_round / 2.0 / seconds_each / step as f64) as usize;
            step.saturating_mul(steps.max(1)).min(whole.engine)
        };
        let tuned_step = whole.batch.min(baseline::BATCH * point.threads.get());
        let tuned = if point.compares() { shortened(cost.tuned, tuned_step) } else { 0 };
        Size { batch: whole.batch, engine: shortened(cost.engine, whole.batch), tuned }
    }

    fn sizes(&self, certificates: usize) -> Vec<Size> {
        self.points.iter().zip(&self.costs).map(|(point, cost)| self.size(point, *cost, certificates)).collect()
    }

    fn forecast(&self, certificates: usize) -> f64 {
        let mut seconds = 0.0;
        for (size, cost) in self.sizes(certificates).iter().zip(&self.costs) {
            let round = cost.setup + cost.engine * size.engine as f64 + cost.tuned * size.tuned as f64;
            seconds += cost.signing * size.engine.max(size.tuned) as f64 + self.repeats as f64 * round;
        }
        seconds
    }

    /// The most certificates with which the run ends by `deadline`.
    fn fit(&self, deadline: Instant) -> usize {
        let left = deadline.saturating_duration_since(Instant::now()).as_secs_f64();
        let candidates = (FEWEST..=MOST).step_by(FEWEST);
        candidates.take_while(|&certificates| self.forecast(certificates) <= left).last().unwrap_or(FEWEST)
    }
}

/// A run that ends at about `deadline`. `run` times one round, as a trial.
pub fn schedule(
    points: &[Point],
    chosen_repeats: Option<NonZeroUsize>,
    deadline: Instant,
    run: impl Fn(&Point, Size) -> Result<Measurement>,
) -> Result<Schedule> {
    let repeats = chosen_repeats.map_or(USUAL_REPEATS, NonZeroUsize::get);
    let costs = points.iter().map(|point| Cost::of_trial(point, FEWEST, &run)).collect::<Result<_>>()?;
    let left = deadline.saturating_duration_since(Instant::now());
    let has_open_batch = points.iter().any(|point| point.batch.is_none());
    let share = if has_open_batch { SHARE_OF_SHORT_PASSES } else { 1.0 };
    let short_round = share * left.as_secs_f64() / (points.len() * repeats) as f64;
    let mut plan = Plan { points, costs, repeats, short_round };
    if chosen_repeats.is_none() && plan.forecast(FEWEST) > left.as_secs_f64() {
        plan.repeats = FEWEST_FOR_INTERVAL;
    }

    // Certificates are cheaper in large batches than in the trial. A second trial, of one point, tells by how much.
    let has_large_batches = |point: &Point| point.batch.is_none_or(|batch| batch.get() > FEWEST);
    let probe = (0..points.len()).filter(|&at| points[at].batch.is_none()).min_by_key(|&at| points[at].oddness());
    if let Some(at) = probe {
        let gain = Cost::of_trial(&points[at], plan.fit(deadline), &run)?.engine / plan.costs[at].engine;
        for (point, cost) in points.iter().zip(&mut plan.costs) {
            if has_large_batches(point) {
                cost.engine *= gain;
            }
        }
    }
    Ok(Schedule { sizes: plan.sizes(plan.fit(deadline)), repeats: plan.repeats })
}
