//! The points that a benchmark visits.

use std::{fmt, num::NonZeroUsize, path::PathBuf, thread};

use anyhow::Result;
use clap::ValueEnum;
use quorate::{
    bls::{BackendChoice, Verifier},
    protocol::Scheme,
    workload::Spec,
};
use serde::Serialize;

use super::words::{count, percent};
use crate::cli::{
    arguments::{share, threads},
    report::counted,
};

const VALIDATORS: [usize; 5] = [16, 128, 1024, 8192, 65536];
const RELAYS: [f64; 5] = [0.0, 0.05, 0.15, 0.4, 0.8];
const CHURN: [f64; 4] = [0.0, 0.02, 0.2, 1.0];
const INVALID: [f64; 4] = [0.0, 0.01, 0.1, 1.0];
const RIVALS: [f64; 3] = [0.0, 0.1, 0.5];
const BATCHES: [usize; 4] = [1, 8, 64, 256];

/// The batches that a live validator has in hand.
const LIVE_BATCHES: [usize; 3] = [1, 8, 64];

/// The setting that a sweep varies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Sweep {
    Validators,
    Relays,
    Churn,
    Invalid,
    Rivals,
    Batch,
    Threads,
    Backend,
    // Set size and batch size together, with closure checking alone, on one thread.
    Reexecution,
}

impl fmt::Display for Sweep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Sweep {
    /// What it varies, in words.
    pub fn title(self) -> &'static str {
        match self {
            Self::Validators | Self::Reexecution => "validators in the set",
            Self::Relays => "share of validators that relay",
            Self::Churn => "chance that a validator draws its role afresh",
            Self::Invalid => "share of invalid certificates",
            Self::Rivals => "share of rival certificates",
            Self::Batch => "certificates in a batch",
            Self::Threads => "threads",
            Self::Backend => "back end",
        }
    }
}

/// One setting of everything but the number of certificates.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub sweep: Sweep,
    pub spec: Spec,
    /// `None` puts all the certificates in one batch.
    pub batch: Option<NonZeroUsize>,
    pub threads: NonZeroUsize,
    pub backend: BackendChoice,
}

impl Point {
    /// Whether frontier-only checking and the tuned verifier are timed too.
    pub fn compares(&self) -> bool {
        self.sweep != Sweep::Reexecution
    }

    /// Whether one measurement serves both, as where two sweeps cross.
    pub fn is_same_work(&self, other: &Self) -> bool {
        let work = |point: &Self| (point.compares(), point.spec, point.batch, point.threads, point.backend);
        work(self) == work(other)
    }

    /// How far its certificates are from the default ones, in millionths of a doubling or of a whole share.
    pub fn oddness(&self) -> u64 {
        let usual = Spec::default();
        let Spec { validators, relays, churn, invalid, rivals, .. } = self.spec;
        let doublings = (validators as f64 / usual.validators as f64).log2().abs();
        let shares = (relays - usual.relays).abs() + (churn - usual.churn).abs() + invalid + rivals;
        (1e6 * (doublings + shares)) as u64
    }

    /// The swept value, as tables and charts show it.
    pub fn label(&self) -> String {
        match self.sweep {
            Sweep::Validators | Sweep::Reexecution => count(self.spec.validators),
            Sweep::Relays => percent(self.spec.relays),
            Sweep::Churn => percent(self.spec.churn),
            Sweep::Invalid => percent(self.spec.invalid),
            Sweep::Rivals => percent(self.spec.rivals),
            Sweep::Batch => count(self.batch.map_or(0, NonZeroUsize::get)),
            Sweep::Threads => count(self.threads.get()),
            Sweep::Backend => self.backend.to_string(),
        }
    }

    /// Its settings in words, but for those that the sweeps in `left_out` vary, and for shares that change nothing.
    pub fn setting(&self, batch: usize, left_out: &[Sweep]) -> String {
        let Spec { validators, relays, churn, invalid, rivals, .. } = self.spec;
        let parts = [
            (Sweep::Validators, true, counted(validators as u64, "validator")),
            (Sweep::Relays, true, format!("{} relays", percent(relays))),
            (Sweep::Churn, churn < 1.0, format!("{} churn", percent(churn))),
            (Sweep::Invalid, invalid > 0.0, format!("{} invalid", percent(invalid))),
            (Sweep::Rivals, rivals > 0.0, format!("{} rivals", percent(rivals))),
            (Sweep::Batch, true, format!("batches of {}", count(batch))),
            (Sweep::Threads, true, counted(self.threads.get() as u64, "thread")),
            (Sweep::Backend, self.backend != BackendChoice::Auto, format!("the {} back end", self.backend)),
        ];
        let mut shown = Vec::new();
        for (sweep, matters, words) in parts {
            if matters && !left_out.contains(&sweep) {
                shown.push(words);
            }
        }
        match shown.split_last() {
            Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
            _ => shown.concat(),
        }
    }
}

// What to sweep, and over which values.
#[derive(clap::Args)]
#[command(next_help_heading = "Sweeps")]
pub struct Choices {
    /// Run only these sweeps. reexecution varies the sizes of the set and the batch together, on one thread
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    sweep: Vec<Sweep>,

    /// Set sizes [default: 16,128,1024,8192,65536]
    #[arg(long, value_name = "N,…", value_delimiter = ',')]
    pub validators: Vec<usize>,

    /// Take the size, weights and thresholds from this validator set. The keys are new
    #[arg(long, value_name = "SET", conflicts_with = "validators")]
    pub stakes: Option<PathBuf>,

    /// Shares of validators that only relay [default: 0,5%,15%,40%,80%]
    #[arg(long, value_name = "SHARE,…", value_delimiter = ',', value_parser = share)]
    relays: Vec<f64>,

    /// Chances that a validator draws its role afresh for a certificate, and does not take its usual one [default:
    /// 0,2%,20%,100%; in other sweeps, 100%]
    #[arg(long, value_name = "SHARE,…", value_delimiter = ',', value_parser = share)]
    churn: Vec<f64>,

    /// Shares of certificates with a wrong signature [default: 0,1%,10%,100%]
    #[arg(long, value_name = "SHARE,…", value_delimiter = ',', value_parser = share)]
    invalid: Vec<f64>,

    /// Shares of certificates that rival an earlier one [default: 0,10%,50%]
    #[arg(long, value_name = "SHARE,…", value_delimiter = ',', value_parser = share)]
    rivals: Vec<f64>,

    /// Batch sizes [default: 1,8,64,256; for reexecution, 1,8,64; in other sweeps, all of a point's certificates]
    #[arg(long, value_name = "N,…", value_delimiter = ',')]
    batch: Vec<NonZeroUsize>,

    /// Numbers of threads [default: 1,2,4,… up to one for each core]
    #[arg(long, value_name = "N,…", value_delimiter = ',', value_parser = threads())]
    threads: Vec<NonZeroUsize>,

    /// Back ends [default: each that this CPU has, except portable; in other sweeps, auto]
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', hide_possible_values = true)]
    backend: Vec<BackendChoice>,

    /// The share of validators that do not sign
    #[arg(long, value_name = "SHARE", value_parser = share, default_value_t = Spec::default().absent)]
    absent: f64,

    /// min-pk (keys in G1, signatures in G2) or min-sig (the other way round)
    #[arg(long, default_value_t = Spec::default().scheme)]
    pub scheme: Scheme,
}

/// The only value given, if exactly one was.
fn fixed<T: Copy>(given: &[T]) -> Option<T> {
    if let [value] = given { Some(*value) } else { None }
}

/// A copy of `base` for each value given, or else for each default, changed by `set`.
fn vary<T: Copy>(base: Point, given: &[T], defaults: &[T], set: impl Fn(&mut Point, T)) -> Vec<Point> {
    let values = if given.is_empty() { defaults } else { given };
    let mut points = vec![base; values.len()];
    for (point, &value) in points.iter_mut().zip(values) {
        set(point, value);
    }
    points
}

fn non_zero(numbers: &[usize]) -> Vec<NonZeroUsize> {
    numbers.iter().copied().filter_map(NonZeroUsize::new).collect()
}

impl Choices {
    /// Every point, sweep by sweep. All are checked before any is measured.
    pub fn points(&self, seed: u64) -> Result<Vec<Point>> {
        let default = Spec::default();
        let cores = thread::available_parallelism()?;
        let spec = Spec {
            validators: fixed(&self.validators).unwrap_or(default.validators),
            relays: fixed(&self.relays).unwrap_or(default.relays),
            churn: fixed(&self.churn).unwrap_or(default.churn),
            invalid: fixed(&self.invalid).unwrap_or(default.invalid),
            rivals: fixed(&self.rivals).unwrap_or(default.rivals),
            absent: self.absent,
            scheme: self.scheme,
            seed,
            ..default
        };
        let batch = fixed(&self.batch);
        let threads = fixed(&self.threads).unwrap_or(cores);
        let backend = fixed(&self.backend).unwrap_or_default();

        let mut points = Vec::new();
        for sweep in self.sweeps() {
            points.extend(self.along(Point { sweep, spec, batch, threads, backend }, cores));
        }
        for point in &points {
            point.spec.check()?;
            Verifier::new(point.backend)?;
        }
        Ok(points)
    }

    /// How many values were given of what `sweep` varies.
    fn given(&self, sweep: Sweep) -> usize {
        match sweep {
            Sweep::Validators => self.validators.len(),
            Sweep::Relays => self.relays.len(),
            Sweep::Churn => self.churn.len(),
            Sweep::Invalid => self.invalid.len(),
            Sweep::Rivals => self.rivals.len(),
            Sweep::Batch => self.batch.len(),
            Sweep::Threads => self.threads.len(),
            Sweep::Backend => self.backend.len(),
            // It has no option of its own, and is fixed once both of its settings are.
            Sweep::Reexecution => usize::from(!self.validators.is_empty() && !self.batch.is_empty()),
        }
    }

    /// Those that were asked for. If none was, those whose setting is not fixed.
    fn sweeps(&self) -> Vec<Sweep> {
        let all = Sweep::value_variants().iter().copied();
        let asked: Vec<_> = all.clone().filter(|sweep| self.sweep.contains(sweep) || self.given(*sweep) > 1).collect();
        if !asked.is_empty() {
            return asked;
        }
        let open: Vec<_> = all.filter(|sweep| self.given(*sweep) == 0).collect();
        if open.is_empty() { vec![Sweep::Backend] } else { open }
    }

    fn by_validators(&self, base: Point) -> Vec<Point> {
        vary(base, &self.validators, &VALIDATORS, |point, validators| point.spec.validators = validators)
    }

    fn by_batch(&self, base: Point, defaults: &[usize]) -> Vec<Point> {
        vary(base, &self.batch, &non_zero(defaults), |point, batch| point.batch = Some(batch))
    }

    fn along(&self, base: Point, cores: NonZeroUsize) -> Vec<Point> {
        match base.sweep {
            Sweep::Validators => self.by_validators(base),
            Sweep::Relays => {
                let mut fitting = RELAYS.to_vec();
                fitting.retain(|relays| relays + self.absent <= 1.0);
                vary(base, &self.relays, &fitting, |point, share| point.spec.relays = share)
            }
            Sweep::Churn => vary(base, &self.churn, &CHURN, |point, share| point.spec.churn = share),
            Sweep::Invalid => vary(base, &self.invalid, &INVALID, |point, share| point.spec.invalid = share),
            Sweep::Rivals => vary(base, &self.rivals, &RIVALS, |point, share| point.spec.rivals = share),
            Sweep::Batch => self.by_batch(base, &BATCHES),
            Sweep::Threads => {
                let doubling = (0..).map(|power| 1 << power).take_while(|&threads| threads < cores.get());
                let defaults: Vec<usize> = doubling.chain([cores.get()]).collect();
                vary(base, &self.threads, &non_zero(&defaults), |point, threads| point.threads = threads)
            }
            Sweep::Backend => {
                // The portable lanes are so slow that they would use up the run's time. So are all lanes in a build
                // without optimisation, where `auto` passes them over.
                let has_fast_lanes = BackendChoice::Auto.resolve() != BackendChoice::Blst;
                let mut defaults = if has_fast_lanes { BackendChoice::available() } else { vec![BackendChoice::Blst] };
                defaults.retain(|backend| *backend != BackendChoice::Portable);
                vary(base, &self.backend, &defaults, |point, backend| point.backend = backend)
            }
            Sweep::Reexecution => {
                // On one thread, elapsed time is CPU time.
                let sets = self.by_validators(Point { threads: NonZeroUsize::MIN, ..base });
                sets.into_iter().flat_map(|point| self.by_batch(point, &LIVE_BATCHES)).collect()
            }
        }
    }
}
