//! What an operator sees of a cluster, and trimming its streams.

use serde_json::Value;

use crate::{
    cluster::{await_status, ledger},
    common::Scratch,
    harness::{Daemon, Nats, eventually},
    plain::Plain,
    signers::{ALL, Group, lines},
};

#[track_caller]
fn await_metric(process: &Daemon, name: &str, value: u32) {
    eventually(name, || (process.metric(name) == f64::from(value)).then_some(()));
}

#[test]
#[ignore = "needs nats-server"]
fn a_process_is_not_ready_while_nats_is_frozen_or_gone() {
    let scratch = Scratch::new();
    Group::first(&scratch);
    let mut nats = Nats::start(&scratch, "");
    let ledger = ledger(&scratch, &nats, "state");
    let worker = Daemon::ready(&scratch, &format!("worker {}", nats.member()));
    let await_readiness = |status| {
        for process in [&ledger, &worker] {
            eventually("readiness", || (process.get("/readyz").status == status).then_some(()));
        }
    };
    await_readiness(200);
    nats.0.signal("STOP");
    await_readiness(503);
    nats.0.signal("CONT");
    await_readiness(200);

    nats.0.kill();
    await_readiness(503);
    ledger.get("/readyz").refuses(503, "NATS");
    assert_eq!(worker.metric("nats_unreachable"), 1.0);
    ledger.get("/healthz").is(200);
    ledger.get("/v1/tasks/T").is(200);
    nats.crash(&scratch);
    await_readiness(200);
}

#[test]
#[ignore = "needs nats-server"]
fn the_backlog_grows_while_the_work_is_stuck() {
    let scratch = Scratch::new();
    Group::first(&scratch);
    let nats = Nats::start(&scratch, "");
    let ledger = ledger(&scratch, &nats, "state");
    let mut client = Plain::connect(&nats);
    for count in 1..=3 {
        client.request("quorate.submitted", b"{}");
        await_metric(&ledger, "nats_backlog", count);
    }

    // A consumer that takes a submission and never finishes it.
    let queue =
        br#"{"stream_name": "quorate-submitted", "config": {"durable_name": "workers", "ack_policy": "explicit",
        "ack_wait": 3600000000000}}"#;
    client.request("$JS.API.CONSUMER.DURABLE.CREATE.quorate-submitted.workers", queue);
    let (receipt, _) = client.request("$JS.API.CONSUMER.MSG.NEXT.quorate-submitted.workers", b"1");
    let worker = Daemon::ready(&scratch, &format!("worker {}", nats.member()));
    await_metric(&worker, "nats_backlog", 1);

    client.request(&receipt, b"-NAK");
    for process in [&ledger, &worker] {
        await_metric(process, "nats_position", 3);
        await_metric(process, "nats_backlog", 0);
    }
}

#[test]
#[ignore = "needs nats-server"]
fn submit_leaves_no_consumer() {
    let scratch = Scratch::new();
    let task = lines(&Group::first(&scratch).task("T", 1, &ALL));
    let nats = Nats::start(&scratch, "");
    let _ledger = ledger(&scratch, &nats, "state");
    scratch.pipe(&format!("submit --timeout 1 {} -", nats.client()), &task).fails_with("no progress");
    let _worker = Daemon::ready(&scratch, &format!("worker {}", nats.member()));
    scratch.pipe(&format!("submit {} -", nats.client()), &task).exits(0);
    assert_eq!(Plain::connect(&nats).state("reports")["consumer_count"], 0);
}

#[test]
#[ignore = "needs nats-server"]
fn trimming_keeps_what_the_backup_and_every_ledger_need() {
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    let nats = Nats::start(&scratch, "");
    let mut client = Plain::connect(&nats);
    let primary = ledger(&scratch, &nats, "state");
    let _worker = Daemon::ready(&scratch, &format!("worker {}", nats.member()));
    let mut submit = |indices: std::ops::RangeInclusive<u32>| {
        for index in indices {
            client.request("quorate.submitted", lines(&group.task(&index.to_string(), index.into(), &ALL)).as_bytes());
            await_metric(&primary, "nats_position", index);
        }
    };
    let trim = |flags: &str| scratch.run(&format!("trim --json {} {flags}", nats.client()));
    let trimmed = |flags: &str| serde_json::from_str::<Value>(&trim(flags).exits(0).stdout).unwrap();
    let first_kept = |topic| Plain::connect(&nats).state(topic)["first_seq"].as_u64().unwrap();

    scratch.run("backup --state state --to empty").exits(0);
    trim("--backup empty").fails_with("not the backup of a ledger");
    submit(1..=2);
    scratch.run("backup --state state --to older").exits(0);
    scratch.run("backup --state state --to stopped").exits(0);
    drop(ledger(&scratch, &nats, "stopped"));
    submit(3..=4);
    scratch.run("backup --state state --to newer").exits(0);
    submit(5..=6);

    // A standby that is stopped holds the streams back.
    let plan = eventually("the primary's hold", || {
        let plan = trimmed("--backup newer --dry-run");
        plan["ledgers"].as_array().unwrap().iter().any(|ledger| ledger["applied"] == 6).then_some(plan)
    });
    assert_eq!((&plan["submissions"], first_kept("submitted")), (&1.into(), 1));
    assert_eq!(trimmed("--backup newer"), plan);
    assert_eq!((first_kept("submitted"), first_kept("verdicts")), (2, 3));

    let stopped = plan["ledgers"].as_array().unwrap().iter().find(|ledger| ledger["applied"] == 2).unwrap();
    trim("--backup newer --forget nobody").fails_with("no ledger named");
    trimmed(&format!("--backup newer --forget {}", stopped["name"].as_str().unwrap()));
    assert_eq!((first_kept("submitted"), first_kept("verdicts")), (4, 5));
    assert_eq!(trimmed("--backup newer")["submissions"], 0);

    trim("--backup older").fails_with("no longer holds message 3");
    scratch.run(&format!("serve --state older --listen 127.0.0.1:0 {}", nats.member())).fails_with("no longer holds");
    submit(7..=7);
    let restored = ledger(&scratch, &nats, "newer");
    await_status(&restored, "7", "final");
    assert_eq!(restored.get("/v1/feed").json(), primary.get("/v1/feed").json());
}
