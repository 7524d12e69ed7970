//! Files that were made to deceive, or that change while they are in use.

#![cfg(feature = "cli")]

mod common;

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    ops::Range,
};

use common::Scratch;
use quorate::{
    bls::{KeyTable, PublicKey, SecretKey, Sets, ValidatorSet},
    engine::{Engine, Options},
    formats::{Form, Reader, SetFile, Source, Writer, read_sets, write_compiled_set},
    protocol::{Certificate, Epoch, Foreign, Scheme, SetDraft, SetError, Validator, Verdict},
    workload::{Spec, Workload},
};

const KEYS: usize = 0;
const PROOFS: usize = 1;
const DESCRIPTION: usize = 2;

/// The field's modulus, lowest limb first.
const P: [u64; 6] = [
    0xb9feffffffffaaab,
    0x1eabfffeb153ffff,
    0x6730d2a0f6b0f624,
    0x64774b84f38512bf,
    0x4b1ba7b6434bacd7,
    0x1a0111ea397fe69a,
];

fn engine() -> Engine {
    Engine::new(Options::default()).unwrap()
}

fn workload(scheme: Scheme, seed: u64) -> Workload {
    Workload::new(Spec { validators: 4, certificates: 7, epochs: 2, scheme, seed, ..Spec::default() }).unwrap()
}

fn compile(set: &ValidatorSet) -> Vec<u8> {
    let mut file = Vec::new();
    write_compiled_set(&mut file, set).unwrap();
    file
}

fn open(file: Vec<u8>) -> Result<ValidatorSet, String> {
    match SetFile::read(Source::from_bytes("file", file)).map_err(|error| error.to_string())? {
        SetFile::Compiled(set) => Ok(set),
        SetFile::Drafts(_) => panic!("not compiled"),
    }
}

/// A compiled set with its sections changed, and its lengths and checksums mended, by `docs/formats.md`.
fn forge(file: &[u8], change: impl FnOnce(&mut [Vec<u8>; 3])) -> Vec<u8> {
    let mut rest = &file[56..];
    let mut sections = [16, 28, 40].map(|at| {
        let length = u64::from_le_bytes(*file[at..].first_chunk().unwrap());
        rest.split_off(..length as usize).unwrap().to_vec()
    });
    change(&mut sections);
    let mut table = Vec::new();
    for section in &sections {
        table.extend((section.len() as u64).to_le_bytes());
        table.extend(crc32fast::hash(section).to_le_bytes());
    }
    [&file[..16], &table, &crc32fast::hash(&table).to_le_bytes(), &sections.concat()].concat()
}

fn find(bytes: &[u8], part: &[u8]) -> Range<usize> {
    let start = bytes.windows(part.len()).position(|window| window == part).unwrap();
    start..start + part.len()
}

#[test]
fn a_thiefs_keys_cannot_take_the_digest_that_a_handover_names() {
    for scheme in Scheme::ALL {
        let [genuine, thief] = [1, 2].map(|seed| workload(scheme, seed).sets());
        let next = |sets: &Sets| sets.get(Epoch(1)).unwrap().clone();
        let stolen = next(&thief);
        let (keys, sum) = stolen.keys().to_parts();
        let forged = forge(&compile(&next(&genuine)), |sections| sections[KEYS] = [keys, &sum].concat());
        let scratch = Scratch::new();
        scratch.write("set-0.bin", compile(genuine.get(Epoch(0)).unwrap()));
        scratch.write("set-1.json", forged);
        let run = scratch.run("verify --validators set-0.bin --validators set-1.json -");
        run.fails_with("set-1.json: it is damaged: the digest that it states is not that of its keys");
    }
}

#[test]
fn nothing_that_a_compiled_set_derives_is_believed() {
    for scheme in Scheme::ALL {
        let sets = workload(scheme, 1).sets();
        let set = sets.get(Epoch(0)).unwrap();
        let file = compile(set);
        let point = KeyTable::point_bytes(scheme);
        let refusal = |change: &dyn Fn(&mut [Vec<u8>; 3])| open(forge(&file, change)).unwrap_err();
        assert_eq!(open(forge(&file, |_| {})).unwrap().membership(), set.membership());

        // A thief's key as the sum would let it sign for everybody.
        assert!(refusal(&|sections| sections[KEYS].copy_within(..point, 4 * point)).contains("sum of its keys"));
        // Compression keeps only the sign of y, so the digest does not show these two.
        assert!(refusal(&|sections| sections[KEYS][point / 2] ^= 1).contains("not a point of the curve"));
        let add_modulus = |sections: &mut [Vec<u8>; 3]| {
            let mut carry = false;
            for (limb, addend) in sections[KEYS].as_chunks_mut().0.iter_mut().zip(P) {
                let sum;
                (sum, carry) = u64::from_le_bytes(*limb).carrying_add(addend, carry);
                *limb = sum.to_le_bytes();
            }
        };
        assert!(refusal(&add_modulus).contains("not a point of the curve"));
        assert!(refusal(&|sections| sections[KEYS].fill(0)).contains("has no key"));

        // A change to the chain, epoch, thresholds, digest or weights.
        let digest = &set.membership().digest().0;
        let mut covered = 0;
        forge(&file, |sections| covered = find(&sections[DESCRIPTION], digest).end + 5);
        for at in 0..covered {
            refusal(&|sections| sections[DESCRIPTION][at] ^= 1);
        }
    }
}

#[test]
fn a_set_of_many_chunks_opens_with_the_digest_of_its_draft() {
    let keys = [1, 2, 3].map(|seed| SecretKey::from_seed(&[seed; 32]).public_key());
    let keys: Vec<_> = keys.into_iter().cycle().take(40_000).collect();
    let mut draft = workload(Scheme::MinPk, 1).drafts(|| {}).next().unwrap();
    draft.foreign = Some(Foreign { possession_checked: true, ..Foreign::default() });
    let seat = |(weight, key): (u64, &PublicKey)| Validator { pubkey: key.to_bytes(), pop: None, weight, name: None };
    draft.validators = (1..).zip(&keys).map(seat).collect();
    let engine = Engine::new(Options { threads: Some(1.try_into().unwrap()), ..Options::default() }).unwrap();
    let set = ValidatorSet::check_decoded(&draft, &keys, engine.verifier()).unwrap();
    assert_eq!(engine.install(|| open(compile(&set))).unwrap().membership(), set.membership());
}

#[test]
fn the_proofs_of_a_compiled_set_vouch_for_nothing_until_they_are_checked() {
    let engine = engine();
    let draft = workload(Scheme::MinPk, 1).drafts(|| {}).next().unwrap();
    let file = compile(&engine.load_set(&draft).unwrap());
    let forged = forge(&file, |sections| sections[PROOFS].rotate_left(96));
    Scratch::new().pipe("convert - --to checked.bin", &forged).fails_with("(`pop`) is wrong");
    let earlier = open(forged).unwrap();
    let later = SetDraft { epoch: Epoch(1), ..earlier.to_draft() };
    assert!(matches!(engine.load_set_after(&later, Some(&earlier)), Err(SetError::WrongProof { .. })));
}

#[test]
fn a_compiled_set_is_checked_in_full_before_it_is_pinned_or_if_it_is_named_json() {
    let scratch = Scratch::new();
    scratch.run("generate --to . --validators 4 --certificates 3").exits(0);
    // Under another name the generated certificates are invalid, so a run that takes the set exits with 1.
    scratch.write("set-0.json", scratch.text("set-0.json").replace("generated", "real"));
    scratch.run("convert set-0.json --to sound.bin").exits(0);
    let sound = scratch.read("sound.bin");
    scratch.write("bare.bin", forge(&sound, |sections| sections[PROOFS].clear()));
    scratch.write("gap.bin", forge(&sound, |sections| sections[PROOFS][96..192].fill(0)));
    scratch.write("wrong.bin", forge(&sound, |sections| sections[PROOFS].rotate_left(96)));
    fs::copy(common::fixture("validator-v1/keystore.json"), scratch.path("keystore.json")).unwrap();
    scratch.write("password", "test");
    let init = "sign init --records v --keystore keystore.json --password-file password";
    let verify = "verify --state state certificates.jsonl";
    for set in ["bare.bin", "gap.bin", "wrong.bin"] {
        for command in [init, verify, "serve --state state --listen 127.0.0.1:0"] {
            scratch.run(&format!("{command} --validators {set}")).fails_with("cannot be a first set");
        }
        scratch.write("disguised.json", scratch.read(set));
        scratch.run("verify --validators disguised.json certificates.jsonl").fails_with("`pop`");
    }
    for (set, is_told) in [("bare.bin", true), ("gap.bin", true), ("sound.bin", false)] {
        let run = scratch.run(&format!("verify --validators {set} certificates.jsonl")).exits(1);
        assert_eq!(run.stderr.contains("lacks proofs of possession"), is_told, "{run:?}");
    }

    // The refusals have pinned nothing, and a ledger that has its first set does not check it again.
    scratch.run(&format!("{init} --validators sound.bin")).exits(0);
    scratch.run(&format!("{verify} --validators sound.bin")).exits(1);
    scratch.run(&format!("{verify} --validators bare.bin")).exits(1);
}

#[test]
fn a_state_directory_holds_no_foreign_set() {
    let scratch = Scratch::new();
    scratch.run("generate --to . --validators 4 --certificates 3 --binary").exits(0);
    scratch.run("verify --state state --validators set-0.bin certificates.bin").exits(0);
    let stored = fs::read_dir(scratch.path("state/validator-sets")).unwrap().next().unwrap().unwrap().path();
    let foreign = forge(&fs::read(&stored).unwrap(), |sections| {
        // The chain's name, the epoch, and then whether the set is foreign.
        let flag = find(&sections[DESCRIPTION], b"generated").end + 1;
        sections[DESCRIPTION].splice(flag..=flag, [1, 1, 1]);
    });
    assert!(open(foreign.clone()).unwrap().membership().foreign().is_some());
    fs::write(stored, foreign).unwrap();
    scratch.run("verify --state state --validators set-0.bin certificates.bin").fails_with("not the set that its name");
}

#[test]
fn copying_over_a_compiled_set_does_not_change_the_keys_in_use() {
    // Larger than a file that is read at once when it is opened.
    let spec = Spec { validators: 3000, certificates: 3, ..Spec::default() };
    let workload = Workload::new(spec).unwrap();
    let file = compile(workload.sets().get(Epoch(0)).unwrap());
    let scratch = Scratch::new();
    scratch.write("set.bin", &file);
    let engine = engine();
    let sets = read_sets([scratch.path("set.bin")], engine.set_loader()).unwrap();
    scratch.write("set.bin", forge(&file, |sections| sections[KEYS].rotate_left(96)));
    for outcome in engine.verify(&sets, &workload.certificates()) {
        assert_eq!(outcome.ruling().verdict(), Verdict::Certified);
    }
}

/// A folder with `set.bin`, and many certificates in `long`.
fn long_file(form: Form, copies: usize) -> Scratch {
    let workload = Workload::new(Spec { validators: 4, certificates: 1, ..Spec::default() }).unwrap();
    // No set is held for this epoch, so the verdicts take no arithmetic.
    let certificate = Certificate { epoch: Epoch(9), ..workload.certificates().remove(0) };
    let mut writer = Writer::new(Vec::new(), form).unwrap();
    (0..copies).for_each(|_| writer.write(&certificate).unwrap());
    let scratch = Scratch::new();
    scratch.write("long", writer.finish().unwrap());
    scratch.write("set.bin", compile(workload.sets().get(Epoch(0)).unwrap()));
    scratch
}

/// From a file's length to how much of it is kept.
type Cut = fn(u64) -> u64;

fn cut(scratch: &Scratch, keep: Cut) {
    let file = File::options().write(true).open(scratch.path("long")).unwrap();
    file.set_len(keep(file.metadata().unwrap().len())).unwrap();
}

#[test]
fn a_file_cut_short_under_the_command_ends_the_run_with_its_name() {
    let cuts: [(Form, Cut); 3] = [(Form::Binary, |_| 0), (Form::Json, |all| all / 2), (Form::Json, |all| all - 9)];
    for (form, keep) in cuts {
        let scratch = long_file(form, 50_000);
        let mut child = scratch.command("verify --json --stateless --validators set.bin long").spawn().unwrap();
        // The command stops when the pipe is full, far from the end of its input.
        let mut lines = BufReader::new(child.stdout.take().unwrap());
        lines.read_line(&mut String::new()).unwrap();
        cut(&scratch, keep);
        lines.read_to_end(&mut Vec::new()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("long: it was cut short"), "{output:?}");
    }
}

#[test]
fn a_file_cut_short_under_the_library_is_an_error_with_its_name() {
    for form in [Form::Binary, Form::Json] {
        let scratch = long_file(form, 10_000);
        let [streamed, whole] = [(); 2].map(|()| Source::open(scratch.path("long")).unwrap());
        cut(&scratch, |all| all / 2);
        let errors = [Reader::new(streamed).find_map(Result::err).unwrap(), whole.into_bytes(usize::MAX).unwrap_err()];
        for error in errors {
            assert!(error.to_string().ends_with("long: it was cut short while it was being read"), "{error}");
        }
    }
}
