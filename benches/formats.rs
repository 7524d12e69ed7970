//! What a certificate costs outside the engine, at 1,024 validators: cutting it from its file (the serial part),
//! parsing it, and printing its verdict.

use std::{hint::black_box, time::Duration};

use bytes::Bytes;
use criterion::{Criterion, Throughput};
use quorate::{
    engine::Verified,
    formats::{Form, Reader, SetFile, Source, Writer, write_compiled_set},
    protocol::{Certificate, Input, Signers},
    workload::{Spec, Workload},
};

const CERTIFICATES: usize = 1000;

fn file(certificates: &[Certificate], form: Form) -> Bytes {
    let mut writer = Writer::new(Vec::new(), form).unwrap();
    certificates.iter().for_each(|certificate| writer.write(certificate).unwrap());
    writer.finish().unwrap().into()
}

fn main() {
    let workload = Workload::new(Spec { certificates: CERTIFICATES, ..Spec::default() }).unwrap();
    let (sets, certificates) = (workload.sets(), workload.certificates());
    let membership = sets.iter().next().unwrap().membership();
    let mut listed = certificates.clone();
    for signers in listed.iter_mut().flat_map(|certificate| [&mut certificate.observers, &mut certificate.relays]) {
        *signers = Signers::Indices(signers.resolve(membership.len()).unwrap().iter().map(|at| at as u64).collect());
    }

    let quick = Criterion::default().warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    let mut criterion = quick.sample_size(20).configure_from_args();
    let mut group = criterion.benchmark_group("formats");
    group.throughput(Throughput::Elements(CERTIFICATES as u64));
    for (name, bytes) in [
        ("archive", file(&certificates, Form::Binary)),
        ("json", file(&certificates, Form::Json)),
        ("json with indices", file(&listed, Form::Json)),
    ] {
        let records = || Reader::new(Source::from_bytes(name, bytes.clone())).map(Result::unwrap);
        group.bench_function(format!("cut/{name}"), |timer| timer.iter(|| records().map(black_box).count()));
        let records: Vec<_> = records().collect();
        let parse = || records.iter().for_each(|record| drop(black_box(record.parse().unwrap())));
        group.bench_function(format!("parse/{name}"), |timer| timer.iter(parse));
    }

    let vouch = |certificate| Verified::vouched_for(membership, certificate).unwrap();
    let (verified, mut out) = (certificates.into_iter().map(vouch).collect::<Vec<_>>(), Vec::new());
    group.bench_function("print", |timer| {
        timer.iter(|| {
            out.clear();
            (0..).zip(&verified).for_each(|(seq, one)| serde_json::to_writer(&mut out, &one.line(seq)).unwrap());
        })
    });
    group.finish();

    let mut compiled = Vec::new();
    write_compiled_set(&mut compiled, sets.iter().next().unwrap()).unwrap();
    let compiled = Bytes::from(compiled);
    let open = || SetFile::read(Source::from_bytes("set", compiled.clone())).unwrap();
    criterion.bench_function("formats/open a compiled set", |timer| timer.iter(open));
    criterion.final_summary();
}
