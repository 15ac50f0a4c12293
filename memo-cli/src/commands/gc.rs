//! `memo gc`.

use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use clap::Args;
use indicatif::HumanCount;
use memo::__private::admin::{Collection, GcOptions, parse_retention, parse_size, size};

use crate::{
    caches,
    context::Context,
    output::{self, PLAIN, safe},
    progress::Bar,
    table::{
        Align::{Left, Right},
        Table,
    },
    words,
};

/// Remove entries by size, by last use, or because their code has changed
///
/// Only the rules that are given apply, and none is recorded. With no rule, it applies what
/// programs do: MEMO_MAX_SIZE or the recorded cap, and MEMO_RETENTION. What dead processes left goes
/// before any entry. The entries of `costly` functions stay, unless --costly is given.
#[derive(Args)]
#[command(after_help = "Examples:
  memo gc --superseded --dry-run
  memo gc --unused-for 30d
  memo gc --max-size 10GiB
  memo gc labels --superseded --costly")]
pub struct Gc {
    /// Only these caches; --max-size is then what they may take together
    #[arg(value_name = "CACHE")]
    caches: Vec<String>,
    /// Remove the least recently used entries until the root takes no more than this
    #[arg(long, value_name = "SIZE", value_parser = parse_size, allow_hyphen_values = true)]
    max_size: Option<u64>,
    /// Remove entries that have not been used for this long
    #[arg(long, value_name = "TIME", value_parser = parse_retention, allow_hyphen_values = true)]
    unused_for: Option<Duration>,
    /// Remove the entries of code that newer code for the same function has replaced
    #[arg(long)]
    superseded: bool,
    /// Apply the rules to the entries of `costly` functions too
    #[arg(long)]
    costly: bool,
    /// Say what would be removed, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

impl Gc {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let Self { caches, max_size, unused_for, superseded, costly, dry_run } = self;
        let options = GcOptions { max_size, unused_for, superseded, costly, dry_run };
        let store = context.store()?;
        let only = caches::named_each(&store, &caches)?;
        let done = store.collect(&only, &options, &Bar::of_files("Collecting"))?;
        let holder = match &only[..] {
            [] => "the root takes".into(),
            [cache] => format!("`{}` takes", cache.name),
            _ => "these caches take".into(),
        };
        context.report(&done, || text(&done, &holder, costly))?;
        output::warnings(&done.warnings);
        Ok(output::errors(&done.errors))
    }
}

/// `holder` says what the remaining size is of, as in "the root takes".
fn text(done: &Collection, holder: &str, takes_costly: bool) -> Vec<String> {
    let mut lines = Vec::new();
    if !done.caches.is_empty() {
        let mut table =
            Table::new([("CACHE", Left), ("RULE", Left), ("ENTRIES", Right), ("SIZE", Right)]);
        for (cache, rules) in &done.caches {
            for (rule, amount) in rules {
                let (rule, entries) = (rule.replace('_', " "), HumanCount(amount.entries));
                table.row(PLAIN, [cache.clone(), rule, entries.to_string(), size(amount.bytes)]);
            }
        }
        lines.extend(table.lines());
        lines.push(String::new());
    }
    for namespace in &done.superseded {
        lines.push(safe(format!("Superseded: {}", words::namespace(namespace))));
    }
    let mut removed = Vec::new();
    if done.removed.entries > 0 {
        let (entries, size) = (words::entries(done.removed.entries), size(done.removed.bytes));
        removed.push(format!("{entries} ({size})"));
    }
    if done.other_files > 0 {
        let files = words::counted(done.other_files, "working file", "working files");
        removed.push(format!("{files} ({})", size(done.other_bytes)));
    }
    let (what, left) = (removed.join(" and "), size(done.remaining_bytes));
    lines.push(match (removed.is_empty(), done.dry_run) {
        (true, _) if done.errors.is_empty() => format!("Nothing to remove; {holder} {left}"),
        (true, _) => format!("Removed nothing; {holder} {left}"),
        (false, true) => format!("Would remove {what}, which would leave {left}"),
        (false, false) => format!("Removed {what}, which leaves {left}"),
    });
    if done.costly_bytes > 0 && !takes_costly {
        let costly = size(done.costly_bytes);
        lines.push(format!("Of that, {costly} is costly; --costly applies the rules to it too"));
    }
    lines
}
