//! The cluster's key, and NATS passwords.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::{
    cluster::ledger,
    common::{Run, Scratch},
    harness::{Daemon, Nats},
    signers::{ALL, Group, lines},
};

#[test]
fn no_error_shows_a_password() {
    let scratch = Scratch::new();
    scratch.write("input", "{}");
    let bad = "nats://user:secret@host:99999";
    for arguments in [
        format!("submit --nats {bad} input"),
        format!("worker --nats={bad}"),
        format!("serve --state state --nats {bad}"),
        format!("trim --backup copy --nats {bad}"),
        "worker --nats user:secret@host:99999".into(),
        "worker --nats nats://user:secret,secret@host:99999".into(),
        // The URL is in the wrong place.
        format!("worker {bad}"),
        format!("worker --threads {bad}"),
        format!("submit --nats {bad} {bad}"),
        bad.into(),
    ] {
        // The port of `serve` is taken before its NATS address is read.
        let run = Run::of(scratch.command(&arguments).env("QUORATE_LISTEN", "127.0.0.1:0"), b"").fails_with("error: ");
        assert!(!run.stderr.contains("secret"), "{run:?}");
    }
    let run = Run::of(scratch.command("worker").env("QUORATE_NATS", bad), b"").fails_with("NATS address 1");
    assert!(!run.stderr.contains("secret"), "{run:?}");
}

#[test]
#[ignore = "needs nats-server"]
fn only_the_founding_ledger_makes_a_key() {
    let scratch = Scratch::new();
    Group::first(&scratch);
    let nats = Nats::start(&scratch, "");
    let mut early = Daemon::listening(&scratch, &format!("worker {}", nats.member()));
    early.await_log("waiting for the ledger");
    assert!(!scratch.path("cluster.key").exists());
    let _ledger = ledger(&scratch, &nats, "state");
    early.await_log("\"message\":\"ready\"");

    let serve = "serve --validators set-0.json --state standby --listen 127.0.0.1:0";
    for command in ["worker", serve] {
        scratch.run(&format!("{command} {} --cluster-key other.key", nats.client())).fails_with("copy it there");
        assert!(!scratch.path("other.key").exists());
    }
    scratch.write("other.key", nkeys::KeyPair::new_user().seed().unwrap());
    fs::set_permissions(scratch.path("other.key"), fs::Permissions::from_mode(0o600)).unwrap();
    scratch.run(&format!("worker {} --cluster-key other.key", nats.client())).fails_with("a copy of one key file");
}

#[test]
#[ignore = "needs nats-server and strace"]
fn a_new_key_and_its_new_folders_are_synced() {
    let scratch = Scratch::new();
    Group::first(&scratch);
    let nats = Nats::start(&scratch, "");
    // With -D the server is the child, and the tracer ends with it.
    let mut traced = std::process::Command::new("strace");
    traced.args(["-D", "-f", "-y", "-e", "trace=fsync"]).arg(crate::common::binary()).current_dir(scratch.path(""));
    let serve = "serve --validators set-0.json --stateless --listen 127.0.0.1:0 --cluster-key new/deeper/cluster.key";
    traced.args(format!("{serve} {}", nats.client()).split(' '));
    let mut ledger = Daemon::spawn(&scratch, traced);
    ledger.await_log("\"message\":\"ready\"");
    for folder in ["new/deeper", "new", ""] {
        let synced = format!("<{}>", scratch.path(folder).canonicalize().unwrap().display());
        assert!(ledger.log().contains(&synced), "no fsync of {synced}");
    }
}

#[test]
#[ignore = "needs nats-server"]
fn submit_believes_only_the_key_that_it_was_given_or_first_saw() {
    let scratch = Scratch::new();
    let task = lines(&Group::first(&scratch).task("T", 1, &ALL));
    let mut nats = Nats::start(&scratch, "");
    let address = nats.client();
    let submit = |flags: &str| scratch.pipe(&format!("submit --detach {address} {flags} -"), &task);
    let first_key = ledger(&scratch, &nats, "state").await_log("\"key\":\"")[..56].to_owned();
    submit("").exits(0);
    submit("").exits(0);

    // Another cluster, with another key, takes over the address.
    nats.0.kill();
    std::fs::remove_dir_all(scratch.path("nats")).unwrap();
    fs::remove_file(scratch.path("cluster.key")).unwrap();
    nats.crash(&scratch);
    let second_key = ledger(&scratch, &nats, "other").await_log("\"key\":\"")[..56].to_owned();
    submit("").fails_with("not the one remembered in");
    submit(&format!("--public-key {first_key}")).fails_with(&second_key);
    submit(&format!("--public-key {second_key}")).exits(0);

    let mut homeless = scratch.command(&format!("submit {address} -"));
    Run::of(homeless.env("HOME", scratch.path("set-0.json")), task.as_bytes()).fails_with("give --public-key");
}
