//! What counts beyond the code id, and the warnings for what cannot be counted.
//!
//! The id is a stored format, so whatever memo has come to see since is hashed beside it. The walk
//! is repeated on the crates as they were built, with the newer rules, and what then differs from
//! the id's items is the extra.

use std::collections::BTreeSet;
use std::path::Path;

use super::build::Build;
use super::digest::digest;
use super::locate::{MemoizedFunction, locate};
use super::program::{Extent, ItemId, Program};
use super::project::{Linked, build_script_end, has_later_change};
use super::reach::{Reached, reach};
use super::record::Fingerprint;

impl Fingerprint {
    pub(super) fn add_extra(&mut self, function: &MemoizedFunction, build: &mut Build) {
        let (program, linked) = build.built();
        let Some(located) = locate(program, function) else {
            return;
        };
        let reached = reach(program, &located, Extent::Extended);
        let mut full = Self::of_reached(program, &located, &reached, Extent::Extended);
        full.add_crates(program, &reached, linked, &function.name);
        for &id in &reached.items {
            full.add_outdated_inputs(program, id, linked);
        }
        for name in program.statics_set_elsewhere(located.function, &reached.items) {
            full.warnings.insert(format!(
                "`{}` reads the static `{name}`, which other code sets, so its stored results are returned whatever that holds; pass the value as an argument, or read it in `namespace = …`",
                function.name
            ));
        }
        full.items.retain(|name, value| self.items.get(name) != Some(value));
        self.extra = full.items;
        self.extra_conditions = &full.conditions - &self.conditions;
        self.warnings = full.warnings;
    }

    /// Counts how the crates that the reached code names were built.
    fn add_crates(
        &mut self,
        program: &mut Program,
        reached: &Reached,
        linked: &Linked,
        name: &str,
    ) {
        let mut packages = BTreeSet::new();
        for &id in &reached.items {
            let summary = program.summary_of(id, Extent::Extended);
            packages.extend(summary.crates.iter().cloned());
            for (package, feature) in &summary.features {
                if let Some(features) = linked.features(package) {
                    let state = if features.contains(&**feature) { "on" } else { "off" };
                    self.items.insert(format!("feature {feature} of {package}"), state.to_owned());
                }
            }
        }
        let mut unseen = program.crates_found_by_search();
        for package in packages {
            match (linked.unread(&package), linked.features(&package)) {
                (Some(Some(hash)), _) => {
                    self.items.insert(format!("crate {package}"), hash.to_owned());
                    self.warnings.insert(format!(
                        "`{name}` uses the crate `{package}`, whose sources memo cannot find, so any change to its compiled library recomputes; build with cargo, or give the function a `version`"
                    ));
                }
                (Some(None), _) => unseen.push(package),
                (None, Some(mut features)) => {
                    // This one only names other features.
                    features.remove("default");
                    let list = format!("[{}]", Vec::from_iter(features).join(", "));
                    self.items.insert(format!("features of {package}"), list);
                }
                (None, None) if linked.is_built(&package) => {
                    self.warnings.insert(format!(
                        "`{name}` uses the crate `{package}`, whose features memo cannot tell, so its stored results are returned after they change; clear its cache when they do"
                    ));
                }
                (None, None) => {}
            }
        }
        self.warnings.extend(unseen.into_iter().map(|package| format!(
            "`{name}` may use the crate `{package}`, which memo cannot find, so its stored results are returned after that crate changes; pass `--extern {package}=FILE` to the compiler"
        )));
    }

    /// Marks the inputs that changed after the macro or the build script that reads them last ran.
    /// Cargo may not know of them, and then the program has their old content under the new hash.
    fn add_outdated_inputs(&mut self, program: &mut Program, id: ItemId, linked: &Linked) {
        let (summary, krate) = (program.summary_of(id, Extent::Extended), program.item(id).krate);
        let Some(package) = program.package_name(krate) else {
            return;
        };
        let compiled = || (krate != Program::CURRENT).then(|| linked.started(package))?;
        let scripted = || match program.is_in_current_package(krate) {
            true => build_script_end(&program.project.compilation),
            false => compiled(),
        };
        let mut mark = |path: &Path, time| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let label = format!("{name}, changed after {package} was built");
            self.items.insert(label, digest(format!("{time:?}")));
        };
        for path in &summary.macro_inputs {
            if let Some(time) = compiled().filter(|&time| has_later_change(path, time, true)) {
                mark(path, time);
            }
        }
        // A script's strings also name folders such as `src`, where other files come and go.
        for path in &summary.script_inputs {
            if let Some(time) = scripted().filter(|&time| has_later_change(path, time, false)) {
                mark(path, time);
            }
        }
    }
}
