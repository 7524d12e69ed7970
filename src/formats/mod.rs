//! Sets and certificates as bytes: JSON, the binary archive and the compiled set. `docs/formats.md` gives the layouts.
//!
//! A [`Reader`] only cuts its [`Source`] into [`Record`]s. Each is copied, checked and parsed later, on one of the
//! engine's threads.
//!
//! ```
//! use quorate::{formats::{Reader, Source}, protocol::Input};
//!
//! let mut records = Reader::new(Source::from_bytes("example", "{\"kind\": \"lock\"}\n"));
//! let refusal = records.next().unwrap()?.parse().unwrap_err();
//! assert_eq!(refusal.cause, "example, line 1: `epoch` is missing");
//! # Ok::<(), quorate::formats::FileError>(())
//! ```

pub(crate) mod access;
mod archive;
mod atomic;
mod bounds;
mod certificate_binary;
mod certificate_json;
mod certificate_serde;
mod compiled;
mod error;
mod header;
mod index_lists;
mod json_split;
mod reader;
mod record;
mod regular_file;
#[cfg(feature = "service")]
mod secret;
mod set;
mod set_json;
mod source;
mod spelling;
#[cfg(test)]
mod tests;
mod writer;

pub use atomic::{AtomicFile, write_atomically};
pub use certificate_json::{parse_certificate, write_certificate};
pub use compiled::write_compiled_set;
pub use error::{FileError, FormatError};
pub use header::{Content, Form};
pub use reader::Reader;
pub use record::Record;
#[cfg(feature = "service")]
pub(crate) use secret::read_secret;
pub use set::{SetFile, read_sets};
pub use set_json::{parse_set, write_set};
pub use source::Source;
pub(crate) use spelling::{Hex, Integer, abridge, strip_bom, without_position};
pub use writer::Writer;
