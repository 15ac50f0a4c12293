//! Symlinks among the artifacts. Their paths are relative to the build folder.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use super::manifest::{Link, Name};

/// Whether `target`, as that of a symlink at `path`, names a place in the build folder.
pub(super) fn stays_inside(path: &Path, target: &Path) -> bool {
    let parts = || target.components().filter(|part| *part != Component::CurDir);
    let ups = parts().take_while(|part| *part == Component::ParentDir).count();
    ups < path.iter().count()
        && !target.as_os_str().is_empty()
        && parts().skip(ups).all(|part| matches!(part, Component::Normal(_)))
}

/// A symlink, with a target that means the same in any folder; none if it leaves this one.
pub(super) fn read(folder: &Path, path: &Path) -> Option<Link> {
    let absolute = folder.join(path);
    let as_written =
        Some(fs::read_link(&absolute).ok()?).filter(|target| stays_inside(path, target));
    let resolved = || {
        let up = path.iter().skip(1).map(|_| Component::ParentDir);
        let real = fs::canonicalize(&absolute).ok()?;
        Some(up.chain(real.strip_prefix(folder).ok()?.components()).collect())
    };
    let target = as_written.or_else(resolved).filter(|target| stays_inside(path, target))?;
    Some(Link { path: Name(path.into()), target: Name(target) })
}

/// Where the symlink at `path` points, from the build folder.
pub(super) fn joined(path: &Path, target: &Path) -> PathBuf {
    let mut joined = PathBuf::from(path.parent().unwrap_or(path));
    for part in target.components() {
        match part {
            Component::ParentDir => _ = joined.pop(),
            Component::CurDir => {}
            _ => joined.push(part),
        }
    }
    joined
}
