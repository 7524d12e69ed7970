//! The call that gives certificates their verdict lines.

use std::ffi::{CString, c_char};

use quorate::{bls::Sets, engine, protocol::Line};
use quorate_bindings::{
    Pool,
    certificates::{Batches, Lines, Named, Origin, ledger_for_one_call, load_sets},
};

use crate::{
    Bytes, Error, Options, Status,
    errors::{Failure, guard},
    memory::{array, create, free, give, handle},
    verifier::Settings,
};

/// Verifies certificates under some validator sets.
pub struct Engine {
    engine: engine::Engine,
    pool: Pool,
    sets: Sets,
}

impl Engine {
    fn lines(&self, certificates: Origin, stateless: bool) -> Result<Vec<Line>, Failure> {
        let mut ledger = ledger_for_one_call(&self.sets, stateless)?;
        let mut batches = Batches::open(vec![certificates])?;
        let mut lines = Lines::default();
        while !batches.are_done() {
            lines.add(&batches.verify_next(&self.engine, &self.sets)?, ledger.as_mut())?;
        }
        Ok(lines.finish())
    }
}

/// A copy, since sets and a ledger's records go on sharing the memory that they were read from.
fn content(name: String, bytes: &[u8]) -> Origin {
    Origin::Content(Named { name, bytes: bytes.to_vec().into() })
}

fn json_lines(lines: &[Line]) -> CString {
    let mut text = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut text, line).expect("a line is plain data");
        text.push(b'\n');
    }
    CString::new(text).expect("JSON escapes a NUL")
}

/// Makes an engine for validator sets. Each of the `count` buffers holds what a set's file would, JSON or compiled. Every
/// key and proof of possession is checked, so keep the engine for as long as the sets last.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_engine_new(
    sets: *const Bytes,
    count: usize,
    options: *const Options,
    out: *mut *mut Engine,
    error: *mut Error,
) -> Status {
    // SAFETY: the crate's contract.
    unsafe {
        let make = || {
            if count == 0 {
                return Err(Failure::argument("an engine needs a validator set"));
            }
            let mut origins = Vec::new();
            for (at, set) in array(sets, count, "sets")?.iter().enumerate() {
                origins.push(content(format!("sets[{at}]"), set.read("sets")?));
            }
            let Settings { backend, pool, .. } = Settings::read(options)?;
            let engine = engine::Engine::new(engine::Options { backend, threads: None })?;
            let sets = pool.install(|| load_sets(origins, engine.set_loader()))??;
            Ok(Engine { engine, pool, sets })
        };
        guard(error, || create(out, make))
    }
}

/// Gives each certificate, from JSON or an archive, the last line that `quorate verify --json` would print for it. The
/// lines are written to `out` as one string, for `quorate_string_free`.
///
/// A ledger that lasts for this call decides which are final. With `stateless` none runs, and `certified` is then no
/// licence to act.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_verify_certificates(
    engine: *const Engine,
    certificates: Bytes,
    stateless: bool,
    out: *mut *mut c_char,
    error: *mut Error,
) -> Status {
    // SAFETY: the crate's contract.
    unsafe {
        let make = || {
            let engine = handle(engine, "engine")?;
            let certificates = content("certificates".into(), certificates.read("certificates")?);
            let lines = engine.pool.install(|| engine.lines(certificates, stateless))??;
            Ok(json_lines(&lines).into_raw())
        };
        guard(error, || give(out, make))
    }
}

/// Frees a string that this library made, and whose length has not been changed. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_string_free(string: *mut c_char) {
    if !string.is_null() {
        // SAFETY: it comes from `CString::into_raw`, and is freed once.
        drop(unsafe { CString::from_raw(string) });
    }
}

/// Frees an engine. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn quorate_engine_free(engine: *mut Engine) {
    // SAFETY: the crate's contract.
    unsafe { free(engine) }
}
