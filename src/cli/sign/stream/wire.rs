//! The stream's requests and answers as JSON lines. `docs/validator.md` lists them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use quorate::{
    bls::Sets,
    engine::{Engine, Refusal},
    formats::{Hex, Integer, parse_certificate, parse_set, read_sets},
    protocol::{Certificate, Commit, Digest, Epoch, Index, Line, Text, View},
    validator::{Answer, Objection, Request, Rule, Scope},
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// The most of an error's text that is sent back, since it may quote the request.
const ERROR_CHARACTERS: usize = 1000;

/// A request as it is written. A field that is not known is refused: a misspelt `view` would change what is signed.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum Written<'a> {
    Commit {
        epoch: Option<Integer>,
        index: Integer,
        #[serde(default)]
        view: Integer,
        task: Text,
        plan: Digest,
        assignee: Text,
    },
    Lock(#[serde(borrow)] &'a RawValue),
    Learn(&'a RawValue),
    Result {
        epoch: Option<Integer>,
        task: Text,
        plan: Digest,
        output: Hex<Vec<u8>>,
    },
    Relay(&'a RawValue),
    Set(&'a RawValue),
    Handover {
        epoch: Option<Integer>,
        next: &'a RawValue,
    },
    Export {
        epoch: Option<Integer>,
        #[serde(default)]
        scope: Scope,
        to: PathBuf,
    },
    Adopt {
        epoch: Option<Integer>,
        exports: Vec<PathBuf>,
    },
}

/// What the signer's thread is to do.
#[allow(clippy::large_enum_variant, reason = "the large variant is the usual one")]
pub enum Order {
    Ask(Request),
    Export {
        epoch: Option<Epoch>,
        scope: Scope,
        to: PathBuf,
    },
    Adopt {
        epoch: Option<Epoch>,
        exports: Vec<PathBuf>,
    },
    /// Nothing but to give this answer in its turn.
    Reply(Reply),
    /// End with this outcome: a signal has come, or the only client has gone.
    Stop(Result<()>),
}

/// One line of answer.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Reply {
    Vote { vote: Certificate },
    Verdict(Line),
    Sets { sets: Vec<Digest> },
    Exported { exported: usize, epoch: Epoch },
    Adopted { adopted: usize, epoch: Epoch, set_aside: Vec<String> },
    Refused { refused: Rule, detail: String },
    Error { error: String },
}

impl Reply {
    pub fn error(error: impl Into<anyhow::Error>) -> Self {
        Self::Error { error: format!("{:#}", error.into()).chars().take(ERROR_CHARACTERS).collect() }
    }

    pub fn refusal(objection: Objection, causes: impl IntoIterator<Item = String>) -> Self {
        let parts: Vec<_> = [objection.to_string()].into_iter().chain(causes).collect();
        Self::Refused { refused: objection.rule, detail: parts.join("; ") }
    }

    /// Adds the line for the request that is number `seq` of its client, counting from 0.
    pub fn write_line(mut self, seq: u64, lines: &mut Vec<u8>) {
        if let Self::Verdict(line) = &mut self {
            line.seq = seq;
        }
        serde_json::to_writer(&mut *lines, &self).expect("every answer is JSON");
        lines.push(b'\n');
    }
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Vote(vote) => Self::Vote { vote },
            Answer::Verdict(line) => Self::Verdict(line),
            Answer::Sets(sets) => Self::Sets { sets },
            Answer::Refused { objection, cause } => Self::refusal(objection, cause),
            Answer::Failed(error) => Self::error(error),
        }
    }
}

/// Refuses a pipe or a device, whose reading could hold up every client, and `-`, which would be the stream itself.
fn check_regular(path: &Path) -> Result<()> {
    let is_special = path == Path::new("-") || fs::metadata(path).is_ok_and(|file| !file.is_file());
    ensure!(!is_special, "{} is not a regular file", path.display());
    Ok(())
}

/// A set as a JSON object, or the sets in the file that a string names.
fn sets(engine: &Engine, given: &RawValue) -> Result<Sets> {
    if let Ok(path) = serde_json::from_str::<PathBuf>(given.get()) {
        check_regular(&path)?;
        return Ok(read_sets([path], engine.set_loader())?);
    }
    Ok(engine.load_set(&parse_set(given.get().as_bytes())?)?.into())
}

fn certificate(given: &RawValue) -> Result<Certificate> {
    parse_certificate(given.get().as_bytes()).context("not a certificate")
}

/// Reads one line. Any set that it gives is checked here, on its client's own thread.
pub fn parse(engine: &Engine, line: &[u8]) -> Result<Order> {
    let epoch_of = |epoch: Option<Integer>| epoch.map(|Integer(epoch)| Epoch(epoch));
    if line.contains(&0) {
        bail!("not a request: it has zero bytes, as UTF-16 does; send UTF-8");
    }
    let request = match serde_json::from_slice(line).context("not a request")? {
        Written::Commit { epoch, index, view, task, plan, assignee } => {
            let commit = Commit { view: View(view.0), index: Index(index.0), task, plan, assignee };
            Request::Commit { epoch: epoch_of(epoch), commit }
        }
        Written::Lock(given) => Request::Lock(certificate(given)?),
        Written::Learn(given) => match parse_certificate(given.get().as_bytes()) {
            Ok(certificate) => Request::Learn(certificate),
            Err(malformed) => return Ok(Order::Reply(Reply::Verdict(Refusal::from(malformed).line(0)))),
        },
        Written::Result { epoch, task, plan, output } => {
            Request::Result { epoch: epoch_of(epoch), task, plan, output: output.0.into() }
        }
        Written::Relay(given) => Request::Relay(certificate(given)?),
        Written::Set(given) => Request::Sets(sets(engine, given)?),
        Written::Handover { epoch, next } => Request::Handover { epoch: epoch_of(epoch), next: sets(engine, next)? },
        Written::Export { epoch, scope, to } => return Ok(Order::Export { epoch: epoch_of(epoch), scope, to }),
        Written::Adopt { epoch, exports } => {
            exports.iter().try_for_each(|path| check_regular(path))?;
            return Ok(Order::Adopt { epoch: epoch_of(epoch), exports });
        }
    };
    Ok(Order::Ask(request))
}
