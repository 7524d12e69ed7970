//! Validator sets as JSON. Unknown fields are refused, since a misspelt `weight` or `quorum` changes safety.

use std::{fmt, io};

use serde::{Deserialize, Deserializer, Serialize, de};

use super::{
    Content, FormatError,
    spelling::{Hex, Integer, abridge, strip_bom},
};
use crate::protocol::{
    Epoch, Foreign, KeyBytes, Scheme, SetDraft, SignatureBytes, Text, Validator,
    limits::{MAX_SHORT_VALUE_BYTES, MAX_VALIDATORS},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a validator set as a JSON object")]
struct SetJson {
    chain: Text,
    epoch: Integer,
    max_faulty: Option<Integer>,
    quorum: Option<Integer>,
    scheme: Option<Scheme>,
    foreign: Option<Foreign>,
    #[serde(deserialize_with = "validators")]
    validators: Vec<Validator>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `pubkey`, `pop` and `weight`")]
struct ValidatorJson {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<Text>,
    #[serde(default = "one")]
    weight: Integer,
    /// A seat without a key says so with `null`. Leaving the field out is a mistake.
    #[serde(deserialize_with = "Option::deserialize")]
    pubkey: Option<Hex<KeyBytes>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pop: Option<Hex<SignatureBytes>>,
}

fn one() -> Integer {
    Integer(1)
}

/// One entry of a set's `validators`.
impl Serialize for Validator {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { pubkey, pop, weight, name } = self.clone();
        let pubkey = (!pubkey.is_empty()).then_some(Hex(pubkey));
        ValidatorJson { name, weight: Integer(weight), pubkey, pop: pop.map(Hex) }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Validator {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let ValidatorJson { name, weight, pubkey, pop } = Deserialize::deserialize(deserializer)?;
        Ok(Self {
            pubkey: pubkey.map_or(KeyBytes::NONE, |key| key.0),
            pop: pop.map(|pop| pop.0),
            weight: weight.0,
            name,
        })
    }
}

/// Names the validator in an error, and stops at the limit.
fn validators<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Validator>, D::Error> {
    struct Visitor;

    impl<'de> de::Visitor<'de> for Visitor {
        type Value = Vec<Validator>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an array of validators")
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, mut array: A) -> Result<Self::Value, A::Error> {
            let mut validators = Vec::new();
            while validators.len() <= MAX_VALIDATORS {
                match array.next_element() {
                    Ok(Some(validator)) => validators.push(validator),
                    Ok(None) => return Ok(validators),
                    Err(error) => return Err(de::Error::custom(format!("validator {}: {error}", validators.len()))),
                }
            }
            Err(de::Error::custom(format!("the set has more validators than the limit of {MAX_VALIDATORS}")))
        }
    }

    deserializer.deserialize_seq(Visitor)
}

/// Where the first string starts that is too long for any field. The parser's own error would quote all of it, at many
/// times its size.
fn find_long_string(json: &[u8]) -> Option<usize> {
    let mut opened = None;
    let mut escaped = None;
    for at in memchr::memchr2_iter(b'"', b'\\', json) {
        match (opened, json[at]) {
            (Some(start), _) if at - start > MAX_SHORT_VALUE_BYTES => return Some(start),
            _ if escaped == Some(at) => {}
            (_, b'\\') => escaped = Some(at + 1),
            (Some(_), _) => opened = None,
            (None, _) => opened = Some(at),
        }
    }
    None
}

/// The sets in JSON that is one set, several in a row, or an array of them. There is at least one.
pub fn parse_sets(json: &[u8]) -> Result<Vec<SetDraft>, FormatError> {
    let json = strip_bom(json);
    if let Some(start) = find_long_string(json) {
        let line = 1 + memchr::memchr_iter(b'\n', &json[..start]).count();
        let cause =
            format!("the string at line {line} is longer than any in a set: over {MAX_SHORT_VALUE_BYTES} bytes");
        let are_certificates = Content::of_json(&json[..start]) == Some(Content::Certificates);
        return Err(if are_certificates { FormatError::CertificatesForSet } else { FormatError::Json { cause } });
    }
    let sets: Result<Vec<SetJson>, _> = match json.trim_ascii_start().first() {
        Some(b'[') => serde_json::from_slice(json),
        _ => serde_json::Deserializer::from_slice(json).into_iter().collect(),
    };
    let draft = |SetJson { chain, epoch, max_faulty, quorum, scheme, foreign, validators }| {
        let [max_faulty, quorum] = [max_faulty, quorum].map(|weight| weight.map(|Integer(weight)| weight));
        let draft = SetDraft { chain, epoch: Epoch(epoch.0), max_faulty, quorum, foreign, validators };
        draft.check_scheme(scheme.unwrap_or_default())?;
        Ok(draft)
    };
    match sets {
        Ok(sets) if sets.is_empty() => Err(FormatError::EmptySet),
        Ok(sets) => sets.into_iter().map(draft).collect(),
        Err(_) if Content::of_json(json) == Some(Content::Certificates) => Err(FormatError::CertificatesForSet),
        Err(error) if !error.is_data() => Err(FormatError::Json { cause: format!("it is not valid JSON: {error}") }),
        Err(error) => Err(FormatError::Json { cause: abridge(error.to_string()) }),
    }
}

/// The one set in some JSON. A compiled set is refused, so this suits a set that came over the network.
pub fn parse_set(json: &[u8]) -> Result<SetDraft, FormatError> {
    if Content::of_binary(json)?.is_some() {
        return Err(FormatError::Json { cause: "only a set in JSON is accepted here, not a binary file".into() });
    }
    let [set] = parse_sets(json)?.try_into().map_err(|sets: Vec<_>| FormatError::SeveralSets { found: sets.len() })?;
    Ok(set)
}

/// Writes a set as JSON, one validator a line. `out` should be buffered.
pub fn write_set(mut out: impl io::Write, set: &SetDraft) -> io::Result<()> {
    let SetDraft { chain, epoch, max_faulty, quorum, foreign, validators } = set;
    write!(out, "{{\"chain\":{},", serde_json::to_string(chain)?)?;
    for (name, value) in [("epoch", Some(epoch.0)), ("max_faulty", *max_faulty), ("quorum", *quorum)] {
        if let Some(value) = value {
            write!(out, "\"{name}\":{},", serde_json::to_string(&Integer(value))?)?;
        }
    }
    if set.scheme() != Scheme::default() {
        write!(out, "\"scheme\":\"{}\",", set.scheme())?;
    }
    if let Some(foreign) = foreign {
        write!(out, "\"foreign\":{},", serde_json::to_string(foreign)?)?;
    }
    out.write_all(b"\"validators\":[")?;
    for (index, validator) in validators.iter().enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
        serde_json::to_writer(&mut out, validator)?;
    }
    out.write_all(b"\n]}\n")
}
