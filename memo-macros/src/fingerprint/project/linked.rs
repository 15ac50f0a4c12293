//! The artifacts that this build links, by package.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::SystemTime;

use super::Compilation;
use super::artifact::Artifact;
use crate::fingerprint::digest::digest;

#[derive(Default)]
pub(crate) struct Linked {
    /// The direct dependencies, each under the name that the code uses. One that the compiler is
    /// to search for has no artifact.
    pub(super) direct: Vec<(String, Option<Rc<Artifact>>)>,
    /// The folders of compiled dependencies.
    folders: Vec<PathBuf>,
    /// Every artifact in those folders, and the metadata that says which of them are in use.
    candidates: OnceCell<(Vec<Rc<Artifact>>, String)>,
    is_pipelined: bool,
    by_package: BTreeMap<String, Vec<Rc<Artifact>>>,
    /// The crates whose sources were not found, each with the digest of its artifacts.
    unread: BTreeMap<String, OnceCell<Option<String>>>,
}

impl Linked {
    pub(super) fn of(compilation: &Compilation) -> Self {
        let direct = compilation.named_externs.iter().map(|(name, file)| {
            (name.clone(), file.as_deref().and_then(Artifact::at).map(Rc::new))
        });
        Self {
            direct: direct.collect(),
            folders: compilation.libraries.clone(),
            is_pipelined: compilation.is_pipelined,
            ..Self::default()
        }
    }

    /// The artifacts that the direct dependencies use, of the libraries for which `is_wanted` holds.
    pub(super) fn indirect(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Rc<Artifact>> {
        let (all, metadata) = self.candidates.get_or_init(|| {
            let files = self.folders.iter().flat_map(fs::read_dir).flatten().flatten();
            let lists = files.map(|entry| entry.path());
            let lists = lists.filter(|file| file.extension().is_some_and(|each| each == "d"));
            let direct = self.direct.iter().filter_map(|(_, artifact)| artifact.as_ref());
            (
                lists.filter_map(|file| Artifact::at(&file).map(Rc::new)).collect(),
                direct.map(|artifact| artifact.metadata_head()).collect(),
            )
        });
        let wanted = all.iter().filter(|artifact| is_wanted(&artifact.library));
        wanted.filter(|artifact| metadata.contains(&artifact.suffix)).cloned().collect()
    }

    pub(super) fn add(&mut self, package: &str, artifacts: impl IntoIterator<Item = Rc<Artifact>>) {
        self.by_package.entry(package.to_owned()).or_default().extend(artifacts);
    }

    pub(super) fn has(&self, artifact: &Rc<Artifact>) -> bool {
        self.by_package.values().flatten().any(|known| Rc::ptr_eq(known, artifact))
    }

    pub(super) fn mark_unread(&mut self, package: &str) {
        self.unread.entry(package.to_owned()).or_default();
    }

    fn artifacts(&self, package: &str) -> &[Rc<Artifact>] {
        self.by_package.get(package).map_or(&[], Vec::as_slice)
    }

    /// False for a package that is optional and off, or for another target.
    pub(crate) fn is_built(&self, package: &str) -> bool {
        !self.artifacts(package).is_empty()
    }

    /// The features that a package was built with, if they are known.
    pub(crate) fn features(&self, package: &str) -> Option<BTreeSet<&str>> {
        let mut features = BTreeSet::new();
        for artifact in self.artifacts(package) {
            let own = artifact.features(package, self.is_pipelined)?;
            features.extend(own.iter().map(String::as_str));
        }
        self.is_built(package).then_some(features)
    }

    /// When the compiler was started on a package's library.
    pub(crate) fn started(&self, package: &str) -> Option<SystemTime> {
        self.artifacts(package).iter().filter_map(|artifact| artifact.started(package)).min()
    }

    /// None if the package's sources or version are known. Otherwise the digest of its compiled
    /// library, if that can be read.
    pub(crate) fn unread(&self, package: &str) -> Option<Option<&str>> {
        let of_artifacts = || {
            let files =
                self.artifacts(package).iter().map(|artifact| fs::read(&artifact.file).ok());
            let digests: BTreeSet<_> =
                files.map(|bytes| bytes.map(digest)).collect::<Option<_>>()?;
            (!digests.is_empty()).then(|| Vec::from_iter(digests).join(" "))
        };
        Some(self.unread.get(package)?.get_or_init(of_artifacts).as_deref())
    }
}
