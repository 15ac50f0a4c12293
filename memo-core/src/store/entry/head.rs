//! The head of a payload that goes on with arrays. It has a checksum of its own, in a footer after
//! them, so that a hit can check it without reading them.

use std::{
    io::{self, Write},
    ops::Range,
};

use xxhash_rust::xxh3::xxh3_64;

use super::writing::Summed;

pub(crate) struct Head<'a> {
    pub(crate) bytes: &'a [u8],
    /// The part of the payload between the head and the footer.
    pub(crate) rest: Range<usize>,
    sum: u64,
}

impl<'a> Head<'a> {
    /// The head's length and its checksum.
    pub(crate) const FOOTER: usize = 16;

    /// Writes a head, and returns the footer that must end the payload.
    pub(crate) fn write(
        out: &mut dyn Write,
        head: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Vec<u8>> {
        let mut summed = Summed::new(out);
        head(&mut summed)?;
        Ok([summed.len, summed.sum.digest()].map(u64::to_le_bytes).concat())
    }

    pub(crate) fn of(payload: &'a [u8]) -> Option<Self> {
        let (before, sum) = payload.split_last_chunk()?;
        let (before, len) = before.split_last_chunk()?;
        let bytes = before.get(..usize::try_from(u64::from_le_bytes(*len)).ok()?)?;
        Some(Self { bytes, rest: bytes.len()..before.len(), sum: u64::from_le_bytes(*sum) })
    }

    pub(super) fn is_sound(&self) -> bool {
        xxh3_64(self.bytes) == self.sum
    }
}
