//! Properties that several fuzz targets check.

use std::{
    io::{self, Cursor, Read},
    sync::LazyLock,
};

use quorate::{
    bls::{BackendChoice, ValidatorSet},
    engine::{Engine, Options, Verified},
    formats::{Form, Reader, SetFile, Source, Writer, parse_set, write_compiled_set},
    protocol::{Certificate, Input, Malformed},
};

/// An engine on blst.
pub static ENGINE: LazyLock<Engine> =
    LazyLock::new(|| Engine::new(Options { backend: BackendChoice::Blst, threads: None }).unwrap());

/// A native `min-pk` set, and a foreign `min-sig` one with its own tag and a seat without a key.
static SETS: LazyLock<[ValidatorSet; 2]> = LazyLock::new(|| {
    let native = include_str!("../../tests/fixtures/formats-v1/set.json");
    let foreign = include_str!("../../tests/fixtures/formats-v2/set.json");
    [native, foreign].map(|json| ENGINE.load_set(&parse_set(json.as_bytes()).unwrap()).unwrap())
});

/// A pipe that gives a few bytes a read.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let step = 1 + self.0.get_ref().len() as u64 % 37;
        (&mut self.0).take(step).read(buffer)
    }
}

/// Each record, `None` if it is malformed, and whether the file could be read to its end.
fn read(source: Source) -> (Vec<Option<Certificate>>, bool) {
    let mut records = Vec::new();
    let read = Reader::new(source).try_for_each(|record| record.map(|record| records.push(record.parse().ok())));
    (records, read.is_ok())
}

/// A file reads the same whole and through a pipe, and its records survive conversion to either form.
pub fn check_certificates(file: &[u8]) {
    let whole = read(Source::from_bytes("file", file.to_vec()));
    assert_eq!(read(Source::from_reader("file", Trickle(Cursor::new(file.to_vec())))), whole);
    let (records, _) = whole;
    assert!(records.len() <= file.len());
    let unreadable = Malformed::new("unreadable");
    for form in [Form::Json, Form::Binary] {
        let mut writer = Writer::new(Vec::new(), form).unwrap();
        records.iter().for_each(|record| writer.write_record(record.as_ref().ok_or(&unreadable)).unwrap());
        assert_eq!(read(Source::from_bytes("copy", writer.finish().unwrap())), (records.clone(), true));
    }
    // Every check short of the pairing, which would slow the search a thousandfold.
    for certificate in records.into_iter().flatten() {
        for set in SETS.iter().map(ValidatorSet::membership) {
            let Ok(verified) = Verified::vouched_for(set, certificate.clone()) else { continue };
            assert_eq!(verified.signature().len(), set.scheme().signature_bytes());
            assert_eq!(verified.observers().first_shared(set.keyless()), None);
            let again = Verified::vouched_for(set, verified.certificate()).unwrap();
            assert_eq!(again.line(0), verified.line(0));
        }
    }
}

/// A set opens the same from its compiled form.
pub fn check_compiled_copy(set: &ValidatorSet) {
    let mut copy = Vec::new();
    write_compiled_set(&mut copy, set).unwrap();
    let again = SetFile::read(Source::from_bytes("copy", copy)).unwrap();
    assert!(matches!(again, SetFile::Compiled(again) if again.membership() == set.membership()));
}

/// Appends the checksum that the binary formats expect, which a fuzzer would hardly find.
pub fn seal(bytes: &[u8]) -> Vec<u8> {
    [bytes, &crc32fast::hash(bytes).to_le_bytes()].concat()
}
