//! Each stage of verification on one core: the vector lanes beside blst, in values a second.
//!
//! The portable lanes are left out: they exist to be tested, not to be fast.

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use quorate::{
    bls::{BackendChoice, MESSAGE_DST, SecretKey},
    kernel::{Backend, Compressed, Curve, Pair, Point},
};

/// About what one task of a large batch holds.
const VALUES: usize = 768;

/// The additions in a typical chain.
const STEPS: usize = 8;

/// Times `work` on each back end, in one group so that they are reported side by side.
fn stage<T>(criterion: &mut Criterion, name: &str, values: usize, work: impl Fn(&dyn Backend) -> T) {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(values as u64)).sample_size(10);
    group.warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    for choice in BackendChoice::available().into_iter().filter(|&choice| choice != BackendChoice::Portable) {
        let backend = choice.arithmetic().unwrap();
        group.bench_function(choice.to_string(), |bench| bench.iter(|| work(backend)));
    }
}

fn curve_stages<const D: usize>(
    criterion: &mut Criterion,
    encoded: &[Compressed<D>],
    curve: impl Fn(&dyn Backend) -> &dyn Curve<D>,
) -> Vec<Point<D>> {
    let blst = curve(BackendChoice::Blst.arithmetic().unwrap());
    let points: Vec<_> = blst.decompress(encoded).into_iter().flatten().collect();
    let terms: Vec<_> = points.iter().cycle().take(VALUES * (STEPS + 1)).collect();
    let chains: Vec<_> = terms.chunks(STEPS + 1).collect();
    stage(criterion, &format!("G{D} decompression"), VALUES, |backend| curve(backend).decompress(encoded));
    stage(criterion, &format!("G{D} membership"), VALUES, |backend| curve(backend).in_group(&points));
    stage(criterion, &format!("G{D} addition"), VALUES * STEPS, |backend| curve(backend).sums(&chains, 0));
    points
}

fn stages(criterion: &mut Criterion) {
    let seeds: Vec<[u8; 32]> = (0..VALUES as u64).map(|at| bytemuck::cast([at; 4])).collect();
    let secrets: Vec<_> = seeds.iter().map(SecretKey::from_seed).collect();
    let keys: Vec<_> = secrets.iter().flat_map(|secret| secret.public_key().to_bytes().to_vec()).collect();
    let signatures: Vec<_> = secrets.iter().flat_map(|secret| secret.sign(b"bench").to_bytes().to_vec()).collect();
    let keys = curve_stages::<1>(criterion, bytemuck::cast_slice(&keys), |backend| backend);
    let signatures = curve_stages::<2>(criterion, bytemuck::cast_slice(&signatures), |backend| backend);

    // blst's hash includes clearing the cofactor, which the lanes' longer Miller loop makes needless.
    let messages: Vec<_> = seeds.iter().map(|seed| &seed[..]).collect();
    stage(criterion, "hash to G2", VALUES, |backend| backend.hash(&messages, MESSAGE_DST));
    let pairs: Vec<Pair> = keys.into_iter().zip(signatures).collect();
    let strands: Vec<_> = pairs.chunks(VALUES / 8).collect();
    stage(criterion, "Miller loop", VALUES, |backend| backend.miller_loops(&strands));
    let products = BackendChoice::Blst.arithmetic().unwrap().miller_loops(&strands);
    stage(criterion, "final exponentiation", products.len(), |backend| backend.final_exponentiations(&products));
}

criterion_group!(benches, stages);
criterion_main!(benches);
