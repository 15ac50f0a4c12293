//! Indexes the `mod` and `use` lines that macros generate, since they lead to code outside the
//! macro.

use std::collections::BTreeSet;

use super::Site;
use crate::fingerprint::program::expansion::Expansion;
use crate::fingerprint::program::resolve::Namespace;
use crate::fingerprint::program::{BindingTarget, CrateId, ItemId, Program};
use crate::fingerprint::project::Extern;
use crate::fingerprint::syntax::import::{Import, Path};
use crate::fingerprint::syntax::rules::{fill, first_variable};
use crate::fingerprint::syntax::token::{Token, find, identifiers, text_at, walk};

impl Program {
    /// Completes a crate's scopes from `first` on. Globs and macro calls are resolved in turns,
    /// because a call's macro is known only after the globs are, and the macro may generate more
    /// globs.
    pub(super) fn finish_scopes(&mut self, krate: CrateId, first: usize) {
        self.resolve_globs(krate, first);
        while self.outside_lookups(|program| program.index_written(krate)) {
            self.resolve_globs(krate, first);
        }
    }

    /// Indexes what the macro calls found so far may generate. Returns false if they generate
    /// nothing.
    fn index_written(&mut self, krate: CrateId) -> bool {
        let mut has_written = false;
        for (id, place) in std::mem::take(&mut self.crates[krate.0].unread_calls) {
            let (call, expansion) = (self.item(id), self.expansion(id));
            let place = place.under(&[&call.tokens[..], &[Token::punct(";")]].concat());
            if !self.scope(place.scope).is_block {
                has_written |= self.index_written_modules(&expansion, &place);
            }
            for &rule in &expansion.rules {
                has_written |= self.index_written_imports(rule, &expansion.given, &place);
            }
        }
        has_written
    }

    /// Reads each undeclared file that a `mod` in a call or in its macros may name.
    fn index_written_modules(&mut self, expansion: &Expansion, place: &Site) -> bool {
        let (mut names, mut takes_names) = (Vec::new(), false);
        let rules = expansion.rules.iter().map(|id| &self.items[id.0].tokens);
        for text in rules.chain([&expansion.given]) {
            walk(text, &mut |tokens, i| {
                if tokens[i].is("mod") {
                    takes_names |= text_at(tokens, i + 1) == "$";
                    names.extend(tokens.get(i + 1).map(|name| name.text.clone()));
                }
            });
        }
        if takes_names {
            names.extend(identifiers(&expansion.given));
        }
        let known = self.scopes.len();
        for name in names {
            let mut bindings = self.scope(place.scope).names.get(&name).into_iter().flatten();
            let is_known = bindings.any(|b| matches!(b.target, BindingTarget::Module(_)));
            if !is_known && place.has_module_file(&name) {
                let scope = self.add_module(&name, None, None, place);
                self.bind(name, BindingTarget::Module(scope), true, place);
            }
        }
        self.scopes.len() > known
    }

    /// Adds a macro's imports, with its variables replaced by the names in the call's arguments.
    fn index_written_imports(&mut self, rule: ItemId, given: &[Token], place: &Site) -> bool {
        // Limits how many combinations are tried when a macro has several variables.
        const MAX_COMBINATIONS: usize = 4096;
        let text = self.top_level(rule);
        let starts = (0..text.len()).filter(|&i| text[i].is("use"));
        let mut trees: Vec<_> =
            starts.map(|i| text[i + 1..find(&text, i, &[";"])].to_vec()).collect();
        if trees.is_empty() {
            return false;
        }
        let home = [Token::ident(
            &self.name_of_crate(self.items[rule.0].krate, self.scope(place.scope).krate),
        )];
        let values = paths(given);
        let (mut imports, mut next) = (BTreeSet::new(), 0);
        while let Some(tree) = trees.get(next).filter(|_| next < MAX_COMBINATIONS).cloned() {
            match first_variable(&tree) {
                Some(variable) => {
                    let values = if variable == "crate" { &[&home[..]] } else { &values[..] };
                    let filled = |&value| fill(&tree, &|name| (name == variable).then_some(value));
                    trees.extend(
                        values
                            .iter()
                            .take(MAX_COMBINATIONS.saturating_sub(trees.len()))
                            .map(filled),
                    );
                }
                None => imports.extend(Import::flatten(&tree).unwrap_or_default()),
            }
            next += 1;
        }
        // A name that was meant for another variable would be mistaken for a crate's name.
        imports.retain(|import| {
            let segments = import.path.segments.iter().take(1).cloned().collect();
            let head = Path { global: import.path.global, segments };
            !self.follow(place.scope, &head, Namespace::Type, true).found.is_empty()
        });
        let has_any = !imports.is_empty();
        imports.into_iter().for_each(|import| self.add_import(import, true, place));
        has_any
    }

    /// The first segment of a path that leads from the crate `from` to `krate`.
    fn name_of_crate(&self, krate: CrateId, from: CrateId) -> String {
        let named = self.krate(from).externs.iter().find(|(_, found)| {
            matches!(found, Extern::Local(package) if self.dependencies.get(&package.library) == Some(&krate))
        });
        named.map_or("crate", |(name, _)| name).to_owned()
    }
}

/// The paths at any depth.
fn paths(tokens: &[Token]) -> Vec<&[Token]> {
    let mut paths = Vec::new();
    walk(tokens, &mut |list, i| {
        if list[i].is_ident() && !matches!(text_at(list, i.wrapping_sub(1)), "::" | "$") {
            paths.push(&list[i..i + Path::leading(&list[i..]).1]);
        }
    });
    paths
}
