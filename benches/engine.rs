//! One certificate, a small batch, and the check of a set: the engine beside the tuned blst verifier, on one core.

use std::{num::NonZeroUsize, time::Duration};

use criterion::{BenchmarkGroup, Criterion, Throughput, criterion_group, criterion_main, measurement::WallTime};
use quorate::{
    engine::{Engine, Options},
    protocol::{Ruling, Scheme},
    workload::{
        Spec, Workload,
        baseline::{self, Baseline},
    },
};

/// Many times the largest batch, so that the engine has forgotten a certificate's signers before they come again.
const CERTIFICATES: usize = 512;

fn group(criterion: &mut Criterion, name: String, values: usize) -> BenchmarkGroup<'_, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(values as u64)).sample_size(10);
    group.warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(2));
    group
}

fn time_batches(criterion: &mut Criterion, engine: &Engine, workload: &Workload) {
    let sets = workload.sets();
    let certificates = workload.certificates();
    let baseline = Baseline::new(workload);
    let parsed: Vec<_> = certificates.iter().map(|certificate| baseline.parse(certificate).unwrap()).collect();

    for size in [1, 2, 8, 64] {
        let mut group = group(criterion, format!("{}, batch of {size}", workload.spec().scheme), size);
        let mut batches = parsed.chunks(size).cycle();
        group.bench_function("blst", |bench| {
            bench.iter(|| {
                let rulings = baseline.verify(batches.next().unwrap());
                assert!(rulings.iter().all(|ruling| *ruling == Ruling::Certified));
            })
        });
        let mut batches = certificates.chunks(size).cycle();
        group.bench_function("quorate", |bench| {
            bench.iter(|| {
                let outcomes = engine.verify(&sets, batches.next().unwrap());
                assert!(outcomes.iter().all(|outcome| outcome.ruling() == Ruling::Certified));
            })
        });
    }
}

fn time_set(criterion: &mut Criterion, engine: &Engine, workload: &Workload) {
    let Spec { scheme, validators, .. } = *workload.spec();
    let draft = workload.drafts(|| ()).next().unwrap();
    let mut group = group(criterion, format!("{scheme}, set of {validators}"), validators);
    group.bench_function("blst", |bench| bench.iter(|| assert!(baseline::proofs_hold(&draft))));
    group.bench_function("quorate", |bench| bench.iter(|| engine.load_set(&draft).unwrap()));
}

fn engine(criterion: &mut Criterion) {
    let engine = Engine::new(Options { threads: Some(NonZeroUsize::MIN), ..Options::default() }).unwrap();
    println!("back end: {}", engine.verifier().backend());
    for scheme in Scheme::ALL {
        let workload = Workload::new(Spec { certificates: CERTIFICATES, scheme, ..Spec::default() }).unwrap();
        time_batches(criterion, &engine, &workload);
        time_set(criterion, &engine, &workload);
    }
}

criterion_group!(benches, engine);
criterion_main!(benches);
