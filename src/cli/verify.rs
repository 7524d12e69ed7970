//! `quorate verify`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use quorate::{
    bls::Sets,
    engine::{Engine, Outcome},
    ledger::{Ledger, Run, TaskState, TaskStatus},
    protocol::Text,
};

use super::{
    STATUSES, Status,
    arguments::{EngineArgs, SetArgs},
    input::{InputArgs, Records},
    note,
    report::{Report, counted},
    setup::Setup,
};

/// Give each certificate its verdict
///
/// A ledger decides which certificates are final. It runs in memory unless --state keeps it. With --state and --task
/// and no FILE, the stored ledger is only asked, which works while another process writes to it.
#[derive(clap::Args)]
#[command(after_help = STATUSES)]
#[command(mut_arg("validators", |sets| sets.required(false).required_unless_present("state")))]
#[command(mut_arg("files", |files| files.required(false).required_unless_present_all(["state", "task"])))]
pub struct Args {
    #[command(flatten)]
    sets: SetArgs,

    /// Check signatures and weights only. `certified` is then no licence to act
    #[arg(long, conflicts_with_all = ["state", "task"])]
    stateless: bool,

    /// Keep the ledger in this directory, and go on from what it holds, its sets included
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,

    /// Exit with 0 only if this task has a final result, and with 3 only for a conflict on it
    #[arg(long, value_name = "ID")]
    task: Option<Text>,

    /// Also require that the task's final result is of this output, byte for byte
    #[arg(long, value_name = "FILE", requires = "task")]
    output: Option<PathBuf>,

    /// Print a JSON line for each certificate, in place of the summary
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    engine: EngineArgs,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let setup = Setup::new(&args.engine, &args.sets)?;
    let Setup { engine, sets } = &setup;
    let wants_ledger = args.state.is_some() || args.task.is_some();
    ensure!(!(sets.is_foreign() && wants_ledger), "no ledger runs for a foreign set; leave out --state and --task");
    // All files are opened before the ledger, so that a misspelt name pins nothing.
    let output = args.output.as_ref().map(|path| super::input::open(path)?.into_bytes(usize::MAX)).transpose()?;
    let mut report = Report::new(args.json);
    let records = args.input.open(report.progress())?;

    if args.stateless || sets.is_foreign() {
        let mut seqs = 0..;
        stream(engine, sets, records, |outcomes| {
            outcomes.iter().zip(&mut seqs).try_for_each(|(outcome, seq)| report.add(&outcome.line(seq)))?;
            Ok(report.flush()?)
        })?;
        return Ok(report.finish(engine.verifier().backend())?);
    }

    let only_asks = args.input.files.is_empty();
    let mut ledger = match &args.state {
        Some(directory) if only_asks => setup.read_ledger(directory)?,
        Some(directory) => Ledger::open(directory, sets)?,
        None => Ledger::in_memory(sets)?,
    };
    note_unused_sets(&ledger, sets);
    let status = judge(engine, &mut ledger, records, report)?;
    let Some(task) = &args.task else { return Ok(status) };

    let state = ledger.task(task)?;
    let matches = output.map(|output| state.is_final_output(&output));
    match (args.json, only_asks) {
        (true, true) => writeln!(io::stdout(), "{}", serde_json::to_string(&Answer { state: &state, matches })?)?,
        // Standard output holds only verdict lines.
        (true, false) => note(in_words(&state, matches)),
        (false, _) => writeln!(io::stdout(), "{}{}", if only_asks { "" } else { "\n" }, in_words(&state, matches))?,
    }
    Ok(match state.status {
        TaskStatus::Conflict => Status::Conflict,
        TaskStatus::Final if matches != Some(false) => Status::Success,
        _ => Status::Unsettled,
    })
}

/// Runs on one of the engine's own threads, so that a lone certificate is read, verified and answered by that one.
fn stream(
    engine: &Engine,
    sets: &Sets,
    records: Records,
    sink: impl FnMut(Vec<Outcome>) -> Result<()> + Send,
) -> Result<()> {
    engine.install(|| engine.verify_arrivals(sets, records, sink))
}

/// Tells of the sets that the ledger has put aside for a trusted one.
fn note_unused_sets(ledger: &Ledger, given: &Sets) {
    for set in given.iter().map(|set| set.membership()) {
        if let Some(used) = ledger.sets().get(set.epoch()).filter(|used| used.membership().digest() != set.digest()) {
            let (epoch, used) = (set.epoch(), used.membership().digest());
            note(format!("the set given for epoch {epoch} is not used: the ledger holds set {used} for that epoch"));
        }
    }
}

fn judge(engine: &Engine, ledger: &mut Ledger, records: Records, mut report: Report) -> Result<Status> {
    let mut run = Run::default();
    stream(engine, &ledger.sets().clone(), records, |outcomes| {
        let mut printed = Ok(());
        run.judge(ledger, &outcomes, |next| {
            next.replaces.inspect(|&ruling| report.retract(next.line.seq, ruling));
            if printed.is_ok() {
                printed = report.add(&next.line);
            }
        })?;
        Ok(printed.and_then(|()| report.flush())?)
    })?;
    let status = report.finish(engine.verifier().backend())?;
    if run.conflicts_elsewhere() == 0 {
        return Ok(status);
    }
    let statements = counted(run.conflicts_elsewhere(), "statement");
    note(format!("this run has put {statements} of earlier runs in conflict; `quorate explain` tells why"));
    Ok(Status::Conflict)
}

#[derive(serde::Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    state: &'a TaskState,
    #[serde(rename = "output_matches", skip_serializing_if = "Option::is_none")]
    matches: Option<bool>,
}

fn in_words(state: &TaskState, matches: Option<bool>) -> String {
    let more = match (state.status, matches) {
        (TaskStatus::Conflict, _) => " `quorate explain` tells why.",
        (TaskStatus::Final, Some(true)) => " It is the result of this output.",
        (TaskStatus::Final, Some(false)) => " It is NOT the result of this output.",
        _ => "",
    };
    format!("{state}{more}")
}
