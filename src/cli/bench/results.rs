//! A benchmark's figures.

use std::{fmt, fs, thread, time::Duration};

use anyhow::Result;
use quorate::{
    bls::{BackendChoice, Verifier},
    protocol::{Membership, Scheme, Thresholds},
};
use serde::Serialize;

use super::{
    estimate::Estimate,
    measure::{Measurement, Passes},
    sweep::{Point, Sweep},
};
use crate::cli::report::counted;

/// A commit, a lock and a result.
const CERTIFICATES_OF_A_TASK: f64 = 3.0;

/// What the engine checks.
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

/// The names of the times in [`Figures::stages_us`].
pub const STAGES: [&str; 6] = ["prepare", "decode", "hash", "sums", "pairing", "ledger"];

/// A point, what was measured there, and what follows from it.
pub struct Figures<'a> {
    pub point: Point,
    pub measured: &'a Measurement,
    /// How many validators of average weight make a quorum.
    pub quorum_validators: usize,
}

/// The CPU time that a whole set saves on each task. Negative if it loses.
pub struct Saving {
    pub milliseconds: Estimate,
    /// Of the time that it takes for every validator to run the task.
    pub share: Estimate,
}

impl<'a> Figures<'a> {
    pub fn new(point: Point, measured: &'a Measurement, membership: &Membership) -> Self {
        let Thresholds { quorum, total, .. } = membership.thresholds();
        let quorum_validators = (membership.len() as u128 * u128::from(quorum)).div_ceil(total.into()) as usize;
        Self { point, measured, quorum_validators }
    }

    /// Closure checking, and then frontier-only checking if it was timed.
    pub fn checks(&self) -> Vec<(Check, &'a Passes)> {
        let mut checks = vec![(Check::Closure, &self.measured.closure)];
        checks.extend(self.frontier().map(|passes| (Check::FrontierOnly, passes)));
        checks
    }

    pub fn frontier(&self) -> Option<&'a Passes> {
        Some(&self.measured.comparison.as_ref()?.frontier)
    }

    pub fn tuned_rates(&self) -> Option<&'a [f64]> {
        Some(&self.measured.comparison.as_ref()?.tuned_rates)
    }

    pub fn rate(&self) -> Estimate {
        Estimate::median(&self.measured.closure.rates)
    }

    pub fn frontier_rate(&self) -> Option<Estimate> {
        Some(Estimate::median(&self.frontier()?.rates))
    }

    pub fn tuned_rate(&self) -> Option<Estimate> {
        Some(Estimate::median(self.tuned_rates()?))
    }

    /// Closure checking's time over frontier-only checking's.
    pub fn closure_cost(&self) -> Option<Estimate> {
        Some(Estimate::ratio(&self.frontier()?.rates, &self.measured.closure.rates))
    }

    /// The engine's rate over the tuned verifier's.
    pub fn tuned_ratio(&self) -> Option<Estimate> {
        Some(Estimate::ratio(&self.measured.closure.rates, self.tuned_rates()?))
    }

    /// The CPU time of checking a task's certificates. A thread that stands idle counts as busy.
    pub fn break_even_ms(&self) -> Estimate {
        self.rate().map(|rate| 1e3 * CERTIFICATES_OF_A_TASK * self.point.threads.get() as f64 / rate)
    }

    /// With closures a quorum runs the task and every validator checks its certificates. Without, every validator runs
    /// it and is charged for no certificate.
    pub fn saving(&self, task: Duration) -> Saving {
        let task_ms = task.as_secs_f64() * 1e3;
        let validators = self.point.spec.validators as f64;
        let spared = validators - self.quorum_validators as f64;
        let milliseconds = self.break_even_ms().map(|check_ms| spared * task_ms - validators * check_ms);
        Saving { share: milliseconds.map(|saved| saved / (validators * task_ms)), milliseconds }
    }

    /// Whether the interval of any rate or ratio is too wide to go by.
    pub fn is_noisy(&self) -> bool {
        let compared = [self.frontier_rate(), self.tuned_rate(), self.closure_cost(), self.tuned_ratio()];
        self.rate().is_noisy() || compared.iter().flatten().any(Estimate::is_noisy)
    }

    /// Mean elapsed microseconds per certificate in each of [`STAGES`].
    pub fn stages_us(&self, passes: &Passes) -> [f64; STAGES.len()] {
        let [prepare, decode, hash, sums, pairing] = passes.in_stage;
        let verified = self.measured.size.engine * passes.rates.len();
        [prepare, decode, hash, sums, pairing, passes.in_ledger].map(|time| time.as_secs_f64() * 1e6 / verified as f64)
    }

    /// The settings that its sweep holds fixed.
    pub fn fixed_setting(&self) -> String {
        let varied = match self.point.sweep {
            Sweep::Reexecution => vec![Sweep::Validators, Sweep::Batch],
            sweep => vec![sweep],
        };
        self.point.setting(self.measured.size.batch, &varied)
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
pub struct Results<'a> {
    pub machine: Machine,
    /// The command line, quoted for a shell.
    pub command: String,
    pub scheme: Scheme,
    pub seed: u64,
    /// The set whose stakes were used, if the user gave one.
    pub stakes: Option<String>,
    pub task_cost: Option<Duration>,
    /// At least one, sweep by sweep.
    pub points: Vec<Figures<'a>>,
}

impl<'a> Results<'a> {
    /// The passes of each check at each point.
    pub fn repeats(&self) -> usize {
        self.points[0].measured.closure.rates.len()
    }

    /// The points of each sweep.
    pub fn sweeps(&self) -> impl Iterator<Item = &[Figures<'a>]> {
        self.points.chunk_by(|a, b| a.point.sweep == b.point.sweep)
    }

    /// The points of one sweep, if it was run.
    pub fn sweep(&self, sweep: Sweep) -> Option<&[Figures<'a>]> {
        self.sweeps().find(|points| points[0].point.sweep == sweep)
    }

    /// The points that show when checking beats running a task: the sweep made for that, or else the first.
    pub fn reexecution(&self) -> &[Figures<'a>] {
        self.sweep(Sweep::Reexecution).or(self.sweeps().next()).expect("there is a point")
    }

    /// The release, the machine and the kind of keys and stakes, in a line.
    pub fn origin(&self) -> String {
        let Machine { auto_backend, quorate, .. } = &self.machine;
        let stakes = self.stakes.as_ref().map_or(String::new(), |source| format!(" Stakes of {source}."));
        format!("Quorate {quorate} on {}, {}. `auto` runs on {auto_backend}.{stakes}", self.machine, self.scheme)
    }
}
