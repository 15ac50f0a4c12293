//! Adds the dependencies that come from an item's paths and method calls.

use std::slice;

use super::{Origin, SummaryBuilder};
use crate::fingerprint::program::receiver::Receiver;
use crate::fingerprint::program::resolve::{Namespace, Resolution};
use crate::fingerprint::program::{Definition, ItemId};
use crate::fingerprint::syntax::attribute::Attribute;
use crate::fingerprint::syntax::declaration::ItemKind;
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::mentions::PathRole;
use crate::fingerprint::syntax::prelude::{is_builtin, is_standard_method};
use crate::fingerprint::syntax::token::Name;

impl SummaryBuilder<'_> {
    pub(super) fn resolve(
        &mut self,
        path: &Path,
        namespaces: &[Namespace],
        origin: Origin<'_>,
    ) -> Resolution {
        let head = &*path.segments[0];
        let scope = if head == "$crate" { origin.writer.scope } else { self.item.scope };
        let mut resolution = Resolution::default();
        for &namespace in namespaces {
            resolution.merge(&self.program.resolve(scope, path, namespace));
        }
        // A macro may generate a module, in which `super` is the module of the macro's caller.
        if head == "super"
            && path.segments.len() > 1
            && (origin.is_template || self.item.form == ItemKind::Invocation)
        {
            let shorter = Path { global: false, segments: path.segments[1..].to_vec() };
            resolution.merge(&self.resolve(&shorter, namespaces, origin));
        }
        resolution
    }

    pub(super) fn path(
        &mut self,
        path: &Path,
        role: PathRole,
        may_be_variable: bool,
        origin: Origin<'_>,
    ) {
        let mut resolution = self.resolve(path, &[Namespace::Type, Namespace::Value], origin);
        let is_single = path.segments.len() == 1;
        if !matches!(role, PathRole::Loose | PathRole::Prefix) {
            // In an expression or a type, a path cannot name a module.
            resolution.found.retain(|found| !matches!(found, Definition::Module(_)));
        }
        if is_single && (may_be_variable || path.last() == "self") || role == PathRole::Variable {
            resolution.guesses.clear();
        }
        if role == PathRole::Variable && !self.may_be_hidden(path.last()) {
            // A pattern with this name would match a constant, but shadows any other item.
            resolution.found.retain(|found| {
                matches!(found, Definition::Item(id, _) if self.program.items[id.0].form == ItemKind::Value)
            });
        }
        if role == PathRole::Object {
            self.summary.objects.extend(self.program.traits_named(self.item.scope, path));
        }
        if resolution.found.is_empty() {
            self.members(None, &path.segments[1..], !is_builtin(&path.segments[0]));
        }
        for definition in resolution.best() {
            match definition {
                Definition::Module(module) if role == PathRole::Prefix => {
                    self.open_modules.push(*module)
                }
                Definition::Module(module) if path.last() != "self" => {
                    self.loose_modules.push(*module)
                }
                Definition::Item(id, rest) => {
                    let is_type = self.program.items[id.0].form == ItemKind::Type
                        && !resolution.found.is_empty();
                    self.members(is_type.then_some(*id), rest, !is_type);
                }
                Definition::Foreign(_, segments) if !is_single => {
                    // The path may name a member that one of the project's traits adds to the type.
                    if let [.., holder, member] = segments.as_slice()
                        && holder.starts_with(char::is_uppercase)
                    {
                        self.call(member, false);
                    }
                }
                _ => {}
            }
        }
        if !(is_single && may_be_variable && resolution.best().is_empty()) {
            self.path_effects(path, resolution.best());
        }
        self.depend(&path.text(), resolution.best(), &resolution.contexts);
    }

    /// Whether an item or an import in an inner block may hide a variable of this name.
    fn may_be_hidden(&self, name: &str) -> bool {
        let scope = self.program.scope(self.item.scope);
        scope.is_block && (scope.names.contains_key(name) || !scope.globs.is_empty())
    }

    /// Whether a variable's name may also stand for a constant or a type where it is in scope.
    pub(super) fn may_be_item(&mut self, name: &Name) -> bool {
        let path = Path { global: false, segments: vec![name.clone()] };
        let own = Origin::own(self.item);
        let found = self.resolve(&path, &[Namespace::Type, Namespace::Value], own).found;
        self.may_be_hidden(name)
            || found.iter().any(|each| match each {
                Definition::Item(id, _) => self.program.items[id.0].form != ItemKind::Function,
                Definition::Foreign(_, segments) => !segments.is_empty(),
                Definition::Module(_) => false,
            })
    }

    pub(super) fn member_of_self(&mut self, members: &[Name], origin: Origin<'_>) {
        let is_own = !self.item.has_nested_items && !origin.is_template;
        match self.program.self_type(self.item).filter(|_| is_own) {
            Some(Receiver::Local(id)) => self.members(Some(id), members, false),
            _ => self.members(None, members, true),
        }
    }

    /// Counts `Type::a::b`. If the type is unknown, `a` is taken for a trait's member, or with
    /// `any_type` for a member of any type.
    pub(super) fn members(&mut self, of: Option<ItemId>, names: &[Name], any_type: bool) {
        let Some((first, rest)) = names.split_first() else {
            return;
        };
        let inherent = of.map(|id| self.program.inherent_members(id, first)).unwrap_or_default();
        if inherent.is_empty() {
            // A derive may forward the method to a field.
            let tokens = of.map_or(&[][..], |id| &self.program.items[id.0].tokens);
            let may_forward = Attribute::possible(tokens).any(Attribute::decorates);
            self.call(first, any_type || may_forward);
        } else {
            // A trait's method wins over an inherent one that needs one more reference.
            self.call_local(first, any_type);
        }
        self.summary.items.extend(inherent);
        rest.iter().for_each(|name| self.call(name, true));
    }

    /// Counts a member that is known only by its name.
    pub(super) fn call(&mut self, name: &Name, any_type: bool) {
        self.call_local(name, any_type);
        let is_variant = name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
        if !self.has_opaque_traits && !is_variant && !is_standard_method(name) {
            self.has_opaque_traits = true;
            for scope in self.program.enclosing(self.item.scope) {
                for found in &self.program.traits_in(scope).opaque {
                    self.depend("methods", slice::from_ref(&found.definition), &found.contexts);
                }
            }
        }
    }

    fn call_local(&mut self, name: &Name, any_type: bool) {
        if !self.summary.calls.insert((name.clone(), any_type)) {
            return;
        }
        for scope in self.program.enclosing(self.item.scope) {
            for found in self.program.traits_in(scope).by_member.get(name).into_iter().flatten() {
                let traits = slice::from_ref(&found.definition);
                self.depend(&format!(".{name}"), traits, &found.contexts);
            }
        }
    }
}
