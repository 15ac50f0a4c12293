//! What cargo knows: the crate being compiled, its package, and where its dependencies are.

mod artifact;
mod built;
mod compilation;
mod document;
mod features;
mod freshness;
mod linked;
mod lockfile;
mod manifest;
mod sources;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub(super) use self::compilation::Compilation;
pub(super) use self::freshness::{BuildStart, build_script_end, has_later_change};
pub(super) use self::linked::Linked;
use self::lockfile::Lockfile;
use self::manifest::Dependency;
pub(super) use self::manifest::Package;
pub(super) use self::sources::{Sources, is_hashed, normalize};

/// Crates that pass values along without affecting them, so that their versions do not count.
const NEUTRAL_CRATES: [&str; 13] = [
    "anyhow",
    "indicatif",
    "log",
    "memo-core",
    "memo-macros",
    "rayon",
    "rayon-core",
    "serde",
    "serde_core",
    "serde_derive",
    "thiserror",
    "tokio",
    "tracing",
];

/// A crate whose sources are not read.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct ForeignCrate {
    pub(super) package: String,
    /// None for the standard library and the neutral crates.
    pub(super) version: Option<String>,
}

#[derive(Clone)]
pub(super) enum Extern {
    Local(Rc<Package>),
    Foreign(Rc<ForeignCrate>),
}

/// Where a project's facts come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum View {
    /// The manifests and the lock file alone. Code ids are made in this view, so it must not change.
    Listed,
    /// Those, corrected by what the compiler was given.
    Built,
}

pub(super) struct Project {
    view: View,
    pub(super) compilation: Compilation,
    pub(super) sources: Sources,
    /// The package being compiled; none without cargo.
    pub(super) package: Option<Rc<Package>>,
    lockfile: Lockfile,
    lock_folder: Option<PathBuf>,
    patches: Vec<Dependency>,
    linked: Linked,
    /// The crate for each pair of a package's folder and a dependency's place in its list.
    located: HashMap<(PathBuf, usize), Extern>,
    /// The crates that the compiler was given and that no manifest lists, found on first use.
    unlisted: Option<Vec<(String, Extern)>>,
    /// The enabled features without and with `dev-dependencies`, computed on first use.
    features: Option<[features::Enabled; 2]>,
    packages: HashMap<PathBuf, Option<Rc<Package>>>,
}

impl Project {
    pub(super) fn open(compilation: Compilation, view: View) -> Self {
        let mut project = Self {
            view,
            linked: Linked::of(&compilation),
            located: HashMap::new(),
            unlisted: None,
            lock_folder: None,
            compilation,
            sources: Sources::default(),
            package: None,
            lockfile: Lockfile::default(),
            patches: Vec::new(),
            features: None,
            packages: HashMap::new(),
        };
        let folder = project.compilation.variable("CARGO_MANIFEST_DIR").map(PathBuf::from);
        project.package = folder.and_then(|folder| project.package_in(&folder));
        if let Some((root, lockfile)) = project.find_lockfile() {
            project.patches = manifest::patches(&root, &mut project.sources, view);
            project.lock_folder = Some(root);
            project.lockfile = lockfile;
        }
        project
    }

    /// The crates that a package's code can name, each under that name.
    pub(super) fn externs(&mut self, package: Option<&Package>) -> Vec<(String, Extern)> {
        let mut externs = Vec::new();
        for (owner, index) in
            package.iter().flat_map(|p| (0..p.dependencies.len()).map(move |i| (p, i)))
        {
            let (found, dependency) = (self.locate(owner, index), &owner.dependencies[index]);
            let name = match &found {
                Extern::Local(local) if !dependency.renamed => local.library_name.clone(),
                _ if dependency.key == "memo-core" => "memo".to_owned(),
                _ => dependency.key.replace('-', "_"),
            };
            externs.push((name, found));
        }
        if self.view == View::Built && package.is_none_or(|package| self.is_current(package)) {
            let unlisted = self.unlisted.take().unwrap_or_else(|| self.unlisted(&externs));
            externs.extend(self.unlisted.insert(unlisted).iter().cloned());
        }
        externs
    }

    /// Describes the project's own packages and what they depend on, to compare two views.
    pub(super) fn outline(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut packages = vec![self.package.clone()];
        let mut next = 0;
        while let Some(package) = packages.get(next).cloned() {
            lines.extend(package.iter().map(|own| format!("{:?} {:?}", own.folder, own.workspace)));
            for (name, found) in self.externs(package.as_deref()) {
                match found {
                    Extern::Foreign(foreign) => lines.push(format!("{name} {foreign:?}")),
                    Extern::Local(local) => {
                        lines.push(format!("{name} {:?}", local.folder));
                        if !packages.iter().flatten().any(|known| Rc::ptr_eq(known, &local)) {
                            packages.push(Some(local));
                        }
                    }
                }
            }
            next += 1;
        }
        lines
    }

    /// The artifacts of the dependencies. They are complete once `outline` has run.
    pub(super) fn take_linked(&mut self) -> Linked {
        std::mem::take(&mut self.linked)
    }

    fn is_current(&self, package: &Package) -> bool {
        self.package.as_ref().is_some_and(|current| current.folder == package.folder)
    }

    /// The crate behind the dependency at `index` in its owner's list.
    fn locate(&mut self, owner: &Package, index: usize) -> Extern {
        let (key, dependency) = ((owner.folder.clone(), index), &owner.dependencies[index]);
        if let Some(known) = self.located.get(&key) {
            return known.clone();
        }
        let found = match self.find_listed(owner, dependency) {
            Extern::Foreign(neutral) if neutral.version.is_none() => Extern::Foreign(neutral),
            listed if self.view == View::Built => self.find_built(owner, dependency, listed),
            listed => listed,
        };
        self.located.entry(key).or_insert(found).clone()
    }

    fn find_listed(&mut self, owner: &Package, dependency: &Dependency) -> Extern {
        let package = dependency.package.clone();
        // One of the project's own crates may have the name of a neutral crate.
        let is_own = dependency.path.is_some() && !package.starts_with("memo-");
        if NEUTRAL_CRATES.contains(&package.as_str()) && !is_own {
            return Extern::Foreign(Rc::new(ForeignCrate { package, version: None }));
        }
        let locked = self.lockfile.dependency(owner, &package);
        let is_patched = locked.iter().any(|locked| locked.source.is_none());
        let patch = self.patches.iter().find(|patch| is_patched && patch.package == package);
        let folder = dependency.path.clone().or_else(|| patch?.path.clone());
        let versions: Vec<_> = locked.iter().map(|locked| locked.exact_version()).collect();
        if let Some(local) = folder.and_then(|folder| self.package_in(&folder)) {
            return Extern::Local(local);
        }
        let version =
            if versions.is_empty() { dependency.requirement.clone() } else { versions.join(", ") };
        Extern::Foreign(Rc::new(ForeignCrate { package, version: Some(version) }))
    }

    fn package_in(&mut self, folder: &Path) -> Option<Rc<Package>> {
        let entry = self.packages.entry(normalize(folder));
        entry
            .or_insert_with_key(|folder| {
                Package::read(folder, &mut self.sources, self.view).map(Rc::new)
            })
            .clone()
    }

    /// The lock file of this build, and its folder.
    ///
    /// A package that is built as a dependency may carry a lock file that cargo ignores, so the
    /// places where the build was started come first.
    fn find_lockfile(&mut self) -> Option<(PathBuf, Lockfile)> {
        let package = self.package.clone()?;
        let mut starts = Vec::new();
        if self.compilation.variable("CARGO_PRIMARY_PACKAGE").is_none() {
            starts.extend(self.compilation.output.clone());
            starts.extend(self.compilation.variable("PWD").map(PathBuf::from));
        }
        starts.extend([package.workspace.clone(), package.folder.clone()]);
        starts.iter().flat_map(|start| start.ancestors()).find_map(|folder| {
            let lockfile = Lockfile::parse(&self.sources.text(&folder.join("Cargo.lock"))?)?;
            lockfile.lists(&package).then(|| (folder.to_owned(), lockfile))
        })
    }
}
