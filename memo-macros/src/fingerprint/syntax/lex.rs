//! Source text to token trees.
//!
//! The compiler's own lexer is not used, because it reports invalid text as errors in the user's
//! build, and the tokens that it makes from a string have no line numbers. This lexer accepts any
//! text.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

use super::token::{Token, TokenKind};

/// Splits `source` into tokens. Unbalanced delimiters are closed.
pub(crate) fn lex(source: &str) -> Vec<Token> {
    let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut lexer = Lexer { source: &source, bytes: source.as_bytes(), at: 0, line: 1, depth: 0 };
    if source.starts_with("#!") && !source[2..].trim_start().starts_with('[') {
        lexer.skip_line();
    }
    let mut tokens = Vec::new();
    while lexer.at < source.len() {
        tokens.append(&mut lexer.until_closed());
    }
    tokens
}

/// Converts the compiler's tokens.
pub(crate) fn from_stream(stream: TokenStream) -> Vec<Token> {
    let mut text = String::new();
    write_stream(stream, &mut text);
    lex(&text)
}

fn write_stream(stream: TokenStream, text: &mut String) {
    for tree in stream {
        match tree {
            TokenTree::Group(group) => {
                let (open, close) = match group.delimiter() {
                    Delimiter::Brace => ("{", "}"),
                    Delimiter::Bracket => ("[", "]"),
                    Delimiter::None if group.stream().into_iter().count() < 2 => ("", ""),
                    // A fragment that a macro substituted has the precedence of an expression in
                    // parentheses.
                    Delimiter::Parenthesis | Delimiter::None => ("(", ")"),
                };
                text.push_str(open);
                write_stream(group.stream(), text);
                text.push_str(close);
            }
            TokenTree::Punct(punct) => {
                text.push(punct.as_char());
                if punct.spacing() == Spacing::Joint {
                    continue;
                }
            }
            leaf => text.push_str(&leaf.to_string()),
        }
        text.push(' ');
    }
}

/// Delimiters nested deeper are kept as plain tokens, so that no walk overflows the stack.
const MAX_DEPTH: usize = 128;

struct Lexer<'a> {
    source: &'a str,
    bytes: &'a [u8],
    at: usize,
    line: usize,
    depth: usize,
}

impl Lexer<'_> {
    fn peek(&self, ahead: usize) -> u8 {
        if self.at + ahead < self.bytes.len() { self.bytes[self.at + ahead] } else { 0 }
    }

    fn advance(&mut self) {
        if self.at < self.bytes.len() {
            self.line += usize::from(self.bytes[self.at] == b'\n');
            self.at += 1;
        }
    }

    fn until_closed(&mut self) -> Vec<Token> {
        let (mut tokens, mut docs) = (Vec::new(), String::new());
        while self.at < self.bytes.len() {
            let (start, line, count) = (self.at, self.line, tokens.len());
            match self.bytes[start] {
                b' ' | b'\t' | b'\r' | 0x0b | 0x0c => self.at += 1,
                b'\n' => self.advance(),
                b'/' if matches!(self.peek(1), b'/' | b'*') => self.comment(&mut docs),
                b'(' | b'[' | b'{' if self.depth >= MAX_DEPTH => {
                    self.depth += 1;
                    tokens.push(self.leaf());
                }
                b')' | b']' | b'}' if self.depth > MAX_DEPTH => {
                    self.depth -= 1;
                    tokens.push(self.leaf());
                }
                b')' | b']' | b'}' => {
                    self.at += 1;
                    break;
                }
                b'(' | b'[' | b'{' => {
                    self.at += 1;
                    self.depth += 1;
                    let mut group = Token::group(&self.source[start..=start], self.until_closed());
                    self.depth -= 1;
                    group.line = line;
                    tokens.push(group);
                }
                _ => tokens.push(self.leaf()),
            }
            if tokens.len() > count && !docs.is_empty() {
                tokens[count].docs = Some(std::mem::take(&mut docs).into());
            }
        }
        tokens
    }

    /// Skips a comment, and adds it to `docs` if it documents what follows.
    fn comment(&mut self, docs: &mut String) {
        let (start, is_doc) = (self.at, self.peek(2) == self.peek(1));
        if self.peek(1) == b'/' {
            self.skip_line();
        } else {
            self.skip_block_comment();
        }
        if is_doc {
            docs.push_str(&self.source[start..self.at]);
            docs.push('\n');
        }
    }

    fn leaf(&mut self) -> Token {
        let (start, line) = (self.at, self.line);
        let kind = match self.bytes[start] {
            b'"' => return self.string(start),
            b'\'' => self.character_or_lifetime(),
            b'0'..=b'9' => {
                // A fraction or a signed exponent becomes separate tokens, which is just as good
                // for hashing.
                self.skip_word();
                TokenKind::Literal
            }
            byte if is_word(byte) => return self.word(),
            _ => {
                self.at += self.punctuation_length();
                TokenKind::Punct
            }
        };
        Token::new(kind, &self.source[start..self.at], line)
    }

    /// The length of the operator at the current position. Characters are joined only where they
    /// would mean something else apart, so `> >` and `>>` lex alike.
    fn punctuation_length(&self) -> usize {
        match (self.peek(0), self.peek(1)) {
            (b'.', b'.') if matches!(self.peek(2), b'.' | b'=') => 3,
            (b':', b':') | (b'.', b'.') | (b'&', b'&') | (b'|', b'|') => 2,
            (b'=' | b'-', b'>') | (b'=' | b'!', b'=') => 2,
            _ => 1,
        }
    }

    fn word(&mut self) -> Token {
        let (start, line) = (self.at, self.line);
        self.skip_word();
        let word = &self.source[start..self.at];
        if matches!(self.peek(0), b'"' | b'#' | b'\'') {
            match (word, self.peek(0)) {
                ("r", b'#') if is_word(self.peek(1)) => {
                    self.at += 1;
                    self.skip_word();
                    let bare = &self.source[start + 2..self.at];
                    let text = if is_keyword(bare) { &self.source[start..self.at] } else { bare };
                    return Token::new(TokenKind::Ident, text, line);
                }
                ("r" | "br" | "cr", b'"' | b'#') => return self.raw_string(start),
                ("b" | "c", b'"') => return self.string(start),
                ("b", b'\'') => {
                    self.character_or_lifetime();
                    return Token::new(TokenKind::Literal, &self.source[start..self.at], line);
                }
                _ => {}
            }
        }
        Token::new(if is_keyword(word) { TokenKind::Keyword } else { TokenKind::Ident }, word, line)
    }

    fn string(&mut self, start: usize) -> Token {
        let line = self.line;
        let mut text = String::new();
        let mut piece = start;
        self.at += 1;
        while self.at < self.bytes.len() && self.bytes[self.at] != b'"' {
            if self.bytes[self.at] == b'\\' && self.peek(1) == b'\n' {
                // A continued line's indentation is formatting, not content.
                text.push_str(&self.source[piece..self.at]);
                self.at += 1;
                while matches!(self.peek(0), b' ' | b'\t' | b'\n') {
                    self.advance();
                }
                piece = self.at;
                continue;
            }
            if self.bytes[self.at] == b'\\' {
                self.at += 1;
            }
            self.advance();
        }
        self.advance();
        text.push_str(&self.source[piece..self.at]);
        Token::new(TokenKind::Literal, &text, line)
    }

    fn raw_string(&mut self, start: usize) -> Token {
        let line = self.line;
        let mut end = String::from("\"");
        while self.peek(0) == b'#' {
            end.push('#');
            self.at += 1;
        }
        if self.peek(0) == b'"' {
            let rest = &self.source[self.at + 1..];
            let length = rest.find(&end).map_or(rest.len(), |found| found + end.len());
            self.line += rest[..length].matches('\n').count();
            self.at += 1 + length;
        }
        Token::new(TokenKind::Literal, &self.source[start..self.at], line)
    }

    fn character_or_lifetime(&mut self) -> TokenKind {
        self.at += 1;
        let rest = &self.source[self.at..];
        let mut characters = rest.char_indices();
        let close = match (characters.next(), characters.next()) {
            (Some((_, '\\')), Some(_)) => characters.find(|&(_, c)| c == '\''),
            (_, second) => second.filter(|&(_, c)| c == '\''),
        };
        if let Some((offset, _)) = close {
            self.at += offset + 1;
            return TokenKind::Literal;
        }
        self.skip_word();
        TokenKind::Lifetime
    }

    fn skip_word(&mut self) {
        while self.at < self.bytes.len() && is_word(self.bytes[self.at]) {
            self.at += 1;
        }
    }

    fn skip_line(&mut self) {
        while self.at < self.bytes.len() && self.bytes[self.at] != b'\n' {
            self.at += 1;
        }
    }

    fn skip_block_comment(&mut self) {
        let mut depth = 0;
        while self.at < self.bytes.len() {
            match (self.peek(0), self.peek(1)) {
                (b'/', b'*') => depth += 1,
                (b'*', b'/') => depth -= 1,
                _ => {
                    self.advance();
                    continue;
                }
            }
            self.at += 2;
            if depth == 0 {
                break;
            }
        }
    }
}

fn is_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | 0x80..)
}

fn is_keyword(word: &str) -> bool {
    // Matching bytes compiles to jumps, whereas matching strings compiles to calls, which are slow
    // because macros are built unoptimized.
    matches!(
        word.as_bytes(),
        b"_" | b"as"
            | b"async"
            | b"await"
            | b"break"
            | b"const"
            | b"continue"
            | b"dyn"
            | b"else"
            | b"enum"
            | b"extern"
            | b"false"
            | b"fn"
            | b"for"
            | b"if"
            | b"impl"
            | b"in"
            | b"let"
            | b"loop"
            | b"match"
            | b"mod"
            | b"move"
            | b"mut"
            | b"pub"
            | b"ref"
            | b"return"
            | b"static"
            | b"struct"
            | b"trait"
            | b"true"
            | b"type"
            | b"unsafe"
            | b"use"
            | b"where"
            | b"while"
    )
}
