//! The Beacon API's JSON, in the shapes that nodes and tools save it in.

use serde::Deserialize;

use super::{
    SEATS,
    objects::{Bootstrap, Committee, Execution, Header, Object, Update},
    ssz::{self, chunk, integer},
};
use crate::{
    formats::{Hex, Integer, Record},
    protocol::{Digest, Malformed},
};

/// The fields of every kind of object, and of the `{version, data}` around one. The version is not signed, so slots
/// alone decide the fork.
#[derive(Deserialize)]
#[serde(expecting = "a light-client bootstrap or update")]
struct ObjectJson {
    data: Option<Box<ObjectJson>>,
    header: Option<HeaderJson>,
    current_sync_committee: Option<CommitteeJson>,
    current_sync_committee_branch: Option<Vec<Digest>>,
    attested_header: Option<HeaderJson>,
    next_sync_committee: Option<CommitteeJson>,
    next_sync_committee_branch: Option<Vec<Digest>>,
    finalized_header: Option<HeaderJson>,
    finality_branch: Option<Vec<Digest>>,
    sync_aggregate: Option<AggregateJson>,
    signature_slot: Option<Integer>,
}

/// A beacon header, bare or under `beacon`.
#[derive(Deserialize)]
#[serde(expecting = "a block header")]
struct HeaderJson {
    beacon: Option<Box<HeaderJson>>,
    execution: Option<Box<ExecutionJson>>,
    execution_branch: Option<Vec<Digest>>,
    slot: Option<Integer>,
    proposer_index: Option<Integer>,
    parent_root: Option<Digest>,
    state_root: Option<Digest>,
    body_root: Option<Digest>,
}

#[derive(Deserialize)]
#[serde(expecting = "an execution payload header")]
struct ExecutionJson {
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
    /// 256 bits in Ethereum, but 64 already hold a fee of 18 ether for one unit of gas.
    base_fee_per_gas: Integer,
    block_hash: Digest,
    transactions_root: Digest,
    withdrawals_root: Digest,
    blob_gas_used: Option<Integer>,
    excess_blob_gas: Option<Integer>,
}

#[derive(Deserialize)]
#[serde(expecting = "a sync committee")]
struct CommitteeJson {
    pubkeys: Vec<Hex<[u8; 48]>>,
    aggregate_pubkey: Hex<[u8; 48]>,
}

#[derive(Deserialize)]
#[serde(expecting = "a sync aggregate")]
struct AggregateJson {
    sync_committee_bits: Hex<[u8; SEATS / 8]>,
    sync_committee_signature: Hex<[u8; 96]>,
}

fn required<T>(field: Option<T>, name: &str) -> Result<T, Malformed> {
    field.ok_or_else(|| Malformed::new(format_args!("missing field `{name}`")))
}

/// A value with its branch. An update without the value leaves both out, or makes both blank.
fn proved<T>(
    value: Option<T>,
    branch: Option<Vec<Digest>>,
    is_blank: impl Fn(&T) -> bool,
    name: &str,
) -> Result<Option<(T, Vec<Digest>)>, Malformed> {
    let branch = branch.unwrap_or_default();
    if ssz::is_blank(&branch) && value.as_ref().is_none_or(is_blank) {
        return Ok(None);
    }
    Ok(Some((required(value, name)?, branch)))
}

impl Object {
    /// Reads one record of a file. An error names its place.
    pub fn from_record(record: &Record) -> Result<Self, Malformed> {
        let object = record.deserialize::<ObjectJson>()?.into_object();
        object.map_err(|cause| Malformed::new(format_args!("{}: {cause}", record.place())))
    }

    /// Reads one JSON object, bare or as `{version, data}`, and computes its roots.
    pub fn from_json(json: &[u8]) -> Result<Self, Malformed> {
        serde_json::from_slice::<ObjectJson>(json).map_err(Malformed::new)?.into_object()
    }
}

impl ObjectJson {
    fn into_object(mut self) -> Result<Object, Malformed> {
        let object = match self.data.take() {
            Some(_) if self.sync_aggregate.is_some() || self.attested_header.is_some() => {
                return Err(Malformed::new("an update's fields are both inside and outside `data`"));
            }
            Some(data) => *data,
            None => self,
        };
        match (&object.sync_aggregate, &object.current_sync_committee) {
            (Some(_), _) => object.into_update().map(Object::Update),
            (None, Some(_)) => object.into_bootstrap().map(Object::Bootstrap),
            (None, None) => Err(Malformed::new(
                "not a light-client update or bootstrap: it has no `sync_aggregate` or `current_sync_committee`",
            )),
        }
    }

    fn into_bootstrap(self) -> Result<Bootstrap, Malformed> {
        Ok(Bootstrap {
            header: required(self.header, "header")?.reduce()?,
            committee: required(self.current_sync_committee, "current_sync_committee")?.reduce()?,
            branch: required(self.current_sync_committee_branch, "current_sync_committee_branch")?,
        })
    }

    fn into_update(self) -> Result<Update, Malformed> {
        let aggregate = required(self.sync_aggregate, "sync_aggregate")?;
        let finalized = self.finalized_header.map(HeaderJson::reduce).transpose()?;
        let next = self.next_sync_committee.map(CommitteeJson::reduce).transpose()?;
        let blank_header = |header: &Header| header.blank && header.execution.as_ref().is_none_or(|it| it.blank);
        Ok(Update {
            attested: required(self.attested_header, "attested_header")?.reduce()?,
            finalized: proved(finalized, self.finality_branch, blank_header, "finalized_header")?,
            next: proved(next, self.next_sync_committee_branch, |committee| committee.blank, "next_sync_committee")?,
            bits: aggregate.sync_committee_bits.0.to_vec().into(),
            signature: aggregate.sync_committee_signature.0.into(),
            signature_slot: required(self.signature_slot, "signature_slot")?.0,
        })
    }
}

impl HeaderJson {
    fn reduce(self) -> Result<Header, Malformed> {
        if self.beacon.is_some() && (self.slot.is_some() || self.state_root.is_some()) {
            return Err(Malformed::new("a header's fields are both inside and outside `beacon`"));
        }
        let beacon = self.beacon.as_deref().unwrap_or(&self);
        let slot = required(beacon.slot, "slot")?.0;
        let fields @ [.., state_root, body_root] = [
            integer(slot),
            integer(required(beacon.proposer_index, "proposer_index")?.0),
            required(beacon.parent_root, "parent_root")?,
            required(beacon.state_root, "state_root")?,
            required(beacon.body_root, "body_root")?,
        ];
        let branch = self.execution_branch.unwrap_or_default();
        let execution = self.execution.map(|execution| execution.reduce(branch)).transpose()?;
        Ok(Header { slot, root: ssz::root(fields), state_root, body_root, blank: ssz::is_blank(&fields), execution })
    }
}

impl ExecutionJson {
    fn reduce(self, branch: Vec<Digest>) -> Result<Execution, Malformed> {
        let (Hex(bloom), Hex(extra)) = (self.logs_bloom, self.extra_data);
        if extra.len() > 32 {
            return Err(Malformed::new("`extra_data` is longer than 32 bytes"));
        }
        let bloom_root = |bloom: &[u8; 256]| ssz::root(bloom.chunks(32).map(chunk));
        let extra_root = |extra: &[u8]| ssz::parent(&chunk(extra), &integer(extra.len() as u64));
        let fields = vec![
            self.parent_hash,
            chunk(&self.fee_recipient.0),
            self.state_root,
            self.receipts_root,
            bloom_root(&bloom),
            self.prev_randao,
            integer(self.block_number.0),
            integer(self.gas_limit.0),
            integer(self.gas_used.0),
            integer(self.timestamp.0),
            extra_root(&extra),
            integer(self.base_fee_per_gas.0),
            self.block_hash,
            self.transactions_root,
            self.withdrawals_root,
            integer(self.blob_gas_used.map_or(0, |gas| gas.0)),
            integer(self.excess_blob_gas.map_or(0, |gas| gas.0)),
        ];
        let mut blank = vec![ssz::ZERO; fields.len()];
        (blank[4], blank[10]) = (bloom_root(&[0; 256]), extra_root(&[]));
        Ok(Execution { blank: fields == blank, fields, branch })
    }
}

impl CommitteeJson {
    fn reduce(self) -> Result<Committee, Malformed> {
        match self.pubkeys.len() {
            SEATS => Ok(Committee::new(self.pubkeys.into_iter().map(|key| key.0).collect(), self.aggregate_pubkey.0)),
            found => Err(Malformed::new(format_args!("a sync committee has {SEATS} keys, not {found}"))),
        }
    }
}
