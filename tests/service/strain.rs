//! Overload and crashes. Each test prints what it measured.

use std::{
    fs::File,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use crate::{
    common::{Run, Scratch},
    harness::{Daemon, LOCAL, Nats, eventually},
};

fn generate(scratch: &Scratch, flags: &str) -> String {
    scratch.run(&format!("generate --to . {flags}")).exits(0);
    scratch.text("certificates.jsonl")
}

#[test]
#[ignore = "loads a server for 30 s, and reads /proc"]
fn ten_times_capacity_gets_verdicts_or_429_in_flat_memory() {
    const SIZE: usize = 1000;
    const CLIENTS: u32 = 200;
    const LENGTH: Duration = Duration::from_secs(30);
    let scratch = Scratch::new();
    let body = generate(&scratch, &format!("--validators 1024 --certificates {SIZE}"));
    let server = Daemon::ready(&scratch, "serve --validators set-0.json --stateless --threads 2 --queue 8192");
    let start = Instant::now();
    server.post("/v1/verify", body.repeat(8)).is(200);
    let gap = start.elapsed() / 8 / 10;

    // Requests leave on a fixed schedule, each from whichever client is free.
    let (start, [sent, answered, refused]) = (Instant::now(), [0; 3].map(AtomicU64::new));
    let client = || {
        while let Some(due) = Some(gap * sent.fetch_add(1, Relaxed) as u32).filter(|due| *due < LENGTH) {
            sleep(due.saturating_sub(start.elapsed()));
            let answer = server.post("/v1/verify", &body);
            if answer.status == 429 {
                assert!(answer.head.contains("retry-after") && !answer.body.contains("verdict"));
                refused.fetch_add(1, Relaxed);
            } else {
                assert_eq!(answer.is(200).body.matches("\"certified\"").count(), SIZE);
                answered.fetch_add(1, Relaxed);
            }
        }
    };
    let (mut memory, mut slowest) = (Vec::new(), Duration::ZERO);
    thread::scope(|scope| {
        (0..CLIENTS).for_each(|_| drop(scope.spawn(client)));
        while start.elapsed() < LENGTH {
            let asked = Instant::now();
            server.get("/healthz").is(200);
            server.get("/readyz").is(200);
            slowest = slowest.max(asked.elapsed() / 2);
            memory.push(server.memory());
            sleep(Duration::from_millis(100));
        }
    });
    let [early, late] = [&memory[..memory.len() / 2], &memory].map(|part| *part.iter().max().unwrap());
    let (answered, refused) = (answered.into_inner(), refused.into_inner());
    println!(
        "{answered} answered, {refused} refused; peak {early} MiB by half time, {late} in all; probes {slowest:?}"
    );
    assert!(answered > 0 && refused > 2 * answered, "the server was not overloaded");
    assert!(late <= early + early / 4 + 16, "memory grew: {memory:?}");
    assert!(server.log().lines().count() < 100, "the log was flooded");
}

#[test]
#[ignore = "needs nats-server, and reads /proc"]
fn one_thread_uses_one_core() {
    let scratch = Scratch::new();
    let body = generate(&scratch, "--validators 1024 --certificates 2000");
    let nats = Nats::start(&scratch, "");
    let server = Daemon::ready(&scratch, "serve --validators set-0.json --stateless --threads 1");
    let _ledger = Daemon::ready(&scratch, &format!("serve --validators set-0.json --state state {}", nats.member()));
    let worker = Daemon::ready(&scratch, &format!("worker --threads 1 {}", nats.member()));
    let at_most_one_core = |daemon: &Daemon, work: &dyn Fn()| {
        let (start, before) = (Instant::now(), daemon.cpu());
        work();
        let (used, elapsed) = (daemon.cpu() - before, start.elapsed());
        assert!(used < elapsed.mul_f64(1.25) + Duration::from_millis(50), "{used:?} of CPU in {elapsed:?}");
    };
    at_most_one_core(&server, &|| {
        let mut clients = [(); 50].map(|()| server.connect());
        let small: String = body.split_inclusive('\n').take(40).collect();
        for (at, client) in clients.iter_mut().enumerate() {
            client.send("POST /v1/verify", LOCAL, if at == 0 { &body } else { &small });
        }
        clients.iter_mut().for_each(|client| drop(client.receive().unwrap().is(200)));
    });
    at_most_one_core(&worker, &|| drop(scratch.pipe(&format!("submit {} -", nats.client()), &body).exits(0)));
}

#[test]
#[ignore = "needs nats-server, and minutes without IFMA"]
fn killing_workers_the_ledger_and_nats_loses_nothing() {
    let count: usize = std::env::var("QUORATE_KILL_CERTIFICATES").map_or(100_000, |count| count.parse().unwrap());
    let scratch = Scratch::new();
    generate(&scratch, &format!("--validators 16 --certificates {count} --epochs 2 --invalid 0.001 --rivals 0.001"));
    let sets = "--validators set-0.json --validators set-1.json";
    let unbroken = scratch.run(&format!("verify --json {sets} --state unbroken certificates.jsonl"));
    let mut nats = Nats::start(&scratch, "");
    let member = nats.member();
    let start_ledger = |state| Daemon::ready(&scratch, &format!("serve {sets} --state {state} {member}"));
    let start_worker = || Daemon::ready(&scratch, &format!("worker --threads 1 {member}"));
    let (mut ledger, mut workers) = (start_ledger("broken"), [(); 3].map(|()| start_worker()));
    let feed = |state| scratch.run(&format!("feed --json --state {state}")).stdout;
    let expected = feed("unbroken");
    let (end, cursor) = (expected.lines().count(), |ledger: &Daemon| {
        ledger.get("/v1/tasks/-").json()["cursor"].as_u64().unwrap() as usize
    });

    // The input is handed over in ten pieces, each followed by a kill while it is under way.
    let mut submit = scratch.command(&format!("submit --json --timeout 300 {} -", nats.client()));
    let mut submit = submit.stdout(File::create(scratch.path("lines")).unwrap()).spawn().unwrap();
    let (mut input, certificates) = (submit.stdin.take().unwrap(), scratch.read("certificates.jsonl"));
    for (step, piece) in certificates.chunks(certificates.len().div_ceil(10)).enumerate() {
        let before = cursor(&ledger);
        std::io::Write::write_all(&mut input, piece).unwrap();
        if step % 2 == 0 {
            eventually("progress", || (cursor(&ledger) > before).then_some(()));
        }
        assert!(step == 9 || cursor(&ledger) < end);
        match step % 5 {
            0 | 3 => {
                ledger.kill();
                ledger = start_ledger("broken");
            }
            2 => nats.crash(&scratch),
            _ => workers.iter_mut().skip(step % 2).for_each(|worker| {
                worker.kill();
                *worker = start_worker();
            }),
        }
    }
    drop(input);
    let ended = submit.wait_with_output().unwrap();
    assert_eq!(ended.status.code(), Some(unbroken.status), "{ended:?}");
    let followed = Run { status: 0, stdout: scratch.text("lines"), stderr: String::new() }.verdicts();
    assert_eq!(followed.len(), count);
    assert!(followed == unbroken.verdicts(), "submit printed other verdicts");

    drop(workers);
    let _standby = start_ledger("standby");
    for state in ["broken", "standby"] {
        let last = format!("feed --state {state} --after {}", end - 1);
        eventually("the last change is stored", || (!scratch.run(&last).stdout.is_empty()).then_some(()));
        assert!(feed(state) == expected, "the ledger in {state} differs");
    }
    println!("{count} certificates, {end} changes: the same in the broken run, a standby and an unbroken run");
}
