//! What the `memo` command needs of a cache root. It is no part of the API, and only the feature
//! `__admin` builds it. It reaches entries by their ids, and knows nothing of how a root keeps them.
//!
//! Only `adopt`, `collect`, `clear`, `remove`, `pull` and a `verify` that fixes change the root; the
//! rest creates no file and dates none. Jobs may add and remove files at any time, so whatever
//! vanishes is passed over.

mod adoption;
mod entries;
mod lineage;
mod listing;
mod remote;
mod removal;
mod settings;
mod survey;
mod trim;
mod units;
mod values;
mod verify;
mod why;

use std::path::{Path, PathBuf};

pub use self::{
    adoption::{Adoption, Edit, Link},
    entries::{Entries, Entry, Selection},
    lineage::Relation,
    listing::{CacheSummary, FunctionSummary, Listing},
    remote::{Copied, Remote, RemoteCache, Transfer},
    removal::Removal,
    settings::{parse_retention, parse_size, root},
    survey::{Holdings, Identity},
    trim::{Amount, Cleared, Collection, GcOptions},
    units::{Location, Moment, Seconds},
    verify::{Damage, Verification},
    why::{Change, Changes, Comparison, Explanation, Side},
};
pub use crate::report::human::{duration, printable, size};
use crate::{Error, store::local::Root};

/// Hears how far long work has come.
pub trait Progress {
    /// From here on, the work takes `total` steps.
    fn expect(&self, total: u64);
    fn advance(&self, steps: u64);
}

/// A cache root, which need not exist.
pub struct Store(&'static Root);

/// A cache in a [`Store`].
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cache {
    pub name: String,
}

impl Store {
    /// `path` is absolute, as [`root`] makes it.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let root = Root::at(path);
        root.check_readable()?;
        Ok(Self(root))
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Sorted by name.
    pub fn caches(&self) -> Vec<Cache> {
        self.0.caches().into_iter().map(|name| Cache { name }).collect()
    }

    /// Warnings of what [`caches`](Self::caches) leaves out, though programs may use it.
    pub fn left_out(&self) -> Vec<String> {
        let tell = |link: PathBuf| {
            format!("{} is left out: it is a symlink, which memo does not follow", link.display())
        };
        self.0.linked_caches().map(tell).collect()
    }

    /// The cache of this name, if there is one. A name that no cache can have is an error.
    pub fn cache(&self, name: &str) -> Result<Option<Cache>, Error> {
        Ok(self.0.has_cache(name)?.then(|| Cache { name: name.into() }))
    }
}
