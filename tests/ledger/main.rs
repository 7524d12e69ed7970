//! The ledger through the command line: `verify --state` and `--task`, `explain`, `audit`, `feed`, `backup`, `prune`
//! and `demo`.

#![cfg(feature = "cli")]

#[path = "../common/mod.rs"]
mod common;

mod conformance;
mod questions;
mod state;

use std::{collections::BTreeMap, fs, path::Path};

use common::Scratch;
use serde_json::Value;

/// Copies a folder and all that is in it.
fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.file_type().unwrap().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => fs::write(to.join(entry.file_name()), fs::read(entry.path()).unwrap()).unwrap(),
        }
    }
}

/// A scratch folder with a case's files, and the arguments that give its sets.
fn case(folder: &Path) -> (Scratch, String) {
    let scratch = Scratch::new();
    copy(folder, &scratch.path("."));
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    (scratch, names.filter(|name| name.starts_with("set-")).map(|name| format!("--validators {name} ")).collect())
}

fn failure(name: &str) -> (Scratch, String) {
    case(&Path::new(env!("CARGO_MANIFEST_DIR")).join("datasets/failures").join(name))
}

/// The cross-epoch case, with `before.jsonl` ending in the old result while that is final, and `after.jsonl` fencing it.
fn fenced() -> (Scratch, String) {
    let (scratch, sets) = failure("cross-epoch-result");
    let text = scratch.text("certificates.jsonl");
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    scratch.write("before.jsonl", [&lines[..3], &lines[6..]].concat().concat());
    scratch.write("after.jsonl", lines[3..6].concat());
    (scratch, sets)
}

/// The whole JSON lines of some output.
fn objects(output: &str) -> Vec<Value> {
    let lines = output.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines.map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// `final`, `conflict equivocation`.
fn label(line: &Value) -> String {
    ["verdict", "reason"].iter().filter_map(|field| line[field].as_str()).collect::<Vec<_>>().join(" ")
}

fn feed(scratch: &Scratch, state: &str) -> Vec<Value> {
    objects(&scratch.run(&format!("feed --json --state {state}")).exits(0).stdout)
}

/// The verdict that stands for each statement of a feed.
fn standing(feed: &[Value]) -> BTreeMap<String, String> {
    feed.iter().map(|change| (change["statement"].as_str().unwrap().into(), label(change))).collect()
}
