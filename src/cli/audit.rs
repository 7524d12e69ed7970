//! `quorate audit`.

use std::{
    fmt::Display,
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use anyhow::Result;
use indicatif::HumanCount;
use quorate::{
    bls::Sets,
    ledger::{
        Audit, Auditor, Conduct, Culprit, Duplicates, Ledger, Participation, Quartiles, Rivals, Seen, Signer, Standing,
        Unlocked, in_words,
    },
    protocol::Verdict,
};

use super::{
    STATUSES, Status,
    arguments::{EngineArgs, SetArgs},
    input::InputArgs,
    report::{counted, label, status, write_counts},
    setup::Setup,
};

/// How many findings of each kind the text shows.
const SHOWN: usize = 10;

/// Reconcile whole archives, whatever their order
///
/// Reports conflicts, commitments with no result, results with no commitment, stale and duplicate results, commits that
/// were never locked, relay-only quorums, rivals among weak certificates too, and how closure compares with frontier.
/// It names the validators who observed rivals, and tells how often each observed, only relayed, or was absent.
#[derive(clap::Args)]
#[command(after_help = STATUSES)]
#[command(mut_arg("validators", |sets| sets.required(false).required_unless_present("state")))]
#[command(mut_arg("files", |files| files.required(false).required_unless_present("state")))]
pub struct Args {
    #[command(flatten)]
    sets: SetArgs,

    /// Also audit what the ledger in this directory keeps, under its sets. Another process may be writing to it
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,

    /// Print every finding, as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    engine: EngineArgs,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let mut setup = Setup::new(&args.engine, &args.sets)?;
    let stored = args.state.as_deref().map(|directory| setup.read_ledger(directory)).transpose()?;
    if let Some(ledger) = &stored {
        setup.sets = with_sets_of(ledger, &setup.sets)?;
    }
    let mut auditor = Auditor::new(&setup.sets)?;
    if let Some(ledger) = stored {
        auditor.add_ledger(&ledger)?;
    }
    setup.verify_files(&args.input, |outcomes| outcomes.iter().try_for_each(|outcome| auditor.add(outcome)))?;
    let audit = auditor.finish()?;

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

/// The ledger's sets, and those given for epochs that it has none for.
fn with_sets_of(ledger: &Ledger, given: &Sets) -> Result<Sets> {
    let mut sets = ledger.sets().clone();
    for set in given.iter() {
        if sets.get(set.membership().epoch()).is_none() {
            sets.insert(set.clone())?;
        }
    }
    Ok(sets)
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
    section(out, "Pairs of rivals", &audit.rivals, rivals)?;
    section(out, "Validators who observed both of a pair", &audit.culprits, culprit)?;
    for participation in audit.participation.iter().rev().take(SHOWN).rev() {
        print_participation(out, participation)?;
    }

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

fn rivals(Rivals { first, second, frontier_overlap, closure_overlap, observed_both }: &Rivals) -> String {
    let names: Vec<_> = observed_both.iter().take(SHOWN).map(Signer::to_string).collect();
    let proof = match observed_both.len() {
        0 => "no weight is provably at fault".into(),
        1..=SHOWN => format!("{} observed both", names.join(", ")),
        all => format!("{} and {} more observed both", names.join(", "), all - SHOWN),
    };
    let overlaps = format!("frontier overlap {frontier_overlap}, closure overlap {closure_overlap}");
    format!("{}\n  {}\n    {overlaps}: {proof}", seen(first), seen(second))
}

fn culprit(Culprit { epoch, validator, pairs }: &Culprit) -> String {
    format!("{validator} of epoch {epoch}, weight {}: {}", validator.weight, counted(*pairs, "pair"))
}

fn print_participation(out: &mut impl Write, participation: &Participation) -> io::Result<()> {
    let statements = counted(participation.statements(), "statement");
    writeln!(out, "\nWho observed least of the {statements} that a quorum signed in epoch {}:", participation.epoch())?;
    writeln!(out, "{:>10}{:>10}{:>10}", "observed", "relayed", "absent")?;
    for Conduct { validator, observed, relayed, absent } in participation.least_observed().take(SHOWN) {
        writeln!(out, "{observed:>10}{relayed:>10}{absent:>10}  {validator}, weight {}", validator.weight)?;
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
