//! A small key, written as whole words. Where the types fix its length, the compiler keeps all of it
//! in registers.

use std::fmt;

use serde::Serialize;

use super::{
    Writer,
    buffer::{INLINE, last_word},
    compact::tag,
    serializer::{Encoder, Sink},
};

type InlineWords = [u64; INLINE / 8];

/// Writes the same bytes as a `Writer`, but gives up on a key that is large, needs sorting, or
/// names files.
pub struct Small<'a> {
    /// The array is borrowed, because indexing an inline array would keep the struct's other fields
    /// out of registers.
    words: &'a mut InlineWords,
    len: usize,
    is_complete: bool,
}

type WriteResult = fmt::Result;

impl<'a> Small<'a> {
    #[inline(always)]
    pub(crate) fn new(words: &'a mut InlineWords, first: [u8; 8]) -> Self {
        words[0] = u64::from_ne_bytes(first);
        Self { words, len: 1, is_complete: true }
    }

    /// Goes on with a key that has `len` words so far.
    #[inline(always)]
    pub(super) fn resume(words: &'a mut InlineWords, len: usize) -> Self {
        Self { words, len, is_complete: true }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn argument(&mut self, value: &(impl Serialize + ?Sized)) {
        self.is_complete = self.is_complete && Encoder::encode(self, value).is_ok();
    }

    /// Sends the call down the full path, as a key that is too large would.
    pub fn give_up(&mut self) {
        self.is_complete = false;
    }

    /// Appends a value that is compact already.
    #[inline(always)]
    pub(crate) fn raw(&mut self, value: &[u8]) {
        let first = value.first_chunk().map(|first| u64::from_le_bytes(*first));
        self.is_complete =
            self.is_complete && first.is_some_and(|first| self.put(first, value, 8).is_ok());
    }

    #[inline(always)]
    pub(crate) fn words(&self) -> Option<&[u64]> {
        self.words.get(..self.len).filter(|_| self.is_complete)
    }

    /// Appends `first`, and then the bytes of `all` from `start` on.
    #[inline(always)]
    fn put(&mut self, first: u64, all: &[u8], start: usize) -> WriteResult {
        let (whole, rest) = all.get(start..).unwrap_or_default().as_chunks::<8>();
        let end = self.len + 1 + whole.len() + usize::from(!rest.is_empty());
        let Some([head, places @ ..]) = self.words.get_mut(self.len..end) else {
            return Err(fmt::Error);
        };
        *head = first.to_le();
        let (places, last) = places.split_at_mut(whole.len());
        bytemuck::cast_slice_mut(places).copy_from_slice(whole);
        if let [last] = last {
            *last = last_word(all, rest.len()).to_le();
        }
        self.len = end;
        Ok(())
    }
}

impl Sink for Small<'_> {
    type Error = fmt::Error;

    #[inline(always)]
    fn token(&mut self, first: u64, _: usize, rest: &[u8]) -> WriteResult {
        self.put(first, rest, 0)
    }

    #[inline(always)]
    fn counted(&mut self, tag: u8, bytes: &[u8]) -> WriteResult {
        let len =
            u8::try_from(bytes.len()).ok().filter(|len| *len != tag::LONG).ok_or(fmt::Error)?;
        let start = match bytes.first_chunk() {
            Some(first) => u64::from_le_bytes(*first),
            None => last_word(bytes, bytes.len()),
        };
        self.put(start << 16 | u64::from(u16::from_le_bytes([tag, len])), bytes, 6)
    }

    #[inline(always)]
    fn writer(&mut self) -> Result<&mut Writer, fmt::Error> {
        Err(fmt::Error)
    }
}
