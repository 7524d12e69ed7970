//! One light-client object as JSON, in the shapes that nodes and tools save it in.
//!
//! Whoever is told that an object is certified will believe all of it. So each field is either checked, or refused, or
//! a mere label: see [`check_label`].

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{
    Bootstrap, Committee, Header, Object, Update,
    containers::{BeaconHeader, PayloadHeader, SyncAggregate, SyncCommittee},
    header::Execution,
    merkle,
    objects::Branched,
};
use crate::{
    formats::{Integer, Record, abridge, without_position},
    protocol::{Digest, Malformed, limits::MAX_LIGHT_CLIENT_OBJECT_BYTES},
};

/// The fields of every kind of object, and of the `{version, data}` around one. Reading an object takes its own, and
/// none may be left.
#[derive(Deserialize)]
#[serde(expecting = "a light-client bootstrap or update")]
struct ObjectJson {
    data: Option<Box<ObjectJson>>,
    header: Option<HeaderJson>,
    current_sync_committee: Option<SyncCommittee>,
    current_sync_committee_branch: Option<Vec<Digest>>,
    attested_header: Option<HeaderJson>,
    next_sync_committee: Option<SyncCommittee>,
    next_sync_committee_branch: Option<Vec<Digest>>,
    finalized_header: Option<HeaderJson>,
    finality_branch: Option<Vec<Digest>>,
    sync_aggregate: Option<SyncAggregate>,
    signature_slot: Option<Integer>,
    // These four are Snowbridge's.
    next_sync_committee_update: Option<NextCommitteeJson>,
    block_roots_root: Option<Digest>,
    block_roots_branch: Option<Vec<Digest>>,
    validators_root: Option<Digest>,
    /// `version` is among these. It is not signed, so slots alone decide the fork.
    #[serde(flatten)]
    labels: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a next sync committee with its branch")]
struct NextCommitteeJson {
    next_sync_committee: Option<SyncCommittee>,
    next_sync_committee_branch: Option<Vec<Digest>>,
}

/// A beacon header, bare or under `beacon`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a block header")]
struct HeaderJson {
    beacon: Option<BeaconHeader>,
    execution: Option<Box<PayloadHeader<8>>>,
    execution_block_hash: Option<Digest>,
    execution_branch: Option<Vec<Digest>>,
    slot: Option<Integer>,
    proposer_index: Option<Integer>,
    parent_root: Option<Digest>,
    state_root: Option<Digest>,
    body_root: Option<Digest>,
}

impl Object {
    /// Reads a record that holds one object. An error names its place.
    pub fn from_record(record: &Record) -> Result<Self, Malformed> {
        let placed = |cause| Malformed::new(format_args!("{}: {cause}", record.place()));
        check_size(&record.json().unwrap_or_default()).map_err(placed)?;
        record.deserialize::<ObjectJson>()?.into_object().map_err(placed)
    }

    /// Reads one JSON object, bare or as `{version, data}`, and computes its roots.
    pub fn from_json(json: &[u8]) -> Result<Self, Malformed> {
        parse::<ObjectJson>(json)?.into_object()
    }
}

fn check_size(json: &[u8]) -> Result<(), Malformed> {
    if json.len() > MAX_LIGHT_CLIENT_OBJECT_BYTES {
        let limit = MAX_LIGHT_CLIENT_OBJECT_BYTES;
        return Err(Malformed::new(format_args!("it is larger than the limit of {limit} bytes for one object")));
    }
    Ok(())
}

pub fn parse<T: serde::de::DeserializeOwned>(json: &[u8]) -> Result<T, Malformed> {
    check_size(json)?;
    serde_json::from_slice(json).map_err(|error| Malformed::new(abridge(without_position(error))))
}

/// Refuses a field of unknown meaning if it could pass for a committee, header, hash or branch.
pub fn check_label(name: &str, value: &Value) -> Result<(), Malformed> {
    if is_label(value) {
        return Ok(());
    }
    Err(Malformed::new(abridge(format!(
        "unknown field `{name}` holds a hash or a list that nothing proves; remove it"
    ))))
}

fn is_label(value: &Value) -> bool {
    /// An address, the shortest hash in these objects.
    const HASH_DIGITS: usize = 40;
    match value {
        Value::Null | Value::Bool(_) | Value::Number(_) => true,
        Value::String(text) => text.split(|c: char| !c.is_ascii_hexdigit()).all(|digits| digits.len() < HASH_DIGITS),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_label),
    }
}

fn required<T>(field: Option<T>, name: &str) -> Result<T, Malformed> {
    field.ok_or_else(|| Malformed::new(format_args!("missing field `{name}`")))
}

/// A value with its branch. A branch without its value must be blank.
fn branched<T>(value: Option<T>, branch: Option<Vec<Digest>>, name: &str) -> Result<Option<Branched<T>>, Malformed> {
    let branch = branch.unwrap_or_default();
    if value.is_none() && merkle::is_blank(&branch) {
        return Ok(None);
    }
    Ok(Some(Branched { value: required(value, name)?, branch }))
}

impl ObjectJson {
    fn into_object(mut self) -> Result<Object, Malformed> {
        if let Some(data) = self.data.take() {
            self.check_rest("beside `data`")?;
            return data.into_object();
        }
        if self.sync_aggregate.is_some() {
            let update = self.take_update()?;
            self.check_rest("in an update")?;
            return Ok(Object::Update(update));
        }
        if self.current_sync_committee.is_some() {
            let bootstrap = self.take_bootstrap()?;
            self.check_rest("in a bootstrap")?;
            return Ok(Object::Bootstrap(bootstrap));
        }
        Err(Malformed::new(
            "not a light-client update or bootstrap: it has no `sync_aggregate` or `current_sync_committee`",
        ))
    }

    fn take_bootstrap(&mut self) -> Result<Bootstrap, Malformed> {
        Ok(Bootstrap {
            header: required(self.header.take(), "header")?.reduce()?,
            committee: Branched {
                value: required(self.current_sync_committee.take(), "current_sync_committee")?.reduce()?,
                branch: required(self.current_sync_committee_branch.take(), "current_sync_committee_branch")?,
            },
            block_roots: self.take_block_roots()?,
            validators_root: self.validators_root.take(),
        })
    }

    fn take_update(&mut self) -> Result<Update, Malformed> {
        let aggregate = required(self.sync_aggregate.take(), "sync_aggregate")?;
        let attested = required(self.attested_header.take(), "attested_header")?.reduce()?;
        let signature_slot = required(self.signature_slot.take(), "signature_slot")?;
        Ok(Update {
            finalized: self.take_finalized()?,
            next: self.take_next_committee()?,
            block_roots: self.take_block_roots()?,
            ..aggregate.into_update(attested, signature_slot)
        })
    }

    fn take_finalized(&mut self) -> Result<Option<Branched<Header>>, Malformed> {
        let header = self.finalized_header.take().map(HeaderJson::reduce).transpose()?;
        let finalized = branched(header, self.finality_branch.take(), "finalized_header")?;
        Ok(finalized.and_then(Branched::<Header>::unless_blank))
    }

    fn take_next_committee(&mut self) -> Result<Option<Branched<Committee>>, Malformed> {
        let next = self.next_sync_committee_update.take().unwrap_or_else(|| NextCommitteeJson {
            next_sync_committee: self.next_sync_committee.take(),
            next_sync_committee_branch: self.next_sync_committee_branch.take(),
        });
        let committee = next.next_sync_committee.map(SyncCommittee::reduce).transpose()?;
        let next = branched(committee, next.next_sync_committee_branch, "next_sync_committee")?;
        Ok(next.and_then(Branched::<Committee>::unless_blank))
    }

    fn take_block_roots(&mut self) -> Result<Option<Branched<Digest>>, Malformed> {
        branched(self.block_roots_root.take(), self.block_roots_branch.take(), "block_roots_root")
    }

    /// Refuses whatever has not been taken, but for labels. The pattern names every field, so none can be forgotten.
    fn check_rest(self, place: &str) -> Result<(), Malformed> {
        macro_rules! refuse {
            ($($field:ident)*) => {{
                let Self { $($field,)* labels } = self;
                $(if $field.is_some() {
                    return Err(Malformed::new(format_args!("nothing proves `{}` {place}", stringify!($field))));
                })*
                labels
            }};
        }
        let labels = refuse!(
            data header current_sync_committee current_sync_committee_branch attested_header next_sync_committee
            next_sync_committee_branch finalized_header finality_branch sync_aggregate signature_slot
            next_sync_committee_update block_roots_root block_roots_branch validators_root
        );
        labels.iter().try_for_each(|(name, value)| check_label(name, value))
    }
}

impl HeaderJson {
    fn reduce(self) -> Result<Header, Malformed> {
        let has_bare_field = self.slot.or(self.proposer_index).is_some()
            || self.parent_root.or(self.state_root).or(self.body_root).is_some();
        let beacon = match self.beacon {
            Some(_) if has_bare_field => {
                return Err(Malformed::new("a header's fields are both inside and outside `beacon`"));
            }
            Some(beacon) => beacon,
            None => BeaconHeader {
                slot: required(self.slot, "slot")?,
                proposer_index: required(self.proposer_index, "proposer_index")?,
                parent_root: required(self.parent_root, "parent_root")?,
                state_root: required(self.state_root, "state_root")?,
                body_root: required(self.body_root, "body_root")?,
            },
        };
        let execution = match (self.execution, self.execution_block_hash) {
            (None, None) => Execution::Absent,
            (Some(payload), None) => payload.reduce()?,
            (None, Some(hash)) => Execution::BlockHash(hash),
            (Some(_), Some(_)) => {
                return Err(Malformed::new("a header has one branch for both `execution` and `execution_block_hash`"));
            }
        };
        Ok(beacon.reduce(execution, self.execution_branch.unwrap_or_default()))
    }
}
