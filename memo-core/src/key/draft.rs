//! A key with parts that can be evaluated only once, such as a `key` expression. It is a small key
//! for as long as it can be, and loses nothing when it can be no longer.

use serde::Serialize;

use super::{Small, Writer};
use crate::{
    cold_box::ColdBox,
    runtime::per_thread::{SpareWords, Words},
};

/// No method hands a reference to the draft itself to a function that is not inlined, so that its
/// fields stay in registers.
pub struct Draft {
    room: SpareWords,
    /// The words in `room`, of which the first is left for the prefix.
    len: usize,
    /// The whole key, once it is no longer small.
    large: ColdBox<Writer>,
    /// The byte at which the arguments start.
    head: usize,
}

impl Draft {
    /// A key with nothing but room for its prefix.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[expect(clippy::new_without_default, reason = "only expansions need one")]
    pub fn new() -> Self {
        Self { room: SpareWords::take(), len: 1, large: ColdBox::default(), head: 8 }
    }

    /// Appends the `namespace` value, which comes first.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn namespace(&mut self, value: &(impl Serialize + ?Sized)) {
        self.argument(value);
        self.head = self.large.as_ref().map_or(8 * self.len, |large| large.len());
    }

    /// Appends a value.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn argument(&mut self, value: &(impl Serialize + ?Sized)) {
        if self.large.is_none() {
            if let Some(len) = append_small(self.room.get(), self.len, value) {
                self.len = len;
                return;
            }
            self.give_up();
        }
        if let Some(large) = self.large.as_deref_mut() {
            append(large, value);
        }
    }

    /// Sends the call down the full path, as a key that is too large would.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn give_up(&mut self) {
        if self.large.is_none() {
            *self.large = Some(writer_of(&self.room.get()[..self.len]));
        }
    }

    /// The key's words, if it is small. The caller fills in the first.
    #[inline(always)]
    pub(crate) fn words(&mut self) -> Option<&mut [u64]> {
        self.room.get().get_mut(..self.len).filter(|_| self.large.is_none())
    }

    /// Appends all but the prefix to `key`, and returns where the arguments start.
    #[inline(always)]
    pub(crate) fn finish(mut self, key: &mut Writer) -> usize {
        match self.large.take() {
            Some(large) => take_over(key, large),
            None => append_words(key, &self.room.get()[1..self.len]),
        }
        self.head
    }
}

/// Returns the new length. It is out of line to keep a recursive function's frame small.
#[inline(never)]
fn append_small(room: &mut Words, len: usize, value: &(impl Serialize + ?Sized)) -> Option<usize> {
    let mut small = Small::resume(room, len);
    small.argument(value);
    Some(small.words()?.len())
}

#[cold]
#[inline(never)]
fn writer_of(words: &[u64]) -> Box<Writer> {
    let mut writer = Box::new(Writer::new());
    append_words(&mut writer, words);
    writer
}

#[inline(never)]
fn append_words(key: &mut Writer, words: &[u64]) {
    key.raw(bytemuck::cast_slice(words));
}

#[inline(never)]
fn append(key: &mut Writer, value: &(impl Serialize + ?Sized)) {
    key.value(value);
}

#[inline(never)]
fn take_over(key: &mut Writer, mut large: Box<Writer>) {
    large.bytes_mut()[..8].copy_from_slice(&key.bytes_mut()[..8]);
    std::mem::swap(key, &mut large);
}
