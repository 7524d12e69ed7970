//! What is reported of each update.

use serde::Serialize;

use super::{Network, Update};
use crate::protocol::{Digest, Epoch, Kind, Line, Verdict};

/// The verdict line of one sync aggregate. Its `epoch` is the signers' period, and its weights count seats.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UpdateLine {
    /// The fields that every verdict line has.
    #[serde(flatten)]
    pub line: Line,
    /// The slot of the block that carries the signature.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signature_slot: Option<u64>,
    /// The message that was signed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signing_root: Option<Digest>,
    /// The slot of the block that was signed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attested_slot: Option<u64>,
    /// The root of that block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attested_root: Option<Digest>,
    /// The slot of the block that a certified update proves final.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalized_slot: Option<u64>,
    /// The root of that block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finalized_root: Option<Digest>,
    /// The root of the next committee, if the update is certified and proves that committee final.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_committee_root: Option<Digest>,
}

impl UpdateLine {
    /// Adds to a verdict what is known of its update. Only a certified update proves anything.
    pub(super) fn new(line: Line, network: Network, update: Option<&Update>) -> Self {
        let certified = update.filter(|_| line.verdict == Verdict::Certified);
        let finalized = certified.and_then(|update| update.finalized.as_ref());
        let finalized = finalized.map(|finalized| &finalized.value).filter(|header| !header.is_blank());
        let offer = certified.and_then(Update::offer).filter(|offer| offer.is_final);
        Self {
            line: Line { kind: update.map(|_| Kind::Foreign), epoch: update.map(Update::period).map(Epoch), ..line },
            signature_slot: update.map(|update| update.signature_slot),
            signing_root: update.map(|update| update.signing_root(network)),
            attested_slot: update.map(|update| update.attested.slot),
            attested_root: update.map(|update| update.attested.root),
            finalized_slot: finalized.map(|header| header.slot),
            finalized_root: finalized.map(|header| header.root),
            next_committee_root: offer.map(|offer| offer.committee.root),
        }
    }
}
