//! Numbers a function's variables, so that renaming one changes nothing.
//!
//! A name is replaced everywhere in the function or nowhere, so two functions that differ in more
//! than their names stay distinct. A name is kept if any use of it may refer to something other
//! than a variable.

use std::collections::{HashMap, HashSet};

use super::attribute::Attribute;
use super::declaration::Signature;
use super::mentions::{Mentions, PathRole};
use super::pattern::parameters;
use super::prelude::is_builtin;
use super::token::{Name, Token, TokenKind, text_at, walk};

/// Numbers the variables of a function in canonical form, except the names for which `is_item`
/// holds.
pub(crate) fn numbered(
    function: &[Token],
    mentions: &Mentions,
    is_item: &mut dyn FnMut(&Name) -> bool,
) -> Vec<Token> {
    // An attribute's macro or an included file may use any name.
    let attributes = Attribute::leading(function).0;
    if attributes.iter().any(|each| !matches!(each.name(), "cfg" | "memoize"))
        || mentions.embeds.iter().any(|embed| &*embed.reader == "include")
    {
        return function.to_vec();
    }
    let mut uses = Uses { mentions, counts: HashMap::new(), doubtful: HashSet::new() };
    uses.scan(function, false);
    let Uses { mut counts, mut doubtful, .. } = uses;
    let unbound = mentions.paths.iter().filter(|(_, role)| *role != PathRole::Variable);
    doubtful.extend(unbound.filter_map(|(path, _)| path.segments.first().cloned()));
    // A name that appears only in a pattern may be a constant that a glob imports.
    counts.retain(|name, count| {
        (*count > 1 || name.starts_with('_'))
            && !doubtful.contains(name)
            && !mentions.loose_names.contains(name)
            && !is_builtin(name)
            && !is_item(name)
    });
    replace(function, &counts, &mut HashMap::new())
}

/// The names of a function's parameters, in order.
pub(crate) fn parameter_names(function: &[Token]) -> Vec<Name> {
    let list = Signature::of(function).map_or(&[][..], |signature| signature.parameters);
    parameters(list).into_iter().map(|variable| variable.name).collect()
}

struct Uses<'a> {
    mentions: &'a Mentions,
    counts: HashMap<Name, usize>,
    doubtful: HashSet<Name>,
}

impl Uses<'_> {
    fn scan(&mut self, tokens: &[Token], may_be_fields: bool) {
        for (i, token) in tokens.iter().enumerate() {
            let back = |distance: usize| text_at(tokens, i.wrapping_sub(distance));
            if token.is_group() {
                // The error message of `ensure!` quotes its condition, variable names included.
                if back(2) == "ensure" {
                    walk(token.inner(), &mut |list, i| {
                        self.doubtful.extend([list[i].text.clone()])
                    });
                }
                let is_block = token.inner().len() == 1 && !self.may_name_struct(&tokens[..i]);
                self.scan(token.inner(), token.is("{") && !is_block);
            } else if token.kind == TokenKind::Literal && token.text.contains('{') {
                let named = self.mentions.variables.keys().filter(|name| token.may_format(name));
                self.doubtful.extend(named.cloned());
            } else if is_use(tokens, i) && self.mentions.variables.contains_key(&token.text) {
                *self.counts.entry(token.text.clone()).or_default() += 1;
                let next = text_at(tokens, i + 1);
                let before = (1..).map(back).find(|text| !matches!(*text, "ref" | "mut"));
                let is_field = may_be_fields
                    && matches!(before, Some("" | "," | "["))
                    && matches!(next, "" | "," | ":");
                if is_field || matches!(back(1), "::" | "as" | "use" | "fn") || next == "::" {
                    self.doubtful.insert(token.text.clone());
                }
            }
        }
    }

    /// Whether braces after these tokens may hold a struct's fields.
    fn may_name_struct(&self, before: &[Token]) -> bool {
        before.last().is_some_and(|last| {
            last.is(">")
                || is_use(before, before.len() - 1)
                    && !self.mentions.variables.contains_key(&last.text)
                    && (last.is("Self") || !is_builtin(&last.text))
        })
    }
}

/// Whether the token is an identifier, and not a field or a method after a dot.
fn is_use(tokens: &[Token], i: usize) -> bool {
    tokens[i].is_ident() && text_at(tokens, i.wrapping_sub(1)) != "."
}

fn replace(
    tokens: &[Token],
    variables: &HashMap<Name, usize>,
    numbers: &mut HashMap<Name, usize>,
) -> Vec<Token> {
    let replaced = tokens.iter().enumerate().map(|(i, token)| {
        if token.is_group() {
            Token::group(&token.text, replace(token.inner(), variables, numbers))
        } else if is_use(tokens, i) && variables.contains_key(&token.text) {
            let next = numbers.len();
            Token::ident(&format!("%{}", numbers.entry(token.text.clone()).or_insert(next)))
        } else {
            token.clone()
        }
    });
    replaced.collect()
}
