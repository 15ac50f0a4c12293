//! A byte buffer that allocates only for large keys, and that can be read as whole words.

use crate::cold_box::ColdBox;

/// The most bytes that a key can have without allocating.
pub(super) const INLINE: usize = 256;

#[derive(Clone)]
pub(super) struct Buffer {
    /// The length of the inline bytes. Above `INLINE`, it only says that they live in `spilled`.
    len: usize,
    /// The inline bytes, which are zero beyond `len`. They are written only as whole words, so that
    /// the processor can forward each store to the hash's loads. The two extra words let a store
    /// run past the end.
    words: [u64; INLINE / 8 + 2],
    spilled: ColdBox<Vec<u8>>,
}

impl Buffer {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self { len: 0, words: [0; _], spilled: ColdBox::default() }
    }

    #[inline(always)]
    fn inline(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.words)
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.spilled.as_ref().map_or(self.len, |spilled| spilled.len())
    }

    /// The bytes, once they have spilled. From then on there is no padding.
    #[inline(always)]
    pub(super) fn as_spilled(&mut self) -> Option<&mut Vec<u8>> {
        self.spilled.as_deref_mut()
    }

    #[inline(always)]
    pub(super) fn put(&mut self, bytes: &[u8]) {
        let start = self.len;
        if start > INLINE || bytes.len() > INLINE - start {
            self.spill(bytes);
        } else {
            let (whole, rest) = bytes.as_chunks();
            let (mut at, shift) = (start / 8, start % 8 * 8);
            let mut carried = u64::from_le(self.words[at]);
            for (place, word) in self.words[at..].iter_mut().zip(whole) {
                let [low, high] = shifted(u64::from_le_bytes(*word), shift);
                (*place, carried) = ((carried | low).to_le(), high);
            }
            at += whole.len();
            let [low, high] = shifted(last_word(bytes, rest.len()), shift);
            (self.words[at], self.words[at + 1]) = ((carried | low).to_le(), high.to_le());
        }
        self.len = start + bytes.len();
    }

    /// Appends the low `len` bytes of `word`, whose other bytes are zero.
    #[inline(always)]
    pub(super) fn put_word(&mut self, word: u64, len: usize) {
        let start = self.len;
        if start <= INLINE - len {
            let [low, high] = shifted(word, start % 8 * 8);
            self.words[start / 8] |= low.to_le();
            self.words[start / 8 + 1] = high.to_le();
        } else {
            self.spill_word(word, len);
        }
        self.len = start + len;
    }

    /// Fills up the last word with zeros, unless the bytes have spilled.
    #[inline(always)]
    pub(super) fn pad(&mut self) {
        if self.len <= INLINE {
            self.len = self.len.next_multiple_of(8);
        }
    }

    #[inline(never)]
    fn spill_word(&mut self, word: u64, len: usize) {
        put_word(self.spilled(), word, len);
    }

    #[inline(never)]
    fn spill(&mut self, bytes: &[u8]) {
        self.spilled().extend_from_slice(bytes);
    }

    #[inline]
    fn spilled(&mut self) -> &mut Vec<u8> {
        let spilled = self.spilled.get_or_insert_default();
        if let Some(inline) = bytemuck::cast_slice(&self.words)[..INLINE].get(..self.len) {
            spilled.reserve(4 * INLINE);
            spilled.extend_from_slice(inline);
        }
        spilled
    }

    /// The bytes with zeros up to a whole word, unless they have spilled.
    #[inline(always)]
    pub(super) fn words(&self) -> Option<&[u64]> {
        (self.len <= INLINE).then(|| &self.words[..self.len.div_ceil(8)])
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        match self.spilled.as_deref() {
            Some(all) => all,
            None => &bytemuck::cast_slice(&self.words)[..self.len],
        }
    }

    #[inline]
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        match self.spilled.as_deref_mut() {
            Some(all) => all,
            None => &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len],
        }
    }

    pub(super) fn truncate(&mut self, len: usize) {
        if let Some(spilled) = self.spilled.take_if(|_| len <= INLINE) {
            self.inline()[..len].copy_from_slice(&spilled[..len]);
        }
        match self.spilled.as_deref_mut() {
            Some(spilled) => spilled.truncate(len),
            None => self.inline()[len..].fill(0),
        }
        self.len = len;
    }

    /// Empties the buffer.
    pub(super) fn take(&mut self) -> Vec<u8> {
        let bytes = self.spilled.take().map_or_else(|| self.bytes().to_vec(), |spilled| *spilled);
        self.truncate(0);
        bytes
    }
}

/// Appends the low `len` bytes of `word`. A copy of fixed length is quicker than an exact one.
#[inline(always)]
pub(super) fn put_word(bytes: &mut Vec<u8>, word: u64, len: usize) {
    let end = bytes.len() + len;
    bytes.extend_from_slice(&word.to_le_bytes());
    bytes.truncate(end);
}

/// `word`, moved up by `shift` bits, as two words.
#[inline(always)]
fn shifted(word: u64, shift: usize) -> [u64; 2] {
    [word << shift, word >> 1 >> (63 - shift)]
}

/// The last `len` bytes, fewer than eight, as a word.
#[inline(always)]
pub(super) fn last_word(bytes: &[u8], len: usize) -> u64 {
    match bytes.last_chunk() {
        Some(last) => u64::from_le_bytes(*last) >> 8 >> (56 - 8 * len),
        None => bytes.iter().rev().take(len).fold(0, |word, byte| word << 8 | u64::from(*byte)),
    }
}
