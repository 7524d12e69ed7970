//! `quorate submit`.

use std::time::Duration;

use anyhow::{Context, Result};
use quorate::service::nats::{KeyTrust, Submitter, submit};

use super::{
    STATUSES, Status,
    input::InputArgs,
    note,
    report::{Report, counted},
    service::{self, NatsArgs},
};

/// Submit certificates to a NATS cluster, and follow their verdicts
///
/// Prints what `quorate verify` would, and ends once every certificate has a verdict. Submitting again is harmless.
#[derive(clap::Args)]
#[command(after_help = STATUSES)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,

    /// Print a JSON line for each certificate, in place of the summary
    #[arg(long)]
    json: bool,

    /// End, with status 0, as soon as the certificates are stored
    #[arg(long, conflicts_with = "json")]
    detach: bool,

    /// Give up after this long without progress
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,

    /// Believe only verdicts sealed with this key, which the ledger logs at its start [default: the cluster's key at first use, remembered in ~/.config/quorate/known-clusters]
    #[arg(long, value_name = "KEY", env = "QUORATE_PUBLIC_KEY")]
    public_key: Option<String>,

    #[command(flatten)]
    nats: NatsArgs,
}

pub fn run(args: Args) -> Result<Status> {
    service::log(tracing::Level::WARN);
    let mut report = Report::new(args.json);
    let records = args.input.open(report.progress())?;
    let trust = match args.public_key {
        Some(key) => KeyTrust::Pinned(key),
        None => KeyTrust::FirstUse(
            service::in_home("known-clusters").context("there is no home directory; give --public-key")?,
        ),
    };
    let submitter = Submitter {
        connection: args.nats.connection()?,
        trust,
        timeout: Duration::from_secs(args.timeout.into()),
        follow: !args.detach,
    };
    let stored = service::block_on(submit(&submitter, records, |reports| {
        for next in reports {
            next.replaces.inspect(|&ruling| report.retract(next.line.seq, ruling));
            report.add(&next.line)?;
        }
        Ok(report.flush()?)
    }))?;
    let status = report.finish("the cluster")?;
    if args.detach && stored > 0 {
        note(format!("{} stored", counted(stored, "certificate")));
        return Ok(Status::Success);
    }
    Ok(status)
}
