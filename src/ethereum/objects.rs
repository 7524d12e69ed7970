//! Light-client objects, and the checks on them that need no signature.

use bytes::Bytes;

use super::{Header, Network, SLOTS_PER_PERIOD, merkle, network::StateNode};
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

/// A value, with the Merkle branch that is to prove it.
#[derive(Clone, Debug)]
pub(super) struct Branched<T> {
    pub value: T,
    pub branch: Vec<Digest>,
}

/// A block and the sync committee of its period.
#[derive(Clone, Debug)]
pub struct Bootstrap {
    pub(super) header: Header,
    pub(super) committee: Branched<Committee>,
    /// The root of the state's `block_roots`, which Snowbridge adds.
    pub(super) block_roots: Option<Branched<Digest>>,
    /// The genesis validators root, which Snowbridge adds.
    pub(super) validators_root: Option<Digest>,
}

/// A sync committee's signature of a block, with what that block's state proves.
#[derive(Clone, Debug)]
pub struct Update {
    pub(super) attested: Header,
    pub(super) finalized: Option<Branched<Header>>,
    pub(super) next: Option<Branched<Committee>>,
    /// The root of the finalised state's `block_roots`, which Snowbridge adds.
    pub(super) block_roots: Option<Branched<Digest>>,
    pub(super) bits: Bytes,
    pub(super) signature: SignatureBytes,
    pub(super) signature_slot: u64,
}

/// The keys of a sync committee, unchecked.
#[derive(Clone, Debug)]
pub struct Committee {
    pub(super) keys: Vec<[u8; 48]>,
    pub(super) root: Digest,
    pub(super) is_blank: bool,
}

/// The next committee in the state of an update's attested block.
#[derive(Clone, Copy, Debug)]
pub(super) struct Offer<'a> {
    pub committee: &'a Committee,
    /// The period that it serves.
    pub serves: u64,
    /// The committee is drawn as the attested period begins. So once a block of that period is final, no other fork
    /// can have drawn another. This is the specification's `update_has_finalized_next_sync_committee`.
    pub is_final: bool,
}

impl Branched<Header> {
    /// `None` if both are zeros, as in an update without finality.
    pub fn unless_blank(self) -> Option<Self> {
        (!self.value.is_blank() || !merkle::is_blank(&self.branch)).then_some(self)
    }
}

impl Branched<Committee> {
    /// `None` if both are zeros, as in an update without a next committee.
    pub fn unless_blank(self) -> Option<Self> {
        (!self.value.is_blank || !merkle::is_blank(&self.branch)).then_some(self)
    }
}

fn require_order(holds: bool, fault: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal { reason: Reason::Malformed, detail: fault.into(), heading: None }) }
}

fn require_branch(holds: bool, field: &str) -> Result<(), Refusal> {
    if holds {
        return Ok(());
    }
    Err(Refusal { reason: Reason::BadBranch, detail: format!("{field} does not lead to its header"), heading: None })
}

impl Bootstrap {
    /// The block that is taken on trust.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Whether its header proves all the rest.
    pub(super) fn holds(&self, network: Network) -> bool {
        let Self { header, committee, block_roots, validators_root } = self;
        let is_proved =
            |roots: &Branched<Digest>| header.proves(network, StateNode::BlockRoots, roots.value, &roots.branch);
        header.execution_holds(network)
            && header.proves(network, StateNode::CurrentCommittee, committee.value.root, &committee.branch)
            && block_roots.as_ref().is_none_or(is_proved)
            && validators_root.is_none_or(|root| root == network.schedule().genesis_validators_root)
    }
}

impl Update {
    /// The period whose committee signed.
    pub fn period(&self) -> u64 {
        self.signature_slot / SLOTS_PER_PERIOD
    }

    pub(super) fn offer(&self) -> Option<Offer<'_>> {
        let committee = &self.next.as_ref()?.value;
        let attested_period = self.attested.period();
        let is_final = self.finalized.as_ref().is_some_and(|finalized| finalized.value.period() == attested_period);
        Some(Offer { committee, serves: attested_period + 1, is_final })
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
        require_order(self.attested.slot < self.signature_slot, "signature_slot is not after the block's")?;
        require_branch(self.attested.execution_holds(network), "the attested execution_branch")?;
        if let Some(finalized) = &self.finalized {
            self.check_finality(network, finalized)?;
        }
        if let Some(next) = &self.next {
            let holds = self.attested.proves(network, StateNode::NextCommittee, next.value.root, &next.branch);
            require_branch(holds, "next_sync_committee_branch")?;
        }
        if let Some(roots) = &self.block_roots {
            let holds = self.finalized.as_ref().is_some_and(|finalized| {
                finalized.value.proves(network, StateNode::BlockRoots, roots.value, &roots.branch)
            });
            require_branch(holds, "block_roots_branch")?;
        }
        Ok(())
    }

    fn check_finality(&self, network: Network, finalized: &Branched<Header>) -> Result<(), Refusal> {
        let Branched { value: header, branch } = finalized;
        require_order(header.slot <= self.attested.slot, "the finalized block is after the attested")?;
        // Until something is finalised, the state holds a zero root and the update a blank header.
        let leaf = if header.is_blank() { merkle::ZERO } else { header.root };
        require_branch(self.attested.proves(network, StateNode::FinalizedRoot, leaf, branch), "finality_branch")?;
        require_branch(header.is_blank() || header.execution_holds(network), "the finalized execution_branch")
    }
}
