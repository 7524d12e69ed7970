//! Groups of arguments that several commands take.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result};
use clap::builder::{RangedU64ValueParser, TypedValueParser};
use quorate::{
    bls::{BackendChoice, Sets},
    engine::{Engine, Options},
    protocol::{Epoch, Index, Position, limits::MAX_THREADS},
};

use super::input;

// `--validators`. A doc comment on a flattened group would replace the command's own help.
#[derive(clap::Args, Clone, Debug)]
pub struct SetArgs {
    /// A validator set, as JSON or compiled by `convert`. Repeat it for each epoch
    #[arg(long, value_name = "SET", required = true)]
    pub validators: Vec<PathBuf>,
}

impl SetArgs {
    /// Reads the sets, and checks those that are not compiled.
    pub fn load(&self, engine: &Engine) -> Result<Sets> {
        input::sets(engine, &self.validators)
    }
}

// `--threads` and `--backend`.
#[derive(clap::Args, Clone, Copy, Debug, Default)]
pub struct EngineArgs {
    /// Threads to verify on [default: one for each core]
    #[arg(long, value_name = "N", value_parser = threads(), help_heading = "Engine")]
    pub threads: Option<NonZeroUsize>,

    /// Which arithmetic does the work
    #[arg(long, value_enum, default_value_t, help_heading = "Engine")]
    pub backend: BackendChoice,
}

impl EngineArgs {
    /// Starts the engine.
    pub fn start(&self) -> Result<Engine> {
        Ok(Engine::new(Options { backend: self.backend, threads: self.threads })?)
    }
}

/// Parses a number of threads.
pub fn threads() -> impl TypedValueParser<Value = NonZeroUsize> {
    RangedU64ValueParser::<usize>::new().range(1..=MAX_THREADS as u64).try_map(NonZeroUsize::try_from)
}

/// Parses a share, written as `0.15` or `15%`.
pub fn share(text: &str) -> Result<f64, &'static str> {
    let share = match text.strip_suffix('%') {
        Some(percent) => percent.trim().parse().map(|percent: f64| percent / 100.0),
        None => text.parse(),
    };
    share.ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("a share is from 0 to 1, or from 0% to 100%")
}

/// Parses `EPOCH:INDEX`.
pub fn position(text: &str) -> Result<Position> {
    let numbers = text.split_once(':').and_then(|(epoch, index)| epoch.parse().ok().zip(index.parse().ok()));
    let (epoch, index) = numbers.context("a position is an epoch and an index, such as 12:3")?;
    Ok(Position { epoch: Epoch(epoch), index: Index(index) })
}
