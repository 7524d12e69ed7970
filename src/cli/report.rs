//! Verdicts on standard output: a JSON line each, or a summary for a person.

use std::{
    collections::BTreeMap,
    fmt::Display,
    io::{self, BufWriter, IsTerminal, Stdout, Write},
    time::Instant,
};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget};
use quorate::protocol::{Escaped, Line, Reason, Ruling, Verdict};

use super::{Status, terminal::progress};

/// How many problems a summary shows.
const SHOWN: usize = 10;

/// How many it keeps, since most that are pending will be settled before the end.
const KEPT: usize = 4096;

/// Prints and counts one run's verdicts, in memory that does not grow with their number.
pub struct Report {
    out: BufWriter<Stdout>,
    json: bool,
    counts: BTreeMap<(Verdict, Option<Reason>), u64>,
    problems: BTreeMap<(u8, u64), Line>,
    started: Instant,
    progress: ProgressBar,
}

impl Report {
    /// Starts the clock, and a progress bar unless JSON lines are going to the terminal.
    pub fn new(json: bool) -> Self {
        let progress = progress(None);
        if json && io::stdout().is_terminal() {
            progress.set_draw_target(ProgressDrawTarget::hidden());
        }
        let out = BufWriter::with_capacity(1 << 16, io::stdout());
        Self { out, json, counts: BTreeMap::new(), problems: BTreeMap::new(), started: Instant::now(), progress }
    }

    /// The bar, which [`Report::flush`] advances.
    pub fn progress(&self) -> &ProgressBar {
        &self.progress
    }

    /// Reports a certificate's verdict.
    pub fn add(&mut self, line: &Line) -> io::Result<()> {
        self.add_as(line, line)
    }

    /// Like [`Report::add`], for a command whose JSON lines say more.
    pub fn add_as(&mut self, line: &Line, shown: &impl serde::Serialize) -> io::Result<()> {
        *self.counts.entry((line.verdict, line.reason)).or_default() += 1;
        if self.json {
            serde_json::to_writer(&mut self.out, shown)?;
            return self.out.write_all(b"\n");
        }
        let key = (urgency(line.verdict), line.seq);
        let wanted = self.problems.len() < KEPT || self.problems.last_key_value().is_some_and(|last| key < *last.0);
        if line.reason.is_some() && wanted {
            self.problems.insert(key, line.clone());
            if self.problems.len() > KEPT {
                self.problems.pop_last();
            }
        }
        Ok(())
    }

    /// Takes back the verdict that was reported for `seq`, before its new one is added.
    pub fn retract(&mut self, seq: u64, ruling: Ruling) {
        self.counts.entry((ruling.verdict(), ruling.reason())).and_modify(|count| *count -= 1);
        self.problems.remove(&(urgency(ruling.verdict()), seq));
    }

    /// Ends a batch, so that a slow stream is answered as it comes.
    pub fn flush(&mut self) -> io::Result<()> {
        self.progress.set_position(self.counts.values().sum());
        self.out.flush()
    }

    /// Prints the summary, unless the lines were printed, and gives the exit status that the verdicts call for.
    pub fn finish(mut self, backend: impl Display) -> io::Result<Status> {
        self.progress.finish_and_clear();
        self.counts.retain(|_, count| *count > 0);
        if !self.json && !self.counts.is_empty() {
            self.summarise(backend)?;
        }
        self.out.flush()?;
        Ok(status(self.counts.keys().map(|(verdict, _)| *verdict)))
    }

    fn summarise(&mut self, backend: impl Display) -> io::Result<()> {
        let Self { out, counts, problems, .. } = self;
        let (total, seconds) = (counts.values().sum::<u64>(), self.started.elapsed().as_secs_f64());
        let rate = HumanCount((total as f64 / seconds) as u64);
        writeln!(out, "{} in {seconds:.2} s ({rate} a second, on {backend})\n", counted(total, "certificate"))?;
        write_counts(out, total, counts.iter().map(|(&(verdict, reason), &count)| (count, label(verdict, reason))))?;
        if !problems.is_empty() {
            writeln!(out, "\nFirst problems:")?;
        }
        for line in problems.values().take(SHOWN) {
            write!(out, "  seq {}: {}", line.seq, label(line.verdict, line.reason))?;
            if let (Some(kind), Some(epoch)) = (line.kind, line.epoch) {
                write!(out, " ({kind}, epoch {epoch}")?;
                line.index.map_or(Ok(()), |index| write!(out, " index {index}"))?;
                line.task.as_ref().map_or(Ok(()), |task| write!(out, ", task \"{task}\""))?;
                write!(out, ")")?;
            }
            line.detail.as_ref().map_or(Ok(()), |detail| write!(out, "\n      {}", Escaped(detail)))?;
            writeln!(out)?;
        }
        let all: u64 = counts.iter().filter(|((_, reason), _)| reason.is_some()).map(|(_, count)| count).sum();
        match all.saturating_sub(problems.len().min(SHOWN) as u64) {
            0 => Ok(()),
            more => writeln!(out, "  and {} more; --json prints every verdict", HumanCount(more)),
        }
    }
}

/// Conflicts are shown first, and what is only pending last.
fn urgency(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Conflict => 0,
        Verdict::Pending => 2,
        _ => 1,
    }
}

/// The exit status of a run that ends with these verdicts.
pub fn status(verdicts: impl Iterator<Item = Verdict>) -> Status {
    // Verdicts are ordered from the best to a conflict.
    match verdicts.max() {
        Some(Verdict::Conflict) => Status::Conflict,
        Some(Verdict::Final | Verdict::Certified) => Status::Success,
        _ => Status::Unsettled,
    }
}

/// `final`, `invalid malformed`.
pub fn label(verdict: Verdict, reason: Option<Reason>) -> String {
    reason.map_or_else(|| verdict.to_string(), |reason| format!("{verdict} {reason}"))
}

/// A line for each label, with its share of `total` in a column.
pub fn write_counts(
    out: &mut impl Write,
    total: u64,
    mut counts: impl Iterator<Item = (u64, String)>,
) -> io::Result<()> {
    let width = HumanCount(total).to_string().len();
    counts.try_for_each(|(count, label)| writeln!(out, "  {:>width$}  {label}", HumanCount(count).to_string()))
}

/// `1 certificate`, `1,024 validators`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}
