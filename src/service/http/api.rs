//! The handlers of `/v1`. `openapi.json` describes them.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Json,
    extract::{
        Path, Query, Request, State,
        rejection::{PathRejection, QueryRejection},
    },
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{delete, get, post},
};
use bytes::Bytes;
use hyper::body::Body;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Semaphore;

use super::{Route, Site, body::Memory, clients::Client, foreign, problem::Problem, query};
use crate::{
    engine::Engine,
    formats::{Reader, Record, Source, parse_set},
    ledger::{Change, Ledger, LedgerError, Subject, TaskState, TaskStatus},
    protocol::{
        Certificate, Digest, Epoch, Index, Membership, Position, Text,
        limits::{MAX_FEED_PAGE, MAX_FEED_WAIT, MAX_POSTED_SET_BYTES, MAX_REQUEST_BYTES, MAX_REQUEST_CERTIFICATES},
    },
    service::{
        blocking, lock,
        pipeline::{CERTIFICATE_BYTES, Pipeline, Purpose, Unanswered},
        state::ServerState,
    },
};

pub(super) const OPENAPI: &str = include_str!("openapi.json");

/// A body up to this size is cut into records on the spot, in less time than handing it to a thread would take.
const INLINE_BYTES: usize = 16 << 10;

/// A server that has loaded its sets and its ledger.
pub(in crate::service) struct Loaded {
    pub(super) engine: Engine,
    pub(super) state: Arc<ServerState>,
    /// `None` in a cluster's ledger.
    pub(super) pipeline: Option<Pipeline>,
    memory: Memory,
    /// Bounds the threads that wait for a lock, even for clients that have hung up.
    blocked_threads: Arc<Semaphore>,
}

impl Loaded {
    pub fn new(engine: Engine, state: Arc<ServerState>, pipeline: Option<Pipeline>) -> Self {
        Self { engine, state, pipeline, memory: Memory::new(), blocked_threads: Arc::new(Semaphore::new(4)) }
    }

    pub(super) async fn with_state<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ServerState) -> T + Send + 'static,
    ) -> T {
        let (permit, state) = (self.blocked_threads.clone().acquire_owned().await, self.state.clone());
        blocking(move || (work(&state), permit).0).await
    }

    async fn with_ledger<T: Send + 'static>(
        &self,
        work: impl FnOnce(&ServerState, &mut Ledger) -> Result<T, LedgerError> + Send + 'static,
    ) -> Result<T, Problem> {
        let asked = self.with_state(|state| {
            let ledger = state.ledger.as_ref().ok_or_else(|| Problem::unwanted("this server runs no ledger"))?;
            work(state, &mut lock(ledger)).map_err(|error| match error {
                LedgerError::CursorAhead { .. } => Problem::bad_request(error),
                LedgerError::NotNamed { .. } | LedgerError::Foreign => Problem::unwanted(error),
                error => {
                    state.process.fail(error.into());
                    Problem::FAILED
                }
            })
        });
        asked.await
    }

    /// Answers with JSON that may be large, and so is made off the async threads and after the ledger is let go.
    async fn ask_ledger<T: Serialize + Send + 'static>(
        &self,
        client: Client,
        question: impl FnOnce(&Ledger) -> Result<T, LedgerError> + Send + 'static,
    ) -> Result<Response, Problem> {
        let answer = self.with_ledger(|_, ledger| question(ledger)).await?;
        self.json(client, answer).await
    }

    /// Answers with JSON that counts against the server's memory until the client has read it.
    async fn json(&self, client: Client, answer: impl Serialize + Send + 'static) -> Result<Response, Problem> {
        let body = blocking(move || serde_json::to_vec(&answer).expect("an answer is JSON")).await;
        let mut share = self.memory.share(client);
        share.grow(body.len())?;
        Ok(([(header::CONTENT_TYPE, "application/json")], share.carry(body)).into_response())
    }
}

impl Site {
    pub(super) fn loaded(&self) -> Result<&Loaded, Problem> {
        self.loaded.get().ok_or(Problem::Unavailable { state: "loading" })
    }
}

type Here = State<Arc<Site>>;
type Caller = Extension<Client>;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("/v1/verify", post(|site, client, request| certificates(site, client, Purpose::Judge, request))),
        Route::new("/v1/votes", post(|site, client, request| certificates(site, client, Purpose::Aggregate, request))),
        Route::new("/v1/certificates/{statement}", get(best)),
        Route::new("/v1/tasks/{*id}", get(task).post(task_with_output)).with_parameters(&["output"]),
        Route::new("/v1/feed", get(feed)).with_parameters(&["after", "limit", "wait"]),
        Route::new("/v1/evidence", get(evidence)).with_parameters(&["task", "epoch", "index"]),
        Route::new("/v1/sets", post(add_set).get(sets)),
        Route::new("/v1/sets/before/{epoch}", delete(foreign::drop_before)),
        Route::new("/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], OPENAPI))),
    ]
}

async fn certificates(
    State(site): Here,
    Extension(client): Caller,
    purpose: Purpose,
    request: Request,
) -> Result<Response, Problem> {
    let loaded = site.loaded()?;
    let ordered = || Problem::unwanted("this ledger takes certificates only from NATS: use `quorate submit`");
    let pipeline = loaded.pipeline.as_ref().ok_or_else(ordered)?;
    let (body, mut share) = loaded.memory.read(request, MAX_REQUEST_BYTES).await?;
    let size = body.len();
    let cut = move || {
        let records = split(body)?;
        share.grow(size + records.len() * CERTIFICATE_BYTES).map(|()| (records, share))
    };
    let (records, share) = if size <= INLINE_BYTES { cut() } else { blocking(cut).await }?;
    let lines = pipeline.answer(client.0, purpose, records).await.map_err(|unanswered| match unanswered {
        Unanswered::Busy => Problem::Busy,
        Unanswered::Failed => Problem::FAILED,
    })?;
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], share.carry(lines)).into_response())
}

fn split(body: Bytes) -> Result<Vec<Record>, Problem> {
    let records = Reader::new(Source::from_bytes("request body", body)).take(MAX_REQUEST_CERTIFICATES + 1);
    let records = records.collect::<Result<Vec<_>, _>>().map_err(Problem::bad_request)?;
    match records.len() {
        0 => Err(Problem::bad_request("the body holds no certificates; send JSON Lines or an archive")),
        1..=MAX_REQUEST_CERTIFICATES => Ok(records),
        _ => Err(Problem::TooLarge { limit: MAX_REQUEST_CERTIFICATES, unit: "certificates" }),
    }
}

async fn best(
    State(site): Here,
    Extension(client): Caller,
    statement: Result<Path<Digest>, PathRejection>,
) -> Result<Response, Problem> {
    let Path(statement) = statement.map_err(Problem::bad_request)?;
    let certificate = site.loaded()?.with_state(move |state| {
        let mut aggregator = lock(&state.aggregator);
        match (aggregator.best(&statement), aggregator.tally(&statement)) {
            (Some(best), _) if best.is_strong() => Ok(best.certificate()),
            // With the witness, validators that never saw the output could sign as observers.
            (Some(best), _) => Ok(Certificate { witness: None, ..best.certificate() }),
            (None, Some(_)) => Err(Problem::not_found(
                "votes are held for this statement, but their signers' keys cancel, so they make no certificate",
            )),
            (None, None) => Err(Problem::not_found("no votes are held for this statement")),
        }
    });
    site.loaded()?.json(client, certificate.await?).await
}

type TaskId = Result<Path<Text>, PathRejection>;

async fn task(State(site): Here, id: TaskId, request: Request) -> Result<Response, Problem> {
    let Path(id) = id.map_err(Problem::bad_request)?;
    if request.body().size_hint().exact() != Some(0) {
        return Err(Problem::bad_request("the body of a GET is not read; to check an output, POST it to this path"));
    }
    let output = query::bytes(request.uri(), "output");
    task_state(site.loaded()?, id, output.map(Bytes::from)).await
}

async fn task_with_output(State(site): Here, id: TaskId, request: Request) -> Result<Response, Problem> {
    let Path(id) = id.map_err(Problem::bad_request)?;
    let loaded = site.loaded()?;
    let (output, share) = loaded.memory.read(request, MAX_REQUEST_BYTES).await?;
    task_state(loaded, id, Some(share.carry(output.into()))).await
}

#[derive(Serialize)]
struct TaskAnswer {
    #[serde(flatten)]
    state: TaskState,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_matches: Option<bool>,
}

/// A wrong output is refused, so that a client that reads only `status` cannot take it for the final one.
async fn task_state(loaded: &Loaded, id: Text, output: Option<Bytes>) -> Result<Response, Problem> {
    let state = loaded.with_ledger(move |_, ledger| ledger.task(&id)).await?;
    let mut answer = TaskAnswer { state, output_matches: None };
    if let Some(output) = output {
        let state = answer.state.clone();
        answer.output_matches = Some(blocking(move || state.is_final_output(&output)).await);
    }
    if answer.state.status == TaskStatus::Final && answer.output_matches == Some(false) {
        return Err(Problem::OtherOutput);
    }
    Ok(Json(answer).into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FeedQuery {
    #[serde(default)]
    after: u64,
    limit: Option<std::num::NonZeroUsize>,
    #[serde(default)]
    wait: u64,
}

#[derive(Serialize)]
struct Page {
    changes: Vec<Change>,
    cursor: u64,
}

async fn feed(
    State(site): Here,
    Extension(client): Caller,
    query: Result<Query<FeedQuery>, QueryRejection>,
) -> Result<Response, Problem> {
    let (Query(FeedQuery { after, limit, wait }), loaded) = (query.map_err(Problem::bad_request)?, site.loaded()?);
    let mut end = loaded.state.cursor.subscribe();
    let news = site.process.draining.run_until_cancelled(end.wait_for(|end| *end != after));
    drop(tokio::time::timeout(Duration::from_secs(wait).min(MAX_FEED_WAIT), news).await);
    let limit = limit.map_or(MAX_FEED_PAGE, |limit| limit.get().min(MAX_FEED_PAGE));
    let page = move |changes: Vec<Change>| Page { cursor: changes.last().map_or(after, |last| last.cursor), changes };
    loaded.ask_ledger(client, move |ledger| ledger.feed(after, limit).map(page)).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EvidenceQuery {
    task: Option<Text>,
    epoch: Option<Epoch>,
    index: Option<Index>,
}

async fn evidence(
    State(site): Here,
    Extension(client): Caller,
    query: Result<Query<EvidenceQuery>, QueryRejection>,
) -> Result<Response, Problem> {
    let subject = match query.map_err(Problem::bad_request)?.0 {
        EvidenceQuery { task: Some(task), epoch: None, index: None } => Subject::Task(task),
        EvidenceQuery { task: None, epoch: Some(epoch), index: Some(index) } => {
            Subject::Position(Position { epoch, index })
        }
        EvidenceQuery { task: None, epoch: Some(epoch), index: None } => Subject::Handover(epoch),
        _ => {
            return Err(Problem::bad_request(
                "give `task`, or `epoch` and `index`, or `epoch` alone for its handovers",
            ));
        }
    };
    site.loaded()?.ask_ledger(client, move |ledger| ledger.explain(&subject)).await
}

fn describe(set: &Membership) -> serde_json::Value {
    let (chain, epoch, quorum) = (set.chain(), set.epoch(), set.thresholds().quorum);
    json!({"chain": chain, "epoch": epoch, "scheme": set.scheme(), "set": set.digest(), "validators": set.len(), "quorum": quorum})
}

pub(super) async fn sets(State(site): Here) -> Result<Response, Problem> {
    let sets = site.loaded()?.state.sets.borrow().clone();
    Ok(Json(json!({"sets": sets.iter().map(|set| describe(set.membership())).collect::<Vec<_>>()})).into_response())
}

async fn add_set(State(site): Here, request: Request) -> Result<Response, Problem> {
    let loaded = site.loaded()?;
    let (body, share) = loaded.memory.read(request, MAX_POSTED_SET_BYTES).await?;
    let parsed = loaded.with_state(move |_| {
        let draft = parse_set(&body).map_err(|error| Problem::bad_request(error.in_file("request body")))?;
        Ok((Membership::new(&draft).map_err(Problem::bad_request)?, draft, share))
    });
    let (membership, draft, share) = parsed.await?;
    let (epoch, set, answer) = (membership.epoch(), *membership.digest(), Json(describe(&membership)));
    if membership.foreign().is_some() {
        return Ok((foreign::add(loaded, membership, draft).await?, answer).into_response());
    }
    if loaded.state.sets.borrow().is_foreign() {
        return Err(Problem::unwanted("this server's sets are foreign, and this one has no `foreign` field"));
    }
    // The digest is cheap and the proofs are not, so a set that nobody named costs no curve arithmetic.
    let held = loaded.with_ledger(move |_, ledger| match ledger.sets().get(epoch) {
        Some(held) if *held.membership().digest() == set => Ok(true),
        _ if ledger.named_set(epoch) == Some(set) => Ok(false),
        _ => Err(LedgerError::NotNamed { epoch, set }),
    });
    if held.await? {
        return Ok(answer.into_response());
    }
    let engine = loaded.engine.clone();
    let latest = loaded.state.sets.borrow().iter().next_back().cloned();
    let check = move |_: &ServerState| (engine.load_set_after(&draft, latest.as_ref()), share).0;
    let checked = loaded.with_state(check).await.map_err(Problem::bad_request)?;
    let _writing = loaded.state.writing.lock().await;
    let add = |state: &ServerState, ledger: &mut Ledger| {
        ledger.add_named_set(checked).map(|()| state.share_sets(ledger.sets()))
    };
    loaded.with_ledger(add).await?;
    tracing::info!(%epoch, %set, "set added");
    Ok((StatusCode::CREATED, answer).into_response())
}
