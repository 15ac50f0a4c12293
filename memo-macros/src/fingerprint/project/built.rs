//! Corrects what the manifests say of a dependency by what the compiler was given.
//!
//! Cargo has many ways to pick a source: `[patch]` on the command line, `[replace]`, `paths`, a lock
//! file that it ignores. None of them is imitated here. The artifact names its root file.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::artifact::Artifact;
use super::manifest::Dependency;
use super::{Extern, ForeignCrate, NEUTRAL_CRATES, Package, Project, normalize};

/// Where an artifact was built from.
struct Origin {
    artifact: Rc<Artifact>,
    package: String,
    /// With the start of the commit, if it comes from git.
    version: String,
    /// The package, if it is in a folder that may be edited.
    editable: Option<Rc<Package>>,
    folder: PathBuf,
}

impl Project {
    /// The crate that was built for a dependency which the manifests take for `listed`.
    pub(super) fn find_built(
        &mut self,
        owner: &Package,
        dependency: &Dependency,
        listed: Extern,
    ) -> Extern {
        let (package, key) = (&dependency.package, dependency.key.replace('-', "_"));
        let (mut origins, mut unknown) = (Vec::new(), Vec::new());
        for artifact in self.candidates(owner, dependency, &listed) {
            match self.origin(&artifact) {
                Some(origin) => origins.extend((origin.package == *package).then_some(origin)),
                None => unknown.extend((artifact.library == key).then_some(artifact)),
            }
        }
        let is_listed = |origin: &Origin| match &listed {
            Extern::Local(local) => {
                local.folder.canonicalize().ok() == origin.folder.canonicalize().ok()
            }
            Extern::Foreign(foreign) => origin.editable.is_none() && origin.has_version(foreign),
        };
        // An indirect dependency may be linked in several versions.
        let has_listed = origins.iter().any(is_listed);
        origins.retain(|origin| !has_listed || is_listed(origin));
        self.linked.add(package, origins.iter().map(|origin| origin.artifact.clone()));
        if origins.is_empty() && !unknown.is_empty() {
            self.linked.add(package, unknown);
            if matches!(listed, Extern::Foreign(_)) {
                self.linked.mark_unread(package);
            }
        }
        if has_listed || origins.is_empty() {
            return listed;
        }
        if let Some(local) = origins.iter().find_map(|origin| origin.editable.clone()) {
            return Extern::Local(local);
        }
        let mut versions: Vec<_> = origins.into_iter().map(|origin| origin.version).collect();
        versions.sort();
        let version = Some(versions.join(", "));
        Extern::Foreign(Rc::new(ForeignCrate { package: package.clone(), version }))
    }

    /// The crates that the compiler was given and that no manifest accounts for, given the names in
    /// `known`.
    pub(super) fn unlisted(&mut self, known: &[(String, Extern)]) -> Vec<(String, Extern)> {
        let mut unlisted = Vec::new();
        for (name, artifact) in self.linked.direct.clone() {
            if let Some(own) = self.package.as_ref().filter(|own| own.library_name == name) {
                self.linked.add(&own.name, artifact);
                continue;
            }
            let is_claimed = artifact.as_ref().is_some_and(|artifact| self.linked.has(artifact));
            if is_claimed || name == "proc_macro" || known.iter().any(|(known, _)| *known == name) {
                continue;
            }
            let library = artifact.as_ref().map_or(&name, |artifact| &artifact.library);
            let spelled = if library == "memo" { "memo_core" } else { library };
            let neutral = NEUTRAL_CRATES.iter().find(|each| each.replace('-', "_") == spelled);
            let krate = match neutral {
                Some(package) => ForeignCrate { package: (*package).to_owned(), version: None },
                None => {
                    self.linked.add(&name, artifact);
                    self.linked.mark_unread(&name);
                    ForeignCrate { package: name.clone(), version: Some("unknown".to_owned()) }
                }
            };
            unlisted.push((name, Extern::Foreign(Rc::new(krate))));
        }
        unlisted
    }

    /// The artifacts that may be the dependency's, judging by their names.
    fn candidates(
        &self,
        owner: &Package,
        dependency: &Dependency,
        listed: &Extern,
    ) -> Vec<Rc<Artifact>> {
        let is_key = |each: &Dependency, name: &str| each.key.replace('-', "_") == name;
        if self.is_current(owner) {
            // A library that is named unlike its package stands under no key.
            let direct = self.linked.direct.iter().filter(|(name, _)| {
                is_key(dependency, name)
                    || !dependency.renamed && !owner.dependencies.iter().any(|d| is_key(d, name))
            });
            return direct.filter_map(|(_, artifact)| artifact.clone()).collect();
        }
        let package = dependency.package.replace(['-', '_'], "");
        self.linked.indirect(|library| match listed {
            Extern::Local(local) if local.library_name == library => true,
            _ => package.contains(&library.replace('_', "")),
        })
    }

    fn origin(&mut self, artifact: &Rc<Artifact>) -> Option<Origin> {
        let listed = artifact.root_file()?;
        // Cargo runs the compiler in the workspace's folder for the packages in it.
        let mut bases = Vec::from_iter(self.lock_folder.clone());
        bases.extend(self.package.as_ref().map(|package| package.workspace.clone()));
        bases.extend(self.compilation.variable("PWD").map(PathBuf::from));
        bases.push(PathBuf::new());
        let roots = bases.iter().map(|base| normalize(&base.join(&listed)));
        roots.filter(|root| root.is_file()).find_map(|root| self.origin_at(artifact, &root))
    }

    fn origin_at(&mut self, artifact: &Rc<Artifact>, root: &Path) -> Option<Origin> {
        let folder = root.ancestors().find(|folder| folder.join("Cargo.toml").is_file())?;
        let origin = |package: &str, version: String, editable| {
            let (artifact, folder) = (artifact.clone(), folder.to_owned());
            Some(Origin { artifact, package: package.to_owned(), version, editable, folder })
        };
        if let Some((package, version)) = download(folder, "registry/src").and_then(split_version) {
            return origin(package, version.to_owned(), None);
        }
        let package = self.package_in(folder).filter(|own| own.library_name == artifact.library)?;
        let version = package.field("version").unwrap_or("0.0.0");
        if let Some(commit) = download(folder, "git/checkouts") {
            return origin(&package.name, format!("{version} at {commit}"), None);
        }
        // Cargo never rebuilds a vendored package, unless it is also named by its path.
        let is_vendored = folder.join(".cargo-checksum.json").is_file()
            && !self.lockfile.has_path_package(&package.name);
        origin(&package.name, version.to_owned(), (!is_vendored).then(|| package.clone()))
    }
}

impl Origin {
    fn has_version(&self, listed: &ForeignCrate) -> bool {
        listed.version.iter().flat_map(|versions| versions.split(", ")).any(|version| {
            version.strip_prefix(&self.version).is_some_and(|rest| {
                rest.is_empty() || rest.starts_with(" at ") || self.version.contains(" at ")
            })
        })
    }
}

/// If `folder` is among cargo's downloads, the `NAME` in `KIND/SOURCE/NAME/…`.
fn download<'a>(folder: &'a Path, kind: &str) -> Option<&'a str> {
    let is_download = |each: &&Path| each.ancestors().nth(2).is_some_and(|up| up.ends_with(kind));
    folder
        .ancestors()
        .find(|each| is_download(each) && each.join(".cargo-ok").exists())?
        .file_name()?
        .to_str()
}

/// Splits `md-5-0.10.6`. A package's name has no dot.
fn split_version(folder: &str) -> Option<(&str, &str)> {
    let dash = folder[..folder.find('.')?].rfind('-')?;
    Some((&folder[..dash], &folder[dash + 1..]))
}
