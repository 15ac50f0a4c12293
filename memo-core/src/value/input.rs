//! A payload on its way to a decoder: bytes in memory, or a stream of a known length.

use std::{
    borrow::Cow,
    io::{self, BufReader, ErrorKind, Read, Seek},
};

use super::compression;
use crate::{
    platform,
    store::entry::{Entry, Payload},
};

/// How much of a large payload is in memory at a time. It is a multiple of every number's size.
pub(super) const BUFFER: usize = 256 << 10;

pub(super) type Stream<'a> = BufReader<Box<dyn Read + 'a>>;

pub(super) enum Input<'a> {
    Bytes(&'a [u8]),
    Stream(Stream<'a>, u64),
}

impl<'a> Input<'a> {
    /// An entry's payload, as it was before any compression.
    pub(super) fn of(entry: &'a Entry) -> io::Result<Self> {
        let stored = match &entry.payload {
            Payload::Open(file) => {
                let (mut file, len) = (&**file, entry.trailer.payload_len);
                file.rewind()?;
                Self::stream(file.take(len), len)
            }
            payload => Self::Bytes(payload.bytes()),
        };
        compression::expand(stored, &entry.trailer)
    }

    pub(super) fn stream(reader: impl Read + 'a, len: u64) -> Self {
        Self::Stream(
            BufReader::with_capacity(len.min(BUFFER as u64) as usize + 1, Box::new(reader)),
            len,
        )
    }

    pub(super) fn len(&self) -> io::Result<usize> {
        match self {
            Self::Bytes(bytes) => Ok(bytes.len()),
            Self::Stream(_, len) => {
                usize::try_from(*len).map_err(|_| ErrorKind::OutOfMemory.into())
            }
        }
    }

    pub(super) fn into_bytes(mut self) -> io::Result<Cow<'a, [u8]>> {
        if let Self::Bytes(bytes) = self {
            return Ok(bytes.into());
        }
        let mut bytes = platform::buffer(self.len()?)?;
        self.read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Bytes(bytes) => bytes.read(buffer),
            Self::Stream(stream, _) => stream.read(buffer),
        }
    }
}
