//! Normalizes the bodies of closures and match arms, whose braces rustfmt adds and removes.

use super::token::{Token, TokenKind, closure_bar, find, text_at};

/// Takes the braces from closures and match arms that are one expression, and ends each arm with
/// one comma.
pub(super) fn unwrap_bodies(tokens: &[Token]) -> Vec<Token> {
    let has_arms = tokens.iter().any(|token| token.is("=>"));
    let mut out: Vec<Token> = Vec::with_capacity(tokens.len());
    let mut in_arm = false;
    let mut i = 0;
    while i < tokens.len() {
        let token = &tokens[i];
        let starts_arm = has_arms && out.last().is_none_or(|last| last.is(","));
        if starts_arm && token.is("|") && is_leading_bar(&tokens[i..]) {
            i += 1;
            continue;
        }
        let is_arrow = token.is("=>");
        let last = if is_arrow { Some(i) } else { closure_bar(tokens, i) };
        let Some(last) = last else {
            out.push(token.clone());
            in_arm &= !token.is(",");
            if in_arm && token.is("{") && tokens.get(i + 1).is_some_and(starts_pattern) {
                out.push(Token::punct(","));
                in_arm = false;
            }
            i += 1;
            continue;
        };
        out.extend_from_slice(&tokens[i..=last]);
        i = last + 1;
        in_arm |= is_arrow;
        let after = text_at(tokens, i + 1);
        let is_whole = matches!(after, "" | "," | ";") || is_arrow && !matches!(after, "." | "?");
        if text_at(tokens, i) == "{" && is_whole {
            push_body(&tokens[i], &mut out);
            i += 1;
            if is_arrow && !matches!(after, "" | "," | ";") {
                out.push(Token::punct(","));
                in_arm = false;
            }
        }
    }
    out
}

fn push_body(block: &Token, out: &mut Vec<Token>) {
    match block.inner() {
        [only] if only.is("{") => push_body(only, out),
        inner if inner.is_empty() || inner.iter().any(|token| token.is(";")) => {
            out.push(block.clone())
        }
        inner => out.extend_from_slice(inner),
    }
}

/// Whether the `|` at the start of `tokens` leads a pattern, and does not open a closure.
fn is_leading_bar(tokens: &[Token]) -> bool {
    text_at(tokens, find(tokens, 0, &["=>", ",", ":"])) == "=>"
}

fn starts_pattern(token: &Token) -> bool {
    matches!(token.kind, TokenKind::Ident | TokenKind::Literal)
        || matches!(&*token.text, "_" | "(" | "[")
}
