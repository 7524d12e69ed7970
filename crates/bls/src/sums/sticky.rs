//! Key sums of subsets of one committee, each found from a similar subset's sum where there is one.
//!
//! Validators are up or down for hours, so a subset is usually close to the one before it in the same *role*, or to the
//! role's usual subset. Its sum is then the other's, plus who joined, less who left. Sums are exact whatever the
//! subsets are and whether or not their claims hold, so all of this changes only the time taken.

use std::sync::{Arc, Mutex};

use super::{
    Adder,
    columns::additions,
    differences::{Difference, difference_sums, striped_sums},
    subset::Subset,
};
use crate::kernel::Group;

/// The roles that are told apart. A subset's role is the place of its part in the claim, and later parts share the last.
const ROLES: usize = 3;

/// Fewer subsets than this share too little to be summed as a stripe.
const LEAST_STRIPE: usize = 8;

/// A subset with less than one seat in this many is listed rather than striped.
const SPARSE: usize = 32;

/// A subset whose keys are to be summed.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub subset: Subset<'a>,
    pub role: usize,
}

/// A subset with its sum.
struct Known<P> {
    bitmap: Vec<u64>,
    sum: P,
}

/// What is remembered of one role between batches.
#[derive(Clone)]
struct Recent<P> {
    usual: Option<Arc<Known<P>>>,
    last: Option<Arc<Known<P>>>,
}

/// What a committee remembers between batches: two bitmaps for each role.
pub struct Memory<P>(Mutex<[Recent<P>; ROLES]>);

impl<P> Default for Memory<P> {
    fn default() -> Self {
        Self(Mutex::new(nothing_recent()))
    }
}

fn nothing_recent<P>() -> [Recent<P>; ROLES] {
    std::array::from_fn(|_| Recent { usual: None, last: None })
}

/// How the sum of a subset is found.
#[derive(Clone, Copy)]
enum Origin<P> {
    Known(P),
    /// By adding up its keys.
    Scratch,
    /// From the sum of another node. Following these never leads in a circle.
    Near {
        node: usize,
        distance: usize,
    },
}

/// The subsets of one call, as *nodes*: first those that are wanted, then those that only serve as origins.
struct Nodes<'a, P> {
    subsets: Vec<Subset<'a>>,
    origins: Vec<Origin<P>>,
    /// Whether there are enough subsets to share additions in stripes.
    has_stripes: bool,
    seats: usize,
}

/// The nodes of one role.
#[derive(Default)]
struct Role {
    /// The remembered nodes, oldest first, and then the wanted ones.
    history: Vec<usize>,
    /// How many of those are remembered.
    remembered: usize,
    majority: Option<usize>,
}

/// The sum of the keys of each subset.
pub fn subset_sums<P: Group>(adder: Adder<P>, keys: &[P], memory: &Memory<P>, wanted: &[Wanted]) -> Vec<P> {
    // Memory only saves work, so nobody waits for it: in a forked child, its holder may no longer exist.
    let lock = || memory.0.try_lock();
    let recent = lock().map_or_else(|_| nothing_recent(), |recent| recent.clone());
    let mut nodes = Nodes {
        subsets: wanted.iter().map(|wanted| wanted.subset).collect(),
        origins: vec![Origin::Scratch; wanted.len()],
        has_stripes: wanted.len() >= LEAST_STRIPE,
        seats: keys.len(),
    };
    let mut roles: [Role; ROLES] = Default::default();
    for (role, recent) in roles.iter_mut().zip(&recent) {
        for known in recent.usual.iter().chain(&recent.last) {
            role.history.push(nodes.push(Subset::of(&known.bitmap), Origin::Known(known.sum)));
        }
        role.remembered = role.history.len();
    }
    for (node, wanted) in wanted.iter().enumerate() {
        roles[wanted.role.min(ROLES - 1)].history.push(node);
    }

    let majorities = roles.each_ref().map(|role| nodes.majority(role));
    for (role, majority) in roles.iter_mut().zip(&majorities) {
        role.majority = majority.as_ref().map(|bitmap| nodes.push(Subset::of(bitmap), Origin::Scratch));
        nodes.choose_origins(adder, role);
    }
    let mut sums = nodes.sums(adder, keys);

    let remember = |node: usize| Arc::new(Known { bitmap: nodes.subsets[node].words().collect(), sum: sums[node] });
    for (at, role) in roles.iter().enumerate() {
        if let Some(&last) = role.history[role.remembered..].last() {
            let usual = role.majority.map(remember).or_else(|| recent[at].last.clone());
            let last = Some(remember(last));
            if let Ok(mut recent) = lock() {
                recent[at] = Recent { usual, last };
            }
        }
    }
    sums.truncate(wanted.len());
    sums
}

impl<'a, P: Group> Nodes<'a, P> {
    fn push(&mut self, subset: Subset<'a>, origin: Origin<P>) -> usize {
        self.subsets.push(subset);
        self.origins.push(origin);
        self.subsets.len() - 1
    }

    /// The seats that are in at least two of the role's first, middle and last subsets.
    fn majority(&self, role: &Role) -> Option<Vec<u64>> {
        let count = role.history.len();
        if count < 3 || count == role.remembered {
            return None;
        }
        let [a, b, c] = [0, count / 2, count - 1].map(|at| &self.subsets[role.history[at]]);
        Some(a.words().zip(b.words()).zip(c.words()).map(|((a, b), c)| a & b | c & (a | b)).collect())
    }

    /// Gives each wanted node of a role the nearer of the node before it and the majority, if either is near. A majority
    /// that none of them takes is dropped.
    fn choose_origins(&mut self, adder: Adder<P>, role: &mut Role) {
        let wanted = &role.history[role.remembered..];
        let nodes_a_task = ((1 << 20) / self.seats.max(1)).max(1);
        let origins = adder.threads.for_places(wanted.len(), nodes_a_task, |at| {
            let before = role.history[..role.remembered + at].last().copied();
            self.nearest(wanted[at], before.into_iter().chain(role.majority))
        });
        let is_taken =
            |node| origins.iter().any(|origin| matches!(origin, Origin::Near { node: near, .. } if *near == node));
        if let Some(majority) = role.majority {
            if is_taken(majority) {
                self.origins[majority] = self.nearest(majority, role.history[..role.remembered].iter().copied());
            } else {
                // Nothing will read this sum.
                self.origins[majority] = Origin::Known(*P::INFINITY);
                role.majority = None;
            }
        }
        for (&node, origin) in wanted.iter().zip(origins) {
            self.origins[node] = origin;
        }
    }

    /// A candidate must save at least half of the additions, and be clearly nearer than the one before it.
    fn nearest(&self, node: usize, candidates: impl Iterator<Item = usize>) -> Origin<P> {
        let subset = &self.subsets[node];
        let seats = self.seats as f64;
        let from_scratch = match self.is_striped(subset) {
            true => (seats * additions(seats, subset.count() as f64 / seats)) as usize,
            false => subset.count(),
        };
        let mut limit = from_scratch / 2;
        let mut origin = Origin::Scratch;
        for candidate in candidates {
            if let Some(distance) = subset.distance(&self.subsets[candidate], limit) {
                origin = Origin::Near { node: candidate, distance };
                limit = distance * 3 / 4;
            }
        }
        origin
    }

    fn is_striped(&self, subset: &Subset) -> bool {
        self.has_stripes && subset.count() >= self.seats / SPARSE
    }

    fn sums(&self, adder: Adder<P>, keys: &[P]) -> Vec<P> {
        let mut sums = vec![*P::INFINITY; self.subsets.len()];
        let mut parents = vec![None; self.subsets.len()];
        let mut striped = Vec::new();
        let mut listed = Vec::new();
        let mut differences = Vec::new();
        for (node, (to, origin)) in self.subsets.iter().zip(&self.origins).enumerate() {
            match *origin {
                Origin::Known(sum) => sums[node] = sum,
                Origin::Scratch if self.is_striped(to) => striped.push(node),
                Origin::Scratch => {
                    listed.push(node);
                    differences.push(Difference { from: None, to, size: to.count() });
                }
                Origin::Near { node: parent, distance } => {
                    parents[node] = Some(parent);
                    listed.push(node);
                    differences.push(Difference { from: Some(&self.subsets[parent]), to, size: distance });
                }
            }
        }
        let subsets: Vec<_> = striped.iter().map(|&node| &self.subsets[node]).collect();
        for (&node, sum) in striped.iter().zip(striped_sums(adder, keys, &subsets)) {
            sums[node] = sum;
        }
        for (&node, sum) in listed.iter().zip(difference_sums(adder, keys, &differences)) {
            sums[node] = sum;
        }
        add_ancestors(adder, &mut sums, parents);
        sums
    }
}

/// Adds to each value those of all its ancestors. In each round every node takes in its parent's value and then its
/// parent's parent, so the additions of a round are independent and a chain of n takes log₂ n rounds.
fn add_ancestors<P: Group>(adder: Adder<P>, values: &mut [P], mut parents: Vec<Option<usize>>) {
    loop {
        let mut children = Vec::new();
        let mut pairs = Vec::new();
        for (child, parent) in parents.iter().enumerate() {
            if let Some(parent) = *parent {
                children.push(child);
                pairs.push([&values[child], &values[parent]]);
            }
        }
        if children.is_empty() {
            return;
        }
        for (child, sum) in children.into_iter().zip(adder.add(&pairs)) {
            values[child] = sum;
        }
        parents = parents.iter().map(|parent| parents[(*parent)?]).collect();
    }
}
