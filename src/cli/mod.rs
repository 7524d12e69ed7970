//! The command line: one file a command, and the arguments, input and output that they share.

mod aggregate;
mod arguments;
mod audit;
mod backup;
mod bench;
mod completions;
mod convert;
mod demo;
mod ethereum;
mod explain;
mod feed;
mod generate;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod input;
mod keys;
#[cfg(unix)]
mod mapping;
mod output;
mod passwords;
mod prune;
mod report;
mod secret;
mod serve;
mod service;
mod setup;
mod sign;
mod stakes;
mod submit;
mod terminal;
mod trim;
mod verify;
mod worker;

use std::{ffi::OsString, io};

use clap::{Parser, Subcommand};

use self::terminal::note;

/// Verifies aggregated BLS certificates from large, stake-weighted validator sets
#[derive(Parser)]
#[command(name = "quorate", version, max_term_width = 110, after_help = STATUSES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const STATUSES: &str = "\
Exit status:
  0  Every certificate is final (or certified, where no ledger runs), and there was at least one
  1  Some certificate is not
  2  The run could not be made: usage, an unreadable file, a refused set
  3  A conflict: more than the tolerated weight has misbehaved";

/// Each command's help is the comment on its `Args`.
#[derive(Subcommand)]
enum Command {
    Verify(verify::Args),
    Explain(explain::Args),
    Audit(audit::Args),
    Feed(feed::Args),
    Backup(backup::Args),
    Prune(prune::Args),
    Demo(demo::Args),

    Convert(convert::Args),
    Generate(generate::Args),
    Bench(bench::Args),

    Ethereum(ethereum::Args),
    Serve(serve::Args),
    Worker(worker::Args),
    Submit(submit::Args),
    Trim(trim::Args),

    Keys(keys::Args),
    Sign(sign::Args),
    Aggregate(aggregate::Args),

    Completions(completions::Args),
}

impl Command {
    fn run(self) -> anyhow::Result<Status> {
        match self {
            Self::Verify(args) => verify::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Audit(args) => audit::run(args),
            Self::Feed(args) => feed::run(args),
            Self::Backup(args) => backup::run(args),
            Self::Prune(args) => prune::run(args),
            Self::Demo(args) => demo::run(args),

            Self::Convert(args) => convert::run(args),
            Self::Generate(args) => generate::run(args),
            Self::Bench(args) => bench::run(args),

            Self::Ethereum(args) => ethereum::run(args),
            Self::Serve(args) => serve::run(args),
            Self::Worker(args) => worker::run(args),
            Self::Submit(args) => submit::run(args),
            Self::Trim(args) => trim::run(args),

            Self::Keys(args) => keys::run(args),
            Self::Sign(args) => sign::run(args),
            Self::Aggregate(args) => aggregate::run(args),

            Self::Completions(args) => completions::run(args),
        }
    }
}

/// How a run ended. A command that returns an error ends as [`Status::Failed`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// All is well.
    Success = 0,
    /// Something is not safe to act on.
    Unsettled = 1,
    /// The run could not be made.
    Failed = 2,
    /// A conflict was found.
    Conflict = 3,
}

/// Ends the process on a usage error, which may quote an argument.
fn parse(arguments: &[OsString]) -> Cli {
    Cli::try_parse_from(arguments).unwrap_or_else(|error| {
        let message = error.to_string();
        let hidden = passwords::hide(message.clone(), arguments);
        if hidden == message {
            error.exit();
        }
        hidden.lines().for_each(note);
        std::process::exit(error.exit_code())
    })
}

/// Runs the command that these arguments name. It may end the process and take over signals, so only the entry point of
/// a program may call it.
pub fn main(arguments: &[OsString]) -> Status {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    heap::keep_freed_memory();
    let outcome = parse(arguments).command.run();
    #[cfg(unix)]
    let outcome = mapping::check_lengths().and(outcome);
    outcome.unwrap_or_else(|error| {
        let closed = |cause: &io::Error| cause.kind() == io::ErrorKind::BrokenPipe;
        if error.downcast_ref().is_some_and(closed) {
            note("error: the output was closed before the run ended; send it to a file to see all of it");
        } else {
            note(passwords::hide(format!("error: {error:#}"), arguments));
        }
        Status::Failed
    })
}
