//! Guesses which claims are bad, for about three tests each, where claims share messages and so a test costs little
//! more for a large group than for one claim.
//!
//! The coefficients here are public, so a guess decides nothing: it only says which claims to test apart.

use blst::blst_fp12;

use super::{batch::Batch, equations::Method};
use crate::{Scheme, random::Coefficient, sums::weighted::integer_in_halves};

/// Cutting a group this small takes as many tests as there are claims in it.
const LEAST_CUT: usize = 8;

impl<S: Scheme> Batch<'_, S> {
    /// If one claim of a group is bad, the group's plain product is that claim's error. With each claim raised to its
    /// rank it is the error to that power, which gives the rank away. A group that fits no rank is cut in two, or if
    /// it is small, guessed to be all bad.
    pub fn guess_bad(&mut self, mut groups: Vec<&[usize]>) -> Vec<usize> {
        let mut guesses = Vec::new();
        while !groups.is_empty() {
            let ones = vec![Coefficient::MIN; groups.iter().map(|group| group.len()).sum()];
            let mut failed = Vec::new();
            let mut errors = Vec::new();
            for (&group, error) in groups.iter().zip(self.evaluate(Method::ByMessage, &groups, &ones)) {
                if error != blst_fp12::default() {
                    failed.push(group);
                    errors.push(error);
                }
            }

            let ranks: Vec<_> = failed.iter().flat_map(|group| 1..=group.len() as u32).map(integer_in_halves).collect();
            let ranked = self.evaluate(Method::ByMessage, &failed, &ranks);
            let culprit = |at: usize| find_power(&errors[at], &ranked[at], failed[at].len());
            let culprits = self.context.threads.for_places(failed.len(), 1, culprit);

            groups = Vec::new();
            for (group, culprit) in failed.into_iter().zip(culprits) {
                match culprit {
                    Some(rank) => guesses.push(group[rank - 1]),
                    None if group.len() <= LEAST_CUT => guesses.extend(group),
                    None => groups.extend(group.chunks(group.len().div_ceil(2))),
                }
            }
        }
        guesses.sort_unstable();
        guesses
    }
}

/// The exponent from 1 to `most` that raises `base` to `power`.
fn find_power(base: &blst_fp12, power: &blst_fp12, most: usize) -> Option<usize> {
    let mut candidate = *base;
    for exponent in 1..=most {
        if candidate == *power {
            return Some(exponent);
        }
        candidate *= *base;
    }
    None
}
