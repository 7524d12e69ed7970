//! The specification's containers that JSON and SSZ spell field for field alike, and their roots. The order of the
//! fields is that of their encoding.

use libssz::{DecodeError, SszDecode};
use libssz_derive::SszDecode;
use serde::Deserialize;

use super::{
    Committee, Header, SEATS, Update,
    header::Execution,
    merkle::{self, chunk, integer},
};
use crate::{
    formats::{Hex, Integer},
    protocol::{Digest, Malformed},
};

#[derive(Deserialize, SszDecode)]
#[serde(deny_unknown_fields, expecting = "a beacon block header")]
pub struct BeaconHeader {
    pub slot: Integer,
    pub proposer_index: Integer,
    pub parent_root: Digest,
    pub state_root: Digest,
    pub body_root: Digest,
}

/// `BLOB_GAS_BYTES` is 8 from Deneb, and 0 in Capella, which lacks the last two fields.
#[derive(Deserialize, SszDecode)]
#[serde(deny_unknown_fields, expecting = "an execution payload header")]
pub struct PayloadHeader<const BLOB_GAS_BYTES: usize> {
    parent_hash: Digest,
    fee_recipient: Hex<[u8; 20]>,
    state_root: Digest,
    receipts_root: Digest,
    logs_bloom: Hex<[u8; 256]>,
    prev_randao: Digest,
    block_number: Integer,
    gas_limit: Integer,
    gas_used: Integer,
    timestamp: Integer,
    extra_data: Hex<Vec<u8>>,
    /// JSON is read up to 64 bits, which already hold a fee of 18 ether for one unit of gas.
    base_fee_per_gas: Number<32>,
    block_hash: Digest,
    transactions_root: Digest,
    withdrawals_root: Digest,
    #[serde(default)]
    blob_gas_used: Number<BLOB_GAS_BYTES>,
    #[serde(default)]
    excess_blob_gas: Number<BLOB_GAS_BYTES>,
}

#[derive(Deserialize, SszDecode)]
#[serde(deny_unknown_fields, expecting = "a sync committee")]
pub struct SyncCommittee {
    pubkeys: Vector<Hex<[u8; 48]>, SEATS>,
    aggregate_pubkey: Hex<[u8; 48]>,
}

#[derive(Deserialize, SszDecode)]
#[serde(deny_unknown_fields, expecting = "a sync aggregate")]
pub struct SyncAggregate {
    sync_committee_bits: Hex<[u8; SEATS / 8]>,
    sync_committee_signature: Hex<[u8; 96]>,
}

impl BeaconHeader {
    pub fn reduce(self, execution: Execution, execution_branch: Vec<Digest>) -> Header {
        let Self { slot, proposer_index, parent_root, state_root, body_root } = self;
        let fields = [integer(slot.0), integer(proposer_index.0), parent_root, state_root, body_root];
        Header {
            slot: slot.0,
            root: merkle::root(fields),
            state_root,
            body_root,
            beacon_is_blank: merkle::is_blank(&fields),
            execution,
            execution_branch,
        }
    }
}

impl<const BLOB_GAS_BYTES: usize> PayloadHeader<BLOB_GAS_BYTES> {
    pub fn reduce(self) -> Result<Execution, Malformed> {
        if self.extra_data.0.len() > 32 {
            return Err(Malformed::new("`extra_data` is longer than 32 bytes"));
        }
        let bloom_root = merkle::root(self.logs_bloom.0.chunks(32).map(chunk));
        let extra_root = merkle::parent(&chunk(&self.extra_data.0), &integer(self.extra_data.0.len() as u64));
        let fields_with = |bloom_root, extra_root| {
            vec![
                self.parent_hash,
                chunk(&self.fee_recipient.0),
                self.state_root,
                self.receipts_root,
                bloom_root,
                self.prev_randao,
                integer(self.block_number.0),
                integer(self.gas_limit.0),
                integer(self.gas_used.0),
                integer(self.timestamp.0),
                extra_root,
                self.base_fee_per_gas.0,
                self.block_hash,
                self.transactions_root,
                self.withdrawals_root,
                self.blob_gas_used.0,
                self.excess_blob_gas.0,
            ]
        };
        // These two fields are hashed, so their roots are not zero even when they are empty.
        let is_blank = self.logs_bloom.0 == [0; 256]
            && self.extra_data.0.is_empty()
            && merkle::is_blank(&fields_with(merkle::ZERO, merkle::ZERO));
        Ok(Execution::Payload { fields: fields_with(bloom_root, extra_root), is_blank })
    }
}

impl SyncCommittee {
    pub fn reduce(self) -> Result<Committee, Malformed> {
        let keys: Vec<_> = self.pubkeys.0.into_iter().map(|key| key.0).collect();
        if keys.len() != SEATS {
            return Err(Malformed::new(format_args!("a sync committee has {SEATS} keys, not {}", keys.len())));
        }
        let aggregate = self.aggregate_pubkey.0;
        let keys_root = merkle::root(keys.iter().map(merkle::key_root));
        let root = merkle::parent(&keys_root, &merkle::key_root(&aggregate));
        let is_blank = keys.iter().chain([&aggregate]).all(|key| *key == [0; 48]);
        Ok(Committee { keys, root, is_blank })
    }
}

impl SyncAggregate {
    /// The optimistic update that this makes with a header. The other kinds of update add to it.
    pub fn into_update(self, attested: Header, signature_slot: Integer) -> Update {
        Update {
            attested,
            finalized: None,
            next: None,
            block_roots: None,
            bits: self.sync_committee_bits.0.to_vec().into(),
            signature: self.sync_committee_signature.0.into(),
            signature_slot: signature_slot.0,
        }
    }
}

/// An unsigned integer of `BYTES` bytes, as its Merkle node.
#[derive(Default, Deserialize)]
#[serde(from = "Integer")]
struct Number<const BYTES: usize>(Digest);

impl<const BYTES: usize> From<Integer> for Number<BYTES> {
    fn from(value: Integer) -> Self {
        Self(integer(value.0))
    }
}

/// `LENGTH` items of a fixed size. SSZ fixes their number, and JSON does not.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct Vector<T, const LENGTH: usize>(pub Vec<T>);

/// Decodes a type that takes a fixed number of bytes.
macro_rules! fixed_size {
    (impl[$($generics:tt)*] $type:ty, $size:expr, $decode:expr) => {
        impl<$($generics)*> SszDecode for $type {
            fn is_fixed_size() -> bool {
                true
            }

            fn fixed_size() -> usize {
                $size
            }

            fn from_ssz_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
                if bytes.len() != $size {
                    return Err(DecodeError::InvalidFixedLength { expected: $size, got: bytes.len() });
                }
                ($decode)(bytes)
            }
        }
    };
}

fixed_size!(impl[] Digest, 32, |bytes| Ok(chunk(bytes)));
fixed_size!(impl[] Integer, 8, |bytes| u64::from_ssz_bytes(bytes).map(Self));
fixed_size!(impl[const BYTES: usize] Number<BYTES>, BYTES, |bytes| Ok(Self(chunk(bytes))));
fixed_size!(impl[const BYTES: usize] Hex<[u8; BYTES]>, BYTES, |bytes| SszDecode::from_ssz_bytes(bytes).map(Self));
fixed_size!(
    impl[T: SszDecode, const LENGTH: usize] Vector<T, LENGTH>,
    LENGTH * T::fixed_size(),
    |bytes| Vec::from_ssz_bytes(bytes).map(Self)
);

impl SszDecode for Hex<Vec<u8>> {
    fn is_fixed_size() -> bool {
        false
    }

    fn fixed_size() -> usize {
        0
    }

    fn from_ssz_bytes(bytes: &[u8]) -> Result<Self, DecodeError> {
        Ok(Self(bytes.to_vec()))
    }
}
