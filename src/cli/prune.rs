//! `quorate prune`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::Result;
use indicatif::{HumanBytes, HumanCount};
use quorate::{
    ledger::{Ledger, Pruned},
    protocol::Position,
};

use super::{Status, arguments::position, report::counted};

/// Drop the signers and signatures of old certificates from a stored ledger
///
/// No verdict or cursor changes, but a pruned certificate can never again be exported or prove who signed it.
/// Handovers, pending certificates, tasks that await their result and the evidence of conflicts are kept. The
/// ledger's writer must be stopped.
#[derive(clap::Args)]
pub struct Args {
    /// The directory of the ledger
    #[arg(long, value_name = "DIR")]
    state: PathBuf,

    /// Prune the certificates that name a position before this one
    #[arg(long, value_name = "EPOCH:INDEX", value_parser = position)]
    before: Position,

    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Status> {
    let pruned @ Pruned { dropped, kept, bytes_freed } = Ledger::prune(&args.state, args.before)?;
    let (dropped, kept, freed) = (counted(dropped, "certificate"), HumanCount(kept), HumanBytes(bytes_freed));
    match args.json {
        true => writeln!(io::stdout(), "{}", serde_json::to_string(&pruned)?)?,
        false => writeln!(io::stdout(), "Pruned {dropped}, which freed {freed}; kept {kept} whole.")?,
    }
    Ok(Status::Success)
}
