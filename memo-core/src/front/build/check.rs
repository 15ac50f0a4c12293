//! Decides whether restoring an entry would leave a folder as its build would.
//!
//! It writes nothing and trusts nothing: anyone who shares the cache may have made the manifest.

use std::{
    collections::BTreeSet,
    fs,
    io::ErrorKind,
    path::{Component, Path, PathBuf},
};

use super::{
    BuildKey, link,
    listing::{Listing, Stamp, is_off_limits},
    manifest::{Manifest, Member, PERMISSIONS, default_mode},
    strays,
};
use crate::{Error, platform};

const NOT_AS_FOUND: &str = "is missing or differs, and the stored build found it in place";

/// The error says why the build must run.
pub(super) fn restorable(key: &BuildKey, manifest: &Manifest) -> Result<(), Error> {
    // A fresh mtime would hide from `make` an edit that was made during a wait.
    key.check_unchanged()?;
    if key.flags.depfiles && manifest.depfiles.is_none() {
        return Err(Error::new("the entry was stored without its dependency files"));
    }
    if manifest.umask.is_some_and(|umask| umask != platform::umask()) {
        return Err(Error::new("the stored build ran under another umask"));
    }
    check_destinations(key, manifest)?;
    check_filters(key, manifest)?;
    check_required(key.folder(), manifest)?;
    check_modes(key.folder(), manifest)?;
    // The key's own listing may be from before a long wait.
    check_leftovers(key, manifest, &key.list()?)
}

fn ensure(holds: bool, path: &Path, otherwise: &str) -> Result<(), Error> {
    holds.then_some(()).ok_or_else(|| Error::new(format_args!("`{}` {otherwise}", path.display())))
}

fn is_inside(path: &Path) -> bool {
    path.file_name().is_some() && path.components().all(|it| matches!(it, Component::Normal(_)))
}

fn is_in_place(folder: &Path, member: &Member) -> bool {
    let is_alike = |metadata: fs::Metadata| {
        let read = || Member::read(folder, &member.path, Stamp::of(&metadata));
        metadata.is_file() && metadata.len() == member.size && read().as_ref() == Ok(member)
    };
    is_inside(&member.path) && folder.join(&*member.path).metadata().is_ok_and(is_alike)
}

/// Checks that memo may write each path that the manifest would have it write.
fn check_destinations(key: &BuildKey, manifest: &Manifest) -> Result<(), Error> {
    let (folder, filters) = (key.folder(), &key.recipe.filters);
    ensure(manifest.artifacts().next().is_some(), folder, "would get no artifact")?;
    let written = BTreeSet::from_iter(manifest.written());
    ensure(written.len() == manifest.written().count(), folder, "would get a file twice")?;
    let files = written.iter().map(|path| (*path, false));
    for (path, is_folder) in files.chain(manifest.folders.iter().map(|path| (&**path, true))) {
        let mut folders = path.ancestors().skip(usize::from(!is_folder));
        let is_nested = folders.any(|above| written.contains(above));
        ensure(is_inside(path) && !is_nested, path, "is no place in the build folder")?;
        ensure(!key.counts(path), path, "is no artifact here")?;
        check_way(folder, path, is_folder)?;
    }
    for path in manifest.artifacts() {
        ensure(filters.is_artifact(path), path, "is no artifact here")?;
        if filters.is_document(folder, path) {
            let is_same = |it: &Member| &*it.path == path && is_in_place(folder, it);
            ensure(manifest.files.iter().any(is_same), path, "would be overwritten")?;
        }
    }
    for depfile in manifest.depfiles.iter().flatten() {
        if let Err(why) = depfile.text_for(folder, &written) {
            ensure(false, &depfile.path, why)?;
        }
    }
    manifest.links.iter().try_for_each(|link| {
        ensure(link::stays_inside(&link.path, &link.target), &link.path, "leaves the build folder")
    })
}

/// A rename replaces a symlink at the end of a path, but would follow one on the way there.
fn check_way(folder: &Path, path: &Path, is_folder: bool) -> Result<(), Error> {
    let mut step = PathBuf::new();
    for part in path {
        step.push(part);
        let absolute = folder.join(&step);
        ensure(!is_off_limits(&absolute), &step, "is never written to")?;
        match absolute.symlink_metadata() {
            Ok(it) if step == path && !is_folder => {
                ensure(it.is_file() || it.is_symlink(), &step, "is no file")?;
            }
            Ok(it) => ensure(it.is_dir(), &step, "is a symlink or a file, not a folder")?,
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(Error::io("read", &absolute, &error)),
        }
    }
    Ok(())
}

/// Checks that this caller's predicates reject what the stored build's did.
fn check_filters(key: &BuildKey, manifest: &Manifest) -> Result<(), Error> {
    let filters = &key.recipe.filters;
    for path in &manifest.not_sources {
        ensure(!filters.is_source(path), path, "was no source for the stored build")?;
    }
    manifest.not_artifacts.iter().try_for_each(|path| {
        ensure(!filters.is_artifact(path), path, "was no artifact for the stored build")
    })
}

fn check_required(folder: &Path, manifest: &Manifest) -> Result<(), Error> {
    for link in &manifest.requires_links {
        ensure(link::read(folder, &link.path).as_ref() == Some(link), &link.path, NOT_AS_FOUND)?;
    }
    for path in &manifest.requires_folders {
        ensure(is_inside(path) && folder.join(&**path).is_dir(), path, NOT_AS_FOUND)?;
    }
    let mut members = manifest.requires.iter();
    members.try_for_each(|member| ensure(is_in_place(folder, member), &member.path, NOT_AS_FOUND))
}

/// A restore sets the mode only of what it creates. Everything else must have its mode already.
fn check_modes(folder: &Path, manifest: &Manifest) -> Result<(), Error> {
    let why = "does not have the mode that the stored build left";
    let mode_here = |path: &Path| {
        let metadata = folder.join(path).metadata().ok().filter(|_| is_inside(path))?;
        Some(platform::mode(&metadata) & PERMISSIONS)
    };
    let (mut modes, umask) = (manifest.modes(), platform::umask());
    for file in &manifest.files {
        modes.remove(&*file.path);
    }
    for path in &manifest.folders {
        let expected = modes.remove(&**path).unwrap_or(default_mode(true, umask));
        ensure(mode_here(path).is_none_or(|mode| mode == expected), path, why)?;
    }
    modes.into_iter().try_for_each(|(path, mode)| ensure(mode_here(path) == Some(mode), path, why))
}

/// Checks that the folder holds nothing that the build would, or might, remove or rewrite.
fn check_leftovers(key: &BuildKey, manifest: &Manifest, listing: &Listing) -> Result<(), Error> {
    for path in &manifest.removed {
        let is_here = listing.files.contains_key(&**path) || listing.folders.contains_key(&**path);
        ensure(!is_here, path, "is here, and the stored build removed it")?;
    }
    // A stamp file or a tool's own cache from another build would misdescribe the restored files.
    for member in &manifest.byproducts {
        let stamp = listing.files.get(&*member.path).and_then(|node| node.file());
        // An empty file may be where the shell redirects this very build's output.
        let is_harmless = stamp.is_none_or(|it| it.len == 0) || is_in_place(key.folder(), member);
        ensure(is_harmless, &member.path, "is no artifact, and the stored build wrote another")?;
    }
    strays::find(key, manifest, listing).into_iter().try_for_each(|path| {
        ensure(false, path, "is here, and the stored build might have used or removed it")
    })
}
