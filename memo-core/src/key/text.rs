//! Renders the compact form as canonical JSON. `docs/format.md` fixes every spelling.

use std::io::Write;

use sha1::{Digest, Sha1};

use super::{
    FILES,
    compact::{self, Token},
    float,
};

/// How much of a key's text an entry holds.
const MAX_STORED_TEXT: usize = 4096;
const FLUSH_AT: usize = 16 * 1024;

/// A key in the form in which it is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct KeyText {
    /// The SHA-1 of the whole text, in hex. It names the entry and never decides a hit.
    pub(crate) name: String,
    /// The text; past 4 KiB, its start and a BLAKE3 digest of all of it.
    pub(crate) text: String,
}

impl KeyText {
    /// The key that is one compact value.
    pub(crate) fn of(mut value: &[u8]) -> Self {
        Self::hashed(|text| text.value(&mut value))
    }

    /// The key of a call: an object of the compact `values` under `names`, or the single value
    /// itself if there are no names. One extra value, if present, holds the digests of the input
    /// files.
    pub(crate) fn of_call(names: Option<&[&str]>, values: &[u8]) -> Self {
        let values: Vec<_> = compact::values(values).collect();
        if let (None, [bare]) = (names, &values[..]) {
            return Self::of(bare);
        }
        let names = names.unwrap_or(&["key"]).iter().chain([&FILES]);
        Self::hashed(|text| text.fields(names.map(|name| name.as_bytes()).zip(values).collect()))
    }

    fn hashed(write: impl FnOnce(&mut JsonWriter<'_>)) -> Self {
        let mut sink = TextHasher::default();
        let mut text = JsonWriter { out: Vec::with_capacity(128), sink: Some(&mut sink) };
        write(&mut text);
        let rest = text.out;
        sink.finish(rest)
    }

    /// The entry name for a stored key text. None if the text was truncated.
    #[cfg(feature = "__admin")]
    pub(crate) fn name_of(text: &str) -> Option<String> {
        (text.len() <= MAX_STORED_TEXT).then(|| hex(&Sha1::digest(text)))
    }

    pub(crate) fn signature(&self) -> String {
        self.name[..16].into()
    }
}

/// The whole text of one compact value.
pub(crate) fn whole(mut value: &[u8]) -> String {
    let mut text = JsonWriter { out: Vec::new(), sink: None };
    text.value(&mut value);
    ascii(text.out)
}

fn ascii(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).expect("key text is ASCII")
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble & 15)];
    ascii(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(*byte)]).collect())
}

#[derive(Default)]
struct TextHasher {
    name: Sha1,
    /// The start and the digest of a text that is too long to keep.
    long: Option<Box<(Vec<u8>, blake3::Hasher)>>,
}

impl TextHasher {
    /// The first piece must be longer than `MAX_STORED_TEXT`.
    fn feed(&mut self, piece: &[u8]) {
        self.name.update(piece);
        let start = || Box::new((piece[..MAX_STORED_TEXT].to_vec(), blake3::Hasher::new()));
        self.long.get_or_insert_with(start).1.update(piece);
    }

    fn finish(mut self, rest: Vec<u8>) -> KeyText {
        if self.long.is_some() || rest.len() > MAX_STORED_TEXT {
            self.feed(&rest);
        } else {
            self.name.update(&rest);
        }
        let text = match self.long {
            Some(long) => format!("{}... blake3:{}", ascii(long.0), long.1.finalize()),
            None => ascii(rest),
        };
        KeyText { name: hex(&self.name.finalize()), text }
    }
}

struct JsonWriter<'a> {
    out: Vec<u8>,
    sink: Option<&'a mut TextHasher>,
}

impl JsonWriter<'_> {
    fn flush(&mut self) {
        if let (FLUSH_AT.., Some(sink)) = (self.out.len(), &mut self.sink) {
            sink.feed(&self.out);
            self.out.clear();
        }
    }

    /// Calls `item` with the separator to write first, until it says that no item is left.
    fn joined(&mut self, [open, close]: [u8; 2], mut item: impl FnMut(&mut Self, &[u8]) -> bool) {
        self.out.push(open);
        let mut separator = &b""[..];
        while item(self, separator) {
            separator = b", ";
            self.flush();
        }
        self.out.push(close);
    }

    fn value(&mut self, input: &mut &[u8]) {
        match compact::token(input) {
            Token::End | Token::Null => self.out.extend(b"null"),
            Token::Bool(truth) => self.out.extend(if truth { &b"true"[..] } else { b"false" }),
            Token::Unsigned(n) => self.out.extend(itoa::Buffer::new().format(n).as_bytes()),
            Token::Negative(n) => self.out.extend(itoa::Buffer::new().format(n).as_bytes()),
            Token::F32(x) => float::write(&mut self.out, x),
            Token::F64(x) => float::write(&mut self.out, x),
            Token::Text(text) => self.string(text),
            Token::Bytes(bytes) => {
                let mut bytes = bytes.iter();
                self.joined(*b"[]", |text, separator| {
                    let Some(byte) = bytes.next() else { return false };
                    text.out.extend(separator);
                    text.out.extend(itoa::Buffer::new().format(*byte).as_bytes());
                    true
                });
            }
            Token::Some if innermost(input) == Token::Null => self.some(input, Self::value),
            Token::Some => self.value(input),
            Token::List => self.joined(*b"[]", |text, separator| {
                text.goes_on(input, separator) && {
                    text.value(input);
                    true
                }
            }),
            Token::Map => self.joined(*b"{}", |text, separator| {
                text.goes_on(input, separator) && {
                    text.map_key(input);
                    text.out.extend(b": ");
                    text.value(input);
                    true
                }
            }),
            Token::Object => {
                let mut fields = Vec::new();
                while let Token::Text(name) = compact::token(input) {
                    fields.push((name, compact::value(input).unwrap_or_default()));
                }
                self.fields(fields);
            }
        }
    }

    /// Writes the separator if another item follows, else takes the `End`.
    fn goes_on(&mut self, input: &mut &[u8], separator: &[u8]) -> bool {
        let more = !compact::ends(input);
        if more {
            self.out.extend(separator);
        } else {
            compact::token(input);
        }
        more
    }

    fn fields(&mut self, mut fields: Vec<(&[u8], &[u8])>) {
        fields.sort_by_key(|(name, _)| *name);
        let mut fields = fields.into_iter();
        self.joined(*b"{}", |text, separator| {
            let Some((name, mut value)) = fields.next() else { return false };
            text.out.extend(separator);
            text.string(name);
            text.out.extend(b": ");
            text.value(&mut value);
            true
        });
    }

    /// Spells out a `Some` that plain JSON would merge with `None`.
    fn some(&mut self, input: &mut &[u8], inner: fn(&mut Self, &mut &[u8])) {
        self.out.extend(b"Some(");
        inner(self, input);
        self.out.push(b')');
    }

    /// Scalars are quoted, as in Python. Lists and maps, which Python refuses, stay unquoted.
    fn map_key(&mut self, input: &mut &[u8]) {
        match (compact::token(&mut { *input }), innermost(input)) {
            (Token::Some, Token::Null | Token::Text(b"null")) => {
                compact::token(input);
                self.some(input, Self::map_key);
            }
            (_, Token::Text(_) | Token::Bytes(_) | Token::List | Token::Map | Token::Object) => {
                self.value(input);
            }
            _ => {
                self.out.push(b'"');
                self.value(input);
                self.out.push(b'"');
            }
        }
    }

    fn string(&mut self, text: &[u8]) {
        self.out.push(b'"');
        for chunk in text.utf8_chunks() {
            let mut rest = chunk.valid();
            while !rest.is_empty() {
                let is_plain = |b: &u8| matches!(b, b' '..=b'~') && !matches!(b, b'"' | b'\\');
                let plain = rest.bytes().take(FLUSH_AT).take_while(is_plain).count();
                self.out.extend(&rest.as_bytes()[..plain]);
                let mut after = rest[plain..].chars();
                if let Some(c) = after.next() {
                    self.character(c);
                }
                rest = after.as_str();
                self.flush();
            }
            // Python's `surrogateescape`: no Rust string has a lone surrogate.
            chunk.invalid().iter().for_each(|byte| self.unit(0xdc00 + u16::from(*byte)));
        }
        self.out.push(b'"');
    }

    fn character(&mut self, c: char) {
        match c {
            '"' => self.out.extend(b"\\\""),
            '\\' => self.out.extend(b"\\\\"),
            '\n' => self.out.extend(b"\\n"),
            '\r' => self.out.extend(b"\\r"),
            '\t' => self.out.extend(b"\\t"),
            '\u{8}' => self.out.extend(b"\\b"),
            '\u{c}' => self.out.extend(b"\\f"),
            ' '..='~' => self.out.push(c as u8),
            _ => c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| self.unit(*unit)),
        }
    }

    fn unit(&mut self, unit: u16) {
        let _ = write!(self.out, "\\u{unit:04x}");
    }
}

/// The first token of the next value that is not a `Some`.
fn innermost(mut input: &[u8]) -> Token<'_> {
    loop {
        match compact::token(&mut input) {
            Token::Some => {}
            token => return token,
        }
    }
}
