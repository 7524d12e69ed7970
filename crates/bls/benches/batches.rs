//! A gossip queue on one thread: blst's own batch call beside this crate, by signers in an item and items in a batch.
//!
//! Both start from a compressed signature, a message, and indices into keys that were checked beforehand.

use std::time::Duration;

use blst::{BLST_ERROR::BLST_SUCCESS, MultiPoint, blst_scalar, min_pk as theirs};
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use quorate_bls::min_pk::{Claim, MESSAGE_TAG, Registry, SecretKey, Verifier};
use rand::{Rng, RngExt, seq::index::sample};

const VALIDATORS: usize = 32_768;
const ITEMS: usize = 512;

struct Item {
    signers: Vec<u32>,
    message: [u8; 32],
    signature: [u8; 96],
}

fn item(secrets: &[SecretKey], signer_count: usize, rng: &mut impl Rng) -> Item {
    let signers: Vec<_> = sample(rng, VALIDATORS, signer_count).iter().map(|index| index as u32).collect();
    let message: [u8; 32] = rng.random();
    let secret = SecretKey::sum(signers.iter().map(|&index| &secrets[index as usize])).unwrap();
    Item { signature: secret.sign(&message, MESSAGE_TAG).to_bytes(), signers, message }
}

/// Bulk addition of keys, and 64-bit coefficients unless there is only one item.
fn blst_accepts(keys: &[theirs::PublicKey], batch: &[Item]) -> bool {
    let mut sums = Vec::new();
    let mut signatures = Vec::new();
    let mut coefficients = vec![blst_scalar::default(); batch.len()];
    for (item, coefficient) in batch.iter().zip(&mut coefficients) {
        let signers: Vec<_> = item.signers.iter().map(|&index| keys[index as usize]).collect();
        sums.push(if let [only] = signers[..] { only } else { signers.add().to_public_key() });
        signatures.push(theirs::Signature::uncompress(&item.signature).unwrap());
        coefficient.b[..8].copy_from_slice(&rand::rng().random_range(1..=u64::MAX).to_le_bytes());
    }
    if let [only] = batch {
        return signatures[0].verify(true, &only.message, MESSAGE_TAG, &[], &sums[0], false) == BLST_SUCCESS;
    }
    let messages: Vec<_> = batch.iter().map(|item| &item.message[..]).collect();
    let sums: Vec<_> = sums.iter().collect();
    let signatures: Vec<_> = signatures.iter().collect();
    let verify = theirs::Signature::verify_multiple_aggregate_signatures;
    verify(&messages, MESSAGE_TAG, &sums, false, &signatures, true, &coefficients, 64) == BLST_SUCCESS
}

fn quorate_accepts(verifier: &Verifier, registry: &Registry, batch: &[Item]) -> bool {
    let mut claims = Vec::new();
    for item in batch {
        claims.push(Claim::new(&item.signature).part(registry.indices(&item.signers), &item.message));
    }
    verifier.verify(&claims).iter().all(Result::is_ok)
}

fn batches(criterion: &mut Criterion) {
    let mut rng = rand::rng();
    let secrets: Vec<_> = (0..VALIDATORS).map(|_| SecretKey::from_seed(&rng.random())).collect();
    let keys: Vec<_> = secrets.iter().map(SecretKey::public_key).collect();
    let their_keys: Vec<_> = keys.iter().map(|&key| key.into()).collect();
    let verifier = Verifier::new(MESSAGE_TAG).unwrap().on_calling_thread();
    let mut registry = Registry::new();
    registry.add_assuming_possession(&verifier, &keys).unwrap();

    for signers in [1, 450] {
        let items: Vec<_> = (0..ITEMS).map(|_| item(&secrets, signers, &mut rng)).collect();
        for size in [1, 8, 64, ITEMS] {
            let mut batches = items.chunks(size).cycle();
            let mut group = criterion.benchmark_group(format!("{signers} signers, batches of {size}"));
            group.throughput(Throughput::Elements(size as u64)).sample_size(10);
            group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
            group.bench_function("blst", |bench| {
                bench.iter(|| assert!(blst_accepts(&their_keys, batches.next().unwrap())))
            });
            group.bench_function(verifier.backend().name(), |bench| {
                bench.iter(|| assert!(quorate_accepts(&verifier, &registry, batches.next().unwrap())))
            });
        }
    }
}

criterion_group!(benches, batches);
criterion_main!(benches);
