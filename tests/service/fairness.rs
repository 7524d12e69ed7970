//! One client against the rest. `cargo bench --bench clients` times what is only counted here.

use std::{io::Read, thread::sleep, time::Duration};

use serde_json::json;

use crate::{
    api::SERVE,
    common::Scratch,
    harness::{Client, Daemon, LOCAL, eventually},
    signers::{ALL, Group, lines, with},
};

/// Four clients that each ask for an answer of megabytes, and have not read it.
fn unread_answers(server: &Daemon) -> [Client; 4] {
    const LINES: usize = 87_000;
    let mut answered = 0;
    [(); 4].map(|()| {
        let mut client = server.connect();
        client.send("POST /v1/verify", LOCAL, "1\n".repeat(LINES));
        answered += LINES;
        eventually("an answer", || (server.metric("verdicts_total") == answered as f64).then_some(()));
        client
    })
}

#[test]
fn answers_that_are_not_read_hold_only_their_own_size() {
    let scratch = Scratch::new();
    let good = Group::first(&scratch).commit("T", 1, &ALL);
    let server = Daemon::ready(&scratch, SERVE);
    let _unread = unread_answers(&server);
    assert_eq!(server.post("/v1/verify", lines([&good; 4096])).run().verdicts().len(), 4096);
}

#[test]
#[ignore = "waits 10 s for the server's deadline"]
fn a_client_that_does_not_read_is_dropped_and_a_slow_one_is_not() {
    let scratch = Scratch::new();
    Group::first(&scratch);
    let server = Daemon::ready(&scratch, SERVE);
    let [mut slow, mut deaf, ..] = unread_answers(&server);
    for _ in 0..10 {
        slow.0.read_exact(&mut vec![0; 256 << 10]).unwrap();
        sleep(Duration::from_secs(1));
    }
    assert!(deaf.receive().is_err());
    slow.0.read_exact(&mut vec![0; 6 << 20]).unwrap();
}

#[test]
fn a_forger_is_verified_apart_and_a_little_at_a_time() {
    let scratch = Scratch::new();
    let good = Group::first(&scratch).commit("T", 1, &ALL);
    let forgeries: Vec<_> = (2..20_002).map(|index| with(&good, "/index", json!(index))).collect();
    let server = Daemon::ready(&scratch, SERVE);
    let mut forger = server.connect();
    forger.send("POST /v1/verify", LOCAL, lines(&forgeries));
    eventually("a first batch", || (server.metric("batch_size_count") > 0.0).then_some(()));
    assert_eq!(server.post("/v1/verify", lines([&good; 256])).run().verdicts(), ["pending awaiting-lock"; 256]);
    let batches = server.metric("batch_size_count");
    assert!(server.metric("batch_size_sum") / batches < 2048.0);
    assert_eq!(server.metric("verdicts_total"), 256.0, "only the good request has been answered");
}

#[test]
#[cfg(target_os = "linux")]
fn a_refusal_costs_at_most_three_times_its_input() {
    const MEBIBYTES: u64 = 16;
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    let long = "\u{7f}".repeat((MEBIBYTES as usize) << 20);
    let certificate = group.commit("T", 1, &ALL);
    let in_certificate =
        ["/epoch", "/kind", "/task", "/observers/0"].map(|field| ("/v1/verify", certificate.clone(), field));
    let in_set = ["/epoch", "/validators", "/validators/1", "/validators/1/weight"]
        .map(|field| ("/v1/sets", group.json(), field));
    for (path, object, field) in in_certificate.into_iter().chain(in_set) {
        let server = Daemon::ready(&scratch, SERVE);
        let before = server.memory();
        let answer = server.post(path, with(&object, field, json!("LONG")).to_string().replace("LONG", &long));
        assert!(answer.body.len() < 1000 && (answer.status == 400 || answer.body.contains("malformed")), "{field}");
        let used = server.peak_memory() - before;
        assert!(used <= 3 * MEBIBYTES, "{used} MiB for {field} at {path}");
    }
}
