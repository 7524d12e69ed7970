//! HTTP and NATS must give the verdicts of the command line: on the conformance cases, and on inputs that other
//! verifiers have got wrong.

use std::{collections::BTreeMap, fs, path::PathBuf};

use quorate::protocol::Line;
use serde_json::{Value, json};

use crate::{
    common::{Run, Scratch},
    harness::{Daemon, Nats},
    signers::{ALL, Group, lines, with},
};

/// A ledger, and a way to get certificates to it.
struct Entrance<'a> {
    scratch: &'a Scratch,
    server: Daemon,
    /// The worker, and the flags of `submit`.
    cluster: Option<(Daemon, String)>,
}

impl<'a> Entrance<'a> {
    fn open(scratch: &'a Scratch, flags: &str, nats: Option<(&Nats, &str)>) -> Self {
        let Some((nats, prefix)) = nats else {
            return Self { scratch, server: Daemon::ready(scratch, &format!("serve {flags}")), cluster: None };
        };
        let [member, client] = [nats.member(), nats.client()].map(|flags| format!("{flags} --nats-prefix {prefix}"));
        let server = Daemon::ready(scratch, &format!("serve {flags} {member}"));
        Self {
            scratch,
            server,
            cluster: Some((Daemon::ready(scratch, &format!("worker --set-wait 0 {member}")), client)),
        }
    }

    fn send(&self, certificates: impl AsRef<[u8]>) -> Run {
        match &self.cluster {
            Some((_, flags)) => self.scratch.pipe(&format!("submit --json {flags} -"), certificates),
            None => self.server.post("/v1/verify", certificates).run(),
        }
    }
}

/// The first and the last line for each `seq`. A malformed record's detail names its file, so that is left out.
fn essence(run: &Run) -> Vec<(Line, Line)> {
    let mut found = BTreeMap::new();
    for mut line in run.lines() {
        line.detail = line.detail.filter(|_| line.kind.is_some());
        let (_, last) = found.entry(line.seq).or_insert((line.clone(), line.clone()));
        *last = line;
    }
    found.into_values().collect()
}

fn conformance(scratch: &Scratch, nats: Option<&Nats>) {
    let shared = PathBuf::from(std::env::var_os("QUORATE_SHARED").unwrap());
    let cases = ["conformance/cases", "data/aptos"].into_iter().flat_map(|at| fs::read_dir(shared.join(at)).unwrap());
    let mut compared = 0;
    for (case, number) in cases.map(|case| case.unwrap().path()).zip(0..) {
        std::os::unix::fs::symlink(&case, scratch.path(&format!("case-{number}"))).unwrap();
        let files = fs::read_dir(&case).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
        let sets = files.filter(|name| name.starts_with("set-"));
        let sets: String = sets.map(|name| format!(" --validators case-{number}/{name}")).collect();
        for (mode, tag) in [("", "ledger"), ("--stateless", "stateless")] {
            let (flags, prefix) = (format!("{sets} {mode}"), format!("{tag}-{number}"));
            let expected = scratch.run(&format!("verify --json {flags} case-{number}/certificates.jsonl"));
            // Another protocol's sets get no ledger.
            let keeps_ledger = mode.is_empty() && !expected.stdout.contains("\"kind\":\"foreign\"");
            let keeping = if keeps_ledger { format!("--state {prefix}") } else { "--stateless".into() };
            let flags = format!("{sets} {keeping}");
            if expected.status == 2 {
                let cluster = nats.map_or(String::new(), Nats::member);
                scratch.run(&format!("serve --listen 127.0.0.1:0 {flags} {cluster}")).fails_with("error: ");
            } else {
                let entrance = Entrance::open(scratch, &flags, nats.map(|nats| (nats, &prefix[..])));
                let found = entrance.send(fs::read(case.join("certificates.jsonl")).unwrap());
                assert_eq!(essence(&found), essence(&expected), "{} {mode}: {}", case.display(), found.stderr);
                assert!(nats.is_none() || found.status == expected.status, "{}: {found:?}", case.display());
            }
            compared += 1;
        }
    }
    assert!(compared >= 2 * 42);
}

#[test]
#[ignore = "needs the cases in $QUORATE_SHARED"]
fn conformance_over_http() {
    conformance(&Scratch::new(), None);
}

#[test]
#[ignore = "needs nats-server, and the cases in $QUORATE_SHARED"]
fn conformance_over_nats() {
    let scratch = Scratch::new();
    conformance(&scratch, Some(&Nats::start(&scratch, "")));
}

fn known_faults(scratch: &Scratch, nats: Option<&Nats>) {
    const HEAVY: u64 = (1 << 53) + 1;
    let (old, new) = (Group::first(scratch), Group::new(1, [HEAVY, 1, 1, 1]));
    let entrance = Entrance::open(scratch, "--validators set-0.json --state state", nats.map(|nats| (nats, "faults")));
    let send = |certificates: &[Value]| entrance.send(lines(certificates));
    let add = |set: &Value| entrance.server.post("/v1/sets", set.to_string());
    let (commit, later) = (old.commit("T", 1, &[0, 1, 2]), new.commit("U", 1, &[0]));

    // A set gets in only after its handover, and only with every proof, which the handover does not sign.
    add(&new.json()).refuses(409, "no final handover");
    assert_eq!(send(&[later.clone(), old.hand_over(&new)]).verdicts(), ["unknown unknown-epoch", "final"]);
    let borrowed = new.json()["validators"][0]["pop"].clone();
    add(&with(&new.json(), "/validators/2/pop", borrowed)).refuses(400, "validator 2");
    let mut foreign = with(&new.json(), "/validators/2/pop", Value::Null);
    add(&foreign).refuses(400, "pop");
    foreign["foreign"] = json!({"signers_observe": true, "possession_checked": true});
    assert!(matches!(add(&foreign).status, 400 | 409));
    add(&with(&new.json(), "/validators/0/weight", json!(HEAVY - 1))).refuses(409, "no final handover");
    add(&with(&new.json(), "/validators/0/weight", json!(HEAVY))).is(201);
    add(&new.json()).is(200);

    // The two epochs hold the same keys in another order. Each change is offered after the original was accepted.
    let mixed = [
        commit.clone(),
        later.clone(),
        with(&commit, "/epoch", json!(1)),
        with(&later, "/epoch", json!(0)),
        with(&commit, "/observers", json!([0, 1, 3])),
        with(&commit, "/assignee", json!("R1")),
        with(&commit, "/signature", later["signature"].clone()),
        old.commit("V", 2, &[0, 1, 1]),
    ];
    let expected =
        [&["pending awaiting-lock"; 2][..], &["invalid bad-signature"; 5], &["invalid bad-signers"]].concat();
    assert_eq!(send(&mixed[..2]).verdicts(), expected[..2]);
    for _ in 0..2 {
        let run = send(&mixed);
        assert_eq!(run.verdicts(), expected);
        assert_eq!(run.lines()[1].closure, Some(HEAVY));
    }
    assert_eq!(send(&new.task("U", 1, &ALL)).verdicts(), ["final"; 3]);
}

#[test]
fn known_faults_over_http() {
    known_faults(&Scratch::new(), None);
}

#[test]
#[ignore = "needs nats-server"]
fn known_faults_over_nats() {
    let scratch = Scratch::new();
    known_faults(&scratch, Some(&Nats::start(&scratch, "")));
}

fn old_epochs_among_current(scratch: &Scratch, nats: Option<&Nats>) {
    scratch.run("generate --to . --validators 8 --epochs 101 --certificates 808 --invalid 0.02").exits(0);
    let ordered = scratch.text("certificates.jsonl");
    let ordered: Vec<_> = ordered.split_inclusive('\n').collect();
    let mixed: String = (0..ordered.len()).map(|at| ordered[at * 37 % ordered.len()]).collect();
    let sets: String = (0..101).map(|epoch| format!(" --validators set-{epoch}.json")).collect();
    let expected = scratch.pipe(&format!("verify --json {sets} -"), &mixed).exits(1);
    assert!(expected.verdicts().iter().filter(|verdict| *verdict == "final").count() > 600);
    let entrance = Entrance::open(scratch, &format!("{sets} --state state"), nats.map(|nats| (nats, "epochs")));
    assert_eq!(essence(&entrance.send(mixed)), essence(&expected));
}

#[test]
fn old_epochs_among_current_over_http() {
    old_epochs_among_current(&Scratch::new(), None);
}

#[test]
#[ignore = "needs nats-server"]
fn old_epochs_among_current_over_nats() {
    let scratch = Scratch::new();
    old_epochs_among_current(&scratch, Some(&Nats::start(&scratch, "")));
}
