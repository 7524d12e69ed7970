//! The back ends by name, and the self-test that guards the vector ones.

use std::{fmt, iter, str::FromStr, sync::LazyLock};

use blst::blst_fp12;
use serde::{Deserialize, Serialize, de::IntoDeserializer};

use super::{MESSAGE_DST, PublicKey, Signature, blst_backend::Blst, lists::horner};
use crate::kernel::{self, Backend, Curve, Point};

/// Which arithmetic does the work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum BackendChoice {
    /// The fastest for each batch: IFMA or else AVX2 where the CPU has it, blst elsewhere and for the smallest batches
    #[default]
    Auto,
    /// The blst library
    Blst,
    /// The lane kernel on AVX-512 IFMA
    Ifma,
    /// The lane kernel on AVX2 and FMA
    Avx2,
    /// The lane kernel without vector instructions: slow, and meant for tests
    Portable,
}

impl fmt::Display for BackendChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for BackendChoice {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(name.into_deserializer())
    }
}

/// Why a back end cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BackendError {
    /// The CPU lacks the instructions.
    #[error("this CPU has no {instructions}; choose the back end `auto` or `blst`")]
    Unsupported {
        /// What it lacks.
        instructions: &'static str,
    },
    /// The CPU or the build computes wrongly.
    #[error(
        "the kernel failed its self-test on {instructions}; choose the back end `blst`, and report this CPU's name"
    )]
    SelfTest {
        /// What it ran on.
        instructions: &'static str,
    },
}

type Tested = Result<&'static dyn Backend, BackendError>;

static IFMA: LazyLock<Tested> = LazyLock::new(|| tested(kernel::ifma(), "AVX-512 IFMA"));
static AVX2: LazyLock<Tested> = LazyLock::new(|| tested(kernel::avx2(), "AVX2 with FMA"));

fn tested(backend: Option<&'static dyn Backend>, instructions: &'static str) -> Tested {
    let backend = backend.ok_or(BackendError::Unsupported { instructions })?;
    if agrees_with_blst(backend) { Ok(backend) } else { Err(BackendError::SelfTest { instructions }) }
}

impl BackendChoice {
    /// The named back ends that this CPU has the instructions for, fastest first.
    pub fn available() -> Vec<Self> {
        let vector = [kernel::ifma().map(|_| Self::Ifma), kernel::avx2().map(|_| Self::Avx2)];
        vector.into_iter().flatten().chain([Self::Blst, Self::Portable]).collect()
    }

    /// The named back end that large batches run on.
    pub(super) fn resolve(self) -> Self {
        if self == Self::Auto { Self::available()[0] } else { self }
    }

    /// The arithmetic that large batches run on, for benchmarks and fuzzing.
    pub fn arithmetic(self) -> Result<&'static dyn Backend, BackendError> {
        match self.resolve() {
            Self::Ifma => *IFMA,
            Self::Avx2 => *AVX2,
            Self::Portable => Ok(kernel::portable()),
            Self::Auto | Self::Blst => Ok(&Blst),
        }
    }
}

/// Runs every operation once, with another multiple of one key and of its signature in each lane.
fn agrees_with_blst(backend: &dyn Backend) -> bool {
    fn multiples<const D: usize>(curve: &dyn Curve<D>, point: Point<D>) -> Vec<Point<D>> {
        let extend = |mut known: Vec<_>, _| {
            known.extend(curve.add(known.iter().map(|each| [each, &known[known.len() - 1]]).collect()));
            known
        };
        (0..3).fold(vec![point], extend)
    }
    fn agrees<const D: usize>(curve: &dyn Curve<D>, points: &[Point<D>], encoded: &[u8]) -> bool {
        let mut spoilt = points.to_vec();
        spoilt[7].0.reverse();
        curve.decompress(bytemuck::cast_slice(encoded)).into_iter().eq(points.iter().copied().map(Some))
            && curve.in_group(&spoilt).into_iter().eq((0..8).map(|lane| lane != 7))
            && multiples(curve, points[0]) == points
            && horner(curve, points, 2, 1) == horner(&Blst, points, 2, 1)
    }
    // The key is the generator, so its signatures are blst's hashes. Four messages fill every lane of the map.
    let hashed = |backend: &dyn Backend| {
        let hashes = backend.hash(&[b"a", b"b", b"c", b"d"], MESSAGE_DST);
        Blst.sums(&[&hashes.iter().collect::<Vec<_>>()], 0)[0]
    };
    let (keys, signatures) = (multiples(&Blst, Blst.generator()), multiples(&Blst, hashed(&Blst)));
    let key_bytes: Vec<_> = keys.iter().flat_map(|&key| PublicKey::from_checked(key).to_bytes().to_vec()).collect();
    let signature_bytes: Vec<_> =
        signatures.iter().flat_map(|&point| Signature::from_checked(point).to_bytes().to_vec()).collect();
    // The products are the powers 0 to 7 of one pairing.
    let (hash, generator) = (hashed(backend), -&backend.generator());
    let products: Vec<_> = keys.iter().map(|&key| [(key, hash), (generator, signatures[0])]).collect();
    let values = backend.miller_loops(&products.iter().map(|pairs| &pairs[..]).collect::<Vec<_>>());
    let (values, one) = (backend.final_exponentiations(&values), blst_fp12::default());
    agrees::<1>(backend, &keys, &key_bytes)
        && agrees::<2>(backend, &signatures, &signature_bytes)
        && values[1] != one
        && iter::successors(Some(one), |&power| Some(power * values[1])).take(8).eq(values.iter().copied())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_portable_lanes_pass_the_self_test() {
        assert!(super::agrees_with_blst(crate::kernel::portable()));
    }
}
