//! Which statement each certificate of a workload makes. Cheap and serial, so that signing can be parallel.

use rand::RngExt;

use super::{Spec, rng};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Commit,
    Lock,
    Result,
    Rival,
    Handover,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Planned {
    pub seq: u64,
    pub epoch: usize,
    pub index: u64,
    pub step: Step,
    /// Selects the signers. A rival has the draw of its commit.
    pub draw: u64,
    pub invalid: bool,
}

pub(super) fn slots(spec: &Spec) -> impl Iterator<Item = Planned> {
    let others = (spec.certificates - (spec.epochs - 1)) as u128;
    let start = move |epoch: usize| (others * epoch as u128 / spec.epochs as u128) as u64 + epoch as u64;
    (0..spec.epochs).flat_map(move |epoch| {
        let handover = start(epoch + 1) - 1;
        let mut rng = rng(spec, "plan", epoch as u64);
        let (mut index, mut commit, mut last) = (0, 0, Step::Result);
        let tasks = (start(epoch)..handover).map(move |seq| {
            let [rival, invalid] = [spec.rivals, spec.invalid].map(|share| rng.random::<f64>() < share);
            if rival && index > 0 {
                return Planned { seq, epoch, index, step: Step::Rival, draw: commit, invalid };
            }
            last = match last {
                Step::Commit => Step::Lock,
                Step::Lock => Step::Result,
                // There is no room for another task's lock, so a second aggregate of this result fills the place.
                _ if seq + 1 == handover && index > 0 => Step::Result,
                _ => {
                    (index, commit) = (index + 1, seq);
                    Step::Commit
                }
            };
            Planned { seq, epoch, index, step: last, draw: seq, invalid }
        });
        let end = Planned { seq: handover, epoch, index: 0, step: Step::Handover, draw: handover, invalid: false };
        tasks.chain((epoch + 1 < spec.epochs).then_some(end))
    })
}
