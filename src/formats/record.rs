//! The bytes of one certificate, cut from its file and not yet looked at.

use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;

use super::{
    bounds, certificate_binary, certificate_json,
    header::unseal,
    spelling::{abridge, without_position},
};
use crate::protocol::{Certificate, Input, Malformed};

/// One certificate's bytes. It shares its file's map or buffer until it is [parsed](Input::parse).
#[derive(Clone, Debug)]
pub struct Record {
    pub(super) file: Arc<str>,
    pub(super) piece: Piece,
    /// The input consumed to find it, padding included: that is how much of a stream's buffers it keeps alive.
    pub(super) span: usize,
}

/// What a splitter cuts. Lines and records count from 1.
#[derive(Clone, Debug)]
pub(super) enum Piece {
    Json { line: u64, text: Bytes },
    TooLong { line: u64 },
    Archived { number: u64, sealed: Bytes },
    Lost { number: u64 },
}

impl Record {
    /// Its file, and its line or number there.
    pub fn place(&self) -> String {
        match self.piece {
            Piece::Json { line, .. } | Piece::TooLong { line } => format!("{}, line {line}", self.file),
            Piece::Archived { number, .. } | Piece::Lost { number } => format!("{}, record {number}", self.file),
        }
    }

    /// A copy of its text, unless it came from an archive or is past the limit. For JSON that is not a certificate.
    pub fn json(&self) -> Option<Vec<u8>> {
        if let Piece::Json { text, .. } = &self.piece { Some(text.to_vec()) } else { None }
    }

    /// Reads JSON that is not a certificate. An error names the file, and the line of the fault there.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Malformed> {
        let Piece::Json { line, text } = &self.piece else {
            return Err(Malformed::new(format_args!("{}: it is not JSON, or is too long", self.place())));
        };
        serde_json::from_slice(&Bytes::copy_from_slice(text)).map_err(|error| {
            let line = line + error.line().saturating_sub(1) as u64;
            Malformed::new(format_args!("{}, line {line}: {}", self.file, abridge(without_position(error))))
        })
    }
}

impl Input for Record {
    /// Copies the bytes first, so that a file changed under its map cannot show one thing to the checks and another to
    /// the report.
    fn parse(&self) -> Result<Certificate, Malformed> {
        let certificate = match &self.piece {
            Piece::Json { text, .. } => certificate_json::parse_certificate(&Bytes::copy_from_slice(text)),
            Piece::TooLong { .. } => Err(Malformed::new(bounds::too_long())),
            Piece::Archived { sealed, .. } => {
                let copy = Bytes::copy_from_slice(sealed);
                let body = unseal(&copy).ok_or_else(|| Malformed::new("it is damaged: it fails its checksum"));
                body.and_then(|body| certificate_binary::decode(&copy.slice_ref(body)))
            }
            Piece::Lost { .. } => Err(Malformed::new("it is damaged: its frame cannot be found")),
        };
        certificate.map_err(|malformed| Malformed { cause: format!("{}: {malformed}", self.place()) })
    }

    fn size(&self) -> usize {
        self.span
    }
}
