//! Numbers as tables, charts and sentences show them.

use indicatif::HumanCount;

use super::estimate::Estimate;

pub fn count(count: usize) -> String {
    HumanCount(count as u64).to_string()
}

/// A share that the user chose, in full.
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 1e6).round() / 1e4)
}

/// A measured figure: whole from 100, and otherwise to about three digits.
pub fn figure(value: f64) -> String {
    match value.abs() {
        99.95.. => format!("{}{}", if value < 0.0 { "-" } else { "" }, count(value.abs().round() as usize)),
        9.995.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

/// A figure with its unit, and then its interval: `1.52x (1.48 to 1.55)`.
pub fn with_interval(estimate: &Estimate, unit: &str) -> String {
    let value = figure(estimate.value);
    match &estimate.interval {
        Some(interval) => format!("{value}{unit} ({} to {})", figure(*interval.start()), figure(*interval.end())),
        None => format!("{value}{unit}"),
    }
}
