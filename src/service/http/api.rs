//! The handlers of `/v1`. `openapi.json` describes them.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    extract::{
        Path, Query, Request, State,
        rejection::{PathRejection, QueryRejection},
    },
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Semaphore;

use super::{Route, Site, body::Memory, problem::Problem};
use crate::{
    engine::Engine,
    formats::{Reader, Record, Source, parse_set},
    ledger::{Change, Ledger, LedgerError, Subject},
    protocol::{
        Digest, Epoch, Index, Membership, Position, Text,
        limits::{MAX_FEED_PAGE, MAX_FEED_WAIT, MAX_POSTED_SET_BYTES, MAX_REQUEST_BYTES, MAX_REQUEST_CERTIFICATES},
    },
    service::{
        blocking,
        books::Books,
        lock,
        pipeline::{Pipeline, Purpose},
    },
};

pub(super) const OPENAPI: &str = include_str!("openapi.json");

/// A body up to this size is cut into records on the spot, in less time than handing it to a thread would take.
const INLINE_BYTES: usize = 16 << 10;

/// What a certificate takes beside its bytes, from its record to its lines.
const CERTIFICATE_BYTES: usize = 1536;

/// A server that has loaded its sets and its ledger.
pub(in crate::service) struct Loaded {
    engine: Engine,
    books: Arc<Books>,
    /// `None` in a cluster's ledger.
    pub(super) pipeline: Option<Pipeline>,
    memory: Memory,
    /// Bounds the threads that wait for the books, even for clients that have hung up.
    clerks: Arc<Semaphore>,
}

impl Loaded {
    pub fn new(engine: Engine, books: Arc<Books>, pipeline: Option<Pipeline>) -> Self {
        Self { engine, books, pipeline, memory: Memory::new(), clerks: Arc::new(Semaphore::new(4)) }
    }

    async fn with_books<T: Send + 'static>(&self, work: impl FnOnce(&Books) -> T + Send + 'static) -> T {
        let (clerk, books) = (self.clerks.clone().acquire_owned().await, self.books.clone());
        blocking(move || (work(&books), clerk).0).await
    }

    async fn with_ledger<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Books, &mut Ledger) -> Result<T, LedgerError> + Send + 'static,
    ) -> Result<T, Problem> {
        let asked = self.with_books(|books| {
            let ledger = books.ledger.as_ref().ok_or_else(|| Problem::unwanted("this server runs no ledger"))?;
            work(books, &mut lock(ledger)).map_err(|error| match error {
                LedgerError::CursorAhead { .. } => Problem::bad_request(error),
                LedgerError::NotNamed { .. } | LedgerError::Foreign => Problem::unwanted(error),
                error => {
                    books.process.fail(error.into());
                    Problem::FAILED
                }
            })
        });
        asked.await
    }

    /// Answers with JSON that may be large, and so is made off the async threads and after the ledger is let go.
    async fn ask_ledger<T: Serialize + Send + 'static>(
        &self,
        question: impl FnOnce(&Ledger) -> Result<T, LedgerError> + Send + 'static,
    ) -> Result<Response, Problem> {
        let answer = self.with_ledger(|_, ledger| question(ledger)).await?;
        Ok(blocking(|| Json(answer).into_response()).await)
    }
}

impl Site {
    fn loaded(&self) -> Result<&Loaded, Problem> {
        self.loaded.get().ok_or(Problem::Unavailable { state: "loading" })
    }
}

type Here = State<Arc<Site>>;

pub(super) fn routes() -> Vec<Route> {
    vec![
        ("/v1/verify", post(|site, request| certificates(site, Purpose::Judge, request))),
        ("/v1/votes", post(|site, request| certificates(site, Purpose::Aggregate, request))),
        ("/v1/certificates/{statement}", get(best)),
        ("/v1/tasks/{*id}", get(task)),
        ("/v1/feed", get(feed)),
        ("/v1/evidence", get(evidence)),
        ("/v1/sets", post(add_set).get(sets)),
        ("/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], OPENAPI))),
    ]
}

async fn certificates(State(site): Here, purpose: Purpose, request: Request) -> Result<Response, Problem> {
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
    let lines = pipeline.submit(purpose, records).ok_or(Problem::Busy)?.await.map_err(|_| Problem::FAILED)?;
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

async fn best(State(site): Here, statement: Result<Path<Digest>, PathRejection>) -> Result<Response, Problem> {
    let Path(statement) = statement.map_err(Problem::bad_request)?;
    let best = site.loaded()?.with_books(move |books| lock(&books.aggregator).best(&statement)).await;
    let best = best.ok_or_else(|| Problem::not_found("no votes are held for this statement"))?;
    Ok(Json(best.certificate()).into_response())
}

async fn task(State(site): Here, id: Result<Path<Text>, PathRejection>) -> Result<Response, Problem> {
    let Path(id) = id.map_err(Problem::bad_request)?;
    Ok(Json(site.loaded()?.with_ledger(move |_, ledger| ledger.task(&id)).await?).into_response())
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

async fn feed(State(site): Here, query: Result<Query<FeedQuery>, QueryRejection>) -> Result<Response, Problem> {
    let (Query(FeedQuery { after, limit, wait }), loaded) = (query.map_err(Problem::bad_request)?, site.loaded()?);
    let mut end = loaded.books.cursor.subscribe();
    let news = site.process.draining.run_until_cancelled(end.wait_for(|end| *end != after));
    drop(tokio::time::timeout(Duration::from_secs(wait).min(MAX_FEED_WAIT), news).await);
    let limit = limit.map_or(MAX_FEED_PAGE, |limit| limit.get().min(MAX_FEED_PAGE));
    let page = move |changes: Vec<Change>| Page { cursor: changes.last().map_or(after, |last| last.cursor), changes };
    loaded.ask_ledger(move |ledger| ledger.feed(after, limit).map(page)).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EvidenceQuery {
    task: Option<Text>,
    epoch: Option<Epoch>,
    index: Option<Index>,
}

async fn evidence(State(site): Here, query: Result<Query<EvidenceQuery>, QueryRejection>) -> Result<Response, Problem> {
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
    site.loaded()?.ask_ledger(move |ledger| ledger.explain(&subject)).await
}

fn describe(set: &Membership) -> serde_json::Value {
    let (chain, epoch, quorum) = (set.chain(), set.epoch(), set.thresholds().quorum);
    json!({"chain": chain, "epoch": epoch, "set": set.digest(), "validators": set.len(), "quorum": quorum})
}

async fn sets(State(site): Here) -> Result<Response, Problem> {
    let sets = site.loaded()?.books.sets.borrow().clone();
    Ok(Json(json!({"sets": sets.iter().map(|set| describe(set.membership())).collect::<Vec<_>>()})).into_response())
}

async fn add_set(State(site): Here, request: Request) -> Result<Response, Problem> {
    let loaded = site.loaded()?;
    let (body, share) = loaded.memory.read(request, MAX_POSTED_SET_BYTES).await?;
    let parsed = loaded.with_books(move |_| {
        let draft = parse_set(&body).map_err(|error| Problem::bad_request(error.in_file("request body")))?;
        Ok((Membership::new(&draft).map_err(Problem::bad_request)?, draft, share))
    });
    let (membership, draft, share) = parsed.await?;
    let (epoch, set, answer) = (membership.epoch(), *membership.digest(), Json(describe(&membership)));
    if membership.foreign().is_some() {
        return Err(Problem::unwanted("no handover can name another protocol's set"));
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
    let latest = loaded.books.sets.borrow().iter().next_back().cloned();
    let check = move |_: &Books| (engine.load_set_after(&draft, latest.as_ref()), share).0;
    let checked = loaded.with_books(check).await.map_err(Problem::bad_request)?;
    let _writing = loaded.books.writing.lock().await;
    let add =
        |books: &Books, ledger: &mut Ledger| ledger.add_named_set(checked).map(|()| books.share_sets(ledger.sets()));
    loaded.with_ledger(add).await?;
    tracing::info!(%epoch, %set, "set added");
    Ok((StatusCode::CREATED, answer).into_response())
}
