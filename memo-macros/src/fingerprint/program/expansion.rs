//! An estimate of what one macro call expands to, from its text and that of its macros.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::derives::is_named_for;
use super::resolve::Namespace;
use super::{CrateId, Definition, Item, ItemId, Program, ScopeId};
use crate::fingerprint::syntax::attribute::Attribute;
use crate::fingerprint::syntax::declaration::{Declaration, ItemKind};
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::mentions::{Mentions, PathRole};
use crate::fingerprint::syntax::rules::{keywords, passed_on, rule_list, stands_alone, top_level};
use crate::fingerprint::syntax::token::{Name, Token, contains, find, identifiers, text_at, walk};

/// What a macro call in item position may expand to.
#[derive(Default)]
pub(crate) struct Expansion {
    /// The names that the call may declare.
    pub(super) names: BTreeSet<Name>,
    /// Whether the call may declare names that appear nowhere in its text.
    pub(super) declares_any_name: bool,
    /// Whether the call may run a macro whose source is not available.
    pub(super) is_unknown: bool,
    pub(super) declares_traits: bool,
    pub(super) declares_macros: bool,
    /// The paths of the types and traits for which the call may write impls.
    pub(super) implements: Vec<Path>,
    pub(super) derives: Vec<Path>,
    /// The call's arguments, and the arguments that its macros pass to other macros in item
    /// position.
    pub(super) given: Vec<Token>,
    /// The `macro_rules!` that the call runs, directly or not.
    pub(crate) rules: Vec<ItemId>,
}

impl Expansion {
    pub(crate) fn may_implement(&self, name: &str) -> bool {
        self.implements.iter().any(|path| path.last() == name)
            || self.derives.iter().any(|path| is_named_for(path.last(), name))
    }
}

impl Program {
    pub(crate) fn expansion(&mut self, call: ItemId) -> Rc<Expansion> {
        if let Some(known) = self.generated.expansions.get(&call) {
            return known.clone();
        }
        let was_finding = std::mem::replace(&mut self.generated.is_finding_macro, true);
        let expansion = Rc::new(self.estimate(&self.item(call)));
        self.generated.is_finding_macro = was_finding;
        self.generated.expansions.insert(call, expansion.clone());
        expansion
    }

    fn estimate(&mut self, call: &Item) -> Expansion {
        let mut expansion = Expansion::default();
        let Some(declaration) = Declaration::leading(&call.tokens) else {
            return expansion;
        };
        let arguments = declaration.body().unwrap_or_default();
        let path = Path::leading(declaration.rest).0;
        let (rules, calls_others) = self.rules_behind(call.scope, path.clone(), arguments);
        let gives_items = Declaration::all(arguments).1 && !arguments.is_empty();
        // Function bodies call many macros. Inside a block, a macro from outside the project is
        // assumed to declare nothing.
        let is_unknown = calls_others && !self.scope(call.scope).is_block;
        let (mut takes_names, mut writes_impls) = (is_unknown, is_unknown && !gives_items);
        let (mut headers, mut passed) = (Vec::new(), Vec::new());
        let keywords: Vec<_> =
            rules.iter().flat_map(|id| keywords(&self.items[id.0].tokens)).collect();
        for &id in &rules {
            let (body, top) = (self.item(id), self.top_level(id));
            passed.extend(passed_on(&top, &keywords));
            walk(rule_list(&body.tokens), &mut |tokens, i| match &*tokens[i].text {
                "fn" | "struct" | "enum" | "union" | "trait" | "type" | "mod" | "const"
                | "static" | "ref" | "as" => {
                    takes_names |=
                        matches!(text_at(tokens, i + 1), "$" | "[") && !tokens[i].is("as");
                    expansion.names.extend(
                        tokens
                            .get(i + 1)
                            .filter(|t| t.is_ident() && !tokens[i].is("as"))
                            .map(|t| t.text.clone()),
                    );
                    expansion.declares_traits |= tokens[i].is("trait");
                }
                "use" => {
                    let tree = &tokens[i..find(tokens, i, &[";"])];
                    takes_names |= contains(tree, "$");
                    expansion.declares_any_name |= contains(tree, "*");
                    expansion.names.extend(identifiers(tree));
                }
                "impl" => {
                    writes_impls = true;
                    headers.extend_from_slice(&tokens[i..find(tokens, i, &["{", "where", ";"])]);
                }
                "derive" => expansion.derives.extend(Attribute(&tokens[i..]).derives()),
                "macro_rules" => expansion.declares_macros = true,
                "paste" | "concat_idents" => expansion.declares_any_name = true,
                _ => {}
            });
        }
        let pastes = matches!(path.last(), "paste" | "include");
        expansion.declares_any_name |= pastes || rules.is_empty() && is_unknown && !gives_items;
        expansion.declares_traits |=
            path.last() == "include" || !gives_items && contains(arguments, "trait");
        expansion.given = [arguments, &passed].concat();
        if takes_names {
            walk(if gives_items { &passed } else { &expansion.given }, &mut |tokens, i| {
                let is_name =
                    text_at(tokens, i.wrapping_sub(1)) != "$" && text_at(tokens, i + 1) != "::";
                expansion
                    .names
                    .extend((tokens[i].is_ident() && is_name).then(|| tokens[i].text.clone()));
            });
        }
        if writes_impls {
            headers.extend_from_slice(&expansion.given);
            let paths = Mentions::of_template(&headers).paths.into_iter();
            expansion.implements =
                paths.filter(|(_, role)| *role != PathRole::Macro).map(|(path, _)| path).collect();
        }
        expansion.is_unknown = calls_others;
        expansion.rules = rules;
        expansion
    }

    /// The `macro_rules!` that a call of `path` runs, and whether the call may run an unknown macro
    /// in item position.
    fn rules_behind(
        &mut self,
        scope: ScopeId,
        path: Path,
        arguments: &[Token],
    ) -> (Vec<ItemId>, bool) {
        let (mut rules, mut calls_others) = (Vec::new(), false);
        let handed = self.passed_macros(self.scope(scope).krate, arguments);
        let mut pending: Vec<_> = handed.into_iter().map(|path| (scope, path, false)).collect();
        pending.push((scope, path, true));
        while let Some((scope_of_call, path, is_item)) = pending.pop() {
            let found = self.follow(scope_of_call, &path, Namespace::Macro, false).found;
            let own = found.iter().filter_map(|definition| match definition {
                Definition::Item(id, _) if self.items[id.0].form == ItemKind::MacroRules => {
                    Some(*id)
                }
                _ => None,
            });
            let own: Vec<_> = own.collect();
            calls_others |= own.is_empty() && is_item;
            for id in own {
                if rules.contains(&id) {
                    continue;
                }
                rules.push(id);
                let rule = self.item(id);
                for (path, is_item) in self.callees(id).iter().cloned() {
                    pending.push((
                        scope,
                        path.clone(),
                        is_item
                            && &*path.segments[0] != "$crate"
                            && rule.krate == self.scope(scope).krate,
                    ));
                    pending.push((rule.scope, path, is_item));
                }
            }
        }
        (rules, calls_others)
    }

    pub(super) fn top_level(&mut self, rules: ItemId) -> Rc<[Token]> {
        let known = self.generated.top_levels.entry(rules);
        known.or_insert_with(|| top_level(&self.items[rules.0].tokens).into()).clone()
    }

    fn callees(&mut self, rules: ItemId) -> Rc<[(Path, bool)]> {
        if let Some(known) = self.generated.callees.get(&rules) {
            return known.clone();
        }
        let item = self.item(rules);
        let top = self.top_level(rules);
        let paths = Mentions::of_template(rule_list(&item.tokens)).paths;
        let calls =
            paths.into_iter().filter(|(_, role)| *role == PathRole::Macro).map(|(path, _)| {
                let is_item = top.windows(2).any(|pair| pair[0].is(path.last()) && pair[1].is("!"));
                (path, is_item)
            });
        let handed = self.passed_macros(item.krate, &top).into_iter().map(|path| (path, false));
        self.generated.callees.entry(rules).or_insert(calls.chain(handed).collect()).clone()
    }

    /// The crate's macros whose names are passed as whole arguments, as `implement` is in
    /// `for_each_type!(implement)`.
    fn passed_macros(&self, krate: CrateId, tokens: &[Token]) -> Vec<Path> {
        let mut paths = Vec::new();
        walk(tokens, &mut |list, i| {
            if self.krate(krate).macros.contains_key(&list[i].text) && stands_alone(list, i) {
                paths.push(Path { global: false, segments: vec![list[i].text.clone()] });
            }
        });
        paths
    }
}
