//! The module `quorate._native`. The package around it, in `python/`, gives it its documented interface.

mod arguments;
mod engine;
mod errors;
mod first_use;
mod jobs;
mod keys;
mod ledger;
mod signing;
mod verifier;
mod workload;

#[pyo3::pymodule]
mod _native {
    use std::{ffi::OsString, process};

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        engine::{Engine, Sets},
        keys::{Committee, Keys, Registry},
        ledger::Ledger,
        signing::{SecretKey, derive_secret, is_key, sum_signatures},
        verifier::Verifier,
        workload::Workload,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        crate::first_use::fill_caches(module.py())
    }

    /// Becomes the `quorate` command, and ends the process with its status.
    #[pyfunction]
    fn run_command(py: Python, arguments: Vec<OsString>) {
        py.detach(|| process::exit(quorate::cli::main(&arguments) as i32))
    }
}
