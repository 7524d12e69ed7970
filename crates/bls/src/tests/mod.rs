//! Every back end, scheme and method against blst's own functions, one value or one claim at a time.

/// Makes a test of a generic function for each scheme and back end. A vector one is ignored on a CPU that lacks it.
macro_rules! on_each_backend {
    ($($test:ident),*) => {$(
        mod $test {
            on_each_backend!(@scheme $test, min_pk, MinPk);
            on_each_backend!(@scheme $test, min_sig, MinSig);
        }
    )*};
    (@scheme $test:ident, $module:ident, $scheme:ident) => {
        mod $module {
            use crate::{Backend, $scheme};

            #[test]
            fn blst() {
                super::super::$test::<$scheme>(Backend::Blst);
            }

            #[test]
            fn portable() {
                super::super::$test::<$scheme>(Backend::Portable);
            }

            #[test]
            #[cfg_attr(not(host_has_avx2), ignore = "needs a CPU with AVX2 and FMA")]
            fn avx2() {
                super::super::$test::<$scheme>(Backend::Avx2);
            }

            #[test]
            #[cfg_attr(not(host_has_ifma), ignore = "needs a CPU with AVX-512 IFMA")]
            fn ifma() {
                super::super::$test::<$scheme>(Backend::Ifma);
            }
        }
    };
}

mod arithmetic;
mod claims;
mod guest;
pub mod oracle;
mod search;
mod sums;
mod vectors;
mod world;
