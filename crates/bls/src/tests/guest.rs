//! What the crate promises its host, and the budget of a lone certificate.

use rand::RngExt;

use super::{
    oracle::{in_group, rng},
    world::{Case, World, claims, verifier},
};
use crate::{Backend, Fault, MinPk, Scheme, kernel::count_limb_products};

on_each_backend!(a_small_stack_is_enough);

/// Every layout, both final exponentiations and the self-test run here.
fn a_small_stack_is_enough<S: Scheme>(backend: Backend) {
    let mut rng = rng(1);
    let world = World::<S>::new(&mut rng, 20);
    let mut cases: Vec<_> = (0..12).map(|_| world.random_certificate(&mut rng)).collect();
    cases[3] = cases[3].shifted(&in_group(&mut rng));
    let work = || {
        let verifier = verifier::<S>(backend).on_calling_thread();
        assert!(crate::self_test::agrees_with_blst::<S>(&backend.arithmetic::<S>().unwrap()));
        [verifier.verify(&claims(&cases[..1])), verifier.verify(&claims(&cases))].concat()
    };
    // A quarter of 128 KiB is left for the host's own frames. The portable lanes, which are for tests, pass every vector
    // through the stack.
    let thread =
        std::thread::Builder::new().stack_size(if backend == Backend::Portable { 256 << 10 } else { 96 << 10 });
    let verdicts = std::thread::scope(|scope| thread.spawn_scoped(scope, work).unwrap().join().unwrap());
    assert!(verdicts.into_iter().eq((0..13).map(|at| if at == 4 { Err(Fault::WrongSignature) } else { Ok(()) })));
}

/// A host written in another language may have left a thread rounding in any direction.
#[test]
#[cfg(target_arch = "x86_64")]
#[cfg_attr(not(host_has_avx2), ignore = "needs a CPU with AVX2 and FMA")]
fn avx2_is_right_in_every_rounding_mode() {
    fn swap_modes(modes: u32) -> u32 {
        let mut old = 0u32;
        // SAFETY: both pointers are to live integers. The code that runs in the changed mode is what is being tested.
        unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const modes) };
        old
    }
    let mut rng = rng(2);
    let world = World::<MinPk>::new(&mut rng, 20);
    let mut cases: Vec<_> = (0..4).map(|_| world.random_certificate(&mut rng)).collect();
    cases[3] = cases[3].shifted(&in_group(&mut rng));
    let verifier = verifier(Backend::Avx2).on_calling_thread();
    for rounding in [0x2000, 0x4000, 0x6000] {
        let usual = swap_modes(0x1f80 | rounding);
        let verdicts = verifier.verify(&claims(&cases));
        assert_eq!(swap_modes(usual) & 0x6000, rounding, "the host gets its mode back");
        assert_eq!(verdicts, [Ok(()), Ok(()), Ok(()), Err(Fault::WrongSignature)]);
    }
}

#[test]
fn claims_from_many_threads_get_their_own_verdicts() {
    let mut rng = rng(3);
    let world = World::<MinPk>::new(&mut rng, 40);
    let error = in_group(&mut rng);
    let (queue, worker) = verifier(Backend::Auto).queue(4);
    std::thread::scope(|scope| {
        scope.spawn(|| worker.run());
        for index in 0..40 {
            let queue = queue.clone();
            let vote = world.vote(index, b"vote");
            let vote = if index % 7 == 0 { vote.shifted(&error) } else { vote };
            scope
                .spawn(move || assert_eq!(queue.submit(vote.claim()).unwrap().wait().unwrap().is_ok(), index % 7 != 0));
        }
        drop(queue);
    });
}

/// The portable lanes take the paths of IFMA's, where a product of vectors is 132 products of limbs. This counts; it
/// does not time. Run it with `--nocapture` for the figures in `docs/performance.md`.
#[test]
fn a_lone_certificate_takes_at_most_7000_products_of_vectors() {
    let mut rng = rng(4);
    let world = World::<MinPk>::new(&mut rng, 1024);
    let verifier = verifier(Backend::Portable).on_calling_thread();
    let mut products_each = |size: usize| {
        let certificate = |_| {
            let roles: Vec<_> = (0..1024)
                .map(|_| rng.random_range(0..100))
                .map(|draw| usize::from(draw >= 75) + usize::from(draw >= 90))
                .collect();
            world.certificate(&roles, [&rng.random::<[u8; 32]>(), &rng.random::<[u8; 32]>()])
        };
        let cases: Vec<Case<_>> = (0..size).map(certificate).collect();
        count_limb_products(|| assert_eq!(verifier.verify(&claims(&cases)), vec![Ok(()); size])) / 132 / size
    };
    // The first also finds the generator's lines.
    products_each(1);
    let counts = [1, 2, 8, 64].map(|size| (size, products_each(size)));
    println!("Products of vectors for each certificate, by the size of the batch: {counts:?}");
    assert!((1000..=7000).contains(&counts[0].1));
}
