//! `memo clear`.

use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgGroup, Args};
use memo::__private::admin::{Cleared, size};

use crate::{caches, context::Context, output, progress::Bar, remote, words};

/// Remove every entry of some caches, or of all
///
/// Files that memo did not write stay, and so does the recorded cap. A running program keeps what
/// it holds in memory.
#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true))]
#[command(after_help = "Examples:
  memo clear features
  memo clear --all
  memo clear --remote features")]
pub struct Clear {
    /// The caches to clear
    #[arg(value_name = "CACHE", group = "which")]
    caches: Vec<String>,
    /// Clear every cache in the root
    #[arg(long, group = "which")]
    all: bool,
    /// Clear them on the remote of MEMO_REMOTE, and not in the root
    #[arg(long)]
    remote: bool,
}

impl Clear {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        if self.remote {
            return remote::clear(context, &self.caches);
        }
        let store = context.store()?;
        let names = if self.all { &[] } else { &self.caches[..] };
        let caches = caches::named_or_all(&store, names)?;
        let done = store.clear(&caches, &Bar::of_files("Removing"));
        context.report(&done, || text(&done))?;
        Ok(output::errors(&done.errors))
    }
}

fn text(done: &Cleared) -> Vec<String> {
    if done.caches.is_empty() {
        return vec!["No caches to clear".into()];
    }
    let lines = done.caches.iter().map(|(name, removed)| {
        let (entries, size) = (words::entries(removed.entries), size(removed.bytes));
        format!("Removed {entries} ({size}) from `{name}`")
    });
    lines.collect()
}
