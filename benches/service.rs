//! What the service adds to the engine, at 1,024 validators, on loopback: `cargo bench --bench service -- [PART…]`.
//!
//! The parts are `bulk`, `singles`, `lone` and `worker`, which needs `nats-server`. Each times the service and its
//! reference in turn, and reports the median pair. CPU times come from `/proc`, so it runs on Linux.

#[path = "../tests/common/mod.rs"]
mod common;
#[path = "../tests/service/harness.rs"]
mod harness;

use std::{
    fs::File,
    num::NonZeroUsize,
    time::{Duration, Instant},
};

use common::Scratch;
use harness::{Daemon, LOCAL, Nats, cpu_of};
use quorate::{
    bls::Sets,
    engine::{Engine, Options},
    formats::{Reader, Record, Source, read_sets},
};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

const SERVE: &str = "serve --validators set.bin --threads 2";

struct Bench {
    scratch: Scratch,
    count: usize,
    engine: Engine,
    sets: Sets,
    records: Vec<Record>,
}

fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let answer = work();
    (start.elapsed().as_secs_f64(), answer)
}

/// Prints the description of the median ratio of three.
fn median(mut measure: impl FnMut() -> (f64, String)) {
    let mut runs = [(); 3].map(|()| measure());
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    println!("{} [of three: {:.2} to {:.2}]", runs[1].1, runs[0].0, runs[2].0);
}

impl Bench {
    /// A server with a new ledger.
    fn server(&self) -> Daemon {
        let _ = std::fs::remove_dir_all(self.scratch.path("ledger"));
        Daemon::ready(&self.scratch, &format!("{SERVE} --state ledger"))
    }

    /// Certificates per second of `quorate verify`.
    fn command_rate(&self, flags: &str) -> f64 {
        let mut command = self.scratch.command(&format!("verify --json --validators set.bin {flags}"));
        command.stdout(File::create(self.scratch.path("lines")).unwrap());
        let (seconds, status) = timed(|| command.status().unwrap());
        assert!(status.success());
        self.count as f64 / seconds
    }

    /// How a rate compares with that of the library on batches of the server's mean size, and that in words, with the
    /// share of the time in which the server had a batch under way.
    fn against_library(&self, rate: f64, server: &Daemon) -> (f64, String) {
        let size = (server.metric("batch_size_sum") / server.metric("batch_size_count")).round() as usize;
        let busy = 100.0 * server.metric("batch_seconds_sum") * rate / self.count as f64;
        let (before, verify) = (cpu_of(std::process::id()), |batch| drop(self.engine.verify(&self.sets, batch)));
        let library = self.count as f64 / timed(|| self.records.chunks(size).for_each(verify)).0;
        let (cpu, ratio) = (self.each(cpu_of(std::process::id()) - before), rate / library);
        let library = format!("{:.0}% of the library on those ({library:.0}/s, {cpu:.0} µs)", 100.0 * ratio);
        (ratio, format!("batches of {size} for {busy:.0}% of the time, {library}"))
    }

    fn bulk(&self) {
        let body = self.scratch.read("all.bin");
        median(|| {
            let (reference, server) = (self.command_rate("--threads 2 all.bin"), self.server());
            let (seconds, answer) = timed(|| server.post("/v1/verify", &body));
            assert_eq!(answer.run().verdicts(), vec!["final"; self.count]);
            let rate = self.count as f64 / seconds;
            let (share, library) = (rate / reference, self.against_library(rate, &server).1);
            (share, format!("bulk: {rate:.0}/s, verify {reference:.0}/s, {:.0}%; {library}", 100.0 * share))
        });
    }

    /// Posts each line alone, from 256 clients at once. Gives the rate, and what it cost in words.
    fn crowd(&self, server: &Daemon, text: &str, verdicts: &[&str]) -> (f64, String) {
        const CLIENTS: usize = 256;
        let request =
            |line: &str| format!("POST /v1/verify HTTP/1.1\r\n{LOCAL}Content-Length: {}\r\n\r\n{line}", line.len());
        let requests: Vec<_> = text.lines().map(request).collect();
        let share = |first| requests.iter().skip(first).step_by(CLIENTS);
        let clients = (0..CLIENTS).map(|first| converse(&server.address, share(first), verdicts));
        let (cpu, count) = (|| [cpu_of(std::process::id()), server.cpu()], requests.len() as f64);
        let before = cpu();
        let (seconds, _) = timed(|| runtime().block_on(futures_util::future::join_all(clients)));
        let [own, served] = [0, 1].map(|at| 1e6 * (cpu()[at] - before[at]).as_secs_f64() / count);
        let rate = count / seconds;
        (rate, format!("{rate:.0}/s, {served:.0} µs of CPU each in the server and {own:.0} in the clients"))
    }

    fn singles(&self) {
        let (text, start) = (self.scratch.text("certificates.jsonl"), || self.server());
        median(|| {
            let server = start();
            let (rate, words) = self.crowd(&server, &text, &["\"final\"", "\"pending\""]);
            let (ratio, library) = self.against_library(rate, &server);
            (ratio, format!("singles: {words}; {library}"))
        });
        // Certificates of an unknown epoch take the same way, without the cryptography or the ledger.
        let unknown = text.replace("\"epoch\":0", "\"epoch\":1").repeat(10);
        println!("singles, not verified: {}", self.crowd(&start(), &unknown, &["\"unknown\""]).1);
    }

    fn lone(&self) {
        for flags in ["--stateless", "--state state"] {
            let server = Daemon::ready(&self.scratch, &format!("{SERVE} {flags}"));
            let (mut client, mut times) = (server.connect(), [Vec::new(), Vec::new()]);
            for (line, record) in self.scratch.text("certificates.jsonl").lines().zip(&self.records).take(501) {
                times[0].push(timed(|| assert!(self.engine.verify(&self.sets, &[record])[0].authentic().is_some())).0);
                times[1].push(timed(|| client.ask("POST /v1/verify", LOCAL, line).is(200)).0);
            }
            let [library, http] = times.map(|mut times| 1e3 * *times.select_nth_unstable_by(250, f64::total_cmp).1);
            println!("lone {flags}: {http:.2} ms, library {library:.2} ms, {:+.2} ms", http - library);
        }
    }

    fn worker(&self) {
        let (scratch, mut round) = (&self.scratch, 0);
        let nats = Nats::start(scratch, "");
        median(|| {
            round += 1;
            let reference = self.command_rate("--stateless --threads 1 all.bin");
            let [member, client] =
                [nats.member(), nats.client()].map(|flags| format!("{flags} --nats-prefix r{round}"));
            let ledger = Daemon::ready(scratch, &format!("{SERVE} --state r{round} {member}"));
            let worker = Daemon::ready(scratch, &format!("worker --validators set.bin --threads 1 {member}"));
            let before = [&worker, &ledger, &nats.0].map(Daemon::cpu);
            let (seconds, _) = timed(|| scratch.run(&format!("submit {client} all.bin")).exits(0));
            let cpu = |at: usize| self.each([&worker, &ledger, &nats.0][at].cpu() - before[at]);
            let cpu = format!(
                "{:.0} µs of CPU each in the worker, {:.0} in the ledger, {:.0} in NATS",
                cpu(0),
                cpu(1),
                cpu(2)
            );
            let (rate, share) = (self.count as f64 / seconds, self.count as f64 / seconds / reference);
            (share, format!("worker: {rate:.0}/s end to end, verify {reference:.0}/s, {:.0}%; {cpu}", 100.0 * share))
        });
    }

    /// Microseconds per certificate.
    fn each(&self, cpu: Duration) -> f64 {
        1e6 * cpu.as_secs_f64() / self.count as f64
    }
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap()
}

/// One client, which sends each request when the last has been answered.
async fn converse(address: &str, requests: impl Iterator<Item = &String>, verdicts: &[&str]) {
    let mut stream = BufReader::new(tokio::net::TcpStream::connect(address).await.unwrap());
    for request in requests {
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(stream.read_line(&mut head).await.unwrap(), 0);
        }
        let mut body = vec![0; harness::content_length(&head)];
        stream.read_exact(&mut body).await.unwrap();
        let line = String::from_utf8(body).unwrap();
        assert!(verdicts.iter().any(|verdict| line.contains(verdict)), "{head}{line}");
    }
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let count = std::env::var("CERTIFICATES").map_or(7500, |count| count.parse().expect("CERTIFICATES is a number"));
    let (scratch, count) = (Scratch::new(), count / 3 * 3);
    scratch.run(&format!("generate --to . --validators 1024 --certificates {count}")).exits(0);
    scratch.run("convert set-0.json --to set.bin").exits(0);
    scratch.run("convert certificates.jsonl --to all.bin --validators set.bin").exits(0);
    let engine = Engine::new(Options { threads: NonZeroUsize::new(2), ..Options::default() }).unwrap();
    let sets = read_sets(&[scratch.path("set.bin")], |draft| engine.load_set(draft)).unwrap();
    let records = Reader::new(Source::open(scratch.path("certificates.jsonl")).unwrap()).map(Result::unwrap).collect();
    let bench = Bench { scratch, count, engine, sets, records };
    let parts = [Bench::bulk, Bench::singles, Bench::lone, Bench::worker];
    for (name, part) in ["bulk", "singles", "lone", "worker"].into_iter().zip(parts) {
        if arguments.len() == 1 || arguments.iter().any(|argument| argument == name) {
            part(&bench);
        }
    }
}
