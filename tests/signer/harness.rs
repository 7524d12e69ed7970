//! A validator whose own weight is a quorum, so that each of its votes is a strong certificate, and clients of its stream.

#![allow(dead_code, reason = "the benchmark uses only a part")]

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    os::unix::net::UnixStream,
    process::Child,
    thread,
};

use quorate::{
    bls::SecretKey,
    formats::write_set,
    protocol::{Digest, Epoch, Membership, Scheme, SetDraft, Validator},
    validator::{Keystore, Password},
};
use serde_json::{Value, json};

use crate::common::{Run, Scratch, fixture};

pub const SIGNER: &str = "--records v --keystore keystore.json --password-file password";
pub const PLAN: Digest = Digest([1; 32]);

pub struct Chain {
    pub scratch: Scratch,
    validators: Vec<Validator>,
}

impl Chain {
    /// Writes the keystore and the sets of this many epochs, and makes the records.
    pub fn new(scheme: Scheme, epochs: u64) -> Self {
        let scratch = Scratch::new();
        fs::copy(fixture("validator-v1/keystore.json"), scratch.path("keystore.json")).unwrap();
        scratch.write("password", "test");
        let own = Keystore::from_json(&scratch.read("keystore.json")).unwrap().decrypt(&Password::new("test")).unwrap();
        let others = [1, 2, 3].map(|seed| (SecretKey::from_seed(&[seed; 32]), 1));
        let mut validators = Vec::new();
        for (key, weight) in [(own, 10)].into_iter().chain(others) {
            let key = key.with_scheme(scheme);
            let pop = Some(key.prove_possession().to_bytes());
            validators.push(Validator { pubkey: key.public_key().to_bytes(), pop, weight, name: None });
        }
        let chain = Self { scratch, validators };
        for epoch in 0..epochs {
            let file = fs::File::create(chain.scratch.path(&format!("set-{epoch}.json"))).unwrap();
            write_set(file, &chain.draft(epoch)).unwrap();
        }
        chain.sign("init --validators set-0.json").exits(0);
        chain
    }

    pub fn draft(&self, epoch: u64) -> SetDraft {
        SetDraft {
            chain: "test".parse().unwrap(),
            epoch: Epoch(epoch),
            max_faulty: None,
            quorum: None,
            foreign: None,
            validators: self.validators.clone(),
        }
    }

    pub fn digest(&self, epoch: u64) -> Digest {
        *Membership::new(&self.draft(epoch)).unwrap().digest()
    }

    pub fn sign(&self, arguments: &str) -> Run {
        self.scratch.run(&format!("sign {arguments} {SIGNER}"))
    }

    pub fn stream(&self) -> (Process, Client) {
        Process::with_client(self.scratch.command(&format!("sign stream {SIGNER}")).spawn().unwrap())
    }

    /// A signer that may not be listening yet.
    pub fn start_on_socket(&self) -> Process {
        Process(self.scratch.command(&format!("sign stream --socket signer.sock {SIGNER}")).spawn().unwrap())
    }

    pub fn listen(&self) -> Process {
        let mut process = self.start_on_socket();
        let mut line = String::new();
        BufReader::new(process.0.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "listening on signer.sock\n");
        process
    }

    pub fn connect(&self) -> Option<Client> {
        let socket = UnixStream::connect(self.scratch.path("signer.sock")).ok()?;
        Some(Client::new(socket.try_clone().unwrap(), socket))
    }
}

/// A signer that is killed when dropped.
pub struct Process(pub Child);

impl Process {
    pub fn with_client(mut child: Child) -> (Self, Client) {
        let client = Client::new(child.stdin.take().unwrap(), child.stdout.take().unwrap());
        (Self(child), client)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Client {
    pub requests: Box<dyn Write + Send>,
    answers: BufReader<Box<dyn Read + Send>>,
}

pub fn lines(requests: &[Value]) -> String {
    requests.iter().map(|request| format!("{request}\n")).collect()
}

pub fn commit(index: u64, task: &str) -> Value {
    json!({"commit": {"index": index, "view": 0, "task": task, "plan": PLAN, "assignee": "x"}})
}

pub fn result(task: &str, output: &str) -> Value {
    json!({"result": {"task": task, "plan": PLAN, "output": output}})
}

/// The request of this name for each answer's vote.
pub fn for_votes(name: &str, answers: &[Value]) -> Vec<Value> {
    answers.iter().map(|answer| json!({name: vote(answer)})).collect()
}

#[track_caller]
pub fn vote(answer: &Value) -> &Value {
    answer.get("vote").unwrap_or_else(|| panic!("no vote: {answer}"))
}

impl Client {
    fn new(requests: impl Write + Send + 'static, answers: impl Read + Send + 'static) -> Self {
        Self { requests: Box::new(requests), answers: BufReader::new(Box::new(answers)) }
    }

    /// The next whole answer, unless the signer has gone.
    pub fn answer(&mut self) -> Option<Value> {
        next_answer(&mut self.answers)
    }

    pub fn ask(&mut self, request: &Value) -> Value {
        self.requests.write_all(format!("{request}\n").as_bytes()).unwrap();
        self.answer().expect("the signer has gone")
    }

    /// Sends all of the requests without waiting, and gives the answers that come before the signer goes, if it does.
    pub fn ask_all(&mut self, requests: &[Value]) -> Vec<Value> {
        let text = lines(requests);
        thread::scope(|scope| {
            scope.spawn(|| self.requests.write_all(text.as_bytes()).ok());
            requests.iter().map_while(|_| next_answer(&mut self.answers)).collect()
        })
    }

    /// Commits and locks, and has the ledger learn the locks.
    pub fn decide(&mut self, commits: &[Value]) {
        let commits = self.ask_all(commits);
        let locks = self.ask_all(&for_votes("lock", &commits));
        let verdicts = self.ask_all(&for_votes("learn", &locks));
        assert!(!verdicts.is_empty() && verdicts.iter().all(|line| line["verdict"] == "final"), "{verdicts:?}");
    }

    /// Makes `next` the plan at index 0.
    pub fn plan(&mut self, next: Digest) {
        self.decide(&[json!({"commit": {"index": 0, "task": next, "plan": next, "assignee": "all"}})]);
    }

    /// Signs and learns the handover of `epoch`, exports to `EPOCH.export`, and adopts that. Gives the handover.
    pub fn hand_over(&mut self, chain: &Chain, epoch: u64) -> Value {
        self.plan(chain.digest(epoch + 1));
        let handover = self.ask(&json!({"handover": {"next": format!("set-{}.json", epoch + 1)}}));
        let file = format!("{epoch}.export");
        let answers = self.ask_all(&[
            json!({"learn": vote(&handover)}),
            json!({"export": {"to": file}}),
            json!({"adopt": {"exports": [file]}}),
        ]);
        assert_eq!(answers[2], json!({"adopted": answers[1]["exported"], "epoch": epoch + 1, "set_aside": []}));
        vote(&handover).clone()
    }
}

fn next_answer(answers: &mut impl BufRead) -> Option<Value> {
    let mut line = String::new();
    answers.read_line(&mut line).ok()?;
    line.ends_with('\n').then(|| serde_json::from_str(&line).unwrap())
}
