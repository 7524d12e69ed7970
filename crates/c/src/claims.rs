//! The call for a batch.

use std::borrow::Cow;

use quorate_bindings::claims::{self, Keys, Snapshot};
use quorate_bls::Fault;

use crate::{
    Bytes, Committee, Error, Registry, Status, Verifier,
    errors::{Failure, guard},
    memory::{array, check_array, handle},
};

/// Some keys, and the message that they signed. Name the keys in one of the three ways, and leave the rest as zeros.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Part {
    /// What they signed.
    pub message: Bytes,
    /// The first way: a registry, with `indices`.
    pub registry: *const Registry,
    /// An index may repeat, and then counts each time.
    pub indices: *const u32,
    /// How many indices there are.
    pub index_count: usize,
    /// The second way: a committee, with `bitmap`.
    pub committee: *const Committee,
    /// A bit for each seat, lowest bit first, in as few bytes as hold them.
    pub bitmap: Bytes,
    /// The third way: compressed keys, end to end. Their proofs of possession are the caller's to check.
    pub keys: Bytes,
}

/// That one signature is the sum of the signatures of each part's keys on that part's message.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Claim {
    /// Compressed or uncompressed.
    pub signature: Bytes,
    /// Its parts.
    pub parts: *const Part,
    /// How many there are.
    pub part_count: usize,
}

/// Whether a claim holds. Zero is no verdict, so memory that was never written cannot read as valid.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The call failed.
    Undecided = 0,
    /// The claim holds. With any other verdict it does not.
    Valid = 1,
    /// The signature is not that of these keys on these messages.
    WrongSignature = 2,
    /// A key or signature is not the canonical form of a point of its curve.
    BadEncoding = 3,
    /// A key or signature is the point at infinity.
    Infinity = 4,
    /// A key or signature is outside its group.
    NotInGroup = 5,
    /// An index names no key, or a bitmap does not fit its committee.
    BadIndex = 6,
    /// The claim has no parts, or a part has no keys.
    NoKeys = 7,
    /// The keys of a part sum to infinity.
    KeysCancel = 8,
}

impl From<Result<(), Fault>> for Verdict {
    fn from(verdict: Result<(), Fault>) -> Self {
        match verdict {
            Ok(()) => Self::Valid,
            Err(Fault::BadEncoding) => Self::BadEncoding,
            Err(Fault::Infinity) => Self::Infinity,
            Err(Fault::NotInGroup) => Self::NotInGroup,
            Err(Fault::BadIndex) => Self::BadIndex,
            Err(Fault::NoKeys) => Self::NoKeys,
            Err(Fault::KeysCancel) => Self::KeysCancel,
            Err(_) => Self::WrongSignature,
        }
    }
}

/// What a part's keys are borrowed from during the call.
enum HeldKeys<'a> {
    Indices(Snapshot, Cow<'a, [u32]>),
    Bitmap(&'a Committee, &'a [u8]),
    Inline(&'a [u8]),
}

struct HeldClaim<'a> {
    signature: &'a [u8],
    parts: Vec<(HeldKeys<'a>, &'a [u8])>,
}

impl Part {
    unsafe fn keys<'a>(&self) -> Result<HeldKeys<'a>, Failure> {
        // SAFETY: the crate's contract.
        unsafe {
            let indices = array(self.indices, self.index_count, "indices")?;
            let bitmap = self.bitmap.read("bitmap")?;
            let keys = self.keys.read("keys")?;
            match (self.registry.as_ref(), self.committee.as_ref()) {
                (Some(registry), None) if bitmap.is_empty() && keys.is_empty() => {
                    Ok(HeldKeys::Indices(registry.0.snapshot(), indices))
                }
                (None, Some(committee)) if indices.is_empty() && keys.is_empty() => {
                    Ok(HeldKeys::Bitmap(committee, bitmap))
                }
                (None, None) if indices.is_empty() && bitmap.is_empty() => Ok(HeldKeys::Inline(keys)),
                _ => Err(Failure::argument(
                    "a part has `registry` and `indices`, or `committee` and `bitmap`, or `keys`",
                )),
            }
        }
    }
}

impl Claim {
    unsafe fn hold<'a>(&self) -> Result<HeldClaim<'a>, Failure> {
        let mut parts = Vec::new();
        // SAFETY: the crate's contract.
        unsafe {
            for part in array(self.parts, self.part_count, "parts")?.iter() {
                parts.push((part.keys()?, part.message.read("message")?));
            }
            Ok(HeldClaim { signature: self.signature.read("signature")?, parts })
        }
    }
}

impl HeldClaim<'_> {
    fn lend(&self, key_bytes: usize) -> claims::Claim<'_> {
        let mut parts = Vec::with_capacity(self.parts.len());
        for (keys, message) in &self.parts {
            let keys = match keys {
                HeldKeys::Indices(snapshot, indices) => Keys::Indices(snapshot, indices),
                HeldKeys::Bitmap(committee, bitmap) => Keys::Bitmap(&committee.0, bitmap),
                HeldKeys::Inline(keys) => Keys::Inline(keys.chunks(key_bytes).collect()),
            };
            parts.push((keys, *message));
        }
        claims::Claim { signature: self.signature, parts }
    }
}

/// Writes the verdict of each of `count` claims, which is what blst gives it alone with every check on. A bad claim never
/// changes another's verdict. Larger batches cost less for each claim, and a lone one stays on the calling thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_verify(
    verifier: *const Verifier,
    claims: *const Claim,
    count: usize,
    verdicts: *mut Verdict,
    error: *mut Error,
) -> Status {
    // SAFETY: the crate's contract, and a verdict is one byte, so it is aligned anywhere.
    unsafe {
        guard(error, || {
            check_array(verdicts, count, "verdicts")?;
            (0..count).for_each(|at| verdicts.add(at).write(Verdict::Undecided));

            let verifier = &handle(verifier, "verifier")?.0;
            let held =
                array(claims, count, "claims")?.iter().map(|claim| claim.hold()).collect::<Result<Vec<_>, _>>()?;
            let lent: Vec<_> = held.iter().map(|claim| claim.lend(verifier.scheme().key_bytes())).collect();
            for (at, verdict) in verifier.verify(&lent)?.into_iter().enumerate() {
                verdicts.add(at).write(verdict.into());
            }
            Ok(())
        })
    }
}
