//! Which type and which trait an impl is for.

use std::collections::HashMap;
use std::rc::Rc;

use super::resolve::Namespace;
use super::{Definition, ItemId, Program, ScopeId};
use crate::fingerprint::syntax::attribute::Attribute;
use crate::fingerprint::syntax::bounds::bound_paths;
use crate::fingerprint::syntax::declaration::{ImplHeader, ItemKind, Signature, generic_names};
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::token::{
    Name, Token, contains, find_outside_angles, text_at, walk,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Trait {
    Local(ItemId),
    /// A trait from another crate, or one that a macro declares. Only its name is known.
    Foreign(Name),
}

pub(crate) struct ImplTargets {
    /// The implemented trait. Empty for an inherent impl; there are several only if they are `cfg`
    /// alternatives.
    pub(crate) traits: Vec<Trait>,
    /// The first project type that the `Self` type names, or empty if it names none. Code cannot
    /// make a value of the `Self` type without reaching this type.
    pub(crate) subject: Vec<ItemId>,
    /// The first project type that the trait's generic arguments name.
    pub(crate) argument: Vec<ItemId>,
}

/// The first of the project's types that a written type names.
#[derive(Default)]
struct FirstLocalType {
    types: Vec<ItemId>,
    /// Whether the type might be another crate's instead: under another `cfg`, or because a macro
    /// only mentions it.
    may_be_foreign: bool,
}

impl FirstLocalType {
    fn if_certainly_local(self) -> Vec<ItemId> {
        if self.may_be_foreign { Vec::new() } else { self.types }
    }
}

impl ImplTargets {
    pub(crate) fn implements(&self, name: &str) -> bool {
        self.traits.iter().any(|each| matches!(each, Trait::Foreign(own) if **own == *name))
    }
}

impl Program {
    pub(crate) fn impl_targets(&mut self, id: ItemId) -> Rc<ImplTargets> {
        if let Some(known) = self.impl_targets.get(&id) {
            return known.clone();
        }
        let item = self.item(id);
        let header = ImplHeader::of(&item.tokens);
        let generics = generic_names(&item.tokens);
        let (mut traits, mut argument) = (Vec::new(), FirstLocalType::default());
        if let Some(implemented) = header.implemented {
            let implemented = &implemented[usize::from(text_at(implemented, 0) == "!")..];
            let (path, length) = Path::leading(implemented);
            traits = self.traits_named(item.scope, &path);
            argument = self.first_local_type(item.scope, &implemented[length..], &generics, 0);
        }
        let subject = self.first_local_type(item.scope, header.subject, &generics, 0);
        // If neither the trait nor its arguments belong to the project, the orphan rule guarantees
        // that the `Self` type does.
        let must_be_local =
            argument.types.is_empty() && !traits.iter().any(|each| matches!(each, Trait::Local(_)));
        let subject = if must_be_local { subject.types } else { subject.if_certainly_local() };
        let argument = argument.if_certainly_local();
        let impl_targets = Rc::new(ImplTargets { traits, subject, argument });
        self.impl_targets.insert(id, impl_targets.clone());
        impl_targets
    }

    /// The traits through which a caller may pass the item a type that the item does not name: its
    /// bounds, and the `impl` and `dyn` types of its parameters. For a trait, its supertraits.
    pub(crate) fn bounds(&mut self, id: ItemId) -> Vec<Trait> {
        let item = self.item(id);
        let tokens = &item.tokens[Attribute::leading(&item.tokens).1..];
        let parts = match (item.form, Signature::of(tokens)) {
            (ItemKind::Function, Some(own)) => vec![own.generics, own.parameters, own.bounds],
            // A macro's text may contain the header of the impl in which it generates a function.
            (
                ItemKind::Impl
                | ItemKind::Trait
                | ItemKind::Alias
                | ItemKind::Invocation
                | ItemKind::MacroRules,
                _,
            ) => {
                vec![tokens]
            }
            _ => Vec::new(),
        };
        let paths = parts.into_iter().flat_map(bound_paths);
        paths.flat_map(|path| self.traits_named(item.scope, &path)).collect()
    }

    /// Resolves `path` as a trait. The result is never empty.
    pub(super) fn traits_named(&mut self, scope: ScopeId, path: &Path) -> Vec<Trait> {
        let resolution = self.resolve(scope, path, Namespace::Type);
        let traits = resolution.found.iter().filter_map(|definition| match definition {
            Definition::Item(id, _) if self.items[id.0].form == ItemKind::Trait => {
                Some(Trait::Local(*id))
            }
            Definition::Foreign(_, path) => path.last().cloned().map(Trait::Foreign),
            _ => None,
        });
        let traits: Vec<_> = traits.collect();
        if traits.is_empty() { vec![Trait::Foreign(path.last().into())] } else { traits }
    }

    /// The project's types and traits that `path` names, or starts with.
    pub(super) fn local_types(&mut self, scope: ScopeId, path: &Path) -> Vec<ItemId> {
        let mut types = Vec::new();
        for definition in &self.resolve(scope, path, Namespace::Type).found {
            if let Definition::Item(id, _) = *definition {
                types.extend(self.unaliased(id, 0).types);
            }
        }
        types
    }

    fn first_local_type(
        &mut self,
        scope: ScopeId,
        tokens: &[Token],
        generics: &[Name],
        depth: usize,
    ) -> FirstLocalType {
        // The type behind a projection or a macro call cannot be worked out here.
        if contains(tokens, "as") || contains(tokens, "!") {
            return FirstLocalType::default();
        }
        let mut paths = Vec::new();
        walk(tokens, &mut |list, i| {
            let continues =
                i > 0 && (list[i - 1].is("::") || list[i].is("::") && list[i - 1].is_ident());
            let path = Path::leading(&list[i..]).0;
            if !continues && path.segments.first().is_some_and(|head| !generics.contains(head)) {
                paths.push(path);
            }
        });
        for path in paths {
            let mut leading = FirstLocalType::default();
            for definition in &self.resolve(scope, &path, Namespace::Type).found {
                let own = match *definition {
                    Definition::Item(id, _) => self.unaliased(id, depth),
                    _ => FirstLocalType::default(),
                };
                leading.may_be_foreign |= own.may_be_foreign || own.types.is_empty();
                leading.types.extend(own.types);
            }
            if !leading.types.is_empty() {
                return leading;
            }
        }
        FirstLocalType::default()
    }

    fn unaliased(&mut self, id: ItemId, depth: usize) -> FirstLocalType {
        // Stops at a cycle of aliases, which only code that does not compile can have.
        const MAX_DEPTH: usize = 16;
        let item = self.item(id);
        if item.form != ItemKind::Alias {
            let may_be_foreign = item.form == ItemKind::Invocation;
            let is_crowd = may_be_foreign && !item.members.is_empty();
            let types = if is_crowd { item.members.clone() } else { vec![id] };
            return FirstLocalType { types, may_be_foreign };
        }
        match item.tokens.get(find_outside_angles(&item.tokens, 0, &["="]) + 1..) {
            Some(meaning) if depth < MAX_DEPTH => {
                self.first_local_type(item.scope, meaning, &generic_names(&item.tokens), depth + 1)
            }
            _ => FirstLocalType::default(),
        }
    }

    /// The members called `name` in the inherent impls of a type.
    pub(super) fn inherent_members(&mut self, of: ItemId, name: &Name) -> Vec<ItemId> {
        let krate = self.items[of.0].krate;
        let key = (krate, name.clone());
        if !self.inherent.contains_key(&key) {
            let mut by_type: HashMap<_, Vec<_>> = HashMap::new();
            for member in self.krate(krate).members.get(name).cloned().unwrap_or_default() {
                let owner = self.items[member.0].owner;
                let owner = owner.filter(|owner| self.items[owner.0].form == ItemKind::Impl);
                let impl_targets =
                    owner.map(|owner| self.impl_targets(owner)).filter(|s| s.traits.is_empty());
                for &subject in impl_targets.iter().flat_map(|impl_targets| &impl_targets.subject) {
                    by_type.entry(subject).or_default().push(member);
                }
            }
            self.inherent.insert(key.clone(), by_type);
        }
        self.inherent[&key].get(&of).cloned().unwrap_or_default()
    }
}
