//! Compares the folder before and after a build, to find what the build made and what it may have
//! relied on besides its sources.

use std::{collections::BTreeSet, fs, path::Path};

use super::{
    BuildKey,
    archive::Archive,
    depfile, filter, link,
    listing::{Listing, Node, Route, Stamp, Target},
    manifest::{COMMON_UMASK, Link, Manifest, Member, Name, PERMISSIONS, default_mode},
    strays::{self, OutputFolders, with_ancestors},
};
use crate::{Error, platform};

/// Why a build that succeeded is not stored.
pub(super) enum NotStored {
    /// It found its artifacts in place, and wrote none.
    UpToDate,
    Sources(Error),
    Artifacts(Error),
}

fn unrestorable(path: &Path, why: &str) -> NotStored {
    NotStored::Artifacts(Error::new(format_args!("the artifact `{}` {why}", path.display())))
}

/// The artifacts that were written since `before`: all of them, or else none.
///
/// A library or program that the build left alone may be stale, an input, or a part of the result
/// that `make` found up to date. Nothing tells which, so it is not stored but *required*: the
/// entry serves only the folders that have the same file.
pub(super) fn archive(key: &BuildKey, before: &Listing) -> Result<Archive, NotStored> {
    let after = key.list().map_err(NotStored::Artifacts)?;
    key.check_unchanged().map_err(NotStored::Sources)?;
    let (manifest, umask) = (Manifest::default(), platform::umask());
    let mut changes = Changes { key, before, after: &after, umask, manifest };
    let stamps = changes.add_written_files()?;
    if changes.manifest.artifacts().next().is_none() {
        return Err(changes.why_nothing_was_written());
    }
    let kept = changes.add_untouched_files()?;
    changes.add_folders()?;
    changes.add_conditions();
    changes.check_link_targets()?;
    Ok(Archive::of_folder(key.folder(), changes.manifest, stamps, &kept))
}

/// Two listings, and the manifest that is being made of their differences.
struct Changes<'a> {
    key: &'a BuildKey,
    before: &'a Listing,
    after: &'a Listing,
    umask: u32,
    manifest: Manifest,
}

impl<'a> Changes<'a> {
    /// The files and symlinks that are not in the key, and that the build wrote or did not write.
    fn files(&self, written: bool) -> impl Iterator<Item = (&'a Path, &'a Node)> + use<'a> {
        let Self { key, before, after, .. } = *self;
        after.distinct_files().filter(move |(path, node)| {
            !key.counts(path) && node.is_written_since(before.files.get(*path)) == written
        })
    }

    fn member(&self, path: &Path, stamp: Stamp) -> Result<Member, NotStored> {
        Member::read(self.key.folder(), path, stamp).map_err(NotStored::Artifacts)
    }

    /// Returns a stamp for each of the manifest's `files`.
    fn add_written_files(&mut self) -> Result<Vec<Stamp>, NotStored> {
        let (folder, filters) = (self.key.folder(), &self.key.recipe.filters);
        let (mut stamps, mut depfiles) = (Vec::new(), Vec::new());
        let mut finder = depfile::Finder::new(self.after);
        for (path, node) in self.files(true) {
            let is_artifact = filters.is_artifact(path);
            let plain = node.file().filter(|_| node.link.is_none() && node.route == Route::Direct);
            if let Some(depfile) = plain.and_then(|_| finder.read(path))
                && (!is_artifact || depfile.names_the_folder())
            {
                depfiles.push(depfile);
            } else if !is_artifact {
                if let Some(stamp) = plain.filter(|_| !filter::is_harmless_if_stale(path)) {
                    let member = self.member(path, stamp)?;
                    // It cannot be restored, and `make` would miss edits without it.
                    if self.key.flags.depfiles && depfile::is_unreadable(folder, path) {
                        self.manifest.requires.push(member);
                    } else {
                        self.manifest.byproducts.push(member);
                    }
                }
            } else if node.route == Route::Outside {
                return Err(unrestorable(path, "is behind a symlink that leaves the build folder"));
            } else if node.link.is_some() {
                let leaves = || unrestorable(path, "is a symlink that leaves the build folder");
                self.manifest.links.push(link::read(folder, path).ok_or_else(leaves)?);
            } else {
                let stamp =
                    plain.ok_or_else(|| unrestorable(path, "is a pipe, socket or device"))?;
                if stamp.mode & !PERMISSIONS != 0 {
                    return Err(unrestorable(path, "has the setuid or setgid bit"));
                }
                if stamp.mode != default_mode(stamp.is_executable, self.umask) {
                    self.manifest.set_mode(path, stamp.mode);
                }
                self.manifest.files.push(self.member(path, stamp)?);
                stamps.push(stamp);
            }
        }
        let is_of_interest = self.key.flags.depfiles || !depfiles.is_empty();
        self.manifest.depfiles = is_of_interest.then_some(depfiles);
        Ok(stamps)
    }

    fn is_artifact(&self, path: &Path) -> bool {
        let filters = &self.key.recipe.filters;
        filters.is_artifact(path) && !filters.is_document(self.key.folder(), path)
    }

    fn why_nothing_was_written(&self) -> NotStored {
        if self.files(false).any(|(path, node)| node.file().is_some() && self.is_artifact(path)) {
            return NotStored::UpToDate;
        }
        NotStored::Artifacts(Error::new("it wrote no file that counts as an artifact"))
    }

    /// Requires those that the build may have used. Returns the artifacts among them.
    fn add_untouched_files(&mut self) -> Result<Vec<Member>, NotStored> {
        let (named, mut kept) = (self.key.named_paths(), Vec::new());
        for (path, node) in self.files(false) {
            let is_artifact = self.is_artifact(path);
            match node.target {
                Target::File(stamp)
                    if is_artifact || filter::is_compiled(path) || named.contains(path) =>
                {
                    let member = self.member(path, stamp)?;
                    kept.extend(is_artifact.then(|| member.clone()));
                    self.manifest.requires.push(member);
                }
                Target::Folder | Target::Nothing if is_artifact => {
                    self.manifest.requires_links.extend(link::read(self.key.folder(), path));
                }
                _ => {}
            }
        }
        Ok(kept)
    }

    /// A new folder is restored if it is empty or leads to something that is restored. One with
    /// only by-products in it is not, since `make` might take it for a finished target.
    fn add_folders(&mut self) -> Result<(), NotStored> {
        let Self { key, before, after, umask, .. } = *self;
        let is_new = |path: &Path| before.folders.get(path) != after.folders.get(path);
        let is_empty = |path: &&Path| after.files_below(path).next().is_none();
        let empty = BTreeSet::from_iter(after.folders.keys().map(|it| &**it).filter(is_empty));
        let new_and_empty = empty.iter().copied().filter(|path| is_new(path));
        let needed = with_ancestors(self.manifest.written().chain(new_and_empty));
        let made = after.folders.keys().filter(|path| is_new(path) && needed.contains(&***path));
        let made = BTreeSet::from_iter(made.map(|path| &**path));
        self.manifest.folders = made.iter().copied().map(Name::from).collect();

        let outputs = OutputFolders::of(key, &self.manifest);
        let (mut required, mut modes) = (Vec::new(), Vec::new());
        for (path, stamp) in &after.folders {
            let is_made = made.contains(&**path);
            if is_made && stamp.mode & !PERMISSIONS & !inherited_bits(key.folder(), path) != 0 {
                return Err(unrestorable(path, "has the setuid or setgid bit"));
            }
            let is_required = !is_made
                && empty.contains(&**path)
                && (outputs.hold(path) || key.recipe.filters.is_artifact(path));
            required.extend(is_required.then(|| Name(path.clone())));
            let is_unusual = stamp.mode & PERMISSIONS != default_mode(true, umask);
            let is_changed = before.folders.get(path).is_some_and(|old| old.mode != stamp.mode);
            if (is_unusual && (is_made || is_required || outputs.contains(path)))
                || (is_changed && !is_made)
            {
                modes.push((path, stamp.mode));
            }
        }
        self.manifest.requires_folders = required;
        modes.into_iter().for_each(|(path, mode)| self.manifest.set_mode(path, mode));
        Ok(())
    }

    /// Records the build's other effects, which a restore does not repeat but must check.
    fn add_conditions(&mut self) {
        let Self { key, before, after, umask, ref mut manifest } = *self;
        let filters = &key.recipe.filters;
        for (path, node) in after.distinct_files() {
            let earlier = before.files.get(path);
            let modes =
                earlier.and_then(Node::file).zip(node.file()).map(|(a, b)| [a.mode, b.mode]);
            if let Some([old, new]) = modes.filter(|_| !node.is_written_since(earlier))
                && old != new
            {
                manifest.set_mode(path, new);
            }
            if filters.sources.is_predicate() && modes.is_some() && !key.counts(path) {
                manifest.not_sources.push(path.into());
            }
            if filters.artifacts.is_predicate() && !filters.is_artifact(path) && !key.counts(path) {
                manifest.not_artifacts.push(path.into());
            }
        }
        let files = before.distinct_files().map(|(path, _)| path);
        let earlier = files.chain(before.folders.keys().map(|path| &**path));
        let is_gone = |path: &&Path| {
            !after.files.contains_key(*path)
                && !key.counts(path)
                && key.folder().join(path).symlink_metadata().is_err()
        };
        manifest.removed = earlier.filter(is_gone).map(Name::from).collect();
        manifest.umask = (umask & !COMMON_UMASK != 0).then_some(umask);
        manifest.tolerates =
            strays::find(key, manifest, after).into_iter().map(Name::from).collect();
    }

    /// Fails if a restored symlink would dangle.
    fn check_link_targets(&self) -> Result<(), NotStored> {
        let Self { key, before, manifest, .. } = self;
        if manifest.links.is_empty() {
            return Ok(());
        }
        let required = manifest.requires.iter().map(|member| &*member.path);
        let folders = manifest.folders.iter().chain(&manifest.requires_folders).map(|it| &**it);
        let sources = before.files.keys().map(|path| &**path).filter(|path| key.counts(path));
        let provided = manifest.written().chain(required).chain(folders).chain(sources);
        let provided = BTreeSet::from_iter(provided.flat_map(Path::ancestors));
        for Link { path, target } in &manifest.links {
            let target = link::joined(path, target);
            if !provided.contains(&*target) {
                let why = format!("is a symlink to `{}`, which is no artifact", target.display());
                return Err(unrestorable(path, &why));
            }
        }
        Ok(())
    }
}

/// The mode bits that a new folder takes from its parent, such as setgid.
fn inherited_bits(folder: &Path, path: &Path) -> u32 {
    fs::metadata(folder.join(path).join("..")).map_or(0, |parent| platform::mode(&parent))
}
