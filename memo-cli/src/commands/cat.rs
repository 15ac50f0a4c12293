//! `memo cat`.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use anyhow::{Result, bail, ensure};
use clap::Args;
use memo::__private::admin::{Entries, Entry, Store};
use serde::de::IgnoredAny;

use crate::{caches, context::Context, output, progress::Bar, selection::Filter, words};

/// How many lines are written at a time.
const LINES: usize = 256;

/// Print stored results: a line of JSON for each entry, with its key and its value
///
/// Small values are printed whole. Arrays and other large values are described by their kind, shape
/// and size. The most recently used come first.
#[derive(Args)]
#[command(after_help = "Examples:
  memo cat labels --key kettle
  memo cat labels | jq -r .value.label | sort | uniq -c
  memo cat features --key train.wav --raw > train.npy")]
pub struct Cat {
    /// The cache's name, as `memo ls` prints it
    cache: String,
    #[command(flatten)]
    filter: Filter,
    /// Write the payload of the one entry that matches
    #[arg(long)]
    raw: bool,
}

impl Cat {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        ensure!(!(self.raw && context.json), "--raw writes bytes, so it cannot go with --json");
        let store = context.store()?;
        let cache = caches::named(&store, &self.cache)?;
        let selection = self.filter.first(if self.raw { 1 } else { usize::MAX });
        let found = store.entries(&cache, &selection, &Bar::of_files("Reading"));
        output::warnings(&found.warnings);
        if self.raw {
            return raw(&store, &found).map(|()| ExitCode::SUCCESS);
        }
        let mut errors = Vec::new();
        for entries in found.entries.chunks(LINES) {
            let mut text = String::new();
            for entry in entries {
                match store.value(entry) {
                    Ok(Some(value)) => {
                        text += &format!("{{\"key\":{},\"value\":{value}}}\n", key(entry))
                    }
                    Ok(None) => {}
                    Err(error) => errors.push(error.to_string()),
                }
            }
            output::json_text(&text)?;
        }
        Ok(output::errors(&errors))
    }
}

/// Most keys are JSON. One that is cut short, or that holds a NaN, becomes a string.
fn key(entry: &Entry) -> String {
    let text = entry.key_outline.as_deref().or(entry.key.as_deref()).unwrap_or_default();
    match serde_json::from_str::<IgnoredAny>(text) {
        Ok(_) if !text.contains(char::is_control) => text.into(),
        _ => serde_json::Value::from(text).to_string(),
    }
}

fn raw(store: &Store, found: &Entries) -> Result<()> {
    let ([entry], 1) = (&found.entries[..], found.total) else {
        let (matching, cache) = (words::entries(found.total), &found.cache);
        bail!(
            "--raw needs exactly one entry, and this selects {matching}; see `memo show {cache}`"
        );
    };
    let mut stdout = io::stdout().lock();
    ensure!(!stdout.is_terminal(), "--raw writes bytes that could upset a terminal; redirect them");
    store.write_payload(entry, &mut stdout)?;
    // This flushes the last bytes.
    output::bytes(&[])
}
