//! `quorate ethereum`.

use std::path::PathBuf;

use anyhow::Result;
use quorate::{
    ethereum::{self, Network, Object, UpdateLine},
    protocol::{Digest, Malformed},
};
use rayon::prelude::*;
use serde::Serialize;

use super::{STATUSES, Status, arguments::EngineArgs, input, note, report::Report, terminal::busy};

/// Verify Ethereum light-client updates, starting from a bootstrap
///
/// The bootstrap is the root of trust. Each certified update may prove the sync committee of the next period.
#[derive(clap::Args)]
#[command(after_help = STATUSES)]
pub struct Args {
    /// The network that the data is from
    #[arg(long, value_enum, default_value_t)]
    network: Network,

    /// Trust only the bootstrap of the block with this root
    #[arg(long, value_name = "ROOT")]
    checkpoint: Option<Digest>,

    /// Print a JSON line for each update, in place of the summary
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    engine: EngineArgs,

    /// A bootstrap and updates as the Beacon API's JSON, in any order; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Placed<'a> {
    #[serde(flatten)]
    update: &'a UpdateLine,
    place: &'a str,
}

type Read = (String, Result<Object, Malformed>);

/// A file's objects, each with its place.
fn read(path: &PathBuf) -> Result<Vec<Read>> {
    let source = super::input::open(path)?;
    let name = source.name().to_owned();
    let records = input::objects(source, "light-client data").collect::<Result<Vec<_>>>()?;
    if records.is_empty() {
        note(format!("{name} holds no bootstrap or update; check the name, and the step that wrote it"));
    }
    Ok(records.par_iter().map(|record| (record.place(), Object::from_record(record))).collect())
}

pub fn run(args: Args) -> Result<Status> {
    let engine = args.engine.start()?;
    let mut report = Report::new(args.json);
    let spinner = busy("following the committees".into());
    let files: Vec<_> = engine.install(|| args.files.par_iter().map(read).collect());
    let (places, objects): (Vec<_>, Vec<_>) =
        files.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().unzip();
    let (bootstrap, lines) = ethereum::verify(&engine, args.network, args.checkpoint, &objects)?;
    drop(spinner);
    if args.checkpoint.is_none() {
        let (root, slot) = (bootstrap.header().root, bootstrap.header().slot);
        note(format!("trusting the bootstrap of block {root}, slot {slot}; --checkpoint pins it"));
    }
    if lines.is_empty() {
        note("there is no update to verify; add the answer of /eth/v1/beacon/light_client/updates");
    }
    let places = places.iter().zip(&objects).filter(|(_, object)| !matches!(object, Ok(Object::Bootstrap(_))));
    for (mut update, (place, object)) in lines.into_iter().zip(places) {
        if let (false, Ok(_), Some(detail)) = (args.json, object, &mut update.line.detail) {
            *detail = format!("{place}: {detail}");
        }
        report.add_as(&update.line, &Placed { update: &update, place })?;
    }
    Ok(report.finish(engine.verifier().backend())?)
}
