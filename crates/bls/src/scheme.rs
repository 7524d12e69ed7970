//! The two ways to share G1 and G2 out between keys and signatures.

use std::{fmt::Debug, hash::Hash, sync::OnceLock};

use blst::{blst_p1_affine, blst_p2_affine, blst_scalar};
use bytemuck::Pod;

use crate::kernel::{Arithmetic, G1, G2, Group, Instructions};

/// [`MinPk`] or [`MinSig`], for code that is written once for both.
pub trait Scheme: Groups + Copy + Debug + Eq + Hash + Send + Sync + 'static {
    /// A compressed key: `[u8; 48]` or `[u8; 96]`.
    type KeyBytes: Pod + AsRef<[u8]> + Debug + Eq + Send + Sync;
    /// A compressed signature: `[u8; 96]` or `[u8; 48]`.
    type SignatureBytes: Pod + AsRef<[u8]> + Debug + Eq + Send + Sync;

    /// The IETF proof-of-possession scheme's tag for messages.
    const MESSAGE_TAG: &'static [u8];
    /// Its tag for proofs of possession.
    const PROOF_TAG: &'static [u8];
}

/// The private half of [`Scheme`].
pub trait Groups {
    type KeyPoint: Group;
    type SignaturePoint: Group;

    fn arithmetic(instructions: Instructions) -> Option<Arithmetic<Self::KeyPoint, Self::SignaturePoint>>;

    /// The results of the self-test on IFMA and on AVX2.
    fn self_tests() -> &'static [OnceLock<bool>; 2];

    /// The scalar is a valid secret key.
    fn public_key(secret: &blst_scalar) -> Self::KeyPoint;

    /// Likewise.
    fn sign(secret: &blst_scalar, message: &[u8], tag: &[u8]) -> Self::SignaturePoint;
}

/// Keys in G1 and signatures in G2. The module [`min_pk`](crate::min_pk) names the types that go with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MinPk {}

/// Signatures in G1 and keys in G2. The module [`min_sig`](crate::min_sig) names the types that go with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MinSig {}

impl Scheme for MinPk {
    type KeyBytes = [u8; 48];
    type SignatureBytes = [u8; 96];

    const MESSAGE_TAG: &'static [u8] = b"BLS_SIG_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_";
    const PROOF_TAG: &'static [u8] = b"BLS_POP_BLS12381G2_XMD:SHA-256_SSWU_RO_POP_";
}

impl Scheme for MinSig {
    type KeyBytes = [u8; 96];
    type SignatureBytes = [u8; 48];

    const MESSAGE_TAG: &'static [u8] = b"BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_POP_";
    const PROOF_TAG: &'static [u8] = b"BLS_POP_BLS12381G1_XMD:SHA-256_SSWU_RO_POP_";
}

/// Ties a scheme to its groups, and to blst's module of the same name.
macro_rules! groups {
    ($scheme:ident, $module:ident, keys: $key:ident as $blst_key:ident, signatures: $signature:ident as $blst_signature:ident) => {
        impl Groups for $scheme {
            type KeyPoint = $key;
            type SignaturePoint = $signature;

            fn arithmetic(instructions: Instructions) -> Option<Arithmetic<$key, $signature>> {
                instructions.$module()
            }

            fn self_tests() -> &'static [OnceLock<bool>; 2] {
                static RESULTS: [OnceLock<bool>; 2] = [const { OnceLock::new() }; 2];
                &RESULTS
            }

            fn public_key(secret: &blst_scalar) -> $key {
                let secret: &blst::$module::SecretKey = secret.try_into().expect("the scalar is a valid key");
                $blst_key::from(secret.sk_to_pk()).into()
            }

            fn sign(secret: &blst_scalar, message: &[u8], tag: &[u8]) -> $signature {
                let secret: &blst::$module::SecretKey = secret.try_into().expect("the scalar is a valid key");
                $blst_signature::from(secret.sign(message, tag, &[])).into()
            }
        }

        impl crate::AsKey<$scheme> for blst::$module::PublicKey {
            fn input(&self) -> crate::input::Input<'_, $key> {
                crate::input::Input::Unchecked($blst_key::from(*self).into())
            }
        }

        impl crate::AsSignature<$scheme> for blst::$module::Signature {
            fn input(&self) -> crate::input::Input<'_, $signature> {
                crate::input::Input::Unchecked($blst_signature::from(*self).into())
            }
        }

        impl From<crate::PublicKey<$scheme>> for blst::$module::PublicKey {
            fn from(key: crate::PublicKey<$scheme>) -> Self {
                $blst_key::from(key.0).into()
            }
        }

        impl From<crate::Signature<$scheme>> for blst::$module::Signature {
            fn from(signature: crate::Signature<$scheme>) -> Self {
                $blst_signature::from(signature.0).into()
            }
        }
    };
}

groups!(MinPk, min_pk, keys: G1 as blst_p1_affine, signatures: G2 as blst_p2_affine);
groups!(MinSig, min_sig, keys: G2 as blst_p2_affine, signatures: G1 as blst_p1_affine);
