//! Indexes macro calls in item position, and the items that their arguments contain.

use super::{Site, call_name};
use crate::fingerprint::program::Program;
use crate::fingerprint::syntax::attribute::{Attribute, attribute};
use crate::fingerprint::syntax::condition::{conditions, select_arms, unless};
use crate::fingerprint::syntax::declaration::{Declaration, ItemKind};
use crate::fingerprint::syntax::import::Path;
use crate::fingerprint::syntax::token::{Token, text_at};

impl Program {
    pub(super) fn index_invocation(&mut self, call: &Declaration<'_>, place: &Site) {
        let arguments = call.body().unwrap_or_default();
        let path = Path::leading(call.rest).0;
        let guarded = place.under(&conditions(&call.attributes));
        match path.last() {
            "include" => {
                let krate = self.scope(place.scope).krate;
                let files = self.included_paths(arguments, krate, &place.file);
                if files.iter().any(|file| self.index_file(&guarded.in_file(file))) {
                    return;
                }
            }
            "cfg_if" => return self.index_branches(if_branches(arguments), guarded),
            "cfg_select" => return self.index_branches(select_arms(arguments), guarded),
            _ => self.index_given_items(call, &guarded),
        }
        let label = format!("{}{}", self.scope(place.scope).prefix, call_name(call));
        let id = self.add_item(call, label, None, place);
        self.scopes[place.scope.0].invocations.push(id);
        self.crate_of(place).invocations.push(id);
        self.crate_of(place).unread_calls.push((id, place.clone()));
    }

    /// Indexes the whole items among a call's arguments, since most macros emit such items. Each
    /// then counts separately, together with the macro and the call's other arguments.
    fn index_given_items(&mut self, call: &Declaration<'_>, place: &Site) {
        let arguments = call.body().unwrap_or_default();
        let (mut items, complete) = Declaration::all(arguments);
        let mut wrapper = call.rest.to_vec();
        if complete {
            let (_, inner) = Attribute::inner(arguments);
            wrapper.pop();
            wrapper.push(Token::group("(", arguments[..inner].to_vec()));
        } else {
            // Macro calls inside a body were already found with that body's other items.
            items.retain(|item| {
                item.form != ItemKind::Invocation
                    && item.rest.last().is_some_and(|last| last.is("{") || last.is(";"))
                    && !self.scope(place.scope).is_block
            });
        }
        wrapper.push(Token::punct(";"));
        let wrapped = place.under(&wrapper);
        items.iter().for_each(|item| self.index(item, &wrapped));
    }

    /// Indexes `cfg` branches with their items. The compiler takes the first branch whose predicate
    /// holds.
    fn index_branches(&mut self, branches: Vec<(&[Token], &[Token])>, mut otherwise: Site) {
        for (predicate, items) in branches {
            if matches!(text_at(predicate, 0), "" | "_") {
                return self.index_items(items, &otherwise);
            }
            let guard = attribute("cfg", predicate.to_vec());
            if !self.is_switched_off(&Attribute::leading(&guard).0, &otherwise) {
                self.index_items(items, &otherwise.under(&guard));
            }
            otherwise = otherwise.under(&unless(predicate));
        }
    }
}

/// The predicates and bodies of `if #[cfg(…)] {…} else {…}`, the input of `cfg_if!`.
fn if_branches(tokens: &[Token]) -> Vec<(&[Token], &[Token])> {
    let blocks = tokens.iter().enumerate().filter(|(_, token)| token.is("{"));
    let guard =
        |i: usize| Attribute::at(tokens, i.wrapping_sub(2)).map(|(guard, _)| guard.arguments());
    blocks.map(|(i, block)| (guard(i).unwrap_or_default(), block.inner())).collect()
}
