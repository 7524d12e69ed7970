//! The pairs of statements behind a conflict, and the validators who observed both.

use std::{
    collections::{HashMap, HashSet},
    fmt,
};

use serde::Serialize;

use crate::{
    ledger::{
        Ledger,
        error::Result,
        rules::{Entry, Lookup, Slot, SlotId},
    },
    protocol::{Digest, Kind, Members, Membership, Reason, Text},
};

/// A validator, as a report names it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Signer {
    /// Its index in its set. For a [`Finding`], that is the set of the second statement.
    pub index: usize,
    /// Its name there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Text>,
    /// Its weight there.
    pub weight: u64,
}

impl Signer {
    pub(in crate::ledger) fn of(set: &Membership, index: usize) -> Self {
        Self { index, name: set.name(index).cloned(), weight: set.weights()[index] }
    }
}

impl fmt::Display for Signer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "validator {}", self.index)?;
        self.name.as_ref().map_or(Ok(()), |name| write!(f, " ({name})"))
    }
}

/// The observers of each statement, over all the certificates and votes that an explanation has of it.
pub(super) type Observers = HashMap<Digest, Members>;

/// Two strong statements that cannot both exist while the faulty weight is within its bound.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// `equivocation`, `lock-broken` or `fenced-after-result`.
    pub reason: Reason,
    /// Their ids.
    pub statements: [Digest; 2],
    /// The validators who signed both as observers, matched by key if the sets differ. `None` if one of them has
    /// been pruned.
    pub observed_both: Option<Vec<Signer>>,
    /// Their weight.
    pub weight: u64,
    /// The faulty weight that their set tolerates.
    pub max_faulty: u64,
    /// Whether that proves them faulty. It does not for a broken lock, since an honest validator goes against its own
    /// lock once it is shown a strong commit of a higher view.
    pub proves_fault: bool,
}

/// Pairs each entry with the first of its group, if the two state different things.
fn contradictions<'a, G: Eq + std::hash::Hash>(
    claims: impl Iterator<Item = (&'a Entry, G, Digest)>,
) -> impl Iterator<Item = [&'a Entry; 2]> {
    let mut firsts = HashMap::new();
    claims.filter_map(move |(entry, group, claim)| {
        let &mut (first, claimed) = firsts.entry(group).or_insert((entry, claim));
        (claimed != claim).then_some([first, entry])
    })
}

fn admitted(slot: &Slot, kind: Kind) -> impl Iterator<Item = &Entry> {
    slot.entries().iter().filter(move |entry| entry.admitted && entry.statement.kind() == kind)
}

impl Ledger {
    pub(super) fn findings(&self, slot_id: SlotId, observers: &Observers) -> Result<Vec<Finding>> {
        let slot = self.state.slot(slot_id)?;
        let results = || {
            admitted(&slot, Kind::Result).filter_map(|entry| {
                let (_, commit) = slot.find(Lookup::Decision(entry.commitment)).next()?;
                let digest = entry.digest_for(commit, self.state.summary.trust.sets[entry.set].epoch)?;
                Some((entry, entry.commitment, digest))
            })
        };
        let equivocations = contradictions(admitted(&slot, Kind::Handover).map(|entry| (entry, (), entry.id)))
            .chain(contradictions(admitted(&slot, Kind::Commit).map(|entry| (entry, entry.view(), entry.commitment))))
            .chain(contradictions(results()));
        let mut findings: Vec<_> =
            equivocations.map(|pair| self.finding(Reason::Equivocation, pair, observers)).collect();

        // If any lock is broken, that of the lowest view is.
        if let Some(lock) = admitted(&slot, Kind::Lock).min_by_key(|lock| lock.view()) {
            let votes = admitted(&slot, Kind::Commit).chain(admitted(&slot, Kind::Lock));
            let against = votes.filter(|vote| vote.commitment != lock.commitment && vote.view() >= lock.view());
            let first = against.min_by_key(|vote| vote.view());
            findings.extend(first.map(|vote| self.finding(Reason::LockBroken, [lock, vote], observers)));
        }
        if slot.conflict() == Some(Reason::FencedAfterResult)
            && let Some((result, ..)) = results().next()
            && let Some(lock) = self.fence_of(result)?
        {
            findings.push(self.finding(Reason::FencedAfterResult, [result, &lock], observers));
        }
        Ok(findings)
    }

    /// The lock that decided the last assignment of a result's task.
    fn fence_of(&self, result: &Entry) -> Result<Option<Entry>> {
        let task = result.statement.task();
        let Some(latest) = task.map(|task| self.state.task(task)).transpose()?.and_then(|task| task.latest) else {
            return Ok(None);
        };
        let slot = self.state.slot(latest.into())?;
        let commit = slot.entries().iter().find(|entry| entry.decides && entry.statement.task() == task);
        let decision = commit.map(|commit| (commit.view(), commit.commitment));
        Ok(admitted(&slot, Kind::Lock).find(|lock| Some((lock.view(), lock.commitment)) == decision).cloned())
    }

    fn finding(&self, reason: Reason, [first, second]: [&Entry; 2], observers: &Observers) -> Finding {
        let (set, _) = &self.held_sets.known[second.set];
        let sides = observers.get(&first.id).zip(observers.get(&second.id));
        let signer = |index| Signer::of(set, index);
        let observed_both: Option<Vec<_>> = sides
            .map(|(one, other)| self.shared([(first.set, one), (second.set, other)]).into_iter().map(signer).collect());
        let signers = observed_both.as_deref().unwrap_or_default();
        Finding {
            reason,
            statements: [first.id, second.id],
            weight: signers.iter().map(|signer| signer.weight).sum(),
            max_faulty: set.thresholds().max_faulty,
            proves_fault: reason != Reason::LockBroken && !signers.is_empty(),
            observed_both,
        }
    }

    /// The observers of the second statement who also observed the first. Each comes with its set's number.
    fn shared(&self, [(first_set, first), (second_set, second)]: [(usize, &Members); 2]) -> Vec<usize> {
        if first_set == second_set {
            return first.intersection(second).iter().collect();
        }
        let key = |set: usize, index| Some(self.held_sets.known[set].1.as_ref()?.keys().get(index)?.to_bytes());
        let keys: HashSet<_> = first.iter().filter_map(|index| key(first_set, index)).collect();
        second.iter().filter(|&index| key(second_set, index).is_some_and(|key| keys.contains(&key))).collect()
    }
}
