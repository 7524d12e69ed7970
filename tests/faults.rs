//! Faults that other BLS verifiers have shipped, offered through JSON files and through `convert`.

#![cfg(feature = "cli")]

mod common;

use common::{Run, Scratch};
use quorate::{
    bls::{BackendChoice, SecretKey, Signature},
    protocol::{Certificate, Digest, Epoch, Membership, Role, SetDraft, Signers, Statement, Validator},
    workload::{Spec, Workload},
};
use serde_json::{Value, json};

fn set_json(draft: &SetDraft) -> Value {
    let mut text = Vec::new();
    quorate::formats::write_set(&mut text, draft).unwrap();
    serde_json::from_slice(&text).unwrap()
}

fn generated(spec: Spec) -> (Vec<Value>, Vec<Value>) {
    let workload = Workload::new(spec).unwrap();
    let certificates = workload.certificates().iter().map(|certificate| json!(certificate)).collect();
    (workload.drafts(|| {}).map(|draft| set_json(&draft)).collect(), certificates)
}

fn key(index: usize) -> SecretKey {
    SecretKey::from_seed(&[index as u8; 32])
}

fn weighted(weights: &[u64]) -> SetDraft {
    let validator = |(index, &weight)| {
        let (pubkey, pop) = (key(index).public_key().to_bytes(), key(index).prove_possession().to_bytes());
        Validator { pubkey, pop: Some(pop), weight, name: None }
    };
    let (chain, validators) = ("faults".parse().unwrap(), weights.iter().enumerate().map(validator).collect());
    SetDraft { chain, epoch: Epoch(0), max_faulty: None, quorum: None, foreign: None, validators }
}

/// A certificate that each listed observer really signed, as often as it is listed.
fn observed(set: &SetDraft, observers: &[u64]) -> Value {
    let statement = Statement::Handover { next_set: Digest([7; 32]) };
    let message = statement.message(&statement.id(Membership::new(set).unwrap().digest()), Role::Observer, None);
    let votes: Vec<_> = observers.iter().map(|&index| key(index as usize).sign(&message)).collect();
    let (observers, relays) = (Signers::Indices(observers.into()), Signers::default());
    let signature = Signature::aggregate(&votes).unwrap().to_bytes();
    json!(Certificate { epoch: set.epoch, statement, witness: None, observers, relays, signature })
}

/// Verifies as JSON and as converted files, on every back end, and insists that all runs print the same lines.
fn verify(sets: &[Value], certificates: &[Value]) -> Run {
    let scratch = Scratch::new();
    scratch.write("sets.json", json!(sets).to_string());
    scratch.write("certificates.jsonl", certificates.iter().map(|value| format!("{value}\n")).collect::<String>());
    let mut compiled = String::new();
    for (number, set) in sets.iter().enumerate() {
        scratch.pipe(&format!("convert - --to {number}.bin"), set.to_string()).exits(0);
        compiled += &format!(" --validators {number}.bin");
    }
    scratch.run(&format!("convert certificates.jsonl --to certificates.bin {compiled}")).exits(0);
    let first = scratch.run("verify --json --stateless --backend blst --validators sets.json certificates.jsonl");
    for backend in BackendChoice::available() {
        let converted =
            scratch.run(&format!("verify --json --stateless --backend {backend} {compiled} certificates.bin"));
        assert_eq!((&converted.stdout, converted.status), (&first.stdout, first.status), "{backend}");
    }
    first
}

#[test]
fn a_key_without_its_own_proof_of_possession_is_refused() {
    let (scratch, honest) = (Scratch::new(), weighted(&[1; 4]));
    scratch.write("certificate", observed(&honest, &[0, 1, 2]).to_string());
    let signed_as_a_message = key(2).sign(&honest.validators[2].pubkey).to_bytes();
    let mut infinity = [0; 96];
    infinity[0] = 0xc0;
    for pop in [None, honest.validators[1].pop, Some(signed_as_a_message), Some(infinity.into()), Some([0; 96].into())]
    {
        let mut set = honest.clone();
        set.validators[2].pop = pop;
        scratch.write("set.json", set_json(&set).to_string());
        for command in ["verify --validators set.json certificate", "convert set.json --to set.bin"] {
            scratch.run(command).fails_with("set.json: validator 2: the proof of possession");
        }
        assert!(!scratch.path("set.bin").exists());
    }
}

#[test]
fn a_signer_listed_twice_is_refused_even_if_it_signed_twice() {
    let set = weighted(&[1; 4]);
    let certificates = [&[0, 0, 0][..], &[0, 1, 2, 2], &[2, 0, 1]].map(|observers| observed(&set, observers));
    let mut in_both_roles = observed(&set, &[0, 1, 2]);
    in_both_roles["relays"] = json!([2]);
    let verdicts = verify(&[set_json(&set)], &[&certificates[..], &[in_both_roles]].concat()).verdicts();
    assert_eq!(verdicts, ["invalid bad-signers", "invalid bad-signers", "certified", "invalid bad-signers"]);
}

#[test]
fn a_weight_of_two_to_the_53_plus_one_is_not_rounded() {
    // The quorum is 2^53 + 1, which a float cannot tell from 2^53.
    const BIG: u64 = 1 << 53;
    let set = SetDraft { max_faulty: Some(0), quorum: Some(BIG + 1), ..weighted(&[BIG + 1, BIG]) };
    let certificates = [observed(&set, &[0]), observed(&set, &[1])];
    let mut spelt = set_json(&set);
    for weight in [json!(BIG + 1), json!((BIG + 1).to_string())] {
        spelt["validators"][0]["weight"] = weight;
        let run = verify(&[spelt.clone()], &certificates);
        assert_eq!(run.verdicts(), ["certified", "partial no-quorum"]);
        assert_eq!(run.lines()[0].closure, Some(BIG + 1));
    }
    for weight in [json!((BIG + 1) as f64), json!(null), json!("+1"), json!(-1)] {
        spelt["validators"][0]["weight"] = weight;
        Scratch::new().pipe("convert - --to set.bin", spelt.to_string()).fails_with("validator 0: invalid");
    }
}

#[test]
fn epochs_with_the_same_keys_in_another_order_share_a_batch() {
    let (sets, mut certificates) = generated(Spec { validators: 9, certificates: 25, epochs: 2, ..Spec::default() });
    assert_eq!(sets[0]["validators"][1], sets[1]["validators"][0]);
    certificates.sort_by_key(|certificate| certificate["signature"].to_string());
    let relabel = |mut certificate: Value| {
        certificate["epoch"] = json!(1 - certificate["epoch"].as_u64().unwrap());
        certificate
    };
    let mixed: Vec<_> = certificates.into_iter().flat_map(|good| [good.clone(), relabel(good)]).collect();
    assert_eq!(verify(&sets, &mixed).verdicts(), ["certified", "invalid bad-signature"].repeat(25));
}

#[test]
fn a_verified_certificate_earns_nothing_for_its_altered_copies() {
    let (sets, originals) = generated(Spec { validators: 24, certificates: 3, skew: 0.0, ..Spec::default() });
    let mut altered = Vec::new();
    for original in &originals {
        for (name, value) in original.as_object().unwrap().iter().filter(|(name, _)| *name != "kind") {
            let mut copy = original.clone();
            copy[name] = match value {
                Value::Number(number) => json!(number.as_u64().unwrap() + 1),
                Value::String(text) => json!(format!("{}{}", &text[..text.len() - 1], u8::from(text.ends_with('0')))),
                _ => json!([]),
            };
            altered.extend((copy != *original).then_some(copy));
        }
    }
    let cold = verify(&sets, &altered).verdicts();
    assert!(
        cold.len() > 20 && cold.iter().all(|verdict| verdict.starts_with("invalid") || verdict.starts_with("unknown"))
    );
    let warm = verify(&sets, &[&originals[..], &altered, &originals].concat()).verdicts();
    let certified = vec!["certified".to_owned(); 3];
    assert_eq!(warm, [&certified[..], &cold, &certified].concat());

    let mut reweighted = sets[0].clone();
    reweighted["validators"][0]["weight"] = json!(101);
    assert_eq!(verify(&[reweighted], &originals).verdicts(), ["invalid bad-signature"; 3]);
}

#[test]
fn a_hundred_old_epochs_mix_with_the_current_one() {
    let (sets, mut certificates) = generated(Spec { validators: 4, certificates: 130, epochs: 101, ..Spec::default() });
    certificates.sort_by_key(|certificate| certificate["signature"].to_string());
    assert_eq!(verify(&sets, &certificates).exits(0).verdicts(), ["certified"; 130]);
}
