use std::fs;

use tempfile::TempDir;

use super::*;
use crate::{
    bls::Sets,
    protocol::{Index, Lock, View},
    validator::testing::{Committee, commit, engine},
};

const QUORUM: &[u64] = &[0, 1, 2];

/// Four guards that share one ledger, with the sets of three epochs.
struct Chain {
    committees: [Committee; 3],
    guards: Vec<Guard>,
    ledger: Ledger,
    folder: TempDir,
}

fn at(epoch: u64, index: u64) -> Position {
    Position { epoch: Epoch(epoch), index: Index(index) }
}

#[track_caller]
fn objection<T: std::fmt::Debug>(outcome: Result<T>) -> Objection {
    match outcome {
        Err(GuardError::Refused(objection)) => objection,
        other => panic!("not refused: {other:?}"),
    }
}

impl Chain {
    fn new() -> Self {
        let committees = [0, 1, 2].map(|epoch| Committee::new(epoch, &[1; 4]));
        // The test of damage syncs thousands of times, which costs nothing in memory.
        let folder = TempDir::new_in("/dev/shm").or_else(|_| TempDir::new()).unwrap();
        let create = |(number, key): (usize, &SecretKey)| {
            Guard::create(&folder.path().join(number.to_string()), key.clone(), &committees[0].set).unwrap()
        };
        let guards = committees[0].keys.iter().enumerate().map(create).collect();
        let sets = Sets::new(committees.iter().map(|committee| committee.set.clone())).unwrap();
        Self { guards, ledger: Ledger::in_memory(&sets).unwrap(), committees, folder }
    }

    fn certify(&self, epoch: usize, statement: Statement) -> Verified {
        self.committees[epoch].verify(self.committees[epoch].sign(&statement, QUORUM, &[]))
    }

    fn strong(&self, epoch: usize, commit: Commit) -> Verified {
        self.certify(epoch, Statement::Commit(commit))
    }

    /// Makes a commitment final in the ledger, behind the guards' backs.
    fn decide(&mut self, epoch: usize, commit: Commit) {
        let commitment = commit.commitment(self.committees[epoch].digest());
        let lock = self.certify(epoch, Statement::Lock(Lock { view: commit.view, index: commit.index, commitment }));
        self.ledger.apply([&self.strong(epoch, commit), &lock]).unwrap();
    }

    /// Has the first three guards hand over, and gives their exports.
    fn hand_over(&mut self, epoch: usize) -> Vec<Export> {
        let next_set = *self.committees[epoch + 1].digest();
        self.decide(epoch, Commit { plan: next_set, ..commit(0, 0, &format!("after {epoch}")) });
        self.ledger.apply([&self.certify(epoch, Statement::Handover { next_set })]).unwrap();
        let export = |guard: &mut Guard| {
            guard.handover(&self.ledger, Epoch(epoch as u64), next_set).unwrap();
            let json = serde_json::to_vec(&guard.export(Epoch(epoch as u64)).unwrap()).unwrap();
            let export = Export::from_json(&json).unwrap();
            assert_eq!(serde_json::from_slice::<Export>(&json).unwrap(), export);
            export
        };
        self.guards[..3].iter_mut().map(export).collect()
    }

    fn inheritance(&self, epoch: u64, exports: &[Export]) -> Inheritance {
        let mut inheritance = Inheritance::new(&self.ledger, Epoch(epoch)).unwrap();
        exports.iter().for_each(|export| inheritance.add(&engine(), export).unwrap());
        inheritance
    }
}

#[test]
fn commits_and_locks_keep_to_their_views() {
    let mut chain = Chain::new();
    let (first, committee) = (commit(1, 1, "a"), &chain.committees[0]);
    let weak = committee.verify(committee.sign(&Statement::Commit(commit(1, 3, "b")), &[0, 1], &[2, 3]));
    let (low, high, rival) = (commit(1, 0, "b"), commit(1, 2, "b"), commit(1, 2, "c"));
    let [low, high, rival] = [low, high, rival].map(|commit| chain.strong(0, commit));
    let guard = &mut chain.guards[3];

    let vote = guard.commit(Epoch(0), &first).unwrap();
    assert!(committee.verify(vote.clone()).observers().iter().eq([3]));
    let record = Record::Commit { position: at(0, 1), view: View(1), commitment: first.commitment(committee.digest()) };
    let cited = |rule| Objection { rule, record: Some(record) };
    assert_eq!(objection(guard.commit(Epoch(0), &commit(1, 1, "b"))), cited(Rule::OneCommit));
    assert_eq!(objection(guard.commit(Epoch(0), &commit(1, 0, "a"))), cited(Rule::ViewFloor));
    assert_eq!(objection(guard.lock(&low)), cited(Rule::LockBelowCommit));
    assert_eq!(objection(guard.commit(Epoch(0), &commit(1, 4, "a"))).rule, Rule::HighestCommit, "the refused is held");
    assert_eq!(objection(guard.lock(&weak)).rule, Rule::StrongCommit);
    committee.verify(guard.lock(&high).unwrap());
    assert_eq!(objection(guard.lock(&rival)).rule, Rule::StrongCommit);
    guard.commit(Epoch(0), &commit(1, 4, "b")).unwrap();
    assert_eq!(guard.commit(Epoch(0), &first).unwrap(), vote, "a vote that was given is given again");
}

#[test]
fn a_task_gets_a_result_or_a_later_lock_but_not_both() {
    let mut chain = Chain::new();
    assert_eq!(objection(chain.guards[0].result(&chain.ledger, Epoch(0), at(0, 1), b"x")).rule, Rule::FinalCommitment);
    chain.decide(0, commit(1, 0, "a"));
    let again = chain.strong(0, commit(2, 0, "a"));
    let (ledger, [first, second, ..]) = (&chain.ledger, &mut chain.guards[..]) else { unreachable!() };

    let vote = first.result(ledger, Epoch(0), at(0, 1), b"x").unwrap();
    chain.committees[0].verify(vote.clone());
    assert_eq!(first.result(ledger, Epoch(0), at(0, 1), b"x").unwrap(), vote);
    assert_eq!(objection(first.result(ledger, Epoch(0), at(0, 1), b"y")).rule, Rule::OneDigest);
    assert_eq!(objection(first.commit(Epoch(0), &commit(2, 0, "a"))).rule, Rule::CommitAfterResult);
    assert_eq!(objection(first.lock(&again)).rule, Rule::LockAfterResult);

    second.lock(&again).unwrap();
    let refusal = objection(second.result(ledger, Epoch(0), at(0, 1), b"x")).to_string();
    assert!(refusal.contains("result-after-lock") && refusal.ends_with("at epoch 0 index 2"), "{refusal}");
}

#[test]
fn records_cross_two_handovers() {
    let mut chain = Chain::new();
    chain.decide(0, commit(1, 0, "done"));
    chain.decide(0, commit(2, 0, "moved"));
    let moved = chain.strong(0, commit(3, 0, "moved"));
    let vote = chain.guards[0].result(&chain.ledger, Epoch(0), at(0, 1), b"x").unwrap();
    chain.guards[1].lock(&moved).unwrap();
    assert_eq!(objection(chain.guards[0].export(Epoch(0))).rule, Rule::ExportAfterHandover);
    assert_eq!(objection(chain.guards[0].handover(&chain.ledger, Epoch(0), Digest([1; 32]))).rule, Rule::PlannedSet);
    assert!(matches!(Inheritance::new(&chain.ledger, Epoch(1)), Err(GuardError::Untrusted { .. })));

    let exports = chain.hand_over(0);
    assert_eq!(objection(chain.guards[0].commit(Epoch(0), &commit(9, 0, "late"))).rule, Rule::EpochClosed);
    assert_eq!(objection(chain.guards[0].commit(Epoch(1), &commit(1, 0, "early"))).rule, Rule::Adoption);
    let short = chain.inheritance(1, &[&exports[..2], &exports[..2]].concat());
    assert_eq!(
        objection(chain.guards[0].adopt(&short)).record,
        Some(Record::Exports { epoch: Epoch(0), weight: 2, quorum: 3 })
    );
    let inheritance = chain.inheritance(1, &exports);
    for guard in [0, 1, 2, 2] {
        chain.guards[guard].adopt(&inheritance).unwrap();
    }
    assert_eq!(chain.guards[0].result(&chain.ledger, Epoch(0), at(0, 1), b"x").unwrap(), vote);
    assert_eq!(chain.guards[2].export(Epoch(0)).unwrap(), exports[2]);

    // The fourth guard slept through both handovers.
    let later = chain.hand_over(1);
    assert!(later.iter().all(|export| export.records() == 0), "nothing was signed in epoch 1");
    let skipping = chain.inheritance(2, &later);
    let lacking = Record::Exports { epoch: Epoch(0), weight: 0, quorum: 3 };
    assert_eq!(objection(chain.guards[3].adopt(&skipping)).record, Some(lacking));
    chain.guards[2].adopt(&skipping).unwrap();
    let inheritance = chain.inheritance(2, &[later, exports].concat());
    let (ledger, guard) = (&chain.ledger, &mut chain.guards[3]);
    guard.adopt(&inheritance).unwrap();
    let refusal = objection(guard.result(ledger, Epoch(2), at(0, 1), b"y"));
    assert!(matches!(refusal, Objection { rule: Rule::OneDigest, record: Some(Record::Result { adopted: true, .. }) }));
    assert_eq!(objection(guard.result(ledger, Epoch(2), at(0, 2), b"y")).rule, Rule::ResultAfterLock);
    assert_eq!(objection(guard.commit(Epoch(0), &commit(9, 0, "late"))).rule, Rule::EpochClosed);
    chain.committees[2].verify(guard.result(ledger, Epoch(2), at(0, 1), b"x").unwrap());
}

/// The first three guards are in epoch 1, and have adopted a result that only the first of them signed.
fn with_an_adopted_result() -> Chain {
    let mut chain = Chain::new();
    chain.decide(0, commit(1, 0, "a"));
    chain.guards[0].result(&chain.ledger, Epoch(0), at(0, 1), b"x").unwrap();
    let exports = chain.hand_over(0);
    let inheritance = chain.inheritance(1, &exports);
    chain.guards[..3].iter_mut().for_each(|guard| guard.adopt(&inheritance).unwrap());
    chain
}

#[test]
fn a_result_is_exported_by_whoever_signs_it_even_if_it_was_adopted_before() {
    let mut chain = with_an_adopted_result();
    // A newcomer may be given a quorum of epoch 0 without the first validator, and must still hear of this result.
    chain.guards[1].result(&chain.ledger, Epoch(1), at(0, 1), b"x").unwrap();
    assert_eq!(chain.hand_over(1).iter().map(Export::records).collect::<Vec<_>>(), [0, 1, 0]);
}

#[test]
fn histories_stand_for_earlier_epochs_once_one_of_them_must_be_honest() {
    let mut chain = with_an_adopted_result();
    let exports = chain.hand_over(1);

    let mut inheritance = chain.inheritance(2, &exports);
    for (exporter, is_enough) in [(1, false), (1, false), (2, true)] {
        let mut json = Vec::new();
        chain.guards[exporter].write_export(Epoch(1), Scope::History, &mut json).unwrap();
        inheritance.read(&engine(), &json[..]).unwrap();
        assert_eq!(chain.guards[3].adopt(&inheritance).is_ok(), is_enough);
    }
    assert_eq!(objection(chain.guards[3].result(&chain.ledger, Epoch(2), at(0, 1), b"y")).rule, Rule::OneDigest);
}

#[test]
fn an_export_that_is_cut_short_does_not_count() {
    let mut chain = Chain::new();
    chain.guards[0]
        .lock(&chain.committees[0].verify(chain.committees[0].sign(&Statement::Commit(commit(1, 0, "a")), QUORUM, &[])))
        .unwrap();
    chain.hand_over(0);
    let mut json = Vec::new();
    chain.guards[0].write_export(Epoch(0), Scope::Epoch, &mut json).unwrap();
    let mut inheritance = chain.inheritance(1, &[]);
    for length in 0..json.trim_ascii_end().len() {
        assert!(matches!(inheritance.read(&engine(), &json[..length]), Err(ExportError::Malformed { .. })));
    }
    assert_eq!((inheritance.weight(), inheritance.len()), (0, 0));
    inheritance.read(&engine(), &json[..]).unwrap();
    assert_eq!((inheritance.weight(), inheritance.len()), (1, 1));
}

#[test]
fn an_older_copy_of_the_records_signs_nothing() {
    let Chain { committees, mut guards, folder, .. } = Chain::new();
    let path = folder.path().join("0");
    let older = fs::read(&path).unwrap();
    guards[0].commit(Epoch(0), &commit(1, 0, "a")).unwrap();
    drop(guards);
    fs::write(&path, older).unwrap();
    let Committee { keys, set } = &committees[0];
    assert!(matches!(Guard::open(&path, keys[0].clone()), Err(GuardError::Damaged { .. })));
    fs::remove_file(&path).unwrap();
    assert!(matches!(Guard::create(&path, keys[0].clone(), set), Err(GuardError::Lost { .. })));
}

#[test]
fn an_altered_or_unbacked_export_does_not_count() {
    use serde_json::{Value, json};
    let mut chain = Chain::new();
    chain.decide(0, commit(1, 0, "a"));
    chain.guards[0].result(&chain.ledger, Epoch(0), at(0, 1), b"x").unwrap();
    let export = serde_json::to_value(&chain.hand_over(0)[0]).unwrap();
    let flaw = |pointer: &str, value: Value| {
        let (mut altered, mut inheritance) = (export.clone(), chain.inheritance(1, &[]));
        *altered.pointer_mut(pointer).unwrap() = value;
        let flaw = inheritance.read(&engine(), altered.to_string().as_bytes());
        assert_eq!((inheritance.weight(), inheritance.len()), (0, 0));
        flaw.unwrap_err()
    };
    let weak = chain.committees[0].sign(&Statement::Commit(commit(1, 0, "a")), &[0], &[1, 2]);
    use ExportError::*;
    assert_eq!(flaw("/records", json!([])), Signature { validator: 0 });
    assert_eq!(flaw("/records/0/result", json!(null)), Signature { validator: 0 });
    assert_eq!(flaw("/records/0/result/digest", json!(Digest([1; 32]))), Signature { validator: 0 });
    assert_eq!(flaw("/scope", json!("history")), Signature { validator: 0 });
    assert!(matches!(flaw("/records_version", json!(1)), Malformed { .. }));
    assert!(matches!(flaw("/next_set", json!("0".repeat(2 << 20))), Io { cause } if cause.contains("too long")));
    assert_eq!(flaw("/validator", json!(1)), Signature { validator: 1 });
    assert_eq!(flaw("/validator", json!(u64::MAX)), Signature { validator: u64::MAX });
    assert_eq!(flaw("/records/0/commit", json!(weak)), Unbacked { record: 0 });
    assert_eq!(flaw("/records/0/result/lock/view", json!(1)), Unbacked { record: 0 });
    assert_eq!(flaw("/records/0/result/lock/observers", json!([1, 2, 3])), Unbacked { record: 0 });
    assert_eq!(flaw("/records/0/commit/epoch", json!(1)), UnknownEpoch { record: 0, epoch: Epoch(1) });
    assert!(matches!(flaw("/next_set", json!(Digest([1; 32]))), OtherHandover { .. }));
    assert_eq!(flaw("/records_version", json!(3)), FutureVersion { found: 3 });
    assert_eq!(flaw("", json!({"records_version": 3, "other": "fields"})), FutureVersion { found: 3 });
}

#[test]
fn relaying_gives_no_way_to_an_observers_signature() {
    let chain = Chain::new();
    let (committee, statement) = (&chain.committees[1], Statement::Commit(commit(1, 0, "a")));
    assert!(committee.verify(chain.guards[2].relay(&committee.set, &statement).unwrap()).relays().iter().eq([2]));
    let message = statement.message(&statement.id(committee.digest()), Role::Observer, None);
    assert!(matches!(chain.guards[2].relay(&committee.set, &Statement::Foreign { message }), Err(GuardError::Foreign)));
}

#[test]
fn another_chain_of_sets_is_not_followed() {
    let mut chain = Chain::new();
    let other = Committee::new(0, &[2; 4]);
    let strong = other.verify(other.sign(&Statement::Commit(commit(1, 0, "a")), QUORUM, &[]));
    let (ledger, guard) = (Ledger::in_memory(&other.sets()).unwrap(), &mut chain.guards[0]);
    assert!(matches!(guard.lock(&strong), Err(GuardError::OtherSet { .. })));
    assert!(matches!(guard.result(&ledger, Epoch(0), at(0, 1), b"x"), Err(GuardError::OtherLedger { .. })));
    guard.hold([&strong]).unwrap();
    guard.commit(Epoch(0), &commit(1, 1, "b")).unwrap();
}

#[test]
fn a_missing_locked_foreign_or_future_file_signs_nothing() {
    let Chain { committees: [Committee { keys, set }, ..], guards, folder, .. } = Chain::new();
    let open = |name: &str, key: usize| Guard::open(&folder.path().join(name), keys[key].clone()).unwrap_err();
    assert!(matches!(open("0", 0), GuardError::InUse { .. }));
    drop(guards);
    assert!(matches!(open("0", 1), GuardError::OtherKey { .. }));
    assert!(matches!(open("none", 0), GuardError::Missing { .. }) && !folder.path().join("none").exists());
    assert!(matches!(Guard::create(&folder.path().join("0"), keys[0].clone(), &set), Err(GuardError::Exists { .. })));
    Disk::create_as(3, &folder.path().join("future"), Default::default()).unwrap();
    assert!(matches!(open("future", 0), GuardError::FutureVersion { found: 3, .. }));
    for content in ["", "some text"] {
        fs::write(folder.path().join("text"), content).unwrap();
        assert!(matches!(open("text", 0), GuardError::Damaged { .. }), "{:?}", open("text", 0));
    }
}

#[test]
fn damage_never_makes_a_guard_forget() {
    let Chain { committees, mut guards, folder, .. } = Chain::new();
    let (path, key) = (folder.path().join("0"), &committees[0].keys[0]);
    for index in 0..3 {
        guards[0].commit(Epoch(0), &commit(index, 0, "a")).unwrap();
    }
    // As a crash leaves the file, and as a clean stop does.
    let crashed = fs::read(&path).unwrap();
    drop(guards);
    let mut noticed = 0;
    for whole in [crashed, fs::read(&path).unwrap()] {
        let used = (0..whole.len()).filter(|&at| at < 320 || (whole[at] != 0 && whole[at] != 0xff && at % 31 == 0));
        let flipped = used.flat_map(|at| [(at, 1), (at, 0x10)]).map(|(at, bit)| {
            let mut bytes = whole.clone();
            bytes[at] ^= bit;
            (format!("bit {bit} of byte {at}"), bytes)
        });
        let cut = (0..whole.len()).step_by(4096).map(|length| (format!("cut at {length}"), whole[..length].to_vec()));
        for (damage, bytes) in flipped.chain(cut) {
            fs::write(&path, bytes).unwrap();
            match Guard::open(&path, key.clone()).and_then(|mut guard| guard.commit(Epoch(0), &commit(2, 0, "b"))) {
                Err(GuardError::Refused(objection)) => assert_eq!(objection.rule, Rule::OneCommit),
                Err(GuardError::Damaged { .. }) => noticed += 1,
                other => panic!("{damage}: {other:?}"),
            }
        }
    }
    assert!(noticed > 100, "{noticed}");
}
