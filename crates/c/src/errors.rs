//! Turns errors and panics into a code and a message.

use std::{
    any::Any,
    ffi::c_char,
    fmt::Display,
    panic::{AssertUnwindSafe, catch_unwind},
};

use quorate::{engine::EngineError, formats::FileError, ledger::LedgerError};
use quorate_bindings::{ThreadsError, claims, with_enough_stack};
use quorate_bls::{KeyError, SetupError};

/// Whether a call could be made. A bad signature is a verdict, not an error.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It could.
    Ok = 0,
    /// A pointer is NULL, a name is unknown, or arguments do not fit together.
    BadArgument = 1,
    /// This CPU cannot run the back end that was asked for.
    Unsupported = 2,
    /// A key or a proof of possession is refused, or an index names no key.
    BadKey = 3,
    /// A validator set is refused, or a buffer of certificates cannot be read to its end.
    BadInput = 4,
    /// The system refused threads, or room for a temporary file.
    System = 5,
    /// A bug in this library. The handles can still be used.
    Panic = 6,
}

/// Why a call failed. It is the caller's memory, so it does not matter which thread reads it.
#[repr(C)]
pub struct Error {
    /// UTF-8, ended by a NUL.
    pub message: [c_char; 512],
}

pub struct Failure {
    status: Status,
    message: String,
}

impl Failure {
    fn new(status: Status, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn argument(message: impl Display) -> Self {
        Self::new(Status::BadArgument, message)
    }

    fn of_panic(panic: &(dyn Any + Send)) -> Self {
        let words =
            panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
        Self::new(Status::Panic, format_args!("a bug in libquorate: {}", words.unwrap_or("it panicked")))
    }

    fn to_error(&self) -> Error {
        let mut error = Error { message: [0; _] };
        let length = self.message.floor_char_boundary(error.message.len() - 1);
        for (place, byte) in error.message.iter_mut().zip(self.message[..length].bytes()) {
            *place = byte as c_char;
        }
        error
    }
}

/// The body of every call that can fail. `error` is null or may be written.
pub unsafe fn guard(error: *mut Error, call: impl FnOnce() -> Result<(), Failure>) -> Status {
    // Handles stay whole after a panic: each changes only by the swap of a finished value.
    let failure = match catch_unwind(AssertUnwindSafe(|| with_enough_stack(call))) {
        Ok(Ok(())) => return Status::Ok,
        Ok(Err(failure)) => failure,
        Err(panic) => Failure::of_panic(&*panic),
    };
    if !error.is_null() {
        // SAFETY: the caller lets it be written.
        unsafe { error.write_unaligned(failure.to_error()) };
    }
    failure.status
}

impl From<SetupError> for Failure {
    fn from(error: SetupError) -> Self {
        Self::new(if error == SetupError::EmptyTag { Status::BadArgument } else { Status::Unsupported }, error)
    }
}

impl From<ThreadsError> for Failure {
    fn from(error: ThreadsError) -> Self {
        Self::new(if matches!(error, ThreadsError::TooMany) { Status::BadArgument } else { Status::System }, error)
    }
}

impl From<EngineError> for Failure {
    fn from(error: EngineError) -> Self {
        match error {
            EngineError::Backend(error) => error.into(),
            EngineError::Threads(_) => Self::new(Status::System, error),
        }
    }
}

impl From<claims::Error> for Failure {
    fn from(error: claims::Error) -> Self {
        match error {
            claims::Error::OtherScheme | claims::Error::Key(KeyError::ProofCount { .. }) => Self::argument(error),
            claims::Error::Key(error) => Self::new(Status::BadKey, error),
            claims::Error::Threads(error) => error.into(),
        }
    }
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        Self::new(Status::BadInput, error)
    }
}

impl From<LedgerError> for Failure {
    fn from(error: LedgerError) -> Self {
        Self::new(if matches!(error, LedgerError::Io { .. }) { Status::System } else { Status::BadInput }, error)
    }
}
