//! Why a whole file cannot be read. A fault in one certificate is a verdict, not an error.

use std::io;

use crate::protocol::{Escaped, SetError};

/// What is wrong with a file, a pipe or a request body.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
#[non_exhaustive]
pub enum FormatError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is empty; a validator set is a JSON object with `chain`, `epoch` and `validators`")]
    EmptySet,
    #[error("it is larger than the limit of {limit} bytes")]
    TooLarge { limit: usize },
    #[error(
        "it is neither UTF-8 JSON nor a Quorate binary file; unpack it if it is compressed, and save it as UTF-8 if \
         it is text"
    )]
    Unrecognised,
    #[error("it holds a validator set, not certificates; a set goes after --validators")]
    SetForCertificates,
    #[error("it holds certificates, not a validator set; only the set goes after --validators")]
    CertificatesForSet,
    #[error(
        "it has format version {found}, and this release reads up to version {supported}; upgrade Quorate, or convert the \
         file to JSON with the release that wrote it"
    )]
    Version { found: u32, supported: u32 },
    #[error("it is cut short at record {}; copy or fetch it again", records + 1)]
    Truncated { records: u64 },
    #[error("it is damaged: {cause}; copy or make it again")]
    Damaged { cause: String },
    #[error("{}", Escaped(.cause))]
    Json { cause: String },
    #[error("it holds {found} validator sets where one is needed; put each in a file of its own")]
    SeveralSets { found: usize },
    #[error(transparent)]
    Set(#[from] SetError),
}

impl FormatError {
    pub(super) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged { cause: cause.to_string() }
    }

    /// Names the file that is at fault.
    pub fn in_file(self, file: &str) -> FileError {
        FileError { file: file.to_owned(), cause: self }
    }
}

/// A [`FormatError`] with the name of its file.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", Escaped(.file))]
pub struct FileError {
    /// The path, or what stands for one: `standard input`, `request body`.
    pub file: String,
    /// What is wrong.
    pub cause: FormatError,
}
