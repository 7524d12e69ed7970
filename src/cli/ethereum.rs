//! `quorate ethereum`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use quorate::{
    ethereum::{self, Entry, Network, Object, UpdateLine},
    formats::Source,
    protocol::{Digest, Escaped, limits::MAX_LIGHT_CLIENT_OBJECT_BYTES},
};
use rayon::prelude::*;
use serde::Serialize;

use super::{STATUSES, Status, arguments::EngineArgs, note, report::Report, terminal::busy};

/// Verify Ethereum light-client updates, starting from a bootstrap
///
/// The checkpoint's bootstrap is the root of trust. Each certified update may prove the sync committee of the next period.
#[derive(clap::Args)]
#[command(after_help = STATUSES)]
pub struct Args {
    /// The network that the data is from
    #[arg(long, value_enum, default_value_t)]
    network: Network,

    /// Take the network's forks from a consensus config.yaml
    #[arg(long, value_name = "FILE", conflicts_with = "network")]
    config: Option<PathBuf>,

    /// With --config, unless the network is a built-in one: its genesis validators root
    #[arg(long, value_name = "ROOT", requires = "config", conflicts_with = "network")]
    genesis_validators_root: Option<Digest>,

    /// Required: the root of a finalized block that you trust, whose bootstrap is among the files
    // The parser does not ask for it, so that the error can show the root of the bootstrap that was found.
    #[arg(long, value_name = "ROOT")]
    checkpoint: Option<Digest>,

    /// Print a JSON line for each update, in place of the summary
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    engine: EngineArgs,

    /// A bootstrap and updates as JSON, SSZ or a saved event stream, in any order; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Placed<'a> {
    #[serde(flatten)]
    update: &'a UpdateLine,
    place: &'a str,
}

impl Args {
    fn network(&self) -> Result<Network> {
        let Some(path) = &self.config else { return Ok(self.network) };
        let source = Source::open(path)?;
        let name = Escaped(source.name()).to_string();
        let yaml = source.into_bytes(MAX_LIGHT_CLIENT_OBJECT_BYTES)?;
        Network::from_config(&yaml, self.genesis_validators_root).context(name)
    }
}

fn read(path: &PathBuf) -> Result<Vec<Entry>> {
    let source = Source::open(path)?;
    let name = source.name().to_owned();
    let entries = ethereum::read(source)?;
    if entries.is_empty() {
        note(format!("{name} holds no bootstrap or update; check the name, and the step that wrote it"));
    }
    Ok(entries)
}

pub fn run(args: Args) -> Result<Status> {
    let network = args.network()?;
    let engine = args.engine.start()?;
    let mut report = Report::new(args.json);
    let spinner = busy("following the committees".into());

    let files: Vec<_> = engine.install(|| args.files.par_iter().map(read).collect());
    let mut places = Vec::new();
    let mut objects = Vec::new();
    for entries in files {
        for Entry { place, object } in entries? {
            places.push(place);
            objects.push(object);
        }
    }
    let (trusted, lines) = ethereum::verify(&engine, network, args.checkpoint, &objects)?;
    drop(spinner);
    if lines.is_empty() {
        note("there is no update to verify; add the answer of /eth/v1/beacon/light_client/updates");
    }

    let mut lines = lines.into_iter();
    for (place, object) in places.iter().zip(&objects) {
        if let Ok(Object::Bootstrap(bootstrap)) = object {
            if !std::ptr::eq(bootstrap, trusted) {
                note(format!("{place}: this bootstrap is neither used nor verified"));
            }
            continue;
        }
        let mut update = lines.next().expect("each object that is no bootstrap has a line");
        // The cause of an unreadable object names its place already.
        if let Some(detail) = &mut update.line.detail
            && object.is_ok()
            && !args.json
        {
            *detail = format!("{place}: {detail}");
        }
        report.add_as(&update.line, &Placed { update: &update, place })?;
    }
    Ok(report.finish(engine.verifier().backend())?)
}
