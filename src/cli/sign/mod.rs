//! `quorate sign`.

mod signer;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use quorate::{
    formats::Source,
    ledger::Ledger,
    protocol::{Commit, Digest, Epoch, Index, Text, View},
    validator::{Guard, GuardError},
};

use self::signer::Signer;
use super::{
    Status,
    arguments::EngineArgs,
    input::{self, InputArgs},
    secret::PasswordArgs,
};

const RECORDS: &str = "records.redb";
const LEDGER: &str = "ledger";

const STATUSES: &str = "\
Exit status:
  0  Signed, and recorded on disk
  1  Refused by a signing rule
  2  The run could not be made: usage, a wrong password, missing, damaged or locked records";

/// Vote as a validator, through a guard that refuses whatever could contradict an earlier vote
#[derive(clap::Args)]
#[command(after_help = STATUSES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make the signing records of a key that has never signed on this chain
    Init {
        /// The epoch in which the chain began. Its set is needed, also by a validator that joins later
        #[arg(long, value_name = "EPOCH", default_value_t = 0)]
        first_epoch: u64,

        #[command(flatten)]
        signer: SignerArgs,
    },

    /// Observe the assignment of a task to a position
    Commit {
        /// The place in the epoch's log. Tasks start at 1; index 0 plans the handover
        #[arg(long)]
        index: u64,

        /// The attempt to decide that place
        #[arg(long, default_value_t = 0)]
        view: u64,

        #[command(flatten)]
        work: WorkArgs,

        /// Who is to run it
        #[arg(long)]
        assignee: Text,

        #[command(flatten)]
        voter: VoterArgs,
    },

    /// Observe the lock of each strong commit in these files
    Lock {
        #[command(flatten)]
        input: InputArgs,

        #[command(flatten)]
        signer: SignerArgs,
    },

    /// Observe the result of a task that this validator ran itself
    Result {
        #[command(flatten)]
        work: WorkArgs,

        /// What running it gave; `-` is standard input
        #[arg(long, value_name = "FILE")]
        output: PathBuf,

        #[command(flatten)]
        voter: VoterArgs,
    },

    /// Observe the handover to the next set, and sign nothing new in this epoch from then on
    Handover {
        /// The next epoch's set. Its digest must be the plan that is final at index 0
        #[arg(long, value_name = "SET")]
        next: PathBuf,

        #[command(flatten)]
        voter: VoterArgs,
    },

    /// Countersign each statement in these files, vouching for nothing
    Relay {
        #[command(flatten)]
        input: InputArgs,

        #[command(flatten)]
        signer: SignerArgs,
    },

    /// After the handover, print this validator's records for the next set to adopt
    Export {
        #[command(flatten)]
        voter: VoterArgs,
    },

    /// Take over a quorum's records, and enter the latest epoch that a final handover leads to
    Adopt {
        /// What `sign export` printed, one file for each validator
        #[arg(value_name = "EXPORT", required = true)]
        exports: Vec<PathBuf>,

        #[command(flatten)]
        signer: SignerArgs,
    },
}

#[derive(clap::Args)]
struct WorkArgs {
    /// The task's id
    #[arg(long)]
    task: Text,

    /// The hash of what is run, as 64 hex digits
    #[arg(long, value_name = "HEX")]
    plan: Digest,
}

#[derive(clap::Args)]
struct VoterArgs {
    /// The epoch to sign in [default: the latest that this validator has entered]
    #[arg(long)]
    epoch: Option<u64>,

    #[command(flatten)]
    signer: SignerArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Validator")]
struct SignerArgs {
    /// The directory of this validator's signing records and its own ledger
    #[arg(long, value_name = "DIR", env = "QUORATE_RECORDS")]
    records: PathBuf,

    /// Its EIP-2335 keystore
    #[arg(long, value_name = "FILE", env = "QUORATE_KEYSTORE", hide_env_values = true)]
    keystore: PathBuf,

    #[command(flatten)]
    password: PasswordArgs,

    /// A validator set to add to its ledger first. The ledger keeps it
    #[arg(long, value_name = "SET")]
    validators: Vec<PathBuf>,

    /// Certificates to add to its ledger first. Repeat it for each file
    #[arg(long, value_name = "FILE")]
    learn: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<Status> {
    let signer = match args.action {
        Action::Init { first_epoch, signer } => signer.open(Some(Epoch(first_epoch)))?,
        Action::Commit { index, view, work: WorkArgs { task, plan }, assignee, voter } => {
            let (signer, epoch) = voter.open()?;
            signer.commit(epoch, &Commit { view: View(view), index: Index(index), task, plan, assignee })?
        }
        Action::Lock { input, signer } => signer.open(None)?.lock(&input.files)?,
        Action::Result { work: WorkArgs { task, plan }, output, voter } => {
            let (signer, epoch) = voter.open()?;
            signer.result(epoch, &task, &plan, &Source::open(output)?.into_bytes(usize::MAX)?)?
        }
        Action::Handover { next, voter } => {
            let (signer, epoch) = voter.open()?;
            signer.handover(epoch, &next)?
        }
        Action::Relay { input, signer } => signer.open(None)?.relay(&input)?,
        Action::Export { voter } => {
            let (signer, epoch) = voter.open()?;
            signer.export(epoch)?
        }
        Action::Adopt { exports, signer } => signer.open(None)?.adopt(&exports)?,
    };
    Ok(signer.status)
}

impl VoterArgs {
    fn open(&self) -> Result<(Signer, Epoch)> {
        let signer = self.signer.open(None)?;
        let epoch = self.epoch.map_or_else(|| signer.guard.epoch(), |epoch| Ok(Epoch(epoch)))?;
        Ok((signer, epoch))
    }
}

impl SignerArgs {
    /// Opens the records, or makes them if given the chain's first epoch.
    fn open(&self, first_epoch: Option<Epoch>) -> Result<Signer> {
        let (engine, path) = (EngineArgs::default().start()?, self.records.join(RECORDS));
        let sets = input::sets(&engine, &self.validators)?;
        let guard = if let Some(epoch) = first_epoch {
            let first = sets.iter().next().filter(|set| set.membership().epoch() == epoch).with_context(|| {
                format!(
                    "the earliest of --validators must be the chain's first set, of epoch {epoch}: a validator that \
                     joins later starts there too, and adopts. If the chain began in another epoch, pass --first-epoch"
                )
            })?;
            let (key, name) = (self.password.unlock(&self.keystore)?, self.records.display());
            ensure!(
                path.exists() || !self.records.join(LEDGER).exists(),
                "{name} has been used, and its signing records are gone; new ones would forget what this key signed"
            );
            std::fs::create_dir_all(&self.records).with_context(|| format!("cannot make {name}"))?;
            Guard::create(&path, key, first)?
        } else {
            let hint = "`quorate sign init` makes them, but only for a key that has never signed";
            ensure!(path.exists(), "{}; {hint}", GuardError::Missing { path });
            Guard::open(&path, self.password.unlock(&self.keystore)?)?
        };
        let ledger = Ledger::open(&self.records.join(LEDGER), &sets)?;
        let mut signer = Signer { guard, ledger, engine, status: Status::Success };
        signer.learn(&self.learn, |_| ())?;
        Ok(signer)
    }
}
