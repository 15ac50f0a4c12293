//! Normalizes literals, so that equal values have one spelling.

use super::token::{Token, TokenKind};

/// Writes a number without separators or capital digits, and a raw string as a plain one.
pub(super) fn plain_literal(literal: &Token) -> Token {
    let text = match literal.text.as_bytes() {
        [b'0', b'x', ..] => literal.text.replace('_', "").to_lowercase(),
        [b'0'..=b'9', ..] if literal.text.contains('_') => literal.text.replace('_', ""),
        [b'r', ..] => match literal.string() {
            Some(content) => format!("\"{}\"", content.replace('\\', "\\\\").replace('"', "\\\"")),
            None => return literal.clone(),
        },
        _ => return literal.clone(),
    };
    Token::new(TokenKind::Literal, &text, literal.line)
}
