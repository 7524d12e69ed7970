//! `quorate ethereum` on files as people save them, and on mainnet's history.

use std::{collections::BTreeMap, fs, path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::{
    beacon::{MAINNET, SEPOLIA, hex},
    common::{Run, Scratch},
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
    let run = scratch.run("ethereum bootstrap cut array").exits(1);
    assert!(run.stdout.contains("2  certified") && run.stdout.contains("cut, line 1"), "{run:?}");
    assert!(run.stderr.contains(&root));
    let pretty = format!("{:#}", wrapped(302)).replace("\"signature_slot\": ", "\"signature_slot\": -");
    let faulty_line = 2 + pretty.lines().position(|line| line.contains("signature_slot")).unwrap();
    let run = scratch.pipe("ethereum bootstrap -", format!("\n{pretty}")).exits(1);
    assert!(run.stdout.contains(&format!("standard input, line {faulty_line}: ")), "{run:?}");
    scratch.run("ethereum array").fails_with("no bootstrap");
    scratch.run("ethereum bootstrap").exits(1);
    scratch.run(&format!("ethereum --checkpoint {} bootstrap array", hex([1; 32]))).fails_with(&root);
}

#[test]
fn another_networks_updates_fail() {
    let scratch = Scratch::new();
    scratch.write("data", json!([SEPOLIA.bootstrap(300).0, SEPOLIA.update_in(300)]).to_string());
    scratch.run("ethereum --network sepolia data").exits(0);
    assert_eq!(scratch.run("ethereum --json data").exits(1).verdicts(), ["invalid bad-signature"]);
}

const FIRST: usize = 290;

struct Mainnet {
    scratch: Scratch,
    shared: PathBuf,
}

impl Mainnet {
    fn unpack() -> Self {
        let (scratch, shared) = (Scratch::new(), PathBuf::from(std::env::var_os("QUORATE_SHARED").unwrap()));
        let archive = shared.join("data/ethereum-mainnet.tar.xz");
        assert!(Command::new("tar").arg("xf").arg(archive).arg("-C").arg(scratch.path("")).status().unwrap().success());
        Self { scratch, shared }
    }

    fn run(&self, periods: impl Iterator<Item = usize>) -> Run {
        let files: String = periods.map(|period| format!(" update_mainnet_{period}.chainsafe")).collect();
        self.scratch.run(&format!("ethereum --json bootstrap_mainnet.chainsafe{files}"))
    }

    fn update(&self, period: usize) -> Value {
        serde_json::from_str(&self.scratch.text(&format!("update_mainnet_{period}.chainsafe"))).unwrap()
    }

    /// Flips the lowest bit of a hex field.
    fn changed(&self, period: usize, pointer: &str) -> String {
        let mut update = self.update(period);
        let field = update.pointer_mut(pointer).unwrap();
        let mut bytes = const_hex::decode(field.as_str().unwrap()).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        *field = hex(bytes).into();
        update.to_string()
    }
}

#[test]
#[ignore = "needs mainnet's history in $QUORATE_SHARED"]
fn all_of_mainnet_is_certified_as_expected() {
    let mainnet = Mainnet::unpack();
    let run = mainnet.run((FIRST..FIRST + 1182).rev()).exits(0);
    let row = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        assert_eq!(line["verdict"], "certified");
        let (period, root) = (line["epoch"].as_u64(), line["signing_root"].as_str().unwrap());
        (period, format!("{},{},{},{root}", line["epoch"], line["signature_slot"], line["frontier"]))
    };
    let rows: BTreeMap<_, _> = run.stdout.lines().map(row).collect();
    let expected = fs::read_to_string(mainnet.shared.join("data/ethereum-mainnet-expected.csv")).unwrap();
    assert_eq!(rows.len(), 1182);
    assert_eq!(rows.into_values().collect::<Vec<_>>(), expected.lines().skip(1).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs mainnet's history in $QUORATE_SHARED"]
fn one_changed_bit_fails_its_update_and_leaves_the_later_ones_unknown() {
    let mainnet = Mainnet::unpack();
    for (pointer, reason) in [
        ("/data/sync_aggregate/sync_committee_bits", "invalid bad-signature"),
        ("/data/next_sync_committee/pubkeys/77", "invalid bad-branch"),
    ] {
        mainnet.scratch.write("update_mainnet_0.chainsafe", mainnet.changed(FIRST + 10, pointer));
        let run = mainnet.run((FIRST..FIRST + 10).chain([0]).chain(FIRST + 11..FIRST + 1182)).exits(1);
        assert_eq!(run.verdicts(), [&["certified"; 10][..], &[reason], &["unknown unknown-epoch"; 1171]].concat());
    }
    // Capella, Deneb and Electra. A broken branch is found even where no committee is trusted.
    for period in [1000, 1200, 1471] {
        for header in ["attested_header", "finalized_header"] {
            let changed = mainnet.changed(period, &format!("/data/{header}/execution/block_hash"));
            mainnet.scratch.write("update_mainnet_0.chainsafe", changed);
            assert_eq!(
                mainnet.run([period, 0].into_iter()).verdicts(),
                ["unknown unknown-epoch", "invalid bad-branch"]
            );
        }
    }
}
