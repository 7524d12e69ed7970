//! The `quorate` command.

use std::{env, process::ExitCode};

fn main() -> ExitCode {
    ExitCode::from(quorate::cli::main(&env::args_os().collect::<Vec<_>>()) as u8)
}
