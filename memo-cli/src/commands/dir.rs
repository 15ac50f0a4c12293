//! `memo dir`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::{
    context::Context,
    output::{self, safe},
};

/// Print the path of the cache root
#[derive(Args)]
#[command(after_help = "Example:\n  du -sh \"$(memo dir)\"")]
pub struct Dir;

impl Dir {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let root = context.root()?;
        let text = root.to_string_lossy();
        if context.json || safe(&text) != text {
            context.report(&json!({ "root": text }), || vec![safe(&text)])?;
        } else {
            // Scripts need the path's exact bytes, even if they are not Unicode.
            output::bytes(&[root.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
