//! Every check of a certificate but that of its signature.

use std::sync::Arc;

use super::Refusal;
use crate::protocol::{
    Certificate, Digest, Heading, Kind, Members, Membership, Reason, Role, SignatureBytes, SignersError, Statement,
    Tally, Witness,
};

/// A certificate that fits its set, with its signers resolved and weighed. Nothing is known yet of its signature.
#[derive(Clone, Debug)]
pub(super) struct Weighed {
    pub membership: Arc<Membership>,
    pub statement: Statement,
    pub id: Digest,
    pub witness: Option<Witness>,
    pub observers: Members,
    pub relays: Members,
    pub tally: Tally,
    pub signature: SignatureBytes,
}

impl Weighed {
    pub fn new(membership: &Arc<Membership>, certificate: Certificate) -> Result<Self, Refusal> {
        let Certificate { epoch, statement, witness, observers, relays, signature } = certificate;
        let id = statement.id(membership.digest());
        let refuse = |reason, detail: &str| Refusal::new(reason, detail, Heading::new(epoch, &statement, Some(id)));
        let bad_signers = |error: SignersError| refuse(Reason::BadSigners, &error.to_string());
        if epoch != membership.epoch() {
            return Err(refuse(Reason::UnknownEpoch, "the set is of another epoch"));
        }
        let foreign = statement.kind() == Kind::Foreign;
        match (foreign, membership.foreign().is_some()) {
            (true, false) => return Err(refuse(Reason::Malformed, "a foreign certificate needs a foreign set")),
            (false, true) => return Err(refuse(Reason::Malformed, "a foreign set takes only foreign certificates")),
            _ => {}
        }
        let scheme = membership.scheme();
        if signature.len() != scheme.signature_bytes() {
            let detail = format!(
                "the signature has {} bytes, but the set's `scheme` is {scheme}, whose signatures have {}",
                signature.len(),
                scheme.signature_bytes()
            );
            return Err(refuse(Reason::Malformed, &detail));
        }
        let observers = observers.resolve(membership.len()).map_err(bad_signers)?;
        let relays = relays.resolve(membership.len()).map_err(bad_signers)?;
        if foreign && !relays.is_empty() {
            return Err(refuse(Reason::Malformed, "a foreign certificate has no relays"));
        }
        if observers.is_empty() && relays.is_empty() {
            return Err(bad_signers(SignersError::Nobody));
        }
        if let Some(index) = observers.first_shared(&relays) {
            return Err(bad_signers(SignersError::BothRoles { index }));
        }
        if foreign && let Some(index) = membership.keyless().first_shared(&observers) {
            return Err(refuse(Reason::BadSigners, &format!("{} has no key", membership.describe(index))));
        }
        let witness = match (&statement, witness) {
            (Statement::Result(result), Some(witness)) if witness.digest() != result.digest => {
                return Err(refuse(Reason::BadWitness, "the witness does not hash to the digest"));
            }
            (Statement::Result(_), None) if !observers.is_empty() => {
                return Err(refuse(Reason::BadWitness, "a result with observers needs a witness"));
            }
            (Statement::Result(_), witness) => witness,
            _ => None,
        };
        let tally = membership.tally(&observers, &relays);
        Ok(Self { membership: membership.clone(), statement, id, witness, observers, relays, tally, signature })
    }

    pub fn signers(&self, role: Role) -> &Members {
        match role {
            Role::Observer => &self.observers,
            Role::Relay => &self.relays,
        }
    }

    pub fn heading(&self) -> Heading {
        Heading::new(self.membership.epoch(), &self.statement, Some(self.id))
    }
}
