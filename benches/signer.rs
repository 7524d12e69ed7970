//! `sign stream` as its client meets it: votes per second, the wait for a lone vote, and the cost of handovers.
//!
//! `cargo bench --bench signer [rate|lone|handovers]`. `TASKS` and `EPOCHS` set the sizes, and `SCHEME` the scheme. The
//! records go in `TMPDIR`, which should be on the disk in question. It needs Linux.

#[path = "../tests/common/mod.rs"]
mod common;
#[path = "../tests/signer/harness.rs"]
mod harness;

use std::{
    env, fs,
    hint::black_box,
    io::Write,
    time::{Duration, Instant},
};

use harness::{Chain, Client, Process, SIGNER, commit, for_votes, result, vote};
use quorate::{bls::SecretKey, protocol::Scheme};
use serde_json::{Value, json};

fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not valid")))
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// The time that blst takes to sign and compress, with nothing around it.
fn bare_signing(scheme: Scheme) -> Duration {
    let key = SecretKey::from_seed(&[9; 32]).with_scheme(scheme);
    median((0..=255).map(|byte| timed(|| black_box(key.sign(&[byte; 32]).to_bytes())).1).collect())
}

/// A signer whose threads all share one core.
fn on_one_core(chain: &Chain) -> (Process, Client) {
    let mut command = std::process::Command::new("taskset");
    command.args(["--cpu-list", "0"]).arg(common::binary()).args(format!("sign stream {SIGNER}").split(' '));
    command
        .current_dir(chain.scratch.path(""))
        .stdin(std::process::Stdio::piped())
        .stdout(std::process::Stdio::piped());
    Process::with_client(command.spawn().expect("taskset runs"))
}

/// Takes tasks through commit, lock and result, each step with all of its requests in flight. Gives the time of the
/// commits, the locks, the learning of the locks, and the results.
fn run_tasks(client: &mut Client, epoch: u64, tasks: u64) -> [Duration; 4] {
    let name = |index| format!("task-{epoch}-{index}");
    let mut ask = |requests: Vec<Value>| timed(|| client.ask_all(&requests));
    let (commits, committing) = ask((1..=tasks).map(|index| commit(index, &name(index))).collect());
    let (locks, locking) = ask(for_votes("lock", &commits));
    let (_, learning) = ask(for_votes("learn", &locks));
    let (results, attesting) = ask((1..=tasks).map(|index| result(&name(index), "0x3432")).collect());
    assert_eq!(results.iter().map(vote).count() as u64, tasks);
    [committing, locking, learning, attesting]
}

fn rate(scheme: Scheme, tasks: u64) {
    let bare = 1.0 / bare_signing(scheme).as_secs_f64();
    println!("blst signs {bare:.0} a second on one core. With {tasks} requests in flight:");
    for (cores, start) in [("one core", on_one_core as fn(&Chain) -> _), ("all cores", Chain::stream)] {
        let chain = Chain::new(scheme, 1);
        let (_signer, mut client) = start(&chain);
        client.ask(&json!("ready?"));
        let [commits, locks, learning, results] = run_tasks(&mut client, 0, tasks);
        let whole = (commits + locks + learning + results) / 3;
        for (kind, time) in
            [("commits", commits), ("locks", locks), ("results", results), ("all, with learning", whole)]
        {
            let rate = tasks as f64 / time.as_secs_f64();
            println!("  {cores:10}{kind:20}{rate:7.0} votes per second, {:.2} of blst's", rate / bare);
        }
    }
}

fn lone(scheme: Scheme) {
    const SAMPLES: u64 = 300;
    let chain = Chain::new(scheme, 1);
    let mut file = fs::File::create(chain.scratch.path("probe")).unwrap();
    let mut append = || file.write_all(&[1; 4096]).and_then(|()| file.sync_data()).unwrap();
    let sync = median((0..SAMPLES).map(|_| timed(&mut append).1).collect());
    println!(
        "A sync takes {sync:.0?}, and blst signs in {:.0?}. The median wait for a lone vote:",
        bare_signing(scheme)
    );

    let (_signer, mut client) = chain.stream();
    let mut times = [const { Vec::new() }; 3];
    for index in 1..=SAMPLES {
        let task = format!("task-{index}");
        let (committed, committing) = timed(|| client.ask(&commit(index, &task)));
        let (locked, locking) = timed(|| client.ask(&json!({"lock": vote(&committed)})));
        client.ask(&json!({"learn": vote(&locked)}));
        let (attested, attesting) = timed(|| client.ask(&result(&task, "0x3432")));
        vote(&attested);
        for (times, time) in times.iter_mut().zip([committing, locking, attesting]) {
            times.push(time);
        }
    }
    for (kind, times) in ["commit", "lock, which verifies its commit", "result"].into_iter().zip(times) {
        let wait = median(times);
        println!("  {kind:32}{wait:8.2?}: one sync and {:.2?}", wait.saturating_sub(sync));
    }
}

/// The most memory that a process has held since the last call, in MB.
fn take_peak_memory(process: &Process) -> u64 {
    let id = process.0.id();
    let status = fs::read_to_string(format!("/proc/{id}/status")).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    fs::write(format!("/proc/{id}/clear_refs"), "5").unwrap();
    peak.trim().trim_end_matches(" kB").parse::<u64>().unwrap() * 1024 / 1_000_000
}

fn handovers(scheme: Scheme, tasks: u64, epochs: u64) {
    println!("The handover, export and adoption of a validator that stays, with {tasks} tasks per epoch:");
    let chain = Chain::new(scheme, epochs + 1);
    let (signer, mut client) = chain.stream();
    let mut costs = Vec::new();
    for epoch in 0..epochs {
        run_tasks(&mut client, epoch, tasks);
        take_peak_memory(&signer);
        let (_, time) = timed(|| client.hand_over(&chain, epoch));
        let memory = take_peak_memory(&signer);
        let export = chain.scratch.path(&format!("{epoch}.export"));
        let bytes = fs::metadata(&export).unwrap().len();
        fs::remove_file(export).unwrap();
        println!("  epoch {epoch:2}: {bytes} bytes, {time:.2?}, {memory} MB in the whole process");
        costs.push([bytes as f64, time.as_secs_f64(), memory as f64]);
    }
    let [bytes, time, memory] = [0, 1, 2].map(|cost| costs[costs.len() - 1][cost] / costs[0][cost]);
    println!("  The last against the first: {bytes:.2} of the bytes, {time:.2} of the time, {memory:.2} of the memory");
    drop(signer);
    let (_, reopening) = timed(|| chain.sign("stream").exits(0));
    let records = fs::metadata(chain.scratch.path("v/records.redb")).unwrap().len() / 1_000_000;
    println!("  The records take {records} MB, and reopen after a kill in {reopening:.2?}");
}

fn main() {
    let only = env::args().skip(1).find(|argument| !argument.starts_with('-'));
    let is_wanted = |case: &str| only.as_deref().is_none_or(|only| only == case);
    let scheme = setting("SCHEME", Scheme::MinPk);
    let tasks = setting("TASKS", 10_000);
    if is_wanted("rate") {
        rate(scheme, tasks);
    }
    if is_wanted("lone") {
        lone(scheme);
    }
    if is_wanted("handovers") {
        handovers(scheme, tasks, setting("EPOCHS", 20));
    }
}
