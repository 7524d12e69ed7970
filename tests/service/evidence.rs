//! The server keeps what names a culprit, and says who is lazy.

use quorate::protocol::limits::MAX_DOUBLE_VOTES;
use serde_json::{Value, json};

use crate::{
    api::SERVE,
    common::Scratch,
    defaults::witness,
    harness::{Daemon, LOCAL},
    signers::{ALL, Group, lines},
};

fn indices(validators: &Value) -> Vec<u64> {
    validators.as_array().unwrap().iter().map(|validator| validator["index"].as_u64().unwrap()).collect()
}

#[test]
fn a_double_vote_outlives_a_kill_and_shows_everywhere() {
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    let mut server = Daemon::ready(&scratch, SERVE);
    let mut poll = server.connect();
    poll.send("GET /v1/feed?wait=60&double_votes_after=0", LOCAL, []);
    for task in ["T", "U"] {
        server.post("/v1/votes", group.commit(task, 1, &[2]).to_string()).is(200);
    }
    let found = poll.receive().unwrap().json()["double_votes"].take();
    assert_eq!(indices(&found[0]["observed_both"]), [2]);
    assert_eq!(server.metric("equivocations_total"), 1.0);
    server.kill();

    let server = Daemon::ready(&scratch, SERVE);
    for path in ["/v1/feed", "/v1/evidence?epoch=0&index=1", "/v1/evidence?task=T", "/v1/evidence?task=U"] {
        assert_eq!(server.get(path).json()["double_votes"], found, "{path}");
    }
    assert!(server.get("/v1/feed?double_votes_after=1").json()["double_votes"].is_null());
    assert_eq!(server.get("/v1/evidence?epoch=0&index=2").json()["double_votes"], json!([]));
    assert!(
        scratch
            .run("feed --state state")
            .exits(0)
            .stdout
            .contains("validator 2 observed two rival commits at epoch 0 index 1")
    );
    assert_eq!(scratch.run("feed --state state --json").exits(0).stdout, "");
    let line: Value = serde_json::from_str(&scratch.run("feed --state state --json --double-votes").stdout).unwrap();
    assert_eq!(line["double_vote"], found[0]);

    assert!(scratch.run("explain --state state --export proof").exits(0).stdout.contains("  validator 2, weight 1"));
    for source in ["--state state", "--validators set-0.json proof"] {
        let audit: Value = serde_json::from_str(&scratch.run(&format!("audit --json {source}")).stdout).unwrap();
        assert_eq!(indices(&audit["culprits"]), [2], "{source}");
    }
}

#[test]
fn a_vote_is_compared_with_what_was_strong_before_a_restart() {
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    let task = group.task("T", 1, &[0, 1, 2]);
    let answers = Daemon::ready(&scratch, SERVE).post("/v1/votes", lines(&task)).objects();

    let server = Daemon::ready(&scratch, SERVE);
    let path = format!("/v1/certificates/{}", answers[2]["statement"].as_str().unwrap());
    let served = server.get(&path).is(200);
    assert_eq!(served.json()["signature"], task[2]["signature"]);
    scratch.pipe("verify --stateless --validators set-0.json -", served.body).exits(0);
    // A straggler's vote does not hide the strong certificate.
    server.post("/v1/votes", group.task("T", 1, &[3])[2].to_string()).is(200);
    assert_eq!(server.get(&path).json()["signature"], task[2]["signature"]);

    let [.., rival] = group.task_with_output("T", 1, b"other", &[1]);
    server.post("/v1/votes", rival.to_string()).is(200);
    assert_eq!(server.metric("equivocations_total"), 1.0);
    let evidence = server.get("/v1/evidence?task=T");
    let double_vote = evidence.json()["double_votes"][0].take();
    assert_eq!(indices(&double_vote["observed_both"]), [1]);
    assert_eq!(double_vote["witness_withheld"], true);
    assert_eq!(double_vote["first"]["witness"], task[2]["witness"]);

    let commands = ["explain --json --export proof", "explain", "feed --json --double-votes", "audit --json"];
    let runs = commands.map(|command| scratch.run(&format!("{command} --state state")));
    let shown = runs.map(|run| run.stdout + &run.stderr).concat() + &scratch.text("proof") + &evidence.body;
    assert!(!shown.contains(witness(&rival)));
    scratch.run("explain --state state --reveal-witnesses --export whole").exits(0);
    assert!(scratch.run("audit --validators set-0.json whole").stdout.contains("validator 1 observed both"));
}

#[test]
fn one_validator_can_make_the_server_store_and_print_only_so_much() {
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    let flood = |from: u64| {
        let votes = (from..from + 12).flat_map(|index| ["T", "U", "V"].map(|task| group.commit(task, index, &[3])));
        lines(&Vec::from_iter(votes))
    };
    let proofs = |answers: Vec<Value>| answers.iter().filter(|line| !line["equivocations"].is_null()).count();
    assert_eq!(proofs(Daemon::ready(&scratch, SERVE).post("/v1/votes", flood(1)).objects()), MAX_DOUBLE_VOTES);
    let run = scratch.pipe("aggregate --validators set-0.json -", flood(1));
    assert_eq!(run.stderr.matches("equivocation:").count(), MAX_DOUBLE_VOTES);

    let journal = scratch.read("state/journal");
    let server = Daemon::ready(&scratch, SERVE);
    server.post("/v1/votes", flood(20)).is(200);
    assert_eq!(scratch.read("state/journal"), journal);
    server.post("/v1/votes", lines(&["T", "U"].map(|task| group.commit(task, 1, &[0])))).is(200);
    let stored = server.get("/v1/feed").json()["double_votes"].take();
    assert_eq!(indices(&stored[MAX_DOUBLE_VOTES]["observed_both"]), [0], "the flood hides nobody else");
}

#[test]
fn votes_show_who_is_lazy_and_raise_the_alert_on_relays() {
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    let mut server = Daemon::ready(&scratch, SERVE);
    let vote = |vote: Value| server.post("/v1/votes", vote.to_string()).is(200);
    let first = vote(group.commit("T", 1, &[0]));
    assert!(first.body.starts_with("{\"accepted\":true,\"receipt\":\"counted\""), "{first:?}");
    vote(group.relayed_commit("T", 1, 1));
    assert_eq!(server.metric("verdicts_total"), 0.0);
    vote(group.relayed_commit("T", 1, 2));
    vote(group.relayed_commit("T", 1, 3));
    assert_eq!(server.metric("verdicts_total{verdict=\"rejected\",reason=\"relay-quorum\"}"), 1.0);
    assert_eq!(server.metric("votes_total{receipt=\"counted\"}"), 4.0);

    // Validator 1 votes after the certificate is stored, and a statement that no quorum signed does not count.
    for seat in [0, 2, 3, 1] {
        vote(group.commit("U", 2, &[seat]));
    }
    vote(group.commit("junk", 9, &[3]));
    server.post("/v1/verify", group.commit("V", 3, &[0, 1, 2]).to_string()).is(200);
    let rows = |report: Value| {
        let row = |row: &Value| ["index", "observed", "relayed", "absent"].map(|field| row[field].as_u64().unwrap());
        report["validators"].as_array().unwrap().iter().map(row).collect::<Vec<_>>()
    };
    assert_eq!(rows(server.get("/v1/validators").json()), [[3, 1, 1, 1], [1, 2, 1, 0], [2, 2, 1, 0], [0, 3, 0, 0]]);
    assert_eq!(server.get("/v1/validators?limit=1").json()["more_validators"], true);
    server.get("/v1/validators?epoch=1").refuses(404, "no set");

    server.kill();
    let server = Daemon::ready(&scratch, SERVE);
    server.post("/v1/verify", group.commit("W", 4, &ALL).to_string()).is(200);
    assert_eq!(rows(server.get("/v1/validators?statements=2&limit=1").json()), [[3, 1, 0, 1]]);
}

#[test]
fn explain_and_audit_name_those_who_appear_only_in_later_certificates() {
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    let [first, later] = [[0, 1, 2], [1, 2, 3]].map(|observers| group.commit("T", 1, &observers));
    let rival = group.commit("U", 1, &[1, 2, 3]);
    let vote = group.commit("T", 1, &[3]);
    let named = |source: &str| {
        let run = scratch.run(&format!("explain --json --export proof --force {source}")).exits(3);
        let story: Value = serde_json::from_str(&run.stdout).unwrap();
        let audit: Value =
            serde_json::from_str(&scratch.run("audit --json --validators set-0.json proof").stdout).unwrap();
        assert_eq!(
            indices(&audit["culprits"]),
            indices(&story["findings"][0]["observed_both"]),
            "the export proves it"
        );
        indices(&audit["culprits"])
    };
    for (number, order) in
        [[&first, &later, &rival], [&first, &rival, &later], [&rival, &first, &vote]].iter().enumerate()
    {
        scratch.write("all.jsonl", lines(order.iter().copied()));
        scratch.run(&format!("verify --validators set-0.json --state state-{number} all.jsonl")).exits(3);
        assert_eq!(named(&format!("--state state-{number}")), [1, 2, 3]);
    }
    scratch.write("all.jsonl", lines([&vote, &first, &rival]));
    assert_eq!(named("--validators set-0.json all.jsonl"), [1, 2, 3]);
}
