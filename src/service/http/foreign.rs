//! The handlers that add and drop another protocol's sets. Only a client with the token, or on loopback, gets this far.

use std::sync::Arc;

use axum::{
    extract::{Path, State, rejection::PathRejection},
    http::StatusCode,
    response::Response,
};

use super::{Loaded, Site, api, problem::Problem};
use crate::{
    protocol::{Epoch, Membership, SetDraft},
    service::state::ServerState,
};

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
    if !loaded.with_state(add).await? {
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
    tracing::info!(before = %epoch, "sets dropped");
    api::sets(State(site)).await
}
