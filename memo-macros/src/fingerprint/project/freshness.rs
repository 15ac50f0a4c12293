//! Notices a source that was changed after the compiler read it.
//!
//! The fingerprint would then describe the new text while the program runs the old code, and the
//! next build would trust results that the old code stored. A long build of a dependency leaves
//! ample time for such an edit.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Compilation, Package, is_hashed};

/// When the compiler was started on one crate.
pub(crate) struct BuildStart {
    time: SystemTime,
    /// The compiler's list of the files that it read, once it has written one.
    read: Option<String>,
}

impl BuildStart {
    pub(crate) fn of_current(compilation: &Compilation, package: &Package) -> Option<Self> {
        let stamp =
            stamp(compilation.output.as_ref()?, &package.name, compilation.suffix.as_ref()?);
        Some(Self { time: stamp?, read: None })
    }

    /// Finds the build of a package's library that is in use. The compiler's command line names it
    /// only for a direct dependency; for any other, the latest build is assumed.
    pub(crate) fn of_library(compilation: &Compilation, package: &Package) -> Option<Self> {
        let stems = compilation.externs.iter().filter_map(|file| file.file_stem()?.to_str());
        let in_use: Vec<_> = stems
            .filter_map(|stem| stem.strip_prefix("lib")?.strip_prefix(&package.library_name))
            .filter(|suffix| suffix.starts_with('-'))
            .collect();
        let entries = compilation.libraries.iter().flat_map(fs::read_dir).flatten().flatten();
        let builds = entries.filter_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            let suffix = name.strip_prefix(&package.library_name)?.strip_suffix(".d")?;
            if !in_use.is_empty() && !in_use.contains(&suffix) {
                return None;
            }
            let list = entry.path();
            let read = fs::read_to_string(&list).ok().filter(|_| suffix.starts_with('-'))?;
            let time = stamp(list.parent()?, &package.name, suffix).or_else(|| modified(&list))?;
            Some(Self { time, read: Some(read) })
        });
        builds.filter(|build| build.lists(&package.library)).max_by_key(|build| build.time)
    }

    /// The time at which `file` was saved, if that was after this build started.
    pub(crate) fn later_edit(&self, file: &Path) -> Option<SystemTime> {
        // A time in the future comes from a wrong clock, and would make every build look outdated.
        modified(file)
            .filter(|&time| self.time < time && time <= SystemTime::now() && self.lists(file))
    }

    fn lists(&self, file: &Path) -> bool {
        let Some(read) = &self.read else { return true };
        listed_files(read).iter().any(|entry| {
            // The listed paths are relative to the compiler's unknown working folder, and may start
            // with `..`, so only their ends are compared.
            let tail: Vec<_> = entry.iter().rev().take_while(|part| *part != "..").collect();
            !tail.is_empty() && file.iter().rev().take(tail.len()).eq(tail)
        })
    }
}

/// The files that the compiler read, from the text of its `.d` file.
pub(super) fn listed_files(list: &str) -> Vec<PathBuf> {
    let rule = list.lines().next().unwrap_or_default().trim().replace("\\ ", "\0");
    rule.split(' ').skip(1).map(|entry| entry.replace('\0', " ").into()).collect()
}

/// When the build script of the package being compiled last ended.
pub(crate) fn build_script_end(compilation: &Compilation) -> Option<SystemTime> {
    modified(&Path::new(compilation.variable("OUT_DIR")?).with_file_name("root-output"))
}

/// Whether a file, or any hashed file in a folder, was saved after `time`. With `counts_folders`, a
/// file that was added or removed counts too, whatever its own time.
pub(crate) fn has_later_change(path: &Path, time: SystemTime, counts_folders: bool) -> bool {
    let is_later = modified(path).is_some_and(|own| time < own && own <= SystemTime::now());
    let Ok(entries) = fs::read_dir(path) else {
        return is_later;
    };
    let mut paths = entries.flatten().map(|entry| entry.path()).filter(|path| is_hashed(path));
    !path.join("CACHEDIR.TAG").is_file()
        && (counts_folders && is_later
            || paths.any(|path| has_later_change(&path, time, counts_folders)))
}

/// Cargo touches this file before it starts the compiler. That is undocumented, so the file may be
/// missing.
pub(super) fn stamp(output: &Path, package: &str, suffix: &str) -> Option<SystemTime> {
    let file = format!(".fingerprint/{package}{suffix}/invoked.timestamp");
    modified(&output.parent()?.join(file))
}

pub(super) fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}
