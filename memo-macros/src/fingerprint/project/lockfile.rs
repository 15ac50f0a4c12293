//! `Cargo.lock`: the exact version of each dependency.

use super::Package;
use super::manifest::{array, string};

#[derive(Default)]
pub(super) struct Lockfile {
    packages: Vec<LockedPackage>,
}

pub(super) struct LockedPackage {
    name: String,
    version: String,
    /// None for a package that is given by path.
    pub(super) source: Option<String>,
    /// Each is `name`, `name version` or `name version (source)`.
    dependencies: Vec<String>,
}

impl Lockfile {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let document = toml_span::parse(text).ok()?;
        let packages = array(&document, "/package").iter().filter_map(|package| {
            let dependencies = array(package, "/dependencies").iter().filter_map(|d| d.as_str());
            Some(LockedPackage {
                name: string(package, "/name")?,
                version: string(package, "/version")?,
                source: string(package, "/source"),
                dependencies: dependencies.map(str::to_owned).collect(),
            })
        });
        Some(Self { packages: packages.collect() })
    }

    pub(super) fn lists(&self, package: &Package) -> bool {
        self.entries(package).next().is_some()
    }

    pub(super) fn has_path_package(&self, name: &str) -> bool {
        self.packages.iter().any(|locked| locked.name == name && locked.source.is_none())
    }

    /// The versions of the package `name` that `owner` depends on.
    pub(super) fn dependency(&self, owner: &Package, name: &str) -> Vec<&LockedPackage> {
        let references: Vec<_> = self.entries(owner).flat_map(|own| &own.dependencies).collect();
        let is_referenced = |locked: &&LockedPackage| {
            references.iter().any(|reference| {
                let mut words = reference.split(' ');
                words.next() == Some(name) && words.next().is_none_or(|v| v == locked.version)
            })
        };
        self.packages.iter().filter(|locked| locked.name == name).filter(is_referenced).collect()
    }

    fn entries(&self, package: &Package) -> impl Iterator<Item = &LockedPackage> {
        let version = package.field("version").unwrap_or("0.0.0");
        self.packages.iter().filter(move |own| own.name == package.name && own.version == version)
    }
}

impl LockedPackage {
    /// The version, with the commit if it comes from git.
    pub(super) fn exact_version(&self) -> String {
        match self.source.as_deref().and_then(|source| source.rsplit_once('#')) {
            Some((_, commit)) => format!("{} at {commit}", self.version),
            None => self.version.clone(),
        }
    }
}
