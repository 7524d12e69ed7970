//! Light-client objects as SSZ, which a beacon node sends when asked for `application/octet-stream`.
//!
//! The bytes name neither their kind nor their fork, and the HTTP header that does is not saved with them. So each
//! layout is tried. Their lengths and first offsets differ, and a wrong guess could only fail to verify.

use libssz::SszDecode;
use libssz_derive::SszDecode;

use super::{
    Bootstrap, Header, Object, Update,
    containers::{BeaconHeader, PayloadHeader, SyncAggregate, SyncCommittee, Vector},
    header::Execution,
    objects::Branched,
};
use crate::{
    formats::Integer,
    protocol::{Digest, Malformed, limits::MAX_LIGHT_CLIENT_OBJECT_BYTES},
};

/// One fork's `LightClientHeader`.
trait HeaderLayout: SszDecode {
    fn into_header(self) -> Result<Header, Malformed>;
}

#[derive(SszDecode)]
struct CapellaHeader<const BLOB_GAS_BYTES: usize> {
    beacon: BeaconHeader,
    execution: PayloadHeader<BLOB_GAS_BYTES>,
    execution_branch: Vector<Digest, 4>,
}

type DenebHeader = CapellaHeader<8>;

#[derive(SszDecode)]
struct GloasHeader {
    beacon: BeaconHeader,
    execution_block_hash: Digest,
    execution_branch: Vector<Digest, 11>,
}

impl HeaderLayout for BeaconHeader {
    fn into_header(self) -> Result<Header, Malformed> {
        Ok(self.reduce(Execution::Absent, Vec::new()))
    }
}

impl<const BLOB_GAS_BYTES: usize> HeaderLayout for CapellaHeader<BLOB_GAS_BYTES> {
    fn into_header(self) -> Result<Header, Malformed> {
        Ok(self.beacon.reduce(self.execution.reduce()?, self.execution_branch.0))
    }
}

impl HeaderLayout for GloasHeader {
    fn into_header(self) -> Result<Header, Malformed> {
        Ok(self.beacon.reduce(Execution::BlockHash(self.execution_block_hash), self.execution_branch.0))
    }
}

#[derive(SszDecode)]
struct BootstrapSsz<H: HeaderLayout, const COMMITTEE_DEPTH: usize> {
    header: H,
    committee: SyncCommittee,
    committee_branch: Vector<Digest, COMMITTEE_DEPTH>,
}

#[derive(SszDecode)]
struct UpdateSsz<H: HeaderLayout, const COMMITTEE_DEPTH: usize, const FINALITY_DEPTH: usize> {
    attested: H,
    next: SyncCommittee,
    next_branch: Vector<Digest, COMMITTEE_DEPTH>,
    finalized: H,
    finality_branch: Vector<Digest, FINALITY_DEPTH>,
    aggregate: SyncAggregate,
    signature_slot: Integer,
}

#[derive(SszDecode)]
struct FinalityUpdateSsz<H: HeaderLayout, const FINALITY_DEPTH: usize> {
    attested: H,
    finalized: H,
    finality_branch: Vector<Digest, FINALITY_DEPTH>,
    aggregate: SyncAggregate,
    signature_slot: Integer,
}

#[derive(SszDecode)]
struct OptimisticUpdateSsz<H: HeaderLayout> {
    attested: H,
    aggregate: SyncAggregate,
    signature_slot: Integer,
}

/// The object, if `bytes` have one of the four layouts of the fork with this header and these lengths of branch.
fn decode_in_fork<H: HeaderLayout, const COMMITTEE_DEPTH: usize, const FINALITY_DEPTH: usize>(
    bytes: &[u8],
) -> Result<Option<Object>, Malformed> {
    if let Ok(ssz) = BootstrapSsz::<H, COMMITTEE_DEPTH>::from_ssz_bytes(bytes) {
        let header = ssz.header.into_header()?;
        let committee = Branched { value: ssz.committee.reduce()?, branch: ssz.committee_branch.0 };
        return Ok(Some(Object::Bootstrap(Bootstrap { header, committee, block_roots: None, validators_root: None })));
    }
    let update = if let Ok(ssz) = UpdateSsz::<H, COMMITTEE_DEPTH, FINALITY_DEPTH>::from_ssz_bytes(bytes) {
        Update {
            next: Branched { value: ssz.next.reduce()?, branch: ssz.next_branch.0 }.unless_blank(),
            finalized: Branched { value: ssz.finalized.into_header()?, branch: ssz.finality_branch.0 }.unless_blank(),
            ..ssz.aggregate.into_update(ssz.attested.into_header()?, ssz.signature_slot)
        }
    } else if let Ok(ssz) = FinalityUpdateSsz::<H, FINALITY_DEPTH>::from_ssz_bytes(bytes) {
        Update {
            finalized: Branched { value: ssz.finalized.into_header()?, branch: ssz.finality_branch.0 }.unless_blank(),
            ..ssz.aggregate.into_update(ssz.attested.into_header()?, ssz.signature_slot)
        }
    } else if let Ok(ssz) = OptimisticUpdateSsz::<H>::from_ssz_bytes(bytes) {
        ssz.aggregate.into_update(ssz.attested.into_header()?, ssz.signature_slot)
    } else {
        return Ok(None);
    };
    Ok(Some(Object::Update(update)))
}

impl Object {
    /// Reads one SSZ object of any fork from Altair to Gloas, and computes its roots.
    pub fn from_ssz(bytes: &[u8]) -> Result<Self, Malformed> {
        let altair = decode_in_fork::<BeaconHeader, 5, 6>;
        let capella = decode_in_fork::<CapellaHeader<0>, 5, 6>;
        let deneb = decode_in_fork::<DenebHeader, 5, 6>;
        let electra = decode_in_fork::<DenebHeader, 6, 7>;
        let gloas = decode_in_fork::<GloasHeader, 11, 9>;
        if bytes.len() <= MAX_LIGHT_CLIENT_OBJECT_BYTES {
            for decode in [altair, capella, deneb, electra, gloas] {
                if let Some(object) = decode(bytes)? {
                    return Ok(object);
                }
            }
        }
        let length = bytes.len();
        Err(Malformed::new(format_args!("its {length} bytes are no SSZ bootstrap or update from Altair to Gloas")))
    }
}

/// The objects in an answer of `/eth/v1/beacon/light_client/updates`, or `None` if `bytes` do not start like one.
///
/// Each is framed by a length of 8 bytes, which also counts the fork digest after it. That digest is not signed, so it
/// is skipped.
pub fn decode_list(mut bytes: &[u8]) -> Option<Vec<Result<Object, Malformed>>> {
    const FORK_DIGEST_BYTES: usize = 4;
    /// Twice the largest update, and less than the first bytes of a compressed file would say.
    const MAX_FRAME_BYTES: usize = 64 << 10;
    let frame_length = |bytes: &[u8]| {
        let length = usize::try_from(u64::from_le_bytes(*bytes.first_chunk()?)).ok()?;
        (FORK_DIGEST_BYTES..=MAX_FRAME_BYTES).contains(&length).then_some(length)
    };
    frame_length(bytes)?;

    let mut objects = Vec::new();
    while !bytes.is_empty() {
        let framed = frame_length(bytes).and_then(|length| bytes[size_of::<u64>()..].split_at_checked(length));
        let Some((frame, rest)) = framed else {
            objects.push(Err(Malformed::new("the file is cut short or damaged from here on; fetch it again")));
            break;
        };
        objects.push(Object::from_ssz(&frame[FORK_DIGEST_BYTES..]));
        bytes = rest;
    }
    Some(objects)
}
