//! One certificate as the body of an archive's record: what its JSON holds, and nothing derived from it.

use std::borrow::Cow;

use bytes::Bytes;
use serde::{Deserialize, Serialize, Serializer};

use super::{bounds::check_message, spelling::abridge};
use crate::protocol::{Certificate, Epoch, Kind, Malformed, Signers, Statement, Witness, limits::MAX_VALIDATORS};

/// Encoded by postcard, so the order of variants and fields, here and in [`Statement`], is the format.
#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "the large variant is the usual one")]
enum Body<'a> {
    Certificate {
        epoch: Epoch,
        statement: Cow<'a, Statement>,
        witness: Option<Witness>,
        observers: Listed<'a>,
        relays: Listed<'a>,
        #[serde(serialize_with = "whole")]
        signature: &'a [u8],
    },
    /// Holds the place of a record that was already unreadable when the archive was written.
    Unreadable { cause: &'a str },
}

#[derive(Serialize, Deserialize)]
enum Listed<'a> {
    /// Eight bytes an index, so that a record never decodes to more memory than it takes.
    Indices(#[serde(borrow, serialize_with = "whole")] Cow<'a, [u8]>),
    Bitmap(#[serde(serialize_with = "whole")] &'a [u8]),
}

/// The same encoding as serde's default for a slice, in one copy.
fn whole<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

impl<'a> Listed<'a> {
    fn new(signers: &'a Signers) -> Self {
        match signers {
            Signers::Indices(indices) => Self::Indices(indices.iter().flat_map(|index| index.to_le_bytes()).collect()),
            Signers::Bitmap(bitmap) => Self::Bitmap(bitmap),
        }
    }

    fn signers(&self, body: &Bytes) -> Result<Signers, Malformed> {
        match self {
            Self::Bitmap(bitmap) => Ok(Signers::Bitmap(body.slice_ref(bitmap))),
            Self::Indices(bytes) => match bytes.as_chunks() {
                (indices, []) if indices.len() <= MAX_VALIDATORS => {
                    Ok(Signers::Indices(indices.iter().map(|&index| u64::from_le_bytes(index)).collect()))
                }
                _ => Err(Malformed::new("a list of signers has an impossible length")),
            },
        }
    }
}

/// Appends the body to `buffer`.
pub(super) fn encode(record: Result<&Certificate, &Malformed>, mut buffer: Vec<u8>) -> Vec<u8> {
    let body = match record {
        Ok(Certificate { epoch, statement, witness, observers, relays, signature }) => Body::Certificate {
            epoch: *epoch,
            statement: Cow::Borrowed(statement),
            witness: witness.filter(|_| statement.kind() == Kind::Result),
            observers: Listed::new(observers),
            relays: Listed::new(relays),
            signature,
        },
        Err(Malformed { cause }) => Body::Unreadable { cause },
    };
    postcard::to_io(&body, &mut buffer).expect("a body has no value that postcard refuses");
    buffer
}

/// The certificate, whose bitmaps share `body`.
pub(super) fn decode(body: &Bytes) -> Result<Certificate, Malformed> {
    match postcard::take_from_bytes(body) {
        Ok((Body::Certificate { epoch, statement, witness, observers, relays, signature }, [])) => {
            check_message(&statement).map_err(Malformed::new)?;
            let (observers, relays) = (observers.signers(body)?, relays.signers(body)?);
            // JSON cannot spell these, and conversion must not change a verdict.
            if witness.is_some() && statement.kind() != Kind::Result {
                return Err(Malformed::new("only a result has a witness"));
            }
            if relays != Signers::default() && statement.kind() == Kind::Foreign {
                return Err(Malformed::new("a foreign certificate has no relays"));
            }
            let signature =
                signature.try_into().map_err(|_| Malformed::new("the signature is not 48 or 96 bytes long"))?;
            Ok(Certificate { epoch, statement: statement.into_owned(), witness, observers, relays, signature })
        }
        Ok((Body::Unreadable { cause }, [])) => Err(Malformed { cause: abridge(cause.into()) }),
        _ => Err(Malformed::new("the record does not encode a certificate")),
    }
}
