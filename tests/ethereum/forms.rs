//! The forms of a file, and what becomes of a bad object among good ones.

use quorate::{
    ethereum::{self, Entry},
    formats::Source,
};
use serde_json::json;

use crate::{
    beacon::{MAINNET, hex},
    ssz,
};

/// The place of each object, or the cause of its being unreadable.
fn read(bytes: impl Into<Vec<u8>>) -> Vec<Result<String, String>> {
    let entries = ethereum::read(Source::from_bytes("file", bytes.into())).unwrap();
    let describe = |Entry { place, object }| object.map(|_| place).map_err(|malformed| malformed.cause);
    entries.into_iter().map(describe).collect()
}

#[track_caller]
fn assert_unreadable(entry: &Result<String, String>, start: &str) {
    assert!(entry.as_ref().is_err_and(|cause| cause.starts_with(start)), "{entry:?}");
}

#[test]
fn a_list_under_data_or_updates_is_read_item_by_item() {
    let update = MAINNET.update_in(300);
    for field in ["data", "updates"] {
        let list = json!({field: [update, {"signature_slot": -1}, {"version": "altair", "data": update}], "count": 3});
        for text in [list.to_string(), format!("{list:#}")] {
            let [first, second, third] = &read(text)[..] else { panic!("not three entries") };
            assert_eq!(first.as_deref(), Ok("file, line 1, item 1"));
            assert_unreadable(second, "file, line 1, item 2: invalid type");
            assert_eq!(third.as_deref(), Ok("file, line 1, item 3"));
        }
    }
    assert_unreadable(&read(format!("{{\"data\": [{update},]}}"))[0], "file, line 1: it is not valid JSON");
    let bundle = json!({"bootstrap": MAINNET.bootstrap(300).0, "updates": [update], "root": hex([1; 32])});
    let entries = read(bundle.to_string());
    assert!(entries[0].is_ok() && entries[1].is_ok());
    assert_unreadable(&entries[2], "file, line 1: unknown field `root`");
}

#[test]
fn a_recorded_event_stream_is_read_without_its_other_topics() {
    let update = json!({"version": "altair", "data": MAINNET.update_in(300)});
    let stream = format!(
        ": keep-alive\n\nevent: head\ndata: {{\"slot\": \"1\"}}\n\nevent: light_client_finality_update\ndata: {update}\n\n\
         event:light_client_optimistic_update\ndata:{{\"data\n\nid: 4\ndata: {update}"
    );
    for text in [format!("\u{feff}{}", stream.replace('\n', "\r\n")), stream] {
        let [first, second, third] = &read(text)[..] else { panic!("not three entries") };
        assert_eq!(first.as_deref(), Ok("file, event 2"));
        assert_unreadable(second, "file, event 3: it is not valid JSON");
        assert_eq!(third.as_deref(), Ok("file, event 4"));
    }
}

#[test]
fn framed_ssz_keeps_the_updates_before_a_cut() {
    let frame = ssz::frame(&MAINNET.update_in(300));
    let junk = [&5u64.to_le_bytes()[..], b"fork?"].concat();
    let entries = read([&frame[..], &junk, &frame, &frame[..100]].concat());
    assert!(entries[0].is_ok() && entries[2].is_ok());
    assert_unreadable(&entries[1], "file, item 2: its 1 bytes are no SSZ");
    assert_unreadable(&entries[3], "file, item 4: the file is cut short");
}

#[test]
fn compressed_and_utf16_files_are_named_as_such() {
    for start in [&b"\x1f\x8b\x08\0\0\0\0\0\0\x03"[..], b"\xff\xfe{\0\"\0d\0a\0t\0a\0"] {
        let error = ethereum::read(Source::from_bytes("file", start)).unwrap_err();
        assert!(error.to_string().contains("unpack it if it is compressed, and save it as UTF-8"), "{error}");
    }
}

#[test]
fn an_object_past_the_limit_is_refused() {
    let mut update = MAINNET.update_in(300);
    update["comment"] = " ".repeat(1 << 20).into();
    assert_unreadable(&read(update.to_string())[0], "file, line 1: it is larger than the limit");
}
