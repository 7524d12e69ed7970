//! `quorate feed`.

use std::{
    collections::VecDeque,
    io::{self, BufWriter, Write},
    path::PathBuf,
    thread,
    time::Duration,
};

use anyhow::Result;
use quorate::ledger::{Change, DoubleVote, Ledger, in_words};

use super::Status;

const PAGE: u64 = 4096;
const POLL: Duration = Duration::from_millis(50);

/// Print a stored ledger's changes of verdict and its double votes, from a cursor on
///
/// Each change has a cursor. Keep the last one that you have acted on and pass it to --after, and you will miss none.
/// It works while another process writes to the ledger.
#[derive(clap::Args)]
pub struct Args {
    /// The directory of the ledger
    #[arg(long, value_name = "DIR")]
    state: PathBuf,

    /// Start after the change with this cursor
    #[arg(long, value_name = "CURSOR", default_value_t = 0)]
    after: u64,

    /// Stop after this many changes
    #[arg(long, value_name = "N")]
    limit: Option<u64>,

    /// Wait for further changes
    #[arg(long)]
    follow: bool,

    /// Print a JSON line for each change
    #[arg(long)]
    json: bool,

    /// With --json, also print a line {"double_vote": …} for each proof that a validator voted twice
    #[arg(long)]
    double_votes: bool,
}

pub fn run(args: Args) -> Result<Status> {
    let mut ledger = Ledger::read(&args.state)?;
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let mut cursor = args.after;
    let end = args.after.saturating_add(args.limit.unwrap_or(u64::MAX));
    let mut double_votes = DoubleVotes {
        shown: args.double_votes || !args.json,
        json: args.json,
        read: ledger.double_votes_before(cursor)?,
        unprinted: VecDeque::new(),
    };
    loop {
        double_votes.print_up_to(&mut out, &ledger, cursor)?;
        let changes = ledger.feed(cursor, PAGE.min(end - cursor) as usize)?;
        for change in &changes {
            print(&mut out, change, args.json)?;
            double_votes.print_up_to(&mut out, &ledger, change.cursor)?;
        }
        cursor += changes.len() as u64;
        if changes.is_empty() {
            out.flush()?;
            if !args.follow || cursor == end {
                return Ok(Status::Success);
            }
            thread::sleep(POLL);
            ledger.refresh()?;
        }
    }
}

/// Puts each double vote after the change that was the last when it was found.
struct DoubleVotes {
    shown: bool,
    json: bool,
    /// The number of the last that has been read.
    read: u64,
    unprinted: VecDeque<DoubleVote>,
}

impl DoubleVotes {
    fn print_up_to(&mut self, out: &mut impl Write, ledger: &Ledger, cursor: u64) -> Result<()> {
        loop {
            if self.shown && self.unprinted.is_empty() && self.read < ledger.double_vote_count() {
                self.unprinted = ledger.double_votes(self.read)?.into();
                self.read += self.unprinted.len() as u64;
            }
            let Some(next) = self.unprinted.pop_front_if(|next| next.cursor <= cursor) else { return Ok(()) };
            match self.json {
                true => writeln!(out, "{}", serde_json::json!({ "double_vote": next }))?,
                false => writeln!(out, "{:>6}  {:<30}  {next}", "", format!("double vote {}", next.number))?,
            }
        }
    }
}

fn print(out: &mut impl Write, change: &Change, json: bool) -> io::Result<()> {
    let Change { cursor, standing, was } = change;
    if json {
        serde_json::to_writer(&mut *out, change)?;
    } else {
        write!(
            out,
            "{cursor:>6}  {:<30}  {}",
            standing.ruling.to_string(),
            in_words(standing.epoch, &standing.statement)
        )?;
        was.map_or(Ok(()), |was| write!(out, " (was {})", was.verdict()))?;
    }
    writeln!(out)
}
