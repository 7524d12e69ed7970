//! `quorate sign`.

mod once;
mod signpost;
mod stream;
mod succession;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use quorate::{
    formats::Source,
    protocol::{Commit, Digest, Epoch, Index, Text, View},
    validator::{Request, Scope, Signer},
};

use self::{once::Once, signpost::Signpost};
use super::{
    Status,
    arguments::EngineArgs,
    input::{self, InputArgs},
    secret::PasswordArgs,
};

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

    /// Stay open, and answer each line of JSON on standard input with one line on standard output
    Stream {
        /// Serve several clients on a Unix socket instead, which only its owner can open
        #[arg(long, value_name = "PATH")]
        socket: Option<PathBuf>,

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
        /// `history` adds all earlier epochs, so that newcomers can do without the exports of those
        #[arg(long, value_enum, default_value_t)]
        scope: Scope,

        #[command(flatten)]
        voter: VoterArgs,
    },

    /// Take over a quorum's records, and enter the latest epoch that a final handover leads to
    Adopt {
        /// Enter this epoch instead, as a step on the way. Its set need not have this validator
        #[arg(long)]
        epoch: Option<u64>,

        /// What `sign export` printed: a quorum's files for each epoch since the one that this validator is in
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
    match args.action {
        Action::Init { first_epoch, signer } => signer.create(Epoch(first_epoch))?.finish(|_| Ok(())),
        Action::Stream { socket, signer } => {
            let Once { signer, engine, .. } = signer.open()?;
            stream::run(signer, engine, socket.as_deref()).map(|()| Status::Success)
        }
        Action::Commit { index, view, work: WorkArgs { task, plan }, assignee, voter } => {
            let commit = Commit { view: View(view), index: Index(index), task, plan, assignee };
            voter.signer.open()?.finish(|once| once.ask(vec![Request::Commit { epoch: voter.epoch(), commit }]))
        }
        Action::Lock { input, signer } => signer.open()?.finish(|once| once.lock(&input.files)),
        Action::Result { work: WorkArgs { task, plan }, output, voter } => voter.signer.open()?.finish(|once| {
            let output = Source::open(output)?.into_bytes(usize::MAX)?;
            once.ask(vec![Request::Result { epoch: voter.epoch(), task, plan, output }])
        }),
        Action::Handover { next, voter } => voter.signer.open()?.finish(|once| {
            let next = input::sets(&once.engine, [next])?;
            once.ask(vec![Request::Handover { epoch: voter.epoch(), next }])
        }),
        Action::Relay { input, signer } => signer.open()?.finish(|once| once.relay(&input)),
        Action::Export { scope, voter } => voter.signer.open()?.finish(|once| once.export(voter.epoch(), scope)),
        Action::Adopt { epoch, exports, signer } => {
            signer.open()?.finish(|once| once.adopt(epoch.map(Epoch), &exports))
        }
    }
}

impl VoterArgs {
    fn epoch(&self) -> Option<Epoch> {
        self.epoch.map(Epoch)
    }
}

impl SignerArgs {
    fn create(&self, first_epoch: Epoch) -> Result<Once> {
        let engine = EngineArgs::default().start()?;
        let sets = input::sets(&engine, &self.validators)?;
        ensure!(
            sets.iter().next().is_some_and(|set| set.membership().epoch() == first_epoch),
            "the earliest of --validators must be the chain's first set, of epoch {first_epoch}: a validator that joins \
             later starts there too, and adopts. If the chain began in another epoch, pass --first-epoch"
        );
        let key = self.password.unlock(&self.keystore)?;
        let signpost = sets.iter().next().and_then(|first| Signpost::beside(&self.keystore, &key.public_key(), first));
        if let Some(signpost) = &signpost
            && !Signer::has_records(&self.records)?
        {
            signpost.require_absent()?;
        }
        let signer = Signer::create(&self.records, key, &sets, engine.clone())?;
        if let Some(signpost) = &signpost {
            signpost.put_up(&self.records);
        }
        Once::start(signer, engine, &self.learn)
    }

    fn open(&self) -> Result<Once> {
        let engine = EngineArgs::default().start()?;
        let sets = input::sets(&engine, &self.validators)?;
        ensure!(
            Signer::has_records(&self.records)?,
            "{} holds no signing records, and without them nothing is signed. If this key has ever signed, find its \
             records; `quorate sign init` is only for a key that has not",
            self.records.display()
        );
        let key = self.password.unlock(&self.keystore)?;
        Once::start(Signer::open(&self.records, key, &sets, engine.clone())?, engine, &self.learn)
    }
}
