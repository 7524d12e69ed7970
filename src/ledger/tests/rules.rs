//! Verdicts, rivals, lines, the feed, explanations and audits on random histories, and large ones of awkward shapes.

use std::collections::{BTreeMap, BTreeSet};

use rand::{SeedableRng, seq::SliceRandom};

use super::{history::*, reference::Reference};
use crate::{
    engine::{Outcome, Verified},
    ledger::{Auditor, Change, Ledger, Run, Subject, TaskStatus},
    protocol::{Digest, Epoch, Index, Position, Reason, Ruling, Statement, Verdict},
};

fn ledger() -> Ledger {
    Ledger::trusting(set(0)).unwrap()
}

/// The verdict that stands for each statement.
pub fn last_verdicts(ledger: &Ledger) -> BTreeMap<Digest, Ruling> {
    let feed = ledger.feed(0, usize::MAX).unwrap();
    feed.into_iter().map(|change| (change.standing.id, change.standing.ruling)).collect()
}

/// Compares everything that the ledger says after each certificate, and gives the verdicts that were met.
fn compare(seed: u64) -> BTreeSet<Ruling> {
    let (mut ledger, mut reference, history) = (ledger(), Reference::new(*set(0).digest()), random(seed));
    // Every other ledger puts its rows away all the time.
    ledger.backlog.limit = if seed.is_multiple_of(2) { 2 } else { ledger.backlog.limit };
    let (mut run, mut lines, mut feed) = (Run::default(), BTreeMap::new(), Vec::<Change>::new());
    for (seq, certificate) in history.iter().enumerate() {
        let before = reference.rulings.clone();
        let (expected, applied) = (reference.apply(certificate), ledger.apply([certificate]).unwrap().remove(0));
        assert_eq!((applied.ruling, applied.rival), expected, "seed {seed}, seq {seq}");

        let now = reference.strong.iter().zip(&reference.rulings).enumerate();
        let changes = now.map(|(place, (known, &ruling))| (*known.id(), before.get(place).copied(), ruling));
        let changes: Vec<_> = changes.filter(|(_, was, ruling)| *was != Some(*ruling)).collect();
        let found: Vec<_> = applied.changes.iter().map(|it| (it.standing.id, it.was, it.standing.ruling)).collect();
        assert_eq!(found, changes, "seed {seed}, seq {seq}");
        assert!(found.iter().all(|(_, was, now)| *was != Some(Ruling::Final) || now.verdict() == Verdict::Conflict));

        run.push(&Outcome::Authentic(certificate.clone()), Some(&applied), |report| {
            let ruling = report.line.reason.map_or(Ruling::Final, Ruling::Because);
            assert_eq!(report.line.closure, Some(history[report.line.seq as usize].tally().closure));
            assert_eq!(lines.insert(report.line.seq, ruling), report.replaces, "seed {seed}");
        });
        feed.extend(applied.changes);
    }
    let standing = |it: &Verified| if it.is_strong() { reference.ruling(it).unwrap() } else { it.ruling() };
    assert!(lines.into_values().eq(history.iter().map(standing)), "seed {seed}");
    assert_eq!(ledger.feed(0, usize::MAX).unwrap(), feed, "seed {seed}");

    for task in ["0", "1", "2", "3"].map(text) {
        let named =
            || reference.strong.iter().zip(&reference.rulings).filter(|it| it.0.statement().task() == Some(&task));
        let conflict = named().any(|(_, ruling)| ruling.verdict() == Verdict::Conflict);
        let digest = named().find_map(|(certificate, ruling)| match certificate.statement() {
            Statement::Result(result) if *ruling == Ruling::Final && !conflict => Some(result.digest),
            _ => None,
        });
        let state = ledger.task(&task).unwrap();
        assert_eq!((state.status == TaskStatus::Conflict, state.digest), (conflict, digest), "seed {seed}");
        assert_eq!(digest.is_some(), state.is_final_output(&[0]) || state.is_final_output(&[1]), "seed {seed}");
    }
    feed.into_iter().map(|change| change.standing.ruling).collect()
}

fn compare_all(seeds: std::ops::Range<u64>) {
    let met: BTreeSet<_> = seeds.flat_map(compare).collect();
    // `final`, and the thirteen reasons that are the ledger's.
    assert_eq!(met.len(), 14, "{met:?}");
}

#[test]
fn random_histories_get_the_verdicts_of_the_reference() {
    compare_all(0..2000);
}

#[test]
#[ignore = "takes a minute; .ci/checks/ledger.sh runs it"]
fn many_random_histories_get_the_verdicts_of_the_reference() {
    compare_all(2000..50_000);
}

#[test]
fn an_export_gives_a_new_ledger_the_same_verdicts_and_every_conflict_has_a_finding() {
    let mut conflicts = 0;
    for seed in 0..600 {
        let (mut ledger, history) = (ledger(), random(seed));
        ledger.apply(&history).unwrap();
        let verdicts = last_verdicts(&ledger);
        let statements = history.iter().filter(|it| it.is_strong()).take(3).map(|it| Subject::Statement(*it.id()));
        for subject in statements.chain([Subject::Task(text("0")), Subject::Conflicts]) {
            let story = ledger.explain(&subject).unwrap();
            let original = |exported| history.iter().find(|it| it.certificate() == exported).unwrap();
            let mut other = self::ledger();
            other.apply(story.certificates.iter().cloned().map(original)).unwrap();
            let again = last_verdicts(&other);
            for standing in story.statements.iter().map(|exhibit| &exhibit.standing) {
                let asked = match &subject {
                    Subject::Statement(id) => standing.id == *id,
                    Subject::Task(task) => standing.statement.task() == Some(task),
                    _ => true,
                };
                if asked && verdicts[&standing.id].verdict() == Verdict::Conflict {
                    assert_eq!(again[&standing.id].verdict(), Verdict::Conflict, "seed {seed}, {subject}");
                    assert!(!story.findings.is_empty(), "seed {seed}, {subject}");
                    conflicts += 1;
                }
            }
            assert_eq!(
                story.to_string().matches(" conflict (").count(),
                story.findings.len() + story.tasks.iter().filter(|it| it.reason.is_some()).count()
            );
        }
    }
    assert!(conflicts > 1000);
}

#[test]
fn an_audit_does_not_depend_on_order() {
    for seed in 0..300 {
        let mut history = random(seed);
        history.retain(|certificate| certificate.membership() == set(certificate.epoch().0 as usize));
        let audit = |history: &[Verified]| {
            let mut auditor = Auditor::new(&sets()).unwrap();
            history.iter().for_each(|certificate| auditor.add(&Outcome::Authentic(certificate.clone())).unwrap());
            auditor.finish().unwrap()
        };
        let first = audit(&history);
        assert_eq!(first.certificates, history.len() as u64);
        history.shuffle(&mut rand_chacha::ChaCha8Rng::seed_from_u64(seed));
        assert_eq!(audit(&history), first, "seed {seed}");
    }
}

#[test]
fn a_ledger_in_memory_finds_what_it_has_put_in_its_temporary_files() {
    let mut ledger = ledger();
    for start in (0..30_000).step_by(1000) {
        ledger.apply(&(start..start + 1000).flat_map(completed).collect::<Vec<_>>()).unwrap();
    }
    let other = strong(set(0), result(set(0), &commit(5, 0, "task-5", "agent"), b"other"));
    let applied = ledger.apply([&other]).unwrap().remove(0);
    assert_eq!((applied.ruling, applied.changes.len()), (Reason::Equivocation.into(), 4));
    assert_eq!(applied.rival.unwrap().closure_overlap, set(0).thresholds().total);
    assert!(ledger.task(&text("task-6")).unwrap().is_final_output(b"output"));
}

#[test]
fn a_large_batch_gets_the_lines_of_its_certificates_one_by_one() {
    let rival = strong(set(0), result(set(0), &commit(5, 0, "task-5", "agent"), b"other"));
    let outcomes: Vec<_> = (0..700).flat_map(completed).chain([rival]).map(Outcome::Authentic).collect();
    let [together, alone] = [outcomes.len(), 1].map(|size| {
        let (mut ledger, mut run, mut reports) = (ledger(), Run::default(), Vec::new());
        ledger.backlog.limit = 100;
        outcomes.chunks(size).for_each(|batch| run.judge(&mut ledger, batch, |report| reports.push(report)).unwrap());
        reports
    });
    assert_eq!(together.len(), 700 * 4 + 4);
    assert_eq!(together, alone);
}

#[test]
fn a_crowded_position_is_never_answered_from_an_old_copy() {
    let mut ledger = ledger();
    ledger.backlog.limit = 2;
    let position = Position { epoch: Epoch(0), index: Index(0) };
    for round in 0..3 {
        let views = (100 * round..100 * round + 100).map(|view| strong(set(0), proposal(&commit(0, view, "T", "a"))));
        ledger.apply(&views.collect::<Vec<_>>()).unwrap();
        // Enough other work to move the position to the shelf.
        (1..1000).for_each(|index| drop(ledger.apply(&completed(1000 * round + index)).unwrap()));
        assert_eq!(ledger.statements_at(position).unwrap().len() as u64, 100 * round + 100);
    }
}

#[test]
fn one_handover_releases_all_that_waited_for_it() {
    let (mut ledger, commits) = (ledger(), (0..3000).map(|index| commit(index, 0, &index.to_string(), "agent")));
    let waiting: Vec<_> =
        commits.flat_map(|it| [proposal(&it), lock(set(2), &it)]).map(|it| strong(set(2), it)).collect();
    ledger.backlog.limit = 100;
    ledger.apply(&waiting).unwrap();
    ledger.apply([&strong(set(1), handover(set(2)))]).unwrap();
    let released = ledger.apply([&strong(set(0), handover(set(1)))]).unwrap().remove(0).changes;
    assert_eq!(released.len(), 6002);
    assert!(released.iter().all(|change| change.standing.ruling == Ruling::Final));
}
