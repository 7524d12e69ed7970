//! What a run shows, how it was measured and what to doubt, in plain words.

use std::{cmp::Reverse, time::Duration};

use super::{
    estimate::{Estimate, FEWEST_FOR_INTERVAL, TOLERANCE},
    results::{Figures, Results},
    sweep::Sweep,
    words::{count, figure, percent, with_interval},
};
use crate::cli::report::counted;

/// The finding in two sentences, and then what the set saves if a task's cost was given.
pub fn paragraphs(results: &Results) -> Vec<String> {
    let typical = most_typical(results.points.iter().filter(|figures| figures.point.compares()));
    let by_batch = by_batch(results, typical);
    let mut finding = when_it_pays(&by_batch);
    if let Some(sentence) = typical.and_then(what_it_costs) {
        finding = format!("{finding} {sentence}");
    }
    let mut paragraphs = vec![finding];
    paragraphs.extend(results.task_cost.map(|task| what_the_set_saves(by_batch[by_batch.len() - 1], task)));
    paragraphs
}

/// The point nearest the defaults, and of those the first with the largest batches and the most threads.
fn most_typical<'a>(points: impl Iterator<Item = &'a Figures<'a>>) -> Option<&'a Figures<'a>> {
    points.min_by_key(|Figures { point, measured, .. }| {
        (point.oddness(), point.batch.map(|_| Reverse(measured.size.batch)), Reverse(point.threads))
    })
}

/// At least one point. They differ only in their batch size, and the smallest is first.
fn by_batch<'a>(results: &'a Results, typical: Option<&'a Figures<'a>>) -> Vec<&'a Figures<'a>> {
    let Some(sweep) = results.sweep(Sweep::Reexecution).or(results.sweep(Sweep::Batch)) else {
        return Vec::from_iter(typical);
    };
    let spec = most_typical(sweep.iter()).expect("a sweep has a point").point.spec;
    let mut points: Vec<_> = sweep.iter().filter(|figures| figures.point.spec == spec).collect();
    points.sort_by_key(|figures| figures.measured.size.batch);
    points
}

fn batch_words(figures: &Figures) -> String {
    match figures.measured.size.batch {
        1 => "one at a time".into(),
        batch => format!("in batches of {}", count(batch)),
    }
}

/// A figure with its interval, and a word of doubt if that is too wide.
fn hedged(estimate: &Estimate, unit: &str) -> String {
    let words = with_interval(estimate, unit);
    match words.strip_suffix(')') {
        Some(open) if estimate.is_noisy() => format!("{open}, too noisy to tell)"),
        _ => words,
    }
}

fn when_it_pays(by_batch: &[&Figures]) -> String {
    let threshold = |figures: &Figures| (hedged(&figures.break_even_ms(), " ms"), batch_words(figures));
    let (time, manner) = threshold(by_batch[0]);
    let mut sentence = format!(
        "With {}, closure verification is worth it to a validator once a task's CPU time is over {time}: checking \
         the task's three certificates {manner} is then cheaper than running it",
        by_batch[0].point.setting(0, &[Sweep::Batch, Sweep::Threads])
    );
    if let [_, .., largest] = by_batch {
        let (time, manner) = threshold(largest);
        sentence += &format!(", and {manner} the threshold is {time}");
    }
    sentence + "."
}

fn what_it_costs(figures: &Figures) -> Option<String> {
    let bytes = figures.measured.closure.archive_bytes / figures.frontier()?.archive_bytes;
    Some(format!(
        "With {}, closures take {} the time of checking the same signers without them and {}x the bytes in an archive, \
         and Quorate runs at {} the rate of a tuned blst verifier.",
        figures.point.setting(figures.measured.size.batch, &[]),
        hedged(&figures.closure_cost()?, "x"),
        figure(bytes),
        hedged(&figures.tuned_ratio()?, "x"),
    ))
}

fn what_the_set_saves(figures: &Figures, task: Duration) -> String {
    let saving = figures.saving(task);
    let (verb, sign) = if saving.share.value < 0.0 { ("loses", -1.0) } else { ("saves", 1.0) };
    let is_unclear = saving.share.interval.as_ref().is_some_and(|interval| interval.contains(&0.0));
    format!(
        "A quorum, about {} of the {}, must still run each task. If that takes {task:?} and all check its certificates \
         {}, the set {verb} {} ms of CPU per task, or {} of what it takes for all to run it{}.",
        count(figures.quorum_validators),
        counted(figures.point.spec.validators as u64, "validator"),
        batch_words(figures),
        figure(sign * saving.milliseconds.value),
        with_interval(&saving.share.map(|share| sign * 100.0 * share), "%"),
        if is_unclear { ", which is too near zero to tell" } else { "" },
    )
}

/// Reasons to doubt the figures.
pub fn warnings(results: &Results) -> Vec<String> {
    let mut warnings = Vec::new();
    if results.repeats() < FEWEST_FOR_INTERVAL {
        warnings.push(format!("There are no confidence intervals: they need --repeats {FEWEST_FOR_INTERVAL} or more."));
    }
    let noisy = results.points.iter().filter(|figures| figures.is_noisy()).count();
    if noisy > 0 {
        warnings.push(format!(
            "The machine was too noisy to tell at {noisy} of {}, where an interval is wider than ±{}. Stop other \
             work, or raise --repeats and give the run more time.",
            counted(results.points.len() as u64, "point"),
            percent(TOLERANCE),
        ));
    }
    let lacks_forgeries =
        |figures: &&Figures| figures.point.spec.invalid > 0.0 && figures.measured.closure.invalid_certificates == 0;
    if let Some(figures) = results.points.iter().find(lacks_forgeries) {
        warnings.push(format!(
            "At {} invalid, {} happened to hold no invalid one. Raise --certificates.",
            percent(figures.point.spec.invalid),
            counted(figures.measured.size.engine as u64, "certificate"),
        ));
    }
    if cfg!(debug_assertions) {
        warnings.push("This is a debug build. Measure with a release build.".into());
    }
    warnings
}

/// What each figure means, a few sentences for each.
pub fn method(results: &Results) -> Vec<String> {
    let mut method = vec![
        "Closure checking is parsing, the observers' and relays' signatures, and the ledger.".into(),
        "Frontier-only checking is parsing and the same signers' signatures of one message.".into(),
        "Tuned blst checks the closure certificates on the same threads, with no parsing or ledger timed.".into(),
        format!(
            "A rate is certificates per second: the median of {}, each a pass with a new engine and set.",
            counted(results.repeats() as u64, "repeat")
        ),
        "The checks take turns, and a ratio is the median over pairs of neighbouring passes.".into(),
        "Brackets hold a 95% confidence interval for the median, from order statistics (the sign test).".into(),
        "It covers noise between passes, but not other seeds, machines or days.".into(),
        "The break-even time is the elapsed time of three certificates, times the threads.".into(),
    ];
    if results.task_cost.is_some() {
        method.push("The saving is all running a task, less a quorum running it and all checking it.".into());
    }
    method
}
