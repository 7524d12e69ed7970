//! No default lets a wrong result pass for a final one.

use std::os::unix::fs::MetadataExt;

use quorate::bls::SecretKey;
use serde_json::{Value, json};

use crate::{
    api::SERVE,
    common::Scratch,
    harness::{Daemon, LOCAL},
    signers::{ALL, Group, lines},
};

/// A result's witness, as bare hex.
pub fn witness(result: &Value) -> &str {
    &result["witness"].as_str().unwrap()[2..]
}

fn certificate_path(answer: &Value) -> String {
    format!("/v1/certificates/{}", answer["statement"].as_str().unwrap())
}

#[test]
fn a_server_must_be_told_whether_to_keep_a_ledger() {
    let scratch = Scratch::new();
    Group::first(&scratch);
    scratch
        .run("serve --validators set-0.json --listen 127.0.0.1:0")
        .fails_with("--state DIR")
        .fails_with("--stateless");
}

#[test]
fn a_server_shows_no_witness_until_its_result_is_strong() {
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    let server = Daemon::ready(&scratch, SERVE);
    let [commit, lock, _] = group.task("T", 1, &ALL);
    server.post("/v1/verify", lines([&commit, &lock])).is(200);
    let [.., honest] = group.task("T", 1, &[0, 1]);
    let [.., rival] = group.task_with_output("T", 1, b"other", &[1]);

    let first = server.post("/v1/votes", honest.to_string());
    let second = server.post("/v1/votes", rival.to_string());
    assert_eq!(second.json()["equivocations"][0]["validators"], json!([1]));
    let path = certificate_path(&first.json());
    assert_eq!(server.get(&path).json()["observers"], "0x03");
    let questions = [&path, &certificate_path(&second.json()), "/v1/feed", "/v1/evidence?task=T", "/v1/tasks/T"];
    let answers = || questions.map(|path| server.get(path).is(200).body).concat() + &server.log();
    let shown = answers() + &first.body + &second.body;
    assert!(!shown.contains(witness(&honest)) && !shown.contains(witness(&rival)), "{shown}");

    server.post("/v1/votes", group.task("T", 1, &[2])[2].to_string()).is(200);
    assert_eq!(server.get(&path).json()["witness"], honest["witness"]);
    assert!(!answers().contains(witness(&rival)));
}

#[test]
fn aggregate_reports_no_witness_of_a_result_that_is_not_strong() {
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    let [.., honest] = group.task("T", 1, &[0, 1]);
    let [.., rival] = group.task_with_output("T", 1, b"other", &[1]);
    let [.., late] = group.task("T", 1, &[2]);
    let reported = |votes: &[&Value]| {
        let command = "aggregate --validators set-0.json --evidence proof --force -";
        let run = scratch.pipe(command, lines(votes.iter().copied())).exits(1);
        assert!(run.stderr.contains("equivocation: validator 1"), "{run:?}");
        [&honest, &rival].map(|vote| (run.stderr.clone() + &scratch.text("proof")).contains(witness(vote)))
    };
    assert_eq!(reported(&[&honest, &rival]), [false, false]);
    assert_eq!(reported(&[&honest, &rival, &late]), [true, false]);
}

#[test]
fn a_wrong_output_is_never_answered_final() {
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    let server = Daemon::ready(&scratch, SERVE);
    let output = b"4 2+\xff";
    let [commit, lock, result] = group.task_with_output("T", 1, output, &ALL);
    server.post("/v1/verify", lines([&commit, &lock])).is(200);
    let early = server.post("/v1/tasks/T", output).is(200).json();
    assert_eq!((&early["status"], &early["output_matches"]), (&json!("assigned"), &json!(false)));

    server.post("/v1/verify", result.to_string()).is(200);
    for right in [server.post("/v1/tasks/T", output), server.get("/v1/tasks/T?output=4+2%2B%FF")] {
        let right = right.is(200).json();
        assert_eq!((&right["status"], &right["output_matches"]), (&json!("final"), &json!(true)));
    }
    for query in ["output=43", "output=", "output", "output=4+2%2B%FE"] {
        let wrong = server.get(&format!("/v1/tasks/T?{query}")).refuses(409, "NOT of this output");
        assert!(!wrong.body.contains("final"));
    }
    server.post("/v1/tasks/T", "43").refuses(409, "NOT of this output");
    server.post("/v1/tasks/T?output=43", output).refuses(400, "unknown parameter");
    server.get("/v1/tasks/T?output=4+2%2B%FF&output=43").refuses(400, "twice");
    server.connect().ask("GET /v1/tasks/T", LOCAL, "43").refuses(400, "POST");
}

#[test]
fn every_route_refuses_an_unknown_parameter() {
    let scratch = Scratch::new();
    Group::first(&scratch);
    let server = Daemon::ready(&scratch, SERVE);
    let document = server.get("/openapi.json").json();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let target = format!("{} {}?outptu=1", method.to_uppercase(), path.replace(['{', '}'], ""));
            server.connect().ask(&target, LOCAL, []).refuses(400, "unknown parameter `outptu`");
        }
    }
}

#[test]
fn votes_whose_keys_cancel_are_called_so_and_spoil_nothing() {
    let scratch = Scratch::new();
    // The first two secrets are 1 and the group's order less 1.
    let minus_one = "73eda753299d7d483339d80809a1d80553bda402fffe5bfeffffffff00000000";
    let secrets = [&format!("{:064x}", 1), minus_one, &format!("{:064x}", 2), &format!("{:064x}", 3)];
    let secrets = secrets.map(|hex| SecretKey::from_bytes(&const_hex::decode(hex).unwrap()).unwrap());
    let group = Group::of(secrets.into(), 0, [5, 5, 1, 1]);
    scratch.write("set-0.json", group.json().to_string());
    let cancelling = lines(&[0, 1].map(|seat| group.commit("T", 1, &[seat])));

    let run = scratch.pipe("aggregate --validators set-0.json -", &cancelling).exits(1);
    assert!(run.stdout.is_empty() && run.stderr.contains("cancel") && run.stderr.contains("made 0 certificates"));

    let server = Daemon::ready(&scratch, SERVE);
    let answers = server.post("/v1/votes", &cancelling).objects();
    server.get(&certificate_path(&answers[0])).refuses(404, "keys cancel");
    for answer in &answers {
        assert_eq!(
            (&answer["best"]["verdict"], &answer["best"]["reason"]),
            (&json!("invalid"), &json!("bad-signature"))
        );
    }
    let answers = server.post("/v1/votes", group.commit("T", 1, &[2]).to_string()).objects();
    assert_eq!(answers[0]["best"]["verdict"], "certified");
    assert_eq!(server.get("/v1/tasks/T").json()["status"], "unassigned", "the certificate reaches the ledger");
}

#[test]
fn no_other_user_can_read_a_file_that_may_hold_a_weak_results_witness() {
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    scratch.write("commit", group.commit("T", 1, &ALL).to_string());
    scratch.run("verify --state state --validators set-0.json commit");
    scratch.run("explain --state state --task T --reveal-witnesses --export proof");
    for file in ["state/journal", "proof"] {
        assert_eq!(scratch.path(file).metadata().unwrap().mode() & 0o777, 0o600, "{file}");
    }
}
