//! `quorate explain`.

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::Result;
use quorate::{
    formats::{Form, Writer, write_set},
    ledger::{Explanation, Inquiry, Ledger, Subject, Witnesses},
    protocol::{Digest, Epoch, Position, Text},
};

use super::{
    Status,
    arguments::{EngineArgs, SetArgs, position},
    input::InputArgs,
    note,
    output::write_file,
    report::counted,
    setup::Setup,
};

const STATUSES: &str = "\
Exit status:
  0  There is no conflict in the story
  1  The ledger knows nothing of the subject
  2  The run could not be made
  3  There is a conflict in the story";

/// Tell what happened to a task, position or statement, and who is provably at fault
///
/// It reads either a stored ledger, which another process may be writing, or sets and certificates. Without a subject
/// it explains every conflict and double vote.
#[derive(clap::Args)]
#[command(after_help = STATUSES)]
#[command(mut_arg("validators", |sets| sets.required(false).required_unless_present("state")))]
#[command(mut_arg("files", |files| files.required(false).required_unless_present("state")))]
pub struct Args {
    #[command(flatten)]
    sets: SetArgs,

    /// The directory of a stored ledger
    #[arg(long, value_name = "DIR", conflicts_with = "files")]
    state: Option<PathBuf>,

    /// Explain a task
    #[arg(long, value_name = "ID", group = "subject")]
    task: Option<Text>,

    /// Explain a position
    #[arg(long, value_name = "EPOCH:INDEX", group = "subject", value_parser = position)]
    position: Option<Position>,

    /// Explain the handover that ends an epoch
    #[arg(long, value_name = "EPOCH", group = "subject")]
    handover: Option<u64>,

    /// Explain the statement with this id
    #[arg(long, value_name = "HEX", group = "subject")]
    statement: Option<Digest>,

    /// Write the story's certificates to this file, which anyone can check with `verify`
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,

    /// Write the sets that are needed to check them to this file
    #[arg(long, value_name = "FILE")]
    export_sets: Option<PathBuf>,

    /// Also show and export the witnesses of double votes on results that are not strong. With one, validators that
    /// never saw that output can sign as its observers
    #[arg(long)]
    reveal_witnesses: bool,

    /// Replace an exported file that holds something else
    #[arg(long)]
    force: bool,

    /// Print the story as one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    engine: EngineArgs,

    #[command(flatten)]
    input: InputArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let ledger = load(&args)?;
    let subject = (args.task.map(Subject::Task))
        .or(args.position.map(Subject::Position))
        .or(args.handover.map(|epoch| Subject::Handover(Epoch(epoch))))
        .or(args.statement.map(Subject::Statement))
        .unwrap_or(Subject::Conflicts);
    let witnesses = if args.reveal_witnesses { Witnesses::All } else { Witnesses::OfStrongResults };
    let story = ledger.explain_showing(&subject, witnesses)?;

    let mut out = BufWriter::new(io::stdout().lock());
    match args.json {
        true => writeln!(out, "{}", serde_json::to_string(&story)?)?,
        false => write!(out, "{story}")?,
    }
    out.flush()?;
    if let Some(path) = &args.export {
        export(&story, path, args.force, args.reveal_witnesses)?;
    }
    if let Some(path) = &args.export_sets {
        let last = story.certificates.iter().map(|certificate| certificate.epoch).max();
        let mut sets = ledger.sets().iter().filter(|set| Some(set.membership().epoch()) <= last);
        write_file(path, args.force, |file| Ok(sets.try_for_each(|set| write_set(&mut *file, &set.to_draft()))?))?;
    }
    Ok(match () {
        () if story.has_conflict() => Status::Conflict,
        () if story.is_empty() && subject != Subject::Conflicts => Status::Unsettled,
        () => Status::Success,
    })
}

fn load(args: &Args) -> Result<Ledger> {
    let setup = Setup::new(&args.engine, &args.sets)?;
    if let Some(directory) = &args.state {
        return setup.read_ledger(directory);
    }
    let mut inquiry = Inquiry::new(&setup.sets)?;
    setup.verify_files(&args.input, |outcomes| inquiry.add(outcomes))?;
    Ok(inquiry.finish()?)
}

fn export(story: &Explanation, path: &Path, force: bool, is_secret: bool) -> Result<()> {
    write_file(path, force, |file| {
        if is_secret {
            #[cfg(unix)]
            std::fs::set_permissions(file.temporary_path(), std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        }
        let mut writer = Writer::new(file, Form::Json)?;
        story.certificates.iter().try_for_each(|certificate| writer.write(certificate))?;
        writer.finish()?;
        Ok(())
    })?;
    note(format!("wrote {} to {}", counted(story.certificates.len() as u64, "certificate"), path.display()));
    match story.statements.iter().filter(|exhibit| exhibit.tally.is_none()).count() {
        0 => {}
        pruned => note(format!("it lacks {} that pruning has dropped", counted(pruned as u64, "certificate"))),
    }
    if story.double_votes.iter().any(|double_vote| double_vote.witness_withheld) {
        note("it lacks the votes on results that are not strong; see --reveal-witnesses");
    }
    Ok(())
}
