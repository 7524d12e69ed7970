//! Requests and answers on the standard streams.

use std::{fs, io::Write, process::Command};

use quorate::protocol::{Scheme, limits::MAX_SIGNER_LINE_BYTES};
use serde_json::{Value, json};

use crate::{
    common::binary,
    harness::{Chain, PLAN, SIGNER, commit, for_votes, lines, result, vote},
};

fn answers(chain: &Chain, input: impl AsRef<[u8]>) -> Vec<Value> {
    let run = chain.scratch.pipe(&format!("sign stream {SIGNER}"), input).exits(0);
    run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_task_goes_through_in_either_scheme_and_the_commands_agree() {
    for scheme in [Scheme::MinPk, Scheme::MinSig] {
        let chain = Chain::new(scheme, 1);
        let (mut signer, mut client) = chain.stream();
        let committed = client.ask(&commit(1, "a"));
        let locked = client.ask(&json!({"lock": vote(&committed)}));
        // Each is answered as if the one before had been awaited.
        let [early, learnt, attested, rival, relayed] = &client.ask_all(&[
            result("a", "0x3432"),
            json!({"learn": vote(&locked)}),
            result("a", "0x3432"),
            result("a", "0x3431"),
            json!({"relay": vote(&committed)}),
        ])[..] else {
            panic!("too few answers")
        };
        assert_eq!(early["refused"], "final-commitment");
        assert_eq!((&learnt["seq"], &learnt["verdict"]), (&json!(3), &json!("final")));
        assert_eq!(rival["refused"], "one-digest");
        assert_eq!((&vote(relayed)["observers"], &vote(relayed)["relays"]), (&json!([]), &json!([0])));
        chain.sign(&format!("commit --index 2 --task b --plan {PLAN} --assignee x")).fails_with("another signer");
        chain.sign("stream").fails_with("another signer");
        drop(client);
        assert!(signer.0.wait().unwrap().success());

        chain.scratch.write("output", "42");
        let again = chain.sign(&format!("result --task a --plan {PLAN} --output output")).exits(0).stdout;
        assert_eq!(serde_json::from_str::<Value>(&again).unwrap(), *vote(attested));
        let votes = lines(&[&committed, &locked, attested].map(|answer| vote(answer).clone()));
        chain.scratch.pipe("verify --validators set-0.json --task a --output output -", votes).exits(0);
    }
}

#[test]
fn a_refusal_or_a_bad_line_is_an_answer_and_the_stream_goes_on() {
    let chain = Chain::new(Scheme::MinPk, 1);
    let genuine = vote(&answers(&chain, lines(&[commit(1, "a")]))[0]).clone();
    let forged = genuine.to_string().replace("\"a\"", "\"b\"");
    let misspelt = commit(2, "a").to_string().replace("view", "veiw");
    let cases = [
        ("junk".into(), "error", "not a request"),
        ("{}".into(), "error", "not a request"),
        (misspelt, "error", "unknown field `veiw`"),
        (format!(r#"{{"relay": {genuine}, "lock": {genuine}}}"#), "error", "not a request"),
        (r#"{"lock": {"kind": "commit"}}"#.into(), "error", "`epoch` is missing"),
        (r#"{"learn": 7}"#.into(), "reason", "malformed"),
        (format!(r#"{{"learn": {forged}}}"#), "reason", "bad-signature"),
        (format!(r#"{{"lock": {forged}}}"#), "refused", "strong-commit"),
        (commit(1, "b").to_string(), "refused", "one-commit"),
        (commit(1, "a").to_string().replace("\"view\"", "\"epoch\":1,\"view\""), "refused", "adoption"),
        (r#"{"set": "missing.json"}"#.into(), "error", "missing.json"),
        (r#"{"set": "-"}"#.into(), "error", "not a regular file"),
        (json!({"set": crate::common::fixture("validator-v1/set-1.json")}).to_string(), "error", "of chain"),
        (r#"{"handover": {"next": "set-0.json"}}"#.into(), "error", "the epoch after 0"),
        (r#"{"export": {"to": "early.export"}}"#.into(), "refused", "export-after-handover"),
        (r#"{"adopt": {"exports": []}}"#.into(), "error", "no handover"),
        ("x".repeat(MAX_SIGNER_LINE_BYTES + 100), "error", "longer than the limit"),
    ];
    let mut input: Vec<u8> = cases.iter().flat_map(|(line, ..)| [line, "\n"]).collect::<String>().into();
    input.extend(b"\xff\xfe\n");
    // As an editor may save it: a byte-order mark, blank lines, CRLF and no last line end.
    write!(input, "\u{feff}{}\r\n\r\n  \n{}", commit(2, "b"), json!({"lock": genuine})).unwrap();

    let answers = answers(&chain, input);
    assert_eq!(answers.len(), cases.len() + 3);
    for ((_, field, words), answer) in cases.iter().zip(&answers) {
        assert!(answer[field].as_str().is_some_and(|text| text.contains(words)), "no {words:?} in {answer}");
    }
    assert!(answers[cases.len()]["error"].is_string());
    assert_eq!([1, 2].map(|place| &vote(&answers[cases.len() + place])["kind"]), ["commit", "lock"]);
    assert!(!chain.scratch.path("early.export").exists());
}

#[test]
fn a_commit_that_was_locked_just_before_a_kill_is_not_lost_to_the_ledger() {
    let chain = Chain::new(Scheme::MinPk, 1);
    let (signer, mut client) = chain.stream();
    let committed = client.ask(&commit(1, "a"));
    let locked = client.ask(&json!({"lock": vote(&committed)}));
    drop(signer);
    let answers = answers(&chain, lines(&[json!({"learn": vote(&locked)}), result("a", "0x")]));
    assert_eq!(answers[0]["verdict"], "final");
    vote(&answers[1]);
}

/// A limit on the size of files fails a write as a full disk does.
#[test]
fn a_vote_whose_record_cannot_be_written_is_not_released() {
    let chain = Chain::new(Scheme::MinSig, 1);
    let blocks = fs::metadata(chain.scratch.path("v/records.redb")).unwrap().len() / 512 + 400;
    let requests = |task| lines(&Vec::from_iter((1..=6000).map(|index| commit(index, task))));
    chain.scratch.write("requests", requests("a"));
    let script = format!("trap '' XFSZ; ulimit -f {blocks}; cat requests | \"$0\" sign stream {SIGNER}");
    let output = Command::new("sh").args(["-c", &script]).arg(binary()).current_dir(chain.scratch.path("")).output();
    let output = output.unwrap();
    assert_eq!(output.status.code(), Some(2), "{}", String::from_utf8_lossy(&output.stderr));

    let released = output.stdout.iter().filter(|byte| **byte == b'\n').count();
    assert!((1..6000).contains(&released), "{released}");
    let rivals: String = requests("b").split_inclusive('\n').take(released).collect();
    assert!(answers(&chain, rivals).iter().all(|answer| answer["refused"] == "one-commit"));
}

#[test]
#[ignore = "needs strace; .ci/checks/validator.sh runs it"]
fn a_lone_vote_costs_one_sync_and_so_do_many_that_arrive_together() {
    let chain = Chain::new(Scheme::MinPk, 1);
    let mut traced = Command::new("strace");
    traced.args(["-f", "-qq", "-o", "trace", "-e", "trace=fsync,fdatasync,write"]).arg(binary());
    traced.args(format!("sign stream {SIGNER}").split(' ')).current_dir(chain.scratch.path(""));
    let piped = std::process::Stdio::piped;
    let (mut signer, mut client) =
        crate::harness::Process::with_client(traced.stdin(piped()).stdout(piped()).spawn().unwrap());
    client.ask(&json!("ready?"));
    let committed = client.ask(&commit(1, "a"));
    let locked = client.ask(&json!({"lock": vote(&committed)}));
    client.ask(&json!({"learn": vote(&locked)}));
    vote(&client.ask(&result("a", "0x")));
    // Few enough for one atomic write to a pipe.
    let commits = client.ask_all(&Vec::from_iter((2..10).map(|index| commit(index, "b"))));
    client.ask_all(&for_votes("lock", &commits));
    drop(client);
    assert!(signer.0.wait().unwrap().success());

    let trace = chain.scratch.text("trace");
    let before_each_answer: Vec<_> = trace.split("write(1, ").map(|calls| calls.matches("sync(").count()).collect();
    assert_eq!(before_each_answer[1..7], [1; 6], "{trace}");
}
