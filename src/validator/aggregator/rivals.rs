//! Finds validators who observe two rival statements.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::pool::Pool;
use crate::{
    engine::Verified,
    protocol::{Certificate, Contest, Digest, limits::MAX_DOUBLE_VOTES},
};

/// Proof that validators observed two rival statements, which no honest one does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Equivocation {
    /// The validators who are observers of both, by index.
    pub validators: Vec<usize>,
    /// The vote or partial aggregate that came first.
    pub first: Certificate,
    /// The one that contradicts it.
    pub second: Certificate,
    /// The ids of their statements.
    pub statements: [Digest; 2],
}

impl Equivocation {
    /// The proof as others may see it: without the witness of a result that is not strong. Such a vote can be checked
    /// only by somebody who has the output, and puts the witness back.
    pub fn for_publication(mut self, mut is_strong: impl FnMut(&Digest) -> bool) -> Self {
        for (vote, statement) in [&mut self.first, &mut self.second].into_iter().zip(&self.statements) {
            vote.witness = vote.witness.filter(|_| is_strong(statement));
        }
        self
    }
}

#[derive(Debug)]
enum Standoff {
    /// Only this statement has been observed, so there is nothing to keep for each validator.
    Undisputed(Digest),
    Disputed(HashMap<usize, Stance>),
}

#[derive(Debug)]
struct Stance {
    statement: Digest,
    reported: bool,
}

/// Who has observed what, by set and subject.
#[derive(Debug, Default)]
pub(super) struct Rivals {
    contests: HashMap<(Digest, Contest), Standoff>,
    stances: usize,
    /// How many proofs have named a validator, by set and index. Only faulty ones are here.
    proofs: HashMap<(Digest, usize), usize>,
}

impl Rivals {
    /// About how much memory this takes, with the room that hash tables keep free.
    pub fn bytes(&self) -> usize {
        2 * (self.contests.len() * size_of::<(Digest, Contest, Standoff)>()
            + self.stances * size_of::<(usize, Stance)>())
    }

    /// Notes the observers of a certificate that has just joined `pools`, and reports those who observed a rival.
    pub fn observe(&mut self, verified: &Verified, pools: &HashMap<Digest, Pool>) -> Vec<Equivocation> {
        let Some(subject) = Contest::of(verified.statement()).filter(|_| !verified.observers().is_empty()) else {
            return Vec::new();
        };
        let statement = *verified.id();
        let set = *verified.membership().digest();
        let contest = self.contests.entry((set, subject)).or_insert(Standoff::Undisputed(statement));
        if let Standoff::Undisputed(first) = *contest
            && first != statement
        {
            let observers = pools.get(&first).into_iter().flat_map(Pool::observers);
            let stances: HashMap<_, _> =
                observers.map(|at| (at, Stance { statement: first, reported: false })).collect();
            self.stances += stances.len();
            *contest = Standoff::Disputed(stances);
        }
        let Standoff::Disputed(stances) = contest else { return Vec::new() };

        let mut found = Vec::new();
        for observer in verified.observers().iter() {
            let stance = match stances.entry(observer) {
                Entry::Occupied(stance) => stance.into_mut(),
                Entry::Vacant(entry) => {
                    self.stances += 1;
                    entry.insert(Stance { statement, reported: false })
                }
            };
            let is_at_limit = || self.proofs.get(&(set, observer)).is_some_and(|&proofs| proofs >= MAX_DOUBLE_VOTES);
            if stance.reported || stance.statement == statement || is_at_limit() {
                continue;
            }
            let Some((first, observers)) = pools.get(&stance.statement).and_then(|pool| pool.evidence(observer)) else {
                stance.statement = statement;
                continue;
            };
            let statements = [stance.statement, statement];
            // The same two certificates convict all the observers that they share.
            let unreported =
                |at: &usize| stances.get_mut(at).is_some_and(|it| !std::mem::replace(&mut it.reported, true));
            let validators: Vec<_> = observers.intersection(verified.observers()).iter().filter(unreported).collect();
            for &index in &validators {
                *self.proofs.entry((set, index)).or_default() += 1;
            }
            found.push(Equivocation { validators, first, second: verified.certificate(), statements });
        }
        found
    }

    /// Forgets what rests on votes that are no longer held.
    pub fn forget_dropped(&mut self, pools: &HashMap<Digest, Pool>) {
        self.stances = 0;
        self.contests.retain(|_, contest| match contest {
            Standoff::Undisputed(statement) => pools.contains_key(statement),
            Standoff::Disputed(stances) => {
                stances.retain(|&at, stance| pools.get(&stance.statement).is_some_and(|pool| pool.observed_by(at)));
                stances.shrink_to_fit();
                self.stances += stances.len();
                !stances.is_empty()
            }
        });
        self.contests.shrink_to_fit();
    }
}
