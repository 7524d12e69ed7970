//! The routes of `/v1`, which `openapi.json` describes, and the handlers that take certificates, votes and sets.

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::{Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{delete, get, post},
};
use bytes::Bytes;
use serde::Serialize;
use serde_json::json;
use tokio::sync::Semaphore;

use super::{Route, Site, body::Memory, clients::Client, foreign, problem::Problem, questions};
use crate::{
    engine::Engine,
    formats::{Reader, Record, Source, parse_set},
    ledger::{Ledger, LedgerError},
    protocol::{
        Membership,
        limits::{MAX_POSTED_SET_BYTES, MAX_REQUEST_BYTES, MAX_REQUEST_CERTIFICATES},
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
    pub(super) memory: Memory,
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
        let permit = self.blocked_threads.clone().acquire_owned().await;
        let state = self.state.clone();
        blocking(move || {
            let _held_until_done = permit;
            work(&state)
        })
        .await
    }

    pub(super) async fn with_ledger<T: Send + 'static>(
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
    pub(super) async fn ask_ledger<T: Serialize + Send + 'static>(
        &self,
        client: Client,
        question: impl FnOnce(&Ledger) -> Result<T, LedgerError> + Send + 'static,
    ) -> Result<Response, Problem> {
        let answer = self.with_ledger(|_, ledger| question(ledger)).await?;
        self.json(client, answer).await
    }

    /// Answers with JSON that counts against the server's memory until the client has read it.
    pub(super) async fn json(
        &self,
        client: Client,
        answer: impl Serialize + Send + 'static,
    ) -> Result<Response, Problem> {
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

pub(super) type Here = State<Arc<Site>>;
pub(super) type Caller = Extension<Client>;

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new("/v1/verify", post(|site, client, request| certificates(site, client, Purpose::Judge, request))),
        Route::new("/v1/votes", post(|site, client, request| certificates(site, client, Purpose::Aggregate, request))),
        Route::new("/v1/certificates/{statement}", get(questions::certificate)),
        Route::new("/v1/tasks/{*id}", get(questions::task).post(questions::task_with_output))
            .with_parameters(&["output"]),
        Route::new("/v1/feed", get(questions::feed)).with_parameters(&["after", "limit", "wait", "double_votes_after"]),
        Route::new("/v1/evidence", get(questions::evidence)).with_parameters(&["task", "epoch", "index"]),
        Route::new("/v1/validators", get(questions::validators)).with_parameters(&["epoch", "statements", "limit"]),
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
        // Each record's bytes are copied when it is parsed.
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

fn describe(set: &Membership) -> serde_json::Value {
    json!({
        "chain": set.chain(),
        "epoch": set.epoch(),
        "scheme": set.scheme(),
        "set": set.digest(),
        "validators": set.len(),
        "quorum": set.thresholds().quorum,
    })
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
    let epoch = membership.epoch();
    let set = *membership.digest();
    let answer = Json(describe(&membership));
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
