//! The compact form of a key: a tag byte before each value. Only a hash of it ever leaves
//! the process.
//!
//! While a key is small, zeros pad each token to a whole word, which is quicker to write and to hash.

use std::cmp::Ordering;

pub(super) mod tag {
    pub(crate) const PAD: u8 = 0;
    pub(crate) const NULL: u8 = 1;
    pub(crate) const FALSE: u8 = 2;
    pub(crate) const TRUE: u8 = 3;
    /// An integer takes the first of these six that holds it, whatever its type.
    pub(crate) const U8: u8 = 4;
    pub(crate) const U56: u8 = 5;
    pub(crate) const U64: u8 = 6;
    pub(crate) const I64: u8 = 7;
    pub(crate) const U128: u8 = 8;
    pub(crate) const I128: u8 = 9;
    pub(crate) const F32: u8 = 10;
    pub(crate) const F64: u8 = 11;
    /// Followed by a length: one byte, or `LONG` and eight.
    pub(crate) const TEXT: u8 = 12;
    pub(crate) const BYTES: u8 = 13;
    pub(crate) const SOME: u8 = 14;
    /// Each of these three is closed by an `END`. A list and a map are in their final order; an
    /// object's fields are sorted only when the text is rendered.
    pub(crate) const LIST: u8 = 15;
    pub(crate) const MAP: u8 = 16;
    pub(crate) const OBJECT: u8 = 17;
    pub(crate) const END: u8 = 18;

    pub(crate) const LONG: u8 = u8::MAX;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token<'a> {
    End,
    Null,
    Bool(bool),
    Unsigned(u128),
    Negative(i128),
    F32(f32),
    F64(f64),
    /// UTF-8, unless it is a path.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
    Some,
    List,
    Map,
    Object,
}

#[inline]
pub(super) fn unpadded(mut input: &[u8]) -> &[u8] {
    while let [tag::PAD, rest @ ..] = input {
        input = rest;
    }
    input
}

/// Takes any padding off the front, and then an `End` if that is next. Returns true if the
/// enclosing value has ended.
#[inline]
pub(super) fn take_end(input: &mut &[u8]) -> bool {
    loop {
        match **input {
            [tag::PAD, ..] => *input = &input[1..],
            [tag::END, ..] => {
                *input = &input[1..];
                return true;
            }
            _ => return input.is_empty(),
        }
    }
}

/// Takes the text or bytes token that is next, with no padding before it. Returns the input from
/// where its content starts, and the content's length.
#[inline]
pub(super) fn take_text<'a>(input: &mut &'a [u8]) -> (&'a [u8], usize) {
    let (content, len) = match **input {
        [_, len, ..] if len != tag::LONG => (&input[2..], len.into()),
        [_, _, a, b, c, d, e, f, g, h, ..] => {
            (&input[10..], u64::from_le_bytes([a, b, c, d, e, f, g, h]) as usize)
        }
        _ => (&[][..], 0),
    };
    *input = &content[len..];
    (content, len)
}

/// Takes one token off the front. Input that runs out reads as `End`.
#[inline]
pub(crate) fn token<'a>(input: &mut &'a [u8]) -> Token<'a> {
    fn fixed<const N: usize>(input: &mut &[u8]) -> [u8; N] {
        input.split_off(..N).and_then(|bytes| bytes.try_into().ok()).unwrap_or([0; N])
    }
    fn counted<'a>(input: &mut &'a [u8]) -> &'a [u8] {
        let len = match fixed(input) {
            [tag::LONG] => u64::from_le_bytes(fixed(input)) as usize,
            [len] => len.into(),
        };
        input.split_off(..len).unwrap_or_default()
    }
    *input = unpadded(input);
    match fixed::<1>(input)[0] {
        tag::NULL => Token::Null,
        tag::FALSE => Token::Bool(false),
        tag::TRUE => Token::Bool(true),
        tag::U8 => Token::Unsigned(u8::from_le_bytes(fixed(input)).into()),
        tag::U56 => {
            let [a, b, c, d, e, f, g] = fixed(input);
            Token::Unsigned(u64::from_le_bytes([a, b, c, d, e, f, g, 0]).into())
        }
        tag::U64 => Token::Unsigned(u64::from_le_bytes(fixed(input)).into()),
        tag::I64 => Token::Negative(i64::from_le_bytes(fixed(input)).into()),
        tag::U128 => Token::Unsigned(u128::from_le_bytes(fixed(input))),
        tag::I128 => Token::Negative(i128::from_le_bytes(fixed(input))),
        tag::F32 => Token::F32(f32::from_le_bytes(fixed(input))),
        tag::F64 => Token::F64(f64::from_le_bytes(fixed(input))),
        tag::TEXT => Token::Text(counted(input)),
        tag::BYTES => Token::Bytes(counted(input)),
        tag::SOME => Token::Some,
        tag::LIST => Token::List,
        tag::MAP => Token::Map,
        tag::OBJECT => Token::Object,
        _ => Token::End,
    }
}

/// The bytes of each token, without padding.
pub(super) fn tokens(mut input: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let start = Some(unpadded(input)).filter(|rest| !rest.is_empty())?;
        token(&mut input);
        Some(&start[..start.len() - input.len()])
    })
}

/// Takes one whole value off the front. If the enclosing value ends first, takes its `End` and
/// returns false.
#[inline(always)]
pub(super) fn skip(input: &mut &[u8]) -> bool {
    let (mut rest, mut depth) = (*input, 0_usize);
    let found = loop {
        let Some(&first) = rest.first() else { break false };
        let len = match first {
            tag::TEXT | tag::BYTES => {
                take_text(&mut rest);
                0
            }
            tag::PAD | tag::SOME => {
                rest = &rest[1..];
                continue;
            }
            tag::LIST | tag::MAP | tag::OBJECT => {
                depth += 1;
                1
            }
            tag::END if depth == 0 => {
                rest = &rest[1..];
                break false;
            }
            tag::END => {
                depth -= 1;
                1
            }
            tag::U8 => 2,
            tag::F32 => 5,
            tag::U56 => 8,
            tag::U64 | tag::I64 | tag::F64 => 9,
            tag::U128 | tag::I128 => 17,
            _ => 1,
        };
        rest = &rest[len..];
        if depth == 0 {
            break true;
        }
    };
    *input = rest;
    found
}

/// As `skip`, but returns the value.
pub(super) fn value<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let start = unpadded(input);
    skip(input).then(|| &start[..start.len() - input.len()])
}

/// The values that stand one after another in `input`.
pub(crate) fn values(mut input: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || value(&mut input))
}

/// The values in a list.
pub(super) fn items(mut list: &[u8]) -> impl Iterator<Item = &[u8]> {
    token(&mut list);
    values(list)
}

/// Joins values that are compact already into an object.
pub(crate) fn object<'a>(fields: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut bytes = vec![tag::OBJECT];
    for (name, value) in fields {
        bytes.extend([tag::TEXT, tag::LONG]);
        bytes.extend((name.len() as u64).to_le_bytes());
        bytes.extend(name.as_bytes());
        bytes.extend(value);
    }
    bytes.push(tag::END);
    bytes
}

/// Sorts items that consist of `width` values each, by their first value. Returns none if they are
/// sorted already.
pub(super) fn sorted(bytes: &[u8], width: usize) -> Option<Vec<u8>> {
    let items = || {
        let mut rest = bytes;
        std::iter::from_fn(move || {
            let all = rest;
            let first = value(&mut rest)?;
            (1..width).try_for_each(|_| value(&mut rest).map(drop))?;
            Some((first, &all[..all.len() - rest.len()]))
        })
    };
    if items().is_sorted_by(|a, b| compare(a.0, b.0).is_lt()) {
        return None;
    }
    let mut items: Vec<_> = items().collect();
    items.sort_by(|a, b| compare(a.0, b.0));
    Some(items.iter().flat_map(|item| item.1).copied().collect())
}

/// Python's order wherever Python has one: numbers by value, text by code point, lists item by
/// item. It is total, and only identical values are equal.
fn compare(mut left: &[u8], mut right: &[u8]) -> Ordering {
    while !(left.is_empty() && right.is_empty()) {
        let (a, b) = (sort_key(token(&mut left)), sort_key(token(&mut right)));
        let order = a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.cmp(&b.2));
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// The sort key of a token: its kind, its approximate numeric value, and a tie-breaker.
fn sort_key(token: Token<'_>) -> (u8, f64, (u8, u128, &[u8])) {
    let number = |approximate, kind, exact| (2, approximate, (kind, exact, &[][..]));
    let other = |kind, bytes| (kind, 0.0, (0, 0, bytes));
    match token {
        Token::End => other(0, &[][..]),
        Token::Null => other(1, &[]),
        Token::Bool(truth) => number(f64::from(u8::from(truth)), 0, 0),
        Token::Unsigned(n) => number(n as f64, 1, n),
        Token::Negative(n) => number(n as f64, 1, n.cast_unsigned()),
        // Converting to `f64` may change the sign of a NaN, which would change where it sorts.
        Token::F32(x) => number(if x.is_nan() { f64::NAN } else { x.into() }, 2, 0),
        Token::F64(x) => number(x, 3, 0),
        Token::Text(bytes) => other(3, bytes),
        Token::Bytes(bytes) => other(4, bytes),
        Token::List => other(5, &[]),
        Token::Map => other(6, &[]),
        Token::Object => other(7, &[]),
        Token::Some => other(8, &[]),
    }
}
