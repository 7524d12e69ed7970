//! What a workload is to look like.

use crate::protocol::{
    Scheme,
    limits::{MAX_GENERATED_VALIDATORS, MAX_TEXT_BYTES, MAX_VALIDATORS},
};

/// The shape of a [`Workload`](super::Workload). Shares are probabilities, from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spec {
    /// Validators in each set.
    pub validators: usize,
    /// Certificates in all, handovers included.
    pub certificates: usize,
    /// Epochs. Each has the same validators in another order.
    pub epochs: usize,
    /// The Zipf exponent of stake, from 0 (equal) to 2: the k-th largest weight is the largest over k^skew.
    pub skew: f64,
    /// The share of validators that only relay a certificate.
    pub relays: f64,
    /// The share that do not sign it. While this and `relays` come to less than a third, a draw that falls short of a
    /// quorum of observers is topped up.
    pub absent: f64,
    /// A validator's chance of drawing its role afresh for a certificate. Otherwise it takes its usual role, which is
    /// drawn once with the same shares.
    pub churn: f64,
    /// The share of certificates, handovers aside, whose signature is of another statement.
    pub invalid: f64,
    /// The share of certificates that are rivals: another commit for the latest position, with the roles reversed.
    pub rivals: f64,
    /// Makes each relay an observer, so that the same signers sign one message, as in a protocol without closures.
    pub frontier_only: bool,
    /// The length that task names are padded to.
    pub task_bytes: usize,
    /// The scheme of the keys and signatures.
    pub scheme: Scheme,
    /// Decides everything else.
    pub seed: u64,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            validators: 1024,
            certificates: 3000,
            epochs: 1,
            skew: 0.5,
            relays: 0.15,
            absent: 0.1,
            churn: 1.0,
            invalid: 0.0,
            rivals: 0.0,
            frontier_only: false,
            task_bytes: 0,
            scheme: Scheme::default(),
            seed: 1,
        }
    }
}

/// A field of a [`Spec`] that is out of range.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{field} must be from {least} to {most}, not {found}")]
pub struct SpecError {
    /// The field, or the sum of fields.
    pub field: &'static str,
    /// Its value.
    pub found: f64,
    /// The least allowed.
    pub least: f64,
    /// The most allowed.
    pub most: f64,
}

impl Spec {
    /// Refuses values out of range.
    pub fn check(&self) -> Result<(), SpecError> {
        let most_epochs = (self.certificates.saturating_add(1)).min(MAX_GENERATED_VALIDATORS / self.validators.max(1));
        let ranges = [
            ("validators", self.validators as f64, 1, MAX_VALIDATORS),
            ("epochs", self.epochs as f64, 1, most_epochs),
            ("task bytes", self.task_bytes as f64, 0, MAX_TEXT_BYTES),
            ("skew", self.skew, 0, 2),
            ("the share of relays", self.relays, 0, 1),
            ("the share of absentees", self.absent, 0, 1),
            ("the shares of relays and absentees together", self.relays + self.absent, 0, 1),
            ("churn", self.churn, 0, 1),
            ("the share of invalid certificates", self.invalid, 0, 1),
            ("the share of rivals", self.rivals, 0, 1),
        ];
        ranges.into_iter().try_for_each(|(field, found, least, most)| {
            let (least, most) = (f64::from(least), most as f64);
            if (least..=most).contains(&found) { Ok(()) } else { Err(SpecError { field, found, least, most }) }
        })
    }
}
