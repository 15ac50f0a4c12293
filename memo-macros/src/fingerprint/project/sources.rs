//! Reads files and remembers their content, so that results derived from them can be checked later.

use std::collections::HashMap;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

#[derive(Default)]
pub(crate) struct Sources {
    /// A missing file is remembered as `None`.
    seen: HashMap<PathBuf, Option<Rc<Vec<u8>>>>,
}

impl Sources {
    pub(crate) fn bytes(&mut self, path: &Path) -> Option<Rc<Vec<u8>>> {
        self.seen.entry(path.to_owned()).or_insert_with(|| read(path).map(Rc::new)).clone()
    }

    pub(crate) fn text(&mut self, path: &Path) -> Option<String> {
        self.bytes(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Compares content and not times, since reading costs little beside parsing and needs no trust
    /// in a clock.
    pub(crate) fn are_unchanged(&self) -> bool {
        self.seen.iter().all(|(path, seen)| read(path).as_ref() == seen.as_deref())
    }
}

fn read(path: &Path) -> Option<Vec<u8>> {
    // Reading a pipe or a device could hang the build.
    path.is_file().then(|| fs::read(path).ok())?
}

/// Normalizes a path, so that one file has one spelling wherever possible.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        if component == Component::ParentDir {
            // Other symlinks are kept, because the compiler looks for modules beside a link and not
            // beside its target.
            if normal.is_symlink() {
                normal = normal.canonicalize().unwrap_or(normal);
            }
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}

/// Whether an entry of an embedded folder counts in the folder's hash.
pub(crate) fn is_hashed(entry: &Path) -> bool {
    let name = entry.file_name().unwrap_or_default().to_string_lossy();
    let may_loop = entry.is_symlink() && entry.is_dir();
    !(may_loop || name.starts_with('.') || name.ends_with(".rs"))
}
