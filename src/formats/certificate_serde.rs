//! A certificate in serde: the protocol's object in JSON, and an archive's record as a byte string in binary formats.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;

use super::{certificate_binary, certificate_json, parse_certificate};
use crate::protocol::Certificate;

impl Serialize for Certificate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            certificate_json::serialize(self, serializer)
        } else {
            serializer.serialize_bytes(&certificate_binary::encode(Ok(self), Vec::new()))
        }
    }
}

impl<'de> Deserialize<'de> for Certificate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let certificate = match deserializer.is_human_readable() {
            true => parse_certificate(Box::<RawValue>::deserialize(deserializer)?.get().as_bytes()),
            false => certificate_binary::decode(&Deserialize::deserialize(deserializer)?),
        };
        certificate.map_err(de::Error::custom)
    }
}
