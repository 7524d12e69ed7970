//! Scaling out on NATS JetStream.
//!
//! Four streams carry everything. Clients append certificates to `submitted`, whose order is the ledger's. Workers
//! share that stream as a queue, and put what they find in `verdicts`. The ledger applies each submission with the
//! first verdict stored for it, or a second if a set was missing, and answers in `reports`.
//! It announces its validator sets in `sets`.
//!
//! All but submissions is sealed with the cluster's key, and the ledger's state is a function of the streams alone.

mod backlog;
mod bookmark;
mod cluster;
mod connection;
mod health;
mod key;
mod ledger;
mod messages;
mod reports;
mod round;
mod seal;
mod sets;
mod submit;
mod tail;
mod topic;
mod trim;
mod worker;

pub use cluster::Member;
pub use connection::Connection;
pub use key::KeyTrust;
pub use ledger::ClusterLedger;
pub(super) use ledger::keep_ledger;
pub use submit::{Submitter, submit};
pub use trim::{LedgerPlace, Trimmed, Trimmer, trim};
pub use worker::{Worker, work};
