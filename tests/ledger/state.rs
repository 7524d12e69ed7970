//! A state directory across processes, kills, a full disk and mistakes.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read, Write},
    process::Child,
    thread,
    time::Duration,
};

use crate::{
    common::{Scratch, fixture},
    copy, failure, feed, fenced, label, objects, standing,
};

/// Two epochs of a small chain, with forgeries and weak rivals among the certificates, and an unbroken run of them.
fn generated() -> (Scratch, &'static str) {
    let scratch = Scratch::new();
    scratch.run("generate --to . --validators 7 --certificates 60 --epochs 2 --invalid 3% --rivals 5%").exits(0);
    let sets = "--validators set-0.json --validators set-1.json";
    let unbroken = scratch.run(&format!("verify --json --state unbroken {sets} certificates.jsonl"));
    scratch.write("unbroken.txt", unbroken.verdicts().join("\n"));
    (scratch, sets)
}

fn next_line(child: &mut Child) -> impl FnMut() -> String + use<> {
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    move || label(&serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap())
}

#[test]
fn the_feed_shows_final_turning_into_conflict_and_feeding_again_is_harmless() {
    let (scratch, sets) = fenced();
    scratch.run(&format!("verify --state state {sets} before.jsonl")).exits(0);
    let cursor = feed(&scratch, "state").len();
    // The sets are kept, so they need not be given again.
    assert!(scratch.run("verify --state state after.jsonl").exits(3).stderr.contains("3 statements of earlier runs"));
    let later = objects(&scratch.run(&format!("feed --json --state state --after {cursor} --limit 2")).stdout);
    assert_eq!(later.iter().map(label).collect::<Vec<_>>(), ["pending awaiting-lock", "conflict fenced-after-result"]);
    assert_eq!((&later[1]["was"], &later[1]["cursor"]), (&"final".into(), &(cursor + 2).into()));

    let journal = scratch.read("state/journal");
    scratch.run(&format!("verify --state state {sets} after.jsonl before.jsonl")).exits(3);
    assert_eq!(scratch.read("state/journal"), journal);
    scratch.run("feed --state state --after 99").fails_with("another ledger");
}

#[test]
fn a_second_writer_is_refused_while_readers_follow_the_first() {
    let (scratch, sets) = fenced();
    let mut writer = scratch.command(&format!("verify --json --state state {sets} -")).spawn().unwrap();
    let (mut input, mut verdict) = (writer.stdin.take().unwrap(), next_line(&mut writer));
    input.write_all(&scratch.read("before.jsonl")).unwrap();
    assert_eq!([(); 5].map(|()| verdict())[4], "final");

    scratch.run("verify --state state after.jsonl").fails_with("one writer");
    scratch.run("prune --state state --before 9:0").fails_with("one writer");
    scratch.run("verify --state state --task settle").exits(0);
    scratch.run("backup --state state --to backups/first").exits(0);
    assert_eq!(feed(&scratch, "backups/first"), feed(&scratch, "state"));
    scratch.run("backup --state state --to backups/first").fails_with("never replaces");
    let mut follower = scratch.command("feed --json --state state --follow --after 4 --limit 3").spawn().unwrap();
    let mut change = next_line(&mut follower);
    assert_eq!(change(), "final");
    input.write_all(&scratch.read("after.jsonl")).unwrap();
    assert_eq!([change(), change()], ["pending awaiting-lock", "conflict fenced-after-result"]);
    drop(input);
    assert_eq!([follower, writer].map(|mut child| child.wait().unwrap().code()), [Some(0), Some(3)]);
}

#[test]
fn the_first_set_is_pinned() {
    let (scratch, _) = failure("cross-epoch-result");
    scratch.run("generate --to other --validators 4 --certificates 3").exits(0);
    scratch.run("verify --state state --validators set-0.json missing.jsonl").fails_with("missing.jsonl");
    assert!(!scratch.path("state").exists());
    scratch.run("verify --state state --validators set-1.json certificates.jsonl").exits(1);
    let journal = scratch.read("state/journal");
    scratch.run("verify --state state --validators other/set-0.json other/certificates.jsonl").fails_with("of chain");
    scratch.run("verify --state state --validators other/set-0.json --task settle").fails_with("of chain");
    scratch.run("verify --state state --validators set-0.json certificates.jsonl").fails_with("starts at epoch 1");
    scratch.write("heavier.json", scratch.text("set-1.json").replacen("\"weight\":1", "\"weight\":2", 1));
    scratch.run("verify --state state --validators heavier.json certificates.jsonl").fails_with("starts from set");
    assert_eq!(scratch.read("state/journal"), journal);
}

#[test]
fn a_damaged_store_is_refused_and_left_as_it_is() {
    let (scratch, sets) = fenced();
    scratch.run(&format!("verify --state state {sets} before.jsonl")).exits(0);
    let set = fs::read_dir(scratch.path("state/validator-sets")).unwrap().next().unwrap().unwrap().path();
    for path in [scratch.path("state/journal"), set] {
        let whole = fs::read(&path).unwrap();
        let mut damaged = whole.clone();
        damaged[whole.len() / 2] ^= 1;
        fs::write(&path, &damaged).unwrap();
        scratch.run(&format!("verify --state state {sets} after.jsonl")).fails_with("is damaged");
        scratch.run("verify --state state --task settle").fails_with("is damaged");
        scratch.run("backup --state state --to copy").fails_with("is damaged");
        assert!(!scratch.path("copy").exists());
        assert_eq!(fs::read(&path).unwrap(), damaged);
        fs::write(&path, whole).unwrap();
    }
    scratch.run("verify --state state --task settle").exits(0);
}

#[test]
fn pruning_changes_no_verdict() {
    let (scratch, sets) = generated();
    let first = scratch.run(&format!("verify --json --state state {sets} certificates.jsonl")).verdicts();
    let before = feed(&scratch, "state");
    let pruned = objects(&scratch.run("prune --json --state state --before 1:0").exits(0).stdout).remove(0);
    assert!(pruned["dropped"].as_u64() > Some(10) && pruned["kept"].as_u64() > Some(10), "{pruned}");
    assert_eq!(scratch.run("verify --json --state state certificates.jsonl").verdicts(), first);
    assert_eq!(feed(&scratch, "state"), before);
}

/// Asserts that the feed holds each strong verdict of `output`, and that feeding everything gives an unbroken run's.
fn assert_recovers(scratch: &Scratch, sets: &str, output: &str) {
    let reported =
        objects(output).into_iter().filter(|line| matches!(line["verdict"].as_str(), Some("final" | "pending")));
    let mut stored = None;
    for line in reported {
        let mut changes = stored.get_or_insert_with(|| feed(scratch, "state")).iter();
        assert!(changes.any(|it| it["statement"] == line["statement"] && label(it) == label(&line)), "lost {line}");
    }
    let repeated = scratch.run(&format!("verify --json --state state {sets} certificates.jsonl")).exits(1);
    assert_eq!(repeated.verdicts().join("\n"), scratch.text("unbroken.txt"));
    assert_eq!(feed(scratch, "state"), feed(scratch, "unbroken"));
    fs::remove_dir_all(scratch.path("state")).unwrap();
}

/// Gives a run one certificate at a time, so that each is a commit of its own, and kills it `delay` after it has been
/// given the one at `last`. Gives what it printed.
fn kill_midway(scratch: &Scratch, sets: &str, last: usize, delay: Duration) -> String {
    let mut child = scratch.command(&format!("verify --json --state state {sets} -")).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    let mut printed = String::new();
    for (seq, certificate) in scratch.text("certificates.jsonl").split_inclusive('\n').take(last + 1).enumerate() {
        input.write_all(certificate.as_bytes()).unwrap();
        while seq < last && !printed.contains(&format!("\"seq\":{seq},")) {
            assert_ne!(output.read_line(&mut printed).unwrap(), 0, "the run ended");
        }
    }
    thread::sleep(delay);
    child.kill().unwrap();
    child.wait().unwrap();
    output.read_to_string(&mut printed).unwrap();
    printed
}

#[test]
fn runs_killed_at_random_lose_no_reported_verdict() {
    let (scratch, sets) = generated();
    for run in 0..env::var("QUORATE_KILLS").map_or(8, |kills| kills.parse().unwrap()) {
        // One run in four is killed as it starts, when it makes the directory.
        let (last, micros) = if run % 4 == 0 { (0, 40_000) } else { (rand::random_range(1..60), 5000) };
        let output = kill_midway(&scratch, sets, last, Duration::from_micros(rand::random_range(0..micros)));
        assert_recovers(&scratch, sets, &output);
    }
}

/// A limit on the size of files fails a write as a full disk does, and needs no privilege.
#[cfg(unix)]
#[test]
fn a_full_disk_stops_the_run_and_loses_nothing() {
    use std::process::Command;

    let (scratch, sets) = generated();
    scratch.write("start.jsonl", scratch.text("certificates.jsonl").split_inclusive('\n').take(6).collect::<String>());
    for (blocks, started) in [(0, false), (1, false), (8, true)] {
        let start = started.then(|| scratch.run(&format!("verify --json --state state {sets} start.jsonl")).stdout);
        let limited = format!(
            "trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" verify --json --state state {sets} certificates.jsonl"
        );
        let mut command = Command::new("sh");
        let output = command.args(["-c", &limited]).arg(crate::common::binary()).current_dir(scratch.path("")).output();
        let (output, text) = (output.unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(2));
        assert!(text(output.stderr).contains("cannot use state/"));
        assert_recovers(&scratch, sets, &(start.unwrap_or_default() + &text(output.stdout)));
    }
}

#[test]
fn a_ledger_of_format_1_opens_and_a_later_format_is_refused() {
    let (scratch, _) = fenced();
    copy(&fixture("ledger-v1"), &scratch.path("state"));
    let verdicts = standing(&feed(&scratch, "state"));
    let count = |wanted: &str| verdicts.values().filter(|verdict| *verdict == wanted).count();
    assert_eq!([count("final"), count("conflict fenced-after-result"), count("conflict quarantined")], [3, 3, 1]);
    let story = scratch.run("explain --state state --export proof.jsonl").exits(3);
    assert!(
        story.stderr.contains("wrote 4 certificates") && story.stderr.contains("lacks 3 certificates"),
        "{story:?}"
    );
    scratch.run("verify --state state proof.jsonl after.jsonl").exits(3);
    assert_eq!(standing(&feed(&scratch, "state")), verdicts);

    let mut journal = scratch.read("state/journal");
    journal[12] = 3;
    scratch.write("state/journal", journal);
    scratch.run("feed --state state").fails_with("upgrade");
}

#[test]
fn a_ledger_of_format_2_opens_with_its_evidence() {
    let scratch = Scratch::new();
    copy(&fixture("ledger-v2"), &scratch.path("state"));
    let story = objects(&scratch.run("explain --json --state state --task first").exits(0).stdout).remove(0);
    assert_eq!(story["certificates"].as_array().unwrap().len(), 3);
    assert_eq!(story["double_votes"][0]["observed_both"][0]["name"], "dan");
}
