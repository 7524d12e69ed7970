//! `bench`. No test depends on how fast the machine is: each works the figures out again from the passes reported.

#![cfg(feature = "cli")]

mod common;

use common::Scratch;
use serde_json::Value;

/// The columns of the first release.
const FIRST_COLUMNS: &str = "sweep,check,backend,validators,relays,absent,invalid,rivals,batch,threads,certificates,\
    invalid_certificates,repeats,rate,rate_min,rate_max,closure_cost,batches,latency_p50_ms,latency_p90_ms,\
    latency_p99_ms,prepare_us,decode_us,hash_us,sums_us,pairing_us,ledger_us,";

fn bench(scratch: &Scratch, options: &str) -> Value {
    scratch.run(&format!("bench --backend blst --json {options}")).exits(0).stdout.parse().unwrap()
}

fn column(results: &Value, name: &str) -> Vec<Value> {
    results["rows"].as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

fn ratios(numerators: &[f64], denominators: &[f64]) -> Vec<f64> {
    numerators.iter().zip(denominators).map(|(above, below)| above / below).collect()
}

#[track_caller]
fn assert_close(found: &Value, expected: f64) {
    assert!((found.as_f64().unwrap() - expected).abs() <= 1e-9 * expected.abs(), "{found} is not {expected}");
}

#[test]
fn each_point_is_reported_as_json_csv_charts_and_a_page() {
    let scratch = Scratch::new();
    let options = "--validators 8,12 --batch 2,4 --invalid 25% --certificates 8 --repeats 2 --to out";
    let results = bench(&scratch, options);
    assert_eq!(results, scratch.text("out/results.json").parse::<Value>().unwrap());
    assert_eq!(column(&results, "check"), ["closure", "frontier-only"].repeat(4));
    assert_eq!(column(&results, "validators"), [8, 8, 12, 12, 1024, 1024, 1024, 1024]);
    assert_eq!(column(&results, "batches"), [2, 2, 2, 2, 8, 8, 4, 4]);
    assert!(column(&results, "rate_low").iter().all(Value::is_null));
    assert!(results["warnings"][0].as_str().unwrap().contains("--repeats 6"));

    let csv = scratch.text("out/results.csv");
    assert!(csv.starts_with(FIRST_COLUMNS) && csv.lines().count() == 9);
    let page = scratch.text("out/report.html");
    for chart in ["reexecution", "cost-validators", "validators", "batch", "stages", "latency"] {
        let svg = scratch.text(&format!("out/{chart}.svg"));
        assert!(svg.starts_with("<svg") && page.contains(&svg), "{chart}");
    }
    assert!(page.contains(results["finding"].as_str().unwrap()) && page.contains(options));
    assert!(!page.contains("src=") && !page.contains("href="));

    scratch.run(&format!("bench {options}")).fails_with("--force");
    let text = scratch.run(&format!("bench --backend blst {options} --force")).exits(0).stdout;
    assert!(text.contains("By certificates in a batch"));
    assert!(text.lines().last().unwrap().contains("closure verification is worth it to a validator once"));
}

#[test]
fn intervals_are_those_of_the_sign_test() {
    // The rank of each end, from tables of the binomial distribution.
    for (repeats, rank) in [(6, 1), (8, 1), (9, 2), (12, 3), (17, 5)] {
        let options = format!("--sweep validators --validators 8 --threads 1 --certificates 2 --repeats {repeats}");
        let results = bench(&Scratch::new(), &options);
        let closure = &results["rows"][0];
        let rates = numbers(&closure["pass_rates"]);
        let frontier = numbers(&results["rows"][1]["pass_rates"]);
        let tuned = numbers(&closure["tuned_pass_rates"]);

        let mut is_noisy = false;
        for (row, name, mut values) in [
            (closure, "closure_cost", ratios(&frontier, &rates)),
            (closure, "tuned_ratio", ratios(&rates, &tuned)),
            (closure, "rate", rates),
            (closure, "tuned_rate", tuned),
            (&results["rows"][1], "rate", frontier),
        ] {
            values.sort_by(f64::total_cmp);
            let median = values[repeats / 2].midpoint(values[(repeats - 1) / 2]);
            assert_close(&row[name], median);
            assert_close(&row[format!("{name}_low")], values[rank - 1]);
            assert_close(&row[format!("{name}_high")], values[repeats - rank]);
            is_noisy |= values[repeats - rank] - values[rank - 1] > 0.2 * median;
        }
        assert_eq!(closure["noisy"], is_noisy);
        assert_eq!(results["warnings"].to_string().contains("too noisy to tell"), is_noisy);
    }
}

#[test]
fn the_saving_counts_that_a_quorum_runs_each_task() {
    let scratch = Scratch::new();
    let options = "--sweep reexecution --validators 9 --certificates 2 --repeats 1";
    let results = bench(&scratch, &format!("{options} --task-cost 100s"));
    assert_eq!(column(&results, "batch"), [1, 8, 64]);
    assert_eq!(column(&results, "threads"), [1; 3]);
    for row in results["rows"].as_array().unwrap() {
        let check_ms = 3000.0 / row["rate"].as_f64().unwrap();
        assert_close(&row["break_even_ms"], check_ms);
        assert_eq!(row["quorum_validators"], 7);
        assert_close(&row["cpu_saved_ms"], 2.0 * 100_000.0 - 9.0 * check_ms);
        assert_close(&row["cpu_saved_share"], 2.0 / 9.0 - check_ms / 100_000.0);
    }
    assert!(results["finding"].as_str().unwrap().contains("the set saves"));
    let results = bench(&scratch, &format!("{options} --batch 1 --task-cost 0.5us"));
    assert!(results["finding"].as_str().unwrap().contains("the set loses"));
}

#[test]
fn bytes_are_what_a_certificate_adds_to_a_file() {
    let scratch = Scratch::new();
    let results = bench(&scratch, "--sweep validators --validators 200 --certificates 6 --repeats 1");
    scratch.run("generate --to json --validators 200 --certificates 6").exits(0);
    scratch.run("generate --to six --validators 200 --certificates 6 --binary").exits(0);
    scratch.run("generate --to none --validators 200 --certificates 0 --binary").exits(0);
    let bytes = |name: &str| scratch.read(name).len() as f64;
    let rows = &results["rows"];
    assert_close(&rows[0]["json_bytes"], bytes("json/certificates.jsonl") / 6.0);
    assert_close(&rows[0]["archive_bytes"], (bytes("six/certificates.bin") - bytes("none/certificates.bin")) / 6.0);
    for name in ["json_bytes", "archive_bytes"] {
        assert!(rows[1][name].as_f64() < rows[0][name].as_f64());
    }
}

#[test]
fn a_time_budget_serves_either_scheme_and_sticky_signers() {
    let options = "--scheme min-sig --validators 8 --churn 0,50% --invalid 100% --backend blst --seconds 1 --repeats 1";
    let csv = Scratch::new().run(&format!("bench {options} --csv")).exits(0).stdout;
    let (head, rows) = csv.split_once('\n').unwrap();
    assert!(head.ends_with(",scheme"));
    assert_eq!(rows.lines().filter(|row| row.starts_with("churn,") && row.ends_with(",min-sig")).count(), 4, "{csv}");
}

#[test]
fn a_share_of_forgeries_that_none_met_is_pointed_out() {
    let results = bench(&Scratch::new(), "--sweep invalid --invalid 0.01% --validators 8 --certificates 3 --repeats 1");
    assert!(results["warnings"].to_string().contains("At 0.01% invalid, 3 certificates happened to hold no invalid"));
}

#[test]
fn text_from_a_set_stays_text() {
    let scratch = Scratch::new();
    scratch.run("generate --to . --validators 7 --certificates 3").exits(0);
    let mut set: Value = scratch.text("set-0.json").parse().unwrap();
    set["chain"] = "=1+1,\"<script>\n\u{1b}[2J".into();
    scratch.write("<i>.json", set.to_string());
    let options = "--stakes <i>.json --sweep relays --relays 20% --certificates 3 --repeats 1 --to out";
    let text = scratch.run(&format!("bench --backend blst {options}")).exits(0).stdout;
    assert!(text.contains("7 validators") && !text.contains('\u{1b}'));

    let page = scratch.text("out/report.html");
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("<i>"));
    assert!(scratch.path("out/cost-relays.svg").exists());
    let mut csv = csv::Reader::from_path(scratch.path("out/results.csv")).unwrap();
    let at = csv.headers().unwrap().iter().position(|name| name == "stakes").unwrap();
    let cells: Vec<String> = csv.records().map(|record| record.unwrap()[at].to_owned()).collect();
    assert_eq!(cells, [r#"chain =1+1,"<script>\n\u{1b}[2J, epoch 0"#; 2]);
}

#[test]
fn impossible_runs_are_refused() {
    let scratch = Scratch::new();
    scratch.run("bench --validators 8,5000000").fails_with("validators must be from 1");
    scratch.run("bench --task-cost 5").fails_with("unit");
    scratch.run("bench --task-cost 0ms").fails_with("takes some time");
    scratch.run("bench --stakes missing.json --to out").fails_with("missing.json");
    assert!(!scratch.path("out").exists());
}
