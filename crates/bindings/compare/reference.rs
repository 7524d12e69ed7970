//! Times calls of the Rust crate, for `compare.py`, which describes the input and the answers.

use std::{env, error::Error, fs, io, time::Instant};

use quorate_bls::min_pk::{Claim, MESSAGE_TAG, Registry, Verifier};
use serde::Deserialize;

#[derive(Deserialize)]
struct Workload {
    keys: Vec<u8>,
    proofs: Vec<u8>,
    claims: Vec<Signed>,
}

#[derive(Deserialize)]
struct Signed {
    signature: Vec<u8>,
    message: Vec<u8>,
    signers: Vec<u32>,
}

fn seconds(verifier: &Verifier, registry: &Registry, batch: &[Signed]) -> f64 {
    let start = Instant::now();
    let mut claims = Vec::with_capacity(batch.len());
    for Signed { signature, message, signers } in batch {
        claims.push(Claim::new(signature).part(registry.indices(signers), message));
    }
    let verdicts = verifier.verify(&claims);
    let seconds = start.elapsed().as_secs_f64();
    assert!(verdicts.iter().all(Result::is_ok));
    seconds
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args_os().nth(1).ok_or("name the workload's file")?;
    let Workload { keys, proofs, claims } = serde_json::from_slice(&fs::read(path)?)?;
    let verifier = Verifier::new(MESSAGE_TAG)?;
    let mut registry = Registry::new();
    registry.add_with_proofs(&verifier, keys.as_chunks::<48>().0, proofs.as_chunks::<96>().0)?;

    for request in io::stdin().lines() {
        let request = request?;
        let (size, calls) = request.split_once(' ').ok_or("a request is a size and a number of calls")?;
        let batch = &claims[..size.parse()?];
        let times: Vec<_> = (0..calls.parse::<u32>()?).map(|_| seconds(&verifier, &registry, batch)).collect();
        println!("{}", serde_json::to_string(&times)?);
    }
    Ok(())
}
