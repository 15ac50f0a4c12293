//! Values on their way to and from an entry.

pub(crate) mod array;
mod codec;
mod compression;
mod custom;
mod digest;
pub(crate) mod element;
mod input;
#[cfg(feature = "ndarray")]
mod ndarray;
mod nested;
mod npy;
mod numbers;
mod piece;
#[cfg(feature = "__admin")]
pub(crate) mod preview;
mod serialized;
mod spool;
#[cfg(test)]
mod tests;

use std::{any::Any, path::Path};

use serde::{Serialize, de::DeserializeOwned};

use crate::store::{
    entry::{Codec, Encoded, Entry, Trailer},
    local::Root,
};
pub(crate) use compression::needs_absent_feature;
pub(crate) use custom::CustomCodec;
pub(crate) use npy::is_array;

/// Compares a value with its decoded copy, where its type is `PartialEq`.
pub type Equality<V> = Option<fn(&V, &V) -> bool>;

/// How a call's values are stored, beyond what their type says.
#[derive(Clone, Copy, Default)]
pub struct Coding {
    /// Mixed into the value's digest, where the namespace does not imply the value's type.
    pub(crate) salt: u64,
    #[cfg(feature = "zstd")]
    pub(crate) compresses: bool,
    /// The [`CustomCodec`] of a function that has a `codec`.
    pub(crate) custom: Option<&'static (dyn Any + Send + Sync)>,
    /// The root in which a large payload waits to be written.
    pub(crate) root: Option<&'static Root>,
}

impl Coding {
    pub(crate) fn scratch(&self) -> Option<&'static Path> {
        self.root.map(Root::scratch_folder)
    }

    pub(crate) fn custom<V: 'static>(&self) -> Option<&'static CustomCodec<V>> {
        self.custom?.downcast_ref()
    }

    /// Applies the salt and the compression.
    pub(crate) fn finish(&self, mut encoded: Encoded) -> Result<Encoded, String> {
        encoded.digest ^= self.salt;
        #[cfg(feature = "zstd")]
        if self.compresses {
            return compression::compress(encoded, self.scratch())
                .map_err(|error| format!("it cannot be compressed: {error}"));
        }
        Ok(encoded)
    }
}

/// Encodes `value` in a way that gives it back whole. The error says why there is none. A large
/// payload waits in a file in the folder `scratch`.
pub(crate) fn encode<V>(
    value: &V,
    equal: Equality<V>,
    scratch: Option<&Path>,
) -> Result<Encoded, String>
where
    V: Serialize + DeserializeOwned + 'static,
{
    let plain = npy::encode(value).or_else(|| numbers::encode(value, scratch));
    plain.map_or_else(|| serialized::encode(value, equal, scratch), Ok)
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
        _ => return serialized::decode(entry, expected),
    }
    plain
}

/// What two entries have in common if they hold equal values, compressed or not. The digest of a
/// serde value ignores hash order; that of any other value does not cover its content.
pub(crate) fn identity(trailer: &Trailer) -> (u64, Option<u64>) {
    let sum = compression::Original::of(trailer).map_or(trailer.payload_sum, |plain| plain.sum);
    let needs_sum = matches!(trailer.codec, Codec::Npy | Codec::Numbers | Codec::Custom);
    (trailer.digest, needs_sum.then_some(sum))
}

/// A value that holds a NaN differs from itself, so a difference from its copy says nothing.
fn differs<V>(value: &V, copy: &V, equal: Equality<V>) -> bool {
    equal.is_some_and(|equal| !equal(value, copy) && equal(value, value))
}
