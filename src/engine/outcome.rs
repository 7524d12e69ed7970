//! What the engine concludes about one certificate.

use std::sync::Arc;

use super::weighed::Weighed;
use crate::{
    bls::{Sets, Signature},
    protocol::{
        Certificate, Digest, Epoch, Escaped, Heading, Line, Malformed, Members, Membership, Position, Reason, Role,
        Ruling, SignatureBytes, Statement, Tally, Thresholds, Witness,
    },
};

/// The engine's conclusion about one certificate.
///
/// ```
/// # use quorate::{engine::{Engine, Options, Outcome}, workload::{Spec, Workload}};
/// # let workload = Workload::new(Spec { validators: 4, certificates: 3, ..Spec::default() })?;
/// # let (sets, certificates) = (workload.sets(), workload.certificates());
/// let engine = Engine::new(Options::default())?;
/// for outcome in engine.verify(&sets, &certificates) {
///     match outcome {
///         Outcome::Authentic(verified) => assert!(verified.is_strong()),
///         Outcome::Refused(refusal) => panic!("{refusal}"),
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "the large variant is the usual one")]
pub enum Outcome {
    /// Its signers signed it. Whether they are enough is its [`Verified::ruling`].
    Authentic(Verified),
    /// It is `invalid` or `unknown`.
    Refused(Refusal),
}

impl Outcome {
    /// Concludes with the verifier's answer: the decoded signature if it holds.
    pub(super) fn of(weighed: Weighed, point: Option<Signature>) -> Self {
        if point.is_some() {
            return Self::Authentic(Verified { weighed, point });
        }
        let mut detail = "the signature is not the aggregate of these signers' signatures of this statement".to_owned();
        if weighed.membership.foreign().is_some() {
            // Nothing in a signature shows its tag, and a wrong one is a common first mistake.
            let dst = String::from_utf8_lossy(weighed.membership.message_dst());
            detail += &format!(" under the tag \"{}\"", Escaped(&dst));
        }
        Self::Refused(Refusal::new(Reason::BadSignature, detail, weighed.heading()))
    }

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
    pub(super) fn new(reason: Reason, detail: impl ToString, heading: Heading) -> Self {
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

/// A certificate whose signature holds. It owns all that it holds, so what it reports is what was verified.
#[derive(Clone, Debug)]
pub struct Verified {
    weighed: Weighed,
    point: Option<Signature>,
}

impl Verified {
    /// Makes every check **except that of the signature**. Only for a certificate that an engine has already found
    /// authentic under this set, known through a worker's authenticated verdict or the caller's own store.
    pub fn vouched_for(membership: &Arc<Membership>, certificate: Certificate) -> Result<Self, Refusal> {
        Ok(Self { weighed: Weighed::new(membership, certificate)?, point: None })
    }

    /// The set that signed it.
    pub fn membership(&self) -> &Arc<Membership> {
        &self.weighed.membership
    }

    /// The epoch of that set.
    pub fn epoch(&self) -> Epoch {
        self.weighed.membership.epoch()
    }

    /// What it states.
    pub fn statement(&self) -> &Statement {
        &self.weighed.statement
    }

    /// The statement's id.
    pub fn id(&self) -> &Digest {
        &self.weighed.id
    }

    /// The position that it names.
    pub fn position(&self) -> Option<Position> {
        self.weighed.statement.position(self.epoch())
    }

    /// A result's witness, which hashes to its digest.
    pub fn witness(&self) -> Option<&Witness> {
        self.weighed.witness.as_ref()
    }

    /// Who checked the statement. For a foreign certificate, all its signers.
    pub fn observers(&self) -> &Members {
        &self.weighed.observers
    }

    /// Who only countersigned it.
    pub fn relays(&self) -> &Members {
        &self.weighed.relays
    }

    /// The observers or the relays.
    pub fn signers(&self, role: Role) -> &Members {
        self.weighed.signers(role)
    }

    /// Its closure and frontier.
    pub fn tally(&self) -> Tally {
        self.weighed.tally
    }

    /// Its verdict by weight alone.
    pub fn ruling(&self) -> Ruling {
        self.weighed.membership.judge(self.weighed.tally)
    }

    /// Whether it is `certified`.
    pub fn is_strong(&self) -> bool {
        self.ruling() == Ruling::Certified
    }

    /// The aggregate signature, compressed.
    pub fn signature(&self) -> &SignatureBytes {
        &self.weighed.signature
    }

    /// The aggregate signature, ready to be added to others. Free for a certificate that came from the engine; one that
    /// was [vouched for](Self::vouched_for) is decoded here, and gives `None` if that fails.
    pub fn signature_point(&self) -> Option<Signature> {
        self.point.or_else(|| Signature::from_bytes(&self.weighed.signature))
    }

    /// The certificate again, to be written out.
    pub fn certificate(&self) -> Certificate {
        Certificate {
            epoch: self.epoch(),
            statement: self.weighed.statement.clone(),
            witness: self.weighed.witness,
            observers: self.weighed.observers.to_signers(),
            relays: self.weighed.relays.to_signers(),
            signature: self.weighed.signature,
        }
    }

    /// What it is about.
    pub fn heading(&self) -> Heading {
        self.weighed.heading()
    }

    /// Its verdict line by weight alone, for place `seq` of its run.
    pub fn line(&self, seq: u64) -> Line {
        let (Tally { closure, frontier }, ruling) = (self.weighed.tally, self.ruling());
        let Thresholds { total, quorum, .. } = self.weighed.membership.thresholds();
        let detail = ruling.reason().map(|reason| match reason {
            Reason::NoQuorum => format!("weight {frontier} of {total} signed; {quorum} is needed"),
            Reason::RolesUnknown => format!("weight {frontier} of {total} signed, but may only have countersigned"),
            _ => format!("weight {frontier} of {total} signed but only {closure} observed; {quorum} must observe"),
        });
        let line = Line::new(seq, Some(self.heading()), ruling);
        Line { detail, closure: Some(closure), frontier: Some(frontier), quorum: Some(quorum), ..line }
    }
}
