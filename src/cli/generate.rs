//! `quorate generate`.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use quorate::{
    formats::{Form, Writer, write_compiled_set, write_set},
    protocol::Scheme,
    workload::{Spec, Workload},
};

use super::{
    Status, arguments::share, note, output::write_file, report::counted, stakes::OwnStakes, terminal::progress,
};

/// Make seeded validator sets and certificates, for tests and measurements
///
/// Writes set-EPOCH.json for each epoch, and certificates.jsonl: a commit, a lock and a result for each task, and a
/// handover between epochs. The secret keys follow from the seed, so never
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

    /// Take the weights and thresholds from this validator set. The keys are new
    #[arg(long, value_name = "SET", conflicts_with_all = ["validators", "skew"])]
    stakes: Option<PathBuf>,

    /// Validators that only relay each certificate
    #[arg(long, value_name = "SHARE", value_parser = share, default_value_t = Spec::default().relays)]
    relays: f64,

    /// Validators that do not sign it. While these and the relays are under a third, a quorum always observes
    #[arg(long, value_name = "SHARE", value_parser = share, default_value_t = Spec::default().absent)]
    absent: f64,

    /// A validator's chance of drawing its role afresh for a certificate. Otherwise it takes its usual role
    #[arg(long, value_name = "SHARE", value_parser = share, default_value_t = Spec::default().churn)]
    churn: f64,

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
    let stakes = args.stakes.as_deref().map(OwnStakes::read).transpose()?.map(|own| own.stakes);
    let spec = Spec {
        validators: stakes.as_ref().map_or(args.validators, |stakes| stakes.validators()),
        certificates: args.certificates,
        epochs: args.epochs,
        skew: args.skew,
        relays: args.relays,
        absent: args.absent,
        churn: args.churn,
        invalid: args.invalid,
        rivals: args.rivals,
        frontier_only: false,
        task_bytes: args.task_bytes.unwrap_or(0),
        scheme: args.scheme,
        seed: args.seed,
    };
    spec.check()?;
    fs::create_dir_all(&args.to).with_context(|| format!("cannot make the folder {}", args.to.display()))?;

    let keys = bar(spec.validators, "keys");
    let workload = Workload::with_stakes(spec, stakes.as_ref(), move || keys.inc(1))?;
    write_sets(&args, &workload)?;
    write_certificates(&args, &workload)?;
    note(format!(
        "{}: {} of {}, and {}",
        args.to.display(),
        counted(spec.epochs as u64, "set"),
        counted(spec.validators as u64, "validator"),
        counted(spec.certificates as u64, "certificate")
    ));
    Ok(Status::Success)
}

fn bar(length: usize, things: &'static str) -> ProgressBar {
    progress(Some(length as u64)).with_message(things)
}

fn write_sets(args: &Args, workload: &Workload) -> Result<()> {
    if args.binary {
        for (epoch, set) in workload.sets().iter().enumerate() {
            write_file(&args.to.join(format!("set-{epoch}.bin")), args.force, |out| Ok(write_compiled_set(out, set)?))?;
        }
    } else {
        let proofs = bar(workload.spec().validators, "proofs of possession");
        for (epoch, draft) in workload.drafts(move || proofs.inc(1)).enumerate() {
            write_file(&args.to.join(format!("set-{epoch}.json")), args.force, |out| Ok(write_set(out, &draft)?))?;
        }
    }
    Ok(())
}

fn write_certificates(args: &Args, workload: &Workload) -> Result<()> {
    let (name, form) =
        if args.binary { ("certificates.bin", Form::Binary) } else { ("certificates.jsonl", Form::Json) };
    write_file(&args.to.join(name), args.force, |out| {
        let mut writer = Writer::new(out, form)?;
        for sample in bar(args.certificates, "certificates").wrap_iter(workload.samples()) {
            writer.write(&sample.certificate)?;
        }
        writer.finish()?;
        Ok(())
    })
}
