//! Signatures in G1, other chains' tags, and seats without keys, through the commands.

#![cfg(feature = "cli")]

mod common;

use std::fs;

use common::{Scratch, fixture};
use quorate::{
    bls::{PublicKey, SecretKey, Signature},
    formats::{parse_set, write_set},
    protocol::{Digest, Hasher, Membership, Scheme},
};
use serde_json::{Value, json};

const VERIFY: &str = "verify --json --validators";

/// A foreign `min-sig` set with its own tag and a last seat without a key; two votes by py_ecc, and their aggregate.
fn folder() -> Scratch {
    let scratch = Scratch::new();
    for name in ["set.json", "set.bin", "certificates.jsonl", "certificates.bin"] {
        fs::copy(fixture(&format!("formats-v2/{name}")), scratch.path(name)).unwrap();
    }
    scratch
}

fn changed_set(change: impl FnOnce(&mut Value)) -> String {
    let mut set: Value = include_str!("fixtures/formats-v2/set.json").parse().unwrap();
    change(&mut set);
    set.to_string()
}

fn digest(set: &str) -> Digest {
    *Membership::new(&parse_set(set.as_bytes()).unwrap()).unwrap().digest()
}

#[test]
fn version_2_files_open_and_are_what_convert_writes() {
    let scratch = folder();
    scratch.run("convert set.bin --to back.json").exits(0);
    for files in ["set.json certificates.jsonl", "set.bin certificates.bin", "back.json certificates.bin"] {
        let verdicts = scratch.run(&format!("{VERIFY} {files}")).exits(1).verdicts();
        assert_eq!(verdicts, ["partial no-quorum", "partial no-quorum", "certified"]);
    }
    // Each would be refused if its file held something else.
    scratch.run("convert back.json --to set.bin").exits(0);
    scratch.run("convert certificates.jsonl --to certificates.bin").exits(0);
}

#[test]
fn a_min_sig_chain_is_kept_audited_and_explained() {
    for (form, set, certificates) in [("", "json", "jsonl"), ("--binary", "bin", "bin")] {
        let scratch = Scratch::new();
        scratch
            .run(&format!("generate --to . --scheme min-sig --validators 5 --certificates 7 --epochs 2 {form}"))
            .exits(0);
        let files = format!("--validators set-0.{set} --validators set-1.{set} certificates.{certificates}");
        assert_eq!(scratch.run(&format!("verify --json --state state {files}")).exits(0).verdicts(), ["final"; 7]);
        scratch.run(&format!("audit {files}")).exits(0);
        // A later run reads the signatures back from its journal.
        scratch.write("output", "output");
        scratch.run(&format!("verify --state state --task task-1-1 --output output {files}")).exits(0);
        scratch.run("explain --state state --task task-1-1").exits(0);
    }
}

#[test]
fn a_chain_has_one_scheme() {
    let scratch = Scratch::new();
    for scheme in Scheme::ALL {
        scratch
            .run(&format!("generate --to {scheme} --scheme {scheme} --validators 4 --certificates 7 --epochs 2"))
            .exits(0);
    }
    let both = "min-pk/set-0.json --validators min-sig/set-1.json min-pk/certificates.jsonl";
    scratch.run(&format!("{VERIFY} {both}")).fails_with("a chain has one scheme");
    scratch.run(&format!("{VERIFY} min-pk/set-0.json --state state min-pk/certificates.jsonl"));
    let later = "min-sig/set-1.json --state state min-pk/certificates.jsonl";
    scratch.run(&format!("{VERIFY} {later}")).fails_with("a chain has one scheme");
    // The refused set has left nothing behind.
    scratch
        .run(&format!(
            "{VERIFY} min-pk/set-0.json --validators min-pk/set-1.json --state state min-pk/certificates.jsonl"
        ))
        .exits(0);

    for scheme in Scheme::ALL {
        let run = scratch.run(&format!("{VERIFY} {scheme}/set-0.json {}/certificates.jsonl", scheme.other()));
        assert_eq!(run.verdicts()[0], "invalid malformed");
        assert!(run.lines()[0].detail.as_ref().unwrap().contains(&format!("`scheme` is {scheme}")));
    }
}

#[test]
fn a_set_that_misstates_its_scheme_tag_or_keys_is_refused_with_the_cause() {
    let scratch = folder();
    let short_key = const_hex::encode(SecretKey::from_seed(&[1; 32]).public_key().to_bytes());
    let infinity = format!("c0{}", "00".repeat(95));
    let keyless = json!({"pubkey": null});
    let cases = [
        ("/scheme", json!(null), r#"give it "scheme": "min-sig""#),
        ("/scheme", json!("min_sig"), r#"`scheme` is "min-pk" or "min-sig""#),
        ("/foreign", json!(null), "validator 3: it has no key"),
        ("/foreign/dst", json!(""), "`dst` must be 1 to 255 bytes"),
        ("/foreign/dst", json!("x".repeat(256)), "`dst` must be 1 to 255 bytes"),
        ("/foreign/possession_checked", json!(false), "validator 0: the proof of possession (`pop`) is missing"),
        ("/validators/1/pubkey", json!(short_key), "validator 1: the key has 48 bytes"),
        ("/validators/1/pubkey", json!(infinity), "validator 1: the key is malformed, infinity"),
        ("/validators/1/pubkey", json!(""), "validator 1: expected a compressed point"),
        ("/validators/3", json!({"weight": 10}), "validator 3: missing field `pubkey`"),
        (
            "/validators/3",
            json!({"pubkey": null, "pop": short_key}),
            "validator 3: the proof of possession (`pop`) is wrong",
        ),
        (
            "/validators/3",
            json!({"pubkey": null, "pop": infinity}),
            "validator 3: the proof of possession (`pop`) must have 48",
        ),
        ("/validators", json!([keyless]), "no validator of the set has a key"),
    ];
    for (field, value, cause) in cases {
        scratch.write("changed", changed_set(|set| *set.pointer_mut(field).unwrap() = value));
        scratch.run(&format!("{VERIFY} changed certificates.jsonl")).fails_with(cause);
    }
}

#[test]
fn a_seat_without_a_key_cannot_add_its_weight() {
    let scratch = folder();
    let vote = scratch.text("certificates.jsonl").lines().next().unwrap().replace("[0]", "[0, 3]");
    for set in ["set.json", "set.bin"] {
        assert_eq!(scratch.pipe(&format!("{VERIFY} {set} -"), &vote).verdicts(), ["invalid bad-signers"]);
    }
}

#[test]
fn the_digest_covers_the_tag_and_which_seats_have_keys() {
    let original = changed_set(|_| {});
    let draft = parse_set(original.as_bytes()).unwrap();
    let mut by_the_manual = Hasher::new("tagged-set").sized("BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_");
    by_the_manual = by_the_manual.sized("example").int(0).int(33).int(67).int(4);
    for validator in &draft.validators[..3] {
        by_the_manual = by_the_manual.raw(&validator.pubkey).int(validator.weight);
    }
    assert_eq!(digest(&original), by_the_manual.raw(&[0xc0]).raw(&[0; 95]).int(10).finish());

    let untagged = digest(&changed_set(|set| set["foreign"]["dst"] = json!(null)));
    let default = str::from_utf8(Scheme::MinSig.message_dst()).unwrap();
    assert_eq!(digest(&changed_set(|set| set["foreign"]["dst"] = json!(default))), untagged);
    assert_ne!(digest(&original), untagged);
}

#[test]
fn each_set_of_a_run_is_verified_under_its_own_tag() {
    let scratch = folder();
    let next = changed_set(|set| {
        set["epoch"] = json!(1);
        set["foreign"]["dst"] = json!("another");
    });
    scratch.write("next.json", next);
    let aggregate = scratch.text("certificates.jsonl").lines().last().unwrap().to_owned();
    let both = [aggregate.replace(r#""epoch":0"#, r#""epoch":1"#), aggregate].join("\n") + "\n";
    let run = scratch.pipe(&format!("{VERIFY} set.json --validators next.json -"), both.repeat(3));
    assert_eq!(run.verdicts(), ["invalid bad-signature", "certified"].repeat(3));
}

#[test]
fn foreign_votes_make_the_chains_aggregate_in_both_schemes() {
    for scheme in Scheme::ALL {
        let keys = [1, 2, 3].map(|seed| SecretKey::from_seed(&[seed; 32]).with_scheme(scheme));
        let signatures = keys.each_ref().map(|key| key.sign_with_dst(b"block", b"tag"));
        let scratch = Scratch::new();
        let set = changed_set(|set| {
            set["scheme"] = json!(scheme);
            set["foreign"]["dst"] = json!("tag");
            for (index, key) in keys.iter().enumerate() {
                set["validators"][index]["pubkey"] = json!(const_hex::encode(key.public_key().to_bytes()));
            }
        });
        scratch.write("set.json", set);
        let vote = |(signer, signature): (usize, &Signature)| {
            let signature = const_hex::encode(signature.to_bytes());
            json!({"kind": "foreign", "epoch": 0, "message": "626c6f636b", "signers": [signer], "signature": signature})
        };
        // The last vote is somebody else's signature.
        let votes: Value = [(0, &signatures[0]), (1, &signatures[1]), (2, &signatures[0])].map(vote).into();
        let made: Value =
            scratch.pipe("aggregate --validators set.json -", votes.to_string()).exits(0).stdout.parse().unwrap();
        let expected = Signature::aggregate(&signatures[..2]).unwrap().to_bytes();
        assert_eq!(made["signature"], const_hex::encode_prefixed(expected));
    }
}

#[test]
fn keys_and_signatures_of_two_schemes_never_mix() {
    let keys = Scheme::ALL.map(|scheme| SecretKey::from_seed(&[1; 32]).with_scheme(scheme));
    let signatures = keys.each_ref().map(|key| key.sign(b"message"));
    for (at, key) in keys.iter().enumerate() {
        let public = PublicKey::from_bytes(&key.public_key().to_bytes()).unwrap();
        assert!(public.signed(b"message", &signatures[at]) && public.is_possessed(&key.prove_possession()));
        assert!(!public.signed(b"message", &signatures[1 - at]) && !public.signed(b"other", &signatures[at]));
    }
    assert!(Signature::aggregate(&signatures).is_none() && SecretKey::sum(&keys).is_none());
}

#[test]
fn entries_of_two_schemes_make_no_set() {
    let entry = |scheme| {
        let key = SecretKey::from_seed(&[1; 32]).with_scheme(scheme);
        json!({"pubkey": const_hex::encode(key.public_key().to_bytes())})
    };
    let run = Scratch::new().pipe("keys set --chain test -", Value::from(Scheme::ALL.map(entry)).to_string());
    run.fails_with("validator 0 has a min-pk key and validator 1 a min-sig one");
}

#[test]
fn a_written_set_survives_a_tool_that_reads_numbers_as_floats() {
    let large = (1u64 << 53) + 1;
    let draft = parse_set(changed_set(|set| set["validators"][0]["weight"] = json!(large)).as_bytes()).unwrap();
    let mut written = Vec::new();
    write_set(&mut written, &draft).unwrap();
    let validators = &serde_json::from_slice::<Value>(&written).unwrap()["validators"];
    assert_eq!([&validators[0]["weight"], &validators[1]["weight"]], [&json!(large.to_string()), &json!(30)]);
}
