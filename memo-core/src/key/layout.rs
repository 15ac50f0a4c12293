//! The field names of a struct, sorted and rendered once for all the records that have them.

use std::ops::Range;

use super::{compact, text::JsonWriter};

/// A label of up to this length is copied as one block.
const BLOCK: usize = 32;

pub(super) struct Layout<'a> {
    /// The tokens of the names, in the order in which the struct gives them.
    names: Vec<&'a [u8]>,
    /// In the order of the text: each field's position in `names`, and its label's place in `text`.
    pub(super) labels: Vec<(usize, Range<usize>)>,
    /// What goes before each value, such as `, "name": `, and then a block of padding.
    text: Vec<u8>,
}

impl<'a> Layout<'a> {
    /// The layout of the object whose fields start `input`.
    pub(super) fn of(input: &'a [u8]) -> Self {
        let names: Vec<_> = compact::values(input).step_by(2).collect();
        let name = |index: usize| {
            let (content, len) = compact::take_text(&mut { names[index] });
            &content[..len]
        };
        let mut labels: Vec<_> = (0..names.len()).map(|index| (index, 0..0)).collect();
        labels.sort_by_key(|(index, _)| name(*index));
        let mut text = JsonWriter::new(None);
        for (index, place) in &mut labels {
            let start = text.out.len();
            text.out.extend_from_slice(if start > 0 { b", " } else { b"" });
            text.string(name(*index));
            text.out.extend_from_slice(b": ");
            *place = start..text.out.len();
        }
        text.out.extend_from_slice(&[0; BLOCK]);
        Self { names, labels, text: text.out }
    }

    /// If the object whose fields start `input` has this layout, appends the input from each value on
    /// to `values`, and returns what follows the object.
    #[inline]
    pub(super) fn split(
        &self,
        mut input: &'a [u8],
        values: &mut Vec<&'a [u8]>,
    ) -> Option<&'a [u8]> {
        for name in &self.names {
            input = compact::unpadded(input).strip_prefix(*name)?;
            values.push(input);
            compact::skip(&mut input);
        }
        compact::take_end(&mut input).then_some(input)
    }

    #[inline]
    pub(super) fn write_label(&self, place: Range<usize>, out: &mut Vec<u8>) {
        match self.text[place.start..].first_chunk::<BLOCK>() {
            Some(block) if place.len() <= BLOCK => {
                let end = out.len() + place.len();
                out.extend_from_slice(block);
                out.truncate(end);
            }
            _ => out.extend_from_slice(&self.text[place]),
        }
    }
}
