//! `quorate ethereum` on mainnet's history, and on files that other software wrote.

use std::{collections::BTreeMap, fs, path::PathBuf, process::Command};

use serde_json::Value;

use crate::{
    beacon::hex,
    common::{Run, Scratch},
    ssz,
};

const FIRST: usize = 290;
const CHECKPOINT: &str = "0x4df61a042151aa94fe5412063bdc7357e7a0266348745fc741ea669487ce6553";

fn data() -> PathBuf {
    PathBuf::from(std::env::var_os("QUORATE_SHARED").unwrap()).join("data")
}

struct Mainnet {
    scratch: Scratch,
}

impl Mainnet {
    fn unpack() -> Self {
        let scratch = Scratch::new();
        let archive = data().join("ethereum-mainnet.tar.xz");
        assert!(Command::new("tar").arg("xf").arg(archive).arg("-C").arg(scratch.path("")).status().unwrap().success());
        Self { scratch }
    }

    fn run(&self, periods: impl Iterator<Item = usize>) -> Run {
        let files: String = periods.map(|period| format!(" update_mainnet_{period}.chainsafe")).collect();
        self.scratch.run(&format!("ethereum --json --checkpoint {CHECKPOINT} bootstrap_mainnet.chainsafe{files}"))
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
    let expected = fs::read_to_string(data().join("ethereum-mainnet-expected.csv")).unwrap();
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

#[test]
#[ignore = "needs mainnet's history in $QUORATE_SHARED"]
fn each_forks_real_updates_are_the_same_objects_as_ssz() {
    let mainnet = Mainnet::unpack();
    for period in [FIRST, 700, 1000, 1200, 1471] {
        ssz::assert_each_kind_is_read(&mainnet.update(period)["data"]);
    }
}

#[test]
#[ignore = "needs the ordinary files in $QUORATE_SHARED"]
fn ordinary_files_get_the_right_verdict() {
    for (folder, network, verdict) in [
        ("nested-junk-committee", "sepolia", "invalid malformed"),
        ("branch-without-execution", "sepolia", "invalid bad-branch"),
        ("updates-under-data", "sepolia", "certified"),
        ("event-stream", "sepolia", "certified"),
        ("gloas", "sepolia", "certified"),
        ("ssz", "mainnet", "certified"),
    ] {
        let scratch = Scratch::new();
        let mut command = format!("ethereum --json --network {network}");
        for file in fs::read_dir(data().join("ordinary").join(folder)).unwrap() {
            let file = file.unwrap();
            let name = file.file_name().into_string().unwrap();
            scratch.write(&name, fs::read(file.path()).unwrap());
            command += &format!(" {name}");
        }
        let refusal = scratch.run(&command).fails_with("--checkpoint is required").stderr;
        let root = &refusal[refusal.find("0x").unwrap()..][..66];
        assert_eq!(scratch.run(&format!("{command} --checkpoint {root}")).verdicts(), [verdict], "{folder}");
    }
}
