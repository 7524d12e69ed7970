//! Signing, all of which is blst's. The lanes never see a secret.

use std::{fmt, marker::PhantomData};

use blst::blst_scalar;
use zeroize::Zeroizing;

use crate::{PublicKey, Scheme, Signature};

/// A secret key, erased when dropped.
///
/// ```
/// use quorate_bls::min_pk::{Claim, Keys, MESSAGE_TAG, SecretKey, Verifier};
///
/// let secret = SecretKey::from_seed(&[7; 32]);
/// let signature = secret.sign(b"block", MESSAGE_TAG);
/// let key = [secret.public_key()];
/// let claim = Claim::new(&signature).part(Keys::inline(&key), b"block");
/// assert_eq!(Verifier::new(MESSAGE_TAG)?.verify(&[claim]), [Ok(())]);
/// # Ok::<(), quorate_bls::SetupError>(())
/// ```
#[derive(Clone)]
pub struct SecretKey<S: Scheme> {
    /// blst's two types of secret key hold the same scalar.
    key: blst::min_pk::SecretKey,
    scheme: PhantomData<S>,
}

impl<S: Scheme> SecretKey<S> {
    fn new(key: blst::min_pk::SecretKey) -> Self {
        Self { key, scheme: PhantomData }
    }

    fn scalar(&self) -> &blst_scalar {
        (&self.key).into()
    }

    /// Derives a key from secret, uniformly random bytes, by the IETF scheme's `KeyGen`.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self::new(blst::min_pk::SecretKey::key_gen(seed, &[]).expect("32 bytes are enough for KeyGen"))
    }

    /// Reads a 32-byte big-endian scalar, which must be neither zero nor past the group's order.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        blst::min_pk::SecretKey::from_bytes(bytes).ok().map(Self::new)
    }

    /// The scalar, big-endian.
    pub fn to_bytes(&self) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(self.key.to_bytes())
    }

    /// The same scalar as a key of a scheme.
    pub fn with_scheme<T: Scheme>(&self) -> SecretKey<T> {
        SecretKey::new(self.key.clone())
    }

    /// The key whose signatures equal the sum of these keys' signatures, unless they sum to zero.
    pub fn sum<'a>(keys: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        // This type erases itself when dropped.
        let mut total = blst_scalar::default();
        let sum = &raw mut total;
        for key in keys {
            // SAFETY: both scalars are initialised, and blst lets the output be one of the inputs.
            unsafe { blst::blst_sk_add_n_check(sum, sum, key.scalar()) };
        }
        <&blst::min_pk::SecretKey>::try_from(&total).ok().cloned().map(Self::new)
    }

    /// The public key.
    pub fn public_key(&self) -> PublicKey<S> {
        PublicKey(S::public_key(self.scalar()))
    }

    /// Signs a message under a tag.
    pub fn sign(&self, message: &[u8], tag: &[u8]) -> Signature<S> {
        Signature(S::sign(self.scalar(), message, tag))
    }

    /// Signs the compressed public key under the scheme's tag for proofs, which shows that the key was not made from
    /// other people's.
    pub fn prove_possession(&self) -> Signature<S> {
        self.sign(self.public_key().to_bytes().as_ref(), S::PROOF_TAG)
    }
}

impl<S: Scheme> fmt::Debug for SecretKey<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretKey").finish_non_exhaustive()
    }
}
