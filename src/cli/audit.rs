//! `quorate audit`.

use std::{
    fmt::Display,
    io::{self, BufWriter, Write},
};

use anyhow::Result;
use indicatif::HumanCount;
use quorate::{
    ledger::{Audit, Auditor, Duplicates, Quartiles, Rivals, Seen, Standing, Unlocked, in_words},
    protocol::Verdict,
};

use super::{
    STATUSES, Status,
    arguments::{EngineArgs, SetArgs},
    input::InputArgs,
    report::{counted, label, status, write_counts},
    terminal::progress,
};

/// How many findings of each kind the text shows.
const SHOWN: usize = 10;

/// Reconcile whole archives, whatever their order
///
/// Reports conflicts, commitments with no result, results with no commitment, stale and duplicate results, commits that
/// were never locked, relay-only quorums, rivals among weak certificates too, and how closure compares with frontier.
#[derive(clap::Args)]
#[command(after_help = STATUSES)]
pub struct Args {
    #[command(flatten)]
    sets: SetArgs,

    /// Print every finding, as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    engine: EngineArgs,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let engine = args.engine.start()?;
    let sets = args.sets.load(&engine)?;
    let (mut auditor, progress) = (Auditor::new(&sets)?, progress(None));
    engine.verify_arrivals(&sets, args.input.open(&progress)?, |outcomes| {
        progress.inc(outcomes.len() as u64);
        Ok(outcomes.iter().try_for_each(|outcome| auditor.add(outcome))?)
    })?;
    let audit = auditor.finish()?;
    progress.finish_and_clear();

    let mut out = BufWriter::new(io::stdout().lock());
    if args.json {
        serde_json::to_writer(&mut out, &audit).map_err(io::Error::from)?;
        writeln!(out)?;
    } else {
        print(&mut out, &audit)?;
    }
    out.flush()?;
    Ok(status(audit.counts.iter().map(|count| count.verdict)))
}

fn print(out: &mut impl Write, audit: &Audit) -> io::Result<()> {
    writeln!(out, "{}\n", counted(audit.certificates, "certificate"))?;
    let counts = audit.counts.iter().map(|count| (count.count, label(count.verdict, count.reason)));
    write_counts(out, audit.certificates, counts)?;
    writeln!(out)?;
    section(out, "Statements in conflict", &audit.conflicts, standing)?;
    section(out, "Commitments with no result", &audit.commitments_without_result, standing)?;
    section(out, "Results with no commitment", &audit.results_without_commitment, standing)?;
    section(out, "Stale results", &audit.stale_results, standing)?;
    section(
        out,
        "Duplicate results",
        &audit.duplicate_results,
        |Duplicates { position, task, certificates, digests }| {
            let (certificates, digests) = (counted(*certificates, "certificate"), counted(*digests, "digest"));
            format!("task \"{task}\" at {position}: {certificates}, {digests}")
        },
    )?;
    section(
        out,
        "Commits certified but not locked",
        &audit.unlocked_commits,
        |Unlocked { commit, best_lock, quorum }| {
            let lock = best_lock.map_or("no lock was seen".into(), |lock| {
                format!("the best lock has closure {} and frontier {}; it needs {quorum}", lock.closure, lock.frontier)
            });
            format!("{}\n    {lock}", standing(commit))
        },
    )?;
    section(out, "Locks with no commit", &audit.locks_without_commit, standing)?;
    section(out, "Statements of untrusted sets", &audit.untrusted, standing)?;
    section(out, "Relay-only quorums", &audit.relay_quorums, seen)?;
    section(out, "Pairs of rivals", &audit.rivals, |Rivals { first, second, frontier_overlap, closure_overlap }| {
        let proof = if *closure_overlap == 0 { "no weight is provably at fault" } else { "that weight observed both" };
        let overlaps = format!("frontier overlap {frontier_overlap}, closure overlap {closure_overlap}");
        format!("{}\n  {}\n    {overlaps}: {proof}", seen(first), seen(second))
    })?;

    let Some(spread) = audit.spread else { return Ok(()) };
    writeln!(out, "\n{:22}{:>8}{:>8}{:>8}{:>8}{:>8}", "Spread", "least", "25%", "median", "75%", "most")?;
    for (name, Quartiles { min, lower, median, upper, max }) in [
        ("closure of total", spread.closure),
        ("frontier of total", spread.frontier),
        ("closure of frontier", spread.closure_of_frontier),
    ] {
        let shares = [min, lower, median, upper, max].map(|share| format!("{:>7.1}%", 100.0 * share));
        writeln!(out, "  {name:20}{}", shares.concat())?;
    }
    Ok(())
}

fn section<T, D: Display>(out: &mut impl Write, title: &str, items: &[T], show: impl Fn(&T) -> D) -> io::Result<()> {
    writeln!(out, "{title}: {}", HumanCount(items.len() as u64))?;
    items.iter().take(SHOWN).try_for_each(|item| writeln!(out, "  {}", show(item)))?;
    match items.len().saturating_sub(SHOWN) {
        0 => Ok(()),
        more => writeln!(out, "  and {} more; --json prints them all", HumanCount(more as u64)),
    }
}

fn standing(standing: &Standing) -> String {
    let words = in_words(standing.epoch, &standing.statement);
    if standing.ruling.verdict() == Verdict::Final {
        words.to_string()
    } else {
        format!("{words} ({})", standing.ruling)
    }
}

fn seen(Seen { heading, stated, tally, quorum }: &Seen) -> String {
    let words = in_words(heading.epoch, stated);
    format!("{words} (closure {}, frontier {}, quorum {quorum})", tally.closure, tally.frontier)
}
