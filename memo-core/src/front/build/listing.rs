//! A snapshot of a folder tree. Comparing two snapshots tells what a build wrote.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::Metadata,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{
    platform::{self, FileId},
    runtime::clock::Time,
    staging::STAGED,
    store::local::holds_caches,
};

/// More than the tick of a kernel's file times.
const TICK: Duration = Duration::from_millis(20);

/// The metadata that shows whether a file has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    id: FileId,
    pub(super) len: u64,
    pub(super) modified: Time,
    changed: Time,
    pub(super) is_executable: bool,
    pub(super) mode: u32,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        Self {
            id: platform::file_id(metadata),
            len: metadata.len(),
            modified: Time::modified(metadata),
            changed: platform::changed(metadata),
            is_executable: platform::is_executable(metadata),
            mode: platform::mode(metadata),
        }
    }

    /// The fields that a write changes, and that a `chmod` or a new hard link does not.
    pub(super) fn content_version(&self) -> (FileId, u64, Time) {
        (self.id, self.len, self.modified)
    }

    /// Whether the file system seems to keep whole seconds, so that a write may not show.
    pub(super) fn is_coarse(&self) -> bool {
        self.changed.0.is_multiple_of(1_000_000_000)
    }
}

/// The metadata that shows whether a folder was made anew or given another mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FolderStamp {
    id: FileId,
    /// A new folder often gets the inode number of the one that was just removed.
    created: Option<Time>,
    pub(super) mode: u32,
}

impl FolderStamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        Self {
            id: platform::file_id(metadata),
            created: metadata.created().ok().map(Time::from),
            mode: platform::mode(metadata),
        }
    }
}

/// What a path leads to, through any symlink.
#[derive(Clone, Copy, Debug)]
pub(super) enum Target {
    File(Stamp),
    /// A pipe, socket or device.
    Special,
    Folder,
    Nothing,
}

/// How the folder that holds a file is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    Direct,
    /// By a symlink to a folder that is also listed under its own name.
    Alias,
    /// By a symlink that leaves the listed folder.
    Outside,
}

/// A listed file or symlink.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub(super) target: Target,
    /// The symlink's own stamp, if it is one.
    pub(super) link: Option<Stamp>,
    pub(super) route: Route,
}

impl Node {
    pub(super) fn file(&self) -> Option<Stamp> {
        if let Target::File(stamp) = self.target { Some(stamp) } else { None }
    }

    pub(super) fn is_written_since(&self, earlier: Option<&Self>) -> bool {
        let version = |of: &Self| [of.file(), of.link].map(|it| it.map(|it| it.content_version()));
        earlier.is_none_or(|earlier| version(earlier) != version(self))
    }
}

/// The paths in its maps are relative to `folder`. `walk` makes one.
#[derive(Clone, Debug, Default)]
pub(super) struct Listing {
    /// Absolute, and without symlinks.
    pub(super) folder: PathBuf,
    pub(super) files: BTreeMap<PathBuf, Node>,
    /// The folders that are reached without a symlink, and hold no repository or cache root.
    pub(super) folders: BTreeMap<PathBuf, FolderStamp>,
    /// In a densely linked tree: each path that leads to a folder which is listed under another
    /// name, and that name.
    pub(super) unfollowed: BTreeMap<PathBuf, PathBuf>,
}

impl Listing {
    /// The files and symlinks, without the further names that symlinks to folders give them.
    pub(super) fn distinct_files(&self) -> impl Iterator<Item = (&Path, &Node)> {
        let distinct = self.files.iter().filter(|(_, node)| node.route != Route::Alias);
        distinct.map(|(path, node)| (&**path, node))
    }

    /// The files and symlinks at any depth below `folder`.
    pub(super) fn files_below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        let from_there = self.files.range(folder.to_owned()..).map(|(path, _)| &**path);
        from_there.take_while(move |path| path.starts_with(folder))
    }

    /// Waits until the file system's clock has ticked, so that any later write changes a stamp.
    pub(super) fn settle(&self) {
        let stamps = self.files.values().flat_map(|node| [node.file(), node.link]).flatten();
        let created = self.folders.values().filter_map(|stamp| stamp.created);
        if let Some(latest) = stamps.map(|stamp| stamp.changed).chain(created).max() {
            std::thread::sleep(TICK.saturating_sub(Time::now().since(latest)));
        }
    }
}

/// Whether the path is never read or written: version control, a cache root, or a staged file.
pub(super) fn is_off_limits(path: &Path) -> bool {
    path.file_name().and_then(OsStr::to_str).is_some_and(|name| {
        [".git", ".hg", ".svn", ".jj"].iter().any(|known| name.eq_ignore_ascii_case(known))
            || name.starts_with(STAGED)
            || holds_caches(path)
    })
}

/// A relative path as keys and archives spell it: with `/` on every system.
pub(super) fn portable(path: &Path) -> Vec<u8> {
    Vec::from_iter(path.iter().map(OsStr::as_encoded_bytes)).join(&b'/')
}
