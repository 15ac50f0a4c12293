//! `memo show`.

use std::{collections::HashMap, process::ExitCode};

use anyhow::Result;
use clap::Args;
use memo::__private::admin::{Entries, Entry, duration, size};

use crate::{
    caches,
    context::Context,
    output::{self, BAD, FAINT, PLAIN, STRONG, safe},
    progress::Bar,
    selection::Filter,
    table::{
        Align::{Left, Right},
        Table,
    },
    words,
};

/// How many entries are shown at a terminal without `--limit`.
const DEFAULT_LIMIT: usize = 20;
/// The approximate width of the columns before the key.
const WIDTH_BEFORE_KEY: usize = 32;

/// Show a cache's entries: key, age, size, compute time and path
///
/// The most recently used come first, grouped by namespace. At a terminal, long keys are cut to
/// its width; a pipe and --json get them whole.
#[derive(Args)]
#[command(after_help = "Examples:
  memo show features --limit 5
  memo show features --key '\"rate\": 120'
  memo show features --key train.wav --json | jq -r '.entries[].path'")]
pub struct Show {
    /// The cache's name, as `memo ls` prints it
    cache: String,
    #[command(flatten)]
    filter: Filter,
    /// At most so many entries [default: 20 at a terminal, else all]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,
}

impl Show {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let store = context.store()?;
        let cache = caches::named(&store, &self.cache)?;
        let width = output::terminal_width().filter(|_| !context.json);
        let limit = self.limit.or(width.map(|_| DEFAULT_LIMIT)).unwrap_or(usize::MAX);
        let selection = self.filter.first(limit);
        let found = store.entries(&cache, &selection, &Bar::of_files("Reading"));
        let key_width =
            width.map_or(usize::MAX, |width| width.saturating_sub(WIDTH_BEFORE_KEY).max(40));
        context.report(&found, || text(&found, key_width))?;
        output::warnings(&found.warnings);
        Ok(ExitCode::SUCCESS)
    }
}

fn text(found: &Entries, key_width: usize) -> Vec<String> {
    let identities: HashMap<_, _> = found.namespaces.iter().map(|each| (&each.id, each)).collect();
    let (mut order, mut groups) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    for entry in &found.entries {
        let group = groups.entry(&entry.namespace).or_default();
        order.extend(group.is_empty().then_some(&entry.namespace));
        group.push(entry);
    }
    let mut lines = Vec::new();
    for id in order {
        lines.push(format!("{STRONG}{}{STRONG:#}", safe(words::namespace(identities[id]))));
        lines.extend(rows(&groups[id], key_width));
        lines.push(String::new());
    }
    let (shown, total) = (found.entries.len() as u64, words::entries(found.in_cache));
    let more = match (found.truncated, found.total == found.in_cache) {
        (false, _) => String::new(),
        (true, true) => "; --limit shows more".into(),
        (true, false) => {
            format!("; {} match, and --limit shows more", indicatif::HumanCount(found.total))
        }
    };
    lines.push(if shown == found.in_cache {
        format!("{total} in `{}`", found.cache)
    } else {
        format!("{} of {total} in `{}`{more}", indicatif::HumanCount(shown), found.cache)
    });
    lines
}

fn rows(entries: &[&Entry], key_width: usize) -> Vec<String> {
    let mut table =
        Table::new([("AGE", Right), ("SIZE", Right), ("COMPUTE", Right), ("KEY", Left)]);
    for entry in entries {
        let age = entry.created.map_or("-".into(), words::age);
        let took = entry.compute_seconds.map_or("-".into(), |took| duration(took.duration()));
        let (style, key) = match (entry.key_outline.as_ref().or(entry.key.as_ref()), &entry.problem)
        {
            (Some(key), _) => (PLAIN, words::clipped(key, key_width)),
            (None, problem) => (BAD, problem.clone().unwrap_or_default()),
        };
        table.row(style, [age, size(entry.bytes), took, key]);
    }
    let mut rows = table.lines().into_iter().map(|row| format!("  {row}"));
    let mut lines = Vec::from_iter(rows.next());
    for (row, entry) in rows.zip(entries) {
        lines.extend([row, format!("    {FAINT}{}{FAINT:#}", safe(entry.path.0.display()))]);
    }
    lines
}
