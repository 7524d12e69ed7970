//! `quorate keys`.

use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use anyhow::{Context, Result, bail, ensure};
use quorate::{
    bls::SecretKey,
    formats::{Source, write_set},
    protocol::{Epoch, Scheme, SetDraft, Text, Validator, limits::MAX_VALIDATORS},
    validator::{KeyDerivation, Keystore, generate_key},
};

use super::{Status, arguments::EngineArgs, input, note, report::counted, secret::PasswordArgs};

/// Make keys, and build a validator set from their entries
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a key in a new EIP-2335 keystore, and print its entry for a set
    New {
        /// The file to make. An existing one is never replaced
        keystore: PathBuf,

        /// How the password is stretched
        #[arg(long, value_enum, default_value_t)]
        kdf: KeyDerivation,

        #[command(flatten)]
        entry: EntryArgs,
    },

    /// Print the entry of an existing keystore: its public key and proof of possession
    Entry {
        /// An EIP-2335 keystore, from `keys new` or any other tool
        keystore: PathBuf,

        #[command(flatten)]
        entry: EntryArgs,
    },

    /// Check validators' entries, and print the set that they make
    Set {
        /// The chain's name, which every signature is bound to
        #[arg(long)]
        chain: Text,

        /// The epoch that the set serves
        #[arg(long, default_value_t = 0)]
        epoch: u64,

        /// The faulty weight tolerated [default: the most that is under a third]
        #[arg(long, value_name = "WEIGHT")]
        max_faulty: Option<u64>,

        /// The weight of a quorum [default: all but the faulty weight]
        #[arg(long, value_name = "WEIGHT")]
        quorum: Option<u64>,

        /// Files of entries. Their order gives the validators' indices
        #[arg(value_name = "ENTRY", required = true)]
        entries: Vec<PathBuf>,
    },

    /// Print a set's digest: the plan to commit at index 0 to hand over to it
    Digest {
        /// A validator set, as JSON or compiled
        set: PathBuf,
    },
}

#[derive(clap::Args)]
struct EntryArgs {
    /// A label for people. It is not signed
    #[arg(long)]
    name: Option<Text>,

    /// The validator's stake
    #[arg(long, default_value_t = 1)]
    weight: u64,

    /// The chain's scheme: `min-pk`, or `min-sig` for signatures in G1 [default: the keystore's; for a new one, min-pk]
    #[arg(long)]
    scheme: Option<Scheme>,

    #[command(flatten)]
    password: PasswordArgs,
}

impl EntryArgs {
    fn in_scheme(&self, key: SecretKey) -> SecretKey {
        let scheme = self.scheme.unwrap_or(key.scheme());
        key.with_scheme(scheme)
    }

    fn json(self, key: &SecretKey) -> Result<String> {
        let (pubkey, pop) = (key.public_key().to_bytes(), Some(key.prove_possession().to_bytes()));
        Ok(serde_json::to_string(&Validator { pubkey, pop, weight: self.weight, name: self.name })?)
    }
}

pub fn run(args: Args) -> Result<Status> {
    let mut out = BufWriter::new(io::stdout().lock());
    let engine = EngineArgs::default().start()?;
    match args.action {
        Action::New { keystore, kdf, entry } => {
            let name = keystore.display();
            ensure!(
                !keystore.exists(),
                "{name} exists, and a keystore is never replaced; `keys entry` prints its entry"
            );
            let key = entry.in_scheme(generate_key()?);
            let encrypted = Keystore::encrypt(&key, &entry.password.choose()?, kdf)?;
            encrypted.save(&keystore).with_context(|| format!("cannot write {name}"))?;
            writeln!(out, "{}", entry.json(&key)?)?;
        }
        Action::Entry { keystore, entry } => {
            let key = entry.in_scheme(entry.password.unlock(&keystore)?);
            writeln!(out, "{}", entry.json(&key)?)?;
        }
        Action::Set { chain, epoch, max_faulty, quorum, entries } => {
            let validators = read_entries(&entries)?;
            check_one_scheme(&validators)?;
            let draft = SetDraft { chain, epoch: Epoch(epoch), max_faulty, quorum, foreign: None, validators };
            let thresholds = input::set_loader(&engine)(&draft)?.membership().thresholds();
            write_set(&mut out, &draft)?;
            note(format!(
                "{} of total weight {}: a quorum is {}, and {} may be faulty",
                counted(draft.validators.len() as u64, "validator"),
                thresholds.total,
                thresholds.quorum,
                thresholds.max_faulty,
            ));
        }
        Action::Digest { set } => {
            for set in input::sets(&engine, [set])?.iter() {
                writeln!(out, "{}", set.membership().digest())?;
            }
        }
    }
    out.flush()?;
    Ok(Status::Success)
}

fn check_one_scheme(entries: &[Validator]) -> Result<()> {
    let of = |scheme: Scheme| entries.iter().position(|entry| entry.pubkey.len() == scheme.key_bytes());
    if let (Some(min_pk), Some(min_sig)) = (of(Scheme::MinPk), of(Scheme::MinSig)) {
        bail!(
            "validator {min_pk} has a min-pk key and validator {min_sig} a min-sig one, and a chain has one scheme; \
             `keys entry --scheme` prints a keystore's entry in either"
        );
    }
    Ok(())
}

fn read_entries(paths: &[PathBuf]) -> Result<Vec<Validator>> {
    let mut validators = Vec::new();
    for path in paths {
        let before = validators.len();
        for record in input::objects(Source::open(path)?, "entries") {
            validators.push(record?.deserialize().context("not an entry as `quorate keys entry` prints it")?);
            ensure!(validators.len() <= MAX_VALIDATORS, "there are more entries than the limit of {MAX_VALIDATORS}");
        }
        ensure!(validators.len() > before, "{} holds no entry; `quorate keys entry` prints one", path.display());
    }
    Ok(validators)
}
