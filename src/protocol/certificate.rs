//! A certificate as it arrives: well-formed, and otherwise unchecked.

use super::{Epoch, SignatureBytes, Signers, Statement, Witness};

/// A statement with one aggregate of its observers' and relays' signatures. A vote is a certificate with one signer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificate {
    /// Selects the validator set.
    pub epoch: Epoch,
    /// What is signed.
    pub statement: Statement,
    /// Needed by a result that has observers, and ignored on other kinds.
    pub witness: Option<Witness>,
    /// Who checked the statement. For a foreign certificate, all its signers.
    pub observers: Signers,
    /// Who only countersigned it.
    pub relays: Signers,
    /// The aggregate signature.
    pub signature: SignatureBytes,
}

/// Why a record is not a certificate.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Malformed {
    /// The cause in words, with the record's place where that is known. It may quote the input.
    pub cause: String,
}

impl Malformed {
    /// Wraps a cause.
    pub fn new(cause: impl ToString) -> Self {
        Self { cause: cause.to_string() }
    }
}

/// Something that the engine's threads can turn into a certificate.
pub trait Input: Sync {
    /// Reads the certificate. The result must not borrow from memory that another process can change.
    fn parse(&self) -> Result<Certificate, Malformed>;

    /// About how many bytes this holds, which bounds the memory of a stream.
    fn size(&self) -> usize;
}

impl Input for Certificate {
    fn parse(&self) -> Result<Certificate, Malformed> {
        Ok(self.clone())
    }

    fn size(&self) -> usize {
        let message = if let Statement::Foreign { message } = &self.statement { message.len() } else { 0 };
        size_of::<Self>() + message + self.observers.size() + self.relays.size()
    }
}

impl<I: Input> Input for &I {
    fn parse(&self) -> Result<Certificate, Malformed> {
        I::parse(self)
    }

    fn size(&self) -> usize {
        I::size(self)
    }
}
