//! Calls that leave out the test of a key's group, for keys that passed it before and were then stored.
//!
//! A key outside its group makes the verdicts of the claims that name it meaningless. Pass nothing here that another
//! party could have chosen, unless something that you trust, such as a signed digest, vouches for it.

use std::{error::Error, fmt};

use crate::{
    AsKey, Committee, Fault, PublicKey, Scheme, Verifier,
    committee::{Storage, Table},
    kernel::{Curve, Group},
    sums::lists::{Lists, total},
    threads::Threads,
};

/// Keys that one task goes through. They stay in a core's cache from the check to the sum.
const CHUNK: usize = 4096;

/// Chunks that each thread is given while the chunks before them are visited.
const CHUNKS_A_THREAD: usize = 8;

/// A key that is known to be in its group, such as blst's `PublicKey` after `validate`. It is still checked to be a
/// finite point of the curve, which is cheap unless it is compressed.
///
/// ```
/// use quorate_bls::{danger, min_pk::*};
///
/// let validated = blst::min_pk::SecretKey::key_gen(&[7; 32], &[]).unwrap().sk_to_pk();
/// let key: PublicKey = danger::key_assuming_group(&validated)?;
/// assert_eq!(key.to_bytes(), validated.compress());
/// # Ok::<(), Fault>(())
/// ```
pub fn key_assuming_group<S: Scheme>(key: &(impl AsKey<S> + ?Sized)) -> Result<PublicKey<S>, Fault> {
    key.input().on_curve().map(PublicKey)
}

/// A committee's keys as they lie in memory, in blst's affine form: x then y, with the real part first in G2, and each
/// number as six 64-bit words of its value times 2^384 modulo p. A seat without a key is all zeros.
pub fn raw_keys<S: Scheme>(committee: &Committee<S>) -> &[u8] {
    bytemuck::cast_slice(committee.table().keys())
}

/// The sum of a committee's keys, in the form of [`raw_keys`].
pub fn raw_total<S: Scheme>(committee: &Committee<S>) -> Vec<u8> {
    bytemuck::bytes_of(&committee.table().minus_total.negated()).to_vec()
}

/// Bytes that are not whole points of the curve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotPoints;

impl fmt::Display for NotPoints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key is not a point of the curve")
    }
}

impl Error for NotPoints {}

/// Makes a committee of what [`raw_keys`] gave, with no square root or pairing, and with no copy if the bytes are
/// aligned to 8. They must never change. The keys' groups and proofs of possession are taken on trust.
///
/// Each key is checked to be on the curve, so that it is the only point with its compressed form. `visit` is given all
/// of those in order, a run at a time while later keys are checked, to compute the digest that vouches for them.
///
/// ```
/// use quorate_bls::{danger, min_pk::*};
///
/// let verifier = Verifier::new(MESSAGE_TAG)?;
/// let key = SecretKey::from_seed(&[7; 32]).public_key();
/// let stored = danger::raw_keys(&Committee::assuming_possession(&verifier, [Some(key)])).to_vec();
///
/// let mut compressed = Vec::new();
/// let committee = danger::committee_assuming_group(&verifier, stored, |keys| compressed.extend_from_slice(keys))?;
/// assert_eq!(compressed, key.to_bytes());
/// assert_eq!(committee.get(0), Some(key));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn committee_assuming_group<S: Scheme>(
    verifier: &Verifier<S>,
    raw_keys: impl AsRef<[u8]> + Send + Sync + 'static,
    visit: impl FnMut(&[u8]) + Send,
) -> Result<Committee<S>, NotPoints> {
    // Boxed first, because bytes that are held inline would move.
    let owner = Box::new(raw_keys);
    let bytes = (*owner).as_ref();
    let point_bytes = size_of::<S::KeyPoint>();
    if !bytes.len().is_multiple_of(point_bytes) {
        return Err(NotPoints);
    }
    let storage = match bytemuck::try_cast_slice::<u8, S::KeyPoint>(bytes) {
        Ok(_) => Storage::Bytes(owner),
        Err(_) => Storage::Points(bytes.chunks(point_bytes).map(bytemuck::pod_read_unaligned).collect()),
    };

    let keys = storage.points();
    let (vacant, sum) = verifier.run_for_sums(keys.len(), |context| {
        let chunks = examine_all(context.arithmetic.keys, context.threads, keys, visit)?;
        let sum = total(context.keys(), &chunks.iter().map(|chunk| &chunk.sum).collect::<Vec<_>>());
        Ok((chunks.into_iter().flat_map(|chunk| chunk.vacant).collect(), sum))
    })?;
    Ok(Committee::from_table(Table::new(storage, vacant, &sum)))
}

/// What a chunk of stored keys comes to.
struct Examined<P> {
    /// The compressed keys, end to end, until they have been visited.
    compressed: Vec<u8>,
    vacant: Vec<usize>,
    sum: P,
}

fn examine_all<P: Group>(
    curve: &dyn Curve<P>,
    threads: Threads,
    keys: &[P],
    mut visit: impl FnMut(&[u8]) + Send,
) -> Result<Vec<Examined<P>>, NotPoints> {
    let mut visit_all = |chunks: &mut [Examined<P>]| {
        for chunk in chunks {
            visit(&std::mem::take(&mut chunk.compressed));
        }
    };
    let starts: Vec<_> = (0..keys.len()).step_by(CHUNK).collect();
    let mut examined = Vec::with_capacity(starts.len());
    let mut visited = 0;
    for starts in starts.chunks(CHUNKS_A_THREAD * threads.count()) {
        let examine_next = || threads.map(starts, 1, |&start| examine(curve, keys, start));
        let ((), next) = threads.join(|| visit_all(&mut examined[visited..]), examine_next);
        visited = examined.len();
        for chunk in next {
            examined.push(chunk?);
        }
    }
    visit_all(&mut examined[visited..]);
    Ok(examined)
}

fn examine<P: Group>(curve: &dyn Curve<P>, all_keys: &[P], start: usize) -> Result<Examined<P>, NotPoints> {
    let keys = &all_keys[start..all_keys.len().min(start + CHUNK)];
    let mut compressed = vec![0; keys.len() * P::BYTES];
    for (key, bytes) in keys.iter().zip(compressed.chunks_exact_mut(P::BYTES)) {
        if !key.is_on_curve() {
            return Err(NotPoints);
        }
        key.compress(bytes);
    }
    let vacant = (start..).zip(keys).filter(|(_, key)| key.is_infinity()).map(|(seat, _)| seat).collect();
    let mut all = Lists::default();
    all.push(keys);
    Ok(Examined { compressed, vacant, sum: all.sums(curve)[0] })
}
