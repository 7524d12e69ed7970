//! `quorate trim`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use quorate::{
    protocol::Escaped,
    service::nats::{Trimmer, trim},
};

use super::{
    Status,
    report::counted,
    service::{self, NatsArgs},
};

/// Drop from a NATS cluster's streams what a backup and every ledger have passed
///
/// Ledgers that are stopped count too. Afterwards a new standby must start from a backup.
#[derive(clap::Args)]
pub struct Args {
    /// The oldest backup that must still be able to catch up from the streams
    #[arg(long, value_name = "DIR")]
    backup: PathBuf,

    /// Keep nothing more for this ledger, which is gone for good; give its name as this command prints it
    #[arg(long, value_name = "LEDGER")]
    forget: Vec<String>,

    /// Change nothing, and say what would be dropped
    #[arg(long)]
    dry_run: bool,

    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    nats: NatsArgs,
}

pub fn run(args: Args) -> Result<Status> {
    service::log(tracing::Level::WARN);
    let Args { backup, forget, dry_run, json, nats } = args;
    let trimmer = Trimmer { connection: nats.connection()?, backup, forget, dry_run };
    let trimmed = service::block_on(async { Ok(trim(&trimmer).await?) })?;

    let mut out = io::stdout();
    if json {
        writeln!(out, "{}", serde_json::to_string(&trimmed)?)?;
        return Ok(Status::Success);
    }
    writeln!(out, "The backup is at submission {}.", trimmed.backup)?;
    for ledger in &trimmed.ledgers {
        writeln!(out, "The ledger {} is at submission {}.", Escaped(&ledger.name), ledger.applied)?;
    }
    let verb = if dry_run { "Would drop" } else { "Dropped" };
    let submissions = counted(trimmed.submissions, "submission");
    writeln!(out, "{verb} {submissions} and {} of verdicts.", counted(trimmed.verdicts, "message"))?;
    Ok(Status::Success)
}
