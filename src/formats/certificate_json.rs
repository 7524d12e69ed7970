//! One certificate as a JSON object.

use std::{fmt, io, mem};

use serde::{Deserialize, Deserializer, Serializer, de, ser::SerializeMap};
use serde_json::value::RawValue;

use super::{
    bounds::{check_message, too_long},
    index_lists,
    spelling::{FromHex, Hex, Integer, abridge, strip_bom, without_position},
};
use crate::protocol::{
    Attestation, Certificate, Commit, Digest, Epoch, Index, Kind, Lock, Malformed, Signers, Statement, Text, View,
    Witness,
    limits::{MAX_RECORD_BYTES, MAX_SHORT_VALUE_BYTES, MAX_VALIDATORS},
};

/// The fields of every kind. Most stay raw until the kind is known, since those of other kinds are to be ignored.
#[derive(Deserialize)]
struct Fields<'a> {
    #[serde(borrow)]
    kind: Raw<'a>,
    epoch: Raw<'a>,
    view: Raw<'a>,
    index: Raw<'a>,
    task: Raw<'a>,
    plan: Raw<'a>,
    assignee: Raw<'a>,
    commitment: Raw<'a>,
    commit_epoch: Raw<'a>,
    digest: Raw<'a>,
    witness: Raw<'a>,
    next_set: Raw<'a>,
    message: Raw<'a>,
    signers: Raw<'a>,
    observers: Raw<'a>,
    relays: Raw<'a>,
    signature: Raw<'a>,
    /// Present in what [`write_unreadable`] wrote.
    unreadable: Raw<'a>,
}

type Raw<'a> = Option<&'a RawValue>;

/// The certificate in one JSON object.
pub fn parse_certificate(json: &[u8]) -> Result<Certificate, Malformed> {
    parse(strip_bom(json)).map_err(|cause| Malformed { cause: abridge(cause) })
}

fn parse(json: &[u8]) -> Result<Certificate, String> {
    if json.len() > MAX_RECORD_BYTES {
        return Err(too_long());
    }
    let json = str::from_utf8(json).map_err(|error| format!("it is not UTF-8: {error}"))?;
    // A derived reader would also take an array, as the fields in order.
    if !json.trim_ascii_start().starts_with('{') {
        return Err("a certificate is a JSON object".into());
    }
    if let Some((rest, mut lists)) = index_lists::cut_out(json)
        && let Ok(fields) = serde_json::from_str::<Fields>(&rest)
        && let roles = [fields.observers, fields.relays, fields.signers]
        && lists.iter().all(|list| roles.iter().flatten().any(|raw| list.is(raw, &rest)))
    {
        return assemble(&fields, |raw| match lists.iter_mut().find(|list| list.is(raw, &rest)) {
            Some(list) => Ok(Signers::Indices(mem::take(&mut list.indices))),
            None => signers(raw),
        });
    }
    assemble(&serde_json::from_str(json).map_err(without_position)?, signers)
}

fn assemble(
    fields: &Fields,
    mut signers: impl FnMut(&RawValue) -> Result<Signers, String>,
) -> Result<Certificate, String> {
    macro_rules! field {
        ($read:ident $name:ident) => {
            $read(fields.$name.ok_or(concat!("`", stringify!($name), "` is missing"))?)
                .map_err(|cause| format!("`{}`: {cause}", stringify!($name)))?
        };
    }
    if fields.kind.is_none() && fields.unreadable.is_some() {
        return Err(field!(short_value unreadable));
    }
    let (kind, epoch) = (field!(kind kind), Epoch(field!(integer epoch)));
    let statement = match kind {
        Kind::Commit => Statement::Commit(Commit {
            view: View(field!(integer view)),
            index: Index(field!(integer index)),
            task: field!(text task),
            plan: Digest(field!(hex plan)),
            assignee: field!(text assignee),
        }),
        Kind::Lock => Statement::Lock(Lock {
            view: View(field!(integer view)),
            index: Index(field!(integer index)),
            commitment: Digest(field!(hex commitment)),
        }),
        Kind::Result => Statement::Result(Attestation {
            commit_epoch: if fields.commit_epoch.is_some() { Epoch(field!(integer commit_epoch)) } else { epoch },
            index: Index(field!(integer index)),
            task: field!(text task),
            plan: Digest(field!(hex plan)),
            commitment: Digest(field!(hex commitment)),
            digest: Digest(field!(hex digest)),
        }),
        Kind::Handover => Statement::Handover { next_set: Digest(field!(hex next_set)) },
        Kind::Foreign => Statement::Foreign { message: Vec::<u8>::into(field!(hex message)) },
    };
    check_message(&statement)?;
    let has_witness = kind == Kind::Result && fields.witness.is_some();
    let witness = if has_witness { Some(Witness(Digest(field!(hex witness)))) } else { None };
    let (observers, relays) = match kind {
        Kind::Foreign => (field!(signers signers), Signers::default()),
        _ if fields.relays.is_none() => (field!(signers observers), Signers::default()),
        _ => (field!(signers observers), field!(signers relays)),
    };
    Ok(Certificate { epoch, statement, witness, observers, relays, signature: field!(hex signature) })
}

/// A long value is refused unread, since the parser's own error would quote all of it.
fn short_value<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Result<T, String> {
    match raw.get().len() {
        ..=MAX_SHORT_VALUE_BYTES => value(raw),
        length => Err(format!("it has {length} bytes, and no text or number has more than {MAX_SHORT_VALUE_BYTES}")),
    }
}

fn value<'a, T: Deserialize<'a>>(raw: &'a RawValue) -> Result<T, String> {
    serde_json::from_str(raw.get()).map_err(without_position)
}

/// A derived reader would also take `{"commit": null}`.
fn kind(raw: &RawValue) -> Result<Kind, String> {
    if raw.get().starts_with('"') { short_value(raw) } else { Err("expected a string".into()) }
}

fn integer(raw: &RawValue) -> Result<u64, String> {
    short_value(raw).map(|Integer(integer)| integer)
}

fn text(raw: &RawValue) -> Result<Text, String> {
    short_value(raw)
}

fn hex<T: FromHex>(raw: &RawValue) -> Result<T, String> {
    value(raw).map(|Hex(bytes)| bytes)
}

fn signers(raw: &RawValue) -> Result<Signers, String> {
    value(raw).map(|Listed(signers)| signers)
}

/// Signers as an array of indices or a hex bitmap.
struct Listed(Signers);

impl<'de> Deserialize<'de> for Listed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Signers;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("signers as an array of indices or a hex bitmap")
            }

            fn visit_str<E: de::Error>(self, hex: &str) -> Result<Signers, E> {
                Ok(Signers::Bitmap(Vec::from_hex(hex).map_err(E::custom)?.into()))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, mut array: A) -> Result<Signers, A::Error> {
                let mut indices = Vec::new();
                while let Some(Integer(index)) = array.next_element()? {
                    if indices.len() == MAX_VALIDATORS {
                        return Err(de::Error::custom(format!("more signers than the limit of {MAX_VALIDATORS}")));
                    }
                    indices.push(index);
                }
                Ok(Signers::Indices(indices))
            }
        }

        deserializer.deserialize_any(Visitor).map(Self)
    }
}

/// Writes a certificate as one line of JSON.
pub fn write_certificate(mut out: impl io::Write, certificate: &Certificate) -> io::Result<()> {
    serde_json::to_writer(&mut out, certificate)?;
    out.write_all(b"\n")
}

/// Writes a line that holds the place of an unreadable record, and reads as malformed for the same cause.
pub(super) fn write_unreadable(mut out: impl io::Write, malformed: &Malformed) -> io::Result<()> {
    writeln!(out, "{}", serde_json::json!({ "unreadable": malformed.cause }))
}

/// Writes the protocol's JSON object.
pub(super) fn serialize<S: Serializer>(certificate: &Certificate, serializer: S) -> Result<S::Ok, S::Error> {
    let mut map = serializer.serialize_map(None)?;
    macro_rules! entries {
            ($($name:ident),*) => {{ $(map.serialize_entry(stringify!($name), &$name)?;)* }};
        }
    let Certificate { epoch, statement, witness, observers, relays, signature } = certificate;
    let (kind, signature) = (statement.kind(), Hex(signature));
    entries!(kind, epoch);
    match statement {
        Statement::Commit(Commit { view, index, task, plan, assignee }) => {
            entries!(view, index, task, plan, assignee)
        }
        Statement::Lock(Lock { view, index, commitment }) => entries!(view, index, commitment),
        Statement::Result(Attestation { commit_epoch, index, task, plan, commitment, digest }) => {
            entries!(commit_epoch, index, task, plan, commitment, digest);
            if witness.is_some() {
                entries!(witness);
            }
        }
        Statement::Handover { next_set } => entries!(next_set),
        Statement::Foreign { message } => map.serialize_entry("message", &Hex(message))?,
    }
    let roles: &[_] = match kind {
        Kind::Foreign => &[("signers", observers)],
        _ => &[("observers", observers), ("relays", relays)],
    };
    for (name, signers) in roles {
        match signers {
            Signers::Indices(indices) => map.serialize_entry(name, indices)?,
            Signers::Bitmap(bitmap) => map.serialize_entry(name, &Hex(bitmap))?,
        }
    }
    entries!(signature);
    map.end()
}
