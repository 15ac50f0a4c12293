//! What macros may declare.
//!
//! No macro is expanded. A call stands for everything that it generates. The call and the macro's
//! body count in the fingerprint when reached code uses a name that the call may declare, or a type
//! for which it may write an impl.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::expansion::Expansion;
use super::resolve::Resolution;
use super::{CrateId, Definition, Item, ItemId, Program, Scope, ScopeId};
use crate::fingerprint::syntax::attribute::Attribute;
use crate::fingerprint::syntax::declaration::ItemKind;
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::prelude::is_builtin;
use crate::fingerprint::syntax::token::{Name, Token};

/// When more calls than this may declare one name, they are grouped into one item. Each call is
/// likely to use that name too, and would otherwise depend on every other, which is quadratic.
const MAX_SEPARATE_CALLS: usize = 32;

/// What the macro calls and the decorated items of one scope may declare.
#[derive(Default)]
struct GeneratedNames {
    by_name: HashMap<Name, Vec<ItemId>>,
    /// The calls that may declare any name.
    wildcard_calls: Vec<ItemId>,
    /// Each decorated item, paired with its `squashed` name.
    decorated: Vec<(String, ItemId)>,
    /// The decorated items, by the names of types in their settings: `#[builder(name = "Setup")]`.
    by_setting: HashMap<Name, Vec<ItemId>>,
}

#[derive(Default)]
pub(super) struct ExpansionCache {
    pub(super) expansions: HashMap<ItemId, Rc<Expansion>>,
    declared: HashMap<ScopeId, Rc<GeneratedNames>>,
    declaring_macros: HashMap<CrateId, Vec<ItemId>>,
    /// The macros that each `macro_rules!` calls, and whether it calls them in item position.
    pub(super) callees: HashMap<ItemId, Rc<[(Path, bool)]>>,
    pub(super) top_levels: HashMap<ItemId, Rc<[Token]>>,
    /// True while the macro of a call is being resolved. Other calls are not searched meanwhile:
    /// they cannot lead to a `macro_rules!`, and searching them would recurse through every call in
    /// the scope.
    pub(super) is_finding_macro: bool,
}

impl Program {
    /// Adds the macro calls and the decorated items of `scope` that may declare `name`.
    pub(super) fn generated_names(&mut self, scope: ScopeId, name: &Name, out: &mut Resolution) {
        let Scope { invocations, decorated, names, .. } = self.scope(scope);
        if invocations.is_empty() && decorated.is_empty()
            || self.generated.is_finding_macro
            || is_builtin(name)
        {
            return;
        }
        let is_written = names.get(name).is_some_and(|all| all.iter().any(|b| !b.conditional));
        let declared = self.declared_by_macros(scope);
        let named = declared.by_name.get(name).map_or(&[][..], Vec::as_slice);
        let whole = |&call: &ItemId| Definition::Item(call, Vec::new());
        out.found.extend(named.iter().map(whole));
        out.guesses
            .extend(declared.wildcard_calls.iter().filter(|c| !named.contains(c)).map(whole));
        // A derive or an attribute usually names what it adds after the item that it decorates, as
        // in `ConfigBuilder` or `load_peek`.
        let wanted = squashed(name);
        for (own, id) in declared.decorated.iter().take_while(|_| !is_written) {
            let length = self.items[id.0].name.as_deref().map_or(0, str::len);
            if name.len() > length && wanted.contains(own) {
                out.guesses.push(Definition::Item(*id, vec![name.clone()]));
            }
        }
        let setters = declared.by_setting.get(name).filter(|_| !is_written).into_iter().flatten();
        out.guesses.extend(setters.map(|&id| Definition::Item(id, vec![name.clone()])));
    }

    fn declared_by_macros(&mut self, scope: ScopeId) -> Rc<GeneratedNames> {
        if let Some(known) = self.generated.declared.get(&scope) {
            return known.clone();
        }
        let mut declared = GeneratedNames::default();
        for call in self.scope(scope).invocations.clone() {
            let expansion = self.expansion(call);
            for name in &expansion.names {
                declared.by_name.entry(name.clone()).or_default().push(call);
            }
            declared.wildcard_calls.extend(expansion.declares_any_name.then_some(call));
        }
        let mut crowds = HashMap::new();
        for calls in declared.by_name.values_mut().chain([&mut declared.wildcard_calls]) {
            if calls.len() > MAX_SEPARATE_CALLS {
                let group_calls = crowds.entry(std::mem::take(calls));
                calls.push(*group_calls.or_insert_with_key(|calls| self.group_calls(scope, calls)));
            }
        }
        for &id in &self.scope(scope).decorated {
            let name = self.items[id.0].name.as_deref().unwrap_or_default();
            declared.decorated.push((squashed(name), id));
            let settings = Attribute::possible(&self.items[id.0].tokens)
                .filter(|each| each.decorates() && each.name() != "derive");
            for word in settings.flat_map(Attribute::words) {
                if word.starts_with(char::is_uppercase) {
                    declared.by_setting.entry(word).or_default().push(id);
                }
            }
        }
        self.generated.declared.entry(scope).insert_entry(Rc::new(declared)).get().clone()
    }

    /// Adds a synthetic item, without tokens, whose members are these calls.
    fn group_calls(&mut self, scope: ScopeId, calls: &[ItemId]) -> ItemId {
        let id = ItemId(self.items.len());
        let declares_traits = calls.iter().any(|&call| self.expansion(call).declares_traits);
        let expansion =
            Expansion { declares_traits, declares_any_name: true, ..Expansion::default() };
        self.generated.expansions.insert(id, Rc::new(expansion));
        self.items.push(Rc::new(Item {
            form: ItemKind::Invocation,
            name: None,
            label: format!("{}(macro calls)", self.scope(scope).prefix),
            tokens: Vec::new(),
            context: Rc::new([]),
            scope,
            krate: self.scope(scope).krate,
            owner: None,
            members: calls.to_vec(),
            file: self.items[calls[0].0].file.clone(),
            has_nested_items: false,
            is_external: false,
        }));
        id
    }

    /// The calls of a crate that may write a `macro_rules!`.
    pub(super) fn calls_declaring_macros(&mut self, krate: CrateId) -> Vec<ItemId> {
        if let Some(known) = self.generated.declaring_macros.get(&krate) {
            return known.clone();
        }
        let mut calls = self.krate(krate).invocations.clone();
        calls.retain(|&call| self.expansion(call).declares_macros);
        self.generated.declaring_macros.insert(krate, calls.clone());
        calls
    }

    /// Drops the cached expansions of a scope's macro calls.
    pub(super) fn forget_expansions(&mut self, scope: ScopeId) {
        self.generated.declared.remove(&scope);
        for call in &self.scopes[scope.0].invocations {
            self.generated.expansions.remove(call);
        }
    }

    /// The types and traits for which a call may write impls.
    pub(crate) fn implemented_by(&mut self, call: ItemId) -> Rc<[ItemId]> {
        if let Some(known) = self.implemented.get(&call) {
            return known.clone();
        }
        let scope = self.items[call.0].scope;
        let mut types = Vec::new();
        let expansion = self.expansion(call);
        let homes: BTreeSet<_> = expansion.rules.iter().map(|id| self.items[id.0].scope).collect();
        for path in &expansion.implements {
            let is_from_home = path.segments.first().is_some_and(|head| &**head == "$crate");
            for &scope in homes.iter().filter(|_| is_from_home).chain([&scope]) {
                types.extend(self.local_types(scope, path).into_iter().filter(|&id| id != call));
            }
        }
        self.implemented.entry(call).or_insert(types.into()).clone()
    }
}

fn squashed(name: &str) -> String {
    name.to_lowercase().replace('_', "")
}
