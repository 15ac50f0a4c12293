//! What the programs share: the search for near duplicates, and how they end.

pub mod pairs;
pub mod signature;

use std::{
    io::{self, Write},
    process::ExitCode,
};

/// Prints the error, if there is one.
pub fn exit_status(outcome: anyhow::Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    // `eprintln!` would panic on a closed pipe.
    let _ = writeln!(io::stderr(), "error: {error:#}");
    ExitCode::FAILURE
}
