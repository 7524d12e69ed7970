//! Keys and signatures of either scheme, one at a time.

use std::fmt;

use quorate_bls::{Claim, Keys, min_pk, min_sig, reference};
use zeroize::Zeroizing;

use super::by_scheme::{ByScheme, either};
use crate::protocol::{KeyBytes, Scheme, SignatureBytes};

/// A secret key and the scheme that it signs in, which is `min-pk` [unless changed](Self::with_scheme). Erased when
/// dropped.
#[derive(Clone)]
pub struct SecretKey(either!(SecretKey));

impl SecretKey {
    /// Derives a key from secret, uniformly random bytes, by the IETF scheme's `KeyGen`.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(ByScheme::MinPk(min_pk::SecretKey::from_seed(seed)))
    }

    /// Reads a 32-byte big-endian scalar, which must be neither zero nor past the group's order.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Some(Self(ByScheme::MinPk(min_pk::SecretKey::from_bytes(bytes)?)))
    }

    /// The same secret as a key of `scheme`.
    #[must_use]
    pub fn with_scheme(self, scheme: Scheme) -> Self {
        Self(with_either!(&self.0, key => match scheme {
            Scheme::MinPk => ByScheme::MinPk(key.with_scheme()),
            Scheme::MinSig => ByScheme::MinSig(key.with_scheme()),
        }))
    }

    /// The scheme that it signs in.
    pub fn scheme(&self) -> Scheme {
        self.0.scheme()
    }

    /// The scalar, big-endian.
    pub fn to_bytes(&self) -> Zeroizing<[u8; 32]> {
        with_either!(&self.0, key => key.to_bytes())
    }

    /// The key whose signatures equal the aggregate of these keys' signatures, unless they sum to zero or are of two
    /// schemes.
    pub fn sum<'a>(keys: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let keys = of_one_scheme(keys.into_iter().map(|key| &key.0))?;
        map_either!(keys, keys => quorate_bls::SecretKey::sum(keys)).transpose().map(Self)
    }

    /// The public key.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(map_either!(&self.0, key => key.public_key()))
    }

    /// Signs a message. A validator signs as an observer only through its guard.
    pub fn sign(&self, message: &[u8]) -> Signature {
        self.sign_with_dst(message, self.scheme().message_dst())
    }

    /// Signs a message under another protocol's tag.
    pub fn sign_with_dst(&self, message: &[u8], dst: &[u8]) -> Signature {
        Signature(map_either!(&self.0, key => key.sign(message, dst)))
    }

    /// Signs the public key, to show that it was not made from other people's keys.
    pub fn prove_possession(&self) -> Signature {
        Signature(map_either!(&self.0, key => key.prove_possession()))
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey").field("scheme", &self.scheme()).finish_non_exhaustive()
    }
}

/// What some values hold, unless there are none or they are of two schemes.
fn of_one_scheme<'a, A, B>(
    values: impl Iterator<Item = &'a ByScheme<A, B>>,
) -> Option<ByScheme<Vec<&'a A>, Vec<&'a B>>> {
    let mut of_min_pk = Vec::new();
    let mut of_min_sig = Vec::new();
    for value in values {
        match value {
            ByScheme::MinPk(value) => of_min_pk.push(value),
            ByScheme::MinSig(value) => of_min_sig.push(value),
        }
    }
    match (of_min_pk.is_empty(), of_min_sig.is_empty()) {
        (false, true) => Some(ByScheme::MinPk(of_min_pk)),
        (true, false) => Some(ByScheme::MinSig(of_min_sig)),
        _ => None,
    }
}

/// A point of its scheme's group for keys, other than infinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(pub(super) either!(PublicKey));

impl PublicKey {
    /// Decodes and checks one compressed key, whose length tells its scheme.
    /// [`Verifier::decode_keys`](super::Verifier::decode_keys) is faster for many.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Some(Self(match Scheme::of_key(bytes)? {
            Scheme::MinPk => ByScheme::MinPk(min_pk::PublicKey::decode(bytes).ok()?),
            Scheme::MinSig => ByScheme::MinSig(min_sig::PublicKey::decode(bytes).ok()?),
        }))
    }

    /// The canonical compressed form.
    pub fn to_bytes(&self) -> KeyBytes {
        with_either!(&self.0, key => key.to_bytes().into())
    }

    /// The scheme that it is a key of.
    pub fn scheme(&self) -> Scheme {
        self.0.scheme()
    }

    /// The sum of keys, unless there are none, they cancel or they are of two schemes.
    pub(crate) fn sum<'a>(keys: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let keys = of_one_scheme(keys.into_iter().map(|key| &key.0))?;
        map_either!(keys, keys => quorate_bls::PublicKey::sum(keys)).transpose().map(Self)
    }

    /// Whether `signature` is this key's signature of `message`.
    pub fn signed(&self, message: &[u8], signature: &Signature) -> bool {
        self.signed_under(self.scheme().message_dst(), message, signature)
    }

    /// Whether `proof` is this key's proof of possession.
    pub fn is_possessed(&self, proof: &Signature) -> bool {
        self.signed_under(self.scheme().possession_dst(), &self.to_bytes(), proof)
    }

    fn signed_under(&self, dst: &[u8], message: &[u8], signature: &Signature) -> bool {
        fn holds<S: quorate_bls::Scheme>(
            key: &quorate_bls::PublicKey<S>,
            dst: &[u8],
            message: &[u8],
            signature: &Signature,
        ) -> bool {
            signature.0.get::<quorate_bls::Signature<S>>().is_some_and(|signature| {
                reference::verify(dst, &Claim::new(signature).part(Keys::inline([key]), message)).is_ok()
            })
        }
        with_either!(&self.0, key => holds(key, dst, message, signature))
    }
}

/// A point of its scheme's group for signatures, other than infinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature(pub(super) either!(Signature));

impl Signature {
    /// Decodes one compressed signature, whose length tells its scheme, and checks that it is in its group and is not
    /// infinity.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        // One scheme's signatures are as long as the other's keys.
        Some(Self(match Scheme::of_key(bytes)?.other() {
            Scheme::MinPk => ByScheme::MinPk(min_pk::Signature::decode(bytes).ok()?),
            Scheme::MinSig => ByScheme::MinSig(min_sig::Signature::decode(bytes).ok()?),
        }))
    }

    /// The canonical compressed form.
    pub fn to_bytes(&self) -> SignatureBytes {
        with_either!(&self.0, signature => signature.to_bytes().into())
    }

    /// The scheme that it is a signature of.
    pub fn scheme(&self) -> Scheme {
        self.0.scheme()
    }

    /// The aggregate of signatures, unless there are none, they cancel or they are of two schemes.
    pub fn aggregate<'a>(signatures: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let signatures = of_one_scheme(signatures.into_iter().map(|signature| &signature.0))?;
        map_either!(signatures, signatures => quorate_bls::Signature::sum(signatures)).transpose().map(Self)
    }
}
