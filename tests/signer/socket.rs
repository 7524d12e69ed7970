//! Several clients on one socket: races, stalls and kills.

use std::{
    collections::BTreeMap,
    fs,
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use quorate::protocol::{Scheme, limits::MAX_SIGNER_CLIENTS};
use serde_json::{Value, json};

use crate::harness::{Chain, SIGNER, commit, lines, vote};

#[test]
fn the_socket_is_private_replaces_nothing_and_goes_at_a_signal() {
    let chain = Chain::new(Scheme::MinPk, 1);
    let path = chain.scratch.path("signer.sock");
    chain.sign("stream --socket keystore.json").fails_with("is not a socket");
    drop(chain.listen());
    assert!(path.exists(), "a killed signer leaves its socket");

    let mut signer = chain.listen();
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    let other = SIGNER.replace("--records v", "--records other");
    chain.scratch.write("copy.json", chain.scratch.read("keystore.json"));
    let other = other.replace("keystore.json", "copy.json");
    chain.scratch.run(&format!("sign init --validators set-0.json {other}")).exits(0);
    chain.scratch.run(&format!("sign stream --socket signer.sock {other}")).fails_with("another process is listening");
    vote(&chain.connect().unwrap().ask(&commit(1, "a")));

    assert!(Command::new("sh").args(["-c", &format!("kill {}", signer.0.id())]).status().unwrap().success());
    assert!(signer.0.wait().unwrap().success());
    assert!(!path.exists());
}

#[test]
fn clients_that_race_rival_votes_get_one_signature() {
    let chain = Chain::new(Scheme::MinPk, 1);
    let _signer = chain.listen();
    let race = |task| chain.connect().unwrap().ask_all(&Vec::from_iter((1..=200).map(|index| commit(index, task))));
    let [first, second] = thread::scope(|scope| {
        ["a", "b"].map(|task| scope.spawn(move || race(task))).map(|racer| racer.join().unwrap())
    });
    assert_eq!((first.len(), second.len()), (200, 200));
    for (index, (first, second)) in (1..).zip(first.iter().zip(&second)) {
        let (winner, loser) = if first.get("vote").is_some() { (first, second) } else { (second, first) };
        assert_eq!((&vote(winner)["index"], &loser["refused"]), (&json!(index), &json!("one-commit")));
    }
}

#[test]
fn a_client_that_stalls_blocks_nobody_and_loses_nothing() {
    let chain = Chain::new(Scheme::MinPk, 1);
    let _signer = chain.listen();
    let mut silent = chain.connect().unwrap();
    silent.requests.write_all(b"{\"commit\": {\"ind").unwrap();
    // Far more answers than a socket holds.
    let mut deaf = chain.connect().unwrap();
    deaf.requests.write_all(lines(&vec![json!({"other": 1}); 20_000]).as_bytes()).unwrap();
    let mut gone = chain.connect().unwrap();
    gone.requests.write_all(lines(&[commit(7, "a")]).as_bytes()).unwrap();
    drop(gone);

    vote(&chain.connect().unwrap().ask(&commit(1, "a")));
    assert!((0..20_000).all(|_| deaf.answer().unwrap()["error"].is_string()));
    vote(&deaf.ask(&commit(2, "b")));
}

#[test]
fn a_client_past_the_limit_is_told_so() {
    let chain = Chain::new(Scheme::MinPk, 1);
    let _signer = chain.listen();
    let mut clients: Vec<_> = (0..=MAX_SIGNER_CLIENTS).map(|_| chain.connect().unwrap()).collect();
    assert!(clients.pop().unwrap().answer().unwrap()["error"].as_str().unwrap().contains("limit"));
    vote(&clients.pop().unwrap().ask(&commit(1, "a")));
}

/// Asks for `task` at index after index from `start`, a few at a time, until the signer has been killed.
fn race_until_killed(chain: &Chain, killed: &AtomicBool, start: u64, task: &str) -> Vec<Value> {
    let mut answers = Vec::new();
    let mut client = loop {
        match chain.connect() {
            Some(client) => break client,
            None if killed.load(Ordering::Relaxed) => return answers,
            None => thread::sleep(Duration::from_millis(1)),
        }
    };
    loop {
        let next = start + answers.len() as u64;
        let requests = Vec::from_iter((next..next + rand::random_range(1..8)).map(|index| commit(index, task)));
        let answered = client.ask_all(&requests);
        let is_cut_short = answered.len() < requests.len();
        answers.extend(answered);
        if is_cut_short {
            return answers;
        }
    }
}

#[test]
fn a_stream_killed_200_times_under_racing_clients_never_releases_rival_votes() {
    let chain = Chain::new(Scheme::MinPk, 1);
    let mut given = BTreeMap::<u64, Value>::new();
    let mut lives_that_voted = 0;
    // Kills fall anywhere from the start of the process, through recovery, to some batches later, however slow the disk.
    let mut window = Duration::from_millis(50);
    for life in 0..200 {
        // Each life first asks for other tasks at the last positions that any has voted for.
        let start = given.last_key_value().map_or(1, |(last, _)| last.saturating_sub(16));
        let mut signer = chain.start_on_socket();
        let killed = &AtomicBool::new(false);
        let answers = thread::scope(|scope| {
            let chain = &chain;
            let racers = ["a", "b", "c"]
                .map(|racer| scope.spawn(move || race_until_killed(chain, killed, start, &format!("{racer}{life}"))));
            thread::sleep(window.mul_f64(rand::random()));
            signer.0.kill().unwrap();
            killed.store(true, Ordering::Relaxed);
            racers.map(|racer| racer.join().unwrap()).concat()
        });
        let mut said = String::new();
        signer.0.stderr.take().unwrap().read_to_string(&mut said).unwrap();
        assert!(signer.0.wait().unwrap().code().is_none() && !said.contains("error"), "it did not reopen: {said}");

        let before = given.len();
        for answer in answers.iter().filter(|answer| answer["refused"] != "one-commit") {
            let earlier = given.insert(vote(answer)["index"].as_u64().unwrap(), vote(answer).clone());
            assert_eq!(earlier, None, "a rival of {answer}");
        }
        lives_that_voted += usize::from(given.len() > before);
        window = window.mul_f64(if given.len() > before { 0.9 } else { 1.2 });
    }
    let (_signer, mut client) = chain.stream();
    let rivals = client.ask_all(&Vec::from_iter(given.keys().map(|&index| commit(index, "last"))));
    assert_eq!(rivals.iter().filter(|answer| answer["refused"] == "one-commit").count(), given.len());
    println!("{} votes, from {lives_that_voted} of 200 lives", given.len());
    assert!(lives_that_voted >= 50);
}
