//! A temporary cache root, and a look at what is in it.

use std::{
    fs::{self, File},
    ops::Deref,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use tempfile::TempDir;

/// The path of a cache root that does not exist yet, in a temporary folder of its own.
#[derive(Debug)]
pub struct Root {
    folder: TempDir,
    path: PathBuf,
}

impl Default for Root {
    fn default() -> Self {
        Self::new()
    }
}

impl Root {
    /// A new one.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().expect("a temporary folder");
        Self { path: folder.path().join("root"), folder }
    }

    /// Runs `work` with this root.
    pub fn scope<R>(&self, work: impl FnOnce() -> R) -> R {
        memo::with_dir(self, work)
    }

    /// A path outside the root, for a test's own files.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The entry files, sorted.
    pub fn entries(&self) -> Vec<PathBuf> {
        let is_entry = |path: &PathBuf| path.extension().is_some_and(|e| e == "memo" || e == "npy");
        files(self).into_iter().filter(is_entry).collect()
    }

    /// The only entry file.
    #[track_caller]
    pub fn entry(&self) -> PathBuf {
        let [entry] = self.entries().try_into().expect("exactly one entry");
        entry
    }
}

impl Deref for Root {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl AsRef<Path> for Root {
    fn as_ref(&self) -> &Path {
        self
    }
}

/// Everything below `folder` that is no folder, sorted.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for child in fs::read_dir(folder).into_iter().flatten().flatten() {
        if child.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(files(&child.path()));
        } else {
            found.push(child.path());
        }
    }
    found.sort();
    found
}

/// Dates a file so many hours ahead.
pub fn postdate(path: &Path, hours: u64) {
    let then = SystemTime::now() + Duration::from_secs(hours * 3600);
    File::open(path).and_then(|file| file.set_modified(then)).expect("a file to date");
}

/// Dates a file so many hours back.
pub fn age(path: &Path, hours: u64) {
    let then = SystemTime::now() - Duration::from_secs(hours * 3600);
    File::open(path).and_then(|file| file.set_modified(then)).expect("a file to date");
}
