//! Secret keys under a password, in the format of EIP-2335.

use std::{
    io::{self, Write},
    path::Path,
};

use aes::cipher::{KeyIvInit, StreamCipher};
use rand::{TryRng, rngs::SysRng};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use crate::{
    bls::SecretKey,
    protocol::{
        Scheme,
        limits::{MAX_KEYSTORE_PBKDF2_ROUNDS, MAX_KEYSTORE_SCRYPT_BYTES},
    },
};

const VERSION: u64 = 4;

/// The work factor of the standard's examples, which Ethereum's tools use too.
const STANDARD_COST: u32 = 1 << 18;

/// Why a keystore cannot be made or opened. No message holds any part of a secret.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
#[non_exhaustive]
pub enum KeystoreError {
    #[error("not an EIP-2335 keystore: {cause}")]
    Malformed { cause: String },
    #[error("the keystore has version {found}; only version {VERSION} (EIP-2335) is read")]
    Version { found: u64 },
    #[error("the keystore's key derivation asks for more than the limit of {limit} {unit}")]
    TooCostly { limit: u64, unit: &'static str },
    #[error("the password is wrong")]
    WrongPassword,
    #[error("the password is wrong; it starts or ends with a space, and spaces count")]
    PaddedPassword,
    #[error("the keystore is damaged: its secret is not the key of its `pubkey`")]
    WrongKey,
    #[error("the keystore's secret is no BLS12-381 key: that is 32 bytes, above 0 and below the order of the group")]
    NotAKey,
    #[error("the password is empty")]
    EmptyPassword,
    #[error("the system gave no random bytes: {cause}")]
    Random { cause: String },
}

/// A password, normalised as EIP-2335 says and erased when dropped.
pub struct Password(Zeroizing<String>);

impl Password {
    /// Decomposes the text (NFKD) and drops its control codes, line ends included.
    pub fn new(text: &str) -> Self {
        let normal = || text.nfkd().filter(|character| !character.is_control());
        // Growing the string would leave copies behind.
        let mut password = Zeroizing::new(String::with_capacity(normal().map(char::len_utf8).sum()));
        normal().for_each(|character| password.push(character));
        Self(password)
    }
}

impl PartialEq for Password {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_bytes().ct_eq(other.0.as_bytes()).into()
    }
}

/// An encrypted secret key.
///
/// ```
/// use quorate::validator::{KeyDerivation, Keystore, Password, generate_key};
///
/// let key = generate_key()?;
/// let password = Password::new("a long random password");
/// let keystore = Keystore::encrypt(&key, &password, KeyDerivation::Pbkdf2)?;
/// assert_eq!(keystore.decrypt(&password)?.public_key(), key.public_key());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Keystore {
    crypto: Crypto,
    #[serde(default)]
    description: Option<String>,
    #[serde(default)]
    pubkey: Hex,
    #[serde(default)]
    path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    uuid: Option<String>,
    version: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Crypto {
    kdf: Module<Kdf>,
    checksum: Module<Checksum>,
    cipher: Module<Cipher>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Module<F> {
    #[serde(flatten)]
    function: F,
    message: Hex,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "function", content = "params", rename_all = "lowercase")]
enum Kdf {
    Scrypt { dklen: u32, n: u64, r: u32, p: u32, salt: Hex },
    Pbkdf2 { dklen: u32, c: u32, prf: Prf, salt: Hex },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Prf {
    #[serde(rename = "hmac-sha256")]
    HmacSha256,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "function", content = "params", rename_all = "lowercase")]
enum Checksum {
    Sha256 {},
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "function", content = "params")]
enum Cipher {
    #[serde(rename = "aes-128-ctr")]
    Aes128Ctr { iv: Hex },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Hex(#[serde(with = "const_hex::serde::no_prefix")] Vec<u8>);

fn malformed(cause: impl ToString) -> KeystoreError {
    KeystoreError::Malformed { cause: cause.to_string() }
}

fn random<const N: usize>() -> Result<Zeroizing<[u8; N]>, KeystoreError> {
    let mut bytes = Zeroizing::new([0; N]);
    SysRng.try_fill_bytes(&mut *bytes).map_err(|error| KeystoreError::Random { cause: error.to_string() })?;
    Ok(bytes)
}

/// A new secret key from the system's random source.
pub fn generate_key() -> Result<SecretKey, KeystoreError> {
    Ok(SecretKey::from_seed(&*random()?))
}

impl Kdf {
    /// The first 32 bytes of the derived key. No more are used, and a longer key starts with the same ones.
    fn derive(&self, password: &Password) -> Result<Zeroizing<[u8; 32]>, KeystoreError> {
        let (mut key, password) = (Zeroizing::new([0; 32]), password.0.as_bytes());
        match *self {
            Self::Scrypt { dklen: ..32, .. } | Self::Pbkdf2 { dklen: ..32, .. } => {
                return Err(malformed("`dklen` is below 32"));
            }
            Self::Scrypt { n, r, p, ref salt, .. } => {
                let work = [128, r.into(), p.into()].into_iter().fold(n, u64::saturating_mul);
                if work > MAX_KEYSTORE_SCRYPT_BYTES {
                    return Err(KeystoreError::TooCostly { limit: MAX_KEYSTORE_SCRYPT_BYTES, unit: "bytes" });
                }
                if n < 2 || !n.is_power_of_two() {
                    return Err(malformed("scrypt's `n` is not a power of two above 1"));
                }
                let params = scrypt::Params::new(n.ilog2() as u8, r, p).map_err(malformed)?;
                scrypt::scrypt(password, &salt.0, &params, &mut *key).map_err(malformed)?;
            }
            Self::Pbkdf2 { c: 0, .. } => return Err(malformed("PBKDF2's `c` is 0")),
            Self::Pbkdf2 { c: c @ ..=MAX_KEYSTORE_PBKDF2_ROUNDS, ref salt, .. } => {
                pbkdf2::pbkdf2_hmac::<Sha256>(password, &salt.0, c, &mut *key);
            }
            Self::Pbkdf2 { .. } => {
                return Err(KeystoreError::TooCostly { limit: MAX_KEYSTORE_PBKDF2_ROUNDS.into(), unit: "rounds" });
            }
        }
        Ok(key)
    }
}

impl Cipher {
    /// Encrypts or decrypts: in counter mode they are the same.
    fn apply(&self, derived: &[u8; 32], message: &[u8]) -> Result<Zeroizing<Vec<u8>>, KeystoreError> {
        let Self::Aes128Ctr { iv } = self;
        let cipher = ctr::Ctr128BE::<aes::Aes128>::new_from_slices(&derived[..16], &iv.0);
        let mut message = Zeroizing::new(message.to_vec());
        cipher.map_err(|_| malformed("`iv` is not 16 bytes"))?.apply_keystream(&mut message);
        Ok(message)
    }
}

fn checksum(derived: &[u8; 32], ciphertext: &[u8]) -> Vec<u8> {
    Sha256::new().chain_update(&derived[16..]).chain_update(ciphertext).finalize().to_vec()
}

/// The function that stretches a password, at the cost that the standard's examples use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum KeyDerivation {
    /// Takes 256 MiB for each guess
    #[default]
    Scrypt,
    /// Quicker to open, and far quicker to guess: only for a long random password
    Pbkdf2,
}

impl Keystore {
    /// Encrypts a key, with a fresh salt.
    pub fn encrypt(key: &SecretKey, password: &Password, derivation: KeyDerivation) -> Result<Self, KeystoreError> {
        if password.0.is_empty() {
            return Err(KeystoreError::EmptyPassword);
        }
        let salt = Hex(random::<32>()?.to_vec());
        let kdf = match derivation {
            KeyDerivation::Scrypt => Kdf::Scrypt { dklen: 32, n: STANDARD_COST.into(), r: 8, p: 1, salt },
            KeyDerivation::Pbkdf2 => Kdf::Pbkdf2 { dklen: 32, c: STANDARD_COST, prf: Prf::HmacSha256, salt },
        };
        let (derived, cipher) = (kdf.derive(password)?, Cipher::Aes128Ctr { iv: Hex(random::<16>()?.to_vec()) });
        let ciphertext = cipher.apply(&derived, &*key.to_bytes())?.to_vec();
        Ok(Self {
            crypto: Crypto {
                kdf: Module { function: kdf, message: Hex::default() },
                checksum: Module { function: Checksum::Sha256 {}, message: Hex(checksum(&derived, &ciphertext)) },
                cipher: Module { function: cipher, message: Hex(ciphertext) },
            },
            description: Some(String::new()),
            pubkey: Hex(key.public_key().to_bytes().to_vec()),
            path: Some(String::new()),
            uuid: Some(uuid::Builder::from_random_bytes(*random()?).into_uuid().to_string()),
            version: VERSION,
        })
    }

    /// Recovers the key, in the scheme of its `pubkey`.
    pub fn decrypt(&self, password: &Password) -> Result<SecretKey, KeystoreError> {
        let Crypto { kdf, checksum: expected, cipher } = &self.crypto;
        let derived = kdf.function.derive(password)?;
        if !bool::from(checksum(&derived, &cipher.message.0).ct_eq(&expected.message.0)) {
            return Err(match password.0.as_str() {
                "" => KeystoreError::EmptyPassword,
                text if text.trim() != text => KeystoreError::PaddedPassword,
                _ => KeystoreError::WrongPassword,
            });
        }
        // The checksum leaves out the `iv`, so only the public key shows damage there.
        let secret = cipher.function.apply(&derived, &cipher.message.0)?;
        let key = SecretKey::from_bytes(&secret).ok_or(KeystoreError::NotAKey)?;
        let pubkey = &self.pubkey.0;
        let key = key.with_scheme(Scheme::of_key(pubkey).unwrap_or_default());
        if pubkey.is_empty() || *pubkey == *key.public_key().to_bytes() {
            Ok(key)
        } else {
            Err(KeystoreError::WrongKey)
        }
    }

    /// Reads a keystore.
    pub fn from_json(json: &[u8]) -> Result<Self, KeystoreError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let json = crate::formats::strip_bom(json);
        // The file may be a bare secret given by mistake, and serde's message would quote it.
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err(malformed("it is not a JSON object"));
        }
        match serde_json::from_slice(json).map_err(malformed)? {
            Versioned { version: VERSION } => serde_json::from_slice(json).map_err(malformed),
            Versioned { version: found } => Err(KeystoreError::Version { found }),
        }
    }

    /// Writes the keystore to a new file that only its owner can read. An existing file is never replaced.
    pub fn save(&self, path: &Path) -> io::Result<()> {
        super::create_private(path, |mut file| writeln!(file, "{}", serde_json::to_string_pretty(self)?))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn open(keystore: &Value, password: &str) -> Result<SecretKey, KeystoreError> {
        Keystore::from_json(keystore.to_string().as_bytes())?.decrypt(&Password::new(password))
    }

    #[test]
    #[ignore = "needs the standard's vectors in $QUORATE_SHARED"]
    fn the_standards_vectors_open() {
        let vectors = Path::new(&std::env::var_os("QUORATE_SHARED").unwrap()).join("data/vectors/eip2335");
        for name in ["test0.json", "test1.json"] {
            let keystore = serde_json::from_slice(&std::fs::read(vectors.join(name)).unwrap()).unwrap();
            let secret = open(&keystore, "𝔱𝔢𝔰𝔱𝔭𝔞𝔰𝔰𝔴𝔬𝔯𝔡🔑").unwrap().to_bytes();
            assert_eq!(const_hex::encode(secret), "000000000019d6689c085ae165831e934ff763ae46a2a6c172b3f1b60a8ce26f");
        }
    }

    #[test]
    fn passwords_are_decomposed_and_lose_their_control_codes() {
        assert_eq!(*Password::new("𝔱\u{e9}\u{7f} \u{85}ﬁ\t\r\n").0, "te\u{301} fi");
        let empty = Keystore::encrypt(&generate_key().unwrap(), &Password::new("\n"), KeyDerivation::Pbkdf2);
        assert!(matches!(empty, Err(KeystoreError::EmptyPassword)));
    }

    #[test]
    fn a_saved_key_comes_back_and_is_never_overwritten() {
        let (directory, key) = (tempfile::tempdir().unwrap(), generate_key().unwrap());
        let path = directory.path().join("key.json");
        let keystore = Keystore::encrypt(&key, &Password::new("sésame"), KeyDerivation::default()).unwrap();
        keystore.save(&path).unwrap();
        assert_eq!(keystore.save(&path).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
        let saved = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        assert_eq!(open(&saved, "se\u{301}same\r\n").unwrap().public_key(), key.public_key());
    }

    /// A keystore of these bytes with only the fields that opening it needs. Its password is `a`.
    fn bare(secret: &[u8]) -> Value {
        let kdf = Kdf::Pbkdf2 { dklen: 32, c: 2, prf: Prf::HmacSha256, salt: Hex(vec![1; 16]) };
        let derived = kdf.derive(&Password::new("a")).unwrap();
        let cipher = Cipher::Aes128Ctr { iv: Hex(vec![2; 16]) };
        let ciphertext = cipher.apply(&derived, secret).unwrap().to_vec();
        let crypto = Crypto {
            kdf: Module { function: kdf, message: Hex::default() },
            checksum: Module { function: Checksum::Sha256 {}, message: Hex(checksum(&derived, &ciphertext)) },
            cipher: Module { function: cipher, message: Hex(ciphertext) },
        };
        json!({"crypto": crypto, "version": 4})
    }

    #[test]
    fn a_keystore_needs_only_crypto_and_version() {
        assert_eq!(*open(&bare(&[7; 32]), "a").unwrap().to_bytes(), [7; 32]);
    }

    #[test]
    fn a_secret_out_of_range_is_not_blamed_on_the_public_key() {
        for secret in [&[0; 32][..], &[0xff; 32], &[7; 31]] {
            assert!(matches!(open(&bare(secret), "a"), Err(KeystoreError::NotAKey)));
        }
    }

    #[test]
    fn each_fault_has_its_own_error() {
        let keystore = Keystore::encrypt(&generate_key().unwrap(), &Password::new("a"), KeyDerivation::Pbkdf2).unwrap();
        let keystore = serde_json::to_value(keystore).unwrap();
        let error = |pointer: &str, value: Value| {
            let mut keystore = keystore.clone();
            *keystore.pointer_mut(pointer).unwrap() = value;
            open(&keystore, "a").unwrap_err()
        };
        let scrypt = |n: u64, r: u32| json!({"function": "scrypt", "params": {"dklen": 32, "n": n, "r": r, "p": r, "salt": ""}, "message": ""});
        use KeystoreError::*;
        assert!(matches!(open(&keystore, "b"), Err(WrongPassword)));
        assert!(matches!(open(&keystore, "a \n"), Err(PaddedPassword)));
        assert!(matches!(open(&keystore, ""), Err(EmptyPassword)));
        assert!(matches!(error("/crypto/cipher/params/iv", json!("00".repeat(16))), WrongKey | NotAKey));
        assert!(matches!(error("/pubkey", json!("ab".repeat(48))), WrongKey));
        assert!(matches!(error("/crypto/kdf/params/c", json!(u32::MAX)), TooCostly { .. }));
        assert!(matches!(error("/crypto/kdf", scrypt(1 << 40, 8)), TooCostly { .. }));
        assert!(matches!(error("/crypto/kdf", scrypt(2, u32::MAX)), TooCostly { .. }));
        assert!(matches!(error("/crypto/kdf", scrypt(0, u32::MAX)), Malformed { .. }));
        assert!(matches!(error("/version", json!(3)), Version { found: 3 }));
        assert!(!error("", json!("5ec2e7")).to_string().contains("5ec2e7"));
    }
}
