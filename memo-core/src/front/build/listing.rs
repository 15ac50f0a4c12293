//! The files of a folder tree at one moment, to tell later which of them were written.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::{self, Metadata},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{
    Error,
    platform::{self, FileId},
    runtime::clock::Time,
    store::local::layout::{STATE, VERSION},
};

/// How the names of a restore's unfinished files start.
pub(super) const STAGED: &str = ".memo-restore-";
/// More than the tick of a kernel's file times.
const TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    id: FileId,
    pub(super) len: u64,
    modified: Time,
    changed: Time,
    pub(super) is_executable: bool,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        Self {
            id: platform::file_id(metadata),
            len: metadata.len(),
            modified: Time::modified(metadata),
            changed: platform::changed(metadata),
            is_executable: platform::is_executable(metadata),
        }
    }

    /// What a write changes, and a `chmod` or a new hard link does not.
    pub(super) fn writing(&self) -> (FileId, u64, Time) {
        (self.id, self.len, self.modified)
    }

    /// A whole second suggests a file system on which a write may leave the stamp as it is.
    pub(super) fn is_coarse(&self) -> bool {
        self.changed.0.is_multiple_of(1_000_000_000)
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
    Outside,
}

/// Anything but a plain folder.
#[derive(Clone, Copy, Debug)]
pub(super) struct Found {
    pub(super) target: Target,
    /// The symlink's own stamp, if it is one.
    pub(super) link: Option<Stamp>,
    pub(super) route: Route,
}

impl Found {
    pub(super) fn file(&self) -> Option<Stamp> {
        if let Target::File(stamp) = self.target { Some(stamp) } else { None }
    }

    pub(super) fn is_written_since(&self, earlier: Option<&Self>) -> bool {
        let writing = |of: &Self| [of.file(), of.link].map(|stamp| stamp.map(|s| s.writing()));
        earlier.is_none_or(|earlier| writing(earlier) != writing(self))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Listing {
    /// Absolute, and without symlinks.
    pub(super) folder: PathBuf,
    /// By relative path.
    pub(super) files: BTreeMap<PathBuf, Found>,
}

impl Listing {
    /// `left_out` is the key log, which must not count in the key that it describes.
    pub(super) fn of(folder: &Path, left_out: Option<&Path>) -> Result<Self, Error> {
        let real = fs::canonicalize(folder).map_err(|cause| unlistable(folder, &cause))?;
        let mut listing = Self { folder: real.clone(), files: BTreeMap::new() };
        listing.walk(Path::new(""), Route::Direct, &mut vec![real])?;
        let left_out = left_out.and_then(|path| fs::canonicalize(path).ok());
        if let Some(path) = left_out.as_ref().and_then(|p| p.strip_prefix(&listing.folder).ok()) {
            listing.files.remove(path);
        }
        Ok(listing)
    }

    /// `above` has the real paths of the folders that are being walked; the last is this one.
    fn walk(
        &mut self,
        relative: &Path,
        route: Route,
        above: &mut Vec<PathBuf>,
    ) -> Result<(), Error> {
        let here = above[above.len() - 1].clone();
        let children = fs::read_dir(&here).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        for child in children.map_err(|cause| unlistable(&here, &cause))? {
            let (path, relative) = (child.path(), relative.join(child.file_name()));
            if is_off_limits(&path) {
                continue;
            }
            let own = match child.metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                own => own.map_err(|cause| Error::io("read", &path, &cause))?,
            };
            let link = own.is_symlink().then(|| Stamp::of(&own));
            let target = match if link.is_some() { fs::metadata(&path) } else { Ok(own) } {
                Ok(metadata) if metadata.is_file() => Target::File(Stamp::of(&metadata)),
                Ok(metadata) if metadata.is_dir() => Target::Folder,
                Ok(_) => Target::Special,
                Err(_) => Target::Nothing,
            };
            if matches!(target, Target::Folder) {
                let real = match link {
                    Some(_) => {
                        fs::canonicalize(&path).map_err(|cause| unlistable(&path, &cause))?
                    }
                    None => path,
                };
                let route = match route {
                    Route::Direct if link.is_none() => Route::Direct,
                    _ if real.starts_with(&self.folder) => Route::Alias,
                    _ => Route::Outside,
                };
                if !above.contains(&real) {
                    above.push(real);
                    self.walk(&relative, route, above)?;
                    above.pop();
                }
            }
            if link.is_some() || !matches!(target, Target::Folder) {
                self.files.insert(relative, Found { target, link, route });
            }
        }
        Ok(())
    }

    /// Returns once a write to any of the files is certain to change its stamp.
    pub(super) fn settle(&self) {
        let stamps = self.files.values().flat_map(|found| [found.file(), found.link]).flatten();
        if let Some(latest) = stamps.map(|stamp| stamp.changed).max() {
            std::thread::sleep(TICK.saturating_sub(Time::now().since(latest)));
        }
    }
}

fn unlistable(folder: &Path, cause: &io::Error) -> Error {
    Error::io("list the folder", folder, cause)
}

/// What is never read or written: version control, cache roots, and a restore in progress.
pub(super) fn is_off_limits(path: &Path) -> bool {
    path.file_name().and_then(OsStr::to_str).is_some_and(|name| {
        [".git", ".hg", ".svn", ".jj"].iter().any(|known| name.eq_ignore_ascii_case(known))
            || name.starts_with(STAGED)
            || (name == VERSION && path.join(STATE).is_dir())
    })
}

/// A relative path as keys and archives spell it: with `/` on every system.
pub(super) fn portable(path: &Path) -> Vec<u8> {
    Vec::from_iter(path.iter().map(OsStr::as_encoded_bytes)).join(&b'/')
}
