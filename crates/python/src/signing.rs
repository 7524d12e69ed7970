//! Secret keys, and the steps of py_ecc's functions that are no claim.

use blst::min_pk::{AggregateSignature, Signature};
use pyo3::{prelude::*, pybacked::PyBackedBytes, types::PyInt};
use quorate::protocol::Scheme;
use quorate_bls::{MinSig, min_pk};

use crate::{
    arguments::{frozen_bytes, named, pool},
    errors::bad_value,
    jobs::{self, Stop},
};

/// A secret key in either scheme. `scalar` is above 0 and below the group's order.
#[pyclass(frozen, module = "quorate.bls")]
pub struct SecretKey {
    key: min_pk::SecretKey,
    scheme: Scheme,
}

#[pymethods]
impl SecretKey {
    #[new]
    #[pyo3(signature = (scalar, scheme = "min-pk"))]
    fn new(scalar: &Bound<PyInt>, scheme: &str) -> PyResult<Self> {
        let bytes = scalar.call_method1("to_bytes", (32, "big")).and_then(|bytes| frozen_bytes(&bytes, "a scalar"));
        let key = bytes.ok().and_then(|bytes| min_pk::SecretKey::from_bytes(&bytes));
        let key = key.ok_or_else(|| bad_value("a secret key is above 0 and below the group's order"))?;
        Ok(Self { key, scheme: named(scheme)? })
    }

    /// The compressed public key.
    fn public_key(&self, py: Python) -> Vec<u8> {
        jobs::brief(py, || match self.scheme {
            Scheme::MinPk => self.key.public_key().to_bytes().into(),
            Scheme::MinSig => self.key.with_scheme::<MinSig>().public_key().to_bytes().into(),
        })
    }

    /// The compressed signature of a message under `dst`, by default the scheme's tag for messages.
    #[pyo3(signature = (message, dst = None))]
    fn sign(&self, py: Python, message: &Bound<PyAny>, dst: Option<&Bound<PyAny>>) -> PyResult<Vec<u8>> {
        let message = frozen_bytes(message, "a message")?;
        let dst = dst.map(|dst| frozen_bytes(dst, "dst")).transpose()?;
        let dst = dst.as_deref().unwrap_or(self.scheme.message_dst());
        if dst.is_empty() {
            return Err(bad_value(quorate_bls::SetupError::EmptyTag));
        }
        Ok(jobs::brief(py, || match self.scheme {
            Scheme::MinPk => self.key.sign(&message, dst).to_bytes().into(),
            Scheme::MinSig => self.key.with_scheme::<MinSig>().sign(&message, dst).to_bytes().into(),
        }))
    }

    /// The compressed proof of possession.
    fn prove_possession(&self, py: Python) -> Vec<u8> {
        jobs::brief(py, || match self.scheme {
            Scheme::MinPk => self.key.prove_possession().to_bytes().into(),
            Scheme::MinSig => self.key.with_scheme::<MinSig>().prove_possession().to_bytes().into(),
        })
    }
}

/// The IETF draft's `KeyGen`, as a big-endian scalar.
#[pyfunction]
pub fn derive_secret(material: &[u8], info: &[u8]) -> PyResult<[u8; 32]> {
    let key = blst::min_pk::SecretKey::key_gen(material, info);
    key.map(|key| key.to_bytes()).map_err(|_| bad_value("key material has at least 32 bytes"))
}

/// Whether these bytes are a finite point of G1.
#[pyfunction]
pub fn is_key(py: Python, key: &[u8]) -> bool {
    jobs::brief(py, || min_pk::PublicKey::decode(key).is_ok())
}

/// The sum of compressed points of G2's curve. As in py_ecc, they may be infinity or outside the group.
#[pyfunction]
pub fn sum_signatures(py: Python, signatures: Vec<PyBackedBytes>) -> PyResult<[u8; 96]> {
    let sum = |signatures: &Vec<PyBackedBytes>, stop: &Stop| {
        let mut sum = AggregateSignature::from(blst::blst_p2::default());
        for (at, signature) in signatures.iter().enumerate() {
            stop.check();
            Signature::uncompress(signature).and_then(|point| sum.add_signature(&point, false)).map_err(|_| at)?;
        }
        Ok(sum.to_signature().compress())
    };
    jobs::long_over(py, &pool(None)?, signatures, sum)?
        .map_err(|at: usize| bad_value(format_args!("signature {at} is not a point of the curve")))
}
