//! `memo verify`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use memo::__private::admin::{Verification, size};

use crate::{
    caches,
    context::Context,
    output::{self, BAD, safe},
    progress::Bar,
    words,
};

/// Check every entry against its checksums, its name and its namespace
///
/// Reads every byte, of large arrays too. Exits with 1 if an entry is damaged, and with 2 if one
/// cannot be read or removed. An entry in a newer format is not damage.
#[derive(Args)]
#[command(after_help = "Examples:
  memo verify
  memo verify features --fix")]
pub struct Verify {
    /// Only these caches
    #[arg(value_name = "CACHE")]
    caches: Vec<String>,
    /// Remove the damaged entries, and exit with 0
    #[arg(long)]
    fix: bool,
}

impl Verify {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let store = context.store()?;
        let caches = caches::named_or_all(&store, &self.caches)?;
        let found = store.verify(&caches, self.fix, &Bar::of_bytes("Checking"));
        context.report(&found, || text(&found, self.fix))?;
        output::warnings(&found.warnings);
        let status = output::errors(&found.errors);
        Ok(if found.damaged.is_empty() || self.fix { status } else { ExitCode::from(1) })
    }
}

fn text(found: &Verification, fix: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for damage in &found.damaged {
        let state = if damage.removed { "removed" } else { "damaged" };
        let path = safe(damage.path.0.display());
        lines.push(format!("{BAD}{state}{BAD:#}  {path}: {}", damage.problem));
    }
    if found.newer_format > 0 {
        let entries = words::entries(found.newer_format);
        lines
            .push(format!("Passed over {entries} in a newer format, which a later memo can check"));
    }
    let removed = found.damaged.iter().filter(|damage| damage.removed).count();
    let verdict = match found.damaged.len() {
        0 => "no damage".into(),
        damaged if fix => format!("{damaged} damaged, {removed} removed"),
        damaged => format!("{damaged} damaged, which `memo verify --fix` removes"),
    };
    let (entries, size) = (words::entries(found.checked), size(found.bytes));
    lines.push(format!("Checked {entries} ({size}): {verdict}"));
    lines
}
