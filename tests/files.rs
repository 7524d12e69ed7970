//! Files as people save them, and as accidents leave them, at `verify` and `convert`.

#![cfg(feature = "cli")]

mod common;

use std::{
    fs,
    io::{BufRead, BufReader, Write},
};

use common::{Scratch, fixture};
use serde_json::Value;

const VERIFY: &str = "verify --json --stateless --validators";

/// A folder with `set.json`, `certificates.jsonl` and their binary forms, from the fixtures of format version 1.
fn folder() -> Scratch {
    let scratch = Scratch::new();
    for name in ["set.json", "set.bin", "certificates.jsonl", "certificates.bin"] {
        fs::copy(fixture(&format!("formats-v1/{name}")), scratch.path(name)).unwrap();
    }
    scratch
}

fn expected() -> Vec<&'static str> {
    let mut verdicts = vec!["certified"; 5];
    verdicts.extend(["invalid bad-signature", "invalid bad-signers", "unknown unknown-epoch", "invalid malformed"]);
    verdicts.extend(["invalid malformed", "certified"]);
    verdicts
}

/// The same values, saved in each ordinary way.
fn layouts(values: &[Value]) -> Vec<String> {
    let lines: Vec<_> = values.iter().map(Value::to_string).collect();
    let pretty: Vec<_> = values.iter().map(|value| format!("{value:#}")).collect();
    let array = Value::from(values);
    let plain = [
        lines.join("\n"),
        format!("\n \n{}\n\n", lines.join("\n\n\t")),
        lines.concat(),
        pretty.join("\n"),
        pretty.join("\n").replace("  ", ""),
        array.to_string(),
        format!("{array:#}\n"),
        format!("{array:#}\n").replace("  ", "\t"),
        format!("[{}]", pretty.join(", ")),
        format!("[\n{}\n]", lines.join(",\n")),
        lines.join("\n").replace(",\"", ",\n  \""),
    ];
    plain.into_iter().flat_map(|text| [format!("\u{feff}{}", text.replace('\n', "\r\n")), text]).collect()
}

#[test]
fn version_1_files_open_and_are_what_convert_writes() {
    let scratch = folder();
    for files in ["set.json certificates.jsonl", "set.bin certificates.bin"] {
        assert_eq!(scratch.run(&format!("{VERIFY} {files}")).exits(1).verdicts(), expected());
    }
    scratch.run("convert set.json --to again.bin").exits(0);
    assert_eq!(scratch.read("again.bin"), scratch.read("set.bin"));
    scratch.run("convert certificates.jsonl --to archive").exits(0);
    assert_eq!(scratch.read("archive"), scratch.read("certificates.bin"));
}

#[test]
fn certificates_give_the_same_verdicts_however_they_are_saved() {
    let scratch = folder();
    let values: Vec<Value> = scratch.text("certificates.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    for text in layouts(&values) {
        scratch.write("saved", &text);
        assert_eq!(scratch.run(&format!("{VERIFY} set.bin saved")).verdicts(), expected(), "{text}");
        scratch.pipe("convert - --to saved.bin --force", &text).exits(0);
        assert_eq!(scratch.run(&format!("{VERIFY} set.bin saved.bin")).verdicts(), expected(), "{text}");
    }
}

#[test]
fn a_set_compiles_to_the_same_bytes_however_it_is_saved() {
    let scratch = folder();
    for text in layouts(&[scratch.text("set.json").parse().unwrap()]) {
        scratch.pipe("convert - --to set.bin", &text).exits(0);
    }
}

#[test]
fn conversion_keeps_every_verdict_in_both_directions() {
    let scratch = folder();
    let there = scratch.run("convert certificates.jsonl --to there --validators set.json").exits(0);
    assert!(there.stderr.contains("1 record could not be read") && there.stderr.contains("line 10"), "{there:?}");
    scratch.run("convert there --to back.jsonl").exits(0);
    scratch.run("convert set.bin --to back.json").exits(0);
    let run = scratch.run(&format!("{VERIFY} back.json back.jsonl"));
    assert_eq!(run.verdicts(), expected());
    assert!(run.lines()[9].detail.as_ref().unwrap().ends_with("line 10: `commitment` is missing"));
    // The names and proofs survive too.
    scratch.run("convert back.json --to set.bin").exits(0);
}

#[test]
fn several_files_and_a_pipe_are_one_run() {
    let scratch = folder();
    let archives = scratch.read("certificates.bin").repeat(2);
    let run = scratch.pipe(&format!("{VERIFY} set.bin certificates.jsonl - certificates.bin"), archives);
    assert_eq!(run.verdicts(), expected().repeat(4));
}

#[test]
fn a_slow_stream_is_answered_as_it_comes() {
    let scratch = folder();
    let mut child = scratch.command(&format!("{VERIFY} set.bin -")).spawn().unwrap();
    let (mut input, mut answers) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    for (line, verdict) in scratch.text("certificates.jsonl").lines().zip(expected()) {
        writeln!(input, "{line}").unwrap();
        let answer: Value = answers.next().unwrap().unwrap().parse().unwrap();
        assert!(verdict.starts_with(answer["verdict"].as_str().unwrap()));
    }
    drop(input);
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

#[test]
fn mistaken_arguments_are_named() {
    let scratch = folder();
    for swapped in ["certificates.jsonl set.json", "certificates.bin set.bin"] {
        scratch.run(&format!("{VERIFY} {swapped}")).fails_with("only the set goes after --validators");
    }
    for set in ["set.bin", "set.json"] {
        scratch.run(&format!("{VERIFY} set.json {set}")).fails_with("a set goes after --validators");
    }
    let missing =
        scratch.run(&format!("{VERIFY} set.json certificates.jsonl nothing.jsonl")).fails_with("nothing.jsonl");
    assert_eq!(missing.stdout, "");
    scratch.run(&format!("{VERIFY} set.json .")).fails_with("name the files in it");
    let utf16: Vec<u8> = scratch.text("certificates.jsonl").encode_utf16().flat_map(u16::to_le_bytes).collect();
    scratch.pipe(&format!("{VERIFY} set.json -"), utf16).fails_with("save it as UTF-8");
}

#[test]
fn an_empty_file_is_never_a_success() {
    let scratch = folder();
    for content in ["", "\u{feff}\r\n", "[]"] {
        scratch.write("empty", content);
        assert!(
            scratch.run(&format!("{VERIFY} set.json empty")).exits(1).stderr.contains("empty holds no certificates")
        );
        scratch.run(&format!("{VERIFY} empty certificates.jsonl")).fails_with("empty: it is empty");
        scratch.run("convert empty --to out.bin").fails_with("nothing to convert");
    }
    assert!(!scratch.path("out.bin").exists());
}

#[test]
fn a_closed_pipe_ends_the_run_with_a_message() {
    let scratch = folder();
    let commands = [&format!("{VERIFY} set.bin -"), "verify --validators set.bin -", "convert - --to -"];
    for arguments in commands {
        let mut child = scratch.command(arguments).spawn().unwrap();
        drop(child.stdout.take());
        child.stdin.take().unwrap().write_all(&scratch.read("certificates.bin")).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{arguments}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("the output was closed"), "{output:?}");
    }
}

#[test]
fn a_future_version_is_refused_with_advice() {
    let scratch = folder();
    for (name, files) in [("set.bin", "future certificates.bin"), ("certificates.bin", "set.bin future")] {
        let mut bytes = scratch.read(name);
        bytes[8] = 3;
        scratch.write("future", bytes);
        scratch.run(&format!("{VERIFY} {files}")).fails_with("format version 3").fails_with("upgrade Quorate");
        scratch.run("convert future --to out").fails_with("upgrade Quorate");
    }
}

#[test]
fn a_cut_archive_reports_what_it_holds_and_then_fails() {
    let scratch = folder();
    let archive = scratch.read("certificates.bin");
    scratch.write("cut", &archive[..archive.len() - 16]);
    assert_eq!(
        scratch.run(&format!("{VERIFY} set.bin cut")).fails_with("cut short at record 12").verdicts(),
        expected()
    );
    scratch.run("convert cut --to out.jsonl").fails_with("cut short");
    assert_eq!(fs::read_dir(scratch.path(".")).unwrap().count(), 5, "a failed conversion leaves no file");
}

#[test]
#[cfg(target_os = "linux")]
fn a_killed_write_leaves_no_file() {
    let scratch = folder();
    let mut child = scratch.command("convert - --to out.bin").spawn().unwrap();
    // Far more than a pipe holds, so the output has been begun by the time that all is written.
    child.stdin.as_mut().unwrap().write_all(&scratch.read("certificates.jsonl").repeat(500)).unwrap();
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None);
    assert_eq!(fs::read_dir(scratch.path(".")).unwrap().count(), 4);
}

#[test]
fn convert_replaces_nothing_unless_told_to() {
    let scratch = folder();
    let before = scratch.read("certificates.bin");
    scratch.run("convert set.json --to certificates.bin").fails_with("--force");
    scratch.run("convert certificates.bin --to ./certificates.bin --force").fails_with("is the input");
    scratch.pipe("convert - --to certificates.bin --force", "not JSON").fails_with("neither a validator set nor");
    assert_eq!(scratch.read("certificates.bin"), before);
    scratch.run("convert set.json --to certificates.bin --force").exits(0);
    assert_eq!(scratch.read("certificates.bin"), scratch.read("set.bin"));
}

#[test]
fn names_and_quoted_input_cannot_drive_the_terminal() {
    let scratch = folder();
    let attack = r#"\u001b[2J\u009b\u202e"#;
    let certificates = scratch.text("certificates.jsonl");
    let first = certificates.lines().next().unwrap();
    scratch.write("hostile", [first.replace("task-0-1", attack), first.replace("commit", attack)].join("\n"));
    scratch.write("hostile-set", scratch.text("set.json").replace("chain", attack));
    let commands = ["verify --validators set.json hostile", "convert hostile --to out", "convert hostile-set --to set"];
    for run in commands.map(|arguments| scratch.run(arguments)) {
        let shown = run.stdout + &run.stderr;
        assert!(shown.contains("\\u{1b}[2J") && !shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{shown}");
    }
}
