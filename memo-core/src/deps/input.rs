//! The files and variables whose digests join a key. The files must not change while the body runs.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use super::{
    dependency::{self, Use},
    digests::Context,
    filter::Filter,
    tree::{self, Seen},
};
use crate::{
    Error,
    key::{self, keyed::Keyed},
    report::{Report, Warning},
    store::hex,
};

/// The files that one argument, field or expression names. The items of a batch share their common
/// inputs, so those are looked at once.
pub(crate) struct Input {
    label: OsString,
    /// As the user wrote them.
    written: Vec<PathBuf>,
    /// Absolute, since the body may change the working folder before the second look.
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

    fn new(label: OsString, written: Vec<PathBuf>) -> Arc<Self> {
        let paths = written.iter().map(|path| tree::absolute(path)).collect();
        Arc::new(Self { label, written, paths, seen: OnceLock::new() })
    }

    /// The same files, not yet looked at.
    pub(crate) fn afresh(&self) -> Arc<Self> {
        Self::new(self.label.clone(), self.paths.clone())
    }

    pub(crate) fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    fn look(&self, context: &Context, filter: &Filter) -> Result<Vec<Seen>, Error> {
        self.paths.iter().map(|path| tree::look(path, context, filter)).collect()
    }

    /// The files as they were at the first look.
    fn seen(&self, context: &Context, filter: &Filter) -> Result<&[Seen], Error> {
        self.seen.get_or_init(|| self.look(context, filter)).as_deref().map_err(Clone::clone)
    }

    /// Whether the files are as they were when the key was taken, and were not written since.
    pub(crate) fn is_unchanged(&self, context: &Context, filter: &Filter) -> bool {
        let (Some(Ok(old)), Ok(new)) = (self.seen.get(), self.look(context, filter)) else {
            return false;
        };
        old.iter().zip(&new).all(|(old, new)| old.is_untouched(new))
    }

    pub(super) fn stamps(&self) -> impl Iterator<Item = super::digests::Digest> {
        self.seen.get().into_iter().flatten().flatten().map(|seen| seen.stamps)
    }

    /// The files as a caller's dependencies, which it must find untouched when it ends.
    pub(crate) fn uses(&self, context: &Context, filter: &Arc<Filter>) -> Result<Vec<Use>, Error> {
        let seen = self.written.iter().zip(self.seen(context, filter)?);
        Ok(seen.map(|(path, seen)| Use::of_input(path, filter, seen)).collect())
    }

    /// A pattern where a path belongs would count as one absent file, whatever it matches.
    pub(crate) fn warn_of_patterns(&self, report: &Report) {
        let seen = self.seen.get().into_iter().flatten().flatten();
        for (path, _) in self
            .written
            .iter()
            .zip(seen)
            .filter(|(path, seen)| seen.content.is_none() && is_pattern(path))
        {
            let path = path.display();
            report.warn(
                Warning::Pattern,
                format_args!("the input {path} does not exist, and is not expanded as a pattern, so the files that match it do not count; list them with `memo::glob`"),
            );
        }
    }
}

fn is_pattern(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().iter().any(|byte| b"*?".contains(byte))
}

/// The compact form of `{label: [digest or null, …]}`.
pub(crate) fn digests(
    inputs: &[Arc<Input>],
    context: &Context,
    filter: &Filter,
) -> Result<Vec<u8>, Error> {
    let mut all = BTreeMap::new();
    for input in inputs {
        let seen = input.seen(context, filter)?.iter();
        all.insert(&input.label, Vec::from_iter(seen.map(|seen| seen.content.map(|it| hex(&it)))));
    }
    key::standalone(&Keyed(&all))
}

/// The digest of each variable's value, or none if it is unset.
pub(crate) fn variables<'a>(names: &[&'a str]) -> BTreeMap<&'a str, Option<String>> {
    names.iter().map(|name| (*name, dependency::variable(name).map(|it| hex(&it)))).collect()
}
