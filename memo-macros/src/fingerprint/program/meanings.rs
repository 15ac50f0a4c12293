//! Implements `NameInfo`, which the canonical form consults, for the names of one scope.

use super::resolve::Namespace;
use super::{Definition, Item, ItemId, Program, ScopeId};
use crate::fingerprint::syntax::attribute::Attribute;
use crate::fingerprint::syntax::canonical::canonical;
use crate::fingerprint::syntax::declaration::ItemKind;
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::meanings::NameInfo;
use crate::fingerprint::syntax::prelude::takes_expressions;
use crate::fingerprint::syntax::rules::rule_bodies;
use crate::fingerprint::syntax::token::{Token, text_at, walk};

struct ScopeNameInfo<'a> {
    program: &'a mut Program,
    scope: ScopeId,
    /// True while a macro's body is checked for whether it only logs its arguments.
    is_wrapper: bool,
}

impl Program {
    /// The canonical form of `tokens`, written in `scope`.
    pub(super) fn canonical(&mut self, tokens: &[Token], scope: ScopeId) -> Vec<Token> {
        canonical(tokens, &mut ScopeNameInfo { program: self, scope, is_wrapper: false })
    }

    /// The item's `#[memoize]` attribute, under any name. The flag is false under a `cfg_attr`.
    pub(crate) fn memoize_attribute<'a>(
        &mut self,
        item: &'a Item,
    ) -> Option<(Attribute<'a>, bool)> {
        if item.form != ItemKind::Function {
            return None;
        }
        let mut names = ScopeNameInfo { program: self, scope: item.scope, is_wrapper: false };
        Attribute::leading(&item.tokens).0.into_iter().find_map(|written| {
            let mut possible = written.unconditional().into_iter().filter(|each| !each.is_inert());
            let found = possible.find(|each| names.is_memoize(&Path::leading(each.path()).0))?;
            Some((found, written.conditional().is_none()))
        })
    }

    /// Whether every rule of a macro is empty once its log statements are removed.
    fn is_log_wrapper(&mut self, id: ItemId, scope: ScopeId) -> bool {
        fn is_blank(token: &Token) -> bool {
            token.is("{") && token.inner().iter().all(is_blank)
        }
        if let Some(&known) = self.log_wrappers.get(&(id, scope)) {
            return known;
        }
        let item = self.item(id);
        let bodies: Vec<_> =
            rule_bodies(&item.tokens).filter(|_| item.form == ItemKind::MacroRules).collect();
        let meanings = &mut ScopeNameInfo { program: self, scope, is_wrapper: true };
        let answer = !bodies.is_empty()
            && bodies.into_iter().all(|body| {
                // A rule that is empty to begin with is not a log statement: it may be a stub for
                // anything.
                let body = [Token::group("{", body.to_vec())];
                !is_blank(&body[0]) && canonical(&body, meanings).iter().all(is_blank)
            });
        self.log_wrappers.insert((id, scope), answer);
        answer
    }
}

impl NameInfo for ScopeNameInfo<'_> {
    fn wraps_logs(&mut self, path: &Path) -> bool {
        if self.is_wrapper {
            return false;
        }
        let found = &self.program.resolve(self.scope, path, Namespace::Macro).found;
        !found.is_empty()
            && found.iter().all(|each| {
                matches!(each, Definition::Item(id, _) if self.program.is_log_wrapper(*id, self.scope))
            })
    }

    fn has_effects(&mut self, method: &str) -> bool {
        let krate = self.program.krate(self.program.scope(self.scope).krate);
        let mut members = krate.members.get(method).into_iter().flatten();
        // Iterating over a channel empties it.
        method == "iter" && krate.has_channels
            || members.any(|id| changes_its_receiver(&self.program.items[id.0].tokens))
    }

    fn has_pure_arguments(&self) -> bool {
        self.is_wrapper
    }

    fn only_logs(&mut self, path: &Path) -> bool {
        // A build script's prints are instructions to cargo, and not logging.
        let krate = self.program.krate(self.program.scope(self.scope).krate);
        if krate.is_build_script && matches!(path.last(), "print" | "println") {
            return false;
        }
        let is_logger = |definition: &Definition| matches!(definition, Definition::Foreign(krate, _) if matches!(&*krate.package, "std" | "log" | "tracing"));
        let resolution = self.program.resolve(self.scope, path, Namespace::Macro);
        match resolution.found.as_slice() {
            [] => takes_expressions(path.last()) || resolution.guesses.iter().any(is_logger),
            found => found.iter().all(is_logger),
        }
    }

    fn is_builtin(&mut self, path: &Path) -> bool {
        let found = &self.program.resolve(self.scope, path, Namespace::Macro).found;
        found
            .iter()
            .all(|each| matches!(each, Definition::Foreign(krate, _) if krate.package == "std"))
    }

    fn is_memoize(&mut self, path: &Path) -> bool {
        let is_ours = |definition: &Definition| matches!(definition, Definition::Foreign(krate, path) if krate.package == "memo-core" && path.last().is_some_and(|name| &**name == "memoize"));
        path.last() == "memoize"
            || self.program.resolve(self.scope, path, Namespace::Macro).found.iter().any(is_ours)
    }
}

fn changes_its_receiver(method: &[Token]) -> bool {
    let mut changes = false;
    walk(method, &mut |tokens, i| {
        changes |= match (&*tokens[i].text, text_at(tokens, i + 1)) {
            ("mut", "self") | (".", "set" | "store" | "swap" | "borrow_mut") => true,
            (".", name) => name.starts_with("fetch_"),
            _ => false,
        }
    });
    changes
}
