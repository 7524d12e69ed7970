//! Keys and signatures of either scheme, one at a time. Only blst touches a secret.

use std::{any::Any, fmt};

use blst::{BLST_ERROR, MultiPoint, Pairing, blst_p1_affine, blst_p2_affine, blst_scalar, min_pk, min_sig};
use zeroize::{Zeroize, Zeroizing};

use crate::protocol::{KeyBytes, PointBytes, Scheme, SignatureBytes};

/// A secret key and the scheme that it signs in, which is `min-pk` [unless changed](Self::with_scheme). Erased when
/// dropped.
#[derive(Clone)]
pub struct SecretKey {
    /// blst's two types of secret key are the same scalar.
    scalar: min_pk::SecretKey,
    scheme: Scheme,
}

impl SecretKey {
    /// Derives a key from secret, uniformly random bytes, by the IETF scheme's `KeyGen`.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        let scalar = min_pk::SecretKey::key_gen(seed, &[]).expect("32 bytes are enough for KeyGen");
        Self { scalar, scheme: Scheme::MinPk }
    }

    /// Reads a 32-byte big-endian scalar, which must be neither zero nor past the group's order.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Some(Self { scalar: min_pk::SecretKey::from_bytes(bytes).ok()?, scheme: Scheme::MinPk })
    }

    /// The same secret as a key of `scheme`.
    #[must_use]
    pub fn with_scheme(self, scheme: Scheme) -> Self {
        Self { scheme, ..self }
    }

    /// The scheme that it signs in.
    pub fn scheme(&self) -> Scheme {
        self.scheme
    }

    /// The scalar, big-endian.
    pub fn to_bytes(&self) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(self.scalar.to_bytes())
    }

    /// The key whose signatures equal the aggregate of these keys' signatures, unless they sum to zero or are of two
    /// schemes.
    pub fn sum<'a>(keys: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut keys = keys.into_iter().peekable();
        let scheme = keys.peek()?.scheme;
        let mut one_scheme = true;
        let mut total = blst_scalar::default();
        let sum = &raw mut total;
        for key in keys {
            one_scheme &= key.scheme == scheme;
            let key: &blst_scalar = (&key.scalar).into();
            // SAFETY: both scalars are initialised, and blst lets the output be one of the inputs.
            unsafe { blst::blst_sk_add_n_check(sum, sum, key) };
        }
        let scalar = <&min_pk::SecretKey>::try_from(&total).ok().cloned();
        total.zeroize();
        one_scheme.then_some(Self { scalar: scalar?, scheme })
    }

    fn as_min_sig(&self) -> &min_sig::SecretKey {
        <&blst_scalar>::from(&self.scalar).try_into().expect("the scalar was checked when the key was made")
    }

    /// The public key.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(match self.scheme {
            Scheme::MinPk => Point::G1(self.scalar.sk_to_pk().into()),
            Scheme::MinSig => Point::G2(self.as_min_sig().sk_to_pk().into()),
        })
    }

    /// Signs a message. A validator signs as an observer only through its guard.
    pub fn sign(&self, message: &[u8]) -> Signature {
        self.sign_with_dst(message, self.scheme.message_dst())
    }

    /// Signs a message under another protocol's tag.
    pub fn sign_with_dst(&self, message: &[u8], dst: &[u8]) -> Signature {
        Signature(match self.scheme {
            Scheme::MinPk => Point::G2(self.scalar.sign(message, dst, &[]).into()),
            Scheme::MinSig => Point::G1(self.as_min_sig().sign(message, dst, &[]).into()),
        })
    }

    /// Signs the public key, to show that it was not made from other people's keys.
    pub fn prove_possession(&self) -> Signature {
        self.sign_with_dst(&self.public_key().to_bytes(), self.scheme.possession_dst())
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey").field("scheme", &self.scheme).finish_non_exhaustive()
    }
}

/// A point of either curve, in blst's affine form, where infinity is all zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Point {
    G1(blst_p1_affine),
    G2(blst_p2_affine),
}

impl Point {
    /// The point of G1 or G2, by the length of its compressed form, unless it is infinity or outside the group.
    fn decode(bytes: &[u8]) -> Option<Self> {
        // blst would also take an uncompressed point of G1, which is as long as a compressed one of G2.
        match Scheme::of_key(bytes)? {
            Scheme::MinPk => min_pk::PublicKey::key_validate(bytes).ok().map(|point| Self::G1(point.into())),
            Scheme::MinSig => min_sig::PublicKey::key_validate(bytes).ok().map(|point| Self::G2(point.into())),
        }
    }

    pub(super) fn compress(&self) -> PointBytes {
        match *self {
            Self::G1(point) => min_pk::PublicKey::from(point).compress().into(),
            Self::G2(point) => min_sig::PublicKey::from(point).compress().into(),
        }
    }

    pub(super) fn is_infinity(&self) -> bool {
        match self {
            Self::G1(point) => *point == blst_p1_affine::default(),
            Self::G2(point) => *point == blst_p2_affine::default(),
        }
    }

    /// The sum, unless there are no points or they are of both curves.
    pub(super) fn sum(points: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut of_g1 = Vec::new();
        let mut of_g2 = Vec::new();
        for point in points {
            match point {
                Self::G1(point) => of_g1.push(point),
                Self::G2(point) => of_g2.push(point),
            }
        }
        match (&of_g1[..], &of_g2[..]) {
            ([_, ..], []) => Some(Self::sum_of_g1(&of_g1)),
            ([], [_, ..]) => Some(Self::sum_of_g2(&of_g2)),
            _ => None,
        }
    }

    pub(super) fn sum_of_g1(points: &[blst_p1_affine]) -> Self {
        Self::G1(min_pk::AggregatePublicKey::from(points.add()).to_public_key().into())
    }

    pub(super) fn sum_of_g2(points: &[blst_p2_affine]) -> Self {
        Self::G2(min_sig::AggregatePublicKey::from(points.add()).to_public_key().into())
    }

    /// blst's pairing context tells the scheme by the types that it is given.
    pub(super) fn as_any(&self) -> &dyn Any {
        match self {
            Self::G1(point) => point,
            Self::G2(point) => point,
        }
    }
}

/// A point of its scheme's group for keys, other than infinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(pub(super) Point);

impl PublicKey {
    /// Decodes and checks one key, whose length tells its scheme.
    /// [`Verifier::decode_keys`](super::Verifier::decode_keys) is faster for many.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Point::decode(bytes).map(Self)
    }

    /// The canonical compressed form.
    pub fn to_bytes(&self) -> KeyBytes {
        self.0.compress()
    }

    /// The scheme that it is a key of.
    pub fn scheme(&self) -> Scheme {
        match self.0 {
            Point::G1(_) => Scheme::MinPk,
            Point::G2(_) => Scheme::MinSig,
        }
    }

    /// Whether `signature` is this key's signature of `message`.
    pub fn signed(&self, message: &[u8], signature: &Signature) -> bool {
        signature.is_of(&[(*self, message)], self.scheme().message_dst())
    }

    /// Whether `proof` is this key's proof of possession.
    pub fn is_possessed(&self, proof: &Signature) -> bool {
        proof.is_of(&[(*self, &self.to_bytes())], self.scheme().possession_dst())
    }
}

/// A point of its scheme's group for signatures, other than infinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature(pub(super) Point);

impl Signature {
    /// Decodes one signature, whose length tells its scheme, and checks that it is in its group and is not infinity.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Point::decode(bytes).map(Self)
    }

    /// The canonical compressed form.
    pub fn to_bytes(&self) -> SignatureBytes {
        self.0.compress()
    }

    /// The scheme that it is a signature of.
    pub fn scheme(&self) -> Scheme {
        match self.0 {
            Point::G1(_) => Scheme::MinSig,
            Point::G2(_) => Scheme::MinPk,
        }
    }

    /// The aggregate of signatures, unless there are none, they cancel or they are of two schemes.
    pub fn aggregate<'a>(signatures: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let sum = Point::sum(signatures.into_iter().map(|signature| signature.0))?;
        (!sum.is_infinity()).then_some(Self(sum))
    }

    /// Whether this is the aggregate of each key's signature of its message.
    pub(super) fn is_of(&self, signers: &[(PublicKey, &[u8])], dst: &[u8]) -> bool {
        let mut pairing = Pairing::new(true, dst);
        for (at, (key, message)) in signers.iter().enumerate() {
            let signature = if at == 0 { self.0.as_any() } else { &() };
            // Both types hold only points of their groups, so blst need not check them again.
            if key.scheme() != self.scheme()
                || pairing.aggregate(key.0.as_any(), false, signature, false, message, &[]) != BLST_ERROR::BLST_SUCCESS
            {
                return false;
            }
        }
        pairing.commit();
        pairing.finalverify(None)
    }
}
