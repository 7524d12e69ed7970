//! The validator sets of a cluster. Workers verify only under those that a ledger has announced, so every ledger that
//! replays the streams can find the set behind each verdict. Only foreign sets, for which no ledger runs, are ever dropped.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::{cluster::Cluster, tail::SealedTail, topic::Topic};
use crate::{
    bls::{Sets, ValidatorSet},
    engine::Engine,
    formats::{parse_set, write_set},
    protocol::{Digest, Epoch, SetDraft},
    service::{ServiceError, blocking, error::Result, metrics::Metrics, state::ServerState},
};

/// Stands in place of a digest in the announcement that drops old epochs. The first epoch to stay follows, big-endian.
const DROP: [u8; 32] = [0; 32];

/// The announcements read so far. Each is a set's digest followed by its JSON, or a [`DROP`].
pub(super) struct Announced {
    cluster: Arc<Cluster>,
    engine: Engine,
    tail: SealedTail,
    /// Sets from this process's own files, whose proofs need not be checked again.
    checked: Arc<Sets>,
    pub by_digest: HashMap<Digest, ValidatorSet>,
    /// The latest for each epoch.
    pub current: Arc<Sets>,
    /// The epoch before which all sets have been dropped.
    floor: Epoch,
}

/// One message of the stream.
enum Announcement {
    Known(ValidatorSet),
    Unchecked(Digest, SetDraft),
    Drop { floor: Epoch },
}

impl Announced {
    pub fn new(cluster: &Arc<Cluster>, engine: &Engine, checked: Arc<Sets>, metrics: &Metrics) -> Self {
        let tail = SealedTail::new(cluster, Topic::Sets, 1, metrics.bad_seals.clone());
        let (cluster, engine) = (cluster.clone(), engine.clone());
        Self { cluster, engine, tail, checked, by_digest: HashMap::new(), current: Arc::default(), floor: Epoch(0) }
    }

    /// Reads all that has been announced by now, and gives the sets that were not known before.
    pub async fn catch_up(&mut self) -> Result<Vec<ValidatorSet>> {
        let state = self.cluster.state(Topic::Sets).await;
        let mut fresh: Vec<ValidatorSet> = Vec::new();
        // Checked last, so that a worker that starts a year on does not check every set that has been dropped since.
        let mut foreign: Vec<(Digest, SetDraft)> = Vec::new();
        while state.messages > 0 && self.tail.tail.next <= state.last_sequence {
            for whole in self.tail.read(Duration::from_secs(1)).await? {
                match self.read(whole.content).await? {
                    Announcement::Drop { floor } => {
                        self.forget_before(floor);
                        fresh.retain(|set| set.membership().epoch() >= floor);
                        foreign.retain(|(_, draft)| draft.epoch >= floor);
                    }
                    Announcement::Unchecked(digest, draft) if draft.foreign.is_some() => foreign.push((digest, draft)),
                    Announcement::Unchecked(digest, draft) => {
                        let set = self.check(digest, draft).await?;
                        fresh.extend(self.take(set)?);
                    }
                    // Of two ledgers that announce a foreign epoch, the first stands.
                    Announcement::Known(set)
                        if foreign.iter().any(|(_, first)| first.epoch == set.membership().epoch()) => {}
                    Announcement::Known(set) => fresh.extend(self.take(set)?),
                }
            }
        }
        for (digest, draft) in foreign {
            let set = self.check(digest, draft).await?;
            fresh.extend(self.take(set)?);
        }
        Ok(fresh)
    }

    /// Makes a set the current one of its epoch, and gives it back if it was not known before.
    fn take(&mut self, set: ValidatorSet) -> Result<Option<ValidatorSet>> {
        let epoch = set.membership().epoch();
        let digest = *set.membership().digest();
        if epoch < self.floor || self.current.is_foreign() && self.current.get(epoch).is_some() {
            return Ok(None);
        }
        let current = Arc::make_mut(&mut self.current);
        current.remove(epoch);
        current.insert(set.clone())?;
        if self.by_digest.insert(digest, set.clone()).is_some() {
            return Ok(None);
        }
        tracing::info!(%epoch, set = %digest, "set announced");
        Ok(Some(set))
    }

    fn forget_before(&mut self, floor: Epoch) {
        self.floor = self.floor.max(floor);
        Arc::make_mut(&mut self.current).remove_before(floor);
        self.by_digest.retain(|_, set| set.membership().epoch() >= floor);
    }

    /// Brings a server's foreign sets and the cluster's to the same state: the sets of both, from the later floor on.
    pub async fn exchange_foreign_sets(&mut self, state: &Arc<ServerState>) -> Result<()> {
        self.catch_up().await?;
        let merge = {
            let state = state.clone();
            let theirs = self.current.clone();
            let their_floor = self.floor;
            move || state.merge_foreign_sets(&theirs, their_floor)
        };
        let (own, floor) = blocking(merge).await?;
        let new: Vec<_> = own.iter().filter(|set| self.current.get(set.membership().epoch()).is_none()).collect();
        let drops = floor > self.floor;
        // Sets go first, so that no reader of the stream is ever left without one.
        for &set in &new {
            self.announce(set.clone()).await;
        }
        if drops {
            self.cluster.publish_sealed(Topic::Sets, &[&DROP[..], &floor.0.to_be_bytes()].concat()).await;
        }
        if drops || !new.is_empty() {
            self.catch_up().await?;
        }
        // A client is told that its set is announced only if no other ledger's came first.
        own.iter().try_for_each(|set| self.current.admit(set.membership()))?;
        state.announced.send_replace(self.current.clone());
        Ok(())
    }

    async fn read(&self, content: Vec<u8>) -> Result<Announcement> {
        let (&start, rest) = content.split_first_chunk().ok_or_else(|| self.tail.unreadable())?;
        if start == DROP {
            let floor = rest.try_into().map_err(|_| self.tail.unreadable())?;
            return Ok(Announcement::Drop { floor: Epoch(u64::from_be_bytes(floor)) });
        }
        let digest = Digest(start);
        let own = || self.checked.iter().find(|set| *set.membership().digest() == digest);
        if let Some(set) = self.by_digest.get(&digest).or_else(own) {
            return Ok(Announcement::Known(set.clone()));
        }
        let draft = blocking(move || parse_set(&content[start.len()..])).await;
        Ok(Announcement::Unchecked(digest, draft.map_err(|_| self.tail.unreadable())?))
    }

    async fn check(&self, digest: Digest, draft: SetDraft) -> Result<ValidatorSet> {
        let engine = self.engine.clone();
        let latest = self.current.iter().next_back().cloned();
        match blocking(move || engine.load_set_after(&draft, latest.as_ref())).await {
            Ok(set) if *set.membership().digest() == digest => Ok(set),
            Ok(_) => Err(self.tail.unreadable()),
            Err(cause) => Err(ServiceError::UncheckedSet { set: digest, cause: cause.to_string() }),
        }
    }

    /// Makes a set the one that workers use for its epoch.
    pub async fn announce(&mut self, set: ValidatorSet) {
        self.by_digest.insert(*set.membership().digest(), set.clone());
        let content = blocking(move || {
            let mut content = set.membership().digest().0.to_vec();
            write_set(&mut content, &set.to_draft()).expect("memory takes it");
            content
        });
        self.cluster.publish_sealed(Topic::Sets, &content.await).await;
    }
}
