//! `memo adopt`.

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use memo::__private::admin::{Adoption, Edit, Link, Remote};

use crate::{
    caches,
    commands::why,
    context::Context,
    output::{self, STRONG, safe},
    progress::Bar,
    words,
};

/// Declare an edit harmless, so that the old code's entries hit
///
/// Run the edited program once first, so that its new code is known; a run that stops counts. The
/// next edit invalidates as usual. The link is kept in the root, and on the remote of MEMO_REMOTE if
/// that is writable.
#[derive(Args)]
#[command(after_help = "Examples:
  memo adopt labels
  memo adopt labels --undo
  memo adopt labels@5d1f0c7be2a94410:903e5bfe3e15e569")]
pub struct Adopt {
    /// A cache, for its latest edit; or with the new code's id, and for a renamed function the old one's
    #[arg(value_name = "CACHE[@NEWID[:OLDID]]", required = true, value_delimiter = ',')]
    edits: Vec<Edit>,
    /// Only functions whose path contains this text
    #[arg(long, value_name = "TEXT")]
    function: Option<String>,
    /// Take the adoption back
    #[arg(long)]
    undo: bool,
}

impl Adopt {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (store, remote) = (context.store()?, Remote::if_configured()?);
        // With its id, code may be known from the remote alone.
        for edit in self.edits.iter().filter(|edit| remote.is_none() || edit.new.is_none()) {
            caches::named(&store, &edit.cache)?;
        }
        let (function, bar) = (self.function.unwrap_or_default(), Bar::of_files("Reading"));
        let done = store.adopt(&self.edits, &function, self.undo, remote.as_ref(), &bar)?;
        drop(bar);
        context.report(&done, || text(&done))?;
        output::warnings(&done.warnings);
        Ok(output::errors(&done.errors))
    }
}

fn text(done: &Adoption) -> Vec<String> {
    let mut lines = Vec::new();
    for Link { function, new, old, entries, changes, existed, .. } in &done.links {
        let verb = match (done.undone, existed) {
            (true, _) => "no longer adopts",
            (false, true) => "already adopts",
            (false, false) => "now adopts",
        };
        let link = safe(format!("code {new} {verb} {old}, with {}", words::entries(*entries)));
        lines.push(format!("{STRONG}{}{STRONG:#}: {link}", safe(function)));
        lines.extend(why::described(changes));
    }
    lines.extend(done.remote.iter().map(|remote| safe(format!("This also holds on {remote}"))));
    lines
}
