//! Who is let in, how much they may send, and how the server starts and stops.

use std::{io::Read, process::Command};

use quorate::protocol::limits::{MAX_REQUEST_BYTES, MAX_REQUEST_CERTIFICATES};
use serde_json::json;

use crate::{
    api::SERVE,
    common::Scratch,
    harness::{Daemon, LOCAL, eventually},
    signers::{ALL, Group, lines, with},
};

#[test]
fn another_address_needs_a_token() {
    let (scratch, token) = (Scratch::new(), "0123456789abcdef");
    Group::first(&scratch);
    scratch.run(&format!("{SERVE} --listen 0.0.0.0:0")).fails_with("needs a token");
    scratch.write("token", "\n");
    scratch.run(&format!("{SERVE} --token-file token")).fails_with("at least 16");
    scratch.write("token", format!("\u{feff}{token}\r\n"));
    let server = Daemon::ready(&scratch, &format!("{SERVE} --token-file token"));
    let ask = |target, token: &str| {
        server.connect().ask(target, &format!("Host: quorate.internal\r\nAuthorization: bearer {token}\r\n"), "{}")
    };
    for target in ["POST /v1/verify", "POST /v1/votes", "GET /v1/feed", "POST /v1/tasks/T", "GET /metrics"] {
        server.connect().ask(target, LOCAL, "{}").is(401);
        ask(target, &token[1..]).is(401);
        ask(target, token).is(200);
    }
    server.get("/healthz").is(200);
    server.get("/readyz").is(200);
    assert!(!server.log().contains(&token[1..]));
}

#[test]
fn a_web_page_can_neither_post_nor_read() {
    let scratch = Scratch::new();
    let (body, server) = (lines(&Group::first(&scratch).task("T", 1, &ALL)), Daemon::ready(&scratch, SERVE));
    for origin in ["null", "http://localhost:3000"] {
        let headers = format!("{LOCAL}Origin: {origin}\r\nContent-Type: text/plain\r\n");
        server.connect().ask("POST /v1/verify", &headers, &body).refuses(403, "web pages");
    }
    server.connect().ask("GET /v1/feed", "Host: localhost.example:8700\r\n", []).refuses(403, "host names");
    assert_eq!(server.connect().ask("GET /v1/feed", "Host: [::1]:8700\r\n", []).is(200).json()["cursor"], 0);
}

#[test]
fn a_body_past_a_limit_is_refused() {
    let scratch = Scratch::new();
    Group::first(&scratch);
    let server = Daemon::ready(&scratch, SERVE);
    let mut declared = server.connect();
    declared.write(format!("POST /v1/verify HTTP/1.1\r\n{LOCAL}Content-Length: {}\r\n\r\n", 1u64 << 50));
    declared.receive().unwrap().refuses(413, "bytes");
    // A client that sends everything before it listens still gets its answer.
    server.post("/v1/verify", vec![b' '; MAX_REQUEST_BYTES + 1]).refuses(413, "bytes");
    let mut chunked = server.connect();
    chunked.write(format!("POST /v1/votes HTTP/1.1\r\n{LOCAL}Transfer-Encoding: chunked\r\n\r\n"));
    (0..=MAX_REQUEST_BYTES >> 20).for_each(|_| chunked.write(format!("100000\r\n{}\r\n", " ".repeat(1 << 20))));
    chunked.receive().unwrap().refuses(413, "bytes");
    server.post("/v1/verify", "{}\n".repeat(MAX_REQUEST_CERTIFICATES + 1)).refuses(413, "certificates");
    server.connect().ask("POST /v1/verify", "Content-Encoding: gzip\r\n", "{}").is(415);
    assert_eq!(server.post("/v1/verify", "[".repeat(1 << 20) + "\n{}").run().verdicts(), ["invalid malformed"; 2]);
}

#[test]
fn connections_past_the_limit_get_health_checks_and_429() {
    let scratch = Scratch::new();
    Group::first(&scratch);
    let (server, mut held) = (Daemon::ready(&scratch, &format!("{SERVE} --max-connections 2")), Vec::new());
    for mut client in [server.connect(), server.connect()] {
        client.ask("GET /v1/sets", LOCAL, []).is(200);
        held.push(client);
    }
    assert!(server.post("/v1/verify", " ".repeat(32 << 20)).is(429).head.contains("retry-after: 1"));
    server.get("/healthz").is(200);
    held.pop();
    eventually("a free seat", || (server.post("/v1/verify", "{}").status == 200).then_some(()));
}

#[test]
fn a_huge_request_of_forgeries_does_not_keep_small_ones_waiting() {
    let scratch = Scratch::new();
    let good = Group::first(&scratch).commit("T", 1, &ALL);
    let forgeries: Vec<_> = (2..50_002).map(|index| with(&good, "/index", json!(index))).collect();
    let server = Daemon::ready(&scratch, &format!("{SERVE} --queue 100"));
    let mut huge = server.connect();
    huge.send("POST /v1/verify", LOCAL, lines(&forgeries));
    eventually("the huge request is queued", || (server.metric("queue_depth") > 0.0).then_some(()));
    assert_eq!(server.post("/v1/verify", good.to_string()).run().verdicts(), ["pending awaiting-lock"]);
    server.post("/v1/verify", lines([&good; 101])).refuses(429, "busy");
    assert_eq!(server.metric("verdicts_total"), 1.0, "only the small request has been answered");
}

#[test]
fn it_is_ready_only_between_loading_and_draining() {
    let scratch = Scratch::new();
    let group = Group::first(&scratch);
    assert!(Command::new("mkfifo").arg(scratch.path("slow.json")).status().unwrap().success());
    let mut server = Daemon::listening(&scratch, "serve --state state --validators slow.json");
    server.get("/healthz").is(200);
    server.get("/readyz").refuses(503, "loading");
    server.post("/v1/verify", "{}").refuses(503, "loading");
    scratch.write("slow.json", group.json().to_string());
    eventually("readiness", || (server.get("/readyz").status == 200).then_some(()));

    let (body, [mut slow, mut idle]) = (lines(&group.task("T", 1, &ALL)), [(); 2].map(|()| server.connect()));
    idle.ask("GET /healthz", LOCAL, []).is(200);
    slow.write(format!("POST /v1/verify HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n", body.len()));
    slow.receive().unwrap().is(100);
    server.terminate();
    server.await_log("draining");
    server.get("/readyz").refuses(503, "draining");
    server.post("/v1/verify", &body).refuses(503, "draining");
    slow.write(&body);
    assert_eq!(slow.receive().unwrap().run().verdicts(), ["final"; 3]);
    assert_eq!(server.status(), 0);
    assert!(server.log().lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
}

#[test]
#[ignore = "waits 10 s for the server's deadlines"]
fn silent_clients_are_dropped() {
    let scratch = Scratch::new();
    Group::first(&scratch);
    let server = Daemon::ready(&scratch, SERVE);
    let [mut mute, mut headless, mut bodiless] = [(); 3].map(|()| server.connect());
    headless.write("POST /v1/verify HTTP/1.1\r\nHost: local");
    bodiless.write("POST /v1/verify HTTP/1.1\r\nContent-Length: 100\r\n\r\n{");
    bodiless.receive().unwrap().refuses(408, "slowly");
    assert_eq!([&mut mute, &mut headless].map(|client| client.0.read(&mut [0]).unwrap()), [0, 0]);
}
