//! `quorate generate`.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use quorate::{
    formats::{Form, Writer, write_compiled_set, write_set},
    protocol::Scheme,
    workload::{Spec, Workload},
};

use super::{Status, arguments::share, note, output::write_file, report::counted, terminal::progress};

/// Make seeded validator sets and certificates, for tests and measurements
///
/// Writes set-EPOCH.json for each epoch, and certificates.jsonl: a commit, a lock and a result for each task, and a
/// handover between epochs. Each certificate draws its own signers. The secret keys follow from the seed, so never
/// trust these sets. A SHARE is written as 0.15 or 15%.
#[derive(clap::Args)]
pub struct Args {
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    to: PathBuf,

    /// Validators in each set
    #[arg(long, value_name = "N", default_value_t = Spec::default().validators)]
    validators: usize,

    /// Certificates in all
    #[arg(long, value_name = "N", default_value_t = Spec::default().certificates)]
    certificates: usize,

    /// Epochs, each with the same validators in another order
    #[arg(long, value_name = "N", default_value_t = Spec::default().epochs)]
    epochs: usize,

    /// How unequal stake is, from 0 (equal) to 2: the k-th largest weight is the largest over k^SKEW
    #[arg(long, default_value_t = Spec::default().skew)]
    skew: f64,

    /// Validators that only relay each certificate
    #[arg(long, value_name = "SHARE", value_parser = share, default_value_t = Spec::default().relays)]
    relays: f64,

    /// Validators that do not sign it. While these and the relays are under a third, a quorum always observes
    #[arg(long, value_name = "SHARE", value_parser = share, default_value_t = Spec::default().absent)]
    absent: f64,

    /// Certificates with a wrong signature
    #[arg(long, value_name = "SHARE", value_parser = share, default_value_t = Spec::default().invalid)]
    invalid: f64,

    /// Certificates that rival the latest commit, signed by its relays as observers and its observers as relays
    #[arg(long, value_name = "SHARE", value_parser = share, default_value_t = Spec::default().rivals)]
    rivals: f64,

    /// Pad task names to this length
    #[arg(long, value_name = "N")]
    task_bytes: Option<usize>,

    /// min-pk (keys in G1, signatures in G2) or min-sig (the other way round)
    #[arg(long, default_value_t = Spec::default().scheme)]
    scheme: Scheme,

    /// The same seed and options give the same files
    #[arg(long, value_name = "N", default_value_t = Spec::default().seed)]
    seed: u64,

    /// Write compiled sets and an archive (.bin). Much faster for large sets, since these get no proofs of possession
    #[arg(long)]
    binary: bool,

    /// Replace files that hold something else
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<Status> {
    let Args { to, validators, certificates, epochs, skew, relays, absent, invalid, rivals, seed, force, .. } = args;
    let (task_bytes, frontier_only) = (args.task_bytes.unwrap_or(0), false);
    let spec = Spec {
        validators,
        certificates,
        epochs,
        skew,
        relays,
        absent,
        invalid,
        rivals,
        frontier_only,
        task_bytes,
        scheme: args.scheme,
        seed,
    };
    spec.check()?;
    fs::create_dir_all(&to).with_context(|| format!("cannot make the folder {}", to.display()))?;
    let bar = |length: usize, things| progress(Some(length as u64)).with_message(things);

    let keys = bar(validators, "keys");
    let workload = Workload::with_progress(spec, move || keys.inc(1))?;
    if args.binary {
        for (epoch, set) in workload.sets().iter().enumerate() {
            write_file(&to.join(format!("set-{epoch}.bin")), force, |out| Ok(write_compiled_set(out, set)?))?;
        }
    } else {
        let proofs = bar(validators, "proofs of possession");
        for (epoch, draft) in workload.drafts(move || proofs.inc(1)).enumerate() {
            write_file(&to.join(format!("set-{epoch}.json")), force, |out| Ok(write_set(out, &draft)?))?;
        }
    }

    let (name, form) =
        if args.binary { ("certificates.bin", Form::Binary) } else { ("certificates.jsonl", Form::Json) };
    write_file(&to.join(name), force, |out| {
        let mut writer = Writer::new(out, form)?;
        let mut samples = bar(certificates, "certificates").wrap_iter(workload.samples());
        samples.try_for_each(|sample| writer.write(&sample.certificate))?;
        Ok(writer.finish().map(drop)?)
    })?;
    let [sets, validators, certificates] = [(epochs, "set"), (validators, "validator"), (certificates, "certificate")]
        .map(|(count, noun)| counted(count as u64, noun));
    note(format!("{}: {sets} of {validators}, and {certificates}", to.display()));
    Ok(Status::Success)
}
