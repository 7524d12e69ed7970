//! Seeded sets and certificates.

use std::sync::Arc;

use pyo3::{exceptions::PyTypeError, prelude::*, types::PyDict};
use quorate::{
    formats::{Form, Writer, write_set},
    workload::{self, Spec, Stakes},
};

use crate::{
    arguments::{named, pool},
    engine::Sets,
    errors::bad_value,
    jobs::{self, Stop},
};

/// Sets a field that shapes the certificates.
fn set_traffic(spec: &mut Spec, name: &str, value: &Bound<PyAny>) -> PyResult<()> {
    match name {
        "certificates" => spec.certificates = value.extract()?,
        "relays" => spec.relays = value.extract()?,
        "absent" => spec.absent = value.extract()?,
        "churn" => spec.churn = value.extract()?,
        "invalid" => spec.invalid = value.extract()?,
        "rivals" => spec.rivals = value.extract()?,
        "frontier_only" => spec.frontier_only = value.extract()?,
        "task_bytes" => spec.task_bytes = value.extract()?,
        _ => return Err(PyTypeError::new_err(format!("unexpected keyword argument '{name}'"))),
    }
    Ok(())
}

/// Sets any field.
fn set_shape(spec: &mut Spec, name: &str, value: &Bound<PyAny>) -> PyResult<()> {
    match name {
        "validators" => spec.validators = value.extract()?,
        "epochs" => spec.epochs = value.extract()?,
        "skew" => spec.skew = value.extract()?,
        "scheme" => spec.scheme = named(value.extract()?)?,
        "seed" => spec.seed = value.extract()?,
        _ => set_traffic(spec, name, value)?,
    }
    Ok(())
}

#[pyclass(frozen, module = "quorate._native")]
pub struct Workload(Arc<workload::Workload>);

impl Workload {
    fn make<T: Send + 'static>(
        &self,
        py: Python,
        work: impl FnOnce(&workload::Workload, &Stop) -> T + Send + 'static,
    ) -> PyResult<T> {
        let workload = self.0.clone();
        jobs::long(py, &pool(None)?, move |stop| work(&workload, stop))
    }
}

#[pymethods]
impl Workload {
    #[new]
    fn new(py: Python, shape: &Bound<PyDict>) -> PyResult<Self> {
        let mut spec = Spec::default();
        let mut stakes = None;
        for (name, value) in shape {
            match name.extract()? {
                "weights" => stakes = Some(Stakes::new(&value.extract::<Vec<u64>>()?, None, None).map_err(bad_value)?),
                name => set_shape(&mut spec, name, &value)?,
            }
        }
        let made = jobs::long(py, &pool(None)?, move |stop| {
            workload::Workload::with_stakes(spec, stakes.as_ref(), || stop.check())
        })?;
        Ok(Self(made.map_err(bad_value)?.into()))
    }

    fn vary(&self, traffic: &Bound<PyDict>) -> PyResult<Self> {
        let mut spec = *self.0.spec();
        for (name, value) in traffic {
            set_traffic(&mut spec, name.extract()?, &value)?;
        }
        Ok(Self(self.0.vary(spec).map_err(bad_value)?.into()))
    }

    fn sets(&self, py: Python) -> PyResult<Sets> {
        self.make(py, |workload, _| Sets(workload.sets().into()))
    }

    fn set_files(&self, py: Python) -> PyResult<Vec<Vec<u8>>> {
        self.make(py, |workload, stop| {
            let mut files = Vec::new();
            for draft in workload.drafts(|| stop.check()) {
                write_set(files.push_mut(Vec::new()), &draft)?;
            }
            Ok(files)
        })?
    }

    fn certificate_file(&self, py: Python, binary: bool) -> PyResult<Vec<u8>> {
        self.make(py, move |workload, stop| {
            let mut writer = Writer::new(Vec::new(), if binary { Form::Binary } else { Form::Json })?;
            for sample in workload.samples() {
                stop.check();
                writer.write(&sample.certificate)?;
            }
            Ok(writer.finish()?)
        })?
    }
}
