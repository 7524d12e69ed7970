//! `keys`, `sign` and `aggregate` as their users meet them.
//!
//! The fixture is a set of one validator, whose keystore opens at once with the password `test`. Its records hold the
//! commit, lock and result (output `42`) of task `a` at index 1, and the handover of epoch 0.

#![cfg(feature = "cli")]

mod common;

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use common::{Run, Scratch, fixture};
use quorate::{
    formats::{parse_certificate, write_certificate},
    protocol::{Commit, Digest, Epoch, Index, Statement, View},
    validator::{Guard, GuardError, Keystore, Password},
};
use rand::RngExt;

const SIGNER: &str = "--records v --keystore keystore.json --password-file password";
const PLAN: Digest = Digest([1; 32]);

fn without_records() -> Scratch {
    let scratch = Scratch::new();
    for name in ["keystore.json", "set-0.json", "set-1.json", "certificates.jsonl", "export.json"] {
        fs::copy(fixture("validator-v1").join(name), scratch.path(name)).unwrap();
    }
    scratch.write("password", "test");
    scratch
}

fn validator() -> Scratch {
    let scratch = without_records();
    sign(&scratch, "init --validators set-0.json").exits(0);
    scratch
}

fn sign(scratch: &Scratch, arguments: &str) -> Run {
    scratch.run(&format!("sign {arguments} {SIGNER}"))
}

fn commit(index: usize, task: &str) -> String {
    format!("commit --index {index} --task {task} --plan {PLAN} --assignee x")
}

#[track_caller]
fn refused(run: Run, words: &str) {
    assert!(run.stderr.contains(words) && run.stdout.is_empty(), "{run:#?}");
    run.exits(1);
}

#[test]
fn records_and_exports_of_format_1_still_open() {
    let scratch = without_records();
    fs::create_dir(scratch.path("v")).unwrap();
    fs::copy(fixture("validator-v1/records.redb"), scratch.path("v/records.redb")).unwrap();
    let first = scratch.text("certificates.jsonl").lines().next().unwrap().to_owned();
    assert_eq!(sign(&scratch, &(commit(1, "a") + " --validators set-0.json")).exits(0).stdout.trim(), first);
    refused(sign(&scratch, &commit(2, "b")), "epoch-closed");
    // Format 1 does not say what was signed in which epoch, so its last epoch is exported with the whole history.
    let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    let export = sign(&scratch, "export").exits(0).stdout;
    assert_eq!(json(&export)["scope"], "history");
    assert_eq!(json(&export)["records"], json(&scratch.text("export.json"))["records"]);
    scratch.write("again.json", export);
    sign(&scratch, "adopt again.json --validators set-1.json --learn certificates.jsonl").exits(0);
    refused(sign(&scratch, &commit(1, "a")), "commit-after-result");

    let newcomer = validator();
    sign(&newcomer, "adopt export.json --validators set-1.json --learn certificates.jsonl").exits(0);
    sign(&newcomer, "adopt export.json").exits(0);
    refused(sign(&newcomer, "adopt set-0.json"), "set-0.json does not count");
    newcomer.write("output", "41");
    refused(sign(&newcomer, &format!("result --task a --plan {PLAN} --output output")), "adopted a result");
}

#[test]
fn records_are_made_only_by_init_and_only_once() {
    let scratch = without_records();
    sign(&scratch, &commit(1, "a")).fails_with("holds no signing records");
    sign(&scratch, "init --validators set-1.json").fails_with("the chain's first set");
    assert!(!scratch.path("v").exists());
    sign(&scratch, "init --validators set-0.json").exits(0);
    sign(&scratch, "init --validators set-0.json").fails_with("never overwritten");
    fs::remove_file(scratch.path("v/records.redb")).unwrap();
    sign(&scratch, "init --validators set-0.json").fails_with("would forget");
    sign(&scratch, &commit(1, "a")).fails_with("holds no signing records");
}

#[test]
fn a_result_is_signed_only_for_the_plan_that_was_run() {
    let scratch = validator();
    scratch.write("output", "42");
    let result =
        |plan: Digest, more: &str| sign(&scratch, &format!("result --task a --plan {plan} --output output {more}"));
    refused(result(PLAN, ""), "final-commitment");
    refused(result(Digest([2; 32]), "--learn certificates.jsonl"), "with plan");
    assert!(scratch.text("certificates.jsonl").contains(&result(PLAN, "").exits(0).stdout));
    refused(sign(&scratch, &(commit(1, "b") + " --view 1")), "highest-commit");
}

#[test]
fn password_files_are_read_as_editors_save_them_and_never_shown() {
    let scratch = without_records();
    let entry = |file: &str| scratch.run(&format!("keys entry keystore.json --password-file {file}"));
    let clean = entry("password").exits(0).stdout;
    for saved in ["test\n", "\u{feff}test\r\n\r\n"] {
        scratch.write("password", saved);
        assert_eq!(entry("password").exits(0).stdout, clean);
    }
    scratch.write("password", "hunter2");
    assert!(!entry("password").fails_with("the password is wrong").stderr.contains("hunter2"));
    assert!(!entry("hunter2").fails_with("cannot read the password file").stderr.contains("hunter2"));
    scratch.run("keys new keystore.json --password-file password").fails_with("never replaced");
}

#[test]
fn a_key_is_made_in_either_scheme_and_its_keystore_remembers_which() {
    let scratch = without_records();
    let keys = |arguments: &str| scratch.run(&format!("keys {arguments} --password-file password")).exits(0).stdout;
    let entry = keys("new new.json --kdf pbkdf2 --scheme min-sig");
    assert_eq!(keys("entry new.json"), entry);
    let entries = entry + &keys("entry keystore.json --scheme min-sig");
    assert!(scratch.pipe("keys set --chain c -", entries).exits(0).stdout.contains("min-sig"));
}

#[test]
fn a_set_is_built_only_from_sound_entries() {
    let scratch = without_records();
    let entry = |arguments: &str| scratch.run(&format!("keys {arguments} --password-file password")).exits(0).stdout;
    let (old, new) = (entry("entry keystore.json"), entry("new new.json --kdf pbkdf2 --name n --weight 9"));
    let set = |entries: String| scratch.pipe("keys set --chain fixture -", entries);
    assert_eq!(set(old.clone()).exits(0).stdout, scratch.text("set-0.json"));
    assert!(set(format!("\u{feff}[{old},\r\n{new}]")).exits(0).stderr.contains("total weight 10"));
    set(old.repeat(2)).fails_with("validator 1: the key repeats");
    let pop = |entry: &str| entry.split_once("\"pop\"").unwrap().1.to_owned();
    set(old.clone() + &new.replace(&pop(&new), &pop(&old))).fails_with("validator 1 (n): the proof of possession");
    set(scratch.text("keystore.json")).fails_with("not an entry");
    set(String::new()).fails_with("holds no entry");
    set(scratch.text("set-0.json")).fails_with("it holds a validator set, not entries");
    let faulty = set(old + "\n{\n  \"weight\": 1.5\n}").fails_with("standard input, line 4: invalid type");
    assert!(!faulty.stderr.contains("at line"), "{faulty:?}");
}

#[test]
fn a_keystore_or_an_export_in_utf_16_is_named_as_such() {
    let scratch = validator();
    for name in ["keystore.json", "export.json"] {
        let text = format!("\u{feff}{}", scratch.text(name));
        scratch.write(&format!("wide-{name}"), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    }
    scratch.run("keys entry wide-keystore.json --password-file password").fails_with("save it as UTF-8");
    let run = sign(&scratch, "adopt wide-export.json export.json --validators set-1.json --learn certificates.jsonl");
    assert!(run.exits(0).stderr.contains("save it as UTF-8"));
}

#[test]
fn a_certificate_that_is_not_learnt_is_named_by_its_file() {
    let scratch = validator();
    scratch.write("forged", scratch.text("certificates.jsonl").replace("\"a\"", "\"b\""));
    let run = sign(&scratch, "lock certificates.jsonl forged").exits(0);
    assert!(run.stderr.contains("forged: certificate 1 is passed over: bad-signature"), "{run:?}");
}

#[test]
fn aggregate_names_bad_votes_and_equivocators() {
    let (scratch, twin) = (validator(), validator());
    let (vote, rival) = (sign(&scratch, &commit(1, "a")).exits(0).stdout, sign(&twin, &commit(1, "b")).exits(0).stdout);
    let aggregate =
        |votes: String, more: &str| scratch.pipe(&format!("aggregate --validators set-0.json {more} -"), votes);

    let run = aggregate(vote.replace("\"a\"", "\"\\u001b[2J\"") + "junk\n" + &vote + &vote, "").exits(0);
    assert_eq!(run.stdout, vote);
    for words in ["line 1: bad-signature: in the name of validator 0 as observer", "line 2", "1 repeated, 2 bad"] {
        assert!(run.stderr.contains(words), "{run:#?}");
    }
    let run = aggregate(vote.clone() + &rival, "--evidence proof.jsonl").exits(3);
    assert!(run.stderr.contains("equivocation: validator 0") && run.stderr.contains(rival.trim()), "{run:#?}");
    assert_eq!(scratch.text("proof.jsonl"), vote.clone() + &rival);
    aggregate(vote.clone(), "--evidence proof.jsonl").fails_with("pass --force");
    let run = aggregate(vote.repeat(1001), "--evidence proof.jsonl --force").exits(0);
    assert!(run.stderr.contains("1,000 repeated") && scratch.text("proof.jsonl").is_empty(), "{run:#?}");
    aggregate(String::new(), "").exits(1);
}

/// The votes in the whole lines of `output`. Panics if one contradicts a vote in `given`.
fn note_votes(output: &[u8], given: &mut BTreeMap<Index, Commit>) {
    for line in
        output.split_inclusive(|byte| *byte == b'\n').filter(|line| line.starts_with(b"{") && line.ends_with(b"\n"))
    {
        let Statement::Commit(commit) = parse_certificate(line).unwrap().statement else { panic!("not a commit") };
        assert_eq!(*given.entry(commit.index).or_insert(commit.clone()), commit, "two votes for one position");
    }
}

/// In a process of its own, votes for one task at index after index until it is killed.
fn vote_until_killed(start: u64, task: &str) {
    let key =
        Keystore::from_json(&fs::read("keystore.json").unwrap()).unwrap().decrypt(&Password::new("test")).unwrap();
    let mut guard = Guard::open("v/records.redb".as_ref(), key).unwrap();
    for index in (start..start + 10_000).map(Index) {
        let (task, assignee) = (task.parse().unwrap(), "x".parse().unwrap());
        let mut line = b"\n".to_vec();
        match guard.commit(Epoch(0), &Commit { view: View(0), index, task, plan: PLAN, assignee }) {
            Ok(vote) => write_certificate(&mut line, &vote).unwrap(),
            Err(GuardError::Refused(_)) => line.extend(b"refused\n"),
            Err(error) => panic!("{error}"),
        }
        std::io::stdout().write_all(&line).unwrap();
    }
}

#[test]
fn a_guard_killed_200_times_never_contradicts_itself() {
    const ORDERS: &str = "QUORATE_TEST_VOTER";
    if let Some((start, task)) = std::env::var(ORDERS).ok().as_deref().and_then(|orders| orders.split_once(' ')) {
        return vote_until_killed(start.parse().unwrap(), task);
    }
    let (scratch, mut given, mut challenged) = (validator(), BTreeMap::new(), 0);
    // Kills fall anywhere from the start of the process, through recovery, to some votes later, however slow the disk.
    let mut window = Duration::from_millis(10);
    for life in 0..200 {
        // Each life first asks for another task at the last positions that any has voted for.
        let start = given.last_key_value().map_or(0, |(Index(last), _)| last.saturating_sub(2));
        let mut voter = Command::new(std::env::current_exe().unwrap());
        voter.args(["a_guard_killed_200_times", "--nocapture"]).env(ORDERS, format!("{start} life-{life}"));
        let mut voter =
            voter.current_dir(scratch.path("")).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        std::thread::sleep(window.mul_f64(rand::rng().random()));
        voter.kill().unwrap();
        let (output, before) = (voter.wait_with_output().unwrap(), given.len());
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        note_votes(&output.stdout, &mut given);
        challenged += usize::from(String::from_utf8_lossy(&output.stdout).contains("refused"));
        window = window.mul_f64(if given.len() > before { 0.9 } else { 1.2 });
    }
    println!("{} votes; {challenged} of 200 lives were refused an earlier life's position", given.len());
    assert!(given.len() >= 50 && challenged >= 50);
}

#[test]
fn sign_killed_at_any_moment_never_contradicts_itself() {
    let (scratch, mut given, mut duration) = (validator(), BTreeMap::new(), Duration::ZERO);
    for index in 1..=50 {
        let mut victim = scratch.command(&format!("sign {} {SIGNER}", commit(index, "a"))).spawn().unwrap();
        std::thread::sleep(duration.mul_f64(rand::rng().random_range(0.0..1.5)));
        victim.kill().unwrap();
        note_votes(&victim.wait_with_output().unwrap().stdout, &mut given);
        let (start, rival) = (Instant::now(), sign(&scratch, &commit(index, "b")));
        duration = start.elapsed();
        note_votes(rival.stdout.as_bytes(), &mut given);
        if rival.status != 0 {
            refused(rival, "one-commit");
            note_votes(sign(&scratch, &commit(index, "a")).exits(0).stdout.as_bytes(), &mut given);
        }
    }
    assert_eq!(given.len(), 50);
}
