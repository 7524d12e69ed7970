//! Fills at import the caches that PyO3 would fill on first use.
//!
//! It holds a cache's lock while it waits for the GIL. If another thread forks just then, the child waits for that lock
//! for ever.

use pyo3::{
    panic::PanicException,
    prelude::*,
    types::{PySequence, PyTuple},
};

use crate::{
    errors::{BackendError, BadKeyError, FormatError, LedgerError, SetError},
    signing::is_key,
};

pub fn fill_caches(py: Python) -> PyResult<()> {
    py.get_type::<BackendError>();
    py.get_type::<BadKeyError>();
    py.get_type::<FormatError>();
    py.get_type::<LedgerError>();
    py.get_type::<SetError>();
    py.get_type::<PanicException>();

    let sequence = py.get_type::<PySequence>();
    sequence.name()?;
    sequence.qualname()?;
    sequence.module()?;
    PyTuple::empty(py).try_iter()?.size_hint();
    // The error for an argument of the wrong type has a cache too.
    drop(wrap_pyfunction!(is_key, py)?.call1((py.None(),)));
    Ok(())
}
