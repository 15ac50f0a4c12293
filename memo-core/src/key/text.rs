//! Renders the compact form as canonical JSON. `docs/format.md` fixes every spelling.

use std::rc::Rc;

use super::{
    compact::{self, Token, tag},
    float,
    layout::Layout,
};
use crate::store::HEX_DIGITS;

/// The text goes to the sink in pieces of about this length.
const FLUSH_AT: usize = 64 * 1024;
const MOST_LAYOUTS: usize = 32;
/// A string of up to this length is checked and copied as one block.
const BLOCK: usize = 16;

/// The whole text of one compact value.
pub(crate) fn whole(mut value: &[u8]) -> String {
    let mut text = JsonWriter::new(None);
    text.value(&mut value);
    ascii(text.out)
}

/// Gives `sink` the text of one compact value, piece by piece.
pub(super) fn stream(mut value: &[u8], sink: &mut dyn FnMut(&[u8])) {
    let mut text = JsonWriter::new(Some(sink));
    text.value(&mut value);
    text.flush();
}

pub(super) fn ascii(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).expect("key text is ASCII")
}

type Sink<'s> = &'s mut dyn FnMut(&[u8]);

pub(super) struct JsonWriter<'a, 's> {
    pub(super) out: Vec<u8>,
    sink: Option<Sink<'s>>,
    /// The latest layouts, in a ring whose next place is `layouts_made`.
    layouts: Vec<Rc<Layout<'a>>>,
    layouts_made: usize,
    /// The input from each field's value on, for all the objects that are being written.
    values: Vec<&'a [u8]>,
}

impl<'a, 's> JsonWriter<'a, 's> {
    pub(super) fn new(sink: Option<Sink<'s>>) -> Self {
        Self {
            out: Vec::with_capacity(128),
            sink,
            layouts: Vec::new(),
            layouts_made: 0,
            values: Vec::new(),
        }
    }

    fn flush(&mut self) {
        if let Some(sink) = &mut self.sink {
            sink(&self.out);
            self.out.clear();
        }
    }

    #[inline]
    fn flush_if_full(&mut self) {
        if self.out.len() >= FLUSH_AT {
            self.flush();
        }
    }

    /// Writes the value at the front of `input`, and takes it off.
    #[inline(always)]
    pub(super) fn value(&mut self, input: &mut &'a [u8]) {
        match **input {
            [tag::TEXT, len, ..] if len != tag::LONG => {
                let (text, len) = (&input[2..], usize::from(len));
                self.string_at(text, len);
                *input = &text[len..];
            }
            [tag::U8, n, ..] => {
                self.integer(n);
                *input = &input[2..];
            }
            [tag::U56, a, b, c, d, e, f, g, ..] => {
                self.integer(u64::from_le_bytes([a, b, c, d, e, f, g, 0]));
                *input = &input[8..];
            }
            [tag::F64, a, b, c, d, e, f, g, h, ..] => {
                float::write(&mut self.out, f64::from_le_bytes([a, b, c, d, e, f, g, h]));
                *input = &input[9..];
            }
            _ => self.any_value(input),
        }
    }

    /// As `value`, without the shortcuts for the commonest tokens.
    fn any_value(&mut self, input: &mut &'a [u8]) {
        match compact::token(input) {
            Token::End | Token::Null => self.out.extend_from_slice(b"null"),
            Token::Bool(true) => self.out.extend_from_slice(b"true"),
            Token::Bool(false) => self.out.extend_from_slice(b"false"),
            Token::Unsigned(n) => match u64::try_from(n) {
                Ok(n) => self.integer(n),
                Err(_) => self.integer(n),
            },
            Token::Negative(n) => match i64::try_from(n) {
                Ok(n) => self.integer(n),
                Err(_) => self.integer(n),
            },
            Token::F32(x) => float::write(&mut self.out, x),
            Token::F64(x) => float::write(&mut self.out, x),
            Token::Text(text) => self.string(text),
            Token::Bytes(bytes) => {
                self.out.push(b'[');
                for (index, byte) in bytes.iter().enumerate() {
                    self.separate(index);
                    self.integer(*byte);
                }
                self.out.push(b']');
            }
            Token::Some if innermost(input) == Token::Null => self.some(input, Self::value),
            Token::Some => self.value(input),
            Token::List => self.list(input),
            Token::Map => self.joined(*b"{}", input, |text, input| {
                text.map_key(input);
                text.out.extend_from_slice(b": ");
                text.value(input);
            }),
            Token::Object => self.object(input),
        }
    }

    #[inline]
    fn integer(&mut self, n: impl itoa::Integer) {
        self.out.extend_from_slice(itoa::Buffer::new().format(n).as_bytes());
    }

    /// Starts the item at `index` of a list or an object.
    #[inline]
    fn separate(&mut self, index: usize) {
        if index > 0 {
            self.flush_if_full();
            self.out.extend_from_slice(b", ");
        }
    }

    /// Writes each item up to the `End`, and takes that too.
    #[inline]
    fn joined(
        &mut self,
        [open, close]: [u8; 2],
        input: &mut &'a [u8],
        item: impl Fn(&mut Self, &mut &'a [u8]),
    ) {
        self.out.push(open);
        let mut index = 0;
        while !compact::take_end(input) {
            self.separate(index);
            item(self, input);
            index += 1;
        }
        self.out.push(close);
    }

    #[inline(never)]
    fn list(&mut self, input: &mut &'a [u8]) {
        self.joined(*b"[]", input, Self::value);
    }

    #[inline(never)]
    fn object(&mut self, input: &mut &'a [u8]) {
        let first = self.values.len();
        let layout = self.split_object(input);
        self.out.push(b'{');
        for (index, label) in &layout.labels {
            layout.write_label(label.clone(), &mut self.out);
            let mut value = self.values[first + index];
            self.value(&mut value);
        }
        self.out.push(b'}');
        self.values.truncate(first);
    }

    /// Takes an object's fields off `input`, and appends their values to `values`.
    #[inline]
    fn split_object(&mut self, input: &mut &'a [u8]) -> Rc<Layout<'a>> {
        let first = self.values.len();
        for layout in &self.layouts {
            if let Some(rest) = layout.split(input, &mut self.values) {
                *input = rest;
                return layout.clone();
            }
            self.values.truncate(first);
        }
        let layout = Rc::new(Layout::of(input));
        *input = layout.split(input, &mut self.values).expect("an object has its own layout");
        match self.layouts.get_mut(self.layouts_made % MOST_LAYOUTS) {
            Some(oldest) => *oldest = layout.clone(),
            None => self.layouts.push(layout.clone()),
        }
        self.layouts_made += 1;
        layout
    }

    /// Spells out a `Some` that plain JSON would merge with `None`.
    fn some(&mut self, input: &mut &'a [u8], inner: fn(&mut Self, &mut &'a [u8])) {
        self.out.extend(b"Some(");
        inner(self, input);
        self.out.push(b')');
    }

    /// Scalars are quoted, as in Python. Lists and maps, which Python refuses, stay unquoted.
    fn map_key(&mut self, input: &mut &'a [u8]) {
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

    /// Writes the first `len` bytes of `input` as a string.
    #[inline]
    fn string_at(&mut self, input: &[u8], len: usize) {
        match input.first_chunk::<BLOCK>() {
            Some(block) if len <= BLOCK && plain_len(block) >= len => {
                let mut quoted = [b'"'; BLOCK + 1];
                quoted[1..].copy_from_slice(block);
                let end = self.out.len() + 1 + len;
                self.out.extend_from_slice(&quoted);
                self.out.truncate(end);
                self.out.push(b'"');
            }
            _ => self.string(&input[..len]),
        }
    }

    pub(super) fn string(&mut self, mut text: &[u8]) {
        self.out.push(b'"');
        loop {
            let (plain, rest) = text.split_at(plain_run(&text[..text.len().min(FLUSH_AT)]));
            self.out.extend_from_slice(plain);
            text = match rest {
                [] => break,
                [byte @ ..0x80, after @ ..] => {
                    self.character(char::from(*byte));
                    after
                }
                _ => self.beyond_ascii(rest),
            };
            self.flush_if_full();
        }
        self.out.push(b'"');
    }

    /// Writes the character that `text` starts with, and returns what follows it.
    fn beyond_ascii<'t>(&mut self, text: &'t [u8]) -> &'t [u8] {
        let encoded = text.get(..text[0].leading_ones() as usize).unwrap_or_default();
        match str::from_utf8(encoded).ok().and_then(|it| it.chars().next()) {
            Some(c) => {
                self.character(c);
                &text[encoded.len()..]
            }
            // Python's `surrogateescape`: no Rust string has a lone surrogate.
            None => {
                self.unit(0xdc00 + u16::from(text[0]));
                &text[1..]
            }
        }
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
        let [a, b, c, d] = [12, 8, 4, 0].map(|shift| HEX_DIGITS[usize::from(unit >> shift & 15)]);
        self.out.extend_from_slice(&[b'\\', b'u', a, b, c, d]);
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

fn is_plain(byte: u8) -> bool {
    matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\')
}

/// How many bytes at the start of `block` need no escape.
#[inline]
fn plain_len(block: &[u8; BLOCK]) -> usize {
    const ONES: u64 = u64::MAX / 255;
    // Sets the high bit of the first byte that is not plain. A borrow or a carry can only disturb
    // the bytes after that one.
    let escapes = |word: u64| {
        let equal_to = |byte: u8| (word ^ (ONES * u64::from(byte))).wrapping_sub(ONES);
        let outside = word.wrapping_sub(ONES * 0x20) | word.wrapping_add(ONES) | word;
        (outside | equal_to(b'"') | equal_to(b'\\')) & (ONES * 0x80)
    };
    let both = u128::from_le_bytes(*block);
    match escapes(both as u64) {
        0 => 8 + escapes((both >> 64) as u64).trailing_zeros() as usize / 8,
        found => found.trailing_zeros() as usize / 8,
    }
}

/// How many bytes at the start of `text` need no escape.
#[inline]
fn plain_run(text: &[u8]) -> usize {
    let (blocks, tail) = text.as_chunks::<BLOCK>();
    for (index, block) in blocks.iter().enumerate() {
        if let len @ ..BLOCK = plain_len(block) {
            return index * BLOCK + len;
        }
    }
    match text.last_chunk() {
        Some(last) => text.len() - BLOCK + plain_len(last),
        None => tail.iter().take_while(|byte| is_plain(**byte)).count(),
    }
}
