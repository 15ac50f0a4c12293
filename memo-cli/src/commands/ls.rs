//! `memo ls`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use indicatif::HumanCount;
use memo::__private::admin::{FunctionSummary, Holdings, Listing, size};

use crate::{
    caches,
    context::Context,
    output::{self, FAINT, PLAIN, STRONG, safe},
    progress::Bar,
    table::{
        Align::{Left, Right},
        Table,
    },
    words,
};

/// List each cache and function: entries, size, last use and compute time held
///
/// The compute time is what the entries took to compute. Where it comes from a sample of a large
/// function's entries, it is marked with `~`.
#[derive(Args)]
#[command(visible_alias = "list")]
#[command(after_help = "Examples:
  memo ls
  memo ls features --exact
  memo ls --json | jq '.caches[] | {name, bytes}'")]
pub struct Ls {
    /// Only these caches
    #[arg(value_name = "CACHE")]
    caches: Vec<String>,
    /// Open every entry, so that no compute time is an estimate
    #[arg(long)]
    exact: bool,
}

impl Ls {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let store = context.store()?;
        let caches = caches::named_or_all(&store, &self.caches)?;
        let listing = store.list(&caches, self.exact, &Bar::of_files("Listing"));
        context.report(&listing, || text(&listing))?;
        output::warnings(&listing.warnings);
        Ok(ExitCode::SUCCESS)
    }
}

fn text(listing: &Listing) -> Vec<String> {
    let (all, root) = (&listing.holdings, safe(listing.root.0.display()));
    if listing.caches.is_empty() {
        return vec![format!("No caches in {root}")];
    }
    let mut table = Table::new([
        ("CACHE / FUNCTION", Left),
        ("ENTRIES", Right),
        ("SIZE", Right),
        ("SHARE", Left),
        ("LAST USE", Right),
        ("COMPUTE", Right),
    ]);
    let cells = |name: String, held: &Holdings| {
        let (entries, share) =
            (HumanCount(held.entries).to_string(), words::bar(held.bytes, all.bytes));
        let (used, compute) = (words::ago(held.last_used), words::compute_time(held));
        [name, entries, size(held.bytes), share, used, compute]
    };
    for cache in &listing.caches {
        table.row(STRONG, cells(cache.name.clone(), &cache.holdings));
        for function in &cache.functions {
            table.row(PLAIN, cells(label(function), &function.holdings));
        }
    }
    let mut lines = table.lines();
    let cap = listing.max_bytes.map(|cap| format!(" (cap {})", size(cap))).unwrap_or_default();
    let (entries, compute) = (words::entries(all.entries), words::compute_time(all));
    lines.push(String::new());
    lines.push(format!("{entries}, {}{cap} and {compute} of compute in {root}", size(all.bytes)));
    lines.extend(notes(listing).map(|note| format!("{FAINT}{note}{FAINT:#}")));
    lines
}

fn label(function: &FunctionSummary) -> String {
    let name = function.name.as_deref().unwrap_or(words::UNKNOWN);
    match function.namespaces.len() {
        0 | 1 => format!("  {name}"),
        count => format!("  {name} ({count} namespaces)"),
    }
}

fn notes(listing: &Listing) -> impl Iterator<Item = String> {
    let functions = listing.caches.iter().flat_map(|cache| &cache.functions);
    let superseded = functions.flat_map(|all| &all.namespaces).filter(|each| each.superseded);
    let is_costly = superseded.clone().any(|each| each.costly && each.entries > 0);
    let (entries, bytes) = superseded.fold((0, 0), |(n, sum), of| (n + of.entries, sum + of.bytes));
    let superseded = (entries > 0).then(|| {
        let (entries, size) = (words::entries(entries), size(bytes));
        let costly = if is_costly { ", which spares costly ones" } else { "" };
        format!(
            "Superseded: {entries}, {size}; see `memo why CACHE` and `memo gc --superseded`{costly}"
        )
    });
    let is_estimate = listing.holdings.compute_is_estimate;
    let estimate = is_estimate.then(|| "~ is an estimate from a sample; see --exact".into());
    superseded.into_iter().chain(estimate)
}
