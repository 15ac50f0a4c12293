//! The two serde codecs. No input, however damaged, makes either allocate more than the input
//! could hold or run out of stack.

use std::io::Read;

use bincode::{
    Decode,
    config::{Config, legacy},
    de::{Decoder, DecoderImpl, read::Reader},
    error::DecodeError,
    serde::Compat,
};
use serde::{Serialize, de::DeserializeOwned};

use super::{digest::MAX_DEPTH, input::Input, spool::Spool};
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

pub(super) fn encode<'a, V: Serialize>(
    codec: Codec,
    value: &V,
    mut out: Spool<'a>,
) -> Result<Spool<'a>, String> {
    match codec {
        Codec::Bincode => bincode::serde::encode_into_std_write(value, &mut out, layout())
            .map(drop)
            .map_err(|error| error.to_string()),
        _ => rmp_serde::encode::write_named(&mut out, value).map_err(|error| error.to_string()),
    }?;
    Ok(out)
}

pub(super) fn decode<V: DeserializeOwned>(codec: Codec, input: Input<'_>) -> Result<V, String> {
    match codec {
        Codec::Bincode => from_bincode(input).map_err(|error| error.to_string()),
        Codec::MessagePack => {
            // A type's own `Deserialize` may borrow a string, which a stream cannot lend.
            let bytes = input.into_bytes().map_err(|error| error.to_string())?;
            let mut decoder = rmp_serde::Deserializer::from_read_ref(&*bytes);
            decoder.set_max_depth(MAX_DEPTH as usize + 1);
            V::deserialize(&mut decoder).map_err(|error| error.to_string())
        }
        _ => Err("the entry holds no serde value".into()),
    }
}

fn from_bincode<V: DeserializeOwned>(input: Input<'_>) -> Result<V, DecodeError> {
    let len = input.len().map_err(|_| DecodeError::LimitExceeded)?;
    let reader = DepthLimitedReader { input, base: stack_position() };
    let mut decoder = DecoderImpl::new(reader, layout(), ());
    decoder.claim_bytes_read(LIMIT.saturating_sub(len))?;
    let Compat(value) = Compat::decode(&mut decoder)?;
    match decoder.reader().input.read(&mut [0]) {
        Ok(0) => Ok(value),
        _ => Err(DecodeError::Other("bytes are left over")),
    }
}

/// A reader that fails when the stack has grown too deep. Bincode has no depth limit of its own,
/// but every level of a recursive type reads something.
struct DepthLimitedReader<'a> {
    input: Input<'a>,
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
        let is_read = match &mut self.input {
            Input::Bytes(rest) => {
                rest.split_off(..bytes.len()).map(|next| bytes.copy_from_slice(next)).is_some()
            }
            Input::Stream(stream, _) => stream.read_exact(bytes).is_ok(),
        };
        if is_read && stack_position().abs_diff(self.base) < MAX_STACK_BYTES {
            Ok(())
        } else {
            Err(DecodeError::Other("the payload ends early or nests too deeply"))
        }
    }
}
