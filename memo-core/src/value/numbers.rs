//! A `Vec` of numbers as its bytes. It is the commonest large result, and serde would visit each
//! element five times between a store and a hit.

use std::any::Any;

use xxhash_rust::xxh3::xxh3_64;

use super::array::{Element, for_each_element};
use crate::{
    platform,
    store::entry::{Codec, Encoded, Entry},
};

/// The digest depends only on the element type; the entry's checksum covers the content.
fn digest<T: Element>() -> u64 {
    xxh3_64(&[T::ORDER as u8, T::KIND as u8, b'0' + size_of::<T>() as u8])
}

/// A buffer for the numbers in `len` bytes. None unless `len` is a multiple of their size.
fn room<T: Element>(len: usize) -> Option<Vec<T>> {
    platform::buffer(len / size_of::<T>()).ok().filter(|_| len.is_multiple_of(size_of::<T>()))
}

fn append<T: Element>(numbers: &mut Vec<T>, bytes: &[u8]) {
    match bytemuck::try_cast_slice(bytes) {
        Ok(aligned) => numbers.extend_from_slice(aligned),
        Err(_) => numbers
            .extend(bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>)),
    }
}

/// Copies the numbers out of `bytes`, which need not be aligned. None unless its length is a
/// multiple of their size.
pub(super) fn copied<T: Element>(bytes: &[u8]) -> Option<Vec<T>> {
    let mut numbers = room(bytes.len())?;
    append(&mut numbers, bytes);
    Some(numbers)
}

fn read<T: Element>(entry: &Entry) -> Option<Vec<T>> {
    let mut numbers = room(entry.trailer.payload_len.try_into().ok()?)?;
    entry.pieces(|piece| append(&mut numbers, piece)).ok()?;
    Some(numbers)
}

/// Encodes `value` if it is a `Vec` of numbers.
pub(super) fn encode(value: &dyn Any) -> Option<Encoded> {
    macro_rules! attempt {
        ($type:ty, $kind:literal) => {
            if let Some(numbers) = value.downcast_ref::<Vec<$type>>() {
                let bytes = copied(bytemuck::cast_slice(numbers))?;
                return Some(Encoded::bytes(Codec::Numbers, digest::<$type>(), bytes));
            }
        };
    }
    for_each_element!(attempt);
    None
}

/// Decodes into `place`, if its type is `Option<Vec<T>>` with the stored element type.
pub(super) fn decode(place: &mut dyn Any, entry: &Entry, stored: u64) {
    macro_rules! attempt {
        ($type:ty, $kind:literal) => {
            if let Some(place) = place.downcast_mut::<Option<Vec<$type>>>() {
                return *place = (stored == digest::<$type>()).then(|| read(entry)).flatten();
            }
        };
    }
    for_each_element!(attempt);
}
