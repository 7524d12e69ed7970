//! A cluster's ledger: applies submissions in the order of their stream, each with a verdict stored for it.
//!
//! A round is staged, reported and only then committed, together with the place reached. After a crash the round is
//! done again from the same messages, and so gives the same reports.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{Mutex, watch};

use super::{
    Member,
    backlog::{Backlog, Judged},
    bookmark::{Bookmark, Hold},
    cluster::{ACK_WAIT, Cluster},
    health::{self, Role},
    messages::{Answer, Label, Proviso, Verdict},
    round::{self, Restored},
    sets::Announced,
    tail::{SealedTail, Tail},
    topic::Topic,
    worker::{self, Batcher, Delivery},
};
use crate::{
    bls::{Sets, ValidatorSet},
    engine::Engine,
    ledger::Ledger,
    protocol::{Digest, Epoch},
    service::{ServiceError, blocking, error::Result, lock, logs::throttled, state::ServerState},
};

/// A round ends once it has this many certificates.
const ROUND: usize = 16_384;

const POLL: Duration = Duration::from_secs(1);

/// How often a set that is being waited for is looked for.
const SET_POLL: Duration = Duration::from_millis(100);

/// The least time between two moves of the ledger's hold. A hold that lags only keeps more.
const HOLD_INTERVAL: Duration = Duration::from_secs(2);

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

type SetsByDigest = HashMap<Digest, ValidatorSet>;

struct Keeper {
    cluster: Arc<Cluster>,
    engine: Engine,
    state: Arc<ServerState>,
    announced: Mutex<Announced>,
    /// The last bookmark that was committed.
    committed: watch::Sender<Bookmark>,
}

/// The ledger's waiting for sets that handovers have named.
#[derive(Default)]
struct SetWaits {
    /// When each wait began. An epoch is waited for once, however many submissions need it.
    since: BTreeMap<Epoch, Instant>,
    /// The last submission that was verified again. Its second verdict is on its way back from the stream.
    verified_again: Option<Label>,
}

/// Runs until an error, or until it is dropped. `directory` is where the ledger of `state` is kept.
pub(in crate::service) async fn keep_ledger(
    role: ClusterLedger,
    engine: Engine,
    state: Arc<ServerState>,
    directory: Option<PathBuf>,
) -> Result<()> {
    let ClusterLedger { member, replicas, new_streams } = role;
    let cluster = Arc::new(Cluster::found(&member, replicas).await?);
    let start = starting_place(&state, cluster.seal.id, new_streams)?;
    let own = state.sets.borrow().clone();
    let announced = Mutex::new(Announced::new(&cluster, &engine, own, &state.process.metrics));
    let keeper = Keeper { cluster, engine, state, announced, committed: watch::Sender::new(start) };
    keeper.share_sets().await?;
    keeper.check_not_trimmed(start.applied() + 1).await?;
    let hold = Hold { ledger: Hold::name(directory.as_deref()), bookmark: start };
    hold.place(&keeper.cluster).await;

    let process = &keeper.state.process;
    process.metrics.position.set(start.applied() as i64);
    tracing::info!(key = keeper.cluster.public_key, submission = start.applied() + 1, "following the cluster");
    process.set_ready();
    tokio::select! {
        failed = keeper.follow(start) => failed,
        failed = keeper.keep_sharing_sets() => failed,
        never = keeper.keep_moving(hold) => never,
        never = health::watch(&keeper.cluster, process, Role::Ledger) => never,
    }
}

fn starting_place(state: &ServerState, cluster: Digest, new_streams: bool) -> Result<Bookmark> {
    let stored =
        state.ledger.as_ref().and_then(|ledger| lock(ledger).bookmark().map(serde_json::from_slice::<Bookmark>));
    match stored {
        Some(Ok(bookmark)) if bookmark.cluster == cluster => Ok(bookmark),
        Some(_) if !new_streams => Err(ServiceError::OtherCluster),
        _ => Ok(Bookmark { cluster, last: None, verdict: 1 }),
    }
}

impl Keeper {
    async fn with_ledger<T: Send + 'static>(&self, work: impl FnOnce(&mut Ledger) -> T + Send + 'static) -> Option<T> {
        let state = self.state.clone();
        blocking(move || state.ledger.as_ref().map(|ledger| work(&mut lock(ledger)))).await
    }

    fn is_foreign(&self) -> bool {
        self.state.sets.borrow().is_foreign()
    }

    fn purged(&self, sequence: u64) -> ServiceError {
        ServiceError::Purged { stream: self.cluster.stream(Topic::Submitted), sequence }
    }

    /// A ledger that cannot catch up must not become ready, nor leave a hold behind.
    async fn check_not_trimmed(&self, next: u64) -> Result<()> {
        if self.cluster.state(Topic::Submitted).await.first_sequence > next { Err(self.purged(next)) } else { Ok(()) }
    }

    async fn keep_moving(&self, mut hold: Hold) -> Result<()> {
        let mut committed = self.committed.subscribe();
        loop {
            let moved = committed.wait_for(|bookmark| *bookmark != hold.bookmark).await;
            hold.bookmark = moved.map(|bookmark| *bookmark).expect("the sender is in `self`");
            hold.place(&self.cluster).await;
            tokio::time::sleep(HOLD_INTERVAL).await;
        }
    }

    async fn keep_sharing_sets(&self) -> Result<()> {
        let mut sets = self.state.sets.subscribe();
        loop {
            let _ = tokio::time::timeout(POLL, sets.changed()).await;
            self.share_sets().await?;
        }
    }

    /// Takes in the sets that any ledger has announced, and announces those that workers lack.
    async fn share_sets(&self) -> Result<()> {
        let mut announced = self.announced.lock().await;
        if self.is_foreign() {
            return announced.exchange_foreign_sets(&self.state).await;
        }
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
        let bad_seals = self.state.process.metrics.bad_seals.clone();
        let mut submissions = Tail::new(&self.cluster, Topic::Submitted, start.applied() + 1);
        submissions.last = start.last;
        let mut verdicts = SealedTail::new(&self.cluster, Topic::Verdicts, start.verdict, bad_seals);
        let reported = self.last_reported().await?;
        let mut backlog = Backlog::new(start.applied() + 1);
        let mut set_waits = SetWaits::default();
        loop {
            self.await_submission(&mut backlog, &mut submissions).await?;
            self.await_verdict(&mut backlog, &mut verdicts).await?;
            let round = self.restore_round(&mut backlog).await?;
            let Some(last) = round.last().map(|submission| submission.label) else {
                read_verdicts(&mut backlog, &mut verdicts, SET_POLL).await?;
                // A ledger that is catching up finds the second verdict further on in the stream.
                if verdicts.tail.left == 0 {
                    self.verify_again_if_due(&backlog, &mut set_waits).await?;
                }
                continue;
            };
            let verdict = verdicts.restart().min(backlog.earliest_verdict().unwrap_or(u64::MAX));
            self.apply(round, Bookmark { last: Some(last), verdict, ..start }, reported).await?;
        }
    }

    async fn await_submission(&self, backlog: &mut Backlog, submissions: &mut Tail) -> Result<()> {
        while backlog.is_empty() {
            for (sequence, payload) in submissions.read(POLL).await? {
                if sequence != backlog.end() {
                    return Err(self.purged(backlog.end()));
                }
                backlog.add_submission(payload);
            }
        }
        Ok(())
    }

    /// Reads verdicts until the submission whose turn it is has one.
    async fn await_verdict(&self, backlog: &mut Backlog, verdicts: &mut SealedTail) -> Result<()> {
        let mut since = Instant::now();
        while backlog.front().is_none() {
            read_verdicts(backlog, verdicts, POLL).await?;
            if backlog.front().is_none() && verdicts.tail.left == 0 && since.elapsed() > ACK_WAIT {
                self.rescue(backlog).await;
                since = Instant::now();
            }
        }
        Ok(())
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

    /// Verifies submissions that have left the queue without a verdict, which would hold up all later ones.
    async fn rescue(&self, backlog: &Backlog) {
        let acknowledged = self.cluster.queue().await.cached_info().ack_floor.stream_sequence;
        let dropped = backlog.unjudged(acknowledged);
        if dropped.is_empty() {
            return throttled!("waiting for a worker's verdict");
        }
        throttled!(submissions = dropped.len(), "verifying submissions that were acknowledged without a verdict");
        self.verify(dropped).await;
    }

    /// Gives the front submission its second verdict, once each set that it waits for has come or is overdue.
    async fn verify_again_if_due(&self, backlog: &Backlog, waits: &mut SetWaits) -> Result<()> {
        let front = backlog.front().filter(|found| found.second.is_none()).map(|found| &found.first);
        let Some(Verdict { label, proviso: Some(proviso), .. }) = front else { return Ok(()) };
        if waits.verified_again == Some(*label) {
            return Ok(());
        }
        self.share_sets().await?;
        let sets = self.announced.lock().await.current.clone();
        let state = self.state.clone();
        let lacking = proviso.clone();
        for epoch in blocking(move || round::named_epochs(&state, &lacking)).await {
            let since = waits.since.entry(epoch).or_insert_with(Instant::now);
            if sets.get(epoch).is_none() && since.elapsed() < proviso.wait {
                throttled!(%epoch, "waiting for the set that a final handover names; post it to /v1/sets");
                return Ok(());
            }
        }
        // The submissions behind it that lacked the same sets go with it, so that they share batches.
        self.verify(backlog.provisional(|other: &Proviso| other.epochs == proviso.epochs)).await;
        waits.verified_again = Some(*label);
        Ok(())
    }

    /// Acts as a worker. The verdicts go through the stream, where every ledger finds the same one first.
    async fn verify(&self, deliveries: Vec<Delivery>) {
        let engine = self.engine.clone();
        let process = self.state.process.clone();
        let sets = self.announced.lock().await.current.clone();
        let mut batcher = Batcher::new(&engine, &sets);
        let examine =
            move || worker::examine(&engine, &sets, deliveries, Duration::ZERO, &mut batcher, &process.metrics);
        worker::publish(&self.cluster, &blocking(examine).await).await;
    }

    /// The sets that these submissions' verdicts name. It is an error if some are not known, and has those that are.
    async fn sets_of(&self, judged: &VecDeque<Judged>) -> std::result::Result<SetsByDigest, SetsByDigest> {
        let announced = self.announced.lock().await;
        let mut sets = HashMap::new();
        let mut has_all = true;
        for Judged { found, .. } in judged {
            for digest in found.second.iter().chain([&found.first]).flat_map(|verdict| &verdict.sets) {
                match announced.by_digest.get(digest) {
                    Some(set) => _ = sets.insert(*digest, set.clone()),
                    None => has_all = false,
                }
            }
        }
        if has_all { Ok(sets) } else { Err(sets) }
    }

    /// Takes the next round from the backlog. It is empty if the front submission needs a second verdict.
    async fn restore_round(&self, backlog: &mut Backlog) -> Result<Vec<Restored>> {
        let unreadable = || self.cluster.unreadable(Topic::Verdicts);
        let mut judged = backlog.take_judged(ROUND);
        let sets = match self.sets_of(&judged).await {
            Ok(sets) => sets,
            Err(_) => {
                self.share_sets().await?;
                match self.sets_of(&judged).await {
                    Ok(sets) => sets,
                    // The others have been dropped since.
                    Err(sets) if self.is_foreign() => sets,
                    Err(_) => return Err(unreadable()),
                }
            }
        };
        let engine = self.engine.clone();
        let state = self.state.clone();
        let (round, rest) = blocking(move || {
            let round = engine.install(|| round::restore(&state, &sets, &mut judged));
            (round, judged)
        })
        .await;
        backlog.put_back(rest);
        round.ok_or_else(unreadable)
    }

    async fn apply(&self, round: Vec<Restored>, bookmark: Bookmark, reported: u64) -> Result<()> {
        let _writing = self.state.writing.lock().await;
        let state = self.state.clone();
        let reports = blocking(move || round::stage(&state, &round)).await?;
        if bookmark.applied() > reported {
            for report in reports {
                self.cluster.publish_sealed(Topic::Reports, &report).await;
            }
        }
        let json = serde_json::to_vec(&bookmark).expect("it is JSON");
        // Without a ledger nothing is committed: the next start reads the streams from their beginning.
        if self.with_ledger(move |ledger| ledger.commit(Some(&json))).await.transpose()?.is_some() {
            self.committed.send_replace(bookmark);
        }
        self.state.process.metrics.position.set(bookmark.applied() as i64);
        Ok(())
    }
}

async fn read_verdicts(backlog: &mut Backlog, verdicts: &mut SealedTail, wait: Duration) -> Result<()> {
    for whole in verdicts.read(wait).await? {
        for verdict in Verdict::decode(&whole.content).ok_or_else(|| verdicts.unreadable())? {
            backlog.add_verdict(verdict, whole.sequence);
        }
    }
    Ok(())
}
