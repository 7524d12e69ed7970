//! The files in `packaging/`: the NATS server's configuration, the alerts and the dashboard.

use std::process::Command;

use crate::{
    common::Scratch,
    harness::{Daemon, Nats},
    plain::Plain,
    signers::{ALL, Group, lines},
};

const CONFIGURATION: &str = include_str!("../../packaging/nats.conf");

/// All that `submit` publishes to.
pub const CLIENT_SUBJECTS: [&str; 4] = [
    "quorate.submitted",
    "$JS.API.STREAM.INFO.quorate-submitted",
    "$JS.API.STREAM.INFO.quorate-reports",
    "$JS.API.STREAM.MSG.GET.quorate-reports",
];

/// Writes a configuration for the scratch folder, with a client's password that looks like a number.
fn install(scratch: &Scratch, configuration: &str) {
    scratch.write("passwords.conf", "CLUSTER_PASSWORD: \"one@1\"\nCLIENT_PASSWORD: \"12345\"\n");
    let mut configuration = configuration.replace("/etc/nats/", "").replace("store_dir", "# store_dir");
    let version = Command::new("nats-server").arg("-v").output().unwrap().stdout;
    // Debian 12's server is too old for this setting, and refuses it.
    if version.starts_with(b"nats-server: v2.9.") {
        configuration = configuration.replace("sync_interval", "# sync_interval");
    }
    scratch.write("nats.conf", configuration);
}

#[test]
fn the_server_is_told_to_sync_before_it_acknowledges() {
    assert!(CONFIGURATION.lines().any(|line| line.trim() == "sync_interval: always"));
}

#[test]
#[ignore = "needs nats-server and openssl"]
fn the_configuration_works_with_passwords_and_tls() {
    let scratch = Scratch::new();
    let task = lines(&Group::first(&scratch).task("T", 1, &ALL));
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    let leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for (name, flags) in [("ca", ""), ("nats", leaf)] {
        let arguments = format!("{request} -subj /CN={name} -keyout {name}.key -out {name}.pem {flags}");
        let made = Command::new("openssl").args(arguments.split_whitespace()).current_dir(scratch.path("")).output();
        assert!(made.unwrap().status.success());
    }
    install(&scratch, CONFIGURATION);
    let nats =
        Nats::start(&scratch, "-c nats.conf --tlsverify --tlscacert ca.pem --tlscert nats.pem --tlskey nats.key");
    let tls = "--nats-ca ca.pem --nats-cert nats.pem --nats-cert-key nats.key";
    let login = |user: &str| format!("--nats tls://{user}@{} {tls}", nats.0.address);
    let member = format!("{} --cluster-key cluster.key", login("cluster:one%401"));
    let ledger = Daemon::ready(&scratch, &format!("serve --validators set-0.json --state state {member}"));
    let _worker = Daemon::ready(&scratch, &format!("worker {member}"));

    scratch.pipe(&format!("submit {} -", login("client:12345")), &task).exits(0);
    let refused = scratch.pipe(&format!("submit {} -", login("client:wrong")), &task).fails_with("cannot connect");
    assert!(!refused.stderr.contains("wrong") && !ledger.log().contains("one%40") && !ledger.log().contains("one@"));
    let without_tls = format!("submit --nats tls://client:12345@{} -", nats.0.address);
    scratch.pipe(&without_tls, &task).fails_with("cannot connect");
}

/// Whether a client that tries to purge and delete streams, itself and through its reply subjects, leaves them whole.
fn streams_survive_a_client(configuration: &str) -> bool {
    let scratch = Scratch::new();
    Group::first(&scratch);
    install(&scratch, configuration);
    let nats = Nats::start(&scratch, "-c nats.conf");
    let member = format!("--nats nats://cluster:one%401@{} --cluster-key cluster.key", nats.0.address);
    let _ledger = Daemon::ready(&scratch, &format!("serve --validators set-0.json --state state {member}"));

    let mut client = Plain::log_in(&nats, "client", "12345");
    client.request("quorate.submitted", b"{}");
    for action in ["PURGE", "DELETE"] {
        for stream in ["submitted", "sets"] {
            let target = format!("$JS.API.STREAM.{action}.quorate-{stream}");
            client.publish(&target, "_INBOX.unread", b"");
            for allowed in CLIENT_SUBJECTS {
                client.publish(allowed, &target, b"");
            }
        }
    }
    client.publish(
        "$JS.API.CONSUMER.CREATE.quorate-reports",
        "_INBOX.unread",
        br#"{"stream_name": "quorate-reports"}"#,
    );
    // The server acts on its own answers a moment after it has given them.
    client.request("quorate.submitted", b"{}");
    std::thread::sleep(std::time::Duration::from_millis(500));

    let mut operator = Plain::log_in(&nats, "cluster", "one@1");
    ["submitted", "sets"].iter().all(|topic| operator.state(topic)["first_seq"] == 1)
        && operator.state("reports")["consumer_count"] == 0
}

#[test]
#[ignore = "needs nats-server"]
fn a_client_cannot_purge_or_delete_a_stream() {
    let (before, rest) = CONFIGURATION.split_once("tls {").unwrap();
    assert!(streams_survive_a_client(&[before, rest.split_once('}').unwrap().1].concat()));

    // The control: the same subjects, allowed by permissions within one account.
    let client = format!("{{user: client, password: \"12345\", permissions {{publish: {CLIENT_SUBJECTS:?}}}}}");
    let one_account = format!("authorization {{users: [{{user: cluster, password: \"one@1\"}}, {client}]}}");
    assert!(!streams_survive_a_client(&one_account));
}

#[test]
fn every_metric_in_the_alerts_and_the_dashboard_is_there_from_the_start() {
    let scratch = Scratch::new();
    Group::first(&scratch);
    let metrics = Daemon::ready(&scratch, "serve --validators set-0.json --stateless").get("/metrics").body;
    let queries =
        [include_str!("../../packaging/prometheus/alerts.yml"), include_str!("../../packaging/grafana/quorate.json")];
    for text in queries {
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let names: Vec<_> = words.filter(|word| word.starts_with("quorate_")).collect();
        assert!(!names.is_empty());
        for name in names {
            assert!(metrics.lines().any(|line| line.split(['{', ' ']).next() == Some(name)), "no {name} in {metrics}");
        }
    }
    for series in [
        "verdicts_total{verdict=\"final\",reason=\"\"}",
        "verdicts_total{verdict=\"rejected\",reason=\"relay-quorum\"}",
        "verdicts_total{verdict=\"conflict\",reason=\"quarantined\"}",
        "votes_total{receipt=\"refused\"}",
        "http_requests_total{route=\"/v1/verify\",status=\"429\"}",
    ] {
        assert!(metrics.contains(&format!("quorate_{series} 0\n")), "no {series} in {metrics}");
    }
}
