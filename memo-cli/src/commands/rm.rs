//! `memo rm`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args};
use memo::__private::admin::{Cache, Remote, Removal, size};

use crate::{
    caches,
    context::Context,
    output::{self, safe},
    progress::Bar,
    selection::Filter,
    words,
};

/// How many keys are named. --json has them all.
const MAX_KEYS: usize = 20;

/// Remove the entries that `show` lists with the same options
///
/// The next call computes them again. A running program keeps what it holds in memory, and a caller
/// that has stored its own result keeps that.
#[derive(Args)]
#[command(group = ArgGroup::new("which").args(["key", "function"]).required(true).multiple(true))]
#[command(after_help = "Examples:
  memo rm labels --key kettle --dry-run
  memo rm features --function pitch
  memo rm labels --key kettle --remote")]
pub struct Rm {
    /// The cache's name, as `memo ls` prints it
    cache: String,
    #[command(flatten)]
    filter: Filter,
    /// Remove the entries that match on the remote of MEMO_REMOTE too
    #[arg(long)]
    remote: bool,
    /// Say what would be removed, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

impl Rm {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        ensure!(
            !self.filter.has_empty_text(),
            "an empty text matches every entry; `memo clear` removes them all"
        );
        let remote = self.remote.then(Remote::from_env).transpose()?;
        remote.iter().try_for_each(Remote::check_writable)?;
        let store = context.store()?;
        let cache = match (store.cache(&self.cache)?, &remote) {
            (None, Some(remote)) => {
                crate::remote::named_or_all(remote, std::slice::from_ref(&self.cache))?;
                Cache { name: self.cache }
            }
            _ => caches::named(&store, &self.cache)?,
        };
        let (selection, bar) = (self.filter.first(usize::MAX), Bar::of_files("Removing"));
        let done = store.remove(&cache, &selection, remote.as_ref(), self.dry_run, &bar);
        drop(bar);
        context.report(&done, || text(&done))?;
        output::warnings(&done.warnings);
        Ok(output::errors(&done.errors))
    }
}

fn text(done: &Removal) -> Vec<String> {
    let mut lines = Vec::new();
    for entry in done.entries.iter().take(MAX_KEYS) {
        let function = entry.function.as_deref().unwrap_or(words::UNKNOWN);
        let key = [&entry.key_outline, &entry.key, &entry.problem].into_iter().flatten().next();
        lines.push(safe(format!("{function}  {}", words::clipped(key.map_or("", |it| it), 100))));
    }
    let more = done.entries.len().saturating_sub(MAX_KEYS);
    lines.extend((more > 0).then(|| format!("and {more} more, which --json lists")));
    let verb = if done.dry_run { "Would remove" } else { "Removed" };
    let (entries, size) = (words::entries(done.removed.entries), size(done.removed.bytes));
    let remote = done.removed_from_remote.map(|count| format!(", and {count} from the remote"));
    lines.push(format!(
        "{verb} {entries} ({size}) from `{}`{}",
        done.cache,
        remote.unwrap_or_default()
    ));
    lines
}
