//! A validator set, stored with its keys uncompressed so that it opens without a square root or a pairing.

use std::{borrow::Cow, collections::BTreeMap, io, sync::Arc};

use bytes::{Buf, Bytes};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    Content, FormatError,
    header::{HEADER_BYTES, seal, unseal, version},
};
use crate::{
    bls::{KeyTable, ValidatorSet},
    protocol::{Digest, Dst, Epoch, Foreign, Membership, MembershipBuilder, Scheme, Terms, Text, Thresholds},
};

/// The length and checksum of the keys, the proofs and the description, then the checksum of those. With the header it
/// comes to 56 bytes, which keeps the keys that follow aligned.
const TABLE_BYTES: usize = 3 * 12 + 4;

/// The third section. Encoded by postcard, so the order of fields is the format.
#[derive(Serialize, Deserialize)]
struct Description<'a> {
    chain: Text,
    epoch: Epoch,
    foreign: Option<ForeignFlags>,
    thresholds: Thresholds,
    digest: Digest,
    weights: Cow<'a, [u64]>,
    names: Cow<'a, BTreeMap<usize, Text>>,
}

#[derive(Serialize, Deserialize)]
struct ForeignFlags {
    signers_observe: bool,
    possession_checked: bool,
}

/// What follows the description from version 2 on. The default is what version 1 implies.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Signing {
    scheme: Scheme,
    dst: Option<Dst>,
}

/// Writes a set in the compiled form, in the lowest format version that can hold it.
pub fn write_compiled_set(mut out: impl io::Write, set: &ValidatorSet) -> io::Result<()> {
    let (version, description) = describe(set.membership()).map_err(io::Error::other)?;
    let (keys, sum) = set.keys().to_parts();
    let sections: [&[&[u8]]; 3] = [&[keys, &sum], &[set.proofs()], &[&description]];
    let mut table = Vec::new();
    for section in sections {
        let mut checksum = crc32fast::Hasher::new();
        section.iter().for_each(|part| checksum.update(part));
        table.extend(section.iter().map(|part| part.len() as u64).sum::<u64>().to_le_bytes());
        table.extend(checksum.finalize().to_le_bytes());
    }
    out.write_all(&Content::Set.header(version))?;
    out.write_all(&seal(table))?;
    sections.into_iter().flatten().try_for_each(|part| out.write_all(part))
}

/// The format version that a set needs, and its third section.
fn describe(membership: &Membership) -> postcard::Result<(u32, Vec<u8>)> {
    let terms = membership.terms();
    let flags =
        |&Foreign { signers_observe, possession_checked, .. }| ForeignFlags { signers_observe, possession_checked };
    let description = Description {
        chain: terms.chain.clone(),
        epoch: terms.epoch,
        foreign: terms.foreign.as_ref().map(flags),
        thresholds: terms.thresholds,
        digest: *membership.digest(),
        weights: Cow::Borrowed(&terms.weights),
        names: Cow::Borrowed(&terms.names),
    };
    let signing = Signing { scheme: terms.scheme, dst: terms.own_dst().cloned() };
    // A reader of version 1 would let a seat without a key sign.
    if signing == Signing::default() && membership.keyless().is_empty() {
        Ok((1, postcard::to_stdvec(&description)?))
    } else {
        Ok((2, postcard::to_stdvec(&(description, signing))?))
    }
}

/// Opens a file whose header has been checked, on the current rayon pool. The set keeps `file`, so that must not be
/// memory that another process can change.
///
/// Checksums find only damage. Against forgery, all that the file derives from its keys and weights is derived again.
pub(super) fn open(mut file: Bytes) -> Result<ValidatorSet, FormatError> {
    let version = file.first_chunk().map(version);
    let mut take = |length: u64| match usize::try_from(length) {
        Ok(length) if length <= file.len() => Ok(file.split_to(length)),
        _ => Err(FormatError::damaged("it is cut short")),
    };
    let start = take((HEADER_BYTES + TABLE_BYTES) as u64)?;
    let failed = |part| FormatError::damaged(format!("the checksum of its {part} fails"));
    let mut table = unseal(&start[HEADER_BYTES..]).ok_or_else(|| failed("table of sections"))?;
    let mut section = |name| {
        let section = take(table.get_u64_le())?;
        if checksum(&section) == table.get_u32_le() { Ok(section) } else { Err(failed(name)) }
    };
    let keys = section("keys")?;
    let proofs = section("proofs")?;
    let description = section("weights and names")?;
    if !file.is_empty() {
        return Err(FormatError::damaged("other bytes follow the end of the set"));
    }

    let misfit = || FormatError::damaged("its keys, proofs and weights do not fit each other");
    let (terms, stated_digest) = read_description(&description, version == Some(1)).ok_or_else(misfit)?;
    let scheme = terms.scheme;
    let seats = terms.weights.len();
    let proofs_fit = proofs.is_empty() || proofs.len() == seats * scheme.signature_bytes();
    if !proofs_fit || keys.len() != (seats + 1) * KeyTable::point_bytes(scheme) {
        return Err(misfit());
    }
    let mut builder = MembershipBuilder::new(terms);
    let keys = KeyTable::open(scheme, keys, |compressed| builder.add_keys(compressed)).map_err(FormatError::damaged)?;
    let membership = builder.finish()?;
    if *membership.digest() != stated_digest {
        return Err(FormatError::damaged("the digest that it states is not that of its keys and weights"));
    }
    Ok(ValidatorSet::from_parts(Arc::new(membership), keys, proofs))
}

/// The terms and the digest that a third section states, unless they contradict each other.
fn read_description(section: &[u8], is_version_1: bool) -> Option<(Terms, Digest)> {
    let (description, rest) = postcard::take_from_bytes(section).ok()?;
    let (Signing { scheme, dst }, rest) =
        if is_version_1 { (Signing::default(), rest) } else { postcard::take_from_bytes(rest).ok()? };
    let Description { chain, epoch, foreign, thresholds, digest, weights, names } = description;
    let derived = Thresholds::new(&weights, Some(thresholds.max_faulty), Some(thresholds.quorum)).ok()?;
    let names_fit = names.last_key_value().is_none_or(|(&index, _)| index < weights.len());
    if !rest.is_empty() || derived != thresholds || !names_fit || foreign.is_none() && dst.is_some() {
        return None;
    }
    let foreign = foreign.map(|ForeignFlags { signers_observe, possession_checked }| Foreign {
        signers_observe,
        possession_checked,
        dst,
    });
    let terms =
        Terms { chain, epoch, scheme, foreign, thresholds, weights: weights.into_owned(), names: names.into_owned() };
    Some((terms, digest))
}

/// The CRC-32 of a section, on all threads.
fn checksum(section: &[u8]) -> u32 {
    let hash = |part| {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(part);
        hasher
    };
    let join = |mut first: crc32fast::Hasher, second| {
        first.combine(&second);
        first
    };
    section.par_chunks(4 << 20).map(hash).reduce_with(join).unwrap_or_default().finalize()
}
