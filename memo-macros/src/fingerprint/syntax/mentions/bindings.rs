//! The statements that bind names, and how far each binding reaches.

use super::{ScanMode, Scanner};
use crate::fingerprint::syntax::attribute::Attribute;
use crate::fingerprint::syntax::pattern::{Variable, variables};
use crate::fingerprint::syntax::token::{
    Name, Token, contains, find, split_expressions, text_at, walk,
};

impl Scanner {
    pub(super) fn keyword(&mut self, tokens: &[Token], i: usize, mode: ScanMode) -> usize {
        let before = text_at(tokens, i.wrapping_sub(1));
        match tokens[i].text.as_bytes() {
            b"use" if text_at(tokens, i + 1) != "<" => find(tokens, i, &[";"]),
            b"let" if matches!(before, "" | ";" | "{" | "[") => {
                let end = find(tokens, i, &[";"]);
                let equals = find(&tokens[..end], i, &["="]);
                let bound = self.declare(variables(&tokens[i + 1..equals]));
                self.with(&bound, &tokens[i + 1..equals], mode);
                self.list(&tokens[equals..end], mode);
                // A statement with an attribute may be disabled by `cfg`, so its variables are not
                // certainly in scope.
                if before != "[" {
                    self.in_scope.extend(bound);
                }
                end
            }
            b"let" => self.binding_block(tokens, i, "=", mode),
            b"for" if text_at(tokens, i + 1) != "<" => self.binding_block(tokens, i, "in", mode),
            b"enum"
                if text_at(tokens, tokens.len() - 1) == "{"
                    // Under `enum_dispatch`, each variant names a type.
                    && !contains(&tokens[..i], "enum_dispatch")
                    && find(tokens, i, &["{"]) == tokens.len() - 1 =>
            {
                self.list(&tokens[i + 1..tokens.len() - 1], mode);
                self.variants(tokens[tokens.len() - 1].inner());
                tokens.len()
            }
            _ => self.match_block(tokens, i, mode),
        }
    }

    /// Scans `for pattern in value {…}` or `let pattern = value {…}`.
    fn binding_block(
        &mut self,
        tokens: &[Token],
        i: usize,
        separator: &str,
        mode: ScanMode,
    ) -> usize {
        let middle = find(tokens, i + 1, &[separator, ";", "for", "fn", "impl"]);
        if text_at(tokens, middle) != separator {
            return i + 1;
        }
        let bound = self.declare(variables(&tokens[i + 1..middle]));
        let block = find(
            tokens,
            middle,
            &["{", "match", "if", "unsafe", "async", "loop", "const", "let", "|", "||"],
        );
        self.with(&bound, &tokens[i + 1..middle], mode);
        if text_at(tokens, block) != "{" || block == middle + 1 {
            return middle;
        }
        self.list(&tokens[middle..block], mode);
        self.with(&bound, tokens[block].inner(), mode);
        block + 1
    }

    /// Scans `match value {…}`, if that starts at `i`.
    fn match_block(&mut self, tokens: &[Token], i: usize, mode: ScanMode) -> usize {
        if !tokens[i].is("match") {
            return i + 1;
        }
        let has_arms = |token: &Token| token.is("{") && token.inner().iter().any(|t| t.is("=>"));
        let Some(block) = (i..tokens.len()).find(|&at| has_arms(&tokens[at])) else {
            return i + 1;
        };
        if find(tokens, i + 1, &["match", ";"]) < block {
            // These arms may not belong to this `match`, so any name in them may be rebound.
            self.forget_types(&tokens[i..]);
            return i + 1;
        }
        self.list(&tokens[i + 1..block], mode);
        for arm in split_expressions(tokens[block].inner()) {
            let pattern = &arm[..find(arm, 0, &["if", "=>"])];
            if find(arm, 0, &["=>"]) == arm.len()
                || pattern.iter().any(|token| token.is(">"))
                || arm.iter().filter(|t| t.is("=>")).count() > 1
            {
                self.forget_types(arm);
                self.list(arm, mode);
            } else {
                let bound = self.declare(variables(pattern));
                self.with(&bound, arm, mode);
            }
        }
        block + 1
    }

    /// Scans an enum's body, where a variant's name refers to nothing.
    fn variants(&mut self, body: &[Token]) {
        for variant in split_expressions(body) {
            let (_, name) = Attribute::leading(variant);
            self.list(&variant[..name], ScanMode::Code);
            self.list(variant.get(name + 1..).unwrap_or_default(), ScanMode::Code);
        }
    }

    pub(super) fn with(&mut self, bound: &[Name], tokens: &[Token], mode: ScanMode) {
        let outer = self.in_scope.len();
        self.in_scope.extend_from_slice(bound);
        self.list(tokens, mode);
        self.in_scope.truncate(outer);
    }

    /// Records these variables, and returns the names of those that cannot be constants.
    pub(super) fn declare(&mut self, variables: Vec<Variable>) -> Vec<Name> {
        let mut names = Vec::new();
        for Variable { name, written_type } in variables {
            if !name.starts_with(char::is_uppercase) {
                names.push(name.clone());
                self.mentions
                    .variables
                    .entry(name)
                    .and_modify(|known| *known = None)
                    .or_insert(written_type);
            }
        }
        names
    }

    /// Forgets the type of each variable that these tokens might bind again.
    pub(super) fn forget_types(&mut self, tokens: &[Token]) {
        walk(tokens, &mut |list, i| {
            if let Some(known) = self.mentions.variables.get_mut(&list[i].text) {
                *known = None;
            }
        });
    }
}
