//! Runs the commands of the manual's walk-throughs, and looks for the output that they quote.

#![cfg(all(unix, feature = "cli"))]

mod common;

use std::{net::TcpListener, process::Command};

use common::{Scratch, binary};

/// Runs a page's `sh` blocks as one script, and gives the folder that it ran in.
fn follow(page: &str) -> Scratch {
    let blocks = |language| page.split("```").filter_map(move |block| block.strip_prefix(language));
    // The shell would let a command behind `!` succeed, or fail for any reason.
    let strict = |line: &str| match line.strip_prefix("! ") {
        Some(command) => format!("status=0; {command} || status=$?; test $status = 1\n"),
        None => format!("{line}\n"),
    };
    let script: String = blocks("sh\n").flat_map(str::lines).map(strict).collect();
    let scratch = Scratch::new();
    let output = Command::new("bash")
        .args(["-euo", "pipefail", "-c", &format!("quorate() {{ \"$BINARY\" \"$@\"; }}\n{script}")])
        .env("BINARY", binary())
        .current_dir(scratch.path(""))
        .output()
        .unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{printed}");
    for quoted in blocks("text\n").chain(blocks("json\n")) {
        let shows = |line: &str| quoted.trim().split('…').all(|part| line.contains(part));
        assert!(printed.lines().any(shows), "no {quoted:?} in {printed}");
    }
    scratch
}

#[test]
fn the_tutorial_works_as_written() {
    assert!(follow(include_str!("../docs/tutorial.md")).path("result-1.jsonl").exists());
}

#[test]
fn the_tutorial_works_with_signatures_in_g1() {
    let page = include_str!("../docs/tutorial.md").replace("quorate keys new", "quorate keys new --scheme min-sig");
    assert!(follow(&page).text("set-1.json").contains(r#""scheme":"min-sig""#));
}

#[test]
fn the_ledgers_examples_work_as_written() {
    let page = include_str!("../docs/ledger.md");
    let scratch = follow(page.split_once("## Speed").map_or(page, |(examples, _)| examples));
    assert_eq!(scratch.text("cases/cross-epoch-result/proof.jsonl").lines().count(), 7);
}

#[test]
fn the_example_of_another_chain_works_as_written() {
    let (before, rest) = include_str!("../docs/chains.md").split_once("## A server").unwrap();
    let (_, after) = rest.split_once("\n## ").unwrap();
    assert!(follow(&[before, after].concat()).text("certificate.jsonl").contains(r#""signers":"0x03""#));
}

#[test]
#[ignore = "needs curl"]
fn the_server_of_another_chain_works_as_written() {
    // The page's server has the default port, which may be in use here.
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let page = include_str!("../docs/chains.md").replace("127.0.0.1:8700", &address);
    // `exec`, so that the page's `kill` reaches the server itself.
    let serve = format!("trap 'kill $! 2> /dev/null || true' EXIT; exec \"$BINARY\" serve --listen {address}");
    let log = follow(&page.replace("quorate serve", &serve)).text("server.log");
    assert!(log.contains("sets dropped"), "{log}");
}

#[test]
fn an_operator_gets_from_an_alert_to_names_and_a_proof() {
    assert_eq!(follow(include_str!("../docs/evidence.md")).text("proof.jsonl").lines().count(), 2);
}
