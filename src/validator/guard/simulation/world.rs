//! The validators, aggregators and ledgers of one run. It carries messages, and the adversary decides which.

use std::{collections::BTreeMap, sync::LazyLock};

use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::{Flaw, monitor::Monitor};
use crate::{
    bls::{PublicKey, SecretKey, Sets, Signature},
    engine::{Engine, Outcome, Verified},
    ledger::Ledger,
    protocol::{Certificate, Digest, Epoch, Membership, Reason, SignatureBytes},
    validator::{
        Aggregator, Export, ExportError, Inheritance, Receipt,
        guard::{
            inheritance::Checks,
            keeper::Keeper,
            records::{Head, Term},
            store::{Memory, Store, first_rows},
        },
        testing::{Committee, engine},
    },
};

/// Whether votes are signed and verified, or all carry one point and are taken on trust.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signatures {
    Faked,
    Real,
}

pub const EPOCHS: usize = 5;
const NODES: usize = 9;

/// A set whose validator i is node `first` + i.
pub struct Roster {
    pub first: usize,
    pub committee: Committee,
}

impl Roster {
    pub fn membership(&self) -> &Membership {
        self.committee.set.membership()
    }

    pub fn epoch(&self) -> Epoch {
        self.membership().epoch()
    }

    pub fn digest(&self) -> Digest {
        *self.membership().digest()
    }
}

/// The sets that each epoch may have: equal and unequal stake, and validators who stay, leave and come back.
pub static ROSTERS: LazyLock<[Vec<Roster>; EPOCHS]> = LazyLock::new(|| {
    let shapes: [(usize, &[u64]); 5] =
        [(0, &[1; 4]), (2, &[1; 4]), (5, &[5; 4]), (1, &[3, 1, 2, 2, 0, 2]), (0, &[1; 7])];
    let roster = |epoch, (first, weights)| Roster { first, committee: Committee::of(epoch as u64, first, weights) };
    std::array::from_fn(|epoch| shapes.map(|shape| roster(epoch, shape)).into())
});

static FAKE: LazyLock<(Signature, SignatureBytes)> = LazyLock::new(|| {
    let point = SecretKey::from_seed(&[0; 32]).sign(b"");
    (point, point.to_bytes())
});

pub fn roster_of(digest: &Digest) -> &'static Roster {
    ROSTERS.iter().flatten().find(|roster| roster.digest() == *digest).expect("every set is a roster's")
}

pub struct Node {
    pub keeper: Keeper<Memory>,
    pub ledger: Ledger,
}

pub struct World {
    pub rng: ChaCha8Rng,
    pub flaw: Option<Flaw>,
    pub first: &'static Roster,
    pub nodes: Vec<Node>,
    pub monitor: Monitor,
    signatures: Signatures,
    engine: Engine,
    /// One on each side of a partition.
    aggregators: [Aggregator; 2],
    /// For each set, which of its validators are faulty. The same node may be honest in another.
    faulty: BTreeMap<Digest, Vec<bool>>,
}

pub fn new_ledger(first: &Roster) -> Ledger {
    Ledger::in_memory(&first.committee.sets()).unwrap()
}

impl Signatures {
    pub fn sign(self, roster: &Roster, signer: usize, message: &[u8]) -> SignatureBytes {
        if self == Self::Real { roster.committee.keys[signer].sign(message).to_bytes() } else { FAKE.1 }
    }
}

/// Takes every signature on trust, and checks all else.
struct Credulous;

impl Checks for Credulous {
    fn signed(&self, _: PublicKey, _: &[u8], _: &SignatureBytes) -> bool {
        true
    }

    fn certificates(&self, sets: &Sets, certificates: &[&Certificate]) -> Vec<Outcome> {
        let trust = |&certificate: &&Certificate| {
            let set = sets.get(certificate.epoch).unwrap().membership();
            Outcome::Authentic(Verified::vouched_for(set, certificate.clone()).unwrap())
        };
        certificates.iter().map(trust).collect()
    }
}

impl World {
    pub fn new(seed: u64, signatures: Signatures, flaw: Option<Flaw>) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let first = &ROSTERS[0][rng.random_range(0..ROSTERS[0].len())];
        let node = |number: usize| {
            let signer = number.checked_sub(first.first).filter(|&signer| signer < first.membership().len());
            let head = Head { chain: first.membership().chain().clone(), pubkey: Default::default(), epoch: Epoch(0) };
            let term = Term { set: first.digest(), signer: signer.map(|signer| signer as u64), next_set: None };
            let mut keeper = Keeper::new(Memory::default());
            keeper.store.write(first_rows(&head, &term)).unwrap();
            keeper.enforcer.waived = if let Some(Flaw::Without(rule)) = flaw { Some(rule) } else { None };
            keeper.enforcer.skips_an_epoch = flaw == Some(Flaw::NewcomerSkipsAnEpoch);
            Node { keeper, ledger: new_ledger(first) }
        };
        let (nodes, engine) = ((0..NODES).map(node).collect(), engine());
        let (monitor, aggregators, faulty) = Default::default();
        Self { rng, flaw, first, nodes, monitor, signatures, engine, aggregators, faulty }
    }

    pub fn signatures(&self) -> Signatures {
        self.signatures
    }

    /// Whether a validator is faulty. Each set has as much faulty weight as it tolerates, chosen at random.
    pub fn is_faulty(&mut self, roster: &Roster, signer: usize) -> bool {
        let choose = || {
            let (weights, mut room) = (roster.membership().weights(), roster.membership().thresholds().max_faulty);
            let (mut order, mut faulty) = (Vec::from_iter(0..weights.len()), vec![false; weights.len()]);
            order.shuffle(&mut self.rng);
            for signer in order {
                faulty[signer] = weights[signer] <= room;
                room -= if faulty[signer] { weights[signer] } else { 0 };
            }
            faulty
        };
        self.faulty.entry(roster.digest()).or_insert_with(choose)[signer]
    }

    /// Gives votes for one statement to one side's aggregator, and gives its best certificate if a quorum has signed.
    pub fn aggregate(&mut self, roster: &Roster, side: usize, mut votes: Vec<Certificate>) -> Option<Verified> {
        let (sets, id) = (roster.committee.sets(), votes.first()?.statement.id(&roster.digest()));
        // Now and then the partition heals far enough for a partial aggregate to cross.
        if self.rng.random_bool(0.5) {
            votes.extend(self.aggregators[1 - side].best(&id).map(|partial| partial.certificate()));
        }
        let receipts = if self.signatures == Signatures::Real {
            votes.insert(0, Certificate { signature: FAKE.1, ..votes[0].clone() });
            let mut receipts = self.aggregators[side].submit(&self.engine, &sets, &votes);
            assert!(matches!(receipts.remove(0), Receipt::Refused(forged) if forged.reason == Reason::BadSignature));
            receipts
        } else {
            let votes = Credulous.certificates(&sets, &Vec::from_iter(&votes));
            votes.iter().map(|vote| self.aggregators[side].add_decoded(vote.authentic().unwrap(), FAKE.0)).collect()
        };
        for receipt in receipts {
            assert!(!matches!(receipt, Receipt::Refused(_)), "{receipt:?}");
            let Receipt::Counted { equivocations, .. } = receipt else { continue };
            for accused in equivocations.into_iter().flat_map(|proof| proof.validators) {
                assert!(self.is_faulty(roster, accused) || self.flaw.is_some(), "an honest validator equivocated");
                self.monitor.reached("an equivocation reported");
            }
        }
        let aggregator = &mut self.aggregators[side];
        if aggregator.tally(&id)?.frontier < roster.membership().thresholds().quorum {
            return None;
        }
        let best = aggregator.best(&id)?;
        if self.signatures == Signatures::Real {
            assert_eq!(roster.committee.verify(best.certificate()).tally(), best.tally());
        }
        if !best.is_strong() {
            self.monitor.reached("a relayed quorum");
        }
        Some(best)
    }

    /// Checks an export as a validator who adopts it would.
    pub fn inherit(&self, inheritance: &mut Inheritance, export: &Export) -> Result<(), ExportError> {
        match self.signatures {
            Signatures::Real => inheritance.add(&self.engine, export),
            Signatures::Faked => inheritance.add_with(&Credulous, export),
        }
    }

    /// Shows certificates to one node's ledger.
    pub fn deliver<'a>(&mut self, node: usize, certificates: impl IntoIterator<Item = &'a Verified>) {
        watch(&mut self.monitor, &mut self.nodes[node].ledger, certificates);
    }

    /// Loses all that is not a signing record: an aggregator's votes, or a node's ledger, in the middle of a write.
    pub fn crash(&mut self) {
        self.monitor.reached("a crash");
        let node = &mut self.nodes[self.rng.random_range(0..NODES)];
        node.keeper.store.crash = Some(self.rng.random());
        match self.rng.random_range(0..4) {
            side @ (0 | 1) => self.aggregators[side] = Aggregator::default(),
            _ => node.ledger = new_ledger(self.first),
        }
    }
}

/// Applies certificates to a ledger, and shows each change of verdict to the monitor.
pub fn watch<'a>(monitor: &mut Monitor, ledger: &mut Ledger, certificates: impl IntoIterator<Item = &'a Verified>) {
    let answers = ledger.apply(certificates).unwrap();
    answers.iter().flat_map(|answer| &answer.changes).for_each(|change| monitor.see(&change.standing));
}
