//! The validator sets of a cluster. Workers verify only under those that a ledger has announced, so every ledger that
//! replays the streams can find the set behind each verdict.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::{
    cluster::{Cluster, Topic},
    tail::SealedTail,
};
use crate::{
    bls::{Sets, ValidatorSet},
    engine::Engine,
    formats::{parse_set, write_set},
    protocol::Digest,
    service::{ServiceError, blocking, error::Result, metrics::Metrics},
};

/// The announcements read so far. Each is a set's digest followed by its JSON.
pub(super) struct Announced {
    cluster: Arc<Cluster>,
    engine: Engine,
    tail: SealedTail,
    /// Sets from this process's own files, whose proofs need not be checked again.
    checked: Arc<Sets>,
    pub by_digest: HashMap<Digest, ValidatorSet>,
    /// The latest for each epoch.
    pub current: Arc<Sets>,
}

impl Announced {
    pub fn new(cluster: &Arc<Cluster>, engine: &Engine, checked: Arc<Sets>, metrics: &Metrics) -> Self {
        let tail = SealedTail::new(cluster, Topic::Sets, 1, metrics.bad_seals.clone());
        let (cluster, engine) = (cluster.clone(), engine.clone());
        Self { cluster, engine, tail, checked, by_digest: HashMap::new(), current: Arc::default() }
    }

    /// Reads all that has been announced by now, and gives the sets that were not known before.
    pub async fn catch_up(&mut self) -> Result<Vec<ValidatorSet>> {
        let (state, mut fresh) = (self.cluster.state(Topic::Sets).await, Vec::new());
        while state.messages > 0 && self.tail.tail.next <= state.last_sequence {
            for whole in self.tail.read(Duration::from_secs(1)).await? {
                let set = self.load(whole.content).await?;
                let current = Arc::make_mut(&mut self.current);
                current.remove(set.membership().epoch());
                current.insert(set.clone())?;
                if self.by_digest.insert(*set.membership().digest(), set.clone()).is_none() {
                    tracing::info!(epoch = %set.membership().epoch(), set = %set.membership().digest(), "set announced");
                    fresh.push(set);
                }
            }
        }
        Ok(fresh)
    }

    async fn load(&self, content: Vec<u8>) -> Result<ValidatorSet> {
        let digest = Digest(*content.first_chunk().ok_or_else(|| self.tail.unreadable())?);
        let named = move |set: &ValidatorSet| *set.membership().digest() == digest;
        if let Some(set) = self.by_digest.get(&digest).or_else(|| self.checked.iter().find(|set| named(set))) {
            return Ok(set.clone());
        }
        let (engine, latest) = (self.engine.clone(), self.current.iter().next_back().cloned());
        let check = move |draft| engine.load_set_after(&draft, latest.as_ref());
        let checked = blocking(move || parse_set(&content[32..]).ok().map(check)).await;
        let set = checked
            .transpose()
            .map_err(|cause| ServiceError::UncheckedSet { set: digest, cause: cause.to_string() })?;
        set.filter(named).ok_or_else(|| self.tail.unreadable())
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
