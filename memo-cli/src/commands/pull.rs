//! `memo pull`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use memo::__private::admin::Remote;

use crate::{context::Context, progress::Bar, remote};

/// Download entries from the remote of MEMO_REMOTE
///
/// Programs download what they need, so this is for work without the remote. An entry that the root
/// has already, or has in a newer form, is skipped. The root's cap applies.
#[derive(Args)]
#[command(after_help = "Example:\n  MEMO_REMOTE=s3://team-cache/memo memo pull features")]
pub struct Pull {
    /// The caches to download [default: all]
    #[arg(value_name = "CACHE")]
    caches: Vec<String>,
}

impl Pull {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let remote = Remote::from_env()?;
        let store = context.store()?;
        let caches = remote::named_or_all(&remote, &self.caches)?;
        let done = remote.pull(&store, &caches, &Bar::of_files("Downloading"));
        remote::report(context, &done, ["Pulled", "from"])
    }
}
