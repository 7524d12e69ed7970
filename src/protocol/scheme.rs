//! Which group holds keys and which holds signatures, and the bytes and tags that go with each choice.

use std::{fmt, ops::Deref, str::FromStr, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{Escaped, limits::MAX_DST_BYTES};

const G1_BYTES: usize = 48;
const G2_BYTES: usize = 96;

/// One of the two variants of the IETF's BLS signatures on BLS12-381. A chain has one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Scheme {
    /// Keys of 48 bytes in G1, and signatures of 96 bytes in G2.
    #[default]
    MinPk,
    /// Keys of 96 bytes in G2, and signatures of 48 bytes in G1.
    MinSig,
}

/// A name that is not a scheme's.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`scheme` is \"min-pk\" or \"min-sig\", not \"{}\"", Escaped(.found))]
pub struct UnknownScheme {
    /// The name.
    pub found: String,
}

impl Scheme {
    /// Both schemes.
    pub const ALL: [Self; 2] = [Self::MinPk, Self::MinSig];

    /// The scheme whose keys are as long as this one.
    pub fn of_key(key: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|scheme| scheme.key_bytes() == key.len())
    }

    /// The scheme that this is not.
    pub const fn other(self) -> Self {
        match self {
            Self::MinPk => Self::MinSig,
            Self::MinSig => Self::MinPk,
        }
    }

    /// `min-pk` or `min-sig`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::MinPk => "min-pk",
            Self::MinSig => "min-sig",
        }
    }

    /// The length of a compressed key.
    pub const fn key_bytes(self) -> usize {
        match self {
            Self::MinPk => G1_BYTES,
            Self::MinSig => G2_BYTES,
        }
    }

    /// The length of a compressed signature or proof of possession.
    pub const fn signature_bytes(self) -> usize {
        self.other().key_bytes()
    }

    /// The tag that messages are signed under, unless a foreign set names its own.
    pub const fn message_dst(self) -> &'static [u8] {
        match self {
            Self::MinPk => b"BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_",
            Self::MinSig => b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_POP_",
        }
    }

    /// The tag for proofs of possession.
    pub const fn possession_dst(self) -> &'static [u8] {
        match self {
            Self::MinPk => b"BLS_POP_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_",
            Self::MinSig => b"BLS_POP_BLS12381G1_XMD:SHA-256_SSWU_RO_POP_",
        }
    }

    /// The compressed point at infinity, which stands for a seat without a key in a set's digest.
    pub(super) fn key_at_infinity(self) -> &'static [u8] {
        const INFINITY: [u8; G2_BYTES] = {
            let mut bytes = [0; G2_BYTES];
            bytes[0] = 0xc0;
            bytes
        };
        &INFINITY[..self.key_bytes()]
    }
}

impl FromStr for Scheme {
    type Err = UnknownScheme;

    fn from_str(name: &str) -> Result<Self, UnknownScheme> {
        Self::ALL.into_iter().find(|scheme| scheme.name() == name).ok_or_else(|| UnknownScheme { found: name.into() })
    }
}

impl TryFrom<String> for Scheme {
    type Error = UnknownScheme;

    fn try_from(name: String) -> Result<Self, UnknownScheme> {
        name.parse()
    }
}

impl From<Scheme> for String {
    fn from(scheme: Scheme) -> Self {
        scheme.name().into()
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A domain separation tag that another protocol signs its messages under: 1 to 255 bytes of text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Dst(Arc<str>);

/// A tag that is empty or too long.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`dst` must be 1 to {MAX_DST_BYTES} bytes long, not {length}")]
pub struct DstError {
    /// The length found, in bytes.
    pub length: usize,
}

impl Dst {
    /// The tag as it is hashed.
    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

impl FromStr for Dst {
    type Err = DstError;

    fn from_str(tag: &str) -> Result<Self, DstError> {
        match tag.len() {
            1..=MAX_DST_BYTES => Ok(Self(tag.into())),
            length => Err(DstError { length }),
        }
    }
}

impl TryFrom<String> for Dst {
    type Error = DstError;

    fn try_from(tag: String) -> Result<Self, DstError> {
        tag.parse()
    }
}

/// 48 or 96 bytes that claim to be a compressed point of G1 or G2. Made from an array with `into()`, and read as a slice.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PointBytes {
    /// Zero past `length`.
    bytes: [u8; G2_BYTES],
    length: u8,
}

/// A compressed point that claims to be a public key, or [`KeyBytes::NONE`].
pub type KeyBytes = PointBytes;

/// A compressed point that claims to be a signature.
pub type SignatureBytes = PointBytes;

/// Bytes that are too few or too many for a compressed point.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a compressed point of {G1_BYTES} or {G2_BYTES} bytes, not {length} bytes")]
pub struct PointLengthError {
    /// The length found.
    pub length: usize,
}

impl PointBytes {
    /// No bytes: the key of a foreign set's seat that has none.
    pub const NONE: Self = Self { bytes: [0; G2_BYTES], length: 0 };

    fn copy_of(point: &[u8]) -> Self {
        let mut bytes = [0; G2_BYTES];
        bytes[..point.len()].copy_from_slice(point);
        Self { bytes, length: point.len() as u8 }
    }
}

impl From<[u8; G1_BYTES]> for PointBytes {
    fn from(point: [u8; G1_BYTES]) -> Self {
        Self::copy_of(&point)
    }
}

impl From<[u8; G2_BYTES]> for PointBytes {
    fn from(point: [u8; G2_BYTES]) -> Self {
        Self::copy_of(&point)
    }
}

impl TryFrom<&[u8]> for PointBytes {
    type Error = PointLengthError;

    fn try_from(point: &[u8]) -> Result<Self, PointLengthError> {
        match point.len() {
            G1_BYTES | G2_BYTES => Ok(Self::copy_of(point)),
            length => Err(PointLengthError { length }),
        }
    }
}

impl Deref for PointBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..usize::from(self.length)]
    }
}

impl std::ops::DerefMut for PointBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..usize::from(self.length)]
    }
}

impl AsRef<[u8]> for PointBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl fmt::Debug for PointBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&const_hex::encode_prefixed(self))
    }
}
