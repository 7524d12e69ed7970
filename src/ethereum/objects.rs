//! Light-client objects, and the checks on them that need no signature.

use bytes::Bytes;

use super::{
    Network, SLOTS_PER_PERIOD,
    network::{Fork, StateNode},
    ssz,
};
use crate::{
    engine::Refusal,
    protocol::{Certificate, Digest, Epoch, Reason, SignatureBytes, Signers, Statement},
};

/// One object of the Beacon API's light-client endpoints.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "the large variant is the usual one")]
pub enum Object {
    /// A root of trust.
    Bootstrap(Bootstrap),
    /// An update, a finality update or an optimistic update.
    Update(Update),
}

/// A block and the sync committee of its period.
#[derive(Clone, Debug)]
pub struct Bootstrap {
    pub(super) header: Header,
    pub(super) committee: Committee,
    pub(super) branch: Vec<Digest>,
}

/// A sync committee's signature of a block, with what that block's state proves.
#[derive(Clone, Debug)]
pub struct Update {
    pub(super) attested: Header,
    pub(super) finalized: Option<(Header, Vec<Digest>)>,
    pub(super) next: Option<(Committee, Vec<Digest>)>,
    pub(super) bits: Bytes,
    pub(super) signature: SignatureBytes,
    pub(super) signature_slot: u64,
}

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
    pub(super) blank: bool,
    pub(super) execution: Option<Execution>,
}

/// An execution payload header, reduced to the roots of its fields.
#[derive(Clone, Debug)]
pub(super) struct Execution {
    /// Capella's 15 fields and the two that Deneb added.
    pub fields: Vec<Digest>,
    pub blank: bool,
    pub branch: Vec<Digest>,
}

/// The keys of a sync committee, unchecked.
#[derive(Clone, Debug)]
pub struct Committee {
    pub(super) keys: Vec<[u8; 48]>,
    pub(super) root: Digest,
    pub(super) blank: bool,
}

impl Committee {
    pub(super) fn new(keys: Vec<[u8; 48]>, aggregate: [u8; 48]) -> Self {
        let root = ssz::parent(&ssz::root(keys.iter().map(ssz::key_root)), &ssz::key_root(&aggregate));
        let blank = keys.iter().chain([&aggregate]).all(|key| *key == [0; 48]);
        Self { keys, root, blank }
    }
}

impl Header {
    /// The period that the block belongs to.
    pub fn period(&self) -> u64 {
        self.slot / SLOTS_PER_PERIOD
    }

    fn proves(&self, network: Network, node: StateNode, leaf: Digest, branch: &[Digest]) -> bool {
        ssz::proves(leaf, branch, network.index(node, self.slot), &self.state_root)
    }

    /// Whether the execution header, if one is given, is that of this block. Fields that the block's fork lacks must
    /// be zero, since nothing proves them.
    fn execution_holds(&self, network: Network) -> bool {
        const PAYLOAD_INDEX: u64 = 25;
        const CAPELLA_FIELDS: usize = 15;
        let Some(Execution { fields, blank, branch }) = &self.execution else { return true };
        let (proved, unproved) = match network.fork(self.slot) {
            fork if fork < Fork::Capella => return *blank && ssz::is_blank(branch),
            Fork::Capella => fields.split_at(CAPELLA_FIELDS),
            _ => (&fields[..], &[][..]),
        };
        let leaf = ssz::root(proved.iter().copied());
        ssz::is_blank(unproved) && ssz::proves(leaf, branch, PAYLOAD_INDEX, &self.body_root)
    }
}

impl Bootstrap {
    /// The block that is taken on trust.
    pub fn header(&self) -> &Header {
        &self.header
    }

    pub(super) fn holds(&self, network: Network) -> bool {
        let Self { header, committee, branch } = self;
        header.execution_holds(network) && header.proves(network, StateNode::CurrentCommittee, committee.root, branch)
    }
}

impl Update {
    /// The period whose committee signed.
    pub fn period(&self) -> u64 {
        self.signature_slot / SLOTS_PER_PERIOD
    }

    /// The committee that this update proves, with the period that it serves.
    pub(super) fn next_committee(&self) -> Option<(u64, &Committee)> {
        self.next.as_ref().map(|(committee, _)| (self.attested.period() + 1, committee))
    }

    pub(super) fn signing_root(&self, network: Network) -> Digest {
        network.signing_root(&self.attested.root, self.signature_slot)
    }

    /// The update as a foreign certificate whose epoch is the period.
    pub(super) fn certificate(&self, network: Network) -> Certificate {
        Certificate {
            epoch: Epoch(self.period()),
            statement: Statement::Foreign { message: Bytes::copy_from_slice(&self.signing_root(network).0) },
            witness: None,
            observers: Signers::Bitmap(self.bits.clone()),
            relays: Signers::default(),
            signature: self.signature,
        }
    }

    /// Checks the order of the slots and every Merkle branch.
    pub(super) fn check(&self, network: Network) -> Result<(), Refusal> {
        let require = |holds: bool, reason, detail: &str| {
            holds.then_some(()).ok_or_else(|| Refusal { reason, detail: detail.into(), heading: None })
        };
        let branch = |holds, field| require(holds, Reason::BadBranch, &format!("{field} does not lead to its header"));
        let attested = &self.attested;
        require(attested.slot < self.signature_slot, Reason::Malformed, "signature_slot is not after the block's")?;
        branch(attested.execution_holds(network), "the attested execution_branch")?;
        if let Some((finalized, path)) = &self.finalized {
            require(finalized.slot <= attested.slot, Reason::Malformed, "the finalized block is after the attested")?;
            // Until something is finalised, the state holds a zero root and the update a blank header.
            let leaf = if finalized.blank { ssz::ZERO } else { finalized.root };
            branch(attested.proves(network, StateNode::FinalizedRoot, leaf, path), "finality_branch")?;
            branch(finalized.execution_holds(network), "the finalized execution_branch")?;
        }
        self.next.as_ref().map_or(Ok(()), |(committee, path)| {
            let holds = attested.proves(network, StateNode::NextCommittee, committee.root, path);
            branch(holds, "next_sync_committee_branch")
        })
    }
}
