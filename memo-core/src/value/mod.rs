//! Values on their way to and from an entry.

pub(crate) mod array;
mod codec;
mod digest;
#[cfg(feature = "ndarray")]
mod ndarray;
mod npy;
mod numbers;
#[cfg(test)]
mod tests;

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    key::hashed::Pass,
    store::entry::{Codec, Encoded, Entry},
};

/// Compares a value with its decoded copy, where its type is `PartialEq`.
pub type Equality<V> = Option<fn(&V, &V) -> bool>;

/// Above this many bytes a value is compared by digest alone.
const MAX_COMPARED_BYTES: usize = 16 << 20;

/// Encodes `value` with the first codec that gives it back whole. The error says why none did.
pub(crate) fn encode<V>(value: &V, equal: Equality<V>) -> Result<Encoded, String>
where
    V: Serialize + DeserializeOwned + 'static,
{
    if let Some(plain) = npy::encode(value).or_else(|| numbers::encode(value)) {
        return Ok(plain);
    }
    let (expected, size) = run_serde(|| digest::of(value))?;
    let attempt = |codec| {
        let bytes = codec::encode(codec, value, size)?;
        let copy: V = codec::decode(codec, &bytes)?;
        if digest::of(&copy)?.0 != expected {
            return Err("it decodes to something else".into());
        }
        // A value that holds a NaN differs from itself, so a difference from its copy says nothing.
        if equal.is_some_and(|equal| {
            bytes.len() <= MAX_COMPARED_BYTES && !equal(value, &copy) && equal(value, value)
        }) {
            return Err("its decoded copy differs, as when a field is `#[serde(skip)]`".into());
        }
        Ok(Encoded::bytes(codec, expected, bytes))
    };
    run_serde(|| attempt(Codec::Bincode)).or_else(|_| run_serde(|| attempt(Codec::MessagePack)))
}

/// The entry's value, if it is a `V` with the digest that was stored. `salt` is what was mixed
/// into that digest.
pub(crate) fn decode<V>(entry: &Entry, salt: u64) -> Option<V>
where
    V: Serialize + DeserializeOwned + 'static,
{
    let expected = entry.trailer.digest ^ salt;
    let mut plain = None;
    match entry.trailer.codec {
        Codec::Npy => npy::decode(&mut plain, &entry.payload, expected),
        Codec::Numbers => numbers::decode(&mut plain, entry, expected),
        _ => return decode_with_serde(entry, expected),
    }
    plain
}

fn decode_with_serde<V: Serialize + DeserializeOwned>(entry: &Entry, expected: u64) -> Option<V> {
    let checked = || {
        let value = codec::decode(entry.trailer.codec, entry.payload.bytes())?;
        Ok(digest::matches(&value, expected)?.then_some(value))
    };
    run_serde(checked).ok().flatten()
}

pub(crate) use npy::is_array;

/// Runs a value's serde code for an entry, and turns a panic into an error. A user's `Deserialize`
/// may panic on bytes that another type wrote, which must only be a miss.
fn run_serde<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(|| Pass::Entry.run(work)))
        .unwrap_or_else(|_| Err("its serde code panicked".into()))
}
