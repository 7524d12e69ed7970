//! Guesses which claims are bad, for about three tests each, where claims share messages and so a test costs little
//! more for a large group than for one claim.
//!
//! The coefficients here are public, so a guess decides nothing: it only says which claims to test apart.

use blst::blst_fp12;
use rayon::prelude::*;

use super::{batch::Batch, coefficients::Halves, equations::Method};

/// Cutting a group this small takes as many tests as there are claims in it.
const LEAST_CUT: usize = 8;

impl Batch<'_> {
    /// If one claim of a group is bad, the group's plain product is that claim's error. With each claim raised to its
    /// rank it is the error to that power, which gives the rank away. A group that fits no rank is cut in two, or if
    /// it is small, guessed to be all bad.
    pub fn guess_bad(&mut self, mut groups: Vec<&[usize]>) -> Vec<usize> {
        let mut guesses = Vec::new();
        while !groups.is_empty() {
            let plain = self.evaluate(Method::ByMessage, &groups, |_, _| Halves::integer(1));
            let failed = groups.into_iter().zip(plain).filter(|(_, error)| *error != blst_fp12::default());
            let (failed, errors): (Vec<_>, Vec<_>) = failed.unzip();
            let ranked = self.evaluate(Method::ByMessage, &failed, |_, at| Halves::integer(at as u32 + 1));
            let culprit = |(group, error, ranked): (&&[usize], &blst_fp12, blst_fp12)| {
                let powers = std::iter::successors(Some(*error), |power| Some(*power * *error));
                group.iter().zip(powers).find(|(_, power)| *power == ranked).map(|(&item, _)| item)
            };
            let culprits: Vec<_> = (&failed, &errors, ranked).into_par_iter().map(culprit).collect();
            groups = Vec::new();
            for (group, culprit) in failed.into_iter().zip(culprits) {
                match culprit {
                    Some(item) => guesses.push(item),
                    None if group.len() <= LEAST_CUT => guesses.extend(group),
                    None => groups.extend(group.chunks(group.len().div_ceil(2))),
                }
            }
        }
        guesses.sort_unstable();
        guesses
    }
}
