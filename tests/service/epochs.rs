//! Which missing sets a cluster waits for.

use crate::{
    cluster::{await_status, ledger},
    common::Scratch,
    harness::{Daemon, Nats, eventually},
    plain::Plain,
    signers::{ALL, Group, lines},
};

const UNKNOWN: &str = "verdicts_total{verdict=\"unknown\",reason=\"unknown-epoch\"}";

/// A wait this long would outlast the harness's patience.
const PATIENT_WORKER: &str = "worker --set-wait 3600";

fn assert_a_standby_agrees(scratch: &Scratch, nats: &Nats, primary: &Daemon) {
    let standby = ledger(scratch, nats, "standby");
    let position = primary.metric("nats_position");
    eventually("the standby catches up", || (standby.metric("nats_position") >= position).then_some(()));
    assert_eq!(standby.get("/v1/feed").json(), primary.get("/v1/feed").json());
    assert_eq!(standby.metric(UNKNOWN), primary.metric(UNKNOWN));
}

#[test]
#[ignore = "needs nats-server"]
fn an_epoch_that_no_handover_names_is_unknown_at_once() {
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    let nats = Nats::start(&scratch, "");
    let mut ledger = ledger(&scratch, &nats, "state");
    let _worker = Daemon::ready(&scratch, &format!("{PATIENT_WORKER} {}", nats.member()));
    let mut client = Plain::connect(&nats);
    for epoch in [999, 1] {
        client.request("quorate.submitted", Group::new(epoch, [1; 4]).commit("U", 1, &ALL).to_string().as_bytes());
    }
    scratch.pipe(&format!("submit {} -", nats.client()), lines(&group.task("T", 1, &ALL))).exits(0);
    assert_eq!(ledger.metric(UNKNOWN), 2.0);
    assert!(ledger.await_log("no set is held").contains("999"));
}

#[test]
#[ignore = "needs nats-server"]
fn a_named_set_is_waited_for_even_if_its_handover_came_in_the_same_batch() {
    let scratch = Scratch::new();
    let old = Group::first(&scratch);
    let new = Group::new(1, [1; 4]);
    let nats = Nats::start(&scratch, "");
    let mut primary = ledger(&scratch, &nats, "state");
    let mut client = Plain::connect(&nats);
    let submissions = [
        lines(&new.task("before", 1, &ALL)),
        lines([&old.hand_over(&new)]),
        lines(&new.task("T", 2, &ALL)),
        lines(&new.task("U", 3, &ALL)),
    ];
    for submission in submissions {
        client.request("quorate.submitted", submission.as_bytes());
    }
    let _worker = Daemon::ready(&scratch, &format!("{PATIENT_WORKER} {}", nats.member()));
    primary.await_log("a final handover names a set that is missing");
    primary.await_log("waiting for the set");

    // The wait outlasts the ledger.
    primary.kill();
    let mut primary = ledger(&scratch, &nats, "state");
    primary.await_log("waiting for the set");
    primary.post("/v1/sets", new.json().to_string()).is(201);
    for (task, status) in [("U", "final"), ("T", "final"), ("before", "unknown")] {
        await_status(&primary, task, status);
    }
    let standby = ledger(&scratch, &nats, "standby");
    await_status(&standby, "U", "final");
    assert_eq!(standby.get("/v1/feed").json(), primary.get("/v1/feed").json());
}

#[test]
#[ignore = "needs nats-server"]
fn a_named_set_that_never_comes_is_given_up_alike_by_every_ledger() {
    let scratch = Scratch::new();
    let old = Group::first(&scratch);
    let new = Group::new(1, [1; 4]);
    let nats = Nats::start(&scratch, "");
    let primary = ledger(&scratch, &nats, "state");
    let _worker = Daemon::ready(&scratch, &format!("worker --set-wait 1 {}", nats.member()));
    let submit = |input: String| scratch.pipe(&format!("submit --json {} -", nats.client()), input).verdicts();
    assert_eq!(submit(lines([&old.hand_over(&new), &new.commit("T", 1, &ALL)])), ["final", "unknown unknown-epoch"]);

    // A standby that replays the streams has the set from the start, and must not use it for the earlier certificate.
    primary.post("/v1/sets", new.json().to_string()).is(201);
    assert_eq!(submit(lines(&new.task("U", 2, &ALL))), ["final"; 3]);
    eventually("the commit", || (primary.metric("nats_position") == 3.0).then_some(()));
    assert_a_standby_agrees(&scratch, &nats, &primary);
}
