//! `generate`.

#![cfg(feature = "cli")]

mod common;

use std::{fs, path::Path};

use common::Scratch;
use serde_json::Value;

#[test]
fn the_sample_is_what_its_command_makes() {
    let (scratch, datasets) = (Scratch::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("datasets"));
    let readme = fs::read_to_string(datasets.join("README.md")).unwrap();
    let mut commands = readme.lines().filter_map(|line| line.strip_prefix("quorate "));
    scratch.run(commands.find(|command| command.starts_with("generate")).unwrap()).exits(0);
    for name in ["sample/set-0.json", "sample/certificates.jsonl"] {
        assert!(scratch.read(&format!("datasets/{name}")) == fs::read(datasets.join(name)).unwrap(), "{name}");
    }
}

#[test]
fn a_generated_chain_is_final_across_its_handovers_in_either_form() {
    let scratch = Scratch::new();
    for (flag, set, certificates) in [("", "json", "jsonl"), ("--binary", "bin", "bin")] {
        scratch.run(&format!("generate --to . --validators 10 --certificates 22 --epochs 3 {flag}")).exits(0);
        let sets = [0, 1, 2].map(|epoch| format!("--validators set-{epoch}.{set}")).join(" ");
        let run = scratch.run(&format!("verify --json {sets} certificates.{certificates}"));
        assert_eq!(run.exits(0).verdicts(), ["final"; 22]);
    }
}

#[test]
fn rivals_are_named_and_cause_no_conflict() {
    let scratch = Scratch::new();
    scratch.run("generate --to . --validators 30 --certificates 20 --rivals 40%").exits(0);
    let lines = scratch.run("verify --json --validators set-0.json certificates.jsonl").exits(1).lines();
    let rivals: Vec<_> = lines.iter().filter_map(|line| line.rival).collect();
    assert!(rivals.len() > 2 && rivals.iter().all(|rival| rival.closure_overlap == 0 && rival.frontier_overlap > 0));
}

#[test]
fn impossible_workloads_are_refused() {
    let scratch = Scratch::new();
    scratch.run("generate --to out --relays 15").fails_with("from 0% to 100%");
    scratch.run("generate --to out --relays 0.6 --absent 0.6").fails_with("together must be from 0 to 1");
    scratch.run("generate --to out --validators 0").fails_with("validators must be from 1");
    scratch.run("generate --to out --certificates 2 --epochs 9").fails_with("epochs must be from 1 to 3");
    assert!(!scratch.path("out").exists());
}

#[test]
fn without_churn_every_certificate_has_the_same_signers() {
    let scratch = Scratch::new();
    // With stake this unequal, the usual observers often fall short of a quorum and need topping up.
    for seed in 1..=4 {
        let options = format!("--validators 40 --certificates 9 --skew 2 --churn 0 --seed {seed}");
        scratch.run(&format!("generate --to . --force {options}")).exits(0);
        let text = scratch.text("certificates.jsonl");
        let certificates: Vec<Value> = text.lines().map(|line| line.parse().unwrap()).collect();
        assert!(certificates[0]["observers"].is_string());
        for role in ["observers", "relays"] {
            assert!(certificates.iter().all(|certificate| certificate[role] == certificates[0][role]));
        }
        let run = scratch.run("verify --json --validators set-0.json certificates.jsonl");
        assert_eq!(run.exits(0).verdicts(), ["final"; 9]);
    }
}

#[test]
fn stakes_and_thresholds_come_from_a_set_of_either_form() {
    let scratch = Scratch::new();
    scratch.run("generate --to own --validators 5 --certificates 3 --seed 9").exits(0);
    let mut own: Value = scratch.text("own/set-0.json").parse().unwrap();
    let weights = [7, 900, 1, 50, 42];
    for (index, weight) in weights.into_iter().enumerate() {
        own["validators"][index]["weight"] = weight.into();
    }
    own["max_faulty"] = 10.into();
    own["quorum"] = 995.into();
    scratch.write("own.json", own.to_string());
    scratch.run("convert own.json --to own.bin").exits(0);

    // Without `--force`, the second run succeeds only if it makes the same files.
    for file in ["own.json", "own.bin"] {
        scratch.run(&format!("generate --to out --stakes {file} --certificates 12")).exits(0);
    }
    let made: Value = scratch.text("out/set-0.json").parse().unwrap();
    let made_weights: Vec<_> = made["validators"].as_array().unwrap().iter().map(|each| &each["weight"]).collect();
    assert_eq!(made_weights, weights.map(Value::from).each_ref());
    assert_eq!([&made["max_faulty"], &made["quorum"]], [10, 995]);
    let run = scratch.run("verify --json --validators out/set-0.json out/certificates.jsonl");
    assert_eq!(run.exits(0).verdicts(), ["final"; 12]);

    scratch.write("two.json", format!("{own}\n{own}\n"));
    scratch.run("generate --to out --stakes two.json").fails_with("two.json holds 2 sets");
    own["quorum"] = 5000.into();
    scratch.write("unreachable.json", own.to_string());
    scratch.run("generate --to out --stakes unreachable.json").fails_with("unreachable.json");
    scratch.run("generate --to out --stakes own.json --validators 9").fails_with("cannot be used with");
}
