//! The two serde codecs. No input, however damaged, makes either allocate more than the input
//! could hold or run out of stack.

use bincode::{
    Decode,
    config::{Config, legacy},
    de::{Decoder, DecoderImpl, read::Reader},
    error::DecodeError,
    serde::Compat,
};
use serde::{Serialize, de::DeserializeOwned};

use super::digest::MAX_DEPTH;
use crate::store::entry::Codec;

/// Bincode's allocation limit must be a constant. So each decoder first claims all of it except the
/// payload's length, which leaves that length as the real limit.
const LIMIT: usize = usize::MAX / 2;
/// Half of the 2 MiB that Rust gives a thread.
const MAX_STACK_BYTES: usize = 1 << 20;

/// Little-endian integers of fixed width.
fn layout() -> impl Config {
    legacy().with_limit::<LIMIT>()
}

/// `size` is a guess at the payload's length.
pub(super) fn encode<V: Serialize>(
    codec: Codec,
    value: &V,
    size: usize,
) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::with_capacity(size);
    match codec {
        Codec::Bincode => bincode::serde::encode_into_std_write(value, &mut bytes, layout())
            .map(drop)
            .map_err(|error| error.to_string()),
        _ => rmp_serde::encode::write_named(&mut bytes, value).map_err(|error| error.to_string()),
    }?;
    Ok(bytes)
}

pub(super) fn decode<V: DeserializeOwned>(codec: Codec, bytes: &[u8]) -> Result<V, String> {
    match codec {
        Codec::Bincode => from_bincode(bytes).map_err(|error| error.to_string()),
        Codec::MessagePack => {
            let mut decoder = rmp_serde::Deserializer::from_read_ref(bytes);
            decoder.set_max_depth(MAX_DEPTH as usize + 1);
            V::deserialize(&mut decoder).map_err(|error| error.to_string())
        }
        _ => Err("the entry holds no serde value".into()),
    }
}

fn from_bincode<V: DeserializeOwned>(bytes: &[u8]) -> Result<V, DecodeError> {
    let reader = DepthLimitedReader { rest: bytes, base: stack_position() };
    let mut decoder = DecoderImpl::new(reader, layout(), ());
    decoder.claim_bytes_read(LIMIT.saturating_sub(bytes.len()))?;
    let Compat(value) = Compat::decode(&mut decoder)?;
    if decoder.reader().rest.is_empty() {
        Ok(value)
    } else {
        Err(DecodeError::Other("bytes are left over"))
    }
}

/// A reader that fails when the stack has grown too deep. Bincode has no depth limit of its own,
/// but every level of a recursive type reads something.
struct DepthLimitedReader<'a> {
    rest: &'a [u8],
    base: usize,
}

#[inline(always)]
fn stack_position() -> usize {
    let local = 0_u8;
    (&raw const local).addr()
}

impl Reader for DepthLimitedReader<'_> {
    #[inline(always)]
    fn read(&mut self, bytes: &mut [u8]) -> Result<(), DecodeError> {
        match self.rest.split_off(..bytes.len()) {
            Some(next) if stack_position().abs_diff(self.base) < MAX_STACK_BYTES => {
                bytes.copy_from_slice(next);
                Ok(())
            }
            _ => Err(DecodeError::Other("the payload ends early or nests too deeply")),
        }
    }
}
