//! A certified update holds nothing that has not been proved.

use quorate::ethereum::Network;
use serde_json::{Value, json};

use crate::{
    beacon::{MAINNET, PERIOD, SEPOLIA, hex},
    changed, mid, verdicts, verdicts_on,
};

fn with(mut object: Value, pointer: &str, field: &str, value: impl Into<Value>) -> Value {
    object.pointer_mut(pointer).unwrap()[field] = value.into();
    object
}

/// The pointer to every object and every hex string in `value`, but for all except the first of a committee's keys.
fn pointers(value: &Value, here: String, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                pointers(field, format!("{here}/{name}"), found);
            }
            found.push(here);
        }
        Value::Array(items) => {
            let taken = if here.ends_with("pubkeys") { 1 } else { items.len() };
            for (at, item) in items.iter().enumerate().take(taken) {
                pointers(item, format!("{here}/{at}"), found);
            }
        }
        Value::String(text) if text.starts_with("0x") => found.push(here),
        _ => {}
    }
}

#[test]
fn no_hash_can_be_changed_or_added_anywhere() {
    // Altair, Capella, Deneb, Fulu and Gloas.
    for period in [0, 300, 600, 1100, 1380] {
        let recipe = || SEPOLIA.honest(period * PERIOD + 2000);
        for honest in [json!({"data": SEPOLIA.update(recipe())}), SEPOLIA.snowbridge_update(recipe())] {
            let mut places = Vec::new();
            pointers(&honest, String::new(), &mut places);
            let mut objects = vec![SEPOLIA.bootstrap(period).0, honest.clone()];
            for place in &places {
                objects.push(match honest.pointer(place).unwrap().as_str() {
                    Some(text) => changed(honest.clone(), place, hex(vec![0x5a; text.len() / 2 - 1])),
                    None => with(honest.clone(), place, "extra_root", hex([1; 32])),
                });
            }
            let found = verdicts_on(Network::Sepolia, &objects);
            assert_eq!(found[0], "certified", "period {period}");
            for (verdict, place) in found[1..].iter().zip(&places) {
                assert_ne!(verdict, "certified", "period {period}, {place}");
            }
        }
    }
}

#[test]
fn a_known_field_where_nothing_proves_it_is_refused() {
    let honest = || MAINNET.update_in(300);
    let other = MAINNET.update_in(301);
    let junk = hex([1; 32]);
    let nested = MAINNET.snowbridge_update(mid(300));
    let blank_finality = MAINNET.update(crate::Recipe { finalized_slot: None, ..mid(300) });
    let blank_finality = changed(blank_finality, "/finality_branch", Value::Null);
    assert_eq!(verdicts([blank_finality.clone()]), ["certified"]);
    for (update, reason) in [
        (with(honest(), "/attested_header", "execution_branch", vec![junk.clone()]), "bad-branch"),
        (with(honest(), "/attested_header", "execution_block_hash", junk.clone()), "bad-branch"),
        (with(blank_finality, "/finalized_header", "execution_branch", vec![junk.clone()]), "bad-branch"),
        (with(honest(), "", "block_roots_root", junk.clone()), "bad-branch"),
        (with(honest(), "", "block_roots_branch", vec![junk.clone()]), "malformed"),
        (with(honest(), "/attested_header", "body_root", junk.clone()), "malformed"),
        (with(honest(), "/attested_header/beacon", "execution_block_hash", junk), "malformed"),
        (with(honest(), "", "header", other["attested_header"].clone()), "malformed"),
        (with(honest(), "", "current_sync_committee", other["next_sync_committee"].clone()), "malformed"),
        (with(nested, "", "next_sync_committee", other["next_sync_committee"].clone()), "malformed"),
        (json!({"data": honest(), "finalized_header": other["finalized_header"]}), "malformed"),
        (json!({"data": with(other, "", "data", honest())}), "malformed"),
    ] {
        assert_eq!(verdicts([update]), [reason]);
    }
}

#[test]
fn labels_are_allowed() {
    let update = with(MAINNET.update_in(300), "", "execution_header", Value::Null);
    let labelled =
        json!({"version": "altair", "execution_optimistic": false, "saved": {"by": "a node"}, "data": update});
    assert_eq!(verdicts([labelled]), ["certified"]);
}

#[test]
fn a_nested_committee_is_followed() {
    assert_eq!(verdicts([MAINNET.snowbridge_update(mid(300)), MAINNET.update_in(301)]), ["certified"; 2]);
}
