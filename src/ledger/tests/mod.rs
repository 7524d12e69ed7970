//! The ledger against a direct reading of the protocol, and its store against crashes and damage.

mod evidence;
mod history;
mod reference;
mod rules;
mod store;
