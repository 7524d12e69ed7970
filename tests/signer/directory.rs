//! A signer's directory after an interruption, a deletion, or a mistake.

use std::{fs, os::unix::fs::symlink};

use quorate::protocol::Scheme;

use crate::{
    common::fixture,
    harness::{Chain, PLAN, SIGNER, commit, result, vote},
};

fn commit_command(task: &str) -> String {
    format!("commit --index 1 --task {task} --plan {PLAN} --assignee x")
}

#[test]
fn init_finishes_what_an_interrupted_one_left() {
    let chain = Chain::new(Scheme::MinPk, 1);
    let ledger = chain.scratch.path("v/ledger");
    let journal = chain.scratch.read("v/ledger/journal");
    // A journal's header, as it is before the first set: nothing is known to have been synced after it.
    let mut header = [&journal[..24], &36u64.to_le_bytes()].concat();
    header.extend(crc32fast::hash(&header).to_le_bytes());
    let leftovers: [&dyn Fn(); 3] = [&|| (), &|| fs::create_dir(&ledger).unwrap(), &|| {
        fs::create_dir(&ledger).unwrap();
        chain.scratch.write("v/ledger/journal", &header);
    }];
    for leave in leftovers {
        fs::remove_dir_all(&ledger).unwrap();
        leave();
        chain.sign(&commit_command("a")).fails_with("give the chain's sets");
        chain.sign("init --validators set-0.json").exits(0);
        chain.sign(&commit_command("a")).exits(0);
        chain.sign(&commit_command("b")).exits(1);
    }
}

#[test]
fn a_deleted_ledger_is_built_again_only_from_the_records_first_set() {
    let chain = Chain::new(Scheme::MinPk, 2);
    fs::copy(fixture("validator-v1/set-0.json"), chain.scratch.path("other-chain.json")).unwrap();
    chain.scratch.write("rival.json", chain.scratch.text("set-0.json").replace("\"weight\":10", "\"weight\":11"));
    fs::remove_dir_all(chain.scratch.path("v/ledger")).unwrap();
    for wrong in ["other-chain.json", "rival.json", "set-1.json"] {
        chain.sign(&format!("{} --validators {wrong}", commit_command("a"))).fails_with(&chain.digest(0).to_string());
    }
    chain.sign("init --validators other-chain.json").fails_with(&chain.digest(0).to_string());
    chain.sign(&format!("{} --validators set-0.json", commit_command("a"))).exits(0);

    fs::remove_dir_all(chain.scratch.path("v/ledger")).unwrap();
    chain.scratch.pipe("verify --state v/ledger --validators other-chain.json -", "").exits(1);
    chain.sign(&commit_command("a")).fails_with("follows other sets than the records");
}

#[test]
fn records_that_cannot_be_read_are_never_said_to_be_missing() {
    let chain = Chain::new(Scheme::MinPk, 1);
    // Neither needs a user whom permissions bind.
    symlink("loop", chain.scratch.path("loop")).unwrap();
    for unreadable in ["loop", "password"] {
        let signer = SIGNER.replace("--records v", &format!("--records {unreadable}"));
        let run = chain.scratch.run(&format!("sign {} {signer}", commit_command("a"))).fails_with("cannot use");
        assert!(!run.stderr.contains("init") && !run.stderr.contains("holds no"), "{run:?}");
    }
    fs::remove_file(chain.scratch.path("v/records.redb")).unwrap();
    assert!(!chain.sign(&commit_command("a")).fails_with("is gone").stderr.contains("init"));
    fs::remove_dir_all(chain.scratch.path("v/ledger")).unwrap();
    assert!(!chain.sign(&commit_command("a")).fails_with("is gone").stderr.contains("init"));
}

#[test]
fn a_key_gets_records_once_on_each_chain() {
    let chain = Chain::new(Scheme::MinPk, 1);
    chain.sign(&commit_command("a")).exits(0);
    let mistyped = SIGNER.replace("--records v", "--records w");
    let init = |set: &str| chain.scratch.run(&format!("sign init --validators {set} {mistyped}"));
    init("set-0.json").fails_with("already has signing records").fails_with("/v, and");
    assert!(!chain.scratch.path("w").exists());
    fs::remove_dir_all(chain.scratch.path("v")).unwrap();
    chain.sign("init --validators set-0.json").fails_with("already has signing records");

    fs::copy(fixture("validator-v1/set-0.json"), chain.scratch.path("other-chain.json")).unwrap();
    init("other-chain.json").exits(0);
}

#[test]
fn pruning_keeps_what_a_result_still_needs() {
    let chain = Chain::new(Scheme::MinPk, 1);
    let (signer, mut client) = chain.stream();
    client.decide(&[commit(1, "open")]);
    drop(signer);
    chain.scratch.run("prune --state v/ledger --before 9:0").exits(0);
    let (_signer, mut client) = chain.stream();
    vote(&client.ask(&result("open", "0x")));
}
