//! Networks: when their forks begin, and what their sync committees sign.

use std::fmt;

use super::merkle;
use crate::protocol::Digest;

/// An Ethereum network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Network {
    /// Ethereum itself
    #[default]
    Mainnet,
    /// The Sepolia test network
    Sepolia,
    /// The Hoodi test network
    Hoodi,
    /// One that [`Network::from_config`] has read
    #[cfg_attr(feature = "cli", value(skip))]
    Configured(Schedule),
}

/// A network's identity and forks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub(super) genesis_validators_root: Digest,
    pub(super) slots_per_epoch: u64,
    /// The first epoch of each of [`Fork::ALL`], in rising order from 0.
    pub(super) epochs: [u64; Fork::ALL.len()],
    /// The version of each, big-endian as it is written.
    pub(super) versions: [u32; Fork::ALL.len()],
}

/// The epoch of a fork that is not scheduled: the specification's `FAR_FUTURE_EPOCH`. No slot reaches it.
pub(super) const NEVER: u64 = u64::MAX;

const fn root(hex: &[u8]) -> Digest {
    match const_hex::const_decode_to_array(hex) {
        Ok(bytes) => Digest(bytes),
        Err(_) => panic!("a root is 64 hex digits"),
    }
}

// From `metadata/` in each network's repository under github.com/eth-clients.
const MAINNET: Schedule = Schedule {
    genesis_validators_root: root(b"4b363db94e286120d76eb905340fdd4e54bfe9f06bf33ff6cf5ad27f511bfe95"),
    slots_per_epoch: 32,
    epochs: [0, 74_240, 144_896, 194_048, 269_568, 364_032, 411_392, NEVER],
    versions: [0x00000000, 0x01000000, 0x02000000, 0x03000000, 0x04000000, 0x05000000, 0x06000000, 0x07000000],
};

const SEPOLIA: Schedule = Schedule {
    genesis_validators_root: root(b"d8ea171f3c94aea21ebc42a1ed61052acf3f9209c00e4efbaaddac09ed9b8078"),
    slots_per_epoch: 32,
    epochs: [0, 50, 100, 56_832, 132_608, 222_464, 272_640, 353_024],
    versions: [0x90000069, 0x90000070, 0x90000071, 0x90000072, 0x90000073, 0x90000074, 0x90000075, 0x90000076],
};

const HOODI: Schedule = Schedule {
    genesis_validators_root: root(b"212f13fc4df078b6cb7db228f1c8307566dcecf900867401a92023d7ba99cb5f"),
    slots_per_epoch: 32,
    epochs: [0, 0, 0, 0, 0, 2_048, 50_688, NEVER],
    versions: [0x10000910, 0x20000910, 0x30000910, 0x40000910, 0x50000910, 0x60000910, 0x70000910, 0x80000910],
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fork {
    Genesis,
    Altair,
    Bellatrix,
    Capella,
    Deneb,
    Electra,
    Fulu,
    Gloas,
}

/// A node of the beacon state that light clients are shown.
#[derive(Clone, Copy, Debug)]
pub(super) enum StateNode {
    CurrentCommittee,
    NextCommittee,
    FinalizedRoot,
    BlockRoots,
}

impl Fork {
    pub const ALL: [Self; 8] = [
        Self::Genesis,
        Self::Altair,
        Self::Bellatrix,
        Self::Capella,
        Self::Deneb,
        Self::Electra,
        Self::Fulu,
        Self::Gloas,
    ];

    /// The generalised index of a node in this fork's state. Electra made the state one level deeper, and Gloas made it
    /// a progressive container (EIP-7688).
    pub fn index(self, node: StateNode) -> u64 {
        let [altair, electra, gloas] = match node {
            StateNode::CurrentCommittee => [54, 86, 2945],
            StateNode::NextCommittee => [55, 87, 2946],
            StateNode::FinalizedRoot => [105, 169, 735],
            StateNode::BlockRoots => [37, 69, 352],
        };
        match self {
            Self::Gloas => gloas,
            Self::Electra | Self::Fulu => electra,
            _ => altair,
        }
    }
}

impl Network {
    pub(super) const BUILT_IN: [Self; 3] = [Self::Mainnet, Self::Sepolia, Self::Hoodi];

    pub(super) fn schedule(&self) -> &Schedule {
        match self {
            Self::Mainnet => &MAINNET,
            Self::Sepolia => &SEPOLIA,
            Self::Hoodi => &HOODI,
            Self::Configured(schedule) => schedule,
        }
    }

    /// The fork in force at a slot. Slots past the last known fork belong to it.
    pub(super) fn fork(self, slot: u64) -> Fork {
        let schedule = self.schedule();
        let epoch = slot / schedule.slots_per_epoch;
        let begun = schedule.epochs.partition_point(|&first| first <= epoch);
        Fork::ALL[begun - 1]
    }

    /// What a committee signs for a block when its signatures go into the block at `signature_slot`. They are made one
    /// slot earlier, so the first block of a fork carries signatures of the fork before.
    pub fn signing_root(self, block_root: &Digest, signature_slot: u64) -> Digest {
        const DOMAIN_SYNC_COMMITTEE: [u8; 4] = [7, 0, 0, 0];
        let schedule = self.schedule();
        let fork = self.fork(signature_slot.saturating_sub(1));
        let version = schedule.versions[fork as usize].to_be_bytes();
        let fork_data = merkle::parent(&merkle::chunk(&version), &schedule.genesis_validators_root);
        let domain = [&DOMAIN_SYNC_COMMITTEE, &fork_data.0[..28]].concat();
        merkle::parent(block_root, &merkle::chunk(&domain))
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mainnet => "mainnet",
            Self::Sepolia => "sepolia",
            Self::Hoodi => "hoodi",
            Self::Configured(_) => "the configured network",
        })
    }
}

impl serde::Serialize for Network {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
