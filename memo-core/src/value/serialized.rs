//! A value through serde: the choice of a codec that gives it back, and the check of a hit.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
};

use serde::{Serialize, de::DeserializeOwned};

use super::{
    Equality, codec,
    digest::{self, Survey},
    input::Input,
    nested::Arrays,
    piece::{PIECES, Piece},
    spool::{MAX_IN_MEMORY, Spool},
};
use crate::{
    key::hashed::Pass,
    store::entry::{Codec, Encoded, Entry},
};

/// Up to this size in bincode, a value is stored as MessagePack, which other programs can read.
const MAX_READABLE_BYTES: usize = 64 << 10;
/// A deeper value is left to bincode, whose decoder watches how much stack it takes.
const MAX_READABLE_DEPTH: u32 = 128;

const DIFFERS: &str = "it decodes to something else";

/// How to find out whether a codec gives a value back.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Check {
    Whole,
    /// This fails for a type that refuses a part of itself, as a matrix with a shape does.
    InPieces,
}

/// The codecs to try, in order.
fn attempts(survey: &Survey) -> &'static [(Codec, Check)] {
    use {
        Check::{InPieces, Whole},
        Codec::{Bincode, MessagePack},
    };
    if survey.size > MAX_IN_MEMORY {
        &[(Bincode, InPieces), (MessagePack, InPieces), (Bincode, Whole), (MessagePack, Whole)]
    } else if survey.size > MAX_READABLE_BYTES || survey.depth > MAX_READABLE_DEPTH {
        &[(Bincode, Whole), (MessagePack, Whole)]
    } else {
        &[(MessagePack, Whole), (Bincode, Whole)]
    }
}

/// Encodes `value` with the first codec that gives it back. The error says why none did.
pub(super) fn encode<V: Serialize + DeserializeOwned>(
    value: &V,
    equal: Equality<V>,
    scratch: Option<&Path>,
) -> Result<Encoded, String> {
    let survey = Arrays::Inline.scope(|| run_serde(|| digest::of(value))).0?;
    let attempt = |&(codec, check): &(Codec, Check)| {
        if check == Check::InPieces {
            check_pieces(codec, value, survey.size, scratch)?;
        }
        let spool = codec::encode(codec, value, Spool::new(survey.size, scratch))?;
        if check == Check::Whole {
            let copy: V = read_back(codec, &spool)?;
            if digest::of(&copy)?.digest != survey.digest {
                return Err(DIFFERS.into());
            } else if survey.size <= MAX_IN_MEMORY && super::differs(value, &copy, equal) {
                return Err("its decoded copy differs, as when a field is `#[serde(skip)]`".into());
            }
        }
        Ok((codec, spool))
    };
    let with = |arrays: Arrays| {
        let (outcome, arrays) = arrays.scope(|| {
            let mut outcome = Err(String::new());
            for next in attempts(&survey) {
                outcome = outcome.or_else(|why| {
                    // Bincode fails for many types, so MessagePack's reason says more.
                    run_serde(|| attempt(next))
                        .map_err(|own| if next.0 == Codec::MessagePack { own } else { why })
                });
            }
            outcome
        });
        outcome.map(|(codec, spool)| arrays.encoded(codec, survey.digest, spool))
    };
    let detached = survey.has_large_arrays.then(|| with(Arrays::Collected(Vec::new())).ok());
    detached.flatten().map_or_else(|| with(Arrays::Inline), Ok)
}

fn check_pieces<V: Serialize + DeserializeOwned>(
    codec: Codec,
    value: &V,
    size: usize,
    scratch: Option<&Path>,
) -> Result<(), String> {
    // A piece may make the type's own code panic, which must not end the process.
    if cfg!(panic = "abort") {
        return Err("a panic could not be caught".into());
    }
    let mut total = 0;
    (0..PIECES).try_for_each(|index| {
        let piece = Piece { value, index };
        let expected = digest::without_order(&piece)?;
        total += expected.size;
        if total / 2 > size {
            return Err("its pieces have too much in common".into());
        }
        let spool = codec::encode(codec, &piece, Spool::new(expected.size, scratch))?;
        let copy: V = read_back(codec, &spool)?;
        let is_same = digest::without_order(&copy)?.digest == expected.digest;
        is_same.then_some(()).ok_or_else(|| DIFFERS.into())
    })
}

fn read_back<V: DeserializeOwned>(codec: Codec, spool: &Spool<'_>) -> Result<V, String> {
    codec::decode(codec, spool.input().map_err(|error| error.to_string())?)
}

/// The entry's value, if it is a `V` with the `expected` digest.
pub(super) fn decode<V: Serialize + DeserializeOwned>(entry: &Entry, expected: u64) -> Option<V> {
    let (codec, (arrays, input)) = match entry.trailer.codec {
        Codec::BincodeAndArrays => (Codec::Bincode, Arrays::of(entry)?),
        Codec::MessagePackAndArrays => (Codec::MessagePack, Arrays::of(entry)?),
        codec => (codec, (Arrays::Inline, Input::of(entry).ok()?)),
    };
    let checked = || {
        let value = codec::decode(codec, input)?;
        Ok(digest::matches(&value, expected)?.then_some(value))
    };
    arrays.scope(|| run_serde(checked)).0.ok().flatten()
}

/// Runs a value's serde code for an entry, and turns a panic into an error. A user's `Deserialize`
/// may panic on bytes that another type wrote, which must only be a miss.
fn run_serde<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(|| Pass::Entry.run(work)))
        .unwrap_or_else(|_| Err("its serde code panicked".into()))
}
