//! Adds the dependencies that come from an item's macro calls.

use std::collections::HashSet;
use std::slice;

use super::{Origin, SummaryBuilder};
use crate::fingerprint::program::resolve::Namespace;
use crate::fingerprint::program::{Definition, ItemId, Scope};
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::prelude::{is_builtin, takes_expressions};
use crate::fingerprint::syntax::token::{contains, spell, text_at, walk};

impl SummaryBuilder<'_> {
    pub(super) fn macro_call(&mut self, path: &Path, origin: Origin<'_>) {
        let mut resolution = self.resolve(path, &[Namespace::Macro], origin);
        if resolution.found.is_empty() && origin.is_template {
            // Under `local_inner_macros`, the name is looked up where the caller is written.
            resolution.found =
                self.program.resolve(origin.writer.scope, path, Namespace::Macro).found.clone();
        }
        // The attributes and macro calls around a module are resolved in the scope outside it.
        let mut scope = self.item.scope;
        while resolution.found.is_empty()
            && contains(&self.item.context, path.last())
            && let Some(parent) = self.program.scope(scope).parent
        {
            scope = parent;
            resolution.merge(&self.program.resolve(scope, path, Namespace::Macro));
        }
        // Built-in attributes also resolve to nothing, so guesses that point to the standard
        // library or a neutral crate are dropped.
        resolution.guesses.retain(
            |guess| !matches!(guess, Definition::Foreign(krate, _) if krate.version.is_none()),
        );
        if resolution.found.is_empty()
            && !takes_expressions(path.last())
            && !is_builtin(path.last())
        {
            // It may be a macro that another macro defines.
            for call in self.program.calls_declaring_macros(origin.writer.krate) {
                let expansion = self.program.expansion(call);
                let mut texts = expansion
                    .rules
                    .iter()
                    .chain([&call])
                    .map(|id| &self.program.items[id.0].tokens);
                if texts.any(|text| contains(text, path.last())) {
                    resolution.found.extend(
                        expansion
                            .rules
                            .iter()
                            .chain([&call])
                            .map(|&id| Definition::Item(id, Vec::new())),
                    );
                }
            }
        }
        self.depend(&format!("{}!", path.text()), resolution.best(), &resolution.contexts);
        self.path_effects(path, resolution.best());
        self.summary.sees_modules |= path.last() == "module_path";
        self.has_read_docs |= self.reads_docs(path, resolution.best());
        let macros = resolution.found.iter().filter_map(|found| match found {
            Definition::Item(id, _) => Some(*id),
            _ => None,
        });
        let macros: Vec<_> = macros.collect();
        self.order_of_rules(&macros);
        for id in macros {
            if contains(&self.program.item(id).tokens, "stringify") {
                self.arguments_as_written(path.last());
            }
            if self.expanded.insert(id) {
                let writer = self.program.item(id);
                let template = self.program.template(id);
                self.read(&template, Origin { writer: &writer, is_template: true });
            }
        }
    }

    /// Counts a project macro that is passed as an argument by its path, or that another macro
    /// imports.
    pub(super) fn passed_macro(&mut self, path: &Path, origin: Origin<'_>) {
        // The path was already resolved as a type, which loaded every crate that it may lead to.
        if !self.program.crates.iter().any(|krate| krate.macros.contains_key(path.last())) {
            return;
        }
        let found = self.resolve(path, &[Namespace::Macro], origin).found;
        if found.iter().any(|each| matches!(each, Definition::Item(_, rest) if rest.is_empty())) {
            self.macro_call(path, origin);
        }
    }

    /// Counts the arguments of each call of `name` exactly as they are written, for a macro that
    /// turns them into text.
    fn arguments_as_written(&mut self, name: &str) {
        let mut text = String::new();
        walk(&self.item.tokens, &mut |tokens, i| {
            if tokens[i].is(name) && text_at(tokens, i + 1) == "!" {
                text.extend(tokens.get(i + 2).map(|arguments| spell(arguments.inner()) + "\n"));
            }
        });
        self.meanings.insert(format!("{name}! is given {text}"));
    }

    /// Counts the order of macros that share a name, because a call uses the last one defined
    /// before it.
    fn order_of_rules(&mut self, macros: &[ItemId]) {
        if macros.len() < 2 {
            return;
        }
        // Items are numbered in the order in which the compiler meets them.
        let mut above: Vec<_> = macros.iter().copied().filter(|&id| id < self.id).collect();
        above.sort();
        let mut texts = Vec::new();
        for rule in above.into_iter().map(|id| self.program.item(id)).collect::<Vec<_>>() {
            let mut extent = rule.scope;
            while let Scope { leaks_macros: true, parent: Some(parent), .. } =
                self.program.scope(extent)
            {
                extent = *parent;
            }
            if self.program.is_within(self.item.scope, extent) {
                texts.push(spell(&self.canonical(&rule.tokens)));
            }
        }
        self.meanings.insert(format!("in order {}", texts.concat()));
    }

    /// Counts the paths and method calls that macros may assemble from the names that they are
    /// given.
    pub(super) fn loose_paths(&mut self) {
        let names = self.loose_names.clone();
        if self.fills_members {
            names.iter().for_each(|name| self.call(name, true));
        }
        if self.fills_prefixes {
            self.open_modules.append(&mut self.loose_modules);
        }
        let mut done = HashSet::new();
        while let Some(module) = self.open_modules.pop() {
            if !done.insert(module) {
                continue;
            }
            // A `use module::*` in a macro also brings that module's traits into scope.
            let traits = self.program.traits_in(module);
            for (name, _) in self.summary.calls.clone() {
                for found in traits.by_member.get(&name).into_iter().flatten() {
                    self.depend(
                        &format!(".{name}"),
                        slice::from_ref(&found.definition),
                        &found.contexts,
                    );
                }
            }
            for name in names.iter().filter(|name| !matches!(&***name, "self" | "super")) {
                let path = Path { global: false, segments: vec!["self".into(), name.clone()] };
                for namespace in [Namespace::Type, Namespace::Value] {
                    let resolution = self.program.resolve(module, &path, namespace);
                    for found in &resolution.found {
                        if let Definition::Module(inner) = found {
                            self.open_modules.push(*inner);
                        }
                        let name = format!("{}{name}", self.program.scope(module).prefix);
                        self.depend(&name, slice::from_ref(found), &resolution.contexts);
                    }
                }
            }
        }
    }
}
