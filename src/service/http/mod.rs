//! The HTTP server: what every process answers, and what is checked before any handler runs.

mod access;
mod api;
mod body;
mod clients;
mod foreign;
mod listener;
mod problem;
mod query;
mod questions;
mod stall;

use std::{
    sync::{Arc, OnceLock},
    time::Instant,
};

pub use access::Token;
pub(super) use api::Loaded;
use axum::{
    Router,
    extract::{MatchedPath, Request, State},
    http::{HeaderValue, Method, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get},
};
pub use listener::Listener;

use self::{listener::Spare, problem::Problem};
use super::{metrics::OTHER_ROUTE, process::Process};

/// Probes need no token, and are answered however busy the server is.
const PROBES: [&str; 2] = ["/healthz", "/readyz"];

struct Route {
    path: &'static str,
    /// The query parameters that a GET of it may have. No other method takes any.
    parameters: &'static [&'static str],
    handlers: MethodRouter<Arc<Site>>,
}

impl Route {
    fn new(path: &'static str, handlers: MethodRouter<Arc<Site>>) -> Self {
        Self { path, parameters: &[], handlers }
    }

    fn with_parameters(self, parameters: &'static [&'static str]) -> Self {
        Self { parameters, ..self }
    }
}

struct Site {
    process: Arc<Process>,
    token: Option<Token>,
    routes: Vec<Route>,
    loaded: Arc<OnceLock<Loaded>>,
}

impl Site {
    fn ready(&self) -> Result<(), Problem> {
        self.process.unready().map_or(Ok(()), |state| Err(Problem::Unavailable { state }))
    }

    /// Decides whether a request reaches its handler.
    fn admit(&self, route: Option<&Route>, request: &Request) -> Result<(), Problem> {
        if !route.is_some_and(|route| PROBES.contains(&route.path)) {
            access::admit(self.token.as_ref(), request.headers())?;
        }
        let Some(route) = route else { return Ok(()) };
        if request.extensions().get::<Spare>().is_some() && route.path.starts_with("/v1/") {
            return self.ready().and(Err(Problem::Busy));
        }
        let reads = matches!(*request.method(), Method::GET | Method::HEAD);
        query::check(request.uri(), if reads { route.parameters } else { &[] })
    }
}

/// Serves probes and metrics, and the API if there is something to be `loaded`, until the process has drained.
pub(super) async fn serve(listener: Listener, process: Arc<Process>, loaded: Option<Arc<OnceLock<Loaded>>>) {
    let mut routes = operations();
    routes.extend(loaded.iter().flat_map(|_| api::routes()));
    let mut router = Router::new();
    for route in &routes {
        process.metrics.add_route(route.path);
        router = router.route(route.path, route.handlers.clone());
    }
    let token = listener.token.clone();
    let site = Arc::new(Site { process: process.clone(), token, routes, loaded: loaded.unwrap_or_default() });
    let router = router
        .fallback(async || Problem::not_found("there is no such path; see /openapi.json"))
        .method_not_allowed_fallback(async || Problem::Method)
        .layer(middleware::from_fn_with_state(site.clone(), guard))
        .with_state(site);
    listener.serve(router, process.draining.clone(), process.metrics.connections.clone()).await;
}

fn operations() -> Vec<Route> {
    let ready = async |State(site): State<Arc<Site>>| match site.process.unfit() {
        None => Ok("ready\n"),
        Some(state) => Err(Problem::Unavailable { state }),
    };
    vec![
        Route::new("/healthz", get("alive\n")),
        Route::new("/readyz", get(ready)),
        Route::new("/metrics", get(metrics)),
    ]
}

async fn metrics(State(site): State<Arc<Site>>) -> impl IntoResponse {
    let metrics = &site.process.metrics;
    if let Some(pipeline) = site.loaded.get().and_then(|loaded| loaded.pipeline.as_ref()) {
        metrics.queue_depth.set(pipeline.depth() as i64);
    }
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], metrics.render())
}

async fn guard(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let start = Instant::now();
    let matched = request.extensions().get().map(MatchedPath::as_str);
    let route = site.routes.iter().find(|route| Some(route.path) == matched);
    let mut response = match site.admit(route, &request) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    // Answers quote task names, and a verdict can change: no browser may take one for a page, nor any cache keep it.
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    site.process.metrics.request(
        route.map_or(OTHER_ROUTE, |route| route.path),
        response.status().as_u16(),
        start.elapsed(),
    );
    response
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_openapi_document_has_exactly_the_routes() {
        let document: serde_json::Value = serde_json::from_str(api::OPENAPI).unwrap();
        let described: BTreeSet<_> = document["paths"].as_object().unwrap().keys().cloned().collect();
        let served = operations().into_iter().chain(api::routes()).map(|route| route.path.replace('*', ""));
        assert_eq!(described, served.collect());
        for route in api::routes() {
            let described = document["paths"][route.path.replace('*', "")]["get"]["parameters"].as_array();
            let in_query = described.into_iter().flatten().filter(|parameter| parameter["in"] == "query");
            let names: Vec<_> = in_query.filter_map(|parameter| parameter["name"].as_str()).collect();
            assert_eq!(names, route.parameters, "{}", route.path);
        }
        assert_eq!(document["info"]["version"], env!("CARGO_PKG_VERSION"));
    }
}
