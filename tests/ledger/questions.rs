//! May I act on this? What went wrong? Is this history sound?

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{common::Scratch, copy, failure, fenced, objects};

#[test]
fn the_four_failures_are_refused_and_the_demo_says_so() {
    let demo = Scratch::new().run("demo").exits(0).stdout;
    for (name, seq, verdict) in [
        ("relayed-quorum", 3, "rejected relay-quorum"),
        ("certified-not-locked", 0, "rejected superseded"),
        ("phantom-plan", 2, "rejected commitment-mismatch"),
        ("cross-epoch-result", 6, "rejected stale-fence"),
    ] {
        let (scratch, sets) = failure(name);
        assert_eq!(scratch.run(&format!("verify --json {sets} certificates.jsonl")).exits(1).verdicts()[seq], verdict);
        assert!(demo.lines().any(|line| line.contains("accepts") && line.contains(verdict)), "{demo}");
    }
}

#[test]
fn the_committed_failures_are_those_that_the_demo_writes() {
    let (scratch, committed) = (Scratch::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("datasets/failures"));
    copy(&committed, &scratch.path("failures"));
    // Without --force, a file that differs is an error.
    scratch.run("demo --write failures").exits(0);
    let files =
        |folder: &Path| fs::read_dir(folder).unwrap().flat_map(|it| fs::read_dir(it.unwrap().path())).flatten().count();
    assert_eq!(files(&scratch.path("failures")), files(&committed));
}

#[test]
fn a_task_is_final_only_with_its_own_output() {
    let (scratch, sets) = failure("cross-epoch-result");
    scratch.write("right", "42");
    scratch.write("stale", "43");
    scratch.write("empty", "");
    let ask = |question: &str| scratch.run(&format!("verify {sets} {question} certificates.jsonl"));
    ask("--task settle").exits(0);
    assert!(ask("--task settle --output right --state state").exits(0).stdout.contains("It is the result"));
    assert!(ask("--task settle --output stale").exits(1).stdout.contains("It is NOT"));
    ask("--task settle --output empty").exits(1);
    assert_eq!(ask("--task other --json").exits(1).verdicts().len(), 7);
    ask("--task settle --output missing").fails_with("missing");
    ask("--task settle --stateless").fails_with("cannot be used with");

    let stored = scratch.run("verify --state state --task settle --output right --json").exits(0);
    let answer = objects(&stored.stdout).remove(0);
    assert_eq!([&answer["status"], &answer["assignment"]["assignee"]], ["final", "R3"]);
    assert_eq!(answer["output_matches"], true);
    scratch.run("verify --state nowhere --task settle").fails_with("holds no ledger");
    assert!(!scratch.path("nowhere").exists());
}

#[test]
fn the_summary_counts_only_the_verdicts_that_stand() {
    let (scratch, sets) = failure("cross-epoch-result");
    let summary = scratch.run(&format!("verify {sets} certificates.jsonl")).exits(1).stdout;
    assert!(summary.contains("6  final") && summary.contains("seq 6: rejected stale-fence"), "{summary}");
    assert!(!summary.contains("pending"), "{summary}");
}

#[test]
fn explain_names_the_validators_of_both_epochs_and_exports_its_proof() {
    let (scratch, sets) = fenced();
    scratch.run(&format!("verify --state state {sets} before.jsonl after.jsonl")).exits(3);
    scratch.run("verify --state state --task settle").exits(3);
    let story = scratch.run("explain --state state --export proof.jsonl --export-sets sets.json").exits(3).stdout;
    // Validator 2 of the second set has another key.
    let named: Vec<_> = story.lines().filter_map(|line| line.strip_prefix("  validator ")).collect();
    assert_eq!(named, [0, 1, 3, 4].map(|index| format!("{index} (R{index}), weight 1")));
    let verdicts = scratch.run("verify --json --validators sets.json proof.jsonl").exits(3).verdicts();
    assert_eq!(verdicts[3], "conflict fenced-after-result");

    let findings = |subject: &str| {
        let run = scratch.run(&format!("explain --json {subject} {sets} before.jsonl after.jsonl")).exits(3);
        objects(&run.stdout)[0]["findings"].take()
    };
    let of_task = findings("--task settle");
    assert_eq!(findings("--position 0:1"), of_task);
    assert_eq!(findings(&format!("--statement {}", of_task[0]["statements"][1].as_str().unwrap())), of_task);
    scratch.run("explain --state state --task other").exits(1);
    scratch.run("explain --state state --position 7").fails_with("such as 12:3");
    let sound = scratch.run(&format!("explain --task settle {sets} certificates.jsonl")).exits(0);
    assert!(sound.stdout.contains("nobody is provably at fault"));
}

#[test]
fn an_audit_puts_each_failure_under_its_heading() {
    let audit = |name, files: &str| {
        let (scratch, sets) = failure(name);
        scratch.run(&format!("audit {sets} {files}")).exits(1);
        objects(&scratch.run(&format!("audit --json {sets} {files}")).exits(1).stdout).remove(0)
    };
    let filled = |audit: &Value| {
        let lists = audit.as_object().unwrap().iter().filter(|(name, _)| *name != "counts" && *name != "participation");
        let lengths = lists.filter_map(|(name, list)| Some((name.clone(), list.as_array()?.len())));
        Value::from_iter(lengths.filter(|(_, length)| *length > 0))
    };
    let relayed = audit("relayed-quorum", "certificates.jsonl");
    assert_eq!(filled(&relayed), json!({"commitments_without_result": 1, "relay_quorums": 2, "rivals": 1}));
    assert_eq!([&relayed["rivals"][0]["frontier_overlap"], &relayed["rivals"][0]["closure_overlap"]], [3, 0]);
    assert_eq!(relayed["spread"]["closure_of_frontier"]["min"], 0.4);

    let unlocked = audit("certified-not-locked", "certificates.jsonl");
    assert_eq!(filled(&unlocked), json!({"commitments_without_result": 1, "unlocked_commits": 1}));
    assert_eq!(unlocked["unlocked_commits"][0]["best_lock"], json!({"closure": 2, "frontier": 2}));

    let phantom = audit("phantom-plan", "certificates.jsonl");
    assert_eq!(filled(&phantom), json!({"commitments_without_result": 1, "results_without_commitment": 1}));
    let twice = audit("cross-epoch-result", "certificates.jsonl certificates.jsonl");
    assert_eq!(filled(&twice), json!({"stale_results": 1, "duplicate_results": 1}));
}
