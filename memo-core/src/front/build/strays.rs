//! Finds files that a stored build knew nothing of, in places where it might have removed or used
//! them. An entry cannot say what its build does to those, so a folder that has one must build.

use std::{collections::BTreeSet, path::Path};

use super::{BuildKey, listing::Listing, manifest::Manifest};

/// The folders that hold restored paths and no source. A build may clear these before it writes.
pub(super) struct OutputFolders<'a>(BTreeSet<&'a Path>);

impl<'a> OutputFolders<'a> {
    pub(super) fn of(key: &BuildKey, manifest: &'a Manifest) -> Self {
        let parents = manifest.artifacts().filter_map(Path::parent);
        let mut folders = with_ancestors(parents.chain(manifest.folders.iter().map(|it| &**it)));
        folders.retain(|folder| !key.listing.files_below(folder).any(|path| key.counts(path)));
        Self(folders)
    }

    pub(super) fn contains(&self, folder: &Path) -> bool {
        self.0.contains(folder)
    }

    /// Whether the path is at any depth below one of the folders.
    pub(super) fn hold(&self, path: &Path) -> bool {
        path.ancestors().skip(1).any(|folder| self.contains(folder))
    }
}

/// The paths, and the folders that lead to them from the build folder.
pub(super) fn with_ancestors<'a>(paths: impl Iterator<Item = &'a Path>) -> BTreeSet<&'a Path> {
    paths.flat_map(Path::ancestors).filter(|path| *path != Path::new("")).collect()
}

/// What `listing` has and the manifest does not mention: artifacts anywhere, and anything at all
/// in an output folder.
pub(super) fn find<'a>(key: &BuildKey, manifest: &Manifest, listing: &'a Listing) -> Vec<&'a Path> {
    let (filters, outputs) = (&key.recipe.filters, OutputFolders::of(key, manifest));
    let known = with_ancestors(manifest.mentioned());
    let files = listing.distinct_files().map(|(path, _)| path).filter(|path| {
        !known.contains(path)
            && !key.counts(path)
            && (outputs.hold(path)
                || (filters.is_artifact(path) && !filters.is_document(key.folder(), path)))
    });
    let folders = listing.folders.keys().map(|path| &**path).filter(|path| {
        // The default filter selects every name without an extension, so it says nothing here.
        let is_selected = || !filters.artifacts.keeps_defaults() && filters.is_artifact(path);
        !known.contains(path)
            && (outputs.hold(path) || (is_selected() && listing.files_below(path).next().is_none()))
    });
    files.chain(folders).collect()
}
