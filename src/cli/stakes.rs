//! `--stakes`: the weights of a user's own set, for `generate` and `bench`.

use std::path::Path;

use anyhow::{Context, Result, bail};
use quorate::{formats::SetFile, workload::Stakes};

use super::input;

/// The stakes in a set file.
pub struct OwnStakes {
    pub stakes: Stakes,
    /// The set's chain and epoch. It starts with a word of ours, so that no spreadsheet takes it for a formula.
    pub source: String,
}

impl OwnStakes {
    /// Reads a set of either form. Its keys are not used, so their proofs are not checked.
    pub fn read(path: &Path) -> Result<Self> {
        let draft = match SetFile::read(input::open(path)?)? {
            SetFile::Compiled(set) => set.to_draft(),
            SetFile::Drafts(mut drafts) if drafts.len() == 1 => drafts.remove(0),
            SetFile::Drafts(drafts) => bail!("{} holds {} sets, and --stakes takes one", path.display(), drafts.len()),
        };
        let weights: Vec<u64> = draft.validators.iter().map(|validator| validator.weight).collect();
        let stakes =
            Stakes::new(&weights, draft.max_faulty, draft.quorum).with_context(|| path.display().to_string())?;
        Ok(Self { stakes, source: format!("chain {}, epoch {}", draft.chain, draft.epoch) })
    }
}
