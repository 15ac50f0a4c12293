//! What things are called on the remote. An entry has the path that it has below a root.

use std::path::Path;

use crate::store::local::{
    Slot, VERSION,
    file::unique_name,
    layout::{self, DESCRIPTION, EXTENSIONS, is_hex},
};

/// What every name starts with.
pub(crate) fn all() -> String {
    format!("{VERSION}/")
}

/// What the name of each entry and description of `cache` starts with.
pub(crate) fn cache(cache: &str) -> String {
    format!("{VERSION}/{cache}/")
}

/// Likewise for its leases. They are apart, so that one lifecycle rule can cover them all.
pub(crate) fn leases(cache: &str) -> String {
    format!("{VERSION}/.leases/{cache}/")
}

pub(crate) fn description(of: &str, signature: u64) -> String {
    format!("{}{signature:016x}/{DESCRIPTION}", cache(of))
}

/// The name of the entry that is at `path` in some root.
pub(crate) fn entry(path: &Path) -> String {
    let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
    parts[parts.len().saturating_sub(5)..].join("/")
}

/// The names that a key's entry may have, whichever type it holds.
pub(super) fn entries(path: &Path) -> [String; 2] {
    EXTENSIONS.map(|extension| entry(&path.with_extension(extension)))
}

pub(crate) fn lease(slot: &Slot) -> String {
    leases(&slot.folder.description.cache) + slot.id()
}

/// A name that nothing has, and that nobody else asks for.
pub(super) fn probe() -> String {
    format!("{VERSION}/.leases/.probe-{}", unique_name())
}

/// A name from a listing that fits the layout. Nothing else is pulled or cleared.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Listed<'a> {
    pub(crate) cache: &'a str,
    pub(crate) signature: u64,
    /// The key's SHA-1, and whether the entry is an array. None for a description.
    pub(crate) entry: Option<(&'a str, bool)>,
}

impl<'a> Listed<'a> {
    pub(crate) fn parse(name: &'a str) -> Option<Self> {
        let parts: Vec<_> = name.split('/').collect();
        let [VERSION, cache, namespace, ref rest @ ..] = parts[..] else { return None };
        layout::check_cache_name(cache).ok().filter(|()| is_hex(namespace, 16))?;
        let entry = match *rest {
            [DESCRIPTION] => None,
            [shard, file] => {
                let (sha1, extension) = file.split_once('.')?;
                let fits =
                    is_hex(sha1, 40) && sha1[..2] == *shard && EXTENSIONS.contains(&extension);
                Some(fits.then_some((sha1, extension == EXTENSIONS[1]))?)
            }
            _ => return None,
        };
        Some(Self { cache, signature: u64::from_str_radix(namespace, 16).ok()?, entry })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_that_fit_the_layout_are_listed() {
        let sha1 = "ab".repeat(20);
        let name = entry(Path::new(&format!("/root/v1/words/00000000000000ff/ab/{sha1}.npy")));
        let expected = Listed { cache: "words", signature: 255, entry: Some((&sha1, true)) };
        assert_eq!(Listed::parse(&name), Some(expected));
        assert_eq!(Listed::parse(&description("words", 1)).unwrap().entry, None);
        for (from, to) in [("words", ".."), ("/ab/", "/cd/"), (".npy", ".txt"), ("v1", "v2")] {
            assert_eq!(Listed::parse(&name.replace(from, to)), None, "{to}");
        }
    }
}
