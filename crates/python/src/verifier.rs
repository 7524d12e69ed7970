//! `quorate.bls.Verifier`.

use pyo3::{
    prelude::*,
    pybacked::PyBackedBytes,
    types::{PyIterator, PyTuple},
};
use quorate::protocol::Scheme;
use quorate_bindings::claims;
use quorate_bls::{Fault, Options};

use crate::{
    arguments::{frozen_bytes, frozen_list, named, pool, slices, wrong_type},
    errors::Raise,
    jobs,
    keys::{Keys, Registry},
};

/// A longer list is verified this many claims at a time. That bounds memory, and the work that outlasts a Ctrl-C.
const BATCH_CLAIMS: usize = 16_384;

/// A batch also ends at this many inline keys, since the GIL is held while they are gathered.
const BATCH_KEYS: usize = 1 << 21;

/// Work of up to about this many microseconds is not worth interrupting.
const BRIEF_MICROSECONDS: usize = 100_000;

enum HeldKeys {
    Chosen(Py<Keys>),
    Inline(Vec<PyBackedBytes>),
}

/// A claim that can be read without the GIL.
struct Claim {
    signature: PyBackedBytes,
    parts: Vec<(HeldKeys, PyBackedBytes)>,
}

fn pair<'py>(object: &Bound<'py, PyAny>, wanted: &str) -> PyResult<[Bound<'py, PyAny>; 2]> {
    let pair = match object.cast::<PyTuple>() {
        Ok(tuple) => tuple.extract().map(|(first, second)| [first, second]),
        Err(_) => object.extract(),
    };
    pair.map_err(|_| wrong_type(wanted, object))
}

impl Claim {
    fn read(claim: &Bound<PyAny>) -> PyResult<Self> {
        let [signature, given_parts] = pair(claim, "a claim must be a pair (signature, parts)")?;
        let mut parts = Vec::new();
        for part in given_parts.try_iter()? {
            let [keys, message] = pair(&part?, "each part must be a pair (keys, message)")?;
            let keys = match keys.cast::<Keys>() {
                Ok(chosen) => HeldKeys::Chosen(chosen.clone().unbind()),
                Err(_) => HeldKeys::Inline(frozen_list(&keys, "each of a part's list of keys")?),
            };
            parts.push((keys, frozen_bytes(&message, "a message")?));
        }
        Ok(Self { signature: frozen_bytes(&signature, "a signature")?, parts })
    }

    fn lend(&self) -> claims::Claim<'_> {
        let mut parts = Vec::with_capacity(self.parts.len());
        for (keys, message) in &self.parts {
            let keys = match keys {
                HeldKeys::Chosen(keys) => keys.get().lend(),
                HeldKeys::Inline(keys) => claims::Keys::Inline(slices(keys)),
            };
            parts.push((keys, &**message));
        }
        claims::Claim { signature: &self.signature, parts }
    }
}

#[derive(Default)]
struct Batch {
    claims: Vec<Claim>,
    inline_keys: usize,
    /// A generous guess at the time that it takes on one core.
    microseconds: usize,
}

impl Batch {
    fn read(claims: &mut Bound<PyIterator>) -> PyResult<Self> {
        let mut batch = Self::default();
        while !batch.is_full()
            && let Some(claim) = claims.next()
        {
            batch.push(Claim::read(&claim?)?);
        }
        Ok(batch)
    }

    fn push(&mut self, claim: Claim) {
        self.microseconds += 1000;
        for (keys, message) in &claim.parts {
            self.microseconds += 1000 + message.len() / 100;
            match keys {
                HeldKeys::Chosen(keys) => self.microseconds += keys.get().most_keys(),
                HeldKeys::Inline(keys) => {
                    self.inline_keys += keys.len();
                    self.microseconds += 100 * keys.len();
                }
            }
        }
        self.claims.push(claim);
    }

    fn is_full(&self) -> bool {
        self.claims.len() == BATCH_CLAIMS || self.inline_keys >= BATCH_KEYS
    }

    fn verify(&self, verifier: &claims::Verifier) -> Result<Vec<Result<(), Fault>>, claims::Error> {
        verifier.verify(&self.claims.iter().map(Claim::lend).collect::<Vec<_>>())
    }
}

fn fault_name(fault: Fault) -> &'static str {
    match fault {
        Fault::BadEncoding => "bad-encoding",
        Fault::Infinity => "infinity",
        Fault::NotInGroup => "not-in-group",
        Fault::BadIndex => "bad-index",
        Fault::NoKeys => "no-keys",
        Fault::KeysCancel => "keys-cancel",
        _ => "wrong-signature",
    }
}

/// Decides claims in batches. Threads may share it, and a forked child may go on using it.
///
/// `scheme` is "min-pk" or "min-sig". `dst` and `proof_dst` are the tags that messages and proofs of possession are
/// signed under, by default the IETF's. With `threads` it gets that many of its own.
#[pyclass(frozen, module = "quorate.bls")]
pub struct Verifier(claims::Verifier);

impl Verifier {
    fn verdicts(&self, claims: &Bound<PyAny>) -> PyResult<Vec<Result<(), Fault>>> {
        let py = claims.py();
        let mut claims = claims.try_iter()?;
        let mut verdicts = Vec::new();
        loop {
            let batch = Batch::read(&mut claims)?;
            let is_last = !batch.is_full();
            let decided = if batch.microseconds <= BRIEF_MICROSECONDS {
                jobs::brief(py, || batch.verify(&self.0))
            } else {
                let verifier = self.0.clone();
                jobs::long_over(py, self.0.pool(), batch, move |batch, _| batch.verify(&verifier))?
            };
            verdicts.extend(decided.map_err(Raise::raise)?);
            if is_last {
                return Ok(verdicts);
            }
        }
    }
}

#[pymethods]
impl Verifier {
    #[new]
    #[pyo3(signature = (scheme = "min-pk", dst = None, *, proof_dst = None, backend = "auto", threads = None))]
    fn new(
        py: Python,
        scheme: &str,
        dst: Option<&Bound<PyAny>>,
        proof_dst: Option<&Bound<PyAny>>,
        backend: &str,
        threads: Option<i64>,
    ) -> PyResult<Self> {
        let scheme: Scheme = named(scheme)?;
        let dst = dst.map(|dst| frozen_bytes(dst, "dst")).transpose()?;
        let dst = dst.as_deref().unwrap_or(scheme.message_dst());
        let proof_tag = proof_dst.map(|dst| frozen_bytes(dst, "proof_dst")).transpose()?.map(|dst| dst.to_vec());
        let options = Options { backend: named(backend)?, proof_tag, ..Options::default() };
        let pool = pool(threads)?;
        jobs::brief(py, || claims::Verifier::new(scheme, dst, options, pool)).map(Self).map_err(Raise::raise)
    }

    /// "min-pk" or "min-sig".
    #[getter]
    fn scheme(&self) -> &'static str {
        self.0.scheme().name()
    }

    /// The arithmetic that it runs on, which is never "auto".
    #[getter]
    fn backend(&self) -> &'static str {
        self.0.backend().name()
    }

    /// Whether each claim holds. A bad claim never raises, and never changes another's verdict.
    ///
    /// A claim is `(signature, [(keys, message), …])`. Its keys come from `Registry.indices` or `Committee.bitmap`, or
    /// are a list of encoded keys, whose proofs of possession are then yours to check.
    fn verify(&self, claims: &Bound<PyAny>) -> PyResult<Vec<bool>> {
        Ok(self.verdicts(claims)?.iter().map(Result::is_ok).collect())
    }

    /// Like `verify`, but gives None for a claim that holds, and otherwise the reason, such as "wrong-signature".
    fn faults(&self, claims: &Bound<PyAny>) -> PyResult<Vec<Option<&'static str>>> {
        Ok(self.verdicts(claims)?.into_iter().map(|verdict| verdict.err().map(fault_name)).collect())
    }

    /// A new registry of these keys. The arguments are those of `Registry.add`.
    #[pyo3(signature = (keys, *, proofs = None, possession_checked = false))]
    fn registry(
        &self,
        keys: &Bound<PyAny>,
        proofs: Option<&Bound<PyAny>>,
        possession_checked: bool,
    ) -> PyResult<Registry> {
        let registry = Registry(claims::Registry::new(&self.0).into());
        registry.add(keys, proofs, possession_checked)?;
        Ok(registry)
    }

    fn __repr__(&self) -> String {
        format!("<Verifier of {} on {}>", self.scheme(), self.backend())
    }
}
