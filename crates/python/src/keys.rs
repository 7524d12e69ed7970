//! `quorate.bls.Registry`, `Committee` and `Keys`.

use std::sync::Arc;

use pyo3::{prelude::*, pybacked::PyBackedBytes, types::PyRange};
use quorate_bindings::claims::{self, Snapshot};
use quorate_bls::KeyError;

use crate::{
    arguments::{self, frozen_bytes, frozen_list, slices},
    errors::{Raise, bad_value},
    jobs::{self, Stop},
};

/// Keys that are checked between two looks at whether the call has been interrupted.
const CHECKED_TOGETHER: usize = 16_384;

/// Checked keys, each under the index that it got when it was added. Make one with `Verifier.registry`.
#[pyclass(frozen, module = "quorate.bls")]
pub struct Registry(pub Arc<claims::Registry>);

fn check(
    verifier: &claims::Verifier,
    keys: &[&[u8]],
    proofs: Option<&[&[u8]]>,
    stop: &Stop,
) -> Result<Snapshot, claims::Error> {
    if let Some(proofs) = proofs.filter(|proofs| proofs.len() != keys.len()) {
        return Err(KeyError::ProofCount { keys: keys.len(), proofs: proofs.len() }.into());
    }
    let mut checked = verifier.no_keys();
    for run in keys.chunks(CHECKED_TOGETHER) {
        stop.check();
        let proofs = proofs.map(|proofs| &proofs[checked.count()..][..run.len()]);
        verifier.check_keys(&mut checked, run, proofs)?;
    }
    Ok(checked)
}

#[pymethods]
impl Registry {
    /// Checks keys, adds them, and gives their indices. If one is bad, it raises BadKeyError and adds none.
    ///
    /// Give each key's proof of possession, or `possession_checked=True` if the chain has checked them. Whoever can add a
    /// key without one can forge the aggregate signature of any keys with theirs.
    #[pyo3(signature = (keys, *, proofs = None, possession_checked = false))]
    pub fn add<'py>(
        &self,
        keys: &Bound<'py, PyAny>,
        proofs: Option<&Bound<PyAny>>,
        possession_checked: bool,
    ) -> PyResult<Bound<'py, PyRange>> {
        if proofs.is_none() && !possession_checked {
            return Err(bad_value(
                "give the keys' `proofs` of possession, or `possession_checked=True` if the chain has checked them",
            ));
        }
        let py = keys.py();
        let keys = frozen_list(keys, "each key")?;
        let proofs = proofs.map(|proofs| frozen_list(proofs, "each proof")).transpose()?;
        let verifier = self.0.verifier().clone();
        let checked = jobs::long_over(py, self.0.verifier().pool(), (keys, proofs), move |(keys, proofs), stop| {
            check(&verifier, &slices(keys), proofs.as_deref().map(slices).as_deref(), stop)
        })?;
        let checked = checked.map_err(Raise::raise)?;
        let indices = jobs::brief(py, || self.0.append(&checked)).map_err(Raise::raise)?;
        PyRange::new(py, indices.start as isize, indices.end as isize)
    }

    /// The keys with these indices, for a part of a claim. An index may repeat. One that names no key fails the claim.
    fn indices(&self, indices: &Bound<PyAny>) -> PyResult<Keys> {
        Ok(Keys(Choice::Indices(self.0.snapshot(), arguments::indices(indices)?)))
    }

    /// A committee with a seat for each of these indices, which may repeat.
    fn committee(&self, py: Python, indices: &Bound<PyAny>) -> PyResult<Committee> {
        let indices = arguments::indices(indices)?;
        let registry = self.0.clone();
        let made = jobs::long(py, self.0.verifier().pool(), move |_| registry.committee(&indices))?;
        made.map(Committee).map_err(Raise::raise)
    }

    fn __len__(&self) -> usize {
        self.0.snapshot().count()
    }
}

/// Seats in a fixed order, each with a key. It remembers sums of its keys, so keep it for as long as the chain does.
#[pyclass(frozen, module = "quorate.bls")]
pub struct Committee(claims::Committee);

#[pymethods]
impl Committee {
    /// The keys of the seats whose bits are set, lowest bit first, in as few bytes as hold a bit for each seat.
    fn bitmap(&self, bitmap: &Bound<PyAny>) -> PyResult<Keys> {
        Ok(Keys(Choice::Bitmap(self.0.clone(), frozen_bytes(bitmap, "a bitmap")?)))
    }
}

/// Some keys of a registry or a committee, for a part of a claim.
#[pyclass(frozen, module = "quorate.bls")]
pub struct Keys(Choice);

enum Choice {
    Indices(Snapshot, Vec<u32>),
    Bitmap(claims::Committee, PyBackedBytes),
}

impl Keys {
    pub fn lend(&self) -> claims::Keys<'_> {
        match &self.0 {
            Choice::Indices(snapshot, indices) => claims::Keys::Indices(snapshot, indices),
            Choice::Bitmap(committee, bitmap) => claims::Keys::Bitmap(committee, bitmap),
        }
    }

    pub fn most_keys(&self) -> usize {
        match &self.0 {
            Choice::Indices(_, indices) => indices.len(),
            Choice::Bitmap(_, bitmap) => 8 * bitmap.len(),
        }
    }
}
