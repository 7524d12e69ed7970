//! `quorate aggregate`.

use std::{
    collections::HashSet,
    io::{self, BufWriter, Stderr, Stdout, Write},
    path::PathBuf,
};

use anyhow::Result;
use indicatif::HumanCount;
use quorate::{
    bls::Sets,
    engine::Verified,
    formats::{Record, write_certificate},
    protocol::{Contest, Digest, Escaped, limits::AGGREGATOR_BYTES},
    validator::{Aggregator, Equivocation, Receipt},
};

use super::{
    Status,
    arguments::{EngineArgs, SetArgs},
    input::InputArgs,
    output::write_file,
    report::counted,
    terminal::progress,
};

const STATUSES: &str = "\
Exit status:
  0  A quorum observed every statement, and there was at least one. Bad votes do not change this
  1  Some statement is short of a quorum of observers
  2  The run could not be made: usage, an unreadable file, a refused set
  3  Quorums observed two rival statements";

/// Turn votes and partial aggregates into one certificate for each statement, as JSON Lines
#[derive(clap::Args)]
#[command(after_help = STATUSES)]
pub struct Args {
    #[command(flatten)]
    sets: SetArgs,

    /// Also write both votes of each validator who observed rival statements to this file
    #[arg(long, value_name = "FILE")]
    evidence: Option<PathBuf>,

    /// Replace that file even if it holds something else
    #[arg(long, requires = "evidence")]
    force: bool,

    /// Mebibytes of votes to keep. Past that, finished certificates are written early and the oldest votes dropped
    #[arg(long, value_name = "MIB", default_value_t = (AGGREGATOR_BYTES >> 20) as u32)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    memory: u32,

    #[command(flatten)]
    engine: EngineArgs,

    #[command(flatten)]
    input: InputArgs,
}

/// What has been written and reported so far.
struct Account<'a> {
    sets: &'a Sets,
    out: BufWriter<Stdout>,
    notes: BufWriter<Stderr>,
    counted: u64,
    repeated: u64,
    bad: u64,
    weak: u64,
    /// Statements that have votes and no certificate, since their signers' keys cancel.
    cancelled: u64,
    strong: HashSet<Digest>,
    /// The contests that a strong statement has answered, by set.
    decided: HashSet<(Digest, Contest)>,
    has_conflict: bool,
    /// Double votes on results. They wait for the end, when it is known which witnesses may be shown.
    on_results: Vec<Equivocation>,
}

pub fn run(args: Args) -> Result<Status> {
    match &args.evidence {
        Some(path) => write_file(path, args.force, |file| aggregate(&args, file)),
        None => aggregate(&args, &mut io::sink()),
    }
}

fn aggregate(args: &Args, evidence: &mut (impl Write + Send)) -> Result<Status> {
    let engine = args.engine.start()?;
    let sets = args.sets.load(&engine)?;
    let mut aggregator = Aggregator::with_memory((args.memory as usize).saturating_mul(1 << 20));
    let (mut account, progress) = (Account::new(&sets), progress(None).with_message("votes"));
    let count = |batch: Vec<Record>| (aggregator.submit(&engine, &sets, &batch), batch);
    engine.process_arrivals(&sets, args.input.open(&progress)?, count, |(receipts, batch)| {
        progress.inc(batch.len() as u64);
        progress.suspend(|| {
            for (receipt, record) in receipts.into_iter().zip(&batch) {
                account.add(receipt, record, evidence)?;
            }
            Ok(account.notes.flush()?)
        })
    })?;
    progress.finish_and_clear();
    for id in aggregator.statements() {
        match aggregator.best(&id) {
            Some(best) if best.is_strong() => account.write_strong(&best)?,
            // The stragglers of a certificate that was written early.
            _ if account.strong.contains(&id) => {}
            Some(best) => {
                account.weak += 1;
                write_certificate(&mut account.out, &best.certificate())?;
                let (kind, why) = (best.statement().kind(), best.line(0).detail.unwrap_or_default());
                account.note(&format!("{kind} {id} is {}: {why}", best.ruling()))?;
            }
            None => {
                account.cancelled += 1;
                account.note(&format!("the keys of those who voted for {id} cancel, so it has no certificate"))?;
            }
        }
    }
    for proof in std::mem::take(&mut account.on_results) {
        account.accuse(proof, evidence)?;
    }
    Ok(account.finish(aggregator.usage().dropped)?)
}

impl<'a> Account<'a> {
    fn new(sets: &'a Sets) -> Self {
        let (out, notes) = (BufWriter::new(io::stdout()), BufWriter::new(io::stderr()));
        let (strong, decided) = Default::default();
        Self {
            sets,
            out,
            notes,
            counted: 0,
            repeated: 0,
            bad: 0,
            weak: 0,
            cancelled: 0,
            strong,
            decided,
            has_conflict: false,
            on_results: Vec::new(),
        }
    }

    fn note(&mut self, message: &str) -> io::Result<()> {
        writeln!(self.notes, "{}", Escaped(message))
    }

    fn write_strong(&mut self, certificate: &Verified) -> io::Result<()> {
        if self.strong.insert(*certificate.id())
            && let Some(contest) = Contest::of(certificate.statement())
        {
            self.has_conflict |= !self.decided.insert((*certificate.membership().digest(), contest));
        }
        write_certificate(&mut self.out, &certificate.certificate())
    }

    fn add(&mut self, receipt: Receipt, record: &Record, evidence: &mut impl Write) -> io::Result<()> {
        match receipt {
            Receipt::Counted { equivocations, displaced, .. } => {
                self.counted += 1;
                displaced.iter().try_for_each(|certificate| self.write_strong(certificate))?;
                for proof in equivocations {
                    match proof.first.witness {
                        Some(_) => self.on_results.push(proof),
                        None => self.accuse(proof, evidence)?,
                    }
                }
            }
            Receipt::Repeat { .. } => self.repeated += 1,
            Receipt::Refused(refusal) => {
                self.bad += 1;
                // The cause of an unreadable record already gives its place.
                let place = if refusal.heading.is_some() { record.place() + ": " } else { String::new() };
                self.note(&format!("bad vote: {place}{refusal}"))?;
            }
        }
        Ok(())
    }

    fn accuse(&mut self, proof: Equivocation, evidence: &mut impl Write) -> io::Result<()> {
        let Equivocation { validators, first, second, .. } = proof.for_publication(|id| self.strong.contains(id));
        let set = self.sets.get(first.epoch).expect("an authentic certificate has its set").membership();
        let names: Vec<_> = validators.iter().map(|&index| set.describe(index)).collect();
        self.note(&format!("equivocation: {} observed both of these:", names.join(", ")))?;
        [first, second].iter().try_for_each(|vote| {
            self.note(&format!("  {}", serde_json::to_string(vote)?))?;
            write_certificate(&mut *evidence, vote)
        })
    }

    fn finish(mut self, dropped: u64) -> io::Result<Status> {
        self.out.flush()?;
        let (strong, weak) = (self.strong.len() as u64, self.weak);
        let (votes, certificates) = (counted(self.counted, "vote"), counted(strong + weak, "certificate"));
        let [shown, repeated, bad] = [strong, self.repeated, self.bad].map(HumanCount);
        self.note(&format!("{votes} made {certificates}, {shown} strong; {repeated} repeated, {bad} bad"))?;
        if dropped > 0 {
            self.note("memory ran out, and the oldest votes were dropped; raise --memory to be sure of all of them")?;
        }
        self.notes.flush()?;
        Ok(if self.has_conflict {
            Status::Conflict
        } else if strong > 0 && weak == 0 && self.cancelled == 0 && dropped == 0 {
            Status::Success
        } else {
            Status::Unsettled
        })
    }
}
