//! Input files: their digests join the key, and they must not change while the body runs.

mod remembered;
mod tree;

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use crate::{
    Error,
    key::{self, hex, keyed::Keyed},
    report::Report,
    store::local::Root,
};
use tree::Seen;

/// Where the digests are taken.
#[derive(Clone, Default)]
pub(crate) struct Context {
    /// The cache roots, which are no part of any tree.
    pub(crate) left_out: Vec<PathBuf>,
    /// The root that remembers digests across runs.
    pub(crate) root: Option<&'static Root>,
    /// The cache on whose behalf the root may be written to.
    pub(crate) writer: Option<&'static Report>,
}

/// The files that one argument or field names. The items of a batch share their common inputs,
/// so those are looked at once.
pub(crate) struct Input {
    label: OsString,
    paths: Vec<PathBuf>,
    seen: OnceLock<Result<Vec<Seen>, Error>>,
}

impl Input {
    pub(crate) fn of_argument(name: &str, paths: Vec<PathBuf>) -> Arc<Self> {
        Self::new(name.into(), paths)
    }

    /// A field has no name that is unique in a key, so its path labels it.
    pub(crate) fn of_field(path: PathBuf) -> Arc<Self> {
        let mut label = OsString::from("@");
        label.push(&path);
        Self::new(label, vec![path])
    }

    fn new(label: OsString, paths: Vec<PathBuf>) -> Arc<Self> {
        // The body may change the working folder before the second look.
        let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path);
        Arc::new(Self {
            label,
            paths: paths.into_iter().map(absolute).collect(),
            seen: OnceLock::new(),
        })
    }

    /// The same files, not yet looked at.
    pub(crate) fn afresh(&self) -> Arc<Self> {
        Self::new(self.label.clone(), self.paths.clone())
    }

    pub(crate) fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    fn look(&self, context: &Context) -> Result<Vec<Seen>, Error> {
        self.paths.iter().map(|path| tree::look(path, context)).collect()
    }

    /// Whether the files are as they were when the key was taken, and were not written since.
    pub(crate) fn is_unchanged(&self, context: &Context) -> bool {
        matches!(self.seen.get(), Some(seen @ Ok(_)) if *seen == self.look(context))
    }
}

/// The compact form of `{label: [digest or null, …]}`.
pub(crate) fn digests(inputs: &[Arc<Input>], context: &Context) -> Result<Vec<u8>, Error> {
    let mut all = BTreeMap::new();
    for input in inputs {
        let seen = input.seen.get_or_init(|| input.look(context)).as_ref().map_err(Clone::clone)?;
        let digests: Vec<_> = seen.iter().map(|seen| seen.content.map(|d| hex(&d))).collect();
        all.insert(&input.label, digests);
    }
    key::standalone(&Keyed(&all))
}

/// The digest of each variable's value, or none if it is unset.
pub(crate) fn variables<'a>(names: &[&'a str]) -> BTreeMap<&'a str, Option<String>> {
    let digest = |value: OsString| hex(&blake3::hash(value.as_encoded_bytes()).as_bytes()[..16]);
    names.iter().map(|name| (*name, std::env::var_os(name).map(digest))).collect()
}
