//! `quorate bench`.

mod charts;
mod measure;
mod results;
mod sweep;

use std::{
    fs,
    io::{self, Write},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use self::{
    measure::Bench,
    results::{Machine, Results},
    sweep::Choices,
};
use super::{Status, note, output::write_file, terminal::progress};

/// Measure what closure verification costs on this machine
///
/// Varies one thing at a time around 1,024 validators, 15% relays and 10% absent. At each point it times closure
/// checking (parsing, both roles' signatures, and the ledger with its quorum intersection) in turn with frontier-only
/// checking (the same signers on one message, batched the same way, with no ledger). Every verdict is checked.
///
/// An option with one value fixes that setting for all sweeps. With several, as in --validators 128,1024, it is swept,
/// and the sweeps that you did not ask for are left out. A SHARE is written as 0.15 or 15%.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choices: Choices,

    /// Distinct certificates at each point [default: as many as fit in --seconds]
    #[arg(long, value_name = "N", conflicts_with = "seconds")]
    certificates: Option<NonZeroUsize>,

    /// About how long the whole run is to take
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,

    /// How often each point is timed
    #[arg(long, value_name = "N", default_value = "3")]
    repeats: NonZeroUsize,

    /// The seed of the keys and certificates
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Print JSON in place of the table
    #[arg(long, conflicts_with = "csv", help_heading = "Output")]
    json: bool,

    /// Print CSV in place of the table
    #[arg(long, help_heading = "Output")]
    csv: bool,

    /// Also write results.json, results.csv and SVG charts to this folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    to: Option<PathBuf>,

    /// Write to DIR even if it is not empty
    #[arg(long, requires = "to", help_heading = "Output")]
    force: bool,
}

pub fn run(args: Args) -> Result<Status> {
    let points = args.choices.points(args.seed)?;
    if let Some(folder) = &args.to {
        let files = fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder));
        let empty = files.with_context(|| format!("cannot write to {}", folder.display()))?.next().is_none();
        ensure!(empty || args.force, "{} is not empty; pass --force to replace the results in it", folder.display());
    }

    let bar = progress(Some(points.len() as u64)).with_message("points");
    bar.tick();
    let mut bench = Bench::new(&points, args.repeats, args.certificates, Duration::from_secs(args.seconds.into()))?;
    let mut results =
        Results { machine: Machine::detect()?, scheme: args.choices.scheme, seed: args.seed, rows: Vec::new() };
    for point in bar.wrap_iter(points.iter()) {
        results.rows.extend(bench.measure(point)?);
    }

    if let Some(folder) = &args.to {
        save(&results, folder)?;
    }
    let mut out = io::stdout().lock();
    match (args.json, args.csv) {
        (true, _) => results.write_json(&mut out)?,
        (_, true) => results.write_csv(&mut out)?,
        _ => results.write_table(&mut out)?,
    }
    out.flush()?;
    Ok(Status::Success)
}

fn save(results: &Results, folder: &Path) -> Result<()> {
    write_file(&folder.join("results.json"), true, |out| Ok(results.write_json(out)?))?;
    write_file(&folder.join("results.csv"), true, |out| Ok(results.write_csv(out)?))?;
    let charts = charts::draw(results)?;
    for (name, svg) in &charts {
        write_file(&folder.join(format!("{name}.svg")), true, |out| Ok(out.write_all(svg.as_bytes())?))?;
    }
    note(format!("{}: results.json, results.csv and {} charts", folder.display(), charts.len()));
    Ok(())
}
