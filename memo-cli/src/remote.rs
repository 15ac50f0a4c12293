//! What `push`, `pull` and `clear --remote` share.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::{Result, bail};
use memo::__private::admin::{Remote, RemoteCache, Transfer, size};
use serde_json::json;

use crate::{
    caches,
    context::Context,
    output::{self, safe},
    progress::Bar,
    words,
};

/// The remote's caches with these names, or all of them if `names` is empty. An unknown name is an
/// error, before any cache is touched.
pub fn named_or_all(remote: &Remote, names: &[String]) -> Result<Vec<RemoteCache>> {
    if names.is_empty() {
        return Ok(remote.caches(None)?);
    }
    let mut found = BTreeMap::new();
    for name in names {
        let Some(cache) = remote.caches(Some(name))?.pop() else {
            let known: Vec<_> = remote.caches(None)?.into_iter().map(|cache| cache.name).collect();
            let advice = if known.is_empty() {
                "it has no caches at all".into()
            } else {
                caches::advice(name, known)
            };
            bail!("there is no cache `{name}` on {}; {advice}", remote.address());
        };
        found.insert(name, cache);
    }
    Ok(found.into_values().collect())
}

pub fn report(
    context: &Context,
    done: &Transfer,
    [verb, direction]: [&str; 2],
) -> Result<ExitCode> {
    context.report(done, || {
        let remote = safe(&done.remote);
        if done.caches.is_empty() && done.errors.is_empty() {
            return vec![format!("{verb} nothing {direction} {remote}: there are no caches")];
        }
        let lines = done.caches.iter().map(|(name, cache)| {
            let (entries, size) = (words::entries(cache.copied.entries), size(cache.copied.bytes));
            let mut line = format!("{verb} {entries} ({size}) of `{name}` {direction} {remote}");
            for (count, why) in [(cache.skipped, "up to date"), (cache.damaged, "damaged")] {
                line.extend((count > 0).then(|| format!(", {count} {why}")));
            }
            line
        });
        lines.collect()
    })?;
    output::warnings(&done.warnings);
    Ok(output::errors(&done.errors))
}

/// Clears the named caches, or all of them.
pub fn clear(context: &Context, names: &[String]) -> Result<ExitCode> {
    let remote = Remote::from_env()?;
    remote.check_writable()?;
    let (mut removed, mut errors) = (BTreeMap::new(), Vec::new());
    let bar = Bar::of_files("Removing");
    for cache in named_or_all(&remote, names)? {
        if let Err(error) = remote.clear(&cache, &bar) {
            errors.push(error.to_string());
            break;
        }
        removed.insert(cache.name.clone(), cache.entries());
    }
    drop(bar);
    let caches: BTreeMap<_, _> =
        removed.iter().map(|(name, n)| (name, json!({ "entries": n }))).collect();
    context.report(
        &json!({ "remote": remote.address(), "caches": caches, "errors": errors }),
        || {
            let remote = safe(remote.address());
            if removed.is_empty() && errors.is_empty() {
                return vec![format!("No caches to clear on {remote}")];
            }
            let line = |(name, count): (&String, &u64)| {
                format!(
                    "Removed {} from `{name}` on {remote}; local copies stay",
                    words::entries(*count)
                )
            };
            removed.iter().map(line).collect()
        },
    )?;
    Ok(output::errors(&errors))
}
