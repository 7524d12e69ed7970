//! `quorate bench`.

mod bars;
mod budget;
mod charts;
mod estimate;
mod finding;
mod measure;
mod page;
mod results;
mod rows;
mod sweep;
mod tables;
mod words;

use std::{
    collections::{BTreeMap, btree_map::Entry},
    env, fs,
    io::{self, Write},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use quorate::{
    protocol::Escaped,
    workload::{Stakes, Workload, baseline::Baseline},
};

use self::{
    budget::Schedule,
    measure::{Measurement, Validators, measure},
    results::{Figures, Machine, Results},
    sweep::{Choices, Point},
};
use super::{
    Status, note,
    output::write_file,
    stakes::OwnStakes,
    terminal::{busy, progress},
};

/// Measure what closure verification costs on this machine
///
/// Varies one thing at a time around 1,024 validators, 15% relays and 10% absent. At each point it times closure
/// checking (parsing, both roles' signatures, and the ledger with its quorum intersection) in turn with frontier-only
/// checking (the same signers on one message, batched the same way, with no ledger) and a tuned verifier on blst.
/// Every verdict is checked. It ends with the task time above which checking a task is cheaper than running it.
///
/// An option with one value fixes that setting for all sweeps. With several, as in --validators 128,1024, it is swept,
/// and the sweeps that you did not ask for are left out. A SHARE is written as 0.15 or 15%.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choices: Choices,

    /// The CPU time of one task, such as 5ms. Reports what the whole set saves by not all running it
    #[arg(long, value_name = "TIME", value_parser = task_cost)]
    task_cost: Option<Duration>,

    /// Distinct certificates at each point [default: as many as fit in --seconds]
    #[arg(long, value_name = "N", conflicts_with = "seconds")]
    certificates: Option<NonZeroUsize>,

    /// About how long the whole run is to take
    #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,

    /// How often each point is timed. Confidence intervals need 6 or more [default: 9, or 6 if --seconds is too short]
    #[arg(long, value_name = "N")]
    repeats: Option<NonZeroUsize>,

    /// The seed of the keys and certificates
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Print JSON in place of the table
    #[arg(long, conflicts_with = "csv", help_heading = "Output")]
    json: bool,

    /// Print CSV in place of the table
    #[arg(long, help_heading = "Output")]
    csv: bool,

    /// Also write results.json, results.csv, SVG charts and the page report.html to this folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    to: Option<PathBuf>,

    /// Write to DIR even if it is not empty
    #[arg(long, requires = "to", help_heading = "Output")]
    force: bool,
}

fn task_cost(text: &str) -> Result<Duration> {
    let cost = humantime::parse_duration(text)?;
    ensure!(!cost.is_zero(), "a task takes some time, such as 5ms");
    Ok(cost)
}

pub fn run(mut args: Args) -> Result<Status> {
    let deadline = Instant::now() + Duration::from_secs(args.seconds.into());
    let own = args.choices.stakes.as_deref().map(OwnStakes::read).transpose()?;
    if let Some(own) = &own {
        args.choices.validators = vec![own.stakes.validators()];
    }
    let points = args.choices.points(args.seed)?;
    if let Some(folder) = &args.to {
        claim_folder(folder, args.force)?;
    }

    let validators = make_validators(&points, own.as_ref().map(|own| &own.stakes))?;
    let measured = measure_all(&args, &points, &validators, deadline)?;
    let figures = |point: &Point| {
        let (_, measurement) = measured.iter().find(|(other, _)| other.is_same_work(point)).expect("it was measured");
        Figures::new(*point, measurement, validators[&point.spec.validators].workload.membership())
    };
    let results = Results {
        machine: Machine::detect()?,
        command: command_line()?,
        scheme: args.choices.scheme,
        seed: args.seed,
        stakes: own.map(|own| own.source),
        task_cost: args.task_cost,
        points: points.iter().map(figures).collect(),
    };

    if let Some(folder) = &args.to {
        save(&results, folder)?;
    }
    print(&args, &results)?;
    Ok(Status::Success)
}

/// Fails before the run, and not after it, if the results would have nowhere to go.
fn claim_folder(folder: &Path, force: bool) -> Result<()> {
    let files = fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder));
    let is_empty = files.with_context(|| format!("cannot write to {}", folder.display()))?.next().is_none();
    ensure!(is_empty || force, "{} is not empty; pass --force to replace the results in it", folder.display());
    Ok(())
}

/// The keys for each size of set.
fn make_validators(points: &[Point], stakes: Option<&Stakes>) -> Result<BTreeMap<usize, Validators>> {
    let _spinner = busy("making keys".into());
    let mut by_size = BTreeMap::new();
    for point in points {
        if let Entry::Vacant(entry) = by_size.entry(point.spec.validators) {
            let workload = Workload::with_stakes(point.spec, stakes, || {})?;
            entry.insert(Validators { baseline: Baseline::new(&workload), workload });
        }
    }
    Ok(by_size)
}

/// Measures each point, but only once where sweeps cross.
fn measure_all(
    args: &Args,
    points: &[Point],
    validators: &BTreeMap<usize, Validators>,
    deadline: Instant,
) -> Result<Vec<(Point, Measurement)>> {
    let mut distinct: Vec<Point> = Vec::new();
    for point in points {
        if !distinct.iter().any(|other| other.is_same_work(point)) {
            distinct.push(*point);
        }
    }

    let bar = progress(Some(distinct.len() as u64)).with_message("points");
    bar.tick();
    let run = |point: &Point, size, repeats| measure(point, &validators[&point.spec.validators], size, repeats);
    let Schedule { sizes, repeats } = match args.certificates {
        Some(certificates) => Schedule::fixed(&distinct, args.repeats, certificates),
        None => budget::schedule(&distinct, args.repeats, deadline, |point, size| run(point, size, 1))?,
    };
    let mut measured = Vec::new();
    for (point, size) in bar.wrap_iter(distinct.into_iter().zip(sizes)) {
        measured.push((point, run(&point, size, repeats)?));
    }
    Ok(measured)
}

fn command_line() -> Result<String> {
    let mut words = vec!["quorate".to_owned()];
    // The program may be an interpreter, with arguments of its own before ours.
    for argument in env::args_os().skip(1).skip_while(|argument| argument != "bench") {
        let argument = Escaped(&argument.to_string_lossy()).to_string();
        // shlex would also quote lists and shares, which no shell needs.
        let is_plain = !argument.is_empty() && argument.chars().all(|c| c.is_alphanumeric() || "-.,%/=_".contains(c));
        words.push(if is_plain { argument } else { shlex::try_quote(&argument)?.into_owned() });
    }
    Ok(words.join(" "))
}

fn print(args: &Args, results: &Results) -> Result<()> {
    let mut out = io::stdout().lock();
    if args.json || args.csv {
        for warning in finding::warnings(results) {
            note(format!("warning: {warning}"));
        }
    }
    match (args.json, args.csv) {
        (true, _) => rows::write_json(results, &mut out)?,
        (_, true) => rows::write_csv(results, &mut out)?,
        _ => tables::write_text(results, &mut out)?,
    }
    Ok(out.flush()?)
}

fn save(results: &Results, folder: &Path) -> Result<()> {
    let write_text =
        |name: &str, text: &str| write_file(&folder.join(name), true, |out| Ok(out.write_all(text.as_bytes())?));
    write_file(&folder.join("results.json"), true, |out| Ok(rows::write_json(results, out)?))?;
    write_file(&folder.join("results.csv"), true, |out| Ok(rows::write_csv(results, out)?))?;
    let charts = charts::draw(results)?;
    for chart in &charts {
        write_text(&format!("{}.svg", chart.name), &chart.svg)?;
    }
    write_text("report.html", &page::render(results, &charts))?;
    note(format!("{}: report.html, results.json, results.csv and {} charts", folder.display(), charts.len()));
    Ok(())
}
