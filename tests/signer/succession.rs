//! Handovers, exports and adoption, through the stream and the commands.

use std::fs;

use blst::{blst_p1_affine, min_pk};
use quorate::protocol::{Digest, Membership, Scheme, SetDraft};
use serde_json::{Value, json};

use crate::{
    common::fixture,
    harness::{Chain, PLAN, SIGNER, commit, lines, result, vote},
};

#[test]
fn an_export_holds_its_own_epoch_and_a_newcomer_needs_every_one() {
    for scheme in [Scheme::MinPk, Scheme::MinSig] {
        let chain = Chain::new(scheme, 4);
        let (_signer, mut client) = chain.stream();
        let mut certificates = Vec::new();
        for epoch in 0..3 {
            let task = format!("task-{epoch}");
            let committed = client.ask(&commit(1, &task));
            let locked = client.ask(&json!({"lock": vote(&committed)}));
            client.ask(&json!({"learn": vote(&locked)}));
            vote(&client.ask(&result(&task, "0x3432")));
            certificates.extend([vote(&committed).clone(), vote(&locked).clone(), client.hand_over(&chain, epoch)]);
        }
        let size = |epoch| chain.scratch.read(&format!("{epoch}.export")).len();
        assert_eq!(size(2), size(0));
        let history = client.ask(&json!({"export": {"epoch": 2, "scope": "history", "to": "history.export"}}));
        assert_eq!(history, json!({"exported": 9, "epoch": 2}));
        assert_eq!(client.ask(&json!({"export": {"epoch": 2, "to": "2.export"}}))["exported"], 3);
        let records = client.ask(&json!({"export": {"epoch": 2, "to": "v/records.redb"}}));
        assert_eq!(records["error"], "v/records.redb holds something else");
        chain.sign("stream").fails_with("another signer");

        chain.scratch.write("certificates.jsonl", lines(&certificates));
        chain.scratch.write("wrong", "41");
        let ways: [&[&str]; 3] =
            [&["2.export 0.export 1.export"], &["--epoch 1 0.export", "1.export 2.export"], &["history.export"]];
        for (number, adoptions) in ways.into_iter().enumerate() {
            let newcomer = SIGNER.replace("--records v", &format!("--records newcomer-{number}"));
            let keystore = format!("newcomer-{number}.json");
            chain.scratch.write(&keystore, chain.scratch.read("keystore.json"));
            let newcomer = newcomer.replace("keystore.json", &keystore);
            let sign = |arguments: &str| chain.scratch.run(&format!("sign {arguments} {newcomer}"));
            let sets = [0, 1, 2, 3].map(|epoch| format!("--validators set-{epoch}.json")).join(" ");
            sign(&format!("init {sets} --learn certificates.jsonl")).exits(0);
            assert!(sign("adopt 0.export 2.export").exits(1).stderr.contains("weight 0 from epoch 1"));
            for exports in adoptions {
                sign(&format!("adopt {exports}")).exits(0);
            }
            let run = sign(&format!("result --task task-0 --plan {PLAN} --output wrong")).exits(1);
            assert!(run.stderr.contains("adopted a result"), "{run:?}");
        }
    }
}

#[test]
fn a_new_set_serves_the_requests_that_arrive_with_it() {
    let chain = Chain::new(Scheme::MinPk, 2);
    let (signer, mut client) = chain.stream();
    let handover = client.hand_over(&chain, 0);
    let committed = client.ask(&commit(1, "a"));
    drop(signer);

    fs::rename(chain.scratch.path("v"), chain.scratch.path("first")).unwrap();
    // The same key starts again from nothing, which `init` allows only once the note beside its keystore is gone.
    chain.sign("init --validators set-0.json").fails_with("already has signing records");
    let files = fs::read_dir(chain.scratch.path("")).unwrap().map(|entry| entry.unwrap().path());
    for note in files.filter(|path| path.extension().is_some_and(|extension| extension == "records")) {
        fs::remove_file(note).unwrap();
    }
    chain.sign("init --validators set-0.json").exits(0);
    let (_signer, mut client) = chain.stream();
    let set: Value = serde_json::from_slice(&chain.scratch.read("set-1.json")).unwrap();
    let answers = client.ask_all(&[
        json!({"learn": vote(&committed)}),
        json!({"learn": handover}),
        json!({"set": set}),
        json!({"adopt": {"exports": ["set-0.json", "0.export"]}}),
        json!({"lock": vote(&committed)}),
    ]);
    assert_eq!(answers[0]["reason"], "unknown-epoch");
    assert_eq!(answers[2], json!({"sets": [chain.digest(1)]}));
    assert!(answers[3]["set_aside"][0].as_str().unwrap().starts_with("set-0.json does not count"));
    assert_eq!(vote(&answers[4])["epoch"], 1);
}

fn replace(bytes: &mut [u8], old: &[u8], new: &[u8]) {
    let place = memchr::memmem::find(bytes, old).unwrap();
    bytes[place..][..old.len()].copy_from_slice(new);
}

/// A key as a compiled set holds it.
fn stored(key: &min_pk::PublicKey) -> Vec<u8> {
    let point = blst_p1_affine::from(*key);
    [point.x.l, point.y.l].as_flattened().iter().flat_map(|limb| limb.to_le_bytes()).collect()
}

/// Compiles the sound set of epoch 1, then alters the file to hold `unsound`, with its total, digest and checksums.
fn compile_unchecked(chain: &Chain, unsound: &SetDraft) -> Digest {
    chain.scratch.run("convert set-1.json --to set-1.bin").exits(0);
    let mut file = chain.scratch.read("set-1.bin");
    let keys: Vec<_> = unsound.validators.iter().map(|it| min_pk::PublicKey::uncompress(&it.pubkey).unwrap()).collect();
    let total = min_pk::AggregatePublicKey::aggregate(&Vec::from_iter(&keys), false).unwrap().to_public_key();
    let mut sections: Vec<u8> = keys.iter().chain([&total]).flat_map(stored).collect();
    sections.extend(unsound.validators.iter().flat_map(|validator| validator.pop.unwrap().to_vec()));
    file[56..][..sections.len()].copy_from_slice(&sections);
    let digest = *Membership::new(unsound).unwrap().digest();
    replace(&mut file, &chain.digest(1).0, &digest.0);

    let mut start = 56;
    for entry in [16, 28, 40] {
        let length = u64::from_le_bytes(file[entry..][..8].try_into().unwrap()) as usize;
        let checksum = crc32fast::hash(&file[start..][..length]);
        file[entry + 8..][..4].copy_from_slice(&checksum.to_le_bytes());
        start += length;
    }
    let checksum = crc32fast::hash(&file[16..52]);
    file[52..56].copy_from_slice(&checksum.to_le_bytes());
    chain.scratch.write("set-1.bin", file);
    digest
}

#[test]
fn a_handover_is_signed_only_once_a_compiled_set_has_been_checked_in_full() {
    let outside_the_group = (1..=u8::MAX).find_map(|x| {
        let mut key = [0; 48];
        (key[0], key[47]) = (0x80, x);
        min_pk::PublicKey::uncompress(&key).is_ok_and(|point| point.validate().is_err()).then_some(key)
    });
    for fault in ["proof of possession", "repeats", "key"] {
        let chain = Chain::new(Scheme::MinPk, 2);
        let mut unsound = chain.draft(1);
        match fault {
            "proof of possession" => unsound.validators[3].pop = unsound.validators[2].pop,
            "repeats" => unsound.validators[3] = unsound.validators[2].clone(),
            _ => unsound.validators[3].pubkey = outside_the_group.unwrap().into(),
        }
        let digest = compile_unchecked(&chain, &unsound);
        let (signer, mut client) = chain.stream();
        client.plan(digest);
        drop(signer);

        let run = chain.sign("handover --next set-1.bin").fails_with("the next set is unsound");
        assert!(run.stdout.is_empty() && run.stderr.contains("validator 3") && run.stderr.contains(fault), "{run:?}");
        chain.sign("export").exits(1);
        // The digest leaves out the proofs, so the set with the right ones is the one that was planned.
        chain.sign("handover --next set-1.json").exits(if digest == chain.digest(1) { 0 } else { 1 });
    }
}

#[test]
fn records_and_exports_of_format_2_still_open() {
    let chain = Chain::new(Scheme::MinPk, 2);
    fs::remove_dir_all(chain.scratch.path("v")).unwrap();
    fs::create_dir(chain.scratch.path("v")).unwrap();
    for name in ["records.redb", "records.redb.mark"] {
        chain.scratch.write(&format!("v/{name}"), fs::read(fixture("validator-v2").join(name)).unwrap());
    }
    for name in ["set-0.json", "set-1.json", "certificates.jsonl"] {
        chain.scratch.write(name, fs::read(fixture("validator-v1").join(name)).unwrap());
    }
    let export = fs::read_to_string(fixture("validator-v2/export.json")).unwrap();
    assert_eq!(chain.sign("export --validators set-0.json").exits(0).stdout, export);
    chain.scratch.write("export.json", export);
    let run = chain.sign("adopt export.json --validators set-1.json --learn certificates.jsonl").exits(0);
    assert!(run.stderr.contains("adopted 3 records"), "{run:?}");
}
