//! The protocol's vocabulary: validator sets, statements, certificates and verdicts. No I/O and no curve arithmetic.

mod certificate;
mod contest;
mod digest;
mod draft;
pub mod limits;
mod line;
mod members;
mod membership;
mod numbers;
mod scheme;
mod statement;
mod text;
mod verdict;
mod weighing;

pub use certificate::{Certificate, Input, Malformed};
pub(crate) use contest::Contest;
pub use digest::{Digest, Hasher};
pub use draft::{Foreign, SetDraft, SetError, Validator};
pub use line::{Heading, Line, Rival};
pub(crate) use members::MembersForm;
pub use members::{Members, Signers, SignersError};
pub use membership::{Membership, Tally, Thresholds};
pub(crate) use membership::{MembershipBuilder, Terms};
pub use numbers::{Epoch, Index, Position, View};
pub use scheme::{Dst, DstError, KeyBytes, PointBytes, PointLengthError, Scheme, SignatureBytes, UnknownScheme};
pub use statement::{Attestation, Commit, Kind, Lock, Role, Statement, Witness};
pub use text::{Escaped, Text, TextError};
pub use verdict::{Reason, Ruling, Verdict};
