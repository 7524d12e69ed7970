//! `quorate ethereum` on files as people save them.

use serde_json::json;

use crate::{
    beacon::{HOODI, MAINNET, SEPOLIA, hex},
    common::Scratch,
    config::{DEVNET, DEVNET_YAML},
};

#[test]
fn files_are_read_however_they_were_saved() {
    let (scratch, (bootstrap, root)) = (Scratch::new(), MAINNET.bootstrap(300));
    let wrapped = |period| json!({"version": "altair", "data": MAINNET.update_in(period)});
    scratch.write("bootstrap", format!("\u{feff}{:#}", json!({"data": bootstrap})).replace('\n', "\r\n"));
    scratch.write("array", format!("{:#}", json!([wrapped(301), MAINNET.update_in(300)])));
    let lines = format!("{}\n\n{}", wrapped(303), wrapped(302));
    let run = scratch.pipe(&format!("ethereum --json --checkpoint {root} - array bootstrap"), lines).exits(0);
    let periods: Vec<_> = run.lines().iter().map(|line| line.epoch.unwrap().0).collect();
    assert_eq!(periods, [303, 302, 301, 300]);

    scratch.write("cut", &wrapped(302).to_string()[..5000]);
    let run = scratch.run(&format!("ethereum --checkpoint {root} bootstrap cut array")).exits(1);
    assert!(run.stdout.contains("2  certified") && run.stdout.contains("cut, line 1"), "{run:?}");
    let pretty = format!("{:#}", wrapped(302)).replace("\"signature_slot\": ", "\"signature_slot\": -");
    let faulty_line = 2 + pretty.lines().position(|line| line.contains("signature_slot")).unwrap();
    let run = scratch.pipe(&format!("ethereum --checkpoint {root} bootstrap -"), format!("\n{pretty}")).exits(1);
    assert!(run.stdout.contains(&format!("standard input, line {faulty_line}: ")), "{run:?}");
    scratch.run("ethereum array").fails_with("no bootstrap");
    scratch.run(&format!("ethereum --checkpoint {root} bootstrap")).exits(1);
    scratch.run("ethereum bootstrap array").fails_with("--checkpoint is required").fails_with(&root);
    scratch.run(&format!("ethereum --checkpoint {} bootstrap array", hex([1; 32]))).fails_with(&root);
}

#[test]
fn another_networks_data_fails_and_its_network_is_named() {
    let scratch = Scratch::new();
    // In period 10 the bootstrap fits mainnet too, so only the signature tells.
    let (bootstrap, root) = SEPOLIA.bootstrap(10);
    scratch.write("data", json!([bootstrap, SEPOLIA.update_in(10)]).to_string());
    scratch.run(&format!("ethereum --checkpoint {root} --network sepolia data")).exits(0);
    let run = scratch.run(&format!("ethereum --checkpoint {root} --json data")).exits(1);
    assert_eq!(run.verdicts(), ["invalid bad-signature"]);
    assert!(run.stdout.contains("pass --network sepolia"), "{run:?}");

    // In period 1100 both test networks are in Fulu, and mainnet in Deneb.
    let (bootstrap, root) = HOODI.bootstrap(1100);
    scratch.write("bootstrap", bootstrap.to_string());
    scratch.write("update", HOODI.update_in(1100).to_string());
    scratch.run(&format!("ethereum --checkpoint {root} bootstrap")).fails_with("fits sepolia or hoodi;");
    scratch.run(&format!("ethereum --checkpoint {root} bootstrap update")).fails_with("fits hoodi;");
    scratch.run(&format!("ethereum --checkpoint {root} --network hoodi bootstrap update")).exits(0);
}

#[test]
fn a_network_is_taken_from_its_config() {
    let scratch = Scratch::new();
    let (bootstrap, root) = DEVNET.bootstrap(1);
    scratch.write("data", json!([bootstrap, DEVNET.update_in(1), DEVNET.update_in(2)]).to_string());
    scratch.write("config.yaml", DEVNET_YAML);
    let command = format!("ethereum --checkpoint {root} --config config.yaml data");
    scratch.run(&command).fails_with("config.yaml: it is not of a built-in network");
    scratch.run(&format!("{command} --genesis-validators-root {}", DEVNET.genesis_validators_root)).exits(0);
    scratch.run(&format!("{command} --genesis-validators-root {}", hex([1; 32]))).exits(1);
}
