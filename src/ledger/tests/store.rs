//! A ledger in a directory, reopened, cut short, altered and pruned.

use std::{
    env, fs,
    io::{self, Write},
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use tempfile::TempDir;

use super::{history::*, rules::last_verdicts};
use crate::{
    bls::Sets,
    ledger::{Change, Ledger, LedgerError, Subject},
    protocol::{Epoch, Index, Position, Reason, Ruling},
};

fn open(directory: &Path) -> Ledger {
    let mut ledger = Ledger::open(directory, &sets()).unwrap();
    ledger.backlog.limit = 8;
    ledger
}

/// The feed without journal offsets, which differ between equal ledgers.
fn feed(ledger: &Ledger) -> Result<String, LedgerError> {
    Ok(serde_json::to_string(&ledger.feed(0, usize::MAX)?).unwrap())
}

fn filled(tasks: u64) -> TempDir {
    let directory = TempDir::new().unwrap();
    let mut ledger = open(directory.path());
    (1..=tasks).for_each(|index| drop(ledger.apply(&completed(index)).unwrap()));
    directory
}

#[test]
fn reopening_and_pruning_change_no_verdict_or_cursor() {
    for seed in 0..25 {
        let (directory, history) = (TempDir::new().unwrap(), random(seed));
        let mut memory = Ledger::in_memory(&sets()).unwrap();
        for (round, part) in history.chunks(12).enumerate() {
            let mut kept = open(directory.path());
            SETS[1][1..].iter().for_each(|set| kept.add_set(set.clone()).unwrap());
            for batch in part.chunks(3) {
                let (found, expected) = (kept.apply(batch).unwrap(), memory.apply(batch).unwrap());
                for (found, expected) in found.into_iter().zip(expected) {
                    assert_eq!(found.ruling, expected.ruling, "seed {seed}");
                    assert!(
                        found.rival == expected.rival || found.pruned_rival == expected.rival.map(|it| it.statement)
                    );
                }
            }
            assert_eq!(feed(&Ledger::read(directory.path()).unwrap()).unwrap(), feed(&memory).unwrap(), "seed {seed}");
            drop(kept);
            if round % 2 == 1 {
                Ledger::prune(directory.path(), Position { epoch: Epoch(9), index: Index(0) }).unwrap();
            }
        }
    }
}

#[test]
fn pruning_keeps_the_evidence_of_conflicts() {
    let (directory, again) = (filled(9), commit(20, 0, "task-2", "other"));
    open(directory.path()).apply(&[proposal(&again), lock(set(0), &again)].map(|it| strong(set(0), it))).unwrap();
    let pruned = Ledger::prune(directory.path(), Position { epoch: Epoch(0), index: Index(99) }).unwrap();
    assert_eq!((pruned.dropped, pruned.kept), (24, 5));
    assert!(pruned.bytes_freed > 24 * 96);
    let story = open(directory.path()).explain(&Subject::Task(text("task-2"))).unwrap();
    assert_eq!(story.certificates.len(), 5);
    assert_eq!(story.findings[0].observed_both.as_ref().unwrap().len(), 7);
}

#[test]
fn a_batch_and_its_bookmark_survive_together_or_not_at_all() {
    let (directory, journal) = (filled(1), |directory: &TempDir| directory.path().join("journal"));
    let before = fs::read(journal(&directory)).unwrap();
    let mut ledger = Ledger::open(directory.path(), &sets()).unwrap();
    ledger.stage(&completed(2)).unwrap();
    ledger.commit(Some(b"two")).unwrap();
    ledger.stage(&completed(3)).unwrap();
    drop(ledger);
    let after = fs::read(journal(&directory)).unwrap();
    // A writer that is killed leaves the old header, and any part of what it was appending.
    for length in (before.len()..after.len()).step_by(13).chain([after.len() - 1, after.len()]) {
        fs::write(journal(&directory), [&before, &after[before.len()..length]].concat()).unwrap();
        let expected = if length == after.len() { (8, Some(&b"two"[..])) } else { (4, None) };
        for ledger in [Ledger::read(directory.path()).unwrap(), open(directory.path())] {
            assert_eq!((ledger.cursor(), ledger.bookmark()), expected);
        }
    }
    let mut ledger = open(directory.path());
    (3..20).for_each(|index| drop(ledger.apply(&completed(index)).unwrap()));
    assert_eq!(Ledger::read(directory.path()).unwrap().bookmark(), Some(&b"two"[..]));
}

#[test]
fn a_batch_of_several_buffers_can_be_read_back_before_and_after_its_commit() {
    let (directory, batch) = (TempDir::new().unwrap(), Vec::from_iter((1..6000).flat_map(completed)));
    let mut ledger = open(directory.path());
    let answers = ledger.stage(&batch).unwrap();
    assert!(ledger.journal.end() > 3 << 20);
    let check = |ledger: &Ledger| {
        for (answer, given) in answers.iter().zip(&batch) {
            assert_eq!(ledger.certificate_at(answer.offset.unwrap()).unwrap().unwrap().id(), given.id());
        }
    };
    check(&ledger);
    assert_eq!(Ledger::read(directory.path()).unwrap().cursor(), 0);
    ledger.commit(None).unwrap();
    check(&Ledger::read(directory.path()).unwrap());
}

#[test]
fn any_damage_to_the_journal_is_reported_and_left_as_it_is() {
    let directory = filled(1);
    let (path, whole) = (directory.path().join("journal"), fs::read(directory.path().join("journal")).unwrap());
    for at in 0..whole.len() {
        let mut altered = whole.clone();
        altered[at] ^= 0x10;
        for damaged in [&altered[..], &whole[..at]] {
            fs::write(&path, damaged).unwrap();
            let error = Ledger::open(directory.path(), &sets()).unwrap_err();
            assert!(matches!(error, LedgerError::Damaged { .. } | LedgerError::FutureVersion { .. }), "{at}: {error}");
            assert_eq!(fs::read(&path).unwrap(), damaged);
        }
    }
    fs::remove_file(&path).unwrap();
    assert!(matches!(Ledger::open(directory.path(), &sets()), Err(LedgerError::Damaged { .. })));
}

#[test]
fn damage_that_the_index_hides_stops_a_writer_and_a_backup() {
    let directory = filled(40);
    let path = directory.path().join("journal");
    let whole = fs::read(&path).unwrap();
    let backups = TempDir::new().unwrap();
    for at in (100..whole.len() / 2).step_by(997) {
        let mut damaged = whole.clone();
        damaged[at] ^= 1;
        fs::write(&path, &damaged).unwrap();
        let opened = Ledger::open(directory.path(), &sets()).unwrap_err();
        let copied = Ledger::back_up(directory.path(), &backups.path().join("copy")).unwrap_err();
        for error in [opened, copied] {
            assert!(matches!(&error, LedgerError::Damaged { path: named, .. } if *named == path), "{at}: {error}");
        }
        assert_eq!(fs::read(&path).unwrap(), damaged);
        assert_eq!(fs::read_dir(backups.path()).unwrap().count(), 0);
    }
}

#[test]
fn a_backup_beside_the_writer_holds_what_was_committed() {
    let directory = filled(20);
    let mut writer = open(directory.path());
    writer.commit(Some(b"twenty")).unwrap();
    let committed = feed(&writer).unwrap();
    // Enough that part of the open group has reached the file.
    writer.stage(&Vec::from_iter((21..4000).flat_map(completed))).unwrap();

    let backups = TempDir::new().unwrap();
    let to = backups.path().join("copy");
    assert_eq!(Ledger::back_up(directory.path(), &to).unwrap().cursor, 80);
    let restored = Ledger::open(&to, &Sets::default()).unwrap();
    assert_eq!(feed(&restored).unwrap(), committed);
    assert_eq!(restored.bookmark(), Some(&b"twenty"[..]));
    assert!(matches!(Ledger::back_up(directory.path(), &to), Err(LedgerError::Exists { .. })));
}

/// As root this covers the owner too; any other user cannot give the files away to begin with.
#[cfg(unix)]
#[test]
fn every_file_that_is_made_or_replaced_takes_the_owner_and_mode_of_the_journal() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

    let access = |path: &Path| fs::metadata(path).map(|file| (file.uid(), file.gid(), file.mode())).unwrap();
    let directory = filled(20);
    let state = directory.path();
    fs::set_permissions(state.join("journal"), fs::Permissions::from_mode(0o640)).unwrap();
    chown(state.join("journal"), Some(4321), Some(4322)).ok();
    let expected = access(&state.join("journal"));
    fs::remove_file(state.join("lock")).unwrap();

    Ledger::prune(state, Position { epoch: Epoch(0), index: Index(10) }).unwrap();
    let mut ledger = open(state);
    ledger.add_set(SETS[1][1].clone()).unwrap();
    (21..40).for_each(|index| drop(ledger.apply(&completed(index)).unwrap()));
    drop(ledger);
    let set = format!("validator-sets/{}.bin", SETS[1][1].membership().digest());
    crate::formats::write_atomically(state.join(&set), |file| file.write_all(&fs::read(state.join(&set))?)).unwrap();
    let backups = TempDir::new().unwrap();
    let copy = backups.path().join("copy");
    Ledger::back_up(state, &copy).unwrap();

    assert_eq!(access(&state.join("index")), expected);
    for name in ["journal", "lock", &set] {
        assert_eq!(access(&state.join(name)), expected, "{name}");
        assert_eq!(access(&copy.join(name)), expected, "the copy's {name}");
    }
}

#[test]
fn damage_to_the_index_never_changes_an_answer_and_deleting_it_mends_it() {
    let directory = filled(40);
    let expected = feed(&open(directory.path())).unwrap();
    let (path, whole) = (directory.path().join("index"), fs::read(directory.path().join("index")).unwrap());
    let flipped = (0..whole.len()).step_by(2039).map(|at| {
        let mut altered = whole.clone();
        altered[at] ^= 1;
        altered
    });
    let mut reported = 0;
    for damaged in flipped.chain([Vec::new(), whole[..whole.len() / 2].to_vec(), vec![0; whole.len()]]) {
        fs::write(&path, damaged).unwrap();
        for ledger in [Ledger::read(directory.path()), Ledger::open(directory.path(), &sets())] {
            match ledger.and_then(|ledger| feed(&ledger)) {
                Ok(found) => assert_eq!(found, expected),
                Err(LedgerError::DamagedIndex { .. }) => reported += 1,
                Err(error) => panic!("{error}"),
            }
        }
    }
    assert!(reported > 10);
    fs::remove_file(&path).unwrap();
    assert_eq!(feed(&open(directory.path())).unwrap(), expected);
}

#[test]
fn a_journal_that_is_older_than_its_index_is_refused() {
    let directory = filled(1);
    let (path, old) = (directory.path().join("journal"), fs::read(directory.path().join("journal")).unwrap());
    let mut ledger = open(directory.path());
    (2..9).for_each(|index| drop(ledger.apply(&completed(index)).unwrap()));
    drop(ledger);
    fs::write(path, old).unwrap();
    assert!(matches!(Ledger::open(directory.path(), &sets()), Err(LedgerError::Damaged { .. })));
}

#[test]
fn a_reader_follows_the_writer_through_checkpoints_and_pruning() {
    let directory = filled(5);
    let (mut reader, mut seen) = (Ledger::read(directory.path()).unwrap(), Vec::<Change>::new());
    for round in 0..3 {
        let mut writer = open(directory.path());
        for index in 10 * round..10 * round + 10 {
            writer.apply(&completed(index + 6)).unwrap();
            reader.backlog.limit = 8;
            reader.refresh().unwrap();
            seen.extend(reader.feed(seen.len() as u64, 1000).unwrap());
            assert_eq!(serde_json::to_string(&seen).unwrap(), feed(&writer).unwrap());
        }
        drop(writer);
        Ledger::prune(directory.path(), Position { epoch: Epoch(0), index: Index(10 * round) }).unwrap();
    }
    assert!(matches!(reader.apply(&completed(99)), Err(LedgerError::ReadOnly)));
    assert!(matches!(reader.feed(999, 1), Err(LedgerError::CursorAhead { end: 140, .. })));
}

#[test]
fn a_wrong_set_never_blocks_the_right_one() {
    let (directory, [right, wrong]) = (TempDir::new().unwrap(), [&SETS[0][1], &SETS[1][1]]);
    let current = |ledger: &Ledger| *ledger.sets().get(Epoch(1)).unwrap().membership().digest();
    let early = [right, wrong].map(|set| strong(set.membership(), proposal(&commit(1, 0, "T", "agent"))));
    let mut ledger = Ledger::open(directory.path(), &SETS[0][0].clone().into()).unwrap();
    assert!(matches!(ledger.apply(&early), Err(LedgerError::SetNotAdded { .. })));
    assert!(matches!(ledger.add_named_set(right.clone()), Err(LedgerError::NotNamed { .. })));
    assert!(matches!(ledger.add_set(SETS[1][0].clone()), Err(LedgerError::OtherFirstSet { .. })));

    [right, wrong].into_iter().for_each(|set| ledger.add_set(set.clone()).unwrap());
    ledger.apply(&early).unwrap();
    assert_eq!(current(&ledger), *wrong.membership().digest());
    ledger.apply([&strong(set(0), handover(set(1)))]).unwrap();
    let verdicts = last_verdicts(&ledger);
    assert_eq!(early.map(|it| verdicts[it.id()]), [Reason::AwaitingLock, Reason::WrongSet].map(Ruling::from));

    ledger.add_set(wrong.clone()).unwrap();
    assert_eq!(current(&ledger), *set(1).digest());
    ledger.add_named_set(right.clone()).unwrap();
    drop(ledger);
    assert_eq!(current(&Ledger::open(directory.path(), &Sets::default()).unwrap()), *set(1).digest());
}

/// Kills a writer that makes a checkpoint at every other batch, so that the index is caught half written too.
#[test]
fn a_writer_killed_at_any_moment_loses_nothing_that_it_reported() {
    if let Some(directory) = env::var_os("QUORATE_TEST_WRITER") {
        let mut ledger = open(Path::new(&directory));
        for index in ledger.cursor() / 4 + 1..=u64::MAX {
            ledger.apply(&completed(index)).unwrap();
            writeln!(io::stdout(), "reported {index}").unwrap();
        }
    }
    let (directory, mut memory) = (filled(1), Ledger::in_memory(&sets()).unwrap());
    for _ in 0..env::var("QUORATE_KILLS").map_or(15, |kills| kills.parse().unwrap()) {
        let mut writer = Command::new(env::current_exe().unwrap());
        writer.arg("a_writer_killed_at_any_moment").env("QUORATE_TEST_WRITER", directory.path());
        let mut writer = writer.stdout(Stdio::piped()).spawn().unwrap();
        thread::sleep(Duration::from_micros(rand::random_range(0..120_000)));
        assert_eq!(writer.try_wait().unwrap(), None, "the writer failed");
        writer.kill().unwrap();
        let output = String::from_utf8(writer.wait_with_output().unwrap().stdout).unwrap();
        let reported = output.lines().filter_map(|line| line.strip_prefix("reported ")?.parse().ok()).max();

        let ledger = if rand::random() { open(directory.path()) } else { Ledger::read(directory.path()).unwrap() };
        assert!(ledger.cursor() >= memory.cursor().max(4 * reported.unwrap_or(0)));
        (memory.cursor() / 4 + 1..=ledger.cursor() / 4)
            .for_each(|index| drop(memory.apply(&completed(index)).unwrap()));
        assert_eq!(feed(&ledger).unwrap(), feed(&memory).unwrap());
    }
}
