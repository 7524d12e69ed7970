//! The names of a cluster's streams.

/// One of the four streams. Each has one subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Topic {
    Submitted,
    Verdicts,
    Reports,
    Sets,
}

impl Topic {
    pub fn name(self) -> &'static str {
        ["submitted", "verdicts", "reports", "sets"][self as usize]
    }

    pub fn stream(self, prefix: &str) -> String {
        format!("{prefix}-{}", self.name())
    }

    pub fn subject(self, prefix: &str) -> String {
        format!("{prefix}.{}", self.name())
    }
}
