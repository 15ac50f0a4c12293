//! A namespace's folder, and the `namespace.json` that describes it to people.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use serde::{Deserialize, Serialize};

use super::{
    Root, file,
    layout::{self, DESCRIPTION},
};
use crate::{platform, report::Report, runtime::clock::Time};

/// The content of `namespace.json`. It explains; it never decides a hit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Description {
    pub(crate) cache: String,
    /// The function's path, or the kind of run-time cache.
    pub(crate) function: String,
    /// The code's id, which `version = "@…"` adopts. A run-time cache has none.
    pub(crate) code: Option<String>,
    pub(crate) version: Option<String>,
    /// The `Self` type and the generic arguments.
    pub(crate) types: Vec<String>,
    /// The key text of the `namespace` value.
    pub(crate) namespace: Option<String>,
    /// What the code fingerprint reached: a hash for each name.
    pub(crate) items: BTreeMap<String, String>,
    /// The path of each item whose name leaves out its module.
    pub(crate) paths: BTreeMap<String, String>,
    /// How long entries may stay unused, where no retention is configured.
    pub(crate) retention_seconds: Option<u64>,
}

impl Description {
    /// The description in a namespace's folder, and when a process last began to use it.
    pub(crate) fn read(folder: &Path) -> Option<(Self, Time)> {
        let stored = platform::open_stored(&folder.join(DESCRIPTION)).ok()?;
        let description =
            serde_json::from_slice(&file::read_at_most(&stored, 16 << 20).ok()?).ok()?;
        Some((description, Time::modified(&stored.metadata().ok()?)))
    }

    /// The items of the fingerprint that were edited, and then those that were added or removed.
    pub(crate) fn changed_items<'a>(&'a self, old: &'a Self) -> Vec<&'a str> {
        let only_in =
            |a: &'a Self, b: &'a Self| a.items.keys().filter(|name| !b.items.contains_key(*name));
        let edited = self
            .items
            .iter()
            .filter(|(name, hash)| old.items.get(*name).is_some_and(|old| old != *hash));
        let names =
            edited.map(|(name, _)| name).chain(only_in(self, old)).chain(only_in(old, self));
        names.map(String::as_str).collect()
    }

    /// What messages call one of the `changed_items`.
    pub(crate) fn path_of<'a>(&'a self, old: &'a Self, item: &'a str) -> &'a str {
        let known = if self.items.contains_key(item) { self } else { old };
        known.paths.get(item).map_or(item, String::as_str)
    }

    /// Whether `old` may be this function, before or after a move to another module of its crate.
    pub(crate) fn is_same_function(&self, old: &Self) -> bool {
        let ends = |path: &str| {
            let segments = || path.split("::").map(str::to_owned);
            let owner = segments().filter(|name| name.starts_with(char::is_uppercase)).last();
            (segments().next(), owner, segments().last())
        };
        ends(&self.function) == ends(&old.function) && self.types == old.types
    }
}

/// The folder of one namespace in one root.
pub(crate) struct Folder {
    pub(crate) root: &'static Root,
    pub(crate) report: &'static Report,
    pub(crate) path: PathBuf,
    pub(crate) signature: u64,
    pub(crate) description: Description,
    is_described: AtomicBool,
}

impl Folder {
    pub(crate) fn new(
        root: &'static Root,
        report: &'static Report,
        signature: u64,
        description: Description,
    ) -> Self {
        let path = root.version.join(&description.cache).join(format!("{signature:016x}"));
        Self { root, report, path, signature, description, is_described: false.into() }
    }

    /// Once per process: repairs the description and dates it, so that `memo why` knows which of
    /// a function's namespaces is the current one.
    pub(super) fn mark_in_use(&self) {
        if !self.is_described.load(Relaxed) && !self.is_described.swap(true, Relaxed) {
            let _ = self.describe();
            let _ = platform::open_stored(&self.path.join(DESCRIPTION))
                .map(|file| platform::touch(&file));
            self.root.record_cap(self.report);
        }
    }

    /// Writes the description unless it is there, and returns the space that this took.
    fn describe(&self) -> io::Result<u64> {
        if Description::read(&self.path).is_some_and(|(stored, _)| stored == self.description) {
            return Ok(0);
        }
        let path = self.path.join(DESCRIPTION);
        let text = serde_json::to_string_pretty(&self.description)? + "\n";
        file::write_atomically(&path, text.as_bytes())?;
        Ok(layout::usage(&path))
    }

    /// Creates the folders down to `shard`, and returns the space that this took.
    pub(super) fn create(&self, shard: &Path) -> io::Result<u64> {
        let mut usage = 0;
        if !self.path.join(DESCRIPTION).exists() {
            self.root.prepare(self.report)?;
            fs::create_dir_all(&self.path)?;
            usage += 2 * layout::usage(&self.path) + self.describe()?;
        }
        fs::create_dir_all(shard)?;
        Ok(usage + layout::usage(shard))
    }
}
