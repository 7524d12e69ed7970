//! `quorate backup`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use indicatif::HumanBytes;
use quorate::ledger::Ledger;

use super::{Status, report::counted};

/// Make a checked copy of a stored ledger, also while it is being written
///
/// Every record and set is checked, and the copy is opened, before it takes its name. To restore it, move it to where
/// the state directory was.
#[derive(clap::Args)]
pub struct Args {
    /// The directory of the ledger
    #[arg(long, value_name = "DIR")]
    state: PathBuf,

    /// The directory to make, which must not exist
    #[arg(long, value_name = "DIR")]
    to: PathBuf,

    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Status> {
    let backup = Ledger::back_up(&args.state, &args.to)?;
    if args.json {
        writeln!(io::stdout(), "{}", serde_json::to_string(&backup)?)?;
    } else {
        let journal = HumanBytes(backup.journal_bytes);
        let sets = counted(backup.sets as u64, "set");
        writeln!(io::stdout(), "Copied and checked {journal} of journal and {sets}, up to cursor {}.", backup.cursor)?;
    }
    Ok(Status::Success)
}
