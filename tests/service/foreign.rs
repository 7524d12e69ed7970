//! A server that follows another protocol's chain from set to set.

use quorate::{
    bls::{SecretKey, Signature},
    protocol::Scheme,
};
use serde_json::{Value, json};

use crate::{
    common::Scratch,
    harness::{Answer, Daemon, LOCAL, Nats, eventually},
    signers::{Group, with},
};

/// One epoch of a chain with its own tag, whose keys all change with the epoch. The last seat has no key.
struct Committee {
    scheme: Scheme,
    epoch: u8,
}

impl Committee {
    fn key(&self, seat: u8) -> SecretKey {
        SecretKey::from_seed([[self.epoch; 16], [seat; 16]].as_flattened().try_into().unwrap()).with_scheme(self.scheme)
    }

    fn json(&self) -> Value {
        let seat = |seat| json!({"pubkey": const_hex::encode(self.key(seat).public_key().to_bytes())});
        json!({
            "chain": "other",
            "epoch": self.epoch,
            "scheme": self.scheme,
            "foreign": {"signers_observe": true, "possession_checked": true, "dst": "tag"},
            "validators": [seat(0), seat(1), seat(2), {"pubkey": null}],
        })
    }

    fn sign(&self, signers: &[u8]) -> Value {
        let votes: Vec<_> = signers.iter().map(|&seat| self.key(seat).sign_with_dst(b"block", b"tag")).collect();
        let signature = const_hex::encode_prefixed(Signature::aggregate(&votes).unwrap().to_bytes());
        json!({"kind": "foreign", "epoch": self.epoch, "message": "626c6f636b", "signers": signers, "signature": signature})
    }

    fn certificate(&self) -> String {
        self.sign(&[0, 1, 2]).to_string()
    }
}

fn chain(scratch: &Scratch, scheme: Scheme) -> [Committee; 3] {
    let chain = [0, 1, 2].map(|epoch| Committee { scheme, epoch });
    scratch.write("set-0.json", chain[0].json().to_string());
    chain
}

fn add(server: &Daemon, set: &Value) -> Answer {
    server.post("/v1/sets", set.to_string())
}

fn drop_before(server: &Daemon, epoch: u8) -> Answer {
    server.connect().ask(&format!("DELETE /v1/sets/before/{epoch}"), LOCAL, [])
}

fn epochs(answer: Answer) -> Vec<Value> {
    answer.is(200).json()["sets"].as_array().unwrap().iter().map(|set| set["epoch"].clone()).collect()
}

const SERVE: &str = "serve --stateless --validators set-0.json";

#[test]
fn a_server_takes_new_sets_and_votes_and_drops_old_ones() {
    for scheme in Scheme::ALL {
        let scratch = Scratch::new();
        let [old, new, _] = chain(&scratch, scheme);
        let server = Daemon::ready(&scratch, SERVE);
        let verdicts = || server.post("/v1/verify", old.certificate() + &new.certificate()).run().verdicts();
        assert_eq!(verdicts(), ["certified", "unknown unknown-epoch"]);
        add(&server, &new.json()).is(201);
        add(&server, &new.json()).is(200);
        assert_eq!(verdicts(), ["certified", "certified"]);

        let [old_aggregate, new_aggregate] = [&old, &new].map(|committee| {
            let votes = Value::from([0, 1, 2].map(|seat| committee.sign(&[seat])));
            let lines = server.post("/v1/votes", votes.to_string()).is(200).objects();
            let path = format!("/v1/certificates/{}", lines[0]["statement"].as_str().unwrap());
            assert_eq!(server.get(&path).is(200).json()["signature"], committee.sign(&[0, 1, 2])["signature"]);
            path
        });

        assert_eq!(epochs(drop_before(&server, 1)), [1]);
        assert_eq!(verdicts(), ["unknown unknown-epoch", "certified"]);
        server.get(&old_aggregate).is(404);
        server.get(&new_aggregate).is(200);
    }
}

#[test]
fn a_set_is_never_replaced_and_must_fit_the_chain() {
    let scratch = Scratch::new();
    let [first, second, third] = chain(&scratch, Scheme::MinSig).map(|committee| committee.json());
    let server = Daemon::ready(&scratch, SERVE);
    add(&server, &with(&second, "/epoch", json!(0))).refuses(409, "never replaced");
    add(&server, &with(&first, "/foreign/signers_observe", json!(false))).refuses(409, "never replaced");
    add(&server, &with(&second, "/chain", json!("another"))).refuses(409, "another");
    add(&server, &Committee { scheme: Scheme::MinPk, epoch: 1 }.json()).refuses(409, "one scheme");
    add(&server, &with(&second, "/validators/0/pubkey", json!("ff".repeat(96)))).refuses(400, "validator 0");
    add(&server, &with(&second, "/foreign/possession_checked", json!(false))).refuses(400, "pop");
    drop_before(&server, 1).refuses(409, "every set");
    assert_eq!(epochs(server.get("/v1/sets")), [0]);

    add(&server, &third).is(201);
    drop_before(&server, 2).is(200);
    assert_eq!(epochs(drop_before(&server, 0)), [2]);
    add(&server, &first).refuses(409, "dropped");
}

#[test]
fn only_a_client_with_the_token_changes_the_sets() {
    let scratch = Scratch::new();
    let [_, next, _] = chain(&scratch, Scheme::MinPk);
    scratch.write("token", "a-token-for-this-test");
    let server = Daemon::ready(&scratch, &format!("{SERVE} --token-file token"));
    add(&server, &next.json()).is(401);
    let bearer = "Authorization: Bearer a-token-for-this-test\r\n";
    server.connect().ask("POST /v1/sets", bearer, next.json().to_string()).is(201);
    drop_before(&server, 1).is(401);
    assert_eq!(epochs(server.connect().ask("GET /v1/sets", bearer, [])), [0, 1]);
}

#[test]
fn native_sets_change_only_by_handover() {
    let scratch = Scratch::new();
    Group::first(&scratch);
    let server = Daemon::ready(&scratch, SERVE);
    add(&server, &Committee { scheme: Scheme::MinPk, epoch: 1 }.json()).refuses(409, "only by handover");
    drop_before(&server, 0).refuses(409, "only by handover");
}

#[test]
#[ignore = "needs nats-server"]
fn workers_and_a_restarted_ledger_follow_the_sets() {
    let scratch = Scratch::new();
    let chain = chain(&scratch, Scheme::MinSig);
    let nats = Nats::start(&scratch, "");
    let start_ledger = || Daemon::ready(&scratch, &format!("{SERVE} {}", nats.member()));
    let start_worker = || Daemon::ready(&scratch, &format!("worker {}", nats.member()));
    let certificates = chain.each_ref().map(Committee::certificate).join("\n");
    let verdicts = || scratch.pipe(&format!("submit --json {} -", nats.client()), &certificates).verdicts();
    let unknown = "unknown unknown-epoch";

    let ledger = start_ledger();
    let worker = start_worker();
    assert_eq!(verdicts(), ["certified", unknown, unknown]);
    add(&ledger, &chain[1].json()).is(201);
    assert_eq!(verdicts(), ["certified", "certified", unknown]);
    add(&ledger, &chain[2].json()).is(201);
    drop_before(&ledger, 2).is(200);
    assert_eq!(verdicts(), [unknown, unknown, "certified"]);
    eventually("the worker's new epoch", || (worker.metric("epoch") == 2.0).then_some(()));

    // The new ledger is given a dropped set, and reads again the verdicts that were made under it.
    drop((ledger, worker));
    let ledger = start_ledger();
    let worker = start_worker();
    assert_eq!(epochs(ledger.get("/v1/sets")), [2]);
    assert_eq!(verdicts(), [unknown, unknown, "certified"]);
    assert_eq!(worker.log().matches("set announced").count(), 1, "dropped sets are not checked");
    add(&ledger, &chain[0].json()).refuses(409, "dropped");
}
