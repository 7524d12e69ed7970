//! The handlers that add and drop another protocol's sets. Only a client with the token, or on loopback, gets this far.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{Path, State, rejection::PathRejection},
    http::StatusCode,
    response::Response,
};

use super::{Loaded, Site, api, problem::Problem};
use crate::{
    bls::Sets,
    protocol::{Epoch, Membership, SetDraft},
    service::state::ServerState,
};

/// How long a cluster's ledger may take to store a change for its workers.
const ANNOUNCEMENT_WAIT: Duration = Duration::from_secs(30);

/// In a cluster, waits until the workers will see a change, so that the client can submit as soon as it has its answer.
async fn await_announcement(loaded: &Loaded, is_done: impl Fn(&Sets) -> bool) -> Result<(), Problem> {
    if loaded.pipeline.is_some() {
        return Ok(());
    }
    let mut announced = loaded.state.announced.subscribe();
    let waited = tokio::time::timeout(ANNOUNCEMENT_WAIT, announced.wait_for(|sets| is_done(sets))).await;
    waited.map(drop).map_err(|_| Problem::Unavailable { state: "waiting for NATS" })
}

fn starts_from(sets: &Sets, epoch: Epoch) -> bool {
    sets.iter().next().is_some_and(|first| first.membership().epoch() >= epoch)
}

/// Checks and adds a set, unless it is held already.
pub(super) async fn add(loaded: &Loaded, membership: Membership, draft: SetDraft) -> Result<StatusCode, Problem> {
    let epoch = membership.epoch();
    let digest = *membership.digest();
    let engine = loaded.engine.clone();
    let add = move |state: &ServerState| {
        if !state.wants_foreign_set(&membership).map_err(Problem::unwanted)? {
            return Ok(false);
        }
        let latest = state.sets.borrow().iter().next_back().cloned();
        let set = engine.load_set_after(&draft, latest.as_ref()).map_err(Problem::bad_request)?;
        state.add_foreign_set(set).map_err(Problem::unwanted)
    };
    let is_new = loaded.with_state(add).await?;
    await_announcement(loaded, |sets| sets.get(epoch).is_some()).await?;
    if !is_new {
        return Ok(StatusCode::OK);
    }
    tracing::info!(%epoch, set = %digest, "set added");
    Ok(StatusCode::CREATED)
}

/// Answers with the sets that are left.
pub(super) async fn drop_before(
    State(site): State<Arc<Site>>,
    epoch: Result<Path<Epoch>, PathRejection>,
) -> Result<Response, Problem> {
    let Path(epoch) = epoch.map_err(Problem::bad_request)?;
    site.loaded()?.with_state(move |state| state.drop_epochs_before(epoch)).await.map_err(Problem::unwanted)?;
    await_announcement(site.loaded()?, |sets| starts_from(sets, epoch)).await?;
    tracing::info!(before = %epoch, "sets dropped");
    api::sets(State(site)).await
}
