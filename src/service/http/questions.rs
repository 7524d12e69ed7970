//! The handlers that only ask: of a statement, a task, the feed, the evidence and the validators.

use std::{num::NonZeroUsize, sync::Arc, time::Duration};

use axum::{
    Extension, Json,
    extract::{
        Path, Query, Request, State,
        rejection::{PathRejection, QueryRejection},
    },
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use hashbrown::HashMap;
use hyper::body::Body;
use serde::{Deserialize, Serialize};

use super::{
    Loaded,
    api::{Caller, Here},
    problem::Problem,
    query,
};
use crate::{
    ledger::{
        Change, Conduct, DoubleVote, Ledger, LedgerError, Participation, Subject, TaskState, TaskStatus, Turnout,
    },
    protocol::{
        Certificate, Digest, Epoch, Index, Membership, Position, Text,
        limits::{MAX_FEED_PAGE, MAX_FEED_WAIT, MAX_REPORT_ROWS, MAX_REPORT_WORK, MAX_REQUEST_BYTES},
    },
    service::{blocking, lock, state::ServerState},
};

type Parsed<T> = Result<Query<T>, QueryRejection>;

pub(super) async fn certificate(
    State(site): Here,
    Extension(client): Caller,
    statement: Result<Path<Digest>, PathRejection>,
) -> Result<Response, Problem> {
    let Path(statement) = statement.map_err(Problem::bad_request)?;
    let loaded = site.loaded()?;
    let of_votes = move |state: &ServerState| {
        let mut aggregator = lock(&state.aggregator);
        (aggregator.best(&statement), aggregator.tally(&statement).is_some())
    };
    let (best, has_votes) = loaded.with_state(of_votes).await;
    let stored = match best.as_ref().is_some_and(|best| best.is_strong()) || loaded.state.ledger.is_none() {
        true => None,
        false => loaded.with_ledger(move |_, ledger| ledger.certificate_of(&statement)).await?,
    };
    let certificate = match (stored, best) {
        (Some(Some(strong)), _) => strong.certificate(),
        (_, Some(best)) if best.is_strong() => best.certificate(),
        // With the witness, validators that never saw the output could sign as observers.
        (_, Some(weak)) => Certificate { witness: None, ..weak.certificate() },
        (Some(None), None) => return Err(Problem::not_found("this statement's certificate has been pruned")),
        (None, None) if has_votes => {
            return Err(Problem::not_found("this statement's votes make no certificate: their signers' keys cancel"));
        }
        (None, None) => return Err(Problem::not_found("no votes and no certificate are held for this statement")),
    };
    loaded.json(client, certificate).await
}

type TaskId = Result<Path<Text>, PathRejection>;

pub(super) async fn task(State(site): Here, id: TaskId, request: Request) -> Result<Response, Problem> {
    let Path(id) = id.map_err(Problem::bad_request)?;
    if request.body().size_hint().exact() != Some(0) {
        return Err(Problem::bad_request("the body of a GET is not read; to check an output, POST it to this path"));
    }
    let output = query::bytes(request.uri(), "output");
    task_state(site.loaded()?, id, output.map(Bytes::from)).await
}

pub(super) async fn task_with_output(State(site): Here, id: TaskId, request: Request) -> Result<Response, Problem> {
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
pub(super) struct FeedQuery {
    #[serde(default)]
    after: u64,
    limit: Option<NonZeroUsize>,
    #[serde(default)]
    wait: u64,
    double_votes_after: Option<u64>,
}

#[derive(Serialize)]
struct Page {
    changes: Vec<Change>,
    cursor: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    double_votes: Vec<DoubleVote>,
}

pub(super) async fn feed(
    State(site): Here,
    Extension(client): Caller,
    query: Parsed<FeedQuery>,
) -> Result<Response, Problem> {
    let Query(query) = query.map_err(Problem::bad_request)?;
    let loaded = site.loaded()?;
    let news = site.process.draining.run_until_cancelled(await_news(&loaded.state, &query));
    // With or without news, the answer is the page as it then stands.
    let _ = tokio::time::timeout(Duration::from_secs(query.wait).min(MAX_FEED_WAIT), news).await;
    loaded.ask_ledger(client, move |ledger| read_page(ledger, &query)).await
}

/// A double vote ends the wait only of a client that keeps count of them. Any other would be woken by it for ever.
async fn await_news(state: &ServerState, query: &FeedQuery) {
    let mut cursor = state.cursor.subscribe();
    let mut double_votes = state.double_votes.subscribe();
    tokio::select! {
        _ = cursor.wait_for(|end| *end != query.after) => {}
        _ = double_votes.wait_for(|last| query.double_votes_after.is_some_and(|seen| *last > seen)) => {}
    }
}

fn read_page(ledger: &Ledger, query: &FeedQuery) -> Result<Page, LedgerError> {
    let limit = query.limit.map_or(MAX_FEED_PAGE, |limit| limit.get().min(MAX_FEED_PAGE));
    let changes = ledger.feed(query.after, limit)?;
    let cursor = changes.last().map_or(query.after, |last| last.cursor);
    let double_votes = match query.double_votes_after {
        Some(seen) => ledger.double_votes(seen)?,
        None => ledger.double_votes_between(query.after, cursor)?,
    };
    Ok(Page { changes, cursor, double_votes })
}

#[derive(Deserialize)]
pub(super) struct EvidenceQuery {
    task: Option<Text>,
    epoch: Option<Epoch>,
    index: Option<Index>,
}

pub(super) async fn evidence(
    State(site): Here,
    Extension(client): Caller,
    query: Parsed<EvidenceQuery>,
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

#[derive(Deserialize)]
pub(super) struct ValidatorsQuery {
    epoch: Option<Epoch>,
    statements: Option<NonZeroUsize>,
    limit: Option<NonZeroUsize>,
}

#[derive(Serialize)]
struct ByValidator {
    epoch: Epoch,
    statements: u64,
    validators: Vec<Conduct>,
    more_validators: bool,
}

/// Worked out when asked for, so that certificates and votes pay nothing for it.
pub(super) async fn validators(
    State(site): Here,
    Extension(client): Caller,
    query: Parsed<ValidatorsQuery>,
) -> Result<Response, Problem> {
    let Query(query) = query.map_err(Problem::bad_request)?;
    let loaded = site.loaded()?;
    let sets = loaded.state.sets.borrow().clone();
    let set = query.epoch.map_or(sets.iter().next_back(), |epoch| sets.get(epoch));
    let set =
        set.ok_or_else(|| Problem::not_found("no set is held for this epoch; see /v1/sets"))?.membership().clone();
    let rows = |asked: Option<NonZeroUsize>| asked.map_or(1000, NonZeroUsize::get).min(MAX_REPORT_ROWS);
    let count = rows(query.statements).min(MAX_REPORT_WORK / set.len());
    let limit = rows(query.limit);

    let mut stored = Vec::new();
    if loaded.state.ledger.is_some() {
        let set = set.clone();
        stored = loaded.with_ledger(move |_, ledger| ledger.recent_turnout(&set, count)).await?;
    }
    let report = move |state: &ServerState| {
        let mut participation = Participation::new(set.clone());
        with_votes(state, &set, count, stored).values().for_each(|turnout| participation.add(turnout));
        ByValidator {
            epoch: set.epoch(),
            statements: participation.statements(),
            validators: participation.least_observed().take(limit).collect(),
            more_validators: set.len() > limit,
        }
    };
    loaded.json(client, loaded.with_state(report).await).await
}

/// The turnout of the `stored` statements and of the aggregator's last `count` quorums. A certificate is stored as soon
/// as it is strong, so only the votes show who signed after that.
fn with_votes(
    state: &ServerState,
    set: &Arc<Membership>,
    count: usize,
    stored: Vec<(Digest, Turnout)>,
) -> HashMap<Digest, Turnout> {
    let mut statements = lock(&state.aggregator).recent_quorums(set, count);
    statements.extend(stored.iter().map(|(id, _)| id));
    statements.sort_unstable();
    statements.dedup();
    let mut turnouts = HashMap::from_iter(stored);
    for id in statements {
        // Locked for one statement at a time, so that votes are counted meanwhile.
        let Some(voted) = lock(&state.aggregator).turnout(&id) else { continue };
        turnouts.entry(id).and_modify(|stored| *stored = stored.union(&voted)).or_insert(voted);
    }
    turnouts
}
