//! `memo push`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use memo::__private::admin::Remote;

use crate::{caches, context::Context, progress::Bar, remote};

/// Upload entries to the remote of MEMO_REMOTE
///
/// Programs upload what they compute, so this is for what was computed without the remote. An entry
/// that the remote has already, or has in a newer form, is skipped.
#[derive(Args)]
#[command(after_help = "Example:\n  MEMO_REMOTE=s3://team-cache/memo memo push features")]
pub struct Push {
    /// The caches to upload [default: all]
    #[arg(value_name = "CACHE")]
    caches: Vec<String>,
}

impl Push {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let remote = Remote::from_env()?;
        remote.check_writable()?;
        let store = context.store()?;
        let caches = caches::named_or_all(&store, &self.caches)?;
        let done = remote.push(&store, &caches, &Bar::of_files("Uploading"));
        remote::report(context, &done, ["Pushed", "to"])
    }
}
