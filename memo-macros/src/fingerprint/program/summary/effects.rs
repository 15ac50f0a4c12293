//! What an item does that the runtime must know, to tell whose work a use on another thread is.
//! None of it is hashed.

use super::SummaryBuilder;
use crate::fingerprint::program::Definition;
use crate::fingerprint::syntax::concurrency::{
    always_starts_work, calls_pool_method, is_pool_method, names_pool, path_starts_work,
    usually_starts_work,
};
use crate::fingerprint::syntax::declaration::ItemKind;
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::token::{Name, Token};

#[derive(Clone, Copy, Default)]
pub(crate) struct Effects {
    pub(crate) starts_work: bool,
    /// Whether the item names a thread pool's type.
    pub(crate) names_pool: bool,
    /// Whether the item calls a method that starts work if its receiver is a thread pool.
    pub(crate) may_call_pool: bool,
    /// Whether the item names a part of memo that records dependencies at run time.
    pub(crate) uses_runtime: bool,
}

impl SummaryBuilder<'_> {
    /// Notes the effects of using `path`, which stands for `definitions`.
    pub(super) fn path_effects(&mut self, path: &Path, definitions: &[Definition]) {
        if definitions.is_empty() {
            // The crate may be one that no manifest lists.
            let package = if path.segments.len() > 1 { &path.segments[0] } else { "" };
            self.foreign_effects(package, &path.segments);
        }
        for definition in definitions {
            if let Definition::Foreign(krate, segments) = definition {
                self.foreign_effects(&krate.package, segments);
            }
        }
    }

    fn foreign_effects(&mut self, package: &str, segments: &[Name]) {
        self.reads_inventory |= (package == "inventory"
            || segments.iter().any(|s| &**s == "inventory"))
            && segments.iter().any(|segment| &**segment == "iter");
        let has_code = !matches!(self.item.form, ItemKind::Type | ItemKind::Alias);
        let effects = &mut self.summary.effects;
        effects.names_pool |= names_pool(package, segments);
        effects.starts_work |= has_code && path_starts_work(package, segments);
        effects.uses_runtime |= segments.iter().any(|segment| match &**segment {
            "depends_on" | "depends_on_env" | "produces" | "MemoryCache" | "DiskCache" => true,
            // Another crate may export memo's function again.
            "glob" => package != "glob",
            _ => false,
        });
    }

    /// Notes the effects of the methods that the item calls. This comes last, when all are known.
    pub(super) fn method_effects(&mut self, tokens: &[Token]) {
        let members = &self.program.krate(self.item.krate).members;
        let effects = &mut self.summary.effects;
        effects.starts_work |= calls_pool_method(tokens);
        for (name, _) in &self.summary.calls {
            effects.may_call_pool |= is_pool_method(name);
            effects.starts_work |= always_starts_work(name)
                || usually_starts_work(name) && !members.contains_key(name);
        }
    }
}
