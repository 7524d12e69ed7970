//! The exception for each error.

use std::{fmt::Display, io, path::Path};

use pyo3::{
    PyErr,
    exceptions::{PyOSError, PyValueError},
};
use quorate::{engine::EngineError, formats, ledger};
use quorate_bindings::{ThreadsError, claims};
use quorate_bls::{KeyError, SetupError};

pyo3::import_exception!(quorate._errors, BackendError);
pyo3::import_exception!(quorate._errors, BadKeyError);
pyo3::import_exception!(quorate._errors, FormatError);
pyo3::import_exception!(quorate._errors, LedgerError);
pyo3::import_exception!(quorate._errors, SetError);

/// An error of one of Quorate's crates.
pub trait Raise {
    fn raise(self) -> PyErr;
}

pub fn bad_value(cause: impl Display) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

/// Python picks the subclass, such as `FileNotFoundError`, by the number.
fn os_error(cause: &io::Error, path: &Path) -> PyErr {
    let words = cause.to_string();
    match cause.raw_os_error() {
        Some(number) => {
            let words = words.trim_end_matches(&format!(" (os error {number})")).to_owned();
            PyOSError::new_err((number, words, path.as_os_str().to_owned()))
        }
        None => io::Error::new(cause.kind(), format!("{}: {words}", path.display())).into(),
    }
}

impl Raise for SetupError {
    fn raise(self) -> PyErr {
        if self == Self::EmptyTag { bad_value(self) } else { BackendError::new_err(self.to_string()) }
    }
}

impl Raise for ThreadsError {
    fn raise(self) -> PyErr {
        if matches!(self, Self::TooMany) { bad_value(self) } else { PyOSError::new_err(self.to_string()) }
    }
}

impl Raise for EngineError {
    fn raise(self) -> PyErr {
        match self {
            Self::Backend(error) => error.raise(),
            Self::Threads(_) => PyOSError::new_err(self.to_string()),
        }
    }
}

impl Raise for claims::Error {
    fn raise(self) -> PyErr {
        match self {
            Self::OtherScheme | Self::Key(KeyError::ProofCount { .. }) => bad_value(self),
            Self::Key(error) => BadKeyError::new_err(error.to_string()),
            Self::Threads(error) => error.raise(),
        }
    }
}

impl Raise for formats::FileError {
    fn raise(self) -> PyErr {
        match &self.cause {
            formats::FormatError::Io(cause) => os_error(cause, self.file.as_ref()),
            formats::FormatError::Set(_) => SetError::new_err(self.to_string()),
            _ => FormatError::new_err(self.to_string()),
        }
    }
}

impl Raise for ledger::LedgerError {
    fn raise(self) -> PyErr {
        match &self {
            Self::Io { path, cause } => os_error(cause, path),
            _ => LedgerError::new_err(self.to_string()),
        }
    }
}
