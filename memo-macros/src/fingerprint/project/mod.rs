//! What cargo knows: the crate being compiled, its package, and where its dependencies are.

mod compilation;
mod features;
mod freshness;
mod lockfile;
mod manifest;
mod sources;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub(super) use self::compilation::Compilation;
pub(super) use self::freshness::BuildStart;
use self::lockfile::Lockfile;
use self::manifest::Dependency;
pub(super) use self::manifest::Package;
pub(super) use self::sources::{Sources, normalize};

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

pub(super) struct Project {
    pub(super) compilation: Compilation,
    pub(super) sources: Sources,
    /// The package being compiled; none without cargo.
    pub(super) package: Option<Rc<Package>>,
    lockfile: Lockfile,
    patches: Vec<Dependency>,
    /// The enabled features without and with `dev-dependencies`, computed on first use.
    features: Option<[features::Enabled; 2]>,
    packages: HashMap<PathBuf, Option<Rc<Package>>>,
}

impl Project {
    pub(super) fn open(compilation: Compilation) -> Self {
        let mut project = Self {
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
            project.patches = manifest::patches(&root, &mut project.sources);
            project.lockfile = lockfile;
        }
        project
    }

    /// The crates that a package's code can name, each under that name.
    pub(super) fn externs(&mut self, package: &Package) -> Vec<(String, Extern)> {
        let externs = package.dependencies.iter().map(|dependency| {
            let found = self.locate(package, dependency);
            let name = match &found {
                Extern::Local(local) if !dependency.renamed => local.library_name.clone(),
                _ if dependency.key == "memo-core" => "memo".to_owned(),
                _ => dependency.key.replace('-', "_"),
            };
            (name, found)
        });
        externs.collect()
    }

    fn locate(&mut self, owner: &Package, dependency: &Dependency) -> Extern {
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
            .or_insert_with_key(|folder| Package::read(folder, &mut self.sources).map(Rc::new))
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
