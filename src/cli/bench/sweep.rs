//! The points that a benchmark visits.

use std::{fmt, num::NonZeroUsize, thread};

use anyhow::Result;
use clap::ValueEnum;
use indicatif::HumanCount;
use quorate::{
    bls::{BackendChoice, Verifier},
    protocol::Scheme,
    workload::Spec,
};
use serde::Serialize;

use crate::cli::arguments::{share, threads};

/// The setting that a sweep varies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Sweep {
    Validators,
    Relays,
    Invalid,
    Rivals,
    Batch,
    Threads,
    Backend,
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
            Self::Validators => "validators in the set",
            Self::Relays => "share of validators that relay",
            Self::Invalid => "share of invalid certificates",
            Self::Rivals => "share of rival certificates",
            Self::Batch => "certificates in a batch",
            Self::Threads => "threads",
            Self::Backend => "back end",
        }
    }
}

/// One setting of everything but the number of certificates.
#[derive(Clone, Debug)]
pub struct Point {
    pub sweep: Sweep,
    /// The swept value, as tables and charts show it.
    pub label: String,
    pub spec: Spec,
    /// `None` puts all the certificates in one batch.
    pub batch: Option<NonZeroUsize>,
    pub threads: NonZeroUsize,
    pub backend: BackendChoice,
}

// What to sweep, and over which values.
#[derive(clap::Args)]
#[command(next_help_heading = "Sweeps")]
pub struct Choices {
    /// Run only these sweeps
    #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
    sweep: Vec<Sweep>,

    /// Set sizes [default: 16,128,1024,8192,65536]
    #[arg(long, value_name = "N,…", value_delimiter = ',')]
    validators: Vec<usize>,

    /// Shares of validators that only relay [default: 0,5%,15%,40%,80%]
    #[arg(long, value_name = "SHARE,…", value_delimiter = ',', value_parser = share)]
    relays: Vec<f64>,

    /// Shares of certificates with a wrong signature [default: 0,1%,10%,100%]
    #[arg(long, value_name = "SHARE,…", value_delimiter = ',', value_parser = share)]
    invalid: Vec<f64>,

    /// Shares of certificates that rival an earlier one [default: 0,10%,50%]
    #[arg(long, value_name = "SHARE,…", value_delimiter = ',', value_parser = share)]
    rivals: Vec<f64>,

    /// Batch sizes [default: 1,8,64,256; in other sweeps, all of a point's certificates]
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

/// A copy of `base` for each value given, or else for each default, changed and labelled by `set`.
fn vary<T: Copy>(base: &Point, given: &[T], defaults: &[T], set: impl Fn(&mut Point, T) -> String) -> Vec<Point> {
    let point = |&value: &T| {
        let mut point = base.clone();
        point.label = set(&mut point, value);
        point
    };
    if given.is_empty() { defaults } else { given }.iter().map(point).collect()
}

fn count(count: impl Into<usize>) -> String {
    HumanCount(count.into() as u64).to_string()
}

pub fn percent(share: f64) -> String {
    format!("{}%", (share * 1e6).round() / 1e4)
}

impl Choices {
    /// Every point, sweep by sweep. All are checked before any is measured.
    pub fn points(&self, seed: u64) -> Result<Vec<Point>> {
        let (default, cores) = (Spec::default(), thread::available_parallelism()?);
        let spec = Spec {
            validators: fixed(&self.validators).unwrap_or(default.validators),
            relays: fixed(&self.relays).unwrap_or(default.relays),
            invalid: fixed(&self.invalid).unwrap_or(default.invalid),
            rivals: fixed(&self.rivals).unwrap_or(default.rivals),
            absent: self.absent,
            scheme: self.scheme,
            seed,
            ..default
        };
        let (batch, threads) = (fixed(&self.batch), fixed(&self.threads).unwrap_or(cores));
        let backend = fixed(&self.backend).unwrap_or_default();
        let base = |sweep| Point { sweep, label: String::new(), spec, batch, threads, backend };
        let points: Vec<_> = self.sweeps().into_iter().flat_map(|sweep| self.along(&base(sweep), cores)).collect();
        for point in &points {
            point.spec.check()?;
            Verifier::new(point.backend)?;
        }
        Ok(points)
    }

    fn sweeps(&self) -> Vec<Sweep> {
        let given = |sweep: &Sweep| match sweep {
            Sweep::Validators => self.validators.len(),
            Sweep::Relays => self.relays.len(),
            Sweep::Invalid => self.invalid.len(),
            Sweep::Rivals => self.rivals.len(),
            Sweep::Batch => self.batch.len(),
            Sweep::Threads => self.threads.len(),
            Sweep::Backend => self.backend.len(),
        };
        let all = Sweep::value_variants().iter().copied();
        let asked = all.clone().filter(|sweep| self.sweep.contains(sweep) || given(sweep) > 1).collect();
        let open = all.filter(|sweep| given(sweep) == 0).collect();
        [asked, open].into_iter().find(|sweeps: &Vec<_>| !sweeps.is_empty()).unwrap_or(vec![Sweep::Backend])
    }

    fn along(&self, base: &Point, cores: NonZeroUsize) -> Vec<Point> {
        let sizes = |sizes: &[usize]| sizes.iter().copied().filter_map(NonZeroUsize::new).collect::<Vec<_>>();
        match base.sweep {
            Sweep::Validators => vary(base, &self.validators, &[16, 128, 1024, 8192, 65536], |point, validators| {
                point.spec.validators = validators;
                count(validators)
            }),
            Sweep::Relays => {
                let mut fitting = vec![0.0, 0.05, 0.15, 0.4, 0.8];
                fitting.retain(|relays| relays + self.absent <= 1.0);
                vary(base, &self.relays, &fitting, |point, share| {
                    point.spec.relays = share;
                    percent(share)
                })
            }
            Sweep::Invalid => vary(base, &self.invalid, &[0.0, 0.01, 0.1, 1.0], |point, share| {
                point.spec.invalid = share;
                percent(share)
            }),
            Sweep::Rivals => vary(base, &self.rivals, &[0.0, 0.1, 0.5], |point, share| {
                point.spec.rivals = share;
                percent(share)
            }),
            Sweep::Batch => vary(base, &self.batch, &sizes(&[1, 8, 64, 256]), |point, batch| {
                point.batch = Some(batch);
                count(batch)
            }),
            Sweep::Threads => {
                let doubling = (0..).map(|power| 1 << power).take_while(|&threads| threads < cores.get());
                let defaults = sizes(&doubling.chain([cores.get()]).collect::<Vec<_>>());
                vary(base, &self.threads, &defaults, |point, threads| {
                    point.threads = threads;
                    count(threads)
                })
            }
            Sweep::Backend => {
                // The portable lanes are so slow that they would use up the run's time.
                let mut defaults = BackendChoice::available();
                defaults.retain(|backend| *backend != BackendChoice::Portable);
                vary(base, &self.backend, &defaults, |point, backend| {
                    point.backend = backend;
                    backend.to_string()
                })
            }
        }
    }
}
