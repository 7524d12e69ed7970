//! A benchmark's figures as JSON and CSV. `docs/cli.md` describes the fields.

use std::io::{self, Write};

use quorate::{bls::BackendChoice, protocol::Scheme};
use serde::Serialize;

use super::{
    estimate::{Estimate, quantile},
    finding,
    measure::Passes,
    results::{Check, Figures, Machine, Results},
    sweep::Sweep,
};

/// One check at one point.
#[derive(Serialize)]
struct Row {
    sweep: Sweep,
    check: Check,
    backend: BackendChoice,
    validators: usize,
    relays: f64,
    absent: f64,
    invalid: f64,
    rivals: f64,
    batch: usize,
    threads: usize,
    certificates: usize,
    invalid_certificates: usize,
    repeats: usize,
    rate: f64,
    rate_min: f64,
    rate_max: f64,
    closure_cost: Option<f64>,
    batches: usize,
    latency_p50_ms: f64,
    latency_p90_ms: f64,
    latency_p99_ms: f64,
    prepare_us: f64,
    decode_us: f64,
    hash_us: f64,
    sums_us: f64,
    pairing_us: f64,
    ledger_us: f64,
    churn: f64,
    json_bytes: f64,
    archive_bytes: f64,
    noisy: bool,
    rate_low: Option<f64>,
    rate_high: Option<f64>,
    closure_cost_low: Option<f64>,
    closure_cost_high: Option<f64>,
    tuned_rate: Option<f64>,
    tuned_rate_low: Option<f64>,
    tuned_rate_high: Option<f64>,
    tuned_ratio: Option<f64>,
    tuned_ratio_low: Option<f64>,
    tuned_ratio_high: Option<f64>,
    break_even_ms: Option<f64>,
    break_even_ms_low: Option<f64>,
    break_even_ms_high: Option<f64>,
    quorum_validators: usize,
    task_cost_ms: Option<f64>,
    cpu_saved_ms: Option<f64>,
    cpu_saved_share: Option<f64>,
    cpu_saved_share_low: Option<f64>,
    cpu_saved_share_high: Option<f64>,
}

/// An estimate as three cells, any of which may be empty.
#[derive(Default)]
struct Cells {
    value: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
}

impl Row {
    fn new(results: &Results, figures: &Figures, check: Check, passes: &Passes) -> Self {
        let closure_only = |estimate: Option<Estimate>| match estimate {
            Some(estimate) if check == Check::Closure => {
                Cells { value: Some(estimate.value), low: estimate.low(), high: estimate.high() }
            }
            _ => Cells::default(),
        };
        let cost = closure_only(figures.closure_cost());
        let tuned_rate = closure_only(figures.tuned_rate());
        let tuned_ratio = closure_only(figures.tuned_ratio());
        let break_even = closure_only(Some(figures.break_even_ms()));
        let saved = closure_only(results.task_cost.map(|task| figures.saving(task).milliseconds));
        let saved_share = closure_only(results.task_cost.map(|task| figures.saving(task).share));
        let rate = Estimate::median(&passes.rates);
        let [prepare_us, decode_us, hash_us, sums_us, pairing_us, ledger_us] = figures.stages_us(passes);
        let point = &figures.point;
        Self {
            sweep: point.sweep,
            check,
            backend: passes.backend,
            validators: point.spec.validators,
            relays: point.spec.relays,
            absent: point.spec.absent,
            invalid: point.spec.invalid,
            rivals: point.spec.rivals,
            batch: figures.measured.size.batch,
            threads: point.threads.get(),
            certificates: figures.measured.size.engine,
            invalid_certificates: passes.invalid_certificates,
            repeats: passes.rates.len(),
            rate: rate.value,
            rate_min: quantile(&passes.rates, 0.0),
            rate_max: quantile(&passes.rates, 1.0),
            closure_cost: cost.value,
            batches: passes.latencies_ms.len(),
            latency_p50_ms: quantile(&passes.latencies_ms, 0.5),
            latency_p90_ms: quantile(&passes.latencies_ms, 0.9),
            latency_p99_ms: quantile(&passes.latencies_ms, 0.99),
            prepare_us,
            decode_us,
            hash_us,
            sums_us,
            pairing_us,
            ledger_us,
            churn: point.spec.churn,
            json_bytes: passes.json_bytes,
            archive_bytes: passes.archive_bytes,
            noisy: figures.is_noisy(),
            rate_low: rate.low(),
            rate_high: rate.high(),
            closure_cost_low: cost.low,
            closure_cost_high: cost.high,
            tuned_rate: tuned_rate.value,
            tuned_rate_low: tuned_rate.low,
            tuned_rate_high: tuned_rate.high,
            tuned_ratio: tuned_ratio.value,
            tuned_ratio_low: tuned_ratio.low,
            tuned_ratio_high: tuned_ratio.high,
            break_even_ms: break_even.value,
            break_even_ms_low: break_even.low,
            break_even_ms_high: break_even.high,
            quorum_validators: figures.quorum_validators,
            task_cost_ms: results.task_cost.map(|task| task.as_secs_f64() * 1e3),
            cpu_saved_ms: saved.value,
            cpu_saved_share: saved_share.value,
            cpu_saved_share_low: saved_share.low,
            cpu_saved_share_high: saved_share.high,
        }
    }
}

/// A row, and the passes that it was worked out from, for which a CSV has no room.
#[derive(Serialize)]
struct JsonRow<'a> {
    #[serde(flatten)]
    row: Row,
    pass_rates: &'a [f64],
    tuned_pass_rates: Option<&'a [f64]>,
}

fn rows<'a>(results: &Results<'a>) -> Vec<JsonRow<'a>> {
    let mut rows = Vec::new();
    for figures in &results.points {
        for (check, passes) in figures.checks() {
            rows.push(JsonRow {
                row: Row::new(results, figures, check, passes),
                pass_rates: &passes.rates,
                tuned_pass_rates: figures.tuned_rates().filter(|_| check == Check::Closure),
            });
        }
    }
    rows
}

pub fn write_json(results: &Results, mut out: impl Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Run<'a> {
        machine: &'a Machine,
        scheme: Scheme,
        seed: u64,
        stakes: Option<&'a str>,
        command: &'a str,
        finding: String,
        warnings: Vec<String>,
        method: String,
        rows: Vec<JsonRow<'a>>,
    }

    let run = Run {
        machine: &results.machine,
        scheme: results.scheme,
        seed: results.seed,
        stakes: results.stakes.as_deref(),
        command: &results.command,
        finding: finding::paragraphs(results).join(" "),
        warnings: finding::warnings(results),
        method: finding::method(results).join(" "),
        rows: rows(results),
    };
    serde_json::to_writer_pretty(&mut out, &run)?;
    writeln!(out)
}

/// Each row ends with the machine, the stakes and the scheme, so that the files of several runs can be joined.
pub fn write_csv(results: &Results, mut out: impl Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Set<'a> {
        stakes: Option<&'a str>,
        scheme: Scheme,
    }

    let set = Set { stakes: results.stakes.as_deref(), scheme: results.scheme };
    let mut csv = csv::Writer::from_writer(Vec::new());
    for JsonRow { row, .. } in rows(results) {
        csv.serialize((row, &results.machine, &set))?;
    }
    out.write_all(&csv.into_inner().map_err(|error| error.into_error())?)
}
