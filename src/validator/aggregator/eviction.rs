//! Decides what goes when memory runs out.
//!
//! A statement's weight cannot decide it: a flood may carry all the faulty weight and any amount of honest relays,
//! while an honest statement starts with one vote. So memory is shared among validators. Each is charged for its own
//! votes, newest first, and a vote's claim is its signer's share of the weight divided by the charge so far. The
//! weakest claims go. What anybody can get from an honest validator (relay votes, and rearrangements of its votes into
//! spare partial aggregates) goes on a second account, where it cannot crowd out what that validator observed.

use std::cmp::Reverse;

use foldhash::{HashMap, HashMapExt};

use super::{pool::Pool, votes::VOTE_BYTES};
use crate::{
    engine::Verified,
    protocol::{Digest, Role},
};

/// What [`shrink`] took out.
#[derive(Default)]
pub(super) struct Evicted {
    pub dropped: u64,
    pub displaced: Vec<Verified>,
}

/// A vote or partial aggregate.
struct Piece<'a> {
    pool: &'a Pool,
    /// Its place among the pool's votes followed by its partial aggregates.
    place: usize,
    stamp: u64,
    /// With its share of the pool's overhead.
    bytes: usize,
    /// Whether more than the faulty weight observed the statement, so that its relays are no flood.
    vouched: bool,
    claim: f64,
}

/// Brings the pools, and the `index_bytes` that shrink in step with them, down to about `target` bytes.
pub(super) fn shrink(pools: &mut HashMap<Digest, Pool>, target: usize, index_bytes: usize) -> Evicted {
    let bytes = |pools: &HashMap<Digest, Pool>| pools.values().map(Pool::bytes).sum::<usize>();
    let target = (target as f64 * bytes(pools) as f64 / (bytes(pools) + index_bytes) as f64) as usize;
    // A strong certificate needs none of the votes that it was made of, and is then kept or dropped whole.
    for pool in pools.values_mut() {
        if pool.pieces() > 1 && pool.is_strong() {
            pool.compact();
        }
    }
    let mut evicted = Evicted::default();
    while let excess @ 1.. = bytes(pools).saturating_sub(target) {
        let doomed = weakest(pools, excess);
        let mut displaced = Vec::new();
        pools.retain(|_, pool| {
            if let Some(stamps) = doomed.get(&pool.opened()) {
                if pool.is_strong() {
                    displaced.extend(pool.best().map(|best| (pool.opened(), best)));
                } else {
                    evicted.dropped += stamps.len() as u64;
                }
                pool.retain(|stamp| stamps.binary_search(&stamp).is_err());
            }
            pool.pieces() > 0
        });
        displaced.sort_unstable_by_key(|(opened, _)| *opened);
        evicted.displaced.extend(displaced.into_iter().map(|(_, certificate)| certificate));
    }
    pools.shrink_to_fit();
    evicted
}

/// The ascending stamps of the pieces to drop, by the stamp that opened their pool.
fn weakest(pools: &mut HashMap<Digest, Pool>, excess: usize) -> HashMap<u64, Vec<u64>> {
    let mut pieces = Vec::new();
    for pool in pools.values_mut() {
        let vouched = pool.tally().closure > pool.membership().thresholds().max_faulty;
        let (pool, share) = (&*pool, pool.overhead().div_ceil(pool.pieces()));
        let votes = pool.votes().iter().map(|vote| (vote.stamp, VOTE_BYTES));
        let held = votes.chain(pool.partials().iter().map(|partial| (partial.stamp, partial.bytes())));
        let piece = |(place, (stamp, own))| Piece { pool, place, stamp, bytes: own + share, vouched, claim: 0.0 };
        pieces.extend(held.enumerate().map(piece));
    }
    pieces.sort_unstable_by_key(|piece| Reverse(piece.stamp));
    let mut accounts = HashMap::new();
    for piece in &mut pieces {
        let membership = piece.pool.membership();
        let charges = accounts.entry(membership.digest()).or_insert_with(|| vec![[0.0; 2]; membership.len()]);
        piece.claim = piece.charge(charges) / membership.thresholds().total as f64;
    }
    pieces.sort_unstable_by(|a, b| a.claim.total_cmp(&b.claim).then(a.stamp.cmp(&b.stamp)));

    let (mut doomed, mut freed) = (HashMap::<u64, Vec<u64>>::new(), 0);
    for piece in pieces {
        if freed >= excess {
            break;
        }
        freed += piece.bytes;
        doomed.entry(piece.pool.opened()).or_default().push(piece.stamp);
    }
    doomed.values_mut().for_each(|stamps| stamps.sort_unstable());
    doomed
}

impl Piece<'_> {
    /// Charges its signers' accounts, and gives the greatest weight for each byte charged that any of them has left.
    fn charge(&self, charges: &mut [[f64; 2]]) -> f64 {
        let (pool, votes) = (self.pool, self.pool.votes());
        let mut charge = |signer: usize, first_account: bool, signers: usize| {
            let charged = &mut charges[signer][usize::from(first_account)];
            *charged += self.bytes as f64 / signers as f64;
            pool.membership().weights()[signer] as f64 / *charged
        };
        if let Some(vote) = votes.get(self.place) {
            return charge(vote.signer, vote.role == Role::Observer || self.vouched, 1);
        }
        let partial = &pool.partials()[self.place - votes.len()];
        let (payers, first_account) = match partial.observers.is_empty() {
            true => (&partial.relays, partial.is_chosen() && self.vouched),
            false => (&partial.observers, partial.is_chosen()),
        };
        payers.iter().map(|signer| charge(signer, first_account, payers.len())).fold(0.0, f64::max)
    }
}
