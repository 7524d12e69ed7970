//! What the streams hold: submissions, a worker's verdict on each, and the ledger's report on it.

use std::{collections::BTreeSet, time::Duration};

use bytes::Bytes;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    bls::Sets,
    engine::{Outcome, Refusal, Verified},
    formats::{Reader, Source},
    protocol::{
        Certificate, Digest, Epoch, Hasher, Heading, Input, Kind, Line, Malformed, Reason, Ruling,
        limits::MAX_SUBMISSION_CERTIFICATES,
    },
};

/// Names a submission by its place and its bytes, so that what is said of one can never be taken for another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Label {
    pub sequence: u64,
    pub payload: Digest,
}

impl Label {
    pub fn new(sequence: u64, payload: &[u8]) -> Self {
        Self { sequence, payload: Hasher::new("nats/submission").sized(payload).finish() }
    }
}

/// A record that has been read.
pub(super) struct Parsed(Result<Certificate, Malformed>);

impl Input for Parsed {
    fn parse(&self) -> Result<Certificate, Malformed> {
        self.0.clone()
    }

    fn size(&self) -> usize {
        self.0.as_ref().map_or(0, Input::size)
    }
}

/// One message of certificates, as JSON or an archive.
pub(super) struct Submission {
    pub label: Label,
    pub records: Vec<Parsed>,
}

impl Submission {
    /// Reads on the current rayon pool. A message that is cut short, empty or too long counts as one malformed record.
    pub fn read(label: Label, payload: Bytes) -> Self {
        let name = format!("submission {}", label.sequence);
        let records = Reader::new(Source::from_bytes(&name, payload)).take(MAX_SUBMISSION_CERTIFICATES + 1);
        let refuse = |cause: String| vec![Parsed(Err(Malformed { cause }))];
        let records = match records.collect::<Result<Vec<_>, _>>() {
            Ok(records) if (1..=MAX_SUBMISSION_CERTIFICATES).contains(&records.len()) => {
                records.par_iter().with_min_len(32).map(|record| Parsed(record.parse())).collect()
            }
            Ok(_) => refuse(format!("{name}: a message holds 1 to {MAX_SUBMISSION_CERTIFICATES} certificates")),
            Err(error) => refuse(error.to_string()),
        };
        Self { label, records }
    }

    pub fn epochs(&self) -> BTreeSet<Epoch> {
        self.records.iter().filter_map(|record| Some(record.0.as_ref().ok()?.epoch)).collect()
    }
}

/// What a worker found of one submission. Stored as postcard.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Verdict {
    pub label: Label,
    /// The sets that it verified under.
    pub sets: Vec<Digest>,
    /// For each record, nothing if it is authentic.
    pub refusals: Vec<Option<Box<Refused>>>,
    /// Stored apart: see [`Verdict::encode`].
    #[serde(skip)]
    pub proviso: Option<Proviso>,
}

/// Says that a worker lacked some sets. It cannot know whether they are coming, since the handover that names one may be
/// in the submission before. The ledger knows, and has the submission verified again if so.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Proviso {
    pub epochs: Vec<Epoch>,
    /// How long such a set is worth waiting for.
    pub wait: Duration,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Refused(Reason, String, Option<Box<Heading>>);

impl Verdict {
    /// Takes an outcome for each of the submission's records. With a `set_wait` of zero there is never a proviso.
    pub fn new(
        submission: &Submission,
        sets: &Sets,
        outcomes: impl Iterator<Item = Outcome>,
        set_wait: Duration,
    ) -> Self {
        let mut used = Vec::new();
        let mut lacking = Vec::new();
        for epoch in submission.epochs() {
            match sets.get(epoch) {
                Some(set) => used.push(*set.membership().digest()),
                None => lacking.push(epoch),
            }
        }
        let proviso =
            (!lacking.is_empty() && !set_wait.is_zero()).then_some(Proviso { epochs: lacking, wait: set_wait });
        let refusal = |outcome| match outcome {
            Outcome::Authentic(_) => None,
            Outcome::Refused(Refusal { reason, detail, heading }) => Some(Box::new(Refused(reason, detail, heading))),
        };
        let refusals = outcomes.take(submission.records.len()).map(refusal).collect();
        Self { label: submission.label, sets: used, refusals, proviso }
    }

    /// The list of verdicts, and then that of their provisos. Stored messages that end after the first list have none.
    pub fn encode(verdicts: &[Self]) -> Vec<u8> {
        let provisos: Vec<_> = verdicts.iter().map(|verdict| &verdict.proviso).collect();
        postcard::to_stdvec(&(verdicts, provisos)).expect("memory takes it")
    }

    pub fn decode(content: &[u8]) -> Option<Vec<Self>> {
        let (mut verdicts, rest): (Vec<Self>, _) = postcard::take_from_bytes(content).ok()?;
        if !rest.is_empty() {
            let provisos: Vec<Option<Proviso>> = postcard::from_bytes(rest).ok()?;
            for (verdict, proviso) in verdicts.iter_mut().zip(provisos) {
                verdict.proviso = proviso;
            }
        }
        Some(verdicts)
    }

    /// The worker's outcomes again, without its cryptography, given the sets that it names. `None` if it read the
    /// submission otherwise, as only another release could.
    pub fn outcomes(self, submission: Submission, sets: &Sets) -> Option<Vec<Outcome>> {
        if (self.label, self.refusals.len()) != (submission.label, submission.records.len()) {
            return None;
        }
        let outcome = |(record, refused): (Parsed, Option<Box<Refused>>)| match refused.map(|refused| *refused) {
            Some(Refused(reason, detail, heading)) => Some(Outcome::Refused(Refusal { reason, detail, heading })),
            None => {
                let certificate = record.0.ok()?;
                match sets.get(certificate.epoch) {
                    Some(set) => Verified::vouched_for(set.membership(), certificate).ok().map(Outcome::Authentic),
                    // Its set was dropped after the worker had used it.
                    None if certificate.statement.kind() == Kind::Foreign => {
                        Some(Outcome::Refused(Refusal::without_set(&Sets::default(), &certificate)))
                    }
                    None => None,
                }
            }
        };
        submission.records.into_par_iter().zip(self.refusals).with_min_len(32).map(outcome).collect()
    }
}

/// The ledger's answer to one submission. Stored as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Answer {
    pub label: Label,
    /// New verdicts that it gave to statements of earlier submissions, in order.
    pub changes: Vec<(Digest, Ruling)>,
    /// Its own lines, with `seq` counted within it.
    pub lines: Vec<Line>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verdicts_are_read_with_and_without_their_provisos() {
        // One verdict, on submission 7: no sets, and one authentic record.
        let stored = [&[1, 7][..], &[9; 32], &[0, 1, 0]].concat();
        let mut verdicts = Verdict::decode(&stored).unwrap();
        assert_eq!(verdicts[0].label, Label { sequence: 7, payload: Digest([9; 32]) });
        assert_eq!(verdicts[0].proviso, None);

        verdicts[0].proviso = Some(Proviso { epochs: vec![Epoch(999)], wait: Duration::from_secs(30) });
        let encoded = Verdict::encode(&verdicts);
        assert!(encoded.starts_with(&stored));
        assert_eq!(Verdict::decode(&encoded).unwrap()[0].proviso, verdicts[0].proviso);
    }
}
