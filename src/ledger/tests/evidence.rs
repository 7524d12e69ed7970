//! Evidence through reopening, pruning and backup, and audits of a stored ledger.

use std::fs;

use tempfile::TempDir;

use super::history::*;
use crate::{
    engine::{Outcome, Verified},
    ledger::{Audit, Auditor, Ledger, Subject},
    protocol::{Epoch, Index, Position, limits::MAX_LATER_CERTIFICATES},
};

const EVERYTHING: Position = Position { epoch: Epoch(9), index: Index(0) };

fn observed(task: &str, observers: &[u64]) -> Verified {
    signed_by(set(0), proposal(&commit(1, 0, task, "agent")), [observers.into(), Vec::new()])
}

fn audit_of(ledger: &Ledger) -> Audit {
    let mut auditor = Auditor::new(ledger.sets()).unwrap();
    auditor.add_ledger(ledger).unwrap();
    auditor.finish().unwrap()
}

#[test]
fn a_ledger_that_is_reopened_or_copied_tells_the_same_story_as_one_in_memory() {
    let story = |ledger: &Ledger| serde_json::to_string(&ledger.explain(&Subject::Conflicts).unwrap()).unwrap();
    let mut double_votes = 0;
    for seed in 0..25 {
        let directory = TempDir::new().unwrap();
        let state = directory.path().join("state");
        let mut memory = Ledger::in_memory(&sets()).unwrap();
        SETS[1][1..].iter().for_each(|set| memory.add_set(set.clone()).unwrap());
        for part in random(seed).chunks(12) {
            let mut kept = Ledger::open(&state, &sets()).unwrap();
            kept.backlog.limit = 8;
            SETS[1][1..].iter().for_each(|set| kept.add_set(set.clone()).unwrap());
            for batch in part.chunks(3) {
                kept.apply(batch).unwrap();
                memory.apply(batch).unwrap();
            }
        }
        Ledger::back_up(&state, &directory.path().join("copy")).unwrap();
        for name in ["state", "copy"] {
            let kept = Ledger::read(&directory.path().join(name)).unwrap();
            assert_eq!(story(&kept), story(&memory), "seed {seed}");
            for change in kept.feed(0, usize::MAX).unwrap() {
                assert_eq!(
                    kept.certificate_of(&change.standing.id).unwrap().unwrap().unwrap().id(),
                    &change.standing.id
                );
            }
        }
        double_votes += memory.double_vote_count();
    }
    assert!(double_votes > 0);
}

#[test]
fn evidence_is_stored_once_raises_the_format_and_outlives_pruning() {
    let directory = TempDir::new().unwrap();
    let journal = || fs::read(directory.path().join("journal")).unwrap();
    let mut ledger = Ledger::open(directory.path(), &sets()).unwrap();
    let first = observed("a", &[0, 1, 2, 3, 4]);
    let lock = strong(set(0), lock(set(0), &commit(1, 0, "a", "agent")));
    let result = strong(set(0), result(set(0), &commit(1, 0, "a", "agent"), b"output"));
    ledger.apply([&first, &lock, &result, &first, &observed("b", &[5, 6])]).unwrap();
    assert_eq!(journal()[12], 1);

    let evidence = [observed("a", &[1, 2, 3, 4, 5]), observed("b", &[0, 5, 6])];
    assert_eq!(ledger.apply(&evidence).unwrap()[1].double_votes, 2);
    let stored = journal();
    assert_eq!(stored[12], 2);
    ledger.apply(&evidence).unwrap();
    ledger.stage_double_votes([[&first, &first], [&first, &lock]]).unwrap();
    ledger.commit(None).unwrap();
    assert_eq!(journal(), stored);

    let before = ledger.double_votes(0).unwrap();
    drop(ledger);
    assert_eq!(Ledger::prune(directory.path(), EVERYTHING).unwrap().dropped, 4);
    let ledger = Ledger::read(directory.path()).unwrap();
    assert_eq!(ledger.double_votes(0).unwrap(), before);
    assert!(audit_of(&ledger).culprits.iter().map(|culprit| culprit.validator.index).eq([0, 5]));
}

#[test]
fn a_statement_keeps_only_a_few_later_certificates() {
    let spec = crate::workload::Spec { validators: 64, ..Default::default() };
    let sets = crate::workload::Workload::new(spec).unwrap().sets().clone();
    let set = sets.iter().next().unwrap().membership();
    let claim = proposal(&commit(1, 0, "a", "agent"));
    let mut ledger = Ledger::in_memory(&sets).unwrap();
    let mut offset = None;
    for last in 50..64 {
        let certificate = signed_by(set, claim.clone(), [(0..50).chain([last]).collect(), Vec::new()]);
        offset = ledger.apply([&certificate]).unwrap()[0].offset;
    }
    assert_eq!(ledger.certificates_at(offset.unwrap()).unwrap().len(), 1 + MAX_LATER_CERTIFICATES);
}

#[test]
fn a_stored_ledger_audits_as_its_certificates_do_and_pruning_hides_no_conflict() {
    let directory = TempDir::new().unwrap();
    let certificates = Vec::from_iter((1..4).flat_map(completed));
    Ledger::open(directory.path(), &sets()).unwrap().apply(&certificates).unwrap();
    let mut auditor = Auditor::new(&sets()).unwrap();
    certificates.into_iter().for_each(|certificate| auditor.add(&Outcome::Authentic(certificate)).unwrap());
    let of_files = auditor.finish().unwrap();
    assert_eq!(audit_of(&Ledger::read(directory.path()).unwrap()), of_files);

    Ledger::prune(directory.path(), EVERYTHING).unwrap();
    let mut ledger = Ledger::open(directory.path(), &sets()).unwrap();
    assert_eq!(audit_of(&ledger), Audit { spread: None, participation: Vec::new(), ..of_files });
    ledger.apply([&observed("rival", &[0, 1, 2, 3, 4])]).unwrap();
    assert_eq!(audit_of(&ledger).conflicts.len(), 4);
}
