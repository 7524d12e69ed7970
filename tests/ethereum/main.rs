//! The chain of trust, on light-client objects that the tests sign themselves.

mod beacon;
#[cfg(feature = "cli")]
mod command;
#[cfg(feature = "cli")]
#[path = "../common/mod.rs"]
mod common;
mod config;
mod forms;
#[cfg(feature = "cli")]
mod public_data;
mod ssz;
mod unproved;

use beacon::{Committee, HOODI, MAINNET, PERIOD, Recipe, SEPOLIA, hex};
use quorate::{
    bls::BackendChoice,
    engine::{Engine, Options},
    ethereum::{self, Network, Object, TrustError, UpdateLine},
    protocol::Digest,
};
use serde_json::{Value, json};

fn run(network: Network, checkpoint: Option<Digest>, objects: &[Value]) -> Result<Vec<UpdateLine>, TrustError> {
    let engine = Engine::new(Options { backend: BackendChoice::Blst, threads: None }).unwrap();
    let objects: Vec<_> = objects.iter().map(|json| Object::from_json(json.to_string().as_bytes())).collect();
    Ok(ethereum::verify(&engine, network, checkpoint, &objects)?.1)
}

/// Runs from the first bootstrap, whose root the error of a run without a checkpoint shows.
fn lines_on(network: Network, objects: &[Value]) -> Vec<UpdateLine> {
    let Err(TrustError::NoCheckpoint { found, .. }) = run(network, None, objects) else { panic!("no bootstrap") };
    run(network, Some(found), objects).unwrap()
}

/// Each update's reason, or its verdict if it has none.
fn verdicts_on(network: Network, objects: &[Value]) -> Vec<String> {
    let word = |UpdateLine { line, .. }| line.reason.map_or(line.verdict.to_string(), |reason| reason.to_string());
    lines_on(network, objects).into_iter().map(word).collect()
}

/// The verdicts of mainnet updates under the bootstrap of period 300.
fn verdicts(updates: impl IntoIterator<Item = Value>) -> Vec<String> {
    verdicts_on(Network::Mainnet, &updates.into_iter().chain([MAINNET.bootstrap(300).0]).collect::<Vec<_>>())
}

fn mid(period: u64) -> Recipe {
    MAINNET.honest(period * PERIOD + 100)
}

fn changed(mut object: Value, pointer: &str, value: impl Into<Value>) -> Value {
    *object.pointer_mut(pointer).unwrap() = value.into();
    object
}

#[test]
fn trust_follows_the_chain_in_any_order_and_stops_at_a_gap() {
    let found = verdicts([302, 299, 300, 305, 301, 303, 301].map(|period| MAINNET.update_in(period)));
    let (yes, no) = ("certified", "unknown-epoch");
    assert_eq!(found, [yes, no, yes, no, yes, yes, yes]);
}

#[test]
fn the_first_slot_of_a_fork_is_signed_under_the_fork_before() {
    for (network, spec) in [(Network::Mainnet, &MAINNET), (Network::Sepolia, &SEPOLIA), (Network::Hoodi, &HOODI)] {
        for [(_, old), (epoch, new)] in spec.forks.array_windows().copied().filter(|[_, (epoch, _)]| *epoch > 0) {
            let slot = epoch * 32;
            let signed = |slot, version| spec.update(Recipe { version, ..spec.honest(slot) });
            let updates = [signed(slot, old), signed(slot, new), signed(slot + 1, new), signed(slot + 1, old)];
            let objects = [&updates[..], &[spec.bootstrap(slot / PERIOD).0]].concat();
            assert_eq!(verdicts_on(network, &objects), ["certified", "bad-signature"].repeat(2), "epoch {epoch}");
        }
    }
}

#[test]
fn the_first_slot_of_a_period_is_signed_by_the_new_committee() {
    let first = || MAINNET.honest(301 * PERIOD);
    let (by_new, by_old) = (MAINNET.update(first()), MAINNET.update(Recipe { signers: Committee(300), ..first() }));
    assert_eq!(verdicts([MAINNET.update_in(300), by_new.clone(), by_old]), ["certified", "certified", "bad-signature"]);
    // It proves the committee that signs it. That must neither vouch for itself nor pass for the committee after.
    assert_eq!(verdicts([by_new.clone()]), ["unknown-epoch"]);
    let by_same = MAINNET.update(Recipe { signers: Committee(301), ..mid(302) });
    assert_eq!(verdicts([MAINNET.update_in(300), by_new, by_same]), ["certified", "certified", "unknown-epoch"]);
}

#[test]
fn an_update_that_is_not_certified_proves_no_committee() {
    let honest = || MAINNET.update_in(300);
    let other_key = MAINNET.update_in(301)["next_sync_committee"]["pubkeys"][0].clone();
    for (update, reason) in [
        (changed(honest(), "/sync_aggregate/sync_committee_bits", hex([0xff; 64])), "bad-signature"),
        (changed(honest(), "/sync_aggregate/sync_committee_bits", hex([0; 64])), "bad-signers"),
        (changed(honest(), "/attested_header/beacon/proposer_index", "8"), "bad-signature"),
        (changed(honest(), "/next_sync_committee/pubkeys/511", other_key.clone()), "bad-branch"),
        (changed(honest(), "/next_sync_committee/aggregate_pubkey", other_key), "bad-branch"),
        (changed(honest(), "/next_sync_committee_branch", vec![hex([0; 32]); 5]), "bad-branch"),
        (changed(honest(), "/finalized_header/beacon/body_root", hex([9; 32])), "bad-branch"),
        (changed(honest(), "/finality_branch", Value::Null), "bad-branch"),
        (changed(honest(), "/next_sync_committee/pubkeys", json!([])), "malformed"),
        (changed(honest(), "/signature_slot", 300 * PERIOD + 99), "malformed"),
        (MAINNET.update(Recipe { seats: 341, ..mid(300) }), "no-quorum"),
    ] {
        assert_eq!(verdicts([update, MAINNET.update_in(301)]), [reason, "unknown-epoch"]);
    }
    assert_eq!(verdicts([MAINNET.update(Recipe { seats: 342, ..mid(300) }), MAINNET.update_in(301)]), ["certified"; 2]);
}

#[test]
fn a_forged_chain_in_front_does_not_disturb_the_real_one() {
    let forged = |period| {
        MAINNET.update(Recipe { signers: Committee(period + 1000), next: Committee(period + 1001), ..mid(period) })
    };
    let found = verdicts((300..306).map(forged).chain((300..306).map(|period| MAINNET.update_in(period))));
    assert_eq!(found, [["bad-signature"; 6], ["certified"; 6]].concat());
}

#[test]
fn two_committees_proved_for_one_period_are_a_conflict() {
    let rival = MAINNET.update(Recipe { next: Committee(7), ..mid(300) });
    let found = verdicts([MAINNET.update_in(300), rival, MAINNET.update_in(301)]);
    assert_eq!(found, ["equivocation", "equivocation", "unknown-epoch"]);
    let late = MAINNET.update(Recipe { next: Committee(7), ..MAINNET.honest(301 * PERIOD) });
    let found = verdicts([MAINNET.update_in(300), late, MAINNET.update_in(301), MAINNET.update_in(302)]);
    assert_eq!(found, ["certified", "equivocation", "certified", "unknown-epoch"]);
}

#[test]
fn a_next_committee_is_trusted_only_with_finality_in_the_attested_period() {
    let finalized_at = |finalized_slot| MAINNET.update(Recipe { finalized_slot, ..mid(300) });
    let without_finality = changed(MAINNET.update_in(300), "/finalized_header", Value::Null);
    let without_finality = changed(without_finality, "/finality_branch", Value::Null);
    for update in [without_finality, finalized_at(None), finalized_at(Some(300 * PERIOD - 1))] {
        let lines = lines_on(Network::Mainnet, &[MAINNET.bootstrap(300).0, update.clone(), MAINNET.update_in(301)]);
        assert_eq!(lines[0].next_committee_root, None);
        assert!(lines[1].line.detail.as_ref().unwrap().contains("has a finalized header in period 300"));
        assert_eq!(verdicts([update, MAINNET.update_in(301)]), ["certified", "unknown-epoch"]);
    }
    assert_eq!(verdicts([finalized_at(Some(300 * PERIOD)), MAINNET.update_in(301)]), ["certified"; 2]);
}

#[test]
fn a_committee_from_an_abandoned_fork_does_not_stop_the_final_one() {
    let abandoned = MAINNET.update(Recipe { next: Committee(7), finalized_slot: Some(300 * PERIOD - 1), ..mid(300) });
    let by_its_committee = MAINNET.update(Recipe { signers: Committee(7), ..mid(301) });
    let found = verdicts([abandoned, by_its_committee, MAINNET.update_in(300), MAINNET.update_in(301)]);
    assert_eq!(found, ["bad-branch", "bad-signature", "certified", "certified"]);
}

#[test]
fn trust_passes_into_gloas() {
    // Gloas begins with period 1379.
    let mut objects = vec![SEPOLIA.bootstrap(1378).0];
    objects.extend((1378..=1380).map(|period| SEPOLIA.update_in(period)));
    objects.push(SEPOLIA.update(SEPOLIA.honest(1379 * PERIOD + 10)));
    assert_eq!(verdicts_on(Network::Sepolia, &objects), ["certified"; 4]);
}

#[test]
fn a_chain_that_starts_after_capella_is_followed_from_its_genesis() {
    let first = HOODI.update(Recipe { finalized_slot: None, ..HOODI.honest(40) });
    assert_eq!(verdicts_on(Network::Hoodi, &[HOODI.bootstrap(0).0, first, HOODI.update_in(1)]), ["certified"; 2]);
}

#[test]
fn a_proved_committee_with_a_bad_key_is_not_used() {
    let proof = MAINNET.update(Recipe { next: Committee(u64::MAX), ..mid(300) });
    let lines = lines_on(Network::Mainnet, &[MAINNET.bootstrap(300).0, proof, MAINNET.update_in(301)]);
    assert!(lines[1].line.detail.as_ref().unwrap().contains("validator 0: the key is malformed"), "{lines:?}");
}

#[test]
fn every_saved_shape_of_an_update_is_read() {
    let full = MAINNET.update_in(300);
    let without = |fields: &[&str]| {
        let mut update = full.clone();
        update.as_object_mut().unwrap().retain(|name, _| !fields.iter().any(|field| name.starts_with(field)));
        update
    };
    let bare = changed(full.clone(), "/attested_header", full["attested_header"]["beacon"].clone());
    let padded = |node| [&[json!(hex([node; 32]))], &full["finality_branch"].as_array().unwrap()[..]].concat();
    let blank = json!({"pubkeys": vec![hex([0; 48]); 512], "aggregate_pubkey": hex([0; 48])});
    let blank = changed(full.clone(), "/next_sync_committee", blank);
    let shapes = [
        json!({"version": "altair", "data": full}),
        without(&["next"]),
        without(&["next", "final"]),
        bare,
        changed(full.clone(), "/finality_branch", padded(0)),
        changed(blank, "/next_sync_committee_branch", vec![hex([0; 32]); 5]),
    ];
    assert_eq!(verdicts(shapes), ["certified"; 6]);
    assert_eq!(verdicts([changed(full.clone(), "/finality_branch", padded(1))]), ["bad-branch"]);
}

#[test]
fn only_a_sound_bootstrap_of_the_checkpoint_is_a_root_of_trust() {
    let [(ours, root), (theirs, _)] = [300, 400].map(|period| MAINNET.bootstrap(period));
    let (root, update) = (root.parse().ok(), MAINNET.update_in(400));
    let both = [theirs.clone(), ours.clone(), update.clone()];
    let run = |checkpoint, objects: &[Value]| run(Network::Mainnet, checkpoint, objects);
    assert!(matches!(run(None, &[update]), Err(TrustError::NoBootstrap { .. })));
    assert!(matches!(run(None, &both[1..]), Err(TrustError::NoCheckpoint { found, .. }) if Some(found) == root));
    assert_eq!(run(root, &both).unwrap()[0].line.verdict.to_string(), "unknown");
    assert!(matches!(run(root, std::slice::from_ref(&theirs)), Err(TrustError::OtherCheckpoint { .. })));
    let swapped = changed(ours, "/current_sync_committee", theirs["current_sync_committee"].clone());
    assert!(matches!(run(root, &[swapped]), Err(TrustError::BrokenBootstrap { .. })));
}
