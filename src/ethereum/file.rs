//! Finds the light-client objects in a file: JSON, a saved event stream, or SSZ.

use std::{collections::BTreeMap, io, num::NonZero};

use bytes::{Buf, Bytes};
use rayon::prelude::*;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::value::RawValue;
use sse_core::{SseDecoder, SseEvent};

use super::{Object, json, ssz};
use crate::{
    formats::{FileError, FormatError, Reader, Record, Source, strip_bom},
    protocol::{
        Malformed,
        limits::{MAX_LIGHT_CLIENT_FILE_BYTES, MAX_LIGHT_CLIENT_OBJECT_BYTES},
    },
};

/// One object of a file.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its file, and its line, item or event there.
    pub place: String,
    /// The object, or why it is unreadable. The cause names the place.
    pub object: Result<Object, Malformed>,
}

impl Entry {
    fn new(place: String, object: Result<Object, Malformed>) -> Self {
        let object = object.map_err(|cause| Malformed::new(format_args!("{place}: {cause}")));
        Self { place, object }
    }
}

/// Every object in `source`, whose first bytes tell its form. An unreadable object does not affect the others.
pub fn read(source: Source) -> Result<Vec<Entry>, FileError> {
    let name = source.name().to_owned();
    let bytes = source.into_bytes(MAX_LIGHT_CLIENT_FILE_BYTES)?;
    if is_binary(&bytes) {
        read_ssz(&name, &bytes)
    } else if is_event_stream(&bytes) {
        Ok(read_events(&name, &bytes))
    } else {
        read_json(&name, bytes)
    }
}

/// SSZ starts with a slot, an offset or a length, whose high bytes are zero.
fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(size_of::<u64>()).any(|byte| *byte == 0)
}

fn is_event_stream(bytes: &[u8]) -> bool {
    let text = strip_bom(bytes).trim_ascii_start();
    ["event:", "data:", "id:", "retry:", ":"].iter().any(|field| text.starts_with(field.as_bytes()))
}

fn unreadable(name: &str, cause: &str) -> FileError {
    FormatError::Io(io::Error::new(io::ErrorKind::InvalidData, cause)).in_file(name)
}

fn read_ssz(name: &str, bytes: &[u8]) -> Result<Vec<Entry>, FileError> {
    if let Ok(object) = Object::from_ssz(bytes) {
        return Ok(vec![Entry::new(name.into(), Ok(object))]);
    }
    let Some(objects) = ssz::decode_list(bytes) else {
        let cause = "it is neither UTF-8 text nor a whole SSZ bootstrap or update from Altair to Gloas; unpack it if \
                     it is compressed, and save it as UTF-8 if it is text";
        return Err(unreadable(name, cause));
    };
    Ok((1..).zip(objects).map(|(number, object)| Entry::new(format!("{name}, item {number}"), object)).collect())
}

/// Reads the server-sent events of `/eth/v1/events`, and skips those of other topics.
fn read_events(name: &str, bytes: &[u8]) -> Vec<Entry> {
    let mut decoder = SseDecoder::with_limit(const { NonZero::new(MAX_LIGHT_CLIENT_OBJECT_BYTES).unwrap() });
    // A recording may stop before the empty line that ends its last event, which the decoder would then drop.
    let mut stream = Buf::chain(bytes, &b"\n\n"[..]);
    let mut entries = Vec::new();
    let mut number = 0;
    while let Some(event) = decoder.next(&mut stream) {
        let message = match event {
            Ok(SseEvent::Retry(_)) => continue,
            Ok(SseEvent::Message(message)) => Ok(message),
            Err(too_large) => Err(Malformed::new(too_large)),
        };
        number += 1;
        let place = format!("{name}, event {number}");
        match message {
            // `message` is the name of an event that has none.
            Ok(message) if message.event != "message" && !message.event.contains("light_client") => {}
            Ok(message) => entries.push(Entry::new(place, Object::from_json(message.data.as_bytes()))),
            Err(cause) => entries.push(Entry::new(place, Err(cause))),
        }
    }
    entries
}

fn read_json(name: &str, bytes: Bytes) -> Result<Vec<Entry>, FileError> {
    let records = match Reader::new(Source::from_bytes(name, bytes)).collect::<Result<Vec<_>, _>>() {
        Err(FileError { cause: FormatError::SetForCertificates, .. }) => {
            return Err(unreadable(name, "it holds a validator set, not light-client data"));
        }
        records => records?,
    };
    Ok(records.par_iter().flat_map_iter(read_record).collect())
}

/// The fields under which tools save a list of objects.
#[derive(Deserialize)]
struct ListJson<'a> {
    #[serde(borrow)]
    data: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    updates: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    bootstrap: Option<&'a RawValue>,
}

fn read_record(record: &Record) -> Vec<Entry> {
    let place = record.place();
    let text = record.json().unwrap_or_default();
    match serde_json::from_slice::<ListJson>(&text) {
        Ok(list) if list.data.is_some() || list.updates.is_some() => {
            let mut entries = read_list(&place, list);
            if let Err(cause) = check_beside_list(&text) {
                entries.push(Entry::new(place, Err(cause)));
            }
            entries
        }
        // Read as one object, a list would be blamed for being a list before its real fault is reached.
        Err(error)
            if !error.is_data()
                && let Err(cause) = record.deserialize::<IgnoredAny>() =>
        {
            vec![Entry { place, object: Err(cause) }]
        }
        _ => vec![Entry { place, object: Object::from_record(record) }],
    }
}

fn read_list(place: &str, list: ListJson) -> Vec<Entry> {
    let read = |place, item: &RawValue| Entry::new(place, Object::from_json(item.get().as_bytes()));
    let items: Vec<_> = list.data.into_iter().chain(list.updates).flatten().collect();
    let mut entries = Vec::from_iter(list.bootstrap.map(|item| read(format!("{place}, bootstrap"), item)));
    entries.par_extend(items.par_iter().enumerate().map(|(at, item)| read(format!("{place}, item {}", at + 1), item)));
    entries
}

/// Nothing proves the fields beside a list, so they may only be labels.
fn check_beside_list(text: &[u8]) -> Result<(), Malformed> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(text).map_err(Malformed::new)?;
    for (name, value) in fields {
        if !matches!(name.as_str(), "data" | "updates" | "bootstrap") {
            json::check_label(&name, &json::parse(value.get().as_bytes())?)?;
        }
    }
    Ok(())
}
