//! A `Vec` of numbers as its bytes. It is the commonest large result, and serde would visit each
//! element five times between a store and a hit.

use std::{any::Any, io::Read, path::Path};

use xxhash_rust::xxh3::xxh3_64;

use super::{
    element::{Element, distinguish, for_each_number},
    input::{BUFFER, Input},
    spool::Spool,
};
use crate::{
    platform,
    store::entry::{Codec, Encoded, Entry},
};

/// The digest depends only on the element type; the entry's checksum covers the content.
fn digest<T: Element>() -> u64 {
    distinguish::<T>(xxh3_64(&[T::ORDER as u8, T::KIND as u8, b'0' + size_of::<T>() as u8]))
}

/// A buffer for the numbers in `len` bytes. None unless `len` is a multiple of their size.
fn room<T: Element>(len: usize) -> Option<Vec<T>> {
    platform::buffer(len / size_of::<T>()).ok().filter(|_| len.is_multiple_of(size_of::<T>()))
}

/// None if the bytes hold no valid values of `T`.
fn append<T: Element>(numbers: &mut Vec<T>, bytes: &[u8]) -> Option<()> {
    match T::from_aligned_bytes(bytes) {
        Some(aligned) => numbers.extend_from_slice(aligned),
        None => {
            for number in bytes.chunks_exact(size_of::<T>()) {
                numbers.push(bytemuck::checked::try_pod_read_unaligned(number).ok()?);
            }
        }
    }
    Some(())
}

/// Copies the numbers out of `bytes`, which need not be aligned. None unless its length is a
/// multiple of their size.
pub(super) fn copied<T: Element>(bytes: &[u8]) -> Option<Vec<T>> {
    let mut numbers = room(bytes.len())?;
    append(&mut numbers, bytes)?;
    Some(numbers)
}

fn read<T: Element>(entry: &Entry) -> Option<Vec<T>> {
    let mut input = Input::of(entry).ok()?;
    if let Input::Bytes(bytes) = input {
        return copied(bytes);
    }
    let len = input.len().ok()?;
    let (mut numbers, mut piece) = (room(len)?, vec![0; len.min(2 * BUFFER)]);
    for start in (0..len).step_by(2 * BUFFER) {
        piece.truncate(len - start);
        input.read_exact(&mut piece).ok()?;
        append(&mut numbers, &piece)?;
    }
    Some(numbers)
}

/// Encodes `value` if it is a `Vec` of numbers.
pub(super) fn encode(value: &dyn Any, scratch: Option<&Path>) -> Option<Encoded> {
    let encoded = |bytes: &[u8], digest| {
        let mut spool = Spool::new(bytes.len(), scratch);
        spool.push(bytes);
        spool.into_encoded(Codec::Numbers, digest)
    };
    macro_rules! attempt {
        ($type:ty) => {
            if let Some(numbers) = value.downcast_ref::<Vec<$type>>() {
                return Some(encoded(bytemuck::cast_slice(numbers), digest::<$type>()));
            }
        };
    }
    for_each_number!(attempt);
    None
}

/// Decodes into `place`, if its type is `Option<Vec<T>>` with the stored element type.
pub(super) fn decode(place: &mut dyn Any, entry: &Entry, stored: u64) {
    macro_rules! attempt {
        ($type:ty) => {
            if let Some(place) = place.downcast_mut::<Option<Vec<$type>>>() {
                return *place = (stored == digest::<$type>()).then(|| read(entry)).flatten();
            }
        };
    }
    for_each_number!(attempt);
}

/// The numbers in `bytes`, of the type that the `stored` digest stands for.
#[cfg(feature = "__admin")]
pub(super) fn as_json(bytes: &[u8], stored: u64) -> Option<serde_json::Value> {
    macro_rules! attempt {
        ($type:ty) => {
            if stored == digest::<$type>() {
                return Some(copied::<$type>(bytes)?.iter().map(super::preview::number).collect());
            }
        };
    }
    for_each_number!(attempt);
    None
}

/// The element type and the shape of `len` bytes of numbers with the `stored` digest.
#[cfg(feature = "__admin")]
pub(super) fn layout(len: u64, stored: u64) -> Option<(String, Vec<usize>)> {
    fn of<T: Element>(len: u64) -> (String, Vec<usize>) {
        (T::element_name(), vec![len as usize / size_of::<T>()])
    }
    macro_rules! attempt {
        ($type:ty) => {
            if stored == digest::<$type>() {
                return Some(of::<$type>(len));
            }
        };
    }
    for_each_number!(attempt);
    None
}
