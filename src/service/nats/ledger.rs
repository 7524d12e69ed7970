//! A cluster's ledger: applies submissions in the order of their stream, each with the first verdict stored for it.
//!
//! A round is staged, reported and only then committed, together with the place reached. After a crash the round is
//! done again from the same messages, and so gives the same reports.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use super::{
    Member,
    cluster::{ACK_WAIT, Cluster, Topic},
    messages::{Answer, Label, Submission, Verdict},
    sets::Announced,
    tail::{SealedTail, Tail},
    worker::{self, Delivery},
};
use crate::{
    bls::Sets,
    engine::{Engine, Outcome},
    ledger::{Applied, Ledger},
    protocol::Digest,
    service::{ServiceError, blocking, error::Result, lock, logs::throttled, state::ServerState},
};

/// A round ends once it has this many certificates.
const ROUND: usize = 16_384;

const POLL: Duration = Duration::from_secs(1);

/// How a server acts as a cluster's ledger.
#[derive(Clone, Debug)]
pub struct ClusterLedger {
    /// Its cluster.
    pub member: Member,
    /// The number of NATS servers that keep each stream, if those are yet to be made.
    pub replicas: usize,
    /// Lets a ledger that has followed other streams keep its state and follow these from their start.
    pub new_streams: bool,
}

/// Where a ledger goes on from. It is stored with the ledger's state, as JSON.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Bookmark {
    cluster: Digest,
    /// The last submission that was applied.
    last: Option<Label>,
    /// No verdict for a later submission is stored before this place.
    verdict: u64,
}

impl Bookmark {
    fn next(&self) -> u64 {
        self.last.map_or(1, |last| last.sequence + 1)
    }
}

struct Keeper {
    cluster: Arc<Cluster>,
    engine: Engine,
    state: Arc<ServerState>,
    announced: Mutex<Announced>,
}

/// Runs until an error, or until it is dropped.
pub(in crate::service) async fn keep_ledger(
    role: ClusterLedger,
    engine: Engine,
    state: Arc<ServerState>,
) -> Result<()> {
    let ClusterLedger { member, replicas, new_streams } = role;
    let cluster = Arc::new(Cluster::found(&member, replicas).await?);
    let own = state.sets.borrow().clone();
    let announced = Mutex::new(Announced::new(&cluster, &engine, own, &state.process.metrics));
    let keeper = Keeper { cluster, engine, state, announced };
    let start = keeper.bookmark(new_streams).await?;
    keeper.share_sets().await?;
    tracing::info!(key = member.key.public(), submission = start.next(), "following the cluster");
    keeper.state.process.set_ready();
    let announce = async {
        let mut sets = keeper.state.sets.subscribe();
        loop {
            let _ = tokio::time::timeout(POLL, sets.changed()).await;
            keeper.share_sets().await?;
        }
    };
    tokio::select! { failed = announce => failed, failed = keeper.follow(start) => failed }
}

impl Keeper {
    async fn with_ledger<T: Send + 'static>(&self, work: impl FnOnce(&mut Ledger) -> T + Send + 'static) -> Option<T> {
        let state = self.state.clone();
        blocking(move || state.ledger.as_ref().map(|ledger| work(&mut lock(ledger)))).await
    }

    async fn bookmark(&self, new_streams: bool) -> Result<Bookmark> {
        let cluster = self.cluster.seal.id;
        match self.with_ledger(|ledger| ledger.bookmark().map(serde_json::from_slice::<Bookmark>)).await.flatten() {
            Some(Ok(bookmark)) if bookmark.cluster == cluster => Ok(bookmark),
            Some(_) if !new_streams => Err(ServiceError::OtherCluster),
            _ => Ok(Bookmark { cluster, last: None, verdict: 1 }),
        }
    }

    /// Takes in the sets that any ledger has announced, and announces those that workers lack.
    async fn share_sets(&self) -> Result<()> {
        let mut announced = self.announced.lock().await;
        let fresh = announced.catch_up().await?;
        let first = |sets: &Sets| sets.iter().next().map(|set| (set.membership().epoch(), *set.membership().digest()));
        let own = first(&self.state.sets.borrow());
        if let Some((epoch, _)) = first(&announced.current).filter(|theirs| Some(*theirs) != own) {
            return Err(ServiceError::OtherStart { epoch });
        }
        if !fresh.is_empty() {
            let (_writing, state) = (self.state.writing.lock().await, self.state.clone());
            let add = move |ledger: &mut Ledger| {
                fresh.into_iter().try_for_each(|set| ledger.add_set(set)).map(|()| state.share_sets(ledger.sets()))
            };
            self.with_ledger(add).await.transpose()?;
        }
        let own = self.state.sets.borrow().clone();
        for set in own.iter() {
            let membership = set.membership().clone();
            let used = announced.current.get(membership.epoch()).map(|used| used.membership().digest());
            if used == Some(membership.digest()) {
                continue;
            }
            // Workers are taken back to a set that they have left only once a handover names it.
            let new = !announced.by_digest.contains_key(membership.digest());
            if new || self.with_ledger(move |ledger| ledger.trusts(&membership)).await == Some(true) {
                announced.announce(set.clone()).await;
            }
        }
        Ok(())
    }

    async fn follow(&self, start: Bookmark) -> Result<()> {
        let metrics = &self.state.process.metrics;
        let mut submissions = Tail::new(&self.cluster, Topic::Submitted, start.next());
        submissions.last = start.last;
        let mut verdicts = SealedTail::new(&self.cluster, Topic::Verdicts, start.verdict, metrics.bad_seals.clone());
        let reported = self.last_reported().await?;
        let mut waiting: VecDeque<(Label, Bytes)> = VecDeque::new();
        // With each, the place where it was stored.
        let mut found: BTreeMap<Label, (u64, Verdict)> = BTreeMap::new();
        let (mut next, mut since) = (start.next(), Instant::now());
        loop {
            metrics.backlog.set((waiting.len() as u64 + submissions.left) as i64);
            let Some((label, _)) = waiting.front() else {
                for ((sequence, payload), expected) in submissions.read(POLL).await?.into_iter().zip(next..) {
                    if sequence != expected {
                        let stream = self.cluster.stream(Topic::Submitted);
                        return Err(ServiceError::Purged { stream, sequence: expected });
                    }
                    waiting.push_back((Label::new(sequence, &payload), payload));
                }
                since = Instant::now();
                continue;
            };
            if !found.contains_key(label) {
                for whole in verdicts.read(POLL).await? {
                    let batch: Vec<Verdict> =
                        postcard::from_bytes(&whole.content).map_err(|_| verdicts.unreadable())?;
                    for verdict in batch.into_iter().filter(|verdict| verdict.label.sequence >= next) {
                        found.entry(verdict.label).or_insert((whole.sequence, verdict));
                    }
                }
                if !found.contains_key(label) && verdicts.tail.left == 0 && since.elapsed() > ACK_WAIT {
                    self.rescue(waiting.iter().filter(|(label, _)| !found.contains_key(label)).cloned().collect())
                        .await;
                    since = Instant::now();
                }
                continue;
            }
            let (mut round, mut count) = (Vec::new(), 0);
            while count < ROUND
                && let Some((_, verdict)) = waiting.front().and_then(|(label, _)| found.remove(label))
            {
                (next, count) = (next + 1, count + verdict.refusals.len());
                round.extend(waiting.pop_front().map(|(_, payload)| (payload, verdict)));
            }
            found = found.split_off(&Label { sequence: next, payload: Digest::default() });
            let verdict = found.values().map(|(stored, _)| *stored).fold(verdicts.restart(), u64::min);
            let last = round.last().map(|(_, verdict)| verdict.label);
            self.apply(round, Bookmark { last, verdict, ..start }, reported).await?;
            since = Instant::now();
        }
    }

    /// A submission up to which all have been answered, so that a ledger that is catching up need not say it all again.
    async fn last_reported(&self) -> Result<u64> {
        let (state, ignored) = (self.cluster.state(Topic::Reports).await, Default::default());
        let mut reports =
            SealedTail::new(&self.cluster, Topic::Reports, state.last_sequence.saturating_sub(64) + 1, ignored);
        let mut reported = 0;
        for _ in 0..8 {
            if state.messages == 0 || reports.tail.next > state.last_sequence {
                break;
            }
            if let Some(whole) = reports.read(POLL).await?.pop() {
                let answers: Vec<Answer> = serde_json::from_slice(&whole.content).map_err(|_| reports.unreadable())?;
                reported = answers.last().map_or(reported, |answer| answer.label.sequence);
            }
        }
        Ok(reported)
    }

    /// Acts as a worker for submissions that have left the queue without a verdict, which would hold up all later ones.
    async fn rescue(&self, unanswered: Vec<(Label, Bytes)>) {
        let floor = self.cluster.queue().await.cached_info().ack_floor.stream_sequence;
        let dropped = unanswered.into_iter().take_while(|(label, _)| label.sequence <= floor);
        let delivery = |(label, payload): (Label, _)| Delivery { sequence: label.sequence, payload, patient: false };
        let deliveries: Vec<_> = dropped.map(delivery).collect();
        if deliveries.is_empty() {
            return throttled!("waiting for a worker's verdict");
        }
        throttled!(submissions = deliveries.len(), "verifying submissions that were acknowledged without a verdict");
        let (engine, state, sets) =
            (self.engine.clone(), self.state.clone(), self.announced.lock().await.current.clone());
        let verdicts = blocking(move || {
            worker::examine(
                &engine,
                &sets,
                deliveries,
                &mut worker::Batcher::new(&engine, &sets),
                &state.process.metrics,
            )
        });
        worker::publish(&self.cluster, verdicts.await.iter().flatten().collect()).await;
    }

    /// For each verdict, the sets that it names, unless one of them has not been read yet.
    async fn sets_of(&self, round: &[(Bytes, Verdict)]) -> Option<Vec<Sets>> {
        let announced = self.announced.lock().await;
        let named = |verdict: &Verdict| {
            let sets = verdict.sets.iter().map(|digest| announced.by_digest.get(digest).cloned());
            Sets::new(sets.collect::<Option<Vec<_>>>()?).ok()
        };
        round.iter().map(|(_, verdict)| named(verdict)).collect()
    }

    async fn apply(&self, round: Vec<(Bytes, Verdict)>, bookmark: Bookmark, reported: u64) -> Result<()> {
        let stream = self.cluster.stream(Topic::Verdicts);
        let unreadable = || ServiceError::Unreadable { stream: stream.clone() };
        let sets = match self.sets_of(&round).await {
            Some(sets) => sets,
            None => {
                self.share_sets().await?;
                self.sets_of(&round).await.ok_or_else(unreadable)?
            }
        };
        let (_writing, engine, state) = (self.state.writing.lock().await, self.engine.clone(), self.state.clone());
        let outcomes = blocking(move || {
            let restore = |((payload, verdict), sets): ((Bytes, Verdict), Sets)| {
                let label = verdict.label;
                Some((label, verdict.outcomes(Submission::read(label, payload), &sets)?))
            };
            engine.install(|| round.into_iter().zip(sets).map(restore).collect::<Option<Vec<_>>>())
        });
        let outcomes = outcomes.await.ok_or_else(unreadable)?;
        let reports = blocking(move || stage(&state, &outcomes)).await?;
        if bookmark.next() > reported + 1 {
            for report in reports {
                self.cluster.publish_sealed(Topic::Reports, &report).await;
            }
        }
        let bookmark = serde_json::to_vec(&bookmark).expect("it is JSON");
        self.with_ledger(move |ledger| ledger.commit(Some(&bookmark))).await.transpose()?;
        Ok(())
    }
}

/// Stages a round, and gives its reports: arrays of answers, about as large as one message.
fn stage(state: &ServerState, round: &[(Label, Vec<Outcome>)]) -> Result<Vec<Vec<u8>>> {
    const REPORT_LINES: usize = 2048;
    let authentic = round.iter().flat_map(|(_, outcomes)| outcomes).filter_map(Outcome::authentic);
    let mut applied = state.write(|ledger| ledger.stage(authentic))?.into_iter();
    let (mut reports, mut answers, mut size) = (Vec::new(), Vec::new(), 0);
    for (at, (label, outcomes)) in round.iter().enumerate() {
        let (mut changes, mut lines, mut new) = (Vec::new(), Vec::new(), HashSet::new());
        let note = |applied: &Applied| {
            for change in &applied.changes {
                if change.was.is_none() {
                    new.insert(change.standing.id);
                } else if !new.contains(&change.standing.id) {
                    changes.push((change.standing.id, change.standing.ruling));
                }
            }
        };
        state.report(outcomes, &mut applied.by_ref().inspect(note), |report| lines.push(report.line));
        size += lines.len();
        answers.push(Answer { label: *label, changes, lines });
        if size >= REPORT_LINES || at + 1 == round.len() {
            reports.push(serde_json::to_vec(&std::mem::take(&mut answers)).expect("it is JSON"));
            size = 0;
        }
    }
    Ok(reports)
}
