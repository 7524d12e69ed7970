//! What each endpoint answers.

use serde_json::{Value, json};

use crate::{
    common::{Run, Scratch},
    harness::{Daemon, LOCAL},
    signers::{ALL, Group, lines, with},
};

pub const SERVE: &str = "serve --validators set-0.json --threads 2 --state state";

#[test]
fn a_body_in_any_form_gets_the_lines_of_the_command() {
    let scratch = Scratch::new();
    let task = Group::first(&scratch).task("T", 1, &ALL);
    scratch.write("all.jsonl", lines(task.iter().rev().chain([&with(&task[0], "/view", json!(1))])));
    scratch.run("convert all.jsonl --to all.bin").exits(0);
    let saved = format!("\u{feff}{:#}", json!([task[2], task[1], task[0], with(&task[0], "/view", json!(1))]));
    for mode in ["", "--stateless"] {
        let expected = scratch.run(&format!("verify --json --validators set-0.json {mode} all.jsonl")).exits(1);
        let bodies = [scratch.read("all.jsonl"), scratch.read("all.bin"), saved.replace('\n', "\r\n").into()];
        for (number, body) in bodies.into_iter().enumerate() {
            let keeping = if mode.is_empty() { format!("--state state-{number}") } else { mode.into() };
            let server = Daemon::ready(&scratch, &format!("serve --validators set-0.json {keeping}"));
            assert_eq!(server.post("/v1/verify", body).is(200).body, expected.stdout);
        }
    }
}

#[test]
fn an_unreadable_body_changes_nothing() {
    let scratch = Scratch::new();
    scratch.write("all.jsonl", lines(&Group::first(&scratch).task("T", 1, &ALL)));
    scratch.run("convert all.jsonl --to all.bin").exits(0);
    scratch.run("convert set-0.json --to set.bin").exits(0);
    let (server, archive) = (Daemon::ready(&scratch, SERVE), scratch.read("all.bin"));
    server.post("/v1/verify", &archive[..archive.len() - 5]).refuses(400, "cut short");
    server.post("/v1/verify", "\n").refuses(400, "no certificates");
    server.post("/v1/verify", scratch.read("set.bin")).refuses(400, "validator set");
    server.post("/v1/sets", scratch.read("set.bin")).is(400);
    server.get("/v1/verify").refuses(405, "method");
    server.get("/v2").refuses(404, "/openapi.json");
    server.get("/v1/feed?cursor=1").refuses(400, "after");
    server.get("/v1/feed?after=1&wait=60").refuses(400, "past the end");
    assert_eq!(server.get("/v1/feed").json(), json!({"changes": [], "cursor": 0}));
}

#[test]
fn a_verdict_outlives_a_kill_and_a_conflict_has_evidence() {
    let scratch = Scratch::new();
    let (group, name, path) = (Group::first(&scratch), "a/b <i>\u{1b}é?", "a%2Fb%20%3Ci%3E%1B%C3%A9%3F");
    let mut server = Daemon::ready(&scratch, SERVE);
    assert_eq!(server.get(&format!("/v1/tasks/{path}")).json()["status"], "unknown");
    assert_eq!(server.post("/v1/verify", lines(&group.task(name, 1, &ALL))).run().verdicts(), ["final"; 3]);
    server.kill();

    let server = Daemon::ready(&scratch, "serve --state state");
    let task = server.get(&format!("/v1/tasks/{path}")).json();
    assert_eq!((&task["task"], &task["status"]), (&json!(name), &json!("final")));
    let mut poll = server.connect();
    poll.send(&format!("GET /v1/feed?after={}&wait=60&limit=1", task["cursor"]), LOCAL, []);
    let rival = server.post("/v1/verify", group.commit("U", 1, &[0, 1, 2]).to_string()).run();
    assert_eq!(rival.verdicts(), ["conflict equivocation"]);
    let page = poll.receive().unwrap().json();
    assert_eq!((&page["changes"][0]["was"], &page["changes"][0]["verdict"]), (&json!("final"), &json!("conflict")));
    assert_eq!(page["cursor"], task["cursor"].as_u64().unwrap() + 1);

    server.get("/readyz").is(200);
    assert_eq!(server.metric("conflicts_total"), 4.0);
    assert_eq!(server.metric("verdicts_total{verdict=\"conflict\",reason=\"equivocation\"}"), 1.0);
    assert!(!server.get("/metrics").body.contains("%3Ci"));
    let evidence = server.get("/v1/evidence?epoch=0&index=1").json();
    assert_eq!(evidence["findings"][0]["weight"], 3);
    assert_eq!(server.get(&format!("/v1/evidence?task={path}")).json()["findings"], evidence["findings"]);
    scratch.pipe("verify --validators set-0.json -", evidence["certificates"].to_string()).exits(3);
}

#[test]
fn votes_become_a_certificate_and_reach_the_ledger() {
    let scratch = Scratch::new();
    let (group, server) = (Group::first(&scratch), Daemon::ready(&scratch, SERVE));
    let [first, second, third] = [0, 1, 2].map(|seat| group.task("T", 1, &[seat]));
    let forged = with(&first[0], "/observers", json!([3]));
    let answer = server.post("/v1/votes", lines([&first[0], &forged, &second[0], &first[0]])).objects();
    assert_eq!(
        answer.iter().map(|line| &line["receipt"]).collect::<Vec<_>>(),
        ["counted", "refused", "counted", "repeat"]
    );
    assert_eq!(answer[0]["best"], json!({"closure": 2, "frontier": 2, "verdict": "partial", "reason": "no-quorum"}));
    assert!(answer[1]["best"].is_null());
    assert_eq!(server.get("/v1/tasks/T").json()["status"], "unknown");

    let rest = server.post("/v1/votes", lines([first, second, third].as_flattened())).objects();
    assert!(rest.iter().all(|line| line["best"]["verdict"] == "certified"));
    assert_eq!(server.get("/v1/tasks/T").json()["status"], "final");
    let best = server.get(&format!("/v1/certificates/{}", answer[0]["statement"].as_str().unwrap())).body;
    let run = scratch.pipe("verify --json --stateless --validators set-0.json -", best).exits(0);
    assert_eq!(run.lines()[0].closure, Some(3));
    server.get(&format!("/v1/certificates/{}", group.digest)).refuses(404, "no votes");

    let rival = server.post("/v1/votes", group.commit("U", 1, &[1]).to_string()).json();
    assert_eq!(rival["equivocations"][0]["validators"], json!([1]));
}

#[test]
fn a_good_vote_is_verified_once_and_an_altered_copy_never_passes_for_it() {
    let scratch = Scratch::new();
    let (group, server) = (Group::first(&scratch), Daemon::ready(&scratch, SERVE));
    let ([.., vote], [.., partial]) = (group.task("T", 1, &[0]), group.task("T", 1, &[1, 2]));
    let post = |votes: &[&Value]| server.post("/v1/votes", lines(votes.iter().copied())).objects();
    let first = post(&[&vote, &partial, &vote]);
    assert_eq!(first.iter().map(|line| &line["receipt"]).collect::<Vec<_>>(), ["counted", "counted", "repeat"]);
    let again = first.iter().map(|line| with(line, "/receipt", json!("repeat")));
    assert_eq!(post(&[&vote, &partial, &vote]), again.collect::<Vec<_>>());
    assert_eq!(server.metric("batch_size_sum"), 3.0, "only the first request reaches the engine");

    let changes = [("/observers", json!([3])), ("/index", json!(2)), ("/witness", json!("00".repeat(32)))];
    for (field, value) in changes.into_iter().chain([("/signature", partial["signature"].clone())]) {
        assert_eq!(post(&[&vote, &with(&vote, field, value)])[1]["receipt"], "refused", "{field}");
    }
}

#[test]
fn concurrent_requests_share_batches_and_keep_their_own_verdicts() {
    let scratch = Scratch::new();
    let (good, server) = (Group::first(&scratch).commit("T", 1, &ALL), Daemon::ready(&scratch, SERVE));
    let (bad, mut clients) = (with(&good, "/index", json!(2)), Vec::from_iter((0..96).map(|_| server.connect())));
    for (at, client) in clients.iter_mut().enumerate() {
        client.send("POST /v1/verify", LOCAL, lines([[&good, &bad], [&bad, &good]][at % 2]));
    }
    for (at, client) in clients.iter_mut().enumerate() {
        let mut expected = ["pending awaiting-lock", "invalid bad-signature"];
        expected.rotate_left(at % 2);
        assert_eq!(client.receive().unwrap().run().verdicts(), expected);
    }
    assert_eq!(server.metric("batch_size_sum"), 192.0);
    assert!(server.metric("batch_size_count") < 96.0);
}

#[test]
fn flags_come_from_the_environment_and_a_refused_set_stops_the_server() {
    let scratch = Scratch::new();
    scratch.write(
        "bad.json",
        with(&Group::first(&scratch).json(), "/validators/1/pop", json!("00".repeat(96))).to_string(),
    );
    let mut command = scratch.command("serve");
    command.env("QUORATE_STATELESS", "true");
    command.env("QUORATE_VALIDATORS", "bad.json").env("QUORATE_LISTEN", "localhost:0");
    Run::of(&mut command, b"").fails_with("validator 1");
}
