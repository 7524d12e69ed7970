//! A gossip queue: peers deliver votes one at a time from their own threads, and each gets its verdict back.
//!
//! Run it with `cargo run --release -p quorate-bls --example gossip`.

use std::{error::Error, thread};

use quorate_bls::min_pk::{Claim, ClaimQueue, MESSAGE_TAG, Registry, SecretKey, Verifier};

const PEERS: usize = 8;
const VALIDATORS: usize = 256;

/// A vote as it comes off the wire.
struct Vote {
    validator: u32,
    block: Vec<u8>,
    signature: [u8; 96],
}

/// Submits a peer's votes as they come, and gives the validators whose votes were bad.
fn serve_peer(queue: &ClaimQueue, registry: &Registry, votes: &[Vote]) -> Vec<u32> {
    let mut pending = Vec::new();
    for vote in votes {
        let signer = [vote.validator];
        let claim = Claim::new(&vote.signature).part(registry.indices(&signer), &vote.block);
        // An async task would call `try_submit`, and `.await` the verdict.
        pending.push((vote.validator, queue.submit(claim).expect("the worker is running")));
    }
    let mut bad = Vec::new();
    for (validator, verdict) in pending {
        if let Err(fault) = verdict.wait().expect("the worker is running") {
            println!("validator {validator}: {fault}");
            bad.push(validator);
        }
    }
    bad
}

/// Each validator's vote for a block. Every hundredth has signed another block than it says.
fn votes_of(secrets: &[SecretKey]) -> Vec<Vote> {
    let mut votes = Vec::new();
    for (validator, secret) in (0..).zip(secrets) {
        let signed = if validator % 100 == 99 { "block 8" } else { "block 7" };
        let signature = secret.sign(signed.as_bytes(), MESSAGE_TAG).to_bytes();
        votes.push(Vote { validator, block: "block 7".into(), signature });
    }
    votes
}

fn bad_voters() -> Result<Vec<u32>, Box<dyn Error>> {
    // Real secrets come from a secret seed.
    let secrets: Vec<_> = (0..VALIDATORS).map(|seed| SecretKey::from_seed(&[seed as u8; 32])).collect();
    let keys: Vec<_> = secrets.iter().map(|secret| secret.public_key().to_bytes()).collect();
    let proofs: Vec<_> = secrets.iter().map(|secret| secret.prove_possession().to_bytes()).collect();
    let votes = votes_of(&secrets);

    let verifier = Verifier::new(MESSAGE_TAG)?;
    let mut registry = Registry::new();
    registry.add_with_proofs(&verifier, &keys, &proofs)?;

    let (queue, worker) = verifier.queue(512);
    Ok(thread::scope(|scope| {
        scope.spawn(|| worker.run());
        let mut peers = Vec::new();
        for (peer, votes) in (0..).zip(votes.chunks(VALIDATORS / PEERS)) {
            let queue = queue.for_client(peer);
            let registry = registry.clone();
            peers.push(scope.spawn(move || serve_peer(&queue, &registry, votes)));
        }
        // The worker stops once the last clone of the queue is gone.
        drop(queue);
        peers.into_iter().flat_map(|peer| peer.join().expect("no peer panics")).collect()
    }))
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("{} of {VALIDATORS} votes were bad", bad_voters()?.len());
    Ok(())
}

#[test]
fn exactly_the_forged_votes_are_bad() {
    assert_eq!(bad_voters().unwrap(), [99, 199]);
}
