//! One thing that a result depends on, and the state in which it was found.

use std::{
    fs::Metadata,
    hash::{Hash, Hasher},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use serde::{Deserialize, Serialize};

use super::{
    digests::{self, Context, Digest},
    filter::{Filter, StoredPath},
    glob,
    tree::{self, Seen},
};
use crate::{Error, platform, report::secrets, runtime::clock::Time};

/// The order of the variants is stored.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Subject {
    /// A file or folder that was read, and what was left out of it.
    Input(StoredPath, Option<Arc<Filter>>),
    /// A file or folder that was written.
    Output(StoredPath),
    /// The path at this position among the function's own `outputs`.
    OutputAt(u32),
    Variable(String),
    Glob(StoredPath),
    /// Always holds. It keeps a piece of a checkpoint apart from any equal record.
    Marker(String),
    /// Always holds. In a checkpoint, it names a path that the body has declared as an output.
    Produced(StoredPath),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Dependency {
    pub(super) subject: Subject,
    /// None for a path or a variable that was absent.
    pub(super) digest: Option<Digest>,
    /// While a file has this quick stamp, it has that digest, and need not be read.
    stamp: u64,
    /// Likewise, as of this process's latest look.
    #[serde(skip)]
    latest_stamp: AtomicU64,
    /// When the oldest part of it was last changed, as of this process's latest look.
    #[serde(skip)]
    changed: AtomicU64,
}

impl Dependency {
    pub(super) fn new(subject: Subject, seen: &Seen) -> Arc<Self> {
        Arc::new(Self {
            subject,
            digest: seen.content,
            stamp: seen.stamp,
            latest_stamp: 0.into(),
            changed: seen.changed.0.into(),
        })
    }

    pub(super) fn changed(&self) -> Time {
        Time(self.changed.load(Relaxed))
    }

    pub(super) fn is_output(&self) -> bool {
        matches!(self.subject, Subject::Output(_) | Subject::OutputAt(_))
    }

    /// Whether it stays with the call that named it, so that a new API key costs callers nothing.
    pub(super) fn is_private(&self) -> bool {
        matches!(&self.subject, Subject::Variable(name) if secrets::is_secret_variable(name))
    }

    /// Whether the file's metadata shows that it is as it was. If not, it may be so all the same.
    pub(super) fn has_stamp(&self, now: &Metadata) -> bool {
        let is_same =
            [self.stamp, self.latest_stamp.load(Relaxed)].contains(&digests::quick_stamp(now));
        is_same.then(|| self.changed.store(platform::changed(now).0, Relaxed)).is_some()
    }

    /// Whether it has the content that `seen` has.
    pub(super) fn agrees_with(&self, seen: &Seen) -> bool {
        if self.digest == seen.content {
            self.latest_stamp.store(seen.stamp, Relaxed);
            self.changed.store(seen.changed.0, Relaxed);
        }
        self.digest == seen.content
    }

    /// Takes over what a later look at the same content has found.
    pub(super) fn renew_from(&self, later: &Self) {
        self.changed.store(later.changed().0, Relaxed);
    }
}

impl PartialEq for Dependency {
    fn eq(&self, other: &Self) -> bool {
        (&self.subject, self.digest) == (&other.subject, other.digest)
    }
}

impl Eq for Dependency {}

impl Hash for Dependency {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.subject, self.digest).hash(state);
    }
}

impl Subject {
    /// The file or folder that it is. `own` has the outputs of the call that asks.
    pub(super) fn path<'a>(&'a self, own: &'a Filter) -> Option<&'a Path> {
        match self {
            Self::Input(path, _) | Self::Output(path) => Some(&path.0),
            Self::OutputAt(position) => Some(&own.outputs.get(*position as usize)?.0),
            Self::Variable(_) | Self::Glob(_) | Self::Marker(_) | Self::Produced(_) => None,
        }
    }

    /// Its state now.
    pub(super) fn look(&self, context: &Context, own: &Filter) -> Result<Seen, Error> {
        match self {
            Self::Input(path, filter) => tree::look(
                &tree::absolute(&path.0),
                context,
                filter.as_deref().unwrap_or(&Filter::default()),
            ),
            Self::Output(_) | Self::OutputAt(_) => {
                let path =
                    self.path(own).ok_or_else(|| Error::new("the call has fewer outputs"))?;
                tree::look_at_output(&tree::absolute(path), context)
            }
            Self::Variable(name) => Ok(Seen::of(variable(name))),
            Self::Glob(pattern) => {
                Ok(seen_of_glob(&pattern.0, &glob::matches(&pattern.0, context)?))
            }
            Self::Marker(_) | Self::Produced(_) => Ok(Seen::of(None)),
        }
    }

    /// Says that it has changed.
    pub(super) fn describe(&self, own: &Filter) -> String {
        let path = self.path(own).unwrap_or(Path::new("?")).display();
        match self {
            Self::Input(..) => format!("input file changed (`{path}`)"),
            Self::Output(_) | Self::OutputAt(_) | Self::Produced(_) => {
                format!("output is missing or changed (`{path}`)")
            }
            Self::Variable(name) | Self::Marker(name) => {
                format!("environment variable `{name}` changed")
            }
            Self::Glob(pattern) => {
                format!("the matches of a glob changed (`{}`)", pattern.0.display())
            }
        }
    }
}

pub(super) fn variable(name: &str) -> Option<Digest> {
    let value = std::env::var_os(name)?;
    blake3::hash(value.as_encoded_bytes()).as_bytes().first_chunk().copied()
}

/// A glob is as new as its folder, and absent with it.
fn seen_of_glob(pattern: &Path, matches: &[PathBuf]) -> Seen {
    let born = glob::split(pattern).0.join(".").metadata().and_then(|folder| folder.created());
    let digest = (!matches.is_empty()).then(|| glob::digest(matches));
    Seen { changed: born.map(Time::from).unwrap_or_default(), ..Seen::of(digest) }
}

/// A dependency, as a running call has it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Use {
    pub(super) dependency: Arc<Dependency>,
    /// The stamps of files that were read after they were looked at. Only if these are the same
    /// when the body ends is it known what was read.
    pub(super) stamps: Option<Digest>,
}

impl Use {
    pub(super) fn of_input(path: &Path, filter: &Arc<Filter>, seen: &Seen) -> Self {
        // A file's own digest is the same under any filter, and so is that of nothing.
        let filter = (seen.is_folder && !filter.is_empty()).then(|| filter.clone());
        let subject = Subject::Input(StoredPath(path.into()), filter);
        Self { dependency: Dependency::new(subject, seen), stamps: Some(seen.stamps) }
    }

    pub(crate) fn of_file(
        path: &Path,
        context: &Context,
        filter: &Arc<Filter>,
    ) -> Result<Self, Error> {
        Ok(Self::of_input(path, filter, &tree::look(&tree::absolute(path), context, filter)?))
    }

    pub(crate) fn of_variable(name: &str) -> Self {
        Dependency::new(Subject::Variable(name.into()), &Seen::of(variable(name))).into()
    }

    pub(crate) fn of_glob(pattern: &Path, matches: &[PathBuf]) -> Self {
        Dependency::new(Subject::Glob(StoredPath(pattern.into())), &seen_of_glob(pattern, matches))
            .into()
    }

    /// An output gets its digest when the body ends.
    pub(crate) fn of_output(path: &Path) -> Self {
        Dependency::new(Subject::Output(StoredPath(path.into())), &Seen::of(None)).into()
    }

    /// The same, for a file that its reader has found untouched afterwards, or has not read.
    pub(crate) fn settled(self) -> Self {
        self.dependency.into()
    }
}

impl From<Arc<Dependency>> for Use {
    fn from(dependency: Arc<Dependency>) -> Self {
        Self { dependency, stamps: None }
    }
}
