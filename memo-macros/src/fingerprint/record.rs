//! The fingerprint of one function: a value for each name, as the runtime records it.

use std::collections::{BTreeMap, BTreeSet};

use super::build::Build;
use super::digest::digest;
use super::locate::{Located, MemoizedFunction, locate};
use super::program::{BuildInput, Extent, Program};
use super::project::Compilation;
use super::reach::{Reached, reach};
use super::syntax::canonical::canonical;
use super::syntax::meanings::UsualNames;
use super::syntax::renames::renames;
use super::syntax::token::spell;
use super::syntax::variables::parameter_names;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Fingerprint {
    pub(super) items: BTreeMap<String, String>,
    /// For messages: the path of each item whose name leaves out its module.
    pub(super) paths: BTreeMap<String, String>,
    /// The `cfg` predicates whose values count.
    pub(super) conditions: BTreeSet<String>,
    /// What counts beyond `items`. It is kept out of the id, which must stay as it was released.
    pub(super) extra: BTreeMap<String, String>,
    /// The `cfg` predicates that count beyond `conditions`.
    pub(super) extra_conditions: BTreeSet<String>,
    /// For the function's first use: what may affect its result and cannot be hashed.
    pub(super) warnings: BTreeSet<String>,
    /// Why only the function itself was hashed, if so.
    pub(super) partial: Option<String>,
}

impl Fingerprint {
    pub(super) fn of(function: &MemoizedFunction, compilation: &Compilation) -> Self {
        let of_build = |build: &mut Build| {
            let Some(located) = locate(&mut build.listed, function) else {
                return Self::alone(function, "it was not found in the crate's source files");
            };
            let reached = reach(&mut build.listed, &located, Extent::Hashed);
            let mut fingerprint =
                Self::of_reached(&mut build.listed, &located, &reached, Extent::Hashed);
            fingerprint.add_extra(function, build);
            fingerprint
        };
        Build::with(function, compilation, true, of_build).unwrap_or_else(|| {
            Self::alone(function, "the compiler did not say which file it is in")
        })
    }

    pub(super) fn of_reached(
        program: &mut Program,
        located: &Located,
        reached: &Reached,
        extent: Extent,
    ) -> Self {
        let mut values: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        let mut conditions = BTreeSet::new();
        let mut files = Vec::new();
        let short = program.short_labels(&reached.items);
        for &id in &reached.items {
            let (krate, summary) = (program.item(id).krate, program.summary_of(id, extent));
            files.extend(summary.files.iter().map(|file| (krate, file.as_path().into())));
            let mut hash = summary.digest.clone();
            let portable = &summary.portable;
            let by_path = portable.iter().filter(|(_, target)| !short.contains_key(target));
            let by_path: BTreeSet<_> = by_path
                .map(|(name, target)| format!(" {name} = {}", program.item(*target).label))
                .collect();
            if !by_path.is_empty() {
                hash = digest(hash + &String::from_iter(by_path));
            }
            if id == located.function {
                // Parameter names count, because keys hold the arguments by name.
                let item = program.item(id);
                let renames = renames(program.memoize_attribute(&item).map(|found| found.0));
                let mut names = parameter_names(&item.tokens);
                for name in &mut names {
                    if let Some((_, old)) = renames.iter().find(|(new, _)| new == name) {
                        *name = old.clone();
                    }
                }
                hash = digest(format!("{hash} {}", names.join(" ")));
            }
            let label = short.get(&id).cloned().unwrap_or_else(|| program.item(id).label.clone());
            values.entry(label).or_default().insert(hash);
        }
        for fact in reached.facts.iter().cloned() {
            match fact {
                BuildInput::Known(name, value) => values.entry(name).or_default().insert(value),
                BuildInput::Condition(predicate) => conditions.insert(predicate),
            };
        }
        // A file that was saved after the compiler read it changes the fingerprint, so that a later
        // build of the new text does not reuse this build's results.
        for &krate in &reached.crates {
            files.extend(program.krate(krate).files.iter().map(|file| (krate, file.clone())));
        }
        for (krate, file) in files {
            if let Some(time) = program.late_edit(krate, &file) {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                let mark = digest(format!("{time:?}"));
                values.entry(format!("{name}, saved during the build")).or_default().insert(mark);
            }
        }
        // Several items have one name if they are `cfg` alternatives, or calls of one macro.
        let items =
            values.into_iter().map(|(name, values)| (name, Vec::from_iter(values).join(" ")));
        let paths = short.into_iter().map(|(id, name)| (name, program.item(id).label.clone()));
        let paths = paths.filter(|(name, path)| name != path).collect();
        Self { items: items.collect(), paths, conditions, ..Self::default() }
    }

    pub(super) fn alone(function: &MemoizedFunction, reason: &str) -> Self {
        let hash = digest(spell(&canonical(&function.tokens, &mut UsualNames)));
        Self {
            items: BTreeMap::from([(function.name.clone(), hash)]),
            partial: Some(reason.to_owned()),
            ..Self::default()
        }
    }
}
