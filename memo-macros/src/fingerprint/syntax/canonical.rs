//! The canonical form of an item: its tokens without what cannot change a result.
//!
//! Each rule merges spellings that mean the same, above all those that rustfmt chooses between.
//! The outcome is hashed, so a change to a rule makes users recompute.

use super::attribute::{Attribute, significant_options};
use super::bodies::unwrap_bodies;
use super::import::{Import, Path};
use super::literal::plain_literal;
use super::logging::{Log, drop_unused_timers, is_log_name, log_at, no_op_statement};
use super::meanings::NameInfo;
use super::token::{Token, TokenKind, find, spell, split_expressions, split_types, text_at};

pub(crate) fn canonical(tokens: &[Token], meanings: &mut dyn NameInfo) -> Vec<Token> {
    Rewriter { meanings }.list(tokens, false)
}

struct Rewriter<'a> {
    meanings: &'a mut dyn NameInfo,
}

impl Rewriter<'_> {
    fn list(&mut self, tokens: &[Token], is_block: bool) -> Vec<Token> {
        let mut out: Vec<Token> = Vec::with_capacity(tokens.len());
        let (mut i, mut has_bodies) = (0, false);
        while i < tokens.len() {
            let token = &tokens[i];
            let before = text_at(&out, out.len().wrapping_sub(1));
            let next = text_at(tokens, i + 1);
            let starts_statement = is_block && matches!(before.as_bytes(), b"" | b";" | b"{");
            if starts_statement || matches!(before.as_bytes(), b"=>" | b"|" | b"||") {
                match log_at(tokens, i, self.meanings) {
                    Some(Log::Pure { end }) => {
                        out.extend((!starts_statement).then(|| Token::group("{", Vec::new())));
                        i = end;
                        continue;
                    }
                    Some(Log::Impure { arguments, at }) => {
                        out.extend_from_slice(&tokens[i..at]);
                        out.push(self.group(&Token::group("(", arguments), &out));
                        i = at + 1;
                        continue;
                    }
                    None => {}
                }
            }
            match token.text.as_bytes() {
                b"#" if Attribute::at(tokens, i).is_some() => {
                    i += self.attributes(&tokens[i..], &mut out);
                    continue;
                }
                b"use" if starts_statement => {
                    let length = imports(&tokens[i..], &mut out);
                    if length > 0 {
                        i += length;
                        continue;
                    }
                    out.push(token.clone());
                }
                b"pub" => i += usize::from(next == "(" && is_restriction(tokens[i + 1].inner())),
                b";" if is_block && (matches!(before, "" | ";") || ends_with_loop(&out)) => {}
                b"," if matches!(next, "" | ">" | "{" | ";" | "=") && ends_generics(&out, next) => {
                }
                b"where" if matches!(next, "" | "{" | ";") => {}
                b"\"C\"" if before == "extern" => {}
                b"(" | b"[" | b"{" => {
                    let group = self.group(token, &out);
                    let is_no_op =
                        is_block && group.is("{") && group.inner().is_empty() && next != "else";
                    match is_no_op.then(|| no_op_statement(&out, self.meanings)).flatten() {
                        Some(start) => out.truncate(start),
                        None => out.push(group),
                    }
                }
                _ if token.kind == TokenKind::Literal => out.push(plain_literal(token)),
                text => {
                    has_bodies |= matches!(text, b"=>" | b"|" | b"||");
                    out.push(token.clone());
                }
            }
            i += 1;
        }
        if is_block {
            drop_unused_timers(&mut out, self.meanings);
            drop_semicolon_after_jump(&mut out);
        }
        if has_bodies { unwrap_bodies(&out) } else { out }
    }

    fn group(&mut self, group: &Token, before: &[Token]) -> Token {
        let back = |distance: usize| before.get(before.len().wrapping_sub(distance));
        let called =
            back(2).filter(|name| name.is_ident() && text_at(before, before.len() - 1) == "!");
        if called.is_some_and(|name| name.is("stringify") || name.text.contains("quote")) {
            return group.clone();
        }
        if back(3).is_some_and(|keyword| keyword.is("macro_rules")) {
            return Token::group("{", self.rules(group.inner()));
        }
        let mut inner = self.list(group.inner(), group.is("{"));
        let is_list = !group.is("(") || ends_callee(before) || called.is_some();
        if inner.last().is_some_and(|last| last.is(",")) {
            // A one-element tuple keeps its comma, which distinguishes it from an expression in
            // parentheses.
            if is_list || has_several(&inner) {
                inner.pop();
            }
        }
        match inner.as_slice() {
            [only] if !is_list && only.is("(") => only.clone(),
            _ if called.is_some() => Token::group("(", inner),
            _ => Token::group(&group.text, inner),
        }
    }

    /// Rewrites the rules of a macro. Matchers are kept as they are, since every token in them
    /// matters.
    fn rules(&mut self, tokens: &[Token]) -> Vec<Token> {
        let mut out = Vec::new();
        for (i, token) in tokens.iter().enumerate().filter(|(_, token)| !token.is(";")) {
            out.push(match text_at(tokens, i.wrapping_sub(1)) {
                _ if !token.is_group() => token.clone(),
                "=>" => Token::group("{", self.list(token.inner(), true)),
                _ => Token::group("(", token.inner().to_vec()),
            });
        }
        out
    }

    /// Rewrites the attributes that `tokens` start with, and returns how many tokens they were.
    fn attributes(&mut self, tokens: &[Token], out: &mut Vec<Token>) -> usize {
        let (attributes, length) = Attribute::leading(tokens);
        let mut derives = Vec::new();
        for each in attributes.into_iter().filter(|each| !each.is_inert()) {
            if each.name() == "derive" {
                derives.extend(split_types(each.arguments()));
            } else if let Some(kept) = self.attribute(each) {
                out.extend(Attribute(&kept).to_tokens());
            }
        }
        if let Some(kept) = self.derive(derives) {
            out.extend(Attribute(&kept).to_tokens());
        }
        length
    }

    fn derive(&mut self, mut derives: Vec<&[Token]>) -> Option<Vec<Token>> {
        // `Debug` is ignored: it is often derived for a new log line, and cannot change code that
        // already compiled.
        derives.retain(|derive| {
            let path = Path::leading(derive).0;
            path.last() != "Debug" || !self.meanings.is_builtin(&path)
        });
        derives.sort_by_cached_key(|derive| spell(derive));
        let list = Token::group("(", derives.join(&Token::punct(",")));
        (!derives.is_empty()).then(|| vec![Token::ident("derive"), list])
    }

    fn attribute(&mut self, each: Attribute<'_>) -> Option<Vec<Token>> {
        let (name, parts) = if let Some((condition, guarded)) = each.conditional() {
            let guarded = guarded.into_iter().filter(|guarded| !guarded.is_inert());
            let mut parts: Vec<_> = guarded.filter_map(|guarded| self.attribute(guarded)).collect();
            if !parts.is_empty() {
                parts.insert(0, self.list(condition, false));
            }
            ("cfg_attr", parts)
        } else if each.name() == "derive" {
            return self.derive(split_types(each.arguments()));
        } else if self.meanings.is_memoize(&Path::leading(each.path()).0) {
            let options = significant_options(each.arguments()).into_iter();
            ("memoize", options.map(|option| self.list(option, false)).collect())
        } else {
            return Some(self.list(each.0, false));
        };
        let arguments = Token::group("(", parts.join(&Token::punct(",")));
        (!parts.is_empty()).then(|| vec![Token::ident(name), arguments])
    }
}

/// Flattens and sorts the `use` statements that `tokens` start with; returns their length.
fn imports(tokens: &[Token], out: &mut Vec<Token>) -> usize {
    let (mut imports, mut length) = (Vec::new(), 0);
    while text_at(tokens, length) == "use" {
        let end = find(tokens, length, &[";"]);
        let Some(leaves) = Import::flatten(&tokens[length + 1..end]) else {
            break;
        };
        imports.extend(leaves);
        length = end + 1;
    }
    imports.retain(|import| {
        let from_logger =
            import.path.segments.first().is_some_and(|c| matches!(&**c, "log" | "tracing"));
        !(from_logger && is_log_name(&import.name))
    });
    imports.sort();
    out.extend(imports.iter().flat_map(Import::to_tokens));
    length
}

/// Whether a list of types or expressions surely has more than one.
fn has_several(list: &[Token]) -> bool {
    let opens_generics = |i: usize| {
        let before = text_at(list, i.wrapping_sub(1));
        list[i].is("<") && (i == 0 || before.starts_with(char::is_uppercase))
    };
    let has_generics = (0..list.len()).any(opens_generics);
    split_expressions(list).len() > 1 && (!has_generics || split_types(list).len() > 1)
}

/// Whether these are the parentheses of `pub(crate)`, and not a tuple field's type.
fn is_restriction(inner: &[Token]) -> bool {
    matches!((text_at(inner, 0), inner.len()), ("crate" | "self" | "super", 1) | ("in", _))
}

/// Whether a comma between `before` and `next` trails generic arguments or a `where` clause.
fn ends_generics(before: &[Token], next: &str) -> bool {
    let mut header = before.iter().rev().take_while(|token| !token.is("{") && !token.is(";"));
    next == ">" || header.any(|token| token.is("where"))
}

/// Whether parentheses after these tokens hold arguments or parameters.
fn ends_callee(before: &[Token]) -> bool {
    let Some(last) = before.last() else {
        return false;
    };
    match last.kind {
        TokenKind::Ident => text_at(before, before.len().wrapping_sub(2)) != "$",
        TokenKind::Group => !last.is("{") && text_at(before, before.len().wrapping_sub(2)) != "#",
        // A `>` may also be a comparison with a one-element tuple. Dropping that comma is safe,
        // because the other operand must be a tuple too.
        _ => matches!(&*last.text, ">" | "fn" | "?"),
    }
}

/// Whether the last statement is a `for` or `while` loop, which needs no semicolon.
fn ends_with_loop(statements: &[Token]) -> bool {
    let Some((_, header)) = statements.split_last().filter(|(body, _)| body.is("{")) else {
        return false;
    };
    let start =
        header.iter().rposition(|token| token.is(";") || token.is("{")).map_or(0, |i| i + 1);
    matches!(text_at(header, start), "for" | "while")
}

/// `{ return x; }` is `{ return x }`.
fn drop_semicolon_after_jump(block: &mut Vec<Token>) {
    let Some((last, statements)) = block.split_last() else {
        return;
    };
    if last.is(";") {
        let start = statements.iter().rposition(|token| token.is(";")).map_or(0, |i| i + 1);
        let jump = find(statements, start, &["return", "break", "continue"]);
        if jump < statements.len() && (jump == start || statements[jump - 1].is("{")) {
            block.pop();
        }
    }
}
