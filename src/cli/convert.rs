//! `quorate convert`.

use std::{
    fs,
    io::{self, BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use quorate::{
    bls::Sets,
    engine::Engine,
    formats::{Content, Form, FormatError, SetFile, Source, Writer, write_compiled_set, write_set},
    protocol::{Certificate, Input, Signers},
};

use super::{Status, arguments::EngineArgs, input, note, output::write_file, report::counted, terminal::progress};

/// Turn a validator set or certificates from JSON into binary, or back
///
/// A set's keys and proofs of possession are checked here, once, and opening the compiled set then only computes its
/// digest again. Certificates are not verified: each gets the same verdict before and after.
#[derive(clap::Args)]
pub struct Args {
    /// A validator set or certificates, in either form; `-` is standard input
    input: PathBuf,

    /// Where to write; `-` is standard output. A name ending in .json or .jsonl gets JSON, one ending in .bin gets
    /// binary, and any other gets the form that INPUT is not
    #[arg(long, value_name = "FILE")]
    to: PathBuf,

    /// The certificates' sets. With them, long lists of signers are stored as bitmaps, which are smaller and faster
    #[arg(long, value_name = "SET")]
    validators: Vec<PathBuf>,

    /// Replace FILE even if it holds something else
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    engine: EngineArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let engine = args.engine.start()?;
    let mut source = Source::open(&args.input)?;
    let (from, content) = source.identify()?;
    let form = match (args.to.extension().and_then(|extension| extension.to_str()), from) {
        (Some("json" | "jsonl" | "ndjson"), _) => Form::Json,
        (Some("bin"), _) | (_, Form::Json) => Form::Binary,
        (_, Form::Binary) => Form::Json,
    };
    let convert = |out: &mut dyn Write| match content {
        Some(Content::Set) => convert_set(&engine, source, form, out),
        _ => convert_certificates(&input::sets(&engine, &args.validators)?, source, form, out),
    };
    if args.to == Path::new("-") {
        ensure!(form == Form::Json || !io::stdout().is_terminal(), "binary output needs a file or a pipe");
        let mut out = BufWriter::new(io::stdout());
        convert(&mut out)?;
        out.flush()?;
    } else {
        let is_input = fs::canonicalize(&args.to).is_ok_and(|to| fs::canonicalize(&args.input).ok() == Some(to));
        ensure!(!is_input, "{} is the input; write to another file", args.to.display());
        let written = write_file(&args.to, args.force, |out| convert(out))?;
        note(format!("{}: {written}", args.to.display()));
    }
    Ok(Status::Success)
}

fn convert_set(engine: &Engine, source: Source, form: Form, out: &mut dyn Write) -> Result<String> {
    let name = source.name().to_owned();
    let drafts = match engine.install(|| SetFile::read(source))? {
        SetFile::Drafts(drafts) => drafts,
        // Opening it tested no proof, and it may have been compiled by somebody else.
        SetFile::Compiled(set) => vec![engine.install(|| set.to_draft())],
    };
    let [draft] = &drafts[..] else { bail!(FormatError::SeveralSets { found: drafts.len() }.in_file(&name)) };
    let set = input::set_loader(engine)(draft).map_err(|error| FormatError::Set(error).in_file(&name))?;
    match form {
        Form::Binary => write_compiled_set(out, &set)?,
        Form::Json => write_set(out, &engine.install(|| set.to_draft()))?,
    }
    let set = set.membership();
    Ok(format!("epoch {}, {}, digest {}", set.epoch(), counted(set.len() as u64, "validator"), set.digest()))
}

fn convert_certificates(sets: &Sets, source: Source, form: Form, out: &mut dyn Write) -> Result<String> {
    let (name, progress) = (source.name().to_owned(), progress(None));
    let mut writer = Writer::new(out, form)?;
    let (mut readable, mut unreadable, mut first_fault) = (0, 0, None);
    for record in progress.wrap_iter(input::records(vec![source], &progress)) {
        let parsed = record?.parse().map(|certificate| compact(sets, certificate));
        writer.write_record(parsed.as_ref())?;
        match parsed {
            Ok(_) => readable += 1,
            Err(fault) => (unreadable, first_fault) = (unreadable + 1, first_fault.or(Some(fault))),
        }
    }
    match first_fault {
        Some(fault) if readable == 0 => bail!("{name} holds neither a validator set nor a certificate: {fault}"),
        None if readable == 0 => bail!("there is nothing to convert"),
        Some(fault) => note(format!(
            "warning: {} could not be read, and will still verify as `invalid malformed`. The first: {fault}",
            counted(unreadable, "record")
        )),
        None => {}
    }
    writer.finish()?;
    Ok(counted(readable + unreadable, "certificate"))
}

/// Signers that do not fit their set stay as they are written, and so does their verdict.
fn compact(sets: &Sets, mut certificate: Certificate) -> Certificate {
    let Some(set) = sets.get(certificate.epoch) else { return certificate };
    for signers in [&mut certificate.observers, &mut certificate.relays] {
        if let Signers::Indices(_) = signers
            && let Ok(members) = signers.resolve(set.membership().len())
        {
            *signers = members.to_signers();
        }
    }
    certificate
}
