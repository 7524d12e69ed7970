//! Drives real guards, aggregators and ledgers with a seeded adversary, and checks the protocol's promise: with at most
//! f faulty weight in each epoch, no two ledgers finalise different commitments for a position or different digests for
//! a task, and none reports a conflict.
//!
//! The adversary is the leader, the network and the faulty validators at once. Liveness is not its aim, so the counts
//! in [`Reach`] show that runs get far enough for the promise to be at stake.

mod adversary;
mod monitor;
mod world;

use std::{ops::Range, sync::LazyLock};

use rayon::prelude::*;

use self::{
    adversary::Adversary,
    monitor::{Reach, Violation},
    world::{ROSTERS, Signatures, World},
};
use super::Rule;

/// A fault built into every honest validator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Flaw {
    Without(Rule),
    /// A validator that is several epochs behind does without the exports of the earliest.
    NewcomerSkipsAnEpoch,
    /// An export that claims to hold the history has only its own epoch.
    HistoryLeftOut,
}

const FATAL: [Flaw; 12] = [
    Flaw::Without(Rule::OneCommit),
    Flaw::Without(Rule::HighestCommit),
    Flaw::Without(Rule::StrongCommit),
    Flaw::Without(Rule::LockBelowCommit),
    Flaw::Without(Rule::LockAfterResult),
    Flaw::Without(Rule::OneDigest),
    Flaw::Without(Rule::ResultAfterLock),
    Flaw::Without(Rule::EpochClosed),
    Flaw::Without(Rule::ExportAfterHandover),
    Flaw::Without(Rule::Adoption),
    Flaw::NewcomerSkipsAnEpoch,
    Flaw::HistoryLeftOut,
];

const DEFENCE_IN_DEPTH: [Rule; 4] = [Rule::ViewFloor, Rule::CommitAfterResult, Rule::FinalCommitment, Rule::PlannedSet];

fn run(seed: u64, signatures: Signatures, flaw: Option<Flaw>) -> Result<Reach, Violation> {
    Adversary::new(World::new(seed, signatures, flaw)).play()
}

/// Runs each seed, and panics at a violation.
fn hold(seeds: Range<u64>, signatures: Signatures, flaw: Option<Flaw>) -> Reach {
    // Making the sets uses the pool, so that must not be left to a task of the pool while others wait for it.
    LazyLock::force(&ROSTERS);
    let reach =
        |seed| run(seed, signatures, flaw).unwrap_or_else(|violation| panic!("seed {seed}, {flaw:?}: {violation:?}"));
    let add = |mut total: Reach, reach| {
        total += reach;
        total
    };
    // A pool of its own, or other tests would wait behind all of these runs.
    let pool = rayon::ThreadPoolBuilder::new().build().unwrap();
    let total = pool.install(|| seeds.clone().into_par_iter().map(reach).reduce(Reach::default, add));
    println!("seeds {seeds:?}, {signatures:?} signatures, flaw {flaw:?}: no violation; {total}");
    total
}

#[test]
fn the_promise_holds() {
    hold(0..300, Signatures::Faked, None).assert_thorough();
}

#[test]
fn the_promise_holds_on_real_signatures() {
    assert!(hold(0..2, Signatures::Real, None).runs_with("a final commitment") > 0);
}

#[test]
fn the_promise_fails_without_any_rule_that_it_rests_on() {
    for flaw in FATAL {
        let found = (0..20_000).find_map(|seed| Some((seed, run(seed, Signatures::Faked, Some(flaw)).err()?)));
        let (seed, violation) = found.unwrap_or_else(|| panic!("{flaw:?} went unnoticed"));
        println!("{flaw:?}: seed {seed} gives {violation:?}");
    }
}

/// `$QUORATE_SEEDS`, such as `0..100000`, chooses the runs.
#[test]
#[ignore = "takes minutes; .ci/checks/validator.sh runs a share"]
fn soak() {
    let seeds = std::env::var("QUORATE_SEEDS").unwrap_or("0..100000".into());
    let (start, end) = seeds.split_once("..").expect("QUORATE_SEEDS is a range");
    let (start, end): (u64, u64) = (start.parse().unwrap(), end.parse().unwrap());
    hold(start..end, Signatures::Faked, None).assert_thorough();
    hold(start..start + (end - start) / 2000, Signatures::Real, None);
    for rule in DEFENCE_IN_DEPTH {
        hold(start..start + (end - start) / 20, Signatures::Faked, Some(Flaw::Without(rule)));
    }
}
