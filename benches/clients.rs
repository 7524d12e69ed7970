//! What one bad client costs the others: `cargo bench --bench clients [-- unread partials forger refusal]`.
//!
//! `SCALE=0.1` makes every load a tenth of its size.

#[path = "../tests/common/mod.rs"]
mod common;
#[path = "../tests/service/harness.rs"]
mod harness;

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use common::Scratch;
use harness::{Daemon, LOCAL, eventually};
use quorate::{
    bls::SecretKey,
    formats::write_set,
    protocol::{
        Certificate, Digest, Epoch, Index, Lock, Membership, Role, SetDraft, Signers, Statement, Validator, View,
    },
};
use rand::{SeedableRng, seq::index::sample};

const VALIDATORS: usize = 1024;

struct Bench {
    scratch: Scratch,
    scale: f64,
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn server(scratch: &Scratch, set: &str) -> Daemon {
    Daemon::ready(scratch, &format!("serve --validators {set} --stateless --threads 2"))
}

impl Bench {
    fn scaled(&self, size: usize) -> usize {
        (size as f64 * self.scale).ceil() as usize
    }

    /// The first `count` lines of the generated certificates.
    fn certificates(&self, count: usize) -> String {
        self.scratch.text("certificates.jsonl").split_inclusive('\n').cycle().take(count).collect()
    }

    /// Four requests of junk, whose answers are never read.
    fn unread(&self) {
        let server = server(&self.scratch, "set-0.json");
        let lines = self.scaled(87_000);
        let mut deaf = [(); 4].map(|()| server.connect());
        for (client, answers) in deaf.iter_mut().zip(1..) {
            client.send("POST /v1/verify", LOCAL, "1\n".repeat(lines));
            eventually("an answer", || (server.metric("verdicts_total") == (answers * lines) as f64).then_some(()));
        }
        let start = Instant::now();
        let status = server.post("/v1/verify", self.certificates(256)).status;
        // The one that is left is that of this question.
        eventually("the deaf clients are dropped", || (server.metric("http_connections") <= 1.0).then_some(()));
        let dropped = start.elapsed();
        println!(
            "unread: another client's 256 certificates get {status}; the last of the four is dropped after {dropped:.1?}"
        );
    }

    /// Overlapping partial aggregates of one statement, one a request, and then votes.
    fn partials(&self) {
        let committee = Committee::new(&self.scratch);
        let server = server(&self.scratch, "committee.json");
        let mut client = server.connect();
        let mut post_each = |bodies: &[String]| {
            let post = |body| drop(client.ask("POST /v1/votes", LOCAL, body).is(200));
            timed(|| bodies.iter().for_each(post)) / bodies.len() as u32
        };
        let votes = |statement| Vec::from_iter((0..self.scaled(200)).map(|at| committee.sign(statement, &[at])));
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let partial = |_| committee.sign(1, &sample(&mut rng, VALIDATORS, VALIDATORS / 4).into_vec());
        let partials: Vec<_> = (0..self.scaled(2000)).map(partial).collect();

        let vote_alone = post_each(&votes(0));
        let tenths: Vec<_> = partials.chunks(partials.len().div_ceil(10)).map(&mut post_each).collect();
        let vote_after = post_each(&votes(1));
        let [first, last] = [tenths[0], tenths[tenths.len() - 1]];
        println!("partials: {first:.2?} each in the first tenth of {}, {last:.2?} in the last", partials.len());
        println!("partials: a vote takes {vote_alone:.2?} without them, {vote_after:.2?} after them");
    }

    /// One client posts large requests without pause, while another is timed.
    fn forger(&self) {
        let good = self.certificates(self.scaled(4096));
        // A changed index makes another statement, which the signature is not of.
        let forged = good.replace("\"index\":", "\"index\":9");
        for size in [1, 256] {
            let [beside_good, beside_forged] = [&good, &forged].map(|load| self.latency(size, load));
            let ratio = beside_forged.div_duration_f64(beside_good);
            println!(
                "forger: {size} a request take {beside_good:.1?} beside good certificates, {beside_forged:.1?} beside \
                 forgeries: {ratio:.2} times"
            );
        }
    }

    /// The mean time of a request of `size` certificates while another client keeps posting `load`.
    fn latency(&self, size: usize, load: &str) -> Duration {
        let server = server(&self.scratch, "set-0.json");
        let body = self.certificates(size);
        let done = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    server.post("/v1/verify", load).is(200);
                }
            });
            let start = Instant::now();
            let mut times = Vec::new();
            while start.elapsed().as_secs_f64() < 10.0 * self.scale {
                // Uneven, so that requests do not fall in step with the other client's batches.
                thread::sleep(Duration::from_millis(rand::random_range(10..100)));
                times.push(timed(|| drop(server.post("/v1/verify", &body).is(200))));
            }
            done.store(true, Relaxed);
            times.iter().sum::<Duration>() / times.len() as u32
        })
    }

    /// A long field of a byte that quoting would escape, where a number belongs.
    fn refusal(&self) {
        let mebibytes = self.scaled(60);
        let body = format!(r#"{{"kind":"lock","epoch":"{}"}}"#, "\u{7f}".repeat(mebibytes << 20));
        for (path, body) in [("/v1/verify", body.clone()), ("/v1/sets", body.replace("kind", "chain"))] {
            let server = server(&self.scratch, "set-0.json");
            let before = server.memory();
            server.post(path, body);
            println!("refusal: {mebibytes} MiB to {path} take {} MiB", server.peak_memory() - before);
        }
    }
}

/// A set whose secret keys are at hand, saved as `committee.json`.
struct Committee {
    keys: Vec<SecretKey>,
    digest: Digest,
}

impl Committee {
    fn new(scratch: &Scratch) -> Self {
        let key = |index: usize| SecretKey::from_seed(&bytemuck::cast([index as u64, 0, 0, 0]));
        let keys: Vec<_> = (0..VALIDATORS).map(key).collect();
        let entry = |key: &SecretKey| Validator {
            pubkey: key.public_key().to_bytes(),
            pop: Some(key.prove_possession().to_bytes()),
            weight: 1,
            name: None,
        };
        let draft = SetDraft {
            chain: "bench".parse().unwrap(),
            epoch: Epoch(0),
            max_faulty: None,
            quorum: None,
            foreign: None,
            validators: keys.iter().map(entry).collect(),
        };
        write_set(std::fs::File::create(scratch.path("committee.json")).unwrap(), &draft).unwrap();
        Self { keys, digest: *Membership::new(&draft).unwrap().digest() }
    }

    /// These validators' aggregate of the lock with this index, as JSON.
    fn sign(&self, index: u64, observers: &[usize]) -> String {
        let lock = Lock { view: View(0), index: Index(index), commitment: Digest([1; 32]) };
        let statement = Statement::Lock(lock);
        let message = statement.message(&statement.id(&self.digest), Role::Observer, None);
        let key = SecretKey::sum(observers.iter().map(|&at| &self.keys[at])).unwrap();
        let certificate = Certificate {
            epoch: Epoch(0),
            statement,
            witness: None,
            observers: Signers::Indices(observers.iter().map(|&at| at as u64).collect()),
            relays: Signers::default(),
            signature: key.sign(&message).to_bytes(),
        };
        serde_json::to_string(&certificate).unwrap()
    }
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return;
    }
    let scale = std::env::var("SCALE").map_or(1.0, |scale| scale.parse().expect("SCALE is a number"));
    let bench = Bench { scratch: Scratch::new(), scale };
    let count = bench.scaled(4096);
    bench.scratch.run(&format!("generate --to . --validators {VALIDATORS} --certificates {count}")).exits(0);
    let parts = [Bench::unread, Bench::partials, Bench::forger, Bench::refusal];
    for (name, part) in ["unread", "partials", "forger", "refusal"].into_iter().zip(parts) {
        if arguments.len() == 1 || arguments.iter().any(|argument| argument == name) {
            part(&bench);
        }
    }
}
