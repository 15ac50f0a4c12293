//! Finds the caches that the command line names.

use anyhow::{Result, anyhow};
use memo::__private::admin::{Cache, Store};

use crate::output;

/// How many names an error offers when none is close.
const MAX_SUGGESTIONS: usize = 8;

pub fn named(store: &Store, name: &str) -> Result<Cache> {
    store.cache(name)?.ok_or_else(|| {
        let known = store.caches().into_iter().map(|cache| cache.name).collect();
        anyhow!("there is no cache `{name}` in {}; {}", store.path().display(), advice(name, known))
    })
}

/// The caches with these names, or all caches if `names` is empty.
pub fn named_or_all(store: &Store, names: &[String]) -> Result<Vec<Cache>> {
    if names.is_empty() {
        output::warnings(&store.left_out());
        return Ok(store.caches());
    }
    named_each(store, names)
}

/// An unknown name is an error, before any cache is touched.
pub fn named_each(store: &Store, names: &[String]) -> Result<Vec<Cache>> {
    let mut caches = names.iter().map(|name| named(store, name)).collect::<Result<Vec<_>>>()?;
    caches.sort();
    caches.dedup();
    Ok(caches)
}

pub fn advice(name: &str, mut known: Vec<String>) -> String {
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    known.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
    match known.first() {
        None => "it has no caches at all (MEMO_DIR or --root chooses another root)".into(),
        Some(nearest) if likeness(nearest) > 0.7 => format!("did you mean `{nearest}`?"),
        Some(_) if known.len() > MAX_SUGGESTIONS => {
            format!(
                "the nearest are {}, and `memo ls` lists all",
                known[..MAX_SUGGESTIONS].join(", ")
            )
        }
        Some(_) => format!("it has {}", known.join(", ")),
    }
}
