//! Standard error: messages for a person, and the progress bars that make room for them.

use std::{
    fmt,
    io::{self, Write},
    sync::LazyLock,
    time::Duration,
};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use quorate::protocol::Escaped;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints one line, escaped. Unlike `eprintln!`, it survives a closed pipe.
pub fn note(message: impl AsRef<str>) {
    // One write, since standard error has no buffer.
    let line = format!("{}\n", Escaped(message.as_ref()));
    let _ = BARS.suspend(|| io::stderr().write_all(line.as_bytes()));
}

/// A count of certificates on standard error, drawn only on a terminal, and cleared when dropped.
pub fn progress(length: Option<u64>) -> ProgressBar {
    let bar = match length {
        Some(length) => ProgressBar::new(length).with_style(bar_style()),
        None => ProgressBar::no_length().with_style(style("{spinner} {human_pos} {msg}  {elapsed}")),
    };
    BARS.add(bar).with_message("certificates").with_finish(ProgressFinish::AndClear)
}

/// A sign of life during a step that cannot count its progress.
pub fn busy(doing: String) -> ProgressBar {
    let spinner = progress(None).with_style(style("{spinner} {msg}  {elapsed}")).with_message(doing);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    spinner
}

/// The style of a bar whose length is known.
pub fn bar_style() -> ProgressStyle {
    // There is no estimate before the first batch is done.
    let left = |state: &ProgressState, out: &mut dyn fmt::Write| {
        if state.pos() > 0 {
            let _ = write!(out, "{:#} left", HumanDuration(state.eta()));
        }
    };
    style("{wide_bar} {percent:>3}%  {human_pos} {msg}  {left}").with_key("left", left)
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are fixed")
}
