use std::io::{self, Read};

use bytes::Bytes;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::protocol::{
    Certificate, Input, Signers,
    limits::{MAX_FOREIGN_MESSAGE_BYTES, MAX_RECORD_BYTES, MAX_VALIDATORS},
};

const ARCHIVE: &[u8] = include_bytes!("../../tests/fixtures/formats-v1/certificates.bin");
const LINES: &str = include_str!("../../tests/fixtures/formats-v1/certificates.jsonl");
const COMPILED: &[u8] = include_bytes!("../../tests/fixtures/formats-v1/set.bin");

/// Each record, `None` if it is malformed, and the error that ended the file.
type Reading = (Vec<Option<Certificate>>, Option<String>);

fn read_source(source: Source) -> Reading {
    let mut records = Vec::new();
    let read = Reader::new(source).try_for_each(|record| record.map(|record| records.push(record.parse().ok())));
    (records, read.err().map(|error| error.to_string()))
}

fn read(bytes: impl AsRef<[u8]>) -> Reading {
    read_source(Source::from_bytes("file", bytes.as_ref().to_vec()))
}

/// A pipe that gives at most this many bytes a read.
struct Trickle(io::Cursor<Vec<u8>>, u64);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(self.1).read(buffer)
    }
}

fn trickle(bytes: impl AsRef<[u8]>, step: u64) -> Reading {
    read_source(Source::from_reader("file", Trickle(io::Cursor::new(bytes.as_ref().to_vec()), step)))
}

fn line(number: usize) -> &'static str {
    LINES.lines().nth(number).unwrap()
}

fn good() -> Option<Certificate> {
    Some(parse_certificate(line(0).as_bytes()).unwrap())
}

/// The first certificate with one field set.
fn with(name: &str, value: Value) -> Result<Certificate, String> {
    let mut object: Value = line(0).parse().unwrap();
    object[name] = value;
    parse_certificate(object.to_string().as_bytes()).map_err(|malformed| malformed.cause)
}

#[test]
fn the_archive_holds_what_the_json_holds() {
    assert_eq!(read(ARCHIVE), read(LINES));
    for certificate in read(LINES).0.into_iter().flatten() {
        assert_eq!(serde_json::from_value::<Certificate>(json!(certificate)).unwrap(), certificate);
        assert_eq!(postcard::from_bytes(&postcard::to_stdvec(&certificate).unwrap()), Ok(certificate));
    }
}

#[test]
fn one_damaged_byte_costs_at_most_its_own_record() {
    let (clean, _) = read(ARCHIVE);
    for at in 0..ARCHIVE.len() {
        let mut damaged = ARCHIVE.to_vec();
        damaged[at] ^= 0x10;
        let (records, error) = read(&damaged);
        // The header and the end have no record to blame.
        assert_eq!(error.is_some(), !(16..ARCHIVE.len() - 16).contains(&at), "byte {at}");
        if error.is_none() {
            let changed: Vec<_> = records.iter().zip(&clean).filter(|(found, clean)| found != clean).collect();
            assert!(records.len() == clean.len() && matches!(changed[..], [] | [(None, _)]), "byte {at}");
        }
    }
}

#[test]
fn records_after_a_ruined_stretch_keep_their_places() {
    let mut damaged = ARCHIVE.to_vec();
    damaged[300..1000].fill(0);
    let ((records, error), (clean, _)) = (read(&damaged), read(ARCHIVE));
    assert_eq!((records.len(), error), (clean.len(), None));
    assert_eq!((&records[0], &records[2], &records[6..]), (&clean[0], &None, &clean[6..]));
    assert_eq!(trickle(&damaged, 7).0, records);
}

#[test]
fn an_archive_that_lost_its_end_or_a_record_is_an_error() {
    for length in 1..ARCHIVE.len() {
        assert!(read(&ARCHIVE[..length]).1.unwrap().contains("cut short"), "{length} bytes");
    }
    let first_ends = 32 + u32::from_le_bytes(ARCHIVE.as_chunks().0[6]) as usize;
    let without_first = [&ARCHIVE[..16], &ARCHIVE[first_ends..]].concat();
    assert!(read(without_first).1.unwrap().contains("record 1 is missing"));
    assert!(read([ARCHIVE, b"more"].concat()).1.unwrap().contains("follow the end"));
    assert!(read([&ARCHIVE[..first_ends], ARCHIVE].concat()).1.is_some());
}

#[test]
fn a_declared_length_is_not_believed() {
    for (length, message) in [(MAX_RECORD_BYTES as u32, "cut short"), (u32::MAX - 1, "limit")] {
        let frame = header::seal([&[0; 8][..], &length.to_le_bytes()].concat());
        assert!(read([&ARCHIVE[..16], &frame].concat()).1.unwrap().contains(message));
    }
}

#[test]
fn any_damage_to_a_compiled_set_is_found() {
    let open = |bytes: Bytes| SetFile::read(Source::from_bytes("file", bytes));
    for at in 0..COMPILED.len() {
        let mut damaged = COMPILED.to_vec();
        damaged[at] ^= 1;
        assert!(open(damaged.into()).is_err() && open(COMPILED[..at].into()).is_err(), "byte {at}");
    }
    assert!(open([COMPILED, &[0]].concat().into()).is_err());
    let unaligned = Bytes::from([&[0], COMPILED].concat()).slice(1..);
    assert!(matches!(open(unaligned), Ok(SetFile::Compiled(set)) if set.keys().len() == 7));
    assert!(parse_set(COMPILED).is_err(), "the reader for the network takes no compiled set");
}

#[test]
fn a_bad_line_is_one_record_and_spares_its_neighbours() {
    let first = line(0);
    let trailing = format!("{first} and more");
    let cuts = (1..first.len()).map(|length| &first[..length]);
    for bad in cuts.chain(["garbage", "null", "[1, 2]", "]", "}", "\"", "{\"a\\", "{{[[", ",", "\u{1b}", &trailing]) {
        for text in [format!("{bad}\n{first}\n{bad}\n{first}\n"), format!(" {bad}\r\n {first}\r\n {bad}\r\n {first}")] {
            assert_eq!(read(&text), (vec![None, good(), None, good()], None), "{text}");
        }
    }
}

#[test]
fn bad_lines_in_a_row_are_counted_one_by_one() {
    let text = ["{\"kind\": \"com", "42", "\"text\"", "[]", "{\"a\": [", "}", line(0)].join("\n");
    assert_eq!(read(text).0, [vec![None; 6], vec![good()]].concat());
}

#[test]
fn a_bad_element_spares_the_rest_of_its_array() {
    let pretty = format!("{:#}", line(0).parse::<Value>().unwrap());
    let broken = pretty.replace("\"agent\"", "\"agent");
    let expected = (vec![good(), None, None, None, good()], None);
    assert_eq!(read(format!("[{pretty}, 5, \"],\", [{{}}], {pretty}]")), expected);
    assert_eq!(read(format!("[\n{pretty},\n5,\n{broken},\nnull,\n{pretty}\n]")), expected);
    assert_eq!(read(format!("[{pretty},")).1.unwrap(), "file: it is cut short at record 2; copy or fetch it again");
}

#[test]
fn a_record_is_named_by_the_line_that_it_starts_on() {
    let text = "\u{feff}\r\n{\n  \"a\": 1\n}\n\n{} {}\n{\"b\n{}";
    let places: Vec<_> = Reader::new(Source::from_bytes("f", text)).map(|record| record.unwrap().place()).collect();
    assert_eq!(places, ["f, line 2", "f, line 6", "f, line 6", "f, line 7", "f, line 8"]);
}

#[test]
fn an_overlong_record_is_dropped_as_it_comes() {
    let long = format!("{}\n{{\"kind\": \"{}\"}}\n{}", line(0), "x".repeat(MAX_RECORD_BYTES + 500_000), line(0));
    assert_eq!(trickle(&long, 1 << 16), (vec![good(), None, good()], None));
    assert_eq!(read(&long), (vec![good(), None, good()], None));
}

#[test]
fn only_the_fields_of_its_kind_count() {
    for name in ["digest", "witness", "message", "signers", "validators", "note"] {
        assert_eq!(with(name, json!({"any": ["thing"]})).ok(), good(), "{name}");
    }
    let nested = line(0).replacen('{', &format!("{{\"note\": {}{},", "[".repeat(100_000), "]".repeat(100_000)), 1);
    assert_eq!(read(nested).0, [good()]);
    assert!(parse_certificate(line(0).replacen('{', "{\"vi\\u0065w\": 0,", 1).as_bytes()).is_err());
}

#[test]
fn a_fault_names_its_field_in_few_words() {
    for value in [json!(-1), json!(1.0), json!("+1"), json!("0x1"), json!(""), json!("18446744073709551616")] {
        assert!(with("view", value).unwrap_err().starts_with("`view`: invalid"));
    }
    assert!(with("plan", json!("0x00")).unwrap_err().starts_with("`plan`: expected 32 bytes"));
    assert!(with("plan", json!(format!("0x0x{}", "00".repeat(32)))).is_err());
    assert!(with("relays", json!([1, 2.0])).unwrap_err().starts_with("`relays`: invalid type"));
    assert!(with("observers", json!("0xz1")).unwrap_err().starts_with("`observers`: expected hex digits"));
    assert_eq!(with("kind", json!({"commit": null})).ok(), None);
    assert!(with("index", json!("é".repeat(100_000))).unwrap_err().len() < 500);
}

#[test]
fn lists_and_messages_stop_at_their_limits() {
    let listed = line(0).replace("\"observers\"", &format!("\"observers\":[0{}],\"was\"", ",0".repeat(MAX_VALIDATORS)));
    assert!(parse_certificate(listed.as_bytes()).unwrap_err().cause.contains("more signers than the limit"));
    let foreign =
        |bytes| line(8).replace("\"message\":\"0x", &format!("\"message\":\"{}\",\"was\":\"", "00".repeat(bytes)));
    assert!(parse_certificate(foreign(MAX_FOREIGN_MESSAGE_BYTES).as_bytes()).is_ok());
    assert!(parse_certificate(foreign(MAX_FOREIGN_MESSAGE_BYTES + 1).as_bytes()).is_err());
}

#[test]
fn only_a_list_in_a_field_of_signers_is_read_as_signers() {
    assert_eq!(with("assignee", json!("[1, 2]")).map(|found| json!(found)["assignee"].clone()), Ok(json!("[1, 2]")));
    for decoy in [json!([5, 6]), json!({"observers": [5], "relays": [6]}), json!("\"observers\":[5]")] {
        assert_eq!(with("a", decoy).ok(), good());
    }
    assert!(with("observers", json!([[1, 2]])).is_err() && with("observers", json!("[1]")).is_err());
}

proptest! {
    #[test]
    fn a_list_of_signers_is_read_as_the_json_parser_reads_it(
        items in prop::collection::vec(
            prop::sample::select(vec![
                "0", "7", "10", " 4096", "\r\n\t5 ", "9999999999999999999", "18446744073709551615",
                "18446744073709551616", "07", "", "1 2", "-1", "1.0", "1e2", "\u{c}1", "[1]", "1]",
            ]),
            0..4,
        ),
    ) {
        let list = format!("[{}]", items.join(","));
        let text = line(0).replace("\"observers\"", &format!("\"observers\":{list},\"was\""));
        let found = parse_certificate(text.as_bytes()).ok().map(|certificate| certificate.observers);
        prop_assert_eq!(found, serde_json::from_str(&list).ok().map(Signers::Indices));
    }

    #[test]
    fn where_chunks_end_makes_no_difference(
        parts in prop::collection::vec(
            prop::sample::select(vec!["{", "}", "[", "]", "\"", "\\", ",", ":", "\n", " ", "1", "\u{feff}", line(0)]),
            0..40,
        ),
        step in 1..20u64,
    ) {
        prop_assert_eq!(trickle(parts.concat(), step), read(parts.concat()));
    }
}
