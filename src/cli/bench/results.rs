//! A benchmark's figures, as a table, JSON and CSV.

use std::{
    fmt, fs,
    io::{self, Write},
    thread,
};

use anyhow::Result;
use indicatif::HumanCount;
use quorate::{
    bls::{BackendChoice, Verifier},
    protocol::Scheme,
};
use serde::Serialize;

use super::sweep::Sweep;
use crate::cli::report::counted;

/// What is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
    /// Observers and relays on their own messages, then the ledger.
    Closure,
    /// The same signers on one message, and no ledger.
    FrontierOnly,
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One check on one back end at one point. `docs/cli.md` describes the fields.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub sweep: Sweep,
    #[serde(skip)]
    pub label: String,
    pub check: Check,
    pub backend: BackendChoice,
    pub validators: usize,
    pub relays: f64,
    pub absent: f64,
    pub invalid: f64,
    pub rivals: f64,
    pub batch: usize,
    pub threads: usize,
    pub certificates: usize,
    pub invalid_certificates: usize,
    pub repeats: usize,
    pub rate: f64,
    pub rate_min: f64,
    pub rate_max: f64,
    pub closure_cost: Option<f64>,
    pub batches: usize,
    pub latency_p50_ms: f64,
    pub latency_p90_ms: f64,
    pub latency_p99_ms: f64,
    pub prepare_us: f64,
    pub decode_us: f64,
    pub hash_us: f64,
    pub sums_us: f64,
    pub pairing_us: f64,
    pub ledger_us: f64,
}

impl Row {
    pub const STAGES: [&str; 6] = ["prepare", "decode", "hash", "sums", "pairing", "ledger"];

    /// Microseconds a certificate in each of [`Row::STAGES`].
    pub fn stages(&self) -> [f64; 6] {
        [self.prepare_us, self.decode_us, self.hash_us, self.sums_us, self.pairing_us, self.ledger_us]
    }

    /// The settings that its sweep holds fixed.
    pub fn setting(&self) -> String {
        let share = |share: f64, what| (share > 0.0).then(|| format!("{} {what}", super::sweep::percent(share)));
        let parts = [
            (Sweep::Validators, Some(counted(self.validators as u64, "validator"))),
            (Sweep::Relays, share(self.relays, "relays")),
            (Sweep::Invalid, share(self.invalid, "invalid")),
            (Sweep::Rivals, share(self.rivals, "rivals")),
            (Sweep::Batch, Some(format!("batches of {}", HumanCount(self.batch as u64)))),
            (Sweep::Threads, Some(counted(self.threads as u64, "thread"))),
        ];
        let fixed = parts.into_iter().filter(|(sweep, _)| *sweep != self.sweep).filter_map(|(_, words)| words);
        fixed.collect::<Vec<_>>().join(", ")
    }
}

/// Where the figures were measured.
#[derive(Clone, Debug, Serialize)]
pub struct Machine {
    pub cpu: String,
    pub cores: usize,
    /// What `auto` runs large batches on.
    pub auto_backend: BackendChoice,
    pub quorate: &'static str,
}

impl Machine {
    pub fn detect() -> Result<Self> {
        let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
        Ok(Self {
            cpu: model.map_or(std::env::consts::ARCH, |(_, name)| name.trim()).to_owned(),
            cores: thread::available_parallelism()?.get(),
            auto_backend: Verifier::new(BackendChoice::Auto)?.backend(),
            quorate: env!("CARGO_PKG_VERSION"),
        })
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.cpu, counted(self.cores as u64, "core"))
    }
}

/// A whole run.
#[derive(Serialize)]
pub struct Results {
    pub machine: Machine,
    pub scheme: Scheme,
    pub seed: u64,
    pub rows: Vec<Row>,
}

impl Results {
    /// The rows of each sweep.
    pub fn sweeps(&self) -> impl Iterator<Item = &[Row]> {
        self.rows.chunk_by(|a, b| a.sweep == b.sweep)
    }

    pub fn write_json(&self, mut out: impl Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut out, self)?;
        writeln!(out)
    }

    /// Each row ends with the machine and the scheme, so that the files of several runs can be joined.
    pub fn write_csv(&self, mut out: impl Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Column {
            scheme: Scheme,
        }

        let mut csv = csv::Writer::from_writer(Vec::new());
        self.rows.iter().try_for_each(|row| csv.serialize((row, &self.machine, Column { scheme: self.scheme })))?;
        out.write_all(&csv.into_inner().map_err(|error| error.into_error())?)
    }

    pub fn write_table(&self, mut out: impl Write) -> io::Result<()> {
        let Machine { auto_backend, quorate, .. } = &self.machine;
        writeln!(out, "Quorate {quorate} on {}, {}. `auto` runs on {auto_backend}.", self.machine, self.scheme)?;
        for rows in self.sweeps() {
            writeln!(out, "\nBy {} ({})\n", rows[0].sweep.title(), rows[0].setting())?;
            let heads = ["", "check", "on", "rate/s", "spread", "cost", "p50 ms", "p99 ms"];
            write_cells(&mut out, heads.into_iter().chain(Row::STAGES).map(String::from))?;
            for row in rows {
                let cells = [
                    row.closure_cost.map_or(String::new(), |_| row.label.clone()),
                    row.check.to_string(),
                    row.backend.to_string(),
                    HumanCount(row.rate.round() as u64).to_string(),
                    format!("{:.0}%", 100.0 * (row.rate_max - row.rate_min) / row.rate),
                    row.closure_cost.map_or(String::new(), |cost| format!("{cost:.2}x")),
                ];
                let times = [row.latency_p50_ms, row.latency_p99_ms].into_iter().chain(row.stages());
                write_cells(&mut out, cells.into_iter().chain(times.map(|time| format!("{time:.1}"))))?;
            }
        }
        writeln!(
            out,
            "\nrate: certificates a second, the median of {}. spread: the fastest less the slowest, over the median.\n\
             cost: closure's time over frontier-only's. p50, p99: the time to answer one batch.\n\
             prepare to ledger: mean elapsed microseconds a certificate in each stage.",
            counted(self.rows[0].repeats as u64, "repeat")
        )
    }
}

fn write_cells(out: &mut impl Write, cells: impl Iterator<Item = String>) -> io::Result<()> {
    for (column, cell) in cells.enumerate() {
        match column {
            0 => write!(out, "{cell:>9} ")?,
            1 => write!(out, " {cell:<13}")?,
            2 => write!(out, " {cell:<8}")?,
            4 | 5 => write!(out, " {cell:>6}")?,
            _ => write!(out, " {cell:>7}")?,
        }
    }
    writeln!(out)
}
