//! Small validator sets that sign whatever a test asks, and files of generated certificates.

use quorate::{
    bls::{SecretKey, Signature},
    formats::write_set,
    protocol::*,
};
use serde_json::{Value, json};

use crate::common::Scratch;

pub const ALL: [u64; 4] = [0, 1, 2, 3];

pub struct Group {
    secrets: Vec<SecretKey>,
    draft: SetDraft,
    pub digest: Digest,
}

impl Group {
    /// Every epoch has the same four keys, turned by one place.
    pub fn new(epoch: u64, weights: [u64; 4]) -> Self {
        let secrets = Vec::from(ALL.map(|seat| SecretKey::from_seed(&[((seat + epoch) % 4) as u8; 32])));
        Self::of(secrets, epoch, weights)
    }

    pub fn of(secrets: Vec<SecretKey>, epoch: u64, weights: [u64; 4]) -> Self {
        let validator = |(secret, weight): (&SecretKey, u64)| {
            let pop = Some(secret.prove_possession().to_bytes());
            Validator { pubkey: secret.public_key().to_bytes(), pop, weight, name: None }
        };
        let (chain, validators) = (Text::new("test").unwrap(), secrets.iter().zip(weights).map(validator).collect());
        let draft = SetDraft { chain, epoch: Epoch(epoch), max_faulty: None, quorum: None, foreign: None, validators };
        Self { secrets, digest: *Membership::new(&draft).unwrap().digest(), draft }
    }

    /// The set of epoch 0, saved as `set-0.json`.
    pub fn first(scratch: &Scratch) -> Self {
        let group = Self::new(0, [1; 4]);
        scratch.write("set-0.json", group.json().to_string());
        group
    }

    pub fn json(&self) -> Value {
        let mut json = Vec::new();
        write_set(&mut json, &self.draft).unwrap();
        serde_json::from_slice(&json).unwrap()
    }

    pub fn sign(&self, statement: Statement, witness: Option<Witness>, observers: &[u64]) -> Value {
        let message = statement.message(&statement.id(&self.digest), Role::Observer, witness.as_ref());
        let signatures: Vec<_> = observers.iter().map(|&seat| self.secrets[seat as usize].sign(&message)).collect();
        let signature = Signature::aggregate(&signatures).unwrap().to_bytes();
        let (observers, relays) = (Signers::Indices(observers.to_vec()), Signers::default());
        json!(Certificate { epoch: self.draft.epoch, statement, witness, observers, relays, signature })
    }

    /// A task's commit, lock and result.
    pub fn task(&self, task: &str, index: u64, observers: &[u64]) -> [Value; 3] {
        self.task_with_output(task, index, b"output", observers)
    }

    pub fn task_with_output(&self, task: &str, index: u64, output: &[u8], observers: &[u64]) -> [Value; 3] {
        let (view, index, task, plan) = (View(0), Index(index), Text::new(task).unwrap(), Digest([7; 32]));
        let commit = Commit { view, index, task: task.clone(), plan, assignee: Text::new("R0").unwrap() };
        let commitment = commit.commitment(&self.digest);
        let witness = Witness::of_output(&commitment, output);
        let (commit_epoch, digest) = (self.draft.epoch, witness.digest());
        let result = Statement::Result(Attestation { commit_epoch, index, task, plan, commitment, digest });
        [
            self.sign(Statement::Commit(commit), None, observers),
            self.sign(Statement::Lock(Lock { view, index, commitment }), None, observers),
            self.sign(result, Some(witness), observers),
        ]
    }

    pub fn commit(&self, task: &str, index: u64, observers: &[u64]) -> Value {
        self.task(task, index, observers)[0].take()
    }

    /// One validator's vote as a relay for what [`Group::commit`] states.
    pub fn relayed_commit(&self, task: &str, index: u64, seat: u64) -> Value {
        let mut vote: Certificate = serde_json::from_str(&self.commit(task, index, &[seat]).to_string()).unwrap();
        let message = vote.statement.message(&vote.statement.id(&self.digest), Role::Relay, None);
        vote.signature = self.secrets[seat as usize].sign(&message).to_bytes();
        std::mem::swap(&mut vote.observers, &mut vote.relays);
        json!(vote)
    }

    pub fn hand_over(&self, next: &Self) -> Value {
        self.sign(Statement::Handover { next_set: next.digest }, None, &ALL)
    }
}

pub fn lines<'a>(objects: impl IntoIterator<Item = &'a Value>) -> String {
    objects.into_iter().map(|object| format!("{object}\n")).collect()
}

pub fn with(object: &Value, field: &str, value: Value) -> Value {
    let mut object = object.clone();
    *object.pointer_mut(field).unwrap() = value;
    object
}
