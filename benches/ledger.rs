//! The ledger alone, fed certificates that are taken as verified.
//!
//! `cargo bench --bench ledger [-- WORD]` runs the cases whose names hold WORD. A ledger changes as it is fed, so each
//! case is one long run in a process of its own, not a loop under criterion. `TASKS` sizes the awkward cases.

use std::{
    env, fs,
    path::Path,
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use quorate::{
    bls::Sets,
    engine::{Outcome, Verified},
    ledger::{Ledger, Run, TaskStatus},
    protocol::{
        Attestation, Certificate, Commit, Digest, Hasher, Index, Lock, Members, Membership, Signers, Statement, Text,
        View, Witness,
    },
    workload::{Spec, Workload},
};

/// Signers for any statement of a set: nine in ten observe, and the others relay.
struct Signed {
    set: Arc<Membership>,
    roles: [Signers; 2],
}

impl Signed {
    fn new(set: &Arc<Membership>) -> Self {
        let relays = Members::from_indices(set.len(), (9..set.len() as u64).step_by(10)).unwrap();
        Self { set: set.clone(), roles: [relays.complement().to_signers(), relays.to_signers()] }
    }

    fn certify(&self, statement: Statement, witness: Option<Witness>) -> Outcome {
        let (epoch, [observers, relays]) = (self.set.epoch(), self.roles.clone());
        let certificate = Certificate { epoch, statement, witness, observers, relays, signature: [0xa5; 96].into() };
        Outcome::Authentic(Verified::vouched_for(&self.set, certificate).unwrap())
    }

    /// The commit, lock and result of a task.
    fn task(&self, number: u64, index: u64, view: u64) -> [Outcome; 3] {
        let (task, assignee) = (name(number), Text::new("agent-0").unwrap());
        let (view, index, plan) = (View(view), Index(index), Digest([1; 32]));
        let commit = Commit { view, index, task: task.clone(), plan, assignee };
        let commitment = commit.commitment(self.set.digest());
        let witness = Witness::of_output(&commitment, b"output");
        let (commit_epoch, digest) = (self.set.epoch(), witness.digest());
        [
            self.certify(Statement::Commit(commit), None),
            self.certify(Statement::Lock(Lock { view, index, commitment }), None),
            self.certify(
                Statement::Result(Attestation { commit_epoch, index, task, plan, commitment, digest }),
                Some(witness),
            ),
        ]
    }
}

/// Names fall all over the index, as UUIDs do.
fn name(number: u64) -> Text {
    Text::new(&Hasher::new("bench").int(number).finish().to_string()[2..38]).unwrap()
}

fn peak_memory() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
    kilobytes.map_or("unknown".into(), |kilobytes: f64| format!("{:.0} MB", kilobytes * 1.024e-3))
}

/// The seconds that this thread has spent on a processor. The ledger starts no other.
fn processor_time() -> f64 {
    // Yielding brings the kernel's count up to date.
    std::thread::yield_now();
    let counts = fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    counts.split(' ').next().and_then(|nanoseconds| nanoseconds.parse().ok()).unwrap_or(0.0) / 1e9
}

/// Prints the processor time that applying and storing take, and that which the verdict lines take.
fn feed(case: &str, ledger: &mut Ledger, batch: usize, mut outcomes: impl Iterator<Item = Outcome>) {
    let (mut run, mut count, mut json) = (Run::default(), 0, Vec::new());
    let (mut applying, mut telling, mut waited) = (0.0, 0.0, Duration::ZERO);
    let piece = if case.starts_with("stored") { batch } else { 256 };
    loop {
        let batch: Vec<_> = outcomes.by_ref().take(batch).collect();
        if batch.is_empty() {
            break;
        }
        let start = processor_time();
        let clock = Instant::now();
        let apply = |piece: &[Outcome]| ledger.apply(piece.iter().filter_map(Outcome::authentic)).unwrap();
        let answers: Vec<_> = batch.chunks(piece).map(apply).collect();
        waited += clock.elapsed();
        let applied = processor_time();
        for (outcome, answer) in batch.iter().zip(answers.into_iter().flatten()) {
            run.push(outcome, Some(&answer), |report| {
                json.clear();
                serde_json::to_writer(std::hint::black_box(&mut json), &report.line).unwrap();
            });
        }
        applying += applied - start;
        telling += processor_time() - applied;
        count += batch.len();
    }
    let [applying, telling] = [applying, telling].map(|time| 1e6 * time / count as f64);
    let (rate, memory) = (count as f64 / waited.as_secs_f64(), peak_memory());
    println!(
        "{case:22}{count:>8} applied at {rate:>8.0}/s; µs of CPU each: {applying:.2} to apply and store, \
         {telling:.2} for JSON lines; {memory}"
    );
}

/// The rules without a store or verdict lines: ledgers too small to put anything away, each made afresh.
fn rules(signed: &Signed) {
    let outcomes: Vec<_> = (0..1000).flat_map(|number| signed.task(number, number, 0)).collect();
    let (start, mut changes) = (Instant::now(), 0);
    for _ in 0..1000 {
        let mut ledger = Ledger::trusting(&signed.set).unwrap();
        for batch in outcomes.chunks(64) {
            let answers = ledger.apply(batch.iter().filter_map(Outcome::authentic)).unwrap();
            changes += answers.iter().map(|answer| answer.changes.len()).sum::<usize>();
        }
    }
    let count = 1000 * outcomes.len();
    let rate = count as f64 / start.elapsed().as_secs_f64();
    println!("{:22}{count:>8} applied at {rate:>8.0}/s; {changes} changes", "rules");
}

fn run(case: &str, directory: &Path) {
    if case == "open" {
        let start = Instant::now();
        let ledger = Ledger::open(&directory.join("stored"), &Sets::default()).unwrap();
        let (opened, start) = (start.elapsed(), Instant::now());
        assert!((0..10_000).all(|step| ledger.task(&name(step * 100)).unwrap().status == TaskStatus::Final));
        let asked = start.elapsed() / 10_000;
        return println!("{case:22}1,000,000 tasks in {opened:.0?}, then {asked:.0?} a question  {}", peak_memory());
    }
    let validators = if case.ends_with("large-set") { 1 << 20 } else { 1024 };
    let sets = Workload::new(Spec { validators, epochs: 2, skew: 0.0, ..Spec::default() }).unwrap().sets();
    let [first, second] = [sets.iter().next(), sets.iter().last()].map(|set| Signed::new(set.unwrap().membership()));
    if case == "rules" {
        return rules(&first);
    }
    let kept = case.starts_with("stored");
    let ledger = &mut if kept { Ledger::open(&directory.join(case), &sets) } else { Ledger::in_memory(&sets) }.unwrap();
    let tasks = |count| (0..count).flat_map(|number| first.task(number, number, 0));
    let many = env::var("TASKS").map_or(100_000, |tasks| tasks.parse().expect("TASKS is a number"));
    match case.trim_start_matches("stored-") {
        "memory" | "stored" => feed(case, ledger, 8192, tasks(1_000_000)),
        "small-batches" => feed(case, ledger, 64, tasks(50_000)),
        "memory-large-set" | "large-set" => feed(case, ledger, 128, tasks(1000)),
        "replayed" => {
            let [commit, lock, _] = first.task(0, 0, 0);
            feed(case, ledger, 8192, std::iter::repeat_n(commit, 1_000_000).chain([lock]));
        }
        "awaiting-handover" => {
            let handover = first.certify(Statement::Handover { next_set: *second.set.digest() }, None);
            let waiting = (0..many).flat_map(|number| second.task(number, number, 0));
            feed(case, ledger, 8192, waiting.chain([handover]));
        }
        "many-views" => feed(case, ledger, 8192, (0..many).flat_map(|view| first.task(0, 0, view))),
        "many-retries" => feed(case, ledger, 8192, (0..many).flat_map(|index| first.task(0, index, 0))),
        "many-conflicts" => feed(case, ledger, 8192, (0..many).flat_map(|rival| first.task(rival, 0, 0))),
        _ => panic!("there is no case {case}"),
    }
}

fn main() {
    let arguments: Vec<_> = env::args().skip(1).filter(|argument| argument != "--bench").collect();
    if let [flag, case, directory] = &arguments[..]
        && flag == "--case"
    {
        return run(case, Path::new(directory));
    }
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let cases = "rules memory replayed awaiting-handover many-views many-retries many-conflicts memory-large-set \
                 stored stored-small-batches stored-large-set";
    for case in cases.split(' ').filter(|case| arguments.first().is_none_or(|word| case.contains(word))) {
        for case in [case].into_iter().chain((case == "stored").then_some("open")) {
            let status =
                Command::new(env::current_exe().unwrap()).args(["--case", case]).arg(directory.path()).status();
            assert!(status.unwrap().success());
        }
    }
}
