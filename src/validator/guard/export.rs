//! The export: one validator's lock and result records on their way across a handover, as one JSON object.
//!
//! It is written and read a record at a time, so neither side holds the file in memory.

use std::{
    cell::Cell,
    fmt,
    io::{self, BufRead, BufReader, Read, Write},
};

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Map, Value};

use crate::{
    formats::{Hex, Integer, strip_bom},
    protocol::{Certificate, Digest, Epoch, Escaped, Hasher, SignatureBytes, limits::MAX_EXPORT_RECORD_BYTES},
};

const VERSION: u64 = 2;

/// Bytes that may come before, between or after the records, and the most fields that they may hold.
const ENVELOPE_BYTES: usize = 1 << 20;
const ENVELOPE_FIELDS: usize = 32;

/// Which records an export holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// What the validator signed in the epoch.
    #[default]
    Epoch,
    /// All that bound it at the end of the epoch, adopted records included. It grows with the chain's history.
    History,
}

/// An export in memory. [`Guard::write_export`](super::Guard::write_export) and
/// [`Inheritance::read`](super::Inheritance::read) do without one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Export {
    #[serde(flatten)]
    pub(super) envelope: Envelope,
    pub(super) records: Vec<Backed>,
}

/// All of an export but its records.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Envelope {
    records_version: Integer,
    epoch: Integer,
    next_set: Digest,
    validator: Integer,
    /// Format 1 has none, and always holds the history.
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<Scope>,
    pub signature: Hex<SignatureBytes>,
}

/// Whose export it is, and of what.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    pub epoch: Epoch,
    pub next_set: Digest,
    pub validator: u64,
    pub scope: Scope,
}

/// The record of a lock on a strong commit, or of a result for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Backed {
    pub commit: Certificate,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Observation>,
}

/// A result's digest, and the strong lock that made its commitment final.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Observation {
    pub digest: Digest,
    pub lock: Certificate,
}

/// Why an export does not count. It is set aside whole: taking it without one of its records could lose a record that
/// an honest validator signed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
#[non_exhaustive]
pub enum ExportError {
    #[error("not an export of signing records: {}", Escaped(.cause))]
    Malformed { cause: String },
    #[error("the export has format version {found}, and this release reads up to {VERSION}: upgrade quorate")]
    FutureVersion { found: u64 },
    #[error(
        "the export is for the handover of epoch {epoch} to set {next_set}, not a final one of epoch {expected} or before"
    )]
    OtherHandover { epoch: Epoch, next_set: Digest, expected: Epoch },
    #[error("the export is not signed by validator {validator}, whose name it bears")]
    Signature { validator: u64 },
    #[error("record {record} is of epoch {epoch}, which is after the export's or whose set the ledger does not trust")]
    UnknownEpoch { record: usize, epoch: Epoch },
    #[error("record {record} lacks its strong commit or, for a result, the strong lock of that commit")]
    Unbacked { record: usize },
    #[error("{cause}")]
    Io { cause: String },
}

fn malformed(cause: impl ToString) -> ExportError {
    ExportError::Malformed { cause: cause.to_string().chars().take(300).collect() }
}

/// The bytes that the validator signs. The certificates speak for themselves, so only ids and digests go in.
pub(super) struct Message(Hasher);

impl Message {
    fn new(set: &Digest, origin: &Origin) -> Self {
        let hasher = Hasher::new("export").digest(set).digest(&origin.next_set).int(origin.validator);
        Self(hasher.int(u64::from(origin.scope == Scope::History)))
    }

    /// Adds a record, by the statement id of its commit and, for a result, its digest.
    pub fn add(&mut self, commit: &Digest, digest: Option<&Digest>) {
        let hasher = self.0.clone().digest(commit);
        self.0 = match digest {
            None => hasher.int(0),
            Some(digest) => hasher.int(1).digest(digest),
        };
    }

    pub fn finish(self) -> Digest {
        self.0.finish()
    }
}

impl Envelope {
    /// What it says, if it is of a format that this release reads.
    pub fn origin(&self) -> Result<Origin, ExportError> {
        let scope = match (self.records_version.0, self.scope) {
            (1, None) => Scope::History,
            (VERSION, Some(scope)) => scope,
            (found, _) if found > VERSION => return Err(ExportError::FutureVersion { found }),
            (0, _) => return Err(malformed("there is no format version 0")),
            _ => return Err(malformed("`scope` belongs in format 2, and only there")),
        };
        Ok(Origin { epoch: Epoch(self.epoch.0), next_set: self.next_set, validator: self.validator.0, scope })
    }

    /// The start of the message that its signature must be of.
    pub fn message(&self, set: &Digest, origin: &Origin, records: usize) -> Message {
        if self.records_version.0 > 1 {
            return Message::new(set, origin);
        }
        Message(Hasher::new("records").digest(set).digest(&origin.next_set).int(origin.validator).int(records as u64))
    }
}

/// Writes an export as its records come. The signature goes last, so a file that was cut short counts for nothing.
pub(crate) struct ExportWriter<W> {
    out: W,
    message: Message,
    records: usize,
}

impl<W: Write> ExportWriter<W> {
    /// `set` is the digest of the set that hands over.
    pub fn start(mut out: W, set: &Digest, origin: &Origin) -> io::Result<Self> {
        let Origin { epoch, next_set, validator, scope } = origin;
        write!(out, r#"{{"records_version":{VERSION},"epoch":{epoch},"next_set":"{next_set}","#)?;
        write!(out, r#""validator":{validator},"scope":{},"records":["#, serde_json::to_string(scope)?)?;
        Ok(Self { out, message: Message::new(set, origin), records: 0 })
    }

    /// `commit` is the statement id of the record's commit.
    pub fn add(&mut self, commit: &Digest, record: &Backed) -> io::Result<()> {
        if self.records > 0 {
            self.out.write_all(b",")?;
        }
        self.records += 1;
        self.message.add(commit, record.result.as_ref().map(|result| &result.digest));
        Ok(serde_json::to_writer(&mut self.out, record)?)
    }

    /// Signs it, and gives the number of records.
    pub fn finish(mut self, sign: impl FnOnce(&[u8]) -> SignatureBytes) -> io::Result<usize> {
        let signature = Hex(sign(&self.message.finish().0));
        writeln!(self.out, r#"],"signature":{}}}"#, serde_json::to_string(&signature)?)?;
        self.out.flush()?;
        Ok(self.records)
    }
}

/// Fails once more than its allowance has been read, so that no one value can fill the memory.
struct Rationed<'a, R> {
    source: R,
    allowance: &'a Cell<usize>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let Some(left) = self.allowance.get().checked_sub(count) else {
            let cause =
                format!("a field is too long, or a record is past the limit of {MAX_EXPORT_RECORD_BYTES} bytes");
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        };
        self.allowance.set(left);
        Ok(count)
    }
}

/// Visits the object, whose fields may be in any order, and then its array of records.
struct Reading<'a> {
    allowance: &'a Cell<usize>,
    each: &'a mut dyn FnMut(Backed) -> Result<(), ExportError>,
    /// The envelope's fields so far.
    fields: Map<String, Value>,
    /// Why `each` stopped the reading.
    flaw: Option<ExportError>,
}

struct Object<'r, 'a>(&'r mut Reading<'a>);
struct Records<'r, 'a>(&'r mut Reading<'a>);

impl<'de> de::Visitor<'de> for Object<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let mut has_records = false;
        while let Some(name) = object.next_key::<String>()? {
            let repeated = if name == "records" {
                object.next_value_seed(Records(self.0))?;
                std::mem::replace(&mut has_records, true)
            } else {
                self.0.fields.insert(name, object.next_value()?).is_some()
            };
            if repeated || self.0.fields.len() > ENVELOPE_FIELDS {
                return Err(de::Error::custom("it repeats a field, or has too many"));
            }
        }
        if has_records { Ok(()) } else { Err(de::Error::missing_field("records")) }
    }
}

impl<'de> de::DeserializeSeed<'de> for Records<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> de::Visitor<'de> for Records<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of records")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        loop {
            self.0.allowance.set(MAX_EXPORT_RECORD_BYTES);
            let Some(record) = array.next_element()? else { break };
            if let Err(flaw) = (self.0.each)(record) {
                self.0.flaw = Some(flaw);
                return Err(de::Error::custom("a record is refused"));
            }
        }
        self.0.allowance.set(ENVELOPE_BYTES);
        Ok(())
    }
}

fn parse(mut source: BufReader<impl Read>, reading: &mut Reading) -> serde_json::Result<()> {
    let start = source.fill_buf().map_err(serde_json::Error::io)?;
    let byte_order_mark = start.len() - strip_bom(start).len();
    source.consume(byte_order_mark);
    let mut parser = serde_json::Deserializer::from_reader(source);
    parser.deserialize_map(Object(reading))?;
    parser.end()
}

/// Reads an export of any format so far, and hands each record to `each`. Nothing in it has been checked.
pub(super) fn read(
    source: impl Read,
    mut each: impl FnMut(Backed) -> Result<(), ExportError>,
) -> Result<Envelope, ExportError> {
    let allowance = &Cell::new(ENVELOPE_BYTES);
    let mut reading = Reading { allowance, each: &mut each, fields: Map::new(), flaw: None };
    let parsed = parse(BufReader::new(Rationed { source, allowance }), &mut reading);

    // A later release's format is told from a broken file, whatever else is in it.
    if let Some(Ok(Integer(found))) = reading.fields.get("records_version").map(Integer::deserialize)
        && found > VERSION
    {
        return Err(ExportError::FutureVersion { found });
    }
    if let Some(flaw) = reading.flaw {
        return Err(flaw);
    }
    parsed
        .map_err(|error| if error.is_io() { ExportError::Io { cause: error.to_string() } } else { malformed(error) })?;
    let envelope: Envelope = serde_json::from_value(Value::Object(reading.fields)).map_err(malformed)?;
    envelope.origin()?;
    Ok(envelope)
}

impl Export {
    /// Reads an export, and tells a later release's format from a broken file.
    pub fn from_json(json: &[u8]) -> Result<Self, ExportError> {
        let mut records = Vec::new();
        let envelope = read(json, |record| {
            records.push(record);
            Ok(())
        })?;
        Ok(Self { envelope, records })
    }

    /// The epoch that was handed over.
    pub fn epoch(&self) -> Epoch {
        Epoch(self.envelope.epoch.0)
    }

    /// The number of lock and result records.
    pub fn records(&self) -> usize {
        self.records.len()
    }
}
