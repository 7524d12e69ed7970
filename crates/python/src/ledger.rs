//! A ledger that stays open between calls.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use pyo3::prelude::*;
use quorate::ledger;
use quorate_bindings::ThisProcess;

use crate::{
    arguments::named,
    engine::{Engine, Given, Sets, pages},
    errors::{LedgerError, Raise},
    jobs,
};

#[pyclass(frozen, module = "quorate._native")]
pub struct Ledger {
    /// `None` once it is closed. It is locked only without the GIL, and never by a thread of the pool.
    open: ThisProcess<Mutex<Option<ledger::Ledger>>>,
    engine: Engine,
    is_read_only: bool,
}

impl Ledger {
    fn lock(&self) -> PyResult<MutexGuard<'_, Option<ledger::Ledger>>> {
        let forked = || LedgerError::new_err("the ledger belongs to the parent process; open another in this one");
        Ok(self.open.get().ok_or_else(forked)?.lock().unwrap_or_else(|poisoned| {
            // A panic may have left it half changed.
            let mut open = PoisonError::into_inner(poisoned);
            *open = None;
            open
        }))
    }

    /// Runs `work` on the ledger as it is now. The GIL must not be held.
    fn with<T>(&self, work: impl FnOnce(&mut ledger::Ledger) -> Result<T, ledger::LedgerError>) -> PyResult<T> {
        let mut open = self.lock()?;
        let ledger = open.as_mut().ok_or_else(|| LedgerError::new_err("the ledger is closed"))?;
        if self.is_read_only {
            self.engine.pool.install(|| ledger.refresh()).map_err(Raise::raise)?.map_err(Raise::raise)?;
        }
        work(ledger).map_err(Raise::raise)
    }

    fn ask<T: Send>(
        &self,
        py: Python,
        question: impl FnOnce(&mut ledger::Ledger) -> Result<T, ledger::LedgerError> + Send,
    ) -> PyResult<T> {
        jobs::brief(py, || self.with(question))
    }
}

#[pymethods]
impl Ledger {
    #[new]
    fn new(
        py: Python,
        engine: &Engine,
        sets: Option<&Sets>,
        directory: Option<PathBuf>,
        read_only: bool,
    ) -> PyResult<Self> {
        let sets = sets.map(|sets| sets.0.clone()).unwrap_or_default();
        let opened = jobs::long(py, &engine.pool, move |_| match directory {
            Some(directory) if read_only => ledger::Ledger::read(&directory),
            Some(directory) => ledger::Ledger::open(&directory, &sets),
            None => ledger::Ledger::in_memory(&sets),
        })?;
        let open = ThisProcess::new(Mutex::new(Some(opened.map_err(Raise::raise)?)));
        Ok(Self { open, engine: engine.clone(), is_read_only: read_only })
    }

    fn verify(&self, py: Python, certificates: Vec<Given>) -> PyResult<Vec<String>> {
        let sets = Arc::new(self.ask(py, |ledger| Ok(ledger.sets().clone()))?);
        self.engine
            .lines(py, &sets, certificates, |lines, outcomes| self.with(|ledger| lines.add(outcomes, Some(ledger))))
    }

    fn add_sets(&self, py: Python, sets: &Sets) -> PyResult<()> {
        let threads = self.engine.pool.threads().map_err(Raise::raise)?;
        self.ask(py, |ledger| {
            sets.0.iter().try_for_each(|set| ledger.check_set(set.membership()))?;
            threads.install(|| sets.0.iter().try_for_each(|set| ledger.add_set(set.clone())))
        })
    }

    fn task(&self, py: Python, task: &str) -> PyResult<String> {
        let task = named(task)?;
        let state = self.ask(py, |ledger| ledger.task(&task))?;
        Ok(serde_json::to_string(&state).expect("it is plain data"))
    }

    fn is_final_output(&self, py: Python, task: &str, output: &[u8]) -> PyResult<bool> {
        let task = named(task)?;
        self.ask(py, |ledger| Ok(ledger.task(&task)?.is_final_output(output)))
    }

    fn cursor(&self, py: Python) -> PyResult<u64> {
        self.ask(py, |ledger| Ok(ledger.cursor()))
    }

    fn feed(&self, py: Python, after: u64, limit: usize) -> PyResult<Vec<String>> {
        self.ask(py, |ledger| Ok(pages(&ledger.feed(after, limit)?)))
    }

    /// In a forked child it does nothing.
    fn close(&self, py: Python) {
        jobs::brief(py, || drop(self.lock().map(|mut open| open.take())));
    }
}
