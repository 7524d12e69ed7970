//! `serve`, `worker` and `submit`, as processes on loopback. The tests that need `nats-server`, the conformance cases
//! or minutes of load are ignored here, and run by `.ci/checks/service.sh`.

#![cfg(all(feature = "cli", unix))]

mod api;
mod cluster;
#[path = "../common/mod.rs"]
mod common;
mod defaults;
mod deployment;
mod entrances;
mod epochs;
mod evidence;
mod fairness;
mod foreign;
mod guards;
mod harness;
mod keys;
mod operations;
mod plain;
mod shipped;
mod signers;
mod strain;
