//! Reads validator sets of either form.

use std::path::Path;

use super::{Content, FileError, Form, FormatError, Source, compiled, set_json::parse_sets};
use crate::{
    bls::{Sets, ValidatorSet},
    protocol::{SetDraft, SetError, limits::MAX_SET_BYTES},
};

/// What a file of validator sets holds.
#[derive(Clone, Debug)]
pub enum SetFile {
    /// One or more sets from JSON, still to be checked.
    Drafts(Vec<SetDraft>),
    /// A set that was checked when it was compiled.
    Compiled(ValidatorSet),
}

impl SetFile {
    /// Reads either form, on the current rayon pool. A compiled set's digest is computed again from its keys, but their
    /// groups and proofs are not tested again: [`parse_set`](super::parse_set) takes only the form that is.
    pub fn read(mut source: Source) -> Result<Self, FileError> {
        let name = source.name().to_owned();
        let file = match source.identify()? {
            (_, Some(Content::Certificates)) => Err(FormatError::CertificatesForSet),
            (Form::Binary, _) => compiled::open(source.into_bytes(MAX_SET_BYTES)?).map(Self::Compiled),
            (Form::Json, _) => parse_sets(&source.into_bytes(MAX_SET_BYTES)?).map(Self::Drafts),
        };
        file.map_err(|error| error.in_file(&name))
    }

    /// The sets, with each draft put through `check`.
    pub fn check(
        self,
        check: impl FnMut(&SetDraft) -> Result<ValidatorSet, SetError>,
    ) -> Result<Vec<ValidatorSet>, SetError> {
        match self {
            Self::Drafts(drafts) => drafts.iter().map(check).collect(),
            Self::Compiled(set) => Ok(vec![set]),
        }
    }
}

/// The sets in these files, JSON or compiled. `check` is usually `engine.set_loader()`.
///
/// Whoever gives a file named `.json` expects its proofs to be checked, so a compiled set of that name is put through
/// `check` too.
///
/// ```
/// use quorate::{
///     engine::{Engine, Options},
///     formats::read_sets,
/// };
///
/// let engine = Engine::new(Options::default())?;
/// let sets = read_sets(["datasets/sample/set-0.json"], engine.set_loader())?;
/// assert_eq!(sets.iter().len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read_sets(
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    mut check: impl FnMut(&SetDraft) -> Result<ValidatorSet, SetError>,
) -> Result<Sets, FileError> {
    let mut sets = Sets::default();
    for path in paths {
        let is_named_json = path.as_ref().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
        let source = Source::open(path)?;
        let name = source.name().to_owned();
        let file = match SetFile::read(source)? {
            SetFile::Compiled(set) if is_named_json => SetFile::Drafts(vec![set.to_draft()]),
            file => file,
        };
        let checked = file.check(&mut check);
        let added = checked.and_then(|checked| checked.into_iter().try_for_each(|set| sets.insert(set)));
        added.map_err(|error| FormatError::Set(error).in_file(&name))?;
    }
    Ok(sets)
}
