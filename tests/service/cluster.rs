//! Workers, the ledger and `submit` on a real NATS server.

use std::{fs, os::unix::fs::PermissionsExt, process::Command, thread};

use quorate::protocol::Hasher;
use serde_json::json;

use crate::{
    common::Scratch,
    harness::{Daemon, Nats, eventually},
    plain::Plain,
    signers::{ALL, Group, lines, with},
};

pub fn ledger(scratch: &Scratch, nats: &Nats, state: &str) -> Daemon {
    Daemon::ready(scratch, &format!("serve --validators set-0.json --state {state} {}", nats.member()))
}

pub fn await_status(ledger: &Daemon, task: &str, status: &str) {
    eventually(status, || (ledger.get(&format!("/v1/tasks/{task}")).json()["status"] == status).then_some(()));
}

#[test]
#[ignore = "needs nats-server"]
fn a_client_cannot_forge_a_verdict() {
    let scratch = Scratch::new();
    let (group, nats) = (Group::first(&scratch), Nats::start(&scratch, ""));
    let (ledger, mut client, mut spy) =
        (ledger(&scratch, &nats, "state"), Plain::connect(&nats), Plain::connect(&nats));
    assert_eq!(fs::metadata(scratch.path("cluster.key")).unwrap().permissions().mode() & 0o777, 0o600);
    spy.say(b"SUB quorate.verdicts 2\r\n");
    spy.request("$JS.API.INFO", b"");
    let mut worker = Daemon::ready(&scratch, &format!("worker {}", nats.member()));
    let honest = lines(&group.task("T", 1, &ALL));
    client.request("quorate.submitted", honest.as_bytes());
    let (_, genuine) = spy.receive();
    worker.terminate();
    assert_eq!(worker.status(), 0);

    // With no worker running, the genuine verdict is offered for a forgery: as it is, and relabelled.
    let forged = group.task("U", 2, &[0]).map(|vote| with(&vote, "/observers", json!(ALL)));
    let [from, to] = [&honest, &lines(&forged)].map(|it| Hasher::new("nats/submission").sized(it).finish().0);
    let at = genuine.windows(32).position(|bytes| bytes == from).unwrap();
    let relabelled = [&genuine[..at - 1], &[2], &to, &genuine[at + 32..]].concat();
    client.request("quorate.submitted", lines(&forged).as_bytes());
    for verdict in [&genuine, &relabelled] {
        client.request("quorate.verdicts", verdict);
    }
    eventually("the forgery is seen", || (ledger.metric("nats_bad_seals_total") == 1.0).then_some(()));

    // The client also takes its submission off the queue, so that no worker ever sees it.
    let (receipt, _) = client.request("$JS.API.CONSUMER.MSG.NEXT.quorate-submitted.workers", b"1");
    client.request(&receipt, b"+ACK");
    let invalid = "verdicts_total{verdict=\"invalid\",reason=\"bad-signature\"}";
    eventually("the ledger's own verdict", || (ledger.metric(invalid) == 3.0).then_some(()));
    await_status(&ledger, "T", "final");
    await_status(&ledger, "U", "unknown");
}

#[test]
#[ignore = "needs nats-server"]
fn a_new_epoch_reaches_a_running_worker_and_a_standby() {
    let scratch = Scratch::new();
    let (old, new) = (Group::first(&scratch), Group::new(1, [1; 4]));
    // So little fits in a message that sets and reports go in several parts.
    scratch.write("small.conf", "max_payload: 1300");
    let nats = Nats::start(&scratch, "-c small.conf");
    let (primary, submit) = (ledger(&scratch, &nats, "state"), format!("submit --json {} -", nats.client()));
    let _worker = Daemon::ready(&scratch, &format!("worker --validators set-0.json {}", nats.member()));
    primary.post("/v1/verify", "{}").refuses(409, "quorate submit");
    let run = thread::scope(|scope| {
        let input = lines([&old.hand_over(&new)].into_iter().chain(&new.task("T", 1, &ALL)));
        let run = scope.spawn(|| scratch.pipe(&submit, input));
        eventually("the handover", || (primary.post("/v1/sets", new.json().to_string()).status == 201).then_some(()));
        run.join().unwrap()
    });
    assert_eq!(run.exits(0).verdicts(), ["final"; 4]);

    let wide = with(&old.commit("U", 1, &ALL), "/observers", json!(Vec::from_iter(0..2000)));
    let run = scratch.pipe(&submit, lines([&wide, &old.commit("U", 1, &ALL)]));
    assert_eq!(run.verdicts(), ["invalid malformed", "pending awaiting-lock"]);
    assert!(run.stdout.contains("max_payload"));
    let (standby, feed) = (ledger(&scratch, &nats, "standby"), primary.get("/v1/feed").json());
    eventually("the standby catches up", || (standby.get("/v1/feed").json() == feed).then_some(()));
    assert_eq!(scratch.pipe(&submit, lines(&old.task("U", 1, &ALL))).exits(0).lines().len(), 4);
}

#[test]
#[ignore = "needs nats-server"]
fn junk_and_an_unknown_epoch_hold_nothing_up() {
    let scratch = Scratch::new();
    let (group, nats) = (Group::first(&scratch), Nats::start(&scratch, ""));
    let submit = format!("submit --json {} -", nats.client());
    scratch.pipe(&submit, "{}").fails_with("start `quorate serve --nats` first");
    let mut early = Daemon::listening(&scratch, &format!("worker {} --cluster-key other.key", nats.client()));
    early.await_log("waiting for the ledger");
    early.get("/readyz").is(503);
    let (ledger, mut client) = (ledger(&scratch, &nats, "state"), Plain::connect(&nats));
    assert_eq!(early.status(), 2, "a worker without the key leaves, even if it came first");
    scratch.pipe(&format!("{submit} --timeout 1"), "{}").fails_with("check that a worker");
    for junk in [&b""[..], b"\xff\xfe\0", b"[{\"kind\"", "1\n".repeat(400_000).as_bytes()] {
        client.request("quorate.submitted", junk);
    }
    let _worker = Daemon::ready(&scratch, &format!("worker {}", nats.member()));
    let early = Group::new(9, [1; 4]).commit("U", 1, &ALL);
    let run = scratch.pipe(&submit, lines([&early].into_iter().chain(&group.task("T", 1, &ALL))));
    assert_eq!(run.exits(1).verdicts(), ["unknown unknown-epoch", "final", "final", "final"]);
    assert_eq!(ledger.metric("verdicts_total{verdict=\"invalid\",reason=\"malformed\"}"), 5.0);
    scratch.pipe(&format!("submit --detach {} -", nats.client()), lines(&group.task("V", 2, &ALL))).exits(0);
    await_status(&ledger, "V", "final");
}

#[test]
#[ignore = "needs nats-server"]
fn a_ledger_refuses_streams_that_are_not_its_own_or_not_whole() {
    let scratch = Scratch::new();
    let (group, nats) = (Group::first(&scratch), Nats::start(&scratch, ""));
    let (mut first, serve) =
        (ledger(&scratch, &nats, "state"), format!("serve --listen 127.0.0.1:0 {}", nats.member()));
    let _worker = Daemon::ready(&scratch, &format!("worker {}", nats.member()));
    for task in 1..3 {
        scratch
            .pipe(&format!("submit {} -", nats.client()), lines(&group.task(&task.to_string(), task, &ALL)))
            .exits(0);
    }
    first.terminate();
    assert_eq!(first.status(), 0);
    scratch.run(&format!("{serve} --state state --nats-prefix other")).fails_with("other streams");
    scratch.write("other.json", Group::new(0, [2; 4]).json().to_string());
    scratch.run(&format!("{serve} --state second --validators other.json")).fails_with("same first set");
    scratch.run(&format!("worker --validators other.json {}", nats.member())).fails_with("another set");
    let mut operator = Plain::connect(&nats);
    operator.request("$JS.API.STREAM.PURGE.quorate-sets", b"");
    assert_eq!(operator.state("sets")["first_seq"], 1);
    operator.request("$JS.API.STREAM.PURGE.quorate-submitted", b"{\"seq\": 2}");
    scratch.run(&format!("{serve} --state third --validators set-0.json")).fails_with("no longer holds message 1");
    let _restarted = ledger(&scratch, &nats, "state");
    scratch.pipe(&format!("submit {} -", nats.client()), lines(&group.task("3", 3, &ALL))).exits(0);
}

#[test]
#[ignore = "needs nats-server"]
fn a_worker_takes_a_set_without_proofs_only_from_its_own_files() {
    let scratch = Scratch::new();
    scratch.run("generate --to . --validators 4 --certificates 3 --binary").exits(0);
    let nats = Nats::start(&scratch, "");
    let _ledger = Daemon::ready(&scratch, &format!("serve --validators set-0.bin --state state {}", nats.member()));
    scratch.run(&format!("worker {}", nats.member())).fails_with("give it compiled, with --validators");
    let _worker = Daemon::ready(&scratch, &format!("worker --validators set-0.bin {}", nats.member()));
    scratch.run(&format!("submit {} certificates.bin", nats.client())).exits(0);
}

#[test]
#[ignore = "needs nats-server"]
fn a_ledger_stops_if_the_server_has_lost_what_it_applied() {
    let scratch = Scratch::new();
    let (group, mut nats) = (Group::first(&scratch), Nats::start(&scratch, ""));
    let (mut first, worker) =
        (ledger(&scratch, &nats, "state"), Daemon::ready(&scratch, &format!("worker {}", nats.member())));
    let shell =
        |line| assert!(Command::new("sh").args(["-c", line]).current_dir(scratch.path("")).status().unwrap().success());
    let submit = |nats: &Nats, flags, task| {
        scratch.pipe(&format!("submit {flags} {} -", nats.client()), lines(&group.task(task, 1, &ALL))).exits(0)
    };
    shell("cp -R nats before");
    submit(&nats, "", "T");
    eventually("the commit", || (scratch.run("verify --state state --task T").status == 0).then_some(()));
    first.kill();
    drop(worker);
    nats.0.kill();
    shell("rm -R nats && mv before nats");
    nats.crash(&scratch);
    let serve = format!("serve --listen 127.0.0.1:0 --state state {}", nats.member());
    scratch.run(&serve).fails_with("has lost data");
    // Another submission now has the place of the lost one.
    submit(&nats, "--detach", "U");
    scratch.run(&serve).fails_with("has lost data");

    let member = format!("{} --nats-prefix second", nats.member());
    let moved = Daemon::ready(&scratch, &format!("serve --state state --new-streams {member}"));
    let _worker = Daemon::ready(&scratch, &format!("worker {member}"));
    submit(&nats, "--detach --nats-prefix second", "U");
    await_status(&moved, "T", "conflict");
}
