//! The engine as a library: epochs that share keys, repeated certificates, thread pools and streams.

use std::{
    convert::Infallible,
    num::NonZeroUsize,
    sync::{Mutex, mpsc},
    thread::{self, ThreadId},
    time::Duration,
};

use quorate::{
    bls::{BackendChoice, SecretKey, Sets, ValidatorSet},
    engine::{Engine, Options, Outcome},
    protocol::{
        Certificate, Digest, Epoch, Foreign, Input, Line, Malformed, Reason, Ruling, SetDraft, SetError, Signers,
        Statement, Text, Validator, Witness,
    },
    workload::{Spec, Workload},
};

/// Turns a deadlock into a failure. No test comes near it.
const PATIENCE: Duration = Duration::from_secs(300);

const BAD_SIGNATURE: Ruling = Ruling::Because(Reason::BadSignature);

fn engine(backend: BackendChoice, threads: usize) -> Engine {
    Engine::new(Options { backend, threads: NonZeroUsize::new(threads) }).unwrap()
}

/// Sets, certificates, and the ruling that each was made to get.
fn generate(spec: Spec) -> (Sets, Vec<Certificate>, Vec<Ruling>) {
    let workload = Workload::new(spec).unwrap();
    let (certificates, rulings) = workload.samples().map(|sample| (sample.certificate, sample.ruling)).unzip();
    (workload.sets(), certificates, rulings)
}

fn small(certificates: usize) -> Spec {
    Spec { validators: 10, certificates, ..Spec::default() }
}

fn rulings(outcomes: &[Outcome]) -> Vec<Ruling> {
    outcomes.iter().map(Outcome::ruling).collect()
}

fn lines(outcomes: &[Outcome]) -> Vec<Line> {
    outcomes.iter().zip(0..).map(|(outcome, seq)| outcome.line(seq)).collect()
}

fn streamed<I: Input>(engine: &Engine, sets: &Sets, inputs: &[I]) -> Vec<Outcome> {
    let mut all = Vec::new();
    let Ok(()) = engine.verify_stream(sets, inputs.iter().map(Ok::<_, Infallible>), |outcomes| {
        all.extend(outcomes);
        Ok(())
    });
    all
}

fn indices(signers: &Signers, validators: usize) -> Vec<u64> {
    signers.resolve(validators).unwrap().iter().map(|index| index as u64).collect()
}

fn finishes<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, result) = mpsc::channel();
    thread::spawn(move || done.send(work()));
    result.recv_timeout(PATIENCE).expect("the call returns")
}

/// The same bitmap means other keys in the other epoch, and the same keys have another bitmap.
#[test]
fn one_batch_keeps_apart_two_epochs_with_the_same_keys_in_another_order() {
    let (sets, honest, mut expected) = generate(Spec { epochs: 2, ..small(60) });
    let key = |epoch, index| sets.get(Epoch(epoch)).unwrap().keys().get(index);
    assert!((0..10).all(|index| key(1, index) == key(0, (index + 1) % 10)));

    let mut batch = honest.clone();
    for certificate in &honest {
        let (epoch, turn) = if certificate.epoch == Epoch(0) { (Epoch(1), 9) } else { (Epoch(0), 1) };
        let [observers, relays] = [&certificate.observers, &certificate.relays]
            .map(|signers| Signers::Indices(indices(signers, 10).iter().map(|index| (index + turn) % 10).collect()));
        let reordered = Certificate { observers, relays, ..certificate.clone() };
        // Only if everybody observed do the other epoch's indices name the same keys in this one.
        expected.push(if indices(&certificate.observers, 10).len() == 10 { Ruling::Certified } else { BAD_SIGNATURE });
        expected.extend([BAD_SIGNATURE; 2]);
        batch.extend([
            reordered.clone(),
            Certificate { epoch, ..reordered },
            Certificate { epoch, ..certificate.clone() },
        ]);
    }
    for length in [honest.len(), batch.len()] {
        assert_eq!(rulings(&engine(BackendChoice::Auto, 2).verify(&sets, &batch[..length])), expected[..length]);
    }
}

fn validator(key: &SecretKey) -> Validator {
    Validator {
        pubkey: key.public_key().to_bytes(),
        pop: Some(key.prove_possession().to_bytes()),
        weight: 1,
        name: None,
    }
}

fn foreign_set(epoch: u64, validators: Vec<Validator>) -> SetDraft {
    let foreign = Some(Foreign { signers_observe: true, possession_checked: false, dst: None });
    SetDraft {
        chain: Text::new("test").unwrap(),
        epoch: Epoch(epoch),
        max_faulty: None,
        quorum: None,
        foreign,
        validators,
    }
}

/// A foreign certificate does not sign its epoch, so these differ in nothing but the keys that they are checked under.
#[test]
fn a_foreign_certificate_does_not_hold_in_another_epoch_of_the_same_batch() {
    let (keys, engine) = ([1, 2].map(|seed| SecretKey::from_seed(&[seed; 32])), engine(BackendChoice::Auto, 1));
    let set = |epoch: u64| engine.load_set(&foreign_set(epoch, vec![validator(&keys[epoch as usize])])).unwrap();
    let certificate = |epoch| Certificate {
        epoch: Epoch(epoch),
        statement: Statement::Foreign { message: "block".into() },
        witness: None,
        observers: Signers::Indices(vec![0]),
        relays: Signers::default(),
        signature: keys[0].sign(b"block").to_bytes(),
    };
    let outcomes = engine.verify(&Sets::new([0, 1].map(set)).unwrap(), &[0, 1, 1, 0].map(certificate));
    assert_eq!(rulings(&outcomes), [Ruling::Certified, BAD_SIGNATURE, BAD_SIGNATURE, Ruling::Certified]);
}

/// The set takes more than one batch of proofs. A foreign one may repeat a key, which makes it quick to make.
#[test]
fn a_wrong_proof_is_found_at_the_end_of_a_large_set() {
    let [usual, last] = [1, 2].map(|seed| validator(&SecretKey::from_seed(&[seed; 32])));
    let mut validators = vec![usual.clone(); 1 << 14];
    validators.push(Validator { pop: usual.pop, ..last });
    let refusal = engine(BackendChoice::Auto, 2).load_set(&foreign_set(0, validators)).unwrap_err();
    assert_eq!(refusal, SetError::WrongProof { validator: "validator 16384".into() });
}

#[test]
fn a_set_is_judged_the_same_after_an_earlier_one() {
    let [a, b, c, d] = [1, 2, 3, 4].map(|seed| validator(&SecretKey::from_seed(&[seed; 32])));
    let (engine, unproven) = (engine(BackendChoice::Auto, 1), Validator { pop: None, ..c.clone() });
    let mut earlier = foreign_set(0, vec![a.clone(), b.clone(), unproven.clone()]);
    earlier.foreign.as_mut().unwrap().possession_checked = true;
    let earlier = engine.load_set(&earlier).unwrap();
    let with_proof_of = |key: &Validator, other: &Validator| Validator { pop: other.pop, ..key.clone() };
    let no_key = Validator { pubkey: [0; 48].into(), ..a.clone() };
    let lasts = [c.clone(), with_proof_of(&a, &b), with_proof_of(&c, &a), no_key, unproven, b.clone()];
    for (at, last) in lasts.into_iter().enumerate() {
        let validators = vec![b.clone(), d.clone(), a.clone(), last];
        let draft = SetDraft { foreign: None, ..foreign_set(1, validators) };
        let parts = |set: ValidatorSet| (set.keys().to_parts().0.to_vec(), set.to_draft().validators);
        let alone = engine.load_set(&draft).map(parts);
        assert_eq!(alone.is_ok(), at == 0);
        assert_eq!(engine.load_set_after(&draft, Some(&earlier)).map(parts), alone);
    }
}

/// Copies of a certificate, each with one change to what was signed or to who signed it.
fn alterations(original: &Certificate, validators: usize) -> Vec<Certificate> {
    let (digest, text) = (Digest([7; 32]), Text::new("other").unwrap());
    macro_rules! each_field {
        ($variant:ident, $fields:expr, $($($field:tt).+ = $value:expr),*) => {
            vec![$({
                let mut fields = $fields.clone();
                fields.$($field).+ = $value;
                Statement::$variant(fields)
            }),*]
        };
    }
    let statements = match &original.statement {
        Statement::Commit(commit) => {
            each_field!(Commit, commit, view.0 = 9, index.0 = 99, task = text.clone(), plan = digest, assignee = text)
        }
        Statement::Lock(lock) => each_field!(Lock, lock, view.0 = 9, index.0 = 99, commitment = digest),
        Statement::Result(result) => each_field! {
            Result, result, commit_epoch.0 = 9, index.0 = 99, task = text, plan = digest, commitment = digest,
            digest = digest
        },
        _ => vec![Statement::Handover { next_set: digest }],
    };
    let mut altered: Vec<_> =
        statements.into_iter().map(|statement| Certificate { statement, ..original.clone() }).collect();
    if let Statement::Result(mut result) = original.statement.clone() {
        let witness = Some(Witness(digest));
        result.digest = Witness(digest).digest();
        altered.push(Certificate { witness, ..original.clone() });
        altered.push(Certificate { witness, statement: Statement::Result(result), ..original.clone() });
    }

    let roles = [&original.observers, &original.relays].map(|signers| indices(signers, validators));
    for index in 0..validators as u64 {
        for role in [Some(0), Some(1), None] {
            let mut moved = roles.clone();
            moved.iter_mut().for_each(|signers| signers.retain(|&signer| signer != index));
            role.into_iter().for_each(|role: usize| moved[role].push(index));
            if role != roles.iter().position(|signers| signers.contains(&index)) {
                let [observers, relays] = moved.map(Signers::Indices);
                altered.push(Certificate { observers, relays, ..original.clone() });
            }
        }
    }

    let mut negated = original.clone();
    negated.signature[0] ^= 0x20;
    altered.extend([negated, Certificate { epoch: Epoch(original.epoch.0 ^ 1), ..original.clone() }]);
    altered
}

#[test]
fn a_certificate_verified_before_does_not_help_an_altered_copy() {
    let (sets, originals, _) = generate(Spec { validators: 7, epochs: 2, ..small(7) });
    let warm = engine(BackendChoice::Auto, 2);
    for original in &originals {
        assert_eq!(rulings(&warm.verify(&sets, &[original])), [Ruling::Certified]);
        let altered = alterations(original, 7);
        let cold = engine(BackendChoice::Auto, 2).verify(&sets, &altered);
        assert!(cold.iter().all(|outcome| outcome.authentic().is_none()), "{:?}", lines(&cold));

        // Beside the original too, where equal signatures are looked up to skip copies.
        let batch: Vec<_> = [original].into_iter().chain(&altered).chain([original]).collect();
        let outcomes = warm.verify(&sets, &batch);
        assert_eq!(lines(&outcomes[1..=altered.len()]), lines(&cold));
        assert_eq!([outcomes[0].ruling(), outcomes[batch.len() - 1].ruling()], [Ruling::Certified; 2]);
    }
}

#[test]
fn a_certificate_verified_before_does_not_hold_under_an_altered_set() {
    let (workload, warm) = (Workload::new(small(6)).unwrap(), engine(BackendChoice::Auto, 2));
    let (draft, certificates) = (workload.drafts(|| {}).next().unwrap(), workload.certificates());
    let under = |engine: &Engine, change: fn(&mut SetDraft)| {
        let mut draft = draft.clone();
        change(&mut draft);
        engine.verify(&engine.load_set(&draft).unwrap().into(), &certificates)
    };
    let changes: [fn(&mut SetDraft); 5] = [
        |draft| draft.chain = Text::new("other").unwrap(),
        |draft| draft.max_faulty = Some(1),
        |draft| draft.quorum = Some(draft.validators.iter().map(|validator| validator.weight).sum()),
        |draft| draft.validators[9].weight += 1,
        |draft| draft.validators.swap(0, 1),
    ];
    for change in changes {
        assert_eq!(rulings(&under(&warm, |_| {})), [Ruling::Certified; 6]);
        let outcomes = under(&warm, change);
        assert_eq!(rulings(&outcomes), [BAD_SIGNATURE; 6]);
        assert_eq!(lines(&outcomes), lines(&under(&engine(BackendChoice::Auto, 1), change)));
    }
}

#[test]
fn a_hundred_old_epochs_mix_with_the_current_one() {
    let (sets, certificates, expected) = generate(Spec { validators: 13, epochs: 101, invalid: 0.02, ..small(404) });
    let (current, old): (Vec<_>, Vec<_>) = (0..certificates.len()).partition(|&at| certificates[at].epoch.0 == 100);
    let order: Vec<_> = old.iter().rev().zip(current.iter().cycle()).flat_map(|(&old, &new)| [old, new]).collect();
    assert!(expected.contains(&BAD_SIGNATURE) && order.len() > 700);

    let mixed: Vec<_> = order.iter().map(|&at| &certificates[at]).collect();
    let outcomes = engine(BackendChoice::Auto, 2).verify(&sets, &mixed);
    assert_eq!(rulings(&outcomes), order.iter().map(|&at| expected[at]).collect::<Vec<_>>());
}

#[test]
fn each_back_end_and_thread_count_gives_the_same_lines() {
    let spec = Spec { validators: 37, epochs: 2, invalid: 0.08, rivals: 0.1, relays: 0.2, absent: 0.2, ..small(40) };
    let (sets, certificates, expected) = generate(spec);
    assert!([BAD_SIGNATURE, Ruling::Certified, Reason::NoQuorum.into()].iter().all(|ruling| expected.contains(ruling)));
    let blst = engine(BackendChoice::Blst, 1);
    let alone: Vec<_> = certificates.iter().flat_map(|certificate| blst.verify(&sets, &[certificate])).collect();
    assert_eq!(rulings(&alone), expected);

    for backend in BackendChoice::available().into_iter().chain([BackendChoice::Auto]) {
        for threads in [1, 2, 5] {
            let outcomes = engine(backend, threads).verify(&sets, &certificates);
            assert_eq!(lines(&outcomes), lines(&alone), "{backend} on {threads} threads");
        }
    }
}

/// Notes which threads parse it.
struct Watched<'a>(&'a Certificate, &'a Mutex<Vec<ThreadId>>);

impl Input for Watched<'_> {
    fn parse(&self) -> Result<Certificate, Malformed> {
        self.1.lock().unwrap().push(thread::current().id());
        self.0.parse()
    }

    fn size(&self) -> usize {
        self.0.size()
    }
}

#[test]
fn a_call_from_inside_a_one_thread_pool_runs_on_one_thread() {
    for own_threads in [0, 1] {
        finishes(move || {
            let (sets, certificates, expected) = generate(Spec { invalid: 0.1, ..small(60) });
            let (engine, parsers) = (engine(BackendChoice::Auto, own_threads), Mutex::default());
            let inputs: Vec<_> = certificates.iter().map(|certificate| Watched(certificate, &parsers)).collect();
            let (caller, worker) = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
                assert_eq!(rulings(&engine.verify(&sets, &inputs)), expected);
                assert_eq!(rulings(&streamed(&engine, &sets, &inputs)), expected);
                assert_eq!(rulings(&engine.install(|| streamed(&engine, &sets, &inputs))), expected);
                let worker = engine.install(|| thread::current().id());
                assert_eq!(worker == thread::current().id(), own_threads == 0);
                (thread::current().id(), worker)
            });
            let parsers = parsers.lock().unwrap();
            let ([slice, stream, stream_in_pool], []) = parsers.as_chunks::<60>() else { panic!("{parsers:?}") };
            assert_eq!([slice, stream_in_pool], [&[worker; 60]; 2]);
            // A stream's batch may be of one certificate, which stays on the calling thread.
            assert!(stream.iter().all(|parser| [worker, caller].contains(parser)), "{stream:?}");
        });
    }
}

/// Each input is held back until the one before it has been answered, so waiting for a fuller batch would deadlock.
#[test]
fn a_slow_stream_is_answered_as_it_comes() {
    let (sets, certificates, expected) = generate(Spec { invalid: 0.3, ..small(9) });
    let (answer, answers) = mpsc::channel();
    let (mut remaining, mut seen) = (certificates.iter().enumerate().peekable(), Vec::new());
    let inputs = std::iter::from_fn(move || {
        let is_first = matches!(remaining.peek(), Some((0, _)));
        let answered = if is_first { Ok(()) } else { answers.recv_timeout(PATIENCE) };
        answered.map(|()| remaining.next().map(|(_, certificate)| certificate)).transpose()
    });
    let result = engine(BackendChoice::Auto, 1).verify_stream(&sets, inputs, |outcomes| {
        seen.extend(rulings(&outcomes));
        answer.send(()).unwrap();
        Ok(())
    });
    assert_eq!((result, seen), (Ok(()), expected));
}

#[test]
fn an_error_from_the_input_comes_after_all_that_preceded_it() {
    let (sets, certificates, expected) = generate(Spec { invalid: 0.3, ..small(12) });
    for failing in [0, 1, 11] {
        let input = |(at, certificate)| if at == failing { Err("unreadable") } else { Ok(certificate) };
        let (inputs, mut seen) = (certificates.iter().enumerate().map(input), Vec::new());
        let result = engine(BackendChoice::Auto, 2).verify_stream(&sets, inputs, |outcomes| {
            seen.extend(rulings(&outcomes));
            Ok(())
        });
        assert_eq!((result, &seen[..]), (Err("unreadable"), &expected[..failing]));
    }
}

#[test]
fn an_error_from_the_sink_ends_an_endless_stream() {
    let (sets, certificates, _) = generate(small(3));
    let ended = finishes(move || {
        let mut calls = 0;
        let result = engine(BackendChoice::Auto, 1).verify_stream(&sets, certificates.iter().cycle().map(Ok), |_| {
            calls += 1;
            if calls == 2 { Err("disk full") } else { Ok(()) }
        });
        (result, calls)
    });
    assert_eq!(ended, (Err("disk full"), 2));
}

#[test]
fn a_stream_of_several_batches_keeps_its_order() {
    let (sets, certificates, expected) = generate(Spec { invalid: 0.3, ..small(11) });
    let engine = engine(BackendChoice::Auto, 2);
    let inputs: Vec<_> = certificates.iter().cycle().take(2 * engine.batch_limit(&sets) + 1).collect();
    let expected: Vec<_> = expected.into_iter().cycle().take(inputs.len()).collect();
    assert!(rulings(&streamed(&engine, &sets, &inputs)) == expected);
    assert!(rulings(&engine.verify(&sets, &inputs)) == expected);
    assert!(streamed(&engine, &sets, &inputs[..0]).is_empty() && engine.verify(&sets, &inputs[..0]).is_empty());
}

/// A reader that gives one chunk at a time, each only after the last has been answered.
struct Chunks {
    chunks: std::vec::IntoIter<Vec<u8>>,
    answers: mpsc::Receiver<()>,
    started: bool,
}

impl std::io::Read for Chunks {
    fn read(&mut self, mut buffer: &mut [u8]) -> std::io::Result<usize> {
        if std::mem::replace(&mut self.started, true) {
            self.answers.recv_timeout(PATIENCE).expect("the last chunk is answered before the next is read");
        }
        std::io::Write::write(&mut buffer, &self.chunks.next().unwrap_or_default())
    }
}

#[test]
fn what_arrives_together_is_one_batch_and_a_trickle_crosses_no_thread() {
    use quorate::formats::{Reader, Source};
    let (sets, certificates, _) = generate(small(3));
    let line = serde_json::to_string(&certificates[0]).unwrap() + "\n";
    let sizes = [1, 8, 900, 500, 2];
    let (answer, answers) = mpsc::channel();
    let chunks = Vec::from(sizes.map(|size| line.repeat(size).into_bytes())).into_iter();
    let reader = Reader::new(Source::from_reader("pipe", Chunks { chunks, answers, started: false }));
    let mut batches = Vec::new();
    let result = engine(BackendChoice::Auto, 1).verify_arrivals(&sets, reader, |outcomes| {
        batches.push((outcomes.len(), std::thread::current().id()));
        answer.send(()).unwrap();
        Ok(())
    });
    assert!(result.is_ok());
    assert!(batches.iter().map(|(size, _)| *size).eq(sizes));
    let on_caller = batches[..4].iter().map(|(_, thread)| *thread == std::thread::current().id());
    assert!(on_caller.eq([true, true, false, false]));
}

#[test]
fn a_file_is_verified_in_full_batches_from_the_first() {
    use quorate::formats::{Reader, Source};
    let (sets, ..) = generate(small(3));
    let engine = engine(BackendChoice::Auto, 1);
    let limit = engine.batch_limit(&sets);
    let mut batches = Vec::new();
    let reader = Reader::new(Source::from_bytes("file", "{}\n".repeat(2 * limit + 5)));
    let result = engine.verify_arrivals(&sets, reader, |outcomes| {
        batches.push(outcomes.len());
        Ok(())
    });
    assert!(result.is_ok());
    assert_eq!(batches, [limit, limit, 5]);
}
