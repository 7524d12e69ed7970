//! The back ends by name.

use std::{fmt, str::FromStr};

use crate::{
    Scheme, SetupError,
    kernel::{Arithmetic, Instructions},
    self_test::agrees_with_blst,
};

/// Which arithmetic does the work. All give the same verdicts.
///
/// ```
/// use quorate_bls::Backend;
///
/// assert_eq!("blst".parse(), Ok(Backend::Blst));
/// assert!(Backend::available().contains(&Backend::Auto.resolve()));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
pub enum Backend {
    /// The fastest: IFMA or else AVX2 where the CPU has it, and blst elsewhere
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

impl Backend {
    /// The named back ends, fastest first.
    const NAMED: [Self; 4] = [Self::Ifma, Self::Avx2, Self::Blst, Self::Portable];

    /// The named back ends that this CPU has the instructions for, fastest first.
    pub fn available() -> Vec<Self> {
        Self::NAMED.into_iter().filter(|backend| backend.instructions().are_detected()).collect()
    }

    /// The named back end that this stands for. If this crate is compiled without optimisation, `Auto` is blst, which
    /// is then much the fastest.
    pub fn resolve(self) -> Self {
        match self {
            Self::Auto if cfg!(unoptimized) => Self::Blst,
            Self::Auto => Self::available()[0],
            named => named,
        }
    }

    /// `auto`, `blst`, `ifma`, `avx2` or `portable`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Blst => "blst",
            Self::Ifma => "ifma",
            Self::Avx2 => "avx2",
            Self::Portable => "portable",
        }
    }

    fn instructions(self) -> Instructions {
        match self {
            Self::Auto => self.resolve().instructions(),
            Self::Blst => Instructions::Blst,
            Self::Ifma => Instructions::Ifma,
            Self::Avx2 => Instructions::Avx2,
            Self::Portable => Instructions::Portable,
        }
    }

    /// A vector back end must first pass a self-test, once in each process for each scheme.
    pub(crate) fn arithmetic<S: Scheme>(self) -> Result<Arithmetic<S::KeyPoint, S::SignaturePoint>, SetupError> {
        let backend = self.resolve();
        let arithmetic = S::arithmetic(backend.instructions()).ok_or(SetupError::Unsupported { backend })?;
        let [on_ifma, on_avx2] = S::self_tests();
        let result = match backend {
            Self::Ifma => on_ifma,
            Self::Avx2 => on_avx2,
            _ => return Ok(arithmetic),
        };
        // Threads that come at once each run the test. None waits for another, which a fork could have left behind.
        let has_passed = result.get().copied().unwrap_or_else(|| agrees_with_blst::<S>(&arithmetic));
        let _ = result.set(has_passed);
        if has_passed { Ok(arithmetic) } else { Err(SetupError::SelfTest { backend }) }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that is not a back end's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnknownBackend;

impl fmt::Display for UnknownBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the back ends are `auto`, `blst`, `ifma`, `avx2` and `portable`")
    }
}

impl std::error::Error for UnknownBackend {}

impl FromStr for Backend {
    type Err = UnknownBackend;

    fn from_str(name: &str) -> Result<Self, UnknownBackend> {
        Self::NAMED.into_iter().chain([Self::Auto]).find(|backend| backend.name() == name).ok_or(UnknownBackend)
    }
}
