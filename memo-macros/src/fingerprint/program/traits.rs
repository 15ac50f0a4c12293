//! The traits whose methods a scope can call without naming them.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::slice;

use super::resolve::Namespace;
use super::{Context, CrateId, Definition, ItemId, Program, ScopeId};
use crate::fingerprint::syntax::bounds::is_bound;
use crate::fingerprint::syntax::declaration::ItemKind;
use crate::fingerprint::syntax::token::{Name, Token, text_at, walk};

/// A trait in scope, with the attributes and macro calls that enclose its import.
#[derive(Clone)]
pub(super) struct TraitInScope {
    pub(super) definition: Definition,
    pub(super) contexts: Vec<Context>,
}

#[derive(Default)]
pub(super) struct Traits {
    /// The project's traits, by the names of their members.
    pub(super) by_member: HashMap<Name, Vec<TraitInScope>>,
    /// The traits whose members are unknown: imports from other crates that may be traits, and
    /// generated files that cannot be read.
    pub(super) opaque: Vec<TraitInScope>,
}

/// The definitions that may be traits, each with the name that a scope gives it.
type Candidates = Rc<[(Name, TraitInScope)]>;

#[derive(Default)]
pub(super) struct TraitCache {
    in_scope: HashMap<ScopeId, Rc<Traits>>,
    candidates: HashMap<(ScopeId, bool), Candidates>,
    type_names: HashMap<CrateId, HashSet<Name>>,
}

impl Program {
    /// The traits that `start` itself declares or imports.
    pub(super) fn traits_in(&mut self, start: ScopeId) -> Rc<Traits> {
        if let Some(known) = self.traits.in_scope.get(&start) {
            return known.clone();
        }
        let krate = self.scope(start).krate;
        let mut traits = Traits::default();
        let mut pending = vec![(start, true, Vec::new())];
        let mut visited = HashSet::from([(start, true)]);
        while let Some((scope, sees_private, contexts)) = pending.pop() {
            for (name, found) in self.candidates(scope, sees_private).iter().cloned() {
                let contexts = [&contexts[..], &found.contexts].concat();
                self.add_trait(TraitInScope { contexts, ..found }, &name, krate, &mut traits);
            }
            let mut globs = self.scope(scope).globs.clone();
            globs.sort_by(|a, b| a.import.cmp(&b.import));
            for glob in globs.into_iter().filter(|glob| glob.public || sees_private) {
                let contexts = [&contexts[..], slice::from_ref(&glob.context)].concat();
                for definition in glob.targets.iter().cloned() {
                    if let Definition::Module(module) = definition {
                        let sees_private = self.is_within(scope, module);
                        if visited.insert((module, sees_private)) {
                            pending.push((module, sees_private, contexts.clone()));
                        }
                    } else {
                        let found = TraitInScope { definition, contexts: contexts.clone() };
                        self.add_trait(found, "*", krate, &mut traits);
                    }
                }
            }
        }
        let traits = Rc::new(traits);
        self.traits.in_scope.insert(start, traits.clone());
        traits
    }

    /// A scope's bindings in the type namespace and its macro calls, except those that clearly are
    /// not traits.
    fn candidates(&mut self, scope: ScopeId, sees_private: bool) -> Candidates {
        if let Some(known) = self.traits.candidates.get(&(scope, sees_private)) {
            return known.clone();
        }
        let mut candidates = Vec::new();
        for (name, bindings) in self.scope(scope).names.clone() {
            for binding in bindings.iter().filter(|binding| binding.public || sees_private) {
                if !name.starts_with(char::is_lowercase) {
                    let meaning = self.meaning(scope, binding, Namespace::Type);
                    candidates.extend(meaning.best().iter().map(|definition| {
                        let contexts = meaning.contexts.clone();
                        (name.clone(), TraitInScope { definition: definition.clone(), contexts })
                    }));
                }
            }
        }
        for &call in &self.scope(scope).invocations {
            let definition = Definition::Item(call, Vec::new());
            candidates.push(("*".into(), TraitInScope { definition, contexts: Vec::new() }));
        }
        candidates.retain(|(_, found)| match found.definition {
            Definition::Item(id, _) => {
                matches!(self.items[id.0].form, ItemKind::Trait | ItemKind::Invocation)
            }
            _ => true,
        });
        self.traits.candidates.entry((scope, sees_private)).or_insert(candidates.into()).clone()
    }

    fn add_trait(&mut self, found: TraitInScope, name: &str, krate: CrateId, traits: &mut Traits) {
        match &found.definition {
            Definition::Item(id, _) => {
                let (members, has_others) = self.member_names(*id);
                for member in members {
                    traits.by_member.entry(member).or_default().push(found.clone());
                }
                traits.opaque.extend(has_others.then_some(found));
            }
            Definition::Foreign(foreign, _) => {
                let is_constant = name.len() > 3 && !name.contains(char::is_lowercase);
                if foreign.version.is_some()
                    && !is_constant
                    && !self.is_clearly_not_a_trait(name, krate)
                {
                    traits.opaque.push(found);
                }
            }
            Definition::Module(_) => {}
        }
    }

    /// The methods that an item in scope makes callable, and whether there may be others.
    fn member_names(&mut self, id: ItemId) -> (Vec<Name>, bool) {
        let item = self.item(id);
        let writers = match item.form {
            ItemKind::Trait => &item.members[..],
            ItemKind::Invocation if self.expansion(id).declares_traits => &[id],
            _ => &[],
        };
        let (mut names, mut has_others) = (Vec::new(), false);
        for &writer in writers {
            if let Some(name) = &self.items[writer.0].name {
                names.push(name.clone());
            } else {
                let expansion = self.expansion(writer);
                names.extend(expansion.names.iter().cloned());
                has_others |= expansion.declares_any_name || item.form == ItemKind::Trait;
            }
        }
        (names, has_others)
    }

    /// Whether the crate's code uses the name, but never as a bound. If the code does not use an
    /// imported name at all, the import can only be a trait that is there for its methods.
    fn is_clearly_not_a_trait(&mut self, name: &str, krate: CrateId) -> bool {
        let names = self.traits.type_names.entry(krate).or_insert_with(|| {
            let (mut types, mut bounds) = (HashSet::new(), HashSet::new());
            for id in &self.crates[krate.0].items {
                walk(&self.items[id.0].tokens, &mut |tokens, i| {
                    if tokens[i].is_ident()
                        && tokens[i].text.as_bytes()[0].is_ascii_uppercase()
                        && !is_imported(tokens, i)
                    {
                        if is_bound(tokens, i)
                            || text_at(tokens, i.wrapping_sub(1)) == "as"
                            || text_at(tokens, i + 1) == "for"
                        {
                            &mut bounds
                        } else {
                            &mut types
                        }
                        .insert(tokens[i].text.clone());
                    }
                });
            }
            &types - &bounds
        });
        names.contains(name)
    }
}

/// Whether the name at `i` ends a path in a `use` statement, or is in a `use` group.
fn is_imported(tokens: &[Token], i: usize) -> bool {
    let mut path = tokens[..i].iter().rev().skip_while(|token| token.is_ident() || token.is("::"));
    path.next().is_some_and(|token| token.is("use"))
}
