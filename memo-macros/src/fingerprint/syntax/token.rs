//! Token trees as plain data, and functions to search and split them.

use std::rc::Rc;

/// The text of a token.
pub(crate) type Name = Rc<str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    /// An identifier, or one of the keywords that may start a path.
    Ident,
    Keyword,
    Lifetime,
    Literal,
    Punct,
    /// Tokens between delimiters. Its text is the opening one.
    Group,
}

#[derive(Clone, Debug)]
pub(crate) struct Token {
    pub(crate) kind: TokenKind,
    pub(crate) text: Name,
    /// The source line, which is used to find the memoized function in its file. It is never
    /// hashed.
    pub(crate) line: usize,
    /// The doc comments before it. They are hashed only under a macro that reads them.
    pub(crate) docs: Option<Rc<String>>,
    inner: Option<Rc<[Token]>>,
}

impl Token {
    pub(crate) fn new(kind: TokenKind, text: &str, line: usize) -> Self {
        Self { kind, text: text.into(), line, docs: None, inner: None }
    }

    pub(crate) fn punct(text: &str) -> Self {
        Self::new(TokenKind::Punct, text, 0)
    }

    pub(crate) fn ident(text: &str) -> Self {
        Self::new(TokenKind::Ident, text, 0)
    }

    pub(crate) fn group(open: &str, inner: Vec<Token>) -> Self {
        Self { inner: Some(inner.into()), ..Self::new(TokenKind::Group, open, 0) }
    }

    pub(crate) fn is(&self, text: &str) -> bool {
        *self.text == *text
    }

    pub(crate) fn is_ident(&self) -> bool {
        matches!(self.kind, TokenKind::Ident)
    }

    pub(crate) fn is_group(&self) -> bool {
        matches!(self.kind, TokenKind::Group)
    }

    /// What a group holds; nothing for any other token.
    pub(crate) fn inner(&self) -> &[Token] {
        match &self.inner {
            Some(inner) => inner,
            None => &[],
        }
    }

    /// The content of a string literal, with the escapes undone that a path or a name may hold.
    pub(crate) fn string(&self) -> Option<String> {
        if !matches!(self.kind, TokenKind::Literal) || !self.text.starts_with(['"', 'r']) {
            return None;
        }
        let content = self.text.get(self.text.find('"')? + 1..self.text.rfind('"')?)?;
        Some(if self.text.starts_with('r') {
            content.to_owned()
        } else {
            content.replace("\\\"", "\"").replace("\\\\", "\\")
        })
    }

    /// Whether this is a string that may hold `{variable}` or `variable$`.
    pub(crate) fn may_format(&self, variable: &str) -> bool {
        matches!(self.kind, TokenKind::Literal)
            && self.text.match_indices(variable).any(|(at, _)| {
                let after = &self.text[at + variable.len()..];
                after.starts_with('$')
                    || self.text[..at].ends_with('{') && after.starts_with(['}', ':', ' '])
            })
    }
}

/// The text at `index`. It is empty outside the slice, so that `index.wrapping_sub(1)` is safe.
pub(crate) fn text_at(tokens: &[Token], index: usize) -> &str {
    if index < tokens.len() { &tokens[index].text } else { "" }
}

/// The index of the first token from `start` on that has one of these texts, else the length.
pub(crate) fn find(tokens: &[Token], start: usize, texts: &[&str]) -> usize {
    (start..tokens.len()).find(|&i| texts.contains(&&*tokens[i].text)).unwrap_or(tokens.len())
}

/// Like [`find`], for types and signatures: what stands between `<` and `>` is passed over.
pub(crate) fn find_outside_angles(tokens: &[Token], start: usize, texts: &[&str]) -> usize {
    let mut i = start;
    while i < tokens.len() && !texts.contains(&&*tokens[i].text) {
        i = if tokens[i].is("<") { after_angles(tokens, i) } else { i + 1 };
    }
    i.min(tokens.len())
}

/// The index after the `>` that closes the `<` at `open`.
pub(crate) fn after_angles(tokens: &[Token], open: usize) -> usize {
    let mut depth = 0_usize;
    for (i, token) in tokens.iter().enumerate().skip(open) {
        match &*token.text {
            "<" => depth += 1,
            ">" if depth <= 1 => return i + 1,
            ">" => depth -= 1,
            _ => {}
        }
    }
    open + 1
}

/// If a closure's parameters start at `open`, the index of its closing bar.
pub(crate) fn closure_bar(tokens: &[Token], open: usize) -> Option<usize> {
    let text = text_at(tokens, open);
    if !matches!(text, "|" | "||") {
        return None;
    }
    let starts_expression = open == 0
        || match tokens[open - 1].kind {
            TokenKind::Keyword => {
                !matches!(text_at(tokens, open - 1), "await" | "true" | "false" | "_")
            }
            TokenKind::Punct => !matches!(text_at(tokens, open - 1), "?" | ">" | "." | ".."),
            _ => false,
        };
    let close = if text == "||" { open } else { find(tokens, open + 1, &["|", "=>", ";"]) };
    (starts_expression && text_at(tokens, close).starts_with('|')).then_some(close)
}

/// Splits a list of expressions, leaving the commas of turbofishes and closures alone.
pub(crate) fn split_expressions(tokens: &[Token]) -> Vec<&[Token]> {
    let mut parts = Vec::new();
    let (mut start, mut i) = (0, 0);
    while i < tokens.len() {
        match &*tokens[i].text {
            "," => {
                parts.push(&tokens[start..i]);
                start = i + 1;
            }
            "::" if text_at(tokens, i + 1) == "<" => i = after_angles(tokens, i + 1) - 1,
            "|" => i = closure_bar(tokens, i).unwrap_or(i),
            _ => {}
        }
        i += 1;
    }
    if start < tokens.len() {
        parts.push(&tokens[start..]);
    }
    parts
}

/// Splits a list of parameters, fields or types.
pub(crate) fn split_types(tokens: &[Token]) -> Vec<&[Token]> {
    let mut parts = Vec::new();
    let mut start = 0;
    while start < tokens.len() {
        let end = find_outside_angles(tokens, start, &[","]);
        parts.push(&tokens[start..end]);
        start = end + 1;
    }
    parts
}

/// Calls `visit` with the list and the index of every token, at any depth.
pub(crate) fn walk<'a>(tokens: &'a [Token], visit: &mut dyn FnMut(&'a [Token], usize)) {
    let mut i = 0;
    while i < tokens.len() {
        visit(tokens, i);
        if let Some(inner) = &tokens[i].inner {
            walk(inner, visit);
        }
        i += 1;
    }
}

/// Whether a token at any depth has this text.
pub(crate) fn contains(tokens: &[Token], text: &str) -> bool {
    tokens.iter().any(|token| token.is(text) || contains(token.inner(), text))
}

/// The identifiers at any depth, except macro variables.
pub(crate) fn identifiers(tokens: &[Token]) -> Vec<Name> {
    let mut names = Vec::new();
    walk(tokens, &mut |tokens, i| {
        if tokens[i].is_ident() && text_at(tokens, i.wrapping_sub(1)) != "$" {
            names.push(tokens[i].text.clone());
        }
    });
    names
}

/// The text that is hashed: every token, followed by one space.
pub(crate) fn spell(tokens: &[Token]) -> String {
    fn write(tokens: &[Token], text: &mut String) {
        for token in tokens {
            text.push_str(&token.text);
            text.push(' ');
            if let Some(inner) = &token.inner {
                write(inner, text);
                text.push_str(closing(&token.text));
                text.push(' ');
            }
        }
    }
    let mut text = String::new();
    write(tokens, &mut text);
    text
}

/// The tokens roughly as a person would write them, for the names of items.
pub(crate) fn display(tokens: &[Token]) -> String {
    let mut text = String::new();
    for (i, token) in tokens.iter().enumerate() {
        let is_word = |token: &Token| !matches!(token.kind, TokenKind::Punct | TokenKind::Group);
        if token.is(",") && matches!(text_at(tokens, i + 1), "" | ">") {
            continue;
        }
        let spaced = i > 0
            && (is_word(token) && is_word(&tokens[i - 1])
                || matches!(&*token.text, "=" | "for")
                || matches!(text_at(tokens, i - 1), "," | "=" | "for"));
        if spaced {
            text.push(' ');
        }
        text.push_str(&token.text);
        if token.is_group() {
            text.push_str(&display(token.inner()));
            text.push_str(closing(&token.text));
        }
    }
    text
}

fn closing(open: &str) -> &'static str {
    match open {
        "(" => ")",
        "[" => "]",
        _ => "}",
    }
}
