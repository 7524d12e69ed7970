//! What the engine concludes about one certificate.

use std::sync::Arc;

use crate::{
    bls::{Sets, Signature},
    protocol::{
        Certificate, Digest, Epoch, Escaped, Heading, Kind, Line, Malformed, Members, Membership, Position, Reason,
        Role, Ruling, SignatureBytes, SignersError, Statement, Tally, Thresholds, Witness,
    },
};

/// The engine's conclusion about one certificate.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "the large variant is the usual one")]
pub enum Outcome {
    /// Its signers signed it. Whether they are enough is its [`Verified::ruling`].
    Authentic(Verified),
    /// It is `invalid` or `unknown`.
    Refused(Refusal),
}

impl Outcome {
    /// The verdict and its reason.
    pub fn ruling(&self) -> Ruling {
        match self {
            Self::Authentic(verified) => verified.ruling(),
            Self::Refused(refusal) => refusal.reason.into(),
        }
    }

    /// The certificate, if it is authentic.
    pub fn authentic(&self) -> Option<&Verified> {
        if let Self::Authentic(verified) = self { Some(verified) } else { None }
    }

    /// The verdict line, for the certificate at place `seq` of its run.
    pub fn line(&self, seq: u64) -> Line {
        match self {
            Self::Authentic(verified) => verified.line(seq),
            Self::Refused(refusal) => refusal.line(seq),
        }
    }
}

/// Why a certificate is not authentic.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {detail}")]
pub struct Refusal {
    /// The first check that it failed.
    pub reason: Reason,
    /// The cause in words. It may quote the input.
    pub detail: String,
    /// What it claims to be about, unless it was unreadable.
    pub heading: Option<Box<Heading>>,
}

impl From<Malformed> for Refusal {
    fn from(malformed: Malformed) -> Self {
        Self { reason: Reason::Malformed, detail: malformed.cause, heading: None }
    }
}

impl Refusal {
    fn new(reason: Reason, detail: impl ToString, heading: Heading) -> Self {
        Self { reason, detail: detail.to_string(), heading: Some(Box::new(heading)) }
    }

    pub(crate) fn without_set(sets: &Sets, Certificate { epoch, statement, .. }: &Certificate) -> Self {
        let heading = Heading::new(*epoch, statement, None);
        let detail = match (sets.iter().next(), sets.iter().next_back()) {
            (Some(lowest), Some(highest)) => match (lowest.membership().epoch(), highest.membership().epoch()) {
                (lowest, highest) if lowest == highest => format!(", only for epoch {lowest}"),
                (lowest, highest) => format!(", only for {} epochs from {lowest} to {highest}", sets.iter().len()),
            },
            _ => String::new(),
        };
        Self::new(Reason::UnknownEpoch, format!("no validator set is held for epoch {epoch}{detail}"), heading)
    }

    /// The verdict line, for the certificate at place `seq` of its run.
    pub fn line(&self, seq: u64) -> Line {
        let line = Line::new(seq, self.heading.as_deref().cloned(), self.reason.into());
        Line { detail: Some(self.detail.clone()), ..line }
    }
}

/// An authentic certificate. It owns all that it holds, so what it reports is what was verified.
#[derive(Clone, Debug)]
pub struct Verified {
    membership: Arc<Membership>,
    statement: Statement,
    id: Digest,
    witness: Option<Witness>,
    observers: Members,
    relays: Members,
    tally: Tally,
    signature: SignatureBytes,
    point: Option<Signature>,
}

impl Verified {
    /// Makes every check **except that of the signature**. Only for a certificate that an engine has already found
    /// authentic under this set, known through a worker's authenticated verdict or the caller's own store.
    pub fn vouched_for(membership: &Arc<Membership>, certificate: Certificate) -> Result<Self, Refusal> {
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
        let (tally, membership) = (membership.tally(&observers, &relays), membership.clone());
        Ok(Self { membership, statement, id, witness, observers, relays, tally, signature, point: None })
    }

    /// Concludes with the verifier's answer: the decoded signature if it holds.
    pub(super) fn settle(self, point: Option<Signature>) -> Outcome {
        if point.is_some() {
            return Outcome::Authentic(Self { point, ..self });
        }
        let mut detail = "the signature is not the aggregate of these signers' signatures of this statement".to_owned();
        if self.membership.foreign().is_some() {
            // Nothing in a signature shows its tag, and a wrong one is a common first mistake.
            let dst = String::from_utf8_lossy(self.membership.message_dst());
            detail += &format!(" under the tag \"{}\"", Escaped(&dst));
        }
        Outcome::Refused(Refusal::new(Reason::BadSignature, detail, self.heading()))
    }

    /// The set that signed it.
    pub fn membership(&self) -> &Arc<Membership> {
        &self.membership
    }

    /// The epoch of that set.
    pub fn epoch(&self) -> Epoch {
        self.membership.epoch()
    }

    /// What it states.
    pub fn statement(&self) -> &Statement {
        &self.statement
    }

    /// The statement's id.
    pub fn id(&self) -> &Digest {
        &self.id
    }

    /// The position that it names.
    pub fn position(&self) -> Option<Position> {
        self.statement.position(self.epoch())
    }

    /// A result's witness, which hashes to its digest.
    pub fn witness(&self) -> Option<&Witness> {
        self.witness.as_ref()
    }

    /// Who checked the statement. For a foreign certificate, all its signers.
    pub fn observers(&self) -> &Members {
        &self.observers
    }

    /// Who only countersigned it.
    pub fn relays(&self) -> &Members {
        &self.relays
    }

    /// The observers or the relays.
    pub fn signers(&self, role: Role) -> &Members {
        match role {
            Role::Observer => &self.observers,
            Role::Relay => &self.relays,
        }
    }

    /// Its closure and frontier.
    pub fn tally(&self) -> Tally {
        self.tally
    }

    /// Its verdict by weight alone.
    pub fn ruling(&self) -> Ruling {
        self.membership.judge(self.tally)
    }

    /// Whether it is `certified`.
    pub fn is_strong(&self) -> bool {
        self.ruling() == Ruling::Certified
    }

    /// The aggregate signature, compressed.
    pub fn signature(&self) -> &SignatureBytes {
        &self.signature
    }

    /// The aggregate signature, ready to be added to others. Free for a certificate that came from the engine; one that
    /// was [vouched for](Self::vouched_for) is decoded here, and gives `None` if that fails.
    pub fn signature_point(&self) -> Option<Signature> {
        self.point.or_else(|| Signature::from_bytes(&self.signature))
    }

    /// The certificate again, to be written out.
    pub fn certificate(&self) -> Certificate {
        Certificate {
            epoch: self.epoch(),
            statement: self.statement.clone(),
            witness: self.witness,
            observers: self.observers.to_signers(),
            relays: self.relays.to_signers(),
            signature: self.signature,
        }
    }

    /// What it is about.
    pub fn heading(&self) -> Heading {
        Heading::new(self.epoch(), &self.statement, Some(self.id))
    }

    /// Its verdict line by weight alone, for place `seq` of its run.
    pub fn line(&self, seq: u64) -> Line {
        let (Tally { closure, frontier }, ruling) = (self.tally, self.ruling());
        let Thresholds { total, quorum, .. } = self.membership.thresholds();
        let detail = ruling.reason().map(|reason| match reason {
            Reason::NoQuorum => format!("weight {frontier} of {total} signed; {quorum} is needed"),
            Reason::RolesUnknown => format!("weight {frontier} of {total} signed, but may only have countersigned"),
            _ => format!("weight {frontier} of {total} signed but only {closure} observed; {quorum} must observe"),
        });
        let line = Line::new(seq, Some(self.heading()), ruling);
        Line { detail, closure: Some(closure), frontier: Some(frontier), quorum: Some(quorum), ..line }
    }
}
