//! Networks from a consensus `config.yaml`.

use quorate::{ethereum::Network, protocol::Digest};

use crate::{
    beacon::{HOODI, Spec},
    verdicts_on,
};

pub const DEVNET: Spec = Spec {
    genesis_validators_root: "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff",
    forks: &[(0, 0x21), (0, 0x31), (0, 0x41), (0, 0x51), (0, 0x61), (256, 0x71), (512, 0x81)],
};

pub const DEVNET_YAML: &str = "\
# A development network
PRESET_BASE: 'mainnet'
TERMINAL_TOTAL_DIFFICULTY: 58750000000000000000000
GENESIS_FORK_VERSION: 0x00000011
ALTAIR_FORK_VERSION: 0x00000021
ALTAIR_FORK_EPOCH: 0
BELLATRIX_FORK_VERSION: 0x00000031
BELLATRIX_FORK_EPOCH: 0
CAPELLA_FORK_VERSION: 0x00000041
CAPELLA_FORK_EPOCH: 0
DENEB_FORK_VERSION: 0x00000051
DENEB_FORK_EPOCH: 0
ELECTRA_FORK_VERSION: 0x00000061
ELECTRA_FORK_EPOCH: 0
BLOB_SCHEDULE:
  - EPOCH: 256
    FULU_FORK_EPOCH: 9
FULU_FORK_VERSION: \"0x00000071\"
FULU_FORK_EPOCH: 256  # the second period
GLOAS_FORK_VERSION: 0x00000081
GLOAS_FORK_EPOCH: 512
HEZE_FORK_EPOCH: 18446744073709551615
";

fn devnet(yaml: &str) -> Result<Network, String> {
    Network::from_config(yaml.as_bytes(), DEVNET.genesis_validators_root.parse().ok())
        .map_err(|error| error.to_string())
}

#[test]
fn the_forks_are_those_of_the_file() {
    let network = devnet(DEVNET_YAML).unwrap();
    let objects = [DEVNET.bootstrap(0).0, DEVNET.update_in(0), DEVNET.update_in(1), DEVNET.update_in(2)];
    assert_eq!(verdicts_on(network, &objects), ["certified"; 3]);
    assert_eq!(devnet(&format!("\u{feff}{}", DEVNET_YAML.replace('\n', "\r\n"))), Ok(network));

    let before_gloas = devnet(&DEVNET_YAML.replace("GLOAS_FORK_EPOCH: 512", "")).unwrap();
    assert_eq!(verdicts_on(before_gloas, &objects), ["certified", "certified", "bad-branch"]);
}

#[test]
fn an_epoch_of_the_gnosis_preset_has_16_slots() {
    let gnosis = devnet(&DEVNET_YAML.replace("mainnet", "gnosis")).unwrap();
    let mainnet = devnet(DEVNET_YAML).unwrap();
    let root = Digest([1; 32]);
    assert_eq!(gnosis.signing_root(&root, 256 * 16), mainnet.signing_root(&root, 256 * 32));
    assert_eq!(gnosis.signing_root(&root, 256 * 16 + 1), mainnet.signing_root(&root, 256 * 32 + 1));
}

#[test]
fn a_built_in_network_needs_no_genesis_root() {
    let yaml = DEVNET_YAML.replace("0x00000011", "0x10000910");
    let without_root = Network::from_config(yaml.as_bytes(), None).unwrap();
    assert_eq!(Network::from_config(yaml.as_bytes(), HOODI.genesis_validators_root.parse().ok()), Ok(without_root));
}

#[test]
fn a_fault_is_named() {
    for (right, wrong, message) in [
        ("'mainnet'", "minimal", "line 2: PRESET_BASE must be mainnet or gnosis"),
        ("0x00000021", "16777216", "line 5: ALTAIR_FORK_VERSION must be 0x and 8 hex digits"),
        ("EPOCH: 512", "EPOCH: soon", "line 21: GLOAS_FORK_EPOCH must be a whole number"),
        ("EPOCH: 512", "EPOCH: 255", "GLOAS_FORK_EPOCH is earlier"),
        ("HEZE", "GLOAS", "line 22: GLOAS_FORK_EPOCH is set for the second time"),
        ("DENEB_FORK_VERSION", "DENEB", "it sets no DENEB_FORK_VERSION"),
        ("'mainnet'", "[", "it is not valid YAML"),
    ] {
        let error = devnet(&DEVNET_YAML.replace(right, wrong)).unwrap_err();
        assert!(error.starts_with(message), "{error}");
    }
}
