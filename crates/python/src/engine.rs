//! Sets, and the verdict lines of certificates.

use std::{path::PathBuf, sync::Arc};

use bytes::Bytes;
use pyo3::{prelude::*, pybacked::PyBackedBytes, types::PyDict};
use quorate::{
    bls,
    engine::{self, Options, Outcome},
    protocol::{SetDraft, Thresholds},
};
use quorate_bindings::{
    Pool,
    certificates::{Batches, Lines, Named, Origin, ledger_for_one_call, load_sets},
};
use serde::Serialize;

use crate::{
    arguments::{named, pool},
    errors::Raise,
    jobs::{self, Stop},
};

/// Python parses this many values at a time, and can be interrupted in between.
const PAGE: usize = 4096;

/// JSON arrays that together hold `values`.
pub fn pages(values: &[impl Serialize]) -> Vec<String> {
    values.chunks(PAGE).map(|page| serde_json::to_string(page).expect("these are plain data")).collect()
}

/// What `quorate._inputs` makes of an argument.
#[derive(FromPyObject)]
pub enum Given {
    Memory(String, PyBackedBytes, bool),
    Path(PathBuf),
}

impl From<Given> for Origin {
    fn from(given: Given) -> Self {
        match given {
            Given::Memory(name, object, true) => Self::Object(Named { name, bytes: Bytes::copy_from_slice(&object) }),
            Given::Memory(name, content, false) => Self::Content(Named { name, bytes: Bytes::from_owner(content) }),
            Given::Path(path) => Self::Path(path),
        }
    }
}

fn origins(given: Vec<Given>) -> Vec<Origin> {
    given.into_iter().map(Origin::from).collect()
}

/// Checked validator sets, one for each epoch. Make them with `load_sets`, and keep them: checking their keys is slow.
#[pyclass(frozen, module = "quorate")]
pub struct Sets(pub Arc<bls::Sets>);

#[pymethods]
impl Sets {
    /// A dict for each set, lowest epoch first: its chain, epoch, scheme, digest, number of validators and thresholds.
    fn describe<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let mut rows = Vec::new();
        for set in self.0.iter().map(|set| set.membership()) {
            let Thresholds { total, max_faulty, quorum } = set.thresholds();
            let row = PyDict::new(py);
            row.set_item("chain", set.chain().as_str())?;
            row.set_item("epoch", set.epoch().0)?;
            row.set_item("scheme", set.scheme().name())?;
            row.set_item("digest", set.digest().to_string())?;
            row.set_item("validators", set.len())?;
            row.set_item("total_weight", total)?;
            row.set_item("max_faulty", max_faulty)?;
            row.set_item("quorum", quorum)?;
            rows.push(row);
        }
        Ok(rows)
    }

    fn __len__(&self) -> usize {
        self.0.iter().len()
    }
}

#[pyclass(frozen, module = "quorate._native")]
#[derive(Clone)]
pub struct Engine {
    engine: engine::Engine,
    pub pool: Pool,
}

impl Engine {
    /// Verifies a batch at a time, and gives pages of lines. `add` runs on the calling thread, so that no ledger changes
    /// once the call has been interrupted.
    pub fn lines(
        &self,
        py: Python,
        sets: &Arc<bls::Sets>,
        certificates: Vec<Given>,
        mut add: impl FnMut(&mut Lines, &[Outcome]) -> PyResult<()> + Send,
    ) -> PyResult<Vec<String>> {
        let origins = origins(certificates);
        let mut batches = jobs::long(py, &self.pool, |_| Batches::open(origins))?.map_err(Raise::raise)?;
        let mut lines = Lines::default();
        while !batches.are_done() {
            let engine = self.engine.clone();
            let sets = sets.clone();
            let job = move |_: &Stop| batches.verify_next(&engine, &sets).map(|outcomes| (outcomes, batches));
            let (outcomes, rest) = jobs::long(py, &self.pool, job)?.map_err(Raise::raise)?;
            jobs::brief(py, || add(&mut lines, &outcomes))?;
            batches = rest;
        }
        Ok(jobs::brief(py, || pages(&lines.finish())))
    }
}

#[pymethods]
impl Engine {
    #[new]
    fn new(py: Python, backend: &str, threads: Option<i64>) -> PyResult<Self> {
        let options = Options { backend: named(backend)?, threads: None };
        Ok(Self {
            engine: jobs::brief(py, || engine::Engine::new(options)).map_err(Raise::raise)?,
            pool: pool(threads)?,
        })
    }

    fn backend(&self) -> &'static str {
        self.engine.verifier().backend().name()
    }

    fn load_sets(&self, py: Python, sets: Vec<Given>) -> PyResult<Sets> {
        let origins = origins(sets);
        let engine = self.engine.clone();
        let job = move |stop: &Stop| {
            let mut load = engine.set_loader();
            load_sets(origins, |draft: &SetDraft| {
                stop.check();
                load(draft)
            })
        };
        Ok(Sets(jobs::long(py, &self.pool, job)?.map_err(Raise::raise)?.into()))
    }

    fn verify(&self, py: Python, sets: &Sets, certificates: Vec<Given>, stateless: bool) -> PyResult<Vec<String>> {
        let mut ledger = jobs::brief(py, || ledger_for_one_call(&sets.0, stateless)).map_err(Raise::raise)?;
        self.lines(py, &sets.0, certificates, |lines, outcomes| {
            lines.add(outcomes, ledger.as_mut()).map_err(Raise::raise)
        })
    }
}
