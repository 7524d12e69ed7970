//! Takes Python's values into forms that no other thread can change.

use std::{fmt::Display, str::FromStr};

use pyo3::{
    exceptions::{PyOverflowError, PyTypeError},
    prelude::*,
    pybacked::PyBackedBytes,
    types::{PyBytes, PyList, PyMemoryView},
};
use quorate_bindings::Pool;

use crate::errors::{Raise, bad_value};

pub fn wrong_type(wanted: &str, found: &Bound<PyAny>) -> PyErr {
    match found.get_type().name() {
        Ok(name) => PyTypeError::new_err(format!("{wanted}, not {name}")),
        Err(error) => error,
    }
}

/// `bytes` are shared. Any other buffer is copied, since it could change between one check and the next.
pub fn frozen_bytes(object: &Bound<PyAny>, what: &str) -> PyResult<PyBackedBytes> {
    if let Ok(bytes) = object.cast::<PyBytes>() {
        return Ok(bytes.clone().into());
    }
    let view = PyMemoryView::from(object).map_err(|_| wrong_type(&format!("{what} must be bytes"), object))?;
    Ok(view.call_method0("tobytes")?.cast_into::<PyBytes>()?.into())
}

/// [`frozen_bytes`] for each item.
pub fn frozen_list(items: &Bound<PyAny>, each: &str) -> PyResult<Vec<PyBackedBytes>> {
    items.try_iter()?.map(|item| frozen_bytes(&item?, each)).collect()
}

pub fn slices(list: &[PyBackedBytes]) -> Vec<&[u8]> {
    list.iter().map(|bytes| &**bytes).collect()
}

/// An integer that is negative or too large becomes an index that no registry has, and so a verdict.
pub fn indices(items: &Bound<PyAny>) -> PyResult<Vec<u32>> {
    let index = |item: Bound<PyAny>| match item.extract::<u32>() {
        Err(error) if error.is_instance_of::<PyOverflowError>(item.py()) => Ok(u32::MAX),
        index => index,
    };
    if items.is_instance_of::<PyBytes>() {
        return Err(wrong_type("indices must be integers (a bitmap goes to Committee.bitmap)", items));
    }
    match items.cast_exact::<PyList>() {
        Ok(list) => list.iter().map(index).collect(),
        Err(_) => items.try_iter()?.map(|item| index(item?)).collect(),
    }
}

/// A scheme, a back end or a task, by its name.
pub fn named<T: FromStr<Err: Display>>(name: &str) -> PyResult<T> {
    name.parse().map_err(bad_value)
}

pub fn pool(threads: Option<i64>) -> PyResult<Pool> {
    let size = match threads {
        None => 0,
        Some(..=0) => return Err(bad_value("threads must be at least 1, or None for one on each core")),
        Some(threads) => threads.try_into().unwrap_or(usize::MAX),
    };
    Pool::new(size).map_err(Raise::raise)
}
