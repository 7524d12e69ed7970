//! Times one point. Its checks take turns, so that a change in the machine's load meets them all.

use std::{
    io::{self, Write},
    iter,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use quorate::{
    bls::{BackendChoice, Stage},
    engine::{Engine, Options, Outcome},
    formats::{Form, Reader, Record, Source, Writer},
    ledger::Ledger,
    protocol::{Input, Reason, Ruling},
    workload::{
        Spec, Workload,
        baseline::{self, Baseline, Parsed},
    },
};
use rayon::{ThreadPoolBuilder, prelude::*};

use super::{results::Check, sweep::Point};

/// The certificates whose sizes are averaged. A multiple of three, to have as many of each kind.
const SIZED_CERTIFICATES: usize = 96;

/// The validators of one size of set.
pub struct Validators {
    pub workload: Workload,
    pub baseline: Baseline,
}

/// How many certificates a point's passes take.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub batch: usize,
    /// A multiple of `batch`.
    pub engine: usize,
    pub tuned: usize,
}

/// The passes of one check by the engine.
pub struct Passes {
    pub backend: BackendChoice,
    pub invalid_certificates: usize,
    pub json_bytes: f64,
    pub archive_bytes: f64,
    /// Certificates per second in each pass.
    pub rates: Vec<f64>,
    pub latencies_ms: Vec<f64>,
    /// The time of all passes in each of [`Stage::ALL`].
    pub in_stage: [Duration; Stage::ALL.len()],
    pub in_ledger: Duration,
}

/// All that was timed at one point.
pub struct Measurement {
    pub size: Size,
    pub closure: Passes,
    /// `None` unless the point [compares](Point::compares).
    pub comparison: Option<Comparison>,
    /// The time that it took to make the certificates.
    pub signing: Duration,
}

/// What closure checking is compared with. The nth passes of all three checks ran next to each other.
pub struct Comparison {
    pub frontier: Passes,
    pub tuned_rates: Vec<f64>,
}

/// Signs the point's certificates, and times `repeats` passes of each check.
pub fn measure(point: &Point, validators: &Validators, size: Size, repeats: usize) -> Result<Measurement> {
    let started = Instant::now();
    let pool = ThreadPoolBuilder::new().num_threads(point.threads.get()).build()?;
    let mut closure = EngineTrial::new(point, Check::Closure, &validators.workload, size)?;
    if !point.compares() {
        let signing = started.elapsed();
        for _ in 0..repeats {
            pool.install(|| closure.pass())?;
        }
        return Ok(Measurement { size, closure: closure.passes, comparison: None, signing });
    }

    let mut frontier = EngineTrial::new(point, Check::FrontierOnly, &validators.workload, size)?;
    let mut tuned = TunedTrial::new(&validators.baseline, &closure)?;
    let signing = started.elapsed();
    for round in 0..repeats {
        // Closure checking is next to both of the others, which swap sides so that a drift favours neither.
        let mut order: [&mut dyn Trial; 3] = [&mut frontier, &mut closure, &mut tuned];
        if round % 2 == 1 {
            order.reverse();
        }
        for trial in order {
            pool.install(|| trial.pass())?;
        }
    }
    let comparison = Comparison { frontier: frontier.passes, tuned_rates: tuned.rates };
    Ok(Measurement { size, closure: closure.passes, comparison: Some(comparison), signing })
}

/// One check at one point.
trait Trial: Send {
    /// Verifies the certificates once, on the current rayon pool, and notes the time.
    fn pass(&mut self) -> Result<()>;
}

struct EngineTrial<'a> {
    point: &'a Point,
    check: Check,
    workload: Workload,
    size: Size,
    /// An archive's records, so that parsing is timed too.
    records: Vec<Record>,
    expected: Vec<Ruling>,
    passes: Passes,
}

impl<'a> EngineTrial<'a> {
    fn new(point: &'a Point, check: Check, keys: &Workload, size: Size) -> Result<Self> {
        let certificates = size.engine.max(size.tuned);
        let workload = keys.vary(Spec { certificates, frontier_only: check == Check::FrontierOnly, ..point.spec })?;
        let mut archive = Writer::new(Vec::new(), Form::Binary)?;
        let mut expected = Vec::new();
        for sample in workload.samples() {
            archive.write(&sample.certificate)?;
            expected.push(sample.ruling);
        }
        let archive = Source::from_bytes("workload", archive.finish()?);
        let records: Vec<Record> = Reader::new(archive).collect::<Result<_, _>>()?;

        let is_forged = |ruling: &&Ruling| ruling.reason() == Some(Reason::BadSignature);
        let passes = Passes {
            backend: point.backend,
            invalid_certificates: expected[..size.engine].iter().filter(is_forged).count(),
            json_bytes: mean_bytes(&records, Form::Json)?,
            archive_bytes: mean_bytes(&records, Form::Binary)?,
            rates: Vec::new(),
            latencies_ms: Vec::new(),
            in_stage: Default::default(),
            in_ledger: Duration::ZERO,
        };
        Ok(Self { point, check, workload, size, records, expected, passes })
    }
}

impl Trial for EngineTrial<'_> {
    fn pass(&mut self) -> Result<()> {
        // An engine learns the share of forgeries, and a set remembers sums of recent signers' keys. Both are made anew,
        // so that no pass gains from an earlier one having seen the same certificates.
        let engine = Engine::new(Options { backend: self.point.backend, threads: None })?;
        let sets = self.workload.sets();
        let mut ledger = Ledger::in_memory(&sets)?;
        let backend = engine.verifier().backend();

        let mut elapsed = Duration::ZERO;
        let batches = self.records[..self.size.engine].chunks(self.size.batch);
        for (batch, expected) in iter::zip(batches, self.expected.chunks(self.size.batch)) {
            let start = Instant::now();
            let outcomes = engine.verify(&sets, batch);
            if self.check == Check::Closure {
                let verified = Instant::now();
                ledger.apply(outcomes.iter().filter_map(Outcome::authentic))?;
                self.passes.in_ledger += verified.elapsed();
            }
            let latency = start.elapsed();
            let is_right = outcomes.iter().map(Outcome::ruling).eq(expected.iter().copied());
            ensure!(is_right, "the {backend} back end gave a wrong verdict; please report this");
            self.passes.latencies_ms.push(latency.as_secs_f64() * 1e3);
            elapsed += latency;
        }

        self.passes.backend = backend;
        self.passes.rates.push(self.size.engine as f64 / elapsed.as_secs_f64());
        for (total, stage) in iter::zip(&mut self.passes.in_stage, Stage::ALL) {
            *total += engine.verifier().stats().elapsed(stage);
        }
        Ok(())
    }
}

struct TunedTrial<'a> {
    baseline: &'a Baseline,
    batch: usize,
    certificates: Vec<Parsed>,
    expected: Vec<Ruling>,
    rates: Vec<f64>,
}

impl<'a> TunedTrial<'a> {
    /// On the same certificates as `closure`.
    fn new(baseline: &'a Baseline, closure: &EngineTrial) -> Result<Self> {
        let Size { batch, tuned: count, .. } = closure.size;
        let parse = |record: &Record| Ok(baseline.parse(&record.parse()?)?);
        let certificates = closure.records[..count].par_iter().map(parse).collect::<Result<_>>()?;
        Ok(Self { baseline, batch, certificates, expected: closure.expected[..count].to_vec(), rates: Vec::new() })
    }
}

impl Trial for TunedTrial<'_> {
    fn pass(&mut self) -> Result<()> {
        let mut rulings = Vec::with_capacity(self.certificates.len());
        let start = Instant::now();
        for batch in self.certificates.chunks(self.batch) {
            // Even shares, and as many for each thread, so that none stands idle at the end.
            let shares = batch.len().div_ceil(baseline::BATCH).next_multiple_of(rayon::current_num_threads());
            let shares = batch.par_chunks(batch.len().div_ceil(shares)).with_max_len(1);
            rulings.par_extend(shares.flat_map_iter(|share| self.baseline.verify(share)));
        }
        self.rates.push(rulings.len() as f64 / start.elapsed().as_secs_f64());
        ensure!(rulings == self.expected, "the tuned blst verifier gave a wrong verdict; please report this");
        Ok(())
    }
}

/// What a certificate adds to a file of this form, on average.
fn mean_bytes(records: &[Record], form: Form) -> Result<f64> {
    let file_bytes = |records: &[Record]| {
        let mut writer = Writer::new(ByteCount(0), form)?;
        for record in records {
            writer.write(&record.parse()?)?;
        }
        anyhow::Ok(writer.finish()?.0)
    };
    let sample = &records[..records.len().min(SIZED_CERTIFICATES)];
    Ok((file_bytes(sample)? - file_bytes(&[])?) as f64 / sample.len() as f64)
}

struct ByteCount(usize);

impl Write for ByteCount {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
