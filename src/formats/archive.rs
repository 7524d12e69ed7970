//! The frames of an archive. Each carries its number and a checksum of its own, so that the reader can find the next
//! one after damage, and knows how many it lost.

use std::io;

use bytes::{Buf, Bytes};

use super::{
    Content, FormatError,
    bounds::too_long,
    certificate_binary,
    header::{HEADER_BYTES, seal, unseal},
    record::Piece,
};
use crate::protocol::{Certificate, Malformed, limits::MAX_RECORD_BYTES};

/// A number, a length, and the checksum of both.
const FRAME_BYTES: usize = 16;

/// The length in the frame that ends an archive. Its number is the count of records.
const END: u32 = u32::MAX;

fn frame(number: u64, length: u32) -> Vec<u8> {
    seal([&number.to_le_bytes()[..], &length.to_le_bytes()].concat())
}

pub(super) fn write_record(
    mut out: impl io::Write,
    number: u64,
    record: Result<&Certificate, &Malformed>,
) -> io::Result<()> {
    let sealed = seal(certificate_binary::encode(record, Vec::with_capacity(1024)));
    if sealed.len() > MAX_RECORD_BYTES {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, format!("record {}: {}", number + 1, too_long())));
    }
    out.write_all(&frame(number, sealed.len() as u32))?;
    out.write_all(&sealed)
}

pub(super) fn write_end(mut out: impl io::Write, records: u64) -> io::Result<()> {
    out.write_all(&frame(records, END))
}

/// Cuts one archive, or several joined end to end, into records.
#[derive(Debug, Default)]
pub(super) struct ArchiveSplitter {
    /// Whether a header has been read, and its end not yet.
    open: bool,
    /// The number of the next frame.
    next: u64,
    /// The records of the archives before this one.
    earlier: u64,
    /// The bytes passed over in search of a frame, since the last good one.
    skipped: u64,
}

impl ArchiveSplitter {
    /// The next record, or `None` if `buffer` holds no whole one.
    pub fn cut(&mut self, buffer: &mut Bytes, ended: bool) -> Result<Option<Piece>, FormatError> {
        loop {
            if !self.open {
                if buffer.is_empty() || buffer.len() < HEADER_BYTES && !ended {
                    return Ok(None);
                }
                if Content::of_binary(buffer)? != Some(Content::Certificates) {
                    return Err(FormatError::damaged("other bytes follow the end of the archive"));
                }
                buffer.advance(HEADER_BYTES);
                self.open = true;
            }
            let Some(&frame) = buffer.first_chunk::<FRAME_BYTES>() else { return self.starve(ended) };
            let mut fields = &frame[..];
            let (number, length) = (fields.get_u64_le(), fields.get_u32_le());
            // No more records can have been lost than would fit in what was skipped.
            let could_be_lost = self.skipped.div_ceil(FRAME_BYTES as u64);
            let expected = number.checked_sub(self.next).is_some_and(|lost| lost <= could_be_lost);
            let place = self.earlier + self.next + 1;
            if !expected && self.skipped == 0 && unseal(&frame).is_some() {
                return Err(FormatError::damaged(format!("record {place} is missing or out of place")));
            }
            if !expected || unseal(&frame).is_none() {
                buffer.advance(1);
                self.skipped += 1;
                continue;
            }
            if number > self.next {
                self.next += 1;
                return Ok(Some(Piece::Lost { number: place }));
            }
            if length == END {
                buffer.advance(FRAME_BYTES);
                *self = Self { earlier: self.earlier + self.next, ..Self::default() };
                continue;
            }
            if length as usize > MAX_RECORD_BYTES {
                return Err(FormatError::damaged(format!("record {place}: {}", too_long())));
            }
            if buffer.len() < FRAME_BYTES + length as usize {
                self.skipped = 0;
                return self.starve(ended);
            }
            buffer.advance(FRAME_BYTES);
            (self.next, self.skipped) = (self.next + 1, 0);
            return Ok(Some(Piece::Archived { number: place, sealed: buffer.split_to(length as usize) }));
        }
    }

    fn starve(&self, ended: bool) -> Result<Option<Piece>, FormatError> {
        let records = self.earlier + self.next;
        match ended {
            false => Ok(None),
            true if self.skipped == 0 => Err(FormatError::Truncated { records }),
            true => Err(FormatError::damaged(format!("nothing can be read from record {} on", records + 1))),
        }
    }
}
