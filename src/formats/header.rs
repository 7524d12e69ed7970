//! What a file holds, as told by its first bytes, and the header that the binary formats share.

use std::fmt;

use serde::{Deserializer, de};

use super::{FormatError, spelling::strip_bom};

/// Whether a file is text or one of the binary formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// JSON, or JSON Lines.
    Json,
    /// An archive, or a compiled set.
    Binary,
}

/// What a file is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// One or more validator sets.
    Set,
    /// Certificates.
    Certificates,
}

/// A magic number, a version, and the checksum of both.
pub(super) const HEADER_BYTES: usize = 16;

/// The format version of a binary file that starts with this header.
pub(super) fn version(header: &[u8; HEADER_BYTES]) -> u32 {
    u32::from_le_bytes(header.as_chunks().0[2])
}

impl Content {
    /// No UTF-8 text starts with 0x89.
    fn magic(self) -> &'static [u8; 8] {
        match self {
            Self::Set => b"\x89QUORSET",
            Self::Certificates => b"\x89QUORARC",
        }
    }

    /// The newest format version. Every version from 1 on is read.
    pub(super) fn latest_version(self) -> u32 {
        match self {
            Self::Set => 2,
            Self::Certificates => 1,
        }
    }

    pub(super) fn header(self, version: u32) -> Vec<u8> {
        seal([self.magic().as_slice(), &version.to_le_bytes()].concat())
    }

    /// What a binary file with this start holds, or `None` for text. `start` is the whole file or at least a header.
    pub(super) fn of_binary(start: &[u8]) -> Result<Option<Self>, FormatError> {
        let start = &start[..start.len().min(HEADER_BYTES)];
        let matches = |content: &Self| start.iter().zip(content.magic()).all(|(found, wanted)| found == wanted);
        let Some(content) = [Self::Certificates, Self::Set].into_iter().find(matches).filter(|_| !start.is_empty())
        else {
            let is_text = !start.contains(&0) || start.starts_with(b"{\"");
            return if is_text { Ok(None) } else { Err(FormatError::Unrecognised) };
        };
        let header: &[u8; HEADER_BYTES] = start.try_into().map_err(|_| FormatError::damaged("it is cut short"))?;
        // Only the magic and the version are promised to stay where they are.
        let found = version(header);
        let supported = content.latest_version();
        if !(1..=supported).contains(&found) {
            return Err(FormatError::Version { found, supported });
        }
        unseal(header).ok_or_else(|| FormatError::damaged("its header fails its checksum"))?;
        Ok(Some(content))
    }

    /// What JSON with this start holds, by its first object: certificates have `kind`, and sets `validators`.
    pub(super) fn of_json(start: &[u8]) -> Option<Self> {
        struct Fields<'a>(&'a mut Option<Content>);

        impl<'de> de::Visitor<'de> for Fields<'_> {
            type Value = ();

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
                while let Some(name) = object.next_key::<String>()? {
                    if name == "kind" {
                        *self.0 = Some(Content::Certificates);
                        break;
                    } else if name == "validators" {
                        *self.0 = Some(Content::Set);
                    }
                    object.next_value::<de::IgnoredAny>()?;
                }
                Ok(())
            }
        }

        let start = strip_bom(start).trim_ascii_start();
        let mut content = None;
        // Stopping in the middle of an object is an error to the parser.
        let _ = serde_json::Deserializer::from_slice(start.strip_prefix(b"[").unwrap_or(start))
            .deserialize_map(Fields(&mut content));
        content
    }
}

/// Appends the CRC-32 of `bytes`.
pub(super) fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// What was sealed, if its checksum holds.
pub(super) fn unseal(sealed: &[u8]) -> Option<&[u8]> {
    let (bytes, checksum) = sealed.split_last_chunk()?;
    (crc32fast::hash(bytes) == u32::from_le_bytes(*checksum)).then_some(bytes)
}
