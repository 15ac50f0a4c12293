//! Which paths are memo's: `ROOT/v1/CACHE/NAMESPACE/ab/SHA1.memo`. Whatever lists or deletes
//! goes through here, sees only what fits, and follows no symlink.

use std::{
    fs::{self, DirEntry},
    io,
    path::{Path, PathBuf},
};

use super::{claim, cycle, holder};
use crate::{
    Error, platform,
    runtime::clock::Time,
    store::names::{DESCRIPTION, EXTENSIONS, VERSION, check_cache_name, is_hex},
};

/// The folder for bookkeeping. No cache's name starts with a dot.
pub(super) const STATE: &str = ".state";
/// The folder in [`STATE`] for the remembered digests of inputs.
pub(super) const DIGESTS: &str = "digests";
/// The folder in a namespace for its packs.
pub(super) const PACKS: &str = "packs";
pub(super) const PACK_EXTENSION: &str = "pack";
pub(super) const BACKUP_TAG: &str = "CACHEDIR.TAG";

/// Whether the folder is the one in which some root keeps its caches.
pub(crate) fn holds_caches(folder: &Path) -> bool {
    folder.ends_with(VERSION) && folder.join(STATE).is_dir()
}

/// The folder in `ROOT/v1` of a cache that someone named, in order to `action` it.
pub(super) fn cache_folder(version: &Path, name: &str, action: &str) -> Result<PathBuf, Error> {
    check_cache_name(name)?;
    let folder = version.join(name);
    if folder.is_symlink() {
        let cause =
            io::Error::other("it is a symlink, which memo does not follow to list or delete");
        return Err(Error::io(action, &folder, &cause));
    }
    Ok(folder)
}

/// A scan passes over a folder that it cannot list. What speaks for all of a cache must not.
pub(super) fn check_listable(folder: &Path, action: &str) -> Result<(), Error> {
    match fs::read_dir(folder) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
            Err(Error::io(action, folder, &cause))
        }
        _ => Ok(()),
    }
}

/// `folder/ab/SHA1.extension`.
pub(super) fn entry_path(folder: &Path, name: &str, extension: &str) -> PathBuf {
    let mut path = PathBuf::with_capacity(folder.as_os_str().len() + 56);
    path.extend([folder, Path::new(&name[..2]), Path::new(name)]);
    path.as_mut_os_string().extend([".", extension].map(std::ffi::OsStr::new));
    path
}

pub(super) fn packs_folder(namespace: &Path) -> PathBuf {
    let mut path = PathBuf::with_capacity(namespace.as_os_str().len() + 1 + PACKS.len());
    path.extend([namespace, Path::new(PACKS)]);
    path
}

pub(super) fn is_pack_name(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(stem, it)| it == PACK_EXTENSION && is_unique_name(stem))
}

/// Whether `runtime::unique_name` could have made `name`.
pub(super) fn is_unique_name(name: &str) -> bool {
    name.split_once('-')
        .is_some_and(|(token, count)| is_hex(token, 16) && is_hex(count, count.len()))
}

/// The children of a folder that have Unicode names. One that cannot be listed has none.
pub(super) fn children(folder: &Path) -> impl Iterator<Item = (String, DirEntry)> + use<> {
    let list = fs::read_dir(folder).into_iter().flatten().map_while(Result::ok);
    list.filter_map(|child| Some((child.file_name().into_string().ok()?, child)))
}

fn folders(parent: &Path, fits: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let is_folder = |child: &DirEntry| child.file_type().is_ok_and(|kind| kind.is_dir());
    children(parent)
        .filter(|(name, child)| fits(name) && is_folder(child))
        .map(|(_, child)| child.path())
        .collect()
}

/// The names of the folders in `ROOT/v1` that may be caches.
#[cfg(feature = "__admin")]
pub(super) fn caches(version: &Path) -> Vec<String> {
    let folders = folders(version, |name| check_cache_name(name).is_ok());
    folders.iter().map(|folder| name_of(folder).into()).collect()
}

/// The symlinks in `ROOT/v1` that have a cache's name. Programs write through them.
#[cfg(feature = "__admin")]
pub(super) fn linked_caches(version: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let named = children(version).filter(|(name, _)| check_cache_name(name).is_ok());
    named.map(|(_, child)| child.path()).filter(|path| path.is_symlink())
}

/// The namespace folders in a cache folder.
pub(super) fn namespaces(cache: &Path) -> Vec<PathBuf> {
    folders(cache, |name| is_hex(name, 16))
}

/// The `ab` folders in a namespace folder.
pub(super) fn shards(namespace: &Path) -> Vec<PathBuf> {
    folders(namespace, |name| is_hex(name, 2))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileKind {
    /// An entry, or a remembered digest, which is evicted like one.
    Entry,
    /// Many entries, which are evicted together.
    Pack,
    /// Being written, or left over.
    Temporary,
    /// A holder file, a claim, a waiters' mark or an edge.
    Lock,
    /// Bookkeeping that stays.
    Record,
}

/// A file of memo's.
#[derive(Clone, Debug)]
pub(super) struct StoredFile {
    pub(super) path: PathBuf,
    pub(super) kind: FileKind,
    pub(super) len: u64,
    /// As `du` counts it.
    pub(super) usage: u64,
    /// Its mtime.
    pub(super) used: Time,
    /// Its ctime.
    pub(super) changed: Time,
}

impl StoredFile {
    pub(super) fn new(child: &DirEntry, kind: FileKind) -> Option<Self> {
        let metadata = child.metadata().ok().filter(fs::Metadata::is_file)?;
        let (usage, used) = (platform::disk_usage(&metadata), Time::modified(&metadata));
        let changed = platform::changed(&metadata);
        Some(Self { path: child.path(), kind, len: metadata.len(), usage, used, changed })
    }
}

/// The kinds of folder in a root.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    Version,
    State,
    Digests,
    Cache,
    Namespace,
    Shard,
    Packs,
}

/// What a name in a folder stands for.
#[derive(Clone, Copy)]
pub(super) enum Child {
    Folder(Level),
    File(FileKind),
}

impl Level {
    /// The level of a subfolder of this name, if it is memo's.
    fn subfolder(self, name: &str) -> Option<Self> {
        match self {
            Self::Version if name == STATE => Some(Self::State),
            Self::Version if check_cache_name(name).is_ok() => Some(Self::Cache),
            Self::State if name == DIGESTS => Some(Self::Digests),
            Self::Cache if is_hex(name, 16) => Some(Self::Namespace),
            Self::Namespace if is_hex(name, 2) => Some(Self::Shard),
            Self::Namespace if name == PACKS => Some(Self::Packs),
            _ => None,
        }
    }

    /// The kind of a file of this name, if it is memo's. `folder` is the name of its folder.
    fn file(self, folder: &str, name: &str) -> Option<FileKind> {
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        let is_entry =
            || is_hex(stem, 40) && stem[..2] == *folder && EXTENSIONS.contains(&extension);
        let is_lock = || {
            [holder::EXTENSION, cycle::EXTENSION].contains(&extension)
                || claim::EXTENSIONS.contains(&extension)
        };
        match self {
            Self::Cache => None,
            _ if extension == "tmp" && is_unique_name(stem) => Some(FileKind::Temporary),
            Self::Shard if is_entry() => Some(FileKind::Entry),
            Self::Packs if is_pack_name(name) => Some(FileKind::Pack),
            Self::Digests if is_hex(name, 40) => Some(FileKind::Entry),
            Self::State if is_lock() => Some(FileKind::Lock),
            Self::State => Some(FileKind::Record),
            Self::Version if name == BACKUP_TAG => Some(FileKind::Record),
            _ => None,
        }
    }
}

fn name_of(folder: &Path) -> &str {
    folder.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The first `most` of memo's names in a folder, from `first` on, in order.
pub(super) fn page(
    folder: &Path,
    level: Level,
    first: &str,
    most: usize,
) -> Vec<(String, Child, DirEntry)> {
    let mut page: Vec<(String, _, _)> = Vec::new();
    let own_name = name_of(folder);
    for (name, entry) in children(folder).filter(|(name, _)| name.as_str() >= first) {
        let child = match entry.file_type() {
            Ok(kind) if kind.is_dir() => level.subfolder(&name).map(Child::Folder),
            _ => level.file(own_name, &name).map(Child::File),
        };
        page.extend(child.map(|child| (name, child, entry)));
        if page.len() / 2 >= most {
            page.select_nth_unstable_by(most, |a, b| a.0.cmp(&b.0));
            page.truncate(most);
        }
    }
    page.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    page.truncate(most);
    page
}

/// Whatever is directly in `folder` under the name of an entry or a temporary file.
fn named_like_files(folder: &Path) -> impl Iterator<Item = (DirEntry, FileKind)> + use<> {
    let shard = name_of(folder).to_owned();
    children(folder)
        .filter_map(move |(name, child)| Some((child, Level::Shard.file(&shard, &name)?)))
}

/// The entries and temporary files directly in `folder`.
pub(super) fn files(folder: &Path) -> impl Iterator<Item = StoredFile> + use<> {
    named_like_files(folder).filter_map(|(child, kind)| StoredFile::new(&child, kind))
}

/// The folders, pipes and symlinks that are in an entry's place in a shard.
#[cfg(feature = "__admin")]
pub(super) fn impostors(shard: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_no_file = |child: &DirEntry| child.file_type().is_ok_and(|kind| !kind.is_file());
    named_like_files(shard)
        .filter(move |(child, kind)| *kind == FileKind::Entry && is_no_file(child))
        .map(|(child, _)| child.path())
}

/// The entries of a namespace, listed as they are needed.
pub(super) fn entries(namespace: &Path) -> impl Iterator<Item = StoredFile> + use<> {
    shards(namespace)
        .into_iter()
        .flat_map(|shard| files(&shard))
        .filter(|found| found.kind == FileKind::Entry)
}

/// The size of a file or of a folder itself, as `du` counts it.
pub(super) fn usage(path: &Path) -> u64 {
    path.symlink_metadata().map_or(0, |metadata| platform::disk_usage(&metadata))
}

/// The space that goes with a folder: its own, and a namespace's description.
pub(super) fn folder_usage(folder: &Path, level: Level) -> u64 {
    usage(folder) + if level == Level::Namespace { usage(&folder.join(DESCRIPTION)) } else { 0 }
}

/// Removes a namespace that holds nothing but its description, and returns whether it is gone.
pub(super) fn remove_empty_namespace(namespace: &Path) -> bool {
    children(namespace).all(|(name, _)| name == DESCRIPTION) && {
        let _ = fs::remove_file(namespace.join(DESCRIPTION));
        fs::remove_dir(namespace).is_ok()
    }
}

/// Removes the namespace's empty folders, and the namespace itself once it holds no entry.
/// Returns the space that this frees. A writer that loses its folder makes it again.
pub(super) fn prune(namespace: &Path) -> u64 {
    let mut freed = prune_shards(namespace) + remove_if_empty(&packs_folder(namespace));
    let own = folder_usage(namespace, Level::Namespace);
    if remove_empty_namespace(namespace) {
        freed += own + namespace.parent().map_or(0, remove_if_empty);
    }
    freed
}

/// Removes the namespace's empty shards, and returns the space that this frees.
pub(super) fn prune_shards(namespace: &Path) -> u64 {
    shards(namespace).iter().map(|shard| remove_if_empty(shard)).sum()
}

fn remove_if_empty(folder: &Path) -> u64 {
    let usage = usage(folder);
    fs::remove_dir(folder).map_or(0, |()| usage)
}
