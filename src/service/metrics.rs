//! Prometheus metrics. Every label comes from a closed list in the code, never from input.
//!
//! Each counter is there from the start, at zero, since `increase()` does not see the first event of a new series.

use std::{fmt, time::Duration};

use prometheus_client::{
    encoding::{EncodeLabelSet, LabelSetEncoder, text},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
        info::Info,
    },
    registry::{Metric, Registry},
};

use crate::{
    bls::{BackendChoice, Sets},
    protocol::{Line, Reason, Ruling, Verdict},
};

/// Every status that a route answers with.
const STATUSES: [u16; 13] = [200, 201, 400, 401, 403, 404, 405, 408, 409, 413, 415, 429, 503];

/// The `route` of a request for no known path.
pub(super) const OTHER_ROUTE: &str = "other";

const RECEIPTS: [&str; 3] = ["counted", "repeat", "refused"];

type Labelled<M, const N: usize> = Family<[(&'static str, &'static str); N], M, fn() -> M>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Judged(Verdict, Option<Reason>);

impl EncodeLabelSet for Judged {
    fn encode(&self, encoder: &mut LabelSetEncoder) -> fmt::Result {
        let reason = self.1.map(|reason| reason.to_string()).unwrap_or_default();
        [("verdict", self.0.to_string()), ("reason", reason)].encode(encoder)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct Answered {
    route: &'static str,
    status: u16,
}

/// What one process has done since it started.
pub(super) struct Metrics {
    registry: Registry,
    verdicts: Family<Judged, Counter>,
    votes: Labelled<Counter, 1>,
    closure: Histogram,
    frontier: Histogram,
    requests: Family<Answered, Counter>,
    latency: Labelled<Histogram, 1>,
    batch_size: Histogram,
    batch_time: Histogram,
    pub queue_wait: Histogram,
    pub queue_depth: Gauge,
    pub connections: Gauge,
    pub conflicts: Counter,
    pub equivocations: Counter,
    pub open_statements: Gauge,
    epoch: Gauge,
    pub backlog: Gauge,
    pub position: Gauge,
    pub nats_unreachable: Gauge,
    pub bad_seals: Counter,
}

fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.000_25, 2.0, 18))
}

/// Stored formats number the reasons from 0, so counting up finds them all.
fn all_rulings() -> impl Iterator<Item = Ruling> {
    let reasons = (0..=u8::MAX).map_while(|number| postcard::from_bytes::<Reason>(&[number]).ok());
    reasons.map(Ruling::Because).chain([Ruling::Final, Ruling::Certified])
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new(backend: BackendChoice) -> Self {
        let mut registry = Registry::with_prefix("quorate");
        let build = [("version", env!("CARGO_PKG_VERSION").to_owned()), ("backend", backend.to_string())];
        registry.register("build", "The version, and the back end of large batches", Info::new(build));
        // Of a default quorum, half is f and one and a half is everyone.
        let quorums = || Histogram::new([0.25, 0.5, 0.75, 0.999_999, 1.05, 1.1, 1.2, 1.3, 1.4, 1.5]);
        let sizes = Histogram::new(exponential_buckets(1.0, 2.0, 16));
        let r = &mut registry;
        let metrics = Self {
            verdicts: add(r, "verdicts", "Certificates by their first verdict", Family::default()),
            votes: add(r, "votes", "Votes by their receipt", Family::default()),
            closure: add(r, "closure_quorums", "Observers' weight of a certificate over the quorum", quorums()),
            frontier: add(r, "frontier_quorums", "All signers' weight of a certificate over the quorum", quorums()),
            requests: add(r, "http_requests", "Requests answered", Family::default()),
            latency: add(r, "http_request_seconds", "Time to answer", Labelled::new_with_constructor(seconds)),
            batch_size: add(r, "batch_size", "Certificates in a batch", sizes),
            batch_time: add(r, "batch_seconds", "Time to verify a batch", seconds()),
            queue_wait: add(r, "queue_wait_seconds", "A request's wait for its first batch", seconds()),
            queue_depth: add(r, "queue_depth", "Certificates waiting or being verified", Gauge::default()),
            connections: add(r, "http_connections", "Open connections", Gauge::default()),
            conflicts: add(r, "conflicts", "Times that a statement's verdict became conflict", Counter::default()),
            equivocations: add(r, "equivocations", "Pairs of rival votes by one observer", Counter::default()),
            open_statements: add(r, "open_statements", "Statements that hold votes", Gauge::default()),
            epoch: add(r, "epoch", "The highest epoch whose set is held", Gauge::default()),
            backlog: add(r, "nats_backlog", "Submissions that are not yet verified, or applied", Gauge::default()),
            position: add(r, "nats_position", "The submission up to which all are finished", Gauge::default()),
            nats_unreachable: add(r, "nats_unreachable", "1 while JetStream does not answer", Gauge::default()),
            bad_seals: add(r, "nats_bad_seals", "Messages ignored for want of the cluster's seal", Counter::default()),
            registry,
        };
        for ruling in all_rulings() {
            drop(metrics.verdicts.get_or_create(&Judged(ruling.verdict(), ruling.reason())));
        }
        for receipt in RECEIPTS {
            drop(metrics.votes.get_or_create(&[("receipt", receipt)]));
        }
        metrics.add_route(OTHER_ROUTE);
        metrics
    }

    /// Starts a route's series at zero.
    pub fn add_route(&self, route: &'static str) {
        for status in STATUSES {
            drop(self.requests.get_or_create(&Answered { route, status }));
        }
        drop(self.latency.get_or_create(&[("route", route)]));
    }

    /// Counts a certificate by its first line.
    pub fn certificate(&self, line: &Line) {
        self.verdicts.get_or_create(&Judged(line.verdict, line.reason)).inc();
        if let (Some(closure), Some(frontier), Some(quorum)) = (line.closure, line.frontier, line.quorum) {
            self.closure.observe(closure as f64 / quorum as f64);
            self.frontier.observe(frontier as f64 / quorum as f64);
        }
    }

    /// Counts a vote as `counted`, `repeat` or `refused`.
    pub fn vote(&self, receipt: &'static str) {
        self.votes.get_or_create(&[("receipt", receipt)]).inc();
    }

    pub fn hold(&self, sets: &Sets) {
        let highest = sets.iter().next_back().map_or(0, |set| set.membership().epoch().0);
        self.epoch.set(highest.try_into().unwrap_or(i64::MAX));
    }

    pub fn batch(&self, size: usize, time: Duration) {
        self.batch_size.observe(size as f64);
        self.batch_time.observe(time.as_secs_f64());
    }

    pub fn request(&self, route: &'static str, status: u16, time: Duration) {
        self.requests.get_or_create(&Answered { route, status }).inc();
        self.latency.get_or_create(&[("route", route)]).observe(time.as_secs_f64());
    }

    /// All of them, as OpenMetrics text.
    pub fn render(&self) -> String {
        let mut rendered = String::new();
        text::encode(&mut rendered, &self.registry).expect("writing to a string succeeds");
        rendered
    }
}
