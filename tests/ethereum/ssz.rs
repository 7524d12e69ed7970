//! SSZ, against an encoder that shares no code with the product.

use quorate::ethereum::Object;
use serde_json::Value;

use crate::beacon::{MAINNET, SEPOLIA};

/// The fields of each container in the specification's order. A fork or a kind of update may lack some.
const CONTAINERS: [&str; 7] = [
    "header current_sync_committee current_sync_committee_branch",
    "attested_header next_sync_committee next_sync_committee_branch finalized_header finality_branch sync_aggregate \
     signature_slot",
    "beacon execution execution_block_hash execution_branch",
    "slot proposer_index parent_root state_root body_root",
    "parent_hash fee_recipient state_root receipts_root logs_bloom prev_randao block_number gas_limit gas_used \
     timestamp extra_data base_fee_per_gas block_hash transactions_root withdrawals_root blob_gas_used excess_blob_gas",
    "pubkeys aggregate_pubkey",
    "sync_committee_bits sync_committee_signature",
];

fn is_variable(name: &str, value: &Value) -> bool {
    let fields = value.as_object().into_iter().flatten();
    name == "extra_data" || fields.into_iter().any(|(name, value)| is_variable(name, value))
}

fn encode_field(name: &str, value: &Value) -> Vec<u8> {
    match value {
        Value::String(hex) if hex.starts_with("0x") => const_hex::decode(hex).unwrap(),
        Value::String(digits) => {
            let mut bytes = digits.parse::<u64>().unwrap().to_le_bytes().to_vec();
            bytes.resize(if name == "base_fee_per_gas" { 32 } else { 8 }, 0);
            bytes
        }
        Value::Array(items) => items.iter().flat_map(|item| encode_field(name, item)).collect(),
        container => encode(container),
    }
}

pub fn encode(container: &Value) -> Vec<u8> {
    let first = |order: &&str| container.get(order.split(' ').next().unwrap()).is_some();
    let order = CONTAINERS.into_iter().find(first).unwrap();
    let mut fixed = Vec::new();
    let mut variable = Vec::new();
    for name in order.split(' ') {
        let Some(value) = container.get(name) else { continue };
        if is_variable(name, value) {
            variable.push((fixed.len(), encode_field(name, value)));
            fixed.extend([0; 4]);
        } else {
            fixed.extend(encode_field(name, value));
        }
    }
    for (at, bytes) in variable {
        let offset = fixed.len() as u32;
        fixed[at..at + 4].copy_from_slice(&offset.to_le_bytes());
        fixed.extend(bytes);
    }
    fixed
}

/// An item in the answer of the `updates` endpoint.
pub fn frame(update: &Value) -> Vec<u8> {
    let payload = encode(update);
    [&(payload.len() as u64 + 4).to_le_bytes()[..], b"fork", &payload].concat()
}

fn assert_is_read(object: &Value) {
    let from_json = Object::from_json(object.to_string().as_bytes()).unwrap();
    let from_ssz = Object::from_ssz(&encode(object)).unwrap();
    assert_eq!(format!("{from_ssz:?}"), format!("{from_json:?}"));
}

/// Asserts that an update reads the same in both forms, as do the other three kinds of object made from its parts.
pub fn assert_each_kind_is_read(update: &Value) {
    assert_is_read(&serde_json::json!({
        "header": update["attested_header"],
        "current_sync_committee": update["next_sync_committee"],
        "current_sync_committee_branch": update["next_sync_committee_branch"],
    }));
    let mut update = update.clone();
    assert_is_read(&update);
    for dropped in ["next", "final"] {
        update.as_object_mut().unwrap().retain(|name, _| !name.starts_with(dropped));
        assert_is_read(&update);
    }
}

#[test]
fn altair_and_gloas_objects_are_the_same_as_in_json() {
    assert_each_kind_is_read(&MAINNET.update_in(300));
    assert_each_kind_is_read(&SEPOLIA.update_in(1380));
}
