//! `generate` and `bench`.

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
    scratch.run("bench --validators 8,5000000").fails_with("validators must be from 1");
    assert!(!scratch.path("out").exists());
}

#[test]
fn bench_runs_in_the_scheme_that_it_is_given() {
    let bench = "bench --scheme min-sig --validators 8 --batch 2,4 --backend blst --certificates 4 --repeats 1 --csv";
    let csv = Scratch::new().run(bench).exits(0).stdout;
    let (head, rows) = csv.split_once('\n').unwrap();
    assert!(head.ends_with(",scheme") && rows.lines().filter(|row| row.ends_with(",min-sig")).count() == 4, "{csv}");
}

#[test]
fn bench_reports_each_point_as_json_csv_and_charts() {
    let scratch = Scratch::new();
    let bench =
        "bench --validators 8,12 --batch 2,4 --invalid 25% --backend blst --certificates 8 --repeats 2 --to out";
    let printed = scratch.run(&format!("{bench} --json")).exits(0).stdout;
    assert_eq!(printed, scratch.text("out/results.json"));
    let results: Value = printed.parse().unwrap();
    let rows = results["rows"].as_array().unwrap();
    let column = |name: &str| rows.iter().map(|row| row[name].clone()).collect::<Vec<_>>();
    assert_eq!(column("check"), ["closure", "frontier-only"].repeat(4));
    assert_eq!(column("validators"), [8, 8, 12, 12, 1024, 1024, 1024, 1024]);
    assert_eq!(column("batches"), [2, 2, 2, 2, 8, 8, 4, 4]);
    for row in rows {
        let figures = ["rate_min", "rate", "rate_max"].map(|name| row[name].as_f64().unwrap());
        assert!(figures[0] > 0.0 && figures.is_sorted());
    }

    let csv = scratch.text("out/results.csv");
    assert!(csv.starts_with("sweep,check,backend,validators,") && csv.lines().count() == 9);
    for chart in ["validators", "batch", "stages", "latency"] {
        let svg = scratch.text(&format!("out/{chart}.svg"));
        assert!(svg.starts_with("<svg") && svg.trim_end().ends_with("</svg>"));
    }
    scratch.run(bench).fails_with("--force");
    assert!(scratch.run(&format!("{bench} --force")).exits(0).stdout.contains("By certificates in a batch"));
}
