//! Chooses what is proposed, who hears of it, and which certificates are shown or withheld.

mod succession;

use std::collections::BTreeMap;

use rand::{
    RngExt,
    seq::{IndexedRandom, SliceRandom},
};

use super::{
    monitor::{Reach, Violation},
    world::{Node, ROSTERS, Roster, World, new_ledger, roster_of, watch},
};
use crate::{
    engine::Verified,
    protocol::{Attestation, Commit, Digest, Index, Lock, Position, Role, Statement, View, Witness},
    validator::{
        Export, GuardError,
        guard::{
            error::Result,
            keeper::{Ballot, Decision},
        },
    },
};

const STEPS: usize = 72;

pub struct Adversary {
    world: World,
    /// The share of honest validators that a request reaches.
    connectivity: f64,
    /// The sets that strong handovers have led to, oldest first.
    chain: Vec<&'static Roster>,
    handovers: Vec<Verified>,
    /// Commits that a quorum signed, strong or not.
    commits: Vec<Verified>,
    decisions: Vec<Decision>,
    strong: Vec<Verified>,
    /// The first export of each validator, by the sets handed over from and to.
    exports: BTreeMap<(Digest, Digest, usize), Export>,
}

fn commit_in(certificate: &Verified) -> &Commit {
    let Statement::Commit(commit) = certificate.statement() else { unreachable!("only commits are kept as commits") };
    commit
}

impl Adversary {
    pub fn new(mut world: World) -> Self {
        let (chain, connectivity) = (vec![world.first], world.rng.random_range(0.75..1.0));
        let (handovers, commits, decisions, strong, exports) = Default::default();
        Self { world, connectivity, chain, handovers, commits, decisions, strong, exports }
    }

    pub fn play(mut self) -> std::result::Result<Reach, Violation> {
        let haste = self.world.rng.random_range(1..4);
        for _ in 0..STEPS {
            match self.world.rng.random_range(0..14 + haste) {
                0..4 => self.propose_task(),
                4..7 => self.lock_any(),
                7..11 => self.attest(),
                11 => self.world.crash(),
                12 => self.gossip(),
                13 => self.gather_exports_early(),
                _ => self.change_epoch(),
            }
        }
        // At last everything comes out: to one ledger in any order, and to one in the order of the log, in which every
        // result is final before a later commitment can fence it.
        self.strong.shuffle(&mut self.world.rng);
        watch(&mut self.world.monitor, &mut new_ledger(self.world.first), &self.strong);
        self.strong.sort_by_key(Verified::position);
        watch(&mut self.world.monitor, &mut new_ledger(self.world.first), &self.strong);
        self.world.monitor.conclude()
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.world.rng.random_bool(probability)
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.world.rng.random_range(0..bound)
    }

    /// Usually the current set, and sometimes one that has handed over.
    fn roster(&mut self) -> &'static Roster {
        if self.chance(0.8) {
            self.chain[self.chain.len() - 1]
        } else {
            self.chain.choose(&mut self.world.rng).unwrap()
        }
    }

    /// Asks those on one side of a fresh partition to observe a statement. Faulty validators always do. Honest ones
    /// are first shown `shown` and asked through `ask`; if they will not or cannot observe, they may relay.
    fn campaign(
        &mut self,
        roster: &'static Roster,
        (statement, witness): (Statement, Option<Witness>),
        shown: &[Verified],
        ask: impl Fn(&mut Node) -> Result<Ballot>,
    ) -> Option<Verified> {
        let (epoch, id, mut votes) = (roster.epoch(), statement.id(&roster.digest()), Vec::new());
        for signer in 0..roster.membership().len() {
            let (node, signatures) = (roster.first + signer, self.world.signatures());
            let ballot =
                |role| Ballot { epoch, statement: statement.clone(), id, witness, signer: signer as u64, role };
            let ballot = if self.world.is_faulty(roster, signer) {
                ballot(Role::Observer)
            } else if !self.chance(self.connectivity) {
                continue;
            } else {
                self.enter(node, roster);
                if !shown.is_empty() && self.chance(0.95) {
                    self.world.deliver(node, self.handovers.iter().chain(shown));
                }
                match ask(&mut self.world.nodes[node]) {
                    Ok(given) => given,
                    Err(GuardError::Refused(_) | GuardError::Io { .. }) if self.chance(0.7) => ballot(Role::Relay),
                    Err(GuardError::Refused(_) | GuardError::Io { .. }) => continue,
                    // Only a flaw can give an epoch two sets.
                    Err(GuardError::OtherSet { .. }) if self.world.flaw.is_some() => continue,
                    Err(error) => panic!("{error}"),
                }
            };
            if ballot.id == id {
                votes.push(ballot.cast(|message| signatures.sign(roster, signer, message)));
            }
        }
        let side = usize::from(self.chance(0.2));
        let best = self.world.aggregate(roster, side, votes)?;
        if best.is_strong() && self.strong.iter().all(|known| *known.id() != id) {
            self.strong.push(best.clone());
        }
        Some(best)
    }

    /// A commit of one of very few tasks, indices and views, so that retries and view changes collide.
    fn propose_task(&mut self) {
        let roster = self.roster();
        let (view, index) = (View(self.below(3)), Index(1 + self.below(3)));
        let task = ["a", "a", "b", "c"][self.below(4) as usize].parse().unwrap();
        let fresh = Commit { view, index, task, plan: Digest::default(), assignee: "x".parse().unwrap() };
        let earlier = self.commits.choose(&mut self.world.rng).map(commit_in).filter(|it| it.index.0 > 0).cloned();
        let commit = match (earlier, self.below(6)) {
            (Some(earlier), 0) => Commit { view: View(earlier.view.0 + 1), ..earlier },
            (Some(earlier), 1) => Commit { view: View(earlier.view.0 + 1), assignee: "y".parse().unwrap(), ..earlier },
            (Some(earlier), 2) => Commit { index: Index(earlier.index.0 + 1), ..earlier },
            _ => fresh,
        };
        if let Some(certificate) = self.propose(roster, commit)
            && self.chance(0.55)
        {
            self.lock(certificate);
        }
    }

    fn propose(&mut self, roster: &'static Roster, commit: Commit) -> Option<Verified> {
        let statement = (Statement::Commit(commit.clone()), None);
        let best = self.campaign(roster, statement, &[], |node| node.keeper.commit(roster.epoch(), &commit))?;
        if best.is_strong() || self.chance(0.3) {
            self.commits.push(best.clone());
        }
        Some(best)
    }

    /// Brings out a commit that may have been withheld for long.
    fn lock_any(&mut self) {
        if let Some(commit) = self.commits.choose(&mut self.world.rng).cloned() {
            self.lock(commit);
        }
    }

    fn lock(&mut self, commit: Verified) {
        let (roster, stated) = (roster_of(commit.membership().digest()), commit_in(&commit));
        let lock = Lock { view: stated.view, index: stated.index, commitment: stated.commitment(&roster.digest()) };
        let lock = self.campaign(roster, (Statement::Lock(lock), None), &[], |node| node.keeper.lock(&commit));
        if let Some(lock) = lock.filter(|lock| lock.is_strong() && commit.is_strong()) {
            self.decisions.push(Decision { commit, lock, is_final: false });
        }
    }

    /// What a node's own ledger has decided or, failing that, what it is merely told.
    fn decision_for(node: &Node, told: &Decision) -> Result<Decision> {
        Ok(Decision::in_ledger(&node.ledger, told.commit.position().unwrap())?.unwrap_or_else(|| told.clone()))
    }

    /// Asks for the result of a decided task, whose output may differ each time that it is run.
    fn attest(&mut self) {
        let tasks: Vec<_> = self.decisions.iter().filter(|decision| commit_in(&decision.commit).index.0 > 0).collect();
        let Some(decision) = tasks.choose(&mut self.world.rng).copied().cloned() else { return };
        let (roster, output) = (self.roster(), [u8::from(self.chance(0.3))]);
        let (Position { epoch: commit_epoch, index }, commit) =
            (decision.commit.position().unwrap(), commit_in(&decision.commit));
        let commitment = commit.commitment(decision.commit.membership().digest());
        let witness = Witness::of_output(&commitment, &output);
        let (task, plan, digest) = (commit.task.clone(), commit.plan, witness.digest());
        let result = Statement::Result(Attestation { commit_epoch, index, task, plan, commitment, digest });
        self.campaign(roster, (result, Some(witness)), &[decision.commit.clone(), decision.lock.clone()], |node| {
            node.keeper.result(roster.epoch(), Some(&Self::decision_for(node, &decision)?), &output)
        });
    }

    /// Shows one certificate to one node.
    fn gossip(&mut self) {
        let node = self.below(self.world.nodes.len() as u64) as usize;
        if let Some(certificate) = self.strong.choose(&mut self.world.rng) {
            self.world.deliver(node, [certificate]);
            let held = self.world.nodes[node].keeper.hold([certificate]);
            assert!(matches!(held, Ok(()) | Err(GuardError::Io { .. })), "{held:?}");
        }
    }

    /// The decision at index 0 of a set's epoch.
    fn plan(&self, roster: &Roster) -> Option<Decision> {
        let at_zero =
            |commit: &Verified| *commit.membership().digest() == roster.digest() && commit_in(commit).index.0 == 0;
        self.decisions.iter().find(|decision| at_zero(&decision.commit)).cloned()
    }

    /// Takes the next step toward a handover: a plan at index 0, or the handover itself, at times to another set.
    fn change_epoch(&mut self) {
        let roster = self.roster();
        let Some(candidates) = ROSTERS.get(roster.epoch().0 as usize + 1) else { return };
        let mut next = candidates.choose(&mut self.world.rng).unwrap().digest();
        let Some(plan) = self.plan(roster) else {
            let ours =
                |commit: &&Verified| *commit.membership().digest() == roster.digest() && commit_in(commit).index.0 == 0;
            let last = self.commits.iter().rfind(ours).map(commit_in).cloned();
            let (task, assignee) = (format!("after {}", roster.epoch()).parse().unwrap(), "all".parse().unwrap());
            let fresh = Commit { view: View(self.strong.len() as u64), index: Index(0), task, plan: next, assignee };
            let commit = last.filter(|_| self.chance(0.8)).unwrap_or(fresh);
            return self.propose(roster, commit).map_or((), |commit| self.lock(commit));
        };
        if self.chance(0.9) {
            next = commit_in(&plan.commit).plan;
        }
        let (statement, shown) = (Statement::Handover { next_set: next }, [plan.commit.clone(), plan.lock.clone()]);
        let handover = self.campaign(roster, (statement, None), &shown, |node| {
            node.keeper.handover(roster.epoch(), Some(&Self::decision_for(node, &plan)?), next, || Ok(()))
        });
        if let Some(handover) = handover.filter(Verified::is_strong) {
            if self.handovers.iter().all(|known| known.id() != handover.id()) {
                self.handovers.push(handover);
                self.chain.push(roster_of(&next));
            }
            self.gather_exports(roster, next);
        }
    }
}
