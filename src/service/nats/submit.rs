//! A client that submits certificates and follows their verdicts.

use std::{
    collections::{HashMap, VecDeque},
    time::Duration,
};

use tokio::{
    sync::mpsc,
    time::{Instant, timeout, timeout_at},
};

use super::{
    Connection, KeyTrust,
    cluster::Cluster,
    messages::{Answer, Label},
    reports::Reports,
    topic::Topic,
};
use crate::{
    formats::{Form, Record, Writer},
    ledger::Report,
    protocol::{Certificate, Digest, Epoch, Input, Line, Malformed, Verdict},
    service::ServiceError,
};

/// A submission is closed at about this size, which lets several workers share a file of a few thousand certificates.
const SUBMISSION_BYTES: usize = 256 << 10;

/// How many submissions may be unanswered before the input is made to wait.
const WINDOW: usize = 1024;

/// How a client submits.
#[derive(Clone, Debug)]
pub struct Submitter {
    /// The cluster.
    pub connection: Connection,
    /// Whose verdicts to believe.
    pub trust: KeyTrust,
    /// How long to go on without progress.
    pub timeout: Duration,
    /// Whether to wait for verdicts, or only until the certificates are stored.
    pub follow: bool,
}

/// Submits `records` in order, and hands `sink` their lines as `quorate verify` would print them, until each has had
/// its first. Returns the number stored. An error from `records` is returned once all before it has been answered.
pub async fn submit<E: From<ServiceError> + Send + 'static>(
    submitter: &Submitter,
    records: impl Iterator<Item = Result<Record, E>> + Send + 'static,
    mut sink: impl FnMut(Vec<Report>) -> Result<(), E>,
) -> Result<u64, E> {
    let cluster = Cluster::visit(&submitter.connection, &submitter.trust).await?;
    let (to_packer, input) = mpsc::channel(1024);
    // A read of standard input cannot be interrupted, so this thread is left behind if the run ends first.
    std::thread::spawn(move || records.into_iter().try_for_each(|record| to_packer.blocking_send(record).ok()));
    let mut packer = Packer { input, held: None, highest: None, ended: None };
    let (mut follower, mut stored) = (Follower::default(), 0);
    let silence = |waiting| ServiceError::Silence { seconds: submitter.timeout.as_secs(), waiting };
    let mut reports = timeout(submitter.timeout, Reports::from_now(&cluster)).await.map_err(|_| silence(0))?;
    let mut deadline = Instant::now();
    loop {
        let idle = follower.unanswered.is_empty();
        while follower.unanswered.len() < WINDOW
            && let Some((payload, count)) = packer.next(cluster.room(), follower.unanswered.is_empty()).await
        {
            let publish = timeout(submitter.timeout, cluster.publish(Topic::Submitted, payload.clone().into()));
            let sequence = publish.await.map_err(|_| silence(follower.waiting(stored)))?;
            if submitter.follow {
                follower.unanswered.push_back((Label::new(sequence, &payload), stored));
            }
            stored += count;
        }
        if idle {
            deadline = Instant::now() + submitter.timeout;
        }
        if let Some(ended) = packer.ended.take_if(|_| follower.unanswered.is_empty()) {
            return ended.map(|()| stored);
        }
        if !submitter.follow {
            continue;
        }
        let wait = Duration::from_millis(if packer.ended.is_some() { 1000 } else { 20 });
        let read = timeout_at(deadline, reports.read(wait)).await.map_err(|_| silence(follower.waiting(stored)))?;
        let answers = read?;
        if !answers.is_empty() {
            let lines = answers.into_iter().flat_map(|answer| follower.take(answer)).collect();
            sink(lines)?;
            // The ledger is at work, if only on the submissions of others that come first.
            deadline = Instant::now() + submitter.timeout;
        }
    }
}

/// Cuts the input into submissions.
struct Packer<E> {
    input: mpsc::Receiver<Result<Record, E>>,
    /// The record that opens the next submission.
    held: Option<Result<Certificate, Malformed>>,
    highest: Option<Epoch>,
    ended: Option<Result<(), E>>,
}

impl<E> Packer<E> {
    /// An archive of at most `room` bytes and its number of records, unless no input has come.
    async fn next(&mut self, room: usize, idle: bool) -> Option<(Vec<u8>, u64)> {
        let (mut records, mut size) = (Vec::new(), 0);
        while let Some(record) =
            self.record(Duration::from_millis(if idle && records.is_empty() { 200 } else { 1 })).await
        {
            let epoch = record.as_ref().ok().map(|certificate| certificate.epoch);
            size +=
                record.as_ref().map_or_else(|malformed| size_of::<Certificate>() + malformed.cause.len(), Input::size);
            size += record.as_ref().ok().and_then(|it| it.statement.task()).map_or(0, |task| 2 * task.as_str().len());
            // A set is waited for only if an earlier submission holds the handover that names it.
            if !records.is_empty() && (size > SUBMISSION_BYTES.min(room / 4) || epoch > self.highest) {
                self.held = Some(record);
                break;
            }
            self.highest = self.highest.max(epoch);
            records.push(record);
        }
        let mut archive = pack(records.first().map(|_| &records[..])?);
        if archive.len() > room {
            let cause = format!("it takes {} bytes, and the NATS server's max_payload allows {room}", archive.len());
            archive = pack(&vec![Err(Malformed { cause }); records.len()]);
        }
        Some((archive, records.len() as u64))
    }

    async fn record(&mut self, wait: Duration) -> Option<Result<Certificate, Malformed>> {
        if self.held.is_some() || self.ended.is_some() {
            return self.held.take();
        }
        match timeout(wait, self.input.recv()).await.ok()?.transpose() {
            Ok(Some(record)) => return Some(record.parse()),
            ended => self.ended = Some(ended.map(drop)),
        }
        None
    }
}

fn pack(records: &[Result<Certificate, Malformed>]) -> Vec<u8> {
    let write = || {
        let mut writer = Writer::new(Vec::new(), Form::Binary)?;
        records.iter().try_for_each(|record| writer.write_record(record.as_ref()))?;
        writer.finish()
    };
    write().expect("memory takes it")
}

/// Picks this client's lines out of the ledger's answers.
#[derive(Default)]
struct Follower {
    /// With each, the `seq` of its first certificate.
    unanswered: VecDeque<(Label, u64)>,
    /// Answers are repeated after a crash and by a standby, and the first for each submission comes in order.
    last: u64,
    /// The standing line of each strong certificate, by its statement.
    strong: HashMap<Digest, Vec<Line>>,
}

impl Follower {
    fn waiting(&self, stored: u64) -> u64 {
        self.unanswered.front().map_or(0, |(_, first)| stored - first)
    }

    fn take(&mut self, Answer { label, changes, lines }: Answer) -> Vec<Report> {
        let mut reports = Vec::new();
        if label.sequence <= self.last {
            return reports;
        }
        self.last = label.sequence;
        for (statement, ruling) in changes {
            for line in self.strong.get_mut(&statement).into_iter().flatten() {
                let revision = reports.push_mut(Report::revision(line.clone(), ruling));
                line.clone_from(&revision.line);
            }
        }
        let Some((_, first)) = self.unanswered.pop_front_if(|(awaited, _)| *awaited == label) else { return reports };
        let mut standing: Vec<Line> = Vec::new();
        for line in lines {
            let (at, line) = (line.seq as usize, Line { seq: first + line.seq, ..line });
            reports.push(Report { line: line.clone(), replaces: standing.get(at).map(Line::ruling) });
            match standing.get_mut(at) {
                Some(earlier) => *earlier = line,
                None => standing.push(line),
            }
        }
        for line in
            standing.into_iter().filter(|line| line.verdict != Verdict::Certified && line.closure >= line.quorum)
        {
            if let (Some(statement), Some(_)) = (line.statement, line.closure) {
                self.strong.entry(statement).or_insert_with(|| Vec::with_capacity(1)).push(line);
            }
        }
        reports
    }
}
