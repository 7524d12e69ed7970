//! A block header, and what branches prove under it.

use super::{
    Network, SLOTS_PER_PERIOD, merkle,
    network::{Fork, StateNode},
};
use crate::protocol::Digest;

// Generalised indices under a block's `body_root`.
const PAYLOAD_INDEX: u64 = 25;
const CAPELLA_BLOCK_HASH_INDEX: u64 = 412;
const DENEB_BLOCK_HASH_INDEX: u64 = 812;
const GLOAS_BLOCK_HASH_INDEX: u64 = 2856;

/// The fields of a payload header before Deneb added two.
const CAPELLA_FIELDS: usize = 15;

/// A block header, reduced to its roots.
#[derive(Clone, Debug)]
pub struct Header {
    /// The block's slot.
    pub slot: u64,
    /// The block's root, by which checkpoints name it.
    pub root: Digest,
    pub(super) state_root: Digest,
    pub(super) body_root: Digest,
    /// Every field of the beacon header is zero.
    pub(super) beacon_is_blank: bool,
    pub(super) execution: Execution,
    pub(super) execution_branch: Vec<Digest>,
}

/// What a header says of its execution block.
#[derive(Clone, Debug)]
pub(super) enum Execution {
    Absent,
    /// Capella's form: the roots of a payload header's fields.
    Payload {
        fields: Vec<Digest>,
        is_blank: bool,
    },
    /// Gloas's form, in which nodes also serve the blocks from before Gloas.
    BlockHash(Digest),
}

impl Header {
    /// The period that the block belongs to.
    pub fn period(&self) -> u64 {
        self.slot / SLOTS_PER_PERIOD
    }

    /// Whether it is all zeros, which is how an update says that it has no such header.
    pub(super) fn is_blank(&self) -> bool {
        self.beacon_is_blank && self.execution_is_blank()
    }

    fn execution_is_blank(&self) -> bool {
        let value_is_blank = match &self.execution {
            Execution::Absent => true,
            Execution::Payload { is_blank, .. } => *is_blank,
            Execution::BlockHash(hash) => *hash == merkle::ZERO,
        };
        value_is_blank && merkle::is_blank(&self.execution_branch)
    }

    /// Whether `branch` shows `leaf` to be that node of this block's state.
    pub(super) fn proves(&self, network: Network, node: StateNode, leaf: Digest, branch: &[Digest]) -> bool {
        let index = network.fork(self.slot).index(node);
        merkle::proves(leaf, branch, index, &self.state_root)
    }

    /// Whether all that it says of its execution block is proved. What the block's fork lacks must be zero.
    pub(super) fn execution_holds(&self, network: Network) -> bool {
        let in_body = |leaf, index| merkle::proves(leaf, &self.execution_branch, index, &self.body_root);
        match (&self.execution, network.fork(self.slot)) {
            (Execution::Absent, _) | (_, Fork::Genesis | Fork::Altair | Fork::Bellatrix) => self.execution_is_blank(),
            (Execution::Payload { fields, .. }, Fork::Capella) => {
                let (capella, later) = fields.split_at(CAPELLA_FIELDS);
                merkle::is_blank(later) && in_body(merkle::root(capella.iter().copied()), PAYLOAD_INDEX)
            }
            (Execution::Payload { fields, .. }, Fork::Deneb | Fork::Electra | Fork::Fulu) => {
                in_body(merkle::root(fields.iter().copied()), PAYLOAD_INDEX)
            }
            (Execution::Payload { .. }, Fork::Gloas) => false,
            (Execution::BlockHash(hash), Fork::Capella) => in_body(*hash, CAPELLA_BLOCK_HASH_INDEX),
            (Execution::BlockHash(hash), Fork::Deneb | Fork::Electra | Fork::Fulu) => {
                in_body(*hash, DENEB_BLOCK_HASH_INDEX)
            }
            (Execution::BlockHash(hash), Fork::Gloas) => in_body(*hash, GLOAS_BLOCK_HASH_INDEX),
        }
    }
}
