//! The outline of a key whose stored text is cut: the same text, with a hash in place of each long
//! value. It shows every argument, however large the ones before it are, and decides no hit.

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use super::{
    compact::{self, Token},
    text::{self, JsonWriter, ascii},
};

/// An outline must fit an entry's trailer, beside the text.
const MAX_LEN: usize = 2048;
/// The length above which a value is left out. The second applies where the first is not enough.
const VALUE_LIMITS: [usize; 2] = [256, 24];
/// A struct or a map with more fields is outlined as one value.
const MAX_FIELDS: usize = 48;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Outline {
    pub(crate) text: String,
    /// Whether the key has several values. With only one, the cut text tells as much.
    pub(crate) is_worth_storing: bool,
}

/// Whether `value` is what an outline has in place of a long value.
pub(crate) fn is_left_out(value: &str) -> bool {
    value.starts_with('<')
}

/// The hash of a value's text, whether the value is written out or left out.
pub(crate) fn hash_of(value: &str) -> u64 {
    let digits = value.strip_prefix('<').and_then(|rest| rest.strip_suffix('>'));
    let hash = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
    hash.unwrap_or_else(|| xxh3_64(value.as_bytes()))
}

/// Whether two values, each from a text or an outline, are the same.
pub(crate) fn is_same(a: &str, b: &str) -> bool {
    a == b || (is_left_out(a) != is_left_out(b) && hash_of(a) == hash_of(b))
}

/// A compact key, taken apart as far as its outline goes.
pub(super) enum Node<'a> {
    Value(&'a [u8]),
    /// In the order of the text.
    Fields(Vec<(&'a [u8], Node<'a>)>),
}

impl<'a> Node<'a> {
    /// How many levels of fields are taken apart.
    pub(super) const MAX_DEPTH: usize = 3;

    pub(super) fn of(value: &'a [u8], depth: usize) -> Self {
        let mut rest = value;
        let mut first = compact::token(&mut rest);
        while first == Token::Some {
            first = compact::token(&mut rest);
        }
        let has_fields = depth > 0 && matches!(first, Token::Object | Token::Map);
        match has_fields.then(|| named_values(rest)).flatten() {
            Some(fields) if first == Token::Object => Self::object(fields, depth - 1),
            Some(fields) => Self::in_order(fields, depth - 1),
            None => Self::Value(value),
        }
    }

    pub(super) fn object(mut fields: Vec<(&'a [u8], &'a [u8])>, depth: usize) -> Self {
        fields.sort_by_key(|(name, _)| *name);
        Self::in_order(fields, depth)
    }

    fn in_order(fields: Vec<(&'a [u8], &'a [u8])>, depth: usize) -> Self {
        Self::Fields(fields.into_iter().map(|(name, it)| (name, Self::of(it, depth))).collect())
    }

    /// Writes names and punctuation to `text`, and leaves each value to `write_value`.
    fn walk<'s>(
        &self,
        text: &mut JsonWriter<'a, 's>,
        write_value: &mut impl FnMut(&mut JsonWriter<'a, 's>, &'a [u8]),
    ) {
        let fields = match self {
            Self::Value(value) => return write_value(text, value),
            Self::Fields(fields) => fields,
        };
        text.out.push(b'{');
        for (index, (name, value)) in fields.iter().enumerate() {
            text.out.extend_from_slice(if index > 0 { b", " } else { b"" });
            text.string(name);
            text.out.extend_from_slice(b": ");
            value.walk(text, write_value);
        }
        text.out.push(b'}');
    }

    /// Gives `sink` the key's text, in one piece.
    pub(super) fn stream(&self, sink: &mut dyn FnMut(&[u8])) {
        let mut text = JsonWriter::new(None);
        self.walk(&mut text, &mut |text, mut value| text.value(&mut value));
        sink(&text.out);
    }

    /// Gives `sink` the key's text, piece by piece, and notes what the outline needs.
    pub(super) fn stream_and_outline(&self, sink: &mut dyn FnMut(&[u8])) -> Draft {
        let (mut text, mut values) = (JsonWriter::new(None), Vec::new());
        self.walk(&mut text, &mut |text, value| {
            let before = std::mem::take(&mut text.out);
            sink(&before);
            let (mut start, mut hasher) = (Vec::new(), Xxh3Default::new());
            text::stream(value, &mut |piece| {
                sink(piece);
                hasher.update(piece);
                start.extend(piece.iter().take(VALUE_LIMITS[0] + 1 - start.len()));
            });
            values.push(DraftValue { before, start, hash: hasher.digest() });
        });
        sink(&text.out);
        Draft { values, end: text.out }
    }
}

/// The fields up to the next `End`, if they are few and each is named by a string.
fn named_values(mut input: &[u8]) -> Option<Vec<(&[u8], &[u8])>> {
    let mut fields = Vec::new();
    loop {
        match compact::token(&mut input) {
            Token::End => return Some(fields),
            Token::Text(name) if fields.len() < MAX_FIELDS => {
                fields.push((name, compact::value(&mut input)?));
            }
            _ => return None,
        }
    }
}

/// An outline in which it is still open which values are left out.
pub(super) struct Draft {
    values: Vec<DraftValue>,
    end: Vec<u8>,
}

struct DraftValue {
    /// The names and punctuation since the value before.
    before: Vec<u8>,
    /// Enough of the text to tell whether it is over a limit.
    start: Vec<u8>,
    hash: u64,
}

impl Draft {
    /// None if the key has too many fields for any outline to fit.
    pub(super) fn finish(&self) -> Option<Outline> {
        let text =
            VALUE_LIMITS.into_iter().map(|it| self.text(it)).find(|it| it.len() <= MAX_LEN)?;
        Some(Outline { text: ascii(text), is_worth_storing: self.values.len() > 1 })
    }

    fn text(&self, value_limit: usize) -> Vec<u8> {
        let mut text = Vec::new();
        for DraftValue { before, start, hash } in &self.values {
            text.extend(before);
            if start.len() <= value_limit {
                text.extend(start);
            } else {
                text.extend(format!("<{hash:016x}>").bytes());
            }
        }
        text.extend(&self.end);
        text
    }
}
