//! The features of path dependencies, as far as the manifests decide them.
//!
//! The compiler is told only the features of the package that it compiles. From those, this follows
//! the manifests as cargo does.

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use super::{Extern, Package, Project};

/// Pairs of a package's folder and something enabled in it: `feature`, `dep:key` or `key/feature`.
pub(super) type Enabled = HashSet<(PathBuf, String)>;

/// A pseudo-feature that is enabled for every package that is built at all.
const BUILT: &str = "";

impl Project {
    /// Whether a feature is on. Tests and examples add what `dev-dependencies` ask for.
    pub(crate) fn feature(&mut self, package: &Package, name: &str) -> &'static str {
        if self.features.is_none() {
            self.features = Some([false, true].map(|with_tests| self.enabled(with_tests)));
        }
        let key = (package.folder.clone(), name.to_owned());
        match self.features.iter().flatten().position(|enabled| enabled.contains(&key)) {
            Some(0) => "on",
            Some(_) => "on in tests",
            None => "off",
        }
    }

    fn enabled(&mut self, with_tests: bool) -> Enabled {
        let mut enabled = Enabled::new();
        let Some(current) = self.package.clone() else {
            return enabled;
        };
        let own = self.compilation.features.iter().cloned().chain([BUILT.to_owned()]);
        let mut pending: Vec<_> = own.map(|name| (current.clone(), name)).collect();
        while let Some((package, name)) = pending.pop() {
            if enabled.insert((package.folder.clone(), name.clone())) {
                let with_tests = with_tests && Rc::ptr_eq(&package, &current);
                pending.extend(self.implied(&package, &name, with_tests));
            }
        }
        enabled
    }

    fn implied(
        &mut self,
        package: &Rc<Package>,
        name: &str,
        with_tests: bool,
    ) -> Vec<(Rc<Package>, String)> {
        if let Some(listed) = package.features.get(name) {
            return listed.iter().map(|name| (package.clone(), name.clone())).collect();
        }
        let (key, feature) = name.split_once('/').map_or((name, None), |(k, f)| (k, Some(f)));
        let is_weak = key.ends_with('?');
        let key = key.trim_start_matches("dep:").trim_end_matches('?');
        let mut implied = Vec::new();
        for (index, dependency) in package.dependencies.iter().enumerate() {
            let applies = dependency.table == "dependencies"
                || with_tests && dependency.table.starts_with("dev");
            let is_meant = if name == BUILT { !dependency.optional } else { dependency.key == key };
            if applies
                && is_meant
                && let Extern::Local(target) = self.locate(package, index)
            {
                let mut names = Vec::from_iter(feature.map(str::to_owned));
                if !is_weak {
                    names.extend(dependency.features.iter().cloned().chain([BUILT.to_owned()]));
                    // An optional dependency is a feature of its own name.
                    implied.extend(feature.map(|_| (package.clone(), key.to_owned())));
                }
                implied.extend(names.into_iter().map(|name| (target.clone(), name)));
            }
        }
        implied
    }
}
