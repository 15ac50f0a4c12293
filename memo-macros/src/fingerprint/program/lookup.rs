//! Looks up one name in one scope: among its declarations, its imports and its glob imports.

use std::collections::{HashSet, VecDeque};

use super::resolve::{Namespace, Resolution};
use super::{Binding, BindingTarget, Context, Definition, Program, ScopeId};
use crate::fingerprint::syntax::declaration::ItemKind;
use crate::fingerprint::syntax::token::{Name, contains};

impl Program {
    /// Looks in a scope and in what its globs import. Returns true if the scope itself certainly
    /// declares the name.
    pub(super) fn lookup(
        &mut self,
        scope: ScopeId,
        name: &Name,
        namespace: Namespace,
        out: &mut Resolution,
    ) -> bool {
        // While an import or a macro is being resolved, some routes are skipped, so the answer is
        // partial and must not be cached.
        if self.resolutions.is_following() || self.generated.is_finding_macro {
            return self.search(scope, name, namespace, out);
        }
        let key = (scope, name.clone(), namespace);
        if !self.lookups.contains_key(&key) {
            let mut resolution = Resolution::default();
            let is_settled = self.search(scope, name, namespace, &mut resolution);
            self.lookups.insert(key.clone(), (resolution, is_settled));
        }
        let (resolution, is_settled) = &self.lookups[&key];
        out.merge(resolution);
        *is_settled
    }

    fn search(
        &mut self,
        start: ScopeId,
        name: &Name,
        namespace: Namespace,
        out: &mut Resolution,
    ) -> bool {
        let mut queue = VecDeque::from([(start, true, Vec::new())]);
        let mut visited = HashSet::from([(start, true)]);
        while let Some((scope, sees_private, contexts)) = queue.pop_front() {
            let mut here = Resolution::default();
            let is_settled = self.declared(scope, name, namespace, sees_private, &mut here);
            for index in 0..if is_settled { 0 } else { self.scope(scope).globs.len() } {
                let glob = self.scope(scope).globs[index].clone();
                for target in glob.targets.iter().filter(|_| glob.public || sees_private) {
                    if let Definition::Module(module) = *target {
                        let sees_private = self.is_within(scope, module);
                        if visited.insert((module, sees_private)) {
                            let mut contexts: Vec<Context> = contexts.clone();
                            contexts.push(glob.context.clone());
                            queue.push_back((module, sees_private, contexts));
                        }
                    } else if self.behind_glob(target, name, &mut here) {
                        here.note(&glob.context);
                    }
                }
            }
            if !here.found.is_empty() {
                contexts.iter().for_each(|context| here.note(context));
            }
            out.merge(&here);
            if is_settled && scope == start {
                return true;
            }
        }
        false
    }

    /// Looks among what a scope declares and imports by name. Returns true if a match shadows the
    /// scope's globs.
    fn declared(
        &mut self,
        scope: ScopeId,
        name: &Name,
        namespace: Namespace,
        sees_private: bool,
        out: &mut Resolution,
    ) -> bool {
        let bindings = self.scope(scope).names.get(name).cloned().unwrap_or_default();
        let (mut is_bound, mut is_settled) = (false, false);
        for binding in bindings.iter().filter(|binding| binding.public || sees_private) {
            let meaning = self.meaning(scope, binding, namespace);
            // The namespaces of another crate's name are unknown, so such a name shadows nothing.
            let is_local = |found: &Definition| !matches!(found, Definition::Foreign(..));
            is_bound |= !binding.conditional && !meaning.found.is_empty();
            is_settled |= !binding.conditional && meaning.found.iter().any(is_local);
            out.merge(&meaning);
        }
        if namespace == Namespace::Macro {
            let krate = self.krate(self.scope(scope).krate);
            let exported = krate.macros.get(name).filter(|_| krate.root == scope);
            out.found
                .extend(exported.into_iter().flatten().map(|&id| Definition::Item(id, Vec::new())));
        } else if !is_bound {
            let mut generated = Resolution::default();
            self.generated_names(scope, name, &mut generated);
            // If the scope binds the name in another namespace, a macro call that mentions it most
            // likely uses it and does not declare it.
            if bindings.iter().any(|binding| !binding.conditional) {
                generated.guesses.append(&mut generated.found);
            }
            out.merge(&generated);
        }
        is_settled
    }

    pub(super) fn meaning(
        &mut self,
        scope: ScopeId,
        binding: &Binding,
        namespace: Namespace,
    ) -> Resolution {
        let mut out = Resolution::default();
        match (&binding.target, namespace) {
            (&BindingTarget::Item(id), Namespace::Type | Namespace::Value) => {
                let is_value =
                    matches!(self.items[id.0].form, ItemKind::Function | ItemKind::Value);
                if is_value == (namespace == Namespace::Value) {
                    out.found.push(Definition::Item(id, Vec::new()));
                }
            }
            (&BindingTarget::ProcMacro(id), Namespace::Macro) => {
                out.found.push(Definition::Item(id, Vec::new()))
            }
            (&BindingTarget::Module(module), Namespace::Type) => {
                out.found.push(Definition::Module(module))
            }
            (BindingTarget::ExternCrate(name, context), Namespace::Type) => {
                out.found = self.extern_crate(self.scope(scope).krate, name);
                if out.found.is_empty() {
                    out.guesses = self.crates_possibly_named(scope, name, true);
                }
                out.note(context);
            }
            (BindingTarget::Import(import, context), _) => {
                out = self.follow(scope, &import.path, namespace, true);
                out.note(context);
            }
            _ => {}
        }
        out
    }

    /// Looks in a glob import whose target is not a module. Returns true if the name may be there.
    fn behind_glob(&mut self, target: &Definition, name: &Name, out: &mut Resolution) -> bool {
        match target {
            Definition::Item(id, _) if self.items[id.0].form == ItemKind::Invocation => {
                out.guesses.push(Definition::Item(*id, vec![name.clone()]));
            }
            Definition::Item(id, _)
                if name.starts_with(char::is_uppercase)
                    && contains(&self.items[id.0].tokens, name) =>
            {
                out.found.push(Definition::Item(*id, vec![name.clone()]));
            }
            // The prelude of the standard library or of a neutral crate is assumed to hold only
            // traits.
            Definition::Foreign(krate, path)
                if krate.version.is_some() || !path.iter().any(|s| &**s == "prelude") =>
            {
                let path = path.iter().chain([name]).cloned().collect();
                out.guesses.push(Definition::Foreign(krate.clone(), path));
            }
            _ => return false,
        }
        true
    }
}
