//! NATS as it is run in production: with accounts signed by an operator, and on three servers.

use std::{net::TcpListener, process::Command};

use data_encoding::BASE64URL_NOPAD;
use nkeys::KeyPair;
use serde_json::{Value, json};

use crate::{
    common::Scratch,
    harness::{Daemon, Nats, eventually},
    shipped::CLIENT_SUBJECTS,
    signers::{ALL, Group, lines},
};

/// A NATS JWT about `subject`, as `nsc` would issue it.
fn jwt(issuer: &KeyPair, subject: &KeyPair, mut claims: Value) -> String {
    claims["version"] = json!(2);
    let claims = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "nats": claims});
    let parts = [json!({"typ": "JWT", "alg": "ed25519-nkey"}), claims];
    let signed = parts.map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes())).join(".");
    format!("{signed}.{}", BASE64URL_NOPAD.encode(&issuer.sign(signed.as_bytes()).unwrap()))
}

/// The credentials file of a new user of `account`.
fn credentials(account: &KeyPair, publish: &[&str], subscribe: &[&str]) -> String {
    let (user, allow) = (KeyPair::new_user(), |subjects| json!({"allow": subjects}));
    let claims =
        json!({"type": "user", "subs": -1, "data": -1, "payload": -1, "pub": allow(publish), "sub": allow(subscribe)});
    let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
    block("NATS USER JWT", jwt(account, &user, claims)) + &block("USER NKEY SEED", user.seed().unwrap())
}

#[test]
#[ignore = "needs nats-server"]
fn credentials_files_admit_the_users_of_an_operators_account() {
    let scratch = Scratch::new();
    let task = lines(&Group::first(&scratch).task("T", 1, &ALL));
    let (operator, [system, account, stranger]) = (KeyPair::new_operator(), [(); 3].map(|()| KeyPair::new_account()));
    // The account may store on disk, and not in memory.
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "disk_storage": -1, "streams": 4});
    let preloaded = [(&system, json!({})), (&account, limits)].map(|(key, limits)| {
        format!("{}: {:?}\n", key.public_key(), jwt(&operator, key, json!({"type": "account", "limits": limits})))
    });
    let (root, system) = (jwt(&operator, &operator, json!({"type": "operator"})), system.public_key());
    let resolver = format!("resolver: MEMORY\nresolver_preload {{\n{}}}", preloaded.concat());
    scratch.write("nats.conf", format!("operator: {root:?}\nsystem_account: {system}\n{resolver}"));
    scratch.write("member.creds", credentials(&account, &[">"], &[">"]));
    let client = credentials(&account, &CLIENT_SUBJECTS, &["_INBOX.>"]);
    scratch.write("client.creds", &client);
    scratch.write("windows.creds", format!("\u{feff}{}", client.trim_end().replace('\n', "\r\n")));
    scratch.write("stranger.creds", credentials(&stranger, &[">"], &[">"]));

    let mut nats = Nats::start(&scratch, "-c nats.conf");
    let member = format!("{} --nats-creds member.creds", nats.member());
    let ledger = Daemon::ready(&scratch, &format!("serve --validators set-0.json --state state {member}"));
    let _worker = Daemon::ready(&scratch, &format!("worker {member}"));
    let address = nats.client();
    let submit = |flags| scratch.pipe(&format!("submit --json {address} {flags} -"), &task);
    assert_eq!(submit("--nats-creds client.creds").exits(0).verdicts(), ["final"; 3]);
    nats.crash(&scratch);
    assert_eq!(submit("--nats-creds windows.creds").exits(0).verdicts(), ["final"; 3]);
    submit("").fails_with("authorization");
    submit("--nats-creds stranger.creds").fails_with("authorization");
    submit("--nats-creds set-0.json").fails_with("cannot use set-0.json");
    assert!(!ledger.log().contains("eyJ"), "the log shows a JWT");
}

#[test]
#[ignore = "needs nats-server"]
fn replicated_streams_outlive_the_loss_of_any_one_server() {
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    let routes = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let routes = routes.map(|free| format!("nats://{}", free.local_addr().unwrap()));
    // A report that fills a message is larger than this once the server has wrapped it for `submit`.
    scratch.write("small.conf", "max_payload: 1300");
    let mut servers = [0, 1, 2].map(|at| {
        let cluster = format!("--cluster_name three --cluster {} --routes {}", routes[at], routes.join(","));
        Nats::start(&scratch, &format!("-c small.conf -sd nats-{at} -n nats-{at} {cluster}"))
    });
    let client = format!("--nats {}", servers.each_ref().map(|it| format!("nats://{}", it.0.address)).join(","));
    let member = format!("{client} --cluster-key cluster.key");
    // The servers have yet to elect a leader.
    let _worker = Daemon::listening(&scratch, &format!("worker {member}"));
    let ledger = |state| {
        Daemon::ready(&scratch, &format!("serve --validators set-0.json --state {state} --nats-replicas 3 {member}"))
    };
    let (primary, mut all) = (ledger("state"), String::new());
    let mut submit = |index: u64| {
        let task = lines(&group.task(&index.to_string(), index, &ALL));
        assert_eq!(scratch.pipe(&format!("submit --json {client} -"), &task).exits(0).verdicts(), ["final"; 3]);
        all += &task;
    };
    submit(9);
    for (server, index) in servers.iter_mut().zip(1..) {
        server.0.kill();
        submit(index);
        server.crash(&scratch);
        submit(10 + index);
    }
    scratch.pipe("verify --validators set-0.json --state unbroken -", all).exits(0);
    let expected = scratch.run("feed --json --state unbroken").stdout;
    let expected: Vec<Value> = expected.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for ledger in [primary, ledger("standby")] {
        eventually("the same feed", || (ledger.get("/v1/feed").json()["changes"] == json!(expected)).then_some(()));
    }
}

#[test]
#[ignore = "needs systemd-analyze"]
fn systemd_accepts_the_units() {
    let scratch = Scratch::new();
    let units =
        [include_str!("../../packaging/quorate.service"), include_str!("../../packaging/quorate-worker.service")];
    for unit in units {
        scratch
            .write("unit.service", unit.replace("/usr/local/bin/quorate", crate::common::binary().to_str().unwrap()));
        let checked = Command::new("systemd-analyze").arg("verify").arg(scratch.path("unit.service")).output().unwrap();
        // A misspelt setting is only a warning.
        let warnings = String::from_utf8_lossy(&checked.stderr);
        assert!(checked.status.success() && !warnings.contains("unit.service"), "{warnings}");
    }
}
